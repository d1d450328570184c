"""Argmax and argmin along rows, in one pass over memory. `extremes` explains the ranks."""

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.chips import MAX_REPEAT, REPEAT_BYTES, Chip
from ....dialects.pto.movement import TColExpandOp, TGatherOp
from ....dialects.pto.types import Element
from ...builder import named
from ...chunks import ceil_div
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase, row_phase
from ..builder.storage import Matrix, View, whole_blocks
from ..builder.tiles import INF, WORD_BITS, DoesNotFit, TileBuilder
from .extremes import (
    BIAS,
    SPAN,
    Extreme,
    Masks,
    comparable,
    element_ranks,
    winner_matrices,
    winner_ranks,
    write_indices,
)
from .folds import fold_columns

WORDS_UNIT = WORD_BITS * whole_blocks(1, Element.I32)
"""The mask of a multiple of so many columns is a row of a tile."""
SHORT_WIDTHS = (WORD_BITS, 2 * WORD_BITS, 4 * WORD_BITS)
"""The narrower tiles whose masks are searched by words too."""
_GROUP_AREA = 32768
"""The masks of up to so many elements are searched together."""


def row_phases(
    x: Matrix, result: Matrix, extreme: Extreme, *, chunk: int, segments: int, batch: int
) -> list[Phase]:
    """`result` is one row, with an index for each row of `x`."""
    chunks = ceil_div(x.cols, chunk)
    if segments > chunks or (chunks > 1 and batch > 1):
        raise DoesNotFit("a row in chunks goes alone, and has a chunk for each segment")
    if batch > x.rows:
        raise DoesNotFit(f"a batch of {batch} is more than the {x.rows} rows")
    if chunks == 1:
        return [_whole_rows_phase(x, result, extreme, chunk, batch)]
    winners = winner_matrices(x.element, x.rows, chunks)
    first = _chunks_phase(x, winners, extreme, chunk, segments)
    return [first, _winners_phase(winners, result, extreme)]


def slots_for(chip: Chip, element: Element, batch: int, chunk: int) -> int:
    """Two buffers if there is room for them. With one, the next load waits for the compares."""
    compared = Element.F32 if element == Element.BF16 and not chip.compares_bf16 else element
    work = 2 * compared.size if compared != element else element.size
    work += 1 if chunk % WORDS_UNIT == 0 or _is_short(batch, chunk) else 5 * Element.I32.size
    return 2 if (2 * element.size + work) * batch * chunk < 0.92 * chip.usable_bytes else 1


def _whole_rows_phase(x: Matrix, result: Matrix, extreme: Extreme, chunk: int, batch: int) -> Phase:
    """Small tiles let the compares follow the loads closely, and a `group` of rows then shares the
    many short ops of the search."""

    def body(b: TileBuilder) -> None:
        most = min(_GROUP_AREA // chunk, MAX_REPEAT) if chunk % WORDS_UNIT == 0 else 0
        needed = ceil_div(x.rows, b.cores * batch)
        tiles = ceil_div(needed, ceil_div(needed, max(1, most // batch)))
        group = tiles * batch
        search = (_ShortSearch if _is_short(group, chunk) else _Search)(b, group, chunk)
        masks = extreme.masks(b, group * chunk)
        inbox = Inbox(b, x, batch, chunk, slots_for(b.chip, x.element, batch, chunk))
        outbox = Outbox(b, [result], 1, group)
        if tiles > 1:  # a short group leaves some of the masks as they are
            b.fill(_words(masks, group * chunk), 0)
        first, count = b.portion(x.rows, b.cores, b.core)
        with b.loop((count + (group - 1)) // group, "step") as step:
            done = b.minimum(step * group, count - batch)
            row = named("row", first + done)
            rows = batch if tiles == 1 else named("rows", b.minimum(count - done, group))
            with b.loop((rows + (batch - 1)) // batch, "tile") as n, b.scope():
                within, turn = b.minimum(n * batch, rows - batch), step * tiles + n
                b.phase("compare with the extremes")
                with inbox.receive(row + within, 0, extreme.worst, turn) as tile:
                    with b.once(turn):
                        search.prepare()
                    marks = masks.part(within * chunk, batch * chunk)
                    extreme.of_rows(b, comparable(b, tile), marks)
            rank = search.least_rank(masks)
            with outbox.send(0, row, cols=rows) as (indices,):
                write_indices(b, indices, rank)

    return Phase("reduce", x.rows, 1, body, batch=batch)


def _chunks_phase(
    x: Matrix, winners: list[Matrix], extreme: Extreme, chunk: int, segments: int
) -> Phase:
    chunks = ceil_div(x.cols, chunk)

    def body(b: TileBuilder) -> None:
        search, masks = _Search(b, 1, chunk), extreme.masks(b, chunk)
        inbox = Inbox(b, x, 1, chunk, slots_for(b.chip, x.element, 1, chunk))
        outbox = Outbox(b, winners, 1, 1)
        with b.share(x.rows * segments) as (step, item):
            row = named("row", item // segments)
            first, count = b.portion(chunks, segments, item % segments)
            with b.loop(count, "chunk") as n:
                col, turn = named("col", (first + n) * chunk), step * chunks + n
                b.phase("compare with the extremes")
                with inbox.receive(row, col, extreme.worst, turn) as tile:
                    top = extreme.of_rows(b, comparable(b, tile), masks)
                with b.once(turn):
                    search.prepare()
                rank = search.least_rank(masks)
                with outbox.send(row, first + n) as (tops, ranks):
                    b.copy(tops, top.flat)
                    b.vector(ops.TAddsOp, ranks, rank.flat, col)

    return Phase("reduce", x.rows, segments, body)


def _winners_phase(winners: list[Matrix], result: Matrix, extreme: Extreme) -> Phase:
    rows, cols = winners[0].rows, whole_blocks(winners[0].cols, Element.I32)

    def body(b: TileBuilder) -> None:
        tops, ranks = (Inbox(b, matrix, 1, cols) for matrix in winners)
        outbox, masks = Outbox(b, [result], 1, 1), extreme.masks(b, cols)
        with b.share(rows) as (_, row):
            with tops.receive(row, 0, extreme.worst) as tile:
                extreme.of_rows(b, tile, masks)
            with ranks.receive(row, 0) as loaded:
                b.pad(loaded.holding(Element.F32), loaded.valid_cols, INF)
                rank = _least(b, winner_ranks(b, masks, loaded.valid(cols)))
            with outbox.send(0, row, cols=1) as (indices,):
                write_indices(b, indices, rank)

    return row_phase("pick_among_chunks", rows, body)


def _least(b: TileBuilder, ranks: View) -> View:
    return b.reduce("rank", ops.TRowMinOp, ranks.holding(Element.F32)).holding(Element.I32)


def _words(masks: Masks, count: int) -> View:
    """Both masks of `count` elements, as one row of i32."""
    words = count // WORD_BITS * (2 if masks.nan else 1)
    return View.at("words", Element.I32, masks.extreme.address, 1, words)


class _Search:
    """Finds the least rank of each row of a tile from its masks.

    A wide tile works on the masks' words, which are 32 times fewer than its elements.
    """

    def __init__(self, b: TileBuilder, rows: int, cols: int) -> None:
        self.b, self.by_words = b, cols % WORDS_UNIT == 0
        count = cols // WORD_BITS if self.by_words else cols
        self.table = self.lanes = b.lanes("lanes", count)
        if rows > 1:
            self.table = b.alloc("columns", Element.I32, rows, count)

    def prepare(self) -> None:
        """Call this once, after the first wait for a load."""
        b = self.b
        b.comment("A rank is a column plus a bias, which makes its bits order as a normal float's.")
        if self.by_words:
            b.update(ops.TMulsOp, self.lanes, WORD_BITS)
        b.update(ops.TAddsOp, self.lanes, BIAS)
        if self.table is not self.lanes:
            b.vector(TColExpandOp, self.table, self.lanes)

    def least_rank(self, masks: Masks) -> View:
        b, lanes = self.b, REPEAT_BYTES // Element.I32.size
        b.phase("find the first of them")
        if self.by_words:
            ranks = _ranks_within_words(b, masks, self.table.flat.cols * WORD_BITS)
            b.update(ops.TAddOp, ranks, self.table)
            return _least(b, ranks.shaped(self.table.rows, self.table.cols))
        ranks = element_ranks(b, masks, self.table)
        if ranks.cols % lanes == 0 and not b.chip.reduces_at_once:
            ranks = fold_columns(b, ops.TMinOp, ranks, lanes)
        return _least(b, ranks)


class _ShortSearch:
    """The same for rows of one, two or four words. It needs no table and no reduction."""

    def __init__(self, b: TileBuilder, rows: int, cols: int) -> None:
        self.b, self.rows, self.cols = b, rows, cols

    def prepare(self) -> None:
        pass

    def least_rank(self, masks: Masks) -> View:
        b, span = self.b, WORD_BITS
        b.phase("find the first of them")
        ranks = _ranks_within_words(b, masks, self.rows * self.cols)
        while ranks.cols > self.rows:
            b.comment(f"Join each two neighbours, of which the second starts {span} columns later.")
            even, odd = (b.alloc(name, Element.I32, 1, ranks.cols // 2) for name in ("even", "odd"))
            b.vector(TGatherOp, even, ranks, mode="P0101")
            b.vector(TGatherOp, odd, ranks, mode="P1010")
            b.update(ops.TAddsOp, odd, span)
            b.update(ops.TMinOp, even, odd)
            ranks, span = even, 2 * span
        return ranks


def _is_short(rows: int, cols: int) -> bool:
    return cols in SHORT_WIDTHS and rows == whole_blocks(rows, Element.I32)


def _ranks_within_words(b: TileBuilder, masks: Masks, count: int) -> View:
    """For each word of the masks of `count` elements, its least rank, counted from its start."""
    b.comment("A word's lowest bit, as a float, has the bit's number in its exponent.")
    words = _words(masks, count)
    lowest = b.derive("lowest", ops.TMulsOp, words, -1)
    b.update(ops.TAndOp, lowest, words)
    bits = b.converted("bit", lowest, Element.F32).holding(Element.I32)
    b.comment("Drop the sign and the exponent's bias. A word with no bit gives about 2^28.")
    b.update(ops.TShlsOp, bits, 1)
    b.update(ops.TAddsOp, bits, -(127 << 24))
    b.update(ops.TShrsOp, bits, 20)
    b.update(ops.TShrsOp, bits.holding(Element.UI32), 4)
    ranks = bits.shaped(1, count // WORD_BITS)
    if masks.nan:
        b.comment("A NaN comes before every number.")
        nans = ranks.moved(ranks.bytes)
        b.update(ops.TAddsOp, nans, -SPAN)
        b.update(ops.TMinOp, ranks, nans)
    return ranks

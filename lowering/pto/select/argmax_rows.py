"""Argmax and argmin in one pass over memory.

A tile is folded to its extremes, and compared with them. The *rank* of an element that equals its
extreme is its index; that of a NaN is far less, so that the first NaN wins; and that of any other
element is far more. The least rank is the answer. A row of several tiles has a *winner* in each:
an extreme and a rank.

`TROWARGMAX` and `TCOLARGMAX` would cost more than this, and leave NaN and the zeros unspecified.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.chips import REPEAT_BYTES
from ....dialects.pto.movement import TColExpandOp
from ....dialects.pto.types import Element
from ...builder import Scalar, named
from ...chunks import ceil_div, ceil_log2
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase, row_phase
from ..builder.storage import Matrix, View, whole_blocks
from ..builder.tiles import INF, WORD_BITS, DoesNotFit, TileBuilder
from .folds import fold_columns, fold_rows

_SPAN = 1 << 24
"""Every index is below this, and a NaN's rank is its index less this. f32 holds both exactly."""
STRIP_ROWS = 1024
"""The same for the rows of one tile, whose ranks f16 holds exactly."""
WORDS_UNIT = WORD_BITS * whole_blocks(1, Element.I32)
"""The mask of a multiple of so many columns is a row of a tile."""
_LOW_BITS = 8
"""An i32 without its low bits is exact as an f32."""


class Masks(NamedTuple):
    extreme: View
    nan: View | None


@dataclass(frozen=True)
class Extreme:
    """What argmax and argmin do differently."""

    largest: bool
    nnan: bool

    @property
    def worst(self) -> float:
        return -INF if self.largest else INF

    @property
    def _better(self) -> type[ops.BinaryOp]:
        return ops.TMaxOp if self.largest else ops.TMinOp

    @property
    def _at_least(self) -> type[ops.RowExpandOp]:
        return ops.TRowExpandMaxOp if self.largest else ops.TRowExpandMinOp

    def of_rows(self, b: TileBuilder, tile: View, masks: Masks) -> View:
        """Fill the masks, and give a column of f32 or i32 with the extreme of each row."""
        wide = Element.I32 if tile.element == Element.I32 else Element.F32
        top, lanes = b.alloc("top", wide, 1, tile.rows).column, REPEAT_BYTES // tile.element.size
        with b.scope():
            folded = tile if tile.cols % lanes else fold_columns(b, self._better, tile, lanes)
            if wide == Element.I32:
                self._reduce_integers(b, folded, top)
            else:
                floats = folded if tile.element == wide else b.converted("floats", folded, wide)
                self._reduce(b, floats, top)
        with b.scope():
            column = top if tile.element == wide else b.converted("top", top, tile.element)
            spread = b.alloc_like("spread", tile)
            b.broadcast(self._at_least, tile, column, spread)
            self._compare(b, tile, spread, masks)
        return top

    def of_columns(self, b: TileBuilder, tile: View, masks: Masks) -> View:
        """Fill the masks, and give a row with the extreme of each column."""
        top = fold_rows(b, self._better, tile)
        with b.scope():
            spread = b.alloc_like("spread", tile)
            b.vector(TColExpandOp, spread, top)
            self._compare(b, tile, spread, masks)
        return top

    def masks(self, b: TileBuilder, tile: View) -> Masks:
        """Room for the masks of a tile. The two lie end to end."""
        size = ops.mask_bytes(tile.flat.cols)
        extreme = b.alloc("extreme", Element.UI8, 1, size)
        return Masks(extreme, None if self.nnan else b.alloc("nan", Element.UI8, 1, size))

    def _reduce(self, b: TileBuilder, tile: View, top: View | None = None) -> View:
        return b.reduce("top", ops.TRowMaxOp if self.largest else ops.TRowMinOp, tile, top)

    def _reduce_integers(self, b: TileBuilder, tile: View, top: View) -> None:
        """The vector pipe reduces only floats: the high bits first, and then the low ones."""
        high = b.converted("high", b.derive("high", ops.TShrsOp, tile, _LOW_BITS), Element.F32)
        b.copy(top, self._reduce(b, high))
        b.update(ops.TShlsOp, top, _LOW_BITS)
        if not self.largest:
            b.update(ops.TAddsOp, top, (1 << _LOW_BITS) - 1)
        low = b.alloc_like("low", tile)
        b.broadcast(self._at_least, tile, top, low)
        b.broadcast(ops.TRowExpandSubOp, low, top)
        b.copy(high, low)
        b.update(ops.TAddOp, top, b.converted("low", self._reduce(b, high), Element.I32))

    def _compare(self, b: TileBuilder, tile: View, spread: View, masks: Masks) -> None:
        if tile.element == Element.I32:
            b.update(ops.TSubOp, spread, tile)  # it may wrap, but not to 0
            gap = b.converted("gap", spread, Element.F32)
            b.vector(ops.TCmpsOp, masks.extreme, gap.flat, 0.0, mode="EQ")
        else:
            b.vector(ops.TCmpOp, masks.extreme, tile.flat, spread.flat, mode="EQ")
        if masks.nan:
            b.vector(ops.TCmpOp, masks.nan, tile.flat, tile.flat, mode="NE")


def _comparable(b: TileBuilder, tile: View) -> View:
    if tile.element == Element.BF16 and not b.chip.compares_bf16:
        return b.converted("floats", tile, Element.F32)
    return tile


def _ranks(b: TileBuilder, masks: Masks, table: View, nan_table: View | None) -> View:
    """The rank of each element, given tiles with the ranks of extremes and of NaN."""
    ranks = b.alloc_like("ranks", table)
    b.fill(ranks, INF)
    b.overwrite(masks.extreme, ranks, table)
    if masks.nan and nan_table:
        b.overwrite(masks.nan, ranks, nan_table)
    return ranks


def _winning_ranks(b: TileBuilder, masks: Masks, ranks: View) -> View:
    """The ranks of the winners that are extreme among the winners, or are NaN."""
    if masks.nan:
        b.vector(ops.TCmpsOp, masks.nan, ranks.flat, 0.0, mode="LT")
    return _ranks(b, masks, ranks, ranks)


def _index(b: TileBuilder, indices: View, ranks: View, span: int, nnan: bool) -> None:
    """The low bits of a rank are its index."""
    b.copy(
        indices, ranks if ranks.element == Element.F32 else b.converted("ranks", ranks, Element.F32)
    )
    if not nnan:
        b.update(ops.TShlsOp, indices, WORD_BITS - ceil_log2(span))
        b.update(ops.TShrsOp, indices.holding(Element.UI32), WORD_BITS - ceil_log2(span))


class _FirstInRow:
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
        if self.table is not self.lanes:
            self.b.vector(TColExpandOp, self.table, self.lanes)
        if self.by_words:
            self.b.update(ops.TMulsOp, self.table, WORD_BITS)

    def rank(self, masks: Masks, col: Scalar) -> View:
        b = self.b
        ranks = self._of_words(masks) if self.by_words else self._of_elements(masks)
        if not (isinstance(col, int) and col == 0):
            b.update(ops.TAddsOp, ranks, col)
        return b.reduce("rank", ops.TRowMinOp, b.converted("ranks", ranks, Element.F32))

    def _of_elements(self, masks: Masks) -> View:
        b = self.b
        ranks = b.derive("ranks", ops.TAddsOp, self.table, 2 * _SPAN)
        b.overwrite(masks.extreme, ranks, self.table)
        if masks.nan:
            b.update(ops.TAddsOp, self.table, -_SPAN)
            b.overwrite(masks.nan, ranks, self.table)
            b.update(ops.TAddsOp, self.table, _SPAN)
        lanes = REPEAT_BYTES // ranks.element.size
        return ranks if ranks.cols % lanes else fold_columns(b, ops.TMinOp, ranks, lanes)

    def _of_words(self, masks: Masks) -> View:
        """A word's lowest bit, as a float, has the bit's number in its exponent."""
        b, table = self.b, self.table
        count = table.flat.cols * (2 if masks.nan else 1)
        words = View.at("words", Element.I32, masks.extreme.address, 1, count)
        lowest = b.derive("lowest", ops.TMulsOp, words, -1)
        b.update(ops.TAndOp, lowest, words)
        bits = b.converted("bit", lowest, Element.F32).holding(Element.I32)
        # Drop the sign and the exponent's bias. A word with no bit gives -127, and then about 2^28.
        b.update(ops.TShlsOp, bits, 1)
        b.update(ops.TAddsOp, bits, -(127 << 24))
        b.update(ops.TShrsOp, bits, 20)
        b.update(ops.TShrsOp, bits.holding(Element.UI32), 4)
        ranks = bits.shaped(table.rows, table.cols)
        if masks.nan:
            nans = ranks.moved(ranks.bytes)
            b.update(ops.TAddsOp, nans, -_SPAN)
            b.update(ops.TMinOp, ranks, nans)
        b.update(ops.TAddOp, ranks, table)
        return ranks


def row_phases(
    x: Matrix, result: Matrix, extreme: Extreme, *, chunk: int, segments: int, batch: int
) -> list[Phase]:
    """`result` is one row, with an index for each row of `x`."""
    chunks = ceil_div(x.cols, chunk)
    if segments > chunks or (chunks > 1 and batch > 1):
        raise DoesNotFit("a row in chunks goes alone, and has a chunk for each segment")
    wide = Element.I32 if x.element == Element.I32 else Element.F32
    winners = [Matrix("tops", wide, x.rows, chunks), Matrix("ranks", Element.F32, x.rows, chunks)]

    def reduce_chunks(b: TileBuilder) -> None:
        # Without room for a second buffer, the next load waits for the compares.
        needed = 4 * x.element.size if chunk % WORDS_UNIT == 0 else 7 * Element.F32.size
        slots = 2 if needed * batch * chunk < b.chip.usable_bytes else 1
        first_in_row, inbox = _FirstInRow(b, batch, chunk), Inbox(b, x, batch, chunk, slots)
        outbox = Outbox(b, winners, 1, 1) if chunks > 1 else Outbox(b, [result], 1, batch)
        with b.share(x.rows * segments, batch) as (step, item):
            row = named("row", item // segments)
            first, count = b.portion(chunks, segments, item % segments)
            with b.loop(count, "chunk") as n:
                col, turn = named("col", (first + n) * chunk), step * chunks + n
                masks = extreme.masks(b, inbox.tile)
                b.phase("compare with the extremes")
                with inbox.receive(row, col, extreme.worst, turn) as tile:
                    top = extreme.of_rows(b, _comparable(b, tile), masks)
                b.phase("find the first of them")
                with b.once(turn):
                    first_in_row.prepare()
                rank = first_in_row.rank(masks, col)
                if chunks == 1:
                    with outbox.send(0, row, cols=batch) as (indices,):
                        _index(b, indices, rank.flat, _SPAN, extreme.nnan)
                else:
                    with outbox.send(row, first + n) as tiles:
                        for tile, column in zip(tiles, (top, rank), strict=True):
                            b.copy(tile, column.flat)

    def reduce_winners(b: TileBuilder) -> None:
        tops, ranks = (Inbox(b, matrix, 1, whole_blocks(chunks, wide)) for matrix in winners)
        outbox = Outbox(b, [result], 1, 1)
        with b.share(x.rows) as (_, row):
            masks = extreme.masks(b, tops.tile)
            with tops.receive(row, 0, extreme.worst) as tile:
                extreme.of_rows(b, tile, masks)
            with ranks.receive(row, 0, INF) as tile:
                rank = b.reduce("rank", ops.TRowMinOp, _winning_ranks(b, masks, tile))
            with outbox.send(0, row, cols=1) as (indices,):
                _index(b, indices, rank.flat, _SPAN, extreme.nnan)

    phases = [Phase("reduce", x.rows, segments, reduce_chunks, batch=batch)]
    return phases if chunks == 1 else [*phases, row_phase("winners", x.rows, reduce_winners)]


def column_phase(x: Matrix, result: Matrix, extreme: Extreme, *, chunk: int, batch: int) -> Phase:
    """`x` stacks matrices, and `result` has a row for each, with an index for each column.

    A tile is `chunk` rows of a strip of `batch` columns. The last tile of a strip goes back over
    rows already seen rather than run short.
    """
    planes, height = result.rows, x.rows // result.rows
    strips, chunks = ceil_div(x.cols, batch), ceil_div(height, chunk)
    if chunk > min(height, STRIP_ROWS) or batch != whole_blocks(batch, Element.F16):
        raise DoesNotFit(f"a tile has up to {STRIP_ROWS} rows, and a multiple of 16 columns")

    def body(b: TileBuilder) -> None:
        is_narrow = x.element.size == 2 and (x.element == Element.F16 or b.chip.compares_bf16)
        wide = Element.I32 if x.element == Element.I32 else Element.F32
        lanes, inbox = b.lanes("lanes", chunk), Inbox(b, x, chunk, batch, slots=2)
        outbox = Outbox(b, [result], 1, batch)
        table = b.alloc("rows", Element.F16 if is_narrow else Element.F32, chunk, batch)
        nan_table = None if extreme.nnan else b.alloc_like("nan_rows", table)
        # The first row of these is the winner so far, and the second that of the latest tile.
        tops, ranks = b.alloc("tops", wide, 2, batch), b.alloc("ranks", Element.F32, 2, batch)
        with b.share(planes * strips) as (step, item):
            plane, col = named("plane", item // strips), named("col", item % strips * batch)
            with b.loop(chunks, "chunk") as n, b.scope():
                row, turn = named("row", b.minimum(n * chunk, height - chunk)), step * chunks + n
                masks, latest = extreme.masks(b, inbox.tile), b.minimum(n, 1) * batch
                b.phase("compare with the extremes")
                with inbox.receive(plane * height + row, col, 0.0, turn) as tile, b.scope():
                    top = extreme.of_columns(b, _comparable(b, tile), masks)
                    if chunks > 1:
                        b.copy(tops.shaped(1, batch, latest), top)
                b.phase("find the first of them")
                with b.once(turn):
                    _number_rows(b, lanes, table, nan_table)
                rank = fold_rows(b, ops.TMinOp, _ranks(b, masks, table, nan_table))
                if chunks == 1:
                    with outbox.send(plane, col) as (indices,):
                        _index(b, indices, rank, STRIP_ROWS, extreme.nnan)
                else:
                    _rank_in_strip(b, ranks.shaped(1, batch, latest), rank, row)
                    with b.when_less(0, n, share=1 - 1 / chunks):
                        _keep_winner(b, extreme, tops, ranks)
            if chunks > 1:
                with outbox.send(plane, col) as (indices,):
                    _index(b, indices, ranks.shaped(1, batch), _SPAN, extreme.nnan)

    return Phase("reduce", planes, strips, body)


def _number_rows(b: TileBuilder, lanes: View, table: View, nan_table: View | None) -> None:
    with b.scope():
        numbers = b.converted("numbers", lanes, Element.F32)
        if table.element != Element.F32:
            numbers = b.converted("numbers", numbers, table.element)
        b.fill(table, 0.0)
        b.broadcast(ops.TRowExpandAddOp, table, numbers.column)
    if nan_table:
        b.vector(ops.TAddsOp, nan_table.flat, table.flat, -float(STRIP_ROWS))


def _rank_in_strip(b: TileBuilder, dst: View, rank: View, row: Scalar) -> None:
    """Turn the ranks within a tile that starts at `row` into ranks within the whole strip."""
    floats = rank if rank.element == Element.F32 else b.converted("rank", rank, Element.F32)
    whole = b.converted("rank", floats, Element.I32)
    lowered = b.derive("lowered", ops.TShrsOp, whole, WORD_BITS - 1)
    b.update(ops.TMulsOp, lowered, _SPAN - STRIP_ROWS)
    b.update(ops.TAddOp, whole, lowered)
    b.update(ops.TAddsOp, whole, row)
    b.copy(dst, whole)


def _keep_winner(b: TileBuilder, extreme: Extreme, tops: View, ranks: View) -> None:
    """Leave the better of two rows of winners in the first."""
    masks = extreme.masks(b, tops)
    b.copy(tops.shaped(1, tops.cols), extreme.of_columns(b, tops, masks))
    best = fold_rows(b, ops.TMinOp, _winning_ranks(b, masks, ranks))
    b.copy(ranks.shaped(1, ranks.cols), best)

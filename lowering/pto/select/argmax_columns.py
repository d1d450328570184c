"""Argmax and argmin along a middle axis, as it lies in memory. `extremes` explains the ranks.

The input stacks matrices, or *planes*, and the result has an index for each column of each. Tiles
stream past a tile that holds the best so far in each place, and another that says where it came
from.
"""

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.types import Element
from ...builder import Scalar, named
from ...chunks import ceil_div
from ..builder.ports import Inbox, Outbox, piece
from ..builder.program import Phase
from ..builder.storage import Matrix, View, whole_blocks
from ..builder.tiles import DoesNotFit, TileBuilder
from .extremes import (
    BIAS,
    Extreme,
    comparable,
    compared_as,
    element_ranks,
    winner_matrices,
    winner_ranks,
    write_indices,
)
from .folds import fold_rows

_WINNERS_COLS = 128


def column_phases(
    x: Matrix,
    result: Matrix,
    extreme: Extreme,
    *,
    chunk: int,
    segments: int,
    batch: int,
    planes: int = 1,
) -> list[Phase]:
    """A tile is `batch` columns of `chunk` rows of a plane, or of one row of several `planes`."""
    height = x.rows // result.rows
    if batch != whole_blocks(batch, x.element):
        raise DoesNotFit(f"a tile has a multiple of {whole_blocks(1, x.element)} columns")
    if chunk > height or segments > ceil_div(height, chunk):
        raise DoesNotFit(f"{height} rows do not make {segments} segments of chunks of {chunk}")
    if planes > result.rows or (planes > 1 and chunk * segments > 1):
        raise DoesNotFit(f"up to {result.rows} planes share a tile, with one row of each")
    if chunk * segments == 1:
        return [_scan_phase(x, result, extreme, planes, batch)]
    if segments == 1:
        return [_scan_and_fold_phase(x, [result], extreme, height, chunk, 1, batch)]
    winners = winner_matrices(x.element, result.rows * segments, x.cols)
    first = _scan_and_fold_phase(x, winners, extreme, height, chunk, segments, batch)
    return [first, _winners_phase(winners, result, extreme)]


class _Scan:
    """For each place of a tile, the best element so far and the number that came with its tile."""

    def __init__(
        self, b: TileBuilder, extreme: Extreme, x: Matrix, rows: int, batch: int, width: int
    ) -> None:
        self.b, self.extreme, self.cols = b, extreme, min(batch, width)
        self.inbox = Inbox(b, x, rows, batch, slots=2)
        self.best = b.alloc("best", compared_as(b, x.element), rows, batch)
        self.origins = b.alloc("origins", Element.I32, rows, batch)

    def take(
        self, row: Scalar, col: Scalar, origin: Scalar, n: Scalar, count: int, turn: Scalar
    ) -> None:
        """Take tile `n` of about `count`."""
        b = self.b
        b.phase("keep the best in each place")
        with self.inbox.receive(row, col, 0.0, turn, cols=self.cols) as tile, b.scope():
            with b.when_less(n, 1, share=1 / count):
                b.copy(self.best, tile)
                b.fill(self.origins, origin)
            with b.when_less(0, n, share=1 - 1 / count):
                self._challenge(comparable(b, tile), origin)

    def _challenge(self, tile: View, origin: Scalar) -> None:
        b, best = self.b, self.best
        if tile.element == Element.I32:
            b.update(self.extreme.better, tile, best)
            stays = b.compare("stays", tile, "EQ", best)
        else:
            stays = b.compare("stays", tile, "LE" if self.extreme.largest else "GE", best)
        if self.extreme.nnan:
            b.update(self.extreme.better, best, tile)
        else:
            b.comment("The first NaN enters because it fails the comparison, and then it stays.")
            size, nans = best.flat.cols // 8, b.compare("nan", best, "NE", best)
            b.update(ops.TOrOp, stays.valid(size), nans.valid(size))
            b.keep(stays, best, tile)
        if b.chip.stages_scalars:  # a scalar would hold up the next load
            b.fill(newer := b.alloc_like("origin", self.origins), origin)
            b.keep(stays, self.origins, newer)
        else:
            b.keep(stays, self.origins, origin)


def _scan_phase(x: Matrix, result: Matrix, extreme: Extreme, planes: int, batch: int) -> Phase:
    """Each place of a tile is one column of one plane, so the scan leaves the answer."""
    height, strips = x.rows // result.rows, ceil_div(x.cols, batch)
    stacks = ceil_div(result.rows, planes)

    def body(b: TileBuilder) -> None:
        scan = _Scan(b, extreme, x.reshaped(result.rows, height * x.cols), planes, batch, x.cols)
        outbox = Outbox(b, [result], planes, batch)
        with b.share(stacks * strips) as (step, item):
            plane, rows = piece(b, result.rows, planes, item // strips)
            col, cols = piece(b, x.cols, batch, item % strips)
            with b.loop(height, "row") as row:
                scan.take(plane, row * x.cols + col, row, row, height, step * height + row)
            with outbox.send(plane, col, rows=rows, cols=cols) as (indices,):
                b.copy(indices, scan.origins)

    return Phase("reduce", 1, stacks * strips, body)


def _scan_and_fold_phase(
    x: Matrix,
    outputs: list[Matrix],
    extreme: Extreme,
    height: int,
    chunk: int,
    segments: int,
    batch: int,
) -> Phase:
    """`outputs` is the result or, for several segments, their winners.

    The last tile of a plane goes back over rows of the one before it rather than run short.
    """
    strips, chunks = ceil_div(x.cols, batch), ceil_div(height, chunk)

    def body(b: TileBuilder) -> None:
        lanes, scan = b.lanes("lanes", chunk), _Scan(b, extreme, x, chunk, batch, x.cols)
        outbox, most = Outbox(b, outputs, 1, batch), ceil_div(chunks, segments)
        with b.share(outputs[0].rows * strips) as (step, item):
            part, (col, cols) = item // strips, piece(b, x.cols, batch, item % strips)
            first, count = b.portion(chunks, segments, part % segments)
            with b.loop(count, "chunk") as n:
                row = named("row", b.minimum((first + n) * chunk, height - chunk))
                top_row = part // segments * height + row
                scan.take(top_row, col, row + BIAS, n, most, step * most + n)
            b.phase("fold the places of each column")
            b.broadcast(ops.TRowExpandAddOp, scan.origins, lanes.column)
            masks = extreme.masks(b, chunk * batch)
            top = extreme.of_columns(b, scan.best, masks)
            rank = fold_rows(b, ops.TMinOp, element_ranks(b, masks, scan.origins))
            with outbox.send(part, col, cols=cols) as tiles:
                if segments == 1:
                    write_indices(b, tiles[0], rank)
                else:
                    b.copy(tiles[0], top)
                    b.copy(tiles[1], rank)

    return Phase("reduce", 1, outputs[0].rows * strips, body)


def _winners_phase(winners: list[Matrix], result: Matrix, extreme: Extreme) -> Phase:
    segments = winners[0].rows // result.rows
    batch = whole_blocks(min(result.cols, _WINNERS_COLS), Element.I32)
    strips = ceil_div(result.cols, batch)

    def body(b: TileBuilder) -> None:
        tops, ranks = (Inbox(b, matrix, segments, batch) for matrix in winners)
        outbox, masks = Outbox(b, [result], 1, batch), extreme.masks(b, segments * batch)
        with b.share(result.rows * strips) as (_, item):
            plane, col = named("plane", item // strips), named("col", item % strips * batch)
            with tops.receive(plane * segments, col, 0.0) as tile:
                extreme.of_columns(b, tile, masks)
            with ranks.receive(plane * segments, col, 0.0) as tile:
                rank = fold_rows(b, ops.TMinOp, winner_ranks(b, masks, tile))
            with outbox.send(plane, col) as (indices,):
                write_indices(b, indices, rank)

    return Phase("winners", 1, result.rows * strips, body)

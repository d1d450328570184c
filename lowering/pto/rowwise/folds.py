"""Reductions and running sums along the rows of one tile of f32."""

from typing import NamedTuple

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.base import VectorOp
from ....dialects.pto.chips import MAX_TILE_ROWS
from ....dialects.pto.movement import TRANSPOSE_BLOCK, TTransOp
from ...builder import Scalar
from ...chunks import round_up
from ..builder.storage import View
from ..builder.tiles import INF, DoesNotFit, TileBuilder
from .tiling import LANES, LONG_ROW

_RUN = 8
"""A long row is scanned in runs of this length, which is the narrowest that a tile can be."""


class Reduction(NamedTuple):
    along_rows: type[ops.RowReduceOp]
    elementwise: type[VectorOp]
    identity: float


REDUCTIONS = {
    "sum": Reduction(ops.TRowSumOp, ops.TAddOp, 0.0),
    "max": Reduction(ops.TRowMaxOp, ops.TMaxOp, -INF),
    "min": Reduction(ops.TRowMinOp, ops.TMinOp, INF),
}


def as_rows(tile: View, rows: int, cols: int) -> View:
    if rows > MAX_TILE_ROWS:
        raise DoesNotFit(f"a tile has at most {MAX_TILE_ROWS} rows, not {rows}")
    return tile.shaped(rows, cols)


def reduce_rows(b: TileBuilder, how: Reduction, dst: View, tile: View, width: Scalar) -> None:
    """Reduce the first `width` elements of each row into the start of `dst`.

    This may overwrite the tile's padding.
    """
    with b.scope():
        if tile.rows > 1 or (isinstance(width, int) and tile.cols <= LONG_ROW):
            tile = tile.valid(width)
        else:
            # An elementwise op is several times cheaper than a reduction, so the row is halved.
            b.pad(tile, width, how.identity)
            half = None
            while tile.cols > LONG_ROW and tile.cols % (2 * LANES) == 0:
                size = tile.cols // 2
                half = (half or b.alloc("half", tile.element, 1, size)).shaped(1, size)
                b.vector(how.elementwise, half, tile.shaped(1, size), tile.shaped(1, size, size))
                tile = half
        b.reduce(dst.name, how.along_rows, tile, dst.shaped(1, tile.rows).column)


def running_sums(b: TileBuilder, dst: View, tile: View, exclusive: bool = False) -> None:
    """The running sums of each row, with or without each element itself. `dst` may be `tile`.

    An operand must start on a block of 32 bytes, so a row cannot be added to itself one place on.
    The tile is therefore transposed, and its rows are added to each other. A long row is first cut
    into runs, and each run starts from the sum of those before it, which is found in the same way.
    """
    in_runs = tile.cols > LANES and (tile.rows == 1 or tile.cols % LANES == 0)
    runs, length = (tile.rows * tile.cols // _RUN, _RUN) if in_runs else (tile.rows, tile.cols)
    pitch = round_up(runs, TRANSPOSE_BLOCK)
    with b.scope():
        # The line of zeros at the top is the first of the exclusive sums.
        lines = b.alloc("lines", tile.element, 1, (length + exclusive) * pitch)
        if exclusive or runs < pitch:
            b.fill(lines, 0.0)
        sums = lines.shaped(length, pitch, exclusive * pitch)
        _transpose(b, sums.valid(runs), as_rows(tile, runs, length))
        _sum_downwards(b, sums)
        if in_runs:
            with b.scope():
                starts = b.alloc("starts", tile.element, 1, pitch)
                shape = (1, pitch) if tile.rows == 1 else (tile.rows, tile.cols // _RUN)
                if shape[0] * shape[1] < pitch:
                    b.fill(starts, 0.0)
                totals = sums.shaped(*shape, (length - 1) * pitch)
                running_sums(b, starts.shaped(*shape), totals, exclusive=True)
                for line in range(length):
                    b.update(ops.TAddOp, lines.shaped(1, pitch, line * pitch), starts)
        _transpose(b, dst.shaped(runs, length), lines.shaped(length, pitch).valid(runs))


def _transpose(b: TileBuilder, dst: View, src: View) -> None:
    with b.scope():
        tmp = b.alloc("tmp", src.element, round_up(src.rows, TRANSPOSE_BLOCK), src.cols)
        b.vector(TTransOp, dst, src, tmp)


def _sum_downwards(b: TileBuilder, tile: View) -> None:
    """Add to each row all rows above it: one after another if they are few, else by doubling."""
    count, pitch = tile.rows, tile.cols

    def lines(tile: View, first: int, end: int) -> View:
        return tile.shaped(1, (end - first) * pitch, first * pitch)

    if count <= 2 * _RUN:
        for line in range(1, count):
            b.update(ops.TAddOp, lines(tile, line, line + 1), lines(tile, line - 1, line))
        return
    with b.scope():
        old, new, distance = tile, b.alloc_like("doubled", tile), 1
        while distance < count:
            b.copy(lines(new, 0, distance), lines(old, 0, distance))
            later, earlier = lines(old, distance, count), lines(old, 0, count - distance)
            b.vector(ops.TAddOp, lines(new, distance, count), later, earlier)
            old, new, distance = new, old, 2 * distance
        if old is not tile:
            b.copy(tile, old)

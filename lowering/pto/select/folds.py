"""Maxima and minima by halving a tile, which costs far less than the hardware's reductions.

The halves of an odd size overlap, which does a maximum no harm. The source is left as it is.
"""

from ....dialects.pto.arithmetic import BinaryOp
from ....dialects.pto.chips import REPEAT_BYTES
from ...chunks import ceil_div, round_up
from ..builder.storage import View
from ..builder.tiles import TileBuilder


def fold_columns(b: TileBuilder, op: type[BinaryOp], tile: View, cols: int) -> View:
    """Combine the columns that are a multiple of `cols` apart. The width is such a multiple."""
    size = tile.element.size
    if tile.rows == 1 and tile.cols > cols:
        return fold_rows(b, op, tile.shaped(tile.cols // cols, cols))
    while tile.cols > cols:
        half = round_up(ceil_div(tile.cols, 2), cols)
        offset = (tile.cols - half) * size
        # The view of the later half has the whole tile's shape, and so reaches past its end.
        b.reserve(round_up(offset, REPEAT_BYTES))
        folded = b.alloc("folded", tile.element, tile.rows, half)
        b.vector(op, folded, tile.valid(half), tile.moved(offset).valid(half))
        tile = folded
    return tile


def fold_rows(b: TileBuilder, op: type[BinaryOp], tile: View) -> View:
    """Combine all rows into one."""
    rows, cols = tile.rows, tile.cols
    if rows == 1:
        return tile

    def lines(view: View, first: int, count: int) -> View:
        return view.shaped(1, count * cols, first * cols)

    # A long row starts with its quarters, and needs only as much room as one of them.
    parts = 4 if rows % 4 == 0 and rows > 4 else 2
    count = ceil_div(rows, parts)
    folded = b.derive("folded", op, lines(tile, 0, count), lines(tile, rows - count, count))
    for part in range(1, parts - 1):
        b.update(op, folded, lines(tile, part * count, count))
    while count > 1:
        half = count // 2
        b.update(op, lines(folded, 0, half), lines(folded, count - half, half))
        count -= half
    return lines(folded, 0, 1)

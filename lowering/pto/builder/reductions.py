"""The sum, maximum or minimum of each row of a tile of f32, in the way that costs least."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.base import VectorOp
from ....dialects.pto.chips import Chip
from ....dialects.pto.movement import TRANSPOSE_BLOCK
from ....dialects.pto.types import Element
from ...builder import Scalar
from ...chunks import round_up
from .estimator import cheapest
from .storage import BLOCK, LANES, View
from .tiles import INF, TileBuilder

LONG_ROW = 4 * LANES
"""A longer row is folded onto itself, and so must be padded to whole repeats."""
_SLABS = 4
"""A tile whose transposed copy does not fit UB may be taken in so many slabs of rows."""


class Reduction(NamedTuple):
    along_rows: type[ops.RowReduceOp]
    elementwise: type[VectorOp]
    identity: float


REDUCTIONS = {
    "sum": Reduction(ops.TRowSumOp, ops.TAddOp, 0.0),
    "max": Reduction(ops.TRowMaxOp, ops.TMaxOp, -INF),
    "min": Reduction(ops.TRowMinOp, ops.TMinOp, INF),
}

_Way = Callable[[TileBuilder, Reduction, View, View], None]
"""Reduces the valid columns of the second tile into the first."""


def reduce_rows(b: TileBuilder, how: Reduction, dst: View, tile: View, width: Scalar) -> None:
    """Reduce the first `width` elements of each row into the start of `dst`.

    This may overwrite the tile's padding.
    """
    dst = dst.shaped(1, tile.rows)
    with b.scope():
        if tile.rows == 1 and (tile.cols > LONG_ROW or not isinstance(width, int)):
            if not b.chip.reduces_at_once:
                b.pad(tile, width, how.identity)
                tile = _halved(b, how, tile)
                width = tile.cols
            b.vector(how.along_rows, dst, tile.valid(width), b.alloc_like("tmp", tile))
        elif tile.rows > 1 and isinstance(width, int) and width > 1:
            way = _way_for(b.chip, b.first_free, how, tile.rows, tile.cols, width)
            way(b, how, dst, tile.valid(width))
        else:
            _directly(b, how, dst, tile.valid(width))


@lru_cache(maxsize=1024)
def _way_for(chip: Chip, first_free: int, how: Reduction, rows: int, cols: int, width: int) -> _Way:
    ways: list[_Way] = [_transposed, *[_staggered] * (width % (2 * BLOCK) == 0)]
    if rows % (_SLABS * BLOCK) == 0:
        ways += [partial(_in_slabs, way) for way in ways]
    tile = View.at("tile", Element.F32, 0, rows, cols).valid(width)
    return cheapest(chip, first_free, [_directly, *ways], how, tile.shaped(1, rows), tile)


def _directly(b: TileBuilder, how: Reduction, dst: View, tile: View) -> None:
    b.reduce(dst.name, how.along_rows, tile, dst.column)


def _lines(b: TileBuilder, tile: View) -> View:
    """The transposed tile: many short rows become a few long lines."""
    width, pitch = tile.valid_cols, round_up(tile.rows, TRANSPOSE_BLOCK)
    assert isinstance(width, int)
    lines = b.alloc("lines", tile.element, width, pitch).valid(tile.rows)
    b.transpose(lines, tile)
    return lines


def _halves(lines: View, count: int) -> tuple[View, View]:
    """The first and the last half of `count` lines. An odd one stays between them."""
    half, pitch = count // 2, lines.cols
    first, last = (lines.shaped(half, pitch, n * pitch) for n in (0, count - half))
    return first.valid(lines.valid_cols), last.valid(lines.valid_cols)


def _transposed(b: TileBuilder, how: Reduction, dst: View, tile: View) -> None:
    """Fold the lines onto each other."""
    lines = _lines(b, tile)
    count = lines.rows
    while count > 2:
        b.update(how.elementwise, *_halves(lines, count))
        count -= count // 2
    # The vendor's simulator adds only tiles of one type.
    b.vector(how.elementwise, dst, *(x.shaped(1, tile.rows) for x in _halves(lines, count)))


def _staggered(b: TileBuilder, how: Reduction, dst: View, tile: View) -> None:
    """Halve the rows down to a block, so that little is left to transpose.

    The tile, seen as one row, is combined with itself half a row on. That folds every row in one
    op with no cost for each row. The later half of each row then holds a mixture that is not used.
    """
    width, count = tile.valid_cols, tile.rows * tile.cols
    assert isinstance(width, int)
    levels = (width & -width).bit_length() - BLOCK.bit_length()
    last = b.alloc_like("halves", tile)
    with b.scope():
        buffers = last, b.alloc_like("halves", tile) if levels > 1 else last
        for level in reversed(range(levels)):
            width //= 2
            count -= width
            halves = tile.shaped(1, count), tile.shaped(1, count, width)
            tile = buffers[level % 2]
            b.vector(how.elementwise, tile.shaped(1, count), *halves)
    _transposed(b, how, dst, tile.valid(width))


def _in_slabs(way: _Way, b: TileBuilder, how: Reduction, dst: View, tile: View) -> None:
    rows = tile.rows // _SLABS
    with b.loop(_SLABS, "slab") as n:
        slab = tile.shaped(rows, tile.cols, n * (rows * tile.cols)).valid(tile.valid_cols)
        way(b, how, dst.shaped(1, rows, n * rows), slab)


def two_greatest(b: TileBuilder, best: View, second: View, tile: View) -> None:
    """The greatest element of each row and the next, by a tournament. The width is even."""
    lines = _lines(b, tile)
    first, last = _halves(lines, lines.rows)
    losers = b.derive("losers", ops.TMinOp, first, last)
    b.update(ops.TMaxOp, first, last)
    count = losers.rows
    while count > 1:
        (first, last), (runners, others) = _halves(lines, count), _halves(losers, count)
        b.update(ops.TMaxOp, runners, others)
        b.vector(ops.TMinOp, others.flat, first.flat, last.flat)
        b.update(ops.TMaxOp, runners, others)
        b.update(ops.TMaxOp, first, last)
        count -= count // 2
    for dst, src in ((best, lines), (second, losers)):
        b.copy(dst.shaped(1, tile.rows), src.shaped(1, tile.rows))


def _halved(b: TileBuilder, how: Reduction, row: View) -> View:
    """Fold a long row onto itself, since an elementwise op costs much less than a reduction."""
    count = row.cols // LANES
    if row.cols <= LONG_ROW:
        return row

    def repeats(tile: View, first: int, count: int) -> View:
        return tile.shaped(1, count * LANES, first * LANES)

    half = count // 2
    folded = b.alloc("half", row.element, 1, half * LANES)
    b.vector(how.elementwise, folded, repeats(row, 0, half), repeats(row, half, half))
    if count % 2:
        b.update(how.elementwise, repeats(folded, 0, 1), repeats(row, count - 1, 1))
    count = half
    while count > 2:
        half = count // 2
        b.update(how.elementwise, repeats(folded, 0, half), repeats(folded, count - half, half))
        count -= half
    return repeats(folded, 0, count)

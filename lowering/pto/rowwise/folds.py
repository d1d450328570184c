"""Reductions and running sums along the rows of one tile of f32."""

from collections.abc import Callable
from typing import NamedTuple

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.base import VectorOp
from ....dialects.pto.chips import MAX_TILE_ROWS
from ....dialects.pto.movement import TRANSPOSE_BLOCK, TColExpandOp, TTransOp
from ...builder import Scalar
from ...chunks import round_up
from ..builder.estimator import Estimator
from ..builder.storage import View
from ..builder.tiles import INF, DoesNotFit, TileBuilder
from .memory import first_free
from .tiling import BLOCK, LANES, LONG_ROW

_RUN = TRANSPOSE_BLOCK
"""A long row is scanned in runs of this length."""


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
    dst = dst.shaped(1, tile.rows)

    def directly(b: TileBuilder) -> None:
        b.reduce(dst.name, how.along_rows, tile.valid(width), dst.column)

    with b.scope():
        if tile.rows == 1 and (tile.cols > LONG_ROW or not isinstance(width, int)):
            if not b.chip.reduces_at_once:
                b.pad(tile, width, how.identity)
                tile = _halved(b, how, tile)
                width = tile.cols
            b.vector(how.along_rows, dst, tile.valid(width), b.alloc_like("tmp", tile))
        elif tile.rows > 1 and isinstance(width, int) and width > 1:
            _cheapest(b, directly, lambda b: _reduce_transposed(b, how, dst, tile, width))
        else:
            directly(b)


def _cheapest(b: TileBuilder, *ways: Callable[[TileBuilder], None]) -> None:
    """Write the way that takes the fewest cycles, of those that fit the rest of UB."""

    def cycles(way: Callable[[TileBuilder], None]) -> float:
        trial = Estimator(b.chip, 1)
        try:
            trial.reserve(first_free(b))
            way(trial)
        except DoesNotFit:
            return INF
        return trial.cycles

    min(ways, key=cycles)(b)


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


def _reduce_transposed(b: TileBuilder, how: Reduction, dst: View, tile: View, width: int) -> None:
    """Many short rows become a few long lines, which are folded onto each other."""
    pitch = round_up(tile.rows, TRANSPOSE_BLOCK)
    lines = b.alloc("lines", tile.element, width, pitch).valid(tile.rows)
    _transpose(b, lines, tile.valid(width))
    while width > 1:
        half = width // 2
        first, last = (
            lines.shaped(half, pitch, n * pitch).valid(tile.rows) for n in (0, width - half)
        )
        width -= half
        if width == 1:  # The vendor's simulator adds only tiles of one type.
            b.vector(how.elementwise, dst, *(x.shaped(1, tile.rows) for x in (first, last)))
        else:
            b.update(how.elementwise, first, last)


def running_sums(b: TileBuilder, dst: View, tile: View, exclusive: bool = False) -> None:
    """The running sums of each row, with or without each element itself. `dst` may be `tile`.

    An operand must start on a block of 32 bytes, so a row cannot be added to itself one place on.
    The tile is therefore transposed, and its lines are added to each other. A long row is first cut
    into runs, and each run starts from the sum of those before it, which is found in the same way.
    """
    in_runs = tile.cols > LANES and tile.cols % (_RUN if tile.rows == 1 else _RUN * BLOCK) == 0
    runs, length = (tile.rows * tile.cols // _RUN, _RUN) if in_runs else (tile.rows, tile.cols)
    pitch = round_up(runs, TRANSPOSE_BLOCK)
    with b.scope():
        # The line of zeros at the top is the first of the exclusive sums.
        lines = b.alloc("lines", tile.element, 1, (length + exclusive) * pitch)
        if exclusive or runs < pitch:
            b.fill(lines, 0.0)
        sums = as_rows(lines.shaped(1, pitch, exclusive * pitch), length, pitch)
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
                spread = b.alloc("starts", tile.element, length, pitch)
                b.vector(TColExpandOp, spread, starts)
                b.update(ops.TAddOp, lines.shaped(length, pitch), spread)
        result, sums = dst.shaped(runs, length), lines.shaped(length, pitch).valid(runs)
        if length % TRANSPOSE_BLOCK == 0:
            _transpose(b, result, sums)
        else:  # A2/A3 would transpose into such rows on its scalar pipe.
            wider = b.alloc("wider", tile.element, runs, length + BLOCK).valid(length)
            _transpose(b, wider, sums)
            b.vector(ops.TAddsOp, result, wider, 0.0)


def _transpose(b: TileBuilder, dst: View, src: View) -> None:
    with b.scope():
        tmp = b.alloc("tmp", src.element, round_up(src.rows, TRANSPOSE_BLOCK), src.cols)
        b.vector(TTransOp, dst, src, tmp)


def _sum_downwards(b: TileBuilder, tile: View) -> None:
    """Add to each line all the lines above it."""
    count, pitch = tile.rows, tile.cols

    def lines(tile: View, first: int, end: int) -> View:
        return tile.shaped(1, (end - first) * pitch, first * pitch)

    def in_turn(b: TileBuilder) -> None:
        with b.loop(count - 1, "line") as n:
            above = tile.shaped(1, pitch, n * pitch)
            b.update(ops.TAddOp, above.moved(above.bytes), above)

    def by_doubling(b: TileBuilder) -> None:
        old, new, distance = tile, b.alloc_like("doubled", tile), 1
        while distance < count:
            b.copy(lines(new, 0, distance), lines(old, 0, distance))
            later, earlier = lines(old, distance, count), lines(old, 0, count - distance)
            b.vector(ops.TAddOp, lines(new, distance, count), later, earlier)
            old, new, distance = new, old, 2 * distance
        if old is not tile:
            b.copy(tile, old)

    with b.scope():
        _cheapest(b, in_turn, by_doubling)

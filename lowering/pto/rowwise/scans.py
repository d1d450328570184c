"""Running sums along the rows of one tile of f32."""

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.chips import MAX_TILE_ROWS
from ....dialects.pto.movement import TRANSPOSE_BLOCK, TColExpandOp
from ...chunks import round_up
from ..builder.estimator import cheapest
from ..builder.storage import BLOCK, LANES, View
from ..builder.tiles import DoesNotFit, TileBuilder

_RUN = TRANSPOSE_BLOCK
"""A long row is scanned in runs of this length."""


def as_rows(tile: View, rows: int, cols: int) -> View:
    if rows > MAX_TILE_ROWS:
        raise DoesNotFit(f"a tile has at most {MAX_TILE_ROWS} rows, not {rows}")
    return tile.shaped(rows, cols)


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
        b.transpose(sums.valid(runs), as_rows(tile, runs, length))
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
            b.transpose(result, sums)
        else:  # A2/A3 would transpose into such rows on its scalar pipe.
            wider = b.alloc("wider", tile.element, runs, length + BLOCK).valid(length)
            b.transpose(wider, sums)
            b.vector(ops.TAddsOp, result, wider, 0.0)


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

    def below_zeros(b: TileBuilder) -> None:
        """As `by_doubling`, with zeros above each buffer in place of a copy at each step."""
        buffers = b.alloc("doubled", tile.element, 4 * count, pitch)
        b.fill(buffers, 0.0)
        old, new, distance = count, 3 * count, 1
        b.copy(lines(buffers, old, old + count), tile.flat)
        while distance < count:
            later, earlier = (lines(buffers, n, n + count) for n in (old, old - distance))
            dst = tile.flat if 2 * distance >= count else lines(buffers, new, new + count)
            b.vector(ops.TAddOp, dst, later, earlier)
            old, new, distance = new, old, 2 * distance

    with b.scope():
        cheapest(b.chip, b.first_free, [in_turn, by_doubling, below_zeros])(b)

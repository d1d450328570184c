"""The `snake` level: `nisa.topk`, with one chunk in each group of 16 partitions.

A chunk of 16c + r elements lies in blocks: partition p holds the c elements from r + pc on. One
more column holds the chunk's first 16, of which `nisa.topk` reads only the first r. So loads are
contiguous, and nothing is padded.
"""

import math
from collections.abc import Iterator

from xdsl.dialects.builtin import bf16, f32, i32

from ...dialects.nisa.chip import GROUP, GROUPS
from ...dialects.nisa.tensors import Alu, ui16, ui32
from ..builder import Scalar
from ..chunks import ceil_div
from .kernel import Kernel, View
from .levels import Cut, Level
from .order import Order, Task
from .scan import Best
from .tiling import Chunks, Matrix, Results, runs, tile_size, tiles


def load_snake(nki: Kernel, chunks: Chunks, first: Scalar, size: int, singly: bool = False) -> View:
    """Loads `size` chunks; if they are ragged and `singly` is set, with DMAs of their own."""
    columns, head = divmod(chunks.width, GROUP)
    snake = nki.sbuf("snake", size * GROUP, columns + bool(head), bf16)
    step = 1 if head and (singly or not columns) else size
    if not columns:
        nki.memset(snake, 0)
    with nki.loop(0, size, step, name="group") as group:
        at, groups = first + group, snake.rows(group * GROUP, step * GROUP)
        if columns:
            blocks = chunks.tile(at, step, (columns, GROUP), (1, columns), skip=head)
            nki.dma(groups.columns(0, columns), blocks)
        if head:
            count = min(GROUP, chunks.width)
            column = groups.columns(columns, 1).rows(0, step * count)
            nki.dma(column, chunks.tile(at, step, (1, count), (1, 1)))
    return snake


def select_snake(nki: Kernel, snake: View, n: int, k: int, ordered: bool) -> Best:
    """The ⌈k/16⌉ columns that `nisa.topk` writes."""
    best = Best.like(nki, snake, k)
    nki.topk(best.values, best.positions, snake, n, ordered)
    return Best(*(tile.columns(0, ceil_div(k, GROUP)) for tile in best))


def _select_in_order(nki: Kernel, snake: View, n: int, k: int, order: Order, ordered: bool) -> Best:
    """`select_snake` for either direction, and for NaN. It uses the snake up.

    bf16 has no value to spare, so NaN is selected as +inf. A second call ranks only NaN, +inf and
    the rest. Both are sorted, so it has the right element wherever the first has +inf.
    """
    if order.nnan:
        _negate_unless(nki, order.largest, snake)
        best = select_snake(nki, snake, n, k, ordered)
        _negate_unless(nki, order.largest, best.values)
        return best
    kinds = nki.map("kinds", snake, (Alu.LESS, math.inf), (Alu.MULTIPLY, -order.sign))
    numbers = nki.like(snake, "numbers")
    nki.tensor_tensor(numbers, snake, Alu.EQUAL, snake)
    nki.tensor_tensor(kinds, kinds, Alu.SUBTRACT if order.largest else Alu.ADD, numbers)
    nki.tensor_scalar(snake, snake, (Alu.MINIMUM, math.inf), (Alu.MULTIPLY, order.sign))
    best, special = (select_snake(nki, tile, n, k, True) for tile in (snake, kinds))
    _negate_unless(nki, order.largest, best.values)
    is_top = nki.map("is_top", best.values, (Alu.EQUAL, math.inf), dtype=ui16)
    nki.copy_where(best.positions, special.positions, is_top)
    is_nan = nki.map("is_nan", special.values, (Alu.EQUAL, 0), dtype=ui16)
    nki.fill_where(best.values, math.nan, is_nan)
    return best


def indices_of(nki: Kernel, positions: View, width: int, starts: View | None = None) -> View:
    """Turns positions in the snake of a chunk of `width` into indices, from `starts` on."""
    columns, head = divmod(width, GROUP)
    partition, column = nki.like(positions, "partition"), nki.like(positions, "column")
    nki.tensor_scalar(partition, positions, (Alu.BITWISE_AND, GROUP - 1))
    nki.tensor_scalar(column, positions, (Alu.RIGHT_SHIFT, 4))
    block, indices = nki.like(positions, "block_start", f32), nki.like(positions, "ids")
    nki.tensor_scalar(block, partition, (Alu.MULTIPLY, columns), (Alu.ADD, head))
    nki.tensor_tensor(indices, block, Alu.ADD, column)
    if head:
        in_head = nki.like(positions, "in_head", ui16)
        nki.tensor_scalar(in_head, column, (Alu.EQUAL, columns))
        nki.copy_where(indices, partition, in_head)
    if starts is not None:
        nki.tensor_scalar(indices, indices, (Alu.ADD, starts))
    return indices


def build_snake(nki: Kernel, cut: Cut, task: Task, level: Level) -> None:
    chunks, columns = cut.values, ceil_div(cut.k, GROUP)
    order, ordered = task.order, level.is_ordered(task)

    def selections(first: Scalar, size: int) -> Iterator[tuple[Scalar, int, View, View]]:
        for offset, groups in runs(nki, size, tile_size(size, 1, GROUPS, chunks.count), "call"):
            at = first + offset
            snake = load_snake(nki, chunks, at, groups, level.plain)
            values, positions = _select_in_order(nki, snake, chunks.width, cut.k, order, ordered)
            absolute = chunks.count > 1 and not cut.indices
            starts = chunks.starts(nki, at * GROUP, groups * GROUP, GROUP) if absolute else None
            yield at, groups, values, indices_of(nki, positions, chunks.width, starts).view(i32)

    if level.stores_directly(task, cut.indices is not None):
        layout = ((1, GROUP), (GROUP, columns)) if ordered else ((1, cut.k),)
        for first, size in tiles(nki, chunks.total, "chunk", GROUPS, chunks.count):
            for at, groups, values, indices in selections(first, size):
                nki.dma(cut.best_values.tile(at, groups, *layout), values)
                nki.dma(cut.best_indices.tile(at, groups, *layout), indices)
        return

    with nki.alone():  # each core reads back only what it wrote
        blocked = Results(
            Matrix.scratch(nki, "blocked_values", chunks.total, columns * GROUP, bf16),
            Matrix.scratch(nki, "blocked_indices", chunks.total, columns * GROUP, i32),
        )
    for first, size in tiles(nki, chunks.total, "chunk", align=chunks.count):
        for at, groups, values, indices in selections(first, size):
            nki.dma(blocked.values.block(at, groups), values)
            nki.dma(blocked.indices.block(at, groups), indices)
        values, indices = (_unsnake(nki, matrix.block(first, size), cut.k) for matrix in blocked)
        if cut.indices:
            known, positions = nki.sbuf("known", size, chunks.width, i32), indices.view(ui32)
            nki.dma(known, cut.indices.tile(first, size))
            indices = nki.like(indices, "ids")
            nki.gather(indices, known, positions)
        nki.dma(cut.best_values.tile(first, size), values)
        nki.dma(cut.best_indices.tile(first, size), indices)


def _negate_unless(nki: Kernel, largest: bool, tile: View) -> None:
    if not largest:
        nki.tensor_scalar(tile, tile, (Alu.MULTIPLY, -1))


def _unsnake(nki: Kernel, stored: View, k: int) -> View:
    """Loads results that were stored partition after partition, and puts them in their order."""
    blocked, columns = nki.load("blocked", stored), stored.width // GROUP
    if columns == 1:
        return blocked.columns(0, k)
    ranked = nki.like(blocked, "ranked")
    nki.tensor_copy(ranked, blocked.levels((1, columns), (columns, GROUP)))
    return ranked.columns(0, k)

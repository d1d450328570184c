"""The `snake` level: `nisa.topk`, with one chunk in each group of 16 partitions.

A chunk of 16c + r elements lies in blocks: partition p holds the c elements from r + pc on. One
more column holds the chunk's first 16, of which `nisa.topk` reads only the first r. So loads are
contiguous, and nothing is padded.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f32, i32

from ....dialects.nisa.chip import GROUP, GROUPS
from ....dialects.nisa.tensors import Alu, ui16, ui32
from ...builder import Scalar
from ...chunks import ceil_div
from ..builder.kernel import NkiBuilder, View
from ..builder.tiling import Chunks, Matrix, Results, dealt_runs, runs, tile_size
from .levels import Cut, Level
from .order import Order, Task
from .scan import Best

Stride = tuple[int, int]
"""A stride and a count."""
Layout = tuple[Stride, Stride]
"""How the results of a chunk lie in HBM: across its group, and within a partition."""


class Batch(NamedTuple):
    """Consecutive chunks, of which each of `groups` takes `calls`, side by side in one tile."""

    first: Scalar
    groups: int
    calls: int = 1

    def of(self, chunks: Chunks, across: Stride, within: Stride, skip: int = 0) -> View:
        """Its chunks in HBM, from element `skip` on: `across` a group, and `within` a partition."""
        if self.calls == 1:
            return chunks.tile(self.first, self.groups, across, within, skip=skip)
        width = chunks.width
        levels = (self.calls * width, self.groups), across, (width, self.calls), within
        return chunks.matrix.data.at(self.first * width + skip, *levels)


def load_snake(nki: NkiBuilder, chunks: Chunks, batch: Batch, singly: bool = False) -> View:
    """Loads a batch; if its chunks are ragged and `singly` is set, with DMAs of their own."""
    columns, head = divmod(chunks.width, GROUP)
    pitch, calls = columns + bool(head), batch.calls
    snake = nki.sbuf("snake", batch.groups * GROUP, calls * pitch, bf16)
    step = 1 if head and (singly or not columns) else batch.groups
    if not columns:
        nki.memset(snake, 0)
    with nki.loop(0, batch.groups, step, name="group") as group:
        part = Batch(batch.first + group * calls, step, calls)
        groups = snake.rows(group * GROUP, step * GROUP)
        if columns:
            blocks = part.of(chunks, (columns, GROUP), (1, columns), skip=head)
            nki.dma(groups.runs(pitch, calls, columns), blocks)
        if head:
            count = min(GROUP, chunks.width)
            column = groups.runs(pitch, calls, 1, skip=columns).rows(0, step * count)
            nki.dma(column, part.of(chunks, (1, count), (1, 1)))
    return snake


def select_snake(nki: NkiBuilder, snake: View, n: int, k: int, ordered: bool) -> Best:
    """For each snake of a batch, the ⌈k/16⌉ columns that `nisa.topk` writes."""
    pitch = ceil_div(n, GROUP)
    calls = snake.width // pitch
    best = Best.like(nki, snake, calls * k)
    with nki.loop(0, calls, name="call") as call:
        values, positions = (tile.columns(call * k, k) for tile in best)
        nki.topk(values, positions, snake.columns(call * pitch, pitch), n, ordered)
    return Best(*(tile.runs(k, calls, ceil_div(k, GROUP)) for tile in best))


def _select_in_order(
    nki: NkiBuilder, snake: View, n: int, k: int, order: Order, ordered: bool
) -> Best:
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


def indices_of(nki: NkiBuilder, positions: View, width: int, starts: View | None = None) -> View:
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


def _batches(nki: NkiBuilder, first: Scalar, size: int, calls: int, align: int) -> Iterator[Batch]:
    """Builds the caller's body for a tile of chunks: full batches, then single calls."""
    whole = size - size % (calls * GROUPS) if calls > 1 else 0
    for offset, _ in runs(nki, whole, calls * GROUPS, "batch"):
        yield Batch(first + offset, GROUPS, calls)
    if rest := size - whole:
        for offset, groups in runs(nki, rest, tile_size(rest, 1, GROUPS, align), "call"):
            yield Batch(first + whole + offset, groups)


def build_snake(nki: NkiBuilder, cut: Cut, task: Task, level: Level) -> None:
    chunks, columns = cut.values, ceil_div(cut.k, GROUP)
    order, ordered = task.order, level.is_ordered(task)
    in_blocks, in_order = ((columns, GROUP), (1, columns)), ((1, GROUP), (GROUP, columns))

    def select(first: Scalar, size: int, into: Sequence[Chunks], layout: Layout) -> None:
        for batch in _batches(nki, first, size, level.batch, chunks.count):
            snake = load_snake(nki, chunks, batch, level.plain)
            values, positions = _select_in_order(nki, snake, chunks.width, cut.k, order, ordered)
            starts = None
            if chunks.count > 1 and not cut.indices:
                starts = chunks.starts(nki, batch.first * GROUP, batch.groups * GROUP, GROUP)
            indices = indices_of(nki, positions, chunks.width, starts).view(i32)
            for results, tile in zip(into, (values, indices), strict=True):
                nki.dma(batch.of(results, *layout), tile)

    direct = level.stores_directly(task, cut.indices is not None)
    tiles = dealt_runs(nki, chunks.total, level.snake_tile(chunks.total, nki.team, direct), "chunk")
    if direct:
        for first, size in tiles:
            into = cut.best_values, cut.best_indices
            select(first, size, into, in_order if ordered else in_blocks)
        return

    with nki.alone():  # each core reads back only what it wrote
        blocked = Results(
            Matrix.scratch(nki, "blocked_values", chunks.total, columns * GROUP, bf16),
            Matrix.scratch(nki, "blocked_indices", chunks.total, columns * GROUP, i32),
        )
    for first, size in tiles:
        select(first, size, [Chunks(matrix, 1, matrix.width) for matrix in blocked], in_blocks)
        values, indices = (_unsnake(nki, matrix.block(first, size), cut.k) for matrix in blocked)
        if cut.indices:
            known, positions = nki.sbuf("known", size, chunks.width, i32), indices.view(ui32)
            nki.dma(known, cut.indices.tile(first, size))
            indices = nki.like(indices, "ids")
            nki.gather(indices, known, positions)
        nki.dma(cut.best_values.tile(first, size), values)
        nki.dma(cut.best_indices.tile(first, size), indices)


def _negate_unless(nki: NkiBuilder, largest: bool, tile: View) -> None:
    if not largest:
        nki.tensor_scalar(tile, tile, (Alu.MULTIPLY, -1))


def _unsnake(nki: NkiBuilder, stored: View, k: int) -> View:
    """Loads results that were stored partition after partition, and puts them in their order."""
    blocked, columns = nki.load("blocked", stored), stored.width // GROUP
    if columns == 1:
        return blocked.columns(0, k)
    ranked = nki.like(blocked, "ranked")
    nki.tensor_copy(ranked, blocked.levels((1, columns), (columns, GROUP)))
    return ranked.columns(0, k)

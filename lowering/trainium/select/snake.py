"""The `snake` level: `nisa.topk`, with one chunk in each group of 16 partitions.

A chunk of 16c + r elements lies in blocks: partition p holds the c elements from r + pc on. One
more column holds the chunk's first 16, of which `nisa.topk` reads only the first r. So loads are
contiguous, and nothing is padded.

On a device, another engine can read the results of `nisa.topk` before they land. Only a DMA may.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f32, i32

from ....dialects.nisa.chip import GROUP, GROUPS, PARTITIONS
from ....dialects.nisa.tensors import Alu, ui16, ui32
from ...builder import Scalar
from ...chunks import ceil_div
from ..builder.folding import across, quotient
from ..builder.instructions import NkiBuilder
from ..builder.tiling import Chunks, Matrix, Tile, dealt_runs, runs, tile_size
from ..builder.views import View
from ..keys import flags, without_nan
from .levels import Cut, Finish, Level, Method
from .order import Order, Task
from .retry import Watch, attempts
from .scan import Best
from .ties import BETTER, position_codes, threshold_keys

Stride = tuple[int, int]
"""A stride and a count."""

_MOST_REMAPPED_LATE = 128
"""Up to this k, remapping whole rows of positions costs less than staging them in the snake."""


class Batch(NamedTuple):
    """Consecutive chunks, of which each of `groups` takes `calls`, side by side in one tile."""

    first: Scalar
    groups: int
    calls: int = 1

    def of(self, chunks: Chunks, across: Stride, within: Stride, skip: int = 0) -> View:
        """Its chunks in HBM, from element `skip` on: `across` a group, and `within` a partition."""
        if self.calls == 1:
            return chunks.tile(self.first, self.groups, across, within, skip=skip)
        pitch = chunks.matrix.pitch
        levels = (self.calls * pitch, self.groups), across, (pitch, self.calls), within
        return chunks.matrix.data.at(self.first * pitch + skip, *levels)


class _Selected(NamedTuple):
    """The columns that hold a batch's results."""

    values: View
    positions: View
    is_staged: bool


def load_snake(nki: NkiBuilder, chunks: Chunks, batch: Batch, singly: bool = False) -> View:
    """Loads a batch; if its chunks are ragged and `singly` is set, with DMAs of their own."""
    columns, head = divmod(chunks.width, GROUP)
    pitch, calls = columns + bool(head), batch.calls
    snake = nki.sbuf("snake", batch.groups * GROUP, calls * pitch, chunks.matrix.dtype)
    nki.comment("Load a chunk into each group of 16 partitions, a contiguous block to each.")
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


def _staged(nki: NkiBuilder, best: Best) -> Best:
    nki.comment("Stage the results through a DMA, since an engine could read them too early.")
    return Best(nki.load("best", best.values), nki.load("where", best.positions))


def _select_in_order(
    nki: NkiBuilder, snake: View, n: int, k: int, order: Order, ordered: bool
) -> _Selected:
    """`select_snake` for either direction, and for NaN.

    bf16 has no value to spare, so NaN is selected as +inf. A second call ranks only NaN, +inf and
    the rest. Both are sorted, so it has the right element wherever the first has +inf.
    """
    if order.nnan and order.largest:
        return _Selected(*select_snake(nki, snake, n, k, ordered), is_staged=False)
    nki.comment("nisa.topk takes no NaN, and finds the largest. A minimum makes NaN into +inf.")
    keys = without_nan(nki, snake, order)
    best = _staged(nki, select_snake(nki, keys, n, k, ordered or not order.nnan))
    if not order.largest:
        nki.tensor_scalar(best.values, best.values, (Alu.MULTIPLY, -1))
    if not order.nnan:
        nki.comment("NaN was selected as +inf. Rank NaN, +inf and the rest to tell the two apart.")
        step = (Alu.MULTIPLY, -order.sign)
        kinds = nki.map("kinds", snake, (Alu.LESS, math.inf), step)
        nki.tensor_tensor(
            kinds, kinds, Alu.ADD, nki.map("kind", snake, (Alu.LESS_EQUAL, math.inf), step)
        )
        by_kind = _staged(nki, select_snake(nki, kinds, n, k, True))
        nki.comment("Where a value is +inf, that ranking has its position, and tells if it is NaN.")
        in_doubt = flags(nki, "in_doubt", best.values, Alu.EQUAL, math.inf)
        nki.copy_where(best.positions, by_kind.positions, in_doubt)
        nki.fill_where(best.values, math.nan, flags(nki, "is_nan", by_kind.values, Alu.EQUAL, 0))
    return _Selected(*best, is_staged=True)


def _select_stably(
    nki: NkiBuilder, snake: View, n: int, k: int, order: Order, codes: View, last: View
) -> _Selected:
    """Only ties with the k-th value can be wrong, and one more call finds the first of those.

    `last` marks, for each partition, the one of its group that holds the k-th result.
    """
    values, positions, is_staged = _select_in_order(nki, snake, n, k, order, ordered=True)
    if not is_staged:
        values, positions = _staged(nki, Best(values, positions))
    nki.comment("Select again by position, to find the first of the ties with the k-th value.")
    members = last.columns(0, snake.partitions).rows(0, snake.partitions)
    threshold = across(nki, "threshold", Alu.ADD, values.columns((k - 1) // GROUP, 1), members)
    keys = threshold_keys(nki, snake, threshold, order, codes)
    by_place = _staged(nki, select_snake(nki, keys, n, k, True))
    is_tie = flags(nki, "is_tie", by_place.values, Alu.LESS, BETTER / 2)
    nki.copy_where(positions, by_place.positions, is_tie)
    return _Selected(values, positions, is_staged=True)


def indices_of(nki: NkiBuilder, positions: View, width: int, starts: View | None = None) -> View:
    """Turns positions in the snake of a chunk of `width` into indices, from `starts` on."""
    columns, head = divmod(width, GROUP)
    nki.comment("Turn positions in the snake into indices.")
    partition = nki.map("partition", positions, (Alu.BITWISE_AND, GROUP - 1))
    column = nki.map("column", positions, (Alu.RIGHT_SHIFT, 4))
    indices = nki.like(positions, "indices", i32)
    nki.scalar_tensor_tensor(indices, partition, (Alu.MULTIPLY, columns), Alu.ADD, column)
    if head:
        in_head = nki.map("in_head", column, (Alu.EQUAL, columns), dtype=ui16)
        nki.copy_where(
            indices, nki.map("early", partition, (Alu.SUBTRACT, head), dtype=i32), in_head
        )
    if shifts := [(Alu.ADD, shift) for shift in (head, starts) if shift]:
        nki.tensor_scalar(indices, indices, *shifts)
    return indices


def build_snake(
    nki: NkiBuilder, cut: Cut, task: Task, level: Level, finish: Finish | None = None
) -> None:
    """Results go to `finish`, with a row in each partition, or else to their place in `cut`."""
    for attempt, watch in attempts(nki, task, level.retry):
        nki.phase(level.method.phase)
        _build_attempt(nki, cut, attempt, level, finish, watch)


def _build_attempt(
    nki: NkiBuilder, cut: Cut, task: Task, level: Level, finish: Finish | None, watch: Watch | None
) -> None:
    width, order, ordered = cut.values.width, task.order, level.is_ordered(task)
    if not order.stable:
        select = partial(_select_in_order, nki, n=width, k=cut.k, order=order, ordered=ordered)
    else:
        size = min(PARTITIONS, cut.values.total * GROUP)
        codes, others = position_codes(nki, size, width), nki.sbuf("others", size, size, f32)
        nki.iota(others, [(1, size)], -((cut.k - 1) % GROUP))
        group = quotient(nki, "group", nki.ramp("partition", size), GROUP)
        start = nki.map("group_start", group, (Alu.MULTIPLY, GROUP))
        last = flags(nki, "holds_last", others, Alu.EQUAL, start)
        select = partial(_select_stably, nki, n=width, k=cut.k, order=order, codes=codes, last=last)

    def watched(snake: View, _: Batch) -> _Selected:
        if not watch:
            return select(snake)
        selected = select(watch.without_nan(snake))
        watch.check_inputs(snake)  # The Vector engine is idle during the call.
        return selected

    _build(nki, cut, level, ordered, watched, finish)


def build_above(
    nki: NkiBuilder, cut: Cut, order: Order, thresholds: Matrix | float, ordered: bool = False
) -> None:
    """Stores the positions of what beats each row's threshold, and of enough ties to make k."""
    width, size = cut.values.width, min(PARTITIONS, cut.values.total * GROUP)
    codes = position_codes(nki, size, width) if order.stable else None

    def select(snake: View, batch: Batch) -> _Selected:
        if isinstance(threshold := thresholds, Matrix):
            place = threshold.data.at(batch.first, (1, batch.groups), (0, GROUP), (1, 1))
            nki.dma(threshold := nki.like(snake, "threshold", f32, 1), place)
        keys = threshold_keys(nki, snake, threshold, order, codes)
        return _Selected(*select_snake(nki, keys, width, cut.k, ordered), is_staged=False)

    positions_only = Cut(cut.values, None, None, cut.best_indices)
    _build(nki, positions_only, Level(Method.SNAKE), ordered, select, None)


def _batches(nki: NkiBuilder, first: Scalar, size: int, calls: int, align: int) -> Iterator[Batch]:
    """Builds the caller's body for a tile of chunks: full batches, then single calls."""
    whole = size - size % (calls * GROUPS) if calls > 1 else 0
    for offset, _ in runs(nki, whole, calls * GROUPS, "batch"):
        yield Batch(first + offset, GROUPS, calls)
    if rest := size - whole:
        for offset, groups in runs(nki, rest, tile_size(rest, 1, GROUPS, align), "call"):
            yield Batch(first + whole + offset, groups)


def _build(
    nki: NkiBuilder,
    cut: Cut,
    level: Level,
    ordered: bool,
    select: Callable[[View, Batch], _Selected],
    finish: Finish | None,
) -> None:
    chunks, columns = cut.values, ceil_div(cut.k, GROUP)
    in_blocks, in_order = ((columns, GROUP), (1, columns)), ((1, GROUP), (GROUP, columns))
    direct = finish is None and cut.k % GROUP == 0 and bool(level.scatter or not ordered)
    remaps_late = not direct and cut.k <= _MOST_REMAPPED_LATE and chunks.count == 1

    def select_tile(first: Scalar, size: int, into: Sequence[Chunks | None]) -> None:
        for batch in _batches(nki, first, size, level.batch, chunks.count):
            values, found, is_staged = select(load_snake(nki, chunks, batch, level.plain), batch)
            if not remaps_late:
                starts = None
                if chunks.count > 1:
                    starts = chunks.starts(nki, batch.first * GROUP, batch.groups * GROUP, GROUP)
                found = found if is_staged else nki.load("where", found)
                found = indices_of(nki, found, chunks.width, starts)
            for results, tile in zip(into, (values, found), strict=True):
                if results:
                    nki.dma(
                        batch.of(results, *(in_order if direct and ordered else in_blocks)), tile
                    )

    if direct and level.batch > 1:
        size = level.batch * GROUPS
    else:
        size = tile_size(chunks.total, nki.team, GROUPS if direct else PARTITIONS, chunks.count)
    if direct:
        for first, count in dealt_runs(nki, chunks.total, size, "chunk"):
            select_tile(first, count, (cut.best_values, cut.best_indices))
        return

    with nki.alone():  # Each core reads back only what it wrote.
        shape, full = (chunks.total, columns * GROUP), size % GROUPS == chunks.total % GROUPS == 0
        has_values = cut.best_values or finish
        values = Matrix.scratch(nki, "blocked_values", *shape, bf16, full) if has_values else None
        places = Matrix.scratch(nki, "blocked_indices", *shape, ui32 if remaps_late else i32)
    for first, count in dealt_runs(nki, chunks.total, size, "chunk"):
        select_tile(
            first, count, [each and Chunks(each, 1, each.width) for each in (values, places)]
        )
        nki.comment("Reload the results with a row in each partition, in the order of their ranks.")
        indices = _unsnake(nki, places, first, count, cut.k)
        if remaps_late:
            indices = indices_of(nki, indices, chunks.width)
        best = _unsnake(nki, values, first, count, cut.k) if values else indices
        (finish or partial(cut.store, nki))(first, Tile.of(best), Tile.of(indices))


def _unsnake(nki: NkiBuilder, stored: Matrix, first: Scalar, rows: int, k: int) -> View:
    """Loads results that were stored partition after partition, and puts them in their order."""
    tile, columns = (
        nki.load("blocked", stored.block(first, rows), stored.dtype),
        stored.width // GROUP,
    )
    if columns > 1:
        tile = nki.copy("ranked", tile.levels((1, columns), (columns, GROUP)))
    return tile.columns(0, k)

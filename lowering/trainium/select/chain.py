"""Builds the levels of a selection one after the other, and looks the last one's results up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import f32, i32

from ..builder.instructions import NkiBuilder
from ..builder.lookup import build_lookup
from ..builder.tiling import Chunks, Matrix
from ..vendor.chunked_topk import MOST_CANDIDATES, looking_up_by_matmul
from .bitonic import build_bitonic
from .counting import build_count
from .levels import Candidates, Cut, Finish, Level, Load, Method, Results, pass_tail_on
from .merge import build_merge
from .order import Task
from .partitionwise import build_partitionwise
from .sieve import fetch_blocks, reduce_blocks
from .snake import build_snake
from .threshold import build_threshold


class Prefix(NamedTuple):
    """The levels for rows whose winners lie among their first `width` keys."""

    width: int
    levels: tuple[Level, ...]


@dataclass(frozen=True)
class Schedule:
    cores: int
    team: int
    """The cores that share each row. With 1, the cores take whole rows and never meet."""
    levels: tuple[Level, ...]
    """A sieve is followed by the levels of its inner selections, and then by its successor."""
    kernel: Callable[[NkiBuilder, Task, Matrix, Results], None] | None = None
    """In place of levels, one of the vendor's kernels."""
    prefixes: tuple[Prefix, ...] | None = None
    """With a horizon, the narrower selections that may run instead."""

    def build(self, nki: NkiBuilder, task: Task, keys: Matrix, results: Results) -> None:
        if self.kernel:
            self.kernel(nki, task, keys, results)
        else:
            build_selection(nki, task, self.levels, keys, results)


def walk(task: Task, levels: Iterator[Level]) -> Iterator[tuple[Task, Level | None]]:
    """Each level with its task, up to the last one of this selection. None is a missing level."""
    while True:
        yield task, (level := next(levels, None))
        if level is None or level.is_last(task):
            return
        for inner in level.inner_tasks(task):
            yield from walk(inner, levels)
        task = level.after(task)


def can_do(task: Task, levels: Sequence[Level]) -> bool:
    """Whether these levels, no more and no fewer, can do the task."""
    rest = iter(levels)
    return all(level and level.fits(each) for each, level in walk(task, rest)) and not any(rest)


def hands_over(task: Task, levels: Sequence[Level]) -> int:
    """If the last level can give its results to a `Finish`, the rows of a partition; else 0."""
    *_, (task, level) = walk(task, iter(levels))
    assert level
    if task.tables > level.carries(task) or level.plain:
        return 0
    if level.method in (Method.SCAN, Method.REDUCE):
        return level.batch
    return int(level.method in (Method.COUNT, Method.SNAKE))


def takes_over(levels: Sequence[Level]) -> bool:
    """Whether the selection can take its keys from a `Load`."""
    return len(levels) == 1 and levels[0].method in (Method.SCAN, Method.REDUCE)


def build_selection(
    nki: NkiBuilder,
    task: Task,
    levels: Sequence[Level],
    keys: Matrix | Load,
    sink: Results | Finish,
) -> None:
    if isinstance(keys, Matrix):
        _build_chain(nki, task, iter(levels), Candidates(keys), sink)
    else:
        assert not isinstance(sink, Results)
        build_partitionwise(nki, task, levels[0], keys, None, sink)


def _build_chain(
    nki: NkiBuilder, task: Task, levels: Iterator[Level], source: Candidates, sink: Results | Finish
) -> None:
    while not (level := next(levels)).is_last(task):
        if level.method == Method.SIEVE:
            nki.phase(level.method.phase)
            chosen = reduce_blocks(nki, source.values, level.block, task.order)
            for inner in level.inner_tasks(task):
                chosen = _choose_blocks(nki, inner, levels, chosen)
            source = narrow(nki, task, level, source, chosen)
        else:
            source = narrow(nki, task, level, source)
        task = level.after(task)
    finish(nki, task, level, source, sink)


def _choose_blocks(nki: NkiBuilder, task: Task, levels: Iterator[Level], keys: Matrix) -> Matrix:
    """The numbers of the best blocks: the indices of their extremes, or those numbers sorted."""
    found = Matrix.scratch(nki, "blocks", task.rows, task.k, i32)
    values = Matrix.scratch(nki, "blocks", task.rows, task.k, f32) if task.needs_values else None
    source = Candidates(replace(keys, dtype=task.dtype))
    _build_chain(nki, task, levels, source, Results(values, found))
    nki.publish((values or found).data)
    return values or found


def narrow(
    nki: NkiBuilder, task: Task, level: Level, source: Candidates, blocks: Matrix | None = None
) -> Candidates:
    """A level that is not the last. A sieve has already chosen its `blocks`."""
    shape = task.rows, level.after(task).width
    values = Matrix.scratch(nki, "candidates", *shape, task.dtype)
    results = Results(values, Matrix.scratch(nki, "candidate_indices", *shape, i32))
    tables, carried = _tables(task, level, source)
    if blocks:
        nki.phase("fetch blocks")
        fetch_blocks(nki, source.values, level.block, blocks, results)
    else:
        _build_level(nki, replace(task, needs_values=True), level, source, results)
    pass_tail_on(nki, source.values, carried, results, level.tail(task))
    nki.publish(values.data, results.indices.data)
    return Candidates(values, (*tables, results.indices))


def finish(
    nki: NkiBuilder, task: Task, level: Level, source: Candidates, sink: Results | Finish
) -> None:
    """The last level."""
    tables, _ = _tables(task, level, source)
    if not tables or not isinstance(sink, Results):
        _build_level(nki, task, level, source, sink)
    elif level.plain and len(tables) == 1 and task.width <= MOST_CANDIDATES:
        _build_level(nki, task, level, source, looking_up_by_matmul(nki, tables[0], sink))
    else:
        positions = Matrix.scratch(nki, "positions", task.rows, task.k, i32)
        _build_level(nki, task, level, source, Results(sink.values, positions))
        nki.publish(positions.data)
        nki.phase("look up indices")
        build_lookup(nki, positions, tables[::-1], sink.indices)


def _tables(task: Task, level: Level, source: Candidates) -> tuple[Sequence[Matrix], Matrix | None]:
    """The tables that remain after a level, and the one that it carries."""
    return (source.tables[:-1], source.tables[-1]) if level.carries(task) else (source.tables, None)


def _build_level(
    nki: NkiBuilder, task: Task, level: Level, source: Candidates, sink: Results | Finish
) -> None:
    nki.phase(level.method.phase)
    _, carried = _tables(task, level, source)
    if isinstance(sink, Results):
        cut = Cut.of(task, level, source, sink)
        take = partial(cut.store, nki)
    else:
        chunks = Chunks(source.values, 1, task.width)
        cut, take = Cut(chunks, None, None, replace(chunks, width=task.k)), sink
    match level.method:
        case Method.SCAN | Method.REDUCE:
            build_partitionwise(nki, task, level, source.values, carried, take)
        case Method.COUNT:
            build_count(nki, task, source.values, carried, take)
        case Method.SNAKE:
            build_snake(nki, cut, task, level, None if isinstance(sink, Results) else sink)
        case Method.THRESHOLD:
            build_threshold(nki, cut, task, level)
        case Method.BITONIC:
            build_bitonic(nki, cut, task, level)
        case Method.ALL:
            assert isinstance(sink, Results)
            pass_tail_on(nki, source.values, None, sink, task.k)
        case _:
            assert isinstance(sink, Results)
            build_merge(nki, task, level, source.values, sink)

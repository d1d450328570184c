"""Finds the cheapest levels for a task, by the estimates."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from xdsl.dialects.builtin import bf16

from ....dialects.nisa.chip import (
    CHIPS,
    CORES,
    GROUP,
    GROUPS,
    LANES,
    MAX_SCAN,
    MAX_TOPK_N,
    PARTITIONS,
)
from ...chunks import ceil_div, next_power_of_two
from ...planning import Problem
from .estimates import Estimator
from .levels import Level, Method, Schedule
from .network import network_size
from .order import Task

_BLOCKS = (4, 8, 16, 32, 64, 128)
_BATCHES = (2, 4, 8, 16, 32, 64)
_SNAKE_BATCHES = (2, 4, 8)
_MERGED_CHUNKS = (2, 4, 8, 16, 32, 64, 128)
_NETWORK_BLOCKS = 8192
_MOST_UNEVEN = 1 << 21
"""Uneven shares of rows double the code, which past this many elements saves next to nothing."""


def snake_refusal(task: Task) -> str | None:
    if task.dtype != bf16:
        return f"takes only bf16, not {task.dtype}"
    return "cannot break ties stably" if task.order.stable else None


@lru_cache(maxsize=64)
def schedules(problem: Problem) -> list[Schedule]:
    """Each first level that can run, with the cheapest levels after it."""
    teams = [(1, 1), (CORES, CORES)]
    if problem.rows % CORES == 0 or 1 < problem.rows < _MOST_UNEVEN // problem.width:
        teams.insert(0, (CORES, 1))
    return [each for cores, team in teams for each in Search(problem, cores, team).schedules()]


def _blocked(task: Task, level: Level) -> Iterator[Level]:
    """The level as it is, and with blocks for which its two scans are about equally long."""
    yield level
    ratio = level.chunk_width(task) // task.k
    for block in _BLOCKS if level.method != Method.REDUCE else ():
        if ratio / 8 <= block**2 <= 4 * ratio:
            yield replace(level, block=block)


class Search:
    """The levels of one problem on some cores, of which `team` share each row."""

    def __init__(self, problem: Problem, cores: int, team: int) -> None:
        self.problem, self.cores, self.team = problem, cores, team
        self.estimator = Estimator(CHIPS[problem.target], team, problem)
        self.task = replace(Task.of(problem), rows=ceil_div(problem.rows, cores // team))
        self._best: dict[int, Schedule | None] = {}

    def schedules(self) -> Iterator[Schedule]:
        for level in self._levels(self.task, first=True):
            cycles = self.estimator.level(self.task, level, carried=False)
            if cycles is not None and (found := self._continued(self.task, level, cycles)):
                yield found

    def fixed(self, *levels: Level) -> Schedule | None:
        """The schedule of given levels, if they can run."""
        task, total = self.task, 0.0
        for number, level in enumerate(levels):
            if (cycles := self.estimator.level(task, level, carried=number > 0)) is None:
                return None
            task, total = level.after(task), total + cycles
        return Schedule(self.cores, self.team, levels, total)

    def cheapest(self, task: Task, method: Method, carried: bool) -> Level | None:
        """The best level of a method that takes whole rows."""
        levels = (x for x in self._levels(task, False) if (x.method, x.chunks) == (method, 1))
        return next((level for _, level in self._ranked(task, levels, carried)), None)

    def _continued(self, task: Task, level: Level, cycles: float) -> Schedule | None:
        if level.is_last:
            return Schedule(self.cores, self.team, (level,), cycles)
        rest = self._rest(level.after(task))
        return rest and replace(rest, levels=(level, *rest.levels), cycles=cycles + rest.cycles)

    def _rest(self, task: Task) -> Schedule | None:
        if task.width not in self._best:
            best = None
            for cycles, level in self._ranked(task, self._levels(task, False), carried=True):
                floor = self.estimator.least_cycles * (level.chunks > 1)
                if best is None or cycles + floor < best.cycles:
                    found = self._continued(task, level, cycles)
                    if found and (best is None or found.cycles < best.cycles):
                        best = found
            self._best[task.width] = best
        return self._best[task.width]

    def _ranked(
        self, task: Task, levels: Iterator[Level], carried: bool
    ) -> list[tuple[float, Level]]:
        costs = ((self.estimator.level(task, level, carried), level) for level in levels)
        return sorted(((x, level) for x, level in costs if x is not None), key=lambda x: x[0])

    def _levels(self, task: Task, first: bool) -> Iterator[Level]:
        if self.problem.op in ("argmax", "argmin"):
            yield from self._partitionwise(task, Method.REDUCE, first)
            return
        if snake_refusal(task) is None:
            yield from self._cuts(task, Method.SNAKE, MAX_TOPK_N, GROUPS)
            if first:
                yield from self._whole_snakes(task)
        yield from self._partitionwise(task, Method.SCAN, first)
        if first and task.rows >= self.team:
            for chunks in _MERGED_CHUNKS:
                if task.width > chunks * LANES:
                    yield from _blocked(task, Level(Method.MERGE, chunks))
        for level in self._cuts(task, Method.NETWORK, 8 * max(task.k, 256), 1):
            size = network_size(level.chunk_width(task))
            filling = next_power_of_two(ceil_div(task.rows * level.chunks * size, PARTITIONS))
            blocks = {min(size, filling >> shift, _NETWORK_BLOCKS) for shift in (0, 1)}
            for block in sorted({max(2, each) for each in (*blocks, min(size, 2048))}):
                yield replace(level, block=block)

    def _whole_snakes(self, task: Task) -> Iterator[Level]:
        """The other ways to load and store whole rows."""
        scatters = task.sorted and task.k % GROUP == 0
        if scatters:
            yield Level(Method.SNAKE, scatters=True)
        for batch in _SNAKE_BATCHES if task.width >= GROUP else ():
            if self.team * GROUPS * batch <= task.rows:
                yield Level(Method.SNAKE, batch=batch)
                if scatters:
                    yield Level(Method.SNAKE, batch=batch, scatters=True)

    def _partitionwise(self, task: Task, method: Method, first: bool) -> Iterator[Level]:
        for cut in self._cuts(task, method, MAX_SCAN, PARTITIONS):
            for level in _blocked(task, cut):
                yield level
                for batch in _BATCHES if first and level.chunks == 1 else ():
                    if PARTITIONS * batch < 4 * task.rows:
                        yield replace(level, batch=batch)

    def _cuts(self, task: Task, method: Method, widest: int, units: int) -> Iterator[Level]:
        """Whole rows; then chunks, from about `widest` down to where `units` are busy enough."""
        yield Level(method)
        fewest = next_power_of_two(ceil_div(task.width, widest + 1))
        most = 4 * max(fewest, next_power_of_two(ceil_div(units * self.team, task.rows)))
        chunks = max(2, fewest)
        while chunks <= most:
            level = Level(method, chunks)
            if level.chunk_width(task) > 0 and 4 * level.after(task).width <= 3 * task.width:
                yield level
            chunks *= 2

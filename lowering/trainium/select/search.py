"""Finds the cheapest levels for a task. Each level is estimated alone, and the estimates add up."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, i32
from xdsl.ir import Attribute

from ....dialects.nisa.chip import GROUPS, LANES, MAX_SCAN, MAX_TOPK_N, PARTITIONS, Chip
from ...chunks import ceil_div, next_power_of_two
from ..builder.estimator import estimate
from ..builder.instructions import NkiBuilder
from ..builder.tiling import Matrix
from .bitonic import network_size
from .chain import finish, narrow, walk
from .levels import Candidates, Level, Method, Results
from .order import Task
from .sieve import reduce_blocks
from .ties import MAX_CODED

_BATCHES = (2, 4, 8, 16, 32, 64)
_SNAKE_BATCHES = (2, 4, 8)
_WIDEST_BLOCK = 4096
_MOST_ROUNDS = 64
"""With more rounds of `max8` than this, a network is quicker."""
_LEAST_RETRIED = 1 << 14
"""On fewer elements, the guard against NaN costs about as little as the branch round it."""


class Levels(NamedTuple):
    cycles: float
    levels: tuple[Level, ...] = ()

    def then(self, other: "Levels") -> "Levels":
        return Levels(self.cycles + other.cycles, self.levels + other.levels)


_IMPOSSIBLE = Levels(math.inf)
_by_cycles = attrgetter("cycles")


@dataclass(frozen=True)
class Search:
    """The search on `team` cores that share each row. Its results are cached across problems."""

    chip: Chip
    team: int
    extremes: bool
    """Whether the op is `argmax` or `argmin`."""

    def cheapest(self, task: Task, firsts: Iterable[Level]) -> Levels:
        """The best levels that start with one of `firsts`."""
        fitting = [level for level in firsts if level.fits(task)]
        whole = (self._alone(task, level) for level in fitting if level.is_last(task))
        best = min(whole, key=_by_cycles, default=_IMPOSSIBLE)
        # A level takes about as long as three DMAs at least, so quick ones are not worth splitting.
        least = 3 * self.chip.dma(1, 1, 1).total
        if best.cycles <= 2 * least:
            return best
        narrowing = (self._alone(task, level) for level in fitting if not level.is_last(task))
        for found in sorted(narrowing, key=_by_cycles):
            rest = [*found.levels[0].inner_tasks(task), found.levels[0].after(task)]
            for done, each in enumerate(rest):
                if found.cycles + (len(rest) - done) * least >= best.cycles:
                    break
                found = found.then(_best(self, each))
            else:
                best = min(best, found, key=_by_cycles)
        return best

    def best(self, task: Task) -> Levels:
        return _best(self, task)

    def fits_sbuf(self, task: Task, levels: Sequence[Level]) -> bool:
        return all(level and self.can_run(each, level) for each, level in walk(task, iter(levels)))

    def _alone(self, task: Task, level: Level) -> Levels:
        return Levels(_cycles(self, task, level), (level,))

    def can_run(self, task: Task, level: Level) -> bool:
        return level.fits(task) and _cycles(self, task, level) < math.inf

    def levels(self, task: Task, method: Method) -> Iterator[Level]:
        """The levels of a method that are worth an estimate."""
        is_large = task.rows * task.width >= _LEAST_RETRIED
        for level in self._shapes(task, method):
            yield level
            if is_large and level.can_retry(task):
                yield replace(level, retry=1)

    def _shapes(self, task: Task, method: Method) -> Iterator[Level]:
        whole = Level(method)
        match method:
            case Method.SNAKE if task.dtype == bf16:
                widest = MAX_CODED if task.order.stable else MAX_TOPK_N
                yield from self._cuts(task, method, widest, GROUPS)
                batches = [x for x in _SNAKE_BATCHES if self.team * GROUPS * x <= task.rows]
                for batch in (1, *batches[-2:]):
                    yield from (replace(whole, batch=batch, scatter=x) for x in (0, 1))
            case Method.SCAN | Method.REDUCE:
                yield whole
                yield from self._cuts(task, method, MAX_SCAN, PARTITIONS)
                batches = [x for x in _BATCHES if PARTITIONS * x <= task.rows // self.team]
                narrow_enough = [x for x in batches if x * task.width <= 4096]
                yield from (replace(whole, batch=batch) for batch in narrow_enough[-3:])
            case Method.THRESHOLD if task.width >= 2 * task.k or not task.sorted:
                is_short = task.rows * task.width <= 512 * PARTITIONS * self.team
                yield from (replace(whole, bits=bits) for bits in ((1, 2) if is_short else (1,)))
            case Method.SIEVE if task.width >= 8 * task.k and task.width >= 1024:
                # Its two selections are equally wide with a block of √(width / k).
                middle = next_power_of_two(math.isqrt(task.width // task.k))
                yield from (replace(whole, block=block) for block in (middle // 2, middle))
            case Method.COUNT if task.rows * task.width <= 64 * PARTITIONS * self.team:
                yield whole
            case Method.MERGE if task.rows >= self.team and task.k > LANES:
                filling = next_power_of_two(ceil_div(PARTITIONS * self.team, task.rows))
                most = min(max(filling, next_power_of_two(task.width // 8192)), PARTITIONS)
                most = min(most, next_power_of_two(task.width // (2 * LANES) + 1) // 2)
                yield from (replace(whole, chunks=x) for x in {max(2, most // 4), max(2, most)})
            case Method.ALL:
                yield whole
            case Method.BITONIC:
                for level in (whole, *list(self._cuts(task, method, 8 * max(task.k, 256), 1))[:1]):
                    yield from self._blocks(task, level)
            case _:
                return

    def _blocks(self, task: Task, level: Level) -> Iterator[Level]:
        size = network_size(level.chunk_width(task))
        filling = next_power_of_two(
            ceil_div(task.rows * level.chunks * size, PARTITIONS * self.team)
        )
        blocks = {
            min(size, max(each, 2), _WIDEST_BLOCK) for each in (filling, max(4 * filling, 512))
        }
        return (replace(level, block=block) for block in sorted(blocks))

    def _cuts(self, task: Task, method: Method, widest: int, units: int) -> Iterator[Level]:
        """Chunks from about `widest` down to where the `units` are busy enough."""
        fewest = next_power_of_two(ceil_div(task.width, widest + 1))
        filling = max(fewest, next_power_of_two(ceil_div(units * self.team, task.rows)))
        balanced = next_power_of_two(math.isqrt(task.width // task.k))
        counts = {filling, min(filling, max(fewest, balanced))}
        counts |= set() if task.tables else {filling // 2}
        if method == Method.REDUCE and task.width >= 4096 * filling:
            counts.add(4 * filling)  # With several tiles, loads overlap the work.
        for chunks in sorted(count for count in counts if count >= max(2, fewest)):
            level = Level(method, chunks)
            if level.chunk_width(task) > 0 and 4 * level.after(task).width <= 3 * task.width:
                yield level


@lru_cache(maxsize=4096)
def _best(search: Search, task: Task) -> Levels:
    """The best levels for what an earlier level left."""
    methods = [Method.REDUCE] if search.extremes else _promising(task)
    best = search.cheapest(task, [x for method in methods for x in search.levels(task, method)])
    if best.cycles == math.inf and not search.extremes:
        return search.cheapest(task, search.levels(task, Method.BITONIC))
    return best


def _promising(task: Task) -> list[Method]:
    """The methods that can win after the first level."""
    has_snake, rounds = task.dtype == bf16 and not task.shuffled, ceil_div(task.k, LANES)
    is_short = task.width < 4 * task.k
    wanted = {
        Method.SNAKE: has_snake and not (task.order.stable and task.width == task.k),
        Method.SCAN: rounds <= _MOST_ROUNDS
        and (task.width <= 2048 or (rounds <= 8 and not has_snake)),
        Method.SIEVE: task.width >= (16384 if has_snake else 4096),
        Method.THRESHOLD: not has_snake and rounds > 2,
        Method.COUNT: True,
        Method.ALL: True,
        Method.BITONIC: rounds > 8 and (task.shuffled or (is_short and not has_snake)),
    }
    return [method for method, is_wanted in wanted.items() if is_wanted]


@lru_cache(maxsize=16384)
def _cycles(search: Search, task: Task, level: Level) -> float:
    """Of one level, without the selections within a sieve."""

    def timed(part: int) -> float:
        return estimate(search.chip, search.team, search.team, lambda nki: build(nki, part))

    def build(nki: NkiBuilder, part: int) -> None:
        def matrix(width: int, dtype: Attribute = i32) -> Matrix:
            return Matrix.scratch(nki, "x", task.rows, width, dtype, full=not task.tables)

        values = matrix(task.width, task.dtype)
        source = Candidates(values, (matrix(task.width),) * task.tables)
        if part:
            reduce_blocks(nki, values, level.block, task.order)
        elif level.is_last(task):
            best = matrix(task.k, task.dtype) if task.needs_values else None
            finish(nki, task, level, source, Results(best, matrix(task.k)))
        else:
            narrow(nki, task, level, source, matrix(task.k) if is_sieve else None)

    is_sieve = level.method == Method.SIEVE
    return timed(0) + (timed(1) if is_sieve else 0)

"""Our strategies. Each is named after its first level, and the search finds the levels after it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from xdsl.dialects.builtin import bf16

from ....dialects.nisa.chip import CHIPS, CORES
from ...chunks import ceil_div
from ...planning import Plan, Problem, Unsupported, Wishes
from .chain import Schedule, can_do
from .horizon import LEAST_WIDTH, cheapest_prefixes, parse_prefixes
from .levels import Level, Method
from .order import Task
from .scheduled import EXTREMES, SELECTING, Scheduled, most_cores, plan_of
from .search import Search

_MOST_UNEVEN = 1 << 21
"""Uneven shares of rows double the code, which past this many elements saves next to nothing."""
_MOST_SHARED_ROWS = 8
"""With more rows than this, cores that take whole rows are always quicker."""


class _Searched(Scheduled):
    method: ClassVar[Method]
    keys: ClassVar[Sequence[str]]
    """The settings of the first level that its plans have as keys."""

    def plans(self, problem: Problem) -> Iterable[Plan]:
        return self.complete(problem, {})

    def complete(self, problem: Problem, wishes: Wishes) -> Iterable[Plan]:
        texts = ("then", "prefixes") if problem.horizon else ("then",)
        known = sorted(("strategy", "cores", "team", *texts, *self.keys))
        for key, wish in wishes.items():
            if key not in known:
                raise Unsupported(f"has no plan key '{key}', only {', '.join(known)}")
            if type(wish) is not (str if key in texts else int):
                kind = "a string" if key in texts else "an integer"
                raise Unsupported(f"needs the plan's '{key}' to be {kind}, not {wish}")
        schedules = (
            x for team in _teams(problem, wishes) for x in self._schedules(problem, wishes, *team)
        )
        plans = (plan_of(problem, each, self._keys(problem, each)) for each in schedules)
        found = [plan for plan in plans if plan]
        if not found:
            given = " and ".join(f"{key} = {wish}" for key, wish in wishes.items())
            raise Unsupported(
                f"cannot keep {problem.k} of {problem.width} within its instructions and SBUF"
                + (f" with {given}" if given else "")
            )
        return found

    def _schedules(
        self, problem: Problem, wishes: Wishes, cores: int, team: int
    ) -> Iterator[Schedule]:
        task = replace(Task.of(problem), rows=ceil_div(problem.rows, cores // team))
        search = Search(CHIPS[problem.target], team, problem.op in EXTREMES)
        firsts = self._first_levels(search, task, wishes)
        if "then" in wishes:
            rest = [Level.parse(each) for each in str(wishes["then"]).split("+")]
            lists = [(first, *rest) for first in firsts if can_do(task, (first, *rest))]
        else:
            # Row-wise work around the selection can change which batch is best, so each is offered.
            batches = sorted({level.batch for level in firsts})
            best = (search.cheapest(task, [x for x in firsts if x.batch == n]) for n in batches)
            lists = [each.levels for each in best if each.cycles < math.inf]
        if not (problem.horizon and team == 1 and lists):
            prefixes = None
        elif "prefixes" in wishes:
            prefixes = parse_prefixes(str(wishes["prefixes"]), search, task)
        else:
            prefixes = cheapest_prefixes(search, task)
        return (Schedule(cores, team, levels, prefixes=prefixes) for levels in lists)

    def _first_levels(self, search: Search, task: Task, wishes: Wishes) -> list[Level]:
        settings = {key: x for key in self.keys if isinstance(x := wishes.get(key), int)}
        if self.method in (Method.SCAN, Method.MERGE) and settings.get("block", 1) > 1:
            return [Level(Method.SIEVE, block=settings["block"])]
        offered = list(search.levels(task, self.method)) or [Level(self.method)]
        return list(dict.fromkeys(replace(level, **settings) for level in offered))

    def _keys(self, problem: Problem, schedule: Schedule) -> dict[str, int]:
        keys = [key for key in self.keys if key != "retry" or Task.of(problem).can_retry]
        first = {key: getattr(schedule.levels[0], key) for key in keys}
        return {"cores": schedule.cores, "team": schedule.team, **first}


def _teams(problem: Problem, wishes: Wishes) -> list[tuple[int, int]]:
    """The cores, and how many of them share a row."""
    rows, legal = problem.rows, [(1, 1), (CORES, 1), (CORES, CORES)]
    legal = [
        (cores, team)
        for cores, team in legal
        if cores // team <= rows and cores <= most_cores(problem)
    ]
    for n, key in enumerate(("cores", "team")):
        if key in wishes and all(x[n] != wishes[key] for x in legal):
            values = sorted({each[n] for each in legal})
            raise Unsupported(f"needs the plan's '{key}' to be one of {values}, not {wishes[key]}")
        legal = [x for x in legal if x[n] == wishes.get(key, x[n])]
    if "prefixes" in wishes or (problem.horizon and problem.width >= LEAST_WIDTH):
        # Cores that share a row would have to meet inside the branch.
        legal = [x for x in legal if x[1] == 1] or legal
    if len(legal) == 1 or rows == 1:
        return legal
    even = rows % CORES == 0 or rows < _MOST_UNEVEN // problem.width
    is_worth_it = {
        (CORES, 1): even,
        (CORES, CORES): not even or (rows % CORES and rows <= _MOST_SHARED_ROWS),
    }
    return [each for each in legal if is_worth_it.get(each)] or legal[-1:]


class Snake(_Searched):
    """`nisa.topk` on GpSimd, with one chunk of a row in each group of 16 partitions.

    It takes bf16. Without `nnan`, a second call ranks NaN against the infinities. With `stable`,
    one more finds the first ties, and a later level sorts. Plan: `cores`; `team`, the cores that
    share a row; `chunks` of each row; `batch`, the rows that one DMA brings to each group;
    `scatter`, 1 to store sorted results element by element; without `nnan` or `lengths`, `retry`,
    1 to select as if there were no NaN, and again only if there may be; `then`, the later levels.
    With `lengths`, every strategy of ours also has `prefixes`: widths, each with its levels, of
    which a core runs the narrowest that covers its rows.
    """

    name, ops, method = "snake", SELECTING, Method.SNAKE
    keys = ("chunks", "batch", "scatter", "retry")

    def complete(self, problem: Problem, wishes: Wishes) -> Iterable[Plan]:
        if problem.format.type != bf16:
            raise Unsupported(f"takes only bf16, not {problem.format.name}")
        return super().complete(problem, wishes)


class Scan(_Searched):
    """Rounds of `max8` on the Vector engine, with one chunk of a row in each partition.

    Plan: `cores`, `team`, `retry` and `then`, as for `snake`; `chunks` of each row; `batch`, the
    rows that one DMA brings to each partition; `block`, which if over 1 makes the first level a
    `sieve`.
    """

    name, ops, method = "scan", SELECTING, Method.SCAN
    keys = ("chunks", "block", "batch", "retry")


class Sieve(_Searched):
    """Reduces each block to its extreme, selects k blocks, and fetches only those by indirect DMA.

    Plan: `cores` and `team`, as for `snake`; `block`, its elements; `then`, the levels that select
    the blocks, if `stable` those that sort their numbers, and those that select within them.
    """

    name, ops, method = "sieve", SELECTING, Method.SIEVE
    keys = ("block",)


class Threshold(_Searched):
    """Finds the k-th value by counting, and compacts what beats it with one `nisa.topk`.

    It takes any type and order, and rows of up to 65,535, or 64,224 if `stable`. Plan: `cores`,
    `team` and `then`, as for `snake`; `bits`, the 1, 2 or 4 that each pass over the row finds.
    """

    name, ops, method = "threshold", SELECTING, Method.THRESHOLD
    keys = ("bits",)


class Count(_Searched):
    """Ranks each element by counting those that beat it, and places it with a one-hot matmul.

    It takes any type and order, rows of up to 2,048 and k up to 512. Plan: `cores` and `team`.
    """

    name, ops, method = "count", SELECTING, Method.COUNT
    keys = ()


class Merge(_Searched):
    """A `scan` of up to 128 chunks, then a tree of bitonic merges that each keep the best k.

    Plan: `cores`; `team`, the cores that take tiles in turn; `chunks` of each row; `block` and
    `then`, as for `scan`.
    """

    name, ops, method = "merge", SELECTING, Method.MERGE
    keys = ("chunks", "block")


class Reduce(_Searched):
    """`tensor_reduce` and `nc_find_index8` on each chunk, then again on the chunks' extremes.

    Plan: `cores`, `team`, `retry` and `then`, as for `snake`; `chunks` of each row; `batch`, the
    rows that one DMA brings to each partition.
    """

    name, ops, method = "reduce", EXTREMES, Method.REDUCE
    keys = ("chunks", "batch", "retry")


class Bitonic(_Searched):
    """A bitonic network of compares and predicated copies. It takes anything.

    Plan: `cores`, `team` and `then`, as for `snake`; `chunks` of each row; `block`, the keys that a
    partition holds.
    """

    name, ops, method = "bitonic", SELECTING, Method.BITONIC
    keys = ("chunks", "block")


OURS = (Snake(), Scan(), Sieve(), Threshold(), Count(), Merge(), Reduce(), Bitonic())

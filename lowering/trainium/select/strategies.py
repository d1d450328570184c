"""Trainium's strategies: ours, and the vendor's own algorithms as baselines.

Ours are named after their first level. The planner picks the levels that finish the job.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from xdsl.dialects.builtin import f16
from xdsl.ir import SSAValue

from ....dialects.nisa.chip import (
    CORES,
    GROUP,
    GROUPS,
    LANES,
    MAX_SCAN,
    MAX_TOPK_K,
    MAX_TOPK_N,
    MIN_TOPK_N,
    PARTITIONS,
)
from ...chunks import ceil_div, next_power_of_two, round_up
from ...host import HostBuilder
from ...planning import Plan, Problem, Strategy, Unsupported
from .. import program
from .levels import Level, Method, Schedule
from .order import Task
from .search import Search, schedules, snake_refusal

_SELECTING = ("topk", "sort")
_SERVING = ("route", "sample")
_EXTREMES = ("argmax", "argmin")


@dataclass(frozen=True)
class _ScheduledPlan(Plan):
    schedule: Schedule = field(kw_only=True)


class _Scheduled(Strategy):
    keys: ClassVar[Sequence[str]]
    """The keys of its plans."""

    @abstractmethod
    def schedules(self, problem: Problem) -> Iterable[Schedule | None]:
        """None stands for a schedule that does not fit."""

    def is_extended(self, problem: Problem) -> bool:
        return False

    def plans(self, problem: Problem) -> Iterable[Plan]:
        found = [self._plan(problem, each) for each in self.schedules(problem) if each]
        if not found:
            raise Unsupported(
                f"cannot keep {problem.k} of {problem.width} within its instructions and SBUF"
            )
        return found

    def _plan(self, problem: Problem, schedule: Schedule) -> Plan:
        values = {"cores": schedule.cores, "team": schedule.team}
        if schedule.levels:
            first = schedule.levels[0]
            values |= {"chunks": first.chunks, "block": first.block, "batch": first.batch}
        parameters = {key: values[key] for key in self.keys}
        extended = self.is_extended(problem)
        return _ScheduledPlan(schedule.cycles, parameters, extended, schedule=schedule)

    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        assert isinstance(plan, _ScheduledPlan)
        return program.build(host, problem, plan.schedule, operands)


class _Searched(_Scheduled):
    method: ClassVar[Method]

    def schedules(self, problem: Problem) -> Iterable[Schedule | None]:
        return (each for each in schedules(problem) if each.levels[0].method == self.method)


class Snake(_Searched):
    """`nisa.topk` on GpSimd, with one chunk of a row in each group of 16 partitions.

    It takes bf16, unstably. Without `nnan`, a second call ranks NaN against the infinities.
    Plan: `cores`; `team`, the cores that share a row; `chunks` of each row; `batch`, the rows that
    one DMA brings to each group.
    """

    name, ops, method = "snake", _SELECTING, Method.SNAKE
    keys = ("cores", "team", "chunks", "batch")

    def schedules(self, problem: Problem) -> Iterable[Schedule | None]:
        if refusal := snake_refusal(Task.of(problem)):
            raise Unsupported(refusal)
        return super().schedules(problem)


class Scan(_Searched):
    """Rounds of `max8` on the Vector engine, with one chunk of a row in each partition.

    Plan: `cores`; `team`, the cores that share a row; `chunks` of each row; `block`, which if over
    1 reduces that many elements to their extreme first, so that the rounds read only k blocks;
    `batch`, the rows that one DMA brings to each partition.
    """

    name, ops, method = "scan", _SELECTING + _SERVING, Method.SCAN
    keys = ("cores", "team", "chunks", "block", "batch")


class Merge(_Searched):
    """A `scan` of up to 128 chunks, then a tree of bitonic merges that each keep the best k.

    Plan: `cores`; `team`, the cores that take tiles in turn; `chunks` of each row; `block`, as for
    `scan`.
    """

    name, ops, method = "merge", _SELECTING + _SERVING, Method.MERGE
    keys = ("cores", "team", "chunks", "block")


class Reduce(_Searched):
    """`tensor_reduce` and `nc_find_index8` on each chunk, then again on the chunks' extremes.

    Plan: `cores`; `team`, the cores that share a row; `chunks` of each row; `batch`, the rows that
    one DMA brings to each partition.
    """

    name, ops, method = "reduce", _EXTREMES, Method.REDUCE
    keys = ("cores", "team", "chunks", "batch")


class Bitonic(_Searched):
    """A bitonic network of compares and predicated copies, staged through HBM. It takes anything.

    Plan: `cores`; `team`, the cores that share a row; `chunks` of each row; `block`, the keys that
    a partition holds.
    """

    name, ops, method = "bitonic", _SELECTING + _SERVING, Method.NETWORK
    keys = ("cores", "team", "chunks", "block")


class MaskedSum(_Scheduled):
    """Clears the weights of the other experts, and sums each row. Plan: `cores`."""

    name, ops, keys = "masked_sum", ("expert_weight",), ("cores",)

    def schedules(self, problem: Problem) -> Iterator[Schedule]:
        for cores in _vendor_cores(problem):
            yield Schedule(cores, 1, (), ceil_div(problem.rows, cores * PARTITIONS))


def _vendor_cores(problem: Problem) -> Sequence[int]:
    """Rows are shared out whole, so one row uses one core."""
    return (1, CORES) if problem.rows > 1 else (1,)


def _is_plain(problem: Problem) -> bool:
    """Whether the problem asks no more of the order than the vendor's kernels give."""
    return problem.op in _SELECTING and problem.largest and problem.nnan and not problem.stable


class GpsimdTopk(_Scheduled):
    """The vendor's `gpsimd_topk`: `nisa.topk` on 8 rows a call, then a sort in software.

    It takes bf16 rows of 8 to 65,535 with `nnan`, largest first, unstably. Plan: `cores`.
    """

    name, ops, keys = "gpsimd_topk", _SELECTING, ("cores",)

    def schedules(self, problem: Problem) -> Iterator[Schedule | None]:
        if refusal := snake_refusal(Task.of(problem)):
            raise Unsupported(refusal)
        if not _is_plain(problem):
            raise Unsupported("needs nnan = true and the largest first")
        if not MIN_TOPK_N <= problem.width <= MAX_TOPK_N:
            raise Unsupported(f"takes widths of {MIN_TOPK_N} to {MAX_TOPK_N}, not {problem.width}")
        for cores in _vendor_cores(problem):
            yield Search(problem, cores, 1).fixed(Level(Method.TWO_PHASE))


class ChunkedTopk(_Scheduled):
    """The vendor's `chunked_topk`, on one core: `nisa.topk` on chunks, then on their results.

    It takes bf16, unstably. It is extended to the smallest first, to NaN, and by more levels to
    widths that no legal power of two divides. Plan: `chunks`, which the vendor's rule picks.
    """

    name, ops, keys = "chunked_topk", _SELECTING, ("chunks",)

    def is_extended(self, problem: Problem) -> bool:
        return not (_is_plain(problem) and self._chunks(problem))

    def schedules(self, problem: Problem) -> Iterator[Schedule | None]:
        task = Task.of(problem)
        if refusal := snake_refusal(task):
            raise Unsupported(refusal)
        chunks, levels = self._chunks(problem), list[Level]()
        widest = MAX_TOPK_N
        while (chunks := chunks or next_power_of_two(ceil_div(task.width, widest))) > 1:
            levels.append(Level(Method.SNAKE, chunks, plain=True))
            if (after := levels[-1].after(task)).width >= task.width:
                return
            task, chunks, widest = after, None, MAX_TOPK_K
        yield Search(problem, 1, 1).fixed(*levels, Level(Method.SNAKE, plain=True))

    @staticmethod
    def _chunks(problem: Problem) -> int | None:
        """The fewest legal chunks, but first those that fill a call and the snake's columns."""
        rows, width, k = problem.rows, problem.width, problem.k
        if round_up(width, GROUP) <= MAX_TOPK_N:
            return 1 if width >= MIN_TOPK_N else None
        legal = [
            count
            for count in (1 << power for power in range(PARTITIONS.bit_length()))
            if width % count == 0
            and round_up(width // count, GROUP) <= MAX_TOPK_N
            and MIN_TOPK_N <= count * k <= min(width, MAX_TOPK_K)
        ]
        return min(
            legal, key=lambda n: (rows * n % GROUPS > 0, width // n % GROUP > 0, n), default=None
        )


class Scanning(_Scheduled):
    """The vendor's scanning top-k: one row in each partition, and ⌈k/8⌉ rounds of `max8`.

    It takes f32 and bf16 rows of 8 to 16,384. It is extended to every order and op, by chunks to
    longer rows, and by the `bitonic` network to what is still too wide. Plan: `cores`.
    """

    name, ops, keys = "scanning", _SELECTING + _SERVING + _EXTREMES, ("cores",)

    def is_extended(self, problem: Problem) -> bool:
        fits = LANES <= problem.width <= MAX_SCAN and problem.format.type != f16
        return not (_is_plain(problem) and fits and self._levels(Search(problem, 1, 1))[1])

    def schedules(self, problem: Problem) -> Iterator[Schedule | None]:
        for cores in _vendor_cores(problem):
            search = Search(problem, cores, 1)
            yield search.fixed(*self._levels(search)[0])

    @staticmethod
    def _levels(search: Search) -> tuple[list[Level], bool]:
        """The fewest chunks that fit, again and again; and whether the rows fit as they are."""
        task, levels = search.task, list[Level]()
        method = Method.REDUCE if search.problem.op in _EXTREMES else Method.SCAN
        while not levels or levels[-1].chunks > 1:
            counts = (1 << power for power in range(task.width.bit_length()))
            for level in (Level(method, count) for count in counts):
                narrows = level.chunks == 1 or 4 * level.after(task).width <= 3 * task.width
                if narrows and search.estimator.level(task, level, bool(levels)) is not None:
                    break
            else:
                level = search.cheapest(task, Method.NETWORK, bool(levels))
                assert level
            levels.append(level)
            task = level.after(task)
        return levels, levels == [Level(Method.SCAN)]


OURS = (Snake(), Scan(), Merge(), Reduce(), Bitonic(), MaskedSum())
VENDORS = (GpsimdTopk(), ChunkedTopk(), Scanning())


def baselines(problem: Problem) -> list[str]:
    """The vendor's kernels that take the problem as they are or, failing that, extended."""
    able: list[_Scheduled] = []
    for strategy in (each for each in VENDORS if problem.op in each.ops):
        try:
            strategy.plans(problem)
        except Unsupported:
            continue
        able.append(strategy)
    native = [each for each in able if not each.is_extended(problem)]
    return [each.name for each in native or able] or [MaskedSum.name]

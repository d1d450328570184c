"""The second half of the cost model: when the recorded steps of one launch happen.

Engines serve in order of arrival, and every core takes part, skipped or not. Where the log has
folded a long loop, only some of its periods are timed. The rest are taken to last as long as the
later ones of those did, and that time is added to the core's `skipped`. Within a core, and at the
engines that cores share, the clock leaves the skipped time out. If too many steps still remain,
only some of the like groups are timed, and each takes the shared engines for several.
"""

from __future__ import annotations

import heapq
import itertools
import math
from bisect import bisect_right
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from ..dialects.diagnostics import DeviceFault
from ..interp.events import Counter, Engine, Thread
from .folding import Fold, Group
from .history import History
from .recording import Kind, Recorder, Step

STEP_BUDGET = 40_000
"""A launch of up to this many steps is timed in full."""
_PERIODS_TIMED = (256, 64, 24, 12, 6)
_FEWEST_CORES = 16
"""With fewer cores timed, their contention at the engines that all share can be off by 2%."""
_SHORT_PERIOD = 100
"""A period of more steps than this evens out more by itself, so fewer of them are timed."""


class Moment(NamedTuple):
    """A point in time, and the chain of steps that makes it no earlier."""

    time: float
    cycles: float
    """What `step` adds to the chain, with the skipped periods that it stands for."""
    step: Step | None
    previous: Moment | None
    span: int | None


_moment: Callable[[type[Moment], tuple[Any, ...]], Moment] = vars(tuple)["__new__"]
"""Makes a `Moment` in half the time of its own constructor."""
_START = Moment(0.0, 0.0, None, None, None)

OnSpan = Callable[[str, str, Step, float, float], int]
"""Takes a core, a unit, a step, its start and its cycles, and gives a number for that span."""


class _Calendar:
    """When an engine is taken. A work gets the first gap that it fits."""

    def __init__(self) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []
        self.last_works: list[Moment] = []

    def gap(self, ready: Moment, cycles: float) -> tuple[int, Moment]:
        """The place of the first gap from `ready` on, and the moment at which it opens."""
        at = bisect_right(self.ends, ready.time)
        while at < len(self.starts) and ready.time + cycles > self.starts[at]:
            ready = self.last_works[at]
            at += 1
        return at, ready

    def book(self, at: int, start: float, end: Moment) -> None:
        if at and self.ends[at - 1] == start:
            self.ends[at - 1], self.last_works[at - 1] = end.time, end
        else:
            self.starts.insert(at, start)
            self.ends.insert(at, end.time)
            self.last_works.insert(at, end)


@dataclass(eq=False)
class _Core:
    name: str
    stands_for: float
    """How many like cores it stands for at the engines that all share."""
    skipped: float = 0.0
    threads: list[_Runner] = field(default_factory=list["_Runner"])


@dataclass(eq=False)
class _Runner:
    """A thread that is being timed."""

    number: int
    core: _Core
    now: Moment = _START
    """Up to date whenever it is not running."""
    ended: bool = False
    visits: Tally[_Cut] = field(default_factory=lambda: Tally())
    events: Iterator[float | None] = field(default_factory=lambda: iter(()))


_Arrival = tuple[Moment, _Core | None, float]
"""When a signal arrives, the core that sent it, and what that core had skipped by then."""


class _Counter:
    def __init__(self, value: int) -> None:
        self.value = value
        self.history: History[_Arrival] = History(value, (_START, None, 0.0))
        self.waiters: list[_Runner] = []


@dataclass(eq=False)
class _Cut:
    """A fold of which `timed` periods are timed, the last `measured` of them for their mean."""

    fold: Fold
    timed: int
    measured: int
    threads: frozenset[int]
    inner: Sequence[_Cut]
    cycles: dict[tuple[int, int], list[float]] = field(default_factory=lambda: defaultdict(list))
    """For each visit and thread, the mean period that each of the like cores has measured."""
    latest: int = 0
    """The visit that was measured last."""

    def skipped(self) -> float:
        """The time of the periods that are not timed, in the latest visit."""
        if self.timed == self.fold.count:
            return 0.0
        measured = (self.cycles[self.latest, thread] for thread in self.threads)
        period = max((sum(each) / len(each) for each in measured if each), default=0.0)
        return (self.fold.count - self.timed) * (period + self._skipped_inside())

    def _skipped_inside(self) -> float:
        totals = {x: x.skipped() + x.timed * x._skipped_inside() for x in set(self.inner)}
        return max(sum(totals[x] for x in self.inner if t in x.threads) for t in self.threads)


class _Overlapped(Exception):
    """Another thread of the core works beside a loop, so the loop's time cannot just be added."""

    def __init__(self, loop: int) -> None:
        self.loop = loop


class _Program:
    """The steps of each thread of each group, with at most about `most` periods of each fold."""

    def __init__(
        self, recorder: Recorder, groups: Sequence[Group[Any]], whole: set[int], budget: float
    ) -> None:
        self._recorder, self._whole = recorder, whole
        self._step = cache(recorder.step)
        self._counts: defaultdict[int, set[int]] = defaultdict(set)
        self._steps: defaultdict[int, int] = defaultdict(int)
        for group in groups:
            self._survey(group.log)
        size = 0
        for self._most in (1 << 62, *_PERIODS_TIMED):
            self._sizes: dict[Fold, int] = {}
            if (size := sum(self._size(x.log) * (1 + len(x.copies)) for x in groups)) <= budget:
                break
        cores = sum(len(x.cores) * (1 + len(x.copies)) for x in groups)
        self._share = 1.0 if size <= budget else max(budget / size, _FEWEST_CORES / cores)
        self._folds: dict[int, tuple[_Cut, dict[int, list[Step]]]] = {}

    def timed_of(self, count: int) -> int:
        """How many of `count` like groups are timed."""
        return min(count, math.ceil(count * self._share))

    def _folds_in(self, log: Sequence[int]) -> Iterator[tuple[Fold, int]]:
        steps = self._recorder.steps
        return ((steps[n], times) for n, times in Tally(log).items() if type(steps[n]) is Fold)

    def _survey(self, log: Sequence[int]) -> None:
        for fold, _ in self._folds_in(log):
            self._counts[fold.loop].add(fold.count)
            self._steps[fold.loop] = max(self._steps[fold.loop], len(fold.period))
            self._survey(fold.period)

    def _timed(self, fold: Fold) -> int:
        """Cores with nearly as many periods skip equally many, so that they end as they would."""
        most = max(self._most * _SHORT_PERIOD // max(self._steps[fold.loop], _SHORT_PERIOD), 2)
        if fold.loop in self._whole or fold.count <= most:
            return fold.count
        near = min(x for x in self._counts[fold.loop] if x >= fold.count - 2 * most)
        return fold.count - max(near - most, 0)

    def _size(self, log: Sequence[int]) -> int:
        size = len(log)
        for fold, times in self._folds_in(log):
            if fold not in self._sizes:
                self._sizes[fold] = self._timed(fold) * self._size(fold.period)
            size += times * self._sizes[fold]
        return size

    def steps(self, log: Sequence[int], cuts: list[_Cut]) -> dict[int, list[Step]]:
        """Also appends to `cuts` one for each fold that stands directly in the log."""
        found: defaultdict[int, list[Step]] = defaultdict(list)
        for number in log:
            if type(self._recorder.steps[number]) is Fold:
                cut, parts = self._fold(number)
                cuts.append(cut)
                for thread, part in parts.items():
                    found[thread] += part
            else:
                step = self._step(number)
                found[step.thread].append(step)
        return found

    def _fold(self, number: int) -> tuple[_Cut, dict[int, list[Step]]]:
        if number not in self._folds:
            fold, inner = self._recorder.steps[number], list[_Cut]()
            period, timed = self.steps(fold.period, inner), self._timed(fold)
            cut = _Cut(fold, timed, timed - timed // 3, frozenset(period), inner)
            parts: dict[int, list[Step]] = {}
            for thread, steps in period.items():
                if timed == fold.count:
                    parts[thread] = steps * timed
                    continue
                start = Step(Kind.MEASURE, thread, 0.0, "", subject=cut)
                end = start._replace(kind=Kind.EXTRAPOLATE)
                parts[thread] = [*steps * (timed - cut.measured), start, *steps * cut.measured, end]
            self._folds[number] = cut, parts
        return self._folds[number]


def time_launch(
    recorder: Recorder, groups: Sequence[Group[Any]], on_span: OnSpan | None
) -> tuple[float, Moment]:
    """The cycles that the launch takes, and the end of its critical path."""
    whole = set[int]()
    while True:
        program = _Program(recorder, groups, whole, float("inf") if on_span else STEP_BUDGET)
        try:
            return _Simulation(recorder.initial, on_span).run(program, groups)
        except _Overlapped as overlap:
            whole.add(overlap.loop)


class _Simulation:
    def __init__(self, initial: Mapping[Counter, int], on_span: OnSpan | None) -> None:
        self._initial, self._on_span = initial, on_span
        self._calendars: defaultdict[object, _Calendar] = defaultdict(_Calendar)
        self._counters: dict[object, _Counter] = {}
        self._ready: list[_Runner] = []

    def run(self, program: _Program, groups: Sequence[Group[Any]]) -> tuple[float, Moment]:
        runners: list[_Runner] = []
        for group in groups:
            steps = program.steps(group.log, [])
            alike = [group.cores, *group.copies]
            timed = alike[: program.timed_of(len(alike))]
            for barrier in (x for x in group.numbers if isinstance(x, Counter) and x.barrier):
                # The cores that are not timed arrive no later than those that stand for them.
                self._counter(barrier, 0).value += (len(alike) - len(timed)) * len(group.cores)
            for copy, cores in enumerate(timed):
                runners += self._instantiate(group, steps, copy, cores, len(alike) / len(timed))
        self._ready += reversed(runners)
        ready, order = self._ready, itertools.count()
        arrivals: list[tuple[float, int, _Runner]] = []
        while ready or arrivals:
            runner = ready.pop() if ready else heapq.heappop(arrivals)[2]
            if (time := next(runner.events, None)) is not None:
                heapq.heappush(arrivals, (time, next(order), runner))
        if not all(runner.ended for runner in runners):
            raise DeviceFault("the kernel deadlocks under the modelled timing; audit it")
        ends = [(runner.now.time + runner.core.skipped, runner.now) for runner in runners]
        return max(ends, key=lambda end: end[0], default=(0.0, _START))

    def _counter(self, counter: Counter, copy: int) -> _Counter:
        return self._counters.setdefault((counter, copy), _Counter(self._initial[counter]))

    def _instantiate(
        self,
        group: Group[Any],
        steps: Mapping[int, Sequence[Step]],
        copy: int,
        threads: Sequence[Sequence[Thread]],
        stands_for: float,
    ) -> list[_Runner]:
        """The threads of the group, or of one of its copies, which gets counters of its own."""
        pairs = zip(group.cores, threads, strict=True)
        cores = {like[0].core: _Core(own[0].core, stands_for) for like, own in pairs}
        objects: list[Any] = list(group.numbers)
        states: list[Any] = []
        for each in objects:
            if isinstance(each, Counter):
                states.append(self._counter(each, 0 if each.barrier else copy))
            elif isinstance(each, Engine):
                name = cores[each.core].name if each.core in cores else each.core
                states.append((self._calendars[each, copy], name, each.name))
            else:
                states.append(_START)
        runners = [_Runner(number, cores[objects[number].core]) for number in steps]
        for runner in runners:
            runner.core.threads.append(runner)
            thread = objects[runner.number]
            runner.events = self._events(runner, thread, steps[runner.number], states, runners)
        return runners

    def _events(
        self,
        runner: _Runner,
        thread: Thread,
        steps: Sequence[Step],
        states: list[Any],
        group: Sequence[_Runner],
    ) -> Generator[float | None]:
        """Yields the time at which it wants an engine, or None when it must wait for a counter."""
        core, on_span, ready, dataflow = runner.core, self._on_span, self._ready, thread.dataflow
        now = latest = _START
        weight, span = 1.0, None
        goals: defaultdict[int, int] = defaultdict(int)
        ends: defaultdict[int, list[Moment]] = defaultdict(list)
        measuring: list[tuple[float, float]] = []
        wait, signal, delay, work = Kind.WAIT, Kind.SIGNAL, Kind.DELAY, Kind.WORK
        for step in steps:
            kind, _, cycles, _, op, _, _, subject, amount, latency, _, needs = step
            if cycles:
                if on_span:
                    span = on_span(core.name, thread.role, step, now[0], cycles)
                now = _moment(Moment, (now[0] + cycles, cycles * weight, step, now, span))
            if kind is wait or kind is Kind.EXACT_WAIT:
                counter: _Counter = states[subject]
                goals[subject] = goal = goals[subject] + amount
                while counter.value < goal if kind is wait else counter.value != goal:
                    counter.waiters.append(runner)
                    runner.now = now
                    yield None
                arrival = counter.history.reaching(goal)
                moment = arrival[0] if arrival[1] is core else _seen_from(core, arrival)
                if moment[0] > now[0]:
                    now = moment
            elif kind is signal or kind is Kind.ASSIGN:
                if dataflow and latest[0] > now[0]:
                    now = latest
                counter = states[subject]
                arrival = _later(now, latency, weight, step) if latency else now, core, core.skipped
                if kind is signal:
                    counter.value += amount
                    last = counter.history.marks[-1]
                    moment = last[0] if last[1] is core else _seen_from(core, last)
                    counter.history.record(
                        counter.value, last if moment[0] > arrival[0][0] else arrival
                    )
                else:
                    counter.value, counter.history = amount, History[_Arrival](amount, arrival)
                if counter.waiters:
                    ready += counter.waiters
                    counter.waiters.clear()
            elif kind is delay:
                continue
            elif kind is work:
                runner.now = start = now
                for producer, ago in needs:
                    timed = ends[producer]  # It lacks the runs of periods that are left out.
                    start = max(start, timed[-min(ago, len(timed))], key=_time)
                if not dataflow:
                    yield now[0]
                end = _later(self._occupy(core, step, start, weight, states), latency, weight, step)
                if dataflow:
                    ends[op].append(end)
                if subject is not None:
                    states[subject] = max(states[subject], end, key=_time)
                elif not dataflow:
                    now = end
                latest = max(latest, end, key=_time)
            elif kind is Kind.DRAIN:
                now = max(now, states[subject], key=_time)
            else:
                cut: _Cut = subject
                time = max(now[0], latest[0]) if dataflow else now[0]
                if kind is Kind.MEASURE:
                    measuring.append((time, weight))
                    weight *= 1 + (cut.fold.count - cut.timed) / cut.measured
                else:
                    begun, weight = measuring.pop()
                    cut.latest = visit = runner.visits[cut]
                    cut.cycles[visit, runner.number].append((time - begun) / cut.measured)
                    _extrapolate(cut, runner, group, begun)
        runner.now, runner.ended = max(now, latest, key=_time), True

    def _occupy(
        self, user: _Core, step: Step, ready: Moment, weight: float, states: list[Any]
    ) -> Moment:
        """Book the step's engines, side by side, and give the last of their ends."""
        last = ready
        for engine, cycles in step.uses:
            if isinstance(engine, int):
                calendar, core, unit = states[engine]
            else:
                calendar, core, unit = self._calendars[engine], "", engine.name
                cycles *= user.stands_for
            at, start = calendar.gap(ready, cycles)
            span = self._on_span and self._on_span(core, unit, step, start[0], cycles)
            end = _moment(Moment, (start[0] + cycles, cycles * weight, step, start, span))
            calendar.book(at, start[0], end)
            if end[0] > last[0]:
                last = end
        return last


def _time(moment: Moment) -> float:
    return moment[0]


def _later(moment: Moment, cycles: float, weight: float, step: Step) -> Moment:
    return _moment(Moment, (moment[0] + cycles, cycles * weight, step, moment, None))


def _seen_from(core: _Core, arrival: _Arrival) -> Moment:
    """An arrival from another core, on this core's clock."""
    moment, sender, skipped = arrival
    if sender is None or skipped == core.skipped:
        return moment
    return moment._replace(time=moment.time + skipped - core.skipped)


def _extrapolate(cut: _Cut, runner: _Runner, group: Sequence[_Runner], begun: float) -> None:
    """Once the last of its threads is through a cut, add the periods that were not timed."""
    runner.visits[cut] += 1
    members = [each for each in group if each.number in cut.threads]
    if any(each.visits[cut] < runner.visits[cut] for each in members):
        return
    skipped = cut.skipped()
    for core in {each.core for each in members}:
        if any(x.number not in cut.threads and x.now.time > begun for x in core.threads):
            raise _Overlapped(cut.fold.loop)
        core.skipped += skipped

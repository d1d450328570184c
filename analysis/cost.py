"""The cost model: a timeline for each thread and engine, derived from the IR with no data."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..dialects.diagnostics import SortirError
from ..interp.events import (
    Counter,
    Drain,
    Engine,
    Event,
    Launch,
    Pipe,
    Queue,
    Signal,
    Thread,
    Unknowable,
    Wait,
    Work,
)
from ..interp.machine import Machine
from ..interp.scheduler import Scheduler
from .history import History
from .shadow import Shadow


class Span(NamedTuple):
    """A stretch of cycles for which one op holds a unit: a thread, a pipe or an engine."""

    core: str
    unit: str
    op: str
    start: float
    cycles: float


@dataclass(frozen=True)
class Cost:
    """A modelled time. Nothing here was measured on a device."""

    cycles: float
    microseconds: float
    instructions: int
    """Of the busiest core, on targets that count them; otherwise 0."""
    busy: Mapping[str, float]
    """For each kind of unit, the share of the time for which its busiest instance works."""
    on_chip_bytes: int
    """The most on-chip memory that one core uses."""
    cores: int
    """How many cores do any work."""
    lower_bound_cycles: float
    """The time to read the inputs once at the chip's full bandwidth."""
    timeline: Sequence[Span] = ()

    @property
    def bottleneck(self) -> str:
        """The busiest kind of unit, or "latency" if none works even a third of the time."""
        unit = max(self.busy, key=self.busy.__getitem__, default="")
        return unit if self.busy.get(unit, 0) >= 1 / 3 else "latency"


class _Calendar:
    """When an engine is taken. A work gets the first gap that it fits."""

    def __init__(self) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []

    def book(self, earliest: float, cycles: float) -> float:
        at, start = bisect_right(self.ends, earliest), earliest
        while at < len(self.starts) and start + cycles > self.starts[at]:
            start = self.ends[at]
            at += 1
        if at and self.ends[at - 1] == start:
            self.ends[at - 1] = start + cycles
        else:
            self.starts.insert(at, start)
            self.ends.insert(at, start + cycles)
        return start


class _End:
    """When a work ends, once that is known."""

    time = 0.0


class _Timeline(Scheduler):
    """Always advances the thread that is earliest, so shared engines serve in order of arrival."""

    def __init__(self, machine: Machine, keep_spans: bool) -> None:
        super().__init__(machine)
        self.now: defaultdict[Thread, float] = defaultdict(float)
        self.busy: defaultdict[tuple[str, str], float] = defaultdict(float)
        self.instructions: Tally[str] = Tally()
        self.spans: list[Span] | None = [] if keep_spans else None
        self._pending: defaultdict[Queue | Thread, float] = defaultdict(float)
        self._calendars: defaultdict[Engine, _Calendar] = defaultdict(_Calendar)
        self._histories: dict[Counter, History[float]] = {}
        self._shadow: Shadow[_End] = Shadow()

    def priority(self, thread: Thread) -> float:
        return self.now[thread]

    def should_pause(self, thread: Thread, event: Event) -> bool:
        self._charge_scalars(thread)
        contends = isinstance(event, Signal) or (isinstance(event, Work) and bool(event.uses))
        others = self.next_priority
        return contends and others is not None and others < self.now[thread]

    def _charge_scalars(self, thread: Thread) -> None:
        if cycles := thread.scalar_ops * thread.scalar_cycles:
            self.now[thread] += cycles
            self.busy[thread.core, thread.role] += cycles
        thread.scalar_ops = 0

    def _occupy(self, thread: Thread, core: str, unit: str, start: float, cycles: float) -> None:
        self.busy[core, unit] += cycles
        if self.spans is not None:
            self.spans.append(Span(core, unit, thread.site.name, start, cycles))

    def work(self, thread: Thread, work: Work) -> None:
        self.instructions[thread.core] += work.instructions
        if work.cycles:
            self._occupy(thread, thread.core, thread.role, self.now[thread], work.cycles)
            self.now[thread] += work.cycles
        start, mark = self.now[thread], _End()
        if thread.dataflow:
            start = max(start, self._operands_ready(work, mark))
        end = start
        for engine, cycles in work.uses:
            begin = self._calendars[engine].book(start, cycles)
            self._occupy(thread, engine.core, engine.name, begin, cycles)
            end = max(end, begin + cycles)
        mark.time = end = end + work.latency
        if holder := work.queue or (thread if thread.dataflow else None):
            self._pending[holder] = max(self._pending[holder], end)
        else:
            self.now[thread] = end

    def _operands_ready(self, work: Work, mark: _End) -> float:
        lane = work.uses[0][0] if work.uses else None
        earlier = [end for region in work.reads for end in self._shadow.read(region, lane, mark)]
        earlier += (end for region in work.writes for end, _ in self._shadow.write(region, mark))
        return max((end.time for end in earlier), default=0.0)

    def drain(self, thread: Thread, drain: Drain) -> None:
        self.now[thread] = max(self.now[thread], self._pending.pop(drain.queue, 0.0))

    def signalled(self, thread: Thread, signal: Signal) -> None:
        counter = signal.counter
        self.now[thread] = max(self.now[thread], self._pending.get(thread, 0.0))
        arrival = self.now[thread] + signal.latency
        if signal.assign or counter not in self._histories:
            before = counter.value - signal.amount
            self._histories[counter] = History(before, arrival if signal.assign else 0.0)
        history = self._histories[counter]
        history.record(counter.value, max(arrival, history.marks[-1]))

    def waited(self, thread: Thread, wait: Wait) -> None:
        if history := self._histories.get(wait.counter):
            self.now[thread] = max(self.now[thread], history.reaching(wait.value))

    def launching(self, host: Thread, launch: Launch) -> None:
        if launch.cycles:
            self._occupy(host, "", "launch", self.now[host], launch.cycles)
        for thread in launch.threads:
            self.now[thread] = self.now[host] + launch.cycles

    def launched(self, host: Thread, launch: Launch) -> None:
        for thread in launch.threads:
            if not isinstance(thread, Pipe):
                self._charge_scalars(thread)
        ends = [self.now.pop(thread) for thread in launch.threads]
        self.now[host] = max([self.now[host] + launch.cycles, *ends, *self._pending.values()])
        self._pending.clear()
        self._calendars.clear()
        self._shadow = Shadow()


def estimate(machine: Machine, timeline: bool = False) -> Cost:
    model = _Timeline(machine, timeline)
    try:
        model.run()
    except Unknowable as cause:
        assert model.current
        site = model.current.site
        raise SortirError(f"'{site.name}' {cause}, so it has no cost", site.location) from None
    cycles = max(model.now.values(), default=0.0)
    busy: dict[str, float] = {}
    for (_, unit), worked in model.busy.items():
        busy[unit] = max(busy.get(unit, 0.0), worked / cycles if cycles else 0.0)
    return Cost(
        cycles=cycles,
        microseconds=cycles / machine.clock_mhz,
        instructions=max(model.instructions.values(), default=0),
        busy=busy,
        on_chip_bytes=machine.on_chip_bytes,
        cores=len({core for core, _ in model.busy if core}),
        lower_bound_cycles=machine.input_bytes / machine.bytes_per_cycle,
        timeline=model.spans or (),
    )

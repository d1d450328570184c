"""The cost model: a timeline for each thread and engine, derived from the IR with no data."""

from __future__ import annotations

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ..dialects.diagnostics import DeviceFault, SortirError, location_of
from ..interp.events import Launch, Unknowable
from ..interp.machine import Machine
from ..interp.memory import Array
from .folding import Group, MustWalk
from .progress import Progress
from .recording import Recorder, Step
from .timing import Moment, time_launch

LAUNCH, UNNAMED = "launch", "unnamed"
"""The phases of the time to start a launch, and of ops that no `host.phase` names."""
MAX_SPANS = 2_000_000


class Span(NamedTuple):
    """A stretch of cycles for which one op holds a unit: a thread, a pipe or an engine."""

    core: str
    unit: str
    op: str
    start: float
    cycles: float
    phase: str = UNNAMED
    location: str = ""
    critical: bool = False
    """Whether it lies on the chain of ops that sets the total time."""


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
    phases: Mapping[str, float]
    """The cycles that each named phase adds to the critical path. They add up to `cycles`."""
    device_ops: int
    """How many device ops the interpreter runs, counted once for each thread that takes part."""
    depends_on_data: bool
    """Whether a trip count or a rare branch had to be assumed, for want of inputs."""
    timeline: Sequence[Span] = ()

    @property
    def bottleneck(self) -> str:
        """The busiest kind of unit, or "latency" if none works even a third of the time."""
        unit = max(self.busy, key=self.busy.__getitem__, default="")
        return unit if self.busy.get(unit, 0) >= 1 / 3 else "latency"


class _Totals:
    """Adds up the launches."""

    def __init__(self, keep_spans: bool) -> None:
        self.cycles, self.device_ops = 0.0, 0
        self.busy: defaultdict[tuple[str, str], float] = defaultdict(float)
        self.instructions: Tally[str] = Tally()
        self.phases: defaultdict[str, float] = defaultdict(float)
        self.spans: list[Span] | None = [] if keep_spans else None

    def add_launch(self, recorder: Recorder, launch: Launch, groups: Sequence[Group[Any]]) -> None:
        for group in groups:
            self._count(recorder, group)
        if self.spans is not None and self.device_ops > MAX_SPANS:
            raise SortirError(
                f"a timeline holds at most {MAX_SPANS:,} device ops, and this has "
                f"{self.device_ops:,} or more; try fewer rows"
            )
        if launch.cycles:
            if self.spans is not None:
                self.spans.append(
                    Span("", LAUNCH, LAUNCH, self.cycles, launch.cycles, LAUNCH, "", True)
                )
            self.busy["", LAUNCH] += launch.cycles
            self.phases[LAUNCH] += launch.cycles
            self.cycles += launch.cycles

        @cache
        def describe(identity: int) -> tuple[str, str]:
            op = recorder.ops.get(identity)
            return (op.name, str(location_of(op) or "")) if op else ("scalar ops", "")

        def add_span(core: str, unit: str, step: Step, start: float, cycles: float) -> int:
            assert self.spans is not None
            name, location = describe(step.op)
            phase = step.phase or UNNAMED
            self.spans.append(Span(core, unit, name, self.cycles + start, cycles, phase, location))
            return len(self.spans) - 1

        cycles, end = time_launch(recorder, groups, None if self.spans is None else add_span)
        self._follow_critical_path(end, cycles)
        self.cycles += cycles

    def _count(self, recorder: Recorder, group: Group[Any]) -> None:
        objects: list[Any] = list(group.numbers)
        busy: defaultdict[tuple[str, str], float] = defaultdict(float)
        instructions: Tally[str] = Tally()
        for number, times in recorder.tally(group.log).items():
            step = recorder.step(number)
            thread = objects[step.thread]
            self.device_ops += step.works * times * (1 + len(group.copies))
            instructions[thread.core] += step.instructions * times
            if step.cycles:
                busy[thread.core, thread.role] += step.cycles * times
            for used, cycles in step.uses:
                engine = objects[used] if isinstance(used, int) else used
                busy[engine.core, engine.name] += cycles * times
        for cores in (group.cores, *group.copies):
            names = {a[0].core: b[0].core for a, b in zip(group.cores, cores, strict=True)}
            for (core, unit), cycles in busy.items():
                self.busy[names.get(core, core), unit] += cycles
            for core, count in instructions.items():
                self.instructions[names[core]] += count

    def _follow_critical_path(self, end: Moment, cycles: float) -> None:
        path: list[tuple[str, float]] = []
        moment = end
        while moment.step and moment.previous:
            path.append((moment.step.phase or UNNAMED, moment.cycles))
            if self.spans is not None and moment.span is not None:
                self.spans[moment.span] = self.spans[moment.span]._replace(critical=True)
            moment = moment.previous
        # Where periods were extrapolated, the path's own length is only close to the total.
        scale = cycles / (sum(length for _, length in path) or 1)
        for phase, length in reversed(path):
            self.phases[phase] += length * scale


def estimate(
    new_machine: Callable[[], Machine],
    timeline: bool = False,
    inputs: Sequence[Array] | None = None,
    *,
    full_walk: bool = False,
    progress: Progress | None = None,
) -> Cost:
    """With `inputs`, the machine must have data, and loops and branches follow it."""
    machine, totals = new_machine(), _Totals(timeline)
    skips = not full_walk and inputs is None
    recorder = Recorder(
        machine, totals.add_launch, skips=skips, detailed=timeline, progress=progress
    )
    try:
        recorder.run(inputs)
    except (MustWalk, DeviceFault, Unknowable) as cause:
        if recorder.has_skipped:
            return estimate(new_machine, timeline, full_walk=True, progress=progress)
        if not isinstance(cause, Unknowable):
            raise
        assert recorder.current
        site = recorder.current.site
        raise SortirError(f"'{site.name}' {cause}, so it has no cost", site.location) from None
    cycles = totals.cycles
    busy: dict[str, float] = {}
    for (_, unit), worked in totals.busy.items():
        busy[unit] = max(busy.get(unit, 0.0), min(worked / cycles, 1.0) if cycles else 0.0)
    return Cost(
        cycles=cycles,
        microseconds=cycles / machine.clock_mhz,
        instructions=max(totals.instructions.values(), default=0),
        busy=busy,
        on_chip_bytes=machine.on_chip_bytes,
        cores=len({core for core, _ in totals.busy if core}),
        lower_bound_cycles=machine.input_bytes / machine.bytes_per_cycle,
        phases=dict(totals.phases),
        device_ops=totals.device_ops,
        depends_on_data=recorder.depends_on_data,
        timeline=totals.spans or (),
    )

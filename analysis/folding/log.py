"""The log of a walk without data: each step of each thread, less the addresses in device memory."""

from __future__ import annotations

from collections import Counter as Tally
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from ...interp.events import (
    Counter,
    Lap,
    Loop,
    Signal,
    Thread,
    Wait,
    laps_around,
)
from ...interp.lanes import Lanes
from ...interp.machine import Machine
from ...interp.memory import Region
from ...interp.scheduler import Scheduler
from ..progress import Progress, WalkProgress

T = TypeVar("T")

LEAST_SAVING = 200
"""The steps that a skip must save to pay for the look at the scalar arithmetic."""


class MustWalk(Exception):
    """A skip may have changed the answer, which therefore needs the full walk."""


class Fold(NamedTuple):
    """The entry of the log that stands for `count` more repetitions of `period`."""

    loop: int
    """The identity of the `scf.for` at which the repetition was found."""
    period: tuple[int, ...]
    count: int  # pyright: ignore[reportIncompatibleMethodOverride]


class Access(NamedTuple, Generic[T]):
    """A read or write of device memory, with what the analysis keeps about it."""

    position: int
    lap: Lap | None
    region: Region
    writes: bool
    note: T


class Numbering(dict[Any, int]):
    """Numbers objects by first use, so that like groups of cores have equal logs."""

    def __missing__(self, key: Any) -> int:
        number = self[key] = len(self)
        return number


@dataclass(eq=False)
class Group(Generic[T]):
    """Cores that ran together, and their log."""

    first: int = 0
    """The number of its first core."""
    cores: list[list[Thread]] = field(default_factory=list[list[Thread]])
    log: list[int] = field(default_factory=list[int])
    numbers: Numbering = field(default_factory=Numbering)
    accesses: list[Access[T]] = field(default_factory=list["Access[T]"])
    copies: list[Sequence[Sequence[Thread]]] = field(
        default_factory=list[Sequence[Sequence[Thread]]]
    )
    """The cores of each skipped group that is like this one."""
    meets_in_a_loop: bool = False


class Logger(Scheduler, Generic[T]):
    """A subclass logs each step with `log_step`."""

    ONLY_TIME: ClassVar[bool] = False
    """Whether groups that take the same time are twins, whatever their addresses."""

    def __init__(self, machine: Machine, skips: bool, progress: Progress | None = None) -> None:
        super().__init__(machine)
        self.skips, self.has_skipped = skips, False
        self.steps: list[Any] = []
        """What each number in a log stands for: a `Fold`, or what `log_step` was given."""
        self._ids: dict[Hashable, int] = {}
        self._increments: dict[int, tuple[int, int]] = {}
        """For each step that adds to a counter, the counter's number and the amount."""
        self._last_waits: dict[Counter, int] = {}
        self._progress = WalkProgress(machine.module, progress)
        self._start_group()

    def log_step(self, thread: Thread, step: Hashable) -> int:
        found = self._intern(step)
        self.group.log.append(found)
        self._laps.append(thread.lap)
        if not len(self._laps) & 0xFFF:
            self._progress.report(self.group.cores)
        return found

    def log_access(self, thread: Thread, region: Region, writes: bool, note: T) -> None:
        """Call it before `log_step`, for device memory that is not read-only."""
        self.group.accesses.append(Access(len(self._laps), thread.lap, region, writes, note))

    def log_signal(self, thread: Thread, signal: Signal, step: Hashable) -> None:
        """The entry holds the counter's lead over its waits, so a drift ends every period."""
        counter = signal.counter
        lead = counter.value - (0 if counter.absolute else self._last_waits.get(counter, 0))
        found = self.log_step(thread, (step, 0 if counter.barrier else lead))
        if not counter.absolute:
            self._increments[found] = self.group.numbers[counter], signal.amount

    def log_wait(self, thread: Thread, wait: Wait, step: Hashable) -> None:
        counter = wait.counter
        self._last_waits[counter] = wait.value
        self.log_step(thread, (step, 0 if counter.barrier else counter.value - wait.value))
        self.group.meets_in_a_loop |= counter.barrier and thread.lap is not None

    def has_steps(self, loop: Loop) -> bool:
        """Whether the log has a step from within a loop of this group."""
        return any(each is loop for lap in reversed(self._laps) for each, _ in laps_around(lap))

    def shape_of(self, region: Region) -> Hashable:
        """The region, for a step. One in device memory has no address."""
        memory = region.memory
        if memory.off_chip:
            return memory, region.size, region.steps
        return self.group.numbers[memory.slot or memory], region.size, region.steps, region.offset

    def tally(self, log: Iterable[int]) -> Tally[int]:
        """How often each step that is no fold occurs, with the skipped ones."""
        found = Tally(log)
        for number in [number for number in found if isinstance(self.steps[number], Fold)]:
            fold, times = self.steps[number], found.pop(number)
            for inner, count in self.tally(fold.period).items():
                found[inner] += count * times * fold.count
        return found

    def _intern(self, step: Hashable) -> int:
        if (found := self._ids.get(step)) is None:
            found = self._ids[step] = len(self.steps)
            self.steps.append(step)
        return found

    def _start_group(self, first: int = 0) -> None:
        self.group: Group[T] = Group(first)
        self._laps: list[Lap | None] = []

    def _is_worth_skipping(self, steps: int) -> bool:
        return steps >= LEAST_SAVING

    def _relevant(self, lanes: Lanes) -> Lanes:
        return lanes.in_time() if self.ONLY_TIME else lanes


def moved(before: Region, last: Region, periods: int) -> Region:
    """Where the access is that many periods after `last`."""
    return shifted(last, periods * (last.offset - before.offset))


def shifted(region: Region, shift: int) -> Region:
    return Region(region.memory, region.offset + shift, region.size, region.steps)

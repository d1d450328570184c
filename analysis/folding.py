"""A walk without data that does repeated work once.

Cores run one after another, and each step of their threads goes into a log, with the addresses in
device memory left out. Work is skipped when the log shows that it repeats and the kernel's scalar
arithmetic (`interp.regularity`) shows that it will go on repeating:

- **Loops.** When the log of the last few iterations equals that of the few before, each thread in
  it skips the same number of such periods. Counters and buffers stay as they are, which is
  how those periods would have left them. At least one more period runs afterwards.
- **Cores.** Cores that meet only each other form a group. A group is skipped if it is the twin of
  an earlier one: its branches and operands are the same, but for a fixed shift in each tensor. And
  when two groups in a row have equal logs, the regular groups after them are skipped, all but the
  last.
"""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_left
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from ..interp.events import (
    Counter,
    Engine,
    Lap,
    Launch,
    Loop,
    Pipe,
    Signal,
    Thread,
    Wait,
    laps_around,
)
from ..interp.lanes import Lanes
from ..interp.machine import Machine
from ..interp.memory import Buffer, Memory, Region
from ..interp.scheduler import Scheduler
from .progress import Progress, WalkProgress

T = TypeVar("T")

SHORTEST_LOOP = 5
"""Two periods show a repetition and one must follow the skip, so shorter loops gain nothing."""
LEAST_SAVING = 200
"""The steps that a skip must save to pay for the look at the scalar arithmetic."""
MOST_LANES = 1 << 20
"""How many iterations are judged at once, which bounds the memory that a long loop takes."""
_LONGEST_PERIOD = 48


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


class Skipped(NamedTuple, Generic[T]):
    """The accesses that one op would have made in a skip."""

    before: Access[T]
    last: Access[T]
    """Its accesses in the two periods that were compared."""
    periods_on: int
    """How many periods after `last` the first of them comes."""
    region: Region
    """All of them."""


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


_Twin = tuple[Group[T], dict[Memory, int]]
"""The group that was walked, and how far the accesses to each tensor lie from its."""


@dataclass(slots=True)
class _Iterations:
    """What has been seen of one running loop."""

    thread: Thread
    starts: list[int] = field(default_factory=list[int])
    """Where in the log each iteration starts."""
    hashes: list[int] = field(default_factory=list[int])
    next_try: int = 2
    last_fold: int = 0
    lanes: Lanes | None = None
    judged: range = range(0)
    """The iterations that `lanes` stands for."""

    def mark(self, log: Sequence[int]) -> None:
        """Note that an iteration starts at the end of `log`."""
        if self.starts:
            self.hashes.append(hash(tuple(log[self.starts[-1] :])))
        self.starts.append(len(log))

    def extend(self, log: Sequence[int]) -> None:
        """Give the last iteration the fold at the end of `log`."""
        del self.starts[-1], self.hashes[-1]
        self.mark(log)
        self.next_try = self.last_fold = len(self.hashes)

    def repetitions(self) -> Iterator[tuple[int, int]]:
        """Where two like periods start that end here. After each, it looks less often."""
        starts, hashes, count = self.starts, self.hashes, len(self.hashes)
        if count < self.next_try:
            return
        for period in range(1, min(count // 2, _LONGEST_PERIOD) + 1):
            if (
                hashes[-1] == hashes[-1 - period]
                and hashes[-period:] == hashes[-2 * period : -period]
            ):
                self.next_try = count + 1 + (count - self.last_fold) // 8
                yield starts[-1 - 2 * period], starts[-1 - period]


class Folder(Scheduler, Generic[T]):
    """A subclass logs each step with `log_step`, and accounts for what is skipped."""

    ONLY_TIME: ClassVar[bool] = False
    """Whether groups that take the same time are twins, whatever their addresses."""

    def __init__(self, machine: Machine, skips: bool, progress: Progress | None = None) -> None:
        super().__init__(machine)
        self.skips, self.has_skipped = skips, False
        machine.executor.skips_from = SHORTEST_LOOP
        self.steps: list[Any] = []
        """What each number in a log stands for: a `Fold`, or what `log_step` was given."""
        self._ids: dict[Hashable, int] = {}
        self._increments: dict[int, tuple[int, int]] = {}
        """For each step that adds to a counter, the counter's number and the amount."""
        self._last_waits: dict[Counter, int] = {}
        self._ranks: dict[str, int] = {}
        self._progress = WalkProgress(machine.module, progress)
        self._start_group()

    @abstractmethod
    def skipped_iterations(self, skipped: Sequence[Skipped[T]]) -> Iterable[T]:
        """Account for accesses to device memory, and give a note for each."""

    @abstractmethod
    def skipped_group(self, accesses: Sequence[tuple[Access[T], Region]]) -> None:
        """Account for a group's accesses to device memory, each given with its like."""

    @abstractmethod
    def launched(self, launch: Launch, groups: Sequence[Group[T]]) -> None: ...

    def priority(self, thread: Thread) -> float:
        """Pipes catch up first, since a backlog that grows would never repeat."""
        return self._ranks.get(thread.core, 0) + (0 if isinstance(thread, Pipe) else 0.5)

    def lets_pass(self, wait: Wait) -> bool:
        passes = self.skips and self.ONLY_TIME and wait.counter.barrier
        self.has_skipped |= passes
        return passes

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
        self._loops: dict[Loop, _Iterations] = {}

    # Cores

    def launch(self, host: Thread, launch: Launch) -> None:
        by_name: defaultdict[str, list[Thread]] = defaultdict(list)
        for thread in launch.threads:
            by_name[thread.core].append(thread)
        cores, groups = list(by_name.values()), list[Group[T]]()
        self._ranks = {name: rank for rank, name in enumerate(by_name)}
        self._progress.start_launch(len(cores))
        lanes_of = cache(partial(self._lanes_of_groups, cores))
        twins: dict[int, _Twin[T]] = {}
        taken = set[object]()
        done, closed = 0, True
        while done < len(cores):
            if self.skips and (twin := twins.get(done)):
                done += self._skip_twin(twin, cores, done)
                self._progress.finish_cores(done)
                continue
            self._start_group(done)
            groups.append(group := self.group)
            closed = False
            while done < len(cores) and not closed:
                group.cores.append(cores[done])
                self.advance(cores[done])
                done += 1
                closed = self._is_closed(group) and taken.isdisjoint(group.numbers)
            self.group_ended(group)
            taken.update(x for x in group.numbers if not (isinstance(x, Counter) and x.barrier))
            size = len(group.cores)
            left = (len(cores) - done) // size
            if self.skips and closed and left and left * len(group.log) >= LEAST_SAVING:
                lanes = lanes_of(size, done % size)
                twins = self._twins(group, lanes, left, twins) | twins
                if len(groups) > 1 and done not in twins:
                    done += self._skip_regular(groups[-2], group, cores, lanes)
            self._progress.finish_cores(done)
        self.check_ended(launch.threads)
        if not closed and any(group.copies for group in groups):
            raise MustWalk
        self.launched(launch, groups)
        self._last_waits.clear()
        self._start_group()

    def group_ended(self, group: Group[T]) -> None:
        return

    def _is_closed(self, group: Group[T]) -> bool:
        """Whether its threads have ended, and have touched nothing on another core."""
        if any(self.blocking(thread) for core in group.cores for thread in core):
            return False
        names = {"", *(core[0].core for core in group.cores)}
        return not any(
            (isinstance(each, Engine) and each.core not in names)
            or (isinstance(each, Counter) and each.absolute and each not in self._last_waits)
            for each in group.numbers
        )

    def _twins(
        self, group: Group[T], lanes: Sequence[Lanes], left: int, known: Container[int]
    ) -> dict[int, _Twin[T]]:
        """The twins among the `left` groups that follow, each by the number of its first core."""
        size = len(group.cores)
        lane, offset = divmod(group.first, size)
        following = range(lane + 1, lane + 1 + left if lanes else 0)
        later = np.array([x for x in following if x * size + offset not in known], np.int64)
        any_order = self.ONLY_TIME and size == 1 and not group.meets_in_a_loop
        for each in lanes:
            later = (each.in_any_order() if any_order else each).equal_to(lane, later)
        found: dict[int, _Twin[T]] = {}
        for other in later.tolist():
            shifts: dict[Memory, int] = {}
            if all(each.add_shifts(lane, other, shifts) for each in lanes):
                found[other * size + offset] = group, shifts
        return found

    def _skip_twin(self, twin: _Twin[T], cores: Sequence[Sequence[Thread]], first: int) -> int:
        like, shifts = twin
        self.has_skipped = True
        like.copies.append(cores[first : first + len(like.cores)])
        accesses = ((x, shifts.get(x.region.memory, 0)) for x in like.accesses)
        self.skipped_group([(x, _shifted(x.region, shift)) for x, shift in accesses])
        return len(like.cores)

    def _skip_regular(
        self,
        before: Group[T],
        last: Group[T],
        cores: Sequence[Sequence[Thread]],
        lanes: Sequence[Lanes],
    ) -> int:
        """Skip the next groups, as far as they go on like the two given. Gives their cores."""
        size = len(last.cores)
        done, first = last.first + size, before.first // size
        if (len(before.cores), before.first + size, before.log) != (size, last.first, last.log):
            return 0
        end = min((each.regular_until(first, 1) for each in lanes), default=0)
        count = max(end - first - 3, 0)
        for number in range(1, count + 1):
            self.has_skipped = True
            last.copies.append(cores[done + (number - 1) * size : done + number * size])
            pairs = zip(before.accesses, last.accesses, strict=True)
            self.skipped_group([(b, _moved(a.region, b.region, number)) for a, b in pairs])
        return count * size

    def _lanes_of_groups(
        self, cores: Sequence[Sequence[Thread]], size: int, offset: int
    ) -> list[Lanes]:
        """A lane for each group from core `offset` on, for each kernel of each core of a group."""
        cores = cores[offset:]
        found: list[Lanes] = []
        for place in range(size):
            alike = cores[place : len(cores) // size * size : size]
            roles = [[thread.role for thread in core] for core in alike]
            alike = alike[: next((n for n, x in enumerate(roles) if x != roles[0]), len(alike))]
            kernels = {_call(threads[0]): threads for threads in zip(*alike, strict=True)}
            kernels.pop(None, None)
            found += map(self.machine.executor.regularity.of_threads, kernels.values())
        return [self._relevant(lanes) for lanes in found]

    def _relevant(self, lanes: Lanes) -> Lanes:
        return lanes.in_time() if self.ONLY_TIME else lanes

    # Loops

    def iterating(self, thread: Thread, loop: Loop) -> None:
        if not self.skips:
            return
        seen, log = self._loops.get(loop), self.group.log
        if seen is None:
            seen = self._loops[loop] = _Iterations(thread)
        if loop.next + 1 == len(loop.indices):
            del self._loops[loop]
            return
        seen.mark(log)
        # A fold joins the iteration before it, so that a longer period can hold shorter ones.
        while any(self._fold(loop, *period) for period in seen.repetitions()):
            seen.extend(log)

    def _fold(self, leader: Loop, start: int, middle: int) -> bool:
        """Skip repetitions of the log from `middle` on, which is like that from `start`."""
        log = self.group.log
        period = log[middle:]
        if (len(leader.indices) - leader.next) * len(period) < LEAST_SAVING:
            return False
        strides = log[start:middle] == period and self._strides(start, middle)
        if not strides:
            return False
        count = min(self._periods_left(loop, *each) for loop, each in strides.items())
        if count < 1:
            return False
        self.has_skipped = True
        self._skip_accesses(start, middle, count, {loop: x[0] for loop, x in strides.items()})
        objects = list(self.group.numbers)
        for step, times in self.tally(period).items():
            if increment := self._increments.get(step):
                objects[increment[0]].skipped += increment[1] * times * count
        for loop, (stride, _) in strides.items():
            loop.skipped += (range(loop.next, loop.next + count * stride),)
            loop.next += count * stride
        log.append(self._intern(Fold(id(leader.op), tuple(period), count)))
        self._laps.append(None)
        return True

    def _strides(self, start: int, middle: int) -> dict[Loop, tuple[int, int]] | None:
        """For each thread's one loop that moved on in a period: by how much, and from where."""
        found: dict[Loop, tuple[int, int]] = {}
        entries = zip(
            self._laps[start:middle], self._laps[middle:], self.group.log[middle:], strict=True
        )
        for a, b in {
            (a, b) for a, b, step in entries if a or not isinstance(self.steps[step], Fold)
        }:
            before, after = laps_around(a), laps_around(b)
            if [loop.op for loop, _ in before] != [loop.op for loop, _ in after]:
                return None
            moved = [(x, y) for x, y in zip(before, after, strict=True) if x[1] != y[1]]
            if len(moved) != 1:
                return None
            [((loop, first), (same, second))] = moved
            stride, least = found.get(loop, (second - first, first))
            if loop is not same or loop not in self._loops or second - first != stride:
                return None
            found[loop] = stride, min(least, first)
        if len({self._loops[loop].thread for loop in found}) < len(found):
            return None
        return found

    def _periods_left(self, loop: Loop, stride: int, first: int) -> int:
        """How many periods the loop can skip, if the two compared began in iteration `first`."""
        earlier, later = (
            sum(len(x) for x in loop.skipped if at < x.start <= at + stride)
            for at in (first, first + stride)
        )
        if earlier != later or loop.next + 2 * stride > len(loop.indices):
            return 0
        seen, indices = self._loops[loop], loop.indices
        ahead = min(first + MOST_LANES // 2, len(indices) - 1)
        if seen.lanes is None or first not in seen.judged or ahead not in seen.judged:
            assert loop.values is not None
            seen.judged = range(first, min(first + MOST_LANES, len(indices)))
            lanes = indices.start + indices.step * np.arange(first, seen.judged.stop)
            regularity = self.machine.executor.regularity
            seen.lanes = self._relevant(
                regularity.of_loop(seen.thread, loop.op, loop.values(), lanes)
            )
        base = seen.judged.start
        return (base + seen.lanes.regular_until(first - base, stride) - loop.next) // stride - 1

    def _skip_accesses(self, start: int, middle: int, count: int, strides: dict[Loop, int]) -> None:
        accesses = self.group.accesses
        position: Callable[[Access[T]], int] = lambda access: access.position  # noqa: E731
        first, second = (bisect_left(accesses, at, key=position) for at in (start, middle))
        skipped: list[Skipped[T]] = []
        laps: list[Lap] = []
        for before, last in zip(accesses[first:second], accesses[second:], strict=True):
            if step := last.region.offset - before.region.offset:
                loop, number = next(lap for lap in laps_around(last.lap) if lap[0] in strides)
                # A thread finishes the iteration that it is in before it skips.
                periods_on = max(-((number - loop.next) // strides[loop]), 1)
                one = _moved(before.region, last.region, periods_on)
                region = Region(one.memory, one.offset, one.size, ((step, count), *one.steps))
                skipped.append(Skipped(before, last, periods_on, region))
                laps.append((loop, loop.next))
        for each, lap, note in zip(skipped, laps, self.skipped_iterations(skipped), strict=True):
            accesses.append(Access(len(self._laps), lap, each.region, each.last.writes, note))


def _call(thread: Thread) -> Hashable:
    """What a thread runs. It is the same for the threads of a core that share a kernel."""
    if thread.entry is None:
        return None
    kernel, arguments = thread.entry
    return kernel, *(x for x in arguments if isinstance(x, int | Buffer))


def _moved(before: Region, last: Region, periods: int) -> Region:
    """Where the access is that many periods after `last`."""
    return _shifted(last, periods * (last.offset - before.offset))


def _shifted(region: Region, shift: int) -> Region:
    return Region(region.memory, region.offset + shift, region.size, region.steps)

"""Skipping the periods of a loop that is in a steady state.

When the log of the last few iterations equals that of the few before, each thread in it skips the
same number of such periods. Counters and buffers stay as they are, which is how those periods would
have left them. In an audit one more period runs afterwards, which orders the skipped accesses.
"""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

import numpy as np

from ...interp.events import (
    Lap,
    Loop,
    Thread,
    laps_around,
)
from ...interp.lanes import Lanes
from ...interp.machine import Machine
from ...interp.memory import Region
from ..progress import Progress
from .log import Access, Fold, Logger, T, moved

SHORTEST_LOOP = 5
"""It takes about three iterations to show a repetition, so shorter loops gain too little."""
MOST_LANES = 1 << 20
"""How many iterations are judged at once, which bounds the memory that a long loop takes."""
_LONGEST_PERIOD = 48


class Skipped(NamedTuple, Generic[T]):
    """The accesses that one op would have made in a skip."""

    before: Access[T]
    last: Access[T]
    """Its accesses in the two periods that were compared."""
    periods_on: int
    """How many periods after `last` the first of them comes."""
    region: Region
    """All of them."""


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


class LoopFolder(Logger[T]):
    def __init__(self, machine: Machine, skips: bool, progress: Progress | None = None) -> None:
        super().__init__(machine, skips, progress)
        machine.executor.skips_from = SHORTEST_LOOP
        self._loops: dict[Loop, _Iterations] = {}

    @abstractmethod
    def skipped_iterations(self, skipped: Sequence[Skipped[T]]) -> Iterable[T]:
        """Account for accesses to device memory, and give a note for each."""

    def folded(self, loop: Loop, fold: Fold) -> None:
        """Called once periods have been skipped."""
        return

    def iterating(self, thread: Thread, loop: Loop) -> None:
        if not self.skips:
            return
        seen, log = self._loops.get(loop), self.group.log
        if seen is None:
            seen = self._loops[loop] = _Iterations(thread)
        if loop.next + 1 >= len(loop.indices):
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
        if not self._is_worth_skipping((len(leader.indices) - leader.next) * len(period)):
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
            if loop.next == len(loop.indices):
                del self._loops[loop]
        log.append(self._intern(fold := Fold(id(leader.op), tuple(period), count)))
        self.folded(leader, fold)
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
            advanced = [(x, y) for x, y in zip(before, after, strict=True) if x[1] != y[1]]
            if len(advanced) != 1:
                return None
            [((loop, first), (same, second))] = advanced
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
        spared = 0 if self.ONLY_TIME else 1
        if earlier != later or loop.next + (1 + spared) * stride > len(loop.indices):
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
        return (
            base + seen.lanes.regular_until(first - base, stride) - loop.next
        ) // stride - spared

    def _skip_accesses(self, start: int, middle: int, count: int, strides: dict[Loop, int]) -> None:
        accesses = self.group.accesses
        position: Callable[[Access[T]], int] = lambda access: access.position  # noqa: E731
        first, second = (bisect_left(accesses, at, key=position) for at in (start, middle))
        skipped: list[Skipped[T]] = []
        laps: list[Lap] = []
        for before, last in zip(accesses[first:second], accesses[second:], strict=True):
            # An access that stays in place meets nothing new, but it does happen later.
            if (step := last.region.offset - before.region.offset) or self.ONLY_TIME:
                loop, number = next(lap for lap in laps_around(last.lap) if lap[0] in strides)
                # A thread finishes the iteration that it is in before it skips.
                periods_on = max(-((number - loop.next) // strides[loop]), 1)
                one = moved(before.region, last.region, periods_on)
                region = Region(one.memory, one.offset, one.size, ((step, count), *one.steps))
                skipped.append(Skipped(before, last, periods_on, region))
                laps.append((loop, loop.next))
        for each, lap, note in zip(skipped, laps, self.skipped_iterations(skipped), strict=True):
            accesses.append(Access(len(self._laps), lap, each.region, each.last.writes, note))

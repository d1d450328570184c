"""Skipping cores that do what others have done.

Cores run one after another, and those that meet only each other form a group. A group is skipped if
it is the twin of an earlier one: its branches and operands are the same, but for a fixed shift in
each tensor. And when two groups in a row have equal logs, the regular groups after them are
skipped, all but the last.

Where only time matters, a barrier of all cores joins no groups. Each core walks on through it, and
the timing does the waiting.
"""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from functools import cache, partial

import numpy as np

from ...interp.events import (
    Counter,
    Engine,
    Launch,
    Pipe,
    Thread,
    Wait,
)
from ...interp.lanes import Lanes
from ...interp.machine import Machine
from ...interp.memory import Buffer, Memory, Region
from ..progress import Progress
from .log import Access, Group, MustWalk, T, moved, shifted
from .loops import LoopFolder

_Twin = tuple[Group[T], dict[Memory, int]]
"""The group that was walked, and how far the accesses to each tensor lie from its."""


class Folder(LoopFolder[T]):
    """A subclass logs each step, and accounts for the iterations and cores that are skipped."""

    def __init__(self, machine: Machine, skips: bool, progress: Progress | None = None) -> None:
        super().__init__(machine, skips, progress)
        self._ranks: dict[str, int] = {}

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
            if self.skips and closed and left and self._is_worth_skipping(left * len(group.log)):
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
        self.skipped_group([(x, shifted(x.region, shift)) for x, shift in accesses])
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
            self.skipped_group([(b, moved(a.region, b.region, number)) for a, b in pairs])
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


def _call(thread: Thread) -> Hashable:
    """What a thread runs. It is the same for the threads of a core that share a kernel."""
    if thread.entry is None:
        return None
    kernel, arguments = thread.entry
    return kernel, *(x for x in arguments if isinstance(x, int | Buffer))

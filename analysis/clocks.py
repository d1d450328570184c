"""Vector clocks, with one lane for each thread and each queue of transfers."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..interp.events import Queue, Site, Thread

Clock = NDArray[np.int32]
"""For each lane, the last tick known to be complete. Lanes past the end are at 0."""

NEVER: Clock = np.zeros(0, np.int32)


class Moment(NamedTuple):
    lane: int
    tick: int
    site: Site

    def precedes(self, clock: Clock) -> bool:
        return self.lane < len(clock) and clock.item(self.lane) >= self.tick


def join(a: Clock, b: Clock) -> Clock:
    """A new clock that knows what either does."""
    if len(a) == len(b):
        return np.maximum(a, b)
    shorter, longer = (a, b.copy()) if len(a) < len(b) else (b, a.copy())
    np.maximum(shorter, longer[: len(shorter)], out=longer[: len(shorter)])
    return longer


class Clocks:
    def __init__(self) -> None:
        self._lanes: dict[Thread | Queue, int] = {}
        self._ticks: list[int] = []
        self._clocks: defaultdict[Thread, Clock] = defaultdict(lambda: NEVER)

    def of(self, thread: Thread) -> Clock:
        return self._clocks[thread]

    def tick(self, thread: Thread, queue: Queue | None = None) -> Moment:
        """A new moment of the thread, or of a queue, in which case the thread goes on unaware."""
        lane = self._lane(queue or thread)
        self._ticks[lane] += 1
        if queue is None:
            self._catch_up(thread, lane)
        return Moment(lane, self._ticks[lane], thread.site)

    def including(self, thread: Thread, moment: Moment) -> Clock:
        """A new clock that knows what the thread does, and `moment` too."""
        known = self._clocks[thread]
        long_enough = moment.lane < len(known)
        clock = known.copy() if long_enough else join(known, np.zeros(moment.lane + 1, np.int32))
        clock[moment.lane] = moment.tick
        return clock

    def drain(self, thread: Thread, queue: Queue) -> None:
        self._catch_up(thread, self._lane(queue))

    def learn(self, thread: Thread, clock: Clock) -> None:
        self._clocks[thread] = join(self._clocks[thread], clock)

    def _lane(self, owner: Thread | Queue) -> int:
        if (lane := self._lanes.get(owner)) is None:
            lane = self._lanes[owner] = len(self._ticks)
            self._ticks.append(0)
        return lane

    def _catch_up(self, thread: Thread, lane: int) -> None:
        if lane >= len(self._clocks[thread]):
            self.learn(thread, np.zeros(lane // 32 * 32 + 32, np.int32))
        self._clocks[thread][lane] = self._ticks[lane]

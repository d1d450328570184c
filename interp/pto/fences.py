"""Finds vector ops that only a `set_flag` stands between.

The flag is raised once the earlier op is complete, but it does not hold the later one back. The
shared scheduler cannot see that, because it raises a flag by draining the pipe.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from ...dialects.pto.sync import Pipe
from ..events import Site, Work
from ..memory import Region


class Fences:
    """Follows a core in program order, and counts the vector ops that each pipe knows are done."""

    def __init__(self) -> None:
        self._issued = self._flagged = 0
        self._known = dict.fromkeys(Pipe, 0)
        self._carried: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        self._open: deque[tuple[int, Work, Site]] = deque()

    def _done_for(self, pipe: Pipe) -> int:
        return max(self._known[pipe], self._known[Pipe.S])

    def barrier(self, pipe: Pipe) -> None:
        if pipe in (Pipe.V, Pipe.ALL):
            self._known[Pipe.V if pipe == Pipe.V else Pipe.S] = self._issued

    def set(self, source: Pipe, flag: Hashable) -> None:
        if source == Pipe.V:
            self._flagged = self._issued
        self._carried[flag].append(self._issued if source == Pipe.V else self._done_for(source))

    def wait(self, sink: Pipe, flag: Hashable) -> None:
        carried = self._carried[flag]
        self._known[sink] = max(self._known[sink], carried.popleft() if carried else self._issued)

    def issue(self, work: Work, site: Site) -> Iterator[tuple[Region, Site, str]]:
        """Each clash with an op before the last flag: the bytes, that op, and the two accesses."""
        done = self._done_for(Pipe.V)
        while self._open and self._open[0][0] <= done:
            self._open.popleft()
        for number, earlier, where in self._open:
            if number > self._flagged:
                break
            for kinds, theirs, ours in (
                ("write-read", earlier.writes, work.reads),
                ("read-write", earlier.reads, work.writes),
                ("write-write", earlier.writes, work.writes),
            ):
                yield from ((region, where, kinds) for region in ours if _overlaps(region, theirs))
        self._issued += 1
        self._open.append((self._issued, work, site))


def _overlaps(region: Region, others: Sequence[Region]) -> bool:
    touched = np.zeros(region.memory.size, np.bool_)
    for other in others:
        if other.memory is region.memory:
            other.select(touched)[...] = True
    return bool(region.select(touched).any())

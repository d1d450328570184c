"""The earlier works that a work of a dataflow thread must follow, across skipped iterations too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ..interp.events import Thread, Work
from .folding import Skipped, moved
from .shadow import Shadow

_MOST_SLICES = 1 << 12
"""The skipped writes of a longer loop are not told apart: a reader of one waits for all."""

Runs = Mapping[tuple[Thread, int], int]
"""A number of runs for each thread and op."""


class Run(NamedTuple):
    """One work: its op, and how often that had run before."""

    thread: Thread
    op: int
    number: int
    skips: int | None
    """How many skips its op had been through. A write to device memory has None, and stays put."""


class Dependences:
    """A skip leaves the tiles as the last iterations would have, so the walked runs become those.

    In device memory each iteration has a place of its own, which a later loop may read while this
    one still runs. So there every write keeps its own number.
    """

    def __init__(self) -> None:
        self.runs: defaultdict[tuple[Thread, int], int] = defaultdict(int)
        self._skips: defaultdict[tuple[Thread, int], list[tuple[int, int]]] = defaultdict(list)
        """For each skip, the first run that it moved, and by how much."""
        self._shadow: Shadow[Run] = Shadow()

    def add(self, thread: Thread, work: Work) -> tuple[Run, set[Run]]:
        """Gives the work as a writer of device memory, and the works that it follows."""
        key = thread, id(thread.op)
        this = Run(*key, self.runs[key], len(self._skips[key]))
        stored, lane = Run(*key, this.number, None), work.uses[0][0] if work.uses else None
        earlier = {x for region in work.reads for x in self._shadow.read(region, lane, this)}
        for region in work.writes:
            writer = stored if region.memory.off_chip else this
            earlier.update(x for x, _ in self._shadow.write(region, writer))
        self.runs[key] += 1
        return stored, {x for x in earlier - {this, stored} if x.thread is thread}

    def ago(self, run: Run, now: Run) -> int:
        """How many runs of its op back it lies, seen from the work that was added last."""
        key, number = (run.thread, run.op), run.number
        for first, shift in self._skips[key][run.skips :] if run.skips is not None else ():
            number += shift if number >= first else 0
        return self.runs[key] - number - (run.op == now.op)

    def skip(self, more: Runs, before_loop: Runs) -> None:
        for key, count in more.items():
            self._skips[key].append((before_loop.get(key, 0), count))
            self.runs[key] += count

    def skip_writes(self, skipped: Skipped[Run]) -> Run:
        """Gives the last of them."""
        before, last, periods_on, region = skipped
        stride, (step, count) = last.note.number - before.note.number, region.steps[0]

        def run(periods: int) -> Run:
            return last.note._replace(number=last.note.number + periods * stride)

        if not step or count > _MOST_SLICES:
            self._shadow.write(region if step else last.region, run(periods_on + count - 1))
        else:
            for periods in range(periods_on, periods_on + count):
                self._shadow.write(moved(before.region, last.region, periods), run(periods))
        return run(periods_on + count - 1)

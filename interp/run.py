"""Execution with data, under a seeded and unhelpful schedule."""

from __future__ import annotations

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from .events import Counter, Drain, Launch, Pipe, Queue, Signal, Site, Thread, Wait, Work
from .machine import Machine
from .memory import Array, Fault
from .scheduler import Scheduler, fault_at

Progress = Callable[[int], None]
"""Told, now and then, how many device ops have run."""

_PAUSE_ODDS = 0.1
_PAUSE_DRAWS = 10_007
_PROGRESS_EVERY = 4096
MOST_BACKLOG = 8192
"""With this many events waiting in pipes, the threads that issue them let the pipes catch up.
A core could otherwise issue its whole kernel first, and memory would grow with the rows."""


class _Execution(Scheduler):
    """Some threads are eager and others lag, and a transfer lands only when it is drained."""

    def __init__(self, machine: Machine, progress: Progress | None) -> None:
        super().__init__(machine)
        self._random = random.Random(int(machine.rng.integers(1 << 62)))
        self._lag: defaultdict[Thread, float] = defaultdict(self._random.random)
        self._in_flight: defaultdict[Queue, list[tuple[Work, Site]]] = defaultdict(list)
        self._consumed: dict[Counter, int] = {}
        self._pipe_counters, self._backlog = set[Counter](), 0
        self._progress, self._works = progress, 0
        self.turn = itertools.cycle((machine.rng.random(_PAUSE_DRAWS) < _PAUSE_ODDS).tolist())

    def priority(self, thread: Thread) -> float:
        is_ahead = self._backlog > MOST_BACKLOG and not isinstance(thread, Pipe)
        return self._lag[thread] + 0.5 * self._random.random() + 2 * is_ahead

    def work(self, thread: Thread, work: Work) -> Any:
        self._works += 1
        if self._progress and self._works % _PROGRESS_EVERY == 0:
            self._progress(self._works)
        if work.apply is None:
            return None
        if work.queue is None:
            return work.apply()
        return self._in_flight[work.queue].append((work, thread.site))

    def drain(self, thread: Thread, drain: Drain) -> None:
        pending = self._in_flight.pop(drain.queue, [])
        self._random.shuffle(pending)
        for work, site in pending:
            assert work.apply
            try:
                work.apply()
            except Fault as fault:
                raise fault_at(site, str(fault)) from None

    def signalled(self, thread: Thread, signal: Signal) -> None:
        counter = signal.counter
        self._backlog += counter in self._pipe_counters
        if counter.binary and counter.value > self._consumed.get(counter, 0) + 1:
            raise Fault(f"sets {counter.name}, which is still set: one of the two is lost")

    def waited(self, thread: Thread, wait: Wait) -> None:
        self._backlog -= wait.counter in self._pipe_counters
        if wait.counter.binary:
            self._consumed[wait.counter] = wait.value

    def launch(self, host: Thread, launch: Launch) -> None:
        self._pipe_counters = {x.issued for x in launch.threads if isinstance(x, Pipe)}
        super().launch(host, launch)
        for queue in list(self._in_flight):
            self.drain(host, Drain(queue))
        self._lag.clear()


def execute(
    machine: Machine, inputs: Sequence[Array], progress: Progress | None = None
) -> list[Array]:
    """Run the machine's module on `inputs`. Raises `DeviceFault` if it breaks a rule."""
    return _Execution(machine, progress).run(inputs)

"""Runs threads against their counters. Execution, audit and cost each refine it."""

from __future__ import annotations

import gc
import heapq
import itertools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..dialects.diagnostics import DeviceFault
from .events import (
    Choice,
    Counter,
    Drain,
    Event,
    Issue,
    Launch,
    Loop,
    Pipe,
    Signal,
    Site,
    Thread,
    Violation,
    Wait,
    Work,
)
from .machine import Machine
from .memory import Array, Fault


def fault_at(site: Site, message: str) -> DeviceFault:
    when = f" ({site.when})" if site.thread.core else ""
    return DeviceFault(f"'{site.name}' {message}{when}", site.location)


@contextmanager
def _collecting_rarely() -> Generator[None]:
    """A run or a walk makes millions of objects. Frequent collection took a third of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class Scheduler(ABC):
    """Runs the ready thread of least priority, until it blocks or is asked to pause."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.current: Thread | None = None
        self._ready: list[tuple[float, int, Thread]] = []
        self._order = itertools.count()
        self._waiters: defaultdict[Counter, list[Thread]] = defaultdict(list)
        self._held: dict[Thread, Event] = {}
        self._result: Any = None
        self.turn: Iterator[object] = itertools.repeat(None)
        """It gives an item for each event. When it gives a true one, other threads get a turn."""

    @abstractmethod
    def priority(self, thread: Thread) -> float: ...

    @abstractmethod
    def work(self, thread: Thread, work: Work) -> Any: ...

    @abstractmethod
    def drain(self, thread: Thread, drain: Drain) -> None: ...

    def iterating(self, thread: Thread, loop: Loop) -> None:
        """Called before an iteration of a loop that may be cut short."""
        return

    def choose(self, thread: Thread, choice: Choice) -> int:
        return choice.counts[0 if choice.unlikely else -1]

    def lets_pass(self, wait: Wait) -> bool:
        """Whether a thread may go on although its wait is not over."""
        return False

    def signalled(self, thread: Thread, signal: Signal) -> None:
        """Called once the counter has its new value."""
        return

    def waited(self, thread: Thread, wait: Wait) -> None:
        """Called when a wait ends."""
        return

    def launch(self, host: Thread, launch: Launch) -> None:
        """Run the threads of a launch to their ends."""
        self.advance(launch.threads)
        self.check_ended(launch.threads)

    def violated(self, violation: Violation) -> None:
        if violation.rule.is_error and violation.site:
            raise fault_at(violation.site, f"{violation.message} [{violation.rule.name}]")

    def deadlocked(self, waits: Sequence[tuple[Site, Wait]]) -> None:
        # Cores share kernels, so one line stands for all the threads that wait at one op.
        by_op: defaultdict[object, list[tuple[Site, Wait]]] = defaultdict(list)
        for site, wait in waits:
            by_op[site.op].append((site, wait))
        lines = [f"deadlock: {len(waits)} threads wait for ever"]
        for (site, wait), *others in by_op.values():
            more = f", and {len(others)} more threads there" if others else ""
            lines.append(f"{site.location}: note: '{site.name}' {stuck(wait)} ({site.when}{more})")
        raise DeviceFault("\n".join(lines), waits[0][0].location)

    @_collecting_rarely()
    def run(self, inputs: Sequence[Array] | None = None) -> Any:
        """Run the module's entry function, and give what it returns."""
        try:
            with np.errstate(all="ignore"):
                host = [self.machine.host_thread(inputs)]
                self.advance(host)
                self.check_ended(host)
        except (Fault, ArithmeticError) as fault:
            assert self.current
            cause = str(fault) if isinstance(fault, Fault) else f"is undefined: {fault}"
            raise fault_at(self.current.site, cause) from None
        return self._result

    def advance(self, threads: Sequence[Thread]) -> None:
        """Start `threads`, and go on until they and all that they wake have ended or must wait."""
        outer, self._ready = self._ready, []
        for thread in threads:
            self._make_ready(thread)
        while self._ready:
            self._resume(heapq.heappop(self._ready)[2])
        self._ready = outer

    def blocking(self, thread: Thread) -> Wait | None:
        """What holds the thread up. A pipe that has nothing to do is not held up."""
        wait = self._held.get(thread)
        if not isinstance(wait, Wait):
            return None
        return None if isinstance(thread, Pipe) and wait.counter is thread.issued else wait

    def check_ended(self, threads: Sequence[Thread]) -> None:
        waits = [(thread.site, wait) for thread in threads if (wait := self.blocking(thread))]
        for thread in threads:
            if isinstance(wait := self._held.pop(thread, None), Wait):
                self._waiters.pop(wait.counter, None)
        if waits:
            self.deadlocked(waits)

    def _make_ready(self, thread: Thread) -> None:
        heapq.heappush(self._ready, (self.priority(thread), next(self._order), thread))

    def _resume(self, thread: Thread) -> None:
        self.current = thread
        send: Callable[[Any], Event] = thread.events.send
        event, reply, turn = self._held.pop(thread, None), None, self.turn
        while True:
            if event is None:
                try:
                    event = send(reply)
                except StopIteration as stop:
                    self._result = stop.value
                    return None
                if (next(turn) or type(event) is Loop) and self._ready:
                    self._held[thread] = event
                    return self._make_ready(thread)
            reply = None
            if type(event) is Work:
                for region in event.writes:
                    if region.memory.read_only:
                        raise Fault(f"writes {region.memory.name}, which is read-only")
                reply = self.work(thread, event)
            elif type(event) is Wait:
                value = event.counter.value
                is_over = value == event.value or (value > event.value and not event.exact)
                if not (is_over or self.lets_pass(event)):
                    self._held[thread] = event
                    return self._waiters[event.counter].append(thread)
                self.waited(thread, event)
            elif type(event) is Signal:
                self._signal(thread, event)
            elif type(event) is Issue:
                event.pipe.backlog.append((event.event, thread.site))
                self._signal(thread, event.pipe.one_more)
            elif type(event) is Drain:
                self.drain(thread, event)
            elif type(event) is Loop:
                self.iterating(thread, event)
            elif type(event) is Choice:
                reply = self.choose(thread, event)
            elif type(event) is Violation:
                event.site = event.site or thread.site
                self.violated(event)
            elif type(event) is Launch:
                self.launch(thread, event)
                self.current = thread
            event = None

    def _signal(self, thread: Thread, signal: Signal) -> None:
        counter = signal.counter
        counter.value = signal.amount + (0 if signal.assign else counter.value)
        self.signalled(thread, signal)
        # A woken thread looks again when its turn comes, as a polling core would.
        for waiter in self._waiters.pop(counter, ()):
            self._make_ready(waiter)


def stuck(wait: Wait) -> str:
    goal = "equal" if wait.exact else "reach"
    return f"waits for {wait.counter.name} to {goal} {wait.value}; it stays at {wait.counter.value}"

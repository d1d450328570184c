"""The hazards of one counter: ways in which another schedule could change what a wait sees."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..interp.events import Counter, Pipe, Rule, Signal, Site, Thread, Violation, Wait
from .clocks import NEVER, Clock, Clocks, Moment, join
from .history import History

OVERSHOOT = Rule(
    "semaphore-overshoot",
    "DEADLOCK",
    "wait for at least the value, or hold further increments back until the wait has ended",
)
RESET = Rule(
    "semaphore-reset-race",
    "DEADLOCK",
    "drop the reset, or let the increments start only after a handshake that follows it",
)
LOST_RELEASE = Rule(
    "semaphore-lost-release",
    "DEADLOCK",
    "count upwards instead of toggling, or collect an acknowledgement before the next value",
)
AMBIGUOUS = Rule(
    "semaphore-ambiguous-wait",
    "DATA-RACE",
    "give each sender or round its own semaphore, or wait for all of the increments",
)
FLAG_OVERRUN = Rule(
    "flag-set-twice", "DEADLOCK", "order the wait for the first set before the second set"
)
FLAG_LEFT_SET = Rule("flag-unpaired", "LATENT", "wait for the flag, or remove this set")


class _Mark(NamedTuple):
    """What a wait learns from the signals up to one of them, and the last of each sender's."""

    clock: Clock
    senders: dict[int, Moment]


class _Seen(NamedTuple):
    """A wait that has ended."""

    moment: Moment
    wait: Wait
    senders: dict[int, Moment]


class Handshake:
    def __init__(
        self, counter: Counter, value: int, clocks: Clocks, report: Callable[[Violation], None]
    ) -> None:
        self.counter, self.clocks, self._report = counter, clocks, report
        self._history = History(value, _Mark(NEVER, {}))
        self._signals: list[tuple[Moment, Clock]] = []
        """Each signal since the last assignment, with what its sender knew."""
        self._assignment: Moment | None = None
        self._waits: dict[int, _Seen] = {}
        """Each thread's last wait."""
        self._replaced: set[int] = set()
        """The values that assignments have overwritten."""
        self._shared = False
        """Whether any two increments were unordered."""
        self._consumed: tuple[int, Moment] | None = None

    def report(self, rule: Rule, message: str, site: Site, other: Site | None) -> None:
        self._report(Violation(rule, message, self.counter.name, other, site))

    def signal(self, thread: Thread, signal: Signal) -> None:
        now = self.clocks.tick(thread, signal.queue)
        clock = self.clocks.including(thread, now)
        last = self._history.marks[-1]
        rivals = last.senders.values() if signal.assign else filter(None, [self._assignment])
        for rival in rivals:
            if not rival.precedes(clock):
                reset, other = (now, rival) if signal.assign else (rival, now)
                message = f"assigns {self.counter.name}, and can erase the update by {other.site}"
                self.report(RESET, message, reset.site, other.site)
        for seen in self._waits.values():
            if not seen.moment.precedes(clock):
                self._check_against(seen, now, clock, signal.assign)
        if self.counter.binary:
            self._check_flag(now, clock)
        if signal.assign:
            self._replaced.add(self._history.values[-1])
            self._assignment, self._signals, self._waits = now, [], {}
            self._history = History(self.counter.value, _Mark(clock, {now.lane: now}))
        else:
            alone = all(sender.precedes(clock) for sender in last.senders.values())
            self._shared |= not alone
            senders = {now.lane: now} if alone else {**last.senders, now.lane: now}
            mark = _Mark(clock if alone else join(last.clock, clock), senders)
            self._history.record(self.counter.value, mark)
            self._signals.append((now, clock))

    def _check_against(self, seen: _Seen, now: Moment, clock: Clock, assigns: bool) -> None:
        """`now` is a signal that could come before the wait `seen` has looked."""
        name, site = self.counter.name, seen.moment.site
        if assigns:
            message = f"can miss {name} = {seen.wait.value}, which {now.site} may already replace"
            self.report(LOST_RELEASE, message, site, now.site)
        elif seen.wait.exact:
            self._overshoot(site, seen.wait, now.site)
        elif not all(sender.precedes(clock) for sender in seen.senders.values()):
            message = f"can be ended by {now.site} in place of another increment of {name}"
            self.report(AMBIGUOUS, message, site, now.site)

    def _overshoot(self, site: Site, wait: Wait, by: Site) -> None:
        message = f"needs {self.counter.name} = {wait.value}, and {by} can carry it past that"
        self.report(OVERSHOOT, message, site, by)

    def _check_flag(self, now: Moment, clock: Clock) -> None:
        sets = self.counter.value
        count, consumer = self._consumed or (0, None)
        if sets > 1 and not (count == sets - 1 and consumer and consumer.precedes(clock)):
            first = self._signals[-1][0].site if self._signals else None
            message = f"sets {self.counter.name}, which may still be set"
            self.report(FLAG_OVERRUN, message, now.site, first)

    def wait(self, thread: Thread, wait: Wait) -> None:
        mark = self._history.reaching(wait.value)
        self.clocks.learn(thread, mark.clock)
        seen = _Seen(self.clocks.tick(thread), wait, mark.senders)
        self._waits[seen.moment.lane] = seen
        self._consumed = wait.value, seen.moment
        if self._shared:
            later = sum(value > wait.value for value in self._history.values[1:])
            for signal, clock in self._signals[len(self._signals) - later :]:
                self._check_against(seen, signal, clock, assigns=False)
        if self.counter.binary or (isinstance(thread, Pipe) and self.counter is thread.issued):
            # Waits for a flag or for a pipe's work ask for ever more, so old signals are done with.
            self._history.forget_below(wait.value)
            del self._signals[: -len(self._history.values)]

    def stuck(self, site: Site, wait: Wait) -> None:
        """Say why a wait never ended, if the counter's history shows it."""
        if wait.exact and self.counter.value > wait.value and self._signals:
            self._overshoot(site, wait, self._signals[-1][0].site)
        elif self._assignment and wait.value in self._replaced:
            by = self._assignment.site
            message = f"misses {self.counter.name} = {wait.value}, which {by} has replaced"
            self.report(LOST_RELEASE, message, site, by)

    def finish(self) -> None:
        count = self._consumed[0] if self._consumed else 0
        if self.counter.binary and self.counter.value > count and self._signals:
            message = f"sets {self.counter.name}, and nothing waits for it"
            self.report(FLAG_LEFT_SET, message, self._signals[-1][0].site, None)

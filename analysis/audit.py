"""The synchronisation audit: one run without data that answers for every schedule.

Vector clocks track what must happen before what. If every two conflicting accesses are ordered, and
every wait can be ended by only one set of signals, then all schedules do what this one did.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..dialects.diagnostics import DeviceFault
from ..interp.events import (
    Counter,
    Drain,
    Launch,
    Rule,
    Signal,
    Site,
    Thread,
    Unknowable,
    Violation,
    Wait,
    Work,
)
from ..interp.machine import Machine
from ..interp.scheduler import Scheduler, stuck
from .clocks import Clocks, Moment
from .handshakes import Handshake
from .shadow import Shadow

NOT_PROVED = Rule(
    "not-proved", "NOT PROVED", "make synchronisation and addresses independent of the data"
)
FAULT = Rule("device-fault", "FAULT", "keep this op within the machine's limits")


@dataclass(frozen=True)
class Finding:
    rule: str
    verdict: str
    is_error: bool
    location: str
    message: str
    fix: str
    other_location: str | None = None
    """The second op concerned, if there is one."""
    core: str = ""
    iteration: tuple[int, ...] = ()
    """With `core`, where it first occurs: the indices of the loops around the op."""
    subject: str = ""

    @staticmethod
    def of(violation: Violation) -> Finding:
        rule, site, other = violation.rule, violation.site, violation.other
        assert site
        return Finding(
            rule.name,
            rule.verdict,
            rule.is_error,
            site.location,
            f"'{site.name}' {violation.message}",
            rule.fix,
            other.location if other else None,
            str(site.thread),
            site.iteration,
            violation.subject,
        )

    def __str__(self) -> str:
        severity = "error" if self.is_error else "note"
        loops = f", iteration {list(self.iteration)}" if self.iteration else ""
        details = {"first on": self.core + loops, "other op": self.other_location, "fix": self.fix}
        lines = [f"{self.location}: {severity}: {self.verdict} [{self.rule}]: {self.message}"]
        return "\n".join([*lines, *(f"    {name}: {x}" for name, x in details.items() if x)])


class Audit(list[Finding]):
    """The findings, and in `safe` each buffer or handshake proved right, with a description."""

    def __init__(
        self, findings: Iterable[Finding] = (), safe: Iterable[tuple[str, str]] = ()
    ) -> None:
        super().__init__(findings)
        self.safe = list(safe)

    @property
    def errors(self) -> int:
        return sum(finding.is_error for finding in self)

    @property
    def totals(self) -> dict[str, int]:
        return {"errors": self.errors, "notes": len(self) - self.errors, "safe": len(self.safe)}

    def __str__(self) -> str:
        safe = (f"SAFE {name}: {description}" for name, description in self.safe)
        totals = ", ".join(f"{name}: {count}" for name, count in self.totals.items())
        return "\n".join([*map(str, self), *safe, totals])


class _Stuck(Exception):
    """A deadlock was recorded, and nothing after it runs."""


class _Auditor(Scheduler):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.findings: dict[object, Finding] = {}
        self._reset()

    def _reset(self) -> None:
        self._clocks = Clocks()
        self._shadow: Shadow[Moment] = Shadow()
        self._handshakes: dict[Counter, Handshake] = {}

    def priority(self, thread: Thread) -> float:
        return 0.0

    def violated(self, violation: Violation) -> None:
        site, other = violation.site, violation.other
        key = violation.rule.name, site and site.op, other and other.op, violation.subject
        if key not in self.findings:
            self.findings[key] = Finding.of(violation)

    def work(self, thread: Thread, work: Work) -> None:
        if not (work.reads or work.writes):
            return
        now = self._clocks.tick(thread, work.queue)
        known = self._clocks.of(thread)
        for region in work.reads:
            for earlier in self._shadow.read(region, now.lane, now):
                if not earlier.precedes(known):
                    self.violated(self.machine.race(region, earlier.site, now.site, "write-read"))
        for region in work.writes:
            for earlier, kind in self._shadow.write(region, now):
                if earlier is not now and not earlier.precedes(known):
                    kinds = f"{kind}-write"
                    self.violated(self.machine.race(region, earlier.site, now.site, kinds))

    def drain(self, thread: Thread, drain: Drain) -> None:
        self._clocks.drain(thread, drain.queue)

    def _handshake(self, counter: Counter, value: int) -> Handshake:
        if counter not in self._handshakes:
            self._handshakes[counter] = Handshake(counter, value, self._clocks, self.violated)
        return self._handshakes[counter]

    def signalled(self, thread: Thread, signal: Signal) -> None:
        self._handshake(signal.counter, signal.counter.value - signal.amount).signal(thread, signal)

    def waited(self, thread: Thread, wait: Wait) -> None:
        self._handshake(wait.counter, wait.counter.value).wait(thread, wait)

    def launched(self, host: Thread, launch: Launch) -> None:
        for handshake in self._handshakes.values():
            handshake.finish()
        self._reset()  # A launch boundary orders everything.

    def deadlocked(self, waits: Sequence[tuple[Site, Wait]]) -> None:
        for site, wait in waits:
            self._handshake(wait.counter, wait.counter.value).stuck(site, wait)
            self.violated(self.machine.deadlock(site, wait.counter, stuck(wait)))
        raise _Stuck


def audit(machine: Machine) -> Audit:
    auditor = _Auditor(machine)
    try:
        auditor.run()
    except _Stuck:
        return Audit(auditor.findings.values())
    except Unknowable as cause:
        assert auditor.current
        message = f"{cause}; nothing from here on was proved"
        auditor.violated(Violation(NOT_PROVED, message, site=auditor.current.site))
        return Audit(auditor.findings.values())
    except DeviceFault as fault:
        where = fault.location or ""
        last = Finding(FAULT.name, FAULT.verdict, True, where, fault.message, FAULT.fix)
        return Audit([*auditor.findings.values(), last])
    findings = list(auditor.findings.values())
    unsafe = {finding.subject for finding in findings if finding.is_error}
    return Audit(findings, (each for each in machine.subjects() if each[0] not in unsafe))

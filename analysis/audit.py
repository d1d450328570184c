"""The audit: runs without data that answer for every schedule.

Vector clocks track what must happen before what. If every two conflicting accesses are ordered, and
every wait can be ended by only one set of signals, then all schedules do what this one did.

Skipping repeated work (`folding`) only ever proves that there is no error. An audit that skips and
then meets an error, or a doubt, starts again and walks everything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..dialects.diagnostics import DeviceFault
from ..interp.events import (
    Choice,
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
from ..interp.memory import Buffer, Fault, Region
from ..interp.scheduler import fault_at, stuck
from .choices import LONGEST, NOT_PROVED, Choices, Scenario
from .clocks import Clock, Clocks, Moment
from .findings import Audit, Finding
from .folding import Access, Folder, Group, MustWalk, Skipped
from .handshakes import Handshake
from .progress import Progress
from .shadow import Shadow, Written

FAULT = Rule("device-fault", "FAULT", "keep this op within the machine's limits")
UNWRITTEN = Rule("device-fault", "FAULT", "write these bytes first, on every path")


class _Stuck(Exception):
    """A deadlock was recorded, and nothing after it runs."""


class _Note(NamedTuple):
    """When an access happened, and what its thread knew to be complete by then."""

    moment: Moment
    known: Clock


class _Auditor(Folder[_Note]):
    def __init__(
        self, machine: Machine, scenario: Scenario, skips: bool, progress: Progress | None
    ) -> None:
        super().__init__(machine, skips and machine.audits_by_events, progress)
        self.findings: dict[object, Finding] = {}
        self.choices = Choices(scenario, self.violated)
        self._written = Written()
        self._unwritten: dict[object, Finding] = {}
        """Reads of what nothing wrote. Beside another error they are mostly its effects."""
        self._reset()

    def _reset(self) -> None:
        self._clocks = Clocks()
        self._shadow: Shadow[Moment] = Shadow()
        self._handshakes: dict[Counter, Handshake] = {}

    @property
    def has_errors(self) -> bool:
        return any(finding.is_error for finding in self.findings.values())

    def violated(self, violation: Violation) -> None:
        if violation.rule.is_error:
            if self.has_skipped:
                raise MustWalk
            self.skips = False
        site, other = violation.site, violation.other
        key = violation.rule.name, site and site.op, other and other.op, violation.subject
        findings = self._unwritten if violation.rule is UNWRITTEN else self.findings
        if key not in findings:
            findings[key] = Finding.of(violation)

    def choose(self, thread: Thread, choice: Choice) -> int:
        is_idle = self.skips and choice.loop is not None and not self.has_steps(choice.loop)
        count = self.choices.choose(thread, choice, is_idle)
        self.log_step(thread, (self.group.numbers[thread], id(thread.op), count))
        return count

    def work(self, thread: Thread, work: Work) -> None:
        thread.last_read = None
        if not (work.reads or work.writes):
            return
        now = self._clocks.tick(thread, work.queue)
        known = self._clocks.of(thread)
        for region in work.reads:
            writes = self._shadow.read(region, now.lane, now)
            for earlier in writes:
                if not earlier.precedes(known):
                    self.violated(self.machine.race(region, earlier.site, now.site, "write-read"))
            if len(work.reads) == 1:
                thread.last_read = region.memory, region.offset, region.size, region.steps, *writes
        for region in work.writes:
            for earlier, kind in self._shadow.write(region, now):
                if earlier is not now and not earlier.precedes(known):
                    kinds = f"{kind}-write"
                    self.violated(self.machine.race(region, earlier.site, now.site, kinds))
        self._follow_contents(work, now.site)
        if self.skips:
            self._log_work(thread, work, now)

    def _follow_contents(self, work: Work, site: Site) -> None:
        written = self._written
        if work.copies:
            for region in work.writes:
                written.copy(work.copies, region)
            return
        for region in work.reads:
            if not (written.any if work.peeks else written.all)(region):
                part = "part of which" if written.any(region) else "which"
                message = f"reads {region}, {part} was never written"
                self.violated(Violation(UNWRITTEN, message, region.memory.name, site=site))
                written.mark(region)
        for region in work.writes:
            written.mark(region)

    def _log_work(self, thread: Thread, work: Work, now: Moment) -> None:
        numbers, shapes = self.group.numbers, list[Any]()
        for regions, writes in ((work.reads, False), (work.writes, True)):
            for region in regions:
                shapes.append(self.shape_of(region))
                if region.memory.off_chip and not region.memory.read_only:
                    note = _Note(now, self._clocks.of(thread).copy())
                    self.log_access(thread, region, writes, note)
        shapes += [numbers[engine] for engine, _ in work.uses if engine.core]
        self.log_step(thread, (numbers[thread], id(thread.op), *shapes))

    def drain(self, thread: Thread, drain: Drain) -> None:
        self._clocks.drain(thread, drain.queue)
        if self.skips:
            numbers = self.group.numbers
            self.log_step(thread, (numbers[thread], id(thread.op), drain.queue.name))

    def _handshake(self, counter: Counter, value: int) -> Handshake:
        if counter not in self._handshakes:
            self._handshakes[counter] = Handshake(counter, value, self._clocks, self.violated)
        return self._handshakes[counter]

    def signalled(self, thread: Thread, signal: Signal) -> None:
        counter = signal.counter
        self._handshake(counter, counter.value - signal.amount).signal(thread, signal)
        if counter.absolute:
            self.choices.meets_other_cores(thread)
        if self.skips:
            numbers = self.group.numbers
            page = counter.value % counter.ring
            step = numbers[thread], id(thread.op), numbers[counter], signal.amount, page
            self.log_signal(thread, signal, step)

    def waited(self, thread: Thread, wait: Wait) -> None:
        self._handshake(wait.counter, wait.counter.value).wait(thread, wait)
        if wait.counter.absolute:
            self.choices.meets_other_cores(thread)
        if self.skips:
            numbers = self.group.numbers
            self.log_wait(thread, wait, (numbers[thread], id(thread.op), numbers[wait.counter]))

    def skipped_iterations(self, skipped: Sequence[Skipped[_Note]]) -> Iterable[_Note]:
        """The skipped accesses of an op come after what its last one knew, and before its next."""
        notes: list[_Note] = []
        footprints: dict[int, object] = {}
        for before, last, periods_on, region in skipped:
            (lane, tick, site), known = last.note
            moment = Moment(lane, tick + periods_on * (tick - before.note.moment.tick), site)
            footprints[id(moment)] = footprint = region.offset, region.size, region.steps
            # Two ops with one footprint meet only within a period, as they did in those walked.
            for earlier in self._replay(last, region, moment):
                if not (earlier.precedes(known) or footprints.get(id(earlier)) == footprint):
                    raise MustWalk
            if last.writes and self._shadow.overlaps_itself(region):
                raise MustWalk
            notes.append(_Note(moment, known))
        return notes

    def skipped_group(self, accesses: Sequence[tuple[Access[_Note], Region]]) -> None:
        """Nothing orders a group with another, so its accesses may conflict only with its own."""
        stand_in = self._clocks.tick(Thread("a skipped core", ""))
        for like, region in accesses:
            if any(earlier is not stand_in for earlier in self._replay(like, region, stand_in)):
                raise MustWalk

    def _replay(self, like: Access[_Note], region: Region, moment: Moment) -> list[Moment]:
        """Record an access that was skipped, and give those that it conflicts with."""
        if like.writes:
            self._written.copy(like.region, region)
            return [earlier for earlier, _ in self._shadow.write(region, moment)]
        if not self._written.same(like.region, region):
            raise MustWalk
        return self._shadow.read(region, moment.lane, moment)

    def launch(self, host: Thread, launch: Launch) -> None:
        self._reset()  # The start and the end of a launch order everything.
        super().launch(host, launch)
        self._reset()

    def launched(self, launch: Launch, groups: Sequence[Group[_Note]]) -> None:
        for handshake in self._handshakes.values():
            handshake.finish()
        self.choices.end_launch()

    def deadlocked(self, waits: Sequence[tuple[Site, Wait]]) -> None:
        for site, wait in waits:
            self._handshake(wait.counter, wait.counter.value).stuck(site, wait)
            self.violated(self.machine.deadlock(site, wait.counter, stuck(wait)))
        raise _Stuck

    def check_results(self, results: Iterable[Buffer]) -> None:
        """Every element of a result must have been written. The machine knows what is padding."""
        for buffer in results:
            if not self._written.all(buffer.memory.whole()):
                buffer.memory.defined = self._written.bytes_of(buffer.memory)
                try:
                    self.machine.download(buffer)
                except Fault as fault:
                    assert self.current
                    raise fault_at(self.current.site, str(fault)) from None

    def walk(self) -> bool:
        """Collect the findings, and tell whether the walk came to the end."""
        try:
            results = self.run()
            if not self.has_errors:
                self.findings |= self._unwritten
            if not self.has_errors:
                self.check_results(results or ())
        except _Stuck:
            return False
        except Unknowable as cause:
            assert self.current
            message = f"{cause}; nothing from here on was proved"
            self.violated(Violation(NOT_PROVED, message, site=self.current.site))
            return False
        except DeviceFault as fault:
            if self.has_skipped:
                raise MustWalk from None
            where = fault.location or ""
            self.findings[FAULT] = Finding(
                FAULT.name, FAULT.verdict, True, where, fault.message, FAULT.fix
            )
            return False
        return True


def audit(
    new_machine: Callable[[], Machine], *, full_walk: bool = False, progress: Progress | None = None
) -> Audit:
    def walk(scenario: Scenario, skips: bool) -> tuple[_Auditor, bool]:
        auditor = _Auditor(new_machine(), scenario, skips, progress)
        try:
            return auditor, auditor.walk()
        except MustWalk:
            return walk(scenario, skips=False)

    longest, ended = walk(LONGEST, not full_walk)
    auditor, findings = longest, longest.findings
    for scenario in longest.choices.other_scenarios():
        if auditor.has_errors:
            break
        auditor, ended = walk(scenario, not full_walk)
        findings = {**auditor.findings, **findings}
    found = list(findings.values())
    unsafe = {finding.subject for finding in found if finding.is_error}
    proved = ended and not any(finding.rule == NOT_PROVED.name for finding in found)
    return Audit(found, (x for x in longest.machine.subjects() if proved and x[0] not in unsafe))

"""The first half of the cost model: what each thread does, with no regard to when."""

from __future__ import annotations

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from xdsl.ir import Operation

from ..interp.events import (
    Choice,
    Counter,
    Drain,
    Engine,
    Launch,
    Loop,
    Queue,
    Signal,
    Thread,
    Violation,
    Wait,
    Work,
)
from ..interp.machine import Machine
from ..interp.memory import Region
from .dataflow import Dependences, Run, Runs
from .folding import Access, Fold, Folder, Group, Skipped
from .progress import Progress


class Kind(Enum):
    DELAY = auto()
    WORK = auto()
    DRAIN = auto()
    SIGNAL = auto()
    ASSIGN = auto()
    WAIT = auto()
    EXACT_WAIT = auto()
    MEASURE = auto()
    EXTRAPOLATE = auto()

    __hash__ = object.__hash__


class Step(NamedTuple):
    """A thread is held for `cycles`, and then does what `kind` says.

    Threads, queues, counters and a core's engines are given by their numbers in the group.
    """

    kind: Kind
    thread: int
    cycles: float
    phase: str
    op: int = 0
    """The identity of the op."""
    instructions: int = 0
    works: int = 0
    """How many works it stands for."""
    subject: Any = None
    """The queue or the counter."""
    amount: int = 0
    """Of a signal; for a wait, how much more it asks for than the thread's last on that counter."""
    latency: float = 0.0
    uses: tuple[tuple[Engine | int, float], ...] = ()
    needs: tuple[tuple[int, int], ...] = ()
    """In a dataflow thread, the works that it follows: each an op, and how many of its runs ago."""


@dataclass(slots=True)
class _Unlogged:
    """Time that a thread has spent by itself, which the next step includes."""

    phase: str = ""
    cycles: float = 0.0
    instructions: int = 0
    works: int = 0


class Recorder(Folder[Run]):
    """Hands each launch's groups to `finish`. With `detailed`, each op has a step of its own."""

    ONLY_TIME: ClassVar = True

    def __init__(
        self,
        machine: Machine,
        finish: Callable[[Recorder, Launch, Sequence[Group[Any]]], None],
        *,
        skips: bool,
        detailed: bool,
        progress: Progress | None,
    ) -> None:
        super().__init__(machine, skips, progress)
        self._finish, self._detailed = finish, detailed
        self.ops: dict[int, Operation | None] = {}
        self.initial: dict[Counter, int] = {}
        """The value of each counter when the launch began."""
        self.depends_on_data = False
        self._reset()

    def choose(self, thread: Thread, choice: Choice) -> int:
        self.depends_on_data = True
        return super().choose(thread, choice)

    def priority(self, thread: Thread) -> float:
        """Threads take turns by iterations, but one that signals nothing may as well run on."""
        is_alone = thread is self.current and thread not in self._signallers
        return -1 if is_alone else super().priority(thread)

    def violated(self, violation: Violation) -> None:
        """Skipped iterations leave their places unwritten, so the rules no longer apply."""
        if not self.has_skipped:
            super().violated(violation)

    def _reset(self) -> None:
        self.initial.clear()
        self._unlogged: defaultdict[Thread, _Unlogged] = defaultdict(_Unlogged)
        self._goals: dict[tuple[Thread, Counter], int] = {}
        self._timed = set[Queue]()
        self._signallers = set[Thread]()
        """The threads that have signalled since they last began an iteration."""
        self._dependences = Dependences()
        self._runs_before: dict[Loop, tuple[Thread, Runs]] = {}

    def step(self, number: int) -> Step:
        """The step behind a number of a log, which must not be that of a fold."""
        return Step(*self.steps[number][0])

    def _head(self, thread: Thread, kind: Kind) -> tuple[Any, ...]:
        """The first fields of the thread's next step, which take up its unlogged time."""
        spent = self._spend(thread)
        op = id(thread.op)
        self.ops[op] = thread.op
        number = self.group.numbers[thread]
        head = kind, number, spent.cycles, spent.phase, op, spent.instructions, spent.works
        spent.cycles = spent.instructions = spent.works = 0
        return head

    def _spend(self, thread: Thread) -> _Unlogged:
        spent = self._unlogged[thread]
        if spent.phase != thread.phase:
            self._flush(thread, spent)
            spent.phase = thread.phase
        if thread.scalar_ops:
            spent.cycles += thread.scalar_ops * thread.scalar_cycles
            thread.scalar_ops = 0
            if self._detailed:
                self._flush(thread, spent)
        return spent

    def _flush(self, thread: Thread, spent: _Unlogged) -> None:
        if spent.cycles or spent.works:
            number = self.group.numbers[thread]
            head = Kind.DELAY, number, spent.cycles, spent.phase, 0, spent.instructions, spent.works
            self.log_step(thread, (head,))
            spent.cycles = spent.instructions = spent.works = 0

    def work(self, thread: Thread, work: Work) -> Any:
        spent = self._spend(thread)
        spent.cycles += work.cycles
        spent.instructions += work.instructions
        spent.works += 1
        if work.uses or work.latency or thread.dataflow:
            self._log_work(thread, work)
        elif self._detailed and work.cycles:
            self.log_step(thread, (self._head(thread, Kind.DELAY),))
        return work.apply() if work.apply and self.machine.has_data else None

    def _log_work(self, thread: Thread, work: Work) -> None:
        numbers, queue = self.group.numbers, work.queue
        if queue:
            self._timed.add(queue)
        uses = tuple([(numbers[x] if x.core else x, cycles) for x, cycles in work.uses])
        needs, shapes = self._follow(thread, work) if thread.dataflow else ((), None)
        step = (
            *self._head(thread, Kind.WORK),
            queue and numbers[queue],
            0,
            work.latency,
            uses,
            needs,
        )
        self.log_step(thread, (step, shapes))

    def _follow(self, thread: Thread, work: Work) -> tuple[tuple[tuple[int, int], ...], Hashable]:
        """A work's `needs`, and what else must repeat for those to go on repeating."""
        this, earlier = self._dependences.add(thread, work)
        for region in work.writes:
            if region.memory.off_chip:
                self.log_access(thread, region, True, this)
        needs = tuple(sorted({(x.op, self._dependences.ago(x, this)) for x in earlier}))
        shapes: list[Hashable] = [self.shape_of(x) for x in (*work.reads, *work.writes)]
        if any(x.skips is None for x in earlier):
            # Further on in device memory, another work may be the writer.
            shapes += [x.offset for x in work.reads if not x.memory.read_only]
        return needs, tuple(shapes)

    def drain(self, thread: Thread, drain: Drain) -> None:
        if drain.queue in self._timed:
            step = *self._head(thread, Kind.DRAIN), self.group.numbers[drain.queue]
            self.log_step(thread, (step,))

    def signalled(self, thread: Thread, signal: Signal) -> None:
        counter = signal.counter
        self.initial.setdefault(counter, counter.value - signal.amount)
        self._signallers.add(thread)
        head = self._head(thread, Kind.ASSIGN if signal.assign else Kind.SIGNAL)
        step = *head, self.group.numbers[counter], signal.amount, signal.latency
        self.log_signal(thread, signal, step)

    def waited(self, thread: Thread, wait: Wait) -> None:
        counter = wait.counter
        self.initial.setdefault(counter, counter.value)
        more = wait.value - self._goals.get((thread, counter), 0)
        self._goals[thread, counter] = wait.value
        head = self._head(thread, Kind.EXACT_WAIT if wait.exact else Kind.WAIT)
        self.log_wait(thread, wait, (*head, self.group.numbers[counter], more))

    def iterating(self, thread: Thread, loop: Loop) -> None:
        self._flush(thread, self._spend(thread))
        self._signallers.discard(thread)
        if thread.dataflow and not loop.next:
            self._runs_before[loop] = thread, dict(self._dependences.runs)
        super().iterating(thread, loop)

    def group_ended(self, group: Group[Run]) -> None:
        for core in group.cores:
            for thread in core:
                self._flush(thread, self._spend(thread))

    def folded(self, loop: Loop, fold: Fold) -> None:
        if before_loop := self._runs_before.get(loop):
            thread, runs = before_loop
            more: Tally[tuple[Thread, int]] = Tally()
            for number, times in self.tally(fold.period).items():
                if (step := self.step(number)).kind is Kind.WORK:
                    more[thread, step.op] += times * fold.count
            self._dependences.skip(more, runs)

    def skipped_iterations(self, skipped: Sequence[Skipped[Run]]) -> Iterable[Run]:
        return [self._dependences.skip_writes(each) for each in skipped]

    def skipped_group(self, accesses: Sequence[tuple[Access[Run], Region]]) -> None:
        """Cores of different groups do not wait for each other's accesses."""

    def launched(self, launch: Launch, groups: Sequence[Group[Run]]) -> None:
        self._finish(self, launch, groups)
        self._reset()

"""What a device op does, said once for execution, audit and cost.

An op's handler yields these events. It touches data only inside `Work.apply`, which the audit and
the cost model never call.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from ..dialects.diagnostics import location_of
from .memory import Region

_new_tuple = vars(tuple)["__new__"]
"""Makes a named tuple in half the time of its own constructor."""


class Loop:
    """One execution of an `scf.for`. As an event, it is the start of an iteration.

    Only a loop that has `values` yields that event. The scheduler may then advance `next`, and the
    iterations in between never run.
    """

    __slots__ = ("indices", "next", "op", "outer", "skipped", "values", "weight")

    def __init__(self, op: scf.ForOp, indices: range, outer: Lap | None) -> None:
        self.op, self.indices, self.outer = op, indices, outer
        self.weight: int = len(indices) * (outer[0].weight if outer else 1)
        """The product of its trip count and those of the loops around it."""
        self.next = 0
        """The number of the next iteration to start, counted from 0."""
        self.skipped: tuple[range, ...] = ()
        """The numbers of the iterations that never ran."""
        self.values: Callable[[], Mapping[SSAValue, Any]] | None = None
        """Gives the values that the body takes from outside."""


Lap = tuple[Loop, int]
"""An iteration: its loop, and its number counted from 0."""


def laps_around(lap: Lap | None) -> list[Lap]:
    """`lap` and the iterations that contain it, outermost first."""
    return [*laps_around(lap[0].outer), lap] if lap else []


class Thread:
    """An instruction stream. A target subclasses it to reach its core's state."""

    def __init__(
        self, core: str, role: str, *, scalar_cycles: float = 0.0, dataflow: bool = False
    ) -> None:
        self.core = core
        self.role = role
        self.scalar_cycles = scalar_cycles
        """What each `arith` op and loop iteration costs."""
        self.dataflow = dataflow
        """Its works do not hold it up: each starts once those that it depends on have ended."""
        self.events: Events = _nothing()
        self.op: Operation | None = None
        self.lap: Lap | None = None
        self.phase = ""
        self.scalar_ops = 0
        self.entry: tuple[func.FuncOp, Sequence[Any]] | None = None
        """The kernel that it runs, and the arguments."""
        self.last_read: Hashable = None
        """In an audit, what its latest work read. Threads that read equal things get one value."""

    def __str__(self) -> str:
        return f"{self.role} of {self.core}" if self.core else self.role

    @property
    def site(self) -> Site:
        return _new_tuple(Site, (self.op, self, self.lap, self.phase))


def _nothing() -> Events:
    yield from ()


class Pipe(Thread):
    """A unit that runs, in order, the events that a thread hands it with `Issue`."""

    def __init__(self, core: str, role: str) -> None:
        super().__init__(core, role)
        self.issued = Counter(f"work for {self}")
        self.one_more = Signal(self.issued)
        self.backlog: deque[tuple[Event, Site]] = deque()
        self.events = self._serve()

    def _serve(self) -> Events:
        served = 0
        while True:
            served += 1
            yield Wait(self.issued, served)
            event, (self.op, _, self.lap, self.phase) = self.backlog.popleft()
            yield event


class Site(NamedTuple):
    """One execution of an op."""

    op: Operation | None
    thread: Thread
    lap: Lap | None = None
    phase: str = ""

    @property
    def iteration(self) -> tuple[int, ...]:
        """The indices of the loops around the op."""
        return tuple(loop.indices[number] for loop, number in laps_around(self.lap))

    @property
    def location(self) -> str:
        return str(location_of(self.op) or "<unknown>")

    @property
    def name(self) -> str:
        return self.op.name if self.op else "the kernel"

    @property
    def when(self) -> str:
        loops = f", iteration {list(self.iteration)}" if self.iteration else ""
        return f"{self.thread}{loops}"

    def __str__(self) -> str:
        return f"'{self.name}' at {self.location} ({self.when})"


@dataclass(frozen=True, eq=False)
class Engine:
    """A resource that serves one work at a time. With no core, the whole chip shares it."""

    name: str
    core: str = ""


@dataclass(frozen=True, eq=False)
class Queue:
    """Works in flight, unordered among themselves and with their thread until a `Drain`."""

    name: str


@dataclass(eq=False)
class Counter:
    """A number that threads signal and wait for. Only the scheduler changes it."""

    name: str
    value: int = 0
    binary: bool = False
    """A flag: each signal must come after the wait that consumed the one before it."""
    absolute: bool = False
    """A semaphore: the program names the values to wait for, and other cores can signal it."""
    barrier: bool = False
    """Each core of the launch adds 1 to it once, and waits until all have."""
    ring: int = 1
    """If it counts the pages of a ring buffer, how many that has."""
    skipped: int = 0
    """What the iterations that an analysis skipped would have added to `value`."""

    @property
    def total(self) -> int:
        return self.value + self.skipped


@dataclass(frozen=True)
class Rule:
    name: str
    verdict: str
    fix: str
    is_error: bool = True


@dataclass(slots=True, eq=False)
class Work:
    """Reads and writes. Yielding it gives what `apply` returns, or None without data."""

    reads: Sequence[Region] = ()
    writes: Sequence[Region] = ()
    apply: Callable[[], Any] | None = None
    cycles: float = 0.0
    """How long it holds its thread."""
    uses: Sequence[tuple[Engine, float]] = ()
    """The engines that it then occupies, side by side, and for how many cycles each."""
    latency: float = 0.0
    """Cycles from there until it is complete. Without a queue, the thread waits for that."""
    queue: Queue | None = None
    instructions: int = 0
    peeks: bool = False
    """It ignores some bytes of its reads, so only a read of which nothing was written is wrong."""
    copies: Region | None = None
    """The bytes that it only moves, to its write if it has one. They need not be written."""


@dataclass(slots=True)
class Drain:
    """Wait until every work on the queue is complete."""

    queue: Queue


@dataclass(slots=True)
class Signal:
    """Add to a counter, or `assign` it. It orders all that its thread has completed so far."""

    counter: Counter
    amount: int = 1
    assign: bool = False
    latency: float = 0.0
    queue: Queue | None = None
    """With a queue, its thread knows that it has arrived only after a `Drain`."""


@dataclass(slots=True)
class Wait:
    """Block until a counter is at least `value` or, if `exact`, equals it."""

    counter: Counter
    value: int
    exact: bool = False


@dataclass(slots=True)
class Issue:
    """Hand an event to a pipe and go on."""

    pipe: Pipe
    event: Event


@dataclass(slots=True)
class Violation:
    """A broken rule. An error stops a run; an audit records it and goes on."""

    rule: Rule
    message: str
    subject: str = ""
    """The buffer, semaphore or flag concerned, as `Machine.subjects` names it."""
    other: Site | None = None
    site: Site | None = None
    """Where it happened, if not at the op that yields it."""


@dataclass(slots=True)
class Launch:
    """Run threads and their pipes until all are done. Whatever is still in flight then lands."""

    threads: Sequence[Thread] = field(default_factory=list[Thread])
    cycles: float = 0.0


@dataclass(slots=True)
class Choice:
    """Without data: how often to run a region whose count depends on data. Yielding it tells.

    Once the region has run that often, its thread yields the same event again with `over` set.
    """

    counts: range
    origin: Hashable
    """The expression of the count. Choices with equal origins come out the same on any input."""
    unlikely: bool = False
    over: bool = False
    loop: Loop | None = None
    """Once it is over, the loop that ran."""


Event = Work | Drain | Signal | Wait | Issue | Violation | Launch | Loop | Choice
Events = Generator[Event, Any, Any]


class Unknowable(Exception):
    """Without data, the program cannot be followed past this op."""

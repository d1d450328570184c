"""Times a kernel without making IR, by running the code that builds it on the first core's share.

It schedules as the cost model does, with two short cuts. An instruction waits for every earlier
write to its operands' tensors, whichever elements those were, except that the rows of a short batch
are told apart. A loop's body is traced once, for its middle iteration, and only the first few
iterations are scheduled.
"""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from xdsl.ir import Operation

from ....dialects import nisa
from ....dialects.nisa.chip import Chip, Time
from ....dialects.nisa.costs import time_of
from ....dialects.nisa.tensors import SBUF, Tensor
from ...builder import Scalar
from .instructions import NkiBuilder, Operand, Property
from .views import Buffer, View

_WRITES_LAST = (nisa.TensorScalarReduceOp, nisa.ActivationReduceOp, nisa.MatchReplace8Op)
"""These write their last operand as well as their first."""
_MOST_MEMBERS = 16


class _Instruction(NamedTuple):
    time: Time
    writes: Sequence[Buffer]
    reads: Sequence[Buffer]


@dataclass
class _Loop:
    count: int
    body: list["_Step"] = field(default_factory=list["_Step"])
    tiles: list[Buffer] = field(default_factory=list[Buffer])
    """The tiles that each iteration makes anew."""
    used: set[Buffer] = field(default_factory=set[Buffer])
    busy: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The cycles for which one iteration holds each engine."""
    members: Sequence[int] = ()
    """The rows of a batch that its iterations work on, if those are scheduled one by one."""

    @cached_property
    def serial(self) -> float:
        """The cycles of one iteration if none of its steps overlap."""
        return sum(map(_serial_cycles, self.body))


_Step = _Instruction | _Loop | float
"""A number stalls the core until that many cycles after all earlier work has ended."""


def _serial_cycles(step: _Step) -> float:
    if isinstance(step, _Loop):
        return step.count * step.serial
    return step.time.total if isinstance(step, _Instruction) else step


def estimate(chip: Chip, cores: int, team: int, build: Callable[[NkiBuilder], object]) -> float:
    """The cycles of what `build` builds, or infinity if its tiles overflow SBUF."""
    nki = Estimator(chip, cores)
    nki.team = team
    build(nki)
    return nki.cycles()


class Estimator(NkiBuilder):
    def __init__(self, chip: Chip, cores: int) -> None:
        super().__init__(chip, cores)
        self._loop = _Loop(1)
        self._position = 0
        self._lives: dict[Buffer, list[int]] = {}
        """The first and the last position at which each tile of SBUF is needed."""

    def cycles(self) -> float:
        changes = [0] * (self._position + 2)
        for tile, (first, last) in self._lives.items():
            changes[first] += tile.type.width * tile.type.itemsize
            changes[last + 1] -= tile.type.width * tile.type.itemsize
        if (peak := max(accumulate(changes))) > self.chip.partition_bytes:
            return math.inf
        return _Schedule(self.chip.copies(peak)).run(self._loop.body)

    def branches(self, flags: Sequence[View]) -> Iterator[int]:
        self._loop.body += (time_of(self.chip, nisa.RegisterLoadOp, [x]).total for x in flags)
        yield len(flags) - 1

    @contextmanager
    def rarely(self, flag: View) -> Generator[None]:
        self._loop.body.append(time_of(self.chip, nisa.RegisterLoadOp, [flag]).total)
        outer, self._loop = self._loop, _Loop(0)
        yield  # Its tiles still need room.
        self._loop = outer

    def phase(self, name: str) -> None:
        pass

    def allocate(self, name: str, type: Tensor) -> View:
        buffer = Buffer(type)
        if type.space is SBUF:
            self._lives[buffer] = [self._position, self._position]
            self._loop.tiles.append(buffer)
        return View.of(buffer)

    def emit(
        self, kind: type[Operation], operands: Sequence[Operand], **properties: Property
    ) -> None:
        if kind is nisa.CoreBarrierOp:
            self._loop.body.append(self.chip.barrier_cycles)
            return
        views = [each for each in operands if isinstance(each, View)]
        buffers = [view.buffer for view in views]
        if kind is nisa.TopkOp:
            writes = buffers[:2]
        else:
            writes = [buffers[0], buffers[-1]] if kind in _WRITES_LAST else buffers[:1]
        time = time_of(self.chip, kind, views, **properties)
        self._loop.body.append(_Instruction(time, writes, buffers[1:]))
        self._loop.busy[time.engine] += time.busy
        self._use(buffers)

    def _use(self, buffers: Sequence[Buffer] | set[Buffer]) -> None:
        self._loop.used.update(buffers)
        for buffer in buffers:
            if life := self._lives.get(buffer):
                life[1] = self._position
        self._position += 1

    @contextmanager
    def loop(
        self, start: Scalar, stop: Scalar, step: Scalar = 1, *, name: str = "i"
    ) -> Generator[Scalar]:
        assert isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
        values = range(start, stop, step)
        outer, self._loop = self._loop, _Loop(len(values))
        yield values[len(values) // 2] if values else start
        inner, self._loop = self._loop, outer
        for engine, cycles in inner.busy.items():
            outer.busy[engine] += inner.count * cycles
        if inner.count == 1 and not inner.members:
            outer.body += inner.body
            outer.tiles += inner.tiles
            outer.used |= inner.used
        elif inner.count:
            outer.body.append(inner)
            self._use(inner.used.difference(inner.tiles).intersection(self._lives))
            outer.used |= {buffer for buffer in inner.used if buffer not in self._lives}
        else:
            for tile in inner.tiles:
                del self._lives[tile]

    @contextmanager
    def members(self, start: int, stop: int) -> Generator[Scalar]:
        with self.loop(start, stop) as member:
            self._loop.members = range(start, stop) if stop <= _MOST_MEMBERS else ()
            yield member

    @contextmanager
    def when(self, condition: Scalar) -> Generator[None]:
        with self.loop(0, int(bool(condition))):
            yield


class _Schedule:
    """Gives each instruction the first gap on its engine after its operands are ready."""

    def __init__(self, copies: int) -> None:
        self._copies = copies
        self._taken: defaultdict[str, tuple[list[float], list[float]]] = defaultdict(
            lambda: ([], [])
        )
        self._written: defaultdict[Buffer, float] = defaultdict(float)
        self._touched: defaultdict[Buffer, float] = defaultdict(float)
        self._free: defaultdict[Buffer, float] = defaultdict(float)
        """When the copy of a tile that this iteration takes over was last used."""
        self._barrier = self._end = 0.0
        self._member: int | None = None
        self._by_member: defaultdict[Buffer, dict[int | None, float]] = defaultdict(dict)
        """When each row of a tile was written, from the first such write. None is the whole."""

    def run(self, steps: Sequence[_Step]) -> float:
        """Gives the time at which the last of the steps ends."""
        last, written, touched = 0.0, self._written, self._touched
        for step in steps:
            if isinstance(step, float | int):
                end = self._barrier = max(last, self._end) + step
            elif isinstance(step, _Loop):
                end = self._each_member(step) if step.members else self._repeat(step)
            else:
                time, writes, reads = step
                wait = written.__getitem__ if self._member is None else self._row_written
                ready = max(self._barrier, self._free[writes[0]], *map(wait, reads))
                for _ in range(time.pieces):
                    ready = self._book(time.engine, ready, time.busy / time.pieces)
                end = ready + time.latency
                for buffer in writes:
                    if self._member is not None or buffer in self._by_member:
                        self._by_member[buffer].setdefault(None, written[buffer])
                        self._by_member[buffer][self._member] = end
                    written[buffer] = max(written[buffer], end)
                for buffer in reads:
                    touched[buffer] = max(touched[buffer], end)
            last = max(last, end)
        self._end = max(self._end, last)
        return last

    def _row_written(self, buffer: Buffer) -> float:
        times = self._by_member.get(buffer, {})
        if self._member not in times:
            return self._written[buffer]
        return max(times[None], times[self._member])

    def _each_member(self, loop: _Loop) -> float:
        last = 0.0
        for self._member in loop.members:
            last = max(last, self.run(loop.body))
        self._member = None
        return last

    def _book(self, engine: str, start: float, cycles: float) -> float:
        starts, ends = self._taken[engine]
        at = bisect_right(ends, start)
        while at < len(starts) and start + cycles > starts[at]:
            start, at = ends[at], at + 1
        if at and ends[at - 1] == start:
            ends[at - 1] += cycles
        else:
            starts.insert(at, start)
            ends.insert(at, start + cycles)
        return start + cycles

    def _repeat(self, loop: _Loop) -> float:
        # One more iteration than a tile has copies shows how long a copy stays taken.
        scheduled = min(loop.count, self._copies + 1 if "dma" in loop.busy and loop.tiles else 2)
        earlier: deque[list[float]] = deque()
        ends: list[float] = []
        for _ in range(scheduled):
            if len(earlier) == self._copies:
                self._free.update(zip(loop.tiles, earlier.popleft(), strict=True))
            for tile in loop.tiles:
                self._written[tile] = self._touched[tile] = 0.0
            ends.append(self.run(loop.body))
            earlier.append([self._touched[tile] for tile in loop.tiles])
        if not (left := loop.count - scheduled):
            return max(ends)
        # Earlier work that held an engine between two iterations will not do so again.
        period = min((ends[-1] - ends[0]) / (scheduled - 1), loop.serial)
        period = max(period, *loop.busy.values(), 0)
        end = ends[-1] + left * period
        for engine, cycles in loop.busy.items():
            end = max(end, self._book(engine, ends[0], left * cycles))
        for times in (self._written, self._touched):
            for buffer in loop.used:
                if times[buffer] >= ends[0] - period:
                    times[buffer] += end - ends[-1]
        if self._barrier >= ends[0]:
            self._barrier += end - ends[-1]
        return end

"""The state of one launch: its cores, their L1, and the threads that run on them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from ...dialects import ttkernel as tt
from ...dialects.ttkernel import costs
from ...dialects.ttkernel.chips import L1_ALIGNMENT, L1_RESERVED
from ..events import Counter, Engine, Queue, Site, Thread, Violation
from ..memory import Fault, Region
from . import rules
from .buffers import BufferLayout, CircularBuffer, Port

READER, WRITER, UNPACK, MATH, PACK = "reader", "writer", "unpack", "math", "pack"
MOVERS = (READER, WRITER)
COMPUTERS = (UNPACK, MATH, PACK)
CHECKER = "checker"
"""No processor: the thread that follows the `llk` instructions of a compute kernel."""

_T = TypeVar("_T")
_OpT = TypeVar("_OpT", bound=tt.SettingsOp)

_COUNTERS = 0xFFB4_0000
"""A buffer's counters are stream registers, outside L1. Only their order here is made up."""


def semaphore_address(index: int) -> int:
    return L1_RESERVED + index * L1_ALIGNMENT


def counter_address(buffer: int, acked: bool) -> int:
    return _COUNTERS + 8 * buffer + 4 * acked


@dataclass(frozen=True)
class Program:
    """What a `generic_op` puts on each of its cores."""

    chip: tt.Chip
    cores: int
    buffers: Sequence[BufferLayout]
    semaphores: Sequence[tuple[str, int]]
    """The name and the initial value of each."""

    @cached_property
    def addresses(self) -> list[int]:
        return [buffer.address for buffer in self.buffers]


class Grid:
    """The cores of one launch."""

    def __init__(self, program: Program, dram: Engine, options: Collection[str]) -> None:
        self.program, self.chip, self.dram, self.options = program, program.chip, dram, options
        self.fabric = costs.fabric(self.chip)
        self.cores = [Core(self, number) for number in range(program.cores)]
        self.proved: dict[str, str] = {}
        """Each subject that an audit covers, with what holds for it if nothing was found."""
        self._decoded: dict[tt.SettingsOp, Any] = {}

    def decoded(self, op: _OpT, decode: Callable[[_OpT], _T]) -> _T:
        """`decode(op)`, worked out once for all cores."""
        if (found := self._decoded.get(op)) is None:
            found = self._decoded[op] = decode(op)
        return found

    def core_at(self, x: int, y: int) -> Core:
        number = y * self.chip.grid_x + x
        if not (0 <= x < self.chip.grid_x and 0 <= number < len(self.cores)):
            raise Fault(f"names core ({x}, {y}), which is not among the launch's {len(self.cores)}")
        return self.cores[number]


class Core:
    def __init__(self, grid: Grid, number: int) -> None:
        self.grid = grid
        self.y, self.x = divmod(number, grid.chip.grid_x)
        self.name = f"core ({self.x}, {self.y})"
        self.buffers = [CircularBuffer(layout) for layout in grid.program.buffers]
        self.semaphores = {
            semaphore_address(index): Counter(name, value, absolute=True)
            for index, (name, value) in enumerate(grid.program.semaphores)
        }
        self.inbound = [Engine(f"noc{noc} in", self.name) for noc in (0, 1)]
        self.outbound = [Engine(f"noc{noc} out", self.name) for noc in (0, 1)]

    def locate(self, address: int, size: int) -> tuple[int, Region]:
        """The bytes at an address of L1, and the index of the buffer that holds them."""
        index = bisect_right(self.grid.program.addresses, address) - 1
        if index < 0:
            raise Fault(f"is out of bounds: address {address:#x} of L1 is in no circular buffer")
        buffer = self.buffers[index]
        return index, Region(buffer, address - buffer.layout.address, size)

    def semaphore(self, address: int) -> Counter:
        if (found := self.semaphores.get(address)) is None:
            raise Fault(f"needs the address of a semaphore, not {address:#x}")
        return found

    def counter(self, address: int) -> tuple[CircularBuffer, Counter] | None:
        """The counter of a buffer that has this address, if there is one."""
        index, rest = divmod(address - _COUNTERS, 8)
        if not (0 <= index < len(self.buffers) and rest in (0, 4)):
            return None
        buffer = self.buffers[index]
        return buffer, buffer.acked if rest else buffer.received


class KernelThread(Thread):
    """One of a core's five processors. The value of a `!ttkernel.cb` is one of its ports."""

    def __init__(self, home: Core, role: str) -> None:
        super().__init__(home.name, role, scalar_cycles=costs.SCALAR_OP_CYCLES)
        self.home, self.grid = home, home.grid
        self.ports = [Port(buffer, self) for buffer in home.buffers]

    def closing(self) -> Iterator[Violation]:
        """What the kernel leaves undone when it ends."""
        for port in self.ports:
            yield from port.closing()


class Transfers:
    """What a thread has in flight until one kind of barrier, and the local bytes concerned."""

    def __init__(self, name: str) -> None:
        self.queue = Queue(name)
        self.pending: list[tuple[Region | Counter, Site]] = []

    def touching(self, pages: Region) -> Site | None:
        for region, site in self.pending:
            if (
                isinstance(region, Region)
                and region.memory is pages.memory
                and region.offset < pages.offset + pages.size
                and pages.offset < region.offset + region.size
            ):
                return site
        return None


class Mover(KernelThread):
    """A reader or a writer."""

    _NOCS: ClassVar = {READER: 0, WRITER: 1}

    def __init__(self, home: Core, role: str) -> None:
        super().__init__(home, role)
        self.noc = self._NOCS[role]
        self.reads = Transfers("noc_async_read_barrier")
        self.departures = Transfers("noc_async_writes_flushed")
        self.writes = Transfers("noc_async_write_barrier")
        self.multicasts = Transfers("noc_async_write_barrier")
        self.atomics = Transfers("noc_async_atomic_barrier")
        self.cache_is_empty = False

    def closing(self) -> Iterator[Violation]:
        yield from super().closing()
        for transfers in (self.reads, self.writes, self.multicasts, self.atomics):
            for target, site in transfers.pending[:1]:
                subject = target.memory.name if isinstance(target, Region) else target.name
                message = f"may still be in flight when the kernel ends: no {transfers.queue.name}"
                yield Violation(rules.UNFINISHED, message, subject, self.site, site)

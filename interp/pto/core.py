"""A vector core: a scalar thread that hands work to three pipes, and its unified buffer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from xdsl.utils.exceptions import VerifyException

from ...dialects.pto import costs
from ...dialects.pto.chips import BLOCK_BYTES
from ...dialects.pto.sync import Pipe
from ...dialects.pto.types import Tile
from .. import events
from ..events import Counter, Engine, Events, Issue, Queue, Thread, Work
from ..memory import DTYPES, Array, Fault, Memory, Region
from .device import Device
from .fences import Fences

IN_KERNEL = (Pipe.S.value,)
"""The role of the thread that runs a kernel."""
QUEUED = (Pipe.V, Pipe.MTE2, Pipe.MTE3)

P = ParamSpec("P")
T = TypeVar("T")


def checked(rules: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Apply a verifier's rules to values that are known only now."""
    try:
        return rules(*args, **kwargs)
    except VerifyException as broken:
        raise Fault(str(broken)) from None


class Flag:
    """One event id from one pipe to another. The n-th wait takes the n-th set."""

    def __init__(self, name: str) -> None:
        self.sets = Counter(name, binary=True)
        self.waits = 0


class Meeting:
    """Where the cores of one launch wait for each other. Each round has a counter of its own."""

    def __init__(self, cores: int) -> None:
        self.cores = cores
        self._rounds: dict[int, Counter] = {}

    def arrivals(self, round: int) -> Counter:
        fresh = Counter("the arrivals at pto.syncall", absolute=True, barrier=True)
        return self._rounds.setdefault(round, fresh)


class Core(Thread):
    """One core for the length of one launch. Nothing in it outlives the launch."""

    def __init__(self, machine: Device, number: int, meeting: Meeting | None = None) -> None:
        name = f"core {number}"
        super().__init__(name, Pipe.S.value, scalar_cycles=costs.SCALAR)
        self.machine, self.number = machine, number
        self.meeting, self.meetings = meeting or Meeting(1), 0
        self.ub = Memory("UB", machine.chip.ub_bytes)
        self.merge_status = Memory("VMS4_SR", 8)
        self.pipes = {pipe: events.Pipe(name, pipe.value) for pipe in QUEUED}
        self.in_flight = {pipe: Queue(pipe.value) for pipe in QUEUED}
        self.movers = {pipe: Engine(pipe.value, name) for pipe in (Pipe.MTE2, Pipe.MTE3)}
        self.flags: dict[tuple[Pipe, Pipe, int], Flag] = {}
        self.fences = Fences()
        self.idle = Counter(f"the pipes of {name}")
        self.idle_goal = 0
        """What `idle` reaches once the pipes have passed every `PIPE_ALL` barrier so far."""
        self._vector_queue = None if machine.chip.orders_vector_ops else self.in_flight[Pipe.V]

    def vector(
        self,
        reads: Sequence[Region],
        writes: Sequence[Region],
        apply: Callable[[], Any],
        cycles: float,
        *,
        peeks: bool = False,
        copies: Region | None = None,
    ) -> Events:
        """Work for the vector pipe. On A2/A3 it lands no earlier than the next barrier or flag."""
        work = Work(
            reads, writes, apply, cycles, queue=self._vector_queue, peeks=peeks, copies=copies
        )
        if self._vector_queue:
            site = self.site._replace(thread=self.pipes[Pipe.V])
            for region, earlier, kinds in self.fences.issue(work, site):
                yield self.machine.race(region, earlier, site, kinds)
        yield Issue(self.pipes[Pipe.V], work)

    def span(self, address: int, size: int) -> Region:
        region = Region(self.ub, address, size)
        self.machine.on_chip_bytes = max(self.machine.on_chip_bytes, address + size)
        return region

    def whole(self, tile: Tile) -> Region:
        return self.span(tile.address, tile.bytes)

    def corner(self, tile: Tile, granule: int = 1) -> Region:
        """The valid corner, with each row rounded up to `granule` bytes."""
        size = tile.element.size
        line = -(-tile.valid_cols * size // granule) * granule
        if tile.valid_rows == 1 or line == tile.cols * size:
            return Region(self.ub, tile.address, tile.valid_rows * line)
        return Region(self.ub, tile.address, line, ((tile.cols * size, tile.valid_rows),))

    def blocks(self, tile: Tile) -> Region:
        """What a copy into the tile overwrites: whole blocks."""
        return self.corner(tile, BLOCK_BYTES)

    def read(self, tile: Tile) -> Array:
        return self.corner(tile).read(DTYPES[tile.element]).reshape(tile.valid)

"""What the unpack, math and pack threads of a core share: DST, and the way into it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ...dialects import ttkernel as tt
from ...dialects.ttkernel import costs
from ...dialects.ttkernel.chips import TILE, dst_tiles
from ..events import Counter, Events, Signal, Site, Violation, Wait, Work
from ..memory import Fault, Region
from . import rules
from .core import MATH, PACK, Core, KernelThread
from .formats import Words

DST = "DST"
"""The subject of findings about DST and the state of compute calls."""
_ALL_VECTORS = (1 << 32) - 1


class Section:
    """The part of DST that one `tile_regs_acquire` exposes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.written = set[int]()
        self._partly_written: dict[int, int] = {}
        """For a tile that only routines have written, a bit for each vector that they have not."""

    @cached_property
    def tiles(self) -> Words:
        return np.zeros((self.size, TILE, TILE), np.uint32)

    def check(self, tile: int) -> None:
        if not 0 <= tile < self.size:
            raise Fault(f"is out of bounds: tile {tile} of DST, which exposes {self.size}")

    def unwritten(self, *tiles: int) -> Violation | None:
        for tile in tiles:
            if tile not in self.written:
                self.check(tile)
                message = f"reads tile {tile} of DST, which was not written since it was acquired"
                return Violation(rules.DST_UNWRITTEN, message, DST)
        return None

    def write(self, tile: int) -> None:
        self.check(tile)
        self.written.add(tile)
        self._partly_written.pop(tile, None)

    def missing(self, tile: int) -> int:
        """A bit for each vector of the tile that has not been written."""
        return self._partly_written.get(tile, 0) if tile in self.written else _ALL_VECTORS

    def write_vectors(self, tile: int, vectors: int) -> None:
        self._partly_written[tile] = self.missing(tile) & ~vectors
        self.written.add(tile)


class TensixEngine:
    def __init__(self, kernel: tt.ComputeOp) -> None:
        self.wide = bool(kernel.fp32_dest_acc_en)
        """Whether DST has 32 bits."""
        whole = bool(kernel.dst_full_sync_en)
        self.sections = [Section(dst_tiles(self.wide, whole)) for _ in range(1 if whole else 2)]
        self.committed = Counter("the count of sections of DST committed")
        self.released = Counter("the count of sections of DST released")
        self.last_commit: Site | None = None
        self.unpacked = Counter("the count of tiles unpacked")
        self.taken = Counter("the count of tiles that the math thread has taken")
        self.sources = deque[Any]()
        """What the unpackers have produced, and the math thread has not taken."""
        self.mailed = Counter("the count of words that the unpack thread has mailed")
        self.mailboxes = {role: deque[Any]() for role in (MATH, PACK)}
        self.sfpu_registers: Sequence[Region] = ()
        """What every SFPU call overwrites, if a second thread could be using it."""

    def needs_wide(self, what: str) -> None:
        if not self.wide:
            raise Fault(f"needs fp32_dest_acc_en for {what}")

    def closing(self) -> Iterator[Violation]:
        """What is wrong once all three threads have ended."""
        if (left := self.committed.value - self.released.value) > 0:
            message = f"commits {left} sections of DST that the pack thread never releases"
            yield Violation(rules.DST_PROTOCOL, message, DST, site=self.last_commit)


class Setting(NamedTuple):
    """A piece of a thread's configuration, and the call that made it."""

    value: object
    site: Site | None


@cache
def _call_cost(chip: tt.Chip, name: str, role: str, tile_bytes: int, direct: bool) -> Work:
    thread = tt.Thread[role.upper()]
    cost = costs.call(chip, name.removeprefix("ttkernel."), thread, tile_bytes, direct=direct)
    return Work(cycles=cost.cycles, instructions=cost.instructions)


class ComputeThread(KernelThread):
    """The unpack, math or pack thread."""

    def __init__(self, home: Core, role: str, engine: TensixEngine) -> None:
        super().__init__(home, role)
        self.engine = engine
        self.visits = 0
        """How many sections of DST it has committed or released."""
        self.holding: Site | None = None
        """The acquire or wait by which it holds the next one."""
        self.section = engine.sections[0]
        self.handovers = self.letters = 0
        self.settings: dict[str, Setting] = {}

    def call(self, op: tt.CallOp, tile_bytes: int = 0, *, direct: bool = False) -> Work:
        """This thread's part of a call that touches no data."""
        return _call_cost(self.grid.chip, op.name, self.role, tile_bytes, direct)

    def configure(self, key: str, value: object) -> None:
        self.settings[key] = Setting(value, self.site)

    def setting(self, key: str) -> Setting:
        return self.settings.get(key) or Setting(None, None)

    def lacks(self, key: str, value: object, call: str) -> Violation | None:
        """Complains unless `call` has set `key` to `value`."""
        found, site = self.setting(key)
        if found == value:
            return None
        since = f" after {site}" if site else " first"
        return Violation(rules.MISSING_INIT, f"needs {call}{since}", DST, site)

    def outside_dst(self) -> Violation | None:
        if self.holding:
            return None
        call = "tile_regs_wait" if self.role == PACK else "tile_regs_acquire"
        return Violation(rules.DST_ACCESS, f"uses DST without {call}", DST)

    def unpack(self, cost: Work, pages: Sequence[Region], read: Callable[[], Any]) -> Events:
        """The unpack thread's half of a call.

        A tile has four faces and a source register two banks. So the unpacker can begin a tile
        early, but ends it only once the math thread has come to the same call.
        """
        engine = self.engine
        tiles = yield Work(pages, (), read, cost.cycles, instructions=cost.instructions)
        engine.sources.append(tiles)
        self.handovers += 1
        yield Signal(engine.unpacked)
        yield Wait(engine.taken, self.handovers)

    def take(self) -> Events:
        """The start of the math thread's half. Gives what `unpack` read."""
        self.handovers += 1
        yield Wait(self.engine.unpacked, self.handovers)
        yield Signal(self.engine.taken)
        return self.engine.sources.popleft()

    def closing(self) -> Iterator[Violation]:
        yield from super().closing()
        if self.holding:
            call = "tile_regs_commit" if self.role == MATH else "tile_regs_release"
            message = f"is followed by no {call}"
            yield Violation(rules.DST_PROTOCOL, message, DST, self.site, self.holding)

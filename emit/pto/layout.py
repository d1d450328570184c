"""Recovers a kernel's named buffers in UB from the addresses of its tiles.

A tile that is written starts a buffer, unless it replaces an operand or has a neighbour's name. A
tile that is only read is a view of the buffer that was last written there. Only names depend on
this reading: every tile keeps its address.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from xdsl.dialects import arith, func
from xdsl.ir import Operation, SSAValue

from ...dialects import host
from ...dialects.pto.base import DestinationOp
from ...dialects.pto.kernel import AllocTileOp
from ...dialects.pto.movement import TGatherOp
from ...dialects.pto.types import TileType, constant_of
from ..printer import has_own_name


@dataclass(eq=False)
class Buffer:
    name: str
    start: int
    end: int
    phase: str
    """The phase that first uses it."""
    repeats: bool = False
    """Whether tiles move through it, so that its end is not known."""


@dataclass(frozen=True)
class Place:
    buffer: Buffer
    address: int


class Layout:
    def __init__(self, function: func.FuncOp) -> None:
        self.buffers: list[Buffer] = []
        self.places: dict[Operation, Place] = {}
        """By a tile, or if that moves, by the op that adds a constant to the part that varies."""
        self.writers: dict[AllocTileOp, AllocTileOp] = {}
        """For a tile that is first read, the fixed tile like it through which it was written."""
        self._written: list[tuple[Place, AllocTileOp]] = []
        self._phase = ""
        for op in function.walk():
            if isinstance(op, host.PhaseOp):
                self._phase = op.label.data
            dst = op.dst.owner if isinstance(op, DestinationOp) else None
            tiles = [x.owner for x in op.operands if isinstance(x.owner, AllocTileOp)]
            read = [self._place(x, x.result.name_hint == "tmp", []) for x in tiles if x is not dst]
            if isinstance(dst, AllocTileOp):
                self._place(dst, True, [each for each in read if each])
        tiles = (x for x in self.places if isinstance(x, AllocTileOp))
        self._uses = Counter(self.key(x) for x in tiles for _ in x.result.uses)

    def key(self, tile: AllocTileOp) -> Hashable:
        """Fixed tiles with equal keys can share a declaration."""
        return self.writers.get(tile, tile).result.name_hint, _identity(tile)

    def needs_name(self, tile: AllocTileOp) -> bool:
        """Not if a fixed tile is scratch, or is used once and its buffer's name says enough."""
        name, users = tile.result.name_hint, [use.operation for use in tile.result.uses]
        if not all(isinstance(op, DestinationOp) and not is_mask_gather(op) for op in users):
            return True
        is_written = any(isinstance(op, DestinationOp) and op.dst is tile.result for op in users)
        is_new = is_written and name != self.places[tile].buffer.name
        return name != "tmp" and (is_new or self._uses[self.key(tile)] > 1)

    def _place(self, tile: AllocTileOp, is_written: bool, read: list[Place]) -> Place | None:
        key = tile if _is_bare(tile.addr) else _first_step(tile.addr)
        if key is None:
            return None
        if key not in self.places:
            address = constant_of(tile.addr if isinstance(key, AllocTileOp) else key.rhs) or 0
            buffer = self._buffer(tile, address, is_written, read)
            buffer.repeats |= key is not tile
            self.places[key] = Place(buffer, address)
        if is_written:
            self._written.append((self.places[key], tile))
        return self.places[key]

    def _buffer(self, tile: AllocTileOp, start: int, is_written: bool, read: list[Place]) -> Buffer:
        name, end = tile.result.name_hint or "tile", start + _bytes(tile)
        if name == "tmp":
            found = [x for x in self.buffers if (x.name, x.start) == (name, start)]
        elif is_written:
            found = [x.buffer for x in read if x.address == start and x.buffer.name != "tmp"]
            neighbours = (self._last_write(at, at + 1) for at in (start, start - 1))
            found += (x[0].buffer for x in neighbours if x and x[0].buffer.name == name)
        elif last := self._last_write(start, end):
            place, writer = last
            first = last if place.buffer.start <= start else self._last_write(start, start + 1)
            found = [first[0].buffer] if first else []
            if is_fixed(tile) and is_fixed(writer) and _identity(tile) == _identity(writer):
                self.writers[tile] = writer
        else:
            found = []
        if not is_written:  # A moving tile writes more than its first place.
            found += (x for x in reversed(self.buffers) if x.start <= start <= x.end)
        if not found:
            self.buffers.append(Buffer(name, start, end, self._phase))
            return self.buffers[-1]
        found[0].end = max(found[0].end, end)
        return found[0]

    def _last_write(self, start: int, end: int) -> tuple[Place, AllocTileOp] | None:
        writes = reversed(self._written)
        return next(((x, t) for x, t in writes if start - _bytes(t) < x.address < end), None)


def _bytes(tile: AllocTileOp) -> int:
    return tile.result.type.tile.bytes


def is_fixed(tile: AllocTileOp) -> bool:
    """Whether the tile can be declared anywhere: its address and its shape are constants."""
    return _is_bare(tile.addr) and len(tile.operands) == 1


def is_mask_gather(op: Operation) -> bool:
    """Such a call spells the types of its tiles."""
    return isinstance(op, TGatherOp) and bool(op.mode)


def _identity(tile: AllocTileOp) -> tuple[int | None, TileType]:
    return constant_of(tile.addr), tile.result.type


def fixed_tiles_from(op: Operation | None) -> Iterator[AllocTileOp]:
    """Those from `op` to the next marker, loop or branch, which are declared together."""
    while op and not op.regions and not isinstance(op, host.PhaseOp | host.CommentOp):
        if isinstance(op, AllocTileOp) and is_fixed(op):
            yield op
        op = op.next_op


def _is_bare(value: SSAValue) -> bool:
    """Whether `value` is a constant that has no name yet."""
    return constant_of(value) is not None and not has_own_name(value)


def _first_step(address: SSAValue) -> arith.AddiOp | None:
    """In `slot * 256 + 1024 + 32`, the addition of 1024."""
    step = None
    while isinstance(op := address.owner, arith.AddiOp) and _is_bare(op.rhs):
        step, address = op, op.lhs
    return step

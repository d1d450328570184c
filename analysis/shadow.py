"""What an analysis remembers about each byte of memory."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..interp.memory import Memory, Region

T = TypeVar("T")

_FEW = 64
"""Up to this many cells, a Python set is quicker than NumPy."""


class Cells:
    """An array for each memory, whose cells are as large as the accesses so far allow."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype
        self._arrays: WeakKeyDictionary[Memory, tuple[int, NDArray[Any]]] = WeakKeyDictionary()

    def of(self, region: Region, dividing: int = 0) -> NDArray[Any]:
        """The region's cells, in place. The size of a cell is a divisor of `dividing`."""
        memory, offset, size, steps = region.memory, region.offset, region.size, region.steps
        coarse, array = self._arrays.get(memory) or (max(memory.size, 1), None)
        grain = math.gcd(coarse, offset, size, dividing, *[stride for stride, _ in steps])
        if array is None or grain != coarse:
            old, array = array, np.zeros(memory.size // grain, self._dtype)
            if old is not None:
                used = old.nonzero()[0]
                array.reshape(len(old), -1)[used] = old[used, None]
            self._arrays[memory] = grain, array
        if not steps:
            return array[offset // grain : (offset + size) // grain]
        item = array.itemsize
        shape = (*[count for _, count in steps], size // grain)
        strides = (*[stride // grain * item for stride, _ in steps], item)
        return np.ndarray(shape, array.dtype, array, offset // grain * item, strides)

    def grain(self, memory: Memory) -> int:
        """The bytes in a cell of a memory that has been accessed."""
        return self._arrays[memory][0]


class Written:
    """Which bytes may have been written. All of a read-only memory has."""

    def __init__(self) -> None:
        self._cells = Cells(np.bool_)

    def all(self, region: Region) -> bool:
        return region.memory.read_only or bool(self._cells.of(region).all())

    def any(self, region: Region) -> bool:
        return region.memory.read_only or not region.bytes or bool(self._cells.of(region).any())

    def mark(self, region: Region) -> None:
        self._cells.of(region)[...] = True

    def copy(self, source: Region, target: Region) -> None:
        """Give `target`, which is one or several times as large, the state of `source`."""
        if self.all(source):
            return self.mark(target)
        cells, states = self._laid_over(source, target)
        cells[...] = states
        return None

    def same(self, source: Region, target: Region) -> bool:
        """Whether `copy` would change nothing."""
        if self.all(source):
            return self.all(target)
        return np.array_equal(*self._laid_over(source, target))

    def _laid_over(self, source: Region, target: Region) -> tuple[NDArray[Any], NDArray[Any]]:
        """The cells of `target`, and the states of `source` in their shape."""
        states = self._cells.of(source).reshape(-1).copy()
        grain = self._cells.grain(source.memory)
        cells = self._cells.of(target, grain)
        states = states.repeat(grain // self._cells.grain(target.memory))
        return cells, np.tile(states, cells.size // states.size).reshape(cells.shape)

    def bytes_of(self, memory: Memory) -> NDArray[np.bool_]:
        return self._cells.of(memory.whole()).repeat(self._cells.grain(memory))


class Shadow(Generic[T]):
    """Finds the accesses that a new one conflicts with.

    Each cell holds the number of a state: its last write, and each lane's last read since.
    """

    def __init__(self) -> None:
        self._cells = Cells(np.int32)
        self._states: list[tuple[T | None, dict[Hashable, T]]] = [(None, {})]
        self._last_reads: WeakKeyDictionary[Memory, tuple[Hashable, range]] = WeakKeyDictionary()
        """If a memory's last access was a read, its place and the states of its cells."""
        self._scratch = np.empty(0, np.int32)

    def read(self, region: Region, lane: Hashable, access: T) -> list[T]:
        """Record a read, and give the writes that it must follow."""
        if region.memory.read_only:
            return []
        place = region.offset, region.size, region.steps
        last_place, own = self._last_reads.get(region.memory, (None, range(0)))
        if place != last_place:
            own = self._set_apart(region)
            self._last_reads[region.memory] = place, own
        writes = list[T]()
        for write, reads in self._states[own.start : own.stop]:
            reads[lane] = access
            if write is not None:
                writes.append(write)
        return writes

    def _set_apart(self, region: Region) -> range:
        """Give the region's cells copies of their states, which no other cell shares."""
        cells, states = self._cells.of(region), self._states
        found, first = self._distinct(cells), len(states)
        states += [(states[old][0], states[old][1].copy()) for old in found]
        if len(found) == 1:
            cells[...] = first
        else:
            (table := self._table())[found] = np.arange(first, len(states))
            cells[...] = table.take(cells)
        return range(first, len(states))

    def write(self, region: Region, access: T) -> list[tuple[T, str]]:
        """Record a write, and give the accesses that it must follow, each a "read" or a "write"."""
        cells, earlier = self._cells.of(region), list[tuple[T, str]]()
        self._last_reads.pop(region.memory, None)
        for old in self._distinct(cells):
            write, reads = self._states[old]
            if write is not None:
                earlier.append((write, "write"))
            earlier += [(read, "read") for read in reads.values()]
        cells[...] = len(self._states)
        self._states.append((access, {}))
        return earlier

    def overlaps_itself(self, region: Region) -> bool:
        """Whether the region, which was the last to be written, covers any byte twice."""
        whole = self._cells.of(region.memory.whole())
        return int(np.count_nonzero(whole == len(self._states) - 1)) < self._cells.of(region).size

    def _distinct(self, cells: NDArray[np.int32]) -> list[int]:
        """The states in `cells`, in ascending order."""
        flat = cells.reshape(-1)
        if len(flat) > _FEW:
            flat = np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])
        if len(flat) > _FEW:
            # Of the places that hold one state, the table keeps one.
            places, table = np.arange(len(flat), dtype=np.int32), self._table()
            table[flat] = places
            flat = flat[table.take(flat) == places]
        return sorted(set(flat.tolist()))

    def _table(self) -> NDArray[np.int32]:
        """Scratch space with an entry for each state."""
        if len(self._scratch) < len(self._states):
            self._scratch = np.empty(2 * len(self._states), np.int32)
        return self._scratch

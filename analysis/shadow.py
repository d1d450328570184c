"""Remembers who last touched each byte, to find the accesses that a new one conflicts with."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..interp.memory import Memory, Region

T = TypeVar("T")


class Shadow(Generic[T]):
    """Each byte holds the number of a state: its last write, and each lane's last read since."""

    def __init__(self) -> None:
        self._cells: dict[Memory, NDArray[np.int32]] = {}
        self._states: list[tuple[T | None, dict[Hashable, T]]] = [(None, {})]

    def read(self, region: Region, lane: Hashable, access: T) -> Iterator[T]:
        """Record a read, and give the writes that it must follow."""
        if region.memory.read_only:
            return
        cells = self._select(region)
        runs, lengths = _runs(cells)
        renamed = dict.fromkeys(runs, 0)
        for old in renamed:
            write, reads = self._states[old]
            renamed[old] = self._new_state(write, {**reads, lane: access})
            if write is not None:
                yield write
        if len(renamed) == 1:
            cells[...] = renamed[runs[0]]
        elif renamed:
            cells[...] = np.repeat([renamed[old] for old in runs], lengths).reshape(cells.shape)

    def write(self, region: Region, access: T) -> Iterator[tuple[T, str]]:
        """Record a write, and give the accesses that it must follow, each a "read" or a "write"."""
        cells = self._select(region)
        for old in dict.fromkeys(_runs(cells)[0]):
            write, reads = self._states[old]
            if write is not None:
                yield write, "write"
            for read in reads.values():
                yield read, "read"
        cells[...] = self._new_state(access, {})

    def _new_state(self, write: T | None, reads: dict[Hashable, T]) -> int:
        self._states.append((write, reads))
        return len(self._states) - 1

    def _select(self, region: Region) -> NDArray[np.int32]:
        if (cells := self._cells.get(region.memory)) is None:
            cells = self._cells[region.memory] = np.zeros(region.memory.size, np.int32)
        return region.select(cells)


def _runs(cells: NDArray[np.int32]) -> tuple[list[int], NDArray[np.intp] | int]:
    """The value and length of each run of equal cells."""
    flat = cells.reshape(-1)
    changes = flat[1:] != flat[:-1]
    if not changes.any():
        return flat[:1].tolist(), flat.size
    bounds = np.concatenate(([0], changes.nonzero()[0] + 1, [flat.size]))
    return flat[bounds[:-1]].tolist(), bounds[1:] - bounds[:-1]

"""Finds accesses of two cores to one element, with no barrier on that tensor between them.

A barrier on another tensor does not count: `nisa.core_barrier` holds up only one engine, and NKI
makes the DMAs of its `data` alone wait for it.
"""

from collections.abc import Iterator

import numpy as np

from ..events import Rule, Site, Violation
from ..memory import Array, Memory
from .views import View

CROSS_CORE = Rule(
    "cross-core", "DATA-RACE", "put a nisa.core_barrier on the tensor between the two accesses"
)


def _mark(core: int, writes: bool) -> int:
    return 1 << (2 * core + writes)


class Accesses:
    """What the cores have done to one tensor in shared HBM since the last barrier on it."""

    def __init__(self, memory: Memory) -> None:
        self._marks = np.zeros(memory.size, np.uint8)
        """A bit for each core's reads and writes, in the first byte of each element."""
        self._log: list[tuple[int, View, Site]] = []

    def record(self, core: int, writes: bool, view: View, site: Site) -> Iterator[Violation]:
        marks, other = _first_bytes(view, self._marks), 1 - core
        conflicts = _mark(other, True) | (_mark(other, False) if writes else 0)
        if (marks & conflicts).any():
            mark, earlier = self._latest(conflicts, view)
            theirs = "write" if mark == _mark(other, True) else "read"
            message = (
                f"{'writes' if writes else 'reads'} {view.region} with no barrier on that tensor "
                f"after the {theirs} by {earlier}"
            )
            yield Violation(CROSS_CORE, message, view.memory.name, earlier)
        marks |= _mark(core, writes)
        self._log.append((_mark(core, writes), view, site))

    def _latest(self, conflicts: int, view: View) -> tuple[int, Site]:
        touched = np.zeros_like(self._marks)
        _first_bytes(view, touched)[...] = 1
        return next(
            (mark, site)
            for mark, earlier, site in reversed(self._log)
            if mark & conflicts and _first_bytes(earlier, touched).any()
        )


def _first_bytes(view: View, cells: Array) -> Array:
    return view.cells(cells, np.uint8)

"""The values in which the iterations of a loop, or the cores of a launch, differ.

Each iteration or core is a lane. `regularity` finds the values, and this file compares them.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .memory import Memory

Integers = NDArray[np.int64]
"""Lanes lie along the last axis. Each loop inside adds an axis in front."""

LONG_LOOP = 8
"""From this many iterations on, their order hardly changes the time that a loop takes."""


class Place(NamedTuple):
    """The addresses at which one op reaches into a tensor that is not read-only."""

    memory: Memory | None
    """None if it is not known which tensor that is."""
    addresses: Integers
    runs: NDArray[np.bool_]
    """Where the op runs. Elsewhere its address counts as 0."""


@dataclass
class Lanes:
    count: int
    controls: list[Integers] = field(default_factory=list[Integers])
    """Branches, trip counts, and all else that must be equal for lanes to do the same."""
    operands: list[Integers] = field(default_factory=list[Integers])
    untimed: list[Integers] = field(default_factory=list[Integers])
    """The operands that have no bearing on the time that an op takes."""
    places: list[Place] = field(default_factory=list[Place])

    def in_time(self) -> Lanes:
        """Without the values that have no bearing on time."""
        return Lanes(self.count, self.controls, self.operands)

    def in_any_order(self) -> Lanes:
        """Lanes that run the same iterations of long loops, in any order, become equal."""

        def unordered(value: Integers) -> Integers:
            iterations = value.reshape(-1, value.shape[-1])
            return np.sort(iterations, axis=0) if len(iterations) >= LONG_LOOP else value

        return Lanes(self.count, [*map(unordered, self.controls)], [*map(unordered, self.operands)])

    def regular_until(self, first: int, period: int) -> int:
        """The end of the longest stretch of lanes from `first` that is regular with `period`.

        From each lane to the `period`-th next, controls stay equal, and the rest grows evenly.
        """
        end = self.count
        growing = [*self.operands, *self.untimed, *(place.addresses for place in self.places)]
        for values, differences in ((self.controls, 1), (growing, 2)):
            for value in values:
                change = value[..., first:end]
                for _ in range(differences):
                    change = change[..., period:] - change[..., :-period]
                if change.any():
                    breaks = change.reshape(-1, change.shape[-1]).any(axis=0)
                    end = first + differences * period + int(breaks.argmax())
        return end

    def equal_to(self, lane: int, candidates: Integers) -> Integers:
        """The candidates whose controls and operands are those of `lane`."""
        candidates = candidates[(candidates < self.count) & (lane < self.count)]
        values = [*self.controls, *self.operands, *self.untimed]
        for value in sorted(values, key=np.size):
            if not candidates.size:
                break
            equal = value[..., candidates] == value[..., lane, None]
            candidates = candidates[equal.reshape(-1, candidates.size).all(axis=0)]
        return candidates

    def add_shifts(self, lane: int, other: int, shifts: dict[Memory, int]) -> bool:
        """Whether `other` reaches each tensor one fixed distance from where `lane` does.

        The distances go into `shifts`, and must agree with those that it has already.
        """
        for memory, addresses, runs in self.places:
            if memory is None:
                return False
            addresses, runs = np.broadcast_arrays(addresses, runs)
            own, theirs = (min(x, addresses.shape[-1] - 1) for x in (lane, other))
            moves = (addresses[..., theirs] - addresses[..., own])[runs[..., own]]
            if moves.size and (moves != shifts.setdefault(memory, moves.item(0))).any():
                return False
        return True

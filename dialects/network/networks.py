"""Comparator networks as plain data, and the two ways in which they shrink."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

ROWS = 4
"""A wire carries this many keys side by side, which only a `Transpose` mixes."""
REVERSALS = ((), (1, 3), (2, 3))
"""The sets of rows in which a comparator may do the opposite."""


class Compare(NamedTuple):
    greater: int
    lesser: int
    reversed_rows: tuple[int, ...] = ()

    @property
    def wires(self) -> tuple[int, ...]:
        return self.greater, self.lesser

    def on(self, names: Sequence[int]) -> Compare:
        return Compare(names[self.greater], names[self.lesser], self.reversed_rows)


class Transpose(NamedTuple):
    """Exchanges row j of the ith wire with row i of the jth, in each group of four wires."""

    wires: tuple[int, ...]

    def on(self, names: Sequence[int]) -> Transpose:
        return Transpose(tuple(names[wire] for wire in self.wires))


Step = Compare | Transpose


@dataclass(frozen=True)
class Network:
    wires: int
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    """The wire on which each result ends."""
    padding: frozenset[int] = frozenset()
    """The wires that start with a key less than any other."""

    @staticmethod
    def of(wires: int, steps: Iterable[Step], outputs: Iterable[int] | None = None) -> Network:
        return Network(wires, tuple(steps), tuple(range(wires) if outputs is None else outputs))

    @property
    def comparators(self) -> int:
        return sum(isinstance(step, Compare) for step in self.steps)

    def padded(self, wires: Iterable[int]) -> Network:
        return replace(self, padding=self.padding.union(wires))

    def fold_padding(self) -> Network:
        """Drops the comparators that meet padding, whose outcome is known."""
        names, padding, steps = list(range(self.wires)), set(self.padding), list[Step]()
        for step in self.steps:
            renamed = step.on(names)
            if padding.isdisjoint(renamed.wires):
                steps.append(renamed)
            elif isinstance(step, Compare) and not step.reversed_rows:
                if names[step.greater] in padding:
                    names[step.lesser], names[step.greater] = renamed.wires
            elif not padding.issuperset(renamed.wires):
                steps.append(renamed)
                padding.difference_update(renamed.wires)
        return replace(self, steps=tuple(steps), outputs=tuple(names[x] for x in self.outputs))

    def prune(self) -> Network:
        """Drops the steps that cannot reach a result."""
        needed, steps = set(self.outputs), list[Step]()
        for step in reversed(self.steps):
            if not needed.isdisjoint(step.wires):
                steps.append(step)
                needed.update(step.wires)
        return replace(self, steps=tuple(reversed(steps)))

    def simplified(self) -> Network:
        return self.fold_padding().prune()

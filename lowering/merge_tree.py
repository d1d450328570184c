"""The shapes of merge trees: over sorted runs within a core, and over cores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .builder import Scalar, equal


@dataclass(frozen=True)
class Level:
    """One level of a tree: `runs` sorted runs are merged `arity` at a time."""

    runs: int
    length: int
    """How many elements of each run matter."""
    last_length: int
    """The same for the last run, which may be shorter."""
    arity: int
    keep: int

    @property
    def groups(self) -> int:
        """The merges of `arity` runs of full length, which come before the last merge."""
        return (self.runs - 1) // self.arity

    @property
    def last_group(self) -> tuple[int, ...]:
        """The lengths of the runs, from 1 to `arity` of them, that the last merge takes."""
        return (self.length,) * ((self.runs - 1) % self.arity) + (self.last_length,)

    @property
    def above(self) -> Level:
        length = min(self.arity * self.length, self.keep)
        last = min(sum(self.last_group), self.keep)
        return Level(self.groups + 1, length, last, self.arity, self.keep)


def levels(total: int, run: int, arity: int, keep: int) -> Iterator[Level]:
    """The levels that merge `total` elements, in sorted runs of `run`, cut to `keep` at each."""
    full, tail = divmod(total - 1, run)
    level = Level(full + 1, min(run, keep), min(tail + 1, keep), arity, keep)
    while level.runs > 1:
        yield level
        level = level.above


def receives(node: Scalar, distance: Scalar, nodes: int) -> Scalar:
    """Whether, in a binomial tree, `node` merges in the result of `node + distance`."""
    return equal(node % (2 * distance), 0) & (node + distance < nodes)


def parent(node: Scalar) -> Scalar:
    """The node of a binomial tree that `node` sends its result to."""
    return node & (node - 1)

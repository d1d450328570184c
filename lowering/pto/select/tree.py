"""Four-way merge trees over sorted runs that lie back to back in UB.

The tree is the same on every PTO machine. A `Merger` supplies the instructions.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from ....dialects.pto.chips import MERGE_WAYS
from ...builder import Scalar, named


class Run(NamedTuple):
    """`length` sorted items at a byte address."""

    address: Scalar
    length: int


class Merger(Protocol):
    @property
    def item_bytes(self) -> int: ...

    def loop(self, count: Scalar, name: str) -> AbstractContextManager[Scalar]: ...

    def merge(self, dst: Run, lists: Sequence[Run]) -> None:
        """Write the first items of one to four lists, where the earlier list wins a tie."""
        ...

    def merges_groups(self, length: int, groups: int) -> bool:
        """Whether `merge_groups` takes this many fours of runs of this length."""
        ...

    def merge_groups(self, dst: Scalar, src: Scalar, length: int, groups: int) -> None:
        """Merge every four runs, whole, in one call."""
        ...


@dataclass(frozen=True)
class Runs:
    """For each of `rows` rows, `count` runs of `length` items, but `last` in the last."""

    address: Scalar
    rows: int
    count: int
    length: int
    last: int

    @property
    def pitch(self) -> int:
        """The items in a row."""
        return (self.count - 1) * self.length + self.last

    def row(self, row: Scalar, item_bytes: int) -> "Runs":
        return replace(self, address=self.address + row * (self.pitch * item_bytes), rows=1)

    def lists(self, first: int, keep: int, item_bytes: int) -> list[Run]:
        """The runs of the first row from the `first` on, each cut to `keep`."""
        return [
            Run(
                self.address + n * self.length * item_bytes,
                min(keep, self.last if n == self.count - 1 else self.length),
            )
            for n in range(first, self.count)
        ]


class Level(NamedTuple):
    """One level of the tree: `groups` fours of runs in each row, then the `leftover` items."""

    merged: Runs
    groups: int
    leftover: int
    whole: bool
    """Whether one call merges all the groups of a row."""


def plan_level(merger: Merger, runs: Runs, dst: Scalar, keep: int) -> Level:
    size = merger.item_bytes
    groups = (runs.count - (runs.last != runs.length)) // MERGE_WAYS
    leftover = sum(run.length for run in runs.lists(groups * MERGE_WAYS, keep, size))
    # One call for all groups cannot cut its runs, so it pays only while they need no cutting.
    whole = runs.length <= keep and groups > 0 and merger.merges_groups(runs.length, groups)
    cut = min(keep, runs.length)
    length = MERGE_WAYS * cut if whole else min(keep, MERGE_WAYS * cut)
    last = min(keep, leftover) or length
    merged = Runs(dst, runs.rows, groups + bool(leftover), length, last)
    return Level(merged, groups, leftover, whole)


def merge_level(merger: Merger, runs: Runs, dst: Scalar, keep: int) -> Runs:
    """Merge every four runs into one at `dst`, which holds at least their first `keep` items."""
    merged, groups, leftover, whole = plan_level(merger, runs, dst, keep)
    size, length, last = merger.item_bytes, merged.length, merged.last
    if whole and not leftover and merger.merges_groups(runs.length, groups * runs.rows):
        merger.merge_groups(dst, runs.address, runs.length, groups * runs.rows)
        return merged
    with merger.loop(runs.rows, "row") as row:
        source, target = runs.row(row, size), merged.row(row, size).address
        if whole:
            merger.merge_groups(target, source.address, runs.length, groups)
        elif groups:
            with merger.loop(groups, "group") as group:
                first = named(
                    "group_at", source.address + group * (MERGE_WAYS * runs.length * size)
                )
                lists = Runs(first, 1, MERGE_WAYS, runs.length, runs.length).lists(0, keep, size)
                merger.merge(Run(target + group * (length * size), length), lists)
        if leftover:
            lists = source.lists(groups * MERGE_WAYS, keep, size)
            merger.merge(Run(target + groups * length * size, last), lists)
    return merged

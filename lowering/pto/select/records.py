"""Sorting and merging on the hardware's records of a score and an index."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from ....dialects.pto import costs
from ....dialects.pto.chips import MAX_LIST, MAX_REPEAT, MERGE_WAYS, RECORD_BYTES, SORT_BLOCK
from ....dialects.pto.movement import TGatherOp
from ....dialects.pto.sorts import TMrgSortOp, TSort32Op, record_slots
from ....dialects.pto.types import Element
from ...builder import Scalar
from ..builder.storage import View
from ..builder.tiles import DoesNotFit, TileBuilder
from .tree import Run, Runs, merge_level, plan_level

_MOST_LISTS = MERGE_WAYS**2
"""Up to so many runs may be merged by calls that are written out one by one."""


@dataclass(frozen=True)
class Records:
    """The `Merger` of A2/A3 and A5."""

    b: TileBuilder
    score: Element = Element.F32

    @property
    def item_bytes(self) -> int:
        return RECORD_BYTES

    def loop(self, count: Scalar, name: str) -> AbstractContextManager[Scalar]:
        return self.b.loop(count, name)

    def alloc(self, name: str, count: int) -> View:
        return self.b.alloc(name, self.score, 1, count * record_slots(self.score))

    def view(self, name: str, run: Run, filled: Scalar | None = None) -> View:
        """A run as a tile, valid in its first `filled` records."""
        slots = record_slots(self.score)
        tile = View.at(name, self.score, run.address, 1, run.length * slots)
        return tile if filled is None else tile.valid(filled * slots)

    def merge(self, dst: Run, lists: Sequence[Run]) -> None:
        self.merge_tiles(self.view("merged", dst), [self.view("run", run) for run in lists])

    def merge_tiles(self, dst: View, lists: Sequence[View], tmp: Scalar | None = None) -> None:
        """All the records pass through `tmp`, so `dst` may lie over the lists."""
        if len(lists) == 1:
            (only,) = lists
            self.b.copy(dst.shaped(1, only.cols), only)
            return
        counts = [tile.bytes // RECORD_BYTES for tile in lists]
        if max(counts) > MAX_LIST:
            raise DoesNotFit(f"a merge takes lists of up to {MAX_LIST} records, not {max(counts)}")
        with self.b.scope():
            tmp = self.alloc("tmp", sum(counts)).address if tmp is None else tmp
            self.b.vector(TMrgSortOp, dst, *lists, self.view("tmp", Run(tmp, sum(counts))))

    def merges_groups(self, length: int, groups: int) -> bool:
        return length % SORT_BLOCK == 0 and length <= MAX_LIST and groups <= MAX_REPEAT

    def merge_groups(self, dst: Scalar, src: Scalar, length: int, groups: int) -> None:
        count = MERGE_WAYS * length * groups
        merged, runs = self.view("merged", Run(dst, count)), self.view("runs", Run(src, count))
        self.b.vector(TMrgSortOp, merged, runs, length * record_slots(self.score))

    def sort_blocks(self, dst: Scalar, scores: View, indices: View) -> Runs:
        self.b.comment("Sort each block of 32 into records of a score and its index.")
        blocks = self.view("blocks", Run(dst, scores.rows * scores.cols))
        self.b.vector(TSort32Op, blocks, scores.flat, indices.flat.holding(Element.UI32))
        return Runs(dst, scores.rows, scores.cols // SORT_BLOCK, SORT_BLOCK, SORT_BLOCK)

    def sort(
        self, scores: View, indices: View, keep: int, until: int = 1, spare: View | None = None
    ) -> Runs:
        """Each row's first `keep` records, in at most `until` runs. Ties keep their order.

        `spare` has room for all the records, and may hold the scores and indices until then.
        """
        count = scores.rows * scores.cols
        runs = self.sort_blocks(self.alloc("records", count).address, scores, indices)
        if runs.count <= until:
            return runs
        self.b.comment(f"Merge four runs at a time. Only the first {keep} of each can matter.")
        return self.merge_tree(runs, (spare or self.alloc("spare", count)).address, keep, until)

    def merge_tree(self, runs: Runs, spare: Scalar, keep: int, until: int = 1) -> Runs:
        """Merge each row down to at most `until` runs, which hold its first `keep` records.

        Whole levels alternate between the runs' own buffer and `spare`, which is as large. The
        last few runs are merged where they lie, so that some of them can sit a level out.
        """
        while runs.count > until:
            if until == 1 and runs.count <= _MOST_LISTS and not self._level_pays(runs, keep):
                return self._merge_in_place(runs, spare, keep)
            runs, spare = merge_level(self, runs, spare, keep), runs.address
        return runs

    def _level_pays(self, runs: Runs, keep: int) -> bool:
        """Whether a whole level, which takes less code, is no slower than merges in place."""
        merged, groups, leftover, whole = plan_level(self, runs, 0, keep)
        if whole:
            cycles = costs.merge_cycles(groups * MERGE_WAYS * runs.length)
        elif runs.count > MERGE_WAYS:
            cycles = groups * _list_cycles([min(keep, runs.length)] * MERGE_WAYS, keep)
        else:
            return False
        if leftover:
            rest = runs.lists(groups * MERGE_WAYS, keep, RECORD_BYTES)
            cycles += _list_cycles([run.length for run in rest], keep)
        return cycles + _cycles_in_place(merged, keep) <= _cycles_in_place(runs, keep)

    def _merge_in_place(self, runs: Runs, tmp: Scalar, keep: int) -> Runs:
        length = min(keep, runs.pitch)
        merged = Runs(runs.address, runs.rows, 1, length, length)
        with self.loop(runs.rows, "row") as row:
            lists = runs.row(row, RECORD_BYTES).lists(0, keep, RECORD_BYTES)
            *early, (last, _) = huffman_merges(lists, keep)
            result = Run(merged.row(row, RECORD_BYTES).address, length)
            for taken, dst in (*early, (last, result)):
                tiles = [self.view("run", run) for run in taken]
                self.merge_tiles(self.view("merged", dst), tiles, tmp)
        return merged

    def scores(self, dst: View, runs: Runs) -> None:
        """Fill each row of `dst` with the scores at the head of that row's one run."""
        pattern = "P0101" if self.score == Element.F32 else "P0001"
        self._pick(dst, runs, record_slots(self.score), pattern)

    def indices(self, dst: View, runs: Runs) -> None:
        self._pick(dst, runs, record_slots(dst.element), "P1010")

    def _pick(self, dst: View, runs: Runs, slots: int, pattern: str) -> None:
        records = View.at("sorted", dst.element, runs.address, runs.rows, runs.pitch * slots)
        self.b.vector(TGatherOp, dst, records.valid(dst.cols * slots), mode=pattern)


def huffman_merges(lists: list[Run], keep: int) -> Iterator[tuple[list[Run], Run]]:
    """The lists and the result of each merge: the shortest neighbours, so that ties keep order.

    The first takes as few lists as leaves four for every other. Each lands on its first list.
    """
    ways = (len(lists) - 2) % (MERGE_WAYS - 1) + 2
    while len(lists) > 1:
        starts = range(len(lists) - ways + 1)
        total, start = min((sum(run.length for run in lists[n : n + ways]), n) for n in starts)
        merged = Run(lists[start].address, min(keep, total))
        yield lists[start : start + ways], merged
        lists, ways = [*lists[:start], merged, *lists[start + ways :]], MERGE_WAYS


def _list_cycles(lengths: Sequence[int], keep: int) -> float:
    merge = costs.merge_cycles(sum(lengths)) if len(lengths) > 1 else 0
    return merge + costs.copy_cycles(min(keep, sum(lengths)) * RECORD_BYTES)


def _cycles_in_place(runs: Runs, keep: int) -> float:
    merges = huffman_merges(replace(runs, address=0).lists(0, keep, RECORD_BYTES), keep)
    return sum(_list_cycles([run.length for run in taken], keep) for taken, _ in merges)

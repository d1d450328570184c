"""Sorting and merging on the hardware's records of a score and an index."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ....dialects.pto.chips import MAX_LIST, MAX_REPEAT, MERGE_WAYS, RECORD_BYTES, SORT_BLOCK
from ....dialects.pto.movement import TGatherOp
from ....dialects.pto.sorts import TMrgSortOp, TSort32Op, record_slots
from ....dialects.pto.types import Element
from ...builder import Scalar
from ..builder.storage import View
from ..builder.tiles import DoesNotFit, TileBuilder
from .tree import Run, Runs, merge_tree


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

    def merge_tiles(self, dst: View, lists: Sequence[View]) -> None:
        if len(lists) == 1:
            (only,) = lists
            self.b.copy(dst.shaped(1, only.cols), only)
            return
        counts = [tile.bytes // RECORD_BYTES for tile in lists]
        if max(counts) > MAX_LIST:
            raise DoesNotFit(f"a merge takes lists of up to {MAX_LIST} records, not {max(counts)}")
        with self.b.scope():
            self.b.vector(TMrgSortOp, dst, *lists, self.alloc("tmp", sum(counts)))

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
        return merge_tree(self, runs, (spare or self.alloc("spare", count)).address, keep, until)

    def scores(self, dst: View, runs: Runs) -> None:
        """Fill each row of `dst` with the scores at the head of that row's one run."""
        pattern = "P0101" if self.score == Element.F32 else "P0001"
        self._pick(dst, runs, record_slots(self.score), pattern)

    def indices(self, dst: View, runs: Runs) -> None:
        self._pick(dst, runs, record_slots(dst.element), "P1010")

    def _pick(self, dst: View, runs: Runs, slots: int, pattern: str) -> None:
        records = View.at("sorted", dst.element, runs.address, runs.rows, runs.pitch * slots)
        self.b.vector(TGatherOp, dst, records.valid(dst.cols * slots), mode=pattern)

"""The two tuned ways from a chunk of values to its best records."""

from collections.abc import Generator
from contextlib import contextmanager

from ...dialects.pto.arithmetic import TAddsOp, TMulsOp, TRowExpandAddOp, TRowMaxOp
from ...dialects.pto.chips import MAX_TILE_ROWS, SORT_BLOCK
from ...dialects.pto.types import Element
from ..builder import Scalar
from ..chunks import round_up
from .kernel import INF, Misfit
from .keys import Keys
from .ports import Inbox
from .records import Records
from .selection import Cut, Selection
from .storage import View
from .tree import Runs


def load_scores(
    inbox: Inbox, keys: Keys, scores: View, row: Scalar, col: Scalar, turn: Scalar = 0
) -> None:
    """Fill `scores` from a chunk. Padding has the least score and the last place, so it loses."""
    k = inbox.k
    with inbox.receive(row, col, keys.pad, turn) as values:
        k.copy(scores, values)
    keys.encode(k, scores)
    if not keys.pad_ranks_last:
        k.pad(scores, inbox.available(col), -INF)


class WholeChunks:
    """Sorts every block of 32, then merges, cutting the runs to k as soon as they are longer."""

    def __init__(self, records: Records, cut: Cut, selection: Selection) -> None:
        self.records, self.cut, self.keys = records, cut, selection.keys
        self.lanes = records.k.ramp("lanes", cut.batch, cut.chunk)
        self.inbox = Inbox(records.k, selection.x, cut.batch, cut.chunk)

    @contextmanager
    def runs(self, row: Scalar, col: Scalar, turn: Scalar, until: int) -> Generator[Runs]:
        k, cut = self.records.k, self.cut
        spare = self.records.alloc("scores", cut.batch * cut.chunk)
        scores, indices = spare.shaped(cut.batch, cut.chunk), self.lanes
        load_scores(self.inbox, self.keys, scores, row, col)
        if cut.chunks > 1:
            indices = scores.moved(scores.bytes).holding(Element.I32, "indices")
            k.vector(TAddsOp, indices.flat, self.lanes.flat, col)
        yield self.records.sort(scores, indices, cut.keep, until, spare)


class PrunedChunks:
    """Sorts only the k groups of neighbours whose maxima are greatest.

    An element of any other group has k elements before it, one in each of those groups.
    """

    def __init__(self, records: Records, cut: Cut, selection: Selection, group: int) -> None:
        groups, rest = divmod(cut.chunk, group)
        if rest or groups % SORT_BLOCK or not cut.keep <= groups <= MAX_TILE_ROWS:
            raise Misfit(f"a chunk is a multiple of 32 groups, from {cut.keep} to {MAX_TILE_ROWS}")
        self.records, self.cut, self.keys = records, cut, selection.keys
        self.group, self.groups = group, groups
        self.numbers = records.k.ramp("numbers", 1, groups)
        self.lanes = records.k.ramp("lanes", cut.keep, group)
        self.inbox = Inbox(records.k, selection.x, 1, cut.chunk)

    @contextmanager
    def runs(self, row: Scalar, col: Scalar, turn: Scalar, until: int) -> Generator[Runs]:
        k, cut = self.records.k, self.cut
        spare = self.records.alloc("candidates", cut.keep * self.group)
        candidates = spare.shaped(1, cut.keep * self.group)
        indices = candidates.moved(candidates.bytes).holding(Element.I32, "indices")
        with k.scope():
            scores = k.alloc("scores", Element.F32, 1, cut.chunk)
            load_scores(self.inbox, self.keys, scores, row, col)
            starts = self._best_groups(scores.shaped(self.groups, self.group))
            k.broadcast(TRowExpandAddOp, self.lanes, starts, indices.shaped(cut.keep, self.group))
            k.gather(candidates, scores, indices)
        if cut.chunks > 1:
            k.update(TAddsOp, indices, col)
        yield self.records.sort(candidates, indices, cut.keep, until, spare)

    def _best_groups(self, scores: View) -> View:
        """A column of the places where the best groups start, in the order of the row.

        That order keeps the second sort stable, and the padding last.
        """
        records, k, keep = self.records, self.records.k, self.cut.keep
        starts = k.alloc("starts", Element.I32, 1, keep)
        with k.scope():
            maxima = k.reduce("maxima", TRowMaxOp, scores).flat
            records.indices(starts, records.sort(maxima, self.numbers, keep))
        with k.scope():
            blocks = k.alloc("order", Element.F32, 1, round_up(keep, SORT_BLOCK))
            order = blocks.shaped(1, keep)
            k.copy(order, starts)
            k.update(TMulsOp, order, -1.0)
            k.pad(blocks, keep, -INF)
            records.scores(order, records.sort(blocks, self.numbers.shaped(1, blocks.cols), keep))
            k.update(TMulsOp, order, -float(self.group))
            k.copy(starts, order)
        return starts.column

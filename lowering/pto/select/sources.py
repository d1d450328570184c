"""The two tuned ways from a chunk of values to its best records."""

from collections.abc import Generator
from contextlib import contextmanager

from ....dialects.pto.arithmetic import TAddsOp, TMaxOp, TMulsOp, TRowExpandAddOp, TRowMaxOp
from ....dialects.pto.chips import MAX_TILE_ROWS, SORT_BLOCK
from ....dialects.pto.movement import TColExpandOp
from ....dialects.pto.types import Element
from ...builder import Scalar
from ...chunks import round_up
from ..builder.ports import Inbox
from ..builder.storage import View, whole_blocks
from ..builder.tiles import INF, DoesNotFit
from ..keys import Keys
from .records import Records
from .selection import Cut, Selection
from .tree import Runs


def load_scores(
    inbox: Inbox, keys: Keys, scores: View, row: Scalar, col: Scalar, turn: Scalar = 0
) -> None:
    """Fill `scores` from a chunk. Padding has the least score and the last place, so it loses."""
    b = inbox.b
    with inbox.receive(row, col, keys.pad, turn) as values:
        b.copy(scores, values)
    keys.encode(b, scores)
    if not keys.pad_ranks_last:
        b.pad(scores, inbox.available(col), -INF)


class WholeChunks:
    """Sorts every block of 32, then merges, cutting the runs to k as soon as they are longer."""

    def __init__(self, records: Records, cut: Cut, selection: Selection) -> None:
        self.records, self.cut, self.keys = records, cut, selection.keys
        self.lanes = records.b.ramp("lanes", cut.batch, cut.chunk)
        self.inbox = Inbox(records.b, selection.x, cut.batch, cut.chunk)

    @contextmanager
    def runs(self, row: Scalar, col: Scalar, turn: Scalar, until: int) -> Generator[Runs]:
        b, cut = self.records.b, self.cut
        spare = self.records.alloc("scores", cut.batch * cut.chunk)
        scores, indices = spare.shaped(cut.batch, cut.chunk), self.lanes
        load_scores(self.inbox, self.keys, scores, row, col)
        if cut.chunks > 1:
            indices = scores.moved(scores.bytes).holding(Element.I32, "indices")
            b.vector(TAddsOp, indices.flat, self.lanes.flat, col)
        yield self.records.sort(scores, indices, cut.keep, until, spare)


class PrunedChunks:
    """Sorts only the k groups whose maxima are greatest.

    An element of any other group has k elements before it, one in each of those groups. A stable
    order needs groups of neighbours. Otherwise a group is a column of the chunk seen as `group`
    rows, whose maxima are elementwise and far cheaper.
    """

    def __init__(self, records: Records, cut: Cut, selection: Selection, group: int) -> None:
        b, (groups, rest) = records.b, divmod(cut.chunk, group)
        if rest or groups % SORT_BLOCK or groups < cut.keep:
            raise DoesNotFit(f"a chunk is a multiple of 32 groups, and at least {cut.keep}")
        self.records, self.cut, self.keys = records, cut, selection.keys
        self.group, self.groups = group, groups
        self.numbers = b.ramp("numbers", 1, groups)
        if not self.keys.stable:
            self.offsets = b.ramp("offsets", 1, group)
            b.update(TMulsOp, self.offsets, groups)
        elif groups <= MAX_TILE_ROWS and group == whole_blocks(group, Element.F32):
            self.offsets = b.ramp("offsets", cut.keep, group)
        else:
            raise DoesNotFit(f"a tile has at most {MAX_TILE_ROWS} groups, of whole blocks")
        self.inbox = Inbox(b, selection.x, 1, cut.chunk)

    @contextmanager
    def runs(self, row: Scalar, col: Scalar, turn: Scalar, until: int) -> Generator[Runs]:
        b, cut, count = self.records.b, self.cut, self.cut.keep * self.group
        spare = self.records.alloc("candidates", count)
        candidates = spare.shaped(1, count)
        indices = candidates.moved(candidates.bytes).holding(Element.I32, "indices")
        with b.scope():
            scores = b.alloc("scores", Element.F32, 1, cut.chunk)
            load_scores(self.inbox, self.keys, scores, row, col)
            (self._neighbours if self.keys.stable else self._columns)(scores, indices)
            b.gather(candidates, scores, indices)
        if cut.chunks > 1:
            b.update(TAddsOp, indices, col)
        yield self.records.sort(candidates, indices, cut.keep, until, spare)

    def _neighbours(self, scores: View, indices: View) -> None:
        b = self.records.b
        maxima = b.reduce("maxima", TRowMaxOp, scores.shaped(self.groups, self.group))
        starts = self._best_groups(maxima.flat, self.group).column
        table = indices.shaped(self.cut.keep, self.group)
        b.broadcast(TRowExpandAddOp, self.offsets, starts, table)

    def _columns(self, scores: View, indices: View) -> None:
        b, size = self.records.b, scores.cols // 4
        quarters = [scores.shaped(1, size, n * size) for n in range(4)]
        maxima = b.derive("maxima", TMaxOp, *quarters[:2])
        for quarter in quarters[2:]:
            b.update(TMaxOp, maxima, quarter)
        while size > self.groups:
            size //= 2
            b.update(TMaxOp, maxima.shaped(1, size), maxima.shaped(1, size, size))
        table = indices.shaped(self.group, self.cut.keep)
        b.vector(TColExpandOp, table, self._best_groups(maxima.shaped(1, size), 1))
        b.broadcast(TRowExpandAddOp, table, self.offsets.column)

    def _best_groups(self, maxima: View, pitch: int) -> View:
        """Where the best groups start, in the order of the row.

        That order keeps the second sort stable, and the padding last.
        """
        records, b, keep = self.records, self.records.b, self.cut.keep
        starts = b.alloc("starts", Element.I32, 1, keep)
        with b.scope():
            records.indices(starts, records.sort(maxima, self.numbers, keep))
        with b.scope():
            blocks = b.alloc("order", Element.F32, 1, round_up(keep, SORT_BLOCK))
            order = blocks.shaped(1, keep)
            b.copy(order, starts)
            b.update(TMulsOp, order, -1.0)
            b.pad(blocks, keep, -INF)
            records.scores(order, records.sort(blocks, self.numbers.shaped(1, blocks.cols), keep))
            b.update(TMulsOp, order, -float(pitch))
            b.copy(starts, order)
        return starts

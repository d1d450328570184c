"""The two tuned ways from a tile of scores to the best records of each of its rows.

A sorter starts to load its ramp when it is made, and does not wait for it. The wait for the first
keys, which are loaded later, covers that.
"""

from collections.abc import Callable
from typing import Protocol

from ....dialects.pto.arithmetic import (
    TAddsOp,
    TMaxOp,
    TMulsOp,
    TRowExpandAddOp,
    TShrsOp,
    TSubOp,
)
from ....dialects.pto.chips import MAX_TILE_ROWS, SORT_BLOCK
from ....dialects.pto.movement import TColExpandOp
from ....dialects.pto.types import Element
from ...builder import Scalar
from ...chunks import ceil_log2, round_up
from ..builder.reductions import REDUCTIONS, reduce_rows
from ..builder.storage import View, whole_blocks
from ..builder.tiles import INF, DoesNotFit, TileBuilder
from .folds import fold_columns
from .records import Records
from .selection import Cut
from .tree import Runs

_LONGEST_RAMP = 1024
_TABLE_COLS = 128
_MANY_ROWS, _ROWS_AT_ONCE = 64, 8


class Sorter(Protocol):
    def sort(self, fill: Callable[[View], None], col: Scalar, until: int) -> Runs:
        """Have `fill` write the scores from column `col` on, and give at most `until` runs."""
        ...


MakeSorter = Callable[[Records, Cut], Sorter]


class WholeSorter:
    """Sorts every block of 32, then merges, cutting the runs to k as soon as they are longer."""

    def __init__(self, records: Records, cut: Cut) -> None:
        self.records, self.cut = records, cut
        # Every core loads the ramp, so a long one is made from a short one.
        is_long = cut.batch == 1 and cut.chunk > _LONGEST_RAMP and cut.chunk % _TABLE_COLS == 0
        length = max(_TABLE_COLS, cut.chunk // _TABLE_COLS) if is_long else cut.chunk
        self.lanes = records.b.lanes("lanes", length)

    def sort(self, fill: Callable[[View], None], col: Scalar, until: int) -> Runs:
        b, cut = self.records.b, self.cut
        spare = self.records.alloc("scores", cut.batch * cut.chunk)
        scores = spare.shaped(cut.batch, cut.chunk)
        fill(scores)
        b.phase("sort blocks and merge them")
        b.comment("Give each score its column as its index.")
        indices = self._count(scores.moved(scores.bytes).holding(Element.I32, "indices"), col)
        return self.records.sort(scores, indices, cut.keep, until, spare)

    def _count(self, room: View, col: Scalar) -> View:
        """A tile in which each row counts up from `col`."""
        b, cut = self.records.b, self.cut
        if self.lanes.cols < cut.chunk:
            table = room.shaped(cut.chunk // _TABLE_COLS, _TABLE_COLS)
            b.vector(TColExpandOp, table, self.lanes.shaped(1, _TABLE_COLS))
            with b.scope():
                starts = b.derive("starts", TMulsOp, self.lanes.shaped(1, table.rows), _TABLE_COLS)
                _shift(b, starts, col)
                b.broadcast(TRowExpandAddOp, table, starts.column)
        elif cut.batch > 1:
            _repeat_row(b, room, self.lanes)
            _shift(b, room, col)
        elif cut.chunks > 1:
            b.vector(TAddsOp, room, self.lanes, col)
        else:
            return self.lanes
        return room


def _repeat_row(b: TileBuilder, tile: View, row: View) -> None:
    """Each row has a cost of its own, so many short rows are written several at a time."""
    if tile.rows < _MANY_ROWS or tile.rows % _ROWS_AT_ONCE or tile.cols > SORT_BLOCK:
        b.vector(TColExpandOp, tile, row)
        return
    cols = _ROWS_AT_ONCE * tile.cols
    b.vector(TColExpandOp, tile.shaped(_ROWS_AT_ONCE, tile.cols), row)
    b.vector(
        TColExpandOp, tile.shaped(tile.rows // _ROWS_AT_ONCE - 1, cols, cols), tile.shaped(1, cols)
    )


def _shift(b: TileBuilder, tile: View, amount: Scalar) -> None:
    if not (isinstance(amount, int) and amount == 0):
        b.update(TAddsOp, tile, amount)


class PruningSorter:
    """Sorts only the k groups whose maxima are greatest.

    An element of any other group has k elements before it, one in each of those groups. A stable
    order needs groups of neighbours. Otherwise a group is a column of the chunk seen as `group`
    rows, whose maxima are elementwise and far cheaper.

    Groups are numbered, and candidates placed, through all the rows of a batch.
    """

    def __init__(self, records: Records, cut: Cut, group: int, stable: bool) -> None:
        groups, rest = divmod(cut.chunk, group)
        if group < 4 or group & (group - 1):
            raise DoesNotFit(f"a group is a power of two from 4 up, not {group}")
        if rest or groups % SORT_BLOCK or groups < cut.keep:
            raise DoesNotFit(f"a chunk is a multiple of 32 groups, and at least {cut.keep}")
        if stable and group != whole_blocks(group, Element.F32):
            raise DoesNotFit("a stable order needs groups of at least 8")
        if cut.batch * (groups if stable else group) > MAX_TILE_ROWS:
            raise DoesNotFit(f"a tile has at most {MAX_TILE_ROWS} rows")
        self.records, self.cut, self.stable = records, cut, stable
        self.group, self.groups = group, groups
        self.lanes = records.b.lanes("lanes", cut.batch * max(group, groups))

    def sort(self, fill: Callable[[View], None], col: Scalar, until: int) -> Runs:
        b, cut, count = self.records.b, self.cut, self.cut.keep * self.group
        spare = self.records.alloc("candidates", cut.batch * count)
        candidates = spare.shaped(cut.batch, count)
        indices = candidates.moved(candidates.bytes).holding(Element.I32, "indices")
        with b.scope():
            scores = b.alloc("scores", Element.F32, cut.batch, cut.chunk)
            fill(scores)
            b.phase("choose the groups with the greatest maxima")
            with b.scope():
                (self._neighbours if self.stable else self._columns)(scores, indices)
            b.phase("gather those groups and sort them")
            b.gather(candidates, scores, indices)
        if cut.batch > 1:
            with b.scope():
                starts = b.derive("starts", TMulsOp, self.lanes.shaped(1, cut.batch), -cut.chunk)
                b.broadcast(TRowExpandAddOp, indices, starts.column)
        _shift(b, indices, col)
        return self.records.sort(candidates, indices, cut.keep, until, spare)

    def _neighbours(self, scores: View, places: View) -> None:
        """Group `n` holds the places from `n * group` on."""
        b, batch = self.records.b, self.cut.batch
        b.comment("A group is a stretch of neighbours.")
        maxima = b.alloc("maxima", Element.F32, batch, self.groups)
        groups = scores.shaped(batch * self.groups, self.group)
        reduce_rows(b, REDUCTIONS["max"], maxima, groups, self.group)
        starts = self._best_groups(maxima, self.group)
        table = places.shaped(batch * self.cut.keep, self.group)
        _repeat_row(b, table, self.lanes.shaped(1, self.group))
        b.broadcast(TRowExpandAddOp, table, starts.flat.column)

    def _columns(self, scores: View, places: View) -> None:
        """Member `m` of group `n` of row `r` has the place `n + (r * group + m - r) * groups`."""
        b, batch, keep = self.records.b, self.cut.batch, self.cut.keep
        b.comment("A group is a column of the chunk, seen as several rows.")
        best = self._best_groups(fold_columns(b, TMaxOp, scores, self.groups), 1)
        with b.loop(batch, "row") as row:
            members = places.shaped(self.group, keep, row * (self.group * keep))
            b.vector(TColExpandOp, members, best.shaped(1, keep, row * keep))
        offsets = counted = self.lanes.shaped(1, batch * self.group)
        if batch > 1:
            rows = b.derive("rows", TShrsOp, counted, ceil_log2(self.group))
            offsets = b.derive("offsets", TSubOp, counted, rows)
        offsets = b.derive("offsets", TMulsOp, offsets, self.groups)
        b.broadcast(TRowExpandAddOp, places.shaped(batch * self.group, keep), offsets.column)

    def _best_groups(self, maxima: View, pitch: int) -> View:
        """The numbers of each row's best groups, times `pitch`, in the order of the row.

        That order keeps the second sort stable, and the padding last.
        """
        records, b, batch, keep = self.records, self.records.b, self.cut.batch, self.cut.keep
        best = b.alloc("best_groups", Element.I32, batch, keep)
        with b.scope():
            records.indices(best, records.sort(maxima, self.lanes.shaped(batch, self.groups), keep))
        with b.scope():
            b.comment("Sort the negated numbers of those groups, to restore the order of the row.")
            blocks = b.alloc("order", Element.F32, batch, round_up(keep, SORT_BLOCK))
            b.update(TMulsOp, best, -pitch)
            b.copy(blocks.valid(keep), best)
            b.pad(blocks, keep, -INF)
            runs = records.sort(blocks, self.lanes.shaped(batch, blocks.cols), keep)
            order = blocks.shaped(batch, keep)
            records.scores(order, runs)
            b.update(TMulsOp, order, -1.0)
            b.copy(best, order)
        return best

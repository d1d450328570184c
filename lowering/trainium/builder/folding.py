"""Rows that are spread over several partitions each, so that few rows still fill a tile.

With 2 rows of 11 elements and 3 folds, a tile holds:

```text
partition 0 | row 0:  0  1  2 | 3  4 |
partition 1 | row 1:  0  1  2 | 3  4 |       Each fold owns 11 // 3 columns. The last two columns
partition 2 | row 0:  3  4  5 | 6  7 |       are what is left over. They belong to the last fold,
partition 3 | row 1:  3  4  5 | 6  7 |       and the others merely repeat their neighbours there.
partition 4 | row 0:  6  7  8   9 10 |
partition 5 | row 1:  6  7  8   9 10 |
```

So one DMA loads a tile, and nothing in it is unwritten or lies outside its row.
"""

import math
from collections.abc import Iterator

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Attribute

from ....dialects.nisa.chip import PARTITIONS
from ....dialects.nisa.tensors import Alu, ui16
from ...builder import Scalar
from ...chunks import ceil_div
from .instructions import NkiBuilder
from .tiling import Matrix, dealt_runs, runs, tiles
from .views import View

IDENTITY = {Alu.ADD: 0.0, Alu.MAXIMUM: -math.inf, Alu.MINIMUM: math.inf}


def folded_width(width: int, folds: int) -> int:
    return width // folds + width % folds


def best_folds(rows: int, width: int) -> int:
    """The folds that give the narrowest tile."""
    most = min(width, PARTITIONS // rows)
    return min(range(most // 2 + 1, most + 1), key=lambda folds: folded_width(width, folds))


def quotient(nki: NkiBuilder, name: str, numbers: View, divisor: int) -> View:
    """`numbers // divisor` for small whole numbers, through the rounding of a cast."""
    centred = (Alu.SUBTRACT, (divisor - 1) / 2), (Alu.MULTIPLY, 1 / divisor)
    return nki.copy(name, nki.map(name, numbers, *centred, dtype=i32), f32)


def across(nki: NkiBuilder, name: str, op: Alu, column: View, members: View) -> View:
    """Reduces, for each partition p, the column's elements q for which `members[p, q]` is set.

    A matmul would spread one row's infinity or NaN to all rows, so this transposes instead.
    """
    everything = nki.transpose("all_partitions", column.repeated(column.partitions))
    chosen = nki.like(members, "of_this_row", f32)
    nki.select(chosen, members, everything, IDENTITY[op])
    return nki.reduce(name, op, chosen)


class Folding:
    """A tile's rows and their folds. It makes its masks when they are first needed."""

    def __init__(self, nki: NkiBuilder, rows: int, folds: int) -> None:
        self.nki, self.rows, self.folds = nki, rows, folds
        self.partitions = rows * folds
        self._made: dict[str, View] = {}

    def prepare(self, reduces: bool, scans: bool = False) -> None:
        """Makes now what a loop will need, since tiles that it makes end with it."""
        self.row()
        if self.folds > 1 and (reduces or scans):
            self._is_spare()
            self.same_row(ui16)
        if self.folds > 1 and scans:
            self._earlier_folds()

    def fold(self) -> View:
        """A column with the number of each partition's fold."""
        if "fold" not in self._made:
            partition = self._made["partition"] = self.nki.ramp("partition", self.partitions)
            self._made["fold"] = quotient(self.nki, "fold", partition, self.rows)
        return self._made["fold"]

    def row(self) -> View:
        """A column with the number of each partition's row in the tile."""
        if "row" not in self._made:
            if self.folds == 1:
                self._made["row"] = self.nki.ramp("row", self.rows)
            else:
                fold, partition = self.fold(), self._made["partition"]
                steps = (Alu.MULTIPLY, -self.rows), (Alu.ADD, partition)
                self._made["row"] = self.nki.map("row", fold, *steps)
        return self._made["row"]

    def same_row(self, dtype: Attribute) -> View:
        """A square mask of the pairs of partitions that hold one row."""
        if (name := f"same_row_{dtype}") not in self._made:
            rows = self.nki.sbuf("row_of", self.partitions, self.partitions, f32)
            self.nki.iota(rows, [(0, self.folds), (1, self.rows)])
            self._made[name] = self.nki.map("same_row", rows, (Alu.EQUAL, self.row()), dtype=dtype)
        return self._made[name]

    def _earlier_folds(self) -> View:
        if "earlier" not in self._made:
            folds = self.nki.sbuf("fold_of", self.partitions, self.partitions, f32)
            self.nki.iota(folds, [(1, self.folds), (0, self.rows)])
            mask = self._made["earlier"] = self.nki.like(folds, "earlier_folds", ui16)
            before = (Alu.LESS, self.fold())
            self.nki.scalar_tensor_tensor(mask, folds, before, Alu.MULTIPLY, self.same_row(ui16))
        return self._made["earlier"]

    def _is_spare(self) -> View:
        if "spare" not in self._made:
            is_early = (Alu.LESS, self.folds - 1)
            self._made["spare"] = self.nki.map("is_spare", self.fold(), is_early, dtype=ui16)
        return self._made["spare"]

    def load(
        self, name: str, matrix: Matrix, first: Scalar, start: Scalar, width: int, run: int = 1
    ) -> View:
        """`width` columns of each row from column `start` on, where a column is `run` elements.

        A single column goes to every fold.
        """
        step, columns = width // self.folds, 1 if width == 1 else self._columns(width)
        tile = self.nki.sbuf(name, self.partitions, columns * run, matrix.dtype)
        pattern = (step * run, self.folds), (matrix.pitch, self.rows), (1, tile.width)
        self.nki.dma(tile, matrix.data.at(first * matrix.pitch + start * run, *pattern))
        return tile

    def replicate(self, name: str, matrix: Matrix, first: Scalar) -> View:
        """Loads a whole row into each of its folds."""
        return self.load(name, matrix, first, 0, 1, matrix.width)

    def store(
        self, matrix: Matrix, first: Scalar, start: Scalar, width: int, tile: View, run: int = 1
    ) -> None:
        step, rest = (count * run for count in divmod(width, self.folds))
        if step:
            pattern = (step, self.folds), (matrix.pitch, self.rows), (1, step)
            place = matrix.data.at(first * matrix.pitch + start * run, *pattern)
            self.nki.dma(place, tile.columns(0, step))
        if rest:
            place = matrix.block(first, self.rows, (start + width) * run - rest, rest)
            last_fold = tile.columns(step, rest).rows(self.partitions - self.rows, self.rows)
            self.nki.dma(place, last_fold)

    def iota(self, start: Scalar, width: int) -> View:
        """Each element's column in its row."""
        tile = self.nki.sbuf("column", self.partitions, self._columns(width), f32)
        self.nki.iota(tile, [(1, tile.width)], start)
        if self.folds > 1:
            starts = self.nki.map("fold_start", self.fold(), (Alu.MULTIPLY, width // self.folds))
            self.nki.tensor_scalar(tile, tile, (Alu.ADD, starts))
        return tile

    def mask(self, tile: View, width: int, value: float) -> None:
        """Overwrites the repeated elements of a tile of floats."""
        step, rest = divmod(width, self.folds)
        if rest:
            self.nki.fill_where(tile.columns(step, rest), value, self._is_spare().repeated(rest))

    def over_folds(self, name: str, op: Alu, column: View) -> View:
        """Reduces a column over the folds of each row, and gives all of them the result."""
        return across(self.nki, name, op, column, self.same_row(ui16)) if self.folds > 1 else column

    def before_fold(self, name: str, column: View) -> View:
        """The sum of a column over the earlier folds of each row."""
        return across(self.nki, name, Alu.ADD, column, self._earlier_folds())

    def _columns(self, width: int) -> int:
        return folded_width(width, self.folds)


def folded_tiles(
    nki: NkiBuilder, rows: int, width: int, columns: int, most_rows: int = PARTITIONS
) -> Iterator[tuple[Folding, Scalar, Scalar, int]]:
    """Builds the caller's body for tiles of about `columns` columns that cover a matrix.

    It yields a tile's folding, its first row, and the start and the length of its part of a row.
    """
    capacity = max(1, min(PARTITIONS * columns // width, PARTITIONS, most_rows))
    shared = rows < nki.team and width >= 2 * PARTITIONS
    count = ceil_div(width, PARTITIONS * columns * (nki.team if shared else 1))
    piece = ceil_div(width, count * (nki.team if shared else 1))
    for first, size in [(0, rows)] if shared else tiles(nki, rows, "row", capacity):
        for start, span in (dealt_runs if shared else runs)(nki, width, piece, "column"):
            yield Folding(nki, size, best_folds(size, span)), first, start, span

"""The lengths of rows, or their horizons, on the scalar pipe.

What lies past a length is padded, just as what lies past a ragged width. Padding loses every tie
even in an order that is not stable, so the places that are left over come last in the results.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from ....dialects.pto.sync import Pipe, SetFlagOp, WaitFlagOp
from ....dialects.pto.types import Element
from ...builder import Scalar, named
from ...chunks import ceil_div
from ..builder.storage import Matrix, View, Window
from ..builder.tiles import INF, TileBuilder


class Horizon(NamedTuple):
    """A matrix of one row, which says how far into each row of `width` the winners can lie."""

    matrix: Matrix
    width: int
    ends_rows: bool = False
    """Whether these are lengths: what lies past them is no key, and may be anything."""
    scale: tuple[int, int] = (1, 1)
    """With `(n, m)`, it serves other rows, which have `m` columns for each `n` that are begun."""


@dataclass(frozen=True)
class Lengths:
    """`tile` has a number for each row from `first` on. Any i32 is clamped to 0…`width`."""

    b: TileBuilder
    tile: View
    width: int
    first: Scalar = 0
    scale: tuple[int, int] = (1, 1)
    """As in `Horizon`."""

    @staticmethod
    def load(b: TileBuilder, horizon: Horizon, parts: int | None) -> Lengths:
        """Start to load those of this core's share of `parts` items a row, or else all."""
        matrix = horizon.matrix
        first, count, most = 0, matrix.cols, matrix.cols
        if parts:
            start, items = b.portion(matrix.cols * parts, b.cores, b.core)
            first = start // parts
            count, most = (start + items - 1) // parts - first + 1, ceil_div(most, b.cores) + 1
        tile = b.alloc("lengths", Element.I32, 1, most)
        b.load(tile.valid(count), Window(matrix, 0, first))
        b.flag(SetFlagOp, Pipe.MTE2, Pipe.S, 0)
        return Lengths(b, tile, horizon.width, first, horizon.scale)

    def wait(self) -> None:
        """Call this once after `load`, before the first read."""
        self.b.flag(WaitFlagOp, Pipe.MTE2, Pipe.S, 0)

    def of(self, row: Scalar, typical: bool = False) -> Scalar:
        """`typical` is as in `TileBuilder.read`."""
        b = self.b
        length = b.read(self.tile, row - self.first, self.width, typical)
        each, gives = self.scale
        length = b.maximum(b.minimum(length, self.width), 0)
        return named("length", (length + (each - 1)) // each * gives)

    def chunks(self, row: Scalar, chunk: int, k: int, typical: bool = False) -> Scalar:
        """How many chunks of a row can hold one of its best `k`."""
        reach = self.b.maximum(self.of(row, typical), k)
        return named("live_chunks", (reach + (chunk - 1)) // chunk)


def unless_past(
    lengths: Lengths | None, row: Scalar, col: Scalar, instead: Callable[[], None]
) -> AbstractContextManager[None]:
    """The body, unless the row ends before `col`."""
    if lengths is None:
        return nullcontext()
    b = lengths.b
    with b.unlikely(b.maximum(col + 1 - lengths.of(row), 0)):
        b.comment("The row ends before this tile.")
        instead()
    return b.otherwise()


@dataclass(frozen=True)
class TileLengths:
    """The lengths within a tile of `rows` rows, whose corner is at `row` and `col`."""

    lengths: Lengths
    row: Scalar
    rows: Scalar
    col: Scalar = 0

    def worth_loading(self, cols: Scalar) -> Scalar:
        """How many of the `cols` columns of a single row to load. A tile needs at least one."""
        b, live = self.lengths.b, self.lengths.of(self.row) - self.col
        return named("live_cols", b.maximum(b.minimum(live, cols), 1))

    def pad(self, cols: Scalar, *pads: tuple[View, float]) -> None:
        """Where a row ends before `cols`, fill its rest in each tile with 0 or an infinity."""
        b = self.lengths.b
        with b.loop(self.rows, "row") as n:
            live = named("live", self.lengths.of(self.row + n) - self.col)
            with b.unlikely(b.maximum(cols - live, 0)):
                b.comment("This row ends within the tile.")
                lines = [(tile.shaped(1, tile.cols, n * tile.cols), value) for tile, value in pads]
                with b.unlikely(b.maximum(1 - live, 0)):
                    for line, value in lines:
                        is_index = line.element == Element.UI32
                        b.fill(*((line.holding(Element.I32), -1) if is_index else (line, value)))
                with b.otherwise():
                    for line, value in lines:
                        b.pad(line, b.maximum(b.minimum(live, cols), 1), value)

    def pad_results(
        self, k: Scalar, largest: bool, values: View | None, indices: View | None
    ) -> None:
        """The places that are left over get the worst value, and the greatest ui32, which is −1."""
        pads = [(values, -INF if largest else INF)] if values else []
        self.pad(k, *pads, *([(indices.holding(Element.UI32), INF)] if indices else []))

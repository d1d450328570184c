"""Row-wise arithmetic on matrices of any width, a chunk at a time."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import NamedTuple

from ....dialects.pto.arithmetic import RowReduceOp, TAddOp, TMaxOp, TRowMaxOp
from ....dialects.pto.types import Element
from ...builder import Scalar, named
from ...chunks import ceil_div
from .ports import Inbox, Outbox
from .program import even_batch
from .storage import Matrix, View, whole_blocks
from .tiles import INF, TileBuilder

_AREA = 2048
"""The elements of a tile. Twenty such tiles fit UB."""


class Tiles(NamedTuple):
    """A batch of rows of f32. `at(col)` gives the chunk from that column, to be read only."""

    width: int
    at: Callable[[Scalar], View]


class Sweep:
    """The tiles in which a phase takes its rows, of which the widest has `width` elements."""

    def __init__(self, b: TileBuilder, rows: int, width: int) -> None:
        self.b, self._rows = b, rows
        self.batch = even_batch(rows, b.cores, _AREA // self.cols(width))

    @staticmethod
    def cols(width: int) -> int:
        return min(whole_blocks(width, Element.BF16), _AREA)

    def inbox(self, matrix: Matrix) -> Inbox:
        return Inbox(self.b, matrix, self.batch, self.cols(matrix.cols))

    def outbox(self, *matrices: Matrix) -> Outbox:
        return Outbox(self.b, list(matrices), self.batch, self.cols(matrices[0].cols))

    @contextmanager
    def rows(self) -> Generator[Scalar]:
        with self.b.share(self._rows, self.batch) as (_, row):
            yield row

    @contextmanager
    def chunks(self, width: int) -> Generator[Scalar]:
        """Loop over the chunks of a row; yield the first column of each."""
        with self.b.loop(ceil_div(width, _AREA), "chunk") as n, self.b.scope():
            yield named("col", n * _AREA)

    def tiles(self, width: int, compute: Callable[[Scalar], View]) -> Tiles:
        """Rows of one chunk are computed now and kept. Longer ones are computed at each use."""
        if width > _AREA:
            return Tiles(width, compute)
        tile = compute(0)

        def kept(_: Scalar) -> View:
            return tile

        return Tiles(width, kept)

    def floats(self, inbox: Inbox, row: Scalar, pad: float) -> Tiles:
        return self.tiles(inbox.matrix.cols, lambda col: inbox.floats(row, col, pad))

    def map(self, tiles: Tiles, function: Callable[[View], View]) -> Tiles:
        return self.tiles(tiles.width, lambda col: function(tiles.at(col)))

    def reduce(self, name: str, op: type[RowReduceOp], tiles: Tiles) -> View:
        """A column with each row's maximum or sum."""
        b, total = self.b, self.b.column(name, self.batch)
        if tiles.width <= _AREA:
            with b.scope():
                return b.reduce(name, op, tiles.at(0), total)
        b.fill(total, -INF if op is TRowMaxOp else 0.0)
        with self.chunks(tiles.width) as col:
            part = b.reduce(name, op, tiles.at(col))
            b.update(TMaxOp if op is TRowMaxOp else TAddOp, total, part)
        return total

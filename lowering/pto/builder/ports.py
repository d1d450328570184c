"""The tiles through which data enters and leaves a core, with the flags that guard them.

An inbox is free again as soon as the vector pipe has copied or converted it, so one slot already
lets the next load overlap a sort. The vendor's kernel alternates two.
"""

from collections.abc import Generator
from contextlib import contextmanager

from ....dialects.pto.sync import Pipe, SetFlagOp, WaitFlagOp
from ...builder import Scalar, named
from .storage import Matrix, View, Window
from .tiles import TileBuilder


class _Port:
    """Slots that one pipe fills and another empties."""

    def __init__(self, b: TileBuilder, filler: Pipe, emptier: Pipe, size: int, slots: int) -> None:
        self.b = b
        self._pipes = filler, emptier
        self._size, self._slots = size, slots
        b.reserve(size * (slots - 1))
        self._first = b.credits(emptier, filler, slots)

    @contextmanager
    def _slot(self, turn: Scalar) -> Generator[tuple[Scalar, Scalar]]:
        """Hold a free slot; yield its offset and its event."""
        filler, emptier = self._pipes
        slot = turn % self._slots if self._slots > 1 else 0
        event = named("event", slot + self._first)
        self.b.flag(WaitFlagOp, emptier, filler, event)
        yield slot * self._size, event
        self.b.flag(SetFlagOp, emptier, filler, event)


class Inbox(_Port):
    """Reads a matrix in tiles of `rows` × `cols`."""

    def __init__(
        self, b: TileBuilder, matrix: Matrix, rows: int, cols: int, slots: int = 1
    ) -> None:
        self.matrix = matrix
        self.cols = cols
        self.tile = b.alloc(f"{matrix.name}_in", matrix.element, rows, cols)
        super().__init__(b, Pipe.MTE2, Pipe.V, self.tile.bytes, slots)

    def available(self, col: Scalar) -> Scalar:
        """How many columns of the tile at `col` the matrix has."""
        return columns_at(self.b, self.matrix, col, self.cols)

    @contextmanager
    def receive(
        self,
        row: Scalar,
        col: Scalar,
        pad: float | None = None,
        turn: Scalar = 0,
        rows: Scalar | None = None,
        cols: Scalar | None = None,
    ) -> Generator[View]:
        """The tile at `row` and `col`, filled up with `pad` where the matrix ends."""
        with self._slot(turn) as (offset, event):
            tile = self.tile.moved(offset)
            loaded = tile.valid(self.available(col) if cols is None else cols, rows)
            self.b.load(loaded, Window(self.matrix, row, col))
            self.b.handshake(Pipe.MTE2, Pipe.V, event)
            if pad is not None:
                self.b.pad(tile, loaded.valid_cols, pad)
            yield loaded if pad is None else tile.valid(tile.cols)


class Outbox(_Port):
    """Writes matrices of one shape in tiles of `rows` × `cols`, cut where the matrices end."""

    def __init__(
        self, b: TileBuilder, matrices: list[Matrix], rows: int, cols: int, slots: int = 1
    ) -> None:
        self.matrices = matrices
        self.cols = cols
        self.tiles = [b.alloc(f"{m.name}_out", m.element, rows, cols) for m in matrices]
        super().__init__(b, Pipe.V, Pipe.MTE3, sum(tile.bytes for tile in self.tiles), slots)

    @contextmanager
    def send(
        self,
        row: Scalar,
        col: Scalar,
        turn: Scalar = 0,
        rows: Scalar | None = None,
        cols: Scalar | None = None,
    ) -> Generator[list[View]]:
        """Yield a tile for each matrix, and store them once the body has filled them."""
        with self._slot(turn) as (offset, event):
            tiles = [tile.moved(offset) for tile in self.tiles]
            yield tiles
            self.b.handshake(Pipe.V, Pipe.MTE3, event)
            for matrix, tile in zip(self.matrices, tiles, strict=True):
                count = columns_at(self.b, matrix, col, self.cols) if cols is None else cols
                self.b.store(Window(matrix, row, col), tile.valid(count, rows))


def columns_at(b: TileBuilder, matrix: Matrix, col: Scalar, cols: int) -> Scalar:
    """The columns of a tile of `cols` that lie in the matrix, where `col` is a multiple of it."""
    if matrix.cols <= cols or matrix.cols % cols == 0:
        return min(matrix.cols, cols)
    return named("cols", b.minimum(matrix.cols - col, cols))


def piece(b: TileBuilder, total: int, size: int, n: Scalar) -> tuple[Scalar, Scalar]:
    """Where tile `n` of a row of tiles starts, and how many of its places are its own to store.

    The first tile is the short one. It reaches into the second, and so needs no padding.
    """
    if total <= size or total % size == 0:
        return n * size, min(total, size)
    end = (n + 1) * size - (-total % size)
    return b.maximum(end - size, 0), b.minimum(end, size)

"""Where data lies, as the builders see it: buffers of global memory, and tiles of UB."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ....dialects.pto.chips import BLOCK_BYTES, REPEAT_BYTES
from ....dialects.pto.types import Element
from ...builder import Scalar
from ...chunks import round_up

BLOCK = BLOCK_BYTES // Element.F32.size
"""The words of a block. Every row of a tile starts on one."""
LANES = REPEAT_BYTES // Element.F32.size
"""The words that one repeat of a vector instruction processes."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """A row-major buffer of global memory."""

    name: str
    element: Element
    rows: int
    cols: int
    repeats: int = 0
    """If not 0, the host supplies the matrix: it counts from 0, with each number so many times."""
    viewed: "Matrix | None" = None
    """The matrix whose buffer this one sees in another shape."""

    @property
    def buffer(self) -> "Matrix":
        return self.viewed or self

    def reshaped(self, rows: int, cols: int) -> "Matrix":
        if (rows, cols) == (self.rows, self.cols):
            return self
        return replace(self, rows=rows, cols=cols, viewed=self.buffer)


def ramp(length: int, repeats: int = 1) -> Matrix:
    """0, 1, 2, ..., or with two repeats 0, 0, 1, 1, ..."""
    return Matrix("ramp", Element.I32, 1, length, repeats)


class Window(NamedTuple):
    """The corner at which a tile is loaded from a matrix, or stored into it."""

    matrix: Matrix
    row: Scalar
    col: Scalar


def whole_blocks(count: int, element: Element) -> int:
    """The least width of a tile that holds `count` elements in a row."""
    return round_up(count, BLOCK_BYTES // element.size)


@dataclass(frozen=True)
class View:
    """A tile of UB. Views cost nothing, and several may see the same bytes."""

    name: str
    element: Element
    address: Scalar
    rows: int
    cols: int
    valid_rows: Scalar
    valid_cols: Scalar
    pad: int = 0
    col_major: bool = False

    @staticmethod
    def at(name: str, element: Element, address: Scalar, rows: int, cols: int) -> "View":
        return View(name, element, address, rows, whole_blocks(cols, element), rows, cols)

    @property
    def bytes(self) -> int:
        return self.rows * self.cols * self.element.size

    @property
    def is_full(self) -> bool:
        sizes = ((self.valid_rows, self.rows), (self.valid_cols, self.cols))
        return all(isinstance(valid, int) and valid == size for valid, size in sizes)

    def valid(self, cols: Scalar, rows: Scalar | None = None) -> "View":
        return replace(self, valid_cols=cols, valid_rows=self.valid_rows if rows is None else rows)

    def shaped(self, rows: int, cols: int, offset: Scalar = 0) -> "View":
        """Other rows and columns, from `offset` elements on."""
        address = self.address + offset * self.element.size
        return View.at(self.name, self.element, address, rows, cols)

    def holding(self, element: Element, name: str | None = None) -> "View":
        """The same bytes, as another type of the same size."""
        return replace(self, element=element, name=name or self.name)

    def moved(self, offset: Scalar) -> "View":
        """The same tile, `offset` bytes on."""
        return replace(self, address=self.address + offset)

    @property
    def flat(self) -> "View":
        """As one row, which is how elementwise ops take it."""
        if self.col_major:
            return self.shaped(1, self.rows).valid(self.valid_rows)
        return self.shaped(1, self.rows * self.cols) if self.is_full else self

    @property
    def column(self) -> "View":
        """One row, as a value for each row of another tile."""
        return replace(
            self, rows=self.cols, cols=1, valid_rows=self.valid_cols, valid_cols=1, col_major=True
        )

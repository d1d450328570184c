"""How the elements of a tensor reach DST.

Cores take the rows in *bands* of 32 or fewer. A *unit* is one tile of DST's worth of a band: if the
band is lower than a tile, several tiles' pieces of it stacked, and all of it transposed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import overload

from xdsl.ir import SSAValue

from .....dialects import ttkernel as tt
from .....dialects.sfpu import Routine, address
from .....dialects.ttkernel import DataFormat
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, minimum, named
from ....chunks import ceil_div
from ...builder.kernel import Buffer, Compute, Mover
from ...sfpu.builder import RoutineBuilder, Vector
from ..selection import Selection
from .dst import OCTETS, Transport, join_halves, transposed_vector


@overload
def row_start(row: int) -> int: ...
@overload
def row_start(row: Scalar) -> Scalar: ...
def row_start(row: Scalar) -> Scalar:
    """Where a row begins in its tile, in elements. The rows of the lower half skip a face."""
    return named("row_start", (row + (row & FACE)) * FACE)


def is_height(height: int) -> bool:
    """Whether bands of so many rows fill a tile evenly."""
    return 0 < height <= TILE and TILE % height == 0


@dataclass(frozen=True)
class Bands:
    rows: int
    height: int

    @property
    def count(self) -> int:
        return ceil_div(self.rows, self.height)

    @property
    def filled(self) -> int:
        """How many rows the fullest band has."""
        return min(self.rows, self.height)

    @property
    def pieces(self) -> int:
        """How many tiles of the tensor have a piece in a unit."""
        return TILE // self.height

    @property
    def planes(self) -> int:
        """How many octets hold different rows. The others hold further pieces of the same rows."""
        return OCTETS if self.height == TILE else min(self.rows, 2)

    @property
    def sheets(self) -> int:
        """How many octets each plane has in a unit."""
        return min(self.pieces, 2)

    def octet(self, plane: int, sheet: int) -> int:
        return plane + 2 * sheet

    @property
    def rotations(self) -> list[int]:
        """The distances between the lanes of an octet that hold the same row."""
        return [distance for distance in (4, 2, 1) if 2 * distance >= self.height]

    def place(self, band: Scalar) -> tuple[Scalar, Scalar]:
        """The row of tiles that holds a band, and the band's first row in it."""
        if self.count == 1 or self.height == TILE:
            return band, 0
        return named("tile_row", band // self.pieces), named(
            "top", band % self.pieces * self.height
        )


@dataclass(frozen=True)
class Staging:
    """How a unit lies in its tile of DST."""

    in_low_halves: bool = False
    """The elements are bf16 that came as `UInt16`, which keeps NaN."""
    interleaved: bool = False
    """The elements came as halves, and joining those has shuffled the positions."""

    def vector(self, octet: int, slot: int) -> int:
        if self.interleaved:
            return octet % 2 * 16 + octet // 2 * 8 + slot % 4 * 2 + slot // 4
        return transposed_vector(octet, slot)

    def position(self, slot: int) -> int:
        """Where the first row of a vector's lanes lies among the 32 positions of its piece."""
        return slot // 4 * 16 + slot % 4 * 2 if self.interleaved else 4 * slot

    def step(self, row: int) -> int:
        """How much further another row of lanes lies."""
        return row // 2 + 8 * (row % 2) if self.interleaved else row

    def steps(self, r: RoutineBuilder) -> Vector:
        """`step`, for each lane."""
        if not self.interleaved:
            return r.shift(r.twice_the_lane, -4)
        low = r.and_(r.constant(8), r.shift(r.twice_the_lane, -1))
        return r.or_(low, r.shift(r.twice_the_lane, -5))

    def load(self, r: RoutineBuilder, at: int) -> Vector:
        """The f32 bits of a vector."""
        return r.shift(r.load(at), 16 * self.in_low_halves)


@cache
def _interleaving() -> Routine:
    r = RoutineBuilder("join_words", "Joins half a tile of f32, whose halves lie side by side.")
    target = r.parameter("half")
    for quarter in range(4):
        starts = [16 * right + 4 * quarter + 2 * row for row in (0, 1) for right in (0, 1)]
        words = [join_halves(r, address(1, start), address(1, start + 1)) for start in starts]
        r.transpose(words)
        for n, word in enumerate(words):
            r.store(word, target.shifted(address(0, 8 * (n // 2) + 2 * quarter + n % 2)))
    return r.finish()


@dataclass(frozen=True)
class Tiles:
    """The way of a tensor's tiles from DRAM into DST."""

    selection: Selection
    bands: Bands
    depth: int = 8
    """How many units wait in L1."""

    @property
    def across(self) -> int:
        return ceil_div(self.selection.width, TILE)

    @property
    def element_bytes(self) -> int:
        return self.selection.element.element_bytes

    @cached_property
    def staging(self) -> Staging:
        if self.element_bytes == 4:
            return Staging(interleaved=Transport.of(self.selection.chip).halved)
        return Staging(in_low_halves=not self.selection.nnan)

    @property
    def pages(self) -> int:
        """How many pages a unit takes, and how many tiles of DST on its way."""
        return 1 + self.staging.interleaved

    @cached_property
    def buffer(self) -> Buffer:
        if self.element_bytes == 4:
            return Transport.of(self.selection.chip).buffer("input", self.depth)
        format = DataFormat.UINT16 if self.staging.in_low_halves else DataFormat.FLOAT16_B
        return Buffer("input", format, self.depth)

    @property
    def is_aligned(self) -> bool:
        """Whether DRAM can deliver a piece to any place in a unit."""
        piece = self.bands.height * FACE * self.element_bytes
        return piece >= self.selection.chip.dram_read_alignment

    @cached_property
    def _detour(self) -> Buffer:
        return Buffer("shifted_rows", self.buffer.format, 1)

    def each_piece(
        self, b: Mover, top: Scalar, to: Scalar, height: int
    ) -> Iterator[tuple[Scalar, Scalar]]:
        """Gives the number of each `height` rows of the unit at `to`, and where to read them to.

        On Blackhole, one row of bf16 can only be read to every second row of a unit. The others go
        next to their places in a spare tile, which is then copied over, shifted by one row.
        """
        size = self.element_bytes
        if self.is_aligned:
            with b.loop(0, TILE // height, name="piece") as piece:
                yield piece, named("start", to + row_start(piece * height) * size)
            return
        odd, spare = named("odd", top % 2), named("spare", b.ask(tt.GetWritePtrOp, self._detour))
        with b.loop(0, TILE, 2, name="pair") as pair:
            yield pair + (1 - odd), named("start", spare + row_start(pair + odd) * size)
        b.emit(tt.NocAsyncReadBarrierOp)
        row = FACE * size
        source = b.on_core(b.core(), spare + odd * row)
        b.read(source, to + (1 - odd) * row, self.buffer.page_bytes - row)
        b.emit(tt.NocAsyncReadBarrierOp)
        with b.loop(0, TILE, 2, name="pair") as pair:
            yield pair + odd, named("start", to + row_start(pair + odd) * size)

    def read(
        self, b: Mover, x: SSAValue, band: Scalar, first: Scalar, stride: int, to: Scalar
    ) -> None:
        """Reads the pieces of tiles `first`, `first + stride`, … One past the end is the last."""
        height, size = self.bands.height, self.element_bytes
        tile_row, top = self.bands.place(band)
        for piece, start in self.each_piece(b, top, to, height):
            column = minimum(first + piece * stride, self.across - 1)
            page = named("page", tile_row * self.across + column)
            if height == TILE:
                b.read_tile(x, page, to)
            elif height == FACE:
                half = FACE * TILE * size
                b.read(b.in_tile(x, page, top * TILE * size), to + piece * half, half)
            else:
                within = row_start(top) * size
                for face in (0, FACE * FACE * size):
                    b.read(b.in_tile(x, page, within + face), start + face, height * FACE * size)

    def load(self, b: Compute, tile: Scalar) -> None:
        with b.consuming(self.buffer, self.pages):
            if not self.staging.interleaved:
                b.transpose(self.buffer, 0, tile)
                return
            for half in (0, 1):
                b.copy(self.buffer, half, tile + 1)
                b.run(_interleaving(), address(0, 16 * half), tile=tile)
        b.transpose_dest(tile)

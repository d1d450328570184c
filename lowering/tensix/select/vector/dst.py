"""Where records lie in DST, and how tiles of them go to L1 and back.

A transposed tile has a row of the tensor in each column. Its 32 vectors form four *octets* of rows,
with eight vectors for each: the even and the odd rows of the upper half, and then of the lower.
Lane `8 * j + i` of a vector is the octet's ith row, at the jth of four positions.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import overload

from .....dialects import ttkernel as tt
from .....dialects.sfpu import Routine, address
from .....dialects.sfpu.base import DST_TILES, TILE_ROWS, TILE_VECTORS
from ....builder import Scalar
from ....chunks import ceil_div
from ...builder.kernel import Buffer, Compute
from ...sfpu.allocation import Place
from ...sfpu.builder import Number, RoutineBuilder, Vector

OCTETS, SLOTS = 4, 8
SPARE_TILE = DST_TILES - 1
SPARE = range(address(SPARE_TILE), address(DST_TILES), 2)
"""Where a routine keeps the values that do not fit the registers."""
DST_TITLE = "The tiles of DST, while it selects:"

WordTiles = Sequence[tuple[int, int]]
"""Tiles of DST, each with the number of its vectors that are in use."""


@overload
def transposed_vector(octet: int, slot: int) -> int: ...
@overload
def transposed_vector(octet: Scalar, slot: Scalar) -> Scalar: ...
def transposed_vector(octet: Scalar, slot: Scalar) -> Scalar:
    """The vector of a transposed tile that holds positions `4 * slot` to `4 * slot + 3`."""
    return slot // 4 * 16 + octet // 2 * 8 + slot % 4 * 2 + octet % 2


def rows_of(octet: int) -> str:
    """Which rows of a tile an octet has, in words."""
    return f"the {('even', 'odd')[octet % 2]} rows of the {('upper', 'lower')[octet // 2]} half"


def run(b: Compute, routine: Routine, tile: Scalar = 0, **offered: Scalar) -> None:
    """Calls a routine with those of the offered arguments that it takes."""
    b.run(routine, *(offered[name] for name in routine.parameters), tile=tile)


@dataclass(frozen=True)
class Area:
    """Records from the start of a tile. Each 32 take `stride` tiles, one for each word."""

    tile: int
    words: int
    stride: int

    def tiles(self, records: int) -> int:
        """How many tiles of DST this many records span."""
        return ceil_div(records, TILE_VECTORS) * self.stride

    def offset(self, record: Scalar) -> Scalar:
        """How far a record's address is from the first one's."""
        return record // TILE_VECTORS * (self.stride * TILE_ROWS) + record % TILE_VECTORS * 2

    def homes(self, first: int, count: int, base: Place | None = None) -> list[tuple[Place, ...]]:
        """The addresses of the words of consecutive records, to which `base` is added."""
        return [
            tuple(
                (base or Place(0)).shifted(address(self.tile + tile * self.stride + word, vector))
                for word in range(self.words)
            )
            for tile, vector in (divmod(n, TILE_VECTORS) for n in range(first, first + count))
        ]

    def word_tiles(self, records: int) -> WordTiles:
        """The tiles that hold the words of the first records."""
        return [
            (self.tile + first // TILE_VECTORS * self.stride + word, min(records - first, 32))
            for first in range(0, records, TILE_VECTORS)
            for word in range(self.words)
        ]


def join_halves(r: RoutineBuilder, low: Number, high: Number) -> Vector:
    """The word of two `UInt16` elements, each of which came into DST below 16 unknown bits."""
    r.set_half(word := r.load(low), "upper", 0)
    return r.or_(word, r.shift(r.load(high), 16))


@cache
def _joining(vectors: int, distance: int) -> Routine:
    r = RoutineBuilder("join_halves", "Joins low halves with the high halves further on.")
    for vector in range(vectors):
        at = address(0, vector)
        r.store(join_halves(r, at, at + distance), at)
    return r.finish()


@cache
def _splitting(vectors: int, distance: int) -> Routine:
    r = RoutineBuilder("split_halves", "Readies words for packing as UInt16 halves.")
    for vector in range(vectors):
        word = r.load(address(0, vector))
        r.store(word, address(0, vector) + distance, "hi16")
        r.store(word, address(0, vector), "lo16")
    return r.finish()


@dataclass(frozen=True)
class Transport:
    """How tiles of words pass through L1. On Wormhole they go as halves of 16 bits.

    Wormhole can unpack 32-bit words straight to DST, but ttsim cannot, so we do without.
    """

    halved: bool
    vectors: int = TILE_VECTORS
    """How many vectors of a tile are in use, at most."""

    @staticmethod
    def of(chip: tt.Chip) -> Transport:
        return Transport(chip.name == "wormhole")

    @property
    def pages(self) -> int:
        """How many pages a tile of words takes. A half-empty tile holds its own high halves."""
        return 2 if self.halved and 2 * self.vectors > TILE_VECTORS else 1

    def _to_high_halves(self, distance: int) -> int:
        """From the address of a word to that of its high half, given a tile that is to spare."""
        return address(distance) if self.pages == 2 else address(0, TILE_VECTORS // 2)

    def buffer(self, name: str, tiles: int) -> Buffer:
        format = tt.DataFormat.UINT16 if self.halved else tt.DataFormat.UINT32
        return Buffer(name, format, tiles * self.pages)

    def load(
        self, b: Compute, source: Buffer, tiles: WordTiles, scratch: int, base: Scalar = 0
    ) -> None:
        """Takes pages into tiles of DST, and overwrites as many from `scratch` on.

        Both count from tile `base`.
        """
        distance = scratch - tiles[0][0]
        for tile, vectors in tiles:
            with b.consuming(source, self.pages):
                b.copy(source, 0, base + tile)
                if self.pages == 2:
                    b.copy(source, 1, base + (tile + distance))
            if self.halved:
                b.run(_joining(vectors, self._to_high_halves(distance)), tile=base + tile)

    def store(self, b: Compute, targets: Sequence[Buffer], tiles: WordTiles, scratch: int) -> None:
        """Packs tiles of DST into each target, which ends the computing in this use of DST."""
        distance = scratch - tiles[0][0]
        if self.halved:
            for tile, vectors in tiles:
                b.run(_splitting(vectors, self._to_high_halves(distance)), tile=tile)
        b.commit()
        for target, (tile, _) in product(targets, tiles):
            with b.producing(target, self.pages):
                b.pack(tile, target, 0)
                if self.pages == 2:
                    b.pack(tile + distance, target, 1)

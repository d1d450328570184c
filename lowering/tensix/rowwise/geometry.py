"""How the rows of a region are shared between cores and lanes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ....dialects import ttkernel as tt
from ....dialects.sfpu.base import TILE_VECTORS
from ....dialects.ttkernel.chips import TILE
from ...chunks import ceil_div

CHUNK = 2
"""The vectors that a core offers its peers at a time. Two share their rows of a tile."""
BLOCKS = 12
"""A search cuts each piece into at most this many blocks of whole tiles, and scans one of them."""
_MOST_PEERS = TILE_VECTORS // CHUNK
_MOST_FOLD = 16
"""Blackhole reads DRAM in lines of 64 bytes, which are two rows of a bf16 face."""


@dataclass(frozen=True)
class Geometry:
    """A group of cores takes 32 rows at a time, and each row is cut into contiguous *pieces*.

    Each core of the group, a *node*, has `fold` pieces of each row. They lie side by side in the
    lanes, so the rows must be few. Nodes pool their sums in one round for each of the `radices`.

    In a selection's launch, a band of `height` rows takes the place of the 32. With `units`, the
    nodes are the selection's units, of which one core takes several in turn.
    """

    chip: tt.Chip
    rows: int
    fold: int = 1
    radices: tuple[int, ...] = ()
    height: int = TILE
    units: int | None = None

    @property
    def split(self) -> int:
        """How many cores a group has."""
        return math.prod(self.radices)

    @property
    def pieces(self) -> int:
        return (self.units or self.split) * self.fold

    @property
    def lane_rows(self) -> int:
        """How many rows of a tile each folded piece takes."""
        return TILE // self.fold

    @property
    def tile_rows(self) -> int:
        return ceil_div(self.rows, TILE)

    @property
    def rounds(self) -> int:
        """How many rows of tiles the busiest group takes."""
        return ceil_div(self.tile_rows, self.chip.cores // self.split)

    @property
    def groups(self) -> int:
        return ceil_div(self.tile_rows, self.rounds)

    def tiles(self, width: int) -> int:
        """The length of a piece, in tiles."""
        return ceil_div(width, TILE * self.pieces)

    def block_tiles(self, width: int) -> int:
        """The length of a block, in tiles."""
        return ceil_div(self.tiles(width), BLOCKS)

    def blocks(self, width: int) -> int:
        """How many blocks a piece has. The last may be short."""
        return ceil_div(self.tiles(width), self.block_tiles(width))

    def variants(self, width: int, folds: bool) -> Iterator[Geometry]:
        """The ways to cut rows of up to `width` columns."""
        across, peers = ceil_div(width, TILE), range(2, _MOST_PEERS + 1)
        rounds = [(), *((a,) for a in peers), *((a, b) for a in peers for b in (a - 1, a) if b > 1)]
        fold = 1
        while fold == 1 or (folds and fold <= min(TILE // self.rows, across, _MOST_FOLD)):
            for radices in rounds:
                if math.prod(radices) <= min(self.chip.cores, ceil_div(across, fold)):
                    yield Geometry(self.chip, self.rows, fold, radices)
            fold *= 2

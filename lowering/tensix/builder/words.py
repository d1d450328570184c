"""How a tile of 32-bit words gets from DST to L1 and back unchanged.

Silicon can unpack such a tile straight to DST. ttsim does so for Blackhole alone, so on Wormhole
everything comes back through SrcA, which holds 16 bits of an integer or 19 of a float.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ....dialects import ttkernel as tt
from ....dialects.ttkernel import DataFormat
from ...builder import Scalar
from ..keys import LOW_HALF
from .calls import TileOps
from .kernel import Buffer
from .tiles import Feed, UnzippingFeed

SPARE = 4
"""Loading or storing tile t of DST may overwrite tile `t + SPARE`, if a kernel has all of DST."""

Place = tuple[Scalar, Buffer, Scalar]
"""A tile of DST, and the buffer and the position, in tiles of words, that it goes to."""


@dataclass(frozen=True)
class Words:
    """Words as `UInt32` tiles, unpacked straight to DST."""

    FORMAT: ClassVar = DataFormat.UINT32
    PAGES: ClassVar[int] = 1
    """How many pages a tile of words takes."""
    USES_SPARES: ClassVar[bool] = False

    def buffer(self, name: str, tiles: int) -> Buffer:
        return Buffer(name, self.FORMAT, tiles * self.PAGES)

    def feed(self, name: str, tiles: int, fold: int = 1) -> Feed:
        """Brings the tiles of a tensor of 32-bit elements."""
        return Feed(self.buffer(name, tiles), fold)

    def load(
        self, ops: TileOps, source: Buffer, index: Scalar, tile: Scalar, transposed: bool = False
    ) -> None:
        (ops.transpose if transposed else ops.copy)(source, index, tile)

    def store(self, ops: TileOps, places: Sequence[Place]) -> None:
        """Ends a visit of DST."""
        for tile, target, index in places:
            ops.pack(tile, target, index)


class Tf32Words(Words):
    """Words that are finite, normal floats of 19 bits, and so survive SrcA as they are."""

    FORMAT: ClassVar = DataFormat.FLOAT32


class HalvedWords(Words):
    """Words as two `UInt16` tiles. The packer reads the high half; the unpacker fills the low."""

    FORMAT: ClassVar = DataFormat.UINT16
    PAGES: ClassVar = 2
    USES_SPARES: ClassVar = True

    def feed(self, name: str, tiles: int, fold: int = 1) -> Feed:
        return UnzippingFeed(self.buffer(name, tiles), fold)

    def load(
        self, ops: TileOps, source: Buffer, index: Scalar, tile: Scalar, transposed: bool = False
    ) -> None:
        super().load(ops, source, 2 * index, tile, transposed)
        super().load(ops, source, 2 * index + 1, tile + SPARE, transposed)
        ops.move_to_pack_half(tile)
        ops.bitwise_and_tile(tile + SPARE, LOW_HALF)
        ops.bitwise_or_binary_tile(tile, tile + SPARE, tile)

    def store(self, ops: TileOps, places: Sequence[Place]) -> None:
        for tile, _, _ in places:
            ops.copy_dest_values(tile, tile + SPARE)
            ops.move_to_pack_half(tile)
        for tile, target, index in places:
            ops.pack(tile + SPARE, target, 2 * index)
            ops.pack(tile, target, 2 * index + 1)


def exact_words(chip: tt.Chip, ttsim: bool) -> Words:
    """The fastest way that keeps every bit and, if asked, runs on ttsim."""
    return HalvedWords() if ttsim and chip.name == "wormhole" else Words()

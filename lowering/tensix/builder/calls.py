"""The calls that a compute kernel makes on tiles of DST, as typed methods."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from ....dialects import ttkernel as tt
from ....dialects.ttkernel import DataFormat, Setting
from ...builder import Scalar

if TYPE_CHECKING:
    from .kernel import Buffer, Routine


class TileOps(ABC):
    """The calls of one visit of DST.

    The elementwise methods have the names of the vendor's calls, and work on raw 32-bit words.
    """

    @abstractmethod
    def copy(self, source: Buffer, page: Scalar, tile: Scalar) -> None: ...

    @abstractmethod
    def transpose(self, source: Buffer, page: Scalar, tile: Scalar) -> None: ...

    @abstractmethod
    def pack(self, tile: Scalar, target: Buffer, page: Scalar = 0) -> None: ...

    @abstractmethod
    def elementwise(
        self, call: type[tt.SfpuOp], *operands: Scalar, **settings: Setting
    ) -> None: ...

    @abstractmethod
    def network(self, call: type[tt.NetworkOp], *operands: Scalar, **mode: Setting) -> None: ...

    @abstractmethod
    def outline(self, routine: Routine, *arguments: Scalar | Buffer) -> None: ...

    @abstractmethod
    def fuse(self) -> None: ...

    @abstractmethod
    def move_to_pack_half(self, tile: Scalar) -> None: ...

    def copy_dest_values(self, source: Scalar, target: Scalar) -> None:
        self.elementwise(tt.SFPU["copy_dest_values"], source, target)

    def fill_tile_int(self, tile: Scalar, word: Scalar) -> None:
        self.elementwise(tt.SFPU["fill_tile_int"], tile, word)

    def add_unary_tile(self, tile: Scalar, float_bits: Scalar) -> None:
        self.elementwise(tt.SFPU["add_unary_tile"], tile, float_bits)

    def unary_max_tile(self, tile: Scalar, float_bits: Scalar) -> None:
        self.elementwise(tt.SFPU["unary_max_tile"], tile, float_bits)

    def isnan_tile(self, tile: Scalar) -> None:
        self.elementwise(tt.SFPU["isnan_tile"], tile)

    def add_unary_tile_int32(self, tile: Scalar, addend: Scalar) -> None:
        self.elementwise(tt.SFPU["add_unary_tile_int32"], tile, addend)

    def bitwise_and_tile(self, tile: Scalar, mask: Scalar) -> None:
        self.elementwise(tt.SFPU["bitwise_and_tile"], tile, mask)

    def bitwise_xor_tile(self, tile: Scalar, mask: Scalar) -> None:
        self.elementwise(tt.SFPU["bitwise_xor_tile"], tile, mask)

    def bitwise_or_binary_tile(self, left: Scalar, right: Scalar, target: Scalar) -> None:
        self.elementwise(tt.SFPU["bitwise_or_binary_tile"], left, right, target)

    def bitwise_xor_binary_tile(self, left: Scalar, right: Scalar, target: Scalar) -> None:
        self.elementwise(tt.SFPU["bitwise_xor_binary_tile"], left, right, target)

    def left_shift_tile(self, tile: Scalar, bits: Scalar) -> None:
        self.elementwise(tt.SFPU["left_shift_tile"], tile, bits)

    def right_shift_tile(self, tile: Scalar, bits: Scalar, *, signed: bool = False) -> None:
        format = DataFormat.INT32 if signed else DataFormat.UINT32
        self.elementwise(tt.SFPU["right_shift_tile"], tile, bits, data_format=format)

    def where_tile(
        self, condition: Scalar, if_true: Scalar, if_false: Scalar, target: Scalar
    ) -> None:
        self.elementwise(tt.SFPU["where_tile"], condition, if_true, if_false, target)

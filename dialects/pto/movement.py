"""Tile ops that move and convert elements. The limits are those that A2/A3 and A5 share."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, opt_prop_def
from xdsl.utils.exceptions import VerifyException

from .base import (
    WORDS,
    DestinationOp,
    VectorOp,
    agree,
    alike,
    apart,
    has_room,
    has_valid,
    holds,
    row_major,
    static_tile,
)
from .kernel import PartitionViewOp
from .types import DYNAMIC, Element, Tile, constant_of, require


class TransferOp(DestinationOp):
    """A copy between a tile and global memory."""

    @property
    def ends(self) -> tuple[SSAValue, SSAValue]:
        """The tile and the partition."""
        raise NotImplementedError

    def verify_(self) -> None:
        super().verify_()
        require(len(self.ins) == 1, f"ins is one operand, not {len(self.ins)}")
        value, partition = self.ends
        tile = static_tile(value)
        if not isinstance(view := partition.owner, PartitionViewOp):
            raise VerifyException(f"expected a view from pto.partition_view, not {partition.type}")
        row_major(tile=tile)
        holds("the tile", tile, [view.result.type.element])
        rows, cols = (constant_of(size) or DYNAMIC for size in (view.rows, view.cols))
        has_valid("the tile", tile, rows, cols)


@irdl_op_definition
class TLoadOp(TransferOp):
    """Copy a partition of global memory into a tile, on `PIPE_MTE2`: `TLOAD`.

    Each row is written in whole blocks of 32 bytes, so the rest of its last block is undefined.

    1. The tile is row-major. It has the partition's element type, and is valid in its shape.

    ```mlir
    pto.tload ins(%w : !pto.partition_tensor_view<?x?xf32>) outs(%t : !tile)
    ```
    """

    name = "pto.tload"

    @property
    def ends(self) -> tuple[SSAValue, SSAValue]:
        return self.dst, self.ins[0]


@irdl_op_definition
class TStoreOp(TransferOp):
    """Copy a tile's valid corner to global memory, on `PIPE_MTE3`: `TSTORE`.

    The constraints are those of `pto.tload`.

    ```mlir
    pto.tstore ins(%t : !tile) outs(%w : !pto.partition_tensor_view<?x?xf32>)
    ```
    """

    name = "pto.tstore"

    @property
    def ends(self) -> tuple[SSAValue, SSAValue]:
        return self.ins[0], self.dst


@irdl_op_definition
class TMovOp(VectorOp):
    """Copy a tile within UB: `TMOV`.

    1. The tiles have the same element type, shape and valid corner, and lie apart.

    ```mlir
    pto.tmov ins(%a : !tile) outs(%b : !tile)
    ```
    """

    name = "pto.tmov"
    FORMS: ClassVar = ("src",)

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        (src,) = tiles
        alike(dst, src=src)
        require((src.rows, src.cols) == (dst.rows, dst.cols), "src and dst must have one shape")
        apart(dst, src=src)


@irdl_op_definition
class TExpandsOp(VectorOp):
    """Fill a tile's valid corner with a scalar: `TEXPANDS`.

    1. The tile is row-major, with elements of 16 or 32 bits.

    ```mlir
    pto.texpands ins(%zero : f32) outs(%t : !tile)
    ```
    """

    name = "pto.texpands"
    FORMS: ClassVar = ("scalar",)

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        row_major(dst=dst)
        holds("dst", dst, WORDS)


@irdl_op_definition
class TColExpandOp(VectorOp):
    """Copy the first row of `src` into every valid row of `dst`: `TCOLEXPAND`.

    1. The tiles are row-major and lie apart, with the same element type and valid width.

    ```mlir
    pto.tcolexpand ins(%row : !row) outs(%t : !rows)
    ```
    """

    name = "pto.tcolexpand"
    FORMS: ClassVar = ("src",)

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        (src,) = tiles
        row_major(dst=dst, src=src)
        holds("src", src, [dst.element])
        has_valid("src", src, src.valid_rows, dst.valid_cols)
        apart(dst, src=src)


@irdl_op_definition
class TFillPadInplaceOp(VectorOp):
    """Fill all of a tile beyond the valid corner of `src` with `dst`'s pad: `TFILLPAD_INPLACE`.

    1. The tiles are the same bytes, row-major, with one shape and one type of 16 or 32 bits.
    2. `dst` is wholly valid, and has a pad that `src` has not.

    ```mlir
    pto.tfillpad_inplace ins(%part : !part) outs(%t : !pto.tile_buf<vec, 1x64xf32, pad=3>)
    ```
    """

    name = "pto.tfillpad_inplace"
    FORMS: ClassVar = ("src",)

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        (src,) = tiles
        row_major(dst=dst, src=src)
        holds("dst", dst, WORDS)
        same = src[:3] == dst[:3] and agree(src.address, dst.address)
        require(same, "src and dst must have one element type, shape and address")
        has_valid("dst", dst, dst.rows, dst.cols)
        require(dst.pad not in (0, src.pad), "dst must have a pad, and another than src")


CONVERSIONS = frozenset(
    pair
    for other in (Element.F16, Element.BF16, Element.I32)
    for pair in ((Element.F32, other), (other, Element.F32))
)


@irdl_op_definition
class TCvtOp(VectorOp):
    """Convert elements, rounding to even: `TCVT` with `CAST_RINT` and `SaturationMode::OFF`.

    Saturation is on by default on the device, and would turn infinities into numbers.

    1. One side is f32, and the other f16, bf16 or i32.
    2. The tiles are row-major and lie apart, with the same valid corner.

    ```mlir
    pto.tcvt ins(%a : !pto.tile_buf<vec, 1x64xbf16>) outs(%b : !pto.tile_buf<vec, 1x64xf32>)
    ```
    """

    name = "pto.tcvt"
    FORMS: ClassVar = ("src",)

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        (src,) = tiles
        row_major(dst=dst, src=src)
        pair = (src.element, dst.element)
        require(pair in CONVERSIONS, f"there is no conversion from {' to '.join(pair)}")
        has_valid("src", src, *dst.valid)
        apart(dst, src=src)


MASK_PATTERNS = {
    "P0101": (0, 2),
    "P1010": (1, 2),
    "P0001": (0, 4),
    "P0010": (1, 4),
    "P0100": (2, 4),
    "P1000": (3, 4),
    "P1111": (0, 1),
}
"""The first element that each pattern keeps, and the step to the next."""


@irdl_op_definition
class TGatherOp(VectorOp):
    """Pick elements of `src`, by a pattern or by index: `TGATHER`.

    With `maskPattern`, it keeps one element of each pair (`P0101`, `P1010`) or of each four
    (`P0001` to `P1000`) of every valid row, and packs them. That splits records into scores and
    indices. With `ins(src, indices, tmp)`, `dst[i, j]` is element `indices[i, j]` of `src`.

    1. The tiles are row-major, and `dst` lies apart from the others.
    2. By pattern: elements have one size, and those kept fill `dst`'s valid rows to the end.
    3. By index: `src` and `dst` hold the same 32-bit type. `indices` and `tmp` hold i32, and are
       valid as `dst` is. Each index is within `src`.

    ```mlir
    pto.tgather ins(%records : !records) outs(%scores : !tile) {maskPattern = "P0101"}
    ```
    """

    name = "pto.tgather"
    FORMS: ClassVar = ("src", "src indices tmp")
    MODE: ClassVar = ("maskPattern", MASK_PATTERNS)

    pattern = opt_prop_def(StringAttr, prop_name="maskPattern")

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        named = dict(zip(self.form, tiles, strict=True))
        row_major(dst=dst, **named)
        apart(dst, **named)
        src = named.pop("src")
        require(bool(named) != bool(self.mode), "a gather takes either indices or a maskPattern")
        if self.mode is None:
            holds("dst", dst, (Element.F32, Element.I32, Element.UI32))
            holds("src", src, [dst.element])
            for name, tile in named.items():
                holds(name, tile, [Element.I32])
                has_valid(name, tile, *dst.valid)
        else:
            holds("dst", dst, [kind for kind in WORDS if kind.size == src.element.size])
            has_valid("dst", dst, dst.valid_rows, dst.cols)
            has_valid("src", src, dst.valid_rows, dst.cols * MASK_PATTERNS[self.mode][1])


TRANSPOSE_BLOCK = 16


@irdl_op_definition
class TTransOp(VectorOp):
    """Transpose the valid corner of a tile: `TTRANS`.

    1. The tiles are row-major and lie apart, with the same elements of 16 or 32 bits.
    2. `dst`'s valid corner mirrors `src`'s.
    3. `tmp` has room for `src`, with its rows rounded up to 16.

    ```mlir
    pto.ttrans ins(%a, %tmp : !rows, !rows) outs(%b : !rows)
    ```
    """

    name = "pto.ttrans"
    FORMS: ClassVar = ("src tmp",)

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        src, tmp = tiles
        row_major(dst=dst, src=src)
        holds("dst", dst, WORDS)
        holds("src", src, [dst.element])
        has_valid("dst", dst, src.valid_cols, src.valid_rows)
        has_room("tmp", tmp, src._replace(rows=src.rows + -src.rows % TRANSPOSE_BLOCK).bytes)
        apart(dst, src=src, tmp=tmp)
        apart(tmp, src=src)

"""The Tensor engine's instructions, which are how data crosses partitions without a DMA."""

from xdsl.dialects.builtin import BoolAttr, MemRefType, f32
from xdsl.irdl import IRDLOperation, ParsePropInAttrDict, irdl_op_definition, operand_def, prop_def

from .compute import PLAIN
from .tensors import PSUM, Tensor, require, tiles


def _check_result(dst: Tensor, partitions: int, width: int) -> None:
    require(dst.space == PSUM, "the result is in PSUM")
    require(
        (dst.partitions, dst.width) == (partitions, width),
        f"the result is {partitions}x{width}, got {dst.partitions}x{dst.width}",
    )


@irdl_op_definition
class MatmulOp(IRDLOperation):
    """Computes `stationary.T @ moving` in f32, and adds it to `dst` if `accumulate` is set.

    It is `nisa.nc_matmul(dst, stationary, moving, accumulate=)`. The sum runs over the partitions.
    0 times an infinity is NaN, as in any product.

    1. The operands hold floats, and either both or neither are f32.
    2. `dst` is f32 in PSUM, with a partition for each column of `stationary`, as wide as `moving`.

    ```mlir
    nisa.nc_matmul %sums, %best, %tile : memref<8x64xf32, #nisa.psum>, !best, !tile
    ```
    """

    name = "nisa.nc_matmul"
    dst = operand_def(MemRefType)
    stationary = operand_def(MemRefType)
    moving = operand_def(MemRefType)
    accumulate = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = PLAIN

    def verify_(self) -> None:
        dst, (left, right) = Tensor.of(self.dst), tiles(self.stationary, self.moving)
        require(
            not (left.is_integer or right.is_integer)
            and (left.dtype == f32) == (right.dtype == f32)
            and dst.dtype == f32,
            f"it multiplies two f32 or two 16-bit floats into f32, got {left.dtype} and "
            f"{right.dtype} into {dst.dtype}",
        )
        _check_result(dst, left.width, right.width)


@irdl_op_definition
class TransposeOp(IRDLOperation):
    """Swaps partitions and columns, bit for bit: `nisa.nc_transpose(dst, data)`.

    1. `dst` is in PSUM, and has the float type and the swapped shape of `data`.

    ```mlir
    nisa.nc_transpose %turned, %tile : memref<64x8xf32, #nisa.psum>, !tile
    ```
    """

    name = "nisa.nc_transpose"
    dst = operand_def(MemRefType)
    data = operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        dst, (data,) = Tensor.of(self.dst), tiles(self.data)
        require(
            dst.dtype == data.dtype and not data.is_integer,
            f"it moves floats and does not cast, got {data.dtype} to {dst.dtype}",
        )
        _check_result(dst, data.width, data.partitions)

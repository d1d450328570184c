"""Elementwise instructions, reductions and scans."""

from math import prod

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    f32,
    i64,
)
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
)

from .memory import MAX_LEVELS, counts_of
from .tensors import (
    Alu,
    AluAttr,
    FunctionAttr,
    Tensor,
    check_scalar,
    equal_tiles,
    require,
    tiles,
    ui8,
    ui16,
    ui32,
)

PLAIN = "operands attr-dict `:` type(operands)"


def _check_bitwise(operands: list[Tensor]) -> None:
    require(
        all(tile.is_integer and tile.itemsize == operands[0].itemsize for tile in operands),
        "a bitwise operator takes integer tensors of one size, got "
        + ", ".join(str(tile.dtype) for tile in operands),
    )


@irdl_op_definition
class MemsetOp(IRDLOperation):
    """Fills a tensor with a constant: `nisa.memset(dst, value)`.

    1. The value is an `index` for an integer tensor, else an `f32`.

    ```mlir
    nisa.memset %tile, %zero : !tile, f32
    ```
    """

    name = "nisa.memset"
    dst = operand_def(MemRefType)
    value = operand_def()
    assembly_format = PLAIN

    def verify_(self) -> None:
        (dst,) = tiles(self.dst)
        wanted = IndexType() if dst.is_integer else f32
        require(self.value.type == wanted, f"the value is an {wanted}, got {self.value.type}")


@irdl_op_definition
class IotaOp(IRDLOperation):
    """Writes `offset + partition * channel_multiplier + sum(step * i)`, computed in int32.

    It is `nisa.iota(dst, pattern, offset, channel_multiplier)`, on GpSimd. `pattern` lists the
    step and the count of each level, outermost first.

    1. There are 1 to 4 levels, and their positive counts multiply to the width of `dst`.
    2. Steps and the multiplier fit in int32.

    ```mlir
    nisa.iota %tile, [1, 64], %offset {channel_multiplier = 64 : i64} : !tile
    ```
    """

    name = "nisa.iota"
    dst = operand_def(MemRefType)
    pattern = prop_def(DenseArrayBase[I64])
    offset = operand_def(IndexType)
    channel_multiplier = prop_def(IntegerAttr[I64], default_value=IntegerAttr(0, i64))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$dst `,` $pattern `,` $offset attr-dict `:` type($dst)"

    @property
    def levels(self) -> list[tuple[int, int]]:
        numbers = self.pattern.get_values()
        return list(zip(numbers[::2], numbers[1::2], strict=True))

    def verify_(self) -> None:
        (dst,), numbers = tiles(self.dst), self.pattern.get_values()
        require(
            len(numbers) in range(2, 2 * MAX_LEVELS + 1, 2)
            and min(numbers[1::2]) > 0
            and prod(numbers[1::2]) == dst.width,
            f"the pattern is 1 to {MAX_LEVELS} pairs of step and count that cover {dst.width} "
            f"elements, got {list(numbers)}",
        )
        widest = max(map(abs, (*numbers, self.channel_multiplier.value.data)))
        require(widest < 2**31, f"steps and the multiplier fit in int32, got {widest}")


@irdl_op_definition
class TensorCopyOp(IRDLOperation):
    """Copies bit for bit, or casts through f32: `nisa.tensor_copy(dst, src)`.

    1. The operands are equally wide.

    ```mlir
    nisa.tensor_copy %tile, %other : !tile, !tile
    ```
    """

    name = "nisa.tensor_copy"
    dst = operand_def(MemRefType)
    src = operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        equal_tiles(self.dst, self.src)


@irdl_op_definition
class TensorCopyPredicatedOp(IRDLOperation):
    """Copies where the predicate is not 0: `nisa.tensor_copy_predicated(dst, src, predicate)`.

    1. The operands are equally wide.
    2. `dst` and `src` have one element type, and the predicate an unsigned one.

    ```mlir
    nisa.tensor_copy_predicated %tile, %other, %mask : !tile, !tile, !mask
    ```
    """

    name = "nisa.tensor_copy_predicated"
    dst = operand_def(MemRefType)
    src = operand_def(MemRefType)
    predicate = operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        dst, src, predicate = equal_tiles(*self.operands)
        require(dst.dtype == src.dtype, f"it does not cast, got {src.dtype} to {dst.dtype}")
        require(
            predicate.dtype in (ui8, ui16, ui32),
            f"the predicate is unsigned, got {predicate.dtype}",
        )


@irdl_op_definition
class TensorScalarOp(IRDLOperation):
    """Computes `(data op0 operand0) op1 operand1`, of which the second step is optional.

    It is `nisa.tensor_scalar(dst, data, op0, operand0, op1=, operand1=)`. An operand is a
    constant, or a column with one element for each partition.

    1. `dst` and `data` are equally wide.
    2. Both operators are bitwise, or both arithmetic.
    3. Bitwise operators take integers of one size; the operands of arithmetic ones are f32.

    ```mlir
    nisa.tensor_scalar %tile, %other, multiply %zero, add %column : !tile, !tile, f32, !column
    ```
    """

    name = "nisa.tensor_scalar"
    dst = operand_def(MemRefType)
    data = operand_def(MemRefType)
    op0 = prop_def(AluAttr)
    operand0 = operand_def()
    op1 = opt_prop_def(AluAttr)
    operand1 = opt_operand_def()
    assembly_format = (
        "$dst `,` $data `,` $op0 $operand0 (`,` $op1^ $operand1)? attr-dict `:` type(operands)"
    )

    @property
    def operators(self) -> list[Alu]:
        return [op.data for op in (self.op0, self.op1) if op is not None]

    def verify_(self) -> None:
        found, bitwise = equal_tiles(self.dst, self.data), self.op0.data.is_bitwise
        require((self.op1 is None) == (self.operand1 is None), "op1 and operand1 come together")
        require(
            all(op.is_bitwise == bitwise for op in self.operators),
            f"both operators are bitwise or both arithmetic, got {' and '.join(self.operators)}",
        )
        if bitwise:
            _check_bitwise(found)
        for operand in self.operands[2:]:
            check_scalar(operand, self.data, bitwise)


@irdl_op_definition
class TensorTensorOp(IRDLOperation):
    """Computes `data1 op data2`: `nisa.tensor_tensor(dst, data1, data2, op)`.

    If all three are 32-bit integers, arithmetic is exact and runs on GpSimd.

    1. The operands are equally wide.
    2. A bitwise operator takes integers of one size.

    ```mlir
    nisa.tensor_tensor %tile, %tile, %other, maximum : !tile, !tile, !tile
    ```
    """

    name = "nisa.tensor_tensor"
    dst = operand_def(MemRefType)
    data1 = operand_def(MemRefType)
    data2 = operand_def(MemRefType)
    op = prop_def(AluAttr)
    assembly_format = "$dst `,` $data1 `,` $data2 `,` $op attr-dict `:` type(operands)"

    def verify_(self) -> None:
        found = equal_tiles(*self.operands)
        if self.op.data.is_bitwise:
            _check_bitwise(found)


@irdl_op_definition
class TensorReduceOp(IRDLOperation):
    """Reduces the innermost level of `data`: `nisa.tensor_reduce(dst, op, data, axis)`.

    `maximum` and `minimum` discard NaN, unless all their operands are NaN.

    1. The operator is `add`, `maximum` or `minimum`.
    2. `dst` has one element for each run of the innermost level.

    ```mlir
    nisa.tensor_reduce %column, maximum, %tile : !column, !tile
    ```
    """

    name = "nisa.tensor_reduce"
    dst = operand_def(MemRefType)
    op = prop_def(AluAttr)
    data = operand_def(MemRefType)
    assembly_format = "$dst `,` $op `,` $data attr-dict `:` type(operands)"

    def verify_(self) -> None:
        dst, data = tiles(self.dst, self.data)
        require(
            self.op.data in (Alu.ADD, Alu.MAXIMUM, Alu.MINIMUM),
            f"the operator is add, maximum or minimum, got {self.op.data}",
        )
        counts = counts_of(self.data)
        require(
            len(counts) > 1 and counts[-1] == data.width / dst.width,
            f"the innermost level must have the static count {data.width}/{dst.width}",
        )


@irdl_op_definition
class TensorTensorScanOp(IRDLOperation):
    """A running result along each partition: `r[i] = (data0[i] op0 r[i - 1]) op1 data1[i]`.

    It is `nisa.tensor_tensor_scan(dst, data0, data1, initial, op0, op1)`; `r[-1]` is `initial`.

    1. `dst`, `data0` and `data1` are equally wide.
    2. The operators are arithmetic, and `initial` is an f32 or a column of f32.

    ```mlir
    nisa.tensor_tensor_scan %tile, %ones, %other, %zero, multiply, add : !tile, !tile, !tile, f32
    ```
    """

    name = "nisa.tensor_tensor_scan"
    dst = operand_def(MemRefType)
    data0 = operand_def(MemRefType)
    data1 = operand_def(MemRefType)
    initial = operand_def()
    op0 = prop_def(AluAttr)
    op1 = prop_def(AluAttr)
    assembly_format = (
        "$dst `,` $data0 `,` $data1 `,` $initial `,` $op0 `,` $op1 attr-dict `:` type(operands)"
    )

    def verify_(self) -> None:
        equal_tiles(self.dst, self.data0, self.data1)
        check_scalar(self.initial, self.dst)
        for op in (self.op0.data, self.op1.data):
            require(not op.is_bitwise, f"the operators are arithmetic, got {op}")


@irdl_op_definition
class ActivationOp(IRDLOperation):
    """Applies `exp` or `sigmoid` on the Scalar engine: `nisa.activation(dst, op, data)`.

    1. The operands are equally wide.

    ```mlir
    nisa.activation %tile, exp, %other : !tile, !tile
    ```
    """

    name = "nisa.activation"
    dst = operand_def(MemRefType)
    op = prop_def(FunctionAttr)
    data = operand_def(MemRefType)
    assembly_format = "$dst `,` $op `,` $data attr-dict `:` type(operands)"

    def verify_(self) -> None:
        equal_tiles(self.dst, self.data)


@irdl_op_definition
class ReciprocalOp(IRDLOperation):
    """Computes `1 / data`: `nisa.reciprocal(dst, data)`.

    1. The operands are equally wide.

    ```mlir
    nisa.reciprocal %column, %column : !column, !column
    ```
    """

    name = "nisa.reciprocal"
    dst = operand_def(MemRefType)
    data = operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        equal_tiles(self.dst, self.data)

"""Elementwise instructions, reductions and scans."""

from math import prod

from xdsl.dialects.builtin import (
    I64,
    BoolAttr,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    f32,
    i64,
)
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    SameVariadicOperandSize,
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
GPSIMD = "gpsimd"
ON_GPSIMD = (Alu.ADD, Alu.MULTIPLY)
"""The operators for which a `tensor_tensor` may name that engine."""


def _check_bitwise(operands: list[Tensor]) -> None:
    require(
        all(tile.is_integer and tile.itemsize == operands[0].itemsize for tile in operands),
        "a bitwise operator takes integer tensors of one size, got "
        + ", ".join(str(tile.dtype) for tile in operands),
    )


def _check_arithmetic(*operators: AluAttr) -> None:
    for op in operators:
        require(not op.data.is_bitwise, f"the operators are arithmetic, got {op.data}")


def _check_reduction(op: AluAttr) -> None:
    require(
        op.data in (Alu.ADD, Alu.MAXIMUM, Alu.MINIMUM),
        f"the operator is add, maximum or minimum, got {op.data}",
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

    1. The operands are equally wide. One of them may be in PSUM.

    ```mlir
    nisa.tensor_copy %tile, %other : !tile, !tile
    ```
    """

    name = "nisa.tensor_copy"
    dst = operand_def(MemRefType)
    src = operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        equal_tiles(self.dst, self.src, psum=[self.dst, self.src])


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

    1. `dst` and `data` are equally wide. `data` may be in PSUM.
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
        found = equal_tiles(self.dst, self.data, psum=[self.data])
        bitwise = self.op0.data.is_bitwise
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
    """Computes `data1 op data2`: `nisa.tensor_tensor(dst, data1, data2, op, engine=)`.

    If all three are 32-bit integers, arithmetic runs on GpSimd and is taken to be exact. The vendor
    does not list the operators for which that holds, so the audit notes it.

    1. The operands are equally wide. One of `data1` and `data2` may be in PSUM.
    2. A bitwise operator takes integers of one size.
    3. The one `engine` that may be named is `"gpsimd"`. It adds or multiplies operands in SBUF,
       as the table of operators in Neuron 2.26's `nki.api.shared.rst` has it.

    ```mlir
    nisa.tensor_tensor %tile, %tile, %other, maximum : !tile, !tile, !tile
    nisa.tensor_tensor %tile, %tile, %other, add {engine = "gpsimd"} : !tile, !tile, !tile
    ```
    """

    name = "nisa.tensor_tensor"
    dst = operand_def(MemRefType)
    data1 = operand_def(MemRefType)
    data2 = operand_def(MemRefType)
    op = prop_def(AluAttr)
    engine = opt_prop_def(StringAttr)
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$dst `,` $data1 `,` $data2 `,` $op attr-dict `:` type(operands)"

    def verify_(self) -> None:
        found = equal_tiles(*self.operands, psum=[] if self.engine else [self.data1, self.data2])
        if self.op.data.is_bitwise:
            _check_bitwise(found)
        if self.engine:
            require(self.engine.data == GPSIMD, f'the engine is "{GPSIMD}", got {self.engine}')
            require(self.op.data in ON_GPSIMD, f"GpSimd adds or multiplies, got {self.op.data}")


@irdl_op_definition
class ScalarTensorTensorOp(IRDLOperation):
    """Computes `(data op0 operand0) op1 operand1`, where `operand1` is a tile.

    It is `nisa.scalar_tensor_tensor(dst, data, op0, operand0, op1, operand1)`.

    1. `dst`, `data` and `operand1` are equally wide.
    2. The operators are arithmetic, and `operand0` is an f32 or a column of f32.

    ```mlir
    nisa.scalar_tensor_tensor %tile, %other, multiply %column, add %tile : !tile, !tile, !column, !tile
    ```
    """  # noqa: E501

    name = "nisa.scalar_tensor_tensor"
    dst = operand_def(MemRefType)
    data = operand_def(MemRefType)
    op0 = prop_def(AluAttr)
    operand0 = operand_def()
    op1 = prop_def(AluAttr)
    operand1 = operand_def(MemRefType)
    assembly_format = (
        "$dst `,` $data `,` $op0 $operand0 `,` $op1 $operand1 attr-dict `:` type(operands)"
    )

    def verify_(self) -> None:
        equal_tiles(self.dst, self.data, self.operand1)
        check_scalar(self.operand0, self.data)
        _check_arithmetic(self.op0, self.op1)


@irdl_op_definition
class TensorScalarReduceOp(IRDLOperation):
    """Computes `data op0 operand0`, and reduces each partition of that into `reduce_res`.

    It is `nisa.tensor_scalar_reduce(dst, data, op0, operand0, reduce_op, reduce_res)`.

    1. `dst` and `data` are equally wide, and `reduce_res` is a column of f32.
    2. `op0` is arithmetic, and `operand0` is an f32 or a column of f32.
    3. `reduce_op` is `add`, `maximum` or `minimum`.

    ```mlir
    nisa.tensor_scalar_reduce %tile, %other, greater %zero, add %column : !tile, !tile, f32, !column
    ```
    """

    name = "nisa.tensor_scalar_reduce"
    dst = operand_def(MemRefType)
    data = operand_def(MemRefType)
    op0 = prop_def(AluAttr)
    operand0 = operand_def()
    reduce_op = prop_def(AluAttr)
    reduce_res = operand_def(MemRefType)
    assembly_format = (
        "$dst `,` $data `,` $op0 $operand0 `,` $reduce_op $reduce_res attr-dict `:` type(operands)"
    )

    def verify_(self) -> None:
        equal_tiles(self.dst, self.data)
        check_scalar(self.operand0, self.data)
        check_scalar(self.reduce_res, self.data)
        _check_arithmetic(self.op0)
        _check_reduction(self.reduce_op)


@irdl_op_definition
class SelectReduceOp(IRDLOperation):
    """Takes `on_true` where the predicate is not 0, and elsewhere a constant or a column.

    It is `nisa.select_reduce(dst, predicate, on_true, on_false, reverse_pred=)`, with no reduction.

    1. `dst`, `predicate` and `on_true` are equally wide. `on_true` may be in PSUM.
    2. The predicate is ui8 or ui16, `on_true` holds floats, and `on_false` is f32.

    ```mlir
    nisa.select_reduce %tile, %mask, %other, %zero {reverse_pred = true} : !tile, !mask, !tile, f32
    ```
    """

    name = "nisa.select_reduce"
    dst = operand_def(MemRefType)
    predicate = operand_def(MemRefType)
    on_true = operand_def(MemRefType)
    on_false = operand_def()
    reverse_pred = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = PLAIN

    def verify_(self) -> None:
        _, predicate, on_true = equal_tiles(*self.operands[:3], psum=[self.on_true])
        check_scalar(self.on_false, self.dst)
        require(
            predicate.dtype in (ui8, ui16) and not on_true.is_integer,
            f"it selects floats by ui8 or ui16, got {on_true.dtype} by {predicate.dtype}",
        )


@irdl_op_definition
class TensorReduceOp(IRDLOperation):
    """Reduces the innermost level of `data`: `nisa.tensor_reduce(dst, op, data, axis)`.

    `maximum` and `minimum` discard NaN, unless all their operands are NaN.

    1. The operator is `add`, `maximum` or `minimum`.
    2. `dst` has one element for each run of the innermost level. `data` may be in PSUM.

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
        dst, data = tiles(self.dst, self.data, psum=[self.data])
        _check_reduction(self.op)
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
        _check_arithmetic(self.op0, self.op1)


@irdl_op_definition
class ActivationOp(IRDLOperation):
    """Computes `op(data * scale + bias)` on the Scalar engine.

    It is `nisa.activation(dst, op, data, bias=, scale=)`. `log` gives junk for an operand outside
    2⁻⁶⁴ to 2⁶⁴.

    1. `dst` and `data` are equally wide.
    2. `scale` and `bias` come together or not at all. Each is an f32 or a column of f32.

    ```mlir
    nisa.activation %tile, exp, %other : !tile, !tile
    nisa.activation %tile, exp, %other, %zero, %column : !tile, !tile, f32, !column
    ```
    """

    name = "nisa.activation"
    dst = operand_def(MemRefType)
    op = prop_def(FunctionAttr)
    data = operand_def(MemRefType)
    scale = opt_operand_def()
    bias = opt_operand_def()
    irdl_options = (SameVariadicOperandSize(),)
    assembly_format = "$dst `,` $op `,` $data (`,` $scale^ `,` $bias)? attr-dict `:` type(operands)"

    def verify_(self) -> None:
        equal_tiles(self.dst, self.data)
        for operand in self.operands[2:]:
            check_scalar(operand, self.data)


@irdl_op_definition
class ActivationReduceOp(IRDLOperation):
    """Applies a function on the Scalar engine, and adds each partition's results into a column.

    It is `nisa.activation_reduce(dst, op, data, reduce_op, reduce_res)`.

    1. `dst` and `data` are equally wide, and `reduce_res` is a column of f32.
    2. `reduce_op` is `add`.

    ```mlir
    nisa.activation_reduce %tile, copy, %other, add %column : !tile, !tile, !column
    ```
    """

    name = "nisa.activation_reduce"
    dst = operand_def(MemRefType)
    op = prop_def(FunctionAttr)
    data = operand_def(MemRefType)
    reduce_op = prop_def(AluAttr)
    reduce_res = operand_def(MemRefType)
    assembly_format = (
        "$dst `,` $op `,` $data `,` $reduce_op $reduce_res attr-dict `:` type(operands)"
    )

    def verify_(self) -> None:
        equal_tiles(self.dst, self.data)
        check_scalar(self.reduce_res, self.data)
        require(self.reduce_op.data == Alu.ADD, f"it only adds, got {self.reduce_op.data}")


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

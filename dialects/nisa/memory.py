"""Launches, tensors, access patterns and the ops that move data between memories."""

from collections.abc import Iterable, Sequence
from typing import Self, TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    SymbolRefAttr,
    i1,
    i32,
    i64,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure, SymbolTable
from xdsl.utils.hints import isa

from .chip import CORES, PSUM_BANK
from .tensors import PSUM, SBUF, SHARED_HBM, Tensor, require, tiles, ui32

Index = int | SSAValue
"""A number that is known now, or only when NKI traces the kernel."""

MAX_LEVELS = 4
T = TypeVar("T")


@irdl_op_definition
class LaunchOp(IRDLOperation):
    """Runs a kernel on one or two NeuronCores, and returns when all have finished.

    The kernel's arguments are `ins`, then `outs`. It is NKI's `outs = kernel[cores](*ins)`: the
    emitted kernel allocates `outs` and returns them, so what they held before is lost.

    A device needs `cores` to be the compiler's LNC degree, which is the number of the part's cores.

    1. `cores` is 1 or 2.
    2. The kernel is a function of this module with a body, the operands' types and no results.
    3. The operands are in shared HBM.

    ```mlir
    nisa.launch @kernel[2] ins(%x : memref<8x64xf32>) outs(%y : memref<8xi32>)
    ```
    """

    name = "nisa.launch"
    kernel = prop_def(SymbolRefAttr)
    cores = prop_def(IntegerAttr[I64])
    ins = var_operand_def(MemRefType)
    outs = var_operand_def(MemRefType)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        "$kernel `` `[` $cores `]` (`ins` `(` $ins^ `:` type($ins) `)`)? "
        "(`outs` `(` $outs^ `:` type($outs) `)`)? attr-dict"
    )

    def __init__(self, kernel: str, cores: int, ins: Sequence[SSAValue], outs: Sequence[SSAValue]):
        properties = {"kernel": SymbolRefAttr(kernel), "cores": IntegerAttr(cores, i64)}
        super().__init__(operands=[ins, outs], properties=properties)

    @property
    def callee(self) -> FuncOp:
        found = SymbolTable.lookup_symbol(self, self.kernel)
        require(
            isinstance(found, FuncOp) and not found.is_declaration,
            f"{self.kernel} is not a function with a body",
        )
        assert isinstance(found, FuncOp)
        return found

    def verify_(self) -> None:
        cores = self.cores.value.data
        require(1 <= cores <= CORES, f"a kernel runs on 1 or {CORES} cores, got {cores}")
        signature = self.callee.function_type
        require(
            signature.inputs.data == tuple(self.operand_types) and not signature.outputs.data,
            f"{self.kernel} must take the operands and return nothing, but is {signature}",
        )
        for operand in self.operands:
            space = Tensor.of(operand).space
            require(space == SHARED_HBM, f"operands are in shared HBM, got {operand.type}")


@irdl_op_definition
class ProgramIdOp(IRDLOperation):
    """The number of the core that runs the kernel: `nl.program_id(0)`.

    ```mlir
    %core = nisa.program_id
    ```
    """

    name = "nisa.program_id"
    result = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self):
        super().__init__(result_types=[IndexType()])


@irdl_op_definition
class NdarrayOp(IRDLOperation):
    """A new tensor that holds nothing yet: `nl.ndarray(shape, dtype, buffer)`.

    The memory space is `#nisa.sbuf`, `#nisa.psum`, `#nisa.private_hbm`, or none for shared HBM,
    where both cores get the same tensor. A tensor takes up SBUF from here to its last use.

    1. An SBUF tensor has at most 128 partitions, and no tensor takes more than 16 GiB.
    2. A tensor in shared HBM is made outside of loops and branches, so that both cores make it.
    3. A tensor in PSUM fits one bank: 512 elements of each partition.

    ```mlir
    %tile = nisa.ndarray : memref<128x512xbf16, #nisa.sbuf>
    ```
    """

    name = "nisa.ndarray"
    result = result_def(MemRefType)
    assembly_format = "attr-dict `:` type($result)"

    def __init__(self, result: Attribute):
        super().__init__(result_types=[result])

    def verify_(self) -> None:
        tensor = Tensor.of(self.result)
        require(
            tensor.space != PSUM or tensor.width <= PSUM_BANK,
            f"a bank of PSUM holds {PSUM_BANK} elements of each partition, got {tensor.width}",
        )
        require(
            tensor.space != SHARED_HBM or isinstance(self.parent_op(), FuncOp),
            "a tensor in shared HBM is made outside of loops and branches",
        )


def _split(numbers: Iterable[Index]) -> tuple[list[int], list[SSAValue]]:
    listed = list(numbers)
    static = [n if isinstance(n, int) else DYNAMIC_INDEX for n in listed]
    return static, [n for n in listed if not isinstance(n, int)]


@irdl_op_definition
class ApOp(IRDLOperation):
    """A view of a tensor: `tensor.ap(pattern, offset, dtype)`.

    The pattern is a list of `[stride, count]` levels, outermost first. Strides and the offset
    count elements of the flattened tensor. The result lists the elements in the pattern's order.

    1. The operand is a whole tensor, not a view.
    2. There are 1 to 4 levels; strides and the offset are not negative; counts are positive.
    3. The result has as many elements as the pattern, and the operand's space and element size. In
       SBUF, 32-bit elements may also be seen as halves or bytes, which the pattern then counts.
    4. In SBUF the first level steps from one partition to the next, once for each of the result's.

    ```mlir
    %eight = nisa.ap %tile[%at] [[512, 128], [1, 8]] : memref<128x512xbf16, #nisa.sbuf> -> memref<128x8xbf16, #nisa.sbuf>
    ```
    """  # noqa: E501

    name = "nisa.ap"
    tensor = operand_def(MemRefType)
    dynamic = var_operand_def(IndexType)
    static = prop_def(DenseArrayBase[I64])
    """The offset, then each stride and count; a dynamic one is the next of `dynamic`."""
    result = result_def(MemRefType)
    traits = traits_def(Pure())

    def __init__(
        self,
        tensor: SSAValue,
        offset: Index,
        pattern: Sequence[tuple[Index, Index]],
        result: Attribute,
    ):
        static, dynamic = _split([offset, *(n for level in pattern for n in level)])
        super().__init__(
            operands=[tensor, dynamic],
            properties={"static": DenseArrayBase.from_list(i64, static)},
            result_types=[result],
        )

    def numbers(self, dynamic: Iterable[T]) -> list[int | T]:
        """The offset, then each stride and count, with the dynamic ones filled in."""
        given = iter(dynamic)
        return [next(given) if n == DYNAMIC_INDEX else n for n in self.static.get_values()]

    @property
    def offset(self) -> Index:
        return self.numbers(self.dynamic)[0]

    @property
    def pattern(self) -> list[tuple[Index, Index]]:
        numbers = self.numbers(self.dynamic)
        return list(zip(numbers[1::2], numbers[2::2], strict=True))

    def verify_(self) -> None:
        static = self.static.get_values()
        require(not isinstance(self.tensor.owner, ApOp), "the operand is a tensor, not a view")
        require(
            len(static) % 2 == 1 and static.count(DYNAMIC_INDEX) == len(self.dynamic),
            "`static` holds an offset and pairs, with one operand for each dynamic number",
        )
        require(
            1 <= len(static) // 2 <= MAX_LEVELS,
            f"a pattern has 1 to {MAX_LEVELS} levels, got {len(static) // 2}",
        )
        view = Tensor.of(self.result)
        tensor = Tensor.of(self.tensor).seen_by(view)
        require(
            (tensor.space, tensor.itemsize) == (view.space, view.itemsize),
            f"a view keeps the memory space and the element size, got {self.result.type}",
        )
        fault = pattern_fault(tensor, view, self.numbers(None for _ in self.dynamic))
        require(fault is None, fault or "")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def number() -> Index:
            if (value := parser.parse_optional_unresolved_operand()) is not None:
                return parser.resolve_operand(value, IndexType())
            found = parser.parse_integer(allow_boolean=False)
            if abs(found) >= 2**62:
                parser.raise_error(f"{found} is too large for an access pattern")
            return found

        def numbers(count: int) -> list[Index]:
            found = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, number)
            if len(found) != count:
                parser.raise_error("expected [offset] [[stride, count], ...]")
            return found

        tensor, (offset,) = parser.parse_unresolved_operand(), numbers(1)
        levels = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: numbers(2))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source = parser.resolve_operand(tensor, parser.parse_type())
        parser.parse_punctuation("->")
        op = cls(source, offset, [(stride, count) for stride, count in levels], parser.parse_type())
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        def number(n: Index) -> None:
            printer.print_int(n) if isinstance(n, int) else printer.print_ssa_value(n)

        def numbers(found: Sequence[Index]) -> None:
            with printer.in_square_brackets():
                printer.print_list(found, number)

        printer.print_string(" ")
        printer.print_ssa_value(self.tensor)
        numbers([self.offset])
        printer.print_string(" ")
        with printer.in_square_brackets():
            printer.print_list(self.pattern, numbers)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.tensor.type)
        printer.print_string(" -> ")
        printer.print_attribute(self.result.type)


def counts_of(value: SSAValue) -> list[Index]:
    """The count of each level of a view, or the shape of a whole tensor."""
    if isinstance(value.owner, ApOp):
        value.owner.verify_()
        return [count for _, count in value.owner.pattern]
    assert isa(value.type, MemRefType)
    return list(value.type.get_shape())


def pattern_fault(tensor: Tensor, view: Tensor, numbers: Sequence[int | None]) -> str | None:
    """What is wrong with an offset and its levels, as far as their known numbers tell."""
    offset, strides, counts = numbers[0], numbers[1::2], numbers[2::2]
    if any(n is not None and n < 0 for n in (offset, *strides)):
        return "strides and the offset are not negative"
    if any(n is not None and n < 1 for n in counts):
        return "counts are positive"
    if tensor.on_chip and strides[0] not in (None, tensor.width):
        return f"the first stride in SBUF is the tensor's width, {tensor.width}, got {strides[0]}"
    size, reach = 1, 0
    for stride, count in zip(strides, counts, strict=True):
        if stride is None or count is None:
            return None
        size, reach = size * count, reach + stride * (count - 1)
    if size != view.size or (tensor.on_chip and counts[0] != view.partitions):
        return f"the pattern has the shape {list(counts)}, not {view.partitions}x{view.width}"
    start = offset or 0
    if start + reach >= tensor.size:
        return f"the pattern reaches element {start + reach} of {tensor.size}"
    column = start % tensor.width + reach - tensor.width * (view.partitions - 1)
    if tensor.on_chip and column >= tensor.width:
        return f"the pattern reaches column {column} of {tensor.width}"
    return None


@irdl_op_definition
class DmaCopyOp(IRDLOperation):
    """Copies elements in the order of the two patterns: `nisa.dma_copy(dst, src)`.

    Either side is in HBM or SBUF, at any partition. Differing types convert through f32.

    With a third operand the copy is indirect, as with `src.ap(…, vector_offset=)`. Each partition
    of `dst` is then filled with consecutive elements of `src`, from the offset that the partition
    holds. A run that leaves `src` is an error.

    1. Without offsets, both sides have equally many elements.
    2. From SBUF to SBUF, both sides span equally many partitions. Neither side is in PSUM.
    3. The offsets are a column of ui32 beside `dst`, and `src` is one contiguous run in HBM.

    ```mlir
    nisa.dma_copy %tile, %x : memref<8x64xf32, #nisa.sbuf>, memref<8x64xf32>
    nisa.dma_copy %best, %x, %offsets : !best, memref<8x64xf32>, memref<8x1xui32, #nisa.sbuf>
    ```
    """

    name = "nisa.dma_copy"
    dst = operand_def(MemRefType)
    src = operand_def(MemRefType)
    vector_offset = opt_operand_def(MemRefType)
    assembly_format = "operands attr-dict `:` type(operands)"

    def verify_(self) -> None:
        dst, src = Tensor.of(self.dst), Tensor.of(self.src)
        require(PSUM not in (dst.space, src.space), "a DMA does not reach PSUM")
        if self.vector_offset is not None:
            _, offsets = tiles(self.dst, self.vector_offset)
            require(
                (offsets.width, offsets.dtype) == (1, ui32),
                f"the offsets are a column of ui32, got {self.vector_offset.type}",
            )
            view = self.src.owner
            is_run = not isinstance(view, ApOp) or view.pattern == [(1, src.size)]
            require(is_run and not src.on_chip, "an indirect copy reads one contiguous run of HBM")
            return
        require(
            dst.size == src.size,
            f"both sides have equally many elements, got {dst.size} and {src.size}",
        )
        require(
            not dst.space == src.space == SBUF or dst.partitions == src.partitions,
            f"a copy within SBUF keeps the number of partitions, got {dst.partitions} "
            f"and {src.partitions}",
        )


@irdl_op_definition
class RegisterLoadOp(IRDLOperation):
    """Whether a word of SBUF is not 0: `nisa.register_load` into a new `nisa.register_alloc()`.

    An `scf.if` on the result is decided on the device, as an `nl.while_loop` that runs at most
    once. Every engine's sequencer needs the register, so the core first finishes its earlier work.

    1. The operand is one i32 in SBUF.

    ```mlir
    %is_short = nisa.register_load %flag : memref<1x1xi32, #nisa.sbuf>
    ```
    """

    name = "nisa.register_load"
    src = operand_def(MemRefType)
    result = result_def(i1)
    assembly_format = "$src attr-dict `:` type($src)"

    def verify_(self) -> None:
        require(
            Tensor.of(self.src) == Tensor(1, 1, i32, SBUF),
            f"the operand is one i32 in SBUF, got {self.src.type}",
        )


@irdl_op_definition
class CoreBarrierOp(IRDLOperation):
    """Waits for the other core, so that each sees what the other wrote to `data` before it.

    It is `nisa.core_barrier(data, cores=(0, 1))`, and needs a launch on two cores.

    1. `data` is in shared HBM.

    ```mlir
    nisa.core_barrier %x : memref<8x64xf32>
    ```
    """

    name = "nisa.core_barrier"
    data = operand_def(MemRefType)
    assembly_format = "$data attr-dict `:` type($data)"

    def verify_(self) -> None:
        space = Tensor.of(self.data).space
        require(space == SHARED_HBM, f"the data is in shared HBM, got {self.data.type}")

"""The `host` dialect: what the host does around a target's launches.

A lowered module names its target in `sortir.target`. It holds one public function on `memref`s,
which are tensors in device memory in the target's native layout, and private kernels. The host
moves no data: it allocates, takes views, supplies ramps and small tables, and launches.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    DenseArrayBase,
    FixedBitwidthType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    UnitAttr,
    f32,
    i32,
    i64,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from .diagnostics import SortirError, location_of
from .elements import FORMATS
from .tables import Table, pack, parse_table, print_table, unpack

TARGET = "sortir.target"
"""The module attribute that names the target."""
FORMAT = "sortir.format"
"""The module attribute that gives the version of lowered IR; absent means 1."""
FORMAT_VERSION = 2
RESULT_TYPES = "sortir.result_types"
"""The module attribute that names NumPy's type for each result, where an i32 stands for another."""
PLANS = "sortir.plans"
"""The host function's attribute that records, as text, each op that was lowered and its plan."""
UNLIKELY = "sortir.unlikely"
"""Marks an `scf.if` that rare data takes. The audit walks both sides, and the cost only `else`."""

MAX_BYTES = 1 << 34


def target_of(module: ModuleOp) -> str | None:
    found = module.attributes.get(TARGET)
    return found.data if isinstance(found, StringAttr) else None


def entry_function(module: ModuleOp) -> FuncOp:
    """The function that a run starts in: `@main`, or else the only public one."""
    public = [
        op
        for op in module.ops
        if isinstance(op, FuncOp) and op.body.blocks and op.sym_visibility != StringAttr("private")
    ]
    chosen = [op for op in public if op.sym_name.data == "main"] or public
    if len(chosen) != 1:
        raise SortirError(
            f"a module needs @main or exactly one public function, and this has {len(public)}",
            location_of(module.body.block.first_op or module),
        )
    return chosen[0]


def name_of(argument: BlockArgument) -> str:
    return argument.name_hint or f"arg{argument.index}"


def plans_of(op: FuncOp | CommentOp) -> list[str]:
    found = op.attributes.get(PLANS)
    return [each.data for each in found] if isa(found, ArrayAttr[StringAttr]) else []


def source_of(module: ModuleOp) -> dict[str, Any] | None:
    """The program that a lowered module came from, if it records one."""
    return next((op.program for op in module.ops if isinstance(op, SourceOp)), None)


def buffer_type(value: SSAValue) -> MemRefType[Attribute]:
    found = value.type
    if not isa(found, MemRefType):
        raise VerifyException(f"expects a memref, not {found}")
    return found


def size_in_bytes(type: MemRefType[Attribute]) -> int:
    """The size of a buffer without padding. It checks that a device could hold the buffer."""
    element, shape = type.element_type, type.get_shape()
    if not isinstance(element, FixedBitwidthType) or element.bitwidth not in (8, 16, 32):
        raise VerifyException(f"(C1) needs elements of 8, 16 or 32 bits, not {element}")
    size = math.prod(shape) * element.size
    if any(extent < 1 for extent in shape) or size > MAX_BYTES:
        raise VerifyException(f"(C1) needs a static shape of 1 element to 16 GiB, not {type}")
    return size


@irdl_op_definition
class AllocOp(IRDLOperation):
    """A new buffer in device memory. Reading it before writing it is an error.

    - (C1) The shape is static, not empty and at most 16 GiB; elements have 8, 16 or 32 bits.

    ```mlir
    %values = host.alloc : memref<8x50xbf16>
    ```
    """

    name = "host.alloc"

    result = result_def(MemRefType)

    assembly_format = "attr-dict `:` type($result)"

    def __init__(self, element: Attribute, shape: Sequence[int]) -> None:
        super().__init__(result_types=[MemRefType(element, shape)])

    def verify_(self) -> None:
        size_in_bytes(self.result.type)


@irdl_op_definition
class ViewOp(IRDLOperation):
    """The same bytes under another shape or element type. Nothing moves.

    - (C2) Both types have the same size. A tiled target also requires the same tiles.

    ```mlir
    %rows = host.view %x : memref<2x32x64xf32> -> memref<64x64xf32>
    ```
    """

    name = "host.view"

    source = operand_def(MemRefType)
    result = result_def(MemRefType)

    assembly_format = "$source attr-dict `:` type($source) `->` type($result)"

    def __init__(self, source: SSAValue, element: Attribute, shape: Sequence[int]) -> None:
        super().__init__(operands=[source], result_types=[MemRefType(element, shape)])

    def verify_(self) -> None:
        before, after = size_in_bytes(buffer_type(self.source)), size_in_bytes(self.result.type)
        if before != after:
            raise VerifyException(f"(C2) cannot view {before} bytes as {after}")


@irdl_op_definition
class RampOp(IRDLOperation):
    """A read-only buffer whose element at `(i, j, …)` is `start + i·steps[0] + j·steps[1] + …`.

    - (C3) Elements are integers of 16 or 32 bits, and there is one step for each axis.

    ```mlir
    %columns = host.ramp 0 steps [0, 1] : memref<32x32xi32>
    ```
    """

    name = "host.ramp"

    start = prop_def(IntegerAttr[I64])
    steps = prop_def(DenseArrayBase[I64])
    result = result_def(MemRefType)

    assembly_format = "$start `steps` $steps attr-dict `:` type($result)"

    def __init__(
        self, shape: Sequence[int], steps: Sequence[int], start: int = 0, element: Attribute = i32
    ) -> None:
        super().__init__(
            properties={
                "start": IntegerAttr(start, i64),
                "steps": DenseArrayBase.from_list(i64, steps),
            },
            result_types=[MemRefType(element, shape)],
        )

    def verify_(self) -> None:
        type = self.result.type
        size_in_bytes(type)
        if str(type.element_type) not in ("i16", "ui16", "i32", "ui32"):
            raise VerifyException(f"(C3) gives 16- or 32-bit integers, not {type.element_type}")
        if len(self.steps) != type.get_num_dims():
            raise VerifyException(f"(C3) needs {type.get_num_dims()} steps, not {len(self.steps)}")


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """A read-only buffer that holds a small table, in row-major order. It is uploaded once.

    - (C5) Elements are f32 or i32, and there is one for each place of the type.

    ```mlir
    %bias = host.constant [0.5, -inf, 2.0] : memref<1x3xf32>
    ```
    """

    name = "host.constant"

    bits = prop_def(Table)
    result = result_def(MemRefType)

    def __init__(self, bits: Table, element: Attribute, shape: Sequence[int]) -> None:
        super().__init__(properties={"bits": bits}, result_types=[MemRefType(element, shape)])

    @property
    def values(self) -> Sequence[float]:
        return unpack(self.bits, self.result.type.element_type)

    def verify_(self) -> None:
        type = self.result.type
        if type.element_type not in (f32, i32):
            raise VerifyException(f"(C5) holds f32 or i32, not {type.element_type}")
        if (size := size_in_bytes(type) // 4) != len(self.bits):
            raise VerifyException(f"(C5) {type} needs {size} values, not {len(self.bits)}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        values = parse_table(parser)
        parser.parse_punctuation(":")
        if not isa(type := parser.parse_type(), MemRefType):
            parser.raise_error(f"expected a memref, not {type}")
        return cls(pack(values, type.element_type), type.element_type, type.get_shape())

    def print(self, printer: Printer) -> None:
        print_table(printer, self.values)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


@irdl_op_definition
class AssumeNNaNOp(IRDLOperation):
    """The caller's promise that a buffer holds no NaN. The interpreter checks it; no device does.

    - (C4) Elements are f32, bf16 or f16.

    ```mlir
    host.assume_nnan %x : memref<8x99xf32>
    ```
    """

    name = "host.assume_nnan"

    buffer = operand_def(MemRefType)

    assembly_format = "$buffer attr-dict `:` type($buffer)"

    def __init__(self, buffer: SSAValue) -> None:
        super().__init__(operands=[buffer])

    def verify_(self) -> None:
        if (element := buffer_type(self.buffer).element_type) not in FORMATS:
            raise VerifyException(f"(C4) takes f32, bf16 or f16, not {element}")


@irdl_op_definition
class PhaseOp(IRDLOperation):
    """Names the ops that follow it, up to the next marker or the end of its block.

    Nested regions and called functions inherit the name until they set their own. The marker does
    nothing and costs nothing, and it may also stand in a kernel. Emitted source shows it as a
    heading, and `sortir cost` adds up the time under each name.

    ```mlir
    host.phase "merge runs"
    ```
    """

    name = "host.phase"

    label = prop_def(StringAttr)

    assembly_format = "$label attr-dict"

    def __init__(self, label: str) -> None:
        super().__init__(properties={"label": StringAttr(label)})


@irdl_op_definition
class CommentOp(IRDLOperation):
    """Explains the ops that follow it. It does nothing, and may stand wherever a phase may.

    Emitted source shows it as it is, with a line of comment for each of its lines. With `header`,
    it goes to the top of its function's file instead. In the host function, such a comment tells
    what the launches up to the next one compute, and may list their plans as that function does.

    ```mlir
    host.comment header "Each lane works along a row of its own."
    host.comment "odds = exp(logits - top)"
    ```
    """

    name = "host.comment"

    text = prop_def(StringAttr)
    header = opt_prop_def(UnitAttr)

    assembly_format = "(`header` $header^)? $text attr-dict"

    def __init__(self, text: str, header: bool = False) -> None:
        flag = UnitAttr() if header else None
        super().__init__(properties={"text": StringAttr(text), "header": flag})


@irdl_op_definition
class SourceOp(IRDLOperation):
    """The high-level program that a module came from, which the check of a package judges by.

    It stands last in the module, and has no effect on a run.

    - (C6) The text is a JSON object, with `'` for `"`, that has `arguments`, `ops`, `results` and
      `values`.

    ```mlir
    host.source "{'arguments':[0],'ops':[],'results':[0],'values':[{'shape':[8],'type':'f32'}]}"
    ```
    """

    name = "host.source"

    text = prop_def(StringAttr)

    traits = traits_def(HasParent(ModuleOp))

    assembly_format = "$text attr-dict"

    def __init__(self, program: dict[str, Any]) -> None:
        text = json.dumps(program, separators=(",", ":")).replace('"', "'")
        super().__init__(properties={"text": StringAttr(text)})

    @property
    def program(self) -> dict[str, Any]:
        return json.loads(self.text.data.replace("'", '"'))

    def verify_(self) -> None:
        try:
            is_whole = {"arguments", "ops", "results", "values"} <= self.program.keys()
        except (ValueError, AttributeError, RecursionError):
            is_whole = False
        if not is_whole:
            raise VerifyException("(C6) holds no program; delete it, or lower the source again")


Host = Dialect(
    "host", [AllocOp, ViewOp, RampOp, ConstantOp, AssumeNNaNOp, PhaseOp, CommentOp, SourceOp]
)

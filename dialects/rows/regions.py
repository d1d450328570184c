"""The row-wise ops that have a region."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import TensorType
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    lazy_traits_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..diagnostics import op_error
from ..tensor_ops import element_of, require, shape_of, tensor_op
from .base import RowsOp, extent_of
from .rowwise import ConstantOp
from .scalars import check_scalar
from .selection import SelectionOp

MAX_REPEATS = 1 << 16


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    """Ends the region of a `rows.map`, `rows.repeat` or `rows.fused`, and gives its values.

    ```mlir
    rows.yield %y : f32
    ```
    """

    name = "rows.yield"

    traits = lazy_traits_def(lambda: (IsTerminator(), Pure(), HasParent(MapOp, RepeatOp, FusedOp)))


class RegionOp(RowsOp):
    """`(argument = operand, …) {settings} : operand types -> result types { region }`."""

    inputs = var_operand_def()
    body = region_def("single_block")

    @staticmethod
    def inside(type: Attribute) -> Attribute:
        """The type that an operand or a result has within the region."""
        return type

    @property
    def arguments(self) -> Sequence[SSAValue]:
        return self.body.block.args

    @property
    def steps(self) -> list[Operation]:
        """The ops of the region, less the yield."""
        return list(self.body.block.ops)[:-1]

    @property
    def yielded(self) -> Sequence[SSAValue]:
        end = self.body.block.last_op
        require(isinstance(end, YieldOp), "(C26) needs a region that ends with rows.yield")
        assert end
        return end.operands

    def check_steps(self) -> None:
        """The region's ops are row-wise, and have this op's number of rows."""
        for op in self.steps:
            if not isinstance(op, RowsOp | SelectionOp) or isinstance(op, ConstantOp | FusedOp):
                raise op_error(op, f"(C29) cannot be in a {self.name}")
            if op.rows != self.rows:
                raise op_error(op, f"(C29) has {op.rows} rows in a {self.name} of {self.rows}")

    def checked_result_types(self) -> Sequence[Attribute]:
        require(len(self.results) > 0, "(C26) needs a result")
        types = super().checked_result_types()
        for what, outer, inner in (
            ("take", self.operands, self.arguments),
            ("yield", self.results, self.yielded),
        ):
            wanted, found = [self.inside(x.type) for x in outer], [x.type for x in inner]
            if wanted != found:
                must, does = (", ".join(map(str, each)) for each in (wanted, found))
                raise VerifyException(f"(C26) its region must {what} ({must}), not ({does})")
        return types

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def binding() -> tuple[Parser.UnresolvedArgument, UnresolvedOperand]:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            return argument, parser.parse_unresolved_operand()

        bindings = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, binding)
        op = cls.parse_signature(parser, [operand for _, operand in bindings])
        arguments = [
            argument.resolve(cls.inside(operand.type))
            for (argument, _), operand in zip(bindings, op.operands, strict=True)
        ]
        op.add_region(parser.parse_region(arguments))
        return op

    def print(self, printer: Printer) -> None:
        def binding(pair: tuple[SSAValue, SSAValue]) -> None:
            printer.print_ssa_value(pair[0])
            printer.print_string(" = ")
            printer.print_ssa_value(pair[1])

        printer.print_string(" ")
        with printer.in_parens():
            printer.print_list(zip(self.arguments, self.operands, strict=True), binding)
        self.print_signature(printer)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)


@tensor_op
class MapOp(RegionOp):
    """A scalar function of the operands, at every element of the result.

    Operands broadcast. One with a single row serves every row. One with `w` columns, where the
    result has `n · w`, has each element repeated `n` times; so a `tensor<R>` serves a whole row,
    and the result of a segmented reduction serves its segments.

    The region computes on f32, i32 and i1. A 16-bit float enters through `arith.extf`, and leaves
    through `arith.truncf`. It may hold these ops:

    - `arith`: `constant`, `select`, `cmpf`, `cmpi`, `addf`, `subf`, `mulf`, `divf`, `negf`,
      `maximumf`, `minimumf`, `maxnumf`, `minnumf`, `addi`, `subi`, `muli`, `minsi`, `maxsi`,
      `andi`, `ori`, `xori`, `bitcast`, `sitofp`, `uitofp`, `fptosi`, `extui`, `extf` and `truncf`;
      `shli`, `shrui` and `shrsi` by a constant; `divsi`, `remsi` and `floordivsi` by a positive
      constant. Integers wrap. `fptosi` of a number that i32 cannot hold gives any integer.
    - `math`: `absf`, `exp`, `log`, `sqrt`, `tanh` and `floor`.

    - (C26) The region takes an element of each operand, and yields one of the result.
    - (C27) It holds only the ops above.
    - (C28) Each operand broadcasts to the result.

    ```mlir
    %y = rows.map (%a = %x, %b = %top) : tensor<8x99xf32>, tensor<8xf32> -> tensor<8x99xf32> {
      %gap = arith.subf %a, %b : f32
      rows.yield %gap : f32
    }
    ```
    """

    name = "rows.map"

    result = result_def()

    traits = traits_def(Pure(), IsolatedFromAbove())

    @classmethod
    def over(cls, operands: Sequence[SSAValue], body: Block, shape: Sequence[int]) -> Self:
        """The map of `shape` whose region is `body`, which already ends with its yield."""
        assert body.last_op
        result = TensorType(body.last_op.operands[0].type, shape)
        return cls.create(operands=operands, result_types=[result], regions=[Region(body)])

    @staticmethod
    def inside(type: Attribute) -> Attribute:
        return type.element_type if isa(type, TensorType) else type

    def infer(self) -> Sequence[Attribute]:
        rows, width = extent_of(self.result)
        for operand in self.operands:
            height, columns = extent_of(operand)
            if height not in (1, rows) or width % columns:
                raise VerifyException(
                    f"(C28) cannot broadcast {operand.type} to {self.result.type}"
                )
        for op in self.steps:
            check_scalar(op)
        return self.result_types


@tensor_op
class RepeatOp(RegionOp):
    """Run the region `count` times, carrying one value a row from each run to the next.

    The operands are the first values, and the results are the last. The region may use any tensor
    that is defined before it.

    - (C26) The region takes and yields the types of the operands, which are those of the results.
    - (C29) It holds maps, reductions, scans, gathers, iotas and slices with as many rows.
    - (C30) The operands have rank 1 and one shape, and `1 <= count <= 2^16`.

    ```mlir
    %y = rows.repeat (%now = %x) {count = 3} : tensor<8xf32> -> tensor<8xf32> {
      %next = rows.map (%a = %now) : tensor<8xf32> -> tensor<8xf32> {
        %square = arith.mulf %a, %a : f32
        rows.yield %square : f32
      }
      rows.yield %next : tensor<8xf32>
    }
    ```
    """

    name = "rows.repeat"

    count = prop_def(Attribute)
    outputs = var_result_def()

    traits = traits_def(Pure())

    def captured(self) -> list[SSAValue]:
        """The tensors from outside that the region uses."""
        used = (operand for op in self.body.block.ops for operand in op.operands)
        return [value for value in dict.fromkeys(used) if not self.is_ancestor(value.owner)]

    def infer(self) -> Sequence[Attribute]:
        count = int(self.setting("count"))
        require(1 <= count <= MAX_REPEATS, f"(C30) count must be in [1, 2^16], not {count}")
        for value in self.operands:
            require(
                shape_of(value) == (self.rows,),
                f"(C30) carries one {element_of(value)} for each of {self.rows} rows, "
                f"not {value.type}",
            )
        self.check_steps()
        for op in self.steps:
            if isinstance(op, SelectionOp | RepeatOp):
                raise op_error(op, f"(C29) cannot be in a {self.name}")
        return self.operand_types


@tensor_op
class FusedOp(RegionOp):
    """Ops that a target builds together, in as few launches as it can. It means what they do.

    - (C26) The region takes the types of the operands, and yields those of the results.
    - (C29) It holds row-wise ops with one number of rows, no constant, and at most one selection.

    ```mlir
    %top = rows.fused (%a = %x) : tensor<8x99xf32> -> tensor<8xf32> {
      %v, %i = rows.select %a {k = 5} : tensor<8x99xf32> -> tensor<8x5xf32>, tensor<8x5xi32>
      %sum = rows.reduce %v : tensor<8x5xf32> -> tensor<8xf32>
      rows.yield %sum : tensor<8xf32>
    }
    ```
    """

    name = "rows.fused"

    outputs = var_result_def()

    traits = traits_def(Pure(), IsolatedFromAbove())

    @property
    def selection(self) -> SelectionOp | None:
        return next((op for op in self.steps if isinstance(op, SelectionOp)), None)

    def before_selection(self) -> list[Operation]:
        """The ops that the selection needs, in order."""
        needed = set(self.selection.operands if self.selection else ())
        found: list[Operation] = []
        for op in reversed(self.steps):
            if needed.intersection(op.results):
                needed.update(operand for each in op.walk() for operand in each.operands)
                found.append(op)
        return found[::-1]

    def after_selection(self) -> list[Operation]:
        """The row-wise ops that the selection does not need, in order."""
        earlier = {self.selection, *self.before_selection()}
        return [op for op in self.steps if op not in earlier]

    def infer(self) -> Sequence[Attribute]:
        self.check_steps()
        count = sum(isinstance(op, SelectionOp) for op in self.steps)
        require(count <= 1, f"(C29) holds at most one selection, not {count}")
        return self.result_types

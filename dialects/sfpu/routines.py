"""Routines of vector instructions, the calls that run them, and what they cost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.ir import Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, NoTerminator, SymbolOpInterface, SymbolTable
from xdsl.utils.exceptions import VerifyException

from .. import ttkernel as tt
from ..diagnostics import op_error
from ..host import CommentOp
from ..ttkernel import costs
from . import instructions as ops
from .base import (
    LANE_TIMES_TWO,
    MINUS_ONE,
    ONE,
    PAYLOAD,
    REGISTERS,
    ZERO,
    Instruction,
    InstructionOp,
)

_FLAG_STACK = 8


@dataclass(frozen=True, eq=False)
class Routine:
    """A routine as plain data, which can be priced without building its ops."""

    name: str
    about: str
    parameters: Sequence[str]
    body: Sequence[Instruction | str]
    """The instructions. A string is a comment on those that follow it."""

    @cached_property
    def instructions(self) -> list[Instruction]:
        return [each for each in self.body if not isinstance(each, str)]

    @cached_property
    def _counts(self) -> tuple[int, int, int]:
        instructions = self.instructions
        computed = sum(each.parameter is not None for each in instructions)
        return len(instructions), sum(each.op.CYCLES for each in instructions), computed

    def cost(self, chip: tt.Chip) -> costs.Cost:
        """What one call takes."""
        return costs.routine(chip, *self._counts)

    @property
    def code_bytes(self) -> int:
        instructions, _, computed = self._counts
        return 4 * (instructions + costs.OPS_TO_COMPUTE_AN_INSTRUCTION * computed)

    def first_fault(self) -> tuple[int, str] | None:
        """The position of the first instruction that breaks a rule of routines, and the cause."""
        written = {ZERO, ONE, MINUS_ONE, LANE_TIMES_TWO}
        paired, narrowed, stack = False, False, list[bool]()
        before = Instruction(ops.NopOp)
        for position, each in enumerate(self.instructions):
            if ops.is_hazard(before, each):
                return position, f"comes too soon after '{before.op.name}'; put an sfpnop between"
            reads = [] if each.op is ops.TransposeOp else ops.registers_read(each)
            if unwritten := [register for register in reads if register not in written]:
                return position, f"reads L{unwritten[0]}, which this routine has not written"
            written.update(range(REGISTERS) if each.op is ops.TransposeOp else each.writes)
            if each.op is ops.SwapOp and paired and max(each.reads) >= PAYLOAD:
                return position, "can swap only L0 to L3 while swaps are paired"
            if paired and ops.fails_while_paired(each):
                return position, f"cannot write L{each.vd} while swaps are paired"
            if each.op is ops.ConfigureOp:
                if narrowed:
                    return position, "needs every lane enabled"
                paired = bool(each.imm) if each.mode else paired
            elif each.op is ops.PushFlagsOp:
                stack.append(narrowed)
                if len(stack) > _FLAG_STACK:
                    return position, f"overflows the stack of {_FLAG_STACK} flags"
            elif each.op is ops.PopFlagsOp:
                if not stack:
                    return position, "has no sfppushc before it"
                narrowed = stack.pop()
            elif each.form.sets_flags:
                narrowed = each.op is not ops.EnableLanesOp
            before = each
        last = len(self.instructions) - 1
        if narrowed or stack or paired:
            return last, "ends a routine with lanes disabled, flags pushed or swaps paired"
        if before.op is ops.RotateOp:
            return last, "needs an sfpnop after it"
        return None


@irdl_op_definition
class RoutineOp(IRDLOperation):
    """Straight-line code for the vector unit, which `sfpu.call` runs on the math thread.

    The string says what it does, and heads its function in emitted source. A `host.comment` may
    stand before any instruction. Only DST outlasts a call.

    1. The parameters are of type `index`, and the body has only instructions and comments.
    2. A register is written before it is read, unless it is a constant: `L9` is 0, `L10` is 1.0,
       `L11` is −1.0, and `L15` is twice the number of each lane.
    3. No instruction follows another sooner than that one allows.
    4. It starts and ends with every lane enabled, no flags pushed, and swaps that are not paired.

    ```mlir
    sfpu.routine @order(%other) "Leaves the greater of two vectors at address 0." {
      sfpu.sfpload(L0, int32, 0)
      sfpu.sfpload(L1, int32, %other + 0)
      sfpu.sfpswap(L0, L1, vec_min_max)
      sfpu.sfpstore(L0, int32, 0)
    }
    ```
    """

    name = "sfpu.routine"
    sym_name = prop_def(StringAttr)
    about = prop_def(StringAttr)
    body = region_def("single_block")
    traits = traits_def(SymbolOpInterface(), IsolatedFromAbove(), NoTerminator())

    def __init__(self, routine: Routine) -> None:
        block = Block(arg_types=[tt.INDEX] * len(routine.parameters))
        for argument, name in zip(block.args, routine.parameters, strict=True):
            argument.name_hint = name
        for each in routine.body:
            if isinstance(each, str):
                block.add_op(CommentOp(each))
            else:
                offset = None if each.parameter is None else block.args[each.parameter]
                block.add_op(each.op.of(each, offset))
        properties = {"sym_name": StringAttr(routine.name), "about": StringAttr(routine.about)}
        super().__init__(properties=properties, regions=[Region(block)])

    @property
    def routine(self) -> Routine:
        body = [
            op.text.data if isinstance(op, CommentOp) else op.instruction
            for op in self.body.ops
            if isinstance(op, CommentOp | InstructionOp)
        ]
        parameters = [each.name_hint or "offset" for each in self.body.block.args]
        return Routine(self.sym_name.data, self.about.data, parameters, body)

    def verify_(self) -> None:
        if any(each.type != tt.INDEX for each in self.body.block.args):
            raise VerifyException("its parameters must be of type index")
        for op in self.body.ops:
            if not isinstance(op, CommentOp | InstructionOp):
                raise VerifyException(f"'{op.name}' is not a vector instruction")
        if fault := self.routine.first_fault():
            position, cause = fault
            raise op_error(
                [x for x in self.body.ops if not isinstance(x, CommentOp)][position], cause
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_ssa_value)
        printer.print_string(" ")
        printer.print_attribute(self.about)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name()
        parameters = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN,
            lambda: parser.parse_argument(expect_type=False).resolve(tt.INDEX),
        )
        about = StringAttr(parser.parse_str_literal())
        body = parser.parse_region(parameters)
        if not body.blocks:
            body.add_block(Block())
        return cls.create(properties={"sym_name": name, "about": about}, regions=[body])


@irdl_op_definition
class InitOp(tt.CallOp):
    """Readies the vector unit for routines: `_llk_math_eltwise_unary_sfpu_init_`.

    ```mlir
    sfpu.init()
    ```
    """

    name = "sfpu.init"
    THREADS: ClassVar = tt.Thread.MATH
    HEADER: ClassVar = "api/compute/eltwise_unary/eltwise_unary.h"


@irdl_op_definition
class CallOp(tt.CallOp):
    """Runs a routine between `_llk_math_eltwise_sfpu_start_` and `_llk_math_eltwise_sfpu_done_`.

    The routine's addresses count from the start of tile `idst`, and the other operands are its
    parameters. The start waits until the matrix unit has finished with DST.

    1. DST has 32 bits and is acquired, and the last SFPU init was `sfpu.init`.
    2. A vector that the routine reads has been written since DST was acquired.
    3. The routines of a kernel fit the room for code.

    ```mlir
    sfpu.routine @clear(%at) "Stores zeros." {
      sfpu.sfpstore(L9, int32, %at + 0)
    }
    func.func private @compute(%tile: index, %at: index) {
      sfpu.call @clear(%tile, %at)
      func.return
    }
    ```
    """

    name = "sfpu.call"
    idst = operand_def(tt.INDEX)
    arguments = var_operand_def(tt.INDEX)
    callee = prop_def(SymbolRefAttr)
    THREADS: ClassVar = tt.Thread.MATH
    HEADER: ClassVar = InitOp.HEADER

    @classmethod
    def of(cls, callee: str, operands: Sequence[SSAValue]) -> Self:
        return cls.create(operands=operands, properties={"callee": SymbolRefAttr(callee)})

    @property
    def routine(self) -> RoutineOp:
        found = SymbolTable.lookup_symbol(self, self.callee)
        if not isinstance(found, RoutineOp):
            raise VerifyException(f"{self.callee} is not an '{RoutineOp.name}'")
        return found

    def own_code(self) -> tuple[object, int]:
        routine = self.routine
        computed = sum(1 for each in routine.body.block.args for _ in each.uses)
        count = sum(isinstance(op, InstructionOp) for op in routine.body.ops)
        return routine, 4 * (count + costs.OPS_TO_COMPUTE_AN_INSTRUCTION * computed)

    def verify_(self) -> None:
        if (count := len(self.routine.body.block.args)) != len(self.arguments):
            raise VerifyException(
                f"{self.callee} takes a tile and {count} more operands, not {len(self.arguments)}"
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.callee)
        self.print_operands(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.of(parser.parse_symbol_name().data, cls.parse_operands(parser))

"""Prints PTO's assembly form, and spells out count and config words in either form."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from typing import IO

from xdsl.context import Context
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.target import Target

from .. import host
from ..diagnostics import op_error
from .chips import chip_of
from .manual import Order
from .pointers import POINTER_OPS, Merge, VMrgSort4Op, VSort32Op
from .sync import BarrierOp, FlagOp
from .types import constant_of


def decoded_words(op: Operation) -> str:
    """What the op's count and config mean on the module's target, as far as they are constant."""
    if not isinstance(op, VSort32Op | VMrgSort4Op):
        return ""
    on_hardware, parts = chip_of(op) is not None, list[str]()
    if isinstance(op, VMrgSort4Op) and (count := constant_of(op.count)) is not None:
        if on_hardware:
            parts.append(f"count {count:#x}: {', '.join(map(str, Merge.fields(count)))} records")
        else:
            parts.append(f"count: 4 x {count} elements")
    if (config := constant_of(op.config)) is not None:
        meaning = "illegal"
        with suppress(VerifyException):
            meaning = _hardware_config(config) if on_hardware else Order.decode(config)
        parts.append(f"config {config:#x}: {meaning}")
    return "; ".join(parts)


def _hardware_config(config: int) -> str:
    lists, repeat, exhausted = Merge.settings(config)
    return f"{lists} lists, repeat {repeat}" + ", stop when one is exhausted" * exhausted


class DecodingPrinter(Printer):
    """Ends the line of each sort and merge with its words, decoded."""

    def print_op(self, op: Operation) -> None:
        super().print_op(op)
        if comment := decoded_words(op):
            self.print_string(f"  // {comment}")


@dataclass(frozen=True)
class AssemblyTarget(Target):
    """The assembly form of a module that is one function of pointer ops, without control flow."""

    name = "ptoasm"

    decode_words: bool = False

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        entry = _only_function(module)
        text = StringIO()
        printer = (DecodingPrinter if self.decode_words else Printer)(text)
        if target := host.target_of(module):
            text.write(f".target {target}\n")
        for argument in entry.args:
            text.write(".arg ")
            printer.print_ssa_value(argument)
            text.write(f" : {argument.type}\n")
        output.write(text.getvalue())
        for op in entry.body.block.ops:
            if not isinstance(op, func.ReturnOp):
                printer.stream = line = StringIO()
                _print_statement(printer, op)
                output.write(f"{_without_prefix(line.getvalue(), op)}\n")


def _only_function(module: ModuleOp) -> func.FuncOp:
    entry = host.entry_function(module)
    for op in module.walk():
        if op in (module, entry):
            continue
        if isinstance(op, func.ReturnOp):
            printable = not op.operands
        elif isinstance(op, arith.ConstantOp):
            printable = constant_of(op.result) is not None
        else:
            printable = isinstance(op, (*POINTER_OPS, FlagOp, BarrierOp))
        if not printable or op.attributes or op.parent_op() is not entry:
            raise op_error(
                op,
                "has no assembly form, which holds one function of integer constants, flags and "
                "PTO ops on pointers, with no results or attributes; print this module as MLIR",
            )
    return entry


def _print_statement(printer: Printer, op: Operation) -> None:
    if isinstance(op, arith.ConstantOp):
        printer.print_string(".const ")
        printer.print_ssa_value(op.result)
        printer.print_string(f" = {constant_of(op.result)} : {op.result.type}")
    else:
        printer.print_op(op)


def _without_prefix(line: str, op: Operation) -> str:
    """An instruction is its op's own syntax, less the dialect's name."""
    results, equals, rest = line.partition(" = ") if op.results else ("", "", line)
    return results + equals + rest.removeprefix("pto.")

"""Python for `func`, `scf` and `arith`. Integers are indices, and never wrap."""

from __future__ import annotations

import builtins
import keyword
import math
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, f32, i1
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ..dialects import host, scalars
from ..dialects.diagnostics import SortirError
from .printer import (
    COMPARISONS,
    OPERATORS,
    Binding,
    Expression,
    SourcePrinter,
    applied,
    infix,
    number,
    shortest,
)


class PythonPrinter(SourcePrinter):
    COMMENT = "#"
    KEYWORDS = frozenset((*keyword.kwlist, *dir(builtins)))

    def claim(self, symbol: str, name: str) -> None:
        """The name is also that of the file, which Python must be able to import."""
        if name in sys.stdlib_module_names or name in ("numpy", "torch", "ml_dtypes"):
            raise SortirError(f"the name '{name}' is taken: {name}.py would hide a Python module")
        super().claim(symbol, name)

    def function(self, op: func.FuncOp) -> None:
        name = self.symbol(op.sym_name.data)
        with self.scope():
            listed = ", ".join(self.declare(argument) for argument in op.args)
            with self.compound(f"def {name}({listed})"):
                if results := self.block(op.body.block):
                    self.statement(f"return {', '.join(self.each(results))}")

    def array(self, table: host.ConstantOp, shape: Sequence[int]) -> str:
        """Print `table` as a NumPy array of the module, and give its name."""
        name = self.fresh(f"{table.result.name_hint or 'constant'}_table", scope=0)
        real = table.result.type.element_type == f32
        self.line(f"{name} = numpy.array([")
        self.elements(_real(x, f32).text if real else str(x) for x in table.values)
        self.line(f"], numpy.{'float32' if real else 'int32'}).reshape({list(shape)})")
        return name

    def statement(self, text: str) -> None:
        self.code(text)

    def initialize(self, name: str, type: Attribute, text: str | None, constant: bool) -> None:
        if text is not None:
            self.code(f"{name} = {text}")

    @contextmanager
    def compound(self, header: str) -> Generator[None]:
        self.code(f"{header}:")
        before = len(self._lines)
        with self.indented():
            yield
            if all(line.lstrip()[:1] in ("", "#") for line in self._lines[before:]):
                self.line("pass")

    def loop_header(
        self, name: str, type: Attribute, start: Expression, stop: Expression, step: Expression
    ) -> str:
        bounds = [start, stop, step] if step.text != "1" else [start, stop][start.text == "0" :]
        return f"for {name} in {applied('range', *bounds).text}"

    def branch_header(self, condition: str) -> str:
        return f"if {condition}"

    def scalar(self, op: Operation, operands: Sequence[Expression]) -> Expression | None:
        if operator := OPERATORS.get(type(op)):
            if op.results[0].type == i1:
                operator = {"&": "and", "|": "or"}.get(operator, operator)
            return infix(operands[0], operator, operands[1])
        match op:
            case arith.ConstantOp():
                return _constant(op.value)
            case arith.DivUIOp() | arith.FloorDivSIOp():
                return infix(operands[0], "//", operands[1])
            case arith.MinSIOp() | arith.MinUIOp():
                return applied("min", *operands)
            case arith.MaxSIOp() | arith.MaxUIOp():
                return applied("max", *operands)
            case arith.CmpiOp():
                return infix(operands[0], COMPARISONS[scalars.predicate(op)[-2:]], operands[1])
            case arith.SelectOp():
                test, yes, no = (operand.within(Binding.SUM) for operand in operands)
                return Expression(f"{yes} if {test} else {no}", Binding.LOOSE)
            case arith.IndexCastOp():
                return operands[0]
            case _:
                return None


def _constant(value: Attribute) -> Expression | None:
    if isa(value, IntegerAttr):
        return number(str(bool(value.value.data) if value.type == i1 else value.value.data))
    return _real(value.value.data, value.type) if isa(value, FloatAttr) else None


def _real(real: float, type: Attribute) -> Expression:
    if math.isfinite(real):
        return number(shortest(real, type))
    return Expression(f'float("{"-" * (math.copysign(1, real) < 0)}{abs(real)}")')

"""C++ for `func`, `scf` and `arith`.

An `iN` is a `uintN_t`, cast where an op reads it as signed. An `index` is signed, and is taken not
to be negative where it is divided or shifted.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, IntegerType, f32, i1
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ..dialects import scalars
from ..dialects.diagnostics import op_error
from .package import CPP_KEYWORDS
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

_LIBRARY = """assert errno half int8_t int16_t int32_t int64_t linux main size_t std uint8_t
uint16_t uint32_t uint64_t unix"""
_SIGNED: dict[type[Operation], str] = {arith.DivSIOp: "/", arith.RemSIOp: "%", arith.ShRSIOp: ">>"}
_EXTREMES: dict[type[Operation], str] = {
    arith.MinSIOp: "min",
    arith.MaxSIOp: "max",
    arith.MinUIOp: "min",
    arith.MaxUIOp: "max",
}
_FLOAT_LIMITS = {float.fromhex("0x1.fffffep127"): "__FLT_MAX__", 2.0**-126: "__FLT_MIN__"}
_NATIVE_CMPF = ("oeq", "olt", "ole", "ogt", "oge", "une")


class CppPrinter(SourcePrinter):
    """The file must include `<algorithm>` and `<cstdint>`."""

    COMMENT = "//"
    KEYWORDS = frozenset((*CPP_KEYWORDS, *_LIBRARY.split()))
    WIDTH = 120
    INDEX_BITS: ClassVar[int] = 32

    def type_name(self, type: Attribute) -> str:
        """A target extends this for its own types."""
        if isa(type, IndexType | IntegerType):
            return "bool" if type == i1 else self._integer(type, isinstance(type, IndexType))
        return "float" if type == f32 else "auto"

    def function(self, op: func.FuncOp, qualifiers: str = "static inline") -> None:
        if len(results := op.function_type.outputs.data) > 1:
            raise op_error(op, "has several results, which cannot be emitted")
        result = self.type_name(results[0]) if results else "void"
        name = self.symbol(op.sym_name.data)
        with self.scope():
            listed = ", ".join(f"{self.type_name(x.type)} {self.declare(x)}" for x in op.args)
            with self.compound(f"{qualifiers} {result} {name}({listed})".lstrip()):
                for value in self.block(op.body.block):
                    self.statement(f"return {self.of(value)}")

    def statement(self, text: str) -> None:
        self.code(f"{text};")

    def initialize(self, name: str, type: Attribute, text: str | None, constant: bool) -> None:
        declaration = f"{'const ' * constant}{self.type_name(type)} {name}"
        self.statement(declaration if text is None else f"{declaration} = {text}")

    def named_constant(self, name: str, type: Attribute, text: str) -> None:
        self.statement(f"constexpr {self.type_name(type)} {name} = {text}")

    @contextmanager
    def compound(self, header: str) -> Generator[None]:
        if header == "else":
            self._lines[-1] += " else {"
        else:
            self.code(f"{header} {{".lstrip())
        with self.indented():
            yield
        self.line("}")

    def loop_header(
        self, name: str, type: Attribute, start: Expression, stop: Expression, step: Expression
    ) -> str:
        advance = f"++{name}" if step.text == "1" else f"{name} += {step.text}"
        test = infix(Expression(name), "<", self._read(stop, type, signed=True)).text
        return f"for ({self._integer(type, True)} {name} = {start.text}; {test}; {advance})"

    def branch_header(self, condition: str) -> str:
        return f"if ({condition})"

    def scalar(self, op: Operation, operands: Sequence[Expression]) -> Expression | None:
        if isinstance(op, arith.ConstantOp):
            return _constant(op.value)
        kind, source, result = type(op), op.operands[-1].type, op.results[0].type
        target = self.type_name(result)
        if "auto" in (self.type_name(source), target) and not isinstance(op, arith.SelectOp):
            return None

        def signed() -> list[Expression]:
            return [self._read(operand, source, signed=True) for operand in operands]

        if operator := "/" if kind is arith.DivUIOp else OPERATORS.get(kind):
            if result == i1:
                operator = {"&": "&&", "|": "||", "^": "!="}.get(operator, operator)
            found = infix(operands[0], operator, operands[1])
            # C++ computes in `int` what is narrower, and a literal on the left of a shift.
            if target in ("uint8_t", "uint16_t"):
                return applied(target, found)
            if operator == "<<" and operands[0].text.isdigit():
                return infix(applied(target, operands[0]), operator, operands[1])
            return found
        if operator := _SIGNED.get(kind):
            return applied(target, infix(signed()[0], operator, signed()[1]))
        if extreme := _EXTREMES.get(kind):
            is_signed = kind in scalars.SIGNED
            found = applied(f"std::{extreme}<{self._integer(source, is_signed)}>", *operands)
            return found if is_signed == isinstance(source, IndexType) else applied(target, found)
        match op:
            case arith.CmpiOp():
                name = scalars.predicate(op)
                if name[0] in "su":
                    operands = [self._read(x, source, name[0] == "s") for x in operands]
                return infix(operands[0], COMPARISONS[name[-2:]], operands[1])
            case arith.CmpfOp() if scalars.predicate(op) in _NATIVE_CMPF:
                return infix(operands[0], COMPARISONS[scalars.predicate(op)[1:]], operands[1])
            case arith.SelectOp():
                test, yes, no = (operand.within(Binding.SUM) for operand in operands)
                return Expression(f"{test} ? {yes} : {no}", Binding.LOOSE)
            case arith.NegfOp():
                return number(f"-{operands[0].within(Binding.ATOM)}")
            case arith.IndexCastOp() | arith.ExtSIOp() | arith.SIToFPOp() if source != i1:
                same_width = self._integer(source, True) == self._integer(result, True)
                return applied(target, *(operands if same_width and result != f32 else signed()))
            case arith.ExtUIOp() | arith.TruncIOp():
                low = infix(operands[0], "&", number("1")) if result == i1 else operands[0]
                return applied(target, low)
            case arith.FPToSIOp():
                return applied(target, applied(self._integer(result, True), *operands))
            case arith.BitcastOp():
                typed = applied(self.type_name(source), *operands)
                return applied("__builtin_bit_cast", Expression(target), typed)
            case _:
                return None

    def _integer(self, type: Attribute, signed: bool) -> str:
        bits = self.INDEX_BITS if isinstance(type, IndexType) else scalars.bit_width(type)
        return f"{'' if signed else 'u'}int{max(bits, 8)}_t"

    def _read(self, value: Expression, type: Attribute, signed: bool) -> Expression:
        if value.text.isdigit() or signed == isinstance(type, IndexType):
            return value
        return applied(self._integer(type, signed), value)


def _constant(value: Attribute) -> Expression | None:
    if isa(value, IntegerAttr):
        data, bits = value.value.data, scalars.bit_width(value.type)
        if value.type == i1:
            return Expression("true" if data else "false")
        if data > 255 and data & (data + 1) == 0 and value.type != IndexType():
            return Expression(f"{data:#x}u")  # a mask
        if isinstance(value.type, IndexType) or 0 <= data < 1 << min(bits - 1, 20):
            return number(str(data))
        return Expression(f"{data % (1 << bits):#x}u")
    return float_literal(value.value.data) if isa(value, FloatAttr) else None


def float_literal(real: float) -> Expression:
    if math.isnan(real):
        return number("-" * (math.copysign(1, real) < 0) + '__builtin_nanf("")')
    if math.isinf(real):
        return number(f"{'-' * (real < 0)}__builtin_inff()")
    if limit := _FLOAT_LIMITS.get(abs(real)):
        return number("-" * (real < 0) + limit)
    return number(f"{shortest(real, f32)}f")

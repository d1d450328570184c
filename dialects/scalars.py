"""What the integer ops of `arith` compute, for the builder's folding and for the interpreter."""

from __future__ import annotations

import operator
from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerType
from xdsl.ir import Attribute, Operation

Binary = Callable[[int, int], int]


def is_integer(type: Attribute) -> bool:
    return isinstance(type, IntegerType | IndexType)


def bit_width(type: Attribute) -> int:
    return type.bitwidth if isinstance(type, IntegerType) else 64


def wrap(value: int, bits: int) -> int:
    """`value` as a signed number of `bits` bits; one bit stays 0 or 1."""
    if bits == 1:
        return value & 1
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


def _truncated(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _shift(by: Binary) -> Binary:
    def shift(a: int, b: int) -> int:
        if not 0 <= b < 64:
            raise ArithmeticError(f"shift by {b}")
        return by(a, b)

    return shift


SIGNED: dict[type[Operation], Binary] = {
    arith.AddiOp: int.__add__,
    arith.SubiOp: int.__sub__,
    arith.MuliOp: int.__mul__,
    arith.DivSIOp: _truncated,
    arith.RemSIOp: lambda a, b: a - b * _truncated(a, b),
    arith.FloorDivSIOp: int.__floordiv__,
    arith.CeilDivSIOp: lambda a, b: -(-a // b),
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    arith.AndIOp: int.__and__,
    arith.OrIOp: int.__or__,
    arith.XOrIOp: int.__xor__,
    arith.ShLIOp: _shift(int.__lshift__),
    arith.ShRSIOp: _shift(int.__rshift__),
}
UNSIGNED: dict[type[Operation], Binary] = {
    arith.DivUIOp: int.__floordiv__,
    arith.RemUIOp: int.__mod__,
    arith.CeilDivUIOp: lambda a, b: -(-a // b),
    arith.MinUIOp: min,
    arith.MaxUIOp: max,
    arith.ShRUIOp: _shift(int.__rshift__),
}
"""These read their operands as unsigned."""

COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
"""Keyed by the last two letters of a `cmpi` or `cmpf` predicate."""


def predicate(op: arith.CmpiOp | arith.CmpfOp) -> str:
    is_integer = isinstance(op, arith.CmpiOp)
    names = arith.CMPI_COMPARISON_OPERATIONS if is_integer else arith.CMPF_COMPARISON_OPERATIONS
    return names[op.predicate.value.data]

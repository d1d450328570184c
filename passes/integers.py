"""Exact i32 arithmetic from f32 arithmetic and bit operations, for the region of one map."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Operation, SSAValue

from ..dialects.diagnostics import op_error
from ..dialects.rows.scalars import constant_of
from ..dialects.scalars import predicate
from .builder import Value
from .ranges import EXACT, Ranges

_SIGN = 1 << 31
_DIGIT = 11
"""The bits of a digit. f32 holds the sum of three products of digits exactly."""
_HALF = 1 << 16
_ON_FLOATS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge"}
_ARITHMETIC = {
    arith.AddiOp: Value.__add__,
    arith.SubiOp: Value.__sub__,
    arith.MuliOp: Value.__mul__,
}


def floor(x: Value) -> Value:
    """Adding 2^23 rounds a smaller magnitude to a whole number. A larger one is whole already."""
    with x.builder.assuming_nnan(False):
        shift = (x < 0.0).select(-(2.0**23), 2.0**23)
        nearest = (abs(x) < 2.0**23).select((x + shift) - shift, x)
        return (nearest > x).select(nearest - 1.0, nearest)


class Integers:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._floats: dict[SSAValue, SSAValue] = {}
        """The f32 from which an i32 was converted, so that it is not converted back."""

    def expand(self, op: Operation, operands: Sequence[Value]) -> Value | None:
        """What replaces `op`, or None if it is no integer op or may stay."""
        x, y = operands[0], operands[-1]
        if isinstance(op, arith.FPToSIOp):
            return self._integer(x) if self._ranges.is_exact(x.ssa) else self._truncated(x)
        if y.element != i32:
            return None
        match op:
            case arith.SIToFPOp():
                return self._float(x)
            case arith.UIToFPOp():
                return (x >> 16).to(f32) * _HALF + (x & (_HALF - 1)).to(f32)
            case arith.CmpiOp():
                return self._compare(predicate(op), x, y)
            case arith.MinSIOp() | arith.MaxSIOp():
                name = "slt" if isinstance(op, arith.MinSIOp) else "sgt"
                return self._compare(name, x, y).select(x, y)
            case arith.ShRSIOp():
                sign = (self._float(x) < 0.0).select(-1, 0, i32)
                return ((x ^ sign) >> y) ^ sign
            case arith.AddiOp() | arith.SubiOp() | arith.MuliOp():
                if self._ranges.is_exact(x.ssa, y.ssa, op.result):
                    return self._integer(_ARITHMETIC[type(op)](self._float(x), self._float(y)))
                return _wrapping(op, x, y)
            case arith.DivSIOp() | arith.FloorDivSIOp() | arith.RemSIOp():
                return self._divide(op, x, y)
            case _:
                return None

    def _float(self, x: Value) -> Value:
        if (number := constant_of(x.ssa)) is not None:
            return x.builder.scalar(number, f32)
        return x.builder.wrap(self._floats[x.ssa]) if x.ssa in self._floats else x.to(f32)

    def _integer(self, whole: Value) -> Value:
        result = whole.to(i32)
        self._floats[result.ssa] = whole.ssa
        return result

    def _truncated(self, x: Value) -> Value:
        whole = (x < 0.0).select(-floor(abs(x)), floor(abs(x)))
        high = floor(whole * (1 / _HALF))
        return (high.to(i32) << 16) | (whole - high * _HALF).to(i32)

    def _compare(self, name: str, x: Value, y: Value) -> Value:
        relation = _ON_FLOATS[name[-2:]]
        # Rounding keeps the order, so it is enough that one side lies within the exact range.
        small = any((r := self._ranges(v.ssa)) and r.magnitude < EXACT for v in (x, y))
        if small and not name.startswith("u"):
            return self._float(x).compare(relation, self._float(y))
        if name in ("eq", "ne"):
            return (x ^ y).to(f32).compare(relation, 0.0)
        if name.startswith("s"):
            x, y = x ^ _SIGN, y ^ _SIGN
        high = (x >> 16).to(f32) - (y >> 16).to(f32)
        low = (x & (_HALF - 1)).to(f32) - (y & (_HALF - 1)).to(f32)
        return (high * _HALF + low).compare(relation, 0.0)

    def _divide(self, op: Operation, x: Value, y: Value) -> Value:
        if not self._ranges.is_exact(x.ssa, y.ssa):
            raise op_error(
                op, "divides only integers known to be within 2^24 of 0; clamp or mask them first"
            )
        dividend, divisor = self._float(x), self._float(y)
        # The estimate may be off by a few, and each correction divides what is left over.
        size, inverse = abs(dividend), 1 / (constant_of(y.ssa) or 1)
        quotient = floor(size * (inverse * (1 - 2.0**-22)))
        quotient = quotient + floor((size - quotient * divisor + 0.5) * (inverse * (1 - 2.0**-22)))
        quotient = quotient + (size - quotient * divisor >= divisor).to(f32)
        rest, is_negative = size - quotient * divisor, dividend < 0.0
        if isinstance(op, arith.RemSIOp):
            return self._integer(is_negative.select(-rest, rest))
        down = quotient + (rest > 0.0).to(f32) if isinstance(op, arith.FloorDivSIOp) else quotient
        return self._integer(is_negative.select(-down, quotient))


def _digits(x: Value) -> list[Value]:
    shifts, mask = range(0, 32, _DIGIT), (1 << _DIGIT) - 1
    if (number := constant_of(x.ssa)) is not None:
        return [x.builder.scalar((int(number) % 2**32 >> shift) & mask, f32) for shift in shifts]
    return [((x >> shift if shift else x) & mask).to(f32) for shift in shifts]


def _wrapping(op: Operation, x: Value, y: Value) -> Value:
    """The sum, difference or product modulo 2^32, digit by digit."""
    subtracts = isinstance(op, arith.SubiOp)
    a, b = _digits(x), _digits(~y if subtracts else y)
    if isinstance(op, arith.MuliOp):
        sums = [reduce(Value.__add__, (a[i] * b[n - i] for i in range(n + 1))) for n in range(3)]
    else:
        sums = [first + second for first, second in zip(a, b, strict=True)]
    low = (sums[0] + 1.0 if subtracts else sums[0]).to(i32)
    middle = (sums[1] + (low >> _DIGIT).to(f32)).to(i32)
    high = (sums[2] + (middle >> _DIGIT).to(f32)).to(i32)
    mask = (1 << _DIGIT) - 1
    return (low & mask) | ((middle & mask) << _DIGIT) | (high << 2 * _DIGIT)

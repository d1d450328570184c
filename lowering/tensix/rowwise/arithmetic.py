"""The core scalar ops of `rows.map`, as vector instructions.

An i32 is held in two's complement, and a bf16 as the f32 of the same value.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ....dialects.sfpu import InstructionOp
from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import MINUS_ONE, ONE, ZERO
from ..keys import HIGH_HALF, LOW_HALF, QUIET_NAN, SIGN
from ..sfpu.builder import RoutineBuilder, Test, Vector, bits

INFINITY = 0x7F80_0000
_FRACTION_BITS, _BIAS = 23, 127
_OPPOSITE: dict[Test, Test] = {"lt0": "gte0", "gte0": "lt0", "eq0": "ne0", "ne0": "eq0"}

# Minimax fits, from the first power up. They err by 1e-7 of 2^f, and by 1.5e-6 of ln(1 + f).
_EXP2 = (0.693151295, 0.240164444, 0.0557999313, 0.00901700556, 0.00186714169)
_LOG1P = (0.999901652, -0.497875005, 0.317648619, -0.193759918, 0.08556889, -0.0183384717)
_EXP2_AROUND_0 = (0.693146978, 0.240222421, 0.0555073375, 0.00967151305, 0.00132751465)
"""The same for f from −1/2 to 1/2. The last is a bf16, which takes one instruction to load."""
_ROUNDER = 1.5 * 2**_FRACTION_BITS + _BIAS
"""Adding this rounds to a whole n, and leaves the exponent field of 2^n in the low bits."""
_SIGMOID_RANGE = 87.5
"""A bf16 whose exponential lies between 2^126 and 2^127."""
_MINUS_RECIPROCAL = (-35 / 33, 4 / 11, -4 / 99)
"""This quadratic, from its constant term up, is within 1% of −1/m for m from 2 to 4."""


def real(word: int) -> float:
    """The f32 that has these bits."""
    return struct.unpack("f", struct.pack("I", word))[0]


@dataclass(frozen=True)
class Words:
    """A value in a few neighbouring columns, a vector each, or one word that is the same in all.

    The columns go through each op in step. So they share its constants, and one's instruction
    fills the cycle in which another's multiply-add is not ready. The operators compute in f32.
    """

    r: RoutineBuilder
    held: Sequence[Vector] | int

    @property
    def word(self) -> int | None:
        return self.held if isinstance(self.held, int) else None

    def vectors(self) -> Sequence[Vector]:
        """A constant is loaded anew each time, which is cheaper than keeping it."""
        if not isinstance(self.held, int):
            return self.held
        takes_two_loads = self.held & LOW_HALF and self.held & HIGH_HALF
        return [self.r.shared(self.held) if takes_two_loads else self.r.constant(self.held)]

    def each(self, make: Callable[..., Vector], *others: Words) -> Words:
        """`make`, on the vectors of each column. A single vector serves every column."""
        operands = [each.vectors() for each in (self, *others)]
        columns = range(max(map(len, operands)))
        return Words(self.r, [make(*(x[n % len(x)] for x in operands)) for n in columns])

    def unary(self, op: type[InstructionOp], mode: str = "", imm: int | None = None) -> Words:
        return self.each(partial(self.r.unary, op, mode, imm=imm))

    def constant(self, word: int) -> Words:
        return Words(self.r, word % (1 << 32))

    def number(self, value: Words | float) -> Words:
        return value if isinstance(value, Words) else self.constant(bits(value))

    def mad(self, factor: Words | float, addend: Words | float) -> Words:
        return self.each(self.r.mad, self.number(factor), self.number(addend))

    def __add__(self, other: Words | float) -> Words:
        return self.each(self.r.add, self.number(other))

    def __sub__(self, other: Words | float) -> Words:
        return self.each(self.r.sub, self.number(other))

    def __mul__(self, other: Words | float) -> Words:
        return self.each(self.r.mul, self.number(other))

    def plus(self, integer: int) -> Words:
        if -2048 <= integer < 2048:
            return self.unary(ops.IntegerAddOp, "imm", integer)
        return self.each(self.r.iadd, self.constant(integer))

    def shifted(self, left: int) -> Words:
        return self.each(partial(self.r.shift, count=left))


class Mask(NamedTuple):
    """True in the lanes whose word passes the test."""

    words: Words
    test: Test

    def __invert__(self) -> Mask:
        return Mask(self.words, _OPPOSITE[self.test])

    def in_sign(self) -> Mask:
        """The same mask, tested by the sign bit. Only a zero has 32 leading zeros."""
        if self.test in ("lt0", "gte0"):
            return self
        is_zero = self.words.unary(ops.LeadingZerosOp).shifted(31 - 5)
        return Mask(is_zero, "lt0" if self.test == "eq0" else "gte0")

    def stored(self) -> Words:
        """Words that are negative where the mask is true."""
        words, test = self.in_sign()
        return words if test == "lt0" else words.unary(ops.NotOp)


Value = Words | Mask


def select(mask: Mask, if_true: Words, if_false: Words) -> Words:
    r = if_true.r
    if if_true.word is not None and if_false.word is None:
        return select(~mask, if_false, if_true)

    def choose(condition: Vector, chosen: Vector, other: Vector) -> Vector:
        result = r.copy(other)
        with r.where(condition, mask.test):
            r.assign(result, chosen)
        return result

    return mask.words.each(choose, if_true, if_false)


# Bits and masks


def and_(a: Words, b: Words) -> Words:
    return a.each(a.r.and_, b)


def or_(a: Words, b: Words) -> Words:
    return a.each(a.r.or_, b)


def xor(a: Words, b: Words) -> Words:
    return a.each(a.r.xor, b)


def shift_left(a: Words, count: Words) -> Words:
    return a.shifted(count.word or 0)


def shift_right(a: Words, count: Words) -> Words:
    return a.shifted(-(count.word or 0))


def add_integers(a: Words, b: Words) -> Words:
    return a.each(a.r.iadd, b)


def negation(a: Mask) -> Mask:
    return ~a


def both(a: Mask, b: Mask) -> Mask:
    if a.test == b.test and a.test in ("eq0", "gte0"):
        return Mask(or_(a.words, b.words), a.test)
    a, b = a.in_sign(), b.in_sign()
    return both(a, b) if a.test == b.test == "gte0" else Mask(and_(a.stored(), b.stored()), "lt0")


def either(a: Mask, b: Mask) -> Mask:
    return ~both(~a, ~b)


def differ(a: Mask, b: Mask) -> Mask:
    a, b = a.in_sign(), b.in_sign()
    return Mask(xor(a.words, b.words), "lt0" if a.test == b.test else "gte0")


# Order. None of these heeds NaN, unless it says so.


def _ordered(a: Words, b: Words, keeps_greater: bool) -> Words:
    def pick(x: Vector, y: Vector) -> Vector:
        kept, other = a.r.copy(x), y if y.register in (ZERO, ONE, MINUS_ONE) else a.r.copy(y)
        a.r.order(*((kept, other) if keeps_greater else (other, kept)))
        return kept

    return a.each(pick, b)


def maximum(a: Words, b: Words) -> Words:
    """By sign and magnitude, which also orders an i32 against one that is not negative."""
    return _ordered(a, b, keeps_greater=True)


def minimum(a: Words, b: Words) -> Words:
    return _ordered(a, b, keeps_greater=False)


def at_least(x: Words, floor: Words) -> Words:
    """The maximum, but `floor` for NaN, which is made negative. `sfpabs` keeps a NaN's sign."""
    signed_if_nan = x.unary(ops.SetSignOp, "imm", 1).unary(ops.AbsoluteOp, "float")
    return maximum(or_(signed_if_nan, x), floor)


def coarse_rank(x: Words) -> Words:
    """A positive integer in the order of `x`, less its last bit. Both zeros get the same one."""
    r = x.r

    def signed(magnitude: Vector, sign: Vector) -> Vector:
        magnitude = r.copy(magnitude)
        with r.where(sign, "lt0"):
            r.emit(ops.IntegerAddOp, "sub", magnitude, r.constant(0))
        return r.iadd(magnitude, r.shared(1 << 30))

    return absolute(x).shifted(-1).each(signed, x)


def _moderate(x: Words) -> float | None:
    """A constant's value, if its difference from any number is neither NaN nor subnormal."""
    number = math.nan if x.word is None else real(x.word)
    return number + 0.0 if number == 0 or 2.0**-100 < abs(number) < math.inf else None


def less(a: Words, b: Words) -> Mask:
    """Adding +0 turns −0 and subnormals into +0, which leaves one word for each number."""
    if (limit := _moderate(b)) is not None:
        return Mask(a + (0.0 - limit), "lt0")
    if (limit := _moderate(a)) is not None:
        return Mask(a.number(limit) - b, "lt0")
    b = b + 0.0
    return Mask(xor(minimum(a + 0.0, b), b), "ne0")


def equal(a: Words, b: Words) -> Mask:
    for x, other in ((a, b), (b, a)):
        if (number := _moderate(other)) is not None:
            return Mask(xor(x, other) if number else x + 0.0, "eq0")
    return Mask(xor(a + 0.0, b + 0.0), "eq0")


def is_number(x: Words) -> Mask:
    return Mask(absolute(x).plus(-INFINITY - 1), "lt0")


# Floats


def add(a: Words, b: Words) -> Words:
    return a + b


def subtract(a: Words, b: Words) -> Words:
    return a - b


def multiply(a: Words, b: Words) -> Words:
    return a * b


def multiply_add(a: Words, b: Words, c: Words) -> Words:
    return a.mad(b, c)


def absolute(x: Words) -> Words:
    return x.unary(ops.SetSignOp, "imm", 0)


def _polynomial(x: Words, coefficients: Sequence[float]) -> Words:
    """The coefficients go from the constant term up."""
    *rest, last = coefficients
    result = x.number(last)
    for coefficient in reversed(rest):
        result = result.mad(x, coefficient)
    return result


def _with_fraction(power: float, x: Words) -> Words:
    return x.each(partial(x.r.binary, ops.SetMantissaOp, ""), x.number(power))


def _with_nan(result: Words, magnitude: Words) -> Words:
    """NaN where `magnitude` is. A clamp by swaps loses a NaN, and multiply-adds then keep it."""
    r = result.r

    def restore(value: Vector, tested: Vector, offset: Vector) -> Vector:
        value, tested = r.copy(value), r.copy(tested)
        with r.narrowing():
            r.emit(ops.IntegerAddOp, "add_gte0", tested, offset)
            r.set_half(value, "upper", QUIET_NAN >> 16)
        return value

    return result.each(restore, magnitude, result.constant(-INFINITY - 1))


def exp(x: Words, nnan: bool = False) -> Words:
    """2^n · 2^f, for a whole n and an f from 0 to 1. The ends of n's range give 0 and +∞."""
    t = minimum(maximum(x * math.log2(math.e), x.number(-126.5)), x.number(128.5))
    t = t if nnan else _with_nan(t, absolute(x))
    rounded = t + (2.0**-25 - 0.5) + _ROUNDER
    fraction = t - (rounded - _ROUNDER)
    return _polynomial(fraction, (1, *_EXP2)) * rounded.shifted(_FRACTION_BITS)


def exp_of_number(x: Words) -> Words:
    return exp(x, nnan=True)


def decay(x: Words, rate: Words, floor: Words) -> Words:
    """2^min(x · rate, 0), for an x that is not NaN. `floor` is about −127 / rate, and gives 0."""
    rounder = x.number(_ROUNDER)
    x = maximum(minimum(x, x.number(0)), floor)
    rounded = x.mad(rate, rounder)
    fraction = x.mad(rate, rounder - rounded)
    return _polynomial(fraction, (1, *_EXP2_AROUND_0)) * rounded.shifted(_FRACTION_BITS)


def sigmoid_of_number(x: Words) -> Words:
    """1 / (1 + exp(−x)). Beyond the clamp, that is 1, or less than the least normal number."""
    r, rounder = x.r, x.number(_ROUNDER)
    x = minimum(absolute(x), x.number(_SIGMOID_RANGE)).each(r.with_sign, x)
    rounded = x.mad(-math.log2(math.e), rounder)
    fraction = x.mad(-math.log2(math.e), rounder - rounded)
    minus_power = _polynomial(fraction, [-each for each in (1, *_EXP2_AROUND_0)])
    minus_divisor = minus_power.mad(rounded.shifted(_FRACTION_BITS), -1)
    # Subtracting a float's bits from twice those of 1 gives its reciprocal, to within 1/8.
    estimate = x.constant(SIGN + 2 * bits(1)).each(r.isub, minus_divisor)
    # 1 / (1 − e) is (1 + e)(1 + e²)(1 + e⁴)… Newton's corrections would be subnormal for a low x.
    error = minus_divisor.mad(estimate, 1)
    factor = error + 1
    for _ in range(2):
        error *= error
        factor = factor.mad(error, factor)
    return estimate * factor


def sigmoid(x: Words) -> Words:
    return _with_nan(sigmoid_of_number(x), absolute(x))


def log(x: Words) -> Words:
    field = x.unary(ops.ExponentOp, "nodebias")
    of_mantissa = _polynomial(_with_fraction(1, x) - 1, (0, *_LOG1P))
    result = (field.unary(ops.CastOp) - _BIAS).mad(math.log(2), of_mantissa)
    result = select(Mask(field.plus(-255), "eq0"), x, result)
    result = select(Mask(x, "lt0"), x.constant(QUIET_NAN), result)
    return select(Mask(field, "eq0"), x.number(-math.inf), result)


def _reciprocal_factors(x: Words) -> tuple[Words, Words]:
    """Two floats whose product is 1/x, unless x is NaN: one from −1/2 to −1/4, and a power of 2.

    Complementing the sign and the exponent field gives the power, which is ∓∞ for a zero.
    """
    mantissa = _with_fraction(2, x)
    estimate = _polynomial(mantissa, _MINUS_RECIPROCAL)
    for _ in range(2):
        estimate = mantissa.mad(estimate, 1).mad(estimate, estimate)
    return estimate, and_(x.unary(ops.NotOp), x.constant(SIGN | INFINITY))


def reciprocal(x: Words) -> Words:
    return select(is_number(x), multiply(*_reciprocal_factors(x)), x)


def divide(a: Words, b: Words) -> Words:
    """The reciprocal of a huge divisor would be subnormal, so there the power goes in first."""
    estimate, power = _reciprocal_factors(b)
    is_huge = Mask(b.unary(ops.ExponentOp).plus(1 - _BIAS), "gte0")
    return select(is_number(b), select(is_huge, a * power * estimate, a * (estimate * power)), b)


# Conversions


def to_float(x: Words) -> Words:
    """The unit converts by sign and magnitude, in which −2^31 would read as −0."""
    r, magnitude = x.r, x.unary(ops.AbsoluteOp, "int")
    result = magnitude.unary(ops.CastOp).each(r.with_sign, x)
    return select(Mask(magnitude, "lt0"), x.number(-(2.0**31)), result)


def to_integer(x: Words) -> Words:
    """For whole numbers of at most 2^24 in magnitude. A zero shifts its hidden bit out."""
    field = maximum(x.unary(ops.ExponentOp, "nodebias"), x.constant(_BIAS - 1))
    magnitude = x.unary(ops.MantissaOp).each(x.r.shift, field.plus(-_BIAS - _FRACTION_BITS))
    return select(Mask(x, "lt0"), x.constant(0).each(x.r.isub, magnitude), magnitude)


def to_bf16(x: Words) -> Words:
    """Rounds to the nearest, with ties to even. The unit's own rounding keeps neither rule."""
    is_odd = x.shifted(15).shifted(-31)
    rounded = and_(add_integers(x.plus(LOW_HALF >> 1), is_odd), x.constant(HIGH_HALF))
    return select(is_number(x), rounded, x.constant(QUIET_NAN))

"""The floating-point formats that sortir sorts, and their bit patterns."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import BFloat16Type, Float16Type, Float32Type
from xdsl.ir import Attribute


@dataclass(frozen=True)
class FloatFormat:
    name: str
    type: BFloat16Type | Float16Type | Float32Type
    bits: int
    fraction_bits: int

    @property
    def bytes(self) -> int:
        return self.bits // 8

    @property
    def sign(self) -> int:
        """The sign bit. The bits below it, `sign - 1`, are the magnitude."""
        return 1 << (self.bits - 1)

    @property
    def infinity(self) -> int:
        """The bits of +inf. Every larger magnitude is a NaN."""
        return self.sign - (1 << self.fraction_bits)

    @property
    def largest(self) -> float:
        """The largest finite value."""
        exponent = (self.infinity >> self.fraction_bits) // 2
        return (2 - 2.0**-self.fraction_bits) * 2.0**exponent


F32 = FloatFormat("f32", Float32Type(), 32, 23)
BF16 = FloatFormat("bf16", BFloat16Type(), 16, 7)
F16 = FloatFormat("f16", Float16Type(), 16, 10)
FORMATS: dict[Attribute, FloatFormat] = {each.type: each for each in (F32, BF16, F16)}

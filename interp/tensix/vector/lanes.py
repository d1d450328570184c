"""What the vector instructions compute, as functions of matrices of words."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import LANES, InstructionOp
from ....dialects.ttkernel import CHIPS
from .. import formats
from ..formats import EXPONENT, HIGH_HALF, SIGN, Words
from .dataflow import Function

_MAGNITUDE, _MANTISSA, _LOW_HALF = 0x7FFF_FFFF, 0x007F_FFFF, 0xFFFF
_ROTATED = np.roll(np.arange(LANES).reshape(4, 8), 1, axis=1).ravel()


def signed(words: Words) -> NDArray[np.int32]:
    return words.view(np.int32)


def rank(words: Words) -> Words:
    return formats.rank(words).view(np.uint32)


def _order(a: Words, b: Words) -> tuple[Words, Words]:
    a, b = signed(a), signed(b)
    return np.maximum(a, b), np.minimum(a, b)


_REVERSED_ROWS = {"vec_min_max": (), "subvec_min01_max23": (2, 3), "subvec_min02_max13": (1, 3)}


@cache
def comparator(mode: str, negative_ties_swap: bool) -> Function:
    """A mode of `sfpswap`, on two ranks and then their payloads, if they have any."""
    reverses = np.isin(np.arange(LANES) // 8, _REVERSED_ROWS[mode])

    def compare(*operands: Words) -> Sequence[Words]:
        if len(operands) == 2 and mode == "vec_min_max":
            return _order(*operands)
        a, b = signed(operands[0]), signed(operands[1])
        is_less = (a < b) | (a == b) & (a < 0) if negative_ties_swap else a < b
        swaps, results = is_less ^ reverses, list[Words]()
        for first, second in zip(operands[::2], operands[1::2], strict=True):
            change = (first ^ second) * swaps
            results += (first ^ change, second ^ change)
        return results

    return compare


def transpose(*four: Words) -> Words:
    return np.array(four).reshape(4, -1, 4, 8).transpose(2, 1, 0, 3).reshape(4, -1, LANES)


_ADDER_BITS = 26
"""The adder keeps this many bits below the greater exponent of its two terms."""


def _result(total: NDArray[np.float32], is_wormhole: bool) -> Words:
    """Each chip has one NaN and no subnormals, and Wormhole has no −0."""
    nan = np.uint32(0xFF80_0001 if is_wormhole else 0x7FC0_0000)
    words = np.where(np.isnan(total), nan, total.view(np.uint32))
    return np.where(words & EXPONENT, words, 0 if is_wormhole else words & SIGN)


def _add(is_wormhole: bool) -> Function:
    """A multiply-add with a factor of 1 rounds as IEEE 754 does, which is quicker to compute."""

    def add(*operands: Words) -> Words:
        a, b = formats.flush_subnormals(np.array(operands)).view(np.float32)
        return _result(a + b, is_wormhole)

    return add


def _multiply_add(is_wormhole: bool) -> Function:
    """Each term is cut to the adder's bits, and made odd if that lost something but not all.

    On Wormhole, a sum that has grown by two bits drops its second lowest before it is rounded.
    """

    def multiply_add(*operands: Words) -> Words:
        given = formats.flush_subnormals(np.array(operands))
        (a, b, c), fields = given.view(np.float32), signed(given >> 23 & 0xFF)
        terms, field = np.array([a.astype(np.float64) * b, c]), fields[0] + fields[1] - 127
        overflows = (field >= 255) & (is_wormhole | np.isfinite(c))
        terms[0] *= np.where(field < 0, 0, np.where(overflows, np.inf, 1))
        unit = np.ldexp(1.0, np.maximum(field, fields[2]) - 127 - _ADDER_BITS)
        exact = np.abs(terms) / unit
        whole = exact.astype(np.int32)
        cut = np.copysign(whole | (whole != exact) & (whole > 0), terms).sum(0)
        if is_wormhole:
            size = np.abs(cut).astype(np.int32)
            cut = np.copysign(size & ~(size >> _ADDER_BITS + 2 << 1), cut)
        plain = terms[0] + terms[1]
        total = np.asarray(
            np.where(np.isfinite(plain) & (terms[0] != 0), cut * unit, plain), np.float32
        )
        return _result(total, is_wormhole)

    return multiply_add


ADD = {chip: _add(chip == "wormhole") for chip in CHIPS}
MULTIPLY_ADD = {chip: _multiply_add(chip == "wormhole") for chip in CHIPS}


def _shift(counts: Words, words: Words) -> Words:
    return np.where(signed(counts) >= 0, words << (counts & 31), words >> (-counts & 31))


def _with_exponent(words: Words, exponents: Words) -> Words:
    return words & (SIGN | _MANTISSA) | (exponents & 0xFF) << 23


def _add_exponent(words: Words, addends: Words) -> Words:
    changed = _with_exponent(words, (words >> 23) + addends)
    return np.where(words & EXPONENT == EXPONENT, words, changed)


def _round_to_integer(most: int, sign: int) -> Function:
    def round_to_integer(words: Words) -> Words:
        magnitudes = (words & _MAGNITUDE).view(np.float32).astype(np.float64)
        rounded = np.fmin(np.floor(magnitudes + 0.5), most).astype(np.uint32)
        return np.where(rounded, rounded | words & sign, 0)

    return round_to_integer


def _round_to_bf16(words: Words) -> Words:
    tidy = formats.tidy(words)
    return np.where(tidy & EXPONENT == EXPONENT, tidy, (tidy + 0x8000) & HIGH_HALF)


_Unary = Callable[[Words], Any]
_Binary = Callable[[Words, Words], Any]

UNARY: dict[tuple[type[InstructionOp], str], _Unary] = {
    (ops.MoveOp, "negate"): lambda c: c ^ SIGN,
    (ops.NotOp, ""): np.invert,
    (ops.AbsoluteOp, "int"): lambda c: np.abs(signed(c)),
    (ops.AbsoluteOp, "float"): lambda c: np.where(c > SIGN | EXPONENT, c, c & _MAGNITUDE),
    (ops.RotateOp, "subvec_shflror1"): lambda c: c.take(_ROTATED, 1),
    (ops.LeadingZerosOp, ""): lambda c: 32 - np.frexp(c.astype(np.float64))[1],
    (ops.ExponentOp, ""): lambda c: (c >> 23 & 0xFF) - 127,
    (ops.ExponentOp, "nodebias"): lambda c: c >> 23 & 0xFF,
    (ops.MantissaOp, ""): lambda c: c & _MANTISSA | 1 << 23,
    (ops.MantissaOp, "pad9"): lambda c: c & _MANTISSA,
    (ops.CastOp, ""): lambda c: (c & _MAGNITUDE).astype(np.float32).view(np.uint32) | c & SIGN,
    (ops.RoundOp, "fp32_to_fp16b"): _round_to_bf16,
    (ops.RoundOp, "fp32_to_uint16"): _round_to_integer(0xFFFF, 0),
    (ops.RoundOp, "fp32_to_int16"): _round_to_integer(0x7FFF, SIGN),
    (ops.StoreOp, "hi16"): lambda d: formats.word_of_uint16(d >> 16) | d & _LOW_HALF,
    (ops.StoreOp, "lo16"): lambda d: formats.word_of_uint16(d) | d >> 16,
    (ops.LoadImmediateOp, "floatb"): lambda imm: imm << 16,
    (ops.LoadImmediateOp, "ushort"): lambda imm: imm,
    (ops.LoadImmediateOp, "short"): lambda imm: signed(imm << 16) >> 16,
}
"""The instructions that have one source."""

BINARY: dict[tuple[type[InstructionOp], str], _Binary] = {
    (ops.LoadImmediateOp, "upper"): lambda d, imm: d & _LOW_HALF | imm << 16,
    (ops.LoadImmediateOp, "lower"): lambda d, imm: d & HIGH_HALF | imm,
    (ops.IntegerAddOp, "add"): np.add,
    (ops.IntegerAddOp, "imm"): np.add,
    (ops.IntegerAddOp, "sub"): np.subtract,
    (ops.AndOp, ""): np.bitwise_and,
    (ops.OrOp, ""): np.bitwise_or,
    (ops.XorOp, ""): np.bitwise_xor,
    (ops.ShiftOp, ""): _shift,
    (ops.ShiftOp, "imm"): lambda d, imm: _shift(imm, d),
    (ops.SetExponentOp, ""): _with_exponent,
    (ops.SetExponentOp, "imm"): _with_exponent,
    (ops.SetExponentOp, "exponent"): lambda c, d: _with_exponent(c, d >> 23),
    (ops.SetMantissaOp, ""): lambda c, d: c & (SIGN | EXPONENT) | d & _MANTISSA,
    (ops.SetSignOp, ""): lambda c, d: c & _MAGNITUDE | d & SIGN,
    (ops.SetSignOp, "imm"): lambda c, imm: c & _MAGNITUDE | imm << 31,
    (ops.AddExponentOp, "add"): _add_exponent,
}
"""Those that have two, in the order `vc`, `vd`, `imm`."""

TESTS: dict[str, _Unary] = {
    "lt0": lambda c: c >> 31,
    "gte0": lambda c: signed(c) >= 0,
    "eq0": lambda c: c == 0,
    "ne0": lambda c: c != 0,
}
"""Each gives 1 in the lanes that pass, and 0 in the others."""

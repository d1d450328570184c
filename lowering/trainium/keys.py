"""Values and their indices as records that f32 comparisons put in order. The best key is largest.

No engine is known to compare 32-bit integers exactly, so a record is one of two things:

- Two f32, the key and the index. The key is the value, negated for the smallest, and with NaN made
  an infinity. To tell the two apart, one kind has 2^24 taken from its index, which wins it the tie.
- For 16-bit values and indices below 2^15, one normal f32 whose bits are the sign, then the
  value's magnitude plus a bias, then the index. No two such keys are equal.
"""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import bf16, f16, f32, i32
from xdsl.ir import Attribute

from ...dialects.nisa.tensors import Alu, ui16
from .builder.instructions import NkiBuilder
from .builder.views import View
from .select.order import Order

Records = Sequence[View]
"""Keys, then indices unless they are packed into the keys."""

_PRECEDENCE = 2.0**24
PADDING = (-math.inf, 2 * _PRECEDENCE)
"""A record that loses to every real one."""

_INDEX_BITS = 15
_INDEX = (1 << _INDEX_BITS) - 1
_BIAS = 1 << 8
"""It keeps the exponent of a packed key above 0."""
_NEGATE = 1 << 31 | _INDEX
"""A negative key falls as its bits grow, so its index is not inverted as a positive key's is."""
_INFINITY: dict[Attribute, int] = {bf16: 0x7F80, f16: 0x7C00}


def packs(dtype: Attribute, span: int) -> bool:
    """Whether indices below `span` fit into the keys."""
    return dtype != f32 and span <= 1 << _INDEX_BITS


def flags(nki: NkiBuilder, name: str, x: View, test: Alu, bound: View | float) -> View:
    """A comparison as a predicate. Writing it as bf16 lets Vector use its performance mode."""
    return nki.map(name, x, (test, bound), dtype=bf16).view(ui16)


def is_number(nki: NkiBuilder, x: View) -> View:
    return flags(nki, "is_number", x, Alu.LESS_EQUAL, math.inf)


def without_nan(nki: NkiBuilder, x: View, order: Order, dtype: Attribute | None = None) -> View:
    """Keys in which NaN is +inf, before the sign is applied: `minimum` discards NaN."""
    return nki.map("keys", x, (Alu.MINIMUM, math.inf), (Alu.MULTIPLY, order.sign), dtype=dtype)


def legend(order: Order, packed: bool) -> str:
    """What `encode` does, for the reader of a kernel."""
    if packed:
        return (
            f"Pack each element into one f32: its sign, its magnitude plus {_BIAS}, and "
            f"{_INDEX_BITS} bits of index. Every NaN gets one magnitude, just above infinity's."
        )
    text = (
        f"A record is an f32 key{'' if order.largest else ', the negated element,'} and an index."
    )
    nan = " NaN becomes an infinity; of the two, the one that comes first has 2^24 off its index."
    return text if order.nnan else text + nan


def encode(nki: NkiBuilder, x: View, indices: View, order: Order, packed: bool) -> Records:
    """New tiles for the records of `x`. The indices are whole numbers of any type."""
    if packed:
        return [_pack(nki, x, indices, order)]
    keys, ids = without_nan(nki, x, order, f32), nki.like(x, "ids", f32)
    if order.nnan:
        nki.tensor_copy(ids, indices)
    else:
        comes_first = Alu.NOT_EQUAL if order.nan_first else Alu.EQUAL
        early = nki.combine("early", x, comes_first, x, bf16)
        nki.scalar_tensor_tensor(ids, early, (Alu.MULTIPLY, -_PRECEDENCE), Alu.ADD, indices)
    return [keys, ids]


def decode(nki: NkiBuilder, records: Records, order: Order, dtype: Attribute) -> tuple[View, View]:
    """The values and the i32 indices. −0 may come back as +0."""
    if len(records) == 1:
        return _unpack(nki, records[0], order, dtype)
    keys, ids = records
    values = nki.map("best", keys, (Alu.MULTIPLY, order.sign), dtype=dtype)
    if order.nnan:
        return values, nki.copy("indices", ids, i32)
    early, indices = flags(nki, "early", ids, Alu.LESS, 0), nki.like(ids, "indices", i32)
    nki.scalar_tensor_tensor(indices, early.view(bf16), (Alu.MULTIPLY, _PRECEDENCE), Alu.ADD, ids)
    nki.select(values, early, values, math.nan, reverse=order.nan_first)
    return values, indices


def _pack(nki: NkiBuilder, x: View, indices: View, order: Order) -> View:
    magnitude = nki.map("magnitude", x.view(ui16), (Alu.BITWISE_AND, 0x7FFF))
    one_nan = (Alu.MINIMUM, _INFINITY[x.dtype] + 1)
    word = nki.map("packed", magnitude, one_nan, (Alu.ADD, _BIAS), dtype=i32)
    inverted = nki.map("inverted", indices, (Alu.MULTIPLY, -1), (Alu.ADD, _INDEX), dtype=i32)
    nki.tensor_scalar(word, word, (Alu.LEFT_SHIFT, _INDEX_BITS))
    nki.tensor_tensor(word, word, Alu.BITWISE_OR, inverted)
    # Zeros and NaN count as positive, whatever their sign bits say.
    negated = (Alu.EQUAL, 1 if order.largest else 0)
    is_negated = nki.map("is_negated", x, (Alu.LESS, 0), negated, dtype=bf16).view(ui16)
    nki.copy_where(word, nki.map("negated", word, (Alu.BITWISE_XOR, _NEGATE)), is_negated)
    return word.view(f32)


def _unpack(nki: NkiBuilder, keys: View, order: Order, dtype: Attribute) -> tuple[View, View]:
    is_negated = flags(nki, "is_negated", keys, Alu.LESS, 0)
    word = nki.map("word", keys.view(i32), (Alu.BITWISE_XOR, _INDEX))
    nki.copy_where(word, keys.view(i32), is_negated)
    indices = nki.map("indices", word, (Alu.BITWISE_AND, _INDEX))
    magnitude = nki.map(
        "magnitude", word, (Alu.RIGHT_SHIFT, _INDEX_BITS), (Alu.BITWISE_AND, 0xFFFF)
    )
    is_negative = (Alu.EQUAL, 1 if order.largest else 0)
    sign = nki.map("sign", is_negated.view(bf16), is_negative, (Alu.MULTIPLY, 0x8000))
    bits = nki.like(keys, "best", ui16)
    nki.scalar_tensor_tensor(bits, magnitude, (Alu.SUBTRACT, _BIAS), Alu.ADD, sign)
    return bits.view(dtype), indices

"""Values as unsigned 32-bit keys, which GpSimd compares exactly. The best has the largest key."""

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute

from ...dialects.elements import F32, FORMATS
from ...dialects.nisa.tensors import Alu, ui16, ui32
from .builder.kernel import NkiBuilder, View
from .select.order import Order
from .select.scan import is_nan

SIGN, ALL = 0x8000_0000, 0xFFFF_FFFF
NAN_ABOVE, NAN_BELOW = 0xFFC0_0000, 0x003F_FFFF
"""The keys of a positive and a negative NaN, which lie beyond the infinities'."""
PADDING = 1
"""Below every real key. It is not 0, so that its complement can still grow by one."""


def spare_bits(dtype: Attribute) -> int:
    """How many low bits of a key say nothing about the value."""
    return F32.fraction_bits - FORMATS[dtype].fraction_bits


def packs(dtype: Attribute, span: int, carried: bool) -> bool:
    """Whether positions fit into the keys. That halves the data, and breaks ties for nothing."""
    return not carried and span <= 1 << spare_bits(dtype)


def pack(nki: NkiBuilder, keys: View, positions: View, span: int) -> None:
    """Puts positions below `span`, a power of two, into the keys, so that the lower wins a tie."""
    nki.tensor_scalar(keys, keys, (Alu.BITWISE_OR, span - 1))
    nki.tensor_tensor(keys, keys, Alu.BITWISE_XOR, positions)


def unpack(nki: NkiBuilder, keys: View, span: int) -> View:
    return nki.map("ids", keys, (Alu.BITWISE_AND, span - 1), (Alu.BITWISE_XOR, span - 1))


def encode(nki: NkiBuilder, x: View, order: Order) -> View:
    # Adding 0 turns −0 into +0, so that the two tie.
    signed = nki.map("signed", x, (Alu.MULTIPLY, order.sign), (Alu.ADD, 0), dtype=f32)
    negative = nki.map("negative", signed, (Alu.LESS, 0), dtype=ui16)
    keys = _flip(nki, signed.view(ui32), SIGN, ALL, negative)
    if not order.nnan:
        nki.fill_where(keys, NAN_ABOVE if order.nan_first else NAN_BELOW, is_nan(nki, x))
    return keys


def decode(nki: NkiBuilder, keys: View, order: Order, dtype: Attribute) -> View:
    """The values, whatever the spare bits hold."""
    bits = _flip(nki, keys, ALL, SIGN, nki.map("positive", keys, (Alu.BITWISE_AND, SIGN)))
    if spare := spare_bits(dtype):
        nki.tensor_scalar(bits, bits, (Alu.BITWISE_AND, ALL >> spare << spare))
    return nki.map("best", bits.view(f32), (Alu.MULTIPLY, order.sign), (Alu.ADD, 0), dtype=dtype)


def _flip(nki: NkiBuilder, words: View, bits: int, other_bits: int, where_other: View) -> View:
    flipped = nki.map("keys", words, (Alu.BITWISE_XOR, bits))
    nki.copy_where(flipped, nki.map("other", words, (Alu.BITWISE_XOR, other_bits)), where_other)
    return flipped

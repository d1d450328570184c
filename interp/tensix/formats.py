"""Tiles as bytes and as words of DST, and what unpacking and packing do to them (as on ttsim).

A tile of DST is 32 × 32 words of 32 bits. A 16-bit DST uses the high half of each.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dialects.ttkernel.chips import FACE, TILE, TILE_ELEMENTS, DataFormat

Bytes = NDArray[np.uint8]
Words = NDArray[np.integer[Any]]
"""An array of `uint32`. NumPy's type stubs lose the width in arithmetic with Python integers."""

SIGN, EXPONENT, HIGH_HALF = 0x8000_0000, 0x7F80_0000, 0xFFFF_0000
_TF32 = 0xFFFF_E000
STALE = 0xA5A5_0000
"""Stands for whatever the other half of a word held before a 16-bit write."""

PLACE = np.arange(TILE_ELEMENTS).reshape(2, 2, FACE, FACE).swapaxes(1, 2).reshape(TILE, TILE)
"""Where element (row, column) lies among the four faces of a tile."""
_TRANSPOSED_PLACE = np.ascontiguousarray(PLACE.T)
_ELEMENT = np.argsort(PLACE.ravel())

# DST keeps a bf16 as sign, mantissa, exponent, and an integer of 16 bits as it is. So the same
# half word has two readings, and these tables turn one into the other.
_HALVES = np.arange(1 << 16, dtype=np.uint32)
_WORD_OF_UINT16 = (_HALVES & 0x8000 | (_HALVES & 0xFF) << 7 | _HALVES >> 8 & 0x7F) << 16
_UINT16_OF_HALF = np.argsort(_WORD_OF_UINT16).astype(np.uint32)


def word_of_uint16(integers: Words) -> Words:
    """The words whose high half holds the low 16 bits of `integers`."""
    return _WORD_OF_UINT16.take(integers & 0xFFFF)


def uint16_of_word(words: Words) -> Words:
    return _UINT16_OF_HALF.take(words >> 16)


def rank(words: NDArray[Any]) -> NDArray[np.int32]:
    """Integers that order as the SFPU orders `words`: −NaN < −∞ < −0 < +0 < +∞ < +NaN.

    The map is its own inverse.
    """
    signed = words.view(np.int32)
    return signed ^ (signed >> 31) & 0x7FFF_FFFF


def flush_subnormals(words: Words) -> Words:
    """Subnormals become the zero of their sign, as in the SFPU's store of a float."""
    return np.where(words & EXPONENT, words, words & SIGN)


def tidy(words: Words) -> Words:
    """NaN becomes the infinity of its sign; −0 and subnormals become +0."""
    exponent = words & EXPONENT
    return np.where(exponent == EXPONENT, words & (SIGN | EXPONENT), words * (exponent != 0))


_TIDY_WORD_OF_BF16 = tidy(_HALVES << 16)
_PACKED_BF16 = (_TIDY_WORD_OF_BF16 >> 16).astype(np.uint16)


def unpack(page: Bytes, source: DataFormat, wide: bool, direct: bool, transpose: bool) -> Words:
    """The tile in DST, which is 32 bits `wide` or not, reached `direct`ly or through SrcA.

    A float goes from SrcA to a wide DST through the adder, which knows neither NaN nor −0.
    """
    place = _TRANSPOSED_PLACE if transpose else PLACE
    if source.element_bytes == 4:
        words = page.view(np.uint32).take(place)
        if direct:
            return words
        return tidy(words & _TF32) if wide else flush_subnormals(words) & HIGH_HALF
    halves = page.view(np.uint16).take(place)
    if source == DataFormat.UINT16:
        return halves | np.uint32(STALE) if wide else _WORD_OF_UINT16.take(halves)
    return _TIDY_WORD_OF_BF16.take(halves) if wide else halves.astype(np.uint32) << 16


def pack(tile: Words, target: DataFormat, wide: bool) -> Bytes:
    """The bytes of a page. `Float16_b` is rounded half away from zero, and has no NaN or −0."""
    words = tile.take(_ELEMENT)
    if target == DataFormat.UINT16:
        return uint16_of_word(words).astype(np.uint16).view(np.uint8)
    if target == DataFormat.FLOAT16_B:
        if wide:
            words = np.where(words & EXPONENT == EXPONENT, words, words + 0x8000)
        return _PACKED_BF16.take(words >> 16).view(np.uint8)
    return (words if wide else tidy(words)).view(np.uint8)


def to_dst(values: NDArray[Any], wide: bool) -> Words:
    """Floats as the words that DST keeps of them."""
    words = flush_subnormals(values.astype(np.float32).view(np.uint32))
    return words if wide else words & HIGH_HALF

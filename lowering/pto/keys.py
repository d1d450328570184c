"""Values as the scores that the hardware sorts: f32, descending, and never NaN.

There are more f32 values, counting NaN, and more i32 values than there are such scores, so a few
values must share a score. A row that holds one of those is *crowded*. It is selected a second
time, by *classes* that tell the sharers apart and tie all other values. The sharers take the same
places in both results, and `join` takes those places from the second.
"""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from ...dialects.pto.arithmetic import (
    TAbsOp,
    TAddOp,
    TAddsOp,
    TMaxOp,
    TMaxsOp,
    TMinsOp,
    TMulOp,
    TMulsOp,
    TNotOp,
    TRowMaxOp,
    TShlsOp,
    TShrsOp,
    TSubOp,
)
from ...dialects.pto.types import Element
from ..builder import Named, Scalar
from .builder.storage import View
from .builder.tiles import INF, TileBuilder
from .select.lengths import TileLengths

_F32_MAX_BITS = 0x7F7FFFFF
F32_MAX: float = struct.unpack("<f", struct.pack("<I", _F32_MAX_BITS))[0]
_LEAST_NORMAL_BITS = Named(1 << 23, "least_normal_bits")
_NAN_BITS = Named(0x7FC00000, "nan_bits")
INTEGER_LIMIT = 0x7F000000
"""From this magnitude on, integers share the scores of the infinities."""
NARROW_BITS = 30
"""Integers of up to so many bits lie within the limit."""

Notice = Callable[[View], None]
"""Takes a bit for each element of a tile, packed into i32, which is set if it crowds its row."""


@dataclass(frozen=True, kw_only=True)
class Keys(ABC):
    largest: bool
    stable: bool
    classes: bool = False
    """Whether these are the keys of a crowded row's second selection."""

    @property
    def by_class(self) -> Self:
        return replace(self, classes=True)

    @property
    def are_values(self) -> bool:
        """Whether `encode` and `decode` have nothing to do."""
        return False

    @property
    @abstractmethod
    def element(self) -> Element:
        """The type of the tiles that `encode` takes and `decode` gives."""

    @property
    @abstractmethod
    def can_crowd(self) -> bool: ...

    @property
    @abstractmethod
    def pad(self) -> float | None:
        """A value that gets the least score and crowds no row, if there is one."""

    @abstractmethod
    def encode(self, b: TileBuilder, tile: View, notice: Notice | None = None) -> None:
        """Turn values into scores, in place."""

    @abstractmethod
    def decode(self, b: TileBuilder, tile: View) -> None:
        """Turn scores back into values, or into classes."""

    @abstractmethod
    def join(self, b: TileBuilder, values: View | None, classes: View) -> View:
        """Correct the values of a crowded row. Gives a mask of the places that hold no sharer."""


@dataclass(frozen=True, kw_only=True)
class FloatKeys(Keys):
    """NaN takes the score of +inf.

    In bf16 and f16, +inf moves down to FLT_MAX, which they cannot hold. In f32 it stays, and a row
    is crowded if it holds NaN. Where NaN is expected, +inf moves down in f32 too, at the price of
    two more ops, and a row is crowded only if it holds FLT_MAX.

    The class of FLT_MAX is 1, that of +inf is 2, and that of NaN is 3.
    """

    bits: int
    nnan: bool
    nan_wins: bool = False
    """NaN comes first among the smallest too, as in argmin."""
    expects_nan: bool = False

    @property
    def are_values(self) -> bool:
        return self.nnan and self.largest and not self.stable

    @property
    def element(self) -> Element:
        return Element.F32

    @property
    def can_crowd(self) -> bool:
        return self.bits == 32 and not (self.nnan or self.classes)

    @property
    def pad(self) -> float | None:
        return -INF if self.largest else INF if self.nan_wins or self.nnan else None

    @property
    def _negates_last(self) -> bool:
        return not (self.largest or self.nan_wins)

    @property
    def _moves_infinity(self) -> bool:
        return not self.nnan and (self.bits < 32 or self.expects_nan)

    def encode(self, b: TileBuilder, tile: View, notice: Notice | None = None) -> None:
        if not self.largest and self.nan_wins:
            b.update(TMulsOp, tile, -1.0)
        with b.scope():
            if self.classes:
                self._classify(b, tile)
            elif self._moves_infinity:
                if notice:
                    b.comment("Note any FLT_MAX, which is about to share its score with +inf.")
                    notice(b.words(b.compare("greatest", tile, "EQ", F32_MAX), tile))
                b.comment("The sorter takes no NaN: +inf moves down to FLT_MAX, and NaN to +inf.")
                numbers = b.compare("numbers", tile, "GE", -INF)
                b.update(TMinsOp, tile, F32_MAX)
                b.keep(numbers, tile, INF)
            elif not self.nnan:
                b.comment("The sorter takes no NaN, so it shares the score of +inf.")
                numbers = b.compare("numbers", tile, "GE", -INF)
                b.keep(numbers, tile, INF)
                if notice:
                    b.update(TNotOp, b.words(numbers, tile))
                    notice(b.words(numbers, tile))
        if self._negates_last:
            b.comment("The sorter puts the greatest first, so negate.")
            b.update(TMulsOp, tile, -1.0)
        if self.stable and not self.classes:
            b.comment("-0 + 0 is +0, and the two must tie.")
            b.update(TAddsOp, tile, 0.0)

    def _classify(self, b: TileBuilder, tile: View) -> None:
        b.comment("The classes are 1 for FLT_MAX, 2 for +inf, 3 for NaN, and otherwise 0.")
        tests = (("LT", F32_MAX), ("LT", INF), ("GE", -INF))
        masks = [b.compare("lower", tile, *test) for test in tests]
        b.fill(tile, 0.0)
        for number, mask in enumerate(masks, start=1):
            b.keep(mask, tile, float(number))

    def decode(self, b: TileBuilder, tile: View) -> None:
        if self._negates_last:
            b.update(TMulsOp, tile, -1.0)
        if self.classes:
            return
        if self._moves_infinity:
            # Selects would do too, but on A2/A3 they hold up the scalar pipe and the next load.
            b.comment("The bits of the two greatest scores rise by 1 and by 2, to +inf and to NaN.")
            with b.scope():
                bits = tile.holding(Element.I32)
                rise = b.derive("rise", TMaxsOp, bits, Named(_F32_MAX_BITS - 1, "below_flt_max"))
                b.update(TAddsOp, rise, Named(1 - _F32_MAX_BITS, "minus_below_flt_max"))
                b.update(TAddOp, bits, rise)
        if self.stable and (self._negates_last or self._moves_infinity):
            b.update(TAddsOp, tile, 0.0)  # every zero comes back as +0, and the NaN is quiet
        elif self._moves_infinity:
            b.update(TMulsOp, tile, 1.0)  # the NaN is quiet, so that a conversion keeps it

    def join(self, b: TileBuilder, values: View | None, classes: View) -> View:
        if values and self._moves_infinity:
            b.keep(b.compare("others", classes, "NE", 1.0), values, F32_MAX)
        elif values:
            b.keep(b.compare("others", classes, "NE", 3.0), values.holding(Element.I32), _NAN_BITS)
        return b.compare("plain", classes, "EQ", 0.0)


@dataclass(frozen=True, kw_only=True)
class IntegerKeys(Keys):
    """An integer's sign and magnitude become those of a float that is not subnormal.

    So a row is crowded if a magnitude reaches `INTEGER_LIMIT`. The class of such an integer is how
    far it lies beyond the last one that has a score of its own.
    """

    narrow: bool
    """Whether the integers are promised to lie from 0 to 2^30."""

    @property
    def element(self) -> Element:
        return Element.I32

    @property
    def can_crowd(self) -> bool:
        return not (self.narrow or self.classes)

    @property
    def pad(self) -> float | None:
        return None

    def encode(self, b: TileBuilder, tile: View, notice: Notice | None = None) -> None:
        b.comment("An integer's sign and magnitude become those of a float that is not subnormal.")
        if self.narrow:
            b.update(TAddsOp, tile, _LEAST_NORMAL_BITS)
            if not self.largest:
                b.update(TMulsOp, tile.holding(Element.F32), -1.0)
            return
        with b.scope():
            magnitude = b.alloc_like("magnitude", tile)
            if self.classes:
                b.copy(magnitude, tile)
                _clamp(b, magnitude, INTEGER_LIMIT - 1)
                b.update(TSubOp, tile, magnitude)
            else:
                _clamp(b, tile, INTEGER_LIMIT)
            if not self.largest:
                b.update(TMulsOp, tile, -1)
            b.vector(TMulsOp, magnitude.flat, tile.flat, -1)
            b.update(TMaxOp, magnitude, tile)
            b.update(TAddsOp, magnitude, _LEAST_NORMAL_BITS)
            if notice:
                # The CPU simulator tests EQ with a scalar by subtracting, which fails for +inf.
                notice(b.words(b.compare("huge", magnitude.holding(Element.F32), "GE", INF), tile))
            b.update(TShrsOp, tile, 31)
            b.update(TShlsOp, tile, 31)
            b.update(TAddOp, tile, magnitude)

    def decode(self, b: TileBuilder, tile: View) -> None:
        with b.scope():
            sign = None if self.narrow else b.derive("sign", TShrsOp, tile, 31)
            b.update(TShlsOp, tile, 1)
            b.update(TShrsOp, tile.holding(Element.UI32), 1)
            b.update(TAddsOp, tile, -_LEAST_NORMAL_BITS)
            if sign:
                direction = 1 if self.largest else -1
                b.update(TMulsOp, sign, 2 * direction)
                b.update(TAddsOp, sign, direction)
                b.update(TMulOp, tile, sign)

    def join(self, b: TileBuilder, values: View | None, classes: View) -> View:
        if values:
            _clamp(b, values, INTEGER_LIMIT - 1)
            b.update(TAddOp, values, classes)
        return b.compare("plain", b.converted("excess", classes, Element.F32), "EQ", 0.0)


def _clamp(b: TileBuilder, tile: View, limit: int) -> None:
    b.update(TMinsOp, tile, limit)
    b.update(TMaxsOp, tile, -limit)


def encode_chunk(
    b: TileBuilder,
    keys: Keys,
    scores: View,
    cols: Scalar,
    notice: Notice | None = None,
    lengths: TileLengths | None = None,
) -> None:
    """Turn the values in the first `cols` columns into scores, and give the rest the least.

    With `lengths`, the rest of a row may start sooner.
    """

    def pad(tile: View, value: float) -> None:
        if lengths:
            lengths.pad(cols, (tile, value))
        b.pad(tile, cols, value)

    values = scores.holding(keys.element)
    pad(values, 0.0 if keys.pad is None else keys.pad)
    keys.encode(b, values, notice)
    if keys.pad is None:
        pad(scores, -INF)


def any_set(b: TileBuilder, words: View, answer: View) -> None:
    """Make the first element of `answer` other than 0 exactly if one of the words is."""
    with b.scope():
        sizes = b.converted("sizes", words, Element.F32)
        b.update(TAbsOp, sizes)
        b.reduce("any", TRowMaxOp, sizes, answer.shaped(1, 1).column)

"""Values as the scores that the hardware sorts: f32, descending, and never NaN."""

import struct
from dataclasses import dataclass
from enum import Enum, auto

from ...dialects.pto.arithmetic import TAddsOp, TMinsOp, TMulsOp
from .builder.storage import View
from .builder.tiles import INF, TileBuilder

F32_MAX: float = struct.unpack("<f", b"\xff\xff\x7f\x7f")[0]
NAN = float("nan")
INFINITY_CLASS, NAN_CLASS = 1.0, 2.0


class Guard(Enum):
    """How NaN becomes the greatest score.

    f32 has no score to spare above +inf, so it is sorted twice: once with NaN tied to +inf, and
    once by class alone. Those two kinds take the same places in both results, and the second
    has them in the right order.
    """

    NONE = auto()
    """There is no NaN."""
    SPARE = auto()
    """The values have 16 bits: +inf moves down to the greatest f32, and NaN takes its place."""
    TIED = auto()
    """NaN ties with +inf."""
    CLASSES = auto()
    """NaN is 2, +inf is 1, and all else is 0."""


@dataclass(frozen=True)
class Keys:
    guard: Guard
    largest: bool
    stable: bool
    nan_wins: bool = False
    """NaN comes first among the smallest too, as in argmin."""

    @property
    def are_values(self) -> bool:
        return self.guard == Guard.NONE and self.largest and not self.stable

    @property
    def pad(self) -> float:
        """The value that ranks last, NaN apart."""
        return -INF if self.largest else INF

    @property
    def pad_ranks_last(self) -> bool:
        return self.largest or self.nan_wins or self.guard == Guard.NONE

    @property
    def _negates_last(self) -> bool:
        return not (self.largest or self.nan_wins)

    def encode(self, b: TileBuilder, tile: View) -> None:
        if not self.largest and self.nan_wins:
            b.update(TMulsOp, tile, -1.0)
        if self.guard != Guard.NONE:
            with b.scope():
                self._replace_nan(b, tile)
        if self._negates_last:
            b.update(TMulsOp, tile, -1.0)
        if self.stable and self.guard != Guard.CLASSES:
            b.update(TAddsOp, tile, 0.0)  # -0 + 0 is +0, and the two must tie

    def _replace_nan(self, b: TileBuilder, tile: View) -> None:
        numbers = b.compare("numbers", tile, "GE", -INF)
        if self.guard == Guard.SPARE:
            b.update(TMinsOp, tile, F32_MAX)
        elif self.guard == Guard.CLASSES:
            finite = b.compare("finite", tile, "LT", INF)
            b.fill(tile, 0.0)
            b.keep(finite, tile, INFINITY_CLASS)
        b.keep(numbers, tile, NAN_CLASS if self.guard == Guard.CLASSES else INF)

    def decode(self, b: TileBuilder, tile: View) -> None:
        if self._negates_last:
            b.update(TMulsOp, tile, -1.0)
            if self.stable and self.guard != Guard.CLASSES:
                b.update(TAddsOp, tile, 0.0)  # every zero comes back as +0
        if self.guard == Guard.SPARE:
            with b.scope():
                numbers = b.compare("numbers", tile, "LT", INF)
                b.keep_if(tile, "LT", F32_MAX, otherwise=INF)
                b.keep(numbers, tile, NAN)

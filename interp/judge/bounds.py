"""What the contract determines about a tensor: a range for each element, and perhaps no order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = Array | np.bool_ | bool

_OPEN = 0.01
"""A float whose range is wider than this share of its size, or of 1, counts as undetermined."""


class Mismatch(Exception):
    """A result that the contract forbids."""

    def __init__(self, row: int, position: int, complaint: str) -> None:
        super().__init__(complaint)
        self.row, self.position = row, position


@dataclass(frozen=True, eq=False)
class Shuffle:
    """One unspecified order along an axis, which several tensors may share."""

    axis: int


@dataclass(frozen=True, eq=False)
class Bounds:
    """Each element lies from `low` to `high`. NaN in both is NaN, and −inf to inf is anything."""

    low: Array
    high: Array
    has_bits: bool = True
    """Whether the signs of zeros and the bits of NaNs are determined too."""
    shuffle: Shuffle | None = None
    """If set, the elements are these, but in that order."""

    @staticmethod
    def exactly(x: Array) -> Bounds:
        return Bounds(x, x)

    @staticmethod
    def between(low: Array, high: Array, unknown: Mask = False) -> Bounds:
        """Computed numbers. An element that may or may not be NaN is unknown."""
        unknown = unknown | (np.isnan(low) != np.isnan(high))
        return Bounds(np.where(unknown, -np.inf, low), np.where(unknown, np.inf, high), False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def is_unknown(self) -> Array:
        return (self.low == -np.inf) & (self.high == np.inf)

    @property
    def is_exact(self) -> Array:
        return (self.low == self.high) | np.isnan(self.low)

    def is_open(self, integer: bool) -> Array:
        """Where so much is allowed that passing says little."""
        if integer:
            return ~self.is_exact
        size = np.maximum(np.minimum(np.abs(self.low), np.abs(self.high)), 1)
        return ~self.is_exact & ~(self.high - self.low <= _OPEN * size)

    def excludes(self, x: Array) -> Array:
        is_within = (self.low <= x) & (x <= self.high)
        return ~(is_within | (np.isnan(self.low) & np.isnan(x)) | self.is_unknown)

    def moved(self, move: Callable[[Array], Array]) -> Bounds:
        """The same elements, rearranged."""
        low = move(self.low)
        return replace(self, low=low, high=low if self.high is self.low else move(self.high))

    def where(self, condition: Mask, other: Bounds) -> Bounds:
        """These elements where `condition` holds, and the other's elsewhere."""
        low = np.where(condition, self.low, other.low)
        is_exact = self.high is self.low and other.high is other.low
        high = low if is_exact else np.where(condition, self.high, other.high)
        return Bounds(low, high, self.has_bits and other.has_bits, self.shuffle)

    def unless(self, unknown: Mask) -> Bounds:
        return self.where(np.logical_not(unknown), ANYTHING) if np.any(unknown) else self

    def settled(self) -> Bounds:
        """What is known of each place, where any element of a shuffled row may stand."""
        if self.shuffle is None:
            return self
        axis = self.shuffle.axis
        low, high = self.low.min(axis, keepdims=True), self.high.max(axis, keepdims=True)
        hull = Bounds.between(
            low, high, np.isnan(low) & ~np.isnan(self.low).all(axis, keepdims=True)
        )
        return hull.moved(lambda x: np.broadcast_to(x, self.shape))

    def ascending(self, axis: int = -1) -> Bounds:
        """The ranges of the least element, of the next, and so on."""
        low = np.sort(self.low, axis)
        if self.high is self.low:
            return Bounds.exactly(low)
        return Bounds.between(
            low, np.sort(self.high, axis), self.is_unknown.any(axis, keepdims=True)
        )

    def check(self, what: str, seen: Array) -> None:
        """Raises `Mismatch` unless `seen` is allowed."""
        if self.shuffle:
            axis = self.shuffle.axis
            return self.ascending(axis).check(f"in ascending order, {what}", np.sort(seen, axis))
        return require(~self.excludes(seen), what, seen, self)

    def spell(self, where: tuple[int, ...]) -> str:
        low, high = float(self.low[where]), float(self.high[where])
        if low == high or np.isnan(low):
            return _spell(low)
        is_narrow = high - low <= _OPEN * min(abs(low), abs(high)) and not low.is_integer()
        return f"{(low + high) / 2:.6g}" if is_narrow else f"{_spell(low)} to {_spell(high)}"


ANYTHING = Bounds(np.array(-np.inf, np.float32), np.array(np.inf, np.float32), has_bits=False)


def _spell(number: float) -> str:
    is_whole = number.is_integer() and abs(number) <= 2**32
    return str(int(number) if is_whole else np.float32(number))


def require(holds: Array, what: str, seen: Array, wanted: Bounds | str) -> None:
    """Raises `Mismatch` at the first place where `holds` is false."""
    if holds.all():
        return
    first = int(np.argmin(holds))
    where = tuple(map(int, np.unravel_index(first, holds.shape)))
    row, position = divmod(first, holds.shape[-1]) if holds.ndim > 1 else (first, 0)
    expected = wanted if isinstance(wanted, str) else wanted.spell(where)
    raise Mismatch(row, position, f"{what} is {_spell(float(seen[where]))}, expected {expected}")


def require_distinct(indices: Array, width: int) -> None:
    """Each row holds indices into a row of `width`, and none of them twice."""
    require((indices >= 0) & (indices < width), "index", indices, f"one below {width}")
    order = np.argsort(indices, kind="stable")
    is_new = np.ones(indices.shape, bool)
    np.put_along_axis(is_new, order[:, 1:], np.diff(np.sort(indices)) != 0, -1)
    require(is_new, "index", indices, "one that the row has not given yet")

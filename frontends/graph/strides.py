"""Where the elements of a view lie in the tensor that it views.

Reshapes, transposes, slices, reversals and broadcasts are all `Strides`. They compose, so a chain
of them costs no more than what is left of it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .dtypes import Array

Shape = tuple[int, ...]


class Digit(NamedTuple):
    """One digit of a position along an axis. Its stride is 0 in a broadcast."""

    size: int
    stride: int


Axis = tuple[Digit, ...]
"""Digits, the most significant first. Repeating each of 4 elements thrice is `(4, 1), (3, 0)`."""


def merged(digits: Iterable[Digit]) -> Axis:
    """The same axis in the fewest digits."""
    found: list[Digit] = []
    for size, stride in digits:
        if size == 1:
            continue
        if found and found[-1].stride == size * stride:
            size *= found.pop().size
        found.append(Digit(size, stride))
    return tuple(found)


def extent(axis: Iterable[Digit]) -> int:
    return math.prod(digit.size for digit in axis)


def is_broadcast(axis: Axis) -> bool:
    return all(digit.stride == 0 for digit in axis)


@dataclass(frozen=True)
class Strides:
    """An element's row-major position in the base is `offset` plus each digit times its stride."""

    axes: tuple[Axis, ...]
    offset: int = 0

    @staticmethod
    def of(axes: Iterable[Iterable[Digit]], offset: int = 0) -> Strides:
        return Strides(tuple(map(merged, axes)), offset)

    @staticmethod
    def dense(shape: Sequence[int]) -> Strides:
        return Strides.of([Digit(size, math.prod(shape[n + 1 :]))] for n, size in enumerate(shape))

    @property
    def shape(self) -> Shape:
        return tuple(map(extent, self.axes))

    @property
    def digits(self) -> Axis:
        """The view, flattened."""
        return merged(digit for axis in self.axes for digit in axis)

    @property
    def span(self) -> tuple[int, int]:
        """The lowest and the highest position that the view reads."""
        reach = [(size - 1) * stride for size, stride in self.digits]
        down, up = sum(x for x in reach if x < 0), sum(x for x in reach if x > 0)
        return self.offset + down, self.offset + up

    def is_reshape_of(self, size: int) -> bool:
        return self.offset == 0 and self.digits == merged([Digit(size, 1)])

    def positions(self) -> Array:
        """The position of each element, with every broadcast axis left at size 1."""
        found = np.array(self.offset, np.int64)
        for axis in self.axes:
            along = np.zeros(1, np.int64)
            for size, stride in () if is_broadcast(axis) else axis:
                along = np.add.outer(along, np.arange(size) * stride).ravel()
            found = np.add.outer(found, along)
        return found

    def through(self, inner: Strides) -> Strides | None:
        """This view of the view `inner`, as one view; None if strides cannot express that."""
        digits = inner.digits
        if not digits:
            return Strides.of(([Digit(size, 0)] for size in self.shape), inner.offset)
        pitches = [extent(digits[n + 1 :]) for n in range(len(digits))]
        start = [self.offset // pitch % x.size for pitch, x in zip(pitches, digits, strict=True)]
        low, high = list(start), list(start)

        def translated(size: int, stride: int) -> list[Digit] | None:
            if stride == 0:
                return [Digit(size, 0)]
            n = next(n for n, pitch in enumerate(pitches) if pitch <= abs(stride))
            step, rest = divmod(stride, pitches[n])
            room = digits[n].size
            here = size if (size - 1) * abs(step) < room else room // abs(step)
            if rest or here < 2 or size % here or (here < size and room % step):
                return None
            (high if step > 0 else low)[n] += (here - 1) * step
            above = translated(size // here, stride * here) if here < size else []
            return None if above is None else [*above, Digit(here, step * digits[n].stride)]

        axes: list[list[Digit]] = [[] for _ in self.axes]
        for new, old in zip(axes, self.axes, strict=True):
            for digit in old:
                if (found := translated(*digit)) is None:
                    return None
                new += found
        if min(low) < 0 or any(top >= x.size for top, x in zip(high, digits, strict=True)):
            return None  # One digit would carry into the next.
        offset = sum(value * x.stride for value, x in zip(start, digits, strict=True))
        return Strides.of(axes, inner.offset + offset)

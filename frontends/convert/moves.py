"""The steps that turn a tensor in memory into a view of it, as a matrix, and what they cost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

from ..graph.strides import Axis, Digit, Shape, Strides, extent, merged


@dataclass(frozen=True)
class Reshape:
    shape: Shape


@dataclass(frozen=True)
class Transpose:
    """Swaps the last two of three axes."""


@dataclass(frozen=True)
class Pick:
    """Takes the same columns of each row."""

    columns: Axis
    start: int

    @property
    def is_slice(self) -> bool:
        return all(digit.stride == 1 for digit in self.columns) and len(self.columns) <= 1

    @property
    def is_repeat(self) -> bool:
        """Whether it repeats each of a run of columns, as `rows.map` does when it broadcasts."""
        run = Pick(self.columns[:-1], self.start)
        return bool(self.columns) and self.columns[-1].stride == 0 and run.is_slice


Move = Reshape | Transpose | Pick


@lru_cache(maxsize=4096)
def moves(shape: Shape, wanted: Strides) -> tuple[Move, ...]:
    """First the columns are picked from the longest rows that stay whole, then axes are moved."""
    found: list[Move] = []
    digits = [digit for axis in wanted.axes for digit in axis]
    width, whole = math.prod(shape), list[int]()
    while outer := [n for n, x in enumerate(digits) if x.size * x.stride == width]:
        rest = [x for n, x in enumerate(digits) if n not in (*whole, outer[0])]
        low, high = Strides.of([rest], wanted.offset).span
        if outer[0] in whole or low < 0 or high >= digits[outer[0]].stride:
            break
        whole.append(outer[0])
        width = digits[outer[0]].stride
    picked = [n for n in range(len(digits)) if n not in whole]
    in_memory_order = sorted(picked, key=lambda n: -digits[n].stride)
    if Pick(merged(digits[n] for n in in_memory_order), 0).is_slice:
        picked = in_memory_order  # A slice and a transpose are cheaper than a gather.
    columns = merged(digits[n] for n in picked)
    if wanted.offset or columns != merged([Digit(width, 1)]):
        found += Reshape((math.prod(shape) // width, width)), Pick(columns, wanted.offset)
    order = [*whole, *picked]
    while order != sorted(order):
        # The first digit that stands before a lower one goes to the end, with its successors.
        start = order.index(min(x for n, x in enumerate(order) if x > min(order[n:])))
        stop = start + 1
        while stop < len(order) and order[stop] == order[stop - 1] + 1:
            stop += 1
        parts = order[:start], order[start:stop], order[stop:]
        found += Reshape(tuple(extent(digits[n] for n in part) for part in parts)), Transpose()
        order = [*parts[0], *parts[2], *parts[1]]
    return (*found, Reshape(wanted.shape))


def cost(shape: Shape, wanted: Strides) -> float:
    """A rough count of launches. It only has to rank the layouts that could serve."""
    total = 0.0
    for move in moves(shape, wanted):
        match move:
            case Reshape():
                is_free = move.shape in (shape, (*shape, 1))
                total += 0 if is_free else 0.1 if move.shape[-1:] == shape[-1:] else 1
                shape = move.shape
            case Pick():
                total += 0.2 if move.is_slice else 0.5 if move.is_repeat else 1
                shape = (shape[0], extent(move.columns))
            case Transpose():
                total += 2
                shape = (shape[0], *reversed(shape[1:]))
    return total

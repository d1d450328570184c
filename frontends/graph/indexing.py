"""Gathers and assignments to a slice, all as gathers along a row and masks."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from . import arithmetic as a
from .constants import counts_along, full, values_of
from .dtypes import I32
from .nodes import Gather, Indices, Map, Refusal, Tensor, View
from .views import (
    axis_of,
    broadcast,
    iota,
    is_repeated,
    is_same,
    move_axis,
    reshape,
    take_range,
    take_slice,
    transpose,
    view,
)


def as_index(x: Tensor) -> Tensor:
    if x.dtype.is_float:
        raise Refusal(f"needs integer indices, not {x.dtype}")
    if isinstance(x, View) and isinstance(x.base, Map) and x.base.op == "cast":
        return view(a.cast(x.base, I32), x.strides)
    return a.cast(x, I32)


def from_the_end(indices: Tensor, size: int) -> Tensor:
    """`indices`, with each negative one counted back from `size`."""
    indices = as_index(indices)
    if indices.bounds[0] < 0:
        indices = a.clamp(indices, -size, size)  # The sum below is then cheap and cannot wrap.
    return a.where(a.less(indices, 0), a.add(indices, size), indices, (0, size))


def gather(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """NumPy's `take_along_axis`, but an index out of range is clamped."""
    axis, indices = axis_of(x.rank, axis), as_index(indices)
    if indices.rank != x.rank:
        raise Refusal(f"needs indices of rank {x.rank}, not {indices.type}")
    if not x.is_constant:
        a.require_on_device(x)
    width = x.shape[axis]
    x = broadcast(x, (*indices.shape[:axis], width, *indices.shape[axis + 1 :]))
    if is_repeated(x, axis):
        return broadcast(take_slice(x, axis, 0, 1), indices.shape)
    if counts_along(x, axis):
        return a.cast(a.clamp(indices, 0, width - 1), x.dtype)
    if (places := as_range(indices, axis, width)) is not None:
        return take_range(x, axis, places)
    source, chosen = move_axis(x, axis, -1), move_axis(indices, axis, -1)
    if isinstance(chosen, Indices) and is_same(chosen.ranking.keys, source):
        return move_axis(chosen.ranking, -1, axis)
    inner = math.prod(x.shape[axis + 1 :])
    if inner > 1 and all(is_repeated(indices, n) for n in range(axis + 1, x.rank)):
        # Whole vectors are taken, such as a detector's boxes. Flat rows need no transposes.
        outer = indices.shape[:axis]
        starts = a.mul(a.clamp(indices, 0, width - 1), inner)
        offsets = reshape(iota([inner], 0), x.shape[axis + 1 :])
        flat = reshape(a.add(starts, offsets), (*outer, -1))
        return reshape(Gather(reshape(x, (*outer, -1)), flat), indices.shape)
    return move_axis(Gather(source, chosen), -1, axis)


def as_range(indices: Tensor, axis: int, width: int) -> range | None:
    """Constant indices that a slice could stand for."""
    values = values_of(indices)
    if values is None or not values.size == values.shape[axis] == indices.shape[axis]:
        return None
    listed: list[int] = values.ravel().clip(0, width - 1).tolist()
    step = listed[1] - listed[0] if len(listed) > 1 else 1
    places = range(listed[0], listed[-1] + step, step or 1)
    return places if list(places) == listed else None


class Addressing:
    """Indices into several axes of a tensor, as indices along its rows.

    An index that counts along an axis of its own just pairs two axes, which become the rows.
    """

    def __init__(self, x: Tensor, indices: Mapping[int, Tensor]) -> None:
        shape = self.shape = next(iter(indices.values())).shape
        pairs: dict[int, int] = {}
        for axis, index in indices.items():
            for n, size in enumerate(shape):
                if n not in pairs and size == x.shape[axis] and counts_along(index, n):
                    pairs[n] = axis
                    break
        pairs = dict(sorted(pairs.items()))
        searched = [axis for axis in indices if axis not in pairs.values()]
        self.x_order = [*pairs.values(), *searched]
        self.order = [*pairs, *(n for n in range(len(shape)) if n not in pairs)]
        self.rows = [shape[n] for n in pairs]
        self.searched = [(as_index(indices[axis]), x.shape[axis]) for axis in searched]

    def to_rows(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return reshape(transpose(x, order), [*self.rows, -1])

    def from_rows(self, rows: Tensor, shape: Sequence[int], order: Sequence[int]) -> Tensor:
        moved = reshape(rows, [shape[n] for n in order])
        return transpose(moved, sorted(range(len(order)), key=order.__getitem__))

    def places(self, drop: bool) -> Tensor:
        """The index along each row. One out of range is clamped or, with `drop`, stays out."""
        if len(self.searched) == 1:
            return self.to_rows(self.searched[0][0], self.order)
        flat = full(self.shape, 0, I32)
        for index, size in self.searched:
            flat = a.add(a.mul(flat, size), a.clamp(index, 0, size - 1))
        for index, size in self.searched if drop else ():
            flat = a.where(a.and_(a.greater_equal(index, 0), a.less(index, size)), flat, -1)
        return self.to_rows(flat, self.order)


def take(x: Tensor, indices: Mapping[int, Tensor]) -> Tensor:
    """`x[i, j, …]`, given for every axis of `x` indices of one shape, which are clamped."""
    at = Addressing(x, indices)
    picked = gather(at.to_rows(x, at.x_order), at.places(drop=False), -1)
    return at.from_rows(picked, at.shape, at.order)


def numpy_indices(x: Tensor, indices: Mapping[int, Tensor]) -> dict[int, Tensor]:
    """What NumPy makes of indices of one shape into some axes: indices into every axis."""
    axes, shape = sorted(indices), next(iter(indices.values())).shape
    free = [n for n in range(x.rank) if n not in indices]
    at = axes[0] if axes == list(range(axes[0], axes[-1] + 1)) else 0
    sizes = [x.shape[n] for n in free]
    result = (*sizes[:at], *shape, *sizes[at:])
    found = {n: iota(result, i + len(shape) * (i >= at)) for i, n in enumerate(free)}
    for axis, index in indices.items():
        index = from_the_end(index, x.shape[axis])
        found[axis] = broadcast(reshape(index, (*shape, *[1] * len(sizes[at:]))), result)
    return dict(sorted(found.items()))


def take_axis(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """NumPy's `take`: the axes of `indices` stand in the place of `axis`."""
    axis = axis_of(x.rank, axis)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    flat = reshape(from_the_end(indices, x.shape[axis]), (-1, *[1] * len(after)))
    picked = gather(x, broadcast(flat, (*before, indices.size, *after)), axis)
    return reshape(picked, (*before, *indices.shape, *after))


def assign(x: Tensor, axis: int, places: range, update: Tensor) -> Tensor:
    """`x` with `update` at `places`, which ascend, along `axis`."""
    axis = axis_of(x.rank, axis)
    update = broadcast(update, (*x.shape[:axis], len(places), *x.shape[axis + 1 :]))
    if len(places) == x.shape[axis]:
        return update
    position = iota(x.shape, axis)
    inside = a.and_(a.greater_equal(position, places[0]), a.less_equal(position, places[-1]))
    number = a.sub(position, places.start)
    if places.step > 1 and len(places) > 1:
        inside = a.and_(inside, a.equal(a.rem(number, places.step), 0))
        number = a.div(number, places.step)
    return a.where(inside, gather(update, number, axis), x)


def triangle(x: Tensor, diagonal: int, upper: bool) -> Tensor:
    """Zero below that diagonal of the last two axes or, unless `upper`, above it."""
    column, edge = iota(x.shape, -1), a.add(iota(x.shape, -2), diagonal)
    return a.where((a.greater_equal if upper else a.less_equal)(column, edge), x, 0)


def pad(x: Tensor, axis: int, value: Tensor, before: int, after: int, between: int = 0) -> Tensor:
    """`x` with so many copies of `value` around it along `axis`. A negative count cuts."""
    span = (x.shape[axis] - 1) * (between + 1) + 1
    low, high = max(before, 0), max(after, 0)
    blank = broadcast(value, (*x.shape[:axis], low + span + high, *x.shape[axis + 1 :]))
    padded = assign(blank, axis, range(low, low + span, between + 1), x)
    return take_range(padded, axis, range(low - before, low + span + after))

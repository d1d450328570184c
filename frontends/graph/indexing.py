"""Gathers, scatters and assignments to a slice, all as gathers along a row and masks."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from . import arithmetic as a
from .constants import counts_along, full, splat, values_of
from .dtypes import F32, I32
from .nodes import Gather, Indices, Map, Order, Ranking, Refusal, Tensor, View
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

Combine = Callable[[Tensor, Tensor], Tensor]
_UNROLLED = 8
"""A scatter of at most this many places a row compares each of them with every position."""


def _as_index(x: Tensor) -> Tensor:
    if x.dtype.is_float:
        raise Refusal(f"needs integer indices, not {x.dtype}")
    if isinstance(x, View) and isinstance(x.base, Map) and x.base.op == "cast":
        return view(a.cast(x.base, I32), x.strides)
    return a.cast(x, I32)


def from_the_end(indices: Tensor, size: int) -> Tensor:
    """`indices`, with each negative one counted back from `size`."""
    indices = _as_index(indices)
    if indices.bounds[0] < 0:
        indices = a.clamp(indices, -size, size)  # The sum below is then cheap and cannot wrap.
    return a.where(a.less(indices, 0), a.add(indices, size), indices, (0, size))


def gather(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """NumPy's `take_along_axis`, but an index out of range is clamped."""
    axis, indices = axis_of(x.rank, axis), _as_index(indices)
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
    if (places := _as_range(indices, axis, width)) is not None:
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


def _as_range(indices: Tensor, axis: int, width: int) -> range | None:
    """Constant indices that a slice could stand for."""
    values = values_of(indices)
    if values is None or not values.size == values.shape[axis] == indices.shape[axis]:
        return None
    listed: list[int] = values.ravel().clip(0, width - 1).tolist()
    step = listed[1] - listed[0] if len(listed) > 1 else 1
    places = range(listed[0], listed[-1] + step, step or 1)
    return places if list(places) == listed else None


class _Addressing:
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
        self.searched = [(_as_index(indices[axis]), x.shape[axis]) for axis in searched]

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
    at = _Addressing(x, indices)
    picked = gather(at.to_rows(x, at.x_order), at.places(drop=False), -1)
    return at.from_rows(picked, at.shape, at.order)


def put(
    x: Tensor, indices: Mapping[int, Tensor], updates: Tensor, combine: Combine | None = None
) -> Tensor:
    """`x` after `x[i, j, …] = updates`. An update whose index is out of range is dropped."""
    at = _Addressing(x, indices)
    rows, places = at.to_rows(x, at.x_order), at.places(drop=True)
    updated = scatter(rows, places, at.to_rows(broadcast(updates, at.shape), at.order), -1, combine)
    return at.from_rows(updated, x.shape, at.x_order)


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


def pad(x: Tensor, axis: int, value: Tensor, before: int, after: int, between: int = 0) -> Tensor:
    """`x` with so many copies of `value` around it along `axis`. A negative count cuts."""
    span = (x.shape[axis] - 1) * (between + 1) + 1
    low, high = max(before, 0), max(after, 0)
    blank = broadcast(value, (*x.shape[:axis], low + span + high, *x.shape[axis + 1 :]))
    padded = assign(blank, axis, range(low, low + span, between + 1), x)
    return take_range(padded, axis, range(low - before, low + span + after))


def scatter(
    x: Tensor, indices: Tensor, updates: Tensor, axis: int, combine: Combine | None = None
) -> Tensor:
    """`x` with `updates` at `indices` along `axis`, or combined with what is there.

    An index out of range is dropped. Of updates to one place, the last wins.
    """
    axis = axis_of(x.rank, axis)
    others = [shape[:axis] + shape[axis + 1 :] for shape in (x.shape, indices.shape)]
    if others[0] != others[1]:
        raise Refusal(f"needs indices for every row of {x.type}, not {indices.type}")
    tensors = (x, _as_index(indices), broadcast(updates, indices.shape))
    rows, places, values = (move_axis(each, axis, -1) for each in tensors)
    return move_axis(_scatter_rows(rows, places, values, combine), -1, axis)


def _scatter_rows(x: Tensor, indices: Tensor, updates: Tensor, combine: Combine | None) -> Tensor:
    def merged(update: Tensor) -> Tensor:
        return combine(x, update) if combine else update

    position = iota(x.shape, -1)
    known = _as_range(indices, x.rank - 1, x.width) if indices.bounds[0] >= 0 else None
    if known is not None and known.step > 0 and indices.bounds[1] < x.width:
        old = take_range(x, -1, known)
        return assign(x, -1, known, combine(old, updates) if combine else updates)
    if indices.width <= _UNROLLED:
        for n in range(indices.width):
            index, update = (take_slice(each, -1, n, n + 1) for each in (indices, updates))
            x = a.where(a.equal(position, index), merged(update), x)
        return x
    ranking = _ranking_behind(indices)
    if ranking is not None and ranking.keys.width != x.width:
        ranking = None
    if ranking is not None and indices.width == x.width:
        return merged(gather(updates, _ascending(indices).indices, -1))
    if ranking is not None and is_repeated(updates, -1) and _can_bound(ranking):
        chosen = _is_among_first(ranking, indices.width)
        return a.where(chosen, merged(take_slice(updates, -1, 0, 1)), x)
    if combine and ranking is None:
        raise Refusal(
            f"combines updates at {indices.width} places a row that may repeat;"
            f" that is supported for at most {_UNROLLED}, or for the indices of a selection"
        )
    # Each position finds the last update that names it, by a binary search of the sorted indices.
    ordered = _ascending(a.clamp(indices, -1, x.width))
    ordered.needs_ties = splat(updates) is None
    wanted, found = a.cast(position, F32), full(x.shape, 0, I32)
    for bit in reversed(range((indices.width - 1).bit_length())):
        probe = a.minimum(a.add(found, 1 << bit), indices.width - 1)
        found = a.where(a.less_equal(gather(ordered, probe, -1), wanted), probe, found)
    update = gather(gather(updates, ordered.indices, -1), found, -1)
    return a.where(a.equal(gather(ordered, found, -1), wanted), merged(update), x)


def _ascending(indices: Tensor) -> Ranking:
    return Ranking(a.cast(indices, F32), indices.width, Order(False, "low", nnan=True))


def _ranking_behind(indices: Tensor) -> Ranking | None:
    """The ranking whose first indices these are."""
    base = indices.base if isinstance(indices, View) else indices
    if not isinstance(base, Indices) or indices.width > base.width:
        return None
    return base.ranking if is_same(take_slice(base, -1, 0, indices.width), indices) else None


def _can_bound(ranking: Ranking) -> bool:
    return ranking.order.ties != "high" and not ranking.order.total


def _is_among_first(ranking: Ranking, count: int) -> Tensor:
    """For each key, whether it ranks no later than the last of the first `count`."""
    ranking.order, ranking.needs_ties = replace(ranking.order, ties="low", sorted=True), True
    keys, largest = ranking.keys, ranking.order.largest
    last, place = (take_slice(x, -1, count - 1, count) for x in (ranking, ranking.indices))
    high, low = (keys, last) if largest else (last, keys)
    before = a.or_(a.greater(high, low), a.and_(a.is_nan(high), a.not_(a.is_nan(low))))
    tied = a.or_(a.equal(keys, last), a.and_(a.is_nan(keys), a.is_nan(last)))
    return a.or_(before, a.and_(tied, a.less_equal(iota(keys.shape, -1), place)))

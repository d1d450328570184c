"""Scatters. No target has one, so each position looks for the updates that name it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from . import arithmetic as a
from .constants import full, splat
from .dtypes import F32, I32
from .indexing import Addressing, as_index, as_range, assign, gather
from .nodes import Indices, Order, Ranking, Reduction, Refusal, Tensor, View
from .reductions import all_pairs, identity, reduce
from .views import (
    axis_of,
    broadcast,
    iota,
    is_repeated,
    is_same,
    move_axis,
    take_range,
    take_slice,
    unsqueeze,
)

Combine = Callable[[Tensor, Tensor], Tensor]
_REDUCTIONS: dict[Combine, Reduction] = {a.add: "sum", a.maximum: "max", a.minimum: "min"}
_UNROLLED = 8
"""A scatter of at most this many places a row compares each of them with every position."""


def put(
    x: Tensor, indices: Mapping[int, Tensor], updates: Tensor, combine: Combine | None = None
) -> Tensor:
    """`x` after `x[i, j, …] = updates`. An update whose index is out of range is dropped."""
    at = Addressing(x, indices)
    rows, places = at.to_rows(x, at.x_order), at.places(drop=True)
    updated = scatter(rows, places, at.to_rows(broadcast(updates, at.shape), at.order), -1, combine)
    return at.from_rows(updated, x.shape, at.x_order)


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
    tensors = (x, as_index(indices), broadcast(updates, indices.shape))
    rows, places, values = (move_axis(each, axis, -1) for each in tensors)
    return move_axis(_scatter_rows(rows, places, values, combine), -1, axis)


def _scatter_rows(x: Tensor, indices: Tensor, updates: Tensor, combine: Combine | None) -> Tensor:
    def merged(update: Tensor) -> Tensor:
        return combine(x, update) if combine else update

    position = iota(x.shape, -1)
    known = as_range(indices, x.rank - 1, x.width) if indices.bounds[0] >= 0 else None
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
        if (kind := _REDUCTIONS.get(combine)) is None:
            raise Refusal(
                f"combines updates at {indices.width} places a row that may repeat;"
                f" past {_UNROLLED} places, only their sum, maximum or minimum is supported"
            )
        is_named = a.equal(*all_pairs(position, indices))
        named = a.where(is_named, unsqueeze(updates, -2), identity(kind, x.dtype))
        return merged(reduce(kind, named, [-1]))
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

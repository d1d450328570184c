"""What a selection may give: top-k, sort, argmax and argmin, along the rows of a matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .bounds import Array, Bounds, require, require_distinct
from .reference import NAN_KEY, keys_of, least, take

_PAST_THE_END = 10 * NAN_KEY
"""The key of a place beyond a row's length, which is worse than any other."""


@dataclass(frozen=True)
class Selection:
    k: int
    largest: bool
    sorted: bool = True
    stable: bool = True
    is_integer: bool = False
    nan_first: bool = False
    """NaN wins in either direction, as in argmin."""
    total_order: bool = False
    key_bits: int | None = None

    def judge(
        self,
        x: Bounds,
        lengths: Array | None,
        ids: Array | None,
        values: Array | None,
        indices: Array | None,
    ) -> tuple[Bounds, Bounds]:
        """The bounds of both results, narrowed by the `values` and `indices` that the run shows.

        Results that are unsorted and not shown come best first.
        """
        width = x.shape[-1]
        best, worst = self._keys(x)
        is_promised = np.ones(x.shape, bool)
        if self.key_bits is not None:
            is_promised = (x.low >= 0) & (x.high < 2**self.key_bits)
        if lengths is not None:
            is_live = np.arange(width) < lengths[:, None]
            best, worst = (np.where(is_live, keys, _PAST_THE_END) for keys in (best, worst))
            x = x.where(is_live, Bounds.exactly(self._empty_value()))
            ids = np.where(is_live, np.arange(width) if ids is None else ids, -1)
            is_promised |= ~is_live
        order = least(best, min(self.k + 1, width))
        is_exact = x.high is x.low and not self.total_order
        by_worst = order if is_exact else least(worst, self.k)
        wanted = self._values(x, order[:, : self.k], by_worst[:, : self.k])
        is_decided = (best == worst).all(-1, keepdims=True) & self.stable
        if not is_promised.all():
            is_broken = ~is_promised.all(-1, keepdims=True)
            x, wanted, is_decided = (
                x.unless(is_broken),
                wanted.unless(is_broken),
                ~is_broken & is_decided,
            )
        if values is not None:
            self._check(wanted, "value", values)
        if indices is None:
            found = order[:, : self.k] if ids is None else take(ids, order[:, : self.k])
            is_known = (
                is_decided | _stands_apart(take(best, order), take(worst, order))[:, : self.k]
            )
            anywhere = (0, width - 1) if ids is None else (-np.inf, np.inf)
            low, high = (np.where(is_known & ~wanted.is_unknown, found, end) for end in anywhere)
            return wanted if values is None else _shown(values, wanted), Bounds(low, high)
        places = indices.astype(np.int64)
        if ids is not None:
            places = self._places(ids.astype(np.int64), best, places, values)
        require_distinct(places, width)
        picked = x.moved(lambda each: take(each, places))
        if values is not None:
            picked.check("the value at that index", values)
        self._check_picked(wanted, picked)
        got, first = (self._arranged(each) for each in (places, order[:, : self.k]))
        require((got == first) | ~is_decided, "stable index", got, Bounds.exactly(first))
        if lengths is not None:  # An empty place has the worst value, and so may a real element.
            ends = (take(best, each) == _PAST_THE_END for each in (places, order[:, : self.k]))
            got, first = map(self._arranged, ends)
            require(got == first, "index", indices, "−1 just where the row has run out")
        is_open = x.is_open(self.is_integer).any(-1, keepdims=True)
        return picked.unless(is_open), Bounds.exactly(indices).unless(is_open)

    def _keys(self, x: Bounds) -> tuple[Array, Array]:
        """Each element's key at its best and at its worst. The least key wins."""
        if self.total_order:
            low, high = _total_keys(x)
        elif x.high is x.low:
            low = high = keys_of(x.low)
        else:
            low, high = keys_of(x.low), np.where(x.is_unknown, NAN_KEY, keys_of(x.high))
        if self.largest:
            return (best := -high), best if low is high else -low
        if self.nan_first:
            return np.where(high == NAN_KEY, -NAN_KEY, low), np.where(
                low == NAN_KEY, -NAN_KEY, high
            )
        return low, high

    def _empty_value(self) -> Array:
        ends = (-(2**31), 2**31 - 1) if self.is_integer else (-np.inf, np.inf)
        return np.array(ends[not self.largest], np.float64 if self.is_integer else np.float32)

    def _values(self, x: Bounds, by_best: Array, by_worst: Array) -> Bounds:
        """The n-th result lies between the n-th of the best cases and the n-th of the worst."""
        if x.high is x.low:
            return x.moved(lambda each: take(each, by_best))
        lows, highs = (by_worst, by_best) if self.largest else (by_best, by_worst)
        is_unknown = take(x.is_unknown, highs) | (take(x.is_unknown, lows) & self.total_order)
        return Bounds.between(take(x.low, lows), take(x.high, highs), is_unknown)

    def _arranged(self, x: Array) -> Array:
        return x if self.sorted else np.sort(x)

    def _check(self, wanted: Bounds, what: str, seen: Array) -> None:
        (wanted if self.sorted else wanted.ascending()).check(what, self._arranged(seen))

    def _check_picked(self, wanted: Bounds, picked: Bounds) -> None:
        """The ranges of the picked elements meet those of the results."""
        if not self.sorted:
            wanted, picked = wanted.ascending(), picked.ascending()
        nearest = np.where(
            np.isnan(wanted.low), picked.low, np.clip(wanted.low, picked.low, picked.high)
        )
        holds = ~wanted.excludes(nearest) | picked.is_unknown
        require(holds, "the element at the index", nearest, wanted)

    def _places(self, ids: Array, keys: Array, seen: Array, values: Array | None) -> Array:
        """Where the `seen` ids stand. The n-th use of an id takes its n-th best place."""
        places, width = np.empty_like(seen), ids.shape[-1]
        rank = np.zeros(seen.shape)
        if values is not None and not self.sorted:
            rank = self._keys(Bounds.exactly(values))[0]
        for row, uses in enumerate(np.lexsort((rank, seen))):
            by_id, used = np.lexsort((keys[row], ids[row])), seen[row, uses]
            earlier = np.arange(len(used)) - used.searchsorted(used)
            found = ids[row, by_id].searchsorted(used) + earlier
            places[row, uses] = by_id[np.minimum(found, width - 1)]
        require(take(ids, places) == seen, "index", seen, "one that the row has left to give")
        return places


def _shown(values: Array, wanted: Bounds) -> Bounds:
    return Bounds.exactly(values).unless(wanted.is_open(False).any(-1, keepdims=True))


def _stands_apart(best: Array, worst: Array) -> Array:
    """Which of these keys, ordered by their best case, can tie or swap with no other."""
    is_clear = np.maximum.accumulate(worst, -1)[:, :-1] < best[:, 1:]
    is_clear = np.pad(is_clear, ((0, 0), (1, 1)), constant_values=True)
    return (is_clear[:, :-1] & is_clear[:, 1:]) | (best == _PAST_THE_END)


def _total_keys(x: Bounds) -> tuple[Array, Array]:
    """IEEE 754's total order, in which −NaN < −inf and −0 < +0."""

    def keys(numbers: Array) -> Array:
        bits = numbers.astype(np.float32).view(np.int32)
        return np.where(bits < 0, bits ^ 0x7FFF_FFFF, bits).astype(np.float64)

    low, high, is_unknown = keys(x.low), keys(x.high), x.is_unknown
    if not x.has_bits:
        low, high = np.where(x.low == 0, -1, low), np.where(x.high == 0, 0, high)
        is_unknown = is_unknown | np.isnan(x.low)
    return np.where(is_unknown, -NAN_KEY, low), np.where(is_unknown, NAN_KEY, high)

"""The reductions, scans and gathers of the `rows` dialect, on matrices of bounds."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .bounds import Array, Bounds
from .scalars import rounded

_EXACT_SUMS = 2**24


def as_matrix(x: Bounds) -> Bounds:
    return x.moved(lambda each: each.reshape(len(each), -1))


def broadcast(x: Bounds, width: int) -> Bounds:
    """A map's operand, with each column repeated to fill `width`. NumPy repeats a lone one."""
    x = as_matrix(x)
    columns = x.shape[1]
    return x if columns in (1, width) else x.moved(lambda a: np.repeat(a, width // columns, -1))


def reduce(x: Bounds, kind: str, segments: int, nnan: bool, slack: float, rank: int = 1) -> Bounds:
    x = x.moved(lambda each: each.reshape(len(each), segments, -1))
    if kind == "sum":
        return _sums(x, lambda each: each.sum(-1), slack)
    unknown = x.is_unknown | (np.isnan(x.low) & nnan)
    if rank > 1:
        low, high = (np.sort(each, -1)[..., -rank] for each in (x.low, x.high))
        return Bounds.between(low, high, unknown.any(-1))
    extreme = np.max if kind == "max" else np.min
    return Bounds.between(extreme(x.low, -1), extreme(x.high, -1), unknown.any(-1))


def scan(x: Bounds, slack: float) -> Bounds:
    return _sums(x, lambda each: each.cumsum(-1), slack)


def search(x: Bounds, marks: Bounds, least: float, slack: float) -> Bounds:
    """From the last column that is surely reached, to the last that may be."""
    marks, sums, width = as_matrix(marks), scan(x, slack), x.shape[1]
    left_out = 2 * least * width
    is_sure = (x.low >= left_out) & (sums.high - x.low <= marks.low)
    may_be = (x.high >= least) & (sums.low - x.high - left_out <= marks.high)
    low, high = (np.where(each, np.arange(width), 0.0).max(-1) for each in (is_sure, may_be))
    is_legal = ((x.low >= 0) & np.isfinite(sums.high) & ~np.isnan(marks.low)).all(-1)
    return Bounds.between(np.where(is_legal, low, 0), np.where(is_legal, high, width - 1))


def _sums(x: Bounds, add: Callable[[Array], Array], slack: float) -> Bounds:
    """A sum errs by a share of its magnitudes, unless it is of small whole numbers."""
    low, high = x.low.astype(np.float64), x.high.astype(np.float64)
    size = add(np.nan_to_num(np.maximum(np.abs(low), np.abs(high)), posinf=0))
    is_whole = add(~x.is_exact | (low != np.floor(low))) == 0
    error = np.where(is_whole & (size <= _EXACT_SUMS), 0, slack * size)
    # Partial sums of either sign may overflow where the whole does not.
    may_overflow = np.isinf(rounded(size + error)) & (add(low < 0) > 0) & (add(high > 0) > 0)
    unknown = may_overflow | (add(x.is_unknown) > 0)
    unknown |= (add(low == -np.inf) > 0) & (add(high == np.inf) > 0) & (add(~x.is_exact) > 0)
    return Bounds.between(rounded(add(low) - error), rounded(add(high) + error), unknown)


def gather(x: Bounds, indices: Bounds) -> Bounds:
    first, last = (np.clip(end, 0, x.shape[1] - 1) for end in (indices.low, indices.high))
    places = first.astype(np.int64).reshape(len(first), -1)
    picked = x.moved(lambda each: np.take_along_axis(each, places, -1).reshape(first.shape))
    return picked.unless(first != last)

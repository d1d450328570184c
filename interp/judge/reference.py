"""The `sort` dialect in plain NumPy: the meaning that every lowering is compared with.

Each function takes a matrix, works along its rows in f64, and breaks ties stably.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .bounds import Array

INFINITY_KEY, NAN_KEY = 1e300, 1e301
REACH = 2.0**-20
"""A sum this close to `p` reaches it."""
LARGEST = float(np.finfo(np.float32).max)


def take(x: Array, indices: Array) -> Array:
    return np.take_along_axis(x, indices, -1)


def keys_of(x: Array) -> Array:
    """Finite numbers in the contract's order, where NaN is greatest and −0 equals +0."""
    return np.nan_to_num(x.astype(np.float64), False, NAN_KEY, INFINITY_KEY, -INFINITY_KEY)


def least(keys: Array, k: int) -> Array:
    """The indices of the `k` least keys of each row, in order."""
    if 4 * k > keys.shape[-1]:
        return np.argsort(keys, kind="stable")[:, :k]
    threshold = np.partition(keys, k - 1)[:, k - 1 : k]
    is_below, is_tied = keys < threshold, keys == threshold
    room = k - is_below.sum(-1, keepdims=True)
    chosen = np.nonzero(is_below | (is_tied & (is_tied.cumsum(-1) <= room)))[1].reshape(-1, k)
    return take(chosen, np.argsort(take(keys, chosen), kind="stable"))


def top(x: Array, k: int) -> Array:
    return least(-keys_of(x), k)


def _share(part: Array, whole: Array) -> Array:
    return np.where(whole == 0, 0.0, part / whole)


def odds_of(x: Array, temperature: Array | float = 1.0) -> Array:
    """Relative to the greatest logit. −inf has none, even in a row of nothing else."""
    best = x.max(-1, keepdims=True)
    return np.exp(np.where(x == best, 0.0, (x - best) / temperature)) * (x != -np.inf)


def softmax(x: Array) -> Array:
    odds = odds_of(x)
    return _share(odds, odds.sum(-1, keepdims=True))


@dataclass(frozen=True)
class Router:
    """The settings of a `sort.route`."""

    k: int
    scoring: str = "softmax"
    normalize: bool = True
    groups: int = 1
    kept_groups: int = 1
    scale: float = 1.0

    def scores(self, x: Array) -> Array:
        return softmax(x) if self.scoring == "softmax" else 1 / (1 + np.exp(-x))

    def merit(self, x: Array, bias: Array | None) -> Array:
        """What the experts are ranked by."""
        return keys_of(x) if bias is None else np.fmax(self.scores(x) + bias, -LARGEST)

    def group_merit(self, merit: Array, is_biased: bool) -> Array:
        grouped = merit.reshape(len(merit), self.groups, -1)
        return np.sort(grouped)[..., -2 if is_biased else -1 :].sum(-1)

    def open_experts(self, group_merit: Array, width: int) -> Array:
        is_open = np.argsort(top(group_merit, self.groups)) < self.kept_groups
        return np.repeat(is_open, width // self.groups, -1)

    def experts(self, x: Array, bias: Array | None = None) -> Array:
        merit = self.merit(x, bias)
        is_open = self.open_experts(self.group_merit(merit, bias is not None), x.shape[-1])
        return least(np.where(is_open, -keys_of(merit), np.inf), self.k)

    def weights(self, x: Array, experts: Array) -> Array:
        if not self.normalize:
            return take(self.scores(x), experts) * self.scale
        logs = x if self.scoring == "softmax" else -np.logaddexp(0, -x)
        return softmax(take(logs, experts)) * self.scale


@dataclass(frozen=True)
class Request:
    """One row's settings in a `sort.sample`, each within its range. Without `k`, all take part."""

    draw: float
    k: int | None = None
    p: float = 1.0
    temperature: float = 1.0
    min_p: float = 0.0

    def candidates(self, row: Array) -> tuple[Array, Array]:
        """The tokens in descending order, and their odds. Greedy requests have one token."""
        tokens = top(row[None], 1 if self.temperature == 0 else self.k or len(row))[0]
        return tokens, odds_of(row[tokens], self.temperature or 1)

    def nucleus(self, odds: Array) -> int:
        """How many of the candidates min-p and top-p keep."""
        likely = odds[: max(1, int((odds >= self.min_p).sum()))]
        if self.p >= 1:
            return len(likely)
        return max(1, int((likely.cumsum() - likely < (self.p - REACH) * likely.sum()).sum()))

    def intervals(self, tokens: Array, odds: Array) -> tuple[Array, Array, Array]:
        """The kept tokens that can be drawn, their odds, and where their intervals end."""
        walk = np.arange(len(tokens)) if self.k else np.argsort(tokens)
        walk = walk[odds[walk] > 0]
        return tokens[walk], odds[walk], odds[walk].cumsum() / odds.sum()

    def token(self, tokens: Array, odds: Array) -> int:
        kept = self.nucleus(odds)
        drawable, _, ends = self.intervals(tokens[:kept], odds[:kept])
        return int(drawable[(ends[:-1] <= self.draw).sum()] if len(drawable) else tokens[0])


def dispatch(ids: Array, experts: int) -> tuple[Array, Array, Array]:
    keys = np.where((ids >= 0) & (ids < experts), ids, experts).astype(np.int64).ravel()
    order = np.argsort(keys, kind="stable")
    return order, np.argsort(order), np.bincount(keys, minlength=experts + 1)[:experts]

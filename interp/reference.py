"""The `sort` dialect in plain NumPy: the meaning that every lowering is compared with.

Each function works along the last axis, in f64, and breaks ties stably.
"""

from __future__ import annotations

import numpy as np

from .memory import Array


def take(x: Array, indices: Array) -> Array:
    return np.take_along_axis(x, indices, -1)


def order(x: Array, descending: bool) -> Array:
    """The stable order in which NaN is greatest and −0 equals +0."""
    if not descending:
        return np.argsort(x, -1, kind="stable")
    return x.shape[-1] - 1 - np.argsort(x[..., ::-1], -1, kind="stable")[..., ::-1]


def _share(part: Array, whole: Array) -> Array:
    return np.where(whole == 0, 0.0, part / whole)


def softmax(x: Array, temperature: float = 1.0) -> Array:
    """−inf scores 0, even in a row of nothing else, and logits of +inf share evenly."""
    top = x.max(-1, keepdims=True)
    scores = np.exp(np.where(x == top, 0.0, x - top) / temperature) * (x != -np.inf)
    return _share(scores, scores.sum(-1, keepdims=True))


def route(x: Array, k: int, scoring: str, normalize: bool) -> tuple[Array, Array]:
    indices = order(x, descending=True)[..., :k]
    logs = x if scoring == "softmax" else -np.logaddexp(0, -x)
    if normalize:
        return softmax(take(logs, indices)), indices
    return take(softmax(x) if scoring == "softmax" else np.exp(logs), indices), indices


def expert_weight(weights: Array, indices: Array, expert: int) -> Array:
    return np.where(indices == expert, weights, 0).sum(-1)


def nucleus(logits: Array, p: float, temperature: float) -> Array:
    """The probabilities of descending `logits`, cut to the shortest prefix that reaches `p`."""
    mass = softmax(logits, temperature)
    kept = mass * (mass.cumsum(-1) - mass < p)
    return _share(kept, kept.sum(-1, keepdims=True))


def sample(x: Array, draws: Array, k: int, p: float, temperature: float) -> Array:
    indices = order(x, descending=True)[..., :k]
    mass = nucleus(take(x, indices), p, temperature)
    passed = (mass.cumsum(-1) <= draws[..., None]).sum(-1, keepdims=True)
    last = np.maximum((mass > 0).sum(-1, keepdims=True) - 1, 0)
    return take(indices, np.minimum(passed, last))[..., 0]

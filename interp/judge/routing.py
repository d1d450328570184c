"""What a `sort.route` may give."""

from __future__ import annotations

import numpy as np

from .bounds import Array, Bounds, require, require_distinct
from .reference import Router, least, take

_NEGLIGIBLE = 1e-30
"""A weight below this may underflow."""
_ROUNDING = 2.0**-22


def judge_route(
    router: Router, x: Bounds, bias: Bounds | None, experts: Array | None, tolerance: float
) -> tuple[Bounds, Bounds]:
    """The bounds of the weights and of the experts, given the `experts` that the run shows."""
    logits, offsets = x.low.astype(np.float64), bias and bias.low.astype(np.float64)
    has_nan = np.isnan(logits).any(-1, keepdims=True)
    is_open = np.array(~x.is_exact.all(-1, keepdims=True) | bool(bias and not bias.is_exact.all()))
    if bias or router.kept_groups < router.groups:
        is_open |= has_nan
    chosen = router.experts(logits, offsets)
    if experts is not None:
        experts = experts.astype(np.int64)
        require_distinct(experts, x.shape[-1])
    if offsets is not None:
        near = _NearTies(router, logits, offsets, tolerance)
        if experts is None:
            is_open |= near.in_rows(chosen)
        else:
            for row in np.flatnonzero((experts != chosen).any(-1) & ~is_open[:, 0]):
                chosen[row] = experts[row] if near.explain(row, experts[row]) else chosen[row]
    if experts is not None:
        require((experts == chosen) | is_open, "index", experts, Bounds.exactly(chosen))
    weights = router.weights(logits, chosen)
    error = tolerance * np.abs(weights) + _NEGLIGIBLE * abs(router.scale)
    return (
        Bounds.between(weights - error, weights + error, is_open | has_nan),
        Bounds(np.where(is_open, 0, chosen), np.where(is_open, x.shape[-1] - 1, chosen)),
    )


class _NearTies:
    """Biased scores are approximate, so either of two that nearly tie may win.

    Experts with one logit and one bias tie exactly on a device too, and the lower index must win.
    """

    def __init__(self, router: Router, logits: Array, bias: Array, tolerance: float) -> None:
        self._router, self._logits, self._bias = router, logits, bias
        self._merit = router.merit(logits, bias)
        error = router.scores(logits) * tolerance / 5 + np.abs(self._merit) * _ROUNDING
        self._error = np.nan_to_num(error, posinf=0) + _NEGLIGIBLE
        self._group_merit = router.group_merit(self._merit, is_biased=True)
        by_group = self._merit.reshape(len(logits), router.groups, -1)
        best_two = np.argsort(by_group)[..., -2:]
        self._group_error = take(self._error.reshape(by_group.shape), best_two).sum(-1)

    def in_rows(self, chosen: Array) -> Array:
        """The rows in which a device could choose other experts, or another order."""
        router, width = self._router, self._logits.shape[-1]
        is_open = router.open_experts(self._group_merit, width)
        merit = np.where(is_open, self._merit, -np.inf)
        found = _nearly_tie(merit, self._error, 0, chosen.shape[-1])
        kept = router.kept_groups
        return found | _nearly_tie(self._group_merit, self._group_error, kept - 1, kept)

    def explain(self, row: np.intp, seen: Array) -> bool:
        """Whether errors within the tolerance, all in its favour, lead to the `seen` choice."""
        router, merit, error = self._router, self._merit[row], self._error[row]
        pairs = np.stack([self._logits[row], self._bias], -1)
        twins = np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
        is_seen = np.isin(np.arange(len(merit)), seen)
        raised = merit + error * (2 * np.isin(twins, twins[seen]) - 1)

        def follows(is_open: Array) -> bool:
            is_passed_over = is_open & ~is_seen
            for place, expert in enumerate(seen):
                rivals = np.append(np.flatnonzero(is_passed_over), seen[place + 1 :])
                is_better = merit[rivals] - error[rivals] > merit[expert] + error[expert]
                if (is_better | ((twins[rivals] == twins[expert]) & (rivals < expert))).any():
                    return False
            return bool(is_open[seen].all())

        by_group = (router.groups, -1)
        gave = is_seen.reshape(by_group).any(-1)
        threatens = (raised.reshape(by_group) >= raised[seen].min()).any(-1) & ~gave
        kinds = np.unique(np.sort(twins.reshape(by_group)), axis=0, return_inverse=True)[1].ravel()
        gave, threatens = np.isin(kinds, kinds[gave]), np.isin(kinds, kinds[threatens])
        # Equal groups are favoured if one gave an expert, and held back if one would displace an
        # expert. If both hold, the cut goes through them, and other chosen groups must lie above.
        for cut in (1, 0):
            push = np.select([gave & threatens, gave, threatens], [cut, 1, -1], cut - 0.5)
            group_merit = self._group_merit[row] + push * self._group_error[row]
            if follows(router.open_experts(group_merit[None], len(merit))[0]):
                return True
        return False


def _nearly_tie(merit: Array, error: Array, first: int, last: int) -> Array:
    """The rows in which two neighbours, from rank `first` to rank `last`, could swap."""
    order = least(-merit, min(last + 1, merit.shape[-1]))[:, first:]
    ranked, errors = take(merit, order), take(error, order)
    return np.any(-np.diff(ranked) <= errors[:, 1:] + errors[:, :-1], -1)[:, None]

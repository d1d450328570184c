"""What a `sort.sample` may give."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .bounds import Array, Bounds, Mismatch
from .reference import LARGEST, Request

_LEAST_ODDS = 2.0**-41
"""A token this much less likely than the best is right only if the draw falls exactly on it."""


def judge_sample(
    settings: Mapping[str, Any],
    x: Bounds,
    draws: Bounds,
    named: Mapping[str, Bounds],
    seen: Array | None,
    tolerance: float,
) -> Bounds:
    """The bounds of each row's token, given the tokens that the run shows."""
    (count, width), ids = x.shape, named.get("ids")
    low, high = (
        np.full(count, -np.inf if ids else 0.0),
        np.full(count, np.inf if ids else width - 1),
    )
    for row in range(count):
        if not all(
            each.moved(lambda a, row=row: a[row]).is_exact.all()
            for each in (x, draws, *named.values())
        ):
            continue
        own = {name[4:]: float(each.low[row]) for name, each in named.items() if name != "ids"}
        request = _request(settings, float(draws.low[row]), own)
        logits, names = x.low[row].astype(np.float64), ids.low[row] if ids else np.arange(width)
        if np.isnan(logits).any():
            tokens = replace(request, k=settings.get("k"), temperature=1.0).candidates(logits)[0]
            wanted, legal = "one of the top k", names[tokens]
        else:
            tokens, odds = request.candidates(logits)
            legal = names[[request.token(tokens, odds)]]
            wanted = f"{legal[0]:.0f}"
            if seen is None or seen[row] != legal[0]:
                legal = np.append(legal, names[_near_tokens(request, tokens, odds, tolerance)])
        if seen is not None and seen[row] not in legal:
            raise Mismatch(row, 0, f"token is {seen[row]:.0f}, expected {wanted}")
        low[row], high[row] = (legal.min(), legal.max()) if seen is None else (seen[row],) * 2
    return Bounds(low, high)


def _request(settings: Mapping[str, Any], draw: float, own: Mapping[str, float]) -> Request:
    """A row's `own` settings replace the op's. Out of range, they mean what the op documents."""
    k, temperature = settings.get("k"), settings["temperature"]
    if k and 1 <= own.get("k", 0) <= k:
        k = int(own["k"])
    if "temperature" in own:
        temperature = min(own["temperature"], LARGEST) if own["temperature"] > 0 else 0.0
    p, min_p = own.get("p", settings["p"]), own.get("min_p", settings["min_p"])
    return Request(
        min(draw, 1 - 2.0**-24) if draw > 0 else 0.0,
        k,
        p if p < 1 else 1.0,
        temperature,
        min(min_p, 1.0) if min_p > 0 else 0.0,
    )


def _near_tokens(request: Request, tokens: Array, odds: Array, tolerance: float) -> Array:
    """The tokens that errors within the tolerance could give, in the nucleus or in the draw."""
    sizes: set[int] = set()
    for min_p in {min(request.min_p * (1 + side * tolerance), 1.0) for side in (-1, 0, 1)}:
        fewest, exact, most = (
            replace(request, p=request.p + side * tolerance, min_p=min_p).nucleus(odds)
            for side in (-1, 0, 1)
        )
        sizes |= {fewest, max(exact - 1, fewest), exact, min(exact + 1, most), most}
    found: list[Array] = []
    for size in sizes:
        drawable, kept, ends = request.intervals(tokens[:size], odds[:size])
        starts = np.append(0, ends)[:-1]
        is_near = (starts - tolerance <= request.draw) & (request.draw <= ends + tolerance)
        found.append(drawable[is_near & (kept >= _LEAST_ODDS)])
    return np.concatenate(found)

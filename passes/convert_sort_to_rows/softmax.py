"""Exponentials that are right for infinite logits, for routing and for sampling."""

from __future__ import annotations

from collections.abc import Callable

from ..builder import F32_MAX, Value


def anchor(top: Value) -> Value:
    """A row's greatest logit, made finite where the row is wholly masked."""
    return top.maximum(-F32_MAX).named("top")


def odds_against(
    top: Value,
    logits: Value,
    gap: Callable[[Value, Value], Value] = Value.__sub__,
    *,
    clamps: bool = False,
    caps: bool = False,
    nnan: bool = False,
) -> Value:
    """`exp(gap(logit, top))`. It is 1 at the top, even if that is +inf, and 0 for −inf.

    With `clamps`, the greatest f32 stands for +inf, which costs less than a comparison and a
    select. That suits 16-bit logits, all of which lie over 2^119 below it. With `caps`, the gap
    is clamped to 0 instead, which spares a clamp where `exp` is a polynomial.
    With `nnan`, the odds of NaN may be anything.
    """
    if clamps:
        power = gap(logits if caps else logits.minimum(F32_MAX), top.minimum(F32_MAX))
    else:
        power = (logits >= top).select(0.0, gap(logits, top))
    return (power.minimum(0.0) if caps else power).exp(nnan=nnan).named("odds")

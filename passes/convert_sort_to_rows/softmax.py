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
) -> Value:
    """`exp(gap(logit, top))`. It is 1 at the top, even if that is +inf, and 0 for −inf.

    With `clamps`, the greatest f32 stands for +inf, which costs less than a comparison and a
    select. That suits 16-bit logits, all of which lie over 2^119 below it.
    """
    if clamps:
        return gap(logits.minimum(F32_MAX), top.minimum(F32_MAX)).exp().named("odds")
    return (logits >= top).select(0.0, gap(logits, top)).exp().named("odds")

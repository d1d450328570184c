"""Exponentials that are right for infinite logits, for routing and for sampling."""

from __future__ import annotations

from collections.abc import Callable

from ..builder import F32_MAX, Value


def anchor(top: Value) -> Value:
    """A row's greatest logit, made finite where the row is wholly masked."""
    return top.maximum(-F32_MAX).named("top")


def odds_against(
    top: Value, logits: Value, gap: Callable[[Value, Value], Value] = Value.__sub__
) -> Value:
    """`exp(gap(logit, top))`. It is 1 at the top, even if that is +inf, and 0 for −inf."""
    return (logits >= top).select(0.0, gap(logits, top)).exp().named("odds")

"""Reads StableHLO, as JAX and PyTorch/XLA write it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..frameworks import calling_line, framework, tracing
from ..graph.model import Model
from .reader import read_module
from .text import parse_stablehlo

__all__ = ["read_text", "trace"]


def read_text(text: str, name: str, first_line: int = 1) -> Model:
    return read_module(parse_stablehlo(text, name, first_line))


def trace(fn: Callable[..., Any], *example_args: Any) -> Model:
    jax = framework("jax", "from_jax")
    with tracing("JAX"):
        text = jax.jit(fn, keep_unused=True).lower(*example_args).as_text(debug_info=True)
    return read_module(parse_stablehlo(text, "<jax>", 1), calling_line())

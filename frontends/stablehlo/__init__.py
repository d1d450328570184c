"""Imports the StableHLO that JAX writes for top-k, sorts and arg-extremes as `sort` ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects import source
from .convert import convert
from .text import jax_module, parse_stablehlo

__all__ = ["from_jax", "import_text"]


def import_text(text: str, name: str, first_line: int = 1) -> ModuleOp:
    return convert(parse_stablehlo(text, name, first_line))


def from_jax(fn: Callable[..., Any], *example_args: Any) -> str:
    """The IR text of `fn`, traced for arguments of the examples' shapes and types."""
    lowered = jax_module("jax", "from_jax").jit(fn, keep_unused=True).lower(*example_args)
    return source.print_module(import_text(lowered.as_text(debug_info=True), "<jax>"))

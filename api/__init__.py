"""The Python interface of sortir. What `__all__` lists is public."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..dialects.diagnostics import DeviceFault, SortirError
    from .frontends import from_jax, from_onnx, from_torch
    from .functions import argmax, argmin, argsort, dispatch, route, sample, sort, topk
    from .gpsimd import create_gpsimd_topk_config, gpsimd_topk
    from .kernel import Kernel, compile
    from .registry import TARGETS

__all__ = [
    "TARGETS",
    "DeviceFault",
    "Kernel",
    "SortirError",
    "argmax",
    "argmin",
    "argsort",
    "compile",
    "create_gpsimd_topk_config",
    "dispatch",
    "from_jax",
    "from_onnx",
    "from_torch",
    "gpsimd_topk",
    "route",
    "sample",
    "sort",
    "topk",
]

# Loaded on first use: `sortir-opt` and `xdsl-opt` reach the registry through this package, and
# need neither NumPy nor the interpreter.
_HOMES = {
    "..dialects.diagnostics": ("DeviceFault", "SortirError"),
    ".functions": ("argmax", "argmin", "argsort", "dispatch", "route", "sample", "sort", "topk"),
    ".gpsimd": ("create_gpsimd_topk_config", "gpsimd_topk"),
    ".kernel": ("Kernel", "compile"),
    ".registry": ("TARGETS",),
    ".frontends": ("from_jax", "from_onnx", "from_torch"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(home, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)

"""One op as one call: compile it for the input's shape and type, and run it on the interpreter.

Inputs are NumPy, PyTorch or JAX arrays of f32, bf16 or f16. Results are NumPy arrays. `seed` picks
the schedule and whatever the contract leaves open.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from ..dialects.diagnostics import SortirError
from ..dialects.tensor_ops import Setting
from ..interp.memory import Array
from .arrays import as_array, element_name
from .kernel import Kernel, compile_module, generator
from .programs import single_op

_DEFAULT_TARGET = "a5"  # It takes every element type, and keeps subnormals.


def topk(
    x: Any,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    stable: bool = False,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> tuple[Array, Array]:
    """The `k` largest or smallest values along `dim`, and their indices."""
    settings = {"k": k, "dim": dim, "largest": largest, "sorted": sorted, "stable": stable}
    values, indices = _run("topk", [x], target, strategy, seed, nnan=nnan, **settings)
    return values, indices


def sort(
    x: Any,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> tuple[Array, Array]:
    """The values sorted along `dim`, and their indices."""
    settings = {"dim": dim, "descending": descending, "stable": stable, "nnan": nnan}
    values, indices = _run("sort", [x], target, strategy, seed, **settings)
    return values, indices


def argsort(
    x: Any,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> Array:
    """The indices that sort `x` along `dim`."""
    settings = {"dim": dim, "descending": descending, "stable": stable, "nnan": nnan}
    return _run("argsort", [x], target, strategy, seed, **settings)[0]


def argmax(
    x: Any,
    dim: int = -1,
    *,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> Array:
    """The index of the first NaN along `dim` or, if there is none, of the first maximum."""
    return _run("argmax", [x], target, strategy, seed, dim=dim, nnan=nnan)[0]


def argmin(
    x: Any,
    dim: int = -1,
    *,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> Array:
    """The index of the first NaN along `dim` or, if there is none, of the first minimum."""
    return _run("argmin", [x], target, strategy, seed, dim=dim, nnan=nnan)[0]


def route(
    x: Any,
    k: int,
    scoring: str = "softmax",
    normalize: bool = True,
    *,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> tuple[Array, Array]:
    """The f32 weights and the indices of each row's `k` best experts."""
    settings = {"k": k, "scoring": scoring, "normalize": normalize, "nnan": nnan}
    weights, experts = _run("route", [x], target, strategy, seed, **settings)
    return weights, experts


def sample(
    x: Any,
    k: int,
    p: float = 1.0,
    temperature: float = 1.0,
    *,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int | None = None,
) -> Array:
    """One token from each row of logits. A `seed` repeats the draws; without one they are fresh."""
    logits = as_array(x)
    rng = np.random.default_rng() if seed is None else generator(seed)
    draws = rng.random(logits.shape[:-1], np.float32)
    settings = {"k": k, "p": p, "temperature": temperature, "nnan": nnan}
    return _run("sample", [logits, draws], target, strategy, seed or 0, **settings)[0]


def _run(
    op: str, inputs: list[Any], target: str, strategy: str, seed: int, **given: Any
) -> tuple[Array, ...]:
    x, *others = map(as_array, inputs)
    settings = {name: _setting(name, value) for name, value in given.items()}
    kernel = _compiled(op, x.shape, element_name(x.dtype), target, strategy, **settings)
    return kernel(x, *others, seed=seed)


def _setting(name: str, given: Any) -> Setting:
    array = as_array(given)
    value = array.item() if array.ndim == 0 else None
    if not isinstance(value, bool | int | float | str):
        raise SortirError(f"'{name}' must be one number, flag or string, not {given!r}")
    return value


@lru_cache(maxsize=64, typed=True)
def _compiled(
    op: str, shape: tuple[int, ...], element: str, target: str, strategy: str, **settings: Setting
) -> Kernel:
    return compile_module(single_op(op, shape, element, **settings), target, strategy)

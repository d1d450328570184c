"""One op as one call: compile it for the input's shape and type, and run it on the interpreter.

Inputs are NumPy, PyTorch or JAX arrays of f32, bf16 or f16. The functions that only compare also
take bool, integers of up to 32 bits, and 64-bit integers that fit in i32; `key_bits = n` promises
keys from 0 to 2^n − 1. Results are NumPy arrays. `seed` picks the schedule and whatever the
contract leaves open.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ..dialects.diagnostics import SortirError
from ..dialects.tensor_ops import Setting
from ..interp.memory import Array
from .arrays import as_array, as_i32, as_operand, element_name
from .integer_keys import IntegerKeys
from .kernel import Kernel, compile_module, generator
from .programs import greatest_k, single_op

_DEFAULT_TARGET = "a5"  # It takes every element type, and keeps subnormals.


def topk(
    x: Any,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    lengths: Any = None,
    ids: Any = None,
    stable: bool = False,
    nnan: bool = False,
    key_bits: int | None = None,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> tuple[Array, Array]:
    """The `k` largest or smallest values along `dim`, and their indices.

    Only the first `lengths` elements of each row count, and places left over get index −1. `ids`,
    shaped as `x`, are given in place of positions.
    """
    operands = {"lengths": lengths, "ids": ids}
    settings = {"k": k, "dim": dim, "largest": largest, "sorted": sorted, "stable": stable}
    values, indices = _order(
        "topk", x, key_bits, operands, settings | {"nnan": nnan}, target, strategy, seed
    )
    return values, indices


def sort(
    x: Any,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    nnan: bool = False,
    key_bits: int | None = None,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> tuple[Array, Array]:
    """The values sorted along `dim`, and their indices."""
    settings = {"dim": dim, "descending": descending, "stable": stable, "nnan": nnan}
    values, indices = _order("sort", x, key_bits, {}, settings, target, strategy, seed)
    return values, indices


def argsort(
    x: Any,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    nnan: bool = False,
    key_bits: int | None = None,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> Array:
    """The indices that sort `x` along `dim`."""
    settings = {"dim": dim, "descending": descending, "stable": stable, "nnan": nnan}
    return _order("argsort", x, key_bits, {}, settings, target, strategy, seed)[0]


def argmax(
    x: Any,
    dim: int = -1,
    *,
    nnan: bool = False,
    key_bits: int | None = None,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> Array:
    """The index of the first NaN along `dim` or, if there is none, of the first maximum."""
    return _order("argmax", x, key_bits, {}, {"dim": dim, "nnan": nnan}, target, strategy, seed)[0]


def argmin(
    x: Any,
    dim: int = -1,
    *,
    nnan: bool = False,
    key_bits: int | None = None,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> Array:
    """The index of the first NaN along `dim` or, if there is none, of the first minimum."""
    return _order("argmin", x, key_bits, {}, {"dim": dim, "nnan": nnan}, target, strategy, seed)[0]


def route(
    x: Any,
    k: int,
    scoring: str = "softmax",
    normalize: bool = True,
    *,
    bias: Any = None,
    groups: int = 1,
    kept_groups: int | None = None,
    scale: float = 1.0,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int = 0,
) -> tuple[Array, Array]:
    """The f32 weights and the indices of each row's `k` best experts.

    `bias` is added to the scores for the choice alone. Only the experts of the `kept_groups` best
    of `groups` equal groups can be chosen. The weights are multiplied by `scale`.
    """
    settings = {"k": k, "scoring": scoring, "normalize": normalize, "scale": scale, "nnan": nnan}
    settings |= {"groups": groups} | ({} if kept_groups is None else {"kept_groups": kept_groups})
    weights, experts = _run("route", as_array(x), {"bias": bias}, settings, target, strategy, seed)
    return weights, experts


def dispatch(
    ids: Any, experts: int, *, target: str = _DEFAULT_TARGET, strategy: str = "auto", seed: int = 0
) -> tuple[Array, Array, Array]:
    """The stable argsort of the flattened expert `ids`, its inverse, and each expert's count."""
    x = as_i32(as_array(ids), "the expert ids")
    order, inverse, counts = _run("dispatch", x, {}, {"experts": experts}, target, strategy, seed)
    return order, inverse, counts


def sample(
    x: Any,
    k: Any = None,
    p: Any = 1.0,
    temperature: Any = 1.0,
    *,
    min_p: Any = 0.0,
    ids: Any = None,
    draws: Any = None,
    nnan: bool = False,
    target: str = _DEFAULT_TARGET,
    strategy: str = "auto",
    seed: int | None = None,
) -> Array:
    """One token from each row of logits. Without `k` the whole row takes part.

    `k`, `p`, `temperature` and `min_p` are each a number, or one value a row. A row whose `k` is
    below 1 takes the greatest `k` of the batch. `ids`, shaped as `x`, are given in place of
    positions. `draws` holds one number in [0, 1) a row. Without it, a `seed` repeats the draws, and
    without either they are fresh.
    """
    logits = as_array(x)
    if draws is None:
        rng = np.random.default_rng() if seed is None else generator(seed)
        draws = rng.random(logits.shape[:-1], np.float32)
    operands: dict[str, Any] = {"draws": draws, "ids": ids}
    settings: dict[str, Any] = {"nnan": nnan}
    for name, given in {"k": k, "p": p, "temperature": temperature, "min_p": min_p}.items():
        if given is not None and as_array(given).ndim > 0:
            operands[f"row_{name}"] = given
        elif given is not None:
            settings[name] = given
    if "row_k" in operands and logits.ndim > 0:
        settings["k"] = greatest_k(as_i32(as_array(k), "'k'"), logits.shape[-1])
    return _run("sample", logits, operands, settings, target, strategy, seed or 0)[0]


def _order(
    op: str,
    given: Any,
    key_bits: int | None,
    operands: Mapping[str, Any],
    settings: Mapping[str, Any],
    target: str,
    strategy: str,
    seed: int,
) -> tuple[Array, ...]:
    """Runs an op that only compares its keys, which may be integers."""
    x = as_array(given)
    keys = IntegerKeys.of(x, key_bits) if x.dtype.kind in "iub" else None
    if (key_bits := keys.key_bits if keys else key_bits) is not None:
        settings = {**settings, "key_bits": key_bits}
    *values, indices = _run(
        op, keys.encode(x) if keys else x, operands, settings, target, strategy, seed
    )
    return *(map(keys.decode, values) if keys else values), indices


def _run(
    op: str,
    x: Array,
    operands: Mapping[str, Any],
    given: Mapping[str, Any],
    target: str,
    strategy: str,
    seed: int,
) -> tuple[Array, ...]:
    """`operands` come in the op's order, and those that are None are left out."""
    arrays = {
        name: as_operand(name, each, x.shape, f"'{name.removeprefix('row_')}'")
        for name, each in operands.items()
        if each is not None
    }
    named = tuple(name for name in arrays if name != "draws")
    settings = {name: _setting(name, value) for name, value in given.items()}
    kernel = _compiled(op, x.shape, element_name(x.dtype), named, target, strategy, **settings)
    return kernel(x, *arrays.values(), seed=seed)


def _setting(name: str, given: Any) -> Setting:
    array = as_array(given)
    value = array.item() if array.ndim == 0 else None
    if not isinstance(value, bool | int | float | str):
        raise SortirError(f"'{name}' must be one number, flag or string, not {given!r}")
    return value


@lru_cache(maxsize=64, typed=True)
def _compiled(
    op: str,
    shape: tuple[int, ...],
    element: str,
    operands: tuple[str, ...],
    target: str,
    strategy: str,
    **settings: Setting,
) -> Kernel:
    module = single_op(op, shape, element, None, operands, **settings)
    return compile_module(module, target, strategy)

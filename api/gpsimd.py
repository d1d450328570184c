"""The vendor's `gpsimd_topk` kernel under its own interface, run on the interpreter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from ..dialects import sort
from ..dialects.diagnostics import SortirError
from ..dialects.nisa.chip import CHIPS, CORES, MAX_TOPK_N, MIN_TOPK_N
from ..interp.memory import BFLOAT16, Array
from .arrays import as_array, spell
from .kernel import Kernel, compile_module
from .programs import single_op


@dataclass(frozen=True)
class GpsimdTopkConfig:
    """A problem and its sharding, with the fields of the vendor's class."""

    BxS: int
    """The number of rows."""
    vocab_size: int
    k: int
    sorted: bool
    inp_dtype: np.dtype[Any]
    index_dtype: np.dtype[Any]
    n_prgs: int
    """The cores that share the rows: 1 if there is only one row."""
    prg_id: int
    per_lnc_BxS: int
    """The rows that each core takes."""
    out_shape: tuple[int, ...]


def create_gpsimd_topk_config(
    inp_shape: Sequence[int], inp_dtype: Any, k: int, sorted: bool = True, num_programs: int = 2
) -> GpsimdTopkConfig:
    """The configuration for the `k` largest along the last axis of a 2-D or 3-D bf16 input."""
    if len(inp_shape) not in (2, 3):
        raise SortirError(f"gpsimd_topk takes a 2-D or 3-D input, not {len(inp_shape)}-D")
    if inp_dtype not in ("bf16", "bfloat16") and inp_dtype != BFLOAT16:
        raise SortirError(f"gpsimd_topk takes bfloat16, not {inp_dtype}")
    leading = [_count("each leading size", size, 1, sort.MAX_ELEMENTS) for size in inp_shape[:-1]]
    width = _count("the last size", inp_shape[-1], MIN_TOPK_N, MAX_TOPK_N)
    k, rows = _count("k", k, 1, width), math.prod(leading)
    cores = min(_count("num_programs", num_programs, 1, CORES), rows)
    return GpsimdTopkConfig(
        BxS=rows,
        vocab_size=width,
        k=k,
        sorted=bool(sorted),
        inp_dtype=BFLOAT16,
        index_dtype=np.dtype(np.uint32),
        n_prgs=cores,
        prg_id=0,
        per_lnc_BxS=-(-rows // cores),
        out_shape=(*leading, k),
    )


def gpsimd_topk(
    inp: Any, config: GpsimdTopkConfig, *, target: str = "trn2", seed: int = 0
) -> tuple[Array, Array]:
    """The bf16 values and uint32 indices, shaped `config.out_shape`. NaN in `inp` is an error."""
    x, flat = as_array(inp), (config.BxS, config.vocab_size)
    shape = (*config.out_shape[:-1], config.vocab_size)
    if x.dtype != config.inp_dtype or x.shape not in (shape, flat):
        given, wanted = spell(x.shape, x.dtype), spell(shape, config.inp_dtype)
        raise SortirError(f"the input is {given}, and the configuration is for {wanted}")
    values, indices = _compiled(config, target)(x.reshape(flat), seed=seed)
    return values.reshape(config.out_shape), indices.view(np.uint32).reshape(config.out_shape)


def _count(name: str, given: object, least: int, most: int) -> int:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        raise SortirError(f"for gpsimd_topk, {name} must be {least} to {most}, not {given!r}")
    return int(given)


@lru_cache(maxsize=16)
def _compiled(config: GpsimdTopkConfig, target: str) -> Kernel:
    if target not in CHIPS:
        raise SortirError(f"gpsimd_topk runs on {' and '.join(CHIPS)}, not {target}")
    shape = config.BxS, config.vocab_size
    plan = {"cores": config.n_prgs}
    module = single_op("topk", shape, "bf16", plan, k=config.k, sorted=config.sorted, nnan=True)
    return compile_module(module, target, "gpsimd_topk")

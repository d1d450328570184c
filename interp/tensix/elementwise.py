"""The meaning of each elementwise SFPU call, on tiles of 32-bit words.

Integer calls, comparisons and selections give ttsim's bits, also for special values. Sums and
products round as IEEE 754 does, but the sign of a NaN or a zero that they make may differ. `exp`,
`recip`, `sigmoid` and `div` are exact here and approximate on the device.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dialects.ttkernel import DataFormat, SfpuOp
from .formats import Words, flush_subnormals, rank, to_dst, uint16_of_word, word_of_uint16

Kernel = Callable[[Sequence[Words]], Words]
"""Takes each tile that the call reads, and its `param` as an array of one word."""
_Tile = NDArray[Any]
_Function = Callable[[_Tile, _Tile], _Tile]
"""Takes the first two operands. A call that has only one gets zero for the second."""

_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
_BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_ZERO = np.zeros(1, np.uint32)


def _maximum(x: _Tile, y: _Tile) -> _Tile:
    return np.where(rank(x) < rank(y), y, x)


def _minimum(x: _Tile, y: _Tile) -> _Tile:
    return np.where(rank(x) < rank(y), x, y)


def _in_row_0(row: _Tile) -> _Tile:
    result = np.full((len(row), len(row)), np.nan, np.float32)
    result[0] = row
    return result


def _with_row_0(function: _Function) -> _Function:
    return lambda x, y: function(x, y[:1])


def _signed(function: _Function) -> _Function:
    return lambda x, y: function(x.view(np.int32), y.view(np.int32))


_ON_FLOATS: dict[str, _Function] = {
    "fill_tile_bitcast": lambda _, param: param,
    "copy_dest_values Float32": lambda x, _: x,
    "copy_dest_values Float16_b": lambda x, _: x,
    "negative_tile": lambda x, _: -x,
    "abs_tile": lambda x, _: abs(x),
    "exp_tile": lambda x, _: np.exp(x),
    "recip_tile": lambda x, _: np.where(np.isnan(x), 0, 1 / x),
    "sigmoid_tile": lambda x, _: np.where(np.isnan(x), 0, 1 / (1 + np.exp(-x))),
    "isnan_tile": lambda x, _: np.isnan(x),
    "unary_max_tile": _maximum,
    "unary_min_tile": _minimum,
    "binary_max_tile": _maximum,
    "binary_min_tile": _minimum,
    "div_binary_tile": np.divide,
    "cumsum_tile": lambda x, _: x.cumsum(0),
    "sfpu_reduce SUM": lambda x, _: _in_row_0(x.sum(0)),
    "sfpu_reduce MAX": lambda x, _: _in_row_0(rank(rank(x).max(0)).view(np.float32)),
    "sfpu_reduce MIN": lambda x, _: _in_row_0(rank(rank(x).min(0)).view(np.float32)),
    **{f"{verb}_unary_tile": f for verb, f in _ARITHMETIC.items()},
    **{f"{verb}_binary_tile": f for verb, f in (_ARITHMETIC | _COMPARISONS).items()},
    **{f"sfpu_{verb}_bcast_row": _with_row_0(f) for verb, f in _ARITHMETIC.items()},
    **{f"{verb}z_tile": f for verb, f in _COMPARISONS.items()},
}
_SEE_SUBNORMALS = {f"{verb}z_tile" for verb in _COMPARISONS}
"""Every other call on floats takes a subnormal as zero."""

_ON_INTEGERS: dict[str, _Function] = {
    "fill_tile_int": lambda _, param: param,
    "copy_dest_values": lambda x, _: x,
    "add_unary_tile_int32": np.add,
    "rsub_unary_int32_tile": lambda x, param: param - x,
    "add_int_tile": np.add,
    "sub_int_tile": np.subtract,
    "left_shift_tile": np.left_shift,
    "right_shift_tile": np.right_shift,
    "right_shift_tile Int32": _signed(np.right_shift),
    **{f"bitwise_{verb}_tile": f for verb, f in _BITWISE.items()},
    **{f"bitwise_{verb}_binary_tile": f for verb, f in _BITWISE.items()},
    **{f"unary_{verb}_tile_int32": _signed(f) for verb, f in _COMPARISONS.items()},
}


def _on_floats(function: _Function, flush: bool, wide: bool) -> Kernel:
    def run(operands: Sequence[Words]) -> Words:
        x, y, *_ = *(map(flush_subnormals, operands) if flush else operands), _ZERO
        with np.errstate(all="ignore"):
            result = function(x.view(np.float32), y.view(np.float32))
        return to_dst(result, wide)

    return run


def _on_integers(function: _Function, halves: bool) -> Kernel:
    def run(operands: Sequence[Words]) -> Words:
        x, y, *_ = *operands, _ZERO
        if not halves:
            return function(x, y).astype(np.uint32, copy=False)
        # A `param` is an integer as it stands; only tiles are in DST's own order of bits.
        return word_of_uint16(function(uint16_of_word(x), uint16_of_word(y) if y.ndim == 2 else y))

    return run


def kernel(op: SfpuOp, wide: bool) -> Kernel:
    """What `op` computes, in a DST that is 32 bits `wide` or not."""
    name, settings = op.CALL.name, op.settings
    if name == "where_tile":
        return lambda operands: np.where(operands[0], operands[1], operands[2])
    variant = f"{name} {settings.get('pool_type', settings.get('data_format'))}"
    if function := _ON_FLOATS.get(variant, _ON_FLOATS.get(name)):
        return _on_floats(function, name not in _SEE_SUBNORMALS, wide)
    function = _ON_INTEGERS.get(variant, _ON_INTEGERS[name])
    return _on_integers(function, settings.get("data_format") == DataFormat.UINT16)

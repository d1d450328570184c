"""Arithmetic that the machines share. In `arith`, integers are kept signed, and an i1 is 0 or 1."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ..dialects import scalars
from ..dialects.diagnostics import op_error
from ..dialects.scalars import bit_width, wrap
from .memory import Array, dtype_of

_FLOAT: dict[type[Operation], Callable[..., Any]] = {
    arith.AddfOp: operator.add,
    arith.SubfOp: operator.sub,
    arith.MulfOp: operator.mul,
    arith.DivfOp: np.divide,
    arith.NegfOp: operator.neg,
    arith.ExtFOp: operator.pos,
    arith.TruncFOp: operator.pos,
    arith.SIToFPOp: operator.pos,
}


def constant_value(op: arith.ConstantOp) -> int | float:
    value = op.value
    if isa(value, IntegerAttr):
        return wrap(value.value.data, bit_width(value.type))
    if isa(value, FloatAttr):
        return value.value.data
    raise op_error(op, "must be a scalar in a kernel")


def scalar_function(op: Operation) -> Callable[..., Any]:
    """The function of its operands that `op` computes."""
    kind, source, result = type(op), op.operands[-1].type, op.results[0].type
    bits, mask = bit_width(result), (1 << bit_width(source)) - 1
    if kind in scalars.SIGNED or kind in scalars.UNSIGNED:
        return _integer(kind, bits)
    if compute := _FLOAT.get(kind):
        rounded = dtype_of(result).type
        return lambda *given: float(rounded(compute(*map(np.float64, given))))
    match op:
        case arith.CmpiOp():
            return _compare_integers(scalars.predicate(op), mask)
        case arith.CmpfOp() if (name := scalars.predicate(op))[1:] in scalars.COMPARISONS:
            return _compare_floats(name)
        case arith.SelectOp():
            return _select
        case arith.IndexCastOp() | arith.TruncIOp() | arith.ExtSIOp() | arith.FPToSIOp():
            return _resize(-1 if mask == 1 else 1, bits)
        case arith.ExtUIOp():
            return mask.__and__
        case arith.BitcastOp():
            return _bitcast(source, result)
        case _:
            raise op_error(op, "is not supported in a kernel")


def _compare_integers(predicate: str, mask: int) -> scalars.Binary:
    holds = scalars.COMPARISONS[predicate[-2:]]
    if predicate[0] == "u":
        return lambda a, b: int(holds(a & mask, b & mask))
    return lambda a, b: int(holds(a, b))


def _compare_floats(predicate: str) -> Callable[[float, float], int]:
    holds, if_nan = scalars.COMPARISONS[predicate[1:]], predicate[0] == "u"
    return lambda a, b: int(if_nan if math.isnan(a) or math.isnan(b) else holds(a, b))


def _select(condition: int, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def _resize(sign: int, bits: int) -> Callable[[float], int]:
    def resize(a: float) -> int:
        if not math.isfinite(a):
            raise ArithmeticError(f"{a} as an integer")
        return wrap(sign * int(a), bits)

    return resize


def _integer(kind: type[Operation], bits: int) -> scalars.Binary:
    mask, half = (1 << bits) - 1, (1 << bits - 1) if bits > 1 else 0
    if signed := scalars.SIGNED.get(kind):
        return lambda a, b: ((signed(a, b) + half) & mask) - half
    unsigned = scalars.UNSIGNED[kind]
    return lambda a, b: ((unsigned(a & mask, b & mask) + half) & mask) - half


def _bitcast(source: Attribute, result: Attribute) -> Callable[[Any], Any]:
    before, after = dtype_of(source), dtype_of(result)
    return lambda a: np.array(a, before).view(after).item()


def quiet(x: Array) -> Array:
    """`x` with no signalling NaN, for which `np.fmax` and `np.fmin` may drop the other operand."""
    return x * 1

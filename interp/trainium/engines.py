"""What Trainium's engines compute, on arrays with one row for each partition."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...dialects.nisa.chip import GROUP, LANES
from ...dialects.nisa.tensors import Alu, Function
from ..arithmetic import quiet
from ..memory import Array

_OPERATORS: dict[Alu, np.ufunc] = {
    Alu.ADD: np.add,
    Alu.SUBTRACT: np.subtract,
    Alu.MULTIPLY: np.multiply,
    Alu.MAXIMUM: np.fmax,
    Alu.MINIMUM: np.fmin,
    Alu.EQUAL: np.equal,
    Alu.NOT_EQUAL: np.not_equal,
    Alu.GREATER: np.greater,
    Alu.GREATER_EQUAL: np.greater_equal,
    Alu.LESS: np.less,
    Alu.LESS_EQUAL: np.less_equal,
    Alu.BITWISE_AND: np.bitwise_and,
    Alu.BITWISE_OR: np.bitwise_or,
    Alu.BITWISE_XOR: np.bitwise_xor,
    Alu.LEFT_SHIFT: np.left_shift,
    Alu.RIGHT_SHIFT: np.right_shift,
}

FUNCTIONS: dict[Function, Callable[[Array], Array]] = {
    Function.ABS: np.abs,
    Function.COPY: np.copy,
    Function.EXP: np.exp,
    Function.LOG: np.log,
    Function.SIGMOID: lambda x: 1 / (1 + np.exp(-x)),
    Function.SIGN: np.sign,
}


def as_f32(x: Array) -> Array:
    return x.astype(np.float32, copy=False)


def _as_operand(x: Array) -> Array:
    return quiet(as_f32(x))


def as_bits(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def cast(x: Array, dtype: np.dtype[Any]) -> Array:
    """Through f32, unless the types agree. To an integer, it rounds to even and saturates."""
    if x.dtype == dtype or (x.dtype == np.bool_ and dtype.kind in "iu"):
        return x
    if dtype.kind not in "iu":
        return as_f32(x).astype(dtype, copy=False)
    limits, whole = np.iinfo(dtype), np.rint(as_f32(x)).astype(np.float64)
    return np.nan_to_num(whole.clip(limits.min, limits.max, out=whole), copy=False).astype(dtype)


def apply(op: Alu, left: Array, right: Array) -> Array:
    """Bitwise operators work on the bits, and all others in f32."""
    convert = as_bits if op.is_bitwise else _as_operand
    return _OPERATORS[op](convert(left), convert(right))


def apply_exactly(op: Alu, left: Array, right: Array) -> Array:
    """GpSimd's arithmetic on 32-bit integers, which wraps around when it is stored."""
    return _OPERATORS[op](left, right)


def reduce(op: Alu, runs: Array) -> Array:
    return _OPERATORS[op].reduce(_as_operand(runs), axis=-1)


def scan(op0: Alu, op1: Alu, data0: Array, data1: Array, initial: Array) -> Array:
    if (op0, op1) == (Alu.ADD, Alu.ADD) and not data1.any():  # the same sums, in one call
        first = np.broadcast_to(initial, (len(data0), 1))
        return np.cumsum(np.hstack([first, as_f32(data0)]), axis=1, dtype=np.float32)[:, 1:]
    result, state = np.empty(data0.shape, np.float32), initial
    for column in (slice(at, at + 1) for at in range(data0.shape[1])):
        result[:, column] = state = apply(
            op1, apply(op0, data0[:, column], state), data1[:, column]
        )
    return result


def max8(data: Array) -> Array:
    return np.sort(np.partition(data, -LANES, axis=1)[:, -LANES:], axis=1)[:, ::-1]


def match8(data: Array, values: Array, backwards: bool) -> Array:
    """Gives each value in turn its first match that is still free, or -1."""
    free, rows = data.astype(np.float32), np.arange(len(data))
    values, positions = as_f32(values), np.empty(values.shape, np.int64)
    for lane in reversed(range(LANES)) if backwards else range(LANES):
        matches = free == values[:, lane, None]
        first = matches.argmax(axis=1)
        hit = matches[rows, first]
        free[rows[hit], first[hit]] = np.nan
        positions[:, lane] = np.where(hit, first, -1)
    return positions


def from_snake(tile: Array) -> Array:
    """One row for each group of partitions, with its elements in snake order."""
    return tile.reshape(-1, GROUP, tile.shape[1]).swapaxes(1, 2).reshape(len(tile) // GROUP, -1)


def to_snake(rows: Array) -> Array:
    return rows.reshape(len(rows), -1, GROUP).swapaxes(1, 2).reshape(len(rows) * GROUP, -1)


def topk(rows: Array, k: int, ordered: bool, random: np.random.Generator) -> Array:
    """The positions of the k largest of each row. Ties, and any order not promised, are random."""
    shuffle = random.permutation(rows.shape[1])
    shuffled = -rows[:, shuffle]
    chosen = random.permuted(np.argpartition(shuffled, k - 1, axis=1)[:, :k], axis=1)
    if ordered:
        ranks = np.argsort(np.take_along_axis(shuffled, chosen, 1), axis=1)
        chosen = np.take_along_axis(chosen, ranks, 1)
    return shuffle[chosen]

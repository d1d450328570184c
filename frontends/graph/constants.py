"""Tensors that are known at compile time, and their values."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .dtypes import BF16, EXACT, F16, Array, DType
from .nodes import MAX_TABLE, Concat, Gather, Iota, Map, Refusal, Table, Tensor, View
from .strides import Digit, Strides


def _quotient(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _same(x: Array) -> Array:
    return x


MEANINGS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _quotient,
    "rem": np.fmod,
    "max": np.maximum,
    "min": np.minimum,
    "neg": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "floor": np.floor,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "select": np.where,
    "cast": _same,
}
"""Each op of a `Map`. Its result is then rounded or wrapped to the map's type."""


def apply(op: str, operands: Sequence[Array], dtype: DType) -> Array:
    wide = [x.astype(np.float32) if x.dtype in (BF16.numpy, F16.numpy) else x for x in operands]
    with np.errstate(all="ignore"):
        return dtype.holding(MEANINGS[op](*wide))


def full(shape: Sequence[int], value: ArrayLike, dtype: DType) -> Tensor:
    table = Table(np.asarray(value).reshape(()), dtype)
    return View(table, Strides.of([Digit(size, 0)] for size in shape)) if shape else table


def constant(values: ArrayLike, dtype: DType) -> Tensor:
    array = dtype.holding(values)
    if array.size and array.tobytes() == array.ravel()[:1].tobytes() * array.size:
        return full(array.shape, array.ravel()[0], dtype)
    return Table(array, dtype)


def stored(values: Array, dtype: DType) -> Tensor:
    """A constant that a model brings with it."""
    check_table(values.size)
    return constant(values, dtype)


def check_table(size: int) -> None:
    if size > MAX_TABLE:
        raise Refusal(
            f"is a constant of {size} elements, and a program carries at most {MAX_TABLE};"
            " pass it as an argument"
        )


def splat(x: Tensor) -> Array | None:
    """The one value that fills `x`, if it is plainly such a constant."""
    base = x.base if isinstance(x, View) else x
    return base.values.reshape(()) if isinstance(base, Table) and base.size == 1 else None


def equals(x: Tensor, number: float) -> bool:
    return (value := splat(x)) is not None and value.item() == number


class _TooLarge(Exception):
    pass


def values_of(x: Tensor, strides: Strides | None = None) -> Array | None:
    """The values of a constant or of a view of it, with every broadcast axis left at size 1.

    None if `x` is no constant, or has more distinct places than a row may have.
    """
    known: dict[tuple[Tensor, Strides], Array] = {}

    def checked(*shapes: Sequence[int]) -> None:
        if math.prod(np.broadcast_shapes(*shapes)) > EXACT:
            raise _TooLarge

    def whole(x: Tensor) -> Array:
        checked(x.shape)
        return np.broadcast_to(read(x, Strides.dense(x.shape)), x.shape)

    def read(x: Tensor, strides: Strides) -> Array:
        if (x, strides) not in known:
            known[x, strides] = compute(x, strides)
        return known[x, strides]

    def compute(x: Tensor, strides: Strides) -> Array:
        if isinstance(x, Map):
            operands = [read(operand, strides) for operand in x.operands]
            checked(*(operand.shape for operand in operands))
            return apply(x.op, operands, x.dtype)
        if isinstance(x, View) and (composed := strides.through(x.strides)):
            return read(x.base, composed)
        checked([size for axis in strides.axes for size, stride in axis if stride])
        positions = strides.positions()
        match x:
            case Iota():
                return positions.astype(np.int32)
            case Table():
                values = x.values
            case Concat():
                values = np.concatenate([whole(part) for part in x.operands], -1)
            case Gather():
                indices = whole(x.indices).clip(0, x.source.width - 1)
                values = np.take_along_axis(whole(x.source), indices, -1)
            case _:
                assert isinstance(x, View)
                values = np.broadcast_to(read(x.base, x.strides), x.shape)
        return np.asarray(values.reshape(-1)[positions])

    try:
        return read(x, strides or Strides.dense(x.shape)) if x.is_constant else None
    except _TooLarge:
        return None


def counts_along(x: Tensor, axis: int) -> bool:
    """Whether each element of `x` is its own index along `axis`."""
    if x.dtype.is_float or (values := values_of(x)) is None:
        return False
    return bool((np.moveaxis(values, axis, -1) == np.arange(x.shape[axis])).all())

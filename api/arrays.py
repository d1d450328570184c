"""Arrays as callers pass them, checked against what a function takes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import (
    ArrayAttr,
    MemRefType,
    ModuleOp,
    ShapedType,
    StringAttr,
    TensorType,
    i32,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

from ..dialects.diagnostics import SortirError, location_of, op_error
from ..dialects.host import RESULT_TYPES
from ..dialects.sort import MAX_ELEMENTS, operand_type
from ..interp.memory import BFLOAT16, DTYPES, Array

Signature = tuple[tuple[int, ...], np.dtype[Any]]
_HELD_IN_I32 = ("bool", "int8", "int16", "uint8", "uint16", "uint32")


def as_array(value: Any) -> Array:
    """A NumPy, JAX or PyTorch array as a NumPy array in native byte order."""
    if isinstance(value, np.ma.MaskedArray):
        raise SortirError("a masked array has no meaning here; pass x.filled(-np.inf), or lengths")
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if str(value.dtype) == "torch.bfloat16":  # NumPy has no bf16 for PyTorch to hand over
            return np.asarray(value.float()).astype(BFLOAT16)
    try:
        array: Array = np.asarray(value)
    except ValueError as error:
        raise SortirError(f"this input is no array: {error}") from None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_i32(array: Array, what: str) -> Array:
    """Bools, or integers of any type whose values i32 holds."""
    if array.dtype.kind not in "iub":
        raise SortirError(f"{what} must be integers, not {element_name(array.dtype)}")
    narrow = array.astype(np.int32, copy=False)
    if narrow is not array and (is_lost := narrow != array).any():
        hint = "; to pass the bits, use x.view(np.int32)" * (array.dtype == np.uint32)
        raise SortirError(f"{what} must fit in i32, and {array[is_lost][0]} does not{hint}")
    return narrow


def as_operand(name: str, given: Any, keys: tuple[int, ...], what: str) -> Array:
    """An op's operand, beside keys of that shape. One row of ids, or one number, serves all."""
    array, type = as_array(given), operand_type(name, keys)
    shape = type.get_shape()
    if type.element_type == i32:
        array = as_i32(array, what)
    elif not np.can_cast(array.dtype, np.float64):
        raise SortirError(f"{what} must be numbers, not {array.dtype}")
    else:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
    if array.shape != shape[len(shape) - array.ndim :]:
        found, wanted = spell(array.shape, array.dtype), spell(shape, array.dtype)
        raise SortirError(f"{what} must be {wanted}, not {found}")
    if math.prod(shape) > MAX_ELEMENTS:
        raise SortirError(f"{what} would hold {math.prod(shape)} elements; the limit is 2^28")
    return np.broadcast_to(array, shape).copy()


def element_name(dtype: np.dtype[Any]) -> str:
    return next((name for name, known in DTYPES.items() if known == dtype), str(dtype))


def spell(shape: Sequence[int], dtype: np.dtype[Any]) -> str:
    """For example `8x50xbf16`."""
    return "x".join([*map(str, shape), element_name(dtype)])


def takes_arrays(function: FuncOp) -> bool:
    return all(isinstance(type, ShapedType) for type in function.function_type.inputs)


def input_signatures(function: FuncOp) -> list[Signature]:
    return [_signature(function, "takes", type) for type in function.function_type.inputs]


def _signature(function: FuncOp, verb: str, type: Attribute) -> Signature:
    if not isa(type, TensorType | MemRefType) or str(type.element_type) not in DTYPES:
        raise op_error(function, f"{verb} {type}, which is no array of numbers")
    return type.get_shape(), DTYPES[str(type.element_type)]


def takes(inputs: Sequence[Signature]) -> str:
    return f"the function takes {len(inputs)} input{'s' * (len(inputs) != 1)}"


def checked_inputs(function: FuncOp, inputs: Sequence[Any]) -> list[Array]:
    wanted, where = input_signatures(function), location_of(function)
    if len(inputs) != len(wanted):
        raise SortirError(f"{takes(wanted)}, not {len(inputs)}", where)
    arrays = [as_array(value) for value in inputs]
    for number, (array, signature) in enumerate(zip(arrays, wanted, strict=True)):
        if (array.shape, np.int32) == signature and array.dtype.kind in "iub":
            arrays[number] = as_i32(array, f"input {number}")
        elif (array.shape, array.dtype) != signature:
            given = spell(array.shape, array.dtype)
            raise SortirError(f"input {number} is {given}, not {spell(*signature)}", where)
    return arrays


def checked_results(function: FuncOp, results: Sequence[Any]) -> list[Array]:
    """Results of the right shapes, with bools and integers as the bits of i32."""
    wanted = [_signature(function, "gives", type)[0] for type in function.function_type.outputs]
    arrays = [as_array(value) for value in results]
    if (found := [array.shape for array in arrays]) != wanted:
        raise SortirError(f"the results' shapes are {wanted}, not {found}", location_of(function))
    return [x.astype(np.int32) if x.dtype.name in _HELD_IN_I32 else x for x in arrays]


def as_declared(module: ModuleOp, results: Sequence[Array]) -> tuple[Array, ...]:
    """A kernel's results, with each i32 that stands for a bool or another integer as that type."""
    names = module.attributes.get(RESULT_TYPES)
    if not isa(names, ArrayAttr[StringAttr]) or len(names) != len(results):
        return tuple(results)
    pairs = zip(results, names, strict=True)
    return tuple(x.astype(name.data) if name.data in _HELD_IN_I32 else x for x, name in pairs)

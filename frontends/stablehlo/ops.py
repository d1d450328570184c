"""Typed access to StableHLO ops, which xDSL holds as unregistered."""

from __future__ import annotations

import math
import re

import numpy as np
from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import SymbolTable
from xdsl.utils.hints import isa

from ...dialects.tensor_ops import Setting, from_attribute
from ..graph.dtypes import BOOL, Array, DType, named
from ..graph.dtypes import I64 as INT64
from ..graph.model import Type
from ..graph.nodes import Refusal


def name_of(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def type_of(value: SSAValue) -> Type:
    if not isa(type := value.type, TensorType[Attribute]):
        return Type((), named(str(type)))
    return Type(tuple(max(size, -1) for size in type.get_shape()), named(str(type.element_type)))


def result_type(op: Operation) -> Type:
    return type_of(op.results[0])


def attribute(op: Operation, name: str) -> Attribute | None:
    return op.properties.get(name, op.attributes.get(name))


def setting(op: Operation, name: str, default: Setting | None = None) -> Setting:
    found = attribute(op, name)
    if (value := from_attribute(found) if found is not None else default) is None:
        raise Refusal(f"needs the attribute '{name}'")
    return value


def string(op: Operation, name: str) -> str:
    return found.data if isinstance(found := attribute(op, name), StringAttr) else ""


def settings(op: Operation, name: str) -> dict[str, Setting]:
    """The scalars in a dictionary attribute."""
    found = attribute(op, name)
    entries = found.data.items() if isinstance(found, DictionaryAttr) else ()
    return {key: value for key, x in entries if (value := from_attribute(x)) is not None}


def called(op: Operation) -> Operation:
    """The one function that a custom call names."""
    names = attribute(op, "called_computations")
    listed = names.data if isa(names, ArrayAttr[SymbolRefAttr]) else ()
    module = op.get_toplevel_object()  # An unregistered op would pass for a symbol table itself.
    assert isinstance(module, Operation)
    if len(listed) != 1 or not (function := SymbolTable.lookup_symbol(module, listed[0])):
        raise Refusal("needs one function in 'called_computations'")
    return function


def keyword(op: Operation, name: str) -> str:
    """For example `LT` for `#stablehlo<comparison_direction LT>`."""
    return re.findall(r"\w+", str(attribute(op, name)))[-1]


def integers(op: Operation, name: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
    found = attribute(op, name)
    if isa(found, DenseArrayBase[I64]):
        return found.get_values()
    if found is None and default is not None:
        return default
    return tuple(elements(op, name, INT64).tolist())


def dimension_numbers(op: Operation, name: str) -> dict[str, list[int]]:
    """The fields of an attribute such as `#stablehlo.gather<offset_dims = [1], …>`."""
    fields = re.findall(r"(\w+) = (\[[^\]]*\]|\d+)", str(attribute(op, name)))
    return {key: [int(x) for x in re.findall(r"\d+", value)] for key, value in fields}


def elements(op: Operation, name: str, dtype: DType) -> Array:
    """The elements of a dense literal, flat, which `text.py` has left as a string."""
    if dtype.kind == "other":
        raise Refusal(f"works on {dtype}, which no target has")
    if not isinstance(found := attribute(op, name), StringAttr):
        raise Refusal(f"needs the attribute '{name}', a dense literal of floats or integers")
    if found.data.startswith("#"):
        raw = bytes.fromhex(found.data.strip("#")[2:])
        return np.frombuffer(raw, np.uint8 if dtype == BOOL else dtype.numpy)

    def number(word: str) -> Array:
        if not dtype.is_float:
            return dtype.holding(int({"true": "1", "false": "0"}.get(word, word), 0))
        if word.startswith("0x"):
            return np.array(int(word, 16), f"u{dtype.bits // 8}").view(dtype.numpy)
        return dtype.holding(float(word))

    return np.array([number(word) for word in re.findall(r"[^][,\s]+", found.data)], dtype.numpy)


def constant_values(op: Operation) -> Array:
    """The values of a constant in its shape, or the one value that fills it."""
    shape, dtype = result_type(op)
    values, size = elements(op, "value", dtype), math.prod(shape)
    if dtype == BOOL and values.dtype == np.uint8 and values.size != size:
        values = np.unpackbits(values, bitorder="little")[: size if size <= 8 * values.size else 1]
    return dtype.holding(values.reshape(shape if values.size > 1 else ()))

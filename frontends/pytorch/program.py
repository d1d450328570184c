"""Typed access to the JSON of an exported program."""

from __future__ import annotations

import json
from typing import Any

from xdsl.utils.lexer import Location

from ..frameworks import line_in_trace
from ..graph.dtypes import DType, named
from ..graph.model import Type

Json = dict[str, Any]
LINE = "sortir.line"
"""The annotation that gives the file and the line of an op."""

_DTYPES = {
    1: "ui8",
    2: "i8",
    3: "i16",
    4: "i32",
    5: "i64",
    6: "f16",
    7: "f32",
    8: "f64",
    9: "complex<f16>",
    10: "complex<f32>",
    11: "complex<f64>",
    12: "i1",
    13: "bf16",
    28: "ui16",
    29: "f8E4M3FN",
    30: "f8E5M2",
    34: "ui32",
    35: "ui64",
}


def dtype_of(number: int) -> DType:
    return named(_DTYPES.get(number, f"type{number}"))


def type_of(meta: Json) -> Type:
    shape = tuple(int(size.get("as_int", -1)) for size in meta["sizes"])
    return Type(shape, dtype_of(meta["dtype"]))


def layout_of(meta: Json) -> list[int]:
    """A tensor's strides in PyTorch's memory."""
    return [int(stride.get("as_int", 1)) for stride in meta["strides"]]


def tagged(argument: Json) -> tuple[str, Any]:
    """An argument is an object with one key, such as `as_int`."""
    ((tag, value),) = argument.items()
    return tag.removeprefix("as_"), value


def tensor_names(*arguments: Json) -> list[str]:
    names: list[str] = []
    for tag, value in map(tagged, arguments):
        if tag in ("tensor", "tensors"):
            names += [x["name"] for x in ([value] if tag == "tensor" else value)]
        elif tag in ("optional_tensor", "optional_tensors"):
            names += tensor_names(*[value] if tag == "optional_tensor" else value)
    return names


def line_of(node: Json) -> Location | None:
    metadata: dict[str, str] = node["metadata"]
    if line := json.loads(metadata.get("custom", "{}")).get(LINE):
        return Location(str(line[0]), int(line[1]), 1)
    return line_in_trace(metadata.get("stack_trace", ""))

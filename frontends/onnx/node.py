"""What a handler sees of an ONNX node, beside its operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..graph.constants import values_of
from ..graph.dtypes import DType, named
from ..graph.model import Type
from ..graph.nodes import Refusal, Tensor

_NAMES = (
    "f32 ui8 i8 ui16 i16 i32 i64 string i1 f16 f64 ui32 ui64 complex<f32> complex<f64> bf16"
    " f8E4M3FN f8E4M3FNUZ f8E5M2 f8E5M2FNUZ ui4 i4 f4E2M1FN f8E8M0FNU ui2 i2"
)
NUMBERS = {name: number for number, name in enumerate(_NAMES.split(), start=1)}
"""ONNX's number for each element type."""


def dtype_of(number: int) -> DType:
    return named(next((name for name, x in NUMBERS.items() if x == number), f"type{number}"))


@dataclass(frozen=True)
class Node:
    attributes: Mapping[str, Any]
    opset: int
    stated: Sequence[Type | None]
    """The types of the results, where the file states them."""

    def integer(self, name: str, default: int | None = None) -> int:
        if (value := self.attributes.get(name, default)) is None:
            raise Refusal(f"needs the attribute '{name}'")
        return int(value)

    def integers(self, name: str, operand: Tensor | None = None) -> list[int] | None:
        """A list that older opsets give as an attribute, and newer ones as an operand."""
        if operand is not None:
            return [int(x) for x in numbers(operand, name)]
        return [int(x) for x in self.attributes[name]] if name in self.attributes else None


def numbers(x: Tensor, name: str) -> list[float]:
    """The elements of an operand that must be a constant."""
    if x.size == 0:
        return []
    if (values := values_of(x)) is None:
        raise Refusal(f"needs its operand '{name}' to be a constant")
    return np.broadcast_to(values, x.shape).ravel().tolist()

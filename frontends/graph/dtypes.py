"""Element types as the frameworks see them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...dialects.elements import FORMATS

Array = NDArray[Any]
Bounds = tuple[int, int]
"""The least and the greatest value that an integer tensor can hold."""

EXACT = 1 << 24
"""f32 holds every integer up to this magnitude."""


@dataclass(frozen=True)
class DType:
    name: str
    kind: Literal["float", "signed", "unsigned", "bool", "other"]
    bits: int = 0

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def on_device(self) -> bool:
        """Whether a device can hold it. All integers are i32 there."""
        return self.kind != "other" and self != F64

    @property
    def range(self) -> Bounds:
        if self.kind == "signed":
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, (1 << self.bits) - 1

    @property
    def numpy(self) -> np.dtype[Any]:
        if self == BF16:
            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype("?" if self == BOOL else f"{self.name[0]}{self.bits // 8}")

    @property
    def largest(self) -> float:
        """The largest finite float."""
        return next(x.largest for x in FORMATS.values() if x.name == self.name)

    def with_sign(self, signed: bool) -> DType:
        """The integer type of the same width."""
        return named(f"{'i' if signed else 'ui'}{self.bits}")

    def holding(self, values: ArrayLike) -> Array:
        """`values`, rounded or wrapped to this type."""
        with np.errstate(all="ignore"):
            return np.asarray(values).astype(self.numpy)


BOOL = DType("i1", "bool", 1)
BF16 = DType("bf16", "float", 16)
F16, F32, F64 = (DType(f"f{bits}", "float", bits) for bits in (16, 32, 64))
I8, I16, I32, I64 = (DType(f"i{bits}", "signed", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (DType(f"ui{bits}", "unsigned", bits) for bits in (8, 16, 32, 64))
_KNOWN = {x.name: x for x in (BOOL, BF16, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64)}


def named(name: str) -> DType:
    """The type that MLIR calls `name`."""
    return _KNOWN.get(name, DType(name, "other"))


def within(inner: Bounds, outer: Bounds) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]

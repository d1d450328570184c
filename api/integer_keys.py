"""Keys of bool and of any integer type as the i32 that kernels take, in the same order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..dialects.diagnostics import SortirError
from ..interp.memory import Array
from .arrays import as_i32


@dataclass(frozen=True)
class IntegerKeys:
    """Keys less an offset. A narrow type then starts at 0, and so needs only one selection."""

    dtype: np.dtype[Any]
    offset: int
    key_bits: int | None

    @staticmethod
    def of(x: Array, key_bits: int | None) -> IntegerKeys:
        if key_bits is not None:
            if type(key_bits) is int and x.size and not 0 <= x.min() <= int(x.max()) < 2**key_bits:
                raise SortirError(
                    f"key_bits = {key_bits} promises keys from 0 to 2^{key_bits} − 1, "
                    f"and these go from {x.min()} to {x.max()}"
                )
            return IntegerKeys(x.dtype, 0, key_bits)
        if x.dtype == bool:
            return IntegerKeys(x.dtype, 0, 1)
        limits = np.iinfo(x.dtype)
        if limits.bits < 32:
            return IntegerKeys(x.dtype, limits.min, limits.bits)
        return IntegerKeys(x.dtype, 2**31 if x.dtype == np.uint32 else 0, None)

    def encode(self, x: Array) -> Array:
        return as_i32(x.astype(np.int64) - self.offset if self.offset else x, "the keys")

    def decode(self, values: Array) -> Array:
        """An empty place holds the worst i32, which becomes the nearest value of the type."""
        low, high = (
            (0, 1) if self.dtype == bool else (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        )
        return np.clip(values.astype(np.int64) + self.offset, low, min(high, 2**32)).astype(
            self.dtype
        )

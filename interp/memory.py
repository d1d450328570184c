"""Device memory as bytes, and the strided regions that ops read and write."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray
from xdsl.ir import Attribute

Array = NDArray[Any]

BFLOAT16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
DTYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "bf16": BFLOAT16,
    "f16": np.dtype(np.float16),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}


class Fault(Exception):
    """An op did what the machine forbids. The scheduler adds the op, core and iteration."""


@cache
def dtype_of(element: Attribute) -> np.dtype[Any]:
    if (found := DTYPES.get(str(element))) is None:
        raise Fault(f"device memory holds no {element}")
    return found


class Memory:
    """An address space. Its bytes exist only once data is moved, so audits and costs have none."""

    def __init__(self, name: str, size: int) -> None:
        self.name = name
        self.size = size
        self.read_only = False
        self.off_chip = False
        """Whether it is a tensor in device memory, through which loops and cores may stride."""
        self.slot: Hashable = None
        """Memories with one slot take turns in a rotation, where each is as good as another."""

    @cached_property
    def data(self) -> NDArray[np.uint8]:
        return np.zeros(self.size, np.uint8)

    @cached_property
    def defined(self) -> NDArray[np.bool_]:
        return np.zeros(self.size, np.bool_)

    def whole(self) -> Region:
        return Region(self, 0, self.size)


class Region:
    """`size` adjacent bytes from `offset`, repeated by each `(stride, count)`, outermost first."""

    __slots__ = ("memory", "offset", "size", "steps")

    def __init__(
        self, memory: Memory, offset: int, size: int, steps: tuple[tuple[int, int], ...] = ()
    ) -> None:
        low, high = offset, offset + size
        for stride, count in steps:
            if count < 0:
                raise Fault(f"repeats an access to {memory.name} {count} times")
            reach = stride * max(count - 1, 0)
            low, high = low + min(reach, 0), high + max(reach, 0)
        if low < 0 or size < 0 or high > memory.size:
            raise Fault(
                f"is out of bounds: bytes [{low}, {high}) of {memory.name}, which has {memory.size}"
            )
        self.memory, self.offset, self.size, self.steps = memory, offset, size, steps

    def __str__(self) -> str:
        return f"{self.memory.name} at byte {self.offset}"

    @property
    def bytes(self) -> int:
        total = self.size
        for _, count in self.steps:
            total *= count
        return total

    def select(self, cells: Array) -> Array:
        """The region's part of `cells`, an array with one cell for each byte of the memory."""
        if not self.steps:
            return cells[self.offset : self.offset + self.size]
        item = cells.itemsize
        shape = (*(count for _, count in self.steps), self.size)
        strides = (*(stride * item for stride, _ in self.steps), item)
        return np.ndarray(shape, cells.dtype, cells, self.offset * item, strides)

    def read(self, dtype: DTypeLike) -> Array:
        """A copy of the region, shaped `(*counts, elements)`. Every byte must have been written."""
        defined = self.select(self.memory.defined)
        if np.count_nonzero(defined) < defined.size:  # On few bytes, this is quicker than `all`.
            *outer, inner = np.unravel_index(np.argmin(defined), defined.shape)
            byte = (
                self.offset
                + inner
                + sum(i * s for i, (s, _) in zip(outer, self.steps, strict=True))
            )
            raise Fault(f"reads byte {byte} of {self.memory.name}, which was never written")
        return self.peek(dtype)

    def peek(self, dtype: DTypeLike) -> Array:
        """As `read`, for an op that ignores some of the bytes and checks the others itself."""
        return self.select(self.memory.data).copy().view(dtype)

    def write(self, values: Array) -> None:
        """Store the bytes of `values`, which must be as many as the region has."""
        target = self.select(self.memory.data)
        target[...] = np.ascontiguousarray(values).reshape(-1).view(np.uint8).reshape(target.shape)
        self.select(self.memory.defined).fill(True)

    def copy_from(self, source: Region) -> None:
        """Move bytes without looking at them: what was never written arrives as never written."""
        for mine, theirs in (
            (self.memory.data, source.memory.data),
            (self.memory.defined, source.memory.defined),
        ):
            target = self.select(mine)
            target[...] = source.select(theirs).reshape(target.shape)

    def undefine(self) -> None:
        """Make the bytes count as never written."""
        self.select(self.memory.defined)[...] = False


@dataclass(frozen=True)
class Buffer:
    """The value of a host `memref`: a tensor in the target's native layout."""

    memory: Memory
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

"""The run-time value of an NKI tensor: an access pattern over a memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...dialects.nisa.chip import GROUP, PARTITIONS
from ...dialects.nisa.costs import split_runs
from ...dialects.nisa.tensors import Tensor
from ..memory import Array, Fault, Memory, Region

Pattern = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class View:
    memory: Memory
    dtype: np.dtype[Any]
    type: Tensor
    offset: int
    pattern: Pattern
    partition: int = 0
    """The first partition, in SBUF."""
    is_whole: bool = False

    @staticmethod
    def whole(memory: Memory, dtype: np.dtype[Any], type: Tensor) -> "View":
        pattern = ((type.width, type.partitions), (1, type.width))
        return View(memory, dtype, type, 0, pattern, is_whole=True)

    @cached_property
    def on_chip(self) -> bool:
        return self.type.on_chip

    @cached_property
    def region(self) -> Region:
        size, (run, outer) = self.dtype.itemsize, split_runs(self.pattern)
        steps = tuple((stride * size, count) for stride, count in outer)
        return Region(self.memory, self.offset * size, run * size, steps)

    @cached_property
    def footprint(self) -> Region:
        """The region that orders and times an access.

        In SBUF, which only one thread sees, it is scaled down to one partition for each group
        of partitions. That tells the same accesses apart, in a fraction of the time.
        """
        if not self.on_chip:
            return self.region
        (width, partitions), *inner = self.pattern
        group, last = self.partition // GROUP, (self.partition + partitions - 1) // GROUP
        run, outer = split_runs(((width, last - group + 1), *(x for x in inner if x[0])))
        size, start = self.dtype.itemsize, self.offset - (self.partition - group) * width
        steps = tuple((stride * size, count) for stride, count in outer)
        return Region(self.memory, start * size, run * size, steps)

    def check_partitions(self) -> None:
        """The engines' rule for where an operand may start."""
        count = self.type.partitions
        step = PARTITIONS if count > 64 else 64 if count > 32 else 32
        if self.partition % step:
            raise Fault(
                f"has an operand over {count} partitions that starts at partition "
                f"{self.partition}, not at a multiple of {step}"
            )

    def cells(self, flat: Array, dtype: DTypeLike | None = None) -> Array:
        """The view's elements of the memory's data, or of its flags, in place and as words."""
        size = self.dtype.itemsize
        strides = [stride * size for stride, _ in self.pattern]
        counts = [count for _, count in self.pattern]
        return np.ndarray(counts, dtype or f"u{size}", flat, self.offset * size, strides)

    def peek(self) -> Array:
        """The elements, one row for each partition, written or not. It may not be a copy."""
        return self.cells(self.memory.data).reshape(self.type.partitions, -1).view(self.dtype)

    def written(self) -> Array:
        return self.cells(self.memory.defined).reshape(self.type.partitions, -1) != 0

    def read(self) -> Array:
        if not self.cells(self.memory.defined).all():
            self.region.read(self.dtype)  # for its message
        return self.peek()

    def write(self, values: Array, where: Array | None = None) -> None:
        """Stores `values`, all or only `where` is set. Integers that do not fit wrap around."""
        cells, defined = self.cells(self.memory.data), self.cells(self.memory.defined)
        words = values.astype(self.dtype, copy=False).view(cells.dtype).reshape(cells.shape)
        ones = np.ones(self.dtype.itemsize, np.bool_).view(cells.dtype)[0]
        if where is None:
            cells[...], defined[...] = words, ones
            return
        mask = where.reshape(cells.shape)
        cells[...] = np.where(mask, words, cells)
        if not defined.all():
            defined[mask] = ones

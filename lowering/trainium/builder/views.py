"""Tensors, and the access patterns through which instructions see them."""

from dataclasses import dataclass, field
from math import prod

from xdsl.ir import Attribute, SSAValue

from ....dialects.nisa.tensors import Tensor, ui8, ui16
from ...builder import Scalar

Level = tuple[Scalar, Scalar]
"""A stride and a count."""


@dataclass(eq=False, slots=True)
class Buffer:
    """A whole tensor. It has no value while a kernel is only being estimated."""

    type: Tensor
    value: SSAValue | None = None


@dataclass(slots=True)
class View:
    """An access pattern over a tensor. It becomes a `nisa.ap` only when an instruction uses it."""

    buffer: Buffer
    dtype: Attribute
    offset: Scalar
    pattern: tuple[Level, ...]
    partitions: int
    width: int
    part: str = field(default="", compare=False)
    """If it has one, emitted source gives the view a variable, such as `keys_low`."""

    @staticmethod
    def of(buffer: Buffer) -> "View":
        type = buffer.type
        pattern = ((type.width, type.partitions), (1, type.width))
        return View(buffer, type.dtype, 0, pattern, type.partitions, type.width)

    @property
    def type(self) -> Tensor:
        return Tensor(self.partitions, self.width, self.dtype, self.buffer.type.space)

    def at(self, skip: Scalar, *pattern: Level, shape: tuple[int, int] | None = None) -> "View":
        """Another pattern, from `skip` elements on. Run-time counts need the `shape`."""
        if shape is None:
            counts = [count for _, count in pattern if isinstance(count, int)]
            assert len(counts) == len(pattern)
            shape = counts[0], prod(counts[1:])
        return View(self.buffer, self.dtype, self.offset + skip, pattern, *shape)

    def levels(self, *inner: Level, skip: Scalar = 0, width: int | None = None) -> "View":
        """Another pattern within each partition. Run-time counts need the `width`."""
        shape = None if width is None else (self.partitions, width)
        return self.at(skip, self.pattern[0], *inner, shape=shape)

    def columns(self, start: Scalar, width: int) -> "View":
        return self.levels((1, width), skip=start, width=width)

    def runs(self, stride: int, count: int, width: int, skip: Scalar = 0) -> "View":
        """In each partition, `count` runs of `width` elements."""
        if count == 1 or stride == width:
            return self.columns(skip, count * width)
        return self.levels((stride, count), (1, width), skip=skip)

    def repeated(self, count: int) -> "View":
        """A column, as `count` equal columns."""
        return self.levels((0, count))

    def rows(self, start: Scalar, count: int) -> "View":
        (stride, _), *inner = self.pattern
        return self.at(start * stride, (stride, count), *inner, shape=(count, self.width))

    def half(self, high: bool) -> "View":
        """The low or the high 16 bits of each 32-bit element."""
        return self._part(ui16, 2, high)

    def byte(self, number: int) -> "View":
        """One byte of each 32-bit element, of which 0 is the lowest."""
        return self._part(ui8, 4, number)

    def _part(self, dtype: Attribute, parts: int, number: int) -> "View":
        pattern = tuple((parts * stride, count) for stride, count in self.pattern)
        offset = parts * self.offset + number
        return View(self.buffer, dtype, offset, pattern, self.partitions, self.width)

    def view(self, dtype: Attribute) -> "View":
        """The same bits as another type of their size."""
        return View(self.buffer, dtype, self.offset, self.pattern, self.partitions, self.width)

"""The nodes of an imported program: tensors of any rank that are not built yet.

Selections, reductions, scans and gathers work along the last axis; another axis is a `View` before
and after. The other modules of this package make the nodes, and simplify as they go.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, NamedTuple

from xdsl.utils.lexer import Location

from ...dialects.diagnostics import SortirError
from .dtypes import I32, Array, Bounds, DType
from .strides import Shape, Strides

MAX_TABLE = 1 << 18
"""The most elements of a constant, parameter or buffer that a program carries with it."""


class Refusal(Exception):
    """An op has no counterpart here. The message follows the op's name."""


class Origin(NamedTuple):
    """The framework's op that a node stands for, and where the user wrote it."""

    op: str
    location: Location | str | None
    node: str = ""
    """The op's name in a file that records no lines."""

    @property
    def place(self) -> str:
        return f"{self.location}, node {self.node!r}" if self.node else str(self.location)

    def error(self, cause: object) -> SortirError:
        node = f" (node {self.node!r})" if self.node else ""
        return SortirError(f"{self.op!r}{node} {cause}", self.location)


_ORIGIN: ContextVar[Origin] = ContextVar("origin", default=Origin("", None))  # noqa: B039
_SERIALS = itertools.count()


@contextmanager
def made_at(origin: Origin) -> Generator[None]:
    token = _ORIGIN.set(origin)
    try:
        yield
    finally:
        _ORIGIN.reset(token)


def spelled(shape: Sequence[int], dtype: DType) -> str:
    """For example `8x50xbf16`."""
    return "x".join([*(str(size) if size >= 0 else "?" for size in shape), str(dtype)])


class Tensor:
    is_constant = False
    """Whether it is known at compile time."""
    is_ranked = False
    """Whether it is made of a ranking's results element by element, so that a slice can shorten
    that ranking."""
    is_selection = False

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DType,
        operands: Sequence[Tensor] = (),
        bounds: Bounds | None = None,
    ) -> None:
        self.shape: Shape = tuple(shape)
        self.dtype, self.operands = dtype, tuple(operands)
        # An i64 that comes from outside is an i32 on the device.
        widest = (
            dtype.range if dtype.bits <= 32 else (max(dtype.range[0], -(1 << 31)), I32.range[1])
        )
        self.bounds = bounds or widest
        self.origin, self.serial = _ORIGIN.get(), next(_SERIALS)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def width(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def type(self) -> str:
        return spelled(self.shape, self.dtype)


class Input(Tensor):
    """An argument. A negative size in its shape is not known until run time."""

    def __init__(self, name: str, shape: Sequence[int], dtype: DType) -> None:
        super().__init__(shape, dtype)
        self.name = name


class Opaque(Tensor):
    """The result of an op that cannot be imported. `extract` cuts around it."""

    def __init__(
        self, shape: Sequence[int], dtype: DType, operands: Sequence[Tensor], cause: str
    ) -> None:
        super().__init__(shape, dtype, operands)
        self.cause = cause


class Table(Tensor):
    is_constant = True

    def __init__(self, values: Array, dtype: DType) -> None:
        self.values = dtype.holding(values)
        known = values.size > 0 and not dtype.is_float
        bounds = (int(self.values.min()), int(self.values.max())) if known else None
        super().__init__(values.shape, dtype, (), bounds)


class Iota(Tensor):
    """0, 1, 2, … along its one axis."""

    is_constant = True

    def __init__(self, size: int) -> None:
        super().__init__((size,), I32, (), (0, size - 1))


class View(Tensor):
    def __init__(self, base: Tensor, strides: Strides) -> None:
        super().__init__(strides.shape, base.dtype, [base], base.bounds)
        self.base, self.strides = base, strides
        self.is_constant, self.is_ranked = base.is_constant, base.is_ranked


class Map(Tensor):
    """An elementwise op on operands of one shape. `constants.MEANINGS` lists the ops."""

    def __init__(
        self, op: str, operands: Sequence[Tensor], dtype: DType, bounds: Bounds | None = None
    ) -> None:
        super().__init__(operands[0].shape, dtype, operands, bounds)
        self.op = op
        self.is_constant = all(x.is_constant for x in operands)
        self.is_ranked = any(x.is_ranked for x in operands)


class Concat(Tensor):
    """Its operands side by side along the last axis."""

    def __init__(self, parts: Sequence[Tensor]) -> None:
        shape = (*parts[0].shape[:-1], sum(x.width for x in parts))
        super().__init__(shape, parts[0].dtype, parts, hull(parts))
        self.is_constant = all(x.is_constant for x in parts)


class Gather(Tensor):
    """The elements of each row of `source` at that row's `indices`, which are clamped."""

    def __init__(self, source: Tensor, indices: Tensor) -> None:
        super().__init__(indices.shape, source.dtype, [source, indices], source.bounds)
        self.source, self.indices = source, indices
        self.is_constant = source.is_constant and indices.is_constant
        self.is_ranked = indices.is_ranked


Reduction = Literal["sum", "max", "min"]


class Reduce(Tensor):
    """Of f32. The maximum and the minimum of a row that holds NaN are NaN."""

    def __init__(self, kind: Reduction, x: Tensor, nnan: bool = False) -> None:
        super().__init__(x.shape[:-1], x.dtype, [x])
        self.kind: Reduction = kind
        self.nnan = nnan
        """Whether a row that holds NaN may give anything."""


class Scan(Tensor):
    """The running sum, of f32."""

    def __init__(self, x: Tensor) -> None:
        super().__init__(x.shape, x.dtype, [x])


@dataclass(frozen=True)
class Order:
    largest: bool
    """Whether the largest comes first."""
    ties: Literal["low", "high", "any"]
    """Which index comes first in a tie."""
    total: bool = False
    """IEEE's total order, where −NaN is least and −0 is below +0, in place of the contract's."""
    nnan: bool = False
    sorted: bool = True


class Ranking(Tensor):
    """The first `k` of `keys` in some order."""

    is_ranked = is_selection = True

    def __init__(self, keys: Tensor, k: int, order: Order) -> None:
        super().__init__((*keys.shape[:-1], k), keys.dtype, [keys], keys.bounds)
        self.keys, self.order = keys, order
        self.needs_ties = False
        """Whether later steps are wrong unless the lower index wins each tie."""
        self.indices = Indices(self)


class Indices(Tensor):
    is_ranked = True

    def __init__(self, ranking: Ranking) -> None:
        super().__init__(ranking.shape, I32, [ranking], (0, ranking.keys.width - 1))
        self.ranking = ranking


class ArgExtreme(Tensor):
    """The index of the first NaN or, if there is none, of the first extreme."""

    is_selection = True

    def __init__(self, keys: Tensor, largest: bool, nnan: bool) -> None:
        super().__init__(keys.shape[:-1], I32, [keys], (0, keys.width - 1))
        self.keys, self.largest, self.nnan = keys, largest, nnan


@dataclass(frozen=True)
class Graph:
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    location: Location | str | None


def hull(tensors: Sequence[Tensor]) -> Bounds:
    return min(x.bounds[0] for x in tensors), max(x.bounds[1] for x in tensors)


def ancestry(
    roots: Iterable[Tensor], stop: Callable[[Tensor], bool] = lambda _: False
) -> list[Tensor]:
    """`roots` and all that they are made of, in program order, not looking behind `stop`."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        node = pending.pop()
        fresh: set[Tensor] = set() if stop(node) else set(node.operands) - seen
        seen |= fresh
        pending += fresh
    return sorted(seen, key=lambda node: node.serial)

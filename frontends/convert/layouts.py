"""Chooses where each map and reduction is computed, so that as little as possible is moved.

A layout is the `Strides` of a matrix, over the tensor's row-major order. A map can be computed in
any layout, from its operands in that layout; or in another one, and then moved.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

from xdsl.ir import SSAValue

from ...dialects.tensor_ops import shape_of
from ..graph.dtypes import DType
from ..graph.nodes import MAX_TABLE, Iota, Map, Reduce, Tensor, View
from ..graph.strides import Strides, extent, is_broadcast
from .moves import cost

Costs = dict[tuple[Tensor, Strides], float]
"""The cost of each move. Keyed so, a move that several operands share counts once."""
_FEW_SEGMENTS = 64
"""A reduction with more segments than this is slower than one over that many rows."""


class Built(Tensor):
    def __init__(self, value: SSAValue, dtype: DType) -> None:
        super().__init__(shape_of(value), dtype)
        self.value = value


def as_rows(x: Tensor) -> Strides:
    return Strides.dense((x.size // x.width, x.width))


def splits(x: Tensor) -> list[Strides]:
    """Each way to see `x` as a matrix whose rows are its leading axes, the usual one first."""
    sizes = [math.prod(x.shape[:n]) for n in (x.rank - 1, *range(x.rank, -1, -1))]
    return [Strides.dense((rows, x.size // rows)) for rows in dict.fromkeys(sizes)]


def without_repeats(at: Strides) -> Strides:
    """The layout less what `rows.map` broadcasts: a shared row, and repeats of each column."""
    rows, columns = at.axes
    while columns and columns[-1].stride == 0:
        columns = columns[:-1]
    return Strides((() if is_broadcast(rows) else rows, columns), at.offset)


def reduced(x: Reduce, at: Strides) -> Strides:
    """The layout of the operand of a reduction, with a segment for each column of `at`."""
    return Strides.dense((at.shape[0], at.shape[1] * x.operands[0].width))


class Layouts:
    def __init__(self, resolve: Callable[[Tensor], Tensor]) -> None:
        self.resolve = resolve
        self.choose, self.costs = cache(self._choose), cache(self._costs)

    def through_views(self, x: Tensor, at: Strides) -> tuple[Tensor, Strides]:
        x = self.resolve(x)
        while isinstance(x, View) and (composed := at.through(x.strides)):
            x, at = self.resolve(x.base), composed
        return x, at

    def best_split(self, x: Tensor) -> Strides:
        return min(splits(x), key=lambda at: sum(self.costs(x, at).values()))

    def _costs(self, x: Tensor, at: Strides) -> Costs:
        x, at = self.through_views(x, at)
        at = without_repeats(at)
        if x.is_constant:
            return self._constant_costs(x, at)
        if isinstance(x, Map | Reduce):
            return self.choose(x, at)[1]
        return {(x, at): cost(x.shape, at) + (0 if isinstance(x, Built) else 1)}

    def _constant_costs(self, x: Tensor, at: Strides) -> Costs:
        """A constant is free, unless the layout needs repeats that no map can broadcast."""
        if isinstance(x, Map):
            return self._operand_costs(x, at)
        if all(digit.stride for digit in at.digits):
            return {}
        if isinstance(x, Iota) and at.shape[0] == 1:
            return {(x, at): 0.3}  # It is computed from the column's number.
        return {(x, at): 1.5 if math.prod(at.shape) <= MAX_TABLE else math.inf}

    def _operand_costs(self, x: Map | Reduce, at: Strides) -> Costs:
        found: Costs = {}
        for operand in x.operands:
            found |= self.costs(operand, at if isinstance(x, Map) else reduced(x, at))
        return found

    def _choose(self, x: Map | Reduce, at: Strides) -> tuple[Strides, Costs]:
        """The layout in which to compute `x` when it is wanted in `at`."""

        def computed_in(layout: Strides) -> tuple[Strides, Costs]:
            found = self._operand_costs(x, layout)
            if isinstance(x, Reduce) and layout.shape[1] > _FEW_SEGMENTS:
                found[x, layout] = 2
            if layout != at:
                is_wasteful = x.size > extent(digit for digit in at.digits if digit.stride)
                found[x, at] = cost(layout.shape, at) + 2 * is_wasteful
            return layout, found

        if isinstance(x, Reduce):
            layouts = [Strides.dense((x.size, 1)), *splits(x), *[at] * at.is_reshape_of(x.size)]
        elif not (direct := computed_in(at))[1] or not any(direct[1].values()):
            return direct
        else:
            layouts = [at, *splits(x)]
        return min(map(computed_in, dict.fromkeys(layouts)), key=lambda x: sum(x[1].values()))

"""What can be said, without data, about an integer that depends on data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from itertools import product
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Operation, OpResult, SSAValue

from ..dialects import scalars

Interval = tuple[int, int]
"""The least and the greatest value, both included."""

_MONOTONE = (
    *(arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.MinSIOp, arith.MaxSIOp),
    *(arith.DivSIOp, arith.FloorDivSIOp, arith.CeilDivSIOp, arith.ShLIOp, arith.ShRSIOp),
    *(arith.DivUIOp, arith.CeilDivUIOp, arith.MinUIOp, arith.MaxUIOp, arith.ShRUIOp),
)
"""Monotone in each operand, so that the extremes lie at the corners of the operands' intervals."""
_DIVISIONS = (
    *(arith.DivSIOp, arith.FloorDivSIOp, arith.CeilDivSIOp),
    *(arith.DivUIOp, arith.CeilDivUIOp),
)
_SHIFTS = (arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp)


class Unknowns:
    """Follows the `arith` ops that made a value back to known values, or ranges, and to loads."""

    def __init__(
        self, value_of: Callable[[SSAValue], Any], reads: Mapping[Operation, Hashable]
    ) -> None:
        self._value_of, self._reads = value_of, reads
        self._intervals: dict[SSAValue, Interval] = {}
        self._origins: dict[SSAValue, Hashable] = {}

    def range_of(self, value: SSAValue) -> range:
        low, high = self._interval(value)
        return range(low, high + 1)

    def origin(self, value: SSAValue) -> Hashable:
        """An expression for the value, which equals another only if the two values are equal."""
        if (known := self._value_of(value)) is not None:
            return known
        if value not in self._origins:
            found: Hashable = object()
            if op := _arithmetic(value):
                settings = tuple(op.properties.items())
                found = op.name, settings, value.type, *map(self.origin, op.operands)
            elif isinstance(value, OpResult) and (read := self._reads.get(value.op)):
                found = read, value.index
            self._origins[value] = _Expression(found)
        return self._origins[value]

    def _interval(self, value: SSAValue) -> Interval:
        if isinstance(known := self._value_of(value), int):
            return known, known
        if isinstance(known, range):
            return known[0], known[-1]
        if value not in self._intervals:
            self._intervals[value] = _interval_of(value, *map(self._interval, _operands(value)))
        return self._intervals[value]


class _Expression:
    """A node that is hashed once, since an expression may use it many times."""

    def __init__(self, parts: Hashable) -> None:
        self._parts, self._hash = parts, hash(parts)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Expression) and self._parts == other._parts


def _arithmetic(value: SSAValue) -> Operation | None:
    is_arith = isinstance(value, OpResult) and value.op.dialect_name() == "arith"
    return value.op if isinstance(value, OpResult) and is_arith else None


@lru_cache(maxsize=4096)
def _operands(value: SSAValue) -> tuple[SSAValue, ...]:
    return tuple(op.operands) if (op := _arithmetic(value)) else ()


@lru_cache(maxsize=4096)
def _interval_of(value: SSAValue, *operands: Interval) -> Interval:
    bits, op = scalars.bit_width(value.type), _arithmetic(value)
    least, most = (0, 1) if bits == 1 else (-(1 << bits - 1), (1 << bits - 1) - 1)
    found = op and _apply(op, list(operands))
    return found if found and least <= found[0] and found[1] <= most else (least, most)


def _apply(op: Operation, operands: list[Interval]) -> Interval | None:
    """An interval for the result, which holds unless it overflows. None is the whole type."""
    kind, source = type(op), op.operands[-1].type
    if not scalars.is_integer(source):
        return None
    bits = scalars.bit_width(source)
    if isinstance(op, arith.IndexCastOp | arith.ExtSIOp | arith.TruncIOp):
        return operands[0] if bits > 1 else None
    if isinstance(op, arith.SelectOp):
        return min(operands[1][0], operands[2][0]), max(operands[1][1], operands[2][1])
    if kind in scalars.UNSIGNED or kind is arith.ExtUIOp:
        operands = [x if x[0] >= 0 else (0, (1 << bits) - 1) for x in operands]
    if kind is arith.ExtUIOp:
        return operands[0]
    if kind is arith.AndIOp:
        masks = [high for low, high in operands if low >= 0]
        return (0, min(masks)) if masks else None
    if kind in (arith.OrIOp, arith.XOrIOp) and all(low >= 0 for low, _ in operands):
        return 0, (1 << max(high for _, high in operands).bit_length()) - 1
    if kind in (arith.RemUIOp, arith.RemSIOp) and operands[0][0] >= 0 < operands[1][0]:
        return 0, min(operands[0][1], operands[1][1] - 1)
    if kind not in _MONOTONE or (kind in _DIVISIONS and operands[1][0] < 1):
        return None
    if kind in _SHIFTS and not 0 <= operands[1][0] <= operands[1][1] < bits:
        return None
    compute = scalars.SIGNED.get(kind) or scalars.UNSIGNED[kind]
    corners = [compute(a, b) for a, b in product(*operands)]
    return min(corners), max(corners)

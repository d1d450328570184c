"""Which values of a `rows` program are whole numbers, and within what bounds."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import i32
from xdsl.ir import BlockArgument, Operation, SSAValue

from ..dialects import rows, sort
from ..dialects.rows.scalars import constant_of

EXACT = 1 << 24
"""f32 holds every whole number up to this magnitude."""


class Range(NamedTuple):
    low: float
    high: float

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


_I32 = Range(-(1 << 31), (1 << 31) - 1)
_CORNERS: dict[tuple[type[Operation], ...], Callable[[float, float], float]] = {
    (arith.AddiOp, arith.AddfOp): lambda a, b: a + b,
    (arith.SubiOp, arith.SubfOp): lambda a, b: a - b,
    (arith.MuliOp, arith.MulfOp): lambda a, b: a * b,
    (arith.MinSIOp, arith.MinimumfOp): min,
    (arith.MaxSIOp, arith.MaximumfOp): max,
    (arith.FloorDivSIOp,): lambda a, b: a // b,
    (arith.DivSIOp,): lambda a, b: math.trunc(a / b),
    (arith.ShRSIOp,): lambda a, b: a // 2**b,
    (arith.ShLIOp,): lambda a, b: a * 2**b,
}
"""These reach their extremes where their operands do."""


class Ranges:
    """Gives the range of a scalar, or of all of a tensor's elements, and None if it may be any."""

    def __init__(self) -> None:
        self._known: dict[SSAValue, Range | None] = {}

    def __call__(self, value: SSAValue) -> Range | None:
        if value not in self._known:
            found = self._derive(value)
            if rows.MapOp.inside(value.type) == i32:
                found = found if found and found.magnitude <= _I32.high else _I32
            elif found and found.magnitude > EXACT:
                found = None
            self._known[value] = found
        return self._known[value]

    def declare(self, value: SSAValue, known: Range | None) -> None:
        self._known[value] = known

    def is_exact(self, *values: SSAValue) -> bool:
        """Whether f32 holds all of these values exactly, as whole numbers."""
        return all((found := self(x)) and found.magnitude <= EXACT for x in values)

    def _derive(self, value: SSAValue) -> Range | None:
        if isinstance(value, BlockArgument):
            op = value.block.parent_op()
            return self(op.operands[value.index]) if isinstance(op, rows.MapOp) else None
        match op := value.owner:
            case rows.MapOp():
                return self(op.yielded[0])
            case rows.IotaOp():
                return Range(0, rows.extent_of(value)[1] - 1)
            case rows.SearchOp():
                return Range(0, op.shape[1] - 1)
            case rows.ConstantOp():
                whole = all(math.isfinite(x) and x == int(x) for x in op.values)
                return Range(min(op.values), max(op.values)) if whole else None
            case rows.SelectionOp():
                return self._of_selection(op, value)
            case rows.ReduceOp() | rows.ScanOp():
                found = self(op.input)
                if found is None or op.settings().get("kind", "sum") != "sum":
                    return found
                return Range(min(found.low * op.shape[1], 0), max(found.high * op.shape[1], 0))
            case rows.GatherOp() | rows.SliceOp() | sort.ReshapeOp() | sort.TransposeOp():
                return self(op.input)
            case _:
                assert isinstance(op, Operation)
                return self._of_scalar(op)

    def _of_selection(self, op: rows.SelectionOp, result: SSAValue) -> Range | None:
        has_lengths = "lengths" in op.named_operands()
        if result is op.results[-1]:
            return Range(-has_lengths, op.width - 1)
        return None if has_lengths else self(op.input)

    def _of_scalar(self, op: Operation) -> Range | None:
        if (number := constant_of(op.results[0])) is not None:
            return Range(number, number) if float(number).is_integer() else None
        if isinstance(op, arith.ExtUIOp | arith.UIToFPOp) and op.input.type != i32:
            return Range(0, 1)
        operands = op.operands[isinstance(op, arith.SelectOp) :]
        given = [found for x in operands if (found := self(x))]
        if not given or len(given) < len(operands):
            return None
        a, b = given[0], given[-1]
        match op:
            case arith.SelectOp():
                return Range(min(a.low, b.low), max(a.high, b.high))
            case arith.SIToFPOp() | arith.FPToSIOp() | arith.ExtFOp() | math_ops.FloorOp():
                return a
            case arith.TruncFOp():
                return a if a.magnitude <= 256 else None
            case arith.AndIOp() if a.low >= 0 or b.low >= 0:
                return Range(0, min(x.high for x in given if x.low >= 0))
            case arith.OrIOp() | arith.XOrIOp() if a.low >= 0 and b.low >= 0:
                return Range(0, (1 << int(max(a.high, b.high)).bit_length()) - 1)
            case arith.ShRUIOp():
                return Range(0, (a.high if a.low >= 0 else 2**32 - 1) // 2**b.low)
            case arith.RemSIOp():
                return Range(1 - b.high if a.low < 0 else 0, b.high - 1)
            case _:
                combine = next((f for kinds, f in _CORNERS.items() if isinstance(op, kinds)), None)
                corners = [combine(x, y) for x in a for y in b] if combine else []
                return Range(min(corners), max(corners)) if corners else None

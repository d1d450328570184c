"""Every scalar op of a map, in terms of the core that all targets implement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import ModuleOp, f32, i1, i32
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import rows
from ..dialects.rows.scalars import CORE_PREDICATES, assumes_nnan, is_core
from ..dialects.scalars import predicate
from .builder import RowsBuilder, Value
from .integers import Integers, floor
from .patterns import Expansion, apply_patterns
from .ranges import Ranges

_OPPOSITE = {"ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt", "ueq": "one", "ord": "uno"}


@dataclass(frozen=True)
class RowsExpandScalarsPass(ModulePass):
    """Rewrite maps, reductions and iotas into the core that every target implements.

    The core computes in f32, with maxima and minima that need not heed NaN. On i32 it has only bit
    operations and conversions, because Ascend and Trainium do their arithmetic on floats. Integer
    arithmetic goes through f32 where its range allows that, and otherwise through 11-bit digits.
    """

    name = "rows-expand-scalars"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, PropagateNaN(), CountInFloats())
        ranges = Ranges()
        for each in [x for x in op.walk() if isinstance(x, rows.MapOp)]:
            integers = Integers(ranges)
            for scalar in each.steps:
                known = ranges(scalar.results[0])
                b = RowsBuilder(Builder(InsertPoint.before(scalar)), scalar.location, nnan=True)
                operands = [b.wrap(x) for x in scalar.operands]
                result = integers.expand(scalar, operands) if operands else None
                if result is None and not is_core(scalar):
                    result = _expand(scalar, operands)
                if result is not None:
                    ranges.declare(result.ssa, known)
                    Rewriter.replace_op(scalar, [], [result.ssa])


class PropagateNaN(Expansion[rows.ReduceOp]):
    matches = rows.ReduceOp

    def expand(self, op: rows.ReduceOp, b: RowsBuilder) -> Sequence[Value] | None:
        kind, segments = str(op.setting("kind")), op.settings().get("segments")
        if kind == "sum" or op.setting("nnan"):
            return None
        x, segments = b.wrap(op.input), None if segments is None else int(segments)
        with b.assuming_nnan():
            # This sum is NaN if the row holds one, and otherwise 0.
            return [x.is_nan().select(x, 0.0).sum(segments) + x.reduce(kind, segments)]


class CountInFloats(Expansion[rows.IotaOp]):
    matches = rows.IotaOp

    def expand(self, op: rows.IotaOp, b: RowsBuilder) -> Sequence[Value] | None:
        columns = b.wrap(op.result)
        return [columns.columns().to(i32)] if columns.element == i32 else None


def _expand(op: Operation, operands: Sequence[Value]) -> Value:
    x, y = operands[0], operands[-1]
    match op:
        case arith.SelectOp():
            return (x & operands[1]) | (~x & y)
        case arith.CmpfOp():
            with x.builder.assuming_nnan(assumes_nnan(op)):
                return _compare(predicate(op), x, y)
        case arith.MaximumfOp() | arith.MaxnumfOp():
            return _extreme(op, Value.maximum, x, y)
        case arith.MinimumfOp() | arith.MinnumfOp():
            return _extreme(op, Value.minimum, x, y)
        case arith.NegfOp():
            return -x
        case math_ops.FloorOp():
            return floor(x)
        case math_ops.SqrtOp():
            return (x.log() * 0.5).exp()
        case math_ops.TanhOp():
            # The formula cancels near 0, where the start of the series serves instead.
            series = x - x * x * x * (1 / 3 - x * x * (2 / 15))
            with x.builder.assuming_nnan(False):
                return (abs(x) < 0.125).select(series, 1.0 - 2.0 / ((x * 2.0).exp() + 1.0))
        case _:
            assert x.element == i1, f"{op.name} has no expansion"
            return x.to(i32 if isinstance(op, arith.ExtUIOp) else f32)


def _compare(name: str, x: Value, y: Value) -> Value:
    if name in CORE_PREDICATES:
        return x.compare(name, y)
    if name in _OPPOSITE:
        return ~_compare(_OPPOSITE[name], x, y)
    if name in ("one", "uno"):
        return (x < y) | (x > y) if name == "one" else x.is_nan() | y.is_nan()
    return x.builder.scalar(name == "true", i1)


def _extreme(op: Operation, choose: Callable[[Value, Value], Value], x: Value, y: Value) -> Value:
    result = choose(x, y)
    if not assumes_nnan(op):
        propagates = isinstance(op, arith.MaximumfOp | arith.MinimumfOp)
        for operand, other in ((x, y), (y, x)):
            if not operand.is_number():
                result = operand.is_nan().select(operand if propagates else other, result)
    return result

"""The core scalar ops of a `rows.map`, as tile ops."""

import math
from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import f32, i1
from xdsl.ir import Operation

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.base import VectorOp
from ....dialects.pto.types import Element
from ....dialects.rows.scalars import assumes_nnan, constant_of
from ....dialects.scalars import predicate
from .graph import ADD, DIV, F32, I32, MASK, MAX, MIN, MUL, SUB, Arithmetic, Graph, Value
from .nodes import Apply, Node

_ARITHMETIC: dict[type[Operation], Arithmetic] = {
    arith.AddfOp: ADD,
    arith.MulfOp: MUL,
    arith.MaximumfOp: MAX,
    arith.MinimumfOp: MIN,
}
_UNARY: dict[type[Operation], type[VectorOp]] = {
    math_ops.AbsFOp: ops.TAbsOp,
    math_ops.ExpOp: ops.TExpOp,
    math_ops.LogOp: ops.TLogOp,
}
_INFINITY_BITS = 0x7F800000
_SAFE = 2.0**100
"""The reciprocal of a number between this and its own reciprocal is a normal f32."""


def scalar(graph: Graph, op: Operation, operands: Sequence[Value]) -> Value:
    result = op.results[0]
    if (number := constant_of(result)) is not None:
        return number
    x, y = operands[0], operands[-1]
    element = F32 if result.type == f32 else MASK if result.type == i1 else I32
    if kind := _ARITHMETIC.get(type(op)):
        return graph.arithmetic(kind, F32, x, y)
    if unary := _UNARY.get(type(op)):
        return graph.apply(unary, F32, x)
    match op:
        case arith.SubfOp():
            return _subtract(graph, x, y)
        case arith.DivfOp():
            return _divide(graph, x, y)
        case arith.CmpfOp():
            compare = graph.compare_numbers if assumes_nnan(op) else graph.compare
            return compare(predicate(op)[1:].upper(), x, y)
        case arith.SelectOp():
            if isinstance(x, Node):
                return graph.select(element, x, operands[1], y)
            return operands[1] if x else y
        case arith.AndIOp() | arith.OrIOp() | arith.XOrIOp():
            return _bitwise(graph, op, element, x, y)
        case arith.ShLIOp():
            return graph.apply(ops.TShlsOp, I32, x, scalar=_number(y))
        case arith.ShRUIOp():
            return graph.apply(ops.TShrsOp, Element.UI32, x, scalar=_number(y))
        case arith.SIToFPOp():
            return graph.convert(x, I32, F32)
        case arith.FPToSIOp():
            return graph.convert(x, F32, I32)
        case arith.TruncFOp():
            tile = x if isinstance(x, Node) else graph.widened(x, 1)
            return graph.rounded(tile, Element.of(result.type))
        case _:
            # Tiles hold 16-bit floats as f32 already, and any op may read a word as another type.
            assert isinstance(op, arith.ExtFOp | arith.BitcastOp), f"{op.name} is not in the core"
            return x if isinstance(x, Node) else graph.widened(x, 1)


def _number(value: Value) -> float:
    assert not isinstance(value, Node)
    return value


def _subtract(graph: Graph, x: Value, y: Value) -> Node:
    if not isinstance(y, Node):
        return graph.arithmetic(ADD, F32, x, -y)
    if not isinstance(x, Node):
        return graph.arithmetic(ADD, F32, graph.arithmetic(MUL, F32, y, -1.0), x)
    return graph.arithmetic(SUB, F32, x, y)


def _divide(graph: Graph, x: Value, y: Value) -> Node:
    """`TDIV` leaves a division by zero unspecified, so there `x` is multiplied by an infinity."""
    if not isinstance(y, Node) and 1 / _SAFE < abs(y) < _SAFE:
        return graph.arithmetic(MUL, F32, x, 1 / y)
    quotient = graph.arithmetic(DIV, F32, x, y)
    if _least(y) > 0:
        return quotient
    divisor = y if isinstance(y, Node) else graph.widened(y, 1)
    infinity = graph.apply(ops.TOrOp, I32, divisor, _INFINITY_BITS)
    by_zero = graph.arithmetic(MUL, F32, x, infinity)
    return graph.select(F32, graph.compare("EQ", divisor, 0.0), by_zero, quotient)


def _least(value: Value, patience: int = 4) -> float:
    """A bound below an f32 that is not NaN, as far as the last few ops show one."""
    if not isinstance(value, Node):
        return value
    if not isinstance(value, Apply) or value.takes != F32 or not patience:
        return -math.inf
    bounds = [_least(x, patience - 1) for x in value.operands]
    bounds += [] if value.scalar is None else [value.scalar]
    if value.op in (ops.TExpOp, ops.TAbsOp):
        return 0.0
    if value.op in (ops.TMaxOp, ops.TMaxsOp):
        return max(bounds)
    if value.op in (ops.TMinOp, ops.TMinsOp):
        return min(bounds)
    is_sum = value.op in (ops.TAddOp, ops.TAddsOp)
    return max(bounds) if is_sum and min(bounds) >= 0 else -math.inf


def _bitwise(graph: Graph, op: Operation, element: Element, x: Value, y: Value) -> Value:
    ones = 1 if element == MASK else -1
    if not isinstance(x, Node):
        x, y = y, x
    if y in (0, ones):
        if isinstance(op, arith.XOrIOp):
            if y == 0:
                return x
            return graph.invert(element, x) if isinstance(x, Node) else int(x) ^ ones
        return x if (y == ones) == isinstance(op, arith.AndIOp) else y
    if isinstance(op, arith.XOrIOp) and element == I32:
        either, both = (graph.apply(each, I32, x, y) for each in (ops.TOrOp, ops.TAndOp))
        return graph.apply(ops.TSubOp, I32, either, both)
    if isinstance(op, arith.XOrIOp):
        not_both = graph.invert(element, graph.apply(ops.TAndOp, element, x, y))
        return graph.apply(ops.TAndOp, element, graph.apply(ops.TOrOp, element, x, y), not_both)
    return graph.apply(ops.TAndOp if isinstance(op, arith.AndIOp) else ops.TOrOp, element, x, y)

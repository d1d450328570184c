"""The expressions in a map that the engines have a shorter way to compute."""

from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects import math as math_ops
from xdsl.ir import Operation, SSAValue

from ....dialects import rows
from ....dialects.nisa.tensors import Alu
from ....dialects.rows.scalars import assumes_nnan, bound_predicate, constant_of
from ....dialects.tensor_ops import shape_of

_ABSORBS_ONE = 2.0**26
"""Adding up to 1 does not change an f32 of this size."""


def as_bound(op: arith.SelectOp) -> Alu | None:
    """`x > c ? x : c` is a maximum that discards NaN, which is what the engine's does."""
    test = bound_predicate(op)
    return {"g": Alu.MAXIMUM, "l": Alu.MINIMUM}.get(test[1]) if test else None


def _beside(value: SSAValue, kind: type[Operation], number: float) -> SSAValue | None:
    """The other operand, if the value is the result of such an op with that constant."""
    if isinstance(owner := value.owner, kind):
        for constant, other in (owner.operands, owner.operands[::-1]):
            if constant_of(constant) == number:
                return other
    return None


def as_one_plus_decay(value: SSAValue) -> SSAValue | None:
    """The `x` of `1 + exp(−1 · x)`."""
    power = _beside(value, arith.AddfOp, 1)
    if power and isinstance(power.owner, math_ops.ExpOp):
        return _beside(power.owner.operand, arith.MulfOp, -1)
    return None


def as_sigmoid(value: SSAValue) -> SSAValue | None:
    """The `x` of `1 / (1 + exp(−1 · x))`."""
    op = value.owner
    if isinstance(op, arith.DivfOp) and constant_of(op.lhs) == 1:
        return as_one_plus_decay(op.rhs)
    return None


def is_size(value: SSAValue) -> bool:
    return isinstance(value.owner, math_ops.AbsFOp)


class BoundedSum(NamedTuple):
    """`sigmoid(logit) + addend`, with a bound that is too large for the sigmoid to matter.

    The sigmoid of NaN may be any value. So the sum needs no bound of its own once the addend has
    that one, and the logit is a number.
    """

    logit: SSAValue
    addend: SSAValue


def as_bounded_sum(bound: arith.SelectOp) -> BoundedSum | None:
    total, limit = bound.lhs.owner, constant_of(bound.rhs)
    if not isinstance(total, arith.AddfOp) or limit is None or not abs(limit) >= _ABSORBS_ONE:
        return None
    for sigmoid, addend in (total.operands, total.operands[::-1]):
        if (logit := as_sigmoid(sigmoid)) and _ignores_nan(sigmoid):
            return BoundedSum(logit, addend)
    return None


def _ignores_nan(sigmoid: SSAValue) -> bool:
    assert isinstance(sigmoid.owner, arith.DivfOp)
    power = _beside(sigmoid.owner.rhs, arith.AddfOp, 1)
    assert power and isinstance(power.owner, math_ops.ExpOp)
    return assumes_nnan(power.owner)


def gives_mask(op: object) -> bool:
    """Whether it is a map whose results are 1 or 0, by a condition."""
    choice = op.yielded[0].owner if isinstance(op, rows.MapOp) else None
    return isinstance(choice, arith.SelectOp) and [*map(constant_of, choice.operands[1:])] == [1, 0]


def is_clamp(op: object) -> bool:
    """Whether it is a map that only takes the minimum or the maximum of its two operands."""
    if not isinstance(op, rows.MapOp):
        return False
    step = op.yielded[0].owner
    is_extreme = isinstance(step, arith.MinimumfOp | arith.MaximumfOp)
    return is_extreme and set(step.operands) == set(op.arguments)


def is_widening(op: Operation) -> bool:
    """Whether it is a map that only turns a tensor of 16-bit floats into f32."""
    if not isinstance(op, rows.MapOp) or [type(step) for step in op.steps] != [arith.ExtFOp]:
        return False
    return [shape_of(x) for x in op.inputs] == [shape_of(op.result)]


def is_window(indices: SSAValue) -> bool:
    """Whether each row's indices are an iota plus one number, and so consecutive."""
    op = indices.owner
    if not isinstance(op, rows.MapOp):
        return isinstance(op, rows.IotaOp)
    tensors: dict[SSAValue, SSAValue] = dict(zip(op.arguments, op.inputs, strict=True))
    varying = {x for x, tensor in tensors.items() if rows.extent_of(tensor)[1] > 1}
    for step in op.steps:
        varying.update(step.results if varying.intersection(step.operands) else ())

    def counts_up(x: SSAValue) -> bool:
        match x.owner:
            case arith.FPToSIOp(input=number):
                return counts_up(number)
            case arith.AddfOp(lhs=a, rhs=b) if (a in varying) != (b in varying):
                return counts_up(a if a in varying else b)
            case _:
                is_as_wide = x in tensors and shape_of(tensors[x])[1:] == shape_of(indices)[1:]
                return is_as_wide and is_window(tensors[x])

    return counts_up(op.yielded[0])

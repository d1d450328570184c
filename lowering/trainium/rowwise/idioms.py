"""The expressions in a map that the engines have a shorter way to compute."""

import math
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects import math as math_ops
from xdsl.ir import Operation, SSAValue

from ....dialects import rows
from ....dialects.nisa.tensors import Alu
from ....dialects.rows.scalars import assumes_nnan, constant_of
from ....dialects.scalars import predicate

_ABSORBS_ONE = 2.0**26
"""Adding up to 1 does not change an f32 of this size."""


def as_bound(op: arith.SelectOp) -> Alu | None:
    """`x > c ? x : c` is a maximum that discards NaN, which is what the engine's does."""
    test, bound = op.cond.owner, constant_of(op.rhs)
    if not isinstance(test, arith.CmpfOp) or test.lhs is not op.lhs or bound is None:
        return None
    kinds = {"g": Alu.MAXIMUM, "l": Alu.MINIMUM}
    return kinds.get(predicate(test)[1]) if constant_of(test.rhs) == bound else None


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


def gives_flags(op: object) -> bool:
    """Whether it is a map whose every result is one of two finite constants."""
    choice = op.yielded[0].owner if isinstance(op, rows.MapOp) else None
    arms = map(constant_of, choice.operands[1:]) if isinstance(choice, arith.SelectOp) else [None]
    return all(number is not None and math.isfinite(number) for number in arms)


def is_clamp(op: object) -> bool:
    """Whether it is a map that only takes the minimum or the maximum of its two operands."""
    if not isinstance(op, rows.MapOp):
        return False
    step = op.yielded[0].owner
    is_extreme = isinstance(step, arith.MinimumfOp | arith.MaximumfOp)
    return is_extreme and set(step.operands) == set(op.arguments)

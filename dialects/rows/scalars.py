"""The scalar ops that a `rows.map` may hold, and the core of them that targets implement."""

from __future__ import annotations

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, f32, i1, i32
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from ..diagnostics import op_error
from ..elements import BF16, F16
from ..scalars import predicate

_HALVES = (BF16.type, F16.type)
_Signature = tuple[Attribute, Attribute]
"""The type of an op's last operand, and of its result."""


def _each(names: str, *signatures: _Signature) -> dict[str, tuple[_Signature, ...]]:
    return dict.fromkeys(names.split(), signatures)


SIGNATURES = {
    **_each("arith.addf arith.subf arith.mulf arith.divf arith.negf", (f32, f32)),
    **_each("arith.maximumf arith.minimumf arith.maxnumf arith.minnumf", (f32, f32)),
    **_each("math.absf math.exp math.log math.sqrt math.tanh math.floor", (f32, f32)),
    **_each("arith.addi arith.subi arith.muli arith.minsi arith.maxsi", (i32, i32)),
    **_each("arith.divsi arith.remsi arith.floordivsi", (i32, i32)),
    **_each("arith.shli arith.shrui arith.shrsi", (i32, i32)),
    **_each("arith.andi arith.ori arith.xori", (i32, i32), (i1, i1)),
    **_each("arith.select arith.constant", (f32, f32), (i32, i32), (i1, i1)),
    "arith.cmpf": ((f32, i1),),
    "arith.cmpi": ((i32, i1),),
    "arith.bitcast": ((f32, i32), (i32, f32)),
    "arith.sitofp": ((i32, f32),),
    "arith.uitofp": ((i32, f32), (i1, f32)),
    "arith.fptosi": ((f32, i32),),
    "arith.extui": ((i1, i32),),
    "arith.extf": tuple((half, f32) for half in _HALVES),
    "arith.truncf": tuple((f32, half) for half in _HALVES),
}

_CORE = _each(
    "arith.constant arith.addf arith.subf arith.mulf arith.divf math.absf math.exp math.log "
    "arith.andi arith.ori arith.xori arith.shli arith.shrui "
    "arith.bitcast arith.sitofp arith.fptosi arith.extf arith.truncf"
)
CORE_PREDICATES = ("oeq", "une", "olt", "ole", "ogt", "oge")


def constant_of(value: SSAValue) -> float | None:
    """The number that a scalar constant holds. A true mask is 1."""
    if not isinstance(op := value.owner, arith.ConstantOp):
        return None
    assert isa(op.value, IntegerAttr | FloatAttr)
    number = op.value.value.data
    return int(number != 0) if value.type == i1 else number


def bound_predicate(op: arith.SelectOp) -> str | None:
    """The predicate `~`, if the op is `x if x ~ c else c` for a constant that is not NaN."""
    test, bound = op.cond.owner, constant_of(op.rhs)
    if not isinstance(test, arith.CmpfOp) or test.lhs is not op.lhs or bound is None:
        return None
    return predicate(test) if constant_of(test.rhs) == bound else None


def assumes_nnan(op: Operation) -> bool:
    flags = op.properties.get("fastmath")
    return isinstance(flags, arith.FastMathFlagsAttr) and FastMathFlag.NO_NANS in flags.data


def check_scalar(op: Operation) -> None:
    if op.name not in SIGNATURES:
        raise op_error(op, f"(C27) cannot be in a rows.map, which takes {', '.join(SIGNATURES)}")
    signature = (*op.results, *op.operands)[-1].type, op.results[0].type
    if signature not in SIGNATURES[op.name]:
        known = " or ".join(f"{taken} to {given}" for taken, given in SIGNATURES[op.name])
        found = f"{signature[0]} to {signature[1]}"
        raise op_error(op, f"(C27) in a rows.map goes from {known}, not from {found}")
    match op:
        case arith.ShLIOp() | arith.ShRUIOp() | arith.ShRSIOp():
            if constant_of(op.rhs) not in range(32):
                raise op_error(op, "(C27) in a rows.map shifts by a constant from 0 to 31")
        case arith.DivSIOp() | arith.RemSIOp() | arith.FloorDivSIOp():
            if (constant_of(op.rhs) or 0) < 1:
                raise op_error(op, "(C27) in a rows.map divides by a positive constant")
        case _:
            pass


def is_core(op: Operation) -> bool:
    """Whether every target implements this scalar op. `rows-expand-scalars` rewrites the others.

    In the core, `arith.fptosi` only meets whole numbers of at most 2^24 in magnitude. Given any
    other number it may give any integer, but it does not fault.
    """
    match op:
        case arith.MaximumfOp() | arith.MinimumfOp():
            return assumes_nnan(op)
        case arith.CmpfOp():
            return predicate(op) in CORE_PREDICATES
        case arith.SelectOp():
            return op.result.type != i1
        case _:
            return op.name in _CORE

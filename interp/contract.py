"""Judges a run of a high-level function against the reference, allowing what the contract does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ..dialects import sort
from . import reference
from .memory import Array
from .reference import take

TOLERANCE = 0.02
"""Of a weight or a probability: device exponentials are approximate."""
_NEGLIGIBLE = 1e-3
_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)


@dataclass
class Verdict:
    mismatch: str | None = None
    """The first difference, if there is one."""
    unjudged: list[int] = field(default_factory=list[int])
    """Results that depend on an order or a rounding that the contract leaves open."""


def judge(
    function: FuncOp, inputs: Sequence[Array], outputs: Sequence[Array], subnormals: bool = True
) -> Verdict:
    """Judge `outputs`, for a function of `sort` ops. Without `subnormals`, they count as zero."""

    def widen(array: Array) -> Array:
        if array.dtype.kind in "iu":
            return array
        wide = array.astype(np.float64)
        return wide if subnormals else np.where(np.abs(wide) < _SMALLEST_NORMAL, 0.0, wide)

    *body, end = function.body.block.ops
    with np.errstate(all="ignore"):
        seen = {value: widen(x) for value, x in zip(end.operands, outputs, strict=True)}
        for op in reversed(body):
            if isinstance(op, sort.ReshapeOp | sort.TransposeOp) and op.result in seen:
                seen.setdefault(op.input, _rearranged(op, seen[op.result], op.shape))
        known: dict[SSAValue, Array] = {
            value: widen(x) for value, x in zip(function.args, inputs, strict=True)
        }
        judged = set(known)
        for op in body:
            assert isinstance(op, sort.TensorOp)
            if not all(operand in known for operand in op.operands):
                continue
            operands = [known[operand] for operand in op.operands]
            if not isinstance(op, sort.PlannedOp):
                shape = op.results[0].type.get_shape()
                known[op.results[0]] = _rearranged(op, operands[0], shape)
            elif mismatch := _judge_op(op, operands, seen, known):
                return Verdict(f"{op.name}: {mismatch}")
            judged.update(op.results)
        for number, value in enumerate(end.operands):
            if value in known and not np.array_equal(known[value], seen[value], equal_nan=True):
                wrong = _differs(known[value], seen[value])
                return Verdict(_first(wrong, f"result {number}", seen[value], known[value]))
    return Verdict(None, [n for n, value in enumerate(end.operands) if value not in judged])


def _rearranged(op: sort.TensorOp, x: Array, shape: Sequence[int]) -> Array:
    return x.swapaxes(1, 2) if isinstance(op, sort.TransposeOp) else x.reshape(shape)


def _judge_op(
    op: sort.PlannedOp,
    operands: Sequence[Array],
    seen: dict[SSAValue, Array],
    known: dict[SSAValue, Array],
) -> str | None:
    """Check the results that the run shows, and note what later ops may take as their input."""
    x, rank, axis = np.moveaxis(operands[0], op.axis, -1), len(op.shape), op.axis
    got = [seen.get(result) for result in op.results]
    got = [r if r is None or r.ndim < rank else np.moveaxis(r, axis, -1) for r in got]
    settings, expected = op.settings(), None
    match op:
        case sort.TopKOp() | sort.SortOp():
            descending = bool(settings.get("largest", settings.get("descending")))
            best = reference.order(x, descending)[..., : op.kept]
            ordered = bool(settings.get("sorted", True))
            checks = _selection(x, best, got[0], got[1], ordered, bool(settings["stable"]))
            expected = [take(x, best), best if settings["stable"] else None] if ordered else None
        case sort.RouteOp():
            scoring, normalize = str(settings["scoring"]), bool(settings["normalize"])
            weights, best = reference.route(x, op.kept, scoring, normalize)
            weights = np.where(np.isnan(x).any(-1, keepdims=True), np.nan, weights)
            checks = _routing(weights, best, got[0], got[1])
            feeds_sum = all(isinstance(u.operation, sort.ExpertWeightOp) for u in op.weights.uses)
            expected = [weights if feeds_sum else None, best]
        case sort.ExpertWeightOp():
            wanted = reference.expert_weight(x, operands[1], int(settings["expert"]))
            checks = _routing(np.where(np.isnan(x).any(-1), np.nan, wanted), x, got[0], None)
        case sort.SampleOp():
            checks = _sampling(op, x, operands[1], got[0])
        case _:
            first = x.argmax(-1) if isinstance(op, sort.ArgMaxOp) else x.argmin(-1)
            checks = _routing(x, first, None, got[0])
    for position, result in enumerate(op.results):
        if result in seen:
            known[result] = seen[result]
        elif expected and (value := expected[position]) is not None:
            known[result] = np.moveaxis(value, -1, axis)
    return next((_first(*check) for check in checks if check[0].any()), None)


_Check = tuple[Array, str, Array, Array | str]
"""Where something is wrong, what it is called, what was given and what was expected."""


def _selection(
    x: Array, best: Array, values: Array | None, indices: Array | None, ordered: bool, stable: bool
) -> Iterator[_Check]:
    def arranged(array: Array) -> Array:
        return array if ordered else np.sort(array)

    wanted = arranged(take(x, best))
    if values is not None:
        yield _differs(arranged(values), wanted), "value", arranged(values), wanted
    if indices is None:
        return
    yield (indices < 0) | (indices >= x.shape[-1]), "index", indices, f"one below {x.shape[-1]}"
    by_index = np.argsort(indices, kind="stable")
    repeats = np.zeros(indices.shape, bool)
    np.put_along_axis(repeats, by_index[..., 1:], np.diff(take(indices, by_index)) == 0, -1)
    yield repeats, "index", indices, "one that the row has not given yet"
    picked = take(x, indices)
    picked, wanted = (arranged(picked), wanted) if values is None else (picked, values)
    yield _differs(picked, wanted), "the element at the index", picked, wanted
    if stable:
        yield arranged(indices) != arranged(best), "stable index", arranged(indices), arranged(best)


def _routing(
    wanted: Array, best: Array, weights: Array | None, indices: Array | None
) -> Iterator[_Check]:
    if indices is not None:
        yield indices != best, "index", indices, best
    if weights is not None:
        close = np.isclose(weights, wanted, rtol=TOLERANCE, atol=_NEGLIGIBLE)
        yield ~(close | np.isnan(wanted)), "weight", weights, wanted


def _sampling(op: sort.SampleOp, x: Array, draws: Array, tokens: Array | None) -> Iterator[_Check]:
    if tokens is None:
        return
    p, temperature = float(op.setting("p")), float(op.setting("temperature"))
    best = reference.order(x, descending=True)[..., : op.kept]
    logits = take(x, best)
    wanted = reference.sample(x, draws, op.kept, p, temperature)
    legal = (best == wanted[..., None]) | np.isnan(logits).any(-1, keepdims=True)
    for slack in (-TOLERANCE, 0, TOLERANCE):
        mass = reference.nucleus(logits, p + slack, temperature)
        off_centre = np.abs(mass.cumsum(-1) - mass / 2 - draws[..., None])
        legal |= (mass > 0) & (off_centre <= mass / 2 + TOLERANCE)
    yield ~(legal & (best == tokens[..., None])).any(-1), "token", tokens, wanted


def _differs(a: Array, b: Array) -> Array:
    return (a != b) & ~(np.isnan(a) & np.isnan(b))


def _first(wrong: Array, what: str, got: Array, wanted: Array | str) -> str:
    wrong, got = np.atleast_1d(wrong), np.atleast_1d(got)
    where = np.unravel_index(np.argmax(wrong), wrong.shape)
    row, position = divmod(int(np.argmax(wrong)), wrong.shape[-1])
    expected = wanted if isinstance(wanted, str) else f"{np.atleast_1d(wanted)[where]:.9g}"
    return f"row {row}, position {position}: {what} is {got[where]:.9g}, expected {expected}"

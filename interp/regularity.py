"""Finds the values in which the iterations of a loop, or the cores of a launch, differ.

It evaluates a kernel's scalar arithmetic for all of them at once, with one NumPy axis for them (the
lanes) and one more for each loop inside.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith, func, scf
from xdsl.ir import Block, Operation, SSAValue, Use

from ..dialects import scalars
from .arithmetic import constant_value
from .events import Thread
from .lanes import Integers, Lanes, Place
from .memory import Memory
from .unknowns import Unknowns

_MOST_ELEMENTS = 1 << 23
_MOST_CARRIED_TRIPS = 256
_MOST_UNKNOWN_TRIPS = 1 << 12


class _Hidden(Enum):
    STATE = auto()
    """A function of the machine's state, of data, and of values that have been observed."""
    UNUSED = auto()
    """Only threads of other roles need it."""


_Value = Integers | _Hidden


class _Irregular(Exception):
    """The code is too large or too entangled to be judged."""


class Summary(NamedTuple):
    """What a target says about the operands of an op, in place of their values."""

    positions: Collection[int]
    """The operands that it stands for."""
    controls: Sequence[NDArray[Any]] = ()
    place: tuple[Memory | None, Integers] | None = None
    """The tensor that the op reaches into, if that is known, and the addresses."""
    untimed: Collection[int] = ()
    """Other operands, which in this case have no bearing on the time."""


Summarize = Callable[..., Summary | None]
"""Called with the lanes' threads, the op and its operands. An operand is an array if it is a known
integer, and else the object that all lanes share, or None."""


@dataclass
class Regularity:
    functions: Mapping[str, func.FuncOp]
    identity: Callable[[Operation, Thread], int | None]
    summaries: Mapping[type[Operation], Summarize]
    is_timed: Callable[[Operation, int], bool]

    def of_loop(
        self, thread: Thread, op: scf.ForOp, known: Mapping[SSAValue, Any], indices: Integers
    ) -> Lanes:
        """A lane for each of `indices`. `known` holds the values that the body takes."""
        evaluation = _Evaluation(self, [thread], len(indices), known)
        return evaluation.lanes_of(op.body.block, [indices])

    def of_threads(self, threads: Sequence[Thread]) -> Lanes:
        """A lane for each of `threads`, as far as they run the same kernel as the first."""
        entries = [thread.entry for thread in threads]
        if entries[0] is None:
            return Lanes(0)
        kernel = entries[0][0]
        count = next(
            (n for n, x in enumerate(entries) if not x or x[0] is not kernel), len(entries)
        )
        given = list(zip(*(entry[1] for entry in entries[:count] if entry), strict=True))
        arguments: list[_Value] = [
            np.array(each) if all(isinstance(x, int) for x in each) else _Hidden.STATE
            for each in given
        ]
        pairs = zip(kernel.args, given, strict=False)
        shared = {value: each[0] for value, each in pairs if all(x is each[0] for x in each)}
        evaluation = _Evaluation(self, threads[:count], count, {**shared})
        return evaluation.lanes_of(kernel.body.block, arguments)


class _Evaluation:
    def __init__(
        self,
        context: Regularity,
        threads: Sequence[Thread],
        count: int,
        known: Mapping[SSAValue, Any],
    ) -> None:
        self._context, self._threads, self._known = context, threads, known
        self._lanes = Lanes(count)
        self._values: dict[SSAValue, _Value] = {}
        self._mask: NDArray[np.bool_] = np.ones(1, np.bool_)
        """Where the code being evaluated runs."""
        self._depth = 1
        self._observed: dict[tuple[int, int, bool, bool], object] = {}

    def lanes_of(self, block: Block, arguments: Sequence[_Value]) -> Lanes:
        try:
            with np.errstate(all="ignore"):
                self._block(block, arguments)
        except _Irregular:
            return Lanes(0)
        return self._lanes

    def _value(self, value: SSAValue) -> _Value:
        if value not in self._values:
            found = self._known.get(value)
            hidden = _Hidden.STATE if value in self._known else _Hidden.UNUSED
            self._values[value] = np.array([found]) if isinstance(found, int) else hidden
        return self._values[value]

    def _observe(self, value: _Value, control: bool, timed: bool = True) -> None:
        if isinstance(value, _Hidden) or value.shape[-1] == 1:
            return
        if (key := (id(value), id(self._mask), control, timed)) not in self._observed:
            self._observed[key] = value, self._mask  # which keeps their ids taken
            lanes = self._lanes
            values = lanes.controls if control else lanes.operands if timed else lanes.untimed
            values.append(self._masked(value))

    def _masked(self, value: Integers) -> Integers:
        return value if self._mask.all() else _checked(np.multiply, value, self._mask)

    def _observe_operands(self, op: Operation, operands: list[_Value]) -> None:
        summary = None
        if summarize := self._context.summaries.get(type(op)):
            pairs = zip(operands, op.operands, strict=True)
            given = [self._argument(v) if isinstance(x, _Hidden) else x for x, v in pairs]
            _check_size([x for x in operands if not isinstance(x, _Hidden)])
            summary = summarize(self._threads, op, *given)
        positions, controls, place, untimed = summary or Summary(())
        for position, operand in enumerate(operands):
            if position not in positions:
                is_timed = position not in untimed and self._context.is_timed(op, position)
                self._observe(operand, False, is_timed)
        for control in controls:
            self._observe(control.astype(np.int64, copy=False), control=True)
        if place and not (place[0] and place[0].read_only):
            self._lanes.places.append(Place(place[0], self._masked(place[1]), self._mask))

    def _argument(self, value: SSAValue) -> object:
        """What the kernel was given, if the value is one of its arguments."""
        owner = isinstance(value.owner, Block) and value.owner.parent_op()
        return self._known.get(value) if isinstance(owner, func.FuncOp) else None

    def _block(self, block: Block, arguments: Sequence[_Value]) -> list[_Value]:
        self._values.update(zip(block.args, arguments, strict=False))
        for op in block.ops:
            operands = [self._value(operand) for operand in op.operands]
            if isinstance(op, scf.YieldOp | func.ReturnOp):
                return operands
            self._values.update(zip(op.results, self._results(op, operands), strict=False))
        return []

    def _results(self, op: Operation, operands: list[_Value]) -> Sequence[_Value]:
        if op.dialect_name() == "arith":
            return [self._arithmetic(op, operands)]
        if isinstance(op, scf.ForOp):
            return self._loop(op, *operands)
        if isinstance(op, scf.IfOp):
            return self._branch(op, operands[0])
        if isinstance(op, func.CallOp):
            return self._block(
                self._context.functions[op.callee.string_value()].body.block, operands
            )
        self._observe_operands(op, operands)
        if not operands and len(op.results) == 1 and scalars.is_integer(op.results[0].type):
            found = [self._context.identity(op, thread) for thread in self._threads]
            if None not in found:
                return [np.array(found)]
        return [_Hidden.STATE] * len(op.results)

    def _arithmetic(self, op: Operation, operands: list[_Value]) -> _Value:
        result = op.results[0]
        if isinstance(op, arith.ConstantOp):
            constant = constant_value(op)
            return np.array([constant]) if isinstance(constant, int) else _Hidden.STATE
        if any(operand is _Hidden.UNUSED for operand in operands):
            return _Hidden.UNUSED
        arrays = [operand for operand in operands if not isinstance(operand, _Hidden)]
        if len(arrays) == len(operands) and scalars.is_integer(result.type):
            found = self._integer(op, arrays)
            if found is not None:
                return _wrapped(found, scalars.bit_width(result.type))
        # A hidden result grows evenly only if it is a sum or a cast that no later op looks into.
        uses = list(_final_uses(result))
        linear = _is_linear(op) and all(_is_device_op(use.operation) for use in uses)
        timed = any(self._context.is_timed(use.operation, use.index) for use in uses)
        for operand in arrays:
            self._observe(operand, not linear, timed)
        return _Hidden.STATE

    def _integer(self, op: Operation, operands: list[Integers]) -> Integers | None:
        kind, bits = type(op), scalars.bit_width(op.operands[-1].type)
        predicate = scalars.predicate(op) if isinstance(op, arith.CmpiOp) else ""
        if kind in scalars.UNSIGNED or kind is arith.ExtUIOp or predicate.startswith("u"):
            operands = [x.view(np.uint64) & np.uint64((1 << bits) - 1) for x in operands]  # pyright: ignore[reportAssignmentType]
        if kind in _UNDEFINED_IF:
            self._observe(_UNDEFINED_IF[kind](operands[1]).astype(np.int64), control=True)
        if kind in (arith.IndexCastOp, arith.ExtSIOp) and bits == 1:
            return -operands[0]
        compute = scalars.COMPARISONS[predicate[-2:]] if predicate else _INTEGER.get(kind)
        return compute and _checked(compute, *operands).astype(np.int64, copy=False)

    def _branch(self, op: scf.IfOp, condition: _Value) -> Sequence[_Value]:
        self._observe(condition, control=True)
        outer, sides = self._mask, list[list[_Value]]()
        for taken, region in enumerate((op.false_region, op.true_region)):
            if not isinstance(condition, _Hidden):
                self._mask = _checked(np.logical_and, outer, condition == taken)
            sides.append(self._block(region.block, []) if region.blocks else [])
        self._mask = outer
        results: list[_Value] = []
        for otherwise, then in zip(*sides, strict=True):
            parts = [x for x in (condition, then, otherwise) if not isinstance(x, _Hidden)]
            if len(parts) < 3:
                for part in parts:
                    self._observe(part, control=True)
            results.append(_checked(np.where, *parts) if len(parts) == 3 else _Hidden.STATE)
        return results

    def _loop(
        self, op: scf.ForOp, start: _Value, stop: _Value, step: _Value, *state: _Value
    ) -> Sequence[_Value]:
        if stop is _Hidden.STATE and not state:
            stop = self._greatest(op.ub)
        if isinstance(start, _Hidden) or isinstance(stop, _Hidden) or isinstance(step, _Hidden):
            return self._hidden_loop(op, [start, stop, step, *state])
        self._observe((step <= 0).astype(np.int64), control=True)
        trips = np.maximum(-(_checked(np.subtract, start, stop) // np.maximum(step, 1)), 0)
        self._observe(trips, control=True)
        running = _checked(np.multiply, trips, self._mask)
        most, outer = int(running.max()), self._mask
        if not most:
            return state
        even = bool((running == most * outer).all())
        if state:
            if not even or most > _MOST_CARRIED_TRIPS:
                return self._hidden_loop(op, [start, stop, step, *state])
            for number in range(most):
                state = tuple(self._block(op.body.block, [start + number * step, *state]))
            return state
        if most > _MOST_ELEMENTS or self._depth > 30:
            raise _Irregular
        numbers = np.arange(most).reshape(-1, *[1] * self._depth)
        if not even:
            self._mask = _checked(np.less, numbers, running)
        self._depth += 1
        self._block(op.body.block, [_checked(np.add, start, _checked(np.multiply, numbers, step))])
        self._mask, self._depth = outer, self._depth - 1
        return []

    def _greatest(self, bound: SSAValue) -> _Value:
        """A bound that depends on data, at its most. Lanes that agree up to there always agree."""

        def known(value: SSAValue) -> range | None:
            found = self._value(value)
            return None if isinstance(found, _Hidden) else range(found.min(), found.max() + 1)

        most = Unknowns(known, {}).range_of(bound)[-1]
        return np.array([most]) if most <= _MOST_UNKNOWN_TRIPS else _Hidden.STATE

    def _hidden_loop(self, op: scf.ForOp, operands: Sequence[_Value]) -> Sequence[_Value]:
        """Its indices are the same in lanes that agree on its bounds and on what it carries."""
        hidden = [_Hidden.STATE] * len(op.body.block.args)
        for value in (*operands, *self._block(op.body.block, hidden)):
            self._observe(value, control=True)
        return hidden[1:]


def _is_linear(op: Operation) -> bool:
    return isinstance(op, arith.AddiOp | arith.SubiOp | arith.IndexCastOp | arith.SIToFPOp)


def _is_device_op(op: Operation) -> bool:
    return op.dialect_name() not in ("arith", "scf", "func")


def _final_uses(value: SSAValue) -> Iterator[Use]:
    """The uses of the value, and in place of a sum or a cast of it, the uses of that."""
    for use in value.uses:
        yield from _final_uses(use.operation.results[0]) if _is_linear(use.operation) else [use]


def _checked(compute: Callable[..., Any], *operands: NDArray[Any]) -> NDArray[Any]:
    _check_size(operands)
    return compute(*operands)


def _check_size(operands: Sequence[NDArray[Any]]) -> None:
    if len(operands) > 1 and np.broadcast(*operands).size > _MOST_ELEMENTS:
        raise _Irregular


def _wrapped(value: Integers, bits: int) -> Integers:
    if bits == 1:
        return value & 1
    return value if bits == 64 else value << 64 - bits >> 64 - bits


def _truncated(a: Integers, b: Integers) -> Integers:
    return (a - np.fmod(a, b)) // b


def _rounded_up(a: Integers, b: Integers) -> Integers:
    return a // b + (a % b != 0)


def _is_zero(divisor: Integers) -> NDArray[np.bool_]:
    return divisor == 0


def _is_no_shift(bits: Integers) -> NDArray[np.bool_]:
    return (bits < 0) | (bits >= 64)


_DIVISIONS: dict[type[Operation], Callable[..., Any]] = {
    arith.DivSIOp: _truncated,
    arith.RemSIOp: np.fmod,
    arith.FloorDivSIOp: np.floor_divide,
    arith.CeilDivSIOp: _rounded_up,
    arith.DivUIOp: np.floor_divide,
    arith.RemUIOp: np.remainder,
    arith.CeilDivUIOp: _rounded_up,
}
_SHIFTS: dict[type[Operation], Callable[..., Any]] = {
    arith.ShLIOp: np.left_shift,
    arith.ShRSIOp: np.right_shift,
    arith.ShRUIOp: np.right_shift,
}
_UNDEFINED_IF = dict.fromkeys(_DIVISIONS, _is_zero) | dict.fromkeys(_SHIFTS, _is_no_shift)
_INTEGER: dict[type[Operation], Callable[..., Any]] = {
    **_DIVISIONS,
    **_SHIFTS,
    arith.AddiOp: np.add,
    arith.SubiOp: np.subtract,
    arith.MuliOp: np.multiply,
    arith.MinSIOp: np.minimum,
    arith.MinUIOp: np.minimum,
    arith.MaxSIOp: np.maximum,
    arith.MaxUIOp: np.maximum,
    arith.AndIOp: np.bitwise_and,
    arith.OrIOp: np.bitwise_or,
    arith.XOrIOp: np.bitwise_xor,
    arith.SelectOp: np.where,
    **dict.fromkeys((arith.IndexCastOp, arith.TruncIOp, arith.ExtSIOp, arith.ExtUIOp), np.asarray),
}

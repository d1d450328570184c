"""Compiles functions to closures, once, and shares them between cores.

A value is None when it depends on data that an audit or a cost estimate does not have.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, TypeVar

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ..dialects.diagnostics import SortirError, location_of, op_error
from ..dialects.host import UNLIKELY, CommentOp, PhaseOp
from .arithmetic import constant_value, scalar_function
from .events import Choice, Events, Loop, Thread, Unknowable, Violation, Work
from .memory import Fault
from .regularity import Regularity, Summarize
from .unknowns import Unknowns

HOST_ROLE = "host"
MAX_ITERATIONS = 10**8
"""How often one thread may run the body of one loop, unless the caller allows more."""

_UNCLAMPED = 2**31 - 1

Values = list[Any]
"""A slot for each SSA value. The last holds what each op with an unknown result has read."""
Step = Callable[[Thread, Values], Any]
Body = Callable[[Thread, Values], Events]
Function = Callable[[Thread, Sequence[Any]], Events]
HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])


@dataclass(frozen=True)
class Meaning:
    handler: Callable[..., Any]
    roles: Collection[str] | None
    takes_unknowns: bool
    takes_ranges: bool


class Semantics:
    """A table from op to handler.

    A handler is called as `handler(thread, op, *operands)` and returns the op's result, or a tuple
    if there are several. It is a generator of events if the op does more than compute a value.
    """

    def __init__(self, *parts: Semantics) -> None:
        self.table: dict[type[Operation], Meaning] = {}
        self.summaries: dict[type[Operation], Summarize] = {}
        self._untimed: dict[type[Operation], Collection[int] | None] = {}
        for part in parts:
            self.table |= part.table
            self.summaries |= part.summaries
            self._untimed |= part._untimed

    def of(
        self,
        *ops: type[Operation],
        on: Collection[str] | None = None,
        unknowns: bool = False,
        ranges: bool = False,
    ) -> Callable[[HandlerT], HandlerT]:
        """Register a handler. Threads whose role is not in `on` skip the op.

        With `unknowns`, the handler accepts None for operands that depend on data. With `ranges`,
        it gets for each of those the `range` of the values that it can have.
        """

        def register(handler: HandlerT) -> HandlerT:
            self.table |= dict.fromkeys(ops, Meaning(handler, on, unknowns, ranges))
            return handler

        return register

    def summary(self, *ops: type[Operation]) -> Callable[[HandlerT], HandlerT]:
        """Register what matters about these ops' operands, when repeated work is looked for."""

        def register(summarize: HandlerT) -> HandlerT:
            self.summaries |= dict.fromkeys(ops, summarize)
            return summarize

        return register

    def untimed(self, *ops: type[Operation], positions: Collection[int] | None = None) -> None:
        """Declare that these operands, or all, have no bearing on the time that the ops take."""
        self._untimed |= dict.fromkeys(ops, positions)

    def is_timed(self, op: Operation, position: int) -> bool:
        positions = self._untimed.get(type(op), ())
        return positions is not None and position not in positions


class TooManyIterations(SortirError):
    """A loop or a call passes the executor's `max_iterations`."""


class Executor:
    def __init__(self, module: ModuleOp, semantics: Semantics, has_data: bool) -> None:
        self.semantics = semantics
        self.has_data = has_data
        self._functions = {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}
        self._compiled: dict[tuple[str, str], Function | None] = {}
        self.calls: dict[str, int] = {}
        """For each compiled function, how many calls it makes, with those of its callees."""
        self.max_iterations = MAX_ITERATIONS
        self.skips_from: float = math.inf
        """The trip count from which a loop lets the scheduler skip iterations."""
        self.regularity = Regularity(
            self._functions, self._identity, semantics.summaries, semantics.is_timed
        )

    def check_limit(self, op: Operation, iterations: int) -> None:
        if iterations > self.max_iterations:
            raise TooManyIterations(
                f"'{op.name}' asks for {iterations:,} iterations, counting outer loops and calls; "
                f"the limit is {self.max_iterations:,}, and --max-iterations raises it",
                location_of(op),
            )

    def _identity(self, op: Operation, thread: Thread) -> int | None:
        """The result of an op that only tells a thread which core it is on."""
        meaning = self.semantics.table.get(type(op))
        if not meaning or op.operands or inspect.isgeneratorfunction(meaning.handler):
            return None
        return (
            meaning.handler(thread, op) if thread.role in (meaning.roles or [thread.role]) else None
        )

    def start(self, thread: Thread, name: str, arguments: Sequence[Any]) -> Thread:
        """Give `thread` the function `name` to run once it is launched."""
        thread.events = self.function(name, thread.role)(thread, arguments)
        thread.entry = self._functions[name], arguments
        return thread

    def function(self, name: str, role: str) -> Function:
        key = name, role
        if key not in self._compiled:
            found = self._functions.get(name)
            if found is None or not found.body.blocks:
                raise Fault(f"needs a function @{name}, which the module does not define")
            self._compiled[key] = None
            compiler = _Compiler(self, role)
            self._compiled[key] = compiler.function(found)
            self.calls[name] = compiler.calls
        if (compiled := self._compiled[key]) is None:
            raise op_error(self._functions[name], f"@{name} calls itself, which no kernel may")
        return compiled


class _Compiler:
    """Compiles one function for one role. Each SSA value gets a slot in a list."""

    def __init__(self, executor: Executor, role: str) -> None:
        self.executor = executor
        self.role = role
        self.slots: dict[SSAValue, int] = {}
        self.constants: Values = []
        self.calls = 0

    def slot(self, value: SSAValue) -> int:
        if value not in self.slots:
            self.slots[value] = len(self.constants)
            self.constants.append(None)
        return self.slots[value]

    def each(self, values: Sequence[SSAValue]) -> list[int]:
        return [self.slot(value) for value in values]

    def function(self, op: func.FuncOp) -> Function:
        body, returned = self.region(op.body)
        parameters, constants = self.each(op.args), self.constants

        def call(thread: Thread, arguments: Sequence[Any]) -> Events:
            if len(arguments) != len(parameters):
                thread.op = op
                raise Fault(f"takes {len(parameters)} arguments, and got {len(arguments)}")
            values: Values = [*constants, {}]
            for slot, argument in zip(parameters, arguments, strict=True):
                values[slot] = argument
            if body:
                yield from body(thread, values)
            thread.op = op.body.block.last_op
            return [values[slot] for slot in returned]

        return call

    def region(self, region: Region) -> tuple[Body | None, list[int]]:
        """The region's code, if this role has anything to do in it, and the slots it yields."""
        if not region.blocks:
            return None, []
        last = region.block.last_op
        ends = isinstance(last, scf.YieldOp | func.ReturnOp)
        yielded = self.each(last.operands) if last and ends else []
        return self.block(region.block, last if ends else None), yielded

    def block(self, block: Block, terminator: Operation | None) -> Body | None:
        # Going backwards, a value has a slot only if something that this role runs needs it.
        steps: list[tuple[Operation, Step, bool]] = []
        scalar_ops = 0
        for op in reversed(block.ops):
            if op is terminator:
                continue
            if isinstance(op, PhaseOp):
                if steps:
                    steps.append((op, _enter_phase(op.label.data), False))
            elif op.dialect_name() != "arith":
                if found := self.step(op):
                    steps.append((op, *found))
            elif op.results[0] in self.slots:
                if isinstance(op, arith.ConstantOp):
                    self.constants[self.slot(op.result)] = constant_value(op)
                else:
                    steps.append((op, self.scalar(op), False))
                    scalar_ops += 1
        steps.reverse()

        def run(thread: Thread, values: Values) -> Events:
            thread.scalar_ops += scalar_ops
            phase = thread.phase
            for thread.op, step, has_events in steps:
                if has_events:
                    yield from step(thread, values)
                else:
                    step(thread, values)
            thread.phase = phase

        return run if steps else None

    def scalar(self, op: Operation) -> Step:
        compute = scalar_function(op)
        result, operands = self.slot(op.results[0]), self.each(op.operands)

        def general(_: Thread, values: Values) -> None:
            given = [values[slot] for slot in operands]
            values[result] = None if any(x is None for x in given) else compute(*given)

        if len(operands) != 2:
            return general
        left, right = operands

        def binary(_: Thread, values: Values) -> None:
            a, b = values[left], values[right]
            values[result] = None if a is None or b is None else compute(a, b)

        return binary

    def step(self, op: Operation) -> tuple[Step, bool] | None:
        match op:
            case CommentOp():
                return None
            case scf.ForOp():
                body = self.loop(op)
            case scf.IfOp():
                body = self.branch(op)
            case func.CallOp():
                body = self.call(op)
            case _:
                return self.device_op(op)
        return (body, True) if body else None

    def loop(self, op: scf.ForOp) -> Body | None:
        calls_before = self.calls
        body, yielded = self.region(op.body)
        if body is None and not yielded:
            return None
        bounds, initial = self.each([op.lb, op.ub, op.step]), self.each(op.iter_args)
        (index, *carried), results = self.each(op.body.block.args), self.each(op.results)
        executor, calls = self.executor, max(self.calls - calls_before, 1)
        skippable = not carried and self.role != HOST_ROLE

        def run(thread: Thread, values: Values) -> Events:
            start, stop, step = values[bounds[0]], values[bounds[1]], values[bounds[2]]
            if start is None or step is None or (stop is None and carried):
                raise Unknowable("has bounds that depend on data")
            if step <= 0:
                raise Fault(f"needs a positive step, not {step}")
            choice = None
            if stop is None:
                choice = self.trip_counts(op, values, start, step)
                stop = start + step * (yield choice)
            outer = thread.lap
            trips = -((start - stop) // step)
            executor.check_limit(op, trips * calls * (outer[0].weight if outer else 1))
            loop = Loop(op, range(start, stop, step), outer)
            skips = skippable and trips >= executor.skips_from
            if skips:
                loop.values = lambda: dict(zip(self.slots, values, strict=False))
            state = [values[slot] for slot in initial]
            while loop.next < trips:
                if skips:
                    yield loop
                    if loop.next == trips:
                        break
                number = loop.next
                loop.next, values[index] = number + 1, start + number * step
                thread.lap = loop, number
                thread.scalar_ops += 1
                if carried:
                    _assign(values, carried, state)
                if body:
                    yield from body(thread, values)
                if carried:
                    state = [values[slot] for slot in yielded]
            thread.lap = outer
            if carried:
                _assign(values, results, state)
            if choice:
                yield replace(choice, over=True, loop=loop)

        return run

    def unknowns(self, values: Values) -> Unknowns:
        slots = self.slots
        return Unknowns(lambda value: values[slots[value]], values[-1])

    def trip_counts(self, op: scf.ForOp, values: Values, start: int, step: int) -> Choice:
        unknowns = self.unknowns(values)
        stops = unknowns.range_of(op.ub)
        least, most = (-((start - stop) // step) for stop in (stops[0], stops[-1]))
        if least < 1 or stops[-1] >= _UNCLAMPED:
            raise Unknowable(
                "has a bound that depends on data, and is not clamped to 1 or more iterations "
                "and to a known most"
            )
        return Choice(range(least, most + 1), (start, step, unknowns.origin(op.ub)))

    def branch(self, op: scf.IfOp) -> Body | None:
        sides = self.region(op.false_region), self.region(op.true_region)
        if not op.results and not any(body for body, _ in sides):
            return None
        condition, results = self.slot(op.cond), self.each(op.results)
        unlikely = UNLIKELY in op.attributes

        def run(thread: Thread, values: Values) -> Events:
            taken, choice = values[condition], None
            if taken is None and unlikely:
                origin = self.unknowns(values).origin(op.cond)
                choice = Choice(range(2), origin, unlikely=True)
                taken = yield choice
            if taken is None:
                for body, _ in sides:
                    for event in body(thread, values) if body else ():
                        if not isinstance(event, Work | Violation | Loop):
                            raise Unknowable("synchronises under a condition that depends on data")
                        yield event
                _assign(values, results, [None] * len(results))
                return
            body, yielded = sides[bool(taken)]
            if body:
                yield from body(thread, values)
            if results:
                _assign(values, results, [values[slot] for slot in yielded])
            if choice:
                yield replace(choice, over=True)

        return run

    def call(self, op: func.CallOp) -> Body:
        name = op.callee.string_value()
        callee = self.executor.function(name, self.role)
        self.calls += 1 + self.executor.calls[name]
        self.executor.check_limit(op, self.calls)
        operands, results = self.each(op.operands), self.each(op.results)

        def run(thread: Thread, values: Values) -> Events:
            _assign(values, results, (yield from callee(thread, [values[s] for s in operands])))

        return run

    def device_op(self, op: Operation) -> tuple[Step, bool] | None:
        meaning = self.executor.semantics.table.get(type(op))
        if meaning is None:
            raise op_error(op, "cannot run on this target")
        if meaning.roles is not None and self.role not in meaning.roles:
            if HOST_ROLE in (self.role, *meaning.roles):
                place = "in a kernel" if self.role == HOST_ROLE else "on the host"
                raise op_error(op, f"runs only {place}")
            return None
        handler, results = meaning.handler, self.each(op.results)
        fetch, has_data = _getter(self.each(op.operands)), self.executor.has_data

        def directly(thread: Thread, values: Values) -> Any:
            return handler(thread, op, *fetch(values))

        def without_data(thread: Thread, values: Values) -> Any:
            given = fetch(values)
            for operand in given:
                if operand is None:
                    if not meaning.takes_ranges:
                        raise Unknowable("has an operand that depends on data")
                    range_of, pairs = (
                        self.unknowns(values).range_of,
                        zip(given, op.operands, strict=True),
                    )
                    return handler(thread, op, *(range_of(v) if x is None else x for x, v in pairs))
            return handler(thread, op, *given)

        invoke = directly if has_data or meaning.takes_unknowns else without_data
        has_events = inspect.isgeneratorfunction(handler)
        if not results:
            return invoke, has_events

        def keep(thread: Thread, values: Values, returned: Any) -> None:
            if len(results) == 1:
                values[results[0]] = returned
            else:
                _assign(values, results, returned or [None] * len(results))
            if returned is None:
                values[-1][op] = thread.last_read

        def with_events(thread: Thread, values: Values) -> Events:
            keep(thread, values, (yield from invoke(thread, values)))

        def plain(thread: Thread, values: Values) -> None:
            keep(thread, values, invoke(thread, values))

        return (with_events if has_events else plain), has_events


def _enter_phase(name: str) -> Step:
    def enter(thread: Thread, _: Values) -> None:
        thread.phase = name

    return enter


def _getter(slots: Sequence[int]) -> Callable[[Values], Sequence[Any]]:
    if len(slots) > 1:
        return itemgetter(*slots)
    return itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


def _assign(values: Values, slots: Sequence[int], given: Sequence[Any]) -> None:
    for slot, value in zip(slots, given, strict=True):
        values[slot] = value

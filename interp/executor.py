"""Compiles functions to closures, once, and shares them between cores.

A value is None when it depends on data that an audit or a cost estimate does not have.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ..dialects.diagnostics import op_error
from ..dialects.host import PhaseOp
from .arithmetic import constant_value, scalar_function
from .events import Events, Thread, Unknowable, Violation, Work
from .memory import Fault

HOST_ROLE = "host"

Values = list[Any]
Step = Callable[[Thread, Values], Any]
Body = Callable[[Thread, Values], Events]
Function = Callable[[Thread, Sequence[Any]], Events]
HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])


@dataclass(frozen=True)
class Meaning:
    handler: Callable[..., Any]
    roles: Collection[str] | None
    takes_unknowns: bool


class Semantics:
    """A table from op to handler.

    A handler is called as `handler(thread, op, *operands)` and returns the op's result, or a tuple
    if there are several. It is a generator of events if the op does more than compute a value.
    """

    def __init__(self, *parts: Semantics) -> None:
        self.table: dict[type[Operation], Meaning] = {}
        for part in parts:
            self.table |= part.table

    def of(
        self, *ops: type[Operation], on: Collection[str] | None = None, unknowns: bool = False
    ) -> Callable[[HandlerT], HandlerT]:
        """Register a handler. Threads whose role is not in `on` skip the op.

        With `unknowns`, the handler accepts None for operands that depend on data.
        """

        def register(handler: HandlerT) -> HandlerT:
            self.table |= dict.fromkeys(ops, Meaning(handler, on, unknowns))
            return handler

        return register


class Executor:
    def __init__(self, module: ModuleOp, semantics: Semantics, has_data: bool) -> None:
        self.semantics = semantics
        self.has_data = has_data
        self._functions = {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}
        self._compiled: dict[tuple[str, str], Function | None] = {}

    def start(self, thread: Thread, name: str, arguments: Sequence[Any]) -> Thread:
        """Give `thread` the function `name` to run once it is launched."""
        thread.events = self.function(name, thread.role)(thread, arguments)
        return thread

    def function(self, name: str, role: str) -> Function:
        key = name, role
        if key not in self._compiled:
            found = self._functions.get(name)
            if found is None or not found.body.blocks:
                raise Fault(f"needs a function @{name}, which the module does not define")
            self._compiled[key] = None
            self._compiled[key] = _Compiler(self, role).function(found)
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
            values = constants.copy()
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
            if op is terminator or isinstance(op, PhaseOp):
                continue
            if op.dialect_name() != "arith":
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
            for thread.op, step, has_events in steps:
                if has_events:
                    yield from step(thread, values)
                else:
                    step(thread, values)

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
        body, yielded = self.region(op.body)
        if body is None and not yielded:
            return None
        bounds, initial = self.each([op.lb, op.ub, op.step]), self.each(op.iter_args)
        (index, *carried), results = self.each(op.body.block.args), self.each(op.results)

        def run(thread: Thread, values: Values) -> Events:
            start, stop, step = (values[slot] for slot in bounds)
            if start is None or stop is None or step is None:
                raise Unknowable("has bounds that depend on data")
            if step <= 0:
                raise Fault(f"needs a positive step, not {step}")
            outer = thread.iteration
            state = [values[slot] for slot in initial]
            for values[index] in range(start, stop, step):
                thread.iteration = (*outer, values[index])
                thread.scalar_ops += 1
                if carried:
                    _assign(values, carried, state)
                if body:
                    yield from body(thread, values)
                if carried:
                    state = [values[slot] for slot in yielded]
            thread.iteration = outer
            _assign(values, results, state)

        return run

    def branch(self, op: scf.IfOp) -> Body | None:
        sides = self.region(op.false_region), self.region(op.true_region)
        if not op.results and not any(body for body, _ in sides):
            return None
        condition, results = self.slot(op.cond), self.each(op.results)

        def run(thread: Thread, values: Values) -> Events:
            if (taken := values[condition]) is None:
                for body, _ in sides:
                    for event in body(thread, values) if body else ():
                        if not isinstance(event, Work | Violation):
                            raise Unknowable("synchronises under a condition that depends on data")
                        yield event
                _assign(values, results, [None] * len(results))
                return
            body, yielded = sides[bool(taken)]
            if body:
                yield from body(thread, values)
            if results:
                _assign(values, results, [values[slot] for slot in yielded])

        return run

    def call(self, op: func.CallOp) -> Body:
        callee = self.executor.function(op.callee.string_value(), self.role)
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
        handler, operands, results = meaning.handler, self.each(op.operands), self.each(op.results)
        guarded = not (self.executor.has_data or meaning.takes_unknowns)

        def invoke(thread: Thread, values: Values) -> Any:
            given = [values[slot] for slot in operands]
            if guarded:
                for operand in given:
                    if operand is None:
                        raise Unknowable("has an operand that depends on data")
            return handler(thread, op, *given)

        has_events = inspect.isgeneratorfunction(handler)
        if not results:
            return invoke, has_events

        def keep(values: Values, returned: Any) -> None:
            if len(results) == 1:
                values[results[0]] = returned
            else:
                _assign(values, results, returned or [None] * len(results))

        def with_events(thread: Thread, values: Values) -> Events:
            keep(values, (yield from invoke(thread, values)))

        def plain(thread: Thread, values: Values) -> None:
            keep(values, invoke(thread, values))

        return (with_events if has_events else plain), has_events


def _assign(values: Values, slots: Sequence[int], given: Sequence[Any]) -> None:
    for slot, value in zip(slots, given, strict=True):
        values[slot] = value

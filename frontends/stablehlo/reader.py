"""Follows a StableHLO function through its calls, and records each op as a step of a model."""

from __future__ import annotations

import re
from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import FileLineColLoc, ModuleOp, SymbolRefAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.lexer import Location

from ...dialects import host
from ...dialects.diagnostics import SortirError, location_of
from ..graph.model import Model, Results, draws, unsupported
from ..graph.nodes import Input, Origin, Tensor
from .handlers import handler_of, is_selection, title
from .ops import attribute, name_of, type_of

_MAX_CALLS = 64
_CONTROL_FLOW = ("stablehlo.while", "stablehlo.case", "stablehlo.if")
_RANDOM = re.compile(r"(?:_uniform|_threefry_[a-z_]+|threefry2x32)(?:_\d+)?")
"""The functions that JAX's generator of random numbers consists of."""
Scope = dict[SSAValue, Tensor]


def read_module(module: ModuleOp, location: Location | None = None) -> Model:
    """`location` stands for the ops that have none of their own."""
    entry = host.entry_function(module)
    location = location or location_of(entry)
    model = Model(location, [Input("", *type_of(argument)) for argument in entry.args])
    model.outputs += _Reader(module, model).call(entry, model.inputs, location)
    stated = Block(arg_types=entry.function_type.outputs).args
    if [(x.shape, x.dtype) for x in model.outputs] != [*map(type_of, stated)]:
        given = ", ".join(x.type for x in model.outputs)
        raise SortirError(f"the function gives {given}, which its type does not say", location)
    return model


class _Reader:
    def __init__(self, module: ModuleOp, model: Model) -> None:
        self.functions = {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}
        self.model = model
        self.callers: list[func.FuncOp] = []
        self.calls = 0

    def call(
        self, function: func.FuncOp, arguments: Sequence[Tensor], location: Location | None
    ) -> Sequence[Tensor]:
        origin = Origin(f"@{function.sym_name.data}", location)
        self.calls += 1
        if function in self.callers or len(self.callers) > _MAX_CALLS:
            raise origin.error(f"is recursive, or nests more than {_MAX_CALLS} calls deep")
        if self.calls > _MAX_CALLS + 100 * len(self.model.steps):
            raise origin.error("is called over and over, with no op between the calls")
        if len(function.body.blocks) != 1 or len(function.args) != len(arguments):
            raise origin.error(f"needs one block that takes {len(arguments)} arguments")
        self.callers.append(function)
        scope: Scope = dict(zip(function.args, arguments, strict=True))
        results = self.block(function.body.block, scope, location)
        self.callers.pop()
        return results

    def block(self, block: Block, scope: Scope, outer: Location | None) -> Sequence[Tensor]:
        for op in block.ops:
            location = location_of(op) if isinstance(op.location, FileLineColLoc) else outer
            origin = Origin(title(op), location)
            if not all(operand in scope for operand in op.operands):
                raise origin.error("uses a value where it is not defined")
            operands = [scope[operand] for operand in op.operands]
            if origin.op in ("func.return", "stablehlo.return"):
                return operands
            callee = self.callee(op)
            if callee and _RANDOM.fullmatch(name := callee.sym_name.data):
                types = [type_of(result) for result in op.results]
                results = self.model.add(Origin(name, location), operands, types, draws)
            elif callee:
                results = self.call(callee, operands, location)
            else:
                if origin.op in _CONTROL_FLOW:
                    operands += self.regions(op, scope, location)
                results = self.step(op, origin, operands)
            if len(results) != len(op.results):
                raise origin.error(f"has {len(op.results)} results, but gets {len(results)}")
            scope |= zip(op.results, results, strict=True)
        raise SortirError("a function must end with a return", outer)

    def callee(self, op: Operation) -> func.FuncOp | None:
        """The function that a call names, or that says what an unknown composite means."""
        symbol = attribute(op, "callee") or attribute(op, "decomposition")
        if not isinstance(symbol, SymbolRefAttr) or handler_of(op):
            return None
        return self.functions.get(symbol.string_value())

    def regions(self, op: Operation, scope: Scope, location: Location | None) -> list[Tensor]:
        """What a loop's body or a branch yields. It is read so that `extract` sees inside."""
        yielded: list[Tensor] = []
        for block in (block for region in op.regions for block in region.blocks):
            types = [type_of(argument) for argument in block.args]
            carried = self.model.add(Origin(name_of(op), location), [], types, unsupported)
            scope |= zip(block.args, carried, strict=True)
            yielded += self.block(block, scope, location)
        return yielded

    def step(self, op: Operation, origin: Origin, operands: Sequence[Tensor]) -> list[Tensor]:
        def build() -> Results:
            handler = handler_of(op)
            return handler(op, *operands) if handler else unsupported()

        types = [type_of(result) for result in op.results]
        return self.model.add(origin, operands, types, build, is_selection(op))

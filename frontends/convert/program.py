"""A graph as a function: its arguments, its results, and the first reason to refuse it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, TensorType
from xdsl.ir import Block, Region
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination
from xdsl.utils.lexer import Location

from ...dialects import host
from ...dialects.diagnostics import SortirError, location_attr
from ..graph import arithmetic
from ..graph.dtypes import BOOL, I32, DType, within
from ..graph.nodes import Graph, Input, Opaque, Tensor, ancestry, made_at
from .builder import Builder
from .layouts import Built
from .rankings import shortened
from .scalars import element_type


def convert(graph: Graph) -> ModuleOp:
    inputs = set(graph.inputs)
    nodes = ancestry(graph.outputs, inputs.__contains__)
    inner = [node for node in nodes if node not in inputs]
    _check(graph, inner)
    block = Block(arg_types=[TensorType(element_type(_outside(x)), x.shape) for x in graph.inputs])
    stand_ins = shortened(inner, graph.outputs)
    for number, (x, argument) in enumerate(zip(graph.inputs, block.args, strict=True)):
        name = x.name if isinstance(x, Input) else x.origin.op.rpartition(".")[2].lower()
        name = "_".join(re.findall(r"[A-Za-z][A-Za-z0-9]*", name))
        argument.name_hint = name or f"x{number or ''}"
        built = Built(argument, _outside(x))
        stand_ins[x] = arithmetic.cast(built, BOOL) if x.dtype == BOOL else built
    builder, end = Builder(block, stand_ins), list[Tensor]()
    for x in graph.outputs:
        with made_at(x.origin):
            end.append(arithmetic.cast(x, I32) if x.dtype == BOOL else x)
    try:
        block.add_op(results := func.ReturnOp(*map(builder.tensor, end)))
    except RecursionError:
        raise SortirError("the chain of ops is too long to import", graph.location) from None
    function = func.FuncOp("main", (block.arg_types, results.operand_types), Region(block))
    if isinstance(graph.location, Location):
        function.location = location_attr(graph.location)
    module = ModuleOp([function])
    types = [x.dtype if x.dtype.bits < 64 else I32 for x in graph.outputs]
    if any(not dtype.is_float and dtype != I32 for dtype in types):
        module.attributes[host.RESULT_TYPES] = ArrayAttr(StringAttr(x.numpy.name) for x in types)
    for cleanup in (CommonSubexpressionElimination(), DeadCodeElimination()):
        cleanup.apply(Context(), module)
    return module


def _outside(x: Tensor) -> DType:
    return I32 if x.dtype == BOOL else x.dtype


def _check(graph: Graph, nodes: Sequence[Tensor]) -> None:
    _check_types("input", graph.inputs, graph)
    if refused := [node for node in nodes if isinstance(node, Opaque)]:
        # A large constant is refused too, but the op that takes it tells the user more.
        first = next((node for node in refused if node.operands), refused[0])
        raise first.origin.error(first.cause)
    if not graph.outputs:
        raise SortirError("the program gives no tensor", graph.location)
    _check_types("result", graph.outputs, graph)


def _check_types(role: str, tensors: Sequence[Tensor], graph: Graph) -> None:
    for number, x in enumerate(tensors):
        if min(x.shape, default=1) < 1:
            cause = "shapes must be static, with no empty axis"
        elif not x.dtype.on_device:
            cause = f"no target has {x.dtype}"
        elif x.dtype.bits == 64 and not within(x.bounds, I32.range):
            cause = "its values do not fit the device's i32"
        else:
            continue
        raise SortirError(f"{role} {number} is {x.type}, but {cause}", graph.location)

"""A function of `sort` and `rows` ops as plain data, which the judge reads without xDSL.

Values are numbered. A program, like the body of an op, has the numbers of its `arguments` and
`results`, and its `ops` in order. It also lists the `name`, `shape` and `type` of all its `values`.
An op has a name such as `topk`, `rows_map` or `addf`, its `operands` and `results`, and where they
apply its `named` operands, its `settings` and a `body`. Constants are given by their bits.
"""

from __future__ import annotations

from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from . import rows
from .diagnostics import op_error
from .rows.scalars import assumes_nnan, constant_of
from .scalars import predicate
from .tables import pack
from .tensor_ops import TensorOp

Data = dict[str, Any]


def as_data(function: FuncOp) -> Data:
    numbers: dict[SSAValue, int] = {}

    def number(value: SSAValue) -> int:
        return numbers.setdefault(value, len(numbers))

    def block_data(block: Block) -> Data:
        *body, end = block.ops
        return {
            "arguments": [*map(number, block.args)],
            "ops": [*map(op_data, body)],
            "results": [*map(number, end.operands)],
        }

    def op_data(op: Operation) -> Data:
        named = op.named_operands() if isinstance(op, TensorOp) else {}
        optional = {
            "named": {name: number(operand) for name, operand in named.items()},
            "settings": _settings(op),
            "body": block_data(op.body.block) if isinstance(op, rows.RegionOp) else None,
        }
        dialect, _, name = op.name.partition(".")
        return {
            "op": f"rows_{name}" if dialect == "rows" else name,
            "operands": [*map(number, op.operands[: len(op.operands) - len(named)])],
            "results": [*map(number, op.results)],
            **{key: value for key, value in optional.items() if value},
        }

    for op in list(function.body.block.ops)[:-1]:
        if not isinstance(op, TensorOp):
            raise op_error(op, "cannot be lowered: only ops of sort and rows run on a device")
    program = block_data(function.body.block)
    return {**program, "values": [*map(_value_data, numbers)]}


def _value_data(value: SSAValue) -> Data:
    if isa(value.type, TensorType):
        shape, element = [*value.type.get_shape()], value.type.element_type
        return {"name": value.name_hint, "shape": shape, "type": str(element)}
    return {"type": str(value.type)}


def _settings(op: Operation) -> Data:
    match op:
        case rows.ConstantOp():
            return {"bits": [*op.bits.get_values()]}
        case TensorOp():
            return op.settings()
        case arith.ConstantOp():
            number = constant_of(op.result)
            assert number is not None
            return {"bits": [*pack([number], op.result.type).get_values()]}
        case arith.CmpfOp() | arith.CmpiOp():
            return {"predicate": predicate(op), "nnan": assumes_nnan(op)}
        case _:
            return {"nnan": True} if assumes_nnan(op) else {}

from __future__ import annotations

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import dce

from ..dialects import rows, sort
from ..dialects.tensor_ops import shape_of


@dataclass(frozen=True)
class SortNormalizeAxisPass(ModulePass):
    """Bring every op to rank 2 and the last axis, between reshapes and transposes."""

    name = "sort-normalize-axis"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in list(op.walk()):
            if isinstance(each, rows.SelectionOp) or not isinstance(each, sort.PlannedOp):
                continue
            if (len(each.shape), each.axis) != (2, 1):
                _Normalizer(each).rewrite()
        dce(op)


class _Normalizer:
    """Sees a tensor as `outer × width × inner`, and the op's rows as `outer · inner` of them."""

    def __init__(self, op: sort.PlannedOp) -> None:
        self.op = op
        self.outer = math.prod(op.shape[: op.axis])
        self.inner = math.prod(op.shape[op.axis + 1 :])

    def rewrite(self) -> None:
        op = self.op
        settings = {name: value for name, value in op.settings().items() if name != "dim"}
        operands = [self.to_rows(operand) for operand in op.required_operands()]
        named = {
            name: operand if name == "bias" else self.to_rows(operand)
            for name, operand in op.named_operands().items()
        }
        normal = type(op).of(*operands, **named, **settings)
        normal.plan = op.plan
        self.insert(normal)
        for old, new in zip(op.results, normal.results, strict=True):
            new.name_hint = old.name_hint
        Rewriter.replace_op(op, [], list(map(self.from_rows, normal.results, op.results)))

    def to_rows(self, value: SSAValue) -> SSAValue:
        if not self.has_axis(value):
            return self.reshape(value, self.outer)
        width = self.op.width
        return self.reshape(self.swap(value, width, self.inner), self.outer * self.inner, width)

    def from_rows(self, value: SSAValue, original: SSAValue) -> SSAValue:
        shape = shape_of(original)
        if self.has_axis(original):
            value = self.swap(value, self.inner, shape[self.op.axis])
        return self.reshape(value, *shape)

    def has_axis(self, value: SSAValue) -> bool:
        return len(shape_of(value)) == len(self.op.shape)

    def swap(self, value: SSAValue, height: int, columns: int) -> SSAValue:
        if height == 1 or columns == 1:
            return value
        return self.insert(sort.TransposeOp.of(self.reshape(value, self.outer, height, columns)))

    def reshape(self, value: SSAValue, *shape: int) -> SSAValue:
        while isinstance(value.owner, sort.ReshapeOp):
            value = value.owner.input
        if shape_of(value) == shape:
            return value
        return self.insert(sort.ReshapeOp.to(value, shape))

    def insert(self, new: Operation) -> SSAValue:
        new.location = self.op.location
        Rewriter.insert_op(new, InsertPoint.before(self.op))
        return new.results[0]

"""Joining maps, and storing the masks that are left between them as numbers."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, TensorType, f32, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.utils.hints import isa

from ..dialects import rows
from ..dialects.tensor_ops import element_of, shape_of
from .builder import RowsBuilder
from .patterns import apply_patterns

_CONVERSIONS = (arith.ExtFOp, arith.SIToFPOp, arith.FPToSIOp, arith.BitcastOp)


@dataclass(frozen=True)
class RowsFuseMapsPass(ModulePass):
    """Inline a map into the maps that use it, where that repeats no work that matters.

    A map is inlined if it has the shape of its one user. A fill is always inlined, and so is a
    lone comparison or conversion of the same shape, which costs less than keeping its result.
    Tensors of i1 that remain then become f32, holding 0 or 1, so that no target stores masks.
    """

    name = "rows-fuse-maps"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        cse(op)
        apply_patterns(op, InlineProducers())
        _store_masks_as_numbers(op)
        cse(op)
        apply_patterns(op, InlineProducers())


def _is_worth_inlining(producer: Operation | Block, user: rows.MapOp) -> bool:
    if not isinstance(producer, rows.MapOp):
        return False
    work = [op for op in producer.steps if not isinstance(op, arith.ConstantOp)]
    if not work:
        return True
    if rows.extent_of(producer.result) != rows.extent_of(user.result):
        return False
    if len(work) == 1 and isinstance(work[0], (arith.CmpfOp, arith.CmpiOp, *_CONVERSIONS)):
        return True
    is_only_user = all(use.operation is user for use in producer.result.uses)
    return is_only_user and producer.parent is user.parent


class InlineProducers(RewritePattern):
    """Also drops the operands that a map repeats or ignores, and a map that changes nothing."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: rows.MapOp, rewriter: PatternRewriter) -> None:
        (result,), pairs = op.yielded, list(zip(op.arguments, op.inputs, strict=True))
        for argument, operand in pairs:
            if result is argument and operand.type == op.result.type:
                return rewriter.replace(op, [], [operand])
        used = {operand for argument, operand in pairs if argument.first_use}
        if len(used) == len(pairs) and not any(_is_worth_inlining(x.owner, op) for x in used):
            return None
        body, operands = Block(), list[SSAValue]()
        elements: dict[SSAValue, SSAValue] = {}

        def element(tensor: SSAValue) -> SSAValue:
            if tensor not in elements:
                if tensor in used and _is_worth_inlining(producer := tensor.owner, op):
                    assert isinstance(producer, rows.MapOp)
                    elements[tensor] = inline(producer)
                else:
                    operands.append(tensor)
                    elements[tensor] = body.insert_arg(element_of(tensor), len(body.args))
                elements[tensor].name_hint = elements[tensor].name_hint or tensor.name_hint
            return elements[tensor]

        def inline(source: rows.MapOp) -> SSAValue:
            bound = zip(source.arguments, source.inputs, strict=True)
            values = {argument: element(x) for argument, x in bound if argument.first_use}
            body.add_ops([step.clone(values) for step in source.steps])
            return values[source.yielded[0]]

        body.add_op(rows.YieldOp(inline(op)))
        fused = rows.MapOp.over(operands, body, shape_of(op.result))
        fused.location, fused.attributes = op.location, dict(op.attributes)
        return rewriter.replace(op, fused)


def _store_masks_as_numbers(module: ModuleOp) -> None:
    def is_mask(value: SSAValue) -> bool:
        return isa(value.type, TensorType) and element_of(value) == i1

    def widen(value: SSAValue) -> None:
        Rewriter.replace_value_with_new_type(value, TensorType(f32, shape_of(value)))

    for op in list(module.walk()):
        if isinstance(op, rows.MapOp):
            for argument, operand in zip(list(op.arguments), op.inputs, strict=True):
                if argument.type == i1 and element_of(operand) == f32:
                    b = RowsBuilder(Builder(InsertPoint.at_start(op.body.block)), op.location, True)
                    uses = list(argument.uses)
                    mask = b.wrap(Rewriter.replace_value_with_new_type(argument, f32)) > 0.0
                    for use in uses:
                        use.operation.operands[use.index] = mask.ssa
            if is_mask(op.result):
                end = op.body.block.last_op
                assert end
                b = RowsBuilder(Builder(InsertPoint.before(end)), op.location)
                end.operands[0] = b.wrap(end.operands[0]).to(f32).ssa
        elif isinstance(op, rows.RegionOp):
            for argument in filter(is_mask, list(op.arguments)):
                widen(argument)
        for result in filter(is_mask, list(op.results)):
            widen(result)

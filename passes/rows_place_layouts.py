"""Removing the reshapes and transposes that a device need not do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ..dialects import rows, sort
from ..dialects.tensor_ops import shape_of
from .builder import RowsBuilder, Value
from .patterns import Expansion, apply_patterns


@dataclass(frozen=True)
class RowsPlaceLayoutsPass(ModulePass):
    """Join reshapes, cancel transposes, and drop those that move nothing.

    With `across_rows`, for a target that can select along a middle axis, a selection that stands
    alone between transposes reads and writes the tensors as they lie.
    """

    name = "rows-place-layouts"

    across_rows: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, JoinReshapes(), CancelTransposes())
        if self.across_rows:
            apply_patterns(op, JoinReshapes(), CancelTransposes(), SelectInPlace())


class JoinReshapes(Expansion[sort.ReshapeOp]):
    matches = sort.ReshapeOp

    def expand(self, op: sort.ReshapeOp, b: RowsBuilder) -> Sequence[Value] | None:
        shape, source = shape_of(op.result), op.input.owner
        if isinstance(source, sort.ReshapeOp):
            return [b.wrap(source.input).reshape(*shape)]
        return [b.wrap(op.input)] if shape == op.shape else None


class CancelTransposes(Expansion[sort.TransposeOp]):
    matches = sort.TransposeOp

    def expand(self, op: sort.TransposeOp, b: RowsBuilder) -> Sequence[Value] | None:
        if isinstance(source := op.input.owner, sort.TransposeOp):
            return [b.wrap(source.input)]
        return [b.wrap(op.input).reshape(*shape_of(op.result))] if 1 in op.shape[1:] else None


class SelectInPlace(Expansion[rows.SelectionOp]):
    matches = rows.SelectionOp

    def expand(self, op: rows.SelectionOp, b: RowsBuilder) -> Sequence[Value] | None:
        turned = _source(op.input)
        users = (use.operation for result in op.results for use in result.uses)
        if (
            not isinstance(turned, sort.TransposeOp)
            or (len(op.shape), turned.shape[1]) != (2, op.width)
            or op.named_operands()
            or any(isinstance(user, rows.RowsOp | rows.SelectionOp) for user in users)
        ):
            return None
        new = b.add(type(op).of(turned.input, **op.settings()))
        new.plan, new.attributes = op.plan, dict(op.attributes)
        results: Sequence[SSAValue] = new.results
        if isinstance(op, rows.SelectOp):
            results = [b.add(sort.TransposeOp.of(result)).result for result in results]
        return [
            b.wrap(x).reshape(*shape_of(old)) for x, old in zip(results, op.results, strict=True)
        ]


def _source(value: SSAValue) -> Operation | None:
    """The op that made a tensor, but for a reshape."""
    value = value.owner.input if isinstance(value.owner, sort.ReshapeOp) else value
    return value.owner if isinstance(value.owner, Operation) else None

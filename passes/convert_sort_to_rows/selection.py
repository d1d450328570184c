"""Top-k, sort, argmax and argmin, which are selections as they stand."""

from __future__ import annotations

from collections.abc import Sequence

from ...dialects import rows, sort
from ...dialects.diagnostics import op_error
from ...dialects.tensor_ops import Setting
from ..builder import RowsBuilder, Value
from .base import SortToRows


def _settings(op: sort.PlannedOp) -> dict[str, Setting]:
    if op.settings().get("total_order"):
        raise op_error(op, "has total_order; run sort-expand-total-order first")
    return {name: x for name, x in op.settings().items() if name not in ("dim", "total_order")}


class TopKPattern(SortToRows[sort.TopKOp]):
    matches = sort.TopKOp

    def build(self, op: sort.TopKOp, x: Value, b: RowsBuilder) -> Sequence[Value]:
        lengths, ids = (op.named_operands().get(name) for name in ("lengths", "ids"))
        values, indices = x.ranked(lengths=lengths, **_settings(op))
        if ids is None:
            return values, indices
        picked = b.wrap(ids).gather(indices)
        return values, picked if lengths is None else (indices < 0).select(-1, picked)


class SortPattern(SortToRows[sort.SortOp]):
    matches = sort.SortOp

    def build(self, op: sort.SortOp, x: Value, b: RowsBuilder) -> Sequence[Value]:
        settings = _settings(op)
        return x.ranked(largest=settings.pop("descending"), **settings)


class ArgExtremePattern(SortToRows[sort.ArgExtremeOp]):
    matches = sort.ArgExtremeOp

    def build(self, op: sort.ArgExtremeOp, x: Value, b: RowsBuilder) -> Sequence[Value]:
        kind = rows.ArgMaxOp if isinstance(op, sort.ArgMaxOp) else rows.ArgMinOp
        return [b.wrap(b.add(kind.of(x.ssa, **_settings(op))).index)]

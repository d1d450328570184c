"""What every pattern from `sort` to `rows` does besides building its expression."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from ...dialects import rows, sort
from ...dialects.diagnostics import op_error
from ..builder import RowsBuilder, Value
from ..patterns import Expansion

SortOpT = TypeVar("SortOpT", bound=sort.TensorOp)


class SortToRows(Expansion[SortOpT], Generic[SortOpT]):
    """Builds an op from its input `x`, and hands its plan and description to the new ops."""

    @abstractmethod
    def build(self, op: SortOpT, x: Value, b: RowsBuilder) -> Sequence[Value]: ...

    def expand(self, op: SortOpT, b: RowsBuilder) -> Sequence[Value] | None:
        if isinstance(op, sort.PlannedOp) and (len(op.shape), op.axis) != (2, 1):
            raise op_error(
                op, "must have rank 2 and work on the last axis; run sort-normalize-axis"
            )
        previous, x = op.prev_op, b.wrap(op.operands[0])
        results = self.build(op, x, b)
        built: list[Operation] = []
        while (earlier := (built[-1] if built else op).prev_op) not in (previous, None):
            assert earlier
            built.append(earlier)
        selection = next((x for x in reversed(built) if isinstance(x, rows.SelectionOp)), None)
        if selection and "plan" in op.properties:
            selection.properties["plan"] = op.properties["plan"]
        origin = op.attributes.get(rows.ORIGIN) or StringAttr(op.describe())
        (selection or built[0]).attributes[rows.ORIGIN] = origin
        if self._promise_is_unchecked(op, selection):
            b.add(rows.AssumeNNaNOp.create(operands=[x.ssa]))
        return results

    @staticmethod
    def _promise_is_unchecked(op: SortOpT, selection: rows.SelectionOp | None) -> bool:
        """A selection checks `nnan` on its own input. Other tensors in memory need an op for it."""
        x = op.operands[0]
        in_memory = not isinstance(x.owner, rows.RowsOp)
        promised = bool(op.settings().get("nnan"))
        return promised and in_memory and not (selection and selection.input is x)

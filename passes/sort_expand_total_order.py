from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f32, i32
from xdsl.passes import ModulePass

from ..dialects import sort
from ..dialects.elements import F32, FORMATS
from .builder import RowsBuilder, Value
from .patterns import Expansion, apply_patterns


@dataclass(frozen=True)
class SortExpandTotalOrderPass(ModulePass):
    """Rank by integer keys where an op asks for `total_order`, and gather the values afterwards.

    A float's bits order it once those of a negative number are inverted. A 16-bit float still takes
    one selection. An f32 has no pattern to spare for −0 and −NaN, so it takes those of a whole i32.
    The ops must be on matrices already, as `sort-normalize-axis` leaves them.
    """

    name = "sort-expand-total-order"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, RankByBits())


class RankByBits(Expansion[sort.TopKOp | sort.SortOp]):
    matches = (sort.TopKOp, sort.SortOp)

    def expand(self, op: sort.TopKOp | sort.SortOp, b: RowsBuilder) -> Sequence[Value] | None:
        if not op.setting("total_order") or (len(op.shape), op.axis) != (2, 1):
            return None
        x, settings = b.wrap(op.input), op.settings() | {"total_order": False, "nnan": False}
        bits, sign = x.to(f32).bitcast(), F32.sign
        is_negative = (bits >> 31).to(f32) > 0.0
        if spare := F32.fraction_bits - FORMATS[op.element].fraction_bits:
            keys = is_negative.select(~bits, bits ^ sign) >> spare
            settings["key_bits"] = F32.bits - spare
        else:
            keys = bits ^ is_negative.select(sign - 1, 0, i32)
        ranked = b.add(type(op).of(keys.named("keys").ssa, **settings))
        ranked.plan, ranked.attributes = op.plan, dict(op.attributes)
        indices = b.wrap(ranked.indices)
        return x.gather(indices), indices

"""Each op of the `sort` dialect, written once as a pattern into `rows`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..patterns import apply_patterns
from .routing import DispatchPattern, ExpertWeightPattern, RoutePattern
from .sampling import SamplePattern
from .selection import ArgExtremePattern, SortPattern, TopKPattern

PATTERNS = (
    TopKPattern(),
    SortPattern(),
    ArgExtremePattern(),
    RoutePattern(),
    ExpertWeightPattern(),
    DispatchPattern(),
    SamplePattern(),
)


@dataclass(frozen=True)
class ConvertSortToRowsPass(ModulePass):
    """Rewrite every op of `sort`, but reshapes and transposes, as selections and row-wise ops.

    The ops must have rank 2 and work on the last axis, as `sort-normalize-axis` leaves them. An
    op's plan moves to its first selection.
    """

    name = "convert-sort-to-rows"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, *PATTERNS)

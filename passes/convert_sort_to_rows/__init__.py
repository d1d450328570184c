"""Each op of the `sort` dialect, written once as a pattern into `rows`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..patterns import apply_patterns
from .routing import DispatchPattern, ExpertWeightPattern, RoutePattern
from .sampling import SamplePattern, SearchPattern
from .selection import ArgExtremePattern, SortPattern, TopKPattern

PATTERNS = (
    TopKPattern(),
    SortPattern(),
    ArgExtremePattern(),
    RoutePattern(),
    ExpertWeightPattern(),
)


@dataclass(frozen=True)
class ConvertSortToRowsPass(ModulePass):
    """Rewrite every op of `sort`, but reshapes and transposes, as selections and row-wise ops.

    The ops must have rank 2 and work on the last axis, as `sort-normalize-axis` leaves them. An
    op's plan moves to its first selection.

    A sample without k scans its whole rows, and finds the threshold of p one bit in each pass. With
    `few_passes`, it draws a block of a long row and scans only that, and finds two bits in a pass.
    From `blocks_from` logits on, a sample without p draws a block too. With `searches`, it draws
    from many logits by a `rows.search`. Without, any such op becomes a scan.

    For a target with a counting sort, a `sort.dispatch` that has no plan stays as it is, up to
    `counted_ids` ids and `counted_experts` experts.

    The pipelines set these options for their targets. They are tuning, and not public.
    """

    name = "convert-sort-to-rows"

    few_passes: bool = False
    counted_ids: int = 0
    counted_experts: int = 0
    blocks_from: int | None = None
    searches: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        dispatch = DispatchPattern(self.counted_ids, self.counted_experts)
        sample = SamplePattern(self.few_passes, self.blocks_from, self.searches)
        scans = [] if self.searches else [SearchPattern()]
        apply_patterns(op, *PATTERNS, dispatch, sample, *scans)

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ..dialects import sort


@dataclass(frozen=True)
class SortDropUnusedPass(ModulePass):
    """Erase ops whose results are unused, and drop `stable` where the indices are.

    Tied values are equal, so only the indices can show which of them came first.
    """

    name = "sort-drop-unused"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in list(op.walk(reverse=True)):
            if not isinstance(each, sort.TensorOp):
                continue
            if all(result.first_use is None for result in each.results):
                Rewriter.erase_op(each)
            elif isinstance(each, sort.TopKOp | sort.SortOp) and each.indices.first_use is None:
                each.properties.pop("stable", None)

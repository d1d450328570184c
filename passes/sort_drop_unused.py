from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms.dead_code_elimination import dce

from ..dialects import sort
from ..dialects.tensor_ops import to_attribute


@dataclass(frozen=True)
class SortDropUnusedPass(ModulePass):
    """Erase ops whose results are unused, and drop `stable` where the indices are.

    Tied values are equal, so only the indices can show which of them came first.
    """

    name = "sort-drop-unused"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        dce(op)
        for each in op.walk():
            if isinstance(each, sort.TopKOp | sort.SortOp) and each.indices.first_use is None:
                each.stable = to_attribute(False)

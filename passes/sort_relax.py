from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import sort
from ..dialects.elements import FORMATS
from ..dialects.tensor_ops import to_attribute

NEEDS_TIES = "sort.needs_ties"
"""Marks a stable selection whose ties later ops rely on, as in a sort by several keys."""


@dataclass(frozen=True)
class SortRelaxPass(ModulePass):
    """Give up guarantees that a program's author does not need, to make its selections cheaper.

    `nnan` promises that no key is NaN, and drops `total_order`, so that −0 ties with +0. `unstable`
    lets any index win a tie, except on an op with the attribute `sort.needs_ties`.
    """

    name = "sort-relax"

    nnan: bool = False
    unstable: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in op.walk():
            if not isinstance(each, sort.PlannedOp):
                continue
            changes = (
                {"stable": False} if self.unstable and NEEDS_TIES not in each.attributes else {}
            )
            if self.nnan and each.element in FORMATS:
                changes |= {"nnan": True, "total_order": False}
            for name in changes.keys() & each.SETTINGS.keys():
                each.properties[name] = to_attribute(changes[name])

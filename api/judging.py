"""Comparing a kernel's results with the reference for the module that it was compiled from."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from ..dialects import host
from ..interp.contract import Verdict, judge
from ..interp.memory import Array
from ..passes.sort_fold_slice import SortFoldSlicePass
from . import registry


def judge_run(
    module: ModuleOp, target: str, inputs: Sequence[Array], outputs: Sequence[Array]
) -> Verdict:
    module = module.clone()
    SortFoldSlicePass().apply(registry.new_context(), module)
    entry = host.entry_function(module)
    verdict = judge(entry, inputs, outputs)
    if verdict.mismatch and not registry.family_of(target).machine_of(target).KEEPS_SUBNORMALS:
        return judge(entry, inputs, outputs, subnormals=False)
    return verdict

"""Comparing a kernel's results with the reference for the module that it was compiled from."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from ..dialects import host
from ..interp.contract import Verdict, judge
from ..interp.memory import Array
from ..passes import SortFoldSlicePass
from . import registry
from .families import load


def judge_run(
    module: ModuleOp, target: str, inputs: Sequence[Array], outputs: Sequence[Array]
) -> Verdict:
    module = module.clone()
    SortFoldSlicePass().apply(registry.new_context(), module)
    subnormals = load(registry.family_of(target).machine).KEEPS_SUBNORMALS
    return judge(host.entry_function(module), inputs, outputs, subnormals)

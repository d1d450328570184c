"""Comparing a kernel's results with the program that it was compiled from."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from ..dialects import host
from ..dialects.programs import Data, as_data
from ..interp.judge.contract import Progress, Verdict, judge
from ..interp.memory import Array
from ..passes.sort_fold_slice import SortFoldSlicePass
from . import registry


def program_of(module: ModuleOp) -> Data:
    """The entry function of a high-level module, as the judge reads it."""
    module = module.clone()
    SortFoldSlicePass().apply(registry.new_context(), module)
    return as_data(host.entry_function(module))


def judge_run(
    module: ModuleOp,
    target: str,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    progress: Progress | None = None,
) -> Verdict:
    program = program_of(module)
    verdict = judge(program, inputs, outputs, progress=progress)
    if verdict.mismatch and not registry.family_of(target).machine_of(target).KEEPS_SUBNORMALS:
        flushed = judge(program, inputs, outputs, subnormals=False, progress=progress)
        return verdict if flushed.mismatch else flushed
    return verdict

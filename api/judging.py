"""Comparing a kernel's results with the program that it was compiled from."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from ..dialects import host
from ..dialects.diagnostics import SortirError, location_of
from ..dialects.programs import Data, as_data
from ..interp.judge.contract import Progress, Verdict, judge
from ..interp.memory import Array
from ..lowering.pipeline import is_high_level
from ..passes.sort_fold_slice import SortFoldSlicePass
from . import registry


def program_of(module: ModuleOp) -> Data:
    """The entry function of a high-level module, as the judge reads it."""
    module = module.clone()
    SortFoldSlicePass().apply(registry.new_context(), module)
    return as_data(host.entry_function(module))


def record_source(module: ModuleOp, source: ModuleOp) -> None:
    """Make the high-level `source` the program that `module` is judged by."""
    entry, wanted = host.entry_function(module), host.entry_function(source)
    if not is_high_level(wanted):
        raise SortirError("a kernel can be judged only against high-level IR", location_of(wanted))
    signature = str(entry.function_type).replace("memref<", "tensor<")
    if signature != str(wanted.function_type):
        raise SortirError(
            f"this program is {wanted.function_type}, but the kernel is {signature}",
            location_of(wanted),
        )
    for old in [op for op in module.ops if isinstance(op, host.SourceOp)]:
        module.body.block.erase_op(old)
    module.body.block.add_op(host.SourceOp(program_of(source)))


def judge_run(
    module: ModuleOp,
    target: str,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    progress: Progress | None = None,
) -> Verdict:
    program = program_of(module)
    outputs = [x.astype("int32") if x.dtype == "uint32" else x for x in outputs]
    verdict = judge(program, inputs, outputs, progress=progress)
    if verdict.mismatch and not registry.family_of(target).machine_of(target).KEEPS_SUBNORMALS:
        flushed = judge(program, inputs, outputs, subnormals=False, progress=progress)
        return verdict if flushed.mismatch else flushed
    return verdict

"""Comparing a kernel's results with the program that it was compiled from."""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from contextlib import contextmanager

from xdsl.dialects.builtin import ModuleOp

from ..dialects import host
from ..dialects.diagnostics import SortirError, location_of, op_error
from ..dialects.programs import Data, as_data
from ..dialects.sort import MAX_ELEMENTS
from ..interp.judge.contract import Progress, Verdict, judge
from ..interp.judge.drawing import KINDS, draw, opaque
from ..interp.memory import Array
from ..lowering.pipeline import is_high_level
from ..passes.sort_fold_slice import SortFoldSlicePass
from . import registry
from .arrays import element_name, input_signatures, spell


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
    program = program_of(source)
    for old in [op for op in module.ops if isinstance(op, host.SourceOp)]:
        module.body.block.erase_op(old)
    module.body.block.add_op(host.SourceOp(program))


def judge_run(
    module: ModuleOp,
    target: str,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    progress: Progress | None = None,
) -> Verdict:
    """Judge by the module itself if it is high-level, and else by the source that it records."""
    entry = host.entry_function(module)
    if is_high_level(entry):
        return _judge(program_of(module), target, inputs, outputs, progress)
    with _recorded(module) as program:
        if program is None:
            cause = "this IR does not record what it computes; give its source as `against`"
            raise SortirError(cause, location_of(entry))
        return _judge(program, target, inputs, outputs, progress)


def drawn_inputs(module: ModuleOp, seed: int, kind: str) -> list[Array]:
    """Inputs for a lowered module, by their roles in its source if it records one."""
    if kind not in KINDS:
        raise SortirError(f"the data must be one of {', '.join(KINDS)}, not {kind!r}")
    wanted = input_signatures(entry := host.entry_function(module))
    for shape, dtype in wanted:
        if math.prod(shape) > MAX_ELEMENTS or min(shape, default=1) < 1:
            raise op_error(entry, f"takes {spell(shape, dtype)}, not 1 to 2^28 elements")
    tensors = [{"shape": shape, "type": element_name(dtype)} for shape, dtype in wanted]
    with _recorded(module) as program:
        drawn = draw(program or opaque(tensors), seed, kind)
    return [x.astype(dtype, copy=False) for x, (_, dtype) in zip(drawn, wanted, strict=True)]


@contextmanager
def _recorded(module: ModuleOp) -> Generator[Data | None]:
    """The recorded source. It is text that a user can edit or outdate, and so may make no sense."""
    op = next((op for op in module.ops if isinstance(op, host.SourceOp)), None)
    if op is None:
        yield None
        return
    remedy = "delete it, or give the right source with --against"
    try:
        program, signature = op.program, host.entry_function(module).function_type
        tensors = [program["values"][x] for x in (*program["arguments"], *program["results"])]
        recorded = [f"memref<{'x'.join(map(str, [*x['shape'], x['type']]))}>" for x in tensors]
        if recorded != [*map(str, (*signature.inputs, *signature.outputs))]:
            raise op_error(op, f"records a program with other inputs or results; {remedy}")
        yield program
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError) as error:
        raise op_error(op, f"cannot be followed ({error!r}); {remedy}") from error


def _judge(
    program: Data,
    target: str,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    progress: Progress | None,
) -> Verdict:
    outputs = [x.astype("int32") if x.dtype == "uint32" else x for x in outputs]
    keeps = registry.family_of(target).machine_of(target).KEEPS_SUBNORMALS
    return judge(program, inputs, outputs, subnormals=keeps, progress=progress)

"""The passes that every target has: plan, convert, and the pipeline around them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    TensorType,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.utils.hints import isa

from ..dialects import host, sort
from ..dialects.diagnostics import SortirError, location_of, op_error
from ..dialects.source import require_gone
from ..passes import NORMALIZE
from .host import HostBuilder
from .planning import Backend, Choice, Problem, Unsupported, choose


@dataclass(frozen=True)
class TargetPass(ModulePass):
    """A pass of one family. Without `target` it takes the module's, or else the family's first."""

    backend: ClassVar[Backend]

    target: str = ""

    def resolve_target(self, module: ModuleOp) -> str:
        named, known = host.target_of(module), self.backend.targets
        target = self.target or named or self.backend.default_target(module)
        if target not in known:
            problem = f"{self.name} has no target '{target}', only {', '.join(known)}"
        elif named not in (None, target):
            problem = f"this module is for {named}, not {target}"
        else:
            return target
        raise SortirError(problem, location_of(module.body.block.first_op))


@dataclass(frozen=True)
class PlanPass(TargetPass):
    """Put the cheapest legal plan on each op, keeping what its `plan` already says."""

    strategy: str = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = self.resolve_target(op)
        for each in op.walk():
            if isinstance(each, sort.PlannedOp):
                each.plan = choose(self.backend.of(target), each, target, self.strategy).attribute()
        op.attributes[host.TARGET] = StringAttr(target)


@dataclass(frozen=True)
class ConvertPass(TargetPass):
    """Build what each op's plan says: a host function of launches, and the kernels."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = self.resolve_target(op)
        entry = host.entry_function(op)
        if not is_high_level(entry):
            return
        lowered = _Conversion(self.backend.of(target), target, entry).run()
        op.body.block.insert_ops_before(lowered, entry)
        op.body.block.erase_op(entry)
        op.attributes[host.TARGET] = StringAttr(target)
        op.attributes[host.FORMAT] = IntegerAttr(host.FORMAT_VERSION, i32)
        require_gone(op, "sort", f"{self.name}, which lowers the entry function alone")


@dataclass(frozen=True)
class PipelinePass(TargetPass):
    """Normalise, then run the target's stages."""

    strategy: str = "auto"

    def stages(self, target: str) -> Sequence[ModulePass]:
        raise NotImplementedError

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for stage in (*NORMALIZE, *self.stages(self.resolve_target(op))):
            stage.apply(ctx, op)


def is_high_level(function: func.FuncOp) -> bool:
    """Whether a function works on tensors, as opposed to device buffers."""
    signature = function.function_type
    return any(isa(type, TensorType[Attribute]) for type in (*signature.inputs, *signature.outputs))


class _Conversion:
    def __init__(self, backend: Backend, target: str, entry: func.FuncOp) -> None:
        self.backend, self.target, self.entry = backend, target, entry
        parameters = [(arg.name_hint or "x", self.buffer_type(arg)) for arg in entry.args]
        self.host = HostBuilder(entry.sym_name.data, parameters, target)
        self.buffers: dict[SSAValue, SSAValue] = dict(
            zip(entry.args, self.host.arguments, strict=True)
        )
        self.plans: list[StringAttr] = []

    def buffer_type(self, value: SSAValue) -> Attribute:
        type = value.type
        elements = (i32, *(each.type for each in self.backend.formats))
        if (
            isa(type, TensorType[Attribute])
            and min(type.get_shape(), default=1) > 0
            and type.element_type in elements
        ):
            return MemRefType(type.element_type, type.get_shape())
        raise op_error(self.entry, f"has an argument of {type}, which {self.target} cannot hold")

    def run(self) -> list[func.FuncOp]:
        *body, end = self.entry.body.block.ops
        for op in body:
            try:
                results = self.convert(op)
            except Unsupported as cause:
                raise op_error(op, f"cannot be built for {self.target}: {cause}") from None
            pairs = zip(op.results, results, strict=True)
            self.buffers |= {result: buffer for result, buffer in pairs if buffer}
            self.locate(op)
        function = self.host.finish(*(self.buffers[value] for value in end.operands))
        function.attributes[host.PLANS] = ArrayAttr(self.plans)
        function.location = self.entry.location
        return [function, *self.host.kernels]

    def convert(self, op: Operation) -> Sequence[SSAValue | None]:
        if not isinstance(op, sort.TensorOp):
            raise op_error(op, "cannot be lowered: only ops of the sort dialect run on a device")
        operands = [self.buffers[operand] for operand in op.operands]
        if isinstance(op, sort.PlannedOp):
            choice = choose(self.backend, op, self.target, "auto")
            problem = Problem.of(op, self.target)
            self.plans.append(StringAttr(describe(op, choice)))
            if problem.nnan:
                self.host.add(host.AssumeNNaNOp(operands[0]))
            return choice.strategy.build(self.host, problem, choice.plan, operands)
        if isinstance(op, sort.ReshapeOp):
            shape = sort.tensor_type(op.result).get_shape()
            return [self.backend.reshape(self.host, operands[0], shape)]
        return [self.backend.transpose(self.host, operands[0])]

    def locate(self, source: Operation) -> None:
        """What was just built reports its errors at the op that it came from."""
        fresh = [op for op in self.host.block.ops if not isinstance(op.location, FileLineColLoc)]
        for op in (*fresh, *self.host.kernels):
            if not isinstance(op.location, FileLineColLoc):
                op.location = source.location


def describe(op: sort.PlannedOp, choice: Choice) -> str:
    """For example `topk 8x999xf32 k=5: stream cores=8`."""

    def spell(entries: dict[str, sort.Setting]) -> list[str]:
        return [key if x is True else f"{key}={str(x).lower()}" for key, x in entries.items()]

    shape = "x".join(map(str, (*op.shape, op.element)))
    settings = {name: x for name, x in op.settings().items() if x != op.SETTINGS[name]}
    plan = choice.entries()
    what = " ".join([op.name.removeprefix("sort."), shape, *spell(settings)])
    return " ".join([f"{what}:", str(plan.pop("strategy")), *spell(plan)])

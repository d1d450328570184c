"""The passes that every target has: plan, convert, and the pipeline around them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import (
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    TensorType,
    i32,
)
from xdsl.passes import ModulePass
from xdsl.utils.hints import isa

from ..dialects import host, rows, sort
from ..dialects.diagnostics import SortirError, location_of
from ..dialects.parts import Part, parse_grid
from ..dialects.tensor_ops import to_dictionary
from ..passes import NORMALIZE, PREPARE, KeepEntryPass, RecordSourcePass, to_fused_rows
from ..passes.convert_sort_to_rows import ConvertSortToRowsPass
from .conversion import Conversion, check_signature
from .planner import Survey, choose, origin_of, survey, takes_lengths
from .planning import Backend, Unsupported


@dataclass(frozen=True)
class TargetPass(ModulePass):
    """A pass of one family. Without `target` it takes the module's, or else the family's first.

    `grid`, such as `"8x7"`, and `cores` describe a smaller part. They too default to the module's.
    """

    backend: ClassVar[Backend]

    target: str = ""
    grid: str = field(default="", kw_only=True)
    cores: int | None = field(default=None, kw_only=True)

    def resolve_part(self, module: ModuleOp) -> Part:
        named, known = host.target_of(module), self.backend.targets
        target = self.target or named or self.backend.default_target(module)
        where = location_of(module.body.block.first_op)
        if target not in known:
            raise SortirError(
                f"{self.name} has no target '{target}', only {', '.join(known)}", where
            )
        if named not in (None, target):
            raise SortirError(f"this module is for {named}, not {target}", where)
        if self.cores is not None and self.cores < 1:
            raise SortirError(f"a part needs at least 1 core, not {self.cores}", where)
        recorded = Part.of(module, target)
        grid = parse_grid(self.grid) if self.grid else recorded.grid
        part = Part(target, grid, self.cores or recorded.cores)
        is_fixed = recorded != Part(target) or not is_high_level(module)
        if part != recorded and is_fixed:
            raise SortirError(f"this module is for {recorded}, not {part}", where)
        try:
            self.backend.of(target).check_part(part)
        except Unsupported as cause:
            raise SortirError(f"cannot compile for {part}: {cause}", where) from None
        return part

    def check_signature(self, module: ModuleOp, part: Part) -> None:
        check_signature(self.backend.of(part.target), part, host.entry_function(module))

    def to_rows(self, part: Part, strategy: str = "auto") -> Sequence[ModulePass]:
        backend = self.backend.of(part.target)
        ids, experts = backend.counting_sort_limits(part) if strategy == "auto" else (0, 0)
        return to_fused_rows(
            tuple(backend.native_integers),
            backend.across_rows,
            backend.native_rank,
            keeps_lengths=lambda op: takes_lengths(backend, op, part, strategy),
            convert=ConvertSortToRowsPass(
                few_passes=backend.few_passes,
                blocks_from=backend.blocks_from,
                searches=backend.searches,
                counted_ids=ids,
                counted_experts=experts,
            ),
        )


@dataclass(frozen=True)
class PlanPass(TargetPass):
    """Put the cheapest legal plan on each op, keeping what its `plan` already says."""

    strategy: str = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        part = self.resolve_part(op)
        if _sort_ops(op):
            self._plan_sort_ops(ctx, op, part)
        else:
            self._plan_selections(op, part)
        part.record(op)

    def _plan_selections(self, module: ModuleOp, part: Part) -> None:
        for each in _selections(module):
            choice = choose(self.backend.of(part.target), each, part, self.strategy)
            each.plan = to_dictionary(choice.entries())

    def _plan_sort_ops(self, ctx: Context, module: ModuleOp, part: Part) -> None:
        """An op of `sort` takes the plan of the selection that it becomes, in a copy."""
        copy = module.clone()
        originals: dict[str | None, sort.PlannedOp | sort.DispatchOp] = {}
        for original, each in zip(_sort_ops(module), _sort_ops(copy), strict=True):
            originals[label := f"{each.describe()} #{len(originals)}"] = original
            each.attributes[rows.ORIGIN] = StringAttr(label)
            each.plan = each.plan or DictionaryAttr({})
        for stage in self.to_rows(part, self.strategy):
            stage.apply(ctx, copy)
        self._plan_selections(copy, part)
        for selection in _selections(copy):
            if original := originals.get(origin_of(selection)):
                original.plan = selection.plan


@dataclass(frozen=True)
class ConvertRowsPass(TargetPass):
    """Build what each op's plan says: a host function of launches, and the kernels."""

    def before(self, part: Part) -> Sequence[ModulePass]:
        return KeepEntryPass(), RecordSourcePass()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        part = self.resolve_part(op)
        if not is_high_level(op):
            return
        self.check_signature(op, part)
        for stage in self.before(part):
            stage.apply(ctx, op)
        entry = host.entry_function(op)
        lowered = Conversion(self.backend.of(part.target), part, entry).run()
        op.body.block.insert_ops_before(lowered, entry)
        op.body.block.erase_op(entry)
        part.record(op)
        op.attributes[host.FORMAT] = IntegerAttr(host.FORMAT_VERSION, i32)


@dataclass(frozen=True)
class ConvertPass(ConvertRowsPass):
    """The same from the `sort` dialect, through `rows`."""

    def before(self, part: Part) -> Sequence[ModulePass]:
        return *super().before(part), *self.to_rows(part)


@dataclass(frozen=True)
class PipelinePass(TargetPass):
    """Normalise, rewrite into fused `rows` ops, and run the target's stages."""

    strategy: str = "auto"

    def stages(self, target: str) -> Sequence[ModulePass]:
        """The target's own passes: plan, convert, and any that follow."""
        raise NotImplementedError

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.run(ctx, op)

    def run(self, ctx: Context, module: ModuleOp, without: str | None = None) -> None:
        part = self._lower_to_rows(ctx, module)
        for stage in self.stages(part.target):
            if stage.name != without:
                stage.apply(ctx, module)

    def survey(self, ctx: Context, module: ModuleOp) -> list[Survey]:
        """What the planner considers for each selection. The module stays as it is."""
        part = self._lower_to_rows(ctx, module := module.clone())
        backend = self.backend.of(part.target)
        return [survey(backend, each, part, self.strategy) for each in _selections(module)]

    def _lower_to_rows(self, ctx: Context, module: ModuleOp) -> Part:
        part = self.resolve_part(module)
        if is_high_level(module):
            for stage in (*PREPARE, *NORMALIZE):
                stage.apply(ctx, module)
            if self.strategy not in ("auto", "vendor"):
                for each in _sort_ops(module):  # A greedy sample then stays a top-1 selection.
                    each.plan = each.plan or DictionaryAttr({})
            self.check_signature(module, part)
            for stage in self.to_rows(part, self.strategy):
                stage.apply(ctx, module)
            part.record(module)
        return part


def is_high_level(op: ModuleOp | func.FuncOp) -> bool:
    """Whether a function, or any in a module, works on tensors as opposed to device buffers."""
    if isinstance(op, ModuleOp):
        return any(is_high_level(each) for each in op.ops if isinstance(each, func.FuncOp))
    signature = op.function_type
    return any(isa(type, TensorType) for type in (*signature.inputs, *signature.outputs))


def _sort_ops(module: ModuleOp) -> list[sort.PlannedOp | sort.DispatchOp]:
    found = (op for op in module.walk() if isinstance(op, sort.PlannedOp | sort.DispatchOp))
    return [op for op in found if not isinstance(op, rows.SelectionOp)]


def _selections(module: ModuleOp) -> list[rows.SelectionOp]:
    return [op for op in module.walk() if isinstance(op, rows.SelectionOp)]

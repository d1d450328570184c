"""The passes that lower the `sort` dialect to PTO."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ...dialects import rows
from ...dialects.elements import BF16, F16, F32
from ...dialects.host import buffer_type
from ...dialects.parts import Part
from ...dialects.pto.manual import MANUAL, PROFILES, chip_for
from ...dialects.pto.pointers import VMrgSort4Op, VSort32Op
from ...dialects.pto.types import Element
from ..host import HostBuilder
from ..pipeline import ConvertPass, ConvertRowsPass, PipelinePass, PlanPass
from ..planning import Backend, Choice, Problem, Unsupported
from .builder.storage import Matrix
from .builder.writer import write_program
from .expand_sorts import PTOExpandSortsPass
from .layout import transpose_phase
from .rowwise.regions import build_region, region_cycles
from .select import strategies
from .select.manual import ElementsStrategy
from .select.operations import chip_of


class PTOBackend(Backend):
    targets = tuple(PROFILES)
    formats = (F32, BF16, F16)
    strategies = (
        strategies.MergeStrategy(),
        strategies.PruneStrategy(),
        strategies.MultiwayStrategy(),
        strategies.GroupsStrategy(),
        strategies.NetworkStrategy(),
        strategies.CopyStrategy(),
        strategies.ReduceStrategy(),
        strategies.IsaTopKStrategy(),
    )
    native_integers = ("rows.select", "rows.argmax", "rows.argmin")
    native_rank = 2
    across_rows = True
    few_passes = True

    def default_target(self, module: ModuleOp) -> str:
        on_elements = any(isinstance(op, VSort32Op | VMrgSort4Op) for op in module.walk())
        return MANUAL.name if on_elements else super().default_target(module)

    def of(self, target: str) -> Backend:
        return ManualBackend() if target == MANUAL.name else self

    def check_part(self, part: Part) -> None:
        most = PROFILES[part.target].cores
        if part.grid:
            raise Unsupported("its cores form no grid; give their number instead")
        if (part.cores or most) > most:
            raise Unsupported(f"it has at most {most} vector cores")

    def vendor_strategies(self, problem: Problem) -> Sequence[str]:
        return ["isa_topk"]

    def fusion(self, fused: rows.FusedOp, choice: Choice) -> tuple[bool, bool]:
        """Another package's strategy launches its own kernels, which nothing can join."""
        is_ours = isinstance(choice.strategy, strategies.TileStrategy)
        return is_ours, is_ours

    def cycles(self, fused: rows.FusedOp, choice: Choice) -> float:
        return region_cycles(chip_of(choice.problem), fused, choice)

    def build_fused(
        self,
        host: HostBuilder,
        fused: rows.FusedOp,
        choice: Choice | None,
        operands: Sequence[SSAValue],
    ) -> Sequence[SSAValue]:
        chip = chip_of(choice.problem) if choice else chip_for(host.part)
        return build_region(host, chip, fused, choice, operands)

    def transpose(self, host: HostBuilder, source: SSAValue) -> SSAValue:
        type = buffer_type(source)
        (planes, height, cols), element = type.get_shape(), Element.of(type.element_type)
        x = Matrix("x", element, planes * height, cols)
        result = Matrix("transposed", element, planes * cols, height)
        buffers = {x: source, result: host.alloc(result.name, element.type, (planes, cols, height))}
        write_program(host, chip_for(host.part), [transpose_phase(x, result, planes)], buffers)
        return buffers[result]


class ManualBackend(PTOBackend):
    """`pto-manual`, where the page's own pipeline is the only algorithm, and so the baseline."""

    strategies = (ElementsStrategy(),)
    native_integers = ()
    across_rows = False

    def vendor_strategies(self, problem: Problem) -> Sequence[str]:
        return [ElementsStrategy.name]

    def cycles(self, fused: rows.FusedOp, choice: Choice) -> float:
        return choice.plan.cycles

    def build_fused(
        self,
        host: HostBuilder,
        fused: rows.FusedOp,
        choice: Choice | None,
        operands: Sequence[SSAValue],
    ) -> Sequence[SSAValue]:
        raise Unsupported(
            "this machine only sorts and merges, and has no row-wise arithmetic; a2a3 and a5 have"
        )


BACKEND = PTOBackend()


@dataclass(frozen=True)
class PTOPlanPass(PlanPass):
    """Put the cheapest plan for a PTO target on each op, keeping what its `plan` already says."""

    name = "pto-plan"
    backend = BACKEND


@dataclass(frozen=True)
class ConvertRowsToPTOPass(ConvertRowsPass):
    """Build each plan and fused region as kernels of tile ops, and a host function."""

    name = "convert-rows-to-pto"
    backend = BACKEND


@dataclass(frozen=True)
class ConvertSortToPTOPass(ConvertPass):
    """`convert-sort-to-rows` and the `rows-…` passes, then `convert-rows-to-pto`."""

    name = "convert-sort-to-pto"
    backend = BACKEND


@dataclass(frozen=True)
class LowerToPTOPass(PipelinePass):
    """Rewrite into `rows`, then `pto-plan`, `convert-rows-to-pto` and `pto-expand-sorts`."""

    name = "lower-to-pto"
    backend = BACKEND

    def stages(self, target: str) -> Sequence[ModulePass]:
        plan, convert = PTOPlanPass(target, self.strategy), ConvertRowsToPTOPass(target)
        return plan, convert, PTOExpandSortsPass()

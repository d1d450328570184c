"""The Tensix backend, and its passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ...dialects import rows
from ...dialects import ttkernel as tt
from ...dialects.elements import BF16, F32
from ...dialects.parts import Part
from ...dialects.ttkernel.chips import why_no_such
from ..host import HostBuilder
from ..pipeline import ConvertPass, ConvertRowsPass, PipelinePass, PlanPass
from ..planning import Backend, Choice, Problem, Unsupported
from . import layout, vendor
from .rowwise import regions
from .rowwise.insertion import Insertion
from .select.stock.exchange import Exchange
from .select.stock.staged import Staged
from .select.stock.stream import Reduce, Stream
from .select.vector.bitonic import BitonicStrategy
from .select.vector.groups import GroupsStrategy
from .select.vector.tournament import TournamentStrategy


class TensixBackend(Backend):
    targets: ClassVar = tuple(tt.CHIPS)
    formats: ClassVar = (F32, BF16)
    native_rank: ClassVar = 2
    searches: ClassVar = True
    strategies: ClassVar = (
        TournamentStrategy(),
        BitonicStrategy(),
        GroupsStrategy(),
        Insertion(),
        Stream(),
        Reduce(),
        Exchange(),
        Staged(),
        *vendor.STRATEGIES,
    )

    def check_part(self, part: Part) -> None:
        if cause := why_no_such(part):
            raise Unsupported(cause)

    def vendor_strategies(self, problem: Problem) -> Sequence[str]:
        return vendor.vendor_strategies(problem)

    def fusion(self, fused: rows.FusedOp, choice: Choice) -> tuple[bool, bool]:
        """`build_fused` takes the whole region, and launches apart what cannot join."""
        return True, True

    def cycles(self, fused: rows.FusedOp, choice: Choice) -> float:
        return regions.cycles(fused, choice)

    def build_fused(
        self,
        host: HostBuilder,
        fused: rows.FusedOp,
        choice: Choice | None,
        operands: Sequence[SSAValue],
    ) -> Sequence[SSAValue]:
        return regions.build(host, fused, choice, operands)

    def reshape(self, host: HostBuilder, source: SSAValue, shape: Sequence[int]) -> SSAValue:
        return layout.reshape(host, source, shape)

    def transpose(self, host: HostBuilder, source: SSAValue) -> SSAValue:
        return layout.transpose(host, source)


BACKEND = TensixBackend()


@dataclass(frozen=True)
class TensixPlanPass(PlanPass):
    """Put the cheapest legal Tensix plan on each op, keeping what its `plan` already says."""

    name = "tensix-plan"
    backend: ClassVar = BACKEND


@dataclass(frozen=True)
class ConvertRowsToTTKernelPass(ConvertRowsPass):
    """Build each plan and fused region as launches of reader, compute and writer kernels."""

    name = "convert-rows-to-ttkernel"
    backend: ClassVar = BACKEND


@dataclass(frozen=True)
class ConvertSortToTTKernelPass(ConvertPass):
    """`convert-sort-to-rows` and the `rows-…` passes, then `convert-rows-to-ttkernel`."""

    name = "convert-sort-to-ttkernel"
    backend: ClassVar = BACKEND


@dataclass(frozen=True)
class LowerToTensixPass(PipelinePass):
    """Lower the `sort` dialect to `ttkernel`, for `wormhole` or `blackhole`."""

    name = "lower-to-tensix"
    backend: ClassVar = BACKEND

    def stages(self, target: str) -> Sequence[ModulePass]:
        return TensixPlanPass(target, self.strategy), ConvertRowsToTTKernelPass(target)

"""The passes that lower to Trainium."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ...dialects.elements import BF16, F16, F32
from ...dialects.host import buffer_type
from ...dialects.nisa.chip import CHIPS, CORES
from ..host import HostBuilder
from ..pipeline import ConvertPass, ConvertRowsPass, PipelinePass, PlanPass
from ..planning import Backend, Problem
from .builder.kernel import NkiBuilder
from .layout import build_transpose
from .select.strategies import OURS, VENDORS, baselines


class TrainiumBackend(Backend):
    targets = tuple(CHIPS)
    formats = (F32, BF16, F16)
    strategies = (*OURS, *VENDORS)

    def vendor_strategies(self, problem: Problem) -> Sequence[str]:
        return baselines(problem)

    def transpose(self, host: HostBuilder, source: SSAValue) -> SSAValue:
        type = buffer_type(source)
        batch, rows, columns = shape = type.get_shape()
        result = host.alloc("transposed", type.element_type, (batch, columns, rows))
        nki = NkiBuilder("transpose", CORES, [source], [result])
        build_transpose(nki, nki.inputs[0], nki.outputs[0], shape)
        nki.launch(host)
        return result


TRAINIUM = TrainiumBackend()


@dataclass(frozen=True)
class TrainiumPlanPass(PlanPass):
    """Put the cheapest legal Trainium plan on each op, keeping what its `plan` already says."""

    name = "trainium-plan"
    backend = TRAINIUM


@dataclass(frozen=True)
class ConvertRowsToNISAPass(ConvertRowsPass):
    """Build each plan and fused region as an NKI kernel, and a host function."""

    name = "convert-rows-to-nisa"
    backend = TRAINIUM


@dataclass(frozen=True)
class ConvertSortToNISAPass(ConvertPass):
    """`convert-sort-to-rows` and the `rows-…` passes, then `convert-rows-to-nisa`."""

    name = "convert-sort-to-nisa"
    backend = TRAINIUM


@dataclass(frozen=True)
class LowerToGpsimdPass(PipelinePass):
    """Lower to `trn2` or `trn3`: through `rows`, `trainium-plan` and `convert-rows-to-nisa`."""

    name = "lower-to-gpsimd"
    backend = TRAINIUM

    def stages(self, target: str) -> Sequence[ModulePass]:
        return TrainiumPlanPass(target, self.strategy), ConvertRowsToNISAPass(target)

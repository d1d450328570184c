"""The passes that lower to Trainium."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ...dialects import rows
from ...dialects.elements import BF16, F16, F32
from ...dialects.host import buffer_type
from ...dialects.nisa.chip import CHIPS, CORES, LANES
from ...dialects.parts import Part
from ...dialects.tensor_ops import element_of, shape_of
from ..chunks import ceil_div
from ..host import HostBuilder
from ..pipeline import ConvertPass, ConvertRowsPass, PipelinePass, PlanPass
from ..planner import origin_of
from ..planning import Backend, Choice, Problem, Unsupported
from .builder.estimator import estimate
from .builder.instructions import NkiBuilder
from .builder.kernel import launch
from .counting_sort import MOST_BINS, MOST_KEYS_OF_A_CORE, Buffers, build_counting_sort
from .fused import build_region
from .layout import build_transpose
from .select.order import Task
from .select.scheduled import ScheduledPlan
from .select.strategies import OURS
from .vendor.strategies import VENDORS, baselines


class TrainiumBackend(Backend):
    targets = tuple(CHIPS)
    formats = (F32, BF16, F16)
    strategies = (*OURS, *VENDORS)
    native_rank = LANES
    blocks_from = 1 << 20

    def check_part(self, part: Part) -> None:
        if part.grid:
            raise Unsupported("it has no grid; give its NeuronCores as cores")
        if part.cores and part.cores > CORES:
            raise Unsupported(f"it has 1 or {CORES} NeuronCores, not {part.cores}")

    def vendor_strategies(self, problem: Problem) -> Sequence[str]:
        return baselines(problem)

    def fusion(self, fused: rows.FusedOp, choice: Choice) -> tuple[bool, bool]:
        """Another package's strategy builds its own kernel."""
        is_ours = isinstance(choice.plan, ScheduledPlan)
        return is_ours, is_ours

    def cycles(self, fused: rows.FusedOp, choice: Choice) -> float:
        if not isinstance(choice.plan, ScheduledPlan):
            return choice.plan.cycles
        schedule = choice.plan.schedule

        def build(nki: NkiBuilder) -> None:
            tensors = (*fused.inputs, *fused.results)
            buffers = [nki.hbm("x", *rows.extent_of(x), element_of(x)) for x in tensors]
            build_region(nki, fused, (Task.of(choice.problem), schedule), buffers)

        return estimate(CHIPS[choice.problem.target], schedule.cores, schedule.cores, build)

    def build_fused(
        self,
        host: HostBuilder,
        fused: rows.FusedOp,
        choice: Choice | None,
        operands: Sequence[SSAValue],
    ) -> Sequence[SSAValue]:
        results = [
            host.alloc(x.name_hint or "result", element_of(x), shape_of(x)) for x in fused.results
        ]
        selection, cores = None, host.part.cores or CORES
        if choice:
            assert isinstance(choice.plan, ScheduledPlan)
            selection = Task.of(choice.problem), choice.plan.schedule
            cores = choice.plan.schedule.cores
        name = (origin_of(fused) or "rowwise").split()[0]
        with launch(host, name, cores, operands, results) as nki:
            build_region(nki, fused, selection, nki.arguments)
        return results

    def counting_sort_limits(self, part: Part) -> tuple[int, int]:
        return (part.cores or CORES) * MOST_KEYS_OF_A_CORE, MOST_BINS

    def counting_sort(self, host: HostBuilder, keys: SSAValue, bins: int) -> Sequence[SSAValue]:
        count = math.prod(buffer_type(keys).get_shape())
        sizes = {"order": count, "inverse": count, "counts": bins}
        results = [host.alloc(name, i32, (size,)) for name, size in sizes.items()]

        def build(nki: NkiBuilder) -> None:
            buffers = (nki.hbm("x", 1, size, i32) for size in (count, *sizes.values()))
            build_counting_sort(nki, Buffers(*buffers))

        choices = range(ceil_div(count, MOST_KEYS_OF_A_CORE), (host.part.cores or CORES) + 1)
        cores = min(choices, key=lambda n: estimate(CHIPS[host.target], n, n, build))
        with launch(host, "counting_sort", cores, [keys], results) as nki:
            build_counting_sort(nki, Buffers(*nki.arguments))
        return results

    def transpose(self, host: HostBuilder, source: SSAValue) -> SSAValue:
        type = buffer_type(source)
        batch, height, width = shape = type.get_shape()
        result = host.alloc("transposed", type.element_type, (batch, width, height))
        with launch(host, "transpose", host.part.cores or CORES, [source], [result]) as nki:
            build_transpose(nki, nki.arguments[0], nki.arguments[1], shape)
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

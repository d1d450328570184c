"""Models our kernels, and pairs their figures with a baseline's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from xdsl.dialects.builtin import ModuleOp

from ...analysis.cost import Cost
from ...api.kernel import compile_module, pipeline_for
from ...api.programs import single_op
from ...api.registry import cost_options, new_context
from .baselines import Baseline, Basis, Case
from .workloads import Workload


@dataclass(frozen=True)
class Modelled:
    plan: str
    cost: Cost
    microseconds_under: Mapping[str, float]
    """The time under each other timing that the target has."""

    @property
    def microseconds(self) -> float:
        return self.cost.microseconds

    @property
    def lower_bound_microseconds(self) -> float:
        return self.microseconds * self.cost.lower_bound_cycles / self.cost.cycles


@dataclass(frozen=True)
class Pair:
    """Our figure and the vendor's for one case, in the unit of its baseline."""

    case: Case
    plan: str
    ours: float
    theirs: float
    vendor_plan: str | None
    ratio_under: Mapping[str, float]

    @property
    def ratio(self) -> float:
        """Below 1, we lose."""
        return self.theirs / self.ours


@dataclass(frozen=True)
class Comparison:
    """The pairs of one baseline on one target."""

    baseline: Baseline
    target: str
    pairs: Sequence[Pair]

    @property
    def mean(self) -> float:
        return geometric_mean(pair.ratio for pair in self.pairs)

    @property
    def least(self) -> float:
        return min(pair.ratio for pair in self.pairs)

    @property
    def losses(self) -> int:
        return sum(pair.ratio < 1 for pair in self.pairs)

    @property
    def mean_under(self) -> dict[str, float]:
        return {
            option: geometric_mean(pair.ratio_under[option] for pair in self.pairs)
            for option in self.pairs[0].ratio_under
        }


class Bench:
    """One target, or a smaller part of it. No kernel is modelled twice."""

    def __init__(self, target: str, grid: str | None, cores: int | None) -> None:
        self.target, self._part = target, (grid, cores)
        self._known: dict[tuple[Workload, str], Modelled] = {}

    def model(self, workload: Workload, strategy: str = "auto") -> Modelled:
        if (workload, strategy) not in self._known:
            kernel = compile_module(_module(workload), self.target, strategy, *self._part)
            self._known[workload, strategy] = Modelled(
                kernel.plans[0].split(": ")[1],
                kernel.cost(),
                {x: kernel.cost(options=[x]).microseconds for x in cost_options(self.target)},
            )
        return self._known[workload, strategy]

    def pair(self, baseline: Baseline, case: Case) -> Pair | None:
        """Ours has default flags. Gives None if the vendor's own kernel refuses the case."""
        ours = self.model(case.workload)
        if baseline.basis is not Basis.REBUILT:
            is_count = baseline.basis is Basis.COUNTED
            figure = ours.cost.instructions if is_count else ours.microseconds
            return Pair(case, ours.plan, figure, case.figures[self.target], None, {})
        # The vendors' kernels have no guards for NaN, so their rebuilds do not pay for any.
        if not self._takes(baseline.strategy, case.workload.relaxed):
            return None
        theirs = self.model(case.workload.relaxed, baseline.strategy)
        under = {x: t / ours.microseconds_under[x] for x, t in theirs.microseconds_under.items()}
        return Pair(case, ours.plan, ours.microseconds, theirs.microseconds, theirs.plan, under)

    def _takes(self, strategy: str, workload: Workload) -> bool:
        """Whether the vendor's kernel takes the problem with no extension of ours."""
        pipeline = pipeline_for(self.target, strategy, *self._part)
        [survey] = pipeline.survey(new_context(), _module(workload))
        return bool(survey.choices) and not survey.choices[0].plan.extended


def _module(workload: Workload) -> ModuleOp:
    return single_op(workload.op, workload.shape, workload.element, **dict(workload.settings))

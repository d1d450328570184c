"""What Trainium's strategies share: a plan is a schedule, and its estimate is its kernel's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, SSAValue

from ....dialects.nisa.chip import CHIPS, CORES
from ....dialects.tensor_ops import Setting
from ...host import HostBuilder
from ...planning import Plan, Problem, Strategy
from ..builder.estimator import estimate
from ..builder.instructions import NkiBuilder
from ..builder.kernel import launch
from ..builder.tiling import Matrix, shares
from ..builder.views import View
from .chain import Schedule
from .horizon import by_horizon, spell_prefixes
from .levels import Results
from .order import Task

SELECTING = ("topk", "sort")
EXTREMES = ("argmax", "argmin")


@dataclass(frozen=True)
class ScheduledPlan(Plan):
    schedule: Schedule = field(kw_only=True)

    def entries(self) -> dict[str, Setting]:
        """The later levels are a key too, but for the vendor's kernels, whose rule fixes them."""
        then = (
            ""
            if self.last_resort or self.extended
            else "+".join(map(str, self.schedule.levels[1:]))
        )
        entries = super().entries() | ({"then": then} if then else {})
        if self.schedule.prefixes is not None:
            entries["prefixes"] = spell_prefixes(self.schedule.prefixes)
        return entries


def most_cores(problem: Problem) -> int:
    return min(problem.part.cores or CORES, problem.max_cores or CORES, CORES)


def plan_of(
    problem: Problem, schedule: Schedule, parameters: Mapping[str, int]
) -> ScheduledPlan | None:
    """The plan, unless its tiles overflow SBUF."""
    cycles = _cycles(problem, schedule)
    return ScheduledPlan(cycles, parameters, schedule=schedule) if cycles < math.inf else None


class Scheduled(Strategy):
    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        assert isinstance(plan, ScheduledPlan)
        selects = problem.op in SELECTING
        shape = (problem.rows, problem.k) if selects else (problem.rows,)
        results = [host.alloc(name, dtype, shape) for name, dtype in _results(problem)]
        with launch(
            host, problem.op, plan.schedule.cores, operands[: 1 + problem.horizon], results
        ) as nki:
            _build(nki, problem, plan.schedule, nki.arguments)
        return [None, *results] if selects and len(results) == 1 else results


def _results(problem: Problem) -> list[tuple[str, Attribute]]:
    values = [("values", problem.format.type)] if Task.of(problem).needs_values else []
    return [*values, ("indices", i32)]


def _build(nki: NkiBuilder, problem: Problem, schedule: Schedule, tensors: Sequence[View]) -> None:
    whole = [Matrix.of(view, problem.rows) for view in tensors]
    for first, rows in shares(nki, problem.rows) if schedule.team == 1 else [(0, problem.rows)]:
        keys, *values, indices = (matrix.part(first, rows) for matrix in whole)
        horizon, task = values.pop(0) if problem.horizon else None, Task.of(problem)
        results = Results(values[0] if values else None, indices)
        for own, variant in by_horizon(nki, replace(task, rows=rows), schedule, horizon):
            variant.build(nki, own, keys.slice(0, own.width), results)


@lru_cache(maxsize=1024)
def _cycles(problem: Problem, schedule: Schedule) -> float:
    def build(nki: NkiBuilder) -> None:
        keys = nki.hbm("keys", problem.rows, problem.width, problem.format.type)
        results = [nki.hbm(name, problem.rows, problem.k, type) for name, type in _results(problem)]
        horizon = [nki.hbm("horizon", problem.rows, 1, i32)] if problem.horizon else []
        _build(nki, problem, schedule, [keys, *horizon, *results])

    return estimate(CHIPS[problem.target], schedule.cores, schedule.cores, build)

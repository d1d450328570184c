"""What the strategies share: how a plan is estimated, completed and built."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import ClassVar

from xdsl.ir import SSAValue

from ....dialects.pto.chips import Chip
from ...host import HostBuilder
from ...planning import Plan, Problem, Strategy, Unsupported, Wishes
from ..builder.estimator import estimate
from ..builder.storage import LANES
from ..builder.tiles import DoesNotFit
from ..builder.writer import write_program
from .hooks import TileSelector
from .operations import SELECTIONS, Program, between_transposes, chip_of
from .selection import Prologue

_MASKED_WIDTH = 2 * LANES
"""To read a row's length and pad it costs about as much as to mask so many keys."""

Parameters = Mapping[str, int]
Candidates = Iterable[Parameters]
"""A series of plans, each of which needs less of UB than the one before."""


class TileStrategy(Strategy):
    """A strategy that gives its program as phases, which are estimated and built alike."""

    KEYS: ClassVar[Sequence[Sequence[str]]]
    """The sets of keys that make a whole plan."""
    OFFERED: ClassVar[int] = 2
    """How many plans are offered from each series of candidates: the first that fit."""
    MARGIN: ClassVar[float] = 1.02
    """Estimates err a little, so a plan must beat the vendor's by this factor to be chosen."""

    @abstractmethod
    def candidates(self, problem: Problem, chip: Chip) -> Iterable[Candidates]: ...

    @abstractmethod
    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        """The program for keys that lie along rows or, if the plan says `across`, along columns."""

    def program(
        self, problem: Problem, plan: Parameters, prologue: Prologue | None = None
    ) -> Program:
        """Raises `DoesNotFit`, here or once the phases are walked, if the plan is not legal."""
        if "across" in plan and (problem.inner == 1 or plan["across"] != 1):
            raise DoesNotFit("'across' is 1, and only for another axis than the last")
        if problem.lengths and problem.width <= _MASKED_WIDTH:
            raise DoesNotFit(f"rows of up to {_MASKED_WIDTH} cost less to mask than to pad")
        if problem.lengths and problem.k == problem.width and not problem.sorted:
            raise DoesNotFit("a copy of the masked keys needs no sort")
        if problem.inner > 1 and "across" not in plan:
            return between_transposes(problem, lambda rows: self.direct(rows, plan, None))
        return self.direct(problem, plan, prologue)

    def tile_selector(self, problem: Problem, plan: Parameters) -> TileSelector | None:
        """The plan's selection within UB, if it takes each row in one tile."""
        return None

    def takes_prologue(self, problem: Problem, plan: Parameters) -> bool:
        """Whether `program` reads the keys through a `Prologue`, if it is given one."""
        return False

    def extends_vendor(self, problem: Problem) -> bool:
        return False

    def sorts_f16(self, problem: Problem) -> bool:
        """Whether records hold f16, which the vendor's simulator sorts wrongly."""
        return False

    def plans(self, problem: Problem) -> Iterable[Plan]:
        return _plans(self, problem)

    def complete(self, problem: Problem, wishes: Wishes) -> Iterable[Plan]:
        """A whole plan is checked and estimated, and need not be among those offered."""
        given = {key: wish for key, wish in wishes.items() if key != "extended"}
        keys = next((keys for keys in self.KEYS if keys and set(keys) == set(given)), None)
        if keys is None:
            return super().complete(problem, wishes)
        for key, wish in given.items():
            if type(wish) is not int or not 1 <= wish <= 1 << 24:
                raise Unsupported(f"needs the plan's '{key}' to be from 1 to 2^24, not {wish}")
        try:
            return [self.estimated(problem, {key: int(given[key] or 0) for key in keys})]
        except DoesNotFit as cause:
            raise Unsupported(f"cannot follow the plan: {cause}") from None

    def estimated(self, problem: Problem, plan: Parameters) -> Plan:
        cycles = estimate(self.program(problem, plan).phases, chip_of(problem)) * self.MARGIN
        return Plan(cycles, plan, self.extends_vendor(problem), self.sorts_f16(problem))

    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        program = self.program(problem, parameters_of(plan))
        # A horizon that comes after lengths is left unused.
        buffers = dict(zip(program.operands, operands, strict=False))
        shape = [problem.rows // problem.inner]
        shape += [problem.k] if problem.op in SELECTIONS else []
        shape += [problem.inner] if problem.inner > 1 else []
        for result in filter(None, program.results):
            buffers[result] = host.alloc(result.name, result.element.type, shape)
        write_program(host, chip_of(problem), program.phases, buffers)
        return [result and buffers[result] for result in program.results]


def parameters_of(plan: Plan) -> Parameters:
    return {key: int(value) for key, value in plan.parameters.items()}


@lru_cache(maxsize=64)
def _plans(strategy: TileStrategy, problem: Problem) -> list[Plan]:
    cause = "it does not suit this width and k"
    tried: dict[tuple[tuple[str, int], ...], Plan | None] = {}

    def attempt(key: tuple[tuple[str, int], ...]) -> Plan | None:
        nonlocal cause
        if key not in tried:
            try:
                tried[key] = strategy.estimated(problem, dict(key))
            except DoesNotFit as error:
                tried[key], cause = None, str(error)
        return tried[key]

    for series in strategy.candidates(problem, chip_of(problem)):
        distinct = dict.fromkeys(tuple(parameters.items()) for parameters in series)
        list(islice(filter(None, map(attempt, distinct)), strategy.OFFERED))
    if plans := [plan for plan in tried.values() if plan]:
        return plans
    raise Unsupported(f"has no plan: {cause}")

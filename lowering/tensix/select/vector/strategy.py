"""What the strategies in our own vector code share: from plan keys to launches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import ClassVar

from xdsl.ir import SSAValue

from ....host import HostBuilder
from ....planning import Plan, Problem, Unsupported, Wishes, agreeing
from ...builder.stages import Epilogue, FusingStrategy, Fusion, Prologue, Room
from ..selection import Selection
from .results import INDICES, VALUES, allocate

Keys = Mapping[str, int]


class Design(ABC):
    """One legal way to build a selection. The same code builds its kernels and estimates them."""

    @abstractmethod
    def build(
        self, host: HostBuilder, name: str, inputs: Sequence[SSAValue], outputs: dict[str, SSAValue]
    ) -> None: ...

    @abstractmethod
    def estimate(self) -> float:
        """Its cycles. Raises `Unsupported` if its routines do not fit a core."""

    @abstractmethod
    def fusion(self) -> Fusion: ...

    @abstractmethod
    def room(self) -> Room:
        """What the launch that takes stages leaves to them."""

    @abstractmethod
    def unit_cycles(self) -> float:
        """What that launch spends on each unit of a core's share."""

    @abstractmethod
    def joined(
        self, before: Prologue | None, after: Epilogue | None, horizon: SSAValue | None
    ) -> Design:
        """The same design with the stages that `fusion` allows, and with its lengths or horizon."""


class VectorStrategy(FusingStrategy):
    takes_lengths: ClassVar = True
    KEYS: ClassVar[Sequence[str]]
    REFUSAL: ClassVar[str]
    """Why there may be no plan."""

    @abstractmethod
    def options(self, selection: Selection) -> Iterable[Keys]:
        """The values of the keys that are worth trying."""

    @abstractmethod
    def design(self, selection: Selection, keys: Keys) -> Design | None:
        """The design that has these keys, if they are legal."""

    def plans(self, problem: Problem) -> Iterable[Plan]:
        if not (plans := _search(self, Selection.of(problem))):
            raise Unsupported(self.REFUSAL)
        return plans

    def complete(self, problem: Problem, wishes: Wishes) -> Iterable[Plan]:
        """Any legal value may be wished for. A whole plan is only checked, with no search."""
        selection = Selection.of(problem)
        given = {key: x for key, x in wishes.items() if key in self.KEYS and type(x) is int}
        if wishes and len(given) == len(wishes):
            options = [given] if len(given) == len(self.KEYS) else self.options(selection)
            if plans := list(self.priced(selection, ({**each, **given} for each in options))):
                return plans
        return agreeing(self.plans(problem), wishes)

    def priced(self, selection: Selection, options: Iterable[Keys]) -> Iterator[Plan]:
        for values in dict.fromkeys(tuple(each[key] for key in self.KEYS) for each in options):
            keys = dict(zip(self.KEYS, values, strict=True))
            with suppress(Unsupported):
                if design := self.design(selection, keys):
                    yield Plan(design.estimate(), keys)

    def _planned(self, problem: Problem, plan: Plan) -> Design:
        design = self.design(Selection.of(problem), plan.parameters)
        assert design
        return design

    def fusion(self, problem: Problem, plan: Plan) -> Fusion:
        return self._planned(problem, plan).fusion()

    def room(self, problem: Problem, plan: Plan) -> Room:
        return self._planned(problem, plan).room()

    def unit_cycles(self, problem: Problem, plan: Plan) -> float:
        return self._planned(problem, plan).unit_cycles()

    def build(
        self,
        host: HostBuilder,
        problem: Problem,
        plan: Plan,
        operands: Sequence[SSAValue],
        before: Prologue | None = None,
        after: Epilogue | None = None,
    ) -> Sequence[SSAValue | None]:
        # Lengths are a horizon too. They come before any other, which is then left unused.
        selection, extras = Selection.of(problem), problem.lengths + problem.horizon
        horizon = operands[-extras] if extras else None
        outputs = {} if after else allocate(host, selection)
        design = self._planned(problem, plan).joined(before, after, horizon)
        design.build(host, self.name, operands, outputs)
        indices = outputs.get(INDICES)
        return [indices] if selection.reduces else [outputs.get(VALUES), indices]


@lru_cache(maxsize=64)
def _search(strategy: VectorStrategy, selection: Selection) -> Sequence[Plan]:
    return list(strategy.priced(selection, strategy.options(selection)))

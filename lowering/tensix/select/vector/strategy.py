"""What the strategies in our own vector code share: from plan keys to launches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, ClassVar, cast

from xdsl.ir import SSAValue

from .....dialects.ttkernel.chips import FACE, ROUTINE_BYTES, TILE
from ....chunks import ceil_div, next_power_of_two
from ....host import HostBuilder
from ....planning import Plan, Problem, Strategy, Unsupported, Wishes, agreeing
from ...builder.kernel import Compute, Mover
from ..selection import Selection
from .estimates import DryCompute, DryMover
from .results import INDICES, VALUES, allocate

Keys = Mapping[str, int]

_MOST_CODE_BYTES = ROUTINE_BYTES * 2 // 3
"""This leaves room for fused row-wise work, and keeps the IR to about 8,000 lines."""


class Design(ABC):
    """One legal way to build a selection. The same code builds its kernels and estimates them."""

    selection: Selection

    @abstractmethod
    def build(
        self, host: HostBuilder, name: str, inputs: Sequence[SSAValue], outputs: dict[str, SSAValue]
    ) -> None: ...

    @abstractmethod
    def estimate(self) -> float: ...

    def dry_run(
        self,
        read: Callable[[Mover, Sequence[SSAValue]], None],
        compute: Callable[[Compute], None],
        write: Callable[[Mover, dict[str, SSAValue]], None],
    ) -> tuple[DryMover, DryCompute, DryMover]:
        chip, keys, words = self.selection.chip, self.selection.element.tile_bytes, 4 * TILE * TILE
        read(reader := DryMover(chip), cast(Any, (keys, words)))
        compute(computer := DryCompute(chip))
        if computer.code_bytes > _MOST_CODE_BYTES:
            raise Unsupported("needs too much code")
        write(writer := DryMover(chip), cast(Any, {VALUES: keys, INDICES: words}))
        return reader, computer, writer


def heights(rows: int) -> list[int]:
    """The heights of bands worth trying. Only a tensor's one band may be lower than a face."""
    lowest = max(2, min(next_power_of_two(rows), FACE))
    return [TILE, lowest] if lowest >= FACE // 2 else [TILE, 4 * lowest, lowest]


def is_height(rows: int, height: int) -> bool:
    return height in (FACE, TILE) or (height in (2, 4, 8) and rows <= height)


def splits(cores: int, bands: int, chunks: int) -> list[int]:
    """The numbers of cores worth giving to a band of so many chunks."""
    most = [cores // ceil_div(bands, rounds) for rounds in (1, 2, 3, 4)]
    fewer = [1 << n for n in range(most[0].bit_length())]
    shares = {ceil_div(chunks, split) for split in (1, *most, *fewer) if split}
    return sorted(ceil_div(chunks, each) for each in shares)


class VectorStrategy(Strategy):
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

    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        selection = Selection.of(problem)
        design, outputs = (
            self.design(selection, plan.parameters),
            allocate(host, selection, operands[0]),
        )
        assert design
        design.build(host, self.name, operands, outputs)
        indices = outputs.get(INDICES)
        return [indices] if selection.reduces else [outputs.get(VALUES), indices]


@lru_cache(maxsize=64)
def _search(strategy: VectorStrategy, selection: Selection) -> Sequence[Plan]:
    return list(strategy.priced(selection, strategy.options(selection)))

"""A `rows.fused` region as phases. Its row-wise work meets its selection in one of three ways.

- Rows that fit one tile never leave UB: the selection is one more step of the row-wise kernel.
- Of longer rows, the selection computes each chunk of its keys where it would have loaded it.
- Otherwise the keys pass through global memory, from one phase of the kernel to the next.

In the last two, the results of the selection reach the rest of the work through global memory.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....dialects import rows
from ....dialects.pto.chips import Chip
from ....dialects.pto.types import Element
from ....dialects.tensor_ops import element_of, shape_of
from ...host import HostBuilder
from ...planning import Choice
from ..builder.estimator import estimate
from ..builder.program import Phase
from ..builder.storage import Matrix
from ..builder.tiles import DoesNotFit, TileBuilder
from ..builder.writer import write_program
from ..select.hooks import TileSelector
from ..select.operations import Program
from ..select.planned import TileStrategy, parameters_of
from ..select.selection import Compute, Prologue
from .phases import Stored, Work, cheapest_tiling, needs, phase_around, prologue
from .tiling import Tiling

_PIECES = (1, 2, 4, 8)
"""Into how many pieces a prologue may cut a chunk, to fit beside the selection in UB."""


class Lowered(NamedTuple):
    phases: list[Phase]
    stored: dict[SSAValue, Matrix]
    """The matrices in which the phases find and leave the region's tensors."""


def build_region(
    host: HostBuilder,
    chip: Chip,
    fused: rows.FusedOp,
    choice: Choice | None,
    operands: Sequence[SSAValue],
) -> list[SSAValue]:
    """Launch a region, whose selection has `choice` if it holds one, and give its results."""
    region = _Region(chip, fused)
    phases, stored = region.cheapest(choice)[1] if choice else region.without_selection()
    buffers = {stored[x].buffer: y for x, y in zip(fused.arguments, operands, strict=True)}
    for tensor, result in zip(fused.yielded, fused.results, strict=True):
        if (matrix := stored[tensor].buffer) not in buffers:
            name = result.name_hint or matrix.name
            buffers[matrix] = host.alloc(name, element_of(result), shape_of(result))
    write_program(host, chip, phases, buffers)
    return [buffers[stored[tensor].buffer] for tensor in fused.yielded]


def region_cycles(chip: Chip, fused: rows.FusedOp, choice: Choice) -> float:
    """The estimate of a whole region, if its selection has `choice`."""
    region = _being_planned(chip, fused)
    if not isinstance(choice.strategy, TileStrategy):
        return choice.plan.cycles + region.apart_from_selection()
    return region.cheapest(choice)[0]


@lru_cache(maxsize=1)
def _being_planned(chip: Chip, fused: rows.FusedOp) -> "_Region":
    """The choices of one selection share the tilings that are found for the work around it."""
    return _Region(chip, fused)


class _Region:
    def __init__(self, chip: Chip, fused: rows.FusedOp) -> None:
        self.chip, self.fused = chip, fused
        self.before, self.after = fused.before_selection(), fused.after_selection()
        self._tilings: dict[tuple[SSAValue, ...], Tiling] = {}

    def without_selection(self) -> Lowered:
        stored = self._matrices({}, ())
        return Lowered(self._phases("rowwise", self.after, stored), stored)

    def apart_from_selection(self) -> float:
        """The cycles of the row-wise work, if it needs launches of its own."""
        ends = *self._selection.operands, *self._selection.results
        stored = self._matrices({x: _matrix(x) for x in ends}, needs(self.after))
        phases = self._around(Program([], [], []), stored).phases
        return sum(estimate([phase], self.chip) for phase in phases)

    def cheapest(self, choice: Choice) -> tuple[float, Lowered]:
        strategy, problem, plan = choice.strategy, choice.problem, parameters_of(choice.plan)
        assert isinstance(strategy, TileStrategy)

        def estimated(lowered: Lowered) -> tuple[float, Lowered]:
            return estimate(lowered.phases, self.chip) * strategy.MARGIN, lowered

        found = [estimated(self._through_memory(strategy.program(problem, plan)))]
        if selector := strategy.tile_selector(problem, plan):
            with suppress(DoesNotFit):
                found.append(estimated(self._within_tiles(selector)))
        elif strategy.takes_prologue(problem, plan) and self._has_cheap_keys():
            for pieces in _PIECES:
                with suppress(DoesNotFit):
                    program = partial(strategy.program, problem, plan)
                    found.append(estimated(self._with_prologue(program, pieces)))
                    break
        return min(found, key=lambda each: each[0])

    def _within_tiles(self, selector: TileSelector) -> Lowered:
        stored, fused = self._matrices({}, ()), self.fused
        results = [x for x in dict.fromkeys(fused.yielded) if x not in fused.arguments]
        work = Work.of(self.chip, fused.rows, fused.steps, stored, results)
        return Lowered([phase_around(selector, work, stored)], stored)

    def _has_cheap_keys(self) -> bool:
        keys = self._selection.input
        is_needed_whole = keys in (*self.fused.yielded, *self._selection.operands[1:])
        return keys.owner in self.before and _is_cheap(keys.owner) and not is_needed_whole

    def _with_prologue(self, program_with: Callable[[Prologue], Program], pieces: int) -> Lowered:
        def compute_keys(b: TileBuilder, batch: int, chunk: int) -> Compute:
            return prologue(work, pieces, b, batch, chunk)

        keys, program = self._selection.input, program_with(compute_keys)
        ends = {x: matrix for x, matrix in self._ends(program).items() if x is not keys}
        stored = self._matrices(ends, needs(self.after) | {keys})
        work = Work.of(self.chip, self.fused.rows, self._redone(stored), stored, [keys])
        return self._around(program, stored)

    def _through_memory(self, program: Program) -> Lowered:
        return self._around(program, self._matrices(self._ends(program), needs(self.after)))

    def _around(self, program: Program, stored: dict[SSAValue, Matrix]) -> Lowered:
        prepare = self._phases("prepare", self.before, stored)
        finish = self._phases("finish", [*self._redone(stored), *self.after], stored)
        return Lowered([*prepare, *program.phases, *finish], stored)

    @property
    def _selection(self) -> rows.SelectionOp:
        assert self.fused.selection
        return self.fused.selection

    def _ends(self, program: Program) -> dict[SSAValue, Matrix]:
        """The matrices of the selection's operands and results."""
        ends = (
            *zip(self._selection.operands, program.operands, strict=False),
            *zip(self._selection.results, program.results, strict=True),
        )
        return {x: matrix.reshaped(*_extent(x)) for x, matrix in ends if matrix}

    def _matrices(self, ends: Stored, needed: Collection[SSAValue]) -> dict[SSAValue, Matrix]:
        """A matrix for each operand and result, and for what later phases need from the first."""
        stored, fused = dict(ends), self.fused
        for tensor in (*fused.arguments, *fused.yielded, *_handed_over(self.before, needed)):
            stored.setdefault(tensor, _matrix(tensor))
        return stored

    def _redone(self, stored: Stored) -> list[Operation]:
        """Maps cost less than a store and a load, so later phases compute them again."""
        return [op for op in self.before if _is_cheap(op) and op.results[0] not in stored]

    def _phases(self, name: str, ops: Sequence[Operation], stored: Stored) -> list[Phase]:
        """The cheapest phase that stores those results of `ops` that have a matrix, if any do."""
        results = tuple(x for op in ops for x in op.results if x in stored)
        if not results:
            return []
        work = Work.of(self.chip, self.fused.rows, ops, stored, results)
        if (key := (*work.inputs, *results)) not in self._tilings:
            self._tilings[key] = cheapest_tiling(work, stored)
        return [work.phase(name, stored, self._tilings[key])]


def _matrix(tensor: SSAValue) -> Matrix:
    return Matrix(tensor.name_hint or "x", Element.of(element_of(tensor)), *_extent(tensor))


def _extent(tensor: SSAValue) -> tuple[int, int]:
    """A tensor's shape as a matrix. A value for each row makes one row, which moves as a whole."""
    height, width = rows.extent_of(tensor)
    return (1, height) if width == 1 else (height, width)


def _is_cheap(op: object) -> bool:
    return isinstance(op, rows.MapOp | rows.IotaOp)


def _handed_over(before: Sequence[Operation], wanted: Collection[SSAValue]) -> Iterator[SSAValue]:
    """The results of `before` that must be stored, so that cheap ops can make all of `wanted`."""
    needed = set(wanted)
    for op in reversed(before):
        if _is_cheap(op) and op.results[0] in needed:
            needed |= needs([op])
        else:
            yield from (result for result in op.results if result in needed)

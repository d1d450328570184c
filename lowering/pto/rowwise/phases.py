"""Row-wise ops as a phase of a program, or as the prologue of a selection's phase."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import lcm

from xdsl.ir import Operation, SSAValue

from ....dialects import rows
from ....dialects.pto.chips import Chip
from ...builder import Scalar
from ...chunks import ceil_div
from ...planning import Unsupported
from ..builder.estimator import estimate
from ..builder.program import Phase
from ..builder.storage import LANES, Matrix, View
from ..builder.tiles import DoesNotFit, TileBuilder
from ..select.hooks import TileSelector
from ..select.selection import Compute
from .graph import Graph
from .kernel import PieceKernel, RowwiseKernel
from .nodes import shorten_picks
from .tiling import Tiling, pitch_of, tilings
from .translate import Translation

Stored = Mapping[SSAValue, Matrix]

_OFFERED = 2
"""How many tilings of each series are estimated: the first that fit."""


def needs(ops: Iterable[Operation]) -> set[SSAValue]:
    return {operand for op in ops for each in op.walk() for operand in each.operands}


@dataclass(frozen=True)
class Work:
    """Ops that compute `results` from `inputs`, which lie in global memory."""

    chip: Chip
    rows: int
    ops: Sequence[Operation]
    inputs: Stored
    results: Sequence[SSAValue]

    @staticmethod
    def of(
        chip: Chip,
        height: int,
        ops: Sequence[Operation],
        stored: Stored,
        results: Sequence[SSAValue],
    ) -> "Work":
        """Only those of `ops` on which the results depend."""
        needed, kept = set(results), list[Operation]()
        for op in reversed(ops):
            if needed.intersection(op.results):
                kept.append(op)
                needed |= needs([op])
        made = {result for op in kept for result in op.results}
        inputs = {x: matrix for x, matrix in stored.items() if x in needed and x not in made}
        return Work(chip, height, kept[::-1], inputs, results)

    @property
    def width(self) -> int:
        """That of its widest tensor."""
        steps = (x for op in self.ops for x in op.walk() if isinstance(x, rows.RowsOp))
        tensors = (x for step in steps for x in (*step.operands, *step.results))
        return max(rows.extent_of(x)[1] for x in (*tensors, *self.inputs))

    @property
    def segment(self) -> int:
        """The least length that holds whole segments of every reduction that has several."""
        reductions = (x for op in self.ops for x in op.walk() if isinstance(x, rows.ReduceOp))
        return lcm(*(x.length for x in reductions if x.length < x.shape[1]))

    def translated(self, tiling: Tiling, selector: TileSelector | None = None) -> Translation:
        graph = Graph(tiling, self.chip)
        translation = Translation(graph, self.inputs, selector)
        translation.run(self.ops)
        return translation

    def phase(
        self, name: str, stored: Stored, tiling: Tiling, selector: TileSelector | None = None
    ) -> Phase:
        """Compute the results, and store each in its matrix."""
        translation = self.translated(tiling, selector)
        stores = [translation.store(x, stored[x]) for x in self.results]
        shorten_picks(stores)
        body = RowwiseKernel(translation.graph, stores).write
        if tiling.parts > 1:
            return Phase(name, tiling.groups, tiling.parts, body, syncs=True)
        return Phase(name, tiling.rows, 1, body)


def cheapest_tiling(work: Work, stored: Stored) -> Tiling:
    cause = ""

    def attempt(tiling: Tiling) -> tuple[float, Tiling] | None:
        nonlocal cause
        try:
            return estimate([work.phase("trial", stored, tiling)], work.chip), tiling
        except DoesNotFit as error:
            cause = str(error)
            return None

    series = tilings(work.rows, work.width, work.segment, work.chip)
    found = [x for each in series for x in islice(filter(None, map(attempt, each)), _OFFERED)]
    if not found:
        raise Unsupported(f"its row-wise work holds too many values at once: {cause}")
    return min(found, key=lambda each: each[0])[1]


def phase_around(selector: TileSelector, work: Work, stored: Stored) -> Phase:
    """Work that holds a selection, in the selection's own batches."""
    cores = min(work.chip.cores, work.rows)
    if selector.cut.width == 1:
        raise DoesNotFit("it needs at least two keys in each row")
    tiling = Tiling(work.rows, cores, selector.batch, max(pitch_of(work.width), LANES))
    return work.phase("select", stored, tiling, selector)


def prologue(work: Work, pieces: int, b: TileBuilder, batch: int, chunk: int) -> Compute:
    """Compute each chunk of a selection's keys as it is needed, in so many pieces."""
    (keys,) = work.results
    width, size = rows.extent_of(keys)[1], chunk // pieces
    if batch > 1 or chunk % (pieces * LANES) or size >= width:
        raise DoesNotFit("keys are computed a row at a time, in pieces of whole repeats")
    # Each piece is computed by itself, as if a core of its own held it.
    translation = work.translated(Tiling(work.rows, 1, 1, size, parts=ceil_div(width, size)))
    kernel = PieceKernel(b, translation.graph, translation.whole(keys))

    def compute(dst: View, row: Scalar, col: Scalar) -> None:
        with b.loop(1 if pieces == 1 else (dst.valid_cols + (size - 1)) // size, "piece") as n:
            kernel.write(dst.shaped(1, size, n * size), row, col // size + n)

    return compute

"""A `rows.fused` region as phases: the work before its selection, the selection, and the rest."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from xdsl.ir import Operation, SSAValue

from ....dialects import rows
from ....dialects.pto.chips import Chip
from ....dialects.pto.types import Element
from ....dialects.tensor_ops import element_of, shape_of
from ...host import HostBuilder
from ...planning import Unsupported
from ..builder.estimator import estimate
from ..builder.program import Phase
from ..builder.storage import Matrix
from ..builder.tiles import DoesNotFit
from ..builder.writer import write_program
from ..select.operations import Program
from .graph import Graph
from .kernel import RowwiseKernel
from .tiling import Tiling, tilings
from .translate import Translation

Stored = Mapping[SSAValue, Matrix]

_OFFERED = 2
"""How many tilings of each series are estimated: the first that fit."""


def build_region(
    host: HostBuilder,
    chip: Chip,
    fused: rows.FusedOp,
    selector: Program | None,
    operands: Sequence[SSAValue],
) -> list[SSAValue]:
    """Launch a region, whose selection is `selector` if it has one, and give its results."""
    phases, stored = region_phases(chip, fused, selector)
    buffers = {stored[x].buffer: y for x, y in zip(fused.arguments, operands, strict=True)}
    for tensor, result in zip(fused.yielded, fused.results, strict=True):
        if (matrix := stored[tensor].buffer) not in buffers:
            name = result.name_hint or matrix.name
            buffers[matrix] = host.alloc(name, element_of(result), shape_of(result))
    write_program(host, chip, phases, buffers)
    return [buffers[stored[tensor].buffer] for tensor in fused.yielded]


def region_phases(
    chip: Chip, fused: rows.FusedOp, selector: Program | None
) -> tuple[list[Phase], Stored]:
    """The phases of a region, and the matrices in which they find and leave its tensors."""
    stored: dict[SSAValue, Matrix] = {}
    before, after = fused.before_selection(), fused.after_selection()
    if selector and (selection := fused.selection):
        ends = (
            *zip(selection.operands, selector.operands, strict=False),
            *zip(selection.results, selector.results, strict=True),
        )
        stored |= {x: matrix.reshaped(*_extent(x)) for x, matrix in ends if matrix}
    for tensor in (*fused.arguments, *fused.yielded, *_handed_over(before, after)):
        name, element = tensor.name_hint or "x", Element.of(element_of(tensor))
        stored.setdefault(tensor, Matrix(name, element, *_extent(tensor)))
    early = {result for op in before for result in op.results}
    late = {result for op in after for result in op.results}
    # Maps cost less than a store and a load, so the later phase computes again those that it needs.
    redone = [op for op in before if _is_cheap(op) and op.results[0] not in stored]
    return [
        *_best_phase("prepare", chip, fused, before, stored, early),
        *(selector.phases if selector else ()),
        *_best_phase(
            "finish" if selector else "rowwise", chip, fused, [*redone, *after], stored, late
        ),
    ], stored


def _extent(tensor: SSAValue) -> tuple[int, int]:
    """A tensor's shape as a matrix. A value for each row makes one row, which moves as a whole."""
    height, width = rows.extent_of(tensor)
    return (1, height) if width == 1 else (height, width)


def _is_cheap(op: Operation) -> bool:
    return isinstance(op, rows.MapOp | rows.IotaOp)


def _needs(ops: Sequence[Operation]) -> set[SSAValue]:
    return {operand for op in ops for each in op.walk() for operand in each.operands}


def _handed_over(before: Sequence[Operation], after: Sequence[Operation]) -> Iterator[SSAValue]:
    """The tensors that pass from the work before the selection to the work after it."""
    needed = _needs(after)
    for op in reversed(before):
        if _is_cheap(op) and op.results[0] in needed:
            needed.update(op.operands)
        else:
            yield from (result for result in op.results if result in needed)


def _best_phase(
    name: str,
    chip: Chip,
    fused: rows.FusedOp,
    ops: Sequence[Operation],
    stored: Stored,
    made: set[SSAValue],
) -> list[Phase]:
    """The cheapest phase that stores those of `made` that have a matrix, if there are any."""
    results = {x: matrix for x, matrix in stored.items() if x in made}
    if not results:
        return []
    ops, needed = _contributing(ops, results)
    inputs = {x: matrix for x, matrix in stored.items() if x in needed and x not in made}
    tensors = (
        x
        for op in ops
        for each in op.walk()
        if isinstance(each, rows.RowsOp)
        for x in (*each.operands, *each.results)
    )
    width, cause = max(rows.extent_of(x)[1] for x in tensors), ""

    def attempt(tiling: Tiling) -> tuple[float, Phase] | None:
        nonlocal cause
        translation = Translation(Graph(tiling, not chip.stages_scalars), inputs)
        translation.run(ops)
        kernel = RowwiseKernel(translation.graph, [translation.store(*x) for x in results.items()])
        if tiling.parts > 1:
            phase = Phase(name, tiling.groups, tiling.parts, kernel.write, syncs=True)
        else:
            phase = Phase(name, tiling.rows, 1, kernel.write)
        try:
            return estimate([phase], chip), phase
        except DoesNotFit as error:
            cause = str(error)
            return None

    series = tilings(fused.rows, width, chip)
    found = [x for each in series for x in islice(filter(None, map(attempt, each)), _OFFERED)]
    if not found:
        raise Unsupported(f"its row-wise work holds too many values at once: {cause}")
    return [min(found, key=lambda each: each[0])[1]]


def _contributing(
    ops: Sequence[Operation], results: Stored
) -> tuple[list[Operation], set[SSAValue]]:
    """The ops on which the results depend, and all the tensors that those use."""
    needed, kept = set(results), list[Operation]()
    for op in reversed(ops):
        if needed.intersection(op.results):
            kept.append(op)
            needed |= _needs([op])
    return kept[::-1], needed

"""A problem as matrices, keys and phases."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from ....dialects.pto.chips import Chip
from ....dialects.pto.manual import chip_for
from ....dialects.pto.types import Element
from ...planning import Problem
from ..builder.program import Phase, together
from ..builder.storage import Matrix
from ..keys import NARROW_BITS, FloatKeys, IntegerKeys, Keys
from ..layout import transpose_phase
from .crowded import exact_phases
from .lengths import Horizon
from .selection import Prologue, Selection, Selector

ARG_EXTREMES = ("argmax", "argmin")
SELECTIONS = ("topk", "sort")


class Program(NamedTuple):
    operands: list[Matrix]
    results: list[Matrix | None]
    """None for one that nothing reads."""
    phases: list[Phase]


def chip_of(problem: Problem) -> Chip:
    return chip_for(problem.part, problem.max_cores)


def _stack(name: str, element: Element, problem: Problem, length: int) -> Matrix:
    """`length` elements for each of the problem's rows, which are columns if it has `inner`."""
    if problem.inner == 1:
        return Matrix(name, element, problem.rows, length)
    return Matrix(name, element, problem.rows // problem.inner * length, problem.inner)


def input_of(problem: Problem) -> Matrix:
    element = Element.I32 if problem.integer else Element(problem.format.name)
    return _stack("x", element, problem, problem.width)


def keys_of(problem: Problem) -> Keys:
    if problem.integer:
        narrow = problem.key_bits is not None and problem.key_bits <= NARROW_BITS
        return IntegerKeys(largest=problem.largest, stable=problem.stable, narrow=narrow)
    return FloatKeys(
        largest=problem.largest,
        stable=problem.stable,
        bits=problem.format.bits,
        nnan=problem.nnan,
        nan_wins=problem.op in ARG_EXTREMES,
        expects_nan=problem.expects_nan,
    )


def selection_of(problem: Problem, prologue: Prologue | None = None) -> Selection:
    x = input_of(problem)
    first, second = problem.used if problem.op in SELECTIONS else (False, True)
    values = _stack("values", x.element, problem, problem.k) if first or not second else None
    indices = _stack("indices", Element.I32, problem, problem.k) if second or not first else None
    horizon = None
    if problem.horizon or problem.lengths:
        matrix = Matrix("lengths" if problem.lengths else "horizon", Element.I32, 1, problem.rows)
        horizon = Horizon(matrix, problem.width, ends_rows=problem.lengths)
    keys = keys_of(problem)
    return Selection(x, problem.k, values, indices, keys, problem.sorted, horizon, prologue)


def program_of(problem: Problem, selection: Selection, phases: list[Phase]) -> Program:
    operands = [selection.x, *([selection.horizon.matrix] if selection.horizon else [])]
    results = [selection.values] if problem.op in SELECTIONS else []
    return Program(operands, [*results, selection.indices], phases)


def exactly(problem: Problem, selector: Selector, prologue: Prologue | None) -> Program:
    """The program of a selector that leaves crowded rows to a second selection."""
    selection = selection_of(problem, prologue)
    # Integer keys beyond a row's length are the least or the greatest i32, and so crowd it.
    often = problem.integer and problem.horizon
    return program_of(
        problem, selection, exact_phases(chip_of(problem), selection, selector, often)
    )


def between_transposes(problem: Problem, along_rows: Callable[[Problem], Program]) -> Program:
    """Select along a middle axis by way of a transposed copy in global memory."""
    program, planes = along_rows(replace(problem, inner=1)), problem.rows // problem.inner
    x = input_of(problem)
    phases = [transpose_phase(x, program.operands[0], planes), *program.phases]
    if problem.k == 1:
        return Program([x], program.results, phases)
    results = [m and _stack(m.name, m.element, problem, problem.k) for m in program.results]
    pairs = zip(filter(None, program.results), filter(None, results), strict=True)
    back = reduce(together, (transpose_phase(*pair, planes) for pair in pairs))
    return Program([x], results, [*phases, back])

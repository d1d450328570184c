"""Each op of the `sort` dialect as a selection, with its guards and its epilogue."""

from typing import NamedTuple

from ....dialects.pto.types import Element
from ...planning import Problem
from ..builder.program import Phase
from ..builder.storage import Matrix
from ..keys import Guard, Keys
from .selection import Selection, Selector
from .specials import select_twice

ARG_EXTREMES = ("argmax", "argmin")
SELECTIONS = ("topk", "sort")


class Program(NamedTuple):
    operands: list[Matrix]
    results: list[Matrix | None]
    """None for one that nothing reads."""
    phases: list[Phase]


def input_of(problem: Problem) -> Matrix:
    return Matrix("x", Element(problem.format.name), problem.rows, problem.width)


def keys_of(problem: Problem) -> Keys:
    guard = Guard.NONE if problem.nnan else Guard.SPARE if problem.format.bits == 16 else Guard.TIED
    return Keys(guard, problem.largest, problem.stable, nan_wins=problem.op in ARG_EXTREMES)


def around_selection(problem: Problem, selector: Selector) -> Program:
    x, keys, rows, k = input_of(problem), keys_of(problem), problem.rows, problem.k
    indices = Matrix("indices", Element.I32, rows, k)

    def select(values: Matrix | None, indices: Matrix | None) -> list[Phase]:
        selection = Selection(x, k, values, indices, keys, problem.sorted)
        return (
            select_twice(selection, selector) if keys.guard == Guard.TIED else selector(selection)
        )

    if problem.op in ARG_EXTREMES:
        return Program([x], [indices], select(None, indices))
    first, second = problem.used if any(problem.used) else (True, True)
    wanted = indices if second else None
    values = Matrix("values", x.element, rows, k) if first else None
    return Program([x], [values, wanted], select(values, wanted))

"""Recognises comparators and reducers by their exact structure, never by trying values."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ..graph.nodes import Refusal
from .ops import constant_values, keyword, name_of

_LONGEST = 20_000


class Key(NamedTuple):
    operand: int
    largest: bool
    total: bool


def _formula(op: Operation, *parameters: str) -> str:
    """What the op's region returns, as text such as `LT(a, b)`."""
    block = op.regions[0].block
    terms: dict[SSAValue, str] = dict(zip(block.args, parameters, strict=True))
    # `jax.export` leaves constants outside the region.
    outer = [x.owner for each in block.ops for x in each.operands if x.owner.parent is not block]
    constants = [x for x in outer if isinstance(x, Operation) and not x.operands]
    term = ""
    for each in (*constants, *block.ops):
        head = name_of(each).removeprefix("stablehlo.")
        if head == "compare":
            head = keyword(each, "comparison_direction")
            head += "_total" * (keyword(each, "compare_type") == "TOTALORDER")
        term = ", ".join(terms.get(x, "?") for x in each.operands)[:_LONGEST]
        if head == "constant":
            term = _number(each)
        elif head != "return":
            term = f"{head}({term})"
        terms |= dict.fromkeys(each.results, term)
    return term


def _number(constant: Operation) -> str:
    values = constant_values(constant)
    is_negative_nan = values != values and values.tobytes()[-1] >= 0x80
    return "-nan" if is_negative_nan else str(float(values))


def _tests(operand: int) -> Iterator[tuple[Key, str, str]]:
    """Each way to compare by one key: the test for coming first, and the test for a tie."""
    raw = f"a{operand}", f"b{operand}"
    # In JAX's key the zeros are one value, and so are the NaNs.
    canonical = [f"select(NE({x}, {x}), nan, select(EQ({x}, 0.0), 0.0, {x}))" for x in raw]
    for (a, b), test, suffix in product((raw, canonical), ("LT", "GT"), ("", "_total")):
        total, tie = bool(suffix) and a in raw, f"EQ{suffix}({a}, {b})"
        yield Key(operand, test == "GT", total), f"{test}{suffix}({a}, {b})", tie
        yield Key(operand, test == "LT", total), f"{test}{suffix}({b}, {a})", tie


def sort_keys(op: Operation) -> list[Key]:
    """The keys that a sort's comparator looks at, one after the other."""
    operands = range(len(op.regions[0].block.args) // 2)
    rest = whole = _formula(op, *(f"{side}{n}" for n in operands for side in "ab"))
    keys: list[Key] = []
    while True:
        unused = [n for n in operands if all(key.operand != n for key in keys)]
        for key, first, tie in (test for n in unused for test in _tests(n)):
            if rest == first:
                return [*keys, key]
            if rest.startswith(prefix := f"or({first}, and({tie}, ") and rest.endswith("))"):
                keys, rest = [*keys, key], rest[len(prefix) : -2]
                break
        else:
            raise Refusal(f"has a comparator that sortir does not know: {_shown(whole)}")


def reduces_to_largest(op: Operation) -> bool:
    """Whether a reduction of values and indices is an argmax, and not an argmin."""
    found = _formula(op, "a", "i", "b", "j")
    for test in "GL":
        wins = f"or({test}T(a, b), NE(a, a))"
        as_jax = f"select({wins}, a, b), select(or({wins}, and(EQ(a, b), LT(i, j))), i, j)"
        wins = f"{test}E(a, b)"
        as_torch = f"select({wins}, a, b), select(EQ(a, b), minimum(i, j), select({wins}, i, j))"
        if found in (as_jax, as_torch):
            return test == "G"
    raise Refusal(f"has a reducer that sortir does not know: {_shown(found)}")


def combiner(op: Operation, *known: str) -> str:
    """The one op, such as `add`, that joins two values; `replace` if the second is kept."""
    found = _formula(op, "a", "b")
    for name in known:
        if found in (("b",) if name == "replace" else (f"{name}(a, b)", f"{name}(b, a)")):
            return name
    raise Refusal(f"combines values by {_shown(found)}, but supports only {', '.join(known)}")


def _shown(formula: str) -> str:
    return formula if len(formula) <= 200 else f"{formula[:200]}…"

"""Recognises comparators and reducers by their exact structure, never by trying values."""

from __future__ import annotations

import re

from xdsl.ir import Operation, SSAValue

from .ops import Refusal, attribute, name_of, scalar

_LONGEST = 2000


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
            head = re.findall(r"\w+", str(attribute(each, "comparison_direction")))[-1]
            head += "_total" * ("TOTALORDER" in str(attribute(each, "compare_type")))
        term = f"{head}({', '.join(terms.get(x, '?') for x in each.operands)})"[:_LONGEST]
        if head == "constant":
            term = str(scalar(each))
        terms |= dict.fromkeys(each.results, term)
    return term


def _canonical(x: str) -> str:
    """JAX's key, in which the zeros are one value and so are the NaNs."""
    return f"select(NE({x}, {x}), nan, select(EQ({x}, 0.0), 0.0, {x}))"


def sorts_descending(op: Operation) -> bool:
    found = _formula(op, "a", "b", *["payload"] * (2 * len(op.operands) - 2))
    for a, b in (("a", "b"), (_canonical("a"), _canonical("b"))):
        for test in ("LT", "GT", "LT_total", "GT_total"):
            if found == f"return({test}({a}, {b}))":
                return test.startswith("GT")
            if found == f"return({test}({b}, {a}))":
                return test.startswith("LT")
    raise Refusal(f"has a comparator that sortir does not know: {_shown(found)}")


def reduces_to_largest(op: Operation) -> bool:
    if len(op.operands) != 4:
        raise Refusal("is supported only as argmax or argmin")
    found = _formula(op, "a", "i", "b", "j")
    for test in ("GT", "LT"):
        wins = f"or({test}(a, b), NE(a, a))"
        index = f"select(or({wins}, and(EQ(a, b), LT(i, j))), i, j)"
        if found == f"return(select({wins}, a, b), {index})":
            return test == "GT"
    raise Refusal(f"has a reducer that sortir does not know: {_shown(found)}")


def _shown(formula: str) -> str:
    return formula if len(formula) <= 200 else f"{formula[:200]}…"

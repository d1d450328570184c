"""The choice of the cheapest legal plan for a selection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from ..dialects import rows
from ..dialects.diagnostics import SortirError, location_of
from ..dialects.parts import Part
from ..dialects.tensor_ops import from_attribute
from .planning import Backend, Choice, Problem, Strategy, Unsupported, Wishes

PLUGINS = "sortir.strategies"
"""The entry-point group of other packages' strategies. Each entry is named after its target."""


@dataclass
class Survey:
    """What the planner considered for one selection."""

    selection: rows.SelectionOp
    choices: list[Choice] = field(default_factory=list[Choice])
    """The legal plans, with the one that is taken first. Their cycles cover the fused work too."""
    refusals: dict[str, str] = field(default_factory=dict[str, str])
    """Why each of the other strategies does not apply."""


def choose(backend: Backend, op: rows.SelectionOp, part: Part, strategy: str = "auto") -> Choice:
    """The cheapest legal plan that agrees with the op's own `plan`, or else with `strategy`."""
    found = survey(backend, op, part, strategy)
    if not found.choices:
        causes = "; ".join(f"{name} {cause}" for name, cause in found.refusals.items())
        raise refusal(op, part, causes or "the vendor has no kernel for it")
    return found.choices[0]


def takes_lengths(backend: Backend, op: rows.SelectOp, part: Part, strategy: str) -> bool:
    """Whether a plan that is allowed can build the op with its `lengths` as they are."""
    is_offered = any(each.takes_lengths for each in backend.strategies)
    return is_offered and bool(survey(backend, op, part, strategy).choices)


def survey(backend: Backend, op: rows.SelectionOp, part: Part, strategy: str = "auto") -> Survey:
    problem = Problem.of(op, part)
    wishes = {key: from_attribute(x) for key, x in (op.plan.data.items() if op.plan else ())}
    name = str(wishes.pop("strategy", strategy))
    wishes.pop("extended", None)  # It describes a plan, and chooses nothing.
    try:
        if problem.format not in backend.formats:
            raise Unsupported(f"it has no {problem.format.name}")
        if "max_cores" in wishes:
            problem = _capped(backend, problem, "max_cores", wishes.pop("max_cores"))
        strategies = _candidates(backend, problem, name)
        # `cores` is the key of that name if a named strategy offers the value, and otherwise a cap.
        is_cap = "cores" in wishes and name == "auto"
        found = Survey(op) if is_cap else _collect(op, strategies, problem, wishes)
        if "cores" in wishes and not found.choices:
            problem = _capped(backend, problem, "cores", wishes.pop("cores"))
            found = _collect(op, _candidates(backend, problem, name), problem, wishes)
    except Unsupported as cause:
        raise refusal(op, part, str(cause)) from None
    if isinstance(fused := op.parent_op(), rows.FusedOp) and len(found.choices) > 1:
        found.choices = [
            replace(each, plan=replace(each.plan, cycles=backend.cycles(fused, each)))
            for each in found.choices
        ]
    found.choices.sort(key=lambda choice: (choice.plan.last_resort, choice.plan.cycles))
    return found


def _capped(backend: Backend, problem: Problem, key: str, cores: object) -> Problem:
    if type(cores) is not int or cores < 1:
        raise Unsupported(f"the plan's '{key}' must be an integer from 1 up, not {cores}")
    return backend.limited(problem, min(cores, problem.max_cores or cores))


def _collect(
    op: rows.SelectionOp, strategies: Sequence[Strategy], problem: Problem, wishes: Wishes
) -> Survey:
    found, cap = Survey(op), problem.max_cores
    for strategy in strategies:
        try:
            if problem.lengths and not strategy.takes_lengths:
                raise Unsupported("takes lengths only as masked keys, and has to be named for that")
            plans = [*strategy.complete(problem, wishes)]
            within = [x for x in plans if cap is None or x.parameters.get("cores", 1) <= cap]
            if not within:
                raise Unsupported(f"needs more than {cap} cores" if plans else "has no plan for it")
            found.choices += (Choice(strategy, problem, plan) for plan in within)
        except Unsupported as cause:
            found.refusals[strategy.name] = str(cause)
    return found


def _candidates(backend: Backend, problem: Problem, name: str) -> list[Strategy]:
    offered = (*_plugins(problem.target), *backend.strategies)
    able = {each.name: each for each in offered if problem.op in each.ops}
    if name == "auto":
        return list(able.values())
    if name == "vendor":
        return [able[each] for each in backend.vendor_strategies(problem)]
    if name not in able:
        known = ", ".join(["auto", "vendor", *able])
        raise Unsupported(f"it has no strategy '{name}' for this op, only {known}")
    return [able[name]]


@cache
def _plugins(target: str) -> list[Strategy]:
    return [entry.load()() for entry in entry_points(group=PLUGINS, name=target)]


def origin_of(op: Operation) -> str | None:
    """The description of the `sort` op that an op, or one within it, stands for."""
    found = (each.attributes.get(rows.ORIGIN) for each in op.walk())
    return next((each.data for each in found if isinstance(each, StringAttr)), None)


def refusal(op: Operation, part: Part, cause: str) -> SortirError:
    """The error for an op that cannot be built, under the name that the user wrote."""
    name = f"sort.{origin.split()[0]}" if (origin := origin_of(op)) else op.name
    return SortirError(f"'{name}' cannot be built for {part.target}: {cause}", location_of(op))

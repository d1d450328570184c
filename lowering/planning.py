"""What a target offers the planner, and the choice of the cheapest plan."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from xdsl.dialects.builtin import DictionaryAttr, ModuleOp
from xdsl.ir import SSAValue

from ..dialects import sort
from ..dialects.diagnostics import op_error
from ..dialects.elements import FORMATS, FloatFormat
from .host import HostBuilder


@dataclass(frozen=True)
class Problem:
    """An op in normal form, `rows × width` along the last axis, on one target."""

    target: str
    op: str
    """"topk", "sort", "argmax", "argmin", "route", "expert_weight" or "sample"."""
    rows: int
    width: int
    format: FloatFormat
    k: int
    """How many elements of a row are kept: the width for a sort, 1 for argmax and argmin."""
    largest: bool = True
    sorted: bool = True
    stable: bool = False
    """Always true for argmax, argmin, route and sample."""
    nnan: bool = False
    used: tuple[bool, ...] = (True, True)
    """For each result, whether anything reads it."""
    scoring: str = "softmax"
    normalize: bool = True
    expert: int = 0
    p: float = 1.0
    temperature: float = 1.0

    @staticmethod
    def of(op: sort.PlannedOp, target: str) -> Problem:
        if len(op.shape) != 2 or op.axis != 1:
            raise op_error(
                op, "must have rank 2 and work on the last axis; run sort-normalize-axis"
            )
        given = op.settings()
        descending = not isinstance(op, sort.ArgMinOp)
        return Problem(
            target,
            op.name.removeprefix("sort."),
            op.shape[0],
            op.width,
            FORMATS[op.element],
            k=1 if isinstance(op, sort.ArgExtremeOp) else op.kept,
            largest=bool(given.get("largest", given.get("descending", descending))),
            sorted=bool(given.get("sorted", True)),
            stable=bool(given.get("stable", True)),
            nnan=bool(given["nnan"]),
            used=tuple(result.first_use is not None for result in op.results),
            scoring=str(given.get("scoring", "softmax")),
            normalize=bool(given.get("normalize", True)),
            expert=int(given.get("expert", 0)),
            p=float(given.get("p", 1.0)),
            temperature=float(given.get("temperature", 1.0)),
        )


class Unsupported(Exception):
    """A strategy or a target cannot take a problem. The message gives the cause."""


@dataclass(frozen=True)
class Plan:
    """One legal way to build a problem."""

    cycles: float
    """An estimate, which only ranks plans."""
    parameters: Mapping[str, int] = field(default_factory=dict[str, int])
    extended: bool = False
    """A vendor's algorithm, on a problem that the vendor's own kernel refuses."""
    last_resort: bool = False
    """The vendor's simulator cannot vouch for it, so any other plan that is allowed comes first."""

    def __getitem__(self, name: str) -> int:
        return self.parameters[name]


class Strategy(ABC):
    """An algorithm. Its docstring describes it, and its plan's keys, to users."""

    name: ClassVar[str]
    ops: ClassVar[Sequence[str]]

    @abstractmethod
    def plans(self, problem: Problem) -> Iterable[Plan]:
        """Every plan worth considering. Raises `Unsupported` if there is none."""

    @abstractmethod
    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        """Add allocations and launches, and give each result's buffer; None if it is unused."""


class Backend(ABC):
    """A family of targets, as the shared passes see it."""

    targets: ClassVar[Sequence[str]]
    formats: ClassVar[Sequence[FloatFormat]]
    strategies: ClassVar[Sequence[Strategy]]

    def default_target(self, module: ModuleOp) -> str:
        """The target of a module that names none."""
        return self.targets[0]

    def of(self, target: str) -> Backend:
        """The backend for one of `targets`, which may have strategies of its own."""
        return self

    @abstractmethod
    def vendor_strategies(self, problem: Problem) -> Sequence[str]:
        """The strategies that the vendor would choose; the cheapest of them is the baseline."""

    def reshape(self, host: HostBuilder, source: SSAValue, shape: Sequence[int]) -> SSAValue:
        return host.view(source, shape)

    @abstractmethod
    def transpose(self, host: HostBuilder, source: SSAValue) -> SSAValue:
        """Swap the last two axes of a buffer of rank 3."""


@dataclass(frozen=True)
class Choice:
    strategy: Strategy
    plan: Plan

    def entries(self) -> dict[str, sort.Setting]:
        extended = {"extended": True} if self.plan.extended else {}
        return {"strategy": self.strategy.name, **self.plan.parameters, **extended}

    def attribute(self) -> DictionaryAttr:
        return DictionaryAttr({key: sort.to_attribute(x) for key, x in self.entries().items()})


def choose(backend: Backend, op: sort.PlannedOp, target: str, strategy: str) -> Choice:
    """The cheapest legal plan that agrees with `strategy` and with the op's own `plan`."""
    problem = Problem.of(op, target)
    wishes = {key: sort.from_attribute(x) for key, x in (op.plan.data.items() if op.plan else ())}
    try:
        if problem.format not in backend.formats:
            raise Unsupported(f"it has no {problem.format.name}")
        choices = _candidates(backend, problem, str(wishes.pop("strategy", strategy)))
        for key, wish in wishes.items():
            choices = _agreeing(choices, key, wish)
    except Unsupported as cause:
        raise op_error(op, f"cannot be built for {target}: {cause}") from None
    return min(choices, key=lambda choice: (choice.plan.last_resort, choice.plan.cycles))


def _candidates(backend: Backend, problem: Problem, name: str) -> list[Choice]:
    able = {each.name: each for each in backend.strategies if problem.op in each.ops}
    if name == "auto":
        names = list(able)
    elif name == "vendor":
        names = backend.vendor_strategies(problem)
    elif name in able:
        names = [name]
    else:
        known = ", ".join(["auto", "vendor", *able])
        raise Unsupported(f"it has no strategy '{name}' for this op, only {known}")
    choices: list[Choice] = []
    causes: list[str] = []
    for each in names:
        try:
            choices += (Choice(able[each], plan) for plan in able[each].plans(problem))
        except Unsupported as cause:
            causes.append(f"{each} {cause}")
    if not choices:
        raise Unsupported("; ".join(causes) or f"no {name} strategy takes it")
    return choices


def _agreeing(choices: list[Choice], key: str, wish: sort.Setting | None) -> list[Choice]:
    offered = [choice.entries().get(key) for choice in choices]
    if wish is not None and wish in offered:
        return [choice for choice, value in zip(choices, offered, strict=True) if value == wish]
    if legal := sorted({value for value in offered if value is not None}):
        raise Unsupported(f"the plan's '{key}' must be one of {legal}, not {wish}")
    keys = sorted({key for choice in choices for key in choice.entries()})
    raise Unsupported(f"the plan has no key '{key}', only {', '.join(keys)}")

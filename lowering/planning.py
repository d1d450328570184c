"""What a target offers the planner: its strategies, their plans, and its row-wise lowering."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp, i32
from xdsl.ir import SSAValue

from ..dialects import rows
from ..dialects.elements import F32, FORMATS, FloatFormat
from ..dialects.parts import Part
from ..dialects.rows.scalars import constant_of
from ..dialects.tensor_ops import Setting
from .host import HostBuilder


@dataclass(frozen=True)
class Problem:
    """One selection of the `rows` dialect, on one part."""

    part: Part
    op: str
    """"topk", "sort", "argmax" or "argmin"."""
    rows: int
    """With `inner`, this is `outer · inner`."""
    width: int
    format: FloatFormat
    """The keys' format. Integer keys count as f32, which has their size."""
    k: int
    """How many elements of a row are kept: the width for a sort, 1 for argmax and argmin."""
    largest: bool = True
    sorted: bool = True
    stable: bool = False
    """Always true for argmax and argmin."""
    nnan: bool = False
    used: tuple[bool, ...] = (True, True)
    """For each result, whether anything reads it."""
    inner: int = 1
    """Above 1, the keys lie along the middle axis of `outer × width × inner`."""
    horizon: bool = False
    """Whether a second operand says, for each row, how far into it the winners can lie."""
    lengths: bool = False
    """Whether a second operand has the rows' lengths, for a strategy that `takes_lengths`."""
    integer: bool = False
    key_bits: int | None = None
    max_cores: int | None = None
    """The user's cap on the cores of a launch."""
    expects_nan: bool = False
    """Whether the program itself masks keys with NaN. It is a hint, on which no result depends."""
    coarse: bool = False
    """Whether f32 keys that differ in their last bit alone may count as tied."""

    @property
    def target(self) -> str:
        return self.part.target

    @staticmethod
    def of(op: rows.SelectionOp, part: Part) -> Problem:
        given = op.settings()
        if isinstance(op, rows.SelectOp):
            name, k = "sort" if op.k is None else "topk", op.kept
        else:
            name, k = op.name.removeprefix("rows."), 1
        return Problem(
            part,
            name,
            op.rows,
            op.width,
            FORMATS.get(op.element, F32),
            k,
            largest=bool(given.get("largest", name == "argmax")),
            sorted=bool(given.get("sorted", True)),
            stable=bool(given.get("stable", True)),
            nnan=bool(given["nnan"]) or op.element == i32,
            used=tuple(result.first_use is not None for result in op.results),
            inner=op.inner,
            horizon="horizon" in op.named_operands(),
            lengths="lengths" in op.named_operands(),
            integer=op.element == i32,
            key_bits=int(given["key_bits"]) if "key_bits" in given else None,
            expects_nan=_is_masked_with_nan(op.input),
            coarse=bool(given.get("coarse")) and op.element == F32.type,
        )


def _is_masked_with_nan(keys: SSAValue) -> bool:
    steps = keys.owner.steps if isinstance(keys.owner, rows.MapOp) else ()
    return any(math.isnan(constant_of(step.results[0]) or 0) for step in steps)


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

    def entries(self) -> dict[str, Setting]:
        return {**self.parameters, **({"extended": True} if self.extended else {})}


Wishes = Mapping[str, Setting | None]
"""The keys of a `plan` attribute, but for the strategy. None stands for a value of another type."""


class Strategy(ABC):
    """An algorithm for selections. Its docstring describes it, and its plan's keys, to users."""

    name: ClassVar[str]
    ops: ClassVar[Sequence[str]]
    takes_lengths: ClassVar[bool] = False
    """Whether its kernels end each row at its length. Others get masked keys and a horizon."""

    @abstractmethod
    def plans(self, problem: Problem) -> Iterable[Plan]:
        """Every plan worth considering. Raises `Unsupported` if there is none."""

    def complete(self, problem: Problem, wishes: Wishes) -> Iterable[Plan]:
        """The plans that have these keys. A strategy may override this to spare the search."""
        return agreeing(self.plans(problem), wishes)

    @abstractmethod
    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        """Add allocations and launches, and give each result's buffer; None if it is unused."""


def agreeing(plans: Iterable[Plan], wishes: Wishes) -> list[Plan]:
    """The plans that have the wished values. If none does, the refusal lists what is legal."""
    plans = list(plans)
    for key, wish in wishes.items():
        offered = [plan.entries().get(key) for plan in plans]
        if wish is not None and wish in offered:
            plans = [plan for plan, value in zip(plans, offered, strict=True) if value == wish]
        elif legal := sorted({value for value in offered if value is not None}):
            raise Unsupported(f"needs the plan's '{key}' to be one of {legal}, not {wish}")
        elif plans:
            keys = sorted({"strategy"}.union(*(plan.entries() for plan in plans)))
            raise Unsupported(f"has no plan key '{key}', only {', '.join(keys)}")
    return plans


@dataclass(frozen=True)
class Choice:
    strategy: Strategy
    problem: Problem
    plan: Plan

    def entries(self) -> dict[str, Setting]:
        """The whole plan, as its attribute holds it."""
        cap = {} if self.problem.max_cores is None else {"max_cores": self.problem.max_cores}
        return {"strategy": self.strategy.name, **self.plan.entries(), **cap}


class Backend(ABC):
    """A family of targets, as the shared passes see it."""

    targets: ClassVar[Sequence[str]]
    formats: ClassVar[Sequence[FloatFormat]]
    strategies: ClassVar[Sequence[Strategy]]
    native_integers: ClassVar[Sequence[str]] = ()
    """The selections, such as `"rows.argmax"`, whose i32 keys need not become floats first."""
    native_rank: ClassVar[int] = 1
    """The highest `rank` that its row-wise lowering takes on a `rows.reduce`."""
    across_rows: ClassVar[bool] = False
    """Whether it selects along a middle axis, with no transpose before or after."""
    few_passes: ClassVar[bool] = False
    """Whether a scan of a long row, and the start of each pass over it, cost more than its sums."""
    blocks_from: ClassVar[int | None] = None
    """The number of elements from which only the scan does."""
    searches: ClassVar[bool] = False
    """Whether its row-wise lowering takes a `rows.search`."""

    def default_target(self, module: ModuleOp) -> str:
        """The target of a module that names none."""
        return self.targets[0]

    def of(self, target: str) -> Backend:
        """The backend for one of `targets`, which may have strategies of its own."""
        return self

    def check_part(self, part: Part) -> None:
        """Raises `Unsupported` unless the target can be cut down to this grid or these cores."""
        if part.grid or part.cores:
            raise Unsupported("it has no smaller parts")

    def limited(self, problem: Problem, cores: int) -> Problem:
        """The problem under a cap on its cores."""
        return replace(problem, max_cores=cores)

    @abstractmethod
    def vendor_strategies(self, problem: Problem) -> Sequence[str]:
        """The strategies that the vendor would choose; the cheapest of them is the baseline."""

    def fusion(self, fused: rows.FusedOp, choice: Choice) -> tuple[bool, bool]:
        """Whether the work before a region's selection, and after it, joins that kernel."""
        return False, False

    def cycles(self, fused: rows.FusedOp, choice: Choice) -> float:
        """What ranks the choices for a selection that has row-wise work around it."""
        return choice.plan.cycles

    def build_fused(
        self,
        host: HostBuilder,
        fused: rows.FusedOp,
        choice: Choice | None,
        operands: Sequence[SSAValue],
    ) -> Sequence[SSAValue]:
        """Build a region, whose selection has `choice` if it holds one, and give its buffers."""
        raise Unsupported("it has no row-wise arithmetic")

    def counting_sort_limits(self, part: Part) -> tuple[int, int]:
        """The most keys and bins that `counting_sort` takes."""
        return 0, 0

    def counting_sort(self, host: HostBuilder, keys: SSAValue, bins: int) -> Sequence[SSAValue]:
        """The stable order of i32 keys, its inverse, and the count of each key below `bins`.

        All other keys, negative ones too, are taken as equal, and come last.
        """
        raise Unsupported("it has no counting sort")

    def reshape(self, host: HostBuilder, source: SSAValue, shape: Sequence[int]) -> SSAValue:
        return host.view(source, shape)

    @abstractmethod
    def transpose(self, host: HostBuilder, source: SSAValue) -> SSAValue:
        """Swap the last two axes of a buffer of rank 3."""

"""What a selection is asked for."""

import math
from dataclasses import dataclass, replace

from xdsl.ir import Attribute

from ....dialects.nisa.tensors import Alu
from ...planning import Problem


@dataclass(frozen=True)
class Order:
    largest: bool
    stable: bool
    nnan: bool
    nan_first: bool
    """Whether NaN beats every number: for the largest, and for `argmin`."""

    @property
    def sign(self) -> float:
        return 1.0 if self.largest else -1.0

    @property
    def extreme(self) -> Alu:
        return Alu.MAXIMUM if self.largest else Alu.MINIMUM

    @property
    def nan_wins(self) -> bool:
        return self.nan_first and not self.nnan

    @property
    def worst(self) -> float:
        """A value that no other loses to."""
        return -self.sign * math.inf if self.nnan or self.nan_first else math.nan


@dataclass(frozen=True)
class Task:
    """The best k of each row, as one level of a selection sees it."""

    rows: int
    width: int
    k: int
    dtype: Attribute
    order: Order
    sorted: bool
    needs_values: bool = True
    tables: int = 0
    """How many tables of indices lie between a position in these rows and one in the input."""
    packs: bool = False
    """Whether the entries of the last of those tables fit into a key beside the value."""
    shuffled: bool = False
    """Whether equal elements are out of order, so that the last table must break ties."""
    has_horizon: bool = False
    """Whether it may lie in a branch on the rows' lengths, which can hold no other branch."""

    @property
    def can_retry(self) -> bool:
        return not (self.order.nnan or self.has_horizon)

    @staticmethod
    def of(problem: Problem) -> "Task":
        nan_first = problem.largest or problem.op == "argmin"
        order = Order(problem.largest, problem.stable, problem.nnan, nan_first)
        needs_values = problem.op in ("topk", "sort") and problem.used[0]
        shape = problem.rows, problem.width, problem.k
        task = Task(*shape, problem.format.type, order, problem.sorted, needs_values)
        return replace(task, has_horizon=problem.horizon)

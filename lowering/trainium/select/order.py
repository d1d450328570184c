"""What a selection is asked for."""

import math
from dataclasses import dataclass

from xdsl.ir import Attribute

from ....dialects.nisa.tensors import DTYPES, Alu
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
    """The best k of each row."""

    rows: int
    width: int
    k: int
    dtype: Attribute
    order: Order
    sorted: bool

    @staticmethod
    def of(problem: Problem) -> "Task":
        nan_first = problem.largest or problem.op == "argmin"
        order = Order(problem.largest, problem.stable, problem.nnan, nan_first)
        type = problem.format.type
        return Task(problem.rows, problem.width, problem.k, type, order, problem.sorted)

    @property
    def itemsize(self) -> int:
        return DTYPES[self.dtype][1]

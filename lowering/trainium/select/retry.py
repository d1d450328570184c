"""Keeps the guard against NaN out of the way of data that has none.

A level with `retry` first makes each NaN an infinity, and selects as if it had `nnan`. Meanwhile it
notes whether that could have changed a result. Only a core that has noted so runs the level again,
with the guard, and overwrites its own results.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import bf16, f32, i32

from ....dialects.nisa.chip import PARTITIONS
from ....dialects.nisa.tensors import Alu
from ..builder.instructions import NkiBuilder
from ..builder.views import View
from .order import Order, Task


@dataclass(frozen=True)
class Watch:
    """Notes, in a column of flags, whether the first attempt is in doubt."""

    nki: NkiBuilder
    order: Order
    doubts: View

    @property
    def infinity(self) -> float:
        """The one that ranks next to NaN."""
        return self.order.sign * math.inf if self.order.nan_first else math.inf

    def without_nan(self, x: View, extreme: View | None = None) -> View:
        """The same pass can reduce each partition into `extreme`, a column of f32."""
        self.nki.comment("Make NaN an infinity for now: a minimum or a maximum discards it.")
        step = (Alu.MINIMUM if self.infinity > 0 else Alu.MAXIMUM, self.infinity)
        if not extreme:
            return self.nki.map("numbers", x, step)
        numbers = self.nki.like(x, "numbers")
        self.nki.tensor_scalar_reduce(numbers, x, step, self.order.extreme, extreme)
        return numbers

    def check_inputs(self, x: View) -> None:
        """Doubts any NaN. It takes two passes of the Vector engine."""
        self._note(self.nki.combine("is_nan", x, Alu.NOT_EQUAL, x, bf16))

    def check_results(self, best: View) -> None:
        """Doubts any result that may have been NaN. That includes a real infinity."""
        self._note(self.nki.map("may_be_nan", best, (Alu.EQUAL, self.infinity), dtype=bf16))

    def _note(self, flags: View) -> None:
        doubts = self.doubts.rows(0, flags.partitions)
        found = self.nki.reduce("doubt", Alu.MAXIMUM, flags)
        self.nki.tensor_tensor(doubts, doubts, Alu.MAXIMUM, found)


def attempts(nki: NkiBuilder, task: Task, retry: int) -> Iterator[tuple[Task, Watch | None]]:
    """Builds the caller's body once or, with `retry`, for each of the two attempts."""
    if not retry:
        yield task, None
        return
    nki.memset(doubts := nki.sbuf("doubts", PARTITIONS, 1, f32), 0)
    yield replace(task, order=replace(task.order, nnan=True)), Watch(nki, task.order, doubts)
    nki.phase("check for NaN")
    nki.comment("If a result may be wrong for a NaN, select again with the guard.")
    in_doubt = nki.sbuf("in_doubt", 1, 1, i32)
    nki.tensor_reduce(in_doubt, Alu.MAXIMUM, nki.transpose("all_doubts", doubts))
    with nki.rarely(in_doubt):
        yield task, None

"""The `threshold` level: finds each row's k-th best value by counting, and then what beats it.

The search fixes the value's sign, and then a few of its bits in each pass over the row. With that
value, one call of `nisa.topk` compacts the positions (see `ties`), and the values are looked up.
"""

import math

from xdsl.dialects.builtin import bf16, f32, i32

from ....dialects.elements import F32, FORMATS
from ....dialects.nisa.chip import PARTITIONS
from ....dialects.nisa.tensors import Alu
from ...builder import Scalar
from ..builder.folding import Folding, best_folds
from ..builder.instructions import NkiBuilder, Step
from ..builder.lookup import build_lookup
from ..builder.tiling import Matrix, tiles
from ..builder.views import View
from ..keys import flags
from .levels import Cut, Level
from .order import Order, Task
from .snake import build_above

_COLUMNS = 8192
_MAGNITUDE_BITS = 31


def build_threshold(nki: NkiBuilder, cut: Cut, task: Task, level: Level) -> None:
    source = cut.values.matrix
    thresholds = Matrix.scratch(nki, "thresholds", task.rows, 1, f32)
    capacity = min(PARTITIONS, PARTITIONS * _COLUMNS // task.width)
    for first, rows in tiles(nki, task.rows, "row", capacity):
        folding = Folding(nki, rows, best_folds(rows, task.width))
        x = folding.load("tile", source, first, 0, task.width)
        folding.mask(x, task.width, math.nan)
        nki.comment(
            "Find the k-th best value: its sign, then its bits, by counting what reaches them."
        )
        found = _Search(folding, x, task.order).kth_best(cut.k, task.width, level.bits)
        nki.dma(thresholds.block(first, rows), found.rows(0, rows))
    nki.publish(thresholds.data)

    nki.phase("compact what beats it")
    build_above(nki, cut, task.order, thresholds)
    if cut.best_values:
        positions = cut.best_indices.matrix
        nki.publish(positions.data)
        nki.phase("look up values")
        build_lookup(nki, positions, [source], cut.best_values.matrix)


class _Search:
    def __init__(self, folding: Folding, x: View, order: Order) -> None:
        self.nki, self.x, self.order = folding.nki, x, order
        self.same_row = folding.same_row(f32) if folding.folds > 1 else None
        self.reaches = Alu.GREATER_EQUAL if order.largest else Alu.LESS_EQUAL

    def kth_best(self, k: int, width: int, bits: int) -> View:
        """A column with that value. A negative number falls as its bits grow, so they start set."""
        nki, order = self.nki, self.order
        goal: View | float = k
        numbers = None if order.nnan else self._count((Alu.LESS_EQUAL, math.inf))
        if numbers and order.nan_first:
            goal = nki.map("goal", numbers, (Alu.ADD, k - width), (Alu.MAXIMUM, 1))

        unused = F32.fraction_bits - FORMATS[self.x.dtype].fraction_bits
        is_short = (Alu.LESS, goal), (Alu.MULTIPLY, -(1 << unused))
        level = nki.map("level", self._count((self.reaches, 0)), *is_short, dtype=i32)
        if not order.largest:
            nki.tensor_scalar(level, level, (Alu.BITWISE_XOR, 1 << _MAGNITUDE_BITS))
        digits = nki.like(level, "digits", width=(1 << bits) - 1)
        nki.iota(digits, [(1, digits.width)], 1)
        passes, rest = divmod(_MAGNITUDE_BITS - unused, bits)
        with nki.loop(1, passes + 1, name="digit") as digit:
            self._refine(level, digits, _MAGNITUDE_BITS - digit * bits, goal)
        if rest:
            self._refine(level, digits.columns(0, (1 << rest) - 1), unused, goal)

        # An exponent that stayed all ones belongs to the infinity that loses.
        found = nki.map("threshold", level.view(f32), (order.extreme, -order.sign * math.inf))
        if numbers:
            test = (Alu.GREATER, width - k) if order.nan_first else (Alu.GREATER_EQUAL, k)
            nki.select(found, flags(nki, "is_number", numbers, *test), found, math.nan)
        return found

    def _refine(self, level: View, digits: View, shift: Scalar, goal: View | float) -> None:
        """Tries each value of one digit, and keeps the best that `goal` elements still reach."""
        nki, in_place = self.nki, ((Alu.LEFT_SHIFT, shift), (Alu.BITWISE_XOR, level))
        trials = nki.map("trials", digits, *in_place).view(f32)
        counts = self._count(*((self.reaches, trials.columns(n, 1)) for n in range(trials.width)))
        digit = nki.map("reached", counts, (Alu.GREATER_EQUAL, goal), dtype=i32)
        if digit.width > 1:
            reached, digit = digit, nki.like(level, "digit")
            nki.tensor_reduce(digit, Alu.ADD, reached)
        nki.tensor_scalar(level, digit, *in_place)

    def _count(self, *tests: Step) -> View:
        """For each test, how many elements of the partition's row pass it."""
        counts = self.nki.like(self.x, "counts", f32, len(tests))
        for column, test in enumerate(tests):
            passed = self.nki.like(self.x, "passed", bf16)
            self.nki.count(counts.columns(column, 1), passed, self.x, test)
        return self.nki.multiply("row_counts", self.same_row, counts) if self.same_row else counts

"""The selection that is itself a sweep of row-wise work."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import ClassVar

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from ....dialects import ttkernel as tt
from ....dialects.ttkernel.chips import TILE
from ...host import HostBuilder
from ...planning import Plan, Problem, Strategy, Unsupported
from .geometry import Geometry
from .graph import GraphBuilder, Input
from .launches import WIDEST_IN_ONE_PIECE, Cutter, Launch, cycles_of
from .ports import Tensor


class Insertion(Strategy):
    """Each lane inserts the keys of its row, one by one, into a sorted run of k in DST.

    The selection is one more sweep of the row-wise work around it, so neither keys nor results pass
    through L1. Insertion compares only neighbours, which keeps ties in order at one swap for each
    comparator, if no key is negative. Making them positive takes their last bit, so it is for
    `coarse` selections, such as that of routing with a bias. It suits many short rows and a small
    k, and has no plan keys.
    """

    name: ClassVar = "insertion"
    ops: ClassVar = ("topk",)

    def plans(self, problem: Problem) -> Iterable[Plan]:
        if not (problem.coarse and problem.largest and problem.nnan) or problem.horizon:
            raise Unsupported("takes only the largest of whole rows, with coarse and nnan")
        if problem.k > TILE or not 1 < problem.width <= WIDEST_IN_ONE_PIECE:
            raise Unsupported(f"keeps at most {TILE} keys, of 2 to {WIDEST_IN_ONE_PIECE}")
        launches, _ = _cut(HostBuilder("trial", (), problem.part), problem, None)
        return [Plan(cycles_of(launches))]

    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        """Builds a selection with no work around it. `regions` builds the others."""
        launches, results = _cut(host, problem, operands[0])
        for launch in launches:
            launch.launch(host)
        return [result and result.buffer for result in results]


def _cut(
    host: HostBuilder, problem: Problem, buffer: SSAValue | None
) -> tuple[list[Launch], list[Tensor | None]]:
    """The launches of the selection alone, and its values and indices, if they are used."""
    keys, kept = Input(problem.width, f32, name="keys"), (problem.rows, problem.k)
    shape = Geometry(tt.chip_for(problem.part, problem.max_cores), problem.rows)
    cutter = Cutter(host, shape, {keys: Tensor("keys", f32, (problem.rows, keys.width), buffer)})
    values, indices = GraphBuilder().largest(keys, problem.k)
    wanted = (values, Tensor("values", f32, kept)), (indices, Tensor("indices", i32, kept))
    made = iter(cutter.produce(list(compress(wanted, problem.used))))
    return cutter.launches, [next(made) if is_used else None for is_used in problem.used]

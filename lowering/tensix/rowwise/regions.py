"""Builds a fused region: its row-wise launches, and its selection with what joins that kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial

from xdsl.dialects.builtin import bf16
from xdsl.ir import SSAValue

from ....dialects import rows
from ....dialects import ttkernel as tt
from ....dialects.tensor_ops import element_of, shape_of
from ....dialects.ttkernel import costs
from ....dialects.ttkernel.chips import TILE
from ...chunks import ceil_div
from ...host import HostBuilder
from ...planning import Choice, Problem, Unsupported
from ..builder.stages import FusingStrategy, Fusion, Room
from . import arithmetic
from .geometry import Geometry
from .graph import GraphBuilder, Node, is_elementwise
from .insertion import Insertion
from .kernel import RowKernel
from .launches import Cutter, Launch, cycles_of
from .ports import Handed, Tensor
from .stages import After, Before

_MOST_UNROLLED_OPS = 4096
_MOST_PIECES = 1 << 16
"""The number of a piece is an immediate."""


def _tensor(value: SSAValue, buffer: SSAValue | None = None, name: str = "result") -> Tensor:
    return Tensor(value.name_hint or name, element_of(value), tuple(shape_of(value)), buffer)


def cycles(fused: rows.FusedOp, choice: Choice) -> float:
    """The plan's cycles, and those of the kernels next to it, joined or apart.

    Lengths are taken to be half of the width, which favours the plans that skip work.
    """
    strategy, offer, total = choice.strategy, _offer(choice), choice.plan.cycles
    if isinstance(strategy, Insertion):
        with suppress(Unsupported):
            return _cycles_with_insertion(fused, choice.problem)
    if offer and choice.problem.horizon and isinstance(strategy, FusingStrategy):
        units = max(ceil_div(offer.own_units, 2), offer.least_units)
        skipped = offer.rounds * (offer.own_units - units)
        total -= skipped and skipped * strategy.unit_cycles(choice.problem, choice.plan)
        offer = offer._replace(own_units=units)
    return total + sum(min(x.apart, x.joined(offer)) for x in _sides(fused, choice.problem))


def _cycles_with_insertion(fused: rows.FusedOp, problem: Problem) -> float:
    host, operands = HostBuilder("trial", (), problem.part), [None] * len(fused.arguments)
    return cycles_of(_Region(host, fused, problem, operands, inserts=True).plan(None)[0])


def build(
    host: HostBuilder, fused: rows.FusedOp, choice: Choice | None, operands: Sequence[SSAValue]
) -> list[SSAValue]:
    """A loop that no kernel can hold is unrolled, so that its iterations can be cut apart."""
    problem = choice and choice.problem
    if choice and isinstance(choice.strategy, Insertion):
        choice = None
    region = partial(_Region, host, fused, problem, operands, inserts=choice is None)
    try:
        launches, results = region().plan(choice)
    except Unsupported as cause:
        loops = [op for op in fused.steps if isinstance(op, rows.RepeatOp)]
        size = sum(int(op.setting("count")) * len(list(op.walk())) for op in loops)
        if not loops or size > _MOST_UNROLLED_OPS:
            remark = ", and its rows.repeat is too long to unroll" if loops else ""
            raise Unsupported(f"{cause}{remark}") from None
        launches, results = region(unrolls=True).plan(choice)
    for launch in launches:
        launch.launch(host)
    return [result.buffer for result in results]


def _offer(choice: Choice) -> Fusion | None:
    strategy = choice.strategy
    fuses = isinstance(strategy, FusingStrategy)
    return strategy.fusion(choice.problem, choice.plan) if fuses else None


def _before_shape(whole: Geometry, offer: Fusion, width: int, by_unit: bool) -> Geometry | None:
    """Work that mixes the columns of a row needs a core that has the whole row."""
    fold = TILE // offer.height
    if not offer.takes_before or offer.units * fold > _MOST_PIECES:
        return None
    if by_unit:
        return replace(whole, fold=fold, units=offer.units)
    has_whole_rows = fold == 1 and offer.own_units == offer.units == ceil_div(width, TILE)
    return whole if has_whole_rows else None


class _Side:
    """The cycles of the kernel that meets a selection. `launches` hold it, and no other such."""

    def __init__(self, launches: Sequence[Launch], is_before: bool) -> None:
        kernel = launches[-is_before]
        others = (each for each in launches if isinstance(each, RowKernel) and each is not kernel)
        if not (isinstance(kernel, RowKernel) and kernel.handed) or any(x.handed for x in others):
            raise Unsupported("several of its launches meet the selection")
        self.kernel, self.is_before = kernel, is_before

    @cached_property
    def apart(self) -> float:
        """In a launch of its own, with a trip through DRAM for what it would be handed."""
        kernel, fabric = self.kernel, costs.fabric(self.kernel.shape.chip)
        shape, size = kernel.best_shape(), sum(x.size * math.prod(x.shape) for x in kernel.handed)
        # Beside a selection, the writer fetches the settings while it has nothing else to do.
        filling = kernel.settings.cycles(shape) if kernel.settings else 0
        trip = 2 * (2 * fabric.dram_latency + size / fabric.dram_bytes_per_cycle)
        return costs.LAUNCH_CYCLES + trip + shape.rounds * (filling + kernel.cycles(shape))

    def joined(self, offer: Fusion | None) -> float:
        kernel, whole = self.kernel, Geometry(self.kernel.shape.chip, self.kernel.shape.rows)
        if offer and self.is_before:
            (keys,), by_unit = kernel.handed, is_elementwise(kernel.nodes, kernel.tensors)
            if shape := _before_shape(whole, offer, keys.shape[1], by_unit):
                return offer.rounds * (offer.own_units if by_unit else 1) * kernel.cycles(shape)
        elif offer and offer.takes_after:
            return offer.rounds * kernel.cycles(whole)
        return math.inf


@lru_cache(maxsize=1)
def _sides(fused: rows.FusedOp, problem: Problem) -> list[_Side]:
    """The planner asks about one region for plan after plan."""
    host, sides = HostBuilder("trial", (), problem.part), list[_Side]()
    region = _Region(host, fused, problem, [None] * len(fused.arguments))
    stage = region.shape, Room.of(region.shape.chip)._replace(l1_bytes=1 << 40)
    if region.computes_keys:
        with suppress(Unsupported):
            sides.append(_Side(region.cut_before(stage)[0], is_before=True))
    if region.uses_results:
        with suppress(Unsupported):
            sides.append(_Side(region.cut_after(stage)[0], is_before=False))
    return sides


class _Selection:
    """The launches of a strategy."""

    def __init__(self, choice: Choice, results: Sequence[Tensor]) -> None:
        self.choice, self.results, self.operands = choice, results, list[Tensor]()
        self.before: Before | None = None
        self.after: After | None = None

    def launch(self, host: HostBuilder) -> None:
        strategy, problem, plan = self.choice.strategy, self.choice.problem, self.choice.plan
        operands = [each.buffer for each in self.operands]
        if self.after:
            self.after.kernel.allocate(host)
        if isinstance(strategy, FusingStrategy):
            buffers = strategy.build(host, problem, plan, operands, self.before, self.after)
        else:
            buffers = strategy.build(host, problem, plan, operands)
        for tensor, buffer in zip(self.results, buffers, strict=True):
            tensor.held = buffer


class _Region:
    """Plans all the launches, and adds nothing to the host.

    With `inserts`, a selection becomes nodes of the graph, and has no launch of its own.
    """

    def __init__(
        self,
        host: HostBuilder,
        fused: rows.FusedOp,
        problem: Problem | None,
        operands: Sequence[SSAValue | None],
        unrolls: bool = False,
        inserts: bool = False,
    ) -> None:
        self.host, self.graph = host, GraphBuilder(unrolls)
        self.op = None if inserts else fused.selection
        self.shape = Geometry(tt.chip_for(host.part, problem and problem.max_cores), fused.rows)
        self.tensors = {
            self.graph.input(argument): _tensor(argument, buffer, "operand")
            for argument, buffer in zip(fused.arguments, operands, strict=True)
        }
        self.found = {self.graph.input(x): _tensor(x) for x in (self.op.results if self.op else ())}
        self.graph.add_ops(op for op in fused.steps if op is not self.op)
        self.given = [
            (self.graph.whole(x), _tensor(x, name="keys"))
            for x in (self.op.operands if self.op else ())
        ]
        self.wanted = [(self.graph.whole(value), _tensor(value)) for value in fused.yielded]
        self.launches: list[Launch] = []

    @property
    def computes_keys(self) -> bool:
        keys, _ = self.given[0]
        return keys not in self.tensors and keys.width > 1

    @property
    def uses_results(self) -> bool:
        is_bare = all(node in self.found for node, _ in self.wanted)
        return not is_bare and all(node.width > 1 for node in self.found)

    def cut_before(
        self, stage: tuple[Geometry, Room], tiles: int | None = None
    ) -> tuple[list[Launch], Handed]:
        """With `nnan`, records of bf16 count on there being no −0, and adding +0 sees to that."""
        (keys, tensor), cutter = self.given[0], Cutter(self.host, self.shape, self.tensors, stage)
        if tensor.element == bf16 and self.op and self.op.setting("nnan"):
            keys = self.graph.compute(arithmetic.add, bf16, keys, self.graph.constant(0))
        handed = Handed("keys", tensor.element, tensor.shape, tiles=tiles)
        cutter.produce([(keys, handed)])
        return cutter.launches, handed

    def cut_after(
        self, stage: tuple[Geometry, Room]
    ) -> tuple[list[Launch], list[Handed], list[Tensor]]:
        handed = {node: Handed(x.name, x.element, x.shape) for node, x in self.found.items()}
        cutter = Cutter(self.host, self.shape, self.tensors | handed, stage)
        results = cutter.produce(self.wanted)
        return cutter.launches, list(handed.values()), results

    def plan(self, choice: Choice | None) -> tuple[list[Launch], list[Tensor]]:
        results = self._around(choice) if choice else self._produce(self.wanted)
        return self.launches, results

    def _produce(self, wanted: Sequence[tuple[Node, Tensor]]) -> list[Tensor]:
        cutter = Cutter(self.host, self.shape, self.tensors)
        results = cutter.produce(wanted)
        self.launches += cutter.launches
        self.tensors = cutter.tensors
        return results

    def _around(self, choice: Choice) -> list[Tensor]:
        selection, results = _Selection(choice, list(self.found.values())), None
        strategy, offer = choice.strategy, _offer(choice)
        room = isinstance(strategy, FusingStrategy) and strategy.room(choice.problem, choice.plan)
        if offer and room and self.computes_keys:
            with suppress(Unsupported):
                selection.before = self._join_before(offer, room)
                room = room.less(selection.before.kernel.takes(self.host))
        selection.operands = self._produce(self.given[bool(selection.before) :])
        self.launches.append(selection)
        if offer and room and offer.takes_after and self.uses_results:
            with suppress(Unsupported):
                selection.after, results = self._join_after(offer, room)
        if results is None:
            self.tensors |= self.found
            results = self._produce(self.wanted)
        return results

    def _join_before(self, offer: Fusion, room: Room) -> Before:
        keys, _ = self.given[0]
        by_unit = is_elementwise([keys], self.tensors)
        if not (shape := _before_shape(self.shape, offer, keys.width, by_unit)):
            raise Unsupported("the selection's cores do not have the columns that it needs")
        launches, handed = self.cut_before((shape, room), offer.own_units)
        kernel = _worth_joining(_Side(launches, is_before=True), offer)
        self.launches += launches[:-1]
        return Before(kernel, handed)

    def _join_after(self, offer: Fusion, room: Room) -> tuple[After, list[Tensor]]:
        launches, handed, results = self.cut_after((replace(self.shape, height=offer.height), room))
        kernel = _worth_joining(_Side(launches, is_before=False), offer)
        self.launches += launches[1:]
        return After(kernel, handed), results


def _worth_joining(side: _Side, offer: Fusion) -> RowKernel:
    if side.joined(offer) > side.apart:
        raise Unsupported("it is faster on cores of its own")
    return side.kernel

"""Builds a fused region: its row-wise launches, and its selection with what joins that kernel."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from xdsl.ir import SSAValue

from ....dialects import rows
from ....dialects import ttkernel as tt
from ....dialects.tensor_ops import element_of, shape_of
from ....dialects.ttkernel import costs
from ...host import HostBuilder
from ...planning import Choice, Unsupported
from ..builder.stages import FusingStrategy, Fusion, Room
from .geometry import Geometry
from .graph import GraphBuilder, Node
from .kernel import Kernel
from .launches import Cutter, Launch
from .ports import Handed, Tensor

_MOST_UNROLLED_OPS = 4096


def _tensor(value: SSAValue, buffer: SSAValue | None = None, name: str = "result") -> Tensor:
    return Tensor(value.name_hint or name, element_of(value), tuple(shape_of(value)), buffer)


def _fusion(choice: Choice) -> Fusion:
    """A single result is one value a row, which a stage takes only from a tensor."""
    if not isinstance(choice.strategy, FusingStrategy):
        return Fusion(False, False, Room(0, 0, 0))
    offer = choice.strategy.fusion(choice.problem, choice.plan)
    return offer._replace(takes_after=offer.takes_after and choice.problem.k > 1)


def _cycles_apart(chip: tt.Chip) -> float:
    """What it costs to leave work to a launch of its own: that, and a trip through DRAM."""
    return costs.LAUNCH_CYCLES + 4 * costs.fabric(chip).dram_latency


def cycles(fused: rows.FusedOp, choice: Choice) -> float:
    """The plan's cycles, and those of the launches that it cannot save."""
    offer = _fusion(choice)
    sides = (
        (fused.before_selection(), offer.takes_before),
        (fused.after_selection(), offer.takes_after),
    )
    apart = sum(bool(ops) and not is_taken for ops, is_taken in sides)
    return choice.plan.cycles + apart * _cycles_apart(tt.chip_for(choice.problem.part))


def build(
    host: HostBuilder, fused: rows.FusedOp, choice: Choice | None, operands: Sequence[SSAValue]
) -> list[SSAValue]:
    """A loop that no kernel can hold is unrolled, so that its iterations can be cut apart."""
    try:
        region = _Region(host, fused, choice, operands, unrolls=False)
    except Unsupported as cause:
        loops = [op for op in fused.steps if isinstance(op, rows.RepeatOp)]
        size = sum(int(op.setting("count")) * len(list(op.walk())) for op in loops)
        if not loops or size > _MOST_UNROLLED_OPS:
            remark = ", and its rows.repeat is too long to unroll" if loops else ""
            raise Unsupported(f"{cause}{remark}") from None
        region = _Region(host, fused, choice, operands, unrolls=True)
    for launch in region.launches:
        launch.launch(host)
    return [result.buffer for result in region.results]


class _Selection:
    """The launches of a strategy."""

    def __init__(self, choice: Choice, results: Sequence[Tensor]) -> None:
        self.choice, self.results, self.operands = choice, results, list[Tensor]()
        self.before: Kernel | None = None
        self.after: Kernel | None = None

    def launch(self, host: HostBuilder) -> None:
        strategy, problem, plan = self.choice.strategy, self.choice.problem, self.choice.plan
        operands = [each.buffer for each in self.operands]
        if stages := [each for each in (self.before, self.after) if each]:
            assert isinstance(strategy, FusingStrategy)
            for stage in stages:
                stage.allocate(host)
            buffers = strategy.build(host, problem, plan, operands, self.before, self.after)
        else:
            buffers = strategy.build(host, problem, plan, operands)
        for tensor, buffer in zip(self.results, buffers, strict=False):
            tensor.held = buffer


class _Region:
    """Plans all the launches, and adds nothing to the host."""

    def __init__(
        self,
        host: HostBuilder,
        fused: rows.FusedOp,
        choice: Choice | None,
        operands: Sequence[SSAValue],
        unrolls: bool,
    ) -> None:
        self.host, self.graph = host, GraphBuilder(unrolls)
        chip = tt.chip_for(host.part, choice.problem.max_cores if choice else None)
        self.shape = Geometry(chip, fused.rows)
        self.tensors = {
            self.graph.input(argument): _tensor(argument, buffer, "operand")
            for argument, buffer in zip(fused.arguments, operands, strict=True)
        }
        selection = fused.selection
        found = [self.graph.input(value) for value in (selection.results if selection else ())]
        self.graph.add_ops(op for op in fused.steps if op is not selection)
        self.launches: list[Launch] = []
        wanted = [(self.graph.whole(value), _tensor(value)) for value in fused.yielded]
        if selection and choice:
            self.results = self._around(selection, choice, found, wanted)
        else:
            self.results = self._produce(wanted)

    def _produce(self, wanted: Sequence[tuple[Node, Tensor]]) -> list[Tensor]:
        cutter = Cutter(self.host, self.shape, self.tensors)
        results = cutter.produce(wanted)
        self.launches += cutter.launches
        self.tensors = cutter.tensors
        return results

    def _around(
        self,
        op: rows.SelectionOp,
        choice: Choice,
        found: Sequence[Node],
        wanted: Sequence[tuple[Node, Tensor]],
    ) -> list[Tensor]:
        selection = _Selection(choice, [_tensor(value) for value in op.results])
        offer, keys = _fusion(choice), self.graph.whole(op.input)
        room = offer.room
        if offer.takes_before and keys not in self.tensors and keys.width > 1:
            with suppress(Unsupported):
                handed = Handed("keys", keys.element, (self.shape.rows, keys.width))
                cutter = Cutter(self.host, self.shape, self.tensors, room)
                cutter.produce([(keys, handed)])
                selection.before = self._joining(cutter.launches, -1, [handed])
                self.launches += cutter.launches[:-1]
                room = room.less(selection.before.takes(self.host))
        if not selection.before:
            given = [(self.graph.whole(x), _tensor(x, name="keys")) for x in op.operands]
            selection.operands = self._produce(given)
        self.launches.append(selection)
        is_bare = all(node in found for node, _ in wanted)
        if offer.takes_after and not is_bare:
            with suppress(Unsupported):
                handed = [Handed(x.name, x.element, x.shape) for x in selection.results]
                tensors = self.tensors | dict(zip(found, handed, strict=True))
                cutter = Cutter(self.host, self.shape, tensors, room)
                results = cutter.produce(wanted)
                selection.after = self._joining(cutter.launches, 0, handed)
                self.launches += cutter.launches[1:]
                return results
        self.tensors |= zip(found, selection.results, strict=True)
        return self._produce(wanted)

    def _joining(self, launches: Sequence[Launch], position: int, handed: list[Handed]) -> Kernel:
        """The launch next to the selection, if it alone meets it, and gains by joining it."""
        kernel = launches[position]
        others = (each for each in launches if isinstance(each, Kernel) and each is not kernel)
        if not (isinstance(kernel, Kernel) and kernel.handed) or any(x.handed for x in others):
            raise Unsupported("several of its launches meet the selection")
        if kernel.cycles(self.shape) > kernel.cycles(kernel.best_shape()) + _cycles_apart(
            self.shape.chip
        ):
            raise Unsupported("it is faster on cores of its own")
        kernel.buffers = [kernel.handed.get(each) for each in handed]
        return kernel

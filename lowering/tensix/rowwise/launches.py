"""Cuts a graph into launches: one if it can, and more where a node or a core's room demands it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from xdsl.dialects.builtin import bf16, f32, i32

from ....dialects.ttkernel import costs
from ....dialects.ttkernel.chips import TILE
from ...host import HostBuilder
from ...planning import Unsupported
from .. import layout
from ..builder.stages import Room
from .geometry import Geometry
from .graph import (
    Column,
    Constant,
    Element,
    Gather,
    Input,
    Loop,
    Node,
    Output,
    Reduce,
    Slice,
    Spread,
    closure,
    needs_one_piece,
)
from .kernel import RowKernel
from .moves import Move, Stretch
from .ports import Handed, Tensor
from .schedule import MOST_SLOTS_OF_A_VALUE, Keeping

WIDEST_IN_ONE_PIECE = 4096
"""Segments and gathers need a row to lie in one lane. For wider rows, more launches are faster."""
_WIDEST_TO_GATHER_FROM = 1024
"""The vector unit passes over the whole row for each index. The movers fetch just the element."""


class Launch(Protocol):
    def launch(self, host: HostBuilder) -> None: ...


def cycles_of(launches: Sequence[Launch]) -> float:
    """An estimate. It takes a launch that only moves data for no more than its start."""
    kernels = (each for each in launches if isinstance(each, RowKernel))
    working = sum(each.shape.rounds * each.cycles(each.shape) for each in kernels)
    return len(launches) * costs.LAUNCH_CYCLES + working


@dataclass(frozen=True)
class _Reshape:
    source: Tensor
    result: Tensor

    def launch(self, host: HostBuilder) -> None:
        self.result.held = layout.reshape(host, self.source.buffer, self.result.shape)


def _needs_own_launch(node: Node) -> bool:
    if isinstance(node, Gather):
        return node.width > TILE or node.operands[0].width > _WIDEST_TO_GATHER_FROM
    if needs_one_piece(node) and not isinstance(node, Element):
        narrow, wide = sorted((node.width, node.operands[0].width))
        narrow *= 2 if isinstance(node, Reduce) and node.kind == "second" else 1
        return narrow > MOST_SLOTS_OF_A_VALUE or wide > WIDEST_IN_ONE_PIECE
    return isinstance(node, Slice)


class Cutter:
    """`tensors` holds the nodes that are in DRAM.

    A kernel that meets a selection in L1 has the geometry and the room of `stage`.
    """

    def __init__(
        self,
        host: HostBuilder,
        shape: Geometry,
        tensors: Mapping[Node, Tensor],
        stage: tuple[Geometry, Room] | None = None,
    ) -> None:
        self.host, self.shape, self.tensors, self.stage = host, shape, dict(tensors), stage
        self.launches: list[Launch] = []

    def produce(self, wanted: Sequence[tuple[Node, Tensor]]) -> list[Tensor]:
        """Plans the launches that put nodes into tensors. One that is like its tensor is reused."""
        for node in closure((node for node, _ in wanted), self.tensors):
            if node not in self.tensors and _needs_own_launch(node):
                self._launch_apart(node, next((t for x, t in wanted if x is node), None))

        def existing(node: Node, tensor: Tensor) -> Tensor | None:
            found = self.tensors.get(node)
            is_like = found and (found.element, found.shape) == (tensor.element, tensor.shape)
            is_handed = isinstance(found, Handed) or isinstance(tensor, Handed)
            return found if is_like and not is_handed else None

        results = [existing(node, tensor) or tensor for node, tensor in wanted]
        if missing := [(node, tensor) for node, tensor in wanted if not existing(node, tensor)]:
            self._compute(missing)
        return results

    def _compute(self, wanted: Sequence[tuple[Node, Tensor]]) -> None:
        """If one kernel has no room for it all, the first half of the nodes goes ahead."""
        try:
            self.launches.append(self._kernel(wanted))
        except Unsupported:
            order = closure((node for node, _ in wanted), self.tensors)
            own = [x for x in order if x not in self.tensors and self._can_store(x)]
            if len(wanted) > 1:
                self._compute(wanted[: len(wanted) // 2])
                self._compute(wanted[len(wanted) // 2 :])
            elif len(own) > 1:
                early = dict.fromkeys(own[: len(own) // 2])
                later = (x for x in order if x not in early and x not in self.tensors)
                crossing = dict.fromkeys(y for x in later for y in x.operands if y in early)
                self._compute([(node, self._tensor(node)) for node in crossing])
                self._compute(wanted)
            else:
                raise
        for node, tensor in wanted:
            if not isinstance(node, Column | Constant) and not isinstance(tensor, Handed):
                self.tensors.setdefault(node, tensor)

    @staticmethod
    def _can_store(node: Node) -> bool:
        is_free = isinstance(node, Column | Constant | Loop) or (
            isinstance(node, Spread) and node.operands[0].width == 1
        )
        return node.body is None and not is_free and not node.is_local

    def _tensor(self, node: Node) -> Tensor:
        shape = (self.shape.rows, node.width)[: 1 + (node.width > 1)]
        element = node.element if node.element in (bf16, f32) else i32
        return Tensor(node.name or "partial", element, shape)

    def _kernel(self, wanted: Sequence[tuple[Node, Tensor]]) -> RowKernel:
        outputs = {Output(x.width, t.element, [x], name=t.name): t for x, t in wanted}
        ends = (*outputs.values(), *map(self.tensors.get, closure(outputs, self.tensors)))
        if self.stage and any(isinstance(each, Handed) for each in ends):
            return self._fitting(outputs, *self.stage)
        whole = self._fitting(outputs, self.shape, room := Room.of(self.shape.chip))
        if (best := whole.best_shape()) != self.shape:
            with suppress(Unsupported):
                return self._fitting(outputs, best, room)
        return whole

    def _fitting(self, outputs: Mapping[Output, Tensor], shape: Geometry, room: Room) -> RowKernel:
        """The kernel that keeps the most, of those for which a core has room."""
        *generous, frugal = Keeping
        for keeping in generous:
            with suppress(Unsupported):
                return self._checked(RowKernel(outputs, self.tensors, shape, keeping), room)
        return self._checked(RowKernel(outputs, self.tensors, shape, frugal), room)

    def _checked(self, kernel: RowKernel, room: Room) -> RowKernel:
        left = room.less(kernel.takes(self.host))
        for what, spare in zip(("code", "L1", "circular buffers"), left, strict=True):
            if spare < 0:
                raise Unsupported(f"one step needs more {what} than a core has")
        return kernel

    def _launch_apart(self, node: Node, wanted: Tensor | None) -> None:
        if node.body is not None:
            raise Unsupported("its loop holds a slice, a gather or segments of wide rows")
        x = node.operands[0]
        if (source := self.tensors.get(x)) is None or isinstance(source, Handed):
            (source,) = self.produce([(x, self._tensor(x))])
        result = self._tensor(node)
        if isinstance(node, Reduce):
            self._reduce_segments(node, source, result)
        else:
            shape = wanted.shape if wanted else result.shape
            result = Tensor(result.name, source.element, shape)
            if isinstance(node, Gather):
                places = node.operands[1]
                (indices,) = self.produce([(places, Tensor("indices", i32, shape))])
            else:
                is_slice = isinstance(node, Slice)
                indices = Stretch(node.start) if is_slice else Stretch(0, node.width // x.width)
            self.launches.append(Move(source, indices, result))
        self.tensors[node] = result

    def _reduce_segments(self, node: Reduce, source: Tensor, result: Tensor) -> None:
        """Each segment becomes a row."""
        x, count = node.operands[0], self.shape.rows * node.width
        if source.is_shared(self.shape.rows):
            (source,) = self.produce([(x, self._tensor(x))])
        segments = Tensor("segments", source.element, (count, x.width // node.width))
        segment, totals = Input(segments.shape[1], x.element), Tensor("totals", f32, (count,))
        inner = Cutter(self.host, Geometry(self.shape.chip, count), {segment: segments})
        inner.produce([(Reduce(1, f32, [segment], node.kind), totals)])
        self.launches += [_Reshape(source, segments), *inner.launches, _Reshape(totals, result)]

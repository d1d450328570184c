"""Pools the reductions of a row's pieces, so that every piece has the whole row's result.

The pieces of a core are joined across its lanes. Then the cores meet in rounds. In each, a core
offers its totals in L1, and reads those of the peers that differ from it in one digit of their
number. All join the same terms in the same order, so they agree to the last bit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ....dialects import ttkernel as tt
from ....dialects.sfpu import Routine, address
from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import LANES
from ....dialects.ttkernel.chips import FACE, TILE
from ...builder import Scalar, equal, named, select
from ..builder.kernel import Mover, Semaphore
from ..sfpu.builder import RoutineBuilder, Vector
from . import arithmetic
from .arithmetic import Mask, Words
from .columns import SPILLS, Form
from .geometry import CHUNK, Geometry
from .graph import Offset, Reduce
from .schedule import Extra, Schedule, Sweep
from .sweeps import join, total_slot

_LANES_OF_A_ROW = 8


def number_pieces(schedule: Schedule) -> Routine:
    """Takes the number of the core's first piece."""
    r = RoutineBuilder("number_pieces", "Finds which piece of its row each lane takes.")
    # Lane 8j + l holds row 16 * (j // 2) + 2 * l, or the next, of a tile.
    twice = r.twice_the_lane
    row = r.or_(r.and_(r.constant(FACE - 2), twice), r.and_(r.shift(twice, -1), r.constant(FACE)))
    if schedule.shape.lane_rows == 1:
        row = r.or_(row, r.and_(r.shift(twice, -4), r.constant(1)))
    own = r.shift(row, 1 - schedule.shape.lane_rows.bit_length())
    piece = r.iadd(own, r.immediate(r.parameter("first_piece")))
    r.store(r.unary(ops.CastOp, "", piece), schedule.slot(Extra.PIECE))
    return r.finish()


class Round:
    """The buffers of one round. Two turns alternate, as a peer can be one meeting ahead."""

    def __init__(self, shape: Geometry, number: int) -> None:
        self.form, self.radix = Form.of_words(shape.chip), shape.radices[number]
        self.stride = math.prod(shape.radices[:number])
        self.offered = self.form.buffer(f"offered_{number}", 2)
        self.collected = self.form.buffer(f"collected_{number}", 1)
        self.turns = [Semaphore(f"ready_{number}_{turn}") for turn in ("even", "odd")]

    def digit(self, node: Scalar) -> Scalar:
        return named("digit", node // self.stride % self.radix)

    def first_page(self, b: Mover) -> Scalar:
        """To be asked before the first meeting."""
        return named("even_turn", b.ask(tt.GetReadPtrOp, self.offered))

    def meet(self, b: Mover, node: Scalar, first_page: Scalar) -> None:
        pages, size = self.form.pages, self.offered.page_bytes
        chunk = CHUNK * LANES * self.offered.format.element_bytes
        first_peer = named("first_peer", b.core() - self.digit(node) * self.stride)
        with b.consuming(self.offered, pages), b.filling(self.collected, pages) as to:
            own = named("own", b.ask(tt.GetReadPtrOp, self.offered))
            # The rest of the tile has to hold something.
            b.read(b.on_core(b.core(), own), to, pages * size)
            even, odd = (b.ask(tt.GetSemaphoreOp, each) for each in self.turns)
            ready = named("ready", select(equal(own, first_page), even, odd))
            with b.loop(0, self.radix, name="member") as member:
                b.emit(tt.NocSemaphoreIncOp, b.on_core(first_peer + member * self.stride, ready), 1)
            b.emit(tt.NocSemaphoreWaitOp, ready, self.radix)
            b.emit(tt.NocSemaphoreSetOp, ready, 0)
            b.emit(tt.NocAsyncAtomicBarrierOp)
            b.emit(tt.NocAsyncReadBarrierOp)
            with b.loop(0, self.radix, name="member") as member:
                for page in range(pages):
                    source = b.on_core(first_peer + member * self.stride, own + page * size)
                    b.read(source, to + page * size + member * chunk, chunk)


@dataclass(eq=False)
class Pool:
    """The routines that pool up to `CHUNK` of a sweep's reductions, through a tile of DST."""

    schedule: Schedule
    sweep: Sweep
    reductions: Sequence[Reduce]
    tile: int

    def __post_init__(self) -> None:
        self.form = Form.of_words(self.schedule.shape.chip)
        self._collects: dict[int, Routine] = {}

    def _builder(self, verb: str, about: str) -> RoutineBuilder:
        return RoutineBuilder(f"{verb}_{self.sweep.name}", about, spare=SPILLS)

    def _slot(self, node: Reduce) -> int:
        return total_slot(self.schedule, self.sweep, node)

    @cached_property
    def across_lanes(self) -> Routine:
        r = self._builder("fold", "Joins the pieces of a row that lie in this core's lanes.")
        for node in self.reductions:
            total, distance = r.load(self._slot(node)), self.schedule.shape.lane_rows
            while distance < TILE:
                is_later, other = _partner(r, total, distance)
                if isinstance(node, Offset):
                    self._add_offset(r, node, is_later, other)
                join(r, node.kind, total, other)
                distance *= 2
            r.store(total, self._slot(node))
        return r.finish()

    @cached_property
    def offer(self) -> Routine:
        r = self._builder("offer", "Puts this core's totals where its peers will read them.")
        for number, node in enumerate(self.reductions):
            self.form.put(r, r.load(self._slot(node)), address(self.tile, number))
        return r.finish()

    def collect(self, radix: int) -> Routine:
        """Takes the core's digit if it has a parameter."""
        if radix not in self._collects:
            r = self._builder("collect", f"Joins the totals of {radix} cores.")
            for number, node in enumerate(self.reductions):
                total = self.form.take(r, address(self.tile, number))
                for member in range(1, radix):
                    if isinstance(node, Offset):
                        digit = Words(r, [r.immediate(r.parameter("digit"))])
                        self._add_offset(r, node, Mask(digit.plus(-member), "eq0"), total)
                    term = self.form.take(r, address(self.tile, CHUNK * member + number))
                    join(r, node.kind, total, term)
                r.store(total, self._slot(node))
            self._collects[radix] = r.finish()
        return self._collects[radix]

    def _add_offset(self, r: RoutineBuilder, node: Offset, mask: Mask, earlier: Vector) -> None:
        offset = r.load(self.schedule.slot(node))
        with r.where(mask.words.vectors()[0], mask.test):
            join(r, "sum", offset, earlier)
        r.store(offset, self.schedule.slot(node))


def _partner(r: RoutineBuilder, total: Vector, distance: int) -> tuple[Mask, Vector]:
    """Pairs the lanes whose rows of the tile differ in one bit.

    Gives where a lane is the later of its pair, and the total of the other.
    """
    if distance == FACE:
        quarters = [r.copy(total) for _ in range(4)]
        r.transpose(quarters)
        r.transpose(exchanged := [*quarters[2:], *quarters[:2]])
        return Mask(Words(r, [r.and_(r.constant(LANES), r.twice_the_lane)]), "ne0"), exchanged[0]
    is_later = Mask(Words(r, [r.and_(r.constant(distance), r.twice_the_lane)]), "ne0")
    rotated = [total]
    while len(rotated) <= _LANES_OF_A_ROW - distance // 2:
        rotated.append(r.rotate(rotated[-1]))
    before, after = (Words(r, [rotated[n]]) for n in (distance // 2, -1))
    return is_later, arithmetic.select(is_later, before, after).vectors()[0]

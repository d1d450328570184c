"""Computes the values of a region for one tile of rows, each when it is first needed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects import rows
from ....dialects.nisa.chip import LANES, Chip
from ....dialects.nisa.tensors import Alu, ui32
from ....dialects.tensor_ops import element_of
from ...builder import Scalar
from ..builder.estimator import estimate
from ..builder.instructions import NkiBuilder
from ..builder.lookup import MOST_PICKED, fetch_runs, fetch_window, pick
from ..builder.tiling import Matrix, Tile
from ..builder.views import View
from .idioms import gives_mask, is_window
from .maps import Issue, MapBuilder

Stored = Mapping[SSAValue, Matrix]
"""The values that lie in HBM."""
Outputs = Sequence[tuple[SSAValue, Matrix]]

REDUCTIONS = {"sum": Alu.ADD, "max": Alu.MAXIMUM, "min": Alu.MINIMUM}
_LEAST_WINDOW = 16
"""Fewer consecutive elements are fetched sooner one by one."""


def width_of(value: SSAValue) -> int:
    return rows.extent_of(value)[1]


def inputs_of(op: Operation) -> list[SSAValue]:
    return [*op.operands, *(op.captured() if isinstance(op, rows.RepeatOp) else ())]


class Evaluator(ABC):
    """A tile that it gives may be narrower than its value, or hold it in another type."""

    def __init__(
        self,
        nki: NkiBuilder,
        stored: Stored,
        first: Scalar,
        partitions: int,
        batch: int,
        issue: Issue = Issue.WHOLE,
    ) -> None:
        self.nki, self.stored, self.first = nki, dict(stored), first
        self.partitions, self.batch = partitions, batch
        self.maps = MapBuilder(nki, partitions, batch, issue)
        self.tiles: dict[SSAValue, Tile] = {}
        self.leaders: dict[SSAValue, Tile] = {}
        """The eight greatest elements of each part of a value's rows, where a rank needed those."""
        self._comment = ""
        self.partial: dict[tuple[SSAValue, Alu], View] = {}
        """Reductions within each partition, which the other partitions of a row may still join."""

    def name(self, value: SSAValue) -> str:
        return self.nki.name_of(value)

    def get(self, value: SSAValue) -> Tile:
        if value not in self.tiles:
            op = value.owner
            if value in self.stored:
                self.tiles[value] = self.load(value)
            elif isinstance(op, rows.RepeatOp):
                self._repeat(op)
            elif isinstance(op, rows.MapOp):
                with self.explained(self.nki.formula_of(op)):
                    self.tiles[value] = self.maps.build(op, [self.get(x) for x in op.inputs])
            else:
                assert isinstance(op, Operation)
                with self.explained(self.nki.formula_of(op)):
                    self.tiles[value] = self.compute(op)
        return self.tiles[value]

    @contextmanager
    def explained(self, comment: str) -> Generator[None]:
        """Heads the instructions with a comment, and then returns to the one that was in force."""
        outer, self._comment = self._comment, comment
        self.nki.comment(comment)
        yield
        self._comment = outer
        if outer:
            self.nki.comment(outer)

    def dense(self, value: SSAValue) -> Tile:
        """The value in its own type and at its whole width."""
        return self.maps.dense(
            self.get(value), self.columns(value), element_of(value), self.name(value)
        )

    @abstractmethod
    def columns(self, value: SSAValue) -> int:
        """How many elements of a row of the value lie in one partition."""

    @abstractmethod
    def load(self, value: SSAValue) -> Tile: ...

    @abstractmethod
    def compute(self, op: Operation) -> Tile:
        """The result of an op that has no region."""

    @abstractmethod
    def store(self, outputs: Outputs) -> None: ...

    def prepare(self, values: Sequence[SSAValue]) -> None:
        """Builds what a loop over the values must find ready, since its own tiles end with it."""
        for value in values:
            self.get(value)

    def _repeat(self, op: rows.RepeatOp) -> None:
        nki, state = self.nki, list[Tile]()
        for argument, value in zip(op.arguments, op.inputs, strict=True):
            state.append(self.maps.new(self.name(argument), 1, element_of(value)))
            nki.tensor_copy(state[-1].view, self.get(value).spread())
        self.prepare(op.captured())
        outside = self.tiles, self.stored, self.partial, self.leaders, self.maps.made
        self.tiles = self.tiles | dict(zip(op.arguments, state, strict=True))
        self.stored, self.partial = dict(self.stored), dict(self.partial)
        self.leaders, self.maps.made = {}, dict(self.maps.made)
        with nki.loop(0, int(op.setting("count")), name="round"):
            updates = [self.get(value).spread() for value in op.yielded]
            # An update that is another carried value must be read before that one changes.
            carried = [tile.view.buffer for tile in state]
            updates = [nki.copy("held", x) if x.buffer in carried else x for x in updates]
            for tile, update in zip(state, updates, strict=True):
                nki.tensor_copy(tile.view, update)
        self.tiles, self.stored, self.partial, self.leaders, self.maps.made = outside
        self.tiles |= dict(zip(op.results, state, strict=True))

    def _clamped(self, op: rows.GatherOp) -> Tile:
        indices, last = self.get(op.indices), width_of(op.input) - 1
        positions = self.maps.new("positions", indices.width, f32)
        self.nki.tensor_scalar(
            positions.view, indices.spread(), (Alu.MAXIMUM, 0), (Alu.MINIMUM, last)
        )
        return positions


class WholeRows(Evaluator):
    """Each partition holds `batch` whole rows, so values may have any widths that fit."""

    def columns(self, value: SSAValue) -> int:
        return width_of(value)

    def _place(self, matrix: Matrix, first: Scalar, batch: int) -> View:
        levels = (matrix.pitch * batch, self.partitions), (matrix.pitch, batch), (1, matrix.width)
        return matrix.data.at(first * matrix.pitch, *levels)

    def load(self, value: SSAValue) -> Tile:
        matrix = self.stored[value]
        place = self._place(matrix, self.first, self.batch if matrix.pitch else 1)
        tile = self.nki.load(self.name(value), place, matrix.dtype)
        return Tile(tile, matrix.width, self.batch, matrix.width if matrix.pitch else 0)

    def store(self, outputs: Outputs) -> None:
        for value, matrix in outputs:
            with self.explained(f"Store {self.name(value)}."):
                tile = self.dense(value).spread()
                self.nki.dma(self._place(matrix, self.first, self.batch), tile)

    def compute(self, op: Operation) -> Tile:
        nki, width = self.nki, width_of(op.results[0])
        if isinstance(op, rows.GatherOp):
            return self._gather(op)
        if isinstance(op, rows.ReduceOp) and (ranks := _ranks_beside(op)):
            self._rank(ranks)
            return self.tiles[op.result]
        if isinstance(op, rows.IotaOp):
            tile = nki.sbuf("column", self.partitions, width, f32)
            nki.iota(tile, [(1, width)])
            return Tile(tile, width, self.batch, 0)
        x, whole = self.get(op.operands[0]), width_of(op.operands[0])
        if isinstance(op, rows.SliceOp):
            wide = x if x.width == whole else self.dense(op.input)
            return wide.slice(int(op.setting("start")), width)
        if x.width < whole:
            x = self.dense(op.operands[0])
        result = self.maps.new(self.name(op.results[0]), width, f32)
        if isinstance(op, rows.ReduceOp):
            length = whole // width
            levels = (x.stride, self.batch), (length * x.step, width)
            parts = x.view.levels(*(each for each in levels if each[1] > 1), (x.step, length))
            nki.tensor_reduce(result.view, REDUCTIONS[str(op.setting("kind"))], parts)
        elif (
            self.batch > 1
            and 2 * whole < nki.chip.least_cycles
            and gives_mask(op.operands[0].owner)
        ):
            nki.running_sums(result.view, x.spread(), whole)
        else:
            zero = nki.zeros(x.view)
            with nki.loop(0, self.batch, name="member") as member:
                nki.running_sum(result.member(member), x.member(member), 0, zero)
        return result

    def _rank(self, ops: Sequence[rows.ReduceOp]) -> None:
        """Computes maxima of several ranks over the same parts, from one `max8` of each part."""
        nki, x, parts = self.nki, self.dense(ops[0].input), width_of(ops[0].result)
        count, length = self.batch * parts, ops[0].length
        if length < LANES:
            padded = self.maps.new("padded", parts * LANES, f32)
            nki.memset(padded.view, -math.inf)
            nki.tensor_copy(padded.view.runs(LANES, count, length), x.spread())
            x, length = padded, LANES
        best = self.maps.new("best", parts * LANES, f32)
        with nki.members(0, self.batch) as n, nki.loop(0, parts, name="part") as part:
            eight = best.member(n).columns(part * LANES, LANES)
            nki.max8(eight, x.member(n).columns(part * length, length))
        if ops[0].length >= LANES:
            self.leaders[ops[0].input] = best
        for op in ops:
            self.tiles[op.result] = best.slice(op.nth - 1, parts)._replace(step=LANES)

    def _gather(self, op: rows.GatherOp) -> Tile:
        nki, count = self.nki, self.partitions * self.batch
        length, table = width_of(op.result), self.stored.get(op.input)
        if table and self.batch == 1 and length >= _LEAST_WINDOW and is_window(op.indices):
            starts = self.get(op.indices).slice(0, 1).spread()
            return Tile.of(
                fetch_window(nki, self.name(op.result), table, self.first, starts, length)
            )
        positions = self._clamped(op)
        shape = self.partitions, self.batch, width_of(op.input), positions.width
        if _picking_pays(nki.chip, *shape, op.element):
            return pick(nki, self.dense(op.input), positions)
        if table is None:
            with nki.alone():
                table = Matrix.scratch(nki, "table", count, width_of(op.input), op.element)
            nki.dma(self._place(table, 0, self.batch), self.dense(op.input).spread())
        first = self.first if op.input in self.stored else 0
        starts = nki.like(positions.view, "row_start")
        pattern = [(table.pitch, self.batch), (0, positions.width)]
        nki.iota(starts, pattern, per_partition=table.pitch * self.batch)
        offsets = nki.combine("offsets", positions.view, Alu.ADD, starts, ui32)
        return Tile.of(
            fetch_runs(nki, self.name(op.result), table, first, count, offsets), self.batch
        )


def _ranks_beside(op: rows.ReduceOp) -> list[rows.ReduceOp]:
    """The maxima over the same parts as this op, if it is one and any of them has a rank."""
    users = (use.operation for use in op.input.uses if use.operation.parent is op.parent)
    maxima = [
        each
        for each in users
        if isinstance(each, rows.ReduceOp)
        and (each.setting("kind"), each.length) == ("max", op.length)
    ]
    is_ranked = op in maxima and any(each.nth > 1 for each in maxima)
    return sorted(maxima, key=lambda each: each.nth) if is_ranked else []


@cache
def _picking_pays(
    chip: Chip, partitions: int, batch: int, width: int, lookups: int, dtype: Attribute
) -> bool:
    """Whether the Vector engine looks elements up sooner than indirect DMAs do."""

    def by_vector(nki: NkiBuilder) -> None:
        table = nki.sbuf("table", partitions, batch * width, dtype)
        wanted = nki.sbuf("wanted", partitions, batch * lookups, f32)
        pick(nki, Tile.of(table, batch), Tile.of(wanted, batch))

    def by_dma(nki: NkiBuilder) -> None:
        table = Matrix.scratch(nki, "table", 1, width, dtype)
        fetch_runs(nki, "found", table, 0, 1, nki.sbuf("at", partitions, batch * lookups, ui32))

    if width < LANES or batch * max(width, LANES * lookups) > MOST_PICKED:
        return False
    return estimate(chip, 1, 1, by_vector) < estimate(chip, 1, 1, by_dma)

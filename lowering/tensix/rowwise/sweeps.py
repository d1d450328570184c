"""The routines of a schedule's steps."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from xdsl.dialects.builtin import i1

from ....dialects.sfpu import Routine, address
from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import ONE
from ....dialects.ttkernel.chips import TILE
from ..sfpu.allocation import Place
from ..sfpu.builder import RoutineBuilder, Vector, bits
from . import arithmetic, picking
from .arithmetic import Mask, Value, Words
from .columns import SPILLS, column_address
from .graph import (
    BlockLength,
    BlockSums,
    Column,
    Compute,
    Constant,
    Gather,
    Node,
    Offset,
    Output,
    Reduce,
    Scan,
    Spread,
    Top,
)
from .schedule import Extra, Keep, Repetition, Schedule, Stash, Step, Sweep

FIRST, SEGMENT = "first_column", "segment_of"
"""The parameters of a sweep's routine: the address of the first column within its tile, and for
each length of a segment, the address of that column's segment from the first."""

_LOWEST = bits(-math.inf)
_IDENTITY = {"sum": 0, "or": 0, "max": _LOWEST, "second": _LOWEST, "min": bits(math.inf)}
_IN_STEP = 2
"""How many columns go through the arithmetic together. More would not fit the registers."""
_MASKED = 3
"""How many sums are masked under one condition."""
_MOST_GATHERED = 8
"""The most indices that one call of a gather takes."""
_ROUTINE_INSTRUCTIONS = 480
"""A routine takes as many columns as fit in about this many instructions."""
_LONG_SWEEP = 256
"""In a longer sweep, what a routine does once a call is not counted among those."""


def join(r: RoutineBuilder, kind: str, total: Vector, term: Vector) -> None:
    """Joins a term into a total, in place."""
    if kind == "sum":
        r.emit(ops.AddOp, "", total, term, total, Vector(ONE))
    elif kind == "or":
        r.emit(ops.OrOp, "", total, term)
    elif kind == "max":
        r.order(total, r.copy(term))
    else:
        r.order(r.copy(term), total)


def total_slot(schedule: Schedule, sweep: Sweep, node: Reduce) -> int:
    """Where a sweep joins the terms of a reduction."""
    return schedule.slot((sweep, node, Extra.RUNNING) if isinstance(node, Offset) else node)


def _explain(r: RoutineBuilder, node: Node) -> None:
    if node.statement:
        r.comment(str(node.statement))


def _typed(node: Node, words: Words) -> Value:
    return Mask(words, "lt0") if node.element == i1 else words


def _vector(value: Value) -> Vector:
    return _vectors(value, 1)[0]


def _vectors(value: Value, count: int) -> list[Vector]:
    vectors = (value.stored() if isinstance(value, Mask) else value).vectors()
    return [vectors[n % len(vectors)] for n in range(count)]


class _Scalars:
    """A routine that first computes the scalars of a step."""

    def __init__(self, schedule: Schedule, step: Step, name: str, about: str) -> None:
        self.schedule, self.r = schedule, RoutineBuilder(name, about, spare=SPILLS)
        self._values: dict[Node, Value] = {}
        for node in step.scalar_order:
            if isinstance(node, Compute) and schedule.is_computed(node, step):
                _explain(self.r, node)
                self._values[node] = node.function(*map(self.value, node.operands))
            if node in step.scalars:
                self.store(self.value(node), schedule.slot(node))

    def value(self, node: Node) -> Value:
        if node in self._values:
            return self._values[node]
        if isinstance(node, BlockLength):
            return Words(self.r, bits(self.schedule.block_columns(node.of_width)))
        if isinstance(node, Constant):
            return _typed(node, Words(self.r, node.word))
        return _typed(node, self.load(self.schedule.slot(node)))

    def load(self, at: int) -> Words:
        return Words(self.r, [self.r.load(at)])

    def store(self, value: Value, at: int) -> None:
        self.r.store(_vector(value), at)

    def fill(self, word: int, at: int, slots: int = 1) -> None:
        vector = self.r.constant(word)
        for slot in range(slots):
            self.r.store(vector, at + address(0, slot))


def loop_routines(schedule: Schedule, step: Repetition) -> tuple[Routine, Routine]:
    """The routines that give a loop's carried values their first values, and their next ones."""
    loop, routines = step.loop, list[Routine]()
    name = "_and_".join(each.name for each in loop.carried if each.name) or "carried"
    for part, sources, verb in ((step, loop.initial, "start"), (step.end, loop.yielded, "advance")):
        code = _Scalars(schedule, part, f"{verb}_{name}", f"{verb.title()}s what a loop carries.")
        vectors = [_vector(code.value(node)) for node in sources]
        for node, vector in zip(loop.carried, vectors, strict=True):
            code.r.store(vector, schedule.slot(node))
        routines.append(code.r.finish())
    return routines[0], routines[1]


class SweepCode:
    """The routines of one sweep. `tiles` gives the tile of DST of each value that passes L1.

    It also has each `InTile` whose operand lies in no such tile, and so has to be stored.
    """

    def __init__(self, schedule: Schedule, sweep: Sweep, tiles: Mapping[Node, int]) -> None:
        self.schedule, self.sweep, self.tiles = schedule, sweep, tiles
        self.columns = schedule.columns(sweep)
        self._bodies: dict[int, Routine] = {}
        self.stride = 1
        """How many columns one call takes. Each call lies in one segment, or takes whole ones."""
        size = len(_Body(self, _IN_STEP).finish().instructions)
        if self.columns > _LONG_SWEEP:
            size = len(_Body(self, 2 * _IN_STEP).finish().instructions) - size
        most = _ROUTINE_INSTRUCTIONS * _IN_STEP // max(size, 1)
        lengths = [self.segment(x) for x in (*sweep.leaves, *sweep.reductions) if x.width > 1]
        self.stride = max(
            stride
            for stride in (1, 2, 4, 8, 16, TILE)
            if stride <= max(most, 2) and all(n % stride == 0 or stride % n == 0 for n in lengths)
        )
        if self.columns <= min(most, TILE):
            self.stride = self.columns

    def segment(self, node: Node) -> int:
        """How many columns share a slot of a reduction or of a leaf."""
        if isinstance(node, BlockSums):
            return self.schedule.block_columns(self.sweep.width)
        narrow = self.sweep.leaves[node] if isinstance(node, Spread) else node
        is_segmented = narrow.width > 1 or (self.schedule.shape.pieces == 1 and node.width == 1)
        return self.sweep.width // narrow.width if is_segmented else 1 << 24

    def body(self, count: int) -> Routine:
        if count not in self._bodies:
            self._bodies[count] = _Body(self, count).finish()
        return self._bodies[count]

    def picks(self, count: int) -> Iterator[tuple[Routine, range]]:
        """The routines that follow the bodies of a tile, each with the slots to call it for."""
        schedule, sweep = self.schedule, self.sweep
        for sink, taken in sweep.picks.items():
            holders = (x if x in self.tiles else sweep.leaves[x.operands[0]] for x in taken)
            tile, *rider = (self.tiles[holder] for holder in holders)
            slot, step = schedule.slot(sink), sink.width
            if isinstance(sink, Top):
                keys = schedule.slot((sweep, sink, Extra.RUNNING))
                routine = picking.inserting(tile, count, keys, slot, step, *rider)
            else:
                step = max(n for n in range(1, _MOST_GATHERED + 1) if sink.width % n == 0)
                indices = schedule.slot(schedule.indices(sink))
                routine = picking.gathering(tile, count, indices, slot, step)
            yield routine, range(0, address(0, sink.width), address(0, step))

    @cached_property
    def start(self) -> Routine:
        """Computes the scalars that the sweep needs, and clears its sums."""
        schedule, sweep = self.schedule, self.sweep
        about = f"Computes what the sweep for {sweep.words} needs of each row, and clears its sums."
        code = _Scalars(schedule, sweep, f"start_{sweep.name}", about)
        # If DST is handed over in mid-sweep, every slot must hold something.
        is_cut = self.columns > TILE
        for sink in sweep.sinks:
            is_joined = is_cut or isinstance(sink, BlockSums)
            if isinstance(sink, Reduce) and (is_joined or self.segment(sink) > self.stride):
                code.fill(_IDENTITY[sink.kind], total_slot(schedule, sweep, sink), sink.width)
            if isinstance(sink, Gather | Top | Offset) or (isinstance(sink, Keep) and is_cut):
                code.fill(0, schedule.slot(sink), sink.width)
            if isinstance(sink, Top):
                code.fill(0, schedule.slot((sweep, sink, Extra.RUNNING)), sink.width)
        for node in dict.fromkeys((*sweep.order, *sweep.reductions)):
            if isinstance(node, Scan) and schedule.has_slot(key := (sweep, node, Extra.RUNNING)):
                offset = schedule.offsets.get(node)
                code.store(code.value(offset) if offset else Words(code.r, 0), schedule.slot(key))
            if schedule.has_slot(key := (sweep, node, Extra.ERROR)):
                code.fill(0, schedule.slot(key), 1 if isinstance(node, Scan) else node.width)
        self._start_counters(code)
        return code.r.finish()

    def _start_counters(self, code: _Scalars) -> None:
        schedule, sweep, zero = self.schedule, self.sweep, Words(code.r, 0)
        column, remaining = (sweep, Extra.COLUMN), (sweep, Extra.REMAINING)
        first, left = zero, zero.constant(sweep.width)
        if schedule.shape.pieces > 1 and any(map(schedule.has_slot, (column, remaining))):
            tile = code.load(schedule.slot(Extra.PIECE)) * schedule.shape.tiles(sweep.width)
            if schedule.has_slot(column):
                first = tile * TILE
            if schedule.has_slot(remaining):
                before = arithmetic.to_integer(tile).shifted(TILE.bit_length() - 1)
                left = left.each(code.r.isub, before)
        if sweep.block:
            block = code.load(schedule.slot(sweep.block)).unary(ops.CastOp) * self.columns
            span = zero.constant(schedule.shape.tiles(sweep.width) * TILE)
            first += block
            left = arithmetic.minimum(left, span).each(code.r.isub, arithmetic.to_integer(block))
        for key, value in ((column, first), (remaining, left)):
            if schedule.has_slot(key):
                code.store(value, schedule.slot(key))


class _Body:
    """The routine that takes a sweep `count` columns further."""

    def __init__(self, code: SweepCode, count: int) -> None:
        self.code, self.schedule, self.sweep, self.count = code, code.schedule, code.sweep, count
        about = f"Takes the sweep for {self.sweep.words} through {count} columns."
        self.r = RoutineBuilder(f"sweep_{self.sweep.name}", about, spare=SPILLS)
        self._residents: dict[Place, Vector] = {}
        self._totals: dict[Node, Vector] = {}
        self._runs: dict[tuple[str, Node, int], Vector] = {}
        """The terms that have been joined since the last column at which a row could end."""
        self._two_best: dict[Node, list[Vector]] = {}

    def finish(self) -> Routine:
        for first in range(0, self.count, _IN_STEP):
            self._take(range(first, min(first + _IN_STEP, self.count)))
        for node, total in self._totals.items():
            self._add_to_slot(node, total, self._running(node))
        if self.schedule.has_slot(key := (self.sweep, Extra.COLUMN)):
            self.r.store(_vector(self._read(key) + self.count), self.schedule.slot(key))
        if self.schedule.has_slot(key := (self.sweep, Extra.REMAINING)):
            self.r.store(_vector(self._read(key).plus(-self.count)), self.schedule.slot(key))
        return self.r.finish()

    def _take(self, columns: range) -> None:
        values: dict[Node, Value] = {}
        for node in self.sweep.order:
            values[node] = self._value(node, columns, values)
        terms: dict[Reduce, list[Vector]] = {}
        # Reductions come last, as they may then overwrite their terms.
        for sink in sorted(self.sweep.sinks, key=lambda each: isinstance(each, Reduce)):
            vectors = _vectors(values[sink.operands[0]], len(columns))
            if isinstance(sink, Reduce) and sink.kind == "second":
                for column, vector in zip(columns, vectors, strict=True):
                    self._rank(sink, vector, column)
            elif isinstance(sink, Reduce):
                is_ranked = sink.kind == "max" and self.sweep.twin(sink, "second")
                if not is_ranked and sink not in self.sweep.offsets_of_sums.values():
                    terms[sink] = vectors
            elif isinstance(sink, Keep) or sink in self.code.tiles:
                for column, vector in zip(columns, vectors, strict=True):
                    self.r.store(vector, self._place(sink, sink, column))
        sinks = list(terms)
        for number, column in enumerate(columns):
            for first in range(0, len(sinks), _MASKED):
                self._reduce(
                    {x: terms[x][number] for x in sinks[first : first + _MASKED]}, column, first
                )

    def _value(self, node: Node, columns: range, values: Mapping[Node, Value]) -> Value:
        r = self.r
        if isinstance(holder := self.sweep.leaves.get(node), Constant):
            return _typed(node, Words(r, holder.word))
        if holder:
            places = dict.fromkeys(self._place(node, holder, column) for column in columns)
            return _typed(node, Words(r, [self._resident(place) for place in places]))
        _explain(r, node)
        if isinstance(node, Column):
            first = self._read((self.sweep, Extra.COLUMN))
            return Words(r, [_vector(first + column if column else first) for column in columns])
        if isinstance(node, Compute):
            return node.function(*(values[each] for each in node.operands))
        return self._scan(node, _vectors(values[node.operands[0]], len(columns)))

    def _place(self, node: Node, holder: Node, column: int) -> Place:
        """Where a column of `node` lies, in the tile or the slots of `holder`."""
        if holder in self.code.tiles:
            at = column_address(column)
            return self.r.parameter(FIRST).shifted(address(self.code.tiles[holder]) + at)
        assert not isinstance(holder, Output | Stash)
        return self._in_slots(holder, self.schedule.slot(holder), column)

    def _in_slots(self, holder: Node, slot: int, column: int) -> Place:
        """The slot that a column belongs to, among as many as `holder` has from `slot` on."""
        if holder.width == 1:
            return Place(slot)
        is_blocks = isinstance(holder, BlockSums)
        length = self.code.segment(holder) if is_blocks else self.sweep.width // holder.width
        return self.r.parameter(f"{SEGMENT}{length}").shifted(slot + address(0, column // length))

    def _resident(self, place: Place) -> Vector:
        if place not in self._residents:
            self._residents[place] = self.r.resident(place)
        return self._residents[place]

    def _read(self, key: object) -> Words:
        return Words(self.r, [self._resident(Place(self.schedule.slot(key)))])

    def _running(self, node: Node) -> Place:
        return Place(self.schedule.slot((self.sweep, node, Extra.RUNNING)))

    def _scan(self, node: Node, terms: Iterable[Vector]) -> Words:
        """A long scan adds up each call's terms by themselves, and then adds the earlier sum."""
        r, earlier = self.r, self._resident(self._running(node))
        is_long, sums = self.schedule.is_long(node, self.sweep), list[Vector]()
        for term in terms:
            before = self._totals.get(node, r.constant(0) if is_long else earlier)
            total = self._totals[node] = r.add(before, term)
            sums.append(r.add(earlier, total) if is_long else total)
        return Words(r, sums)

    def _reduce(self, terms: Mapping[Reduce, Vector], column: int, group: int) -> None:
        if self.schedule.is_masked(self.sweep):
            self._join_runs(terms, column, group)
        else:
            joined = list[Reduce]()
            for node, term in terms.items():
                _explain(self.r, node)
                if node not in self._totals and self.code.segment(node) <= self.code.stride:
                    self._totals[node] = self.r.copy(term)
                else:
                    self._open(node, column)
                    joined.append(node)
            self._join(joined, terms)
        for node in terms:
            if self._ends(node, column):
                self._add_to_slot(node, self._totals.pop(node), self._total(node, column))

    def _ends(self, node: Reduce, column: int) -> bool:
        """Whether a column is the last that this call joins into a total."""
        return column + 1 == self.count or (column + 1) % self.code.segment(node) == 0

    def _open(self, node: Reduce, column: int) -> None:
        """Sees that a reduction has a total to which terms can be joined."""
        r, is_long = self.r, self.schedule.is_long(node, self.sweep)
        if node not in self._totals:
            start = r.copy(r.constant(0)) if is_long else r.load(self._total(node, column))
            self._totals[node] = start

    def _join_runs(self, terms: Mapping[Reduce, Vector], column: int, group: int) -> None:
        """Calls are aligned, so a row can end at one column only. That cuts a call into two *runs*.

        A run is joined by itself, once for all the sums of the same terms, and is masked as one.
        """
        r, runs = self.r, {node: (node.kind, node.operands[0], group) for node in terms}
        for run, node in {run: node for node, run in runs.items()}.items():
            _explain(r, node)
            if run in self._runs:
                join(r, node.kind, self._runs[run], terms[node])
            else:
                self._runs[run] = r.copy(terms[node])
        may_end_row = column + 1 == self.sweep.width % (1 << (self.count - 1).bit_length())
        if may_end_row or any(self._ends(node, column) for node in terms):
            whole = {run: self._runs.pop(run) for run in dict.fromkeys(runs.values())}
            for node in terms:
                self._open(node, column)
            with r.narrowing():
                remaining = _vector(self._read((self.sweep, Extra.REMAINING)))
                r.emit(ops.IntegerAddOp, "imm_gte0", r.fresh(), remaining, imm=-column - 1)
                self._join(list(terms), {node: whole[run] for node, run in runs.items()})

    def _rank(self, node: Reduce, term: Vector, column: int) -> None:
        """The loser of a term and the greatest so far meets the second greatest."""
        r, greatest, length = self.r, self.sweep.twin(node, "max"), self.code.segment(node)
        assert greatest
        places = self._total(greatest, column), self._total(node, column)
        _explain(r, node)
        if node not in self._two_best:
            is_new = length <= self.code.stride
            starts = (r.constant(_LOWEST) if is_new else r.load(at) for at in places)
            self._two_best[node] = [r.copy(each) for each in starts]
        loser = r.copy(term)
        for holder in self._two_best[node]:
            r.order(holder, loser)
        if column + 1 == self.count or (column + 1) % length == 0:
            for holder, at in zip(self._two_best.pop(node), places, strict=True):
                r.store(holder, at)

    def _join(self, nodes: Sequence[Reduce], terms: Mapping[Reduce, Vector]) -> None:
        for node in nodes:
            join(self.r, node.kind, self._totals[node], terms[node])

    def _total(self, node: Reduce, column: int) -> Place:
        return self._running(node) if isinstance(node, Offset) else self._place(node, node, column)

    def _add_to_slot(self, node: Node, total: Vector, place: Place) -> None:
        """A long sum's total covers this call alone, and is added as in Kahan's summation."""
        r, key = self.r, (self.sweep, node, Extra.ERROR)
        if self.schedule.is_long(node, self.sweep):
            earlier, term, error = Words(r, [r.load(place)]), Words(r, [total]), None
            if self.schedule.has_slot(key):
                slot = self.schedule.slot(key)
                error = Place(slot) if isinstance(node, Scan) else self._in_slots(node, slot, 0)
                term = term + Words(r, [r.load(error)])
            total = _vector(earlier + term)
            if error is not None:
                lost = term - (Words(r, [total]) - earlier)
                is_finite = Mask(lost.unary(ops.ExponentOp, "nodebias").plus(-255), "lt0")
                kept = arithmetic.select(is_finite, lost, Words(r, 0))
                r.store(_vector(kept), error)
        r.store(total, place)
        if offset := self.sweep.offsets_of_sums.get(node):
            r.store(total, self._running(offset))

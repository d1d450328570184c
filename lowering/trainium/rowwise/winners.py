"""A selection that is one round of `max8`, built as a step of the row-wise work around it.

That lets the selection use what the work before it knows, and the work after it use the keys.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from xdsl.dialects.builtin import bf16, f32, i32
from xdsl.ir import Operation, SSAValue

from ....dialects import rows
from ....dialects.elements import F32
from ....dialects.nisa.chip import LANES
from ....dialects.nisa.tensors import Alu, Function, ui16, ui32
from ..builder.tiling import Tile
from .evaluators import WholeRows, inputs_of, width_of
from .idioms import is_clamp
from .stages import ops_behind

_MOST_MARKED = 256
"""A key has one byte for its column."""
_TIED = 0xC0
"""The top byte of a key that ties with the eighth winner. It makes a normal, negative f32."""


class RowsWithWinners(WholeRows):
    """The keys are at least 8 wide and hold no NaN, and up to 8 of the largest are wanted."""

    def select(self, op: rows.SelectionOp, phase: str) -> None:
        """Computes the selection's results, and the gathers by its indices from rows as wide."""
        nki, gathers = self.nki, _gathers_by(op)
        nki.phase("make the keys")
        for value, matrix in self.stored.items():
            # A shared row loads first, and is made ready while the other rows load.
            if not matrix.pitch and matrix.width == op.width:
                self.get(value)
        self._breadth_first(op.input)
        tables = [self.dense(each.input) for each in gathers]
        contenders = self._contenders(op)
        nki.phase(phase)
        nki.comment("Take the best 8 of each row.")
        best = self.maps.new("best", LANES, op.element)
        with nki.members(0, self.batch) as n:
            nki.max8(best.member(n), contenders.member(n))
        eighth = self._finite(best.slice(LANES - 1, 1)) if gathers else None
        keys = self.dense(op.input)
        marks = self._mark(keys, eighth, tables[0]) if eighth else None
        nki.comment("Find their positions.")
        where = self.maps.new("where", LANES, ui32)
        with nki.members(0, self.batch) as n:
            nki.find_index8(where.member(n), keys.member(n), best.member(n))
        for result, tile in zip(op.results[::-1], (where.retyped(i32), best), strict=False):
            self.tiles[result] = tile.slice(0, width_of(result))
        nki.phase("row-wise work")
        if marks:
            for gather, tile in zip(gathers, self._collect(marks, where, tables), strict=True):
                self.tiles[gather.result] = tile.slice(0, width_of(gather.result))

    def _breadth_first(self, keys: SSAValue) -> None:
        """Computes what the keys need. Ops that do not wait for each other then stand together."""
        graph = {op: {x.owner for x in inputs_of(op)} for op in ops_behind(self.stored, [keys])}
        needs = {op: [each for each in graph if each in owners] for op, owners in graph.items()}
        for op in TopologicalSorter(needs).static_order():
            if op is not keys.owner:
                self.get(op.results[0])

    def _contenders(self, op: rows.SelectionOp) -> Tile:
        """Keys among which the best 8 are.

        A clamp to one bound for each part of a row keeps the order within the parts. So if their
        leaders are known, it is enough to clamp those.
        """
        clamp = op.input.owner
        if op.input not in self.stored and isinstance(clamp, rows.MapOp) and is_clamp(clamp):
            bound, wide = sorted(clamp.inputs, key=width_of)
            leaders = self.leaders.get(wide)
            if leaders and leaders.width == LANES * width_of(bound) < width_of(wide):
                with self.explained("Only the best 8 of each part can win."):
                    tiles = [leaders if x is wide else self.get(x) for x in clamp.inputs]
                    return self.maps.build(clamp, tiles)
        return self.dense(op.input)

    def _finite(self, x: Tile) -> Tile:
        """Keys compare with the nearest finite number in the same order, and never give NaN."""
        steps = (Alu.MAXIMUM, -F32.largest), (Alu.MINIMUM, F32.largest)
        return Tile.of(self.nki.map("eighth", x.spread(), *steps, dtype=f32), self.batch)

    def _mark(self, keys: Tile, eighth: Tile, table: Tile) -> Tile:
        """Words whose 8 greatest, as f32, are at the winners' columns. Vector has no part in it.

        The top byte says whether a key beats the eighth winner, ties with it or loses. The next
        is the column, so that the first ties win. The low half has the table's first 16 bits.
        """
        nki, marks = self.nki, self.maps.new("marks", keys.width, f32)
        nki.comment("Mark each column by how its key compares with the eighth, beside its number.")
        nki.iota(marks.view.half(high=True), [(0, self.batch), (1, keys.width)])
        self._load_payload(marks, _halves(table)[0])
        signs = self.maps.new("loses", keys.width, bf16)
        with nki.members(0, self.batch) as n:
            nki.activation(signs.member(n), Function.SIGN, keys.member(n), -1, eighth.member(n))
            nki.activation(marks.member(n).byte(3), Function.COPY, signs.member(n), 1, _TIED)
        return marks

    def _load_payload(self, marks: Tile, bits: Tile) -> None:
        with self.nki.members(0, self.batch) as n:
            self.nki.activation(marks.member(n).half(high=False), Function.COPY, bits.member(n))

    def _collect(self, marks: Tile, where: Tile, tables: Sequence[Tile]) -> list[Tile]:
        """Each table's elements at the winners' columns, 16 bits in each pass over the marks."""
        nki, ranks, results = self.nki, None, list[Tile]()
        for table in tables:
            ranked = list[Tile]()
            for bits in _halves(table):
                nki.comment("Collect the marked words with max8, and sort them by their ranks.")
                if ranks:
                    self._load_payload(marks, bits)
                words = self.maps.new("marked", LANES, f32)
                with nki.members(0, self.batch) as n:
                    nki.max8(words.member(n), marks.member(n))
                ranks = ranks or self._ranks(words, where)
                ranked.append(self._in_order(words, ranks))
            low, *high = ranked
            if high:
                nki.tensor_copy(low.view.half(high=True), high[0].view.half(high=False))
            results.append((low if high else _halves(low)[0]).retyped(table.view.dtype))
        return results

    def _ranks(self, words: Tile, where: Tile) -> Tile:
        """Where among the winners each word's column stands."""
        ranks = self.maps.new("ranks", LANES, ui16)
        with self.nki.members(0, self.batch) as n:
            self.nki.find_index8(ranks.member(n), where.member(n), words.member(n).byte(2))
        return ranks

    def _in_order(self, words: Tile, ranks: Tile) -> Tile:
        nki, result = self.nki, self.maps.new("picked", LANES, f32)
        with nki.members(0, self.batch) as n:
            top = words.member(n).half(high=True)
            nki.activation(top, Function.COPY, ranks.member(n), 1, _TIED << 8)
        with nki.members(0, self.batch) as n:
            nki.max8(result.member(n), words.member(n))
        return result


def _gathers_by(op: rows.SelectionOp) -> list[rows.GatherOp]:
    """The gathers by a selection's indices from tables that are known before it, and as wide."""
    later, users = _after(op), {use.operation for use in op.results[-1].uses}
    return [
        each
        for each in later
        if isinstance(each, rows.GatherOp)
        and each in users
        and each.input.owner not in later
        and width_of(each.input) == op.width <= _MOST_MARKED
    ]


def _after(op: rows.SelectionOp) -> list[Operation]:
    fused = op.parent_op()
    assert isinstance(fused, rows.FusedOp)
    return [op, *fused.after_selection()]


def _halves(tile: Tile) -> list[Tile]:
    """The bits of a dense tile, 16 at a time. The low half comes first."""
    if tile.view.type.itemsize == 2:
        return [tile.retyped(ui16)]
    views = (tile.view.half(high) for high in (False, True))
    return [Tile(view, tile.width, tile.batch, 2 * tile.stride, 2) for view in views]

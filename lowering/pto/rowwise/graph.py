"""The row-wise ops, in terms of what the tile ops can do under one tiling."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar, cast

from ....dialects.pto import arithmetic as ops
from ....dialects.pto import costs, movement
from ....dialects.pto.base import VectorOp
from ....dialects.pto.chips import Chip
from ....dialects.pto.types import Element, Tile
from ..builder.storage import BLOCK, LANES, Matrix, ramp
from ..select.hooks import TileSelector
from . import nodes
from .nodes import Apply, Depth, Fill, Layout, Load, Node, Store, in_order, signature
from .tiling import Tiling

F32, I32, MASK = Element.F32, Element.I32, Element.UI8
NodeT = TypeVar("NodeT", bound=Node)
Value = Node | float
"""A number stands for a tile that is full of it. It is a float for f32, and an int otherwise."""

_FINE = 2.0**-5
"""From this magnitude on, neighbouring f32 lie more than 1e-9 apart."""
_SMALL_TILE = 1024
"""A fill of up to this many elements is made once and kept. A larger one is made for each use."""


class Arithmetic(NamedTuple):
    """The tile ops for one operator, by what their second operand is."""

    on_tile: type[VectorOp]
    on_scalar: type[VectorOp] | None
    on_column: type[ops.RowExpandOp]
    commutes: bool = True


ADD = Arithmetic(ops.TAddOp, ops.TAddsOp, ops.TRowExpandAddOp)
MUL = Arithmetic(ops.TMulOp, ops.TMulsOp, ops.TRowExpandMulOp)
MAX = Arithmetic(ops.TMaxOp, ops.TMaxsOp, ops.TRowExpandMaxOp)
MIN = Arithmetic(ops.TMinOp, ops.TMinsOp, ops.TRowExpandMinOp)
SUB = Arithmetic(ops.TSubOp, None, ops.TRowExpandSubOp, commutes=False)
DIV = Arithmetic(ops.TDivOp, None, ops.TRowExpandDivOp, commutes=False)

_MIRRORED = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE", "EQ": "EQ", "NE": "NE"}


def width_of(*values: Value) -> int:
    """The least width to which all of the values broadcast."""
    return math.lcm(*(x.width for x in values if isinstance(x, Node)))


def _inverse(node: Node) -> Node | None:
    """The node whose bits this one flips, if that is what it does."""
    return node.operands[0] if isinstance(node, Apply) and node.op is ops.TNotOp else None


def _is_exact(value: Value, element: Element) -> bool:
    """Whether an f32 is known to be one that `element` holds."""
    match value:
        case nodes.Round():
            return value.element == element
        case Load():
            return value.matrix.element == element
        case Fill():
            return _is_exact(value.number, element)
        case Apply(op=ops.TSelOp | ops.TSelsOp):
            choices = *value.operands[1:], *([] if value.scalar is None else [value.scalar])
            return all(_is_exact(x, element) for x in choices)
        case Apply(op=ops.TMulsOp, takes=Element.F32, scalar=-1):
            return _is_exact(value.operands[0], element)
        case Node():
            return False
        case _:
            return isinstance(value, float) and (value == 0.0 or not math.isfinite(value))


class _Origin(NamedTuple):
    """A node's elements are those of `row` at `places`, each of which lies in its own row."""

    row: Node
    places: Node


class Graph:
    """Makes nodes, and gives the same node for the same computation.

    A value keeps the least width at which it can be computed, so that work on a value for each
    row stays narrow even within a wide map.
    """

    def __init__(self, tiling: Tiling, chip: Chip) -> None:
        self.tiling, self._chip = tiling, chip
        self._known: dict[Hashable, Node] = {}
        self._ramps: dict[tuple[int, int], Matrix] = {}
        self._origins: dict[Node, _Origin] = {}
        self._spills: dict[Node, Store] = {}
        self._tournaments: dict[tuple[Node, int], nodes.TwoGreatest] = {}

    def add(self, node: NodeT) -> NodeT:
        return cast(NodeT, self._known.setdefault(signature(node), node))

    def _elementwise(self, node: Apply | nodes.Combine) -> Node:
        """Work on the best keys that has been done on their whole rows is picked from there."""
        node = self.add(node)
        wide = [x for x in node.operands if x.width == node.width and not isinstance(x, Fill)]
        origins = [self._origins[x] for x in wide if x in self._origins]
        places = {origin.places for origin in origins}
        if len(origins) < len(wide) or len(places) != 1:
            return node
        width = origins[0].row.width

        def whole(x: Node) -> Node:
            if isinstance(x, Fill):
                return replace(x, width=width)
            return self._origins[x].row if x in wide else x

        twin = replace(node, width=width, operands=tuple(map(whole, node.operands)))
        row = self._known.get(signature(twin))
        if row is None or any(1 < x.width < node.width for x in node.operands):
            return node
        result = node if node.is_mask else self.add(nodes.Pick(node.width, (row, *places)))
        self._origins[result] = _Origin(row, *places)
        return result

    def is_remade(self, node: Node) -> bool:
        """Whether a node is computed where it is used, even if it is the same in every turn."""
        return (isinstance(node, Fill) and self._is_large(node.width)) or self.is_streamed(node)

    def _is_large(self, width: int) -> bool:
        return self.tiling.batch * self.tiling.pitch(width) > _SMALL_TILE

    def is_streamed(self, node: Node) -> bool:
        return not isinstance(node, Store) and self.tiling.is_streamed(node.width)

    def invariants(self, roots: Iterable[Node], depth: Depth) -> list[Node]:
        """What a loop at `depth` needs for `roots`, and can be given before it starts."""
        roots = list(roots)
        inside = in_order(roots, lambda node: node.depth >= depth or self.is_remade(node))
        needed, made = (*roots, *(x for node in inside for x in node.operands)), set(inside)
        return [node for node in dict.fromkeys(needed) if node not in made]

    # Broadcasting.

    def widened(self, value: Value, width: int) -> Node:
        if not isinstance(value, Node):
            fill = Fill(width, (), value)
            return fill if self.is_remade(fill) else self.add(fill)
        if value.width == width:
            return value
        if value.is_mask:
            return self.compare("GT", self.widened(self.select(F32, value, 1.0, 0.0), width), 0.0)
        if self._lines_up(value.width, width):
            return self.add(nodes.Expand(width, (value,)))
        return self._pick(value, self._ramp(width, width // value.width))

    def _are_rows(self, segments: int, width: int) -> bool:
        """Whether a tile can be seen as one with a row for each segment."""
        return self.tiling.pitch(width) == width and width % (segments * BLOCK) == 0

    def _is_packed(self, width: int) -> bool:
        """Whether a tile has no padding between its rows."""
        return self.tiling.batch == 1 or self.tiling.pitch(width) == width

    def _lines_up(self, segments: int, width: int) -> bool:
        """Whether the `TROWEXPAND` ops can give each segment of a tile its element of another."""
        return segments == 1 or (self._are_rows(segments, width) and self._is_packed(segments))

    def _is_widened_once(self, node: Node, width: int) -> bool:
        """Rows of a block or two are slow to broadcast over, so a constant is widened and kept."""
        tiling = self.tiling
        is_short = tiling.batch > 1 and tiling.pitch(width) <= 2 * BLOCK
        return is_short and tiling.steps > 1 and node.depth == Depth.KERNEL

    # Elementwise ops.

    def apply(
        self,
        op: type[VectorOp],
        takes: Element,
        *operands: Value,
        gives: Element | None = None,
        scalar: float | None = None,
        mode: str | None = None,
    ) -> Node:
        width = width_of(*operands)
        tiles = tuple(self.widened(x, width) for x in operands)
        return self._elementwise(Apply(width, tiles, op, takes, gives or takes, scalar, mode))

    def convert(self, value: Value, source: Element, target: Element) -> Node:
        return self.apply(movement.TCvtOp, source, value, gives=target)

    def arithmetic(self, kind: Arithmetic, element: Element, x: Value, y: Value) -> Node:
        if kind.commutes and (not isinstance(x, Node) or width_of(x) < width_of(y)):
            x, y = y, x
        if not isinstance(y, Node) and kind.on_scalar:
            return self.apply(kind.on_scalar, element, x, scalar=y)
        width = width_of(x, y)
        is_narrow = isinstance(y, Node) and y.width < width and self._lines_up(y.width, width)
        if isinstance(y, Node) and is_narrow and not self._is_widened_once(y, width):
            operands = self.widened(x, width), y
            return self._elementwise(nodes.Combine(width, operands, kind.on_column, element))
        return self.apply(kind.on_tile, element, x, y)

    def compare(self, mode: str, x: Value, y: Value) -> Node:
        if not isinstance(y, Node):
            if mode in ("EQ", "NE") and (math.isinf(y) or abs(y) < _FINE):
                equal = self._equals_exactly(x, y)
                return equal if mode == "EQ" else self.invert(MASK, equal)
            return self.apply(ops.TCmpsOp, F32, x, gives=MASK, scalar=y, mode=mode)
        if not isinstance(x, Node):
            return self.compare(_MIRRORED[mode], y, x)
        return self.apply(ops.TCmpOp, F32, x, y, gives=MASK, mode=mode)

    def _equals_exactly(self, x: Value, number: float) -> Node:
        """The vendor's simulator tests equality with a scalar as a difference below 1e-9."""
        if math.isinf(number):
            return self.compare("GE" if number > 0 else "LE", x, number)
        return self.apply(ops.TCmpOp, F32, x, number, gives=MASK, mode="EQ")

    def compare_numbers(self, mode: str, x: Value, y: Value) -> Node:
        """As `compare`, where neither is NaN. A difference costs less than a broadcast.

        The difference of equal infinities is NaN, for which the strict comparisons are false.
        """
        if width_of(x) < width_of(y):
            mode, x, y = _MIRRORED[mode], y, x
        is_broadcast = isinstance(y, Node) and width_of(x) > y.width and width_of(x) % y.width == 0
        if mode in ("EQ", "NE") or not is_broadcast:
            return self.compare(mode, x, y)
        gap = self.arithmetic(SUB, F32, x, y)
        if mode in ("LT", "GT"):
            return self.compare(mode, gap, 0.0)
        return self.invert(MASK, self.compare("LT" if mode == "GE" else "GT", gap, 0.0))

    def invert(self, element: Element, x: Node) -> Node:
        return _inverse(x) or self.apply(ops.TNotOp, element, x)

    def select(self, element: Element, mask: Node, chosen: Value, otherwise: Value) -> Node:
        takes_scalar = not self._chip.stages_scalars
        # Flipping a mask costs less than filling a large tile.
        saves_fill = takes_scalar and isinstance(chosen, Node) and not isinstance(otherwise, Node)
        if (inverse := _inverse(mask)) and not (saves_fill and self._is_large(mask.width)):
            mask, chosen, otherwise = inverse, otherwise, chosen
        if takes_scalar and not isinstance(otherwise, Node):
            return self.apply(ops.TSelsOp, element, mask, chosen, scalar=otherwise)
        return self.apply(ops.TSelOp, element, mask, chosen, otherwise)

    # Counting.

    def _ramp(self, width: int, repeats: int = 1, layout: Layout = Layout.SHARED) -> Node:
        """A row of i32 that counts from 0, and has each number `repeats` times."""
        matrix = self._ramps.setdefault((width, repeats), ramp(width, repeats))
        return self.add(Load(1 if layout == Layout.BATCH else width, (), matrix, layout))

    def columns(self, width: int) -> Value:
        if width == 1:
            return 0.0
        if self.tiling.is_cut(width):
            short = self._ramp(max(LANES, self.tiling.chunk // LANES))
            return self.add(nodes.ChunkColumns(width, (short,)))
        return self.convert(self._ramp(width), I32, F32)

    def _in_own_row(self, columns: Value, pitch: int) -> Node:
        """From columns to places in a tile whose rows are `pitch` apart."""
        if self.tiling.batch == 1:
            return self.widened(columns, width_of(columns))
        starts = self.arithmetic(
            MUL, I32, self._ramp(self.tiling.batch, layout=Layout.BATCH), pitch
        )
        return starts if columns == 0 else self.arithmetic(ADD, I32, columns, starts)

    # Global memory.

    def load(self, matrix: Matrix, rows: int, width: int) -> Node:
        """A tensor of `rows` × `width`, which has either the region's rows or one for all."""
        is_shared = rows < self.tiling.rows
        if width > 1:
            return self.add(Load(width, (), matrix, Layout.SHARED if is_shared else Layout.ROWS))
        if not is_shared:
            return self.add(Load(1, (), matrix, Layout.VECTOR))
        first = self.add(Load(1, (), matrix, Layout.BATCH))
        return self.add(nodes.Pick(1, (first, self.widened(0, 1))))

    def rounded(self, x: Node, element: Element) -> Node:
        return x if _is_exact(x, element) else self.add(nodes.Round(x.width, (x,), element))

    def store(self, value: Value, matrix: Matrix, width: int) -> Store:
        if isinstance(value, nodes.Round) and value.element == matrix.element:
            (value,) = value.operands
        layout = Layout.ROWS if width > 1 else Layout.VECTOR
        return Store(width, (self.widened(value, width),), matrix, layout)

    def _spill_matrix(self, node: Node, name: str, cols: int) -> Matrix:
        """Turns of a loop alternate between two copies, so one barrier a turn keeps them apart."""
        return Matrix(name, F32, self.tiling.rows * (2 if node.depth == Depth.TURN else 1), cols)

    def _spill(self, node: Node, cols: int, layout: Layout) -> Store:
        name = f"{node.name or 'spilled'}{'_parts' * (layout == Layout.PARTS)}"
        matrix = self._spill_matrix(node, name, cols)
        store = Store(node.width, (node,), matrix, layout, is_spill=True)
        return self._spills.setdefault(node, store)

    def _stored(self, node: Node) -> Load:
        """A load of all of a value, which is first spilled if it is not in global memory yet."""
        if isinstance(node, Load) and node.width == node.matrix.cols:
            return node
        spill = self._spill(node, node.width, Layout.ROWS)
        return Load(node.width, (spill,), spill.matrix, Layout.ROWS)

    # Ops along a row.

    def reduce(self, kind: str, x: Node, segments: int, name: str = "") -> Node:
        tiling = self.tiling
        if segments == x.width:
            return x
        if segments == 1:
            if tiling.is_cut(x.width) and tiling.parts > 1:
                return self.reduce(kind, self._of_each_part(kind, x, name), 1)
            return self._of_own_part(kind, x)
        length = x.width // segments
        if tiling.is_cut(x.width) and length % BLOCK == 0 and tiling.chunk % length == 0:
            matrix = self._spill_matrix(x, name or kind, segments)
            spill = nodes.ReducingStore(
                x.width, (x,), matrix, Layout.ROWS, is_spill=True, kind=kind, length=length
            )
            return self.add(Load(segments, (spill,), matrix, Layout.ROWS))
        if not self._are_rows(segments, x.width):
            source = self._stored(x)
            matrix = source.matrix.reshaped(source.matrix.rows * segments, length)
            reduced = nodes.StoredReduce(segments, source.operands, matrix, source.layout, kind)
            return self.add(reduced)
        return self._unpacked(self.add(nodes.Reduce(segments, (x,), kind)))

    def _unpacked(self, packed: Node) -> Node:
        """Give the rows of a reduction's results their padding."""
        if self._is_packed(packed.width):
            return packed
        places = self._in_own_row(self._ramp(packed.width), packed.width)
        return self.add(nodes.Pick(packed.width, (packed, places)))

    def two_greatest(self, x: Node, segments: int) -> Sequence[Node]:
        """The greatest element of each segment, and the next. None is NaN."""
        if not self._are_rows(segments, x.width) or self.tiling.batch * segments == 1:
            best = self.reduce("max", x, segments)
            is_best = self.compare_numbers("GE", x, best)
            ties = self.reduce("sum", self.select(F32, is_best, 1.0, 0.0), segments)
            rest = self.reduce("max", self.select(F32, is_best, -math.inf, x), segments)
            return best, self.select(F32, self.compare("GT", ties, 1.0), best, rest)
        if (x, segments) not in self._tournaments:
            both = self._tournaments[x, segments] = nodes.TwoGreatest(segments, (x,))
            both.outputs += (nodes.Output(segments, (both,)) for _ in range(2))
        return [*map(self._unpacked, self._tournaments[x, segments].outputs)]

    def _of_own_part(self, kind: str, x: Node) -> Node:
        return self.add((nodes.Fold if self.is_streamed(x) else nodes.Reduce)(1, (x,), kind))

    def _of_each_part(self, kind: str, x: Node, name: str = "") -> Node:
        """The cores that share a row exchange their results, and each gets them all."""
        own = self._of_own_part(kind, x)
        own.name = own.name or name or kind
        spill = self._spill(own, self.tiling.parts, Layout.PARTS)
        return self.add(Load(self.tiling.parts, (spill,), spill.matrix, Layout.ROWS))

    def scan(self, x: Node) -> Node:
        if not self.tiling.is_cut(x.width):
            return x if x.width == 1 else self.add(nodes.Scan(x.width, (x,)))
        start = self.widened(0.0, 1)
        if self.tiling.parts > 1:
            part = self.convert(self.add(nodes.PartNumber(1, ())), I32, F32)
            is_earlier = self.compare("LT", self.columns(self.tiling.parts), part)
            sums = self.select(F32, is_earlier, self._of_each_part("sum", x), 0.0)
            start = self.reduce("sum", sums, 1)
        if self.is_streamed(x):
            return self.add(nodes.Scan(x.width, (x, start)))
        return self.arithmetic(ADD, F32, self.add(nodes.Scan(x.width, (x,))), start)

    def gather(self, table: Node, indices: Value) -> Node:
        if table.width == 1:
            return table
        if self.tiling.is_cut(table.width) and self._counts_up(indices):
            return self._pick_stretch(table, self.widened(indices, width_of(indices)))
        return self._pick(table, indices)

    def _counts_up(self, indices: Value) -> bool:
        """Whether these are the columns of one tile, plus a number for each row."""
        match indices:
            case Apply(
                op=movement.TCvtOp,
                operands=(nodes.Combine(op=ops.TRowExpandAddOp, operands=(columns, start)),),
            ) if start.width == 1 and not self.tiling.is_cut(columns.width):
                return columns is self.columns(columns.width)
            case _:
                return False

    def _pick_stretch(self, table: Node, columns: Node) -> Node:
        """Load only the stretch of a long row in which these consecutive columns lie."""
        source, size = self._stored(table), columns.width
        start = self.arithmetic(MAX, I32, self.slice(columns, 0, 1), 0)
        start = self.arithmetic(MIN, I32, start, table.width - size)
        operands = start, *source.operands
        stretch = self.add(nodes.StoredStretch(size, operands, source.matrix, source.layout))
        return self._pick(stretch, self.arithmetic(SUB, I32, columns, start))

    def _pick(self, table: Node, columns: Value) -> Node:
        """Clamping the columns also keeps those in their padding within the table."""
        if isinstance(columns, Node):
            columns = self.arithmetic(MAX, I32, columns, 0)
            columns = self.arithmetic(MIN, I32, columns, table.width - 1)
        else:
            columns = min(max(columns, 0), table.width - 1)
        if self.tiling.is_cut(table.width):
            source, columns = self._stored(table), self.widened(columns, width_of(columns))
            operands = columns, *source.operands
            return self.add(nodes.StoredPick(columns.width, operands, source.matrix, source.layout))
        places = self._in_own_row(columns, self.tiling.pitch(table.width))
        return self.add(nodes.Pick(places.width, (table, places)))

    def slice(self, x: Node, start: int, size: int) -> Node:
        if size == x.width:
            return x
        if self.tiling.is_cut(x.width):
            # A single column is taken from a pair, which is the narrowest load of rows.
            source, width = self._stored(x), max(size, 2)
            first = min(start, x.width - width)
            part = self.add(Load(width, source.operands, source.matrix, source.layout, first))
            return self.slice(part, start - first, size)
        if start == 0 and (size > 1 or self.tiling.batch == 1):
            return self.add(nodes.Leading(size, (x,)))
        return self.gather(
            x, self.arithmetic(ADD, I32, self._ramp(size), start) if size > 1 else start
        )

    def best(
        self,
        selector: TileSelector,
        keys: Node,
        k: int,
        used: tuple[bool, bool],
        lengths: Node | None = None,
    ) -> list[Node]:
        """Those of the values and the indices that are `used`."""
        if all(used) and not lengths and self._gathers_values(selector):
            (indices,) = self.best(selector, keys, k, (False, True))
            # Even the indices in the padding lie within the padded row, so none needs a clamp.
            places = self._in_own_row(indices, self.tiling.pitch(keys.width))
            values = self.add(nodes.Pick(k, (keys, places)))
            if k > 1:
                self._origins[values] = _Origin(keys, places)
            return [values, indices]
        # A single result is taken from a pair, since a selection gives each row a row of its own.
        operands = (keys, lengths) if lengths else (keys,)
        selection = nodes.Select(max(k, 2), operands, selector, used)
        selection.outputs += (nodes.Output(selection.width, (selection,)) for x in used if x)
        return [self.slice(output, 0, k) for output in selection.outputs]

    def _gathers_values(self, selector: TileSelector) -> bool:
        """Whether the values cost less to find by their indices than to split from the records."""
        batch, keep = selector.batch, selector.keep
        cycles = partial(costs.of(self._chip).vector_cycles, movement.TGatherOp)
        flat, rows = (
            Tile(F32, 1, batch * keep, 1, batch * keep),
            Tile(F32, batch, keep, batch, keep),
        )
        records = Tile(F32, batch, 2 * keep, batch, 2 * keep)
        return cycles(flat, [flat, flat]) < cycles(rows, [records])

    def repeat(
        self,
        count: int,
        initial: Sequence[Value],
        body: Callable[[Sequence[Node]], Sequence[Value]],
    ) -> Sequence[Node]:
        carried = tuple(nodes.Carried(1, ()) for _ in initial)
        # A carried value that only changes places is copied, lest it be overwritten first.
        updates = tuple(
            self.apply(movement.TMovOp, F32, x)
            if isinstance(x, nodes.Carried)
            else self.widened(x, 1)
            for x in body(carried)
        )
        operands = *(self.widened(x, 1) for x in initial), *self.invariants(updates, Depth.TURN)
        loop = nodes.Repeat(1, operands, count, carried, updates)
        loop.outputs += (nodes.Output(1, (loop,)) for _ in carried)
        return loop.outputs

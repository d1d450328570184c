"""Writes the steps of a schedule as tile ops."""

from collections.abc import Iterable, Mapping, Sequence

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.movement import TColExpandOp, TCvtOp, TExpandsOp, TMovOp
from ....dialects.pto.sync import Pipe
from ...builder import Scalar, named
from ...chunks import ceil_div
from ..builder.reductions import REDUCTIONS, reduce_rows, two_greatest
from ..builder.storage import LANES, View, whole_blocks
from ..builder.tiles import DoesNotFit, Operand, TileBuilder
from ..select.hooks import TileSelection
from ..select.lengths import Lengths, TileLengths
from . import nodes
from .graph import F32, I32, MASK, Graph
from .memory import Heap, address_of
from .nodes import Apply, Depth, Load, Node, Store, in_order
from .scans import as_rows, running_sums
from .schedule import Accumulate, Barrier, Block, Loop, Pass, Receive, Send, Step, schedule
from .transfers import Position, Transfers


class RowwiseKernel:
    """A graph's stores, scheduled. `write` is the body of a phase."""

    def __init__(self, graph: Graph, stores: Sequence[Store]) -> None:
        self.tiling = graph.tiling
        # With one step nothing is gained by a prologue, and its loads would wait for each other.
        loops = self.tiling.steps > 1
        shared = graph.invariants(stores, Depth.STEP) if loops else []
        self.prologue = schedule(graph, shared)
        self.body = schedule(graph, stores, shared, loads_ahead=loops)

    def write(self, b: TileBuilder) -> None:
        tiling = self.tiling
        at = Position(tiling, named("part", b.core % tiling.parts))
        # A load of the keys follows those of the selection's own tables, and so covers them.
        selections = {
            x: x.selector.prepare(b, waits=not _needs_load(x))
            for x in self.body.steps
            if isinstance(x, nodes.Select)
        }
        writer = _StepWriter(b, at, Transfers(b, at, [self.prologue, self.body]), selections)
        writer.run(self.prologue)
        first, count = b.portion(tiling.rows, tiling.groups, b.core // tiling.parts)
        steps = 1 if tiling.steps == 1 else (count + (tiling.batch - 1)) // tiling.batch
        with b.loop(steps, "step") as step:
            done, at.rows = step * tiling.batch, tiling.batch
            if not tiling.steps_back:
                at.rows = named("rows", b.minimum(count - done, tiling.batch))
            elif tiling.batch > 1:
                done = b.minimum(done, count - tiling.batch)
            at.row = named("row", first + done)
            if selections:
                b.phase("prepare")
            writer.run(self.body)


class PieceKernel:
    """Computes one chunk of a value at a time, within the loops of another kernel."""

    def __init__(self, b: TileBuilder, graph: Graph, value: Node) -> None:
        self._b, self._value, self._at = b, value, Position(graph.tiling, 0)
        self._body = schedule(graph, [value], loads_ahead=True)
        if any(isinstance(step, Send | Pass) for step in self._body.steps):
            raise DoesNotFit("a chunk of the keys depends on other chunks")
        self._transfers = Transfers(b, self._at, [self._body])

    def write(self, dst: View, row: Scalar, chunk: Scalar) -> None:
        self._at.row, self._at.part = row, chunk
        writer = _StepWriter(self._b, self._at, self._transfers, {})
        writer.run(self._body)
        self._b.copy(dst, writer.tile_of(self._value).holding(dst.element))


def _needs_load(node: Node) -> bool:
    return any(isinstance(x, Load) for x in in_order([node], lambda _: True))


class _StepWriter:
    """Gives each node a tile when it is made, and takes the tile back after its last use."""

    def __init__(
        self,
        b: TileBuilder,
        at: Position,
        transfers: Transfers,
        selections: Mapping[nodes.Select, TileSelection],
    ) -> None:
        self.b, self.at, self.transfers, self._selections = b, at, transfers, selections
        self._heap = Heap(b)
        self._tiles: dict[Node, View] = {}
        self._carries: dict[Node, View] = {}
        """For each scan of the current pass, the sum of all that lies before its chunk."""

    def run(self, block: Block) -> None:
        for step, dying in zip(block.steps, block.dying, strict=True):
            self._step(step, dying)
            self._release(dying)

    def tile_of(self, node: Node) -> View:
        return self._tiles[node]

    def _place(self, node: Node) -> View:
        tile = self.at.tiling.tile(_name(node), F32, node.width)
        if node.is_mask:
            bits = tile.flat.valid_cols
            assert isinstance(bits, int)
            tile = View.at(tile.name, MASK, 0, 1, ceil_div(bits, 8))
        self._tiles[node] = self._heap.place(tile)
        return self._tiles[node]

    def _overwrite(self, node: Node, dying: Sequence[Node]) -> View:
        """The tile of an operand that is not needed again, or else a new one.

        It takes the lowest, since the room for temporaries starts above the highest.
        """
        alike = (x for x in node.operands if (x.width, x.is_mask) == (node.width, node.is_mask))
        if not (free := [x for x in alike if x in dying]):
            return self._place(node)
        tile = self._tiles.pop(min(free, key=lambda x: address_of(self._tiles[x])))
        self._tiles[node] = tile.holding(tile.element, _name(node))
        return self._tiles[node]

    def _release(self, dead: Iterable[Node]) -> None:
        for node in dead:
            if tile := self._tiles.pop(node, None):
                self._heap.release(tile)

    def _step(self, step: Step, dying: Sequence[Node]) -> None:
        b = self.b
        b.comment(_comment(step))
        match step:
            case Receive():
                self.transfers.receive(step, [*map(self._place, step.loads)])
            case Send():
                self.transfers.send(step.stores, [self._tiles[x.operands[0]] for x in step.stores])
            case Barrier() if self.at.tiling.parts > 1:
                b.sync_cores()
            case Barrier():
                b.handshake(Pipe.MTE3, Pipe.MTE2, 0)
            case Pass():
                self._pass(step)
            case Accumulate(fold):
                how, total, (x,) = REDUCTIONS[fold.kind], self._tiles[fold], fold.operands
                with b.scope():
                    partial = b.alloc_like("partial", total)
                    reduce_rows(b, how, partial, self._tiles[x], self.at.cols(b, x.width))
                    b.update(how.elementwise, total, partial)
            case Loop():
                self._loop(step)
            case nodes.Select():
                self._select(step)
            case nodes.TwoGreatest():
                best, second = map(self._place, step.outputs)
                rows = self._segments(self._tiles[step.operands[0]], step.width)
                with b.scope():
                    for dst in (best, second):
                        self._clear_padding(dst, step.width)
                    two_greatest(b, best, second, rows)
            case _:
                sources = [self._tiles[x] for x in step.operands if not isinstance(x, Store)]
                in_place = isinstance(step, nodes.Combine | nodes.Scan | nodes.Round) or (
                    isinstance(step, Apply) and step.op not in (TCvtOp, TMovOp)
                )
                dst = self._overwrite(step, dying) if in_place else self._place(step)
                with b.scope():
                    self._compute(step, dst, *sources)

    def _pass(self, sweep: Pass) -> None:
        b, at = self.b, self.at
        for fold in sweep.folds:
            b.fill(self._place(fold), REDUCTIONS[fold.kind].identity)
        for scan in (x for x in sweep.body.steps if isinstance(x, nodes.Scan)):
            self._carries[scan] = self._heap.place(at.tiling.tile("carry", F32, 1))
            b.copy(self._carries[scan], self._tiles[scan.operands[1]])
        first, count = b.portion(at.tiling.chunks(sweep.width), at.tiling.parts, at.part)
        with b.loop(count, "chunk") as n:
            at.chunk = first + n
            self.run(sweep.body)
        while self._carries:
            self._heap.release(self._carries.popitem()[1])

    def _loop(self, loop: Loop) -> None:
        b, repeat = self.b, loop.repeat
        for output, carried, first in zip(
            repeat.outputs, repeat.carried, repeat.operands, strict=False
        ):
            self._tiles[carried] = self._place(output)
            b.copy(self._tiles[carried], self._tiles[first])
        with b.loop(repeat.count, "turn") as turn:
            self.at.turn = turn
            self.run(loop.body)
            for carried, update in zip(repeat.carried, repeat.updates, strict=True):
                b.copy(self._tiles[carried], self._tiles[update])
            self._release(loop.body.kept)

    def _select(self, node: nodes.Select) -> None:
        b, (keys, *ends), selector, lengths = self.b, node.operands, node.selector, None
        if ends:
            b.handshake(Pipe.V, Pipe.S, 0)
            given = Lengths(b, self._tiles[ends[0]].holding(I32), keys.width)
            lengths = TileLengths(given, 0, self.at.rows)
        element, outputs = selector.keys.element, map(self._place, node.outputs)
        tiles = [
            next(outputs).holding(each) if is_used else None
            for each, is_used in zip((element, I32), node.used, strict=True)
        ]
        with b.scope():
            # The rows of a long result are further apart than the selection puts them.
            found = [
                b.alloc(x.name, x.element, x.rows, selector.keep)
                if x and x.cols != selector.keep
                else x
                for x in tiles
            ]
            self._selections[node](self._tiles[keys].holding(element), found[0], found[1], lengths)
            for dst, src in zip(tiles, found, strict=True):
                if dst and src and dst is not src:
                    b.fill(dst, 0 if dst.element == I32 else 0.0)
                    b.copy_corner(dst.valid(src.cols), src)
        b.phase("finish")

    def _compute(self, node: Node, dst: View, *sources: View) -> None:
        b = self.b
        match node:
            case nodes.Fill():
                b.fill(dst.holding(F32 if isinstance(node.number, float) else I32), node.number)
            case nodes.PartNumber():
                b.vector(TExpandsOp, dst.holding(I32), self.at.part)
            case nodes.ChunkColumns():
                self._count(dst, sources[0].holding(I32), self.at.col(node.width))
            case Apply():
                self._apply(node, dst, sources)
            case nodes.Round():
                b.copy(dst.flat, b.converted("rounded", sources[0].flat, node.element))
            case nodes.Combine():
                tile, column = (x.holding(node.element) for x in sources)
                self._combine(
                    node.op, dst.holding(node.element), tile, column, node.operands[1].width
                )
            case nodes.Expand():
                # Adding the words to 0 as integers keeps every bit.
                words = dst.holding(I32)
                b.fill(words, 0)
                self._combine(
                    ops.TRowExpandAddOp,
                    words,
                    words,
                    sources[0].holding(I32),
                    node.operands[0].width,
                )
            case nodes.Reduce():
                self._reduce(node, dst, sources[0])
            case nodes.Scan():
                self._scan(node, dst, sources[0])
            case nodes.Leading():
                b.copy_corner(dst, sources[0])
            case nodes.Pick():
                b.gather(dst, sources[0], sources[1].holding(I32))
            case nodes.StoredPick():
                self.transfers.pick(node, dst, sources[0])
            case nodes.StoredStretch():
                self.transfers.stretch(node, dst, sources[0])
            case _:
                assert isinstance(node, nodes.StoredReduce)
                self.transfers.reduce(node, dst)

    def _apply(self, node: Apply, dst: View, sources: Sequence[View]) -> None:
        b = self.b
        ins: list[Operand] = [
            x if x.element == MASK else x.holding(node.takes).flat for x in sources
        ]
        if issubclass(node.op, ops.SelectOp):
            ins.append(b.alloc("tmp", node.takes, 1, whole_blocks(1, node.takes)))
        ins += [] if node.scalar is None else [node.scalar]
        b.vector(
            node.op, dst if node.is_mask else dst.holding(node.gives).flat, *ins, mode=node.mode
        )

    def _segments(self, tile: View, segments: int) -> View:
        return as_rows(tile, tile.rows * segments, tile.cols // segments)

    def _combine(
        self, op: type[ops.RowExpandOp], dst: View, tile: View, column: View, segments: int
    ) -> None:
        dst, tile = self._segments(dst, segments), self._segments(tile, segments)
        self.b.broadcast(op, tile, column.shaped(1, tile.rows).column, dst)

    def _clear_padding(self, dst: View, segments: int) -> None:
        """Packed results leave a part of their tile unwritten."""
        if segments > 1 and dst.cols > segments:
            self.b.fill(dst, 0.0)

    def _reduce(self, node: nodes.Reduce, dst: View, tile: View) -> None:
        b, width = self.b, node.operands[0].width
        self._clear_padding(dst, node.width)
        length = self.at.cols(b, width) if node.width == 1 else width // node.width
        reduce_rows(b, REDUCTIONS[node.kind], dst, self._segments(tile, node.width), length)

    def _scan(self, node: nodes.Scan, dst: View, tile: View) -> None:
        b = self.b
        running_sums(b, dst, tile)
        if carry := self._carries.get(node):
            b.broadcast(ops.TRowExpandAddOp, dst, carry.column)
            last = b.alloc_like("last", carry, I32)
            b.fill(last, dst.cols - 1)
            b.gather(carry, dst, last)

    def _count(self, dst: View, ramp: View, start: Scalar) -> None:
        """Count from `start`: the tile is seen as rows of one repeat, each with its own start."""
        b, table = self.b, dst.shaped(dst.cols // LANES, LANES)
        starts = b.derive("starts", ops.TMulsOp, ramp.shaped(1, table.rows), LANES)
        b.update(ops.TAddsOp, starts, start)
        b.vector(TColExpandOp, table, b.converted("lanes", ramp.shaped(1, LANES), F32))
        b.broadcast(ops.TRowExpandAddOp, table, b.converted("starts", starts, F32).column)


def _comment(step: Step) -> str:
    match step:
        case Receive():
            return f"Load {', '.join(map(_name, step.loads))}."
        case Send():
            return f"Store {', '.join(x.matrix.name for x in step.stores)}."
        case Barrier():
            return "Wait until what was stored can be loaded."
        case Pass():
            return "Go through the row, a chunk at a time."
        case Loop():
            return f"Refine {', '.join(map(_name, step.repeat.carried))}."
        case _:
            node = step.fold if isinstance(step, Accumulate) else step
            return str(node.statement or f"Make {_name(node)}.")


def _name(node: Node) -> str:
    """The name that the program gave a value, or else what it is a step towards."""
    match node:
        case _ if node.name:
            return node.name
        case nodes.Access():
            return node.matrix.name
        case nodes.Fold() | nodes.Reduce():
            return f"row_{node.kind}"
        case Apply() | nodes.Combine() if node.is_mask:
            return "mask"
        case Apply() | nodes.Combine() | nodes.Leading() if node.statement:
            return node.statement.name
        case _:
            return _KINDS.get(type(node), "value")


_KINDS: dict[type[Node], str] = {
    nodes.Fill: "constant",
    nodes.ChunkColumns: "column",
    nodes.Expand: "broadcast",
    nodes.Scan: "sums",
    nodes.Pick: "picked",
}

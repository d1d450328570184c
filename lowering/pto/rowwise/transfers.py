"""The steps of a row-wise kernel that touch global memory."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.chips import EVENTS, MAX_REPEAT
from ....dialects.pto.movement import TColExpandOp, TFillPadInplaceOp
from ....dialects.pto.sync import Pipe
from ....dialects.pto.types import PAD_MAX, PAD_MIN, PAD_ZERO, Element
from ...builder import Scalar, named
from ...chunks import ceil_div, round_up
from ..builder.reductions import REDUCTIONS, reduce_rows
from ..builder.storage import BLOCK, View, Window
from ..builder.tiles import INF, TileBuilder
from .memory import Staging, Transfer
from .nodes import (
    Access,
    Layout,
    Load,
    ReducingStore,
    Store,
    StoredPick,
    StoredReduce,
    StoredStretch,
)
from .scans import as_rows
from .schedule import Block, Receive, Send
from .tiling import Tiling, pitch_of

_PADS = {0.0: PAD_ZERO, INF: PAD_MAX, -INF: PAD_MIN}
_DIRECT = EVENTS - 1
"""The event of the loads that are not staged. The builder hands out the others from 0."""
_TABLE_PIECE = 12288
"""How much of a wide table is in UB at a time."""
_SEGMENT_PIECE = 1024
"""How much of a long segment is."""


@dataclass
class Position:
    """The rows and columns on which a core is working."""

    tiling: Tiling
    part: Scalar
    row: Scalar = 0
    rows: Scalar = 1
    """A core's last batch may be short."""
    chunk: Scalar = 0
    """That of the current pass."""
    turn: Scalar = 0
    """That of the current `rows.repeat`."""

    def col(self, width: int) -> Scalar:
        """The first column of a value's tile."""
        if not self.tiling.is_cut(width):
            return 0
        chunk = self.chunk if self.tiling.is_streamed(width) else self.part
        return named("col", chunk * self.tiling.chunk)

    def cols(self, b: TileBuilder, width: int) -> Scalar:
        """The columns of a value's tile that are not padding."""
        return _extent(b, width, self.col(width), self.tiling.chunk)

    def row_of(self, access: Access) -> Scalar:
        if access.layout == Layout.SHARED:
            return 0
        is_doubled = isinstance(access, Store) and access.matrix.rows > self.tiling.rows
        spills = (x for x in access.operands if isinstance(x, Store))
        is_doubled |= any(spill.matrix.rows > self.tiling.rows for spill in spills)
        return self.row + self.turn % 2 * self.tiling.rows if is_doubled else self.row


def _extent(b: TileBuilder, total: int, start: Scalar, size: int) -> Scalar:
    """How much of the piece at `start`, a multiple of `size`, lies within `total`."""
    if total <= size or total % size == 0:
        return min(total, size)
    return named("cols", b.minimum(total - start, size))


def _staged(tiling: Tiling, access: Access) -> View:
    """The tile through which an access passes."""
    matrix = access.matrix
    name, element = f"{matrix.name}_{'out' if isinstance(access, Store) else 'in'}", matrix.element
    if isinstance(access, StoredPick):
        return View.at(name, element, 0, 1, pitch_of(min(matrix.cols, _TABLE_PIECE)))
    if isinstance(access, ReducingStore):
        return View.at(name, element, 0, 1, tiling.chunk // access.length)
    if isinstance(access, StoredReduce):
        cols, results = pitch_of(min(matrix.cols, _SEGMENT_PIECE)), _line(tiling, access.width)
        fitting = tiling.batch * tiling.chunk // cols // BLOCK * BLOCK
        most = min(max(BLOCK, min(fitting, MAX_REPEAT // BLOCK * BLOCK)), results)
        rows = round_up(ceil_div(results, ceil_div(results, most)), BLOCK)
        return View.at(name, element, 0, rows, cols)
    tile = tiling.tile(name, element, access.width)
    return tile.shaped(1, tiling.pitch(access.width)) if access.layout == Layout.SHARED else tile


def _as_word(element: Element) -> Element:
    """The type in which a tile holds an element of global memory."""
    return element if element == Element.I32 else Element.F32


def _line(tiling: Tiling, width: int) -> int:
    """How many elements of a tile follow each other as they do in a row-major matrix."""
    pitch = tiling.pitch(width)
    return pitch * tiling.batch if pitch == width else pitch


class Transfers:
    """All loads share one staging area, and all stores another."""

    def __init__(self, b: TileBuilder, at: Position, blocks: Sequence[Block]) -> None:
        self.b, self.at = b, at
        steps = [step for block in blocks for step in block.walk()]
        loads = [x.loads for x in steps if isinstance(x, Receive) and x.is_staged]
        pieces = [[x] for x in steps if isinstance(x, StoredPick | StoredReduce | StoredStretch)]
        stores = [x.stores for x in steps if isinstance(x, Send)]
        self._inbox = Staging(b, Pipe.MTE2, Pipe.V, self._room([*loads, *pieces]))
        self._outbox = Staging(b, Pipe.V, Pipe.MTE3, self._room(stores))

    def _room(self, groups: Sequence[Sequence[Access]]) -> int:
        sizes = (sum(_staged(self.at.tiling, x).bytes for x in group) for group in groups)
        return max(sizes, default=0)

    def _transfer(self, access: Load | Store) -> Transfer:
        at, matrix, tile = self.at, access.matrix, _staged(self.at.tiling, access)
        if isinstance(access, ReducingStore):
            col, cols = at.col(access.width), at.cols(self.b, access.width)
            window = Window(matrix, at.row_of(access), col // access.length)
            return Transfer(tile, window, 1, cols // access.length)
        match access.layout:
            case Layout.VECTOR:
                return Transfer(tile, Window(matrix, 0, at.row), 1, at.rows)
            case Layout.BATCH:
                return Transfer(tile, Window(matrix, 0, 0), 1, min(at.tiling.batch, matrix.cols))
            case Layout.PARTS:
                return Transfer(tile, Window(matrix, at.row_of(access), at.part), 1, 1)
            case _:
                col = at.col(access.width) + (access.start if isinstance(access, Load) else 0)
                rows = 1 if access.layout == Layout.SHARED else at.rows
                window = Window(matrix, at.row_of(access), col)
                return Transfer(tile, window, rows, at.cols(self.b, access.width))

    @contextmanager
    def _received(self, transfers: Sequence[Transfer], pad: float = 0.0) -> Generator[list[View]]:
        """Load tiles into the staging area, which is free again after the body."""
        with self._inbox.holding(transfers) as placed:
            self._load(placed, self._inbox.hand_over, pad)
            yield [transfer.tile for transfer in placed]

    def _load(self, transfers: Sequence[Transfer], wait: Callable[[], None], pad: float) -> None:
        """Load tiles, and fill with `pad` what the loads leave of them."""
        for tile, window, rows, cols in transfers:
            self.b.load(tile.valid(cols, rows), window)
        wait()
        for tile, _, rows, cols in transfers:
            if (rows, cols) != (tile.valid_rows, tile.valid_cols):
                padded = replace(tile.valid(tile.cols), pad=_PADS[pad])
                self.b.vector(TFillPadInplaceOp, padded, tile.valid(cols, rows))

    def _widen(self, dst: View, staged: View) -> None:
        self.b.copy(dst.holding(_as_word(staged.element)), staged)

    def receive(self, step: Receive, tiles: Sequence[View]) -> None:
        b, transfers = self.b, [*map(self._transfer, step.loads)]
        # A row that all rows share arrives as the first of its tile.
        heads = [
            dst if x.tile.rows == dst.rows else dst.shaped(1, dst.cols)
            for dst, x in zip(tiles, transfers, strict=True)
        ]
        if step.is_staged:
            with self._received(transfers) as arrived:
                for dst, staged in zip(heads, arrived, strict=True):
                    self._widen(dst, staged)
        else:
            with b.scope():
                self._receive_directly(transfers, heads)
        for dst, head in zip(tiles, heads, strict=True):
            if head is not dst:
                b.vector(TColExpandOp, dst.shaped(dst.rows - 1, dst.cols, dst.cols), head)

    def _receive_directly(self, transfers: Sequence[Transfer], tiles: Sequence[View]) -> None:
        """Words go straight to their tiles, once the vector pipe has done with that memory."""
        b, placed = self.b, list[Transfer]()
        for transfer, dst in zip(transfers, tiles, strict=True):
            tile = transfer.tile
            place = (
                dst.holding(tile.element)
                if _as_word(tile.element) == tile.element
                else b.alloc_like(tile.name, tile)
            )
            placed.append(transfer._replace(tile=place))
        b.handshake(Pipe.V, Pipe.MTE2, _DIRECT)
        self._load(placed, lambda: b.handshake(Pipe.MTE2, Pipe.V, _DIRECT), 0.0)
        for transfer, dst in zip(placed, tiles, strict=True):
            if transfer.tile.address != dst.address:
                self._widen(dst, transfer.tile)

    def send(self, stores: Sequence[Store], tiles: Sequence[View]) -> None:
        b, tiling = self.b, self.at.tiling
        with self._outbox.holding([*map(self._transfer, stores)]) as placed:
            for store, src, (staged, *_) in zip(stores, tiles, placed, strict=True):
                if isinstance(store, ReducingStore):
                    segments = as_rows(src, src.cols // store.length, store.length)
                    reduce_rows(b, REDUCTIONS[store.kind], staged, segments, store.length)
                else:
                    b.copy(staged, src.holding(_as_word(staged.element)))
            self._outbox.hand_over()
            for store, (staged, window, rows, cols) in zip(stores, placed, strict=True):
                # Each of a row's cores has a copy of a whole value, and the first one stores it.
                is_own = tiling.is_cut(store.width) or store.layout == Layout.PARTS
                with b.when_less(0 if is_own else self.at.part, 1, share=1.0):
                    b.store(window, staged.valid(cols, rows))

    def pick(self, node: StoredPick, dst: View, columns: View) -> None:
        """Go through the table in pieces. Each piece answers for all columns from its first on."""
        b, staged, columns = self.b, _staged(self.at.tiling, node), columns.holding(Element.I32)
        size, width = staged.valid_cols, node.matrix.cols
        assert isinstance(size, int)
        b.fill(dst, 0.0)
        with b.loop(ceil_div(width, size), "piece") as piece, b.scope():
            start, table = named("start", piece * size), b.alloc("table", Element.F32, 1, size)
            window = Window(node.matrix, self.at.row_of(node), start)
            with self._received([Transfer(staged, window, 1, _extent(b, width, start, size))]) as (
                arrived,
            ):
                self._widen(table, arrived)
            places = b.derive("places", ops.TAddsOp, columns, 0 - start)
            picked = b.converted("picked", places, Element.F32)
            is_reached = b.compare("is_reached", picked, "GE", 0.0)
            b.update(ops.TMaxsOp, places, 0)
            b.update(ops.TMinsOp, places, size - 1)
            b.gather(picked, table, places)
            b.vector(
                ops.TSelOp, dst.flat, is_reached, picked.flat, dst.flat, table.shaped(1, BLOCK)
            )

    def stretch(self, node: StoredStretch, dst: View, start: View) -> None:
        """The start lies within the row already. It is clamped again, for the audit to see."""
        b = self.b
        b.handshake(Pipe.V, Pipe.S, 0)
        col = b.read(start.holding(Element.I32), 0, guess=0)
        col = named("start", b.maximum(b.minimum(col, node.matrix.cols - node.width), 0))
        window = Window(node.matrix, self.at.row_of(node), col)
        transfer = Transfer(_staged(self.at.tiling, node), window, 1, node.width)
        with self._received([transfer]) as (arrived,):
            self._widen(dst, arrived)

    def reduce(self, node: StoredReduce, dst: View) -> None:
        """Load segments as the rows of a tile, a group of them and a piece of each at a time."""
        b, at, how = self.b, self.at, REDUCTIONS[node.kind]
        staged, line = _staged(at.tiling, node), _line(at.tiling, node.width)
        group, size, length = (
            staged.rows,
            pitch_of(min(node.matrix.cols, _SEGMENT_PIECE)),
            node.matrix.cols,
        )
        rows = 1 if node.layout == Layout.SHARED else at.rows
        lines, count = (1, rows * node.width) if line > dst.cols else (rows, at.cols(b, node.width))
        b.fill(dst, 0.0)
        with (
            b.loop(lines, "line") as row,
            b.loop((count + (group - 1)) // group, "group") as n,
            b.scope(),
        ):
            # The last group steps back, so that its results lie within the tile.
            first = named("first", b.minimum(n * group, line - group))
            segment = (at.row_of(node) + row) * node.width + at.col(node.width) + first
            segments = named("segments", b.minimum(count - first, group))
            total = dst.shaped(1, group, row * dst.cols + first)
            b.fill(total, how.identity)
            with b.loop(ceil_div(length, size), "piece") as piece:
                window, cols = (
                    Window(node.matrix, segment, piece * size),
                    _extent(b, length, piece * size, size),
                )
                tile, partial = (
                    b.alloc("segments", Element.F32, group, size),
                    b.alloc_like("partial", total),
                )
                with self._received([Transfer(staged, window, segments, cols)], how.identity) as (
                    arrived,
                ):
                    self._widen(tile, arrived)
                reduce_rows(b, how, partial, tile, size)
                b.update(how.elementwise, total, partial)
        if node.layout == Layout.SHARED and dst.rows > 1:
            b.vector(
                TColExpandOp, dst.shaped(dst.rows - 1, dst.cols, dst.cols), dst.shaped(1, dst.cols)
            )

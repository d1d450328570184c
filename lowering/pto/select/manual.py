"""Sorting on `pto-manual`: the page's pipeline of `vsort32` and `vmrgsort4`, at any width.

Values are sorted as f32, in the direction and with the order for NaN that the config word gives,
so they need no keys.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ....dialects.pto.chips import BLOCK_BYTES, MERGE_WAYS, SORT_BLOCK, Chip
from ....dialects.pto.manual import Order
from ....dialects.pto.types import Element
from ...builder import Scalar, named
from ...chunks import ceil_div, ceil_log2, round_up
from ...planning import Problem, Unsupported
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase
from ..builder.storage import Matrix, View
from ..builder.tiles import INF, TileBuilder
from .network import Stage, comparators, stages
from .operations import ARG_EXTREMES, SELECTIONS, Program, input_of
from .planned import Candidates, Parameters, TileStrategy
from .selection import Prologue
from .tree import Run, Runs, merge_level

_ITEM = Element.F32
_CHUNKS = (8192, 2048, 512, 128)


@dataclass(frozen=True)
class Elements:
    """The `Merger` of `pto-manual`.

    A merge takes four lists of one length and writes them all, so short and missing lists are
    made up with padding. Both need room behind the last run, which `alloc` leaves.
    """

    b: TileBuilder
    order: Order

    @property
    def item_bytes(self) -> int:
        return _ITEM.size

    def loop(self, count: Scalar, name: str) -> AbstractContextManager[Scalar]:
        return self.b.loop(count, name)

    def alloc(self, name: str, count: int) -> View:
        """`count` elements, at the start of a buffer that would hold a full tree over them."""
        levels = ceil_div(ceil_log2(ceil_div(count, SORT_BLOCK)), 2)
        return self.b.alloc(name, _ITEM, 1, SORT_BLOCK * MERGE_WAYS**levels).shaped(1, count)

    def pad(self, tile: View, filled: Scalar) -> None:
        """Fill a row beyond its first `filled` elements with the value that comes last."""
        if self.order.ranks_nan and not self.order.descending:
            tile = tile.holding(Element.I32)  # the bits of the greatest i32 are a NaN
        self.b.pad(tile, filled, -INF if self.order.descending else INF)

    def merge(self, dst: Run, lists: Sequence[Run]) -> None:
        *whole, last = lists
        if not whole:
            self.b.copy(_view("merged", dst), _view("run", last))
            return
        count, missing = whole[0].length, MERGE_WAYS - len(whole)
        tail = _view("run", Run(last.address, missing * count))
        self.pad(tail, last.length)
        sources = [_view("run", run) for run in whole]
        sources += (tail.shaped(1, count, n * count) for n in range(missing))
        merged = _view("merged", Run(dst.address, MERGE_WAYS * count))
        self.b.sort_elements(merged, sources, self.order)

    def merges_groups(self, length: int, groups: int) -> bool:
        return False

    def merge_groups(self, dst: Scalar, src: Scalar, length: int, groups: int) -> None:
        raise AssertionError("the page's merge has no repeat")

    def sort(self, values: View, keep: int) -> View:
        """The first `keep` of a row from `alloc`, in order. The row itself is overwritten."""
        blocks, count = self.alloc("blocks", values.cols), values.cols // SORT_BLOCK
        with self.b.loop(count, "block") as n:
            dst, src = (tile.shaped(1, SORT_BLOCK, n * SORT_BLOCK) for tile in (blocks, values))
            self.b.sort_elements(dst, [src], self.order)
        runs, spare = Runs(blocks.address, 1, count, SORT_BLOCK, SORT_BLOCK), values.address
        while runs.count > 1:
            runs, spare = merge_level(self, runs, spare, keep), runs.address
        return _view("sorted", Run(runs.address, keep))


def _view(name: str, run: Run) -> View:
    return View.at(name, _ITEM, run.address, 1, run.length)


def _chunks_phase(order: Order, x: Matrix, chunk: int, keep: int, result: Matrix) -> Phase:
    """Sort each chunk of each row, and store its first `keep` elements."""
    chunks = ceil_div(x.cols, chunk)

    def body(b: TileBuilder) -> None:
        elements, inbox, outbox = (
            Elements(b, order),
            Inbox(b, x, 1, chunk),
            Outbox(b, [result], 1, keep),
        )
        values = elements.alloc("values", chunk)
        with b.share(x.rows * chunks) as (_, item):
            row, n = named("row", item // chunks), named("chunk", item % chunks)
            with inbox.receive(row, n * chunk) as loaded:
                b.copy(values.valid(loaded.valid_cols), loaded)
            elements.pad(values, loaded.valid_cols)
            best = elements.sort(values, keep)
            with outbox.send(row, n * keep) as (tile,):
                b.copy(tile, best)

    return Phase("sort_chunks", x.rows, chunks, body)


def _exchange_phase(order: Order, stored: Matrix, block: int, calls: Sequence[Stage]) -> Phase:
    """Merge pairs of blocks. The halves of two blocks are the four lists that a merge takes."""
    half = block // 2

    def body(b: TileBuilder, *stage: Scalar) -> None:
        inboxes = [Inbox(b, stored, 1, block) for _ in range(2)]
        outbox, both = Outbox(b, [stored], 1, block), b.alloc("both", _ITEM, 1, 2 * block)
        with comparators(b, stored, block, *stage) as (row, places):
            with (
                inboxes[0].receive(row, places[0]) as earlier,
                inboxes[1].receive(row, places[1]) as later,
            ):
                halves = [tile.shaped(1, half, at) for tile in (earlier, later) for at in (0, half)]
                b.sort_elements(both, halves, order)
            for n, place in enumerate(places):
                with outbox.send(row, place) as (tile,):
                    b.copy(tile, both.shaped(1, block, n * block))

    most = max(stage.pairs for stage in calls)
    return Phase("exchange", stored.rows, most, body, Stage._fields, calls)


def _collect_phase(stored: Matrix, block: int, result: Matrix) -> Phase:
    """Copy the leading blocks into the result."""
    wanted = ceil_div(result.cols, block)

    def body(b: TileBuilder) -> None:
        inbox, outbox = Inbox(b, stored, 1, block), Outbox(b, [result], 1, block)
        with b.share(result.rows * wanted) as (_, item):
            row, col = named("row", item // wanted), named("col", item % wanted * block)
            with outbox.send(row, col) as (tile,), inbox.receive(row, col) as loaded:
                b.copy(tile, loaded)

    return Phase("collect", result.rows, wanted, body)


class ElementsStrategy(TileStrategy):
    """The manual's pipeline: `vsort32` on each block of 32, then `vmrgsort4` four runs at a time.

    Every run is cut to k. A row longer than `chunk` is sorted a chunk at a time, and the chunks
    go through a bitonic network in global memory. It gives values alone, and no indices.
    """

    name = "elements"
    ops = (*SELECTIONS, *ARG_EXTREMES)
    KEYS = ()
    OFFERED = len(_CHUNKS)

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        if problem.op not in ("topk", "sort") or problem.used[1]:
            raise Unsupported(
                "carry no index on this machine, so it takes only sort.sort and sort.topk whose "
                "indices are unused; a2a3 and a5 take the rest"
            )
        yield ({"chunk": min(chunk, round_up(problem.width, SORT_BLOCK))} for chunk in _CHUNKS)

    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        x, chunk = input_of(problem), plan["chunk"]
        values = Matrix("values", x.element, x.rows, problem.k)
        order = Order(descending=problem.largest, ranks_nan=not problem.nnan)
        keep = min(chunk, round_up(problem.k, 2 * BLOCK_BYTES // _ITEM.size))
        if (chunks := ceil_div(x.cols, chunk)) == 1:
            return Program([x], [values, None], [_chunks_phase(order, x, chunk, keep, values)])
        stored = Matrix("runs", _ITEM, x.rows, chunks * keep)
        ordered = problem.sorted or problem.k % keep != 0
        calls = list(stages(chunks, ceil_div(problem.k, keep), ordered))
        phases = [
            _chunks_phase(order, x, chunk, keep, stored),
            _exchange_phase(order, stored, keep, calls),
            _collect_phase(stored, keep, values),
        ]
        return Program([x], [values, None], phases)

"""The loop that every top-k and sort is made of.

Rows are cut into chunks. A `Source` turns a chunk into sorted runs, the loop merges the chunks of
a segment into its best records, and a `Sink` stores those: as results, or as records for a later
phase.
"""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from ....dialects.pto.chips import MERGE_WAYS, RECORD_BYTES, Chip
from ....dialects.pto.sorts import record_slots
from ....dialects.pto.types import Element
from ...builder import Scalar, named
from ...chunks import ceil_div
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase, row_phase
from ..builder.storage import Matrix, View, whole_blocks
from ..builder.tiles import INF, DoesNotFit, TileBuilder
from ..keys import Keys
from .records import Records
from .tree import Run, Runs, merge_tree

SLOTS = record_slots(Element.F32)


@dataclass(frozen=True)
class Selection:
    """The first `k` of each row of `x`, in the order of `keys`. Either result may be left out."""

    x: Matrix
    k: int
    values: Matrix | None
    indices: Matrix | None
    keys: Keys
    sorted: bool = True

    @property
    def results(self) -> list[Matrix]:
        return [matrix for matrix in (self.values, self.indices) if matrix]


Selector = Callable[[Selection], list[Phase]]


@dataclass(frozen=True)
class Cut:
    """How a phase divides its rows."""

    rows: int
    width: int
    chunk: int
    segments: int
    """The items that a row gives. Each has an even share of its chunks."""
    keep: int
    batch: int = 1
    """The rows that one step takes."""
    slots: int = 1
    """The buffers between which loads, and stores, alternate."""
    score: Element = Element.F32

    @property
    def chunks(self) -> int:
        return ceil_div(self.width, self.chunk)

    def check(self) -> None:
        if self.segments > self.chunks:
            raise DoesNotFit(f"{self.chunks} chunks do not make {self.segments} segments")
        if self.chunks // self.segments * self.chunk < self.keep:
            raise DoesNotFit(f"a segment is shorter than the {self.keep} records that it keeps")
        if self.segments > 1 and self.batch > 1:
            raise DoesNotFit("rows in segments go one at a time")


class Source(Protocol):
    def runs(
        self, row: Scalar, col: Scalar, turn: Scalar, until: int
    ) -> AbstractContextManager[Runs]:
        """The best records of the chunk at `row` and `col`, in at most `until` runs a row."""
        ...


class Sink(Protocol):
    def put(self, runs: Runs, row: Scalar, segment: Scalar, turn: Scalar) -> None: ...


MakeSource = Callable[[Records, Cut, Selection], Source]


def selection_phases(chip: Chip, cut: Cut, source: MakeSource, selection: Selection) -> list[Phase]:
    """One phase if each row stays on one core; else a second, which merges the segments."""
    if cut.segments == 1:

        def whole_rows(b: TileBuilder) -> None:
            records = Records(b, cut.score)
            select(
                records, cut, source(records, cut, selection), ResultSink(records, cut, selection)
            )

        return [row_phase("select", cut.rows, whole_rows)]
    stored = partial_runs("runs", cut.rows, cut.segments, cut.keep)

    def merge_segments(b: TileBuilder) -> None:
        # A run is loaded, merged and passed through `tmp`. Streaming also holds the best so far.
        room = chip.usable_bytes // (cut.keep * RECORD_BYTES)
        count = cut.segments if 3 * cut.segments + 2 <= room else max(1, (room - 5) // 3)
        second = Cut(cut.rows, cut.segments * cut.keep, count * cut.keep, 1, cut.keep)
        records = Records(b)
        runs, sink = StoredRuns(records, second, stored), ResultSink(records, second, selection)
        select(records, second, runs, sink)

    first = segments_phase(cut, source, selection, stored)
    return [first, row_phase("merge_segments", cut.rows, merge_segments)]


def segments_phase(cut: Cut, source: MakeSource, selection: Selection, stored: Matrix) -> Phase:
    """Store the best records of each segment."""

    def body(b: TileBuilder) -> None:
        records = Records(b)
        select(records, cut, source(records, cut, selection), RunSink(records, cut, stored))

    return Phase("select", cut.rows, cut.segments, body)


def select(records: Records, cut: Cut, source: Source, sink: Sink) -> None:
    cut.check()
    b = records.b
    with b.share(cut.rows * cut.segments, cut.batch) as (step, item):
        row, segment = named("row", item // cut.segments), named("segment", item % cut.segments)
        if cut.chunks == cut.segments:
            with source.runs(row, named("col", segment * cut.chunk), step, until=1) as runs:
                sink.put(runs, row, segment, step)
            return
        size = cut.batch * cut.keep * RECORD_BYTES
        carried = records.alloc("best", 2 * cut.batch * cut.keep).address

        def best(n: Scalar) -> Runs:
            """The best of a segment's first `n` chunks. Two buffers take turns."""
            return Runs(named("best_at", carried + n % 2 * size), cut.batch, 1, cut.keep, cut.keep)

        first, count = b.portion(cut.chunks, cut.segments, segment)
        with b.loop(count, "chunk") as n, b.scope():
            col, turn = named("col", (first + n) * cut.chunk), step * cut.chunks + n
            with source.runs(row, col, turn, until=MERGE_WAYS - 1) as runs:
                _absorb(records, cut, n, best(n), runs, best(n + 1))
        sink.put(best(count), row, segment, step)


def _absorb(records: Records, cut: Cut, n: Scalar, before: Runs, runs: Runs, after: Runs) -> None:
    """Merge the runs of chunk `n` behind the best of the chunks before it."""
    b, keep = records.b, cut.keep
    with b.loop(cut.batch, "row") as row:
        lists = runs.row(row, RECORD_BYTES).lists(0, keep, RECORD_BYTES)
        fresh = min(keep, sum(run.length for run in lists))
        old, new = (Run(best.row(row, RECORD_BYTES).address, keep) for best in (before, after))
        first = cut.segments / cut.chunks
        with b.when_less(n, 1, share=first):
            records.merge(new._replace(length=fresh), lists)
        with b.when_less(0, n, share=1 - first):
            had, has = (keep if fresh == keep else b.minimum(m * fresh, keep) for m in (n, n + 1))
            tiles = [records.view("best", old, had), *(records.view("run", run) for run in lists)]
            records.merge_tiles(records.view("best", new, has), tiles)


def partial_runs(name: str, rows: int, count: int, length: int) -> Matrix:
    """Global memory for `count` runs of `length` records in each row."""
    return Matrix(name, Element.F32, rows, count * length * SLOTS)


class StoredRuns:
    """The source of a phase that merges what an earlier one stored: `cut` counts records."""

    def __init__(self, records: Records, cut: Cut, matrix: Matrix) -> None:
        self.records, self.cut = records, cut
        self.inbox = Inbox(records.b, matrix, cut.batch, cut.chunk * SLOTS)

    @contextmanager
    def runs(self, row: Scalar, col: Scalar, turn: Scalar, until: int) -> Generator[Runs]:
        cut = self.cut
        with self.inbox.receive(row, col * SLOTS, pad=-INF) as tile:
            runs = Runs(tile.address, cut.batch, cut.chunk // cut.keep, cut.keep, cut.keep)
            if runs.count > until:
                spare = self.records.alloc("spare", cut.batch * cut.chunk)
                runs = merge_tree(self.records, runs, spare.address, cut.keep, until)
            yield runs


class RunSink:
    """Stores each segment's records for a later phase."""

    def __init__(self, records: Records, cut: Cut, matrix: Matrix) -> None:
        self.records, self.keep = records, cut.keep
        self.outbox = Outbox(records.b, [matrix], 1, cut.keep * SLOTS)

    def put(self, runs: Runs, row: Scalar, segment: Scalar, turn: Scalar) -> None:
        with self.outbox.send(row, segment * (self.keep * SLOTS)) as (tile,):
            self.records.b.copy(tile, self.records.view("best", Run(runs.address, self.keep)))


class ResultSink:
    """Splits records into values and indices. Segment `n` fills the columns from `n * keep`."""

    def __init__(self, records: Records, cut: Cut, selection: Selection) -> None:
        self.records, self.keep, self.selection = records, cut.keep, selection
        self.outbox = Outbox(records.b, selection.results, cut.batch, cut.keep, cut.slots)

    def put(self, runs: Runs, row: Scalar, segment: Scalar, turn: Scalar) -> None:
        with self.outbox.send(row, segment * self.keep, turn) as tiles, self.records.b.scope():
            if self.selection.values:
                self._put_values(tiles[0], runs)
            if self.selection.indices:
                self.records.indices(tiles[-1], runs)

    def _put_values(self, values: View, runs: Runs) -> None:
        b, score = self.records.b, self.records.score
        converts = values.element != score
        scores = b.alloc("scores", score, runs.rows, self.keep) if converts else values
        self.records.scores(scores, runs)
        self.selection.keys.decode(b, scores)
        if converts:
            b.copy(values, scores)


def kept(k: int, score: Element = Element.F32) -> int:
    """The length to which runs are cut: k, rounded up so that its scores fill whole blocks."""
    return whole_blocks(k, score)

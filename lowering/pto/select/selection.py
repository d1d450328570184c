"""The loop that streams rows too long for one tile.

Rows are cut into chunks. A `Source` turns a chunk into sorted runs, the loop merges the chunks of
a segment into its best records, and a `Sink` stores those: as results, or as records for a later
phase.
"""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt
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
from .lengths import Horizon, Lengths, TileLengths
from .records import Records
from .tree import Run, Runs

SLOTS = record_slots(Element.F32)
_LONG_MERGE = 12_000
"""The records from which a merge on one core takes longer than one more meeting of the cores."""

Compute = Callable[[View, Scalar, Scalar], None]
"""Writes the keys from a row and a column on into the valid columns of a tile, or into more."""
Prologue = Callable[[TileBuilder, int, int], Compute]
"""Makes keys that lie in no matrix. It is called once, with the rows and columns of a tile."""


@dataclass(frozen=True)
class Selection:
    """The first `k` of each row of `x`, in the order of `keys`. Either result may be left out."""

    x: Matrix
    k: int
    values: Matrix | None
    indices: Matrix | None
    keys: Keys
    sorted: bool = True
    horizon: Horizon | None = None
    prologue: Prologue | None = None
    lengths: Lengths | None = None
    """Within a phase, the horizons that this core has loaded."""
    crowded: View | None = None
    """The tile in which each core notes whether it has met a crowded row, if that is wanted."""

    @property
    def results(self) -> list[Matrix]:
        return [matrix for matrix in (self.values, self.indices) if matrix]

    @property
    def ends_rows(self) -> bool:
        return self.horizon is not None and self.horizon.ends_rows

    def with_lengths(self, b: TileBuilder, parts: int | None, skips: bool = False) -> "Selection":
        """Start to load the horizons, as `Lengths.load` does, if rows end there or work `skips`."""
        if not (self.horizon and (self.ends_rows or skips)):
            return self
        return replace(self, lengths=Lengths.load(b, self.horizon, parts))

    def await_lengths(self) -> None:
        if self.lengths:
            self.lengths.wait()

    def lengths_at(self, row: Scalar, col: Scalar, rows: Scalar = 1) -> TileLengths | None:
        """Where the rows of a tile end, if they may end early."""
        return (
            TileLengths(self.lengths, row, rows, col) if self.lengths and self.ends_rows else None
        )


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

    @property
    def can_skip(self) -> bool:
        """Whether a row's horizon can save it any chunks."""
        return self.chunks > 1 and self.batch * self.slots == 1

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
    """One phase if each row stays on one core; else more, which merge the segments."""
    if selection.ends_rows and cut.batch > 1:
        raise DoesNotFit("rows with lengths are streamed one at a time")
    if cut.segments == 1:

        def whole_rows(b: TileBuilder) -> None:
            records, own = Records(b, cut.score), selection.with_lengths(b, 1, cut.can_skip)
            runs, sink = source(records, cut, own), ResultSink(records, cut, own)
            select(records, cut, runs, sink, own)

        return [row_phase("select", cut.rows, whole_rows)]
    stored = partial_runs("runs", cut.rows, cut.segments, cut.keep)
    phases = [segments_phase(cut, source, selection, stored)]
    if cut.segments >= 2 * MERGE_WAYS and cut.segments * cut.keep >= _LONG_MERGE:
        fewer = partial_runs("fewer_runs", cut.rows, isqrt(cut.segments), cut.keep)
        phases.append(_merge_phase(chip, stored, cut.keep, fewer))
        stored = fewer
    return [*phases, _merge_phase(chip, stored, cut.keep, selection)]


def _merge_phase(chip: Chip, stored: Matrix, keep: int, into: Matrix | Selection) -> Phase:
    """Merge the stored runs of each row into fewer runs, or into the results."""
    runs = stored.cols // (keep * SLOTS)
    parts = into.cols // (keep * SLOTS) if isinstance(into, Matrix) else 1
    # A run is loaded, merged and passed through `tmp`. Streaming also holds the best so far.
    room, count = chip.usable_bytes // (keep * RECORD_BYTES), ceil_div(runs, parts)
    count = count if 3 * count + 2 <= room else max(1, (room - 5) // 3)
    cut = Cut(stored.rows, runs * keep, count * keep, parts, keep)

    def body(b: TileBuilder) -> None:
        records = Records(b)
        source = StoredRuns(records, cut, stored)
        if isinstance(into, Matrix):
            select(records, cut, source, RunSink(records, cut, into))
        else:
            sink = ResultSink(records, cut, into.with_lengths(b, 1), awaits_lengths=True)
            select(records, cut, source, sink)

    return Phase("merge_segments", stored.rows, parts, body)


def segments_phase(cut: Cut, source: MakeSource, selection: Selection, stored: Matrix) -> Phase:
    """Store the best records of each segment."""

    def body(b: TileBuilder) -> None:
        records, own = Records(b), selection.with_lengths(b, cut.segments, cut.can_skip)
        select(records, cut, source(records, cut, own), RunSink(records, cut, stored), own)

    return Phase("select", cut.rows, cut.segments, body)


def select(
    records: Records, cut: Cut, source: Source, sink: Sink, selection: Selection | None = None
) -> None:
    """If `selection` has loaded its horizons, a segment stops at that of its row."""
    cut.check()
    b, items, live_chunks = records.b, cut.rows * cut.segments, None
    if selection and selection.lengths:
        selection.lengths.wait()
        live_chunks = partial(selection.lengths.chunks, chunk=cut.chunk, k=selection.k)
    with b.share(items, cut.batch) as (step, item):
        row, segment = named("row", item // cut.segments), named("segment", item % cut.segments)
        if cut.chunks == cut.segments:
            if live_chunks:
                with b.unlikely(b.maximum(segment + 1 - live_chunks(row), 0)):
                    sink.put(_losers(records, cut.keep), row, segment, step)
            with (
                b.otherwise() if live_chunks else nullcontext(),
                source.runs(row, named("col", segment * cut.chunk), step, until=1) as runs,
            ):
                sink.put(runs, row, segment, step)
            return
        address = records.alloc("best", cut.batch * cut.keep).address
        best = Runs(address, cut.batch, 1, cut.keep, cut.keep)
        first, count = b.portion(cut.chunks, cut.segments, segment)
        if live_chunks:
            live = live_chunks(row) - first
            count = b.maximum(b.minimum(live, count), ceil_div(cut.keep, cut.chunk))
        with b.loop(count, "chunk") as n, b.scope():
            col, turn = named("col", (first + n) * cut.chunk), step * cut.chunks + n
            with source.runs(row, col, turn, until=MERGE_WAYS - 1) as runs:
                b.phase("keep the best so far")
                _absorb(records, cut, n, best, runs)
        sink.put(best, row, segment, step)


def _losers(records: Records, count: int) -> Runs:
    """The run of a segment past the horizon. It ties at best with runs that come before it."""
    tile = records.alloc("losers", count)
    records.b.fill(tile, -INF)
    return Runs(tile.address, 1, 1, count, count)


def _absorb(records: Records, cut: Cut, n: Scalar, best: Runs, runs: Runs) -> None:
    """Merge the runs of chunk `n` behind the best of the chunks before it."""
    b, keep = records.b, cut.keep
    with b.loop(cut.batch, "row") as row:
        lists = runs.row(row, RECORD_BYTES).lists(0, keep, RECORD_BYTES)
        fresh = min(keep, sum(run.length for run in lists))
        kept = Run(best.row(row, RECORD_BYTES).address, keep)
        first = cut.segments / cut.chunks
        b.comment("The best so far is the first list of the merge, so it wins ties.")
        with b.when_less(n, 1, share=first):
            records.merge(kept._replace(length=fresh), lists)
        with b.when_less(0, n, share=1 - first):
            had, has = (keep if fresh == keep else b.minimum(m * fresh, keep) for m in (n, n + 1))
            tiles = [records.view("best", kept, had), *(records.view("run", run) for run in lists)]
            records.merge_tiles(records.view("best", kept, has), tiles)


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
                runs = self.records.merge_tree(runs, spare.address, cut.keep, until)
            yield runs


class RunSink:
    """Stores each segment's records for a later phase."""

    def __init__(self, records: Records, cut: Cut, matrix: Matrix) -> None:
        self.records, self.keep = records, cut.keep
        self.outbox = Outbox(records.b, [matrix], 1, cut.keep * SLOTS)

    def put(self, runs: Runs, row: Scalar, segment: Scalar, turn: Scalar) -> None:
        self.records.b.phase("store the run")
        with self.outbox.send(row, segment * (self.keep * SLOTS)) as (tile,):
            self.records.b.copy(tile, self.records.view("best", Run(runs.address, self.keep)))


class ResultSink:
    """Stores records as values and indices. Segment `n` fills the columns from `n * keep`."""

    def __init__(
        self, records: Records, cut: Cut, selection: Selection, awaits_lengths: bool = False
    ) -> None:
        """With `awaits_lengths`, nothing before it waits for those that `selection` loads."""
        self.records, self.keep, self.selection = records, cut.keep, selection
        self.awaits_lengths = awaits_lengths and selection.lengths is not None
        self.outbox = Outbox(records.b, selection.results, cut.batch, cut.keep, cut.slots)

    def put(self, runs: Runs, row: Scalar, segment: Scalar, turn: Scalar) -> None:
        selection = self.selection
        with self.outbox.send(row, segment * self.keep, turn) as tiles:
            values, indices = selection.values and tiles[0], selection.indices and tiles[-1]
            unpack(self.records, selection.keys, runs, self.keep, values, indices)
            if self.awaits_lengths:
                with self.records.b.once(turn):
                    selection.await_lengths()
            if lengths := selection.lengths_at(row, segment * self.keep):
                lengths.pad_results(self.keep, selection.keys.largest, values, indices)


def unpack(
    records: Records, keys: Keys, runs: Runs, keep: int, values: View | None, indices: View | None
) -> None:
    """Split the first `keep` records of each row into values and indices."""
    b = records.b
    b.phase("split into values and indices")
    if values:
        with b.scope():
            converts = values.element.size != records.score.size
            scores = b.alloc("scores", records.score, runs.rows, keep) if converts else values
            records.scores(scores.holding(records.score), runs)
            keys.decode(b, scores)
            if converts:
                b.copy(values, scores)
    if indices:
        records.indices(indices, runs)


def kept(k: int, score: Element = Element.F32) -> int:
    """The length to which runs are cut: k, rounded up so that its scores fill whole blocks."""
    return whole_blocks(k, score)

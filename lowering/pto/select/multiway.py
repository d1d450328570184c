"""A merge of many sorted lists in which each core produces one slice of the result.

A list is cut into blocks of `stride` records, and the last score of each block is its *sample*.
The first q samples, in sorted order, stand for q whole blocks that precede the next sample. So for
the slice of ranks from r to r + n, out of `ways` lists:

- The blocks of the first r / stride - (ways - 1) samples lie wholly before the slice, since the
  other lists have less than a block each before the last of those samples. They are skipped.
- The slice ends within the blocks of the first (r + n) / stride samples, and one more of each list.

Which blocks lie between those two bounds depends on the data, but not how many. The core loads
them, merges them, and finds its slice at a place that is known beforehand.
"""

from dataclasses import dataclass, replace

from ....dialects.pto.arithmetic import TAddsOp, TMulsOp, TRowExpandMaxOp, TRowSumOp
from ....dialects.pto.chips import MAX_LIST, RECORD_BYTES, SORT_BLOCK
from ....dialects.pto.sync import Pipe
from ....dialects.pto.types import PAD_MIN, Element
from ...builder import Scalar, named
from ...chunks import ceil_div, round_up
from ..builder.ports import Inbox, Outbox, columns_at
from ..builder.program import Phase
from ..builder.storage import Matrix, View, Window, whole_blocks
from ..builder.tiles import INF, DoesNotFit, TileBuilder
from .records import Records
from .selection import (
    SLOTS,
    Cut,
    MakeSource,
    ResultSink,
    RunSink,
    Selection,
    Sink,
    partial_runs,
)
from .tree import Run, Runs

SAMPLE_UNIT = whole_blocks(1, Element.F32)
"""A list has a multiple of this many samples, so that they are a row of a tile."""
_ABOVE = MAX_LIST + 1
"""One sum counts the samples that reach a score and, in multiples of this, those above it."""


@dataclass(frozen=True)
class Lists:
    """In each row, sorted lists of `length` records end to end, and their samples.

    The last list may be shorter. Padding stands only at the end of a row, so it loses every tie.
    """

    records: Matrix
    samples: Matrix
    length: int

    @staticmethod
    def of(rows: int, total: int, length: int, stride: int) -> "Lists":
        samples = Matrix("samples", Element.F32, rows, total // stride)
        return Lists(partial_runs("lists", rows, 1, total), samples, length)

    @property
    def total(self) -> int:
        return self.records.cols // SLOTS

    @property
    def stride(self) -> int:
        return self.total // self.samples.cols

    @property
    def count(self) -> int:
        return ceil_div(self.total, self.length)


class ListSink:
    """Stores `keep` records of a list, and their samples. It waits for no load of its own."""

    def __init__(self, records: Records, cut: Cut, lists: Lists) -> None:
        self.records, self.keep, self.stride = records, cut.keep, lists.stride
        self.lanes = records.b.lanes("lanes", cut.keep // lists.stride)
        self.runs = RunSink(records, cut, lists.records)
        self.outbox = Outbox(records.b, [lists.samples], 1, cut.keep // lists.stride)

    def put(self, runs: Runs, row: Scalar, segment: Scalar, turn: Scalar) -> None:
        b = self.records.b
        self.runs.put(runs, row, segment, turn)
        with self.outbox.send(row, segment * self.outbox.cols) as (samples,), b.scope():
            b.comment("The last score of each block is its sample.")
            places = b.derive("places", TMulsOp, self.lanes, self.stride * SLOTS)
            b.update(TAddsOp, places, (self.stride - 1) * SLOTS)
            b.gather(samples, self.records.view("run", Run(runs.address, self.keep)), places)


def multiway_phases(
    source: MakeSource, selection: Selection, *, chunk: int, ways: int, stride: int, slice: int
) -> list[Phase]:
    """Sort the chunks, then merge `ways` lists at a time until one is left."""
    # The samples are both sorted and compared, so -0 must not be among them.
    selection = replace(selection, keys=replace(selection.keys, stable=True))
    rows, width, k = selection.x.rows, selection.x.cols, selection.k
    unit, chunks = SAMPLE_UNIT * stride, ceil_div(width, chunk)
    if stride % SORT_BLOCK or chunk % unit or slice % stride:
        raise DoesNotFit("a stride is a multiple of 32, a slice of it, and a chunk of 8 strides")
    if not 2 <= ways <= chunks:
        raise DoesNotFit(f"it merges from 2 lists to all {chunks}, not {ways}")
    length = min(chunk, round_up(k, unit))
    lists = Lists.of(rows, chunks * length, length, stride)
    # Only a merge of all the lists at once knows which of them lie beyond the horizon.
    skips = selection.horizon is not None and ways == chunks
    phases = [_sort_phase(Cut(rows, width, chunk, chunks, length), source, selection, lists, skips)]
    while lists.count > ways:
        length = min(ways * lists.length, round_up(round_up(k, unit), slice))
        if length % slice or length % unit:
            raise DoesNotFit(
                "a list that is merged again is whole slices, and a multiple of 8 strides"
            )
        groups, rest = divmod(lists.total, ways * lists.length)
        total = groups * length + min(length, round_up(rest, slice))
        merged = Lists.of(rows, total, length, stride)
        phases.append(_merge_phase(selection, lists, ways, slice, merged))
        lists = merged
    return [*phases, _merge_phase(selection, lists, lists.count, slice, None, chunk * skips)]


def _sort_phase(
    cut: Cut, source: MakeSource, selection: Selection, lists: Lists, skips: bool
) -> Phase:
    """The chunks are dealt out by columns, so that short rows relieve all cores alike."""

    def body(b: TileBuilder) -> None:
        records, items = Records(b), cut.rows * cut.chunks
        own = selection.with_lengths(b, None, skips)
        sink, chunks = ListSink(records, cut, lists), source(records, cut, own)
        own.await_lengths()
        horizons = own.lengths if skips else None
        with b.loop((items + (b.cores - 1) - b.core) // b.cores, "step") as step:
            item = named("item", step * b.cores + b.core)
            row, n = named("row", item % cut.rows), named("chunk", item // cut.rows)
            live = horizons.chunks(row, cut.chunk, own.k, typical=True) if horizons else None
            with (
                b.when_less(0, 1, 1.0) if live is None else b.when_less(n, live, 1.0),
                chunks.runs(row, named("col", n * cut.chunk), step, until=1) as runs,
            ):
                sink.put(runs, row, n, step)

    return Phase("sort_chunks", cut.rows, cut.chunks, body)


def _merge_phase(
    selection: Selection, lists: Lists, ways: int, size: int, merged: Lists | None, chunk: int = 0
) -> Phase:
    """Merge into longer lists or, at last, into the results, in slices of `size` records.

    With `chunk`, each list comes from so many columns, and those beyond the horizon are missing.
    """
    rows = selection.x.rows
    slices = ceil_div(merged.total if merged else selection.k, size)
    per_group = merged.length // size if merged else slices
    cut = Cut(rows, slices * size, size, slices, size)

    def body(b: TileBuilder) -> None:
        records = Records(b)
        own = selection if merged else selection.with_lengths(b, slices, skips=chunk > 0)
        sink: Sink = ListSink(records, cut, merged) if merged else ResultSink(records, cut, own)
        merger = _SliceMerger(records, lists, ways, size, per_group)
        own.await_lengths()
        with b.share(rows * slices) as (step, item):
            row, n = named("row", item // slices), named("slice", item % slices)
            within = named("within", n % per_group)
            start = named("first_block", n // per_group * (ways * merger.blocks))
            end = lists.samples.cols
            if own.lengths and chunk:
                end = own.lengths.chunks(row, chunk, own.k, typical=True) * merger.blocks
            fresh = max(1 / per_group, b.cores / (rows * slices))
            with b.when_less(b.minimum(step, within), 1, share=fresh):
                merger.rank_samples(row, start, end)
            sink.put(merger.merge(row, start, end, within), row, n, step)

    return Phase("merge_slices", rows, slices, body)


class _SliceMerger:
    """Works on `ways` lists of a row, from block `start` on. The row ends at block `end`."""

    def __init__(self, records: Records, lists: Lists, ways: int, size: int, slices: int) -> None:
        b = records.b
        self.records, self.lists, self.ways, self.size = records, lists, ways, size
        self.blocks = lists.length // lists.stride
        """The blocks of one list."""
        if self.blocks > MAX_LIST:
            raise DoesNotFit(f"a list has at most {MAX_LIST} samples")
        count, per_slice = ways * self.blocks, size // lists.stride
        self.loaded = min(per_slice + 2 * ways - 1, max(count, slices * per_slice))
        """The blocks that a slice may draw on."""
        self.last = min(slices * per_slice, count - 1)
        """The greatest rank of a sample that bounds a slice."""
        self.samples = b.alloc("samples", Element.F32, 1, round_up(count, SORT_BLOCK))
        self.numbers = b.lanes("numbers", self.samples.cols)
        self.inbox = Inbox(b, lists.samples, 1, count)
        self.ranked = records.alloc("ranked", whole_blocks(self.last + 1, Element.F32))

    def rank_samples(self, row: Scalar, start: Scalar, end: Scalar) -> None:
        records, b = self.records, self.records.b
        b.phase("sort the samples")
        count = columns_at(b, self.lists.samples, start, self.inbox.cols)
        count = count if isinstance(end, int) else end
        with self.inbox.receive(row, start, cols=count) as loaded:
            b.copy(self.samples.shaped(1, loaded.cols).valid(count), loaded)
        b.pad(self.samples, count, -INF)
        with b.scope():
            keep = self.ranked.cols // SLOTS
            runs = records.sort(self.samples, self.numbers, keep)
            b.copy(self.ranked, records.view("ranked", Run(runs.address, keep)))

    def merge(self, row: Scalar, start: Scalar, end: Scalar, within: Scalar) -> Runs:
        """The records of slice `within` of the merged lists."""
        records, b, stride = self.records, self.records.b, self.lists.stride
        before = within * (self.size // stride)
        low = named("low", b.maximum(before - (self.ways - 1), 0))
        high = named("high", b.minimum(before + self.size // stride, self.last))
        b.phase("find the slice in each list")
        b.comment("For both ends of the slice, count the samples before it in each list.")
        counts = [self._count(rank) for rank in (low, high)]
        blocks = records.alloc("blocks", self.loaded * stride)
        b.fill(blocks, -INF)
        b.handshake(Pipe.V, Pipe.S, 0)
        numbers = self.ranked.holding(Element.I32, "sample")
        bounds = [b.read(numbers, rank * SLOTS + 1, guess=0, typical=True) for rank in (low, high)]

        def ahead(bound: int, n: Scalar, usual: int) -> Scalar:
            """How many samples of list `n` precede a bound. Ties go by the samples' numbers."""
            both = b.read(counts[bound], n, guess=usual * (_ABOVE + 1), typical=True)
            tied = b.minimum(bounds[bound] - n * self.blocks, both % _ABOVE)
            return b.maximum(tied, both // _ABOVE)

        def load(n: Scalar, filled: Scalar) -> Scalar:
            first = named("first", start + n * self.blocks + ahead(0, n, 0))
            reach = named("reach", ahead(1, n, ceil_div(self.loaded, self.ways) - 1))
            last, filled = b.minimum(reach + 1, self.blocks), named("filled", filled)
            count = b.minimum(start + n * self.blocks + last, end) - first
            count = named("count", b.maximum(b.minimum(count, self.loaded - filled), 0))
            with b.when_less(0, count, share=1.0):
                most = min(self.loaded - self.ways + 1, self.blocks) * stride
                into = Run(blocks.address + filled * (stride * RECORD_BYTES), most)
                window = Window(self.lists.records, row, first * (stride * SLOTS))
                # The CPU simulator fills the rest of a loaded tile with its pad, 0 by default.
                tile = replace(records.view("blocks", into, count * stride), pad=PAD_MIN)
                b.load(tile, window)
            return filled + count

        b.phase("load those blocks and merge them")
        b.comment("The blocks of all lists go end to end, and the rest stays padding.")
        b.running(self.ways, "list", load)
        b.await_loads()
        keep = min((self.ways - 1) * stride + self.size, self.loaded * stride)
        runs = Runs(blocks.address, 1, self.loaded, stride, stride)
        runs = records.merge_tree(runs, records.alloc("spare", self.loaded * stride).address, keep)
        address = runs.address + (before - low) * (stride * RECORD_BYTES)
        return Runs(named("slice_at", address), 1, 1, self.size, self.size)

    def _count(self, rank: Scalar) -> View:
        """For each list, how many samples reach the score of this rank, and how many exceed it."""
        b = self.records.b
        counts = b.alloc("counts", Element.I32, 1, self.ways)
        with b.scope():
            place, score = b.alloc_like("place", counts), b.alloc_like("score", counts, Element.F32)
            b.fill(place, rank * SLOTS)
            b.gather(score, self.ranked, place)
            table = self.samples.shaped(self.ways, self.blocks)
            work = b.alloc_like("work", table)
            b.fill(work, -INF)
            b.broadcast(TRowExpandMaxOp, work, score.column)
            above, reach = (b.compare("ahead", table, test, work) for test in ("GT", "GE"))
            b.fill(work, _ABOVE + 1.0)
            b.keep(above, work, 1.0)
            b.keep(reach, work, 0.0)
            b.copy(counts, b.reduce("counts", TRowSumOp, work).flat)
        return counts

"""Selection in one pass over the input, with a merge tree across cores."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from .....dialects.ttkernel.chips import FACE, L1_ALIGNMENT, TILE
from ....builder import Scalar, equal, named, select, unequal
from ....chunks import ceil_div, ceil_log2, share
from ...builder.dry import DryCompute
from ...builder.kernel import Compute, Mover
from ..estimates import STREAM, Teams
from ..links import Link, each_child
from ..selection import promising_splits
from .ports import Input
from .ranked import RankedRecords
from .records import Records
from .selectors import BlockSelector, Selector, TileSelector
from .strategy import Design, GroupKernels, Job, StockStrategy, fits


def _chunk_tiles(records: Records) -> int:
    return max(2, records.run_tiles)


def _chunks(records: Records) -> int:
    return ceil_div(records.selection.tiles(records.fold), _chunk_tiles(records))


def _input(records: Records, split: int) -> Input:
    """Each core streams its share in the cheapest records that can hold it."""
    chunk, chunks, span = _chunk_tiles(records), _chunks(records), TILE * records.fold
    local = records.local if isinstance(records, RankedRecords) else None
    if local and ceil_div(chunks, split) * chunk * span <= 1 << local.INDEX_BITS:
        records = local
    # A run in DST is clear of padding if each lane of the last core has enough elements for it.
    last_share = records.selection.width - (chunks - chunks // split) * chunk * span
    enough = records.run if records.fold == 1 < records.run else span
    return Input(records, chunks * chunk, records.run > TILE or last_share < enough)


class Stream(StockStrategy):
    """Each core keeps the best run of its share of 32 rows, and a binomial tree merges the runs.

    A run is `k` rounded up to a power of two, and has to fit in L1 several times. The input is read
    once, a chunk at a time. A chunk is sorted only as far as the length of a run, and joins the
    best run by one merge and one rebuild. Folded lanes are merged last, on the tree's root. Stable
    bf16 rows that are too long for fused records still use them within each core's share.

    Plan keys: `split`, the cores that share a row; `fold`, `index_bits` and `ttsim`.
    """

    name: ClassVar = "stream"
    ops: ClassVar = ("topk", "sort")
    KEY: ClassVar = "split"
    REFUSAL: ClassVar = "cannot hold a run of k records in L1"

    def legal(self, records: Records) -> Iterable[int]:
        chip, chunks, run = records.selection.chip, _chunks(records), records.run_tiles
        if TILE // records.fold * records.words.FORMAT.element_bytes % L1_ALIGNMENT:
            return  # the NoC cannot shift a tile by so few columns
        for split in range(1, min(chunks, chip.cores) + 1):
            runs = 5 if split > 1 or records.fold > 1 else 3 if chunks > 1 else 2
            if fits(records, (runs + 2 * (_input(records, split).records is not records)) * run):
                yield split

    def promising(self, records: Records, values: Sequence[int]) -> Iterable[int]:
        selection = records.selection
        splits = promising_splits(selection.chip.cores, selection.tile_rows, _chunks(records))
        return [split for split in splits if split in values] or values

    def design(self, job: Job, value: int) -> Design:
        return _Kernels(job, value)


class Reduce(Stream):
    """A running maximum of records, with the tree of `stream` across cores.

    Each tile costs one layer of comparators. The 32 rows of the last tile are compared only once,
    on the tree's root.

    Plan keys: those of `stream`.
    """

    name: ClassVar = "reduce"
    ops: ClassVar = ("argmax", "argmin")


class _Kernels(GroupKernels):
    """Node 0 of a group is the root of its tree."""

    def __init__(self, job: Job, split: int) -> None:
        super().__init__(job, split)
        records = self.records
        self.chunk, self.chunks = _chunk_tiles(records), _chunks(records)
        self.input = _input(records, split)
        self.link = Link(records.buffer, records.run_tiles)
        self.unfoldings = ceil_log2(records.fold)

    def read(self, b: Mover, node: Scalar, tile_row: Scalar) -> None:
        first, end = share(self.chunks, self.split, node)
        b.phase(STREAM)
        self.input.read(b, self.job.x, tile_row, first * self.chunk, end * self.chunk)
        b.phase("receive runs")
        with each_child(b, node, self.split) as distance:
            self.link.receive(b, b.core() + distance)
        with b.when(equal(node, 0)), b.loop(0, self.unfoldings, name="unfolding"):
            self.link.receive(b, b.core())

    def compute(self, b: Compute, node: Scalar) -> None:
        b.phase(STREAM)
        selector, link = self._select_share(b, node), self.link
        b.phase("merge runs")
        with each_child(b, node, self.split):
            selector.absorb(link.inbox)
        with b.when(unequal(node, 0)):
            selector.send(link.outbox)
        with b.otherwise():
            with b.loop(0, self.unfoldings, name="unfolding"):
                selector.absorb(link.inbox, link.outbox)
            selector.finish(self.job.output)

    def _select_share(self, b: Compute, node: Scalar) -> Selector:
        records, source = self.records, self.input
        kind = TileSelector if records.run_tiles == 1 else BlockSelector
        first, end = share(self.chunks, self.split, node)
        if source.records is not records:
            source = replace(source, origin=first * self.chunk)
        selector = kind(b, source.records)
        if self.chunks == self.split:
            selector.take(source, first * self.chunk, has_run=False)
        else:
            for chunk in b.turns(first, end, name="chunk"):
                selector.take(source, chunk * self.chunk, has_run=chunk > first)
        if source.records is records:
            return selector
        assert isinstance(records, RankedRecords)
        widened = kind(b, records)
        widened.adopt(selector, lambda: records.widen(b, source.origin * source.span))
        return widened

    def write(self, b: Mover, node: Scalar, tile_row: Scalar) -> None:
        records, job = self.records, self.job
        b.phase("send runs")
        with b.when(unequal(node, 0)):
            parent = node & (node - 1)
            self.link.send(b, b.core() - node + parent)
        with b.otherwise():
            # The first unfolding moves whole faces, and the others columns within a face.
            with b.loop(0, self.unfoldings, name="unfolding") as level:
                columns = (FACE * records.words.FORMAT.element_bytes) >> level
                shift = named("shift", select(equal(level, 0), FACE * columns, columns))
                self.link.send_shifted(b, b.core(), shift)
            job.output.write(b, job.results, tile_row, 0, records.selection.output_tiles)

    def estimate(self) -> float:
        """A node waits for each hop. Before a child sends a block, both sort their own."""
        levels, sender = ceil_log2(self.split), DryCompute(self.chip)
        if self.records.run_tiles == 1:
            TileSelector(sender, self.records).send(self.link.outbox)
        return self.dry_run().launch_cycles(
            Teams(self.groups, self.split, self.rounds),
            waiting=levels * sender.cycles
            + (levels + self.unfoldings) * self.link.cycles(self.chip),
            reads=ceil_div(self.chunks, self.split) * self.chunk // 2,
            writes=self.records.selection.output_tiles,
        )

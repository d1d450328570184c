"""Selection in one pass over the input, with a merge tree across cores."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar

from .....dialects.ttkernel.chips import FACE, L1_ALIGNMENT, TILE
from ....builder import Scalar, equal, named, select, unequal
from ....chunks import ceil_div, ceil_log2, share
from ....planning import Plan
from ...builder.kernel import Compute, KernelBuilder, Mover
from ..links import Link
from .estimates import Steps
from .ports import Input
from .ranked import RankedRecords
from .records import Records
from .selectors import BlockSelector, Selector, TileSelector
from .strategy import GroupKernels, Job, SelectionStrategy, count_groups, fits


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


class Stream(SelectionStrategy):
    """Each core keeps the best run of its share of 32 rows, and a binomial tree merges the runs.

    A run is `k` rounded up to a power of two, and has to fit in L1 several times. The input is read
    once, a chunk at a time. A chunk is sorted only as far as the length of a run, and joins the
    best run by one merge and one rebuild. Folded lanes are merged last, on the tree's root. Stable
    bf16 rows that are too long for fused records still use them within each core's share.

    Plan keys: `split`, the cores that share a row; `fold`, `index_bits` and `ttsim`.
    """

    name: ClassVar = "stream"
    ops: ClassVar = ("topk", "sort")
    REFUSAL: ClassVar = "cannot hold a run of k records in L1"

    def layouts(self, steps: Steps) -> Iterable[Plan]:
        records = steps.records
        chip, chunks, run = steps.chip, _chunks(records), records.run_tiles
        if TILE // records.fold * records.words.FORMAT.element_bytes % L1_ALIGNMENT:
            return  # the NoC cannot shift a tile by so few columns
        for split in range(1, min(chunks, chip.cores) + 1):
            runs = 5 if split > 1 or records.fold > 1 else 3 if chunks > 1 else 2
            if fits(records, (runs + 2 * (_input(records, split).records is not records)) * run):
                yield Plan(_cycles(steps, split), {"split": split})

    def select(self, job: Job, plan: Plan) -> None:
        _Kernels(job, plan["split"]).launch(self.name)


class Reduce(Stream):
    """A running maximum of records, with the tree of `stream` across cores.

    Each tile costs one layer of comparators. The 32 rows of the last tile are compared only once,
    on the tree's root.

    Plan keys: those of `stream`.
    """

    name: ClassVar = "reduce"
    ops: ClassVar = ("argmax", "argmin")


def _cycles(steps: Steps, split: int) -> float:
    records, run = steps.records, steps.records.run_tiles
    selection, groups = records.selection, count_groups(records, split)
    leaf = steps.fed_by(_input(records, split))
    if run == 1:
        first, further = leaf.take_pair, leaf.take_pair + leaf.add_pair
        level = steps.copy_tile + steps.hop(1) + steps.absorb_tile
        unfolding, last = level, steps.sort_tile
    else:
        first, last = leaf.make_bitonic(run), steps.sort_bitonic(run)
        further = first + 2 * leaf.sort_bitonic(run) + leaf.keep_best(run)
        level = last + steps.hop(run) + steps.keep_best(run)
        unfolding = level + steps.duplicate(run) + last
    if leaf.records is not records:
        first += ceil_div(run, 2) * steps.widen_pair
    chunks, cores = ceil_div(_chunks(records), split), groups * split
    reading = chunks * _chunk_tiles(records) // 2 * steps.read_pair(cores)
    row = (
        max(first + (chunks - 1) * further, reading)
        + ceil_log2(split) * level
        + ceil_log2(records.fold) * unfolding
        + last * records.needs_last_phase
        + selection.output_tiles * max(steps.emit_tile, steps.write_tile(groups))
    )
    return steps.overhead(cores) + ceil_div(selection.tile_rows, groups) * row


class _Kernels(GroupKernels):
    """Node 0 of a group is the root of its tree."""

    def __init__(self, job: Job, split: int) -> None:
        super().__init__(job, split)
        records = self.records
        self.chunk, self.chunks = _chunk_tiles(records), _chunks(records)
        self.input = _input(records, split)
        self.link = Link(records.buffer, records.run_tiles)
        self.unfoldings = ceil_log2(records.fold)

    @contextmanager
    def _each_child(self, b: KernelBuilder, node: Scalar) -> Generator[Scalar]:
        """Gives how far away the child is."""
        with b.loop(0, ceil_log2(self.split), name="level") as level:
            distance = named("distance", 1 << level)
            # In a binomial tree, a node merges in the result of `node + distance`.
            with b.when(equal(node % (2 * distance), 0) & (node + distance < self.split)):
                yield distance

    def read(self, b: Mover, node: Scalar, tile_row: Scalar) -> None:
        first, end = share(self.chunks, self.split, node)
        self.input.read(b, self.job.x, tile_row, first * self.chunk, end * self.chunk)
        with self._each_child(b, node) as distance:
            self.link.receive(b, b.core() + distance)
        with b.when(equal(node, 0)), b.loop(0, self.unfoldings, name="unfolding"):
            self.link.receive(b, b.core())

    def compute(self, b: Compute, node: Scalar) -> None:
        selector, link = self._select_share(b, node), self.link
        with self._each_child(b, node):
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
            with b.loop(first, end, name="chunk") as chunk:
                selector.take(source, chunk * self.chunk, has_run=chunk > first)
        if source.records is records:
            return selector
        assert isinstance(records, RankedRecords)
        widened = kind(b, records)
        widened.adopt(selector, lambda: records.widen(b, source.origin * source.span))
        return widened

    def write(self, b: Mover, node: Scalar, tile_row: Scalar) -> None:
        records, job = self.records, self.job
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

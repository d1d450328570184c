"""Selection in one pass, for runs that fit in DST."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import compress, islice
from typing import ClassVar

from xdsl.ir import SSAValue

from .....dialects.network.catalog import STRIP
from .....dialects.sfpu import Routine, address
from .....dialects.sfpu.base import DST_TILES
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, equal, named, unequal
from ....chunks import ceil_div, ceil_log2, next_power_of_two
from ...builder.dry import DryCompute
from ...builder.kernel import Compute, DstPart, Mover
from ...builder.words import SPARE
from ...keys import LOW_HALF
from ...rowwise.columns import column_address
from ..estimates import DECODE, WRITE
from ..links import Link, each_child
from ..selection import Selection, promising_splits
from .dst import DST_TITLE, SLOTS, SPARE_TILE, run, transposed_vector
from .launch import Chunks, Launch
from .records import WORD_POSITIONS, Records
from .results import Results, decode, decoder, wanted
from .runs import LaneRuns, Runs, StripRuns
from .sources import Elements, Source
from .strategy import Design, Keys, VectorStrategy
from .units import is_height

_MOST_IN_A_LANE = 32
_MOST_STRIPS = 4


@cache
def _decoding(runs: Runs, names: tuple[str, ...], first: int) -> Routine:
    """Fills the tiles from `first` on: for each tile of records, one of each result."""
    r = decoder(runs.records, names)
    for tile, octet, slot, record in runs.sorted_vectors(r):
        at = address(first + tile * len(names), transposed_vector(octet, slot))
        decode(r, runs.records, record, {x: at + address(n) for n, x in enumerate(names)})
    return r.finish()


@cache
def _handing_over(runs: Runs, takes: tuple[bool, bool]) -> Routine:
    """Leaves the results where an epilogue takes them. The tile before those is free by now."""
    records, spare = runs.records, range(address(SPARE - 1), address(SPARE), 2)
    assert runs.fresh.tile < SPARE
    r = records.builder("decode", "Turns sorted records into columns for the row-wise work.", spare)
    parts = list(compress((records.result_value, records.result_index), takes))
    for column, record in enumerate(islice(runs.columns(r), runs.k)):
        for number, part in enumerate(parts):
            tile = SPARE + number * ceil_div(runs.k, TILE) + column // TILE
            r.store(part(r, record), address(tile) + column_address(column % TILE))
    return r.finish()


def heights(rows: int) -> list[int]:
    """The heights of bands worth trying."""
    lowest = max(2, min(next_power_of_two(rows), FACE))
    return [TILE, lowest] if lowest >= FACE // 2 else [TILE, 4 * lowest, lowest]


class Tournament(Launch):
    """Each node keeps a run of its share, and node 0 is the root of a tree that merges them."""

    @staticmethod
    def options(selection: Selection, source: Source) -> Iterator[Keys]:
        """The keys worth trying for a source, beside those that chose it."""
        cores = selection.chip.cores
        for lanes in (1, 4):
            if trial := Tournament.of(selection, source, {"split": 1, "lanes": lanes}):
                for split in promising_splits(cores, source.bands.count, trial.chunks):
                    yield {"split": split, "lanes": lanes}

    @staticmethod
    def of(selection: Selection, source: Source, keys: Keys) -> Tournament | None:
        """The design, if it is legal."""
        k, bands, split, lanes = selection.k, source.bands, keys["split"], keys["lanes"]
        if k > {1: _MOST_IN_A_LANE, 4: _MOST_STRIPS * STRIP}.get(lanes, 0):
            return None
        if bands.height < FACE and (bands.height < 2 or bands.count > 1):
            return None
        if selection.reduces and (lanes > 1 or (bands.height < TILE and bands.count > 1)):
            return None
        if not 1 <= split <= selection.chip.cores:
            return None
        design = Tournament(selection, source, split, lanes)
        fits = (
            design.runs.unit_tile + source.dst_tiles <= SPARE_TILE
            and design.results_tile + design.results.tiles * len(wanted(selection)) <= DST_TILES
        )
        return design if fits and split <= design.chunks else None

    def __init__(self, selection: Selection, source: Source, split: int, lanes: int) -> None:
        super().__init__(selection, source, split)
        records = Records.narrowest(selection, source.positions)
        kind = LaneRuns if lanes == 1 else StripRuns
        self.runs = self.local = kind(records, selection.k, self.bands, records.WORDS)
        """The runs that cores exchange, and those that each makes of its own share."""
        self.chunks = ceil_div(source.units, self.runs.chunk)
        self.all_chunks, self.chunk_units = self.chunks, self.runs.chunk
        own = self.own_units * source.span
        if (
            records.WORDS == 2
            and not records.is_f32
            and source.is_in_order
            and own < WORD_POSITIONS
        ):
            self.local = replace(self.runs, records=Records.of(selection, 1))
        self.transport = replace(self.transport, vectors=self.runs.vectors)
        self.results_tile = self.runs.unit_tile if lanes == 1 else self.runs.fresh.tile
        sheets = 1 if selection.reduces else self.bands.sheets
        tiles = ceil_div(selection.output_tiles, sheets)
        self.results = Results(selection, self.bands, tiles, TILE // sheets)

    @cached_property
    def link(self) -> Link:
        tiles = len(self.runs.best.word_tiles(self.runs.vectors))
        return Link(self.transport.buffer, tiles)

    def read(self, b: Mover, tensors: Sequence[SSAValue]) -> None:
        with self.each_band(b) as (node, band):
            self.read_share(b, tensors, node, band)
            b.phase("receive runs")
            with each_child(b, node, self.split) as distance:
                self.link.receive(b, b.core() + distance)
            if self.after:
                with b.when(equal(node, 0)):
                    self.after.read(b, self.bands.place(band))

    def compute(self, b: Compute) -> None:
        with self.each_band(b) as (node, band):
            with self.selecting(b, node, band) as chunks:
                self._lay_out(b)
                self._stream(b, chunks)
                if self.split > 1:
                    self._merge_cores(b, node)
                with b.when(equal(node, 0)):
                    self._finish(b)
            if self.after:
                with b.when(equal(node, 0)):
                    self.after.compute(b)

    def _lay_out(self, b: Compute) -> None:
        runs, size = self.runs, self.runs.fresh.tile
        b.describe(runs.records.legend)
        if self.local is not runs:
            b.describe(f"Until cores meet, a record is only {self.local.records.LAYOUT}.")
        b.name_tiles(
            DstPart("best", 0, size, f"the best {self.selection.k} records of each row so far"),
            DstPart("fresh", size, size, "the sorted records that are merged into those next"),
            DstPart("unit", runs.unit_tile, self.source.dst_tiles, "the keys as they come in"),
            DstPart("spare", SPARE_TILE, 1, "what does not fit the registers"),
            title=DST_TITLE,
        )

    def _merge_cores(self, b: Compute, node: Scalar) -> None:
        runs = self.runs
        b.phase("merge the runs of other cores")
        with each_child(b, node, self.split):
            fresh = runs.fresh.word_tiles(runs.vectors)
            self.transport.load(b, self.link.inbox, fresh, runs.unit_tile)
            b.run(runs.keep())
        with b.when(unequal(node, 0)):
            self._send(b)

    def _finish(self, b: Compute) -> None:
        runs = self.runs
        b.phase("merge the runs of other lanes")
        for routine in runs.unfoldings():
            b.run(routine)
            b.run(runs.keep())
        b.phase(DECODE)
        if self.after:
            b.run(_handing_over(runs, self.after.takes))
            self.after.pack(b)
        else:
            names, first = wanted(self.selection), self.results_tile
            b.run(_decoding(runs, names, first))
            self.results.pack(b, range(first, first + len(names)), len(names))

    def _send(self, b: Compute) -> None:
        runs = self.runs
        b.phase("send the best run")
        for routine in runs.for_sending():
            b.run(routine)
        best = runs.best.word_tiles(runs.vectors)
        self.transport.store(b, [self.link.outbox], best, runs.fresh.tile)

    def _stream(self, b: Compute, chunks: Chunks) -> None:
        runs, source, records = self.local, chunks.source, self.local.records
        origin = chunks.first * runs.chunk if runs is not self.runs else 0
        if (
            isinstance(runs, LaneRuns)
            and source.is_in_order
            and source.width <= source.span == TILE
        ):
            source.load(b, 0, runs.unit_tile)
            routine = runs.take_only(source.numbering(records, masks=False), source.width)
            run(b, routine, **source.arguments(records, 0))
            return
        b.run(runs.clear())
        b.comment("Sort each chunk of this core's share, and merge it into the best run.")
        for first, _ in self.each_chunk(b, chunks):
            for position in range(runs.chunk):
                unit = named("unit", first + position)
                source.load(b, unit, runs.unit_tile)
                arguments = source.arguments(records, unit, origin)
                strip = runs.fresh.offset(position * self.bands.sheets * SLOTS)
                for masks in source.masking(b, records, unit, self.chunks * runs.chunk):
                    routine = runs.take(source.numbering(records, masks), position)
                    run(b, routine, strip=strip, **arguments)
            for routine in runs.after_chunk():
                b.run(routine)
        if runs is not self.runs:
            label = self.runs.records.label(origin * source.span)
            b.run(runs.widen(self.runs.records), label & LOW_HALF, label >> 16)

    def write(self, b: Mover, tensors: dict[str, SSAValue]) -> None:
        with self.each_band(b) as (node, band):
            if self.before:
                self.before.write(b, self.bands.place(band))
            with b.when(unequal(node, 0)):
                b.phase("send the best run")
                self.link.send(b, b.core() - node + (node & (node - 1)))
            with b.otherwise():
                b.phase(WRITE)
                if self.after:
                    self.after.write(b, self.bands.place(band))
                else:
                    pieces = TILE // self.results.pitch
                    self.results.write(b, tensors, band, lambda tile, piece: tile * pieces + piece)

    @property
    def takes_epilogue(self) -> bool:
        """An epilogue takes matrices, which have to fit in the upper half of DST."""
        tiles = self.selection.output_tiles * len(wanted(self.selection))
        return self.selection.k > 1 and SPARE + tiles <= DST_TILES

    @property
    def interleaves(self) -> bool:
        """Records that number a node's own keys need those to be contiguous."""
        return self.local is self.runs

    def waiting_cycles(self) -> float:
        """At each level, a node waits for a child that ends its own merges at the same time."""
        if self.split == 1:
            return 0
        self._send(sender := DryCompute(self.selection.chip))
        return ceil_log2(self.split) * (sender.cycles + self.link.cycles(self.selection.chip))


class TournamentStrategy(VectorStrategy):
    """Each core keeps the best k of its share of the rows in DST, and a tree merges these runs.

    The input is read once. Our own routines sort it in the registers, a few dozen keys at a time,
    and merge them into the run. DST is not released until the results are packed. With `lanes = 1`
    each lane has a run, from networks pruned for exactly k. With `lanes = 4` a run lies across four
    lanes, which saves most loads and stores for k from 17 to 128. Argmax is the case of k = 1.

    Plan keys: `band`, the rows that a core takes at a time; `split`, the cores that share them;
    and `lanes`.
    """

    name: ClassVar = "tournament"
    ops: ClassVar = ("topk", "sort", "argmax", "argmin")
    KEYS: ClassVar = ("band", "split", "lanes")
    REFUSAL: ClassVar = "cannot hold runs of k records in DST"

    def options(self, selection: Selection) -> Iterator[Keys]:
        for height in heights(selection.rows):
            for keys in Tournament.options(selection, Elements(selection, height)):
                yield {"band": height, **keys}

    def design(self, selection: Selection, keys: Keys) -> Design | None:
        if not is_height(keys["band"]):
            return None
        return Tournament.of(selection, Elements(selection, keys["band"]), keys)

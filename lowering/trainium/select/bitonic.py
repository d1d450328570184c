"""The `bitonic` level: a bitonic sort of whole chunks, for any width, k and order.

Each chunk is padded to a power of two and cut into blocks, one for each partition. A partition runs
the stages within a block. If a tile holds whole chunks, it is transposed for the stages between
blocks; otherwise each of those is a pass through HBM. Every stage puts the better record first, so
a run that has to ascend is negated meanwhile.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from xdsl.dialects.builtin import f32, i32

from ....dialects.nisa.chip import PARTITIONS
from ....dialects.nisa.tensors import Alu
from ...builder import Scalar, equal, minimum, named, select
from ...chunks import ceil_log2, next_power_of_two
from ..builder.instructions import NkiBuilder
from ..builder.tiling import Chunks, Matrix, Tile, tiles
from ..builder.views import View
from ..keys import PADDING, Records, decode, encode, flags, legend, packs
from .exchange import exchange, halves, merge_bitonic, transposed
from .levels import Cut, Level
from .order import Task

_WORDS = "keys", "ids"


def network_size(width: int) -> int:
    return max(2, next_power_of_two(width))


def build_bitonic(nki: NkiBuilder, cut: Cut, task: Task, level: Level) -> None:
    network = _Network(nki, cut, task, level)
    if network.size == level.block:
        network.sort_in_partitions()
    else:
        network.sort_in_blocks()


class _Network:
    def __init__(self, nki: NkiBuilder, cut: Cut, task: Task, level: Level) -> None:
        self.nki, self.cut, self.order, self.dtype = nki, cut, task.order, task.dtype
        self.block, self.size = level.block, network_size(cut.values.width)
        """The keys of one partition, and the padded width of a chunk."""
        self.within = ceil_log2(self.block)
        """The stages of a merge that lie within a block."""
        self.packed = task.packs if cut.indices else packs(task.dtype, self.size)
        # The index also tells NaN from an infinity, and padding from the worst real key.
        self.by_index = task.order.stable or not task.order.nnan or cut.values.width < self.size
        # The last stages of the last merge only move the first k among themselves.
        self.skipped = 0 if level.is_ordered(task) else ceil_log2(min(cut.k & -cut.k, self.block))

    def sort_in_partitions(self) -> None:
        nki, cut = self.nki, self.cut
        for first, count in tiles(nki, cut.values.total, "chunk", align=cut.values.count):
            loaded: list[View] = []
            for chunks in filter(None, (cut.values, cut.indices)):
                loaded.append(nki.sbuf("tile", count, self.size, chunks.matrix.dtype))
                if chunks.width < self.size:
                    nki.memset(loaded[-1].columns(chunks.width, self.size - chunks.width), 0)
                nki.dma(loaded[-1].columns(0, chunks.width), chunks.tile(first, count))
            best = [tile.columns(0, cut.k) for tile in self._sorted_blocks(first, *loaded)]
            cut.store(nki, first, *map(Tile.of, self._results(first, best)))

    def sort_in_blocks(self) -> None:
        nki, cut, block = self.nki, self.cut, self.block
        blocks = cut.values.total * self.size // block
        sources = [self._padded(chunks, blocks) for chunks in (cut.values, cut.indices) if chunks]
        ranked = [
            Matrix.scratch(nki, "ranked_values", blocks, block, self.dtype),
            Matrix.scratch(nki, "ranked_indices", blocks, block, i32),
        ]
        is_local = self.size <= block * PARTITIONS and cut.values.total >= nki.team
        for first, records in (self._in_tiles if is_local else self._through_hbm)(sources):
            nki.comment("Turn the sorted records into values and indices, and store the first k.")
            self._store(ranked, first, self._results(first, records))
        nki.publish(*(matrix.data for matrix in ranked))
        for first, count in tiles(nki, cut.values.total, "chunk", align=cut.values.count):
            for chunks, matrix in zip((cut.best_values, cut.best_indices), ranked, strict=True):
                if chunks:
                    best = matrix.data.at(first * self.size, (self.size, count), (1, cut.k))
                    nki.dma(chunks.tile(first, count), best)

    def _in_tiles(self, sources: Sequence[Matrix]) -> Iterator[tuple[Scalar, Records]]:
        """Builds the caller's body for each sorted tile, with its first block."""
        nki, each = self.nki, self.size // self.block
        for chunk, chunks in tiles(nki, self.cut.values.total, "chunk", PARTITIONS // each):
            first = chunk * each
            records = self._first_phases(sources, first, chunks * each)
            with self._later_phases() as phase:
                nki.comment("Merge runs of blocks: between blocks in the transposed tile.")
                with transposed(nki, records) as turned:
                    merge_bitonic(nki, turned, phase - self.within, self.by_index)
                self._finish_phase(records, first, phase)
            yield first, records

    def _through_hbm(self, sources: Sequence[Matrix]) -> Iterator[tuple[Scalar, Records]]:
        """As `_in_tiles`, for chunks that span several tiles."""
        nki, blocks = self.nki, sources[0].rows
        names = ["sort_keys"] if self.packed else ["sort_keys", "sort_indices"]
        stored = [Matrix.scratch(nki, name, blocks, self.block, f32) for name in names]
        for first, count in tiles(nki, blocks, "block"):
            self._store(stored, first, self._first_phases(sources, first, count))
        nki.publish(*(matrix.data for matrix in stored))
        with self._later_phases() as phase:
            nki.comment("Merge runs of blocks: between blocks in passes through HBM.")
            with nki.loop(self.within, phase, name="stage") as stage:
                self._exchange_blocks(stored, 1 << (phase - stage - 1))
            for first, count in tiles(nki, blocks, "block"):
                self._finish_phase(records := self._load(stored, first, count), first, phase)
                self._store(stored, first, records)
            nki.publish(*(matrix.data for matrix in stored))
        for first, count in tiles(nki, blocks, "block"):
            yield first, self._load(stored, first, count)

    def _first_phases(self, sources: Sequence[Matrix], first: Scalar, count: int) -> Records:
        records = self._sorted_blocks(first, *self._load(sources, first, count))
        self._turn_blocks(records, first, 2 * self.block)
        return records

    def _later_phases(self) -> AbstractContextManager[Scalar]:
        """Phase n makes sorted runs of 2^n keys."""
        return self.nki.loop(self.within + 1, ceil_log2(self.size) + 1, name="phase")

    def _finish_phase(self, records: Records, first: Scalar, phase: Scalar) -> None:
        self.nki.comment("The stages within each block.")
        self._merge(records, self.within, phase)
        self._turn_blocks(records, first, 1 << phase, 2 << phase)

    def _load(self, matrices: Sequence[Matrix], first: Scalar, count: int) -> Records:
        pairs = zip(_WORDS, matrices, strict=False)
        return [self.nki.load(name, x.block(first, count), x.dtype) for name, x in pairs]

    def _store(self, matrices: Sequence[Matrix], first: Scalar, records: Records) -> None:
        for matrix, tile in zip(matrices, records, strict=True):
            self.nki.dma(matrix.block(first, tile.partitions), tile)

    def _padded(self, chunks: Chunks, blocks: int) -> Matrix:
        """The chunks as blocks. A chunk's own start serves as filler, whose keys are replaced."""
        nki, matrix = self.nki, chunks.matrix
        if chunks.width < self.size or matrix.pitch != chunks.count * self.size:
            nki.comment(f"Fill each chunk up to {self.size} with its own start.")
            matrix = Matrix.scratch(nki, "padded", chunks.total, self.size, matrix.dtype)
            for first, count in tiles(nki, chunks.total, "chunk", align=chunks.count):
                for start, width in ((0, chunks.width), (chunks.width, self.size - chunks.width)):
                    if width:
                        source = chunks.tile(first, count, (1, width))
                        nki.dma(matrix.block(first, count, start, width), source)
            nki.publish(matrix.data)
        return Matrix(matrix.data, blocks, self.block, self.block, matrix.dtype)

    def _records(self, first: Scalar, x: View, known: View | None) -> Records:
        nki, width = self.nki, self.cut.values.width
        nki.comment(legend(self.order, self.packed))
        positions = nki.like(x, "positions", i32)
        nki.iota(positions, [(1, self.block)], first * self.block, per_partition=self.block)
        nki.tensor_scalar(positions, positions, (Alu.BITWISE_AND, self.size - 1))
        records = encode(nki, x, known or positions, self.order, self.packed)
        if width < self.size:
            nki.comment("What lies beyond the chunk becomes padding, which loses to all else.")
            beyond = flags(nki, "beyond", positions, Alu.GREATER_EQUAL, width)
            for tile, padding in zip(records, PADDING, strict=False):
                nki.fill_where(tile, padding, beyond)
        return records

    def _results(self, first: Scalar, records: Records) -> tuple[View, View]:
        nki, chunks = self.nki, self.cut.values
        values, indices = decode(nki, records, self.order, self.dtype)
        if chunks.count > 1 and not self.cut.indices:
            starts = chunks.starts(nki, first, indices.partitions, self.size // self.block)
            nki.tensor_scalar(indices, indices, (Alu.ADD, starts))
        return values, indices

    def _sorted_blocks(self, first: Scalar, x: View, known: View | None = None) -> Records:
        """Sorts each block; if a chunk has several, the odd ones ascend."""
        nki, block, records = self.nki, self.block, self._records(first, x, known)
        nki.comment("Sort each partition's block. A run that must ascend is negated meanwhile.")

        def turn_odd_runs(run: Scalar) -> None:
            for tile in self._compared(records):
                odd = halves(tile, run)[1]
                nki.tensor_scalar(odd, odd, (Alu.MULTIPLY, -1))

        with nki.loop(1, self.within, name="phase") as phase:
            turn_odd_runs(1 << phase)
            self._merge(records, phase)
            turn_odd_runs(1 << phase)
        self._turn_blocks(records, first, block)
        nki.comment("The last merge within a block.")
        self._merge(records, self.within, self.within)
        self._turn_blocks(records, first, block)
        return records

    def _turn_blocks(self, records: Records, first: Scalar, *runs: Scalar) -> None:
        """Negates the blocks in odd runs of keys, once for each given length of run."""
        nki = self.nki
        for run in runs if self.size > self.block else ():
            nki.comment("Negate the blocks whose run ascends, or undo that.")
            odd = nki.like(records[0], "odd", i32, 1)
            nki.iota(odd, [(0, 1)], first, per_partition=1)
            nki.tensor_scalar(odd, odd, (Alu.BITWISE_AND, run % self.size // self.block))
            sign = nki.map("sign", odd, (Alu.MINIMUM, 1), (Alu.MULTIPLY, -2), dtype=f32)
            nki.tensor_scalar(sign, sign, (Alu.ADD, 1))
            for tile in self._compared(records):
                nki.tensor_scalar(tile, tile, (Alu.MULTIPLY, sign))

    def _compared(self, records: Records) -> Records:
        return records if self.by_index else records[:1]

    def _exchange_blocks(self, stored: Sequence[Matrix], distance: Scalar) -> None:
        """One stage, between blocks that lie `distance` apart."""
        nki, block, pairs = self.nki, self.block, self.size // self.block // 2
        for first, count in tiles(nki, stored[0].rows // 2, "pair", align=pairs):
            adjacent = named("adjacent", minimum(named("distance", distance), count))
            runs = named("run", 2 * distance * block), named("runs", count // adjacent)
            levels, low = (
                (runs, (block, adjacent), (1, block)),
                first + first // distance * distance,
            )
            places = [
                replace(matrix.data.at(at * block, *levels, shape=(count, block)), part=part)
                for part, at in (("low", low), ("high", low + distance))
                for matrix in stored
            ]
            names = (f"{part}_{x}" for part in ("low", "high") for x in _WORDS[: len(stored)])
            loaded = [*map(nki.load, names, places)]
            exchange(nki, loaded[: len(stored)], loaded[len(stored) :], self.by_index)
            for place, tile in zip(places, loaded, strict=True):
                nki.dma(place, tile)
        nki.publish(*(matrix.data for matrix in stored))

    def _merge(self, records: Records, stages: Scalar, phase: Scalar = 0) -> None:
        """The last `stages` stages of a phase."""
        skipped = select(equal(phase, ceil_log2(self.size)), self.skipped, 0)
        merge_bitonic(self.nki, records, stages, self.by_index, skipped)

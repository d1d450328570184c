"""The `network` level: a bitonic sort of whole chunks, for any width, k and order.

Each chunk is padded to a power of two and cut into blocks, one for each partition. A partition runs
the stages within a block; each stage between blocks is a pass through HBM. Every stage puts the
larger key first: a run that has to ascend holds its keys' complements meanwhile.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute

from ....dialects.nisa.tensors import Alu, ui16, ui32
from ...builder import Scalar, equal, minimum, select
from ...chunks import ceil_log2, next_power_of_two
from ..builder.kernel import NkiBuilder, View
from ..builder.tiling import Chunks, Matrix, tiles
from ..keys import ALL, PADDING, decode, encode, pack, packs, unpack
from .exchange import Records, exchange, merge_bitonic
from .levels import Cut
from .order import Order


def network_size(width: int) -> int:
    return max(2, next_power_of_two(width))


def skipped_stages(k: int, block: int, ordered: bool) -> int:
    """The last stages of the last merge only move the first k among themselves."""
    return 0 if ordered else ceil_log2(min(k & -k, block))


def build_network(nki: NkiBuilder, cut: Cut, order: Order, block: int, ordered: bool) -> None:
    size = network_size(cut.values.width)
    network = _Network(nki, cut, order, size, block, skipped_stages(cut.k, block, ordered))
    if size == block:
        network.sort_on_chip()
    else:
        network.sort_through_hbm()


@dataclass(frozen=True)
class _Network:
    nki: NkiBuilder
    cut: Cut
    order: Order
    size: int
    """The padded width of a chunk."""
    block: int
    skipped: int

    @cached_property
    def _dtype(self) -> Attribute:
        return self.cut.values.matrix.data.dtype

    @cached_property
    def _packed(self) -> bool:
        return packs(self._dtype, self.size, self.cut.indices is not None)

    def sort_on_chip(self) -> None:
        nki, cut = self.nki, self.cut
        for first, count in tiles(nki, cut.values.total, "chunk", align=cut.values.count):
            loaded: list[View] = []
            for chunks in filter(None, (cut.values, cut.indices)):
                loaded.append(nki.sbuf("tile", count, self.size, chunks.matrix.data.dtype))
                if chunks.width < self.size:
                    nki.memset(loaded[-1].columns(chunks.width, self.size - chunks.width), 0)
                nki.dma(loaded[-1].columns(0, chunks.width), chunks.tile(first, count))
            best = [tile.columns(0, cut.k) for tile in self._sorted_blocks(first, *loaded)]
            results = self._results(first, best)
            for chunks, tile in zip((cut.best_values, cut.best_indices), results, strict=True):
                nki.dma(chunks.tile(first, count), tile)

    def sort_through_hbm(self) -> None:
        nki, cut, block = self.nki, self.cut, self.block
        blocks = cut.values.total * self.size // block
        names = ["sort_keys"] if self._packed else ["sort_keys", "sort_indices"]
        stored = [Matrix.scratch(nki, name, blocks, block, ui32) for name in names]

        def load(matrices: Sequence[Matrix], first: Scalar, count: int) -> Records:
            return [nki.load("tile", matrix.block(first, count)) for matrix in matrices]

        def store(matrices: Sequence[Matrix], first: Scalar, records: Records) -> None:
            for matrix, tile in zip(matrices, records, strict=True):
                nki.dma(matrix.block(first, tile.partitions), tile)

        sources = [self._padded(chunks, blocks) for chunks in (cut.values, cut.indices) if chunks]
        for first, count in tiles(nki, blocks, "block"):
            records = self._sorted_blocks(first, *load(sources, first, count))
            self._turn_blocks(records, first, 2 * block)
            store(stored, first, records)
        nki.publish(*(matrix.data for matrix in stored))

        within, last = ceil_log2(block), ceil_log2(self.size)
        with nki.loop(within + 1, last + 1, name="phase") as phase:
            with nki.loop(within, phase, name="stage") as stage:
                self._exchange_blocks(stored, 1 << (phase - stage - 1))
            for first, count in tiles(nki, blocks, "block"):
                records = load(stored, first, count)
                self._merge(records, within, phase)
                self._turn_blocks(records, first, (1 << phase), 2 << phase)
                store(stored, first, records)
            nki.publish(*(matrix.data for matrix in stored))

        ranked = [
            Matrix.scratch(nki, "ranked_values", blocks, block, self._dtype),
            Matrix.scratch(nki, "ranked_indices", blocks, block, i32),
        ]
        for first, count in tiles(nki, blocks, "block"):
            store(ranked, first, self._results(first, load(stored, first, count)))
        nki.publish(*(matrix.data for matrix in ranked))
        for first, count in tiles(nki, cut.values.total, "chunk", align=cut.values.count):
            for chunks, matrix in zip((cut.best_values, cut.best_indices), ranked, strict=True):
                best = matrix.data.at(first * self.size, (self.size, count), (1, cut.k))
                nki.dma(chunks.tile(first, count), best)

    def _padded(self, chunks: Chunks, blocks: int) -> Matrix:
        """The chunks as blocks. A chunk's own start serves as filler, whose keys are replaced."""
        nki, data = self.nki, chunks.matrix.data
        if chunks.matrix.width != chunks.count * self.size:
            padded = Matrix.scratch(nki, "padded", chunks.total, self.size, data.dtype)
            for first, count in tiles(nki, chunks.total, "chunk", align=chunks.count):
                for start, width in ((0, chunks.width), (chunks.width, self.size - chunks.width)):
                    if width:
                        source = chunks.tile(first, count, (1, width))
                        nki.dma(padded.block(first, count, start, width), source)
            nki.publish(data := padded.data)
        return Matrix(data, blocks, self.block)

    def _records(self, first: Scalar, x: View, known: View | None) -> Records:
        nki, width = self.nki, self.cut.values.width
        keys, positions = encode(nki, x, self.order), nki.like(x, "positions", ui32)
        nki.iota(positions, [(1, self.block)], first * self.block, per_partition=self.block)
        nki.tensor_scalar(positions, positions, (Alu.BITWISE_AND, self.size - 1))
        if self._packed:
            pack(nki, keys, positions, self.size)
        if width < self.size:
            beyond = nki.map("beyond", positions, (Alu.GREATER_EQUAL, width), dtype=ui16)
            nki.fill_where(keys, PADDING, beyond)
        return [keys] if self._packed else [keys, known.view(ui32) if known else positions]

    def _results(self, first: Scalar, records: Records) -> tuple[View, View]:
        nki, chunks, indices = self.nki, self.cut.values, records[-1]
        if self._packed:
            indices = unpack(nki, indices, self.size)
        if chunks.count > 1 and not self.cut.indices:
            starts = chunks.starts(nki, first, indices.partitions, self.size // self.block)
            nki.tensor_scalar(indices, indices, (Alu.ADD, starts))
        return decode(nki, records[0], self.order, self._dtype), indices.view(i32)

    def _sorted_blocks(self, first: Scalar, x: View, known: View | None = None) -> Records:
        """Sorts each block; if a chunk has several, the odd ones ascend."""
        nki, block, records = self.nki, self.block, self._records(first, x, known)
        within = ceil_log2(block)

        def turn_odd_runs(run: Scalar) -> None:
            for tile in self._compared(records):
                odd = tile.levels(
                    (2 * run, block // 2 // run), (1, run), skip=run, width=block // 2
                )
                nki.tensor_scalar(odd, odd, (Alu.BITWISE_XOR, ALL))

        with nki.loop(1, within, name="phase") as phase:
            turn_odd_runs(1 << phase)
            self._merge(records, phase)
            turn_odd_runs(1 << phase)
        self._turn_blocks(records, first, block)
        self._merge(records, within, within)
        self._turn_blocks(records, first, block)
        return records

    def _turn_blocks(self, records: Records, first: Scalar, *runs: Scalar) -> None:
        """Complements the blocks in odd runs of keys, once for each given length of run."""
        nki = self.nki
        for run in runs if self.size > self.block else ():
            odd = nki.like(records[0], "odd", width=1)
            nki.iota(odd, [(0, 1)], first, per_partition=1)
            nki.tensor_scalar(odd, odd, (Alu.BITWISE_AND, run % self.size // self.block))
            mask = nki.map("mask", odd, (Alu.GREATER, 0), (Alu.MULTIPLY, -1), dtype=i32)
            for tile in self._compared(records):
                nki.tensor_scalar(tile, tile, (Alu.BITWISE_XOR, mask.view(ui32)))

    def _compared(self, records: Records) -> Records:
        return records if self.order.stable else records[:1]

    def _exchange_blocks(self, stored: Sequence[Matrix], distance: Scalar) -> None:
        """One stage, between blocks that lie `distance` apart."""
        nki, block, pairs = self.nki, self.block, self.size // self.block // 2
        for first, count in tiles(nki, stored[0].rows // 2, "pair", align=pairs):
            adjacent = minimum(distance, count)
            levels = ((2 * distance * block, count // adjacent), (block, adjacent), (1, block))
            low = first + first // distance * distance
            places = [
                matrix.data.at(at * block, *levels, shape=(count, block))
                for at in (low, low + distance)
                for matrix in stored
            ]
            loaded = [nki.load("tile", place) for place in places]
            exchange(nki, loaded[: len(stored)], loaded[len(stored) :], self.order.stable)
            for place, tile in zip(places, loaded, strict=True):
                nki.dma(place, tile)
        nki.publish(*(matrix.data for matrix in stored))

    def _merge(self, records: Records, stages: Scalar, phase: Scalar = 0) -> None:
        """The last `stages` stages of a phase."""
        skipped = select(equal(phase, ceil_log2(self.size)), self.skipped, 0)
        merge_bitonic(self.nki, records, stages, self.order.stable, skipped)

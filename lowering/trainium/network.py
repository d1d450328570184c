"""The `network` level: a bitonic sort of whole chunks, for any width, k and order.

Values become unsigned keys, which GpSimd compares exactly, and travel with their indices. Each
chunk is padded to a power of two with the key 0, below every real one, and lies in HBM as blocks.
A partition runs the stages within a block; each stage between blocks is a pass of its own.
"""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import f32, i32

from ...dialects.nisa.tensors import Alu, ui16, ui32
from ..builder import Scalar, minimum
from ..chunks import next_power_of_two
from .kernel import Kernel, View
from .levels import Cut
from .order import Order
from .scan import is_nan
from .tiling import Chunks, Matrix, tiles

SIGN, ALL = 0x8000_0000, 0xFFFF_FFFF
NAN_ABOVE, NAN_BELOW = 0xFFC0_0000, 0x003F_FFFF
"""The keys of a positive and a negative NaN, which lie beyond the infinities'."""


class Records(NamedTuple):
    keys: View
    indices: View


def build_network(nki: Kernel, cut: Cut, order: Order, block: int, ordered: bool) -> None:
    chunks, size = cut.values, max(2, next_power_of_two(cut.values.width))
    blocks = chunks.total * size // block
    keys = Matrix.scratch(nki, "sort_keys", blocks, block, ui32)
    indices = Matrix.scratch(nki, "sort_indices", blocks, block, ui32)
    values = Matrix.scratch(nki, "sorted_values", blocks, block, chunks.matrix.data.dtype)
    network = _Network(nki, order, size, block, keys, indices)

    network.sort_blocks(cut)
    if size > block:
        with nki.loop(_log2(block) + 1, _log2(size) + 1, name="phase") as phase:
            with nki.loop(_log2(block), phase, name="stage") as stage:
                network.exchange_blocks(1 << phase, 1 << (phase - stage - 1))
            network.merge_blocks(1 << phase)
    network.decode(values)

    for first, count in tiles(nki, chunks.total, "chunk", align=chunks.count):
        for best, data in (
            (cut.best_values, values.data),
            (cut.best_indices, indices.data.view(i32)),
        ):
            nki.dma(best.tile(first, count), data.at(first * size, (size, count), (1, cut.k)))


def _log2(power: int) -> int:
    return power.bit_length() - 1


@dataclass(frozen=True)
class _Network:
    nki: Kernel
    order: Order
    size: int
    """The padded width of a chunk."""
    block: int
    keys: Matrix
    indices: Matrix

    def sort_blocks(self, cut: Cut) -> None:
        nki, chunks = self.nki, cut.values
        values, known = self._padded(chunks), cut.indices and self._padded(cut.indices)
        for first, count in tiles(nki, self.keys.rows, "block"):
            x = nki.sbuf("x", count, self.block, values.data.dtype)
            nki.dma(x, values.block(first, count))
            keys, indices = self._encode(x), nki.like(x, "indices", ui32)
            nki.iota(indices, [(1, self.block)], first * self.block, per_partition=self.block)
            nki.tensor_scalar(indices, indices, (Alu.BITWISE_AND, self.size - 1))
            if chunks.width < self.size:
                real = nki.like(keys, "real")
                nki.tensor_scalar(real, indices, (Alu.LESS, chunks.width))
                nki.tensor_tensor(keys, keys, Alu.MULTIPLY, real)
            if known:
                nki.dma(indices.view(i32), known.block(first, count))
            elif chunks.count > 1:
                starts = chunks.starts(nki, first, count, self.size // self.block)
                nki.tensor_scalar(indices, indices, (Alu.ADD, starts))
            with nki.loop(1, _log2(self.block) + 1, name="phase") as phase:
                self._merge(Records(keys, indices), first, 1 << phase, phase)
            self._store(Records(keys, indices), first, count)
        self._publish()

    def exchange_blocks(self, run: Scalar, distance: Scalar) -> None:
        """One stage of the merge of runs of `run` keys, between blocks `distance` apart."""
        nki, block, pairs = self.nki, self.block, self.size // self.block // 2
        for first, count in tiles(nki, self.keys.rows // 2, "pair", align=pairs):
            adjacent = minimum(distance, count)
            levels = ((2 * distance * block, count // adjacent), (block, adjacent), (1, block))
            low = first + first // distance * distance
            stored = [
                Records(*(m.data.at(at * block, *levels, shape=(count, block)) for m in self._all))
                for at in (low, low + distance)
            ]
            first_half, second_half = (self._load(records) for records in stored)
            self._exchange(first_half, second_half, self._ascending(first, count, block, run))
            for records, loaded in zip(stored, (first_half, second_half), strict=True):
                for destination, tile in zip(records, loaded, strict=True):
                    nki.dma(destination, tile)
        self._publish()

    def merge_blocks(self, run: Scalar) -> None:
        """The stages that are left of the merge of runs of `run` keys: those within a block."""
        for first, count in tiles(self.nki, self.keys.rows, "block"):
            records = self._load(Records(*(m.block(first, count) for m in self._all)))
            self._merge(records, first, run, _log2(self.block))
            self._store(records, first, count)
        self._publish()

    def decode(self, values: Matrix) -> None:
        nki = self.nki
        for first, count in tiles(nki, self.keys.rows, "block"):
            keys = nki.sbuf("keys", count, self.block, ui32)
            nki.dma(keys, self.keys.block(first, count))
            positive = nki.like(keys, "positive")
            nki.tensor_scalar(positive, keys, (Alu.BITWISE_AND, SIGN))
            signed = self._flip(keys, ALL, SIGN, positive).view(f32)
            x = nki.like(keys, "x", values.data.dtype)
            nki.tensor_scalar(x, signed, (Alu.MULTIPLY, self.order.sign), (Alu.ADD, 0))
            nki.dma(values.block(first, count), x)
        nki.publish(values.data)

    @property
    def _all(self) -> tuple[Matrix, Matrix]:
        return self.keys, self.indices

    def _publish(self) -> None:
        self.nki.publish(self.keys.data, self.indices.data)

    def _padded(self, chunks: Chunks) -> Matrix:
        """The chunks as blocks. A chunk's own start serves as filler, for which keys get 0."""
        nki, data = self.nki, chunks.matrix.data
        if chunks.matrix.width != chunks.count * self.size:
            padded = Matrix.scratch(nki, "padded", chunks.total, self.size, data.dtype)
            for first, count in tiles(nki, chunks.total, "chunk", align=chunks.count):
                for start, width in ((0, chunks.width), (chunks.width, self.size - chunks.width)):
                    if width:
                        source = chunks.tile(first, count, (1, width))
                        nki.dma(padded.block(first, count, start, width), source)
            nki.publish(data := padded.data)
        return Matrix(data, self.keys.rows, self.block)

    def _encode(self, x: View) -> View:
        nki = self.nki
        signed, negative = nki.like(x, "signed", f32), nki.like(x, "negative", ui16)
        # Adding 0 turns −0 into +0, so that the two tie.
        nki.tensor_scalar(signed, x, (Alu.MULTIPLY, self.order.sign), (Alu.ADD, 0))
        nki.tensor_scalar(negative, signed, (Alu.LESS, 0))
        keys = self._flip(signed.view(ui32), SIGN, ALL, negative)
        if not self.order.nnan:
            nki.fill_where(keys, NAN_ABOVE if self.order.nan_first else NAN_BELOW, is_nan(nki, x))
        return keys

    def _flip(self, words: View, bits: int, other_bits: int, where_other: View) -> View:
        nki = self.nki
        flipped, other = nki.like(words, "flipped"), nki.like(words, "other")
        nki.tensor_scalar(flipped, words, (Alu.BITWISE_XOR, bits))
        nki.tensor_scalar(other, words, (Alu.BITWISE_XOR, other_bits))
        nki.copy_where(flipped, other, where_other)
        return flipped

    def _load(self, stored: Records) -> Records:
        nki, count = self.nki, stored.keys.partitions
        loaded = Records(*(nki.sbuf(name, count, self.block, ui32) for name in Records._fields))
        for tile, source in zip(loaded, stored, strict=True):
            nki.dma(tile, source)
        return loaded

    def _store(self, records: Records, first: Scalar, count: int) -> None:
        for matrix, tile in zip(self._all, records, strict=True):
            self.nki.dma(matrix.block(first, count), tile)

    def _ascending(self, first: Scalar, count: int, pairs: int, run: Scalar) -> View:
        """1 for each pair in an odd run, which the next phase needs ascending; else 0."""
        nki = self.nki
        ascending = nki.sbuf("ascending", count, pairs, ui32)
        nki.iota(ascending, [(1, pairs)], first * pairs, per_partition=pairs)
        nki.tensor_scalar(ascending, ascending, (Alu.BITWISE_AND, run % self.size // 2))
        nki.tensor_scalar(ascending, ascending, (Alu.GREATER, 0))
        return ascending

    def _merge(self, records: Records, first: Scalar, run: Scalar, stages: Scalar) -> None:
        nki, pairs = self.nki, self.block // 2
        ascending = self._ascending(first, records.keys.partitions, pairs, run)
        with nki.loop(0, stages, name="stage") as stage:
            distance = 1 << (stages - stage - 1)
            levels = ((2 * distance, pairs // distance), (1, distance))
            first_half, second_half = (
                Records(*(tile.levels(*levels, skip=skip, width=pairs) for tile in records))
                for skip in (0, distance)
            )
            self._exchange(first_half, second_half, ascending)

    def _exchange(self, first: Records, second: Records, ascending: View) -> None:
        """Puts the better of each pair first, or second where `ascending`."""
        nki = self.nki
        swap, held = nki.like(ascending, "swap"), nki.like(ascending, "held")
        if self.order.stable:  # a lower index counts as one more on the key
            nki.tensor_tensor(swap, second.indices, Alu.LESS, first.indices)
            nki.tensor_tensor(swap, swap, Alu.ADD, second.keys)
        nki.tensor_tensor(swap, swap if self.order.stable else second.keys, Alu.GREATER, first.keys)
        nki.tensor_tensor(swap, swap, Alu.BITWISE_XOR, ascending)
        for one, other in zip(first, second, strict=True):
            nki.tensor_copy(held, one)
            nki.copy_where(one, other, swap)
            nki.copy_where(other, held, swap)

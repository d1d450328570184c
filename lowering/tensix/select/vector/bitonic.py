"""Sorts and large k: a bitonic network over blocks in the DST of a hypercube of cores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from xdsl.ir import SSAValue

from .....dialects.sfpu.base import DST_TILES, TILE_VECTORS
from .....dialects.ttkernel.chips import ROUTINE_BYTES, TILE
from ....builder import Scalar, named, unequal
from ....chunks import ceil_div, ceil_log2, next_power_of_two
from ...builder.dry import DryCompute
from ...builder.kernel import Compute, DstPart, KernelBuilder, Mover
from ..estimates import DECODE, WRITE
from ..links import Link
from ..selection import Selection
from .blocks import Block, parity
from .dst import DST_TITLE, Area, run
from .launch import Chunks, Launch
from .records import Records
from .results import Results, wanted
from .sources import Elements, Source
from .strategy import Design, Keys, VectorStrategy
from .units import is_height

_MERGE = "merge with other cores"


def heights(selection: Selection) -> list[int]:
    """The heights of bands worth trying."""
    highest = max(2, next_power_of_two(selection.rows))
    return [x for x in (32, 16, 8, 4, 2, 1) if x <= highest]


class Bitonic(Launch):
    """Each node sorts a block, and each bit of the node's number adds a stage of the network.

    Stages double the length of a run until it holds k records. Each later one keeps the better half
    of two runs. Both partners compute that half, so they can share the writing of the results.
    """

    PEELED: ClassVar = 1

    @staticmethod
    def options(selection: Selection, source: Source) -> Iterator[Keys]:
        """The keys worth trying for a source, beside those that chose it."""
        most = min(selection.chip.cores, next_power_of_two(source.units))
        splits = [1 << n for n in range(most.bit_length())]
        # Unless it fills the chip, a team does better with more cores.
        useful = [x for x in splits if 4 * x * source.bands.count > selection.chip.cores]
        return ({"split": split} for split in useful or splits[-2:])

    @staticmethod
    def of(selection: Selection, source: Source, keys: Keys) -> Bitonic | None:
        """The design with the smallest block that holds k records or the node's share, if any."""
        split, records = keys["split"], Records.narrowest(selection, source.positions)
        if not 1 <= split <= selection.chip.cores or split & (split - 1):
            return None
        tiles = min(ceil_div(selection.k, source.span), ceil_div(source.units, split))
        block = Block(records, source.bands.height, next_power_of_two(tiles))
        if 2 * block.dst_tiles > DST_TILES:
            return None
        design = Bitonic(selection, source, split, block)
        last_unit = min(design.chunks, 2) * block.dst_tiles - records.WORDS
        if last_unit + source.dst_tiles > DST_TILES:
            return None
        if records.WORDS == 2 and block.tiles > 1:
            design.compute(dry := DryCompute(selection.chip))
            if dry.code_bytes > ROUTINE_BYTES:
                return Bitonic(selection, source, split, replace(block, compact=True))
        return design

    def __init__(self, selection: Selection, source: Source, split: int, block: Block) -> None:
        super().__init__(selection, source, split)
        self.block, self.stages = block, ceil_log2(split)
        self.chunks = ceil_div(source.units, block.tiles * split)
        """How many blocks each node takes in."""
        self.all_chunks, self.chunk_units = self.chunks * split, block.tiles
        self.growing = max(ceil_log2(selection.k) - len(block.bits), 0)
        """How many stages double the length of a run."""
        self.link = Link(self.transport.buffer, block.dst_tiles, channels=self.stages)
        self.kept = self.transport.buffer("kept", block.dst_tiles)
        self.results = Results(selection, self.bands, block.tiles, self.bands.height)

    @property
    def writers(self) -> int:
        return min(self.split, self.bands.pieces << self.growing)

    def waiting_cycles(self) -> float:
        layers = sum(1 + min(stage, self.growing) for stage in range(self.stages))
        return layers and layers * self.link.cycles(self.selection.chip)

    def _each_stage(self, b: KernelBuilder) -> Iterator[tuple[Scalar, int, bool]]:
        """Gives a stage's bit, the number of its further layers across cores, and if it halves."""
        yield from ((stage, stage, False) for stage in range(self.growing))
        with b.loop(self.growing, self.stages, name="stage") as stage:
            yield stage, self.growing, True

    def _each_lower_bit(self, b: KernelBuilder, count: int) -> Iterator[Scalar]:
        if count:
            with b.loop(0, count, name="layer") as layer:
                yield named("bit", count - 1 - layer)

    def _each_partner(self, b: KernelBuilder) -> Iterator[tuple[Scalar, Scalar]]:
        """Gives the core across each layer, and the bit in which the two differ."""
        for stage, layers, _ in self._each_stage(b) if self.split > 1 else ():
            yield b.core() ^ (1 << stage), stage
            yield from ((b.core() ^ (1 << bit), bit) for bit in self._each_lower_bit(b, layers))

    def read(self, b: Mover, tensors: Sequence[SSAValue]) -> None:
        with self.each_band(b) as (node, band):
            self.read_share(b, tensors, node, band)
            b.phase(_MERGE)
            for partner, bit in self._each_partner(b):
                self.link.receive(b, partner, bit)

    def compute(self, b: Compute) -> None:
        block, words = self.block, self.block.records.WORDS
        with self.each_band(b) as (node, band), self.selecting(b, node, band) as chunks:
            self._lay_out(b)
            self._stream(b, node, chunks)
            b.phase(_MERGE)
            for stage, layers, halves in self._each_stage(b) if self.split > 1 else ():
                # The better record of two is the lesser one where runs are flipped.
                lesser = parity(node >> (stage + 1), self.stages) if halves else (node >> stage) % 2
                self._exchange(b, node, stage, lesser, unflips=True)
                for bit in self._each_lower_bit(b, layers):
                    self._exchange(b, node, bit, (node >> bit) % 2, unflips=False)
                block.rebuild(b)
            b.phase(DECODE)
            second = 1 if words == 2 else block.tiles
            tiles = dict(zip(wanted(self.selection), (0, second), strict=False))
            block.decode(b, tiles)
            self.results.pack(b, list(tiles.values()), words)

    def _lay_out(self, b: Compute) -> None:
        block, size = self.block, self.block.dst_tiles
        b.describe(block.records.legend)
        b.describe(block.legend)
        b.name_tiles(
            DstPart("block", 0, size, "the block of records that this core keeps"),
            DstPart("other", size, size, "the next block, or the partner's"),
            title=DST_TITLE,
        )

    def _stream(self, b: Compute, node: Scalar, chunks: Chunks) -> None:
        block, flipped = self.block, named("flipped", parity(node, self.stages))
        for first, is_first in self.each_chunk(b, chunks):
            with b.when(is_first):
                self._load_block(b, chunks.source, first, 0, flipped)
                block.sort(b)
            with b.otherwise():
                self._load_block(b, chunks.source, first, block.dst_tiles, 1 - flipped)
                block.absorb_next(b, flipped)

    def _load_block(
        self, b: Compute, source: Source, first: Scalar, base: int, flipped: Scalar
    ) -> None:
        block, records = self.block, self.block.records
        b.comment("Load a block, give each key its position, and sort strips of 32 records.")
        with b.loop(0, block.tiles, name="n") as n:
            unit, tile = named("unit", first + n), named("tile", base + n * records.WORDS)
            source.load(b, unit, tile)
            arguments = source.arguments(records, unit)
            arguments["flipped"] = flipped ^ parity(n, ceil_log2(block.tiles))
            for masks in source.masking(b, records, unit, self.split * self.own_units):
                run(b, block.encoding(source.numbering(records, masks)), tile, **arguments)
            block.sort_strips(b, tile)

    def _exchange(
        self, b: Compute, node: Scalar, bit: Scalar, lesser: Scalar, unflips: bool
    ) -> None:
        """One layer across cores. Both run the same comparators, so they agree about ties."""
        block, link, words = self.block, self.link, self.block.records.WORDS
        b.comment("Trade blocks with the partner, and keep one record of each two.")
        whole = Area(0, words, words).word_tiles(block.tiles * TILE_VECTORS)
        self.transport.store(b, [link.outbox, self.kept], whole, block.dst_tiles)
        b.release()
        b.acquire()
        is_upper = named("is_upper", unequal((node >> bit) % 2, 0))
        sources = (
            b.choose(is_upper, link.inbox, self.kept),
            b.choose(is_upper, self.kept, link.inbox),
        )
        with b.loop(0, block.dst_tiles, words, name="tile") as tile:
            for first, source in zip((0, words), sources, strict=True):
                tiles = Area(first, words, words).word_tiles(TILE_VECTORS)
                self.transport.load(b, source, tiles, 2 * words, tile)
            block.keep(b, tile, words, lesser, unflips)

    def write(self, b: Mover, tensors: dict[str, SSAValue]) -> None:
        with self.each_band(b) as (node, band):
            if self.before:
                self.before.write(b, self.bands.place(band))
            b.phase(_MERGE)
            for partner, bit in self._each_partner(b):
                self.link.send(b, partner, bit)
            b.phase(WRITE)
            first = node % (1 << self.growing) * ((1 << len(self.block.bits)) // TILE)
            self.results.write(
                b,
                tensors,
                band,
                lambda tile, piece: first + self.block.column(tile, piece),
                named("copy", node >> self.growing),
                self.split >> self.growing,
            )


class BitonicStrategy(VectorStrategy):
    """A bitonic network in our own vector code, for sorts and large k.

    A core takes a band of as little as one row, and lays it across all lanes, so that DST holds a
    block of up to 4,096 records. If k records of each row fit in a block, the core streams its
    share past the best block. If not, the whole band has to fit in the blocks of its cores. Cores
    trade blocks along the edges of a hypercube.

    Plan keys: `band`, the rows that a core takes at a time; and `split`, the cores that share them.
    Both are powers of two.
    """

    name: ClassVar = "bitonic"
    ops: ClassVar = ("topk", "sort")
    KEYS: ClassVar = ("band", "split")
    REFUSAL: ClassVar = "needs k records to fit in one DST, or a row in the DST of all cores"

    def options(self, selection: Selection) -> Iterator[Keys]:
        for height in heights(selection):
            for keys in Bitonic.options(selection, Elements(selection, height)):
                yield {"band": height, **keys}

    def design(self, selection: Selection, keys: Keys) -> Design | None:
        if not is_height(keys["band"]):
            return None
        return Bitonic.of(selection, Elements(selection, keys["band"]), keys)

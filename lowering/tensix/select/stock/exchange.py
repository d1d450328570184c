"""A bitonic sort across the L1 of several cores."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

from ....builder import Scalar, equal, named, select
from ....chunks import ceil_div, ceil_log2, next_power_of_two
from ...builder.dry import DryMover
from ...builder.kernel import Buffer, Compute, KernelBuilder, Mover
from ..estimates import STREAM, Teams
from ..links import Link
from .networks import Blocks
from .ports import Input
from .records import Records
from .strategy import Design, GroupKernels, Job, StockStrategy, fits

_MERGE = "merge with other cores"


def _block_tiles(records: Records, split: int) -> int:
    return next_power_of_two(records.selection.tiles()) // split


class Exchange(StockStrategy):
    """A bitonic sort of whole rows, which lie in the L1 of a hypercube of cores.

    For a layer across cores, two cores swap half of their tiles, so that each makes half of the
    comparisons. Tiles are not swapped back: the next swap starts from where they are, and in the
    end core c holds the block whose number is c with its bits reversed.

    Plan keys: `split`, the cores that share a row; `fold`, which is 1; `index_bits` and `ttsim`.
    """

    name: ClassVar = "exchange"
    ops: ClassVar = ("topk", "sort")
    KEY: ClassVar = "split"
    REFUSAL: ClassVar = "needs rows of over 64 elements that fit in the L1 of all cores"

    def legal(self, records: Records) -> Iterable[int]:
        for split in (2 << n for n in range(records.selection.chip.cores.bit_length() - 1)):
            tiles = _block_tiles(records, split)
            if records.fold == 1 and tiles >= 2 and fits(records, 4 * tiles):
                yield split

    def design(self, job: Job, value: int) -> Design:
        return _Kernels(job, value)


@dataclass(frozen=True)
class _Halves:
    """Keeps one half of a block, and puts the other into the outbox."""

    b: Compute
    kept: Buffer
    outbox: Buffer
    tiles: int
    """Of a half."""
    own: Scalar
    """Which half is kept."""

    @contextmanager
    def filling(self) -> Generator[None]:
        pages = self.outbox.pages
        with self.b.producing(self.kept, pages), self.b.producing(self.outbox, pages):
            yield

    def place(self, tile: Scalar) -> tuple[Buffer, Scalar]:
        is_kept = equal(tile // self.tiles, self.own)
        return self.b.choose(is_kept, self.kept, self.outbox), tile % self.tiles


def _dimension(stage: Scalar, swap: Scalar) -> Scalar:
    """The bit in which the partners of a swap differ.

    A swap trades the bit that tells the halves of a block apart for a bit of the node's number.
    Stage s takes the new bit s − 1 first, then the bits that earlier stages have left in reverse
    order, and last bit s − 1 again, where the first swap put the bit of the halves.
    """
    return named("dimension", (swap + stage - 1) % stage)


class _Kernels(GroupKernels):
    def __init__(self, job: Job, split: int) -> None:
        super().__init__(job, split)
        self.tiles, self.stages = _block_tiles(self.records, split), ceil_log2(split)
        self.input = Input(self.records, split * self.tiles)
        self.link = Link(self.records.buffer, self.tiles // 2, channels=self.stages)

    def _each_swap(self, b: KernelBuilder) -> Iterator[Scalar]:
        b.phase(_MERGE)
        for stage in b.turns(1, self.stages + 1, name="stage"):
            with b.loop(0, stage + 1, name="swap") as swap:
                yield _dimension(stage, swap)

    def _first_result(self, node: Scalar) -> Scalar:
        block: Scalar = 0
        for bit in range(self.stages):
            block = block * 2 + (node >> bit) % 2
        return named("first", block * self.tiles)

    def read(self, b: Mover, node: Scalar, tile_row: Scalar) -> None:
        b.phase(STREAM)
        self.input.read(b, self.job.x, tile_row, node * self.tiles, (node + 1) * self.tiles)
        for dimension in self._each_swap(b):
            self.link.receive(b, b.core() ^ (1 << dimension), dimension)

    def compute(self, b: Compute, node: Scalar) -> None:
        blocks, half, link = Blocks(b, self.records, self.tiles), self.tiles // 2, self.link
        kept, remaining = self.records.buffer("kept", 2 * half), max(blocks.layers - 1, 0)

        def bit(position: Scalar) -> Scalar:
            return named("bit", (node >> position) % 2)

        def halves(dimension: Scalar) -> _Halves:
            return _Halves(b, kept, link.outbox, half, bit(dimension))

        b.phase(STREAM)
        blocks.make_bitonic(self.input, node * self.tiles)
        b.phase(_MERGE)
        for stage in b.turns(1, self.stages + 1, name="stage"):
            layers = named("layers", select(equal(stage, 1), blocks.layers, remaining))
            blocks.sort_bitonic(blocks.work, halves(stage - 1), bit(stage - 1), layers)
            direction = named("direction", bit(stage))
            with b.loop(1, stage + 1, name="swap") as swap:
                blocks.join(kept, link.inbox, halves(_dimension(stage, swap)), direction)
            blocks.join(kept, link.inbox, blocks.into(blocks.work), direction)
        blocks.emit_sorted(blocks.work, remaining, self._first_result(node), self.job.output)

    def write(self, b: Mover, node: Scalar, tile_row: Scalar) -> None:
        for dimension in self._each_swap(b):
            self.link.send(b, b.core() ^ (1 << dimension), dimension)
        first = self._first_result(node)
        self.job.output.write(b, self.job.results, tile_row, first, first + self.tiles)

    def estimate(self) -> float:
        """A node waits for each swap, which takes as long as its own sending does."""
        results = self.records.selection.output_tiles
        self.write(writer := DryMover(self.chip), 0, 0)
        return self.dry_run().launch_cycles(
            Teams(self.groups, self.split, self.rounds, writers=ceil_div(results, self.tiles)),
            waiting=writer.phases[_MERGE],
            reads=self.tiles // 2,
            writes=min(results, self.tiles),
        )

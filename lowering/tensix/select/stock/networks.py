"""Bitonic networks over blocks of tiles, on one core.

Each column of a tile is a sequence of its own. The top-k calls work on two tiles in DST. A longer
sequence is a *block* of tiles in a circular buffer, and each layer of its network is one sweep from
buffer to buffer.
"""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from .....dialects.ttkernel.chips import TILE
from ....builder import Scalar, equal, minimum, named
from ....chunks import ceil_log2
from ...builder.kernel import Buffer, Compute
from ...builder.tiles import DESCENDING
from ..estimates import DECODE
from .ports import Input, Output
from .records import SLOTS, Location, Records

Direction = Callable[[Scalar], Scalar]
"""The direction of the run to which a tile belongs."""


class Sink(Protocol):
    """Where a sweep puts a block."""

    def filling(self) -> AbstractContextManager[None]: ...

    def place(self, tile: Scalar) -> Location:
        """The buffer that a tile of the block goes to, and its position there."""
        ...


@dataclass(frozen=True)
class _Whole:
    b: Compute
    buffer: Buffer
    pages: int

    def filling(self) -> AbstractContextManager[None]:
        return self.b.producing(self.buffer, self.pages)

    def place(self, tile: Scalar) -> Location:
        return self.buffer, tile


class Blocks:
    """Networks over blocks of `tiles` tiles. `work` holds two blocks, so it can feed itself."""

    def __init__(self, b: Compute, records: Records, tiles: int) -> None:
        self.b, self.records, self.tiles = b, records, tiles
        self.pages = records.pages(tiles)
        self.work = records.buffer("work", 2 * tiles)
        self.layers = ceil_log2(tiles) - 1
        """How many layers across tiles come before the rebuild that sorts a bitonic block."""

    def into(self, buffer: Buffer) -> Sink:
        return _Whole(self.b, buffer, self.pages)

    def make_bitonic(self, source: Input, first: Scalar) -> None:
        """Puts the input from tile `first` on into `work`, as two oppositely sorted halves."""
        b, work = self.b, self.into(self.work)
        with self._sweep(work, self.tiles // 2) as pair:
            source.load_pair(b, first + 2 * pair)
            self.records.sort(b, min(2, self.tiles // 2) * TILE, pair % 2)
            self._store_pair(work, 2 * pair, 2 * pair + 1)
        for layers in b.turns(1, self.layers, name="stage"):
            self._sort_runs(self.work, work, layers, lambda tile, n=layers: (tile >> (n + 1)) % 2)

    def sort_bitonic(
        self, source: Buffer, target: Sink, direction: Scalar, layers: Scalar | None = None
    ) -> None:
        """Sorts a bitonic block, or one that has only its last `layers` layers to go."""
        layers = self.layers if layers is None else layers
        self._sort_runs(source, target, layers, lambda _: direction)

    def emit_sorted(
        self, source: Buffer, layers: Scalar, first: Scalar, output: Output, always: bool = False
    ) -> None:
        """As `sort_bitonic`, for the block at tile `first` of the result.

        Each pair goes out as soon as it is rebuilt, so that writing overlaps with the next. Unless
        pairs are `always` rebuilt, unsorted results get order only in the pair where they end.
        """
        b, records, selection = self.b, self.records, self.records.selection
        end = named("end", minimum(selection.output_tiles - first, self.tiles))
        if not records.needs_last_phase:
            b.phase(DECODE)
            with b.consuming(source, self.pages), b.loop(0, end, name="tile") as tile:
                output.emit(b, source, tile)
            return
        source = self._last_layers(source, layers, lambda _: DESCENDING)
        done, pages = records.buffer("done", 4), records.pages(2)
        b.phase(DECODE)
        with b.consuming(source, self.pages), b.loop(0, end, 2, name="pair") as low:
            with b.producing(done, pages), b.visit():
                self._load_pair(source, low, low + 1)
                with b.when(always or selection.sorted or (first + low + 2) * TILE > selection.k):
                    records.rebuild(b, 2 * TILE)
                records.store_pair(b, (done, 0), (done, 1))
            with b.consuming(done, pages), b.loop(0, minimum(end - low, 2), name="slot") as slot:
                output.emit(b, done, slot)

    def layer(self, source: Buffer, target: Sink, distance: Scalar, direction: Direction) -> None:
        """Compares the tiles that lie `distance` apart."""
        b = self.b
        with b.consuming(source, self.pages), self._sweep(target, self.tiles // 2) as pair:
            low = named("low", 2 * pair - pair % distance)
            self._load_pair(source, low, low + distance)
            self._compare(target, low, distance, direction(low))

    def join(self, first: Buffer, second: Buffer, target: Sink, direction: Scalar) -> None:
        """Runs the first layer of a block whose halves are in two buffers, in either order."""
        b, half = self.b, self.tiles // 2
        with (
            b.consuming(first, self.pages // 2),
            b.consuming(second, self.pages // 2),
            self._sweep(target, half) as tile,
        ):
            self.records.load(b, first, tile, 0)
            self.records.load(b, second, tile, 1)
            self._compare(target, tile, half, direction)

    def _compare(self, target: Sink, low: Scalar, distance: Scalar, direction: Scalar) -> None:
        """Puts the two tiles in DST in order, as tiles `low` and `low + distance` of `target`."""
        self.records.merge(self.b)
        # The merge's direction is a template argument, so ascending swaps the destinations.
        swap = named("swap", direction * distance)
        self._store_pair(target, low + swap, low + distance - swap)

    def keep_best(self, first: Buffer, second: Buffer, target: Buffer) -> None:
        """Gives the better half of two opposite sorted blocks, in bitonic order."""
        b, records = self.b, self.records
        with (
            b.consuming(first, self.pages),
            b.consuming(second, self.pages),
            self._sweep(self.into(target), self.tiles) as tile,
        ):
            records.load(b, first, tile, 0)
            records.load(b, second, tile, 1)
            records.merge(b)
            records.store(b, target, tile)

    def convert(self, source: Buffer, records: Records, change: Callable[[], None]) -> None:
        """Moves a block of other records into `work`, with a `change` to each pair in DST."""
        b, work = self.b, self.into(self.work)
        with (
            b.consuming(source, records.pages(self.tiles)),
            self._sweep(work, self.tiles // 2) as pair,
        ):
            for slot in SLOTS:
                records.load(b, source, 2 * pair + slot, slot)
            change()
            self._store_pair(work, 2 * pair, 2 * pair + 1)

    def transpose(
        self, source: Buffer, target: Buffer, change: Callable[[], None] = lambda: None
    ) -> None:
        """Transposes each tile of a block, and then makes a `change` to each pair in DST."""
        sink = self.into(target)
        with self.b.consuming(source, self.pages), self._sweep(sink, self.tiles // 2) as pair:
            for slot in SLOTS:
                self.records.load(self.b, source, 2 * pair + slot, slot, transposed=True)
            change()
            self._store_pair(sink, 2 * pair, 2 * pair + 1)

    def duplicate(self, source: Buffer) -> None:
        """Copies a block into `work`, and leaves it in `source` as well."""
        self.b.wait_front(source, self.pages)
        with self._sweep(work := self.into(self.work), self.tiles // 2) as pair:
            self._load_pair(source, 2 * pair, 2 * pair + 1)
            self._store_pair(work, 2 * pair, 2 * pair + 1)

    @contextmanager
    def _sweep(self, target: Sink, visits: int) -> Generator[Scalar]:
        with target.filling(), self.b.loop(0, visits, name="step") as step, self.b.visit():
            yield step

    def _store_pair(self, target: Sink, first: Scalar, second: Scalar) -> None:
        self.records.store_pair(self.b, target.place(first), target.place(second))

    def _load_pair(self, source: Buffer, first: Scalar, second: Scalar) -> None:
        self.records.load(self.b, source, first, 0)
        self.records.load(self.b, source, second, 1)

    def _last_layers(self, source: Buffer, layers: Scalar, direction: Direction) -> Buffer:
        """Compares tiles at the distances `1 << layers`, …, 2, and tells where the block is."""
        b, work = self.b, self.work
        with b.loop(0, layers, name="layer") as layer:
            distance = named("distance", 1 << (layers - layer))
            origin = b.choose(equal(layer, 0), source, work)
            self.layer(origin, self.into(work), distance, direction)
        return b.choose(equal(layers, 0), source, work)

    def _sort_runs(
        self, source: Buffer, target: Sink, layers: Scalar, direction: Direction
    ) -> None:
        source = self._last_layers(source, layers, direction)
        with self.b.consuming(source, self.pages), self._sweep(target, self.tiles // 2) as pair:
            self._load_pair(source, 2 * pair, 2 * pair + 1)
            self.records.rebuild(self.b, 2 * TILE, direction(2 * pair))
            self._store_pair(target, 2 * pair, 2 * pair + 1)

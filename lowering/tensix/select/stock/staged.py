"""A bitonic network of any size, in passes over records in DRAM."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar

from .....dialects.ttkernel import Setting
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, equal, named, select
from ....chunks import ceil_div, ceil_log2, next_power_of_two, round_up
from ...builder.kernel import Buffer, Compute, KernelBuilder, Mover, Parameter, Program
from ...builder.tiles import build_program, write_shifted
from ..estimates import STREAM, WRITE, Round, Teams
from .networks import Blocks
from .ports import Input, Lanes, alloc_words
from .records import Records
from .strategy import Design, Job, StockStrategy, fits

_ITEMS, _RUN, _STRIDE, _LAYERS = map(Parameter, ("items", "run", "stride", "layers"))
_RUNS, _SHIFT = Parameter("runs"), Parameter("shift")

_MOST_PASSES = 45
"""Each launch lengthens the IR, so beyond this only the largest block is offered."""

_NEAREST_LANES = 4
"""The least distance at which `topk_merge` compares."""


@dataclass(frozen=True)
class _Kernels:
    """What one kind of pass runs."""

    name: str
    read: Callable[[Mover], None]
    compute: Callable[[Compute], None]
    write: Callable[[Mover], None]
    settings: dict[str, Setting]


@dataclass(frozen=True)
class _Pass:
    """One launch."""

    kind: Callable[[_Passes], _Kernels]
    items: int
    """How many blocks a row has; for the kinds that only move them, pages."""
    parameters: dict[str, int] = field(default_factory=dict[str, int])


def _padded_tiles(records: Records, block: int) -> int:
    """Whole runs, or less than one as a power of two. Lanes are unfolded from two runs."""
    tiles = records.selection.tiles(records.fold)
    padded = min(round_up(tiles, records.run_tiles), next_power_of_two(tiles))
    return max(padded, 2 * block)


def _lane_columns(records: Records) -> int:
    """How wide a lane is once the narrowest have been unfolded."""
    return max(TILE // records.fold, _NEAREST_LANES)


def _schedule(records: Records, block: int) -> Iterator[_Pass]:
    """Between stages, each lane is `tiles` tiles in runs of `run`, of alternating directions."""
    tiles, run, columns = _padded_tiles(records, block), block, TILE // records.fold
    yield _Pass(_Passes.start, tiles // block)
    while True:
        if columns < _NEAREST_LANES and tiles == 2 * run:
            row = FACE * records.words.FORMAT.element_bytes
            yield _Pass(_Passes.unfold, records.pages(tiles), {"shift": columns * row})
            yield _Pass(_Passes.turn_back, records.pages(tiles))
            tiles, columns = 2 * tiles, 2 * columns
        if run < records.run_tiles:
            run *= 2
        else:
            runs = tiles // run
            tiles = ceil_div(runs, 2) * run
            yield _Pass(_Passes.halve, tiles // block, {"run": run, "runs": runs})
        if tiles == run:
            break
        yield from _stage(tiles, run, block)
    for layers in range(crossings := ceil_log2(TILE // columns)):
        yield _Pass(_Passes.cross, tiles // block, {"layers": layers})
        yield from _stage(tiles, run, block)
    if crossings:
        yield _Pass(_Passes.cross, tiles // block, {"layers": crossings})
    if records.needs_last_phase:
        yield from _strides(tiles, run, block)
    yield _Pass(
        _Passes.finish, ceil_div(min(records.selection.output_tiles, run), block), {"run": run}
    )


def _stage(tiles: int, run: int, block: int) -> Iterator[_Pass]:
    """Sorts bitonic runs."""
    yield from _strides(tiles, run, block)
    yield _Pass(_Passes.sort, tiles // block, {"run": run})


def _strides(tiles: int, run: int, block: int) -> Iterator[_Pass]:
    stride = run // block
    while stride > 1:
        layers = min(ceil_log2(block), ceil_log2(stride))
        yield _Pass(
            _Passes.stride, tiles // block, {"run": run, "stride": stride, "layers": layers}
        )
        stride >>= layers


class Staged(StockStrategy):
    """A bitonic network over records in DRAM, for rows and `k` of any size.

    Each launch is one pass: a core gathers a block of tiles, runs as many layers as lie within it,
    and writes it back. Once runs hold `k` records, each stage keeps only the better half of each
    two. Folded lanes are sorted on their own first, and then merged in transposed tiles.

    Plan keys: `block`, the tiles that a core holds at once; `fold`, `index_bits` and `ttsim`.
    """

    name: ClassVar = "staged"
    ops: ClassVar = ("topk", "sort")
    KEY: ClassVar = "block"
    REFUSAL: ClassVar = "needs a k of over 32 and rows of over 64 elements"

    def legal(self, records: Records) -> Iterable[int]:
        longest = min(records.run_tiles, ceil_div(records.selection.tiles(records.fold), 2))
        blocks = [2 << n for n in range(ceil_log2(longest)) if fits(records, 6 * (2 << n))]
        short = [x for x in blocks[:-1] if len(list(_schedule(records, x))) <= _MOST_PASSES]
        return [*short, *blocks[-1:]]

    def design(self, job: Job, value: int) -> Design:
        return _Passes(job, value)


_Tiles = Callable[[KernelBuilder, Scalar, Scalar], Scalar]
"""Gives the tile of a row that is tile `n` of a block, from the block and `n`."""


class _Passes(Design):
    """The kernels of each kind of pass. All of them work in place, on one tensor of records."""

    def __init__(self, job: Job, block: int) -> None:
        self.job, self.block = job, block
        self.records = records = job.output.records
        self.schedule = schedule = list(_schedule(records, block))
        appended = (2 * each.items for each in schedule if each.kind is _Passes.unfold)
        self.lane_tiles = schedule[-1].parameters["run"]
        self.spans_lanes = self.lane_tiles < records.selection.output_tiles
        self.row_pages = max([records.pages(schedule[0].items * block), *appended])
        pages = records.selection.tile_rows * self.row_pages
        self.tensor = alloc_words(job.host, "records", records.words, pages // records.words.PAGES)
        self.loaded, self.stored = (records.buffer(x, 2 * block) for x in ("loaded", "stored"))

    def _teams(self, each: _Pass) -> Teams:
        """Each core works alone."""
        selection = self.records.selection
        tasks, cores = selection.tile_rows * each.items, selection.chip.cores
        return Teams(min(tasks, cores), 1, ceil_div(tasks, cores))

    def build(self, name: str) -> None:
        programs = dict[object, Program]()
        for each in self.schedule:
            if each.kind not in programs:
                x = each.kind(self)
                kernels = x.read, x.compute, x.write
                programs[each.kind] = build_program(self.job.host, x.name, *kernels, **x.settings)
            programs[each.kind].launch(self._teams(each).count, items=each.items, **each.parameters)

    def estimate(self) -> float:
        """Of a pass's parameters, only `layers` changes the work that an item takes."""
        rounds, cycles = dict[object, Round](), 0.0
        for each in self.schedule:
            teams, key = self._teams(each), (each.kind, each.parameters.get("layers"))
            if key not in rounds:
                x, parameters = each.kind(self), {"items": each.items, **each.parameters}
                whole = bool(x.settings.get("dst_full_sync_en"))
                rounds[key] = Round.of(
                    self.records.selection.chip,
                    teams.rounds,
                    x.read,
                    x.compute,
                    x.write,
                    whole,
                    parameters,
                )
            cycles += rounds[key].launch_cycles(
                teams,
                reads=self.block // 2 if each.kind is _Passes.start else 1,
                writes=self.block if each.kind is _Passes.finish else 1,
            )
        return cycles

    @contextmanager
    def _each_item(self, b: KernelBuilder, phase: str = STREAM) -> Generator[tuple[Scalar, Scalar]]:
        """Gives a row of tiles, and an item of it."""
        b.phase(phase)
        items, rows = b[_ITEMS], self.records.selection.tile_rows
        with b.loop(b.core(), rows * items, b.chip.cores, name="task") as task:
            yield (
                (named("tile_row", task // items), named("item", task % items))
                if rows > 1
                else (0, task)
            )

    @contextmanager
    def _each_page(
        self, b: Mover, tile_row: Scalar, item: Scalar, tiles: _Tiles, address: Scalar
    ) -> Generator[tuple[Scalar, Scalar]]:
        """Gives each page of a block: its number in the tensor, and its address in L1."""
        pages, size = self.records.pages(1), self.loaded.page_bytes
        with b.loop(0, self.block, name="n") as n, b.loop(0, pages, name="part") as part:
            page = tile_row * self.row_pages + tiles(b, item, n) * pages + part
            yield named("page", page), address + (n * pages + part) * size

    def _reader(self, *sources: tuple[Buffer, _Tiles]) -> Callable[[Mover], None]:
        def read(b: Mover) -> None:
            with self._each_item(b) as (tile_row, item):
                for buffer, tiles in sources:
                    with (
                        b.filling(buffer, self.records.pages(self.block)) as start,
                        self._each_page(b, tile_row, item, tiles, start) as (page, address),
                    ):
                        b.read_tile(self.tensor, page, address)

        return read

    def _kernels(
        self,
        name: str,
        read: Callable[[Mover], None],
        work: Callable[[Blocks, Scalar], None],
        write: Callable[[Mover], None],
        whole_dst: bool = False,
    ) -> _Kernels:
        def compute(b: Compute) -> None:
            with self._each_item(b) as (_, item):
                work(Blocks(b, self.records, self.block), item)

        whole = whole_dst or self.records.uses_whole_dst
        return _Kernels(name, read, compute, write, {"dst_full_sync_en": whole})

    def _writer(self, tiles: _Tiles) -> Callable[[Mover], None]:
        def write(b: Mover) -> None:
            with (
                self._each_item(b, WRITE) as (tile_row, item),
                b.draining(self.stored, self.records.pages(self.block)) as start,
                self._each_page(b, tile_row, item, tiles, start) as (page, address),
            ):
                b.write_tile(address, self.tensor, page)

        return write

    def _adjacent(self, b: KernelBuilder, item: Scalar, n: Scalar) -> Scalar:
        return item * self.block + n

    def _strided(self, b: KernelBuilder, item: Scalar, n: Scalar) -> Scalar:
        stride = b[_STRIDE]
        return (item // stride * self.block + n) * stride + item % stride

    def _opposite(self, b: KernelBuilder, item: Scalar, n: Scalar) -> Scalar:
        """Runs pair up from both ends, so their directions differ. An odd one meets itself."""
        tile, run, runs = self._adjacent(b, item, n), b[_RUN], b[_RUNS]
        partner = runs + runs % 2 - 1 - tile // run
        return select(partner < runs, partner * run + tile % run, tile)

    def start(self) -> _Kernels:
        """Sorts each block of the input."""
        source = Input(self.records, _padded_tiles(self.records, self.block))

        def read(b: Mover) -> None:
            with self._each_item(b) as (tile_row, item):
                source.read(b, self.job.x, tile_row, item * self.block, (item + 1) * self.block)

        def work(blocks: Blocks, item: Scalar) -> None:
            blocks.make_bitonic(source, item * self.block)
            blocks.sort_bitonic(blocks.work, blocks.into(self.stored), item % 2)

        return self._kernels("start", read, work, self._writer(self._adjacent))

    def stride(self) -> _Kernels:
        """Runs layers whose distance is a block or more."""

        def work(blocks: Blocks, item: Scalar) -> None:
            b, layers = blocks.b, blocks.b[_LAYERS]
            direction = named("direction", self._strided(b, item, 0) // b[_RUN] % 2)
            with b.loop(0, layers, name="layer") as layer:
                source = b.choose(equal(layer, 0), self.loaded, blocks.work)
                target = b.choose(equal(layer, layers - 1), self.stored, blocks.work)
                distance = named("distance", self.block // 2 >> layer)
                blocks.layer(source, blocks.into(target), distance, lambda _: direction)

        read = self._reader((self.loaded, self._strided))
        return self._kernels("stride", read, work, self._writer(self._strided))

    def sort(self) -> _Kernels:
        """Runs the layers within each block."""

        def work(blocks: Blocks, item: Scalar) -> None:
            direction = named("direction", item * self.block // blocks.b[_RUN] % 2)
            blocks.sort_bitonic(self.loaded, blocks.into(self.stored), direction)

        read = self._reader((self.loaded, self._adjacent))
        return self._kernels("sort", read, work, self._writer(self._adjacent))

    def halve(self) -> _Kernels:
        """Keeps the better half of each two runs."""
        opposite = self.records.buffer("opposite", 2 * self.block)

        def work(blocks: Blocks, _: Scalar) -> None:
            blocks.keep_best(self.loaded, opposite, self.stored)

        read = self._reader((self.loaded, self._adjacent), (opposite, self._opposite))
        return self._kernels("halve", read, work, self._writer(self._adjacent))

    def cross(self) -> _Kernels:
        """Runs the layers of a stage that compare lanes, which are rows once transposed.

        A sweep has one direction, so lanes that should ascend hold their records reversed.
        """
        records, columns = self.records, _lane_columns(self.records)

        def compare(b: Compute) -> None:
            layers = b[_LAYERS]
            records.reverse_rows(b, columns, layers + (ceil_log2(columns) - 1))
            with b.loop(0, layers, name="layer") as layer:
                records.merge(b, named("distance", (columns << layers) >> (layer + 1)))

        def work(blocks: Blocks, _: Scalar) -> None:
            blocks.transpose(self.loaded, blocks.work, lambda: compare(blocks.b))
            blocks.transpose(blocks.work, self.stored)

        read = self._reader((self.loaded, self._adjacent))
        return self._kernels("cross", read, work, self._writer(self._adjacent), whole_dst=True)

    def finish(self) -> _Kernels:
        """As `sort`, for the last run, which becomes the results."""
        output, columns = self.job.output, _lane_columns(self.records)
        lanes = Lanes(self.lane_tiles, columns) if self.spans_lanes else None

        def work(blocks: Blocks, item: Scalar) -> None:
            first = item * self.block
            blocks.emit_sorted(self.loaded, blocks.layers, first, output, always=self.spans_lanes)

        def write(b: Mover) -> None:
            with self._each_item(b) as (tile_row, item):
                first = item * self.block
                output.write(b, self.job.results, tile_row, first, first + self.block, lanes)

        return self._kernels("finish", self._reader((self.loaded, self._adjacent)), work, write)

    def unfold(self) -> _Kernels:
        """Appends a transposed copy of both runs, in which each lane holds the next."""

        def write(b: Mover) -> None:
            with self._each_item(b, WRITE) as (_, page), b.draining(self.stored) as address:
                target, size = b[_ITEMS] + page, self.stored.page_bytes
                write_shifted(
                    b, address, size, b[_SHIFT], lambda at: b.in_tile(self.tensor, target, at)
                )

        return self._transposing("unfold", False, write)

    def turn_back(self) -> _Kernels:
        def write(b: Mover) -> None:
            with self._each_item(b, WRITE) as (_, page), b.draining(self.stored) as address:
                b.write_tile(address, self.tensor, b[_ITEMS] + page)

        return self._transposing("turn_back", True, write)

    def _transposing(self, name: str, appended: bool, write: Callable[[Mover], None]) -> _Kernels:
        def compute(b: Compute) -> None:
            with self._each_item(b), b.consuming(self.loaded), b.producing(self.stored), b.visit():
                b.transpose(self.loaded, 0, 0)
                b.pack(0, self.stored)

        def read(b: Mover) -> None:
            with self._each_item(b) as (_, page), b.filling(self.loaded) as address:
                b.read_tile(self.tensor, page + (b[_ITEMS] if appended else 0), address)

        wide = self.loaded.format.element_bytes == 4
        return _Kernels(name, read, compute, write, {"fp32_dest_acc_en": wide})

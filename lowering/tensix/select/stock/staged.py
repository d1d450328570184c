"""A bitonic network of any size, in passes over records in DRAM."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar

from .....dialects.ttkernel import costs
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, equal, named, select
from ....chunks import ceil_div, ceil_log2, next_power_of_two, round_up
from ....planning import Plan
from ...builder.kernel import Buffer, Compute, KernelBuilder, Mover, Parameter, Program
from ...builder.tiles import build_program, write_shifted
from .estimates import Steps
from .networks import Blocks
from .ports import Input, Lanes, alloc_words
from .records import Records
from .strategy import Job, SelectionStrategy, fits

_ITEMS, _RUN, _STRIDE, _LAYERS = map(Parameter, ("items", "run", "stride", "layers"))
_RUNS, _SHIFT = Parameter("runs"), Parameter("shift")

_MOST_PASSES = 45
"""Each launch lengthens the IR, so beyond this only the largest block is offered."""

_NEAREST_LANES = 4
"""The least distance at which `topk_merge` compares."""


@dataclass(frozen=True)
class _Pass:
    """One launch."""

    kind: Callable[[_Passes], Program]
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


class Staged(SelectionStrategy):
    """A bitonic network over records in DRAM, for rows and `k` of any size.

    Each launch is one pass: a core gathers a block of tiles, runs as many layers as lie within it,
    and writes it back. Once runs hold `k` records, each stage keeps only the better half of each
    two. Folded lanes are sorted on their own first, and then merged in transposed tiles.

    Plan keys: `block`, the tiles that a core holds at once; `fold`, `index_bits` and `ttsim`.
    """

    name: ClassVar = "staged"
    ops: ClassVar = ("topk", "sort")
    REFUSAL: ClassVar = "needs a k of over 32 and rows of over 64 elements"

    def layouts(self, steps: Steps) -> Iterable[Plan]:
        records = steps.records
        longest = min(records.run_tiles, ceil_div(records.selection.tiles(records.fold), 2))
        blocks = [2 << n for n in range(ceil_log2(longest)) if fits(records, 6 * (2 << n))]
        for block in blocks:
            schedule = list(_schedule(records, block))
            if len(schedule) > _MOST_PASSES and block < blocks[-1]:
                continue
            yield Plan(sum(_cycles(steps, block, each) for each in schedule), {"block": block})

    def select(self, job: Job, plan: Plan) -> None:
        records = job.output.records
        schedule = list(_schedule(records, plan["block"]))
        passes, programs = _Passes(job, plan["block"], schedule), dict[object, Program]()
        for each in schedule:
            if each.kind not in programs:
                programs[each.kind] = each.kind(passes)
            programs[each.kind].launch(_cores(records, each), items=each.items, **each.parameters)


def _spans_lanes(records: Records, schedule: list[_Pass]) -> bool:
    return schedule[-1].parameters["run"] < records.selection.output_tiles


def _cores(records: Records, each: _Pass) -> int:
    return min(records.selection.tile_rows * each.items, records.selection.chip.cores)


def _cycles(steps: Steps, block: int, each: _Pass) -> float:
    records, cores = steps.records, _cores(steps.records, each)
    load = store = steps.dram(records.bytes(block), cores)
    if each.kind is _Passes.start:
        load = block // 2 * steps.read_pair(cores)
        compute = steps.make_bitonic(block) + steps.sort_bitonic(block)
    elif each.kind is _Passes.stride:
        compute = steps.layers(block, each.parameters["layers"])
    elif each.kind is _Passes.halve:
        load, compute = 2 * load, steps.keep_best(block)
    elif each.kind is _Passes.cross:
        compute = steps.cross_lanes(block, each.parameters["layers"])
    elif each.kind is _Passes.sort:
        compute = steps.sort_bitonic(block)
    elif each.kind is _Passes.finish:
        lanes = ceil_div(records.selection.output_tiles, each.parameters["run"])
        store = (2 * lanes - 1) * steps.write_tile(cores)
        compute = steps.sort_bitonic(block) * records.needs_last_phase
        compute += block * max(steps.emit_tile, store)
    else:
        load = store = steps.dram(records.words.FORMAT.tile_bytes, cores)
        compute = steps.fabric.dram_latency
    rounds = ceil_div(records.selection.tile_rows * each.items, cores)
    traffic = (load + store) * records.selection.tile_rows * each.items / cores
    latency = costs.LAUNCH_CYCLES + 2 * steps.fabric.dram_latency
    ends = store + (steps.read_pair(cores) if each.kind is _Passes.start else load)
    return latency + max(rounds * compute + ends, traffic)


_Tiles = Callable[[KernelBuilder, Scalar, Scalar], Scalar]
"""Gives the tile of a row that is tile `n` of a block, from the block and `n`."""


class _Passes:
    """The program of each kind of pass. All of them work in place, on one tensor of records."""

    def __init__(self, job: Job, block: int, schedule: list[_Pass]) -> None:
        self.job, self.host, self.block = job, job.host, block
        self.records = records = job.output.records
        appended = (2 * each.items for each in schedule if each.kind is _Passes.unfold)
        self.lane_tiles, self.spans_lanes = (
            schedule[-1].parameters["run"],
            _spans_lanes(records, schedule),
        )
        self.row_pages = max([records.pages(schedule[0].items * block), *appended])
        pages = records.selection.tile_rows * self.row_pages
        self.tensor = alloc_words(job.host, "records", records.words, pages // records.words.PAGES)
        self.loaded, self.stored = (records.buffer(x, 2 * block) for x in ("loaded", "stored"))

    @contextmanager
    def _each_item(self, b: KernelBuilder) -> Generator[tuple[Scalar, Scalar]]:
        """Gives a row of tiles, and an item of it."""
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

    def _program(
        self,
        name: str,
        read: Callable[[Mover], None],
        work: Callable[[Blocks, Scalar], None],
        write: Callable[[Mover], None],
        whole_dst: bool = False,
    ) -> Program:
        def compute(b: Compute) -> None:
            with self._each_item(b) as (_, item):
                work(Blocks(b, self.records, self.block), item)

        whole = whole_dst or self.records.uses_whole_dst
        return build_program(self.host, name, read, compute, write, dst_full_sync_en=whole)

    def _writer(self, tiles: _Tiles) -> Callable[[Mover], None]:
        def write(b: Mover) -> None:
            with (
                self._each_item(b) as (tile_row, item),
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

    def start(self) -> Program:
        """Sorts each block of the input."""
        source = Input(self.records, _padded_tiles(self.records, self.block))

        def read(b: Mover) -> None:
            with self._each_item(b) as (tile_row, item):
                source.read(b, self.job.x, tile_row, item * self.block, (item + 1) * self.block)

        def work(blocks: Blocks, item: Scalar) -> None:
            blocks.make_bitonic(source, item * self.block)
            blocks.sort_bitonic(blocks.work, blocks.into(self.stored), item % 2)

        return self._program("start", read, work, self._writer(self._adjacent))

    def stride(self) -> Program:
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
        return self._program("stride", read, work, self._writer(self._strided))

    def sort(self) -> Program:
        """Runs the layers within each block."""

        def work(blocks: Blocks, item: Scalar) -> None:
            direction = named("direction", item * self.block // blocks.b[_RUN] % 2)
            blocks.sort_bitonic(self.loaded, blocks.into(self.stored), direction)

        read = self._reader((self.loaded, self._adjacent))
        return self._program("sort", read, work, self._writer(self._adjacent))

    def halve(self) -> Program:
        """Keeps the better half of each two runs."""
        opposite = self.records.buffer("opposite", 2 * self.block)

        def work(blocks: Blocks, _: Scalar) -> None:
            blocks.keep_best(self.loaded, opposite, self.stored)

        read = self._reader((self.loaded, self._adjacent), (opposite, self._opposite))
        return self._program("halve", read, work, self._writer(self._adjacent))

    def cross(self) -> Program:
        """Runs the layers of a stage that compare lanes, which are rows once transposed.

        A sweep has one direction, so lanes that should ascend hold their records reversed.
        """
        records, columns = self.records, _lane_columns(self.records)

        def compare(b: Compute) -> None:
            layers = b[_LAYERS]
            records.reverse_rows(b, columns, layers + (ceil_log2(columns) - 1))
            with b.loop(0, layers, name="layer") as layer:
                records.merge(b, named("distance", columns << (layers - 1 - layer)))

        def work(blocks: Blocks, _: Scalar) -> None:
            blocks.transpose(self.loaded, blocks.work, lambda: compare(blocks.b))
            blocks.transpose(blocks.work, self.stored)

        read = self._reader((self.loaded, self._adjacent))
        return self._program("cross", read, work, self._writer(self._adjacent), whole_dst=True)

    def finish(self) -> Program:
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

        return self._program("finish", self._reader((self.loaded, self._adjacent)), work, write)

    def unfold(self) -> Program:
        """Appends a transposed copy of both runs, in which each lane holds the next."""

        def write(b: Mover) -> None:
            with self._each_item(b) as (_, page), b.draining(self.stored) as address:
                target, size = b[_ITEMS] + page, self.stored.page_bytes
                write_shifted(
                    b, address, size, b[_SHIFT], lambda at: b.in_tile(self.tensor, target, at)
                )

        return self._transposing("unfold", False, write)

    def turn_back(self) -> Program:
        def write(b: Mover) -> None:
            with self._each_item(b) as (_, page), b.draining(self.stored) as address:
                b.write_tile(address, self.tensor, b[_ITEMS] + page)

        return self._transposing("turn_back", True, write)

    def _transposing(self, name: str, appended: bool, write: Callable[[Mover], None]) -> Program:
        def compute(b: Compute) -> None:
            with self._each_item(b), b.consuming(self.loaded), b.producing(self.stored), b.visit():
                b.transpose(self.loaded, 0, 0)
                b.pack(0, self.stored)

        def read(b: Mover) -> None:
            with self._each_item(b) as (_, page), b.filling(self.loaded) as address:
                b.read_tile(self.tensor, page + (b[_ITEMS] if appended else 0), address)

        wide = self.loaded.format.element_bytes == 4
        return build_program(self.host, name, read, compute, write, fp32_dest_acc_en=wide)

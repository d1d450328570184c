"""Closed-form estimates of each level's cycles and SBUF, for planning.

They follow the builders instruction by instruction where it matters, and round the rest off.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import f32

from ....dialects.nisa.chip import (
    GROUP,
    GROUPS,
    LANES,
    MAX_SCAN,
    MAX_SORTED_K,
    MAX_TOPK_K,
    MAX_TOPK_N,
    MIN_TOPK_N,
    PARTITIONS,
    Chip,
    Time,
)
from ...chunks import ceil_div, ceil_log2, round_up
from ...planning import Problem
from ..builder.tiling import tile_size
from ..keys import packs
from ..vendor.gpsimd_topk import has_full_tiles, sorts_in_halves
from .levels import Level, Method
from .network import network_size, skipped_stages
from .order import Task

_UNFILLED = 0.5
"""The share of the busiest engine's waits that no other tile's instruction fits into.

It is fitted to the cost model, so it changes which plan is picked and never what a plan costs.
"""


class _Tally:
    """The instructions of one tile: how long they take one after the other, and on each engine."""

    def __init__(self, chip: Chip):
        self.chip = chip
        self.serial = 0.0
        self.computing = 0.0
        """The part of `serial` that is no DMA."""
        self.slowest_stage = 0.0
        self.busy: dict[str, float] = defaultdict(float)

    def add(self, time: Time, count: float = 1, waits: float | None = None) -> None:
        """`count` instructions, whose latency is felt `waits` times: by default, each time."""
        total = count * time.busy + (count if waits is None else waits) * time.latency
        self.serial += total
        self.computing += total * (time.engine != "dma")
        # Another tile's Vector instructions use a wait only if they are short enough.
        stalls = time.engine == "vector" and time.busy > time.latency
        self.busy[time.engine] += total if stalls else count * time.busy

    def vector(self, cycles: float, count: float = 1, waits: float | None = None) -> None:
        self.add(self.chip.vector(cycles), count, waits)

    def gpsimd(self, cycles: float, count: float = 1, waits: float | None = None) -> None:
        self.add(self.chip.gpsimd(cycles), count, waits)

    def exchanges(self, pairs: int, stages: float, parts: int, stable: bool) -> None:
        """Compare-exchange stages on packed keys, or with 2 `parts` on keys and indices."""
        compares = 2 if parts == 1 else 5 if stable else 3
        self.gpsimd(2 * pairs, stages * compares, waits=stages * max(1, compares - 2))
        self.vector(pairs, stages)

    def dma(self, partitions: int, run_bytes: int, count: float = 1, runs: int = 1) -> None:
        """`count` DMAs side by side, of `runs` runs for each partition."""
        time = self.chip.dma(partitions, partitions * runs, run_bytes)
        self.slowest_stage = max(self.slowest_stage, count * time.busy)
        self.add(time, count, waits=1)

    def dma_pair(self, partitions: int, run_bytes: int, runs: int = 1) -> None:
        """The DMAs of values and of indices. The first is under way while the indices are made."""
        self.dma(partitions, run_bytes, 2, runs)
        self.serial -= self.chip.dma(1, 1, 1).busy

    def repeat(self, inner: "_Tally", count: int) -> None:
        """`count` independent copies of `inner`, which overlap, but no more across tiles."""
        self.serial += inner.pipelined(count)
        self.computing += count * inner.computing
        copies = self.chip.most_copies
        steady = count * (inner.pipelined(1 + copies) - inner.serial) / copies
        self.slowest_stage = max(self.slowest_stage, steady)
        for engine, busy in inner.busy.items():
            self.busy[engine] += count * busy

    def pipelined(self, count: int, sbuf_bytes: int = 1) -> float:
        """Tiles follow as fast as the slowest stage allows, or as their copies come free."""
        if count == 1:
            return self.serial
        busy, transfer = self.busy, self.chip.dma(1, 1, 1)
        engine = max(busy["vector"], busy["gpsimd"])
        stage = max(self.slowest_stage, engine + _UNFILLED * (self.computing - engine))
        rounds, rest = divmod(count - 1, self.chip.copies(sbuf_bytes))
        queueing = 6 * transfer.busy if 3 * busy["dma"] > 2 * stage else 0  # behind the stores
        held = max(stage, self.serial - transfer.total + queueing)
        return max(
            self.serial + max((count - 1) * stage, rounds * held + rest * stage),
            self.serial + (count - 1) * busy["dma"] - transfer.latency,
        )


@dataclass(frozen=True)
class Estimator:
    chip: Chip
    team: int
    """The cores that share the rows of a task."""
    problem: Problem

    @property
    def least_cycles(self) -> float:
        """No level is quicker: a load and a store."""
        return 2 * self.chip.dma(1, 1, 1).total

    def level(self, task: Task, level: Level, carried: bool) -> float | None:
        """The cycles of a level, or None if it cannot run. `carried`: its input has indices."""
        if level.chunk_width(task) < level.kept(task):
            return None
        if level.method == Method.SNAKE:
            cycles = self._snake(task, level, carried)
        elif level.method == Method.MERGE:
            cycles = self._merge(task, level)
        elif level.method == Method.TWO_PHASE:
            cycles = self._two_phase(task)
        elif level.method == Method.NETWORK:
            cycles = self._network(task, level, carried)
        else:
            cycles = self._partitionwise(task, level, carried)
        if cycles is None:
            return None
        if not level.is_last:
            return cycles + self._barrier
        if self.problem.op not in ("route", "sample") or level.hands_over_on_chip(task):
            return cycles
        (size, count), tile = self._tiles(task.rows), _Tally(self.chip)
        tile.dma(size, 3 * task.k, 2)
        self._finish(tile, task)
        tile.dma(size, 4 * task.k, 2)
        return cycles + self._barrier + tile.pipelined(count)

    def _finish(self, tile: _Tally, task: Task) -> None:
        """The epilogue, if there is one."""
        if instructions := {"route": 9, "sample": 18}.get(self.problem.op):
            tile.vector(task.k, instructions, waits=instructions * 2 / 3)

    @property
    def _barrier(self) -> float:
        """Of two tensors, values and indices."""
        return 2 * self.chip.barrier_cycles if self.team > 1 else 0

    def _tiles(self, total: int, align: int = 1) -> tuple[int, int]:
        """The size of a tile, and how many the busiest core takes."""
        size = tile_size(total, self.team, PARTITIONS, align)
        return size, ceil_div(ceil_div(total, size), self.team)

    def _partitionwise(self, task: Task, level: Level, carried: bool) -> float | None:
        width, k, batch = max(level.chunk_width(task), LANES), task.k, level.batch
        row = _Tally(self.chip)
        if level.method == Method.REDUCE:
            working = _reduce(row, task, width)
        else:
            working = _select_by_blocks(row, task, width, level.block)
        if working is None:
            return None
        outputs = batch * round_up(k, LANES) * 12
        sbuf = max(batch * width * task.itemsize + working, 4 * width * carried) + outputs + 64
        if sbuf > self.chip.partition_bytes:
            return None

        batches, rest = divmod(task.rows * level.chunks, batch)
        size, count = self._tiles(batches, align=level.chunks)
        tile = _Tally(self.chip)
        if level.chunk_width(task) < LANES:
            tile.dma(size, width * task.itemsize, runs=batch)
        else:
            tile.dma(size, batch * width * task.itemsize)
        tile.repeat(row, batch)
        if carried:
            tile.gpsimd(k)
        elif level.chunks > 1:
            tile.vector(k)
        runs = 1 if k % LANES == 0 else batch
        tile.dma(
            size,
            3 * k * batch // runs,
            1 if level.method == Method.REDUCE and level.chunks == 1 else 2,
            runs,
        )
        if level.hands_over_on_chip(task) and level.chunks == 1:
            self._finish(tile, task)
        odd = max(row.busy["vector"], 2 * self.chip.dma(1, 1, 1).busy) if rest else 0
        return tile.pipelined(count, sbuf) + odd

    def _merge(self, task: Task, level: Level) -> float | None:
        width, run, scanned = (
            level.chunk_width(task),
            network_size(task.k),
            replace(task, k=level.kept(task)),
        )
        parts = 1 if packs(task.dtype, network_size(task.width), carried=False) else 2
        (size, count), tile = (
            self._tiles(task.rows * level.chunks, align=level.chunks),
            _Tally(self.chip),
        )
        tile.dma(size, width * task.itemsize)
        working = _select_by_blocks(tile, scanned, width, level.block)
        if working is None:
            return None
        sbuf = max(width * task.itemsize + working + 12 * run, 44 * run + 64 * level.chunks) + 256
        if sbuf > self.chip.partition_bytes:
            return None
        steps = ceil_log2(level.chunks)
        for _ in range(2 * steps):
            tile.dma(size, 4 * run, (1 + parts) / 2)
        steps += 1  # for the end of the row
        tile.gpsimd(run, steps * parts, waits=steps)
        tile.exchanges(run, steps, parts, task.order.stable)
        tile.exchanges(run // 2, steps * ceil_log2(run), parts, task.order.stable)
        tile.vector(task.k, 18, waits=12)
        tile.dma_pair(size, 3 * task.k)
        tile.dma_pair(1, 3 * task.k)
        return tile.pipelined(count, sbuf)

    def _snake(self, task: Task, level: Level, carried: bool) -> float | None:
        width, k = level.chunk_width(task), level.kept(task)
        guarded = not task.order.nnan
        most = MAX_SORTED_K if level.is_ordered(task) or guarded else MAX_TOPK_K
        if not MIN_TOPK_N <= width <= MAX_TOPK_N or k > most:
            return None
        columns, total = ceil_div(k, GROUP), task.rows * level.chunks
        direct = level.stores_directly(task, carried)
        unpacking = 0 if direct else (14 * columns * GROUP + 4 * width * carried)
        selecting = (width // 8 + 6 * k) * (1 + 2 * guarded) + 24 * columns
        sbuf = max(level.batch * selecting, unpacking) + 64
        if sbuf > self.chip.partition_bytes:
            return None

        size = level.snake_tile(total, self.team, direct)
        count = ceil_div(ceil_div(total, size), self.team)
        batches, rest = divmod(size, level.batch * GROUPS) if level.batch > 1 else (0, size)
        tile = _Tally(self.chip)
        if batches:
            tile.repeat(self._batch(task, level, direct, GROUPS, level.batch), batches)
        if rest:
            groups = tile_size(rest, 1, GROUPS, level.chunks)
            tile.repeat(self._batch(task, level, direct, groups, 1), ceil_div(rest, groups))
        if not direct:
            tile.dma_pair(size, 3 * k)
            tile.vector(k, columns > 1)
            tile.gpsimd(k, carried)
            tile.dma_pair(size, 3 * k)
        return tile.pipelined(count, sbuf)

    def _batch(self, task: Task, level: Level, direct: bool, groups: int, calls: int) -> _Tally:
        """One batch of snakes, from its load to its store."""
        width, k = level.chunk_width(task), level.kept(task)
        columns, ordered, guarded = ceil_div(k, GROUP), level.is_ordered(task), not task.order.nnan
        batch = self._select(groups, width, k, ordered or guarded, level.plain, calls)
        if guarded:
            batch.add(self.chip.topk(width, k, True), calls, waits=0)
            batch.vector(calls * width * 0.6 / GROUP, 4)
            batch.vector(calls * columns, 3)
        remap = 4 + (level.chunks > 1) + 2 * bool(width % GROUP)
        hidden = level.chunks > 1 and self.team == 1  # the next level needs only values at first
        batch.vector(calls * columns, remap, waits=0 if hidden else 3 + bool(width % GROUP))
        if not task.order.largest:
            batch.vector(calls * width / 64, 2)
        scatter = columns if direct and ordered else 1
        batch.dma_pair(groups * GROUP, 3 * columns // scatter, calls * scatter)
        return batch

    def _select(
        self, groups: int, width: int, k: int, ordered: bool, singly: bool, calls: int = 1
    ) -> _Tally:
        """Loads `calls` snakes into each group, and selects from them."""
        bill, (columns, head) = _Tally(self.chip), divmod(width, GROUP)
        loads = groups if head and singly else 1
        bill.dma(groups * GROUP // loads, 2 * columns, loads, calls)
        if head:
            bill.add(self.chip.dma(GROUP, GROUP * calls, 2), loads, waits=0)
        bill.add(self.chip.topk(width, k, ordered), calls, waits=1)
        return bill

    def _network(self, task: Task, level: Level, carried: bool) -> float | None:
        size, block = network_size(level.chunk_width(task)), level.block
        sbuf, parts = 24 * block + 64, 1 if packs(task.dtype, size, carried) else 2
        if not 2 <= block <= size or sbuf > self.chip.partition_bytes:
            return None
        blocks = task.rows * level.chunks * size // block
        within, phases = ceil_log2(block), ceil_log2(size // block)
        skipped = skipped_stages(task.k, block, level.is_ordered(task))

        def one_pass(units: int, pairs: int, stages: float, transfers: int, more: float) -> float:
            partitions, count = self._tiles(units)
            tile = _Tally(self.chip)
            tile.dma(partitions, 4 * block, transfers)
            tile.exchanges(pairs, stages, parts, task.order.stable)
            tile.vector(block, more, waits=more / 2)
            tile.dma(partitions, 4 * block, transfers * (1 if parts == 1 else 0.7))
            return tile.pipelined(count, sbuf) + (self._barrier * parts / 2 if phases else 0)

        stages = within * (within + 1) / 2 - (0 if phases else skipped)
        cycles = one_pass(blocks, block // 2, stages, parts, 14 + 1.5 * within)
        if phases:
            cycles += phases * (phases + 1) // 2 * one_pass(blocks // 2, block, 1, 2 * parts, 0)
            cycles += phases * one_pass(blocks, block // 2, within - skipped / phases, parts, 3)
            cycles += one_pass(blocks, 0, 0, 2, 8) + one_pass(blocks, 0, 0, 1, 0)
        return cycles

    def _two_phase(self, task: Task) -> float | None:
        rows, k, padded = task.rows, task.k, round_up(task.k, GROUP)
        if padded * (26 if sorts_in_halves(k, rows) else 24) > self.chip.partition_bytes:
            return None
        fenced, groups = not has_full_tiles(rows), min(rows, GROUPS)
        call = self._select(groups, task.width, k, ordered=False, singly=True)
        call.dma(groups * GROUP, padded // 4, 2)

        size, tile = min(rows, PARTITIONS), _Tally(self.chip)
        tile.dma(size, 4 * padded, 2)
        if not task.sorted:
            tile.vector(k / GROUP, 2 * (GROUP - k % GROUP) if k % GROUP else 2)
        elif sorts_in_halves(k, rows):
            tile.vector(padded / 2, padded // LANES + 3)
            tile.vector(padded, 4 * (padded.bit_length() - 1))
            tile.gpsimd(padded / 2, 2)
            for _ in range(1 + fenced + bool(k % GROUP)):
                tile.dma(size, 2 * padded, 2)
        else:
            tile.vector(padded, 2 * ceil_div(k, LANES) + 1)
            tile.vector(1, -k % GROUP / 2)
            if fenced:
                tile.dma(size, 4 * k)
        tile.vector(k, 6)
        tile.dma(size, 4 * k)
        return call.pipelined(ceil_div(rows, GROUPS)) + tile.pipelined(ceil_div(rows, PARTITIONS))


# Each of these adds the instructions for one chunk to the bill, and gives the bytes that it needs
# beside the chunk, or None if it cannot take the chunk.


def _scan(bill: _Tally, width: int, k: int, stable: bool) -> None:
    rounds = ceil_div(k, LANES)
    bill.vector(width, 2 * rounds)
    if stable:
        bill.vector(width, rounds - 1, waits=0)


def _select(bill: _Tally, task: Task, width: int) -> int | None:
    order, k, slots = task.order, task.k, round_up(task.k, LANES)
    if width > MAX_SCAN:
        return None
    _scan(bill, width, k, order.stable)
    one_round = order.nnan and k <= LANES
    if one_round and order.largest:
        return 0
    bill.vector(width)
    bill.gpsimd(k)
    if one_round or (task.dtype != f32 and order.nnan):
        return 4 * width + 4 * slots
    if task.dtype != f32:
        bill.vector(2 * width, 2)
        return 10 * width + 4 * slots
    head = max(k, LANES) if order.nnan else width
    bill.vector(head, 3 if order.nnan else 11, waits=2 if order.nnan else 5)
    bill.vector(head, 2 * ceil_div(k, LANES), waits=0)
    bill.vector(k, 7 if order.nnan else 12, waits=3)
    bill.gpsimd(k)
    return 4 * width + (8 if order.nnan else 14) * head + 40 * slots


def _select_by_blocks(bill: _Tally, task: Task, width: int, block: int) -> int | None:
    if block == 1:
        return _select(bill, task, width)
    (count, tail), k = divmod(width, block), task.k
    finalists = k * block + tail
    if count < max(k, LANES) or finalists < LANES:
        return None
    bill.vector(width)
    if task.order.nan_wins:
        bill.vector(width * (1 + task.itemsize / 2))
        bill.vector(2 * count)
    first, second = _select(bill, task, count), _select(bill, task, finalists)
    if first is None or second is None:
        return None
    if task.order.stable:
        _scan(bill, k, k, False)
    bill.vector(k)
    bill.vector(2 * finalists)
    bill.gpsimd(finalists)
    bill.gpsimd(k)
    flags = 2 * width + 6 * count if task.order.nan_wins else 0
    lists = 16 * round_up(k, LANES) + 4 * block
    return lists + max(4 * count + max(flags, first), 8 * finalists + second)


def _reduce(bill: _Tally, task: Task, width: int) -> int | None:
    if width > MAX_SCAN:
        return None
    bill.vector(width, 2)
    if task.order.nnan:
        return 0
    bill.vector(width * (1 + task.itemsize / 2))
    bill.vector(1, 3)
    return 2 * width + 128

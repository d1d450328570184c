"""The cycles of the steps that plans are made of.

Each step runs the code that builds it against a tally, so an estimate follows the cost table and
the lowering without repeating either.
"""

from collections.abc import Callable
from functools import cached_property

from .....dialects import ttkernel as tt
from .....dialects.ttkernel import DataFormat, Setting, Thread, costs
from .....dialects.ttkernel.chips import TILE
from ....builder import Scalar
from ....chunks import ceil_log2, round_up
from ...builder.calls import TileOps
from ...builder.kernel import Buffer, Routine
from .ports import Input, Output
from .ranked import RankedRecords
from .records import SLOTS, Records
from .selectors import select_better, select_fresh, sort_best


def _number(scalar: Scalar) -> int:
    assert isinstance(scalar, int)
    return scalar


class _Tally(TileOps):
    """Adds up the math and the pack thread's cycles, with an init at each change of call."""

    def __init__(self, chip: tt.Chip, uses_whole_dst: bool) -> None:
        self.chip, self.uses_whole_dst, self.math, self.packing = chip, uses_whole_dst, 0, 0
        self._unpacking: object = None
        self._sfpu: object = None
        self._handover = 2 * self._call("tile_regs_acquire", Thread.MATH)

    def _call(self, name: str, thread: Thread, format: DataFormat | None = None) -> int:
        moved = format.tile_bytes if format and thread != Thread.MATH else 0
        direct = format == DataFormat.UINT32
        return costs.call(self.chip, name, thread, moved, direct=direct).cycles

    def _unpack(self, verb: str, source: Buffer) -> None:
        if self._unpacking != (verb, source.format):
            self._unpacking = verb, source.format
            self.math += self._call(f"{verb}_init", Thread.MATH, source.format)
        threads = Thread.UNPACK, Thread.MATH
        self.math += max(self._call(f"{verb}_tile", each, source.format) for each in threads)

    def _switch(self, init: str, cycles: int) -> None:
        self.math += cycles * (self._sfpu != init)
        self._sfpu = init

    def copy(self, source: Buffer, page: Scalar, tile: Scalar) -> None:
        self._unpack("copy", source)

    def transpose(self, source: Buffer, page: Scalar, tile: Scalar) -> None:
        self._unpack("transpose", source)

    def pack(self, tile: Scalar, target: Buffer, page: Scalar = 0) -> None:
        self.packing += self._call("pack_tile", Thread.PACK, target.format)

    def elementwise(self, call: type[tt.SfpuOp], *operands: Scalar, **settings: Setting) -> None:
        name = call.CALL.name
        self._switch(call.CALL.init, costs.elementwise_init(name).cycles)
        self.math += costs.elementwise(name, str(settings.get("data_format", ""))).cycles

    def network(self, call: type[tt.NetworkOp], *operands: Scalar, **mode: Setting) -> None:
        self._switch("topk", self._call("topk_tile_init", Thread.MATH))
        modes = {"fused": bool(mode.get("fused")), "stable": bool(mode.get("stable_sort"))}
        first, second, *rest = map(_number, operands)
        if call is tt.TopkLocalSortOp:
            self.math += costs.topk_local_sort(first, second, **modes).cycles
        elif call is tt.TopkMergeOp:
            self.math += costs.topk_merge(first, second, **modes).cycles
        else:
            self.math += costs.topk_rebuild(first, second, rest[0], rest[2], **modes).cycles

    def outline(self, routine: Routine, *arguments: Scalar | Buffer) -> None:
        self._unpacking = self._sfpu = None
        routine.body(self, *arguments)

    def fuse(self) -> None:
        self.math += costs.TOPK_FUSE.cycles

    def move_to_pack_half(self, tile: Scalar) -> None:
        self.math += costs.TOPK_MOVE_TO_PACK_HALF.cycles

    def visit(self, overlapped: bool) -> int:
        """The next visit can begin during the packs, unless it needs their DST or their tiles."""
        if overlapped and not self.uses_whole_dst:
            return max(self.math + self._handover, self.packing)
        return self.math + self.packing + 2 * self._handover


class Steps:
    """The cycles that one core takes for each step, on one format of records."""

    def __init__(self, records: Records, source: Input | None = None) -> None:
        self.records, self.chip = records, records.selection.chip
        self.fabric = costs.fabric(self.chip)
        self._buffer = records.buffer("any", 1)
        self._input = source or Input(records, round_up(records.selection.tiles(records.fold), 2))
        self._output = Output(records)
        self._others: dict[Input, Steps] = {}

    def fed_by(self, source: Input) -> "Steps":
        """The steps of a core that takes in `source`."""
        if source not in self._others:
            self._others[source] = Steps(source.records, source)
        return self._others[source]

    def _tally(self, work: Callable[[TileOps], None], loads: int = 0, stores: int = 0) -> _Tally:
        tally = _Tally(self.chip, self.records.uses_whole_dst)
        for slot in range(loads):
            self.records.load(tally, self._buffer, 0, slot)
        work(tally)
        if stores == 1:
            self.records.store(tally, self._buffer, 0)
        elif stores == 2:
            self.records.store_pair(tally, (self._buffer, 0), (self._buffer, 1))
        return tally

    def _load_pair(self, ops: TileOps) -> None:
        for slot in SLOTS:
            self._input.load_keys(ops, slot, slot)
        self.records.number(ops, SLOTS)

    # Runs that fit in a tile.

    @cached_property
    def take_pair(self) -> int:
        def take(ops: TileOps) -> None:
            self._load_pair(ops)
            select_fresh(ops, self.records)

        return self._tally(take, stores=1).visit(overlapped=True)

    @cached_property
    def add_pair(self) -> int:
        """What `take_pair` costs more when there is a run to merge with."""
        return self._tally(lambda ops: select_better(ops, self.records), loads=1).math

    @cached_property
    def absorb_tile(self) -> int:
        return self._tally(lambda ops: select_better(ops, self.records), 2, 1).visit(False)

    @cached_property
    def copy_tile(self) -> int:
        return self._tally(lambda _: None, 1, 1).visit(False)

    @cached_property
    def sort_tile(self) -> int:
        return self._tally(lambda ops: sort_best(ops, self.records), 2, 1).visit(False)

    @cached_property
    def widen_pair(self) -> int:
        records = self.records
        assert isinstance(records, RankedRecords)
        return self._tally(lambda ops: records.widen(ops, 0), 1, 2).visit(False)

    # Blocks.

    @cached_property
    def _visits(self) -> dict[str, _Tally]:
        records = self.records

        def fresh(run: int) -> _Tally:
            return self._tally(lambda ops: (self._load_pair(ops), records.sort(ops, run))[1], 0, 2)

        return {
            "fresh halves": fresh(TILE),
            "fresh": fresh(2 * TILE),
            "layer": self._tally(records.merge, 2, 2),
            "best": self._tally(records.merge, 2, 1),
            "rebuild": self._tally(lambda ops: records.rebuild(ops, 2 * TILE), 2, 2),
            "copy": self._tally(lambda _: None, 2, 2),
        }

    def _sweep(self, kind: str, visits: int) -> int:
        tally = self._visits[kind]
        return (visits - 1) * tally.visit(overlapped=True) + tally.visit(overlapped=False)

    def layers(self, tiles: int, count: int) -> int:
        return count * self._sweep("layer", tiles // 2)

    def sort_bitonic(self, tiles: int, layers: int | None = None) -> int:
        layers = ceil_log2(tiles) - 1 if layers is None else layers
        return self.layers(tiles, layers) + self._sweep("rebuild", tiles // 2)

    def make_bitonic(self, tiles: int) -> int:
        stages = (self.sort_bitonic(tiles, layers) for layers in range(1, ceil_log2(tiles) - 1))
        return self._sweep("fresh" if tiles > 2 else "fresh halves", tiles // 2) + sum(stages)

    def keep_best(self, tiles: int) -> int:
        return self._sweep("best", tiles)

    def cross_lanes(self, tiles: int, layers: int) -> int:
        reversing = self._tally(lambda ops: self.records.reverse_rows(ops, 1, 0)).math
        merging = self._tally(self.records.merge).math
        return 2 * self.duplicate(tiles) + tiles // 2 * (reversing + layers * merging)

    def duplicate(self, tiles: int) -> int:
        return self._sweep("copy", tiles // 2)

    @cached_property
    def emit_tile(self) -> int:
        return self._tally(lambda ops: self._output.convert(ops, self._buffer, 0)).visit(False)

    # Transfers.

    def hop(self, tiles: int) -> float:
        """From a full outbox to a full inbox."""
        on_link = self.records.bytes(tiles) / self.fabric.link_bytes_per_cycle
        return on_link + 1.5 * self.fabric.core_latency + 4 * costs.NOC_ISSUE_CYCLES

    def dram(self, size: float, cores: int) -> float:
        """To move `size` bytes for each of `cores` cores."""
        fabric = self.fabric
        return size / min(fabric.link_bytes_per_cycle, fabric.dram_bytes_per_cycle / cores)

    def read_pair(self, cores: int) -> float:
        feed = self._input.feed
        moving = self.dram(2 * feed.pages * feed.buffer.page_bytes, cores)
        return max(moving, 2 * feed.reads * costs.NOC_ISSUE_CYCLES + self.fabric.dram_latency)

    def write_tile(self, cores: int) -> float:
        output = self._output
        size = sum(buffer.page_bytes for buffer in output.buffers.values())
        return max(self.dram(size, cores), self.fabric.dram_latency)

    def overhead(self, cores: int) -> float:
        """The launch, the first reads and the last writes."""
        tables = self.dram(self.records.positions.page_bytes, cores) + self.fabric.dram_latency
        return costs.LAUNCH_CYCLES + tables + self.read_pair(cores) + self.write_tile(cores)

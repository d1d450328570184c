"""What each PTO op costs, in cycles: the one table that the cost model and the planner read.

Each constant names its source. `docs/targets/pto.md` gives the reasoning behind the fitted ones.

- "Vendor": pto-isa's cost models, which it calibrated on a 910B3 and for A5
  (`include/pto/costmodel/`).
- "Peak": asc-devkit's table of the vector instructions' theoretical rates.
- "FlagGems": kernels of that library, as their authors timed them on Ascend.
- "Sample": the four timings in pto-isa's `kernels/manual/a2a3/topk/README.md`.

No constant comes from a timing of CANN's operators. Where A5 has no source of its own, that it
costs the same as A2/A3 is a guess.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from . import arithmetic, movement
from .base import VectorOp
from .chips import BLOCK_BYTES, REPEAT_BYTES, Chip
from .types import Tile

LAUNCH_MICROSECONDS = 1.4
"""FlagGems: its smallest kernels take at most 1.9 µs, whole (pull 6324). This model charges 0.5 µs
of that to their one load and one store."""
SYNC_ALL_MICROSECONDS = 1.0
"""A guess: an atomic add and a few polls of global memory. No measurement was found."""
SCALAR = 1.0
"""A guess, for each integer op and each turn of a loop. The scalar pipe runs ahead of the rest."""
SCALAR_READ = 20
"""A guess, for a read of UB by the scalar pipe."""

SORT_START = 20
"""Vendor, for the merge."""
MERGE_PER_RECORD = 78 / 128
"""Vendor: four lists of 32 take 78 cycles. The peak is 0.5."""
BLOCK_SORT_PER_RECORD = 0.8
"""FlagGems: the most that its top-1,024 of 8 × 524,288 leaves once the merges are paid for (pull
6354). The peak is 0.5."""
PATTERN_GATHER_BYTES_PER_CYCLE = 6
"""Sample: what its other ops leave of its time, for each byte read on A2/A3. The peak is 128, so
this is likely to overcharge."""
INDEX_GATHER_PER_ELEMENT = 0.32
"""The peak of 0.2, slowed as much as the block sort is."""

LOAD_BYTES_PER_CYCLE = 58.6
"""Vendor: 100.9 GiB/s for one core."""
STORE_BYTES_PER_CYCLE = 109.4
"""Vendor: 188.46 GiB/s for one core."""
MEMORY_BYTES_PER_MICROSECOND = 1.6e6
"""Shared by all cores: as announced for the 950PR, and a guess for A2/A3."""
TRANSFER_LATENCY = 500
"""A guess."""
TRANSFER_ROW = 4
"""A guess: the least that each row of a transfer takes."""

COPY_START = 24
"""Vendor. A copy within UB then moves a repeat each cycle, the peak."""
REDUCE_START, REDUCE_PER_ROW = 46, 7
"""Vendor and peak."""
BROADCAST_START, PATTERN_GATHER_START, PLAIN_START = 18, 34, 6
"""Vendor."""
COUNT_MODE = 16
"""Vendor: what A2/A3 adds to an op whose rows end within a repeat."""

_BINARY = (24, 2)
_LINEAR: dict[type[VectorOp], tuple[int, int]] = {
    # On A2/A3: the start-up and each repeat of 256 bytes. Vendor, unless marked.
    arithmetic.TAbsOp: (29, 1),
    arithmetic.TExpOp: (31, 2),
    arithmetic.TAddOp: _BINARY,
    arithmetic.TMulOp: _BINARY,
    arithmetic.TMaxOp: _BINARY,
    arithmetic.TDivOp: (30, 4),
    arithmetic.TAddsOp: (31, 1),
    arithmetic.TMulsOp: (26, 1),
    arithmetic.TMaxsOp: (23, 1),
    arithmetic.TMinsOp: (30, 1),
    arithmetic.TCmpOp: _BINARY,  # a guess
    arithmetic.TCmpsOp: _BINARY,  # a guess
    arithmetic.TSelOp: (52, 2),  # with the fill that points at the mask
    arithmetic.TSelsOp: (52, 2),
    arithmetic.TRowExpandAddOp: _BINARY,
    arithmetic.TRowExpandSubOp: _BINARY,
    arithmetic.TRowExpandMaxOp: _BINARY,
    arithmetic.TRowExpandDivOp: (30, 4),
    arithmetic.TLogOp: (33, 2),
    arithmetic.TSubOp: _BINARY,
    arithmetic.TMinOp: _BINARY,
    arithmetic.TAndOp: (20, 2),
    arithmetic.TOrOp: (20, 2),
    arithmetic.TNotOp: (20, 2),
    arithmetic.TShlsOp: _BINARY,  # a guess
    arithmetic.TShrsOp: _BINARY,  # a guess
    arithmetic.TRowExpandMulOp: _BINARY,
    arithmetic.TRowExpandMinOp: _BINARY,
    movement.TMovOp: (COPY_START, 1),
    movement.TExpandsOp: (24, 1),
    movement.TColExpandOp: (COPY_START, 1),
    movement.TCvtOp: (32, 2),
}

_A5_BINARY, _A5_SCALAR, _A5_SELECT, _A5_SLOW = (55, 1.25), (53, 1.06), (52, 2.1), (64, 2.0)
_A5_LINEAR: dict[type[VectorOp], tuple[float, float]] = {
    # Vendor, for sums, products, scalar minima, selects, conversions, exponentials and quotients.
    # That each stands for its kind is a guess.
    arithmetic.TAddsOp: _A5_SCALAR,
    arithmetic.TMulsOp: _A5_SCALAR,
    arithmetic.TMaxsOp: _A5_SCALAR,
    arithmetic.TMinsOp: _A5_SCALAR,
    arithmetic.TSelOp: _A5_SELECT,
    arithmetic.TSelsOp: _A5_SELECT,
    arithmetic.TExpOp: _A5_SLOW,
    arithmetic.TLogOp: _A5_SLOW,
    arithmetic.TDivOp: _A5_SLOW,
    arithmetic.TRowExpandDivOp: _A5_SLOW,
    movement.TCvtOp: (53, 1.32),
}
_A5_STRIDED = (45, 1.87, 2.9)
"""Vendor: the start-up, each repeat and each row of a sum whose rows do not lie end to end."""
_A5_PATTERN_GATHER = 4.0
"""A guess, for each repeat read: twice a select. The header loads, squeezes and stores it."""


def _repeats(size: int) -> int:
    return -(-size // REPEAT_BYTES)


def block_sort_cycles(records: int) -> float:
    """One `vbitsort`."""
    return SORT_START + BLOCK_SORT_PER_RECORD * records


def merge_cycles(records: int) -> float:
    """One `vmrgsort4`. A merge that may stop early is charged in full."""
    return SORT_START + MERGE_PER_RECORD * records


def copy_cycles(size: int) -> float:
    return COPY_START + _repeats(size)


def transfer_cycles(rows: int, row_bytes: int, bytes_per_cycle: float) -> float:
    """How long a load or a store holds its pipe. It lands `TRANSFER_LATENCY` after that."""
    return rows * max(TRANSFER_ROW, row_bytes / bytes_per_cycle)


class Costs(ABC):
    """What differs between the chips."""

    clock_mhz: ClassVar[int]

    @property
    def launch(self) -> float:
        return LAUNCH_MICROSECONDS * self.clock_mhz

    @property
    def sync_all(self) -> float:
        return SYNC_ALL_MICROSECONDS * self.clock_mhz

    @property
    def memory_bytes_per_cycle(self) -> float:
        return MEMORY_BYTES_PER_MICROSECOND / self.clock_mhz

    def vector_cycles(self, op: type[VectorOp], dst: Tile, tiles: Sequence[Tile]) -> float:
        """Any vector op but the sorts, which cost what they expand into."""
        widest = max((dst, *tiles[:1]), key=lambda tile: tile.valid_cols * tile.element.size)
        rows, row_bytes = widest.valid_rows, widest.valid_cols * widest.element.size
        if issubclass(op, arithmetic.RowReduceOp):
            return self._reduction(rows, _repeats(row_bytes))
        if op is movement.TGatherOp:
            if len(tiles) == 1:
                return self._pattern_gather(rows, row_bytes)
            return dst.valid_rows * (47 + dst.valid_cols * INDEX_GATHER_PER_ELEMENT)
        if op is movement.TFillPadInplaceOp:
            kept, line = tiles[0], dst.cols * dst.element.size
            beyond = line - kept.valid_cols * dst.element.size
            right = kept.valid_rows * (1 + _repeats(beyond)) if beyond else 0
            return 2 * COPY_START + right + _repeats((dst.rows - kept.valid_rows) * line)
        if op is movement.TTransOp:
            return self._transpose(dst)
        return self._elementwise(op, rows, row_bytes)

    @abstractmethod
    def _reduction(self, rows: int, repeats: int) -> float: ...

    @abstractmethod
    def _pattern_gather(self, rows: int, row_bytes: int) -> float: ...

    @abstractmethod
    def _transpose(self, dst: Tile) -> float: ...

    @abstractmethod
    def _elementwise(self, op: type[VectorOp], rows: int, row_bytes: int) -> float: ...


class _A2A3(Costs):
    clock_mhz = 1850
    """Vendor."""

    def _reduction(self, rows: int, repeats: int) -> float:
        """Each further repeat of a row is folded into the first by an instruction of its own."""
        folds = (repeats - 1) * (_BINARY[0] + _BINARY[1] * rows)
        return folds + REDUCE_START + REDUCE_PER_ROW * rows

    def _pattern_gather(self, rows: int, row_bytes: int) -> float:
        return PATTERN_GATHER_START + rows * row_bytes / PATTERN_GATHER_BYTES_PER_CYCLE

    def _transpose(self, dst: Tile) -> float:
        """Peak: a repeat a cycle into `tmp`, and another to copy that out.

        The header has an instruction for each block of the source's rows, and starts each as the
        vendor's model starts one that it has not calibrated.
        """
        if dst.cols % movement.TRANSPOSE_BLOCK:  # the header then copies on the scalar pipe
            return 2 * COPY_START + 2 * SCALAR * dst.valid_rows * dst.valid_cols
        strips = -(-dst.valid_rows * dst.element.size // BLOCK_BYTES)
        height = dst.valid_cols + -dst.valid_cols % movement.TRANSPOSE_BLOCK
        return 2 * COPY_START + strips * (PLAIN_START + 2 * _repeats(height * BLOCK_BYTES))

    def _elementwise(self, op: type[VectorOp], rows: int, row_bytes: int) -> float:
        (start, slope), repeats = _LINEAR[op], _repeats(row_bytes)
        if issubclass(op, arithmetic.RowExpandOp):
            start = BROADCAST_START + start * min(rows, repeats)
        return start + slope * rows * repeats + (COUNT_MODE if row_bytes % REPEAT_BYTES else 0)


class _A5(Costs):
    clock_mhz = 1650
    """pto-isa's report of its Dhrystone test."""

    def _reduction(self, rows: int, repeats: int) -> float:
        """A guess: a strided op, and for each row the time that A2/A3 takes to finish it."""
        start, slope, _ = _A5_STRIDED
        return start + rows * (REDUCE_PER_ROW + slope * repeats)

    def _pattern_gather(self, rows: int, row_bytes: int) -> float:
        start, _, per_row = _A5_STRIDED
        return start + rows * (per_row + _A5_PATTERN_GATHER * _repeats(row_bytes))

    def _transpose(self, dst: Tile) -> float:
        """The header gathers each row of the result by index."""
        start, _, per_row = _A5_STRIDED
        return start + dst.valid_rows * (per_row + dst.valid_cols * INDEX_GATHER_PER_ELEMENT)

    def _elementwise(self, op: type[VectorOp], rows: int, row_bytes: int) -> float:
        (start, slope), repeats = _A5_LINEAR.get(op, _A5_BINARY), _repeats(row_bytes)
        if rows == 1:
            return start + slope * repeats
        start, strided, per_row = _A5_STRIDED
        return start + rows * (per_row + max(slope, strided) * repeats)


_A2A3_COSTS, _A5_COSTS = _A2A3(), _A5()


def of(chip: Chip) -> Costs:
    return _A5_COSTS if chip.name == "a5" else _A2A3_COSTS

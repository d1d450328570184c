"""What each PTO op costs, in cycles: the one table that the cost model and the planner read.

"Vendor" figures are those of pto-isa's cost model for the 910B3 (`include/pto/costmodel/`).
"Fitted" figures reproduce the timings in `kernels/manual/a2a3/topk/README.md`. Nothing is
published for A5, so that it costs the same is a guess.
"""

from collections.abc import Sequence

from . import arithmetic, movement
from .base import VectorOp
from .chips import REPEAT_BYTES
from .types import Tile

CYCLES_PER_MICROSECOND = 1850
"""Vendor."""
LAUNCH = 17_500
"""Fitted: the part of a kernel's time that does not grow with its rows."""
SORT_PER_RECORD = 1.27
"""Fitted, for the block sort and for each merge alike. The published peak is 0.5."""
SORT_START = 20
"""Vendor, for the merge."""
SCALAR = 1.0
"""A guess, for each integer op and each turn of a loop. The scalar pipe runs ahead of the rest."""

LOAD_BYTES_PER_CYCLE = 58.6
"""Vendor: 100.9 GiB/s for one core."""
STORE_BYTES_PER_CYCLE = 109.4
"""Vendor: 188.46 GiB/s for one core."""
MEMORY_BYTES_PER_CYCLE = 865.0
"""A guess: 1.6 TB/s, shared by all cores."""
TRANSFER_LATENCY = 500
"""A guess."""
TRANSFER_ROW = 4
"""A guess: the least that each row of a transfer takes."""

COPY_START = 24
"""Vendor. A copy within UB then moves a repeat each cycle, the published peak of A5."""
PATTERN_GATHER_BYTES_PER_CYCLE = 128
"""The published peak: 32 words a cycle."""
INDEX_GATHER_PER_ELEMENT = 1.0
"""A guess. The vendor's model has 1/32, which it calls unverified."""
REDUCE_START, REDUCE_PER_ROW = 46, 7
"""Vendor, for a sum. That a maximum is no faster is a guess."""
BROADCAST_START = 18
"""Vendor."""

_BINARY = (24, 2)
_LINEAR: dict[type[VectorOp], tuple[int, int]] = {
    # The start-up and each repeat of 256 bytes. Vendor, unless marked.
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
    movement.TTransOp: (48, 8),  # a guess
}


def _repeats(size: int) -> int:
    return -(-size // REPEAT_BYTES)


def sort_cycles(records: int) -> float:
    """One `vbitsort` or `vmrgsort4`. A merge that may stop early is charged in full."""
    return SORT_START + SORT_PER_RECORD * records


def copy_cycles(size: int) -> float:
    return COPY_START + _repeats(size)


def transfer_cycles(rows: int, row_bytes: int, bytes_per_cycle: float) -> float:
    """How long a load or a store holds its pipe. It lands `TRANSFER_LATENCY` after that."""
    return rows * max(TRANSFER_ROW, row_bytes / bytes_per_cycle)


def vector_cycles(op: type[VectorOp], dst: Tile, tiles: Sequence[Tile]) -> float:
    """Any vector op but the sorts, which cost what they expand into."""
    widest = max((dst, *tiles[:1]), key=lambda tile: tile.valid_cols * tile.element.size)
    rows, row_bytes = widest.valid_rows, widest.valid_cols * widest.element.size
    if issubclass(op, arithmetic.RowReduceOp):
        # Each further repeat of a row is folded into the first by an instruction of its own.
        folds = (_repeats(row_bytes) - 1) * (_BINARY[0] + _BINARY[1] * rows)
        return folds + REDUCE_START + REDUCE_PER_ROW * rows
    if op is movement.TGatherOp:
        if len(tiles) == 1:
            return 34 + rows * max(1, row_bytes / PATTERN_GATHER_BYTES_PER_CYCLE)
        return dst.valid_rows * (47 + dst.valid_cols * INDEX_GATHER_PER_ELEMENT)
    if op is movement.TFillPadInplaceOp:
        beyond = (dst.cols - tiles[0].valid_cols) * dst.element.size
        return 2 * COPY_START + dst.rows * (1 + _repeats(beyond))
    start, slope = _LINEAR[op]
    if issubclass(op, arithmetic.RowExpandOp):
        calls = min(rows, _repeats(row_bytes))
        return BROADCAST_START + start * calls + slope * rows * _repeats(row_bytes)
    return start + slope * rows * _repeats(row_bytes)

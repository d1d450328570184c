"""The routines that pick a few columns of each row, by index or by rank, from a tile at a time."""

from __future__ import annotations

from functools import cache

from ....dialects.sfpu import Routine, address
from ....dialects.sfpu import instructions as ops
from ....dialects.ttkernel.chips import TILE
from ..sfpu.builder import RoutineBuilder, Vector
from .columns import column_address, vectors_of

_BLOCK = 4
"""How many columns a gather loads under one condition."""
_IN_FLIGHT = 3
"""How many records rise through a run together. The registers hold those and one more."""


@cache
def gathering(tile: int, count: int, indices: int, results: int, width: int) -> Routine:
    """Gathers from `count` columns of a tile, for `width` indices, which lie within the row.

    `indices` and `results` are the addresses of slots, to which the parameter `slot` is added. The
    parameter `first` is the tile's first column. Each block of columns, and so each tile,
    overwrites what was found before in the lanes whose index it has not passed.
    """
    about = f"Gathers for {width} indices of each row, from the {count} columns of a tile."
    r = RoutineBuilder("gather", about)
    first, slot = r.immediate(r.parameter("first")), r.parameter("slot")
    for number in range(width):
        r.comment("Load the block of columns that holds the index.")
        ahead = offset = r.isub(r.load(slot.shifted(indices + address(0, number))), first)
        block = [r.load(address(tile) + column_address(n)) for n in range(min(count, _BLOCK))]
        with r.narrowing():
            for start in range(_BLOCK, count, _BLOCK):
                ahead = r.unary(ops.IntegerAddOp, "imm_gte0", ahead, -_BLOCK)
                for column, vector in zip(range(start, count), block, strict=False):
                    r.load(address(tile) + column_address(column), vector)
        r.comment("Store the column of that block which the index names.")
        with r.where(offset, "gte0"):
            ahead = r.and_(offset, r.shared(_BLOCK - 1))
            for place, vector in enumerate(block):
                if place:
                    ahead = r.unary(ops.IntegerAddOp, "imm_gte0", ahead, -1)
                r.store(vector, slot.shifted(results + address(0, number)))
    return r.finish()


@cache
def inserting(
    tile: int, count: int, keys: int, positions: int, k: int, rider: int | None = None
) -> Routine:
    """Inserts `count` columns of a tile into a sorted run of `k` records, which lies in slots.

    A record takes the last place if it beats that, and then rises by swaps with its neighbour. A
    swap leaves equal positive keys in place, so the order is stable. The parameter `first` is the
    tile's first column. The bf16 in the tile `rider` go along in the high half of the positions.
    """
    about = f"Inserts {count} keys into the best {k} of each row. Their positions follow them."
    r = RoutineBuilder("insert", about, paired=True)
    run = [r.resident(keys + address(0, n), positions + address(0, n)) for n in range(k)]
    for record in run:
        r.settle(record)

    def record_of(column: int) -> Vector:
        record = r.load(address(tile) + column_address(column), r.fresh(2))
        position = r.parameter("first").shifted(column)
        if rider is None:
            r.emit(ops.LoadImmediateOp, "ushort", record.payload, imm=position)
        else:
            r.load(address(rider) + column_address(column), record.payload)
            r.set_half(record.payload, "lower", position)
        return record

    for start in range(0, count, _IN_FLIGHT):
        columns = range(start, min(start + _IN_FLIGHT, count))
        r.comment(f"Insert the keys from column {start} on, each one place behind the one before.")
        for lead in range(k, 1 - len(columns), -1):
            for place, column in enumerate(columns, lead):
                if 0 < place <= k:
                    r.order(run[place - 1], run[place] if place < k else record_of(column))
    return r.finish()


@cache
def keeping_block(blocks: int, source: int, target: int) -> Routine:
    """Copies a tile in the lanes that want its block. The slot at `blocks` says which do."""
    r = RoutineBuilder("keep_block", "Keeps a tile's columns in the lanes that scan its block.")
    with r.where(r.xor(r.load(blocks), r.immediate(r.parameter("block"))), "eq0"):
        column = r.fresh()
        for at in vectors_of(TILE):
            r.store(r.load(address(source) + at, column), address(target) + at)
    return r.finish()

"""How an element and its index are held while the networks move them.

A record is a key and an index in 32-bit DST. Keys compare as sign-magnitude words, and the best is
always the greatest: a search for the smallest flips the sign. Padding has a key below every real
one. DST holds two tiles of records, in *slots* 0 and 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from ...dialects import ttkernel as tt
from ...dialects.ttkernel import DataFormat, Setting
from ...dialects.ttkernel.chips import TILE
from ..builder import Scalar
from ..chunks import ceil_log2, next_power_of_two
from .kernel import Buffer
from .selection import Selection
from .tiles import (
    DESCENDING,
    HIGH_HALF,
    LEAST_NORMAL,
    LOW_HALF,
    NORMAL,
    SIGN,
    TF32_SHIFT,
    Feed,
    Table,
    TileOps,
    load_positions,
    mask_below,
    positions,
)
from .words import SPARE, Place, Tf32Words, Words, exact_words

QUIET_NAN = 0x7FC0_0000
PADDING = 0xFFFF_0000

KEY, INDEX = 0, 2
"""The networks want the keys of both slots first, and their indices two tiles further on."""
SLOTS = (0, 1)


@dataclass(frozen=True)
class Records:
    """Any key and any index, as two words. Only `stable_sort`, which ttsim lacks, orders ties."""

    INDEX_BITS: ClassVar[int] = 32
    """How plans name the format."""
    PARTS: ClassVar[tuple[int, ...]] = (KEY, INDEX)
    """The tiles of DST that make up slot 0."""
    SHORTEST_RUN: ClassVar[int] = 4

    selection: Selection
    ttsim: bool
    fold: int = 1

    @property
    def is_legal(self) -> bool:
        return not (self.selection.stable and self.ttsim)

    @cached_property
    def words(self) -> Words:
        return exact_words(self.selection.chip, self.ttsim)

    @cached_property
    def positions(self) -> Table:
        return positions(self.fold)

    @property
    def run(self) -> int:
        """How many records a sorted run holds: `k`, rounded up to what the networks sort."""
        k = self.selection.k
        return 1 if k == 1 else max(self.SHORTEST_RUN, next_power_of_two(k))

    @property
    def run_tiles(self) -> int:
        return max(1, self.run // TILE)

    @property
    def needs_last_phase(self) -> bool:
        """Whether the best run has to be sorted at the end, or is the result as it stands."""
        return self.selection.sorted or self.selection.k < self.run or self.run == 1

    # In L1.

    def pages(self, tiles: int) -> int:
        return tiles * len(self.PARTS) * self.words.PAGES

    def bytes(self, tiles: int) -> int:
        return self.pages(tiles) * self.words.FORMAT.tile_bytes

    def buffer(self, name: str, tiles: int) -> Buffer:
        return self.words.buffer(name, tiles * len(self.PARTS))

    def load(
        self, ops: TileOps, source: Buffer, tile: Scalar, slot: int, transposed: bool = False
    ) -> None:
        for n, part in enumerate(self.PARTS):
            self.words.load(ops, source, tile * len(self.PARTS) + n, part + slot, transposed)

    def store(self, ops: TileOps, *places: Place) -> None:
        """Ends a visit of DST. Each place is a slot, a buffer and a tile of records in it."""
        words = [
            (part + slot, target, tile * len(self.PARTS) + n)
            for slot, target, tile in places
            for n, part in enumerate(self.PARTS)
        ]
        self.words.store(ops, words)

    # The networks.

    @property
    def mode(self) -> dict[str, Setting]:
        """The template arguments of the network calls."""
        return {"stable_sort": True, "tie_order": "Descending"} if self.selection.stable else {}

    def sort(self, ops: TileOps, run: int, direction: Scalar = DESCENDING) -> None:
        """Sorts runs of `run` records, in alternating directions."""
        ops.network(tt.TopkLocalSortOp, direction, ceil_log2(run) - 1, **self.mode)

    def merge(self, ops: TileOps, run: int = TILE, level: Scalar = 0) -> None:
        """Of two opposite runs `run << level` apart, the first gets the best, in bitonic order."""
        ops.network(tt.TopkMergeOp, level, run, **self.mode)

    def rebuild(
        self, ops: TileOps, run: int, direction: Scalar = DESCENDING, level: Scalar = 0
    ) -> None:
        """Sorts the bitonic runs that the merge of `level` leaves, in alternating directions."""
        ops.network(tt.TopkRebuildOp, direction, level, run, ceil_log2(run), 0, **self.mode)

    # From elements, and back.

    @property
    def element_format(self) -> DataFormat:
        """The format in which elements come and go. As a float, a bf16 NaN would become ∞."""
        if self.selection.element == DataFormat.FLOAT32:
            return DataFormat.UINT32
        return DataFormat.FLOAT16_B if self.selection.nnan else DataFormat.UINT16

    def feed(self, tiles: int) -> Feed:
        if self.selection.element == DataFormat.FLOAT32:
            return self.words.feed("elements", tiles, self.fold)
        return Feed(Buffer("elements", self.element_format, tiles), self.fold)

    def encode(self, ops: TileOps, tile: Scalar, padded: bool) -> None:
        """Turns elements into keys. `padded` tells whether they may meet padding."""
        selection = self.selection
        if selection.stable and self.element_format != DataFormat.FLOAT16_B:
            ops.sfpu("add_unary_tile", tile, 0)  # −0 + 0 is +0; the unpacker does this for floats
        if not selection.nnan:
            nan = QUIET_NAN | (SIGN if selection.reduces and not selection.largest else 0)
            ops.sfpu("copy_dest_values", tile, INDEX)
            ops.sfpu("isnan_tile", INDEX)
            ops.sfpu("fill_tile_int", INDEX + 1, nan)
            ops.sfpu("where_tile", INDEX, INDEX + 1, tile, tile)
        if not selection.largest:
            ops.sfpu("bitwise_xor_tile", tile, SIGN)

    def pad(self, ops: TileOps, tile: Scalar, count: int) -> None:
        """Makes padding of all keys but the first `count`."""
        mask_below(ops, self.positions, INDEX, count)
        ops.sfpu("fill_tile_int", INDEX + 1, PADDING)
        ops.sfpu("where_tile", INDEX, tile, INDEX + 1, tile)

    def number(self, ops: TileOps, firsts: Sequence[Scalar]) -> None:
        """Makes records of the keys in both slots, given the index of the first of each."""
        for slot, first in enumerate(firsts):
            load_positions(ops, self.positions, INDEX + slot, first)

    def decode_index(self, ops: TileOps) -> None:
        """Leaves the indices of slot 0 in tile `INDEX`, as plain integers."""

    def decode_value(self, ops: TileOps) -> None:
        """Leaves the values of slot 0 in tile `KEY`, as f32. It comes after `decode_index`."""
        if not self.selection.largest:
            ops.sfpu("bitwise_xor_tile", KEY, SIGN)


class FusedRecords(Records):
    """A bf16 key above a 16-bit index, in one word. It is stable for free."""

    INDEX_BITS: ClassVar = 16
    PARTS: ClassVar = (KEY,)

    @property
    def is_legal(self) -> bool:
        return self.selection.element == DataFormat.FLOAT16_B and self.selection.width <= 1 << 16

    @property
    def mode(self) -> dict[str, Setting]:
        return {"fused": True}

    def number(self, ops: TileOps, firsts: Sequence[Scalar]) -> None:
        super().number(ops, firsts)
        if self.selection.stable:
            ops.fuse()
            return
        for slot in SLOTS:
            ops.sfpu("bitwise_or_binary_tile", KEY + slot, INDEX + slot, KEY + slot)

    def decode_index(self, ops: TileOps) -> None:
        ops.sfpu("copy_dest_values", KEY, INDEX)
        if self.selection.stable:  # fusing has complemented the index of each positive key
            ops.sfpu("right_shift_tile", INDEX, 31, data_format=DataFormat.INT32)
            ops.sfpu("bitwise_xor_binary_tile", KEY, INDEX, INDEX)
            ops.sfpu("bitwise_xor_tile", INDEX, LOW_HALF)
        ops.sfpu("bitwise_and_tile", INDEX, LOW_HALF)

    def decode_value(self, ops: TileOps) -> None:
        ops.sfpu("bitwise_and_tile", KEY, HIGH_HALF)
        super().decode_value(ops)


class NarrowRecords(Records):
    """A bf16 key and its index, each disguised as a TF32 number. Ties are in no order.

    SrcA keeps 19 bits, turns NaN into ∞ and flushes subnormals. So indices start at the least
    normal number, padding comes back as −∞, and real keys are kept finite where that matters.
    """

    INDEX_BITS: ClassVar = 18
    _INDICES: ClassVar = 254 << 10
    """How many positive normal numbers there are."""
    _LEAST: ClassVar = 0xFF7F_E000
    """The least finite number. It is below every finite bf16, and is packed to bf16 as −∞."""

    @property
    def is_legal(self) -> bool:
        selection = self.selection
        fits = selection.element == DataFormat.FLOAT16_B and selection.width <= self._INDICES
        return fits and not selection.stable

    @cached_property
    def words(self) -> Words:
        return Tf32Words()

    def encode(self, ops: TileOps, tile: Scalar, padded: bool) -> None:
        super().encode(ops, tile, padded)
        if not self.selection.nnan:
            # The exponent then starts with 01 or 10, so that every key is normal and finite.
            ops.sfpu("right_shift_tile", tile, 2, data_format=DataFormat.INT32)
            ops.sfpu("bitwise_xor_tile", tile, NORMAL)
        elif padded:
            ops.sfpu("unary_max_tile", tile, self._LEAST)

    def number(self, ops: TileOps, firsts: Sequence[Scalar]) -> None:
        for slot in SLOTS:
            ops.transpose(self.positions, 0, INDEX + slot)
        for slot, first in enumerate(firsts):
            ops.sfpu("add_unary_tile_int32", INDEX + slot, first << TF32_SHIFT)

    def decode_index(self, ops: TileOps) -> None:
        ops.sfpu("add_unary_tile_int32", INDEX, -LEAST_NORMAL)
        ops.sfpu("right_shift_tile", INDEX, TF32_SHIFT)

    def decode_value(self, ops: TileOps) -> None:
        if not self.selection.nnan:
            ops.sfpu("left_shift_tile", KEY, 2)
        super().decode_value(ops)


class RankedRecords(Records):
    """Any key and its index as one number of two digits, so that the plain networks are stable.

    The key becomes an unsigned integer. Its upper 24 bits are the high digit, and the rest, above
    the complemented index, the low digit. Each network runs twice, as in a radix sort: by the low
    digit, and then by the high digit with the place that the first pass gave below it. Between
    networks, the low digit is in the keys' tiles.
    """

    INDEX_BITS: ClassVar = 24
    SHORTEST_RUN: ClassVar = TILE
    _PLACE_BITS: ClassVar = 6
    _LOW_KEY_BITS: ClassVar = 8

    @property
    def _index_mask(self) -> int:
        """A digit has 30 bits. A bf16 key has nothing to put into the low one."""
        return (1 << (30 - self._LOW_KEY_BITS if self._has_long_keys else self.INDEX_BITS)) - 1

    @property
    def _has_long_keys(self) -> bool:
        return self.selection.element == DataFormat.FLOAT32

    @property
    def is_legal(self) -> bool:
        return self.selection.stable and self.selection.width - 1 <= self._index_mask

    @property
    def mode(self) -> dict[str, Setting]:
        return {}

    def sort(self, ops: TileOps, run: int, direction: Scalar = DESCENDING) -> None:
        super().sort(ops, run)
        load_positions(ops, self.positions, SPARE + 1, 0)
        ops.sfpu("bitwise_and_tile", SPARE + 1, TILE - 1)
        ops.sfpu("copy_dest_values", SPARE + 1, SPARE)
        # A place is greater for a greater low digit. A second run ascends.
        ops.sfpu("bitwise_xor_tile", SPARE, run - 1)
        if run > TILE:
            ops.sfpu("bitwise_xor_tile", SPARE + 1, TILE - 1)
        for slot in SLOTS:
            ops.sfpu("bitwise_or_binary_tile", INDEX + slot, SPARE + slot, SPARE + slot)
        for slot in SLOTS:
            ops.sfpu("copy_dest_values", KEY + slot, INDEX + slot)
            ops.sfpu("copy_dest_values", SPARE + slot, KEY + slot)
        super().sort(ops, run, direction)
        for slot in SLOTS:
            ops.sfpu("bitwise_and_tile", KEY + slot, -1 << self._PLACE_BITS)
        self._swap_digits(ops)

    def merge(self, ops: TileOps, run: int = TILE, level: Scalar = 0) -> None:
        """A merge leaves equal positive keys where they are, so it needs no places."""
        for _ in range(2):
            super().merge(ops, run, level)
            self._swap_digits(ops)

    def rebuild(
        self, ops: TileOps, run: int, direction: Scalar = DESCENDING, level: Scalar = 0
    ) -> None:
        """A bitonic run is not bitonic in its low digits."""
        self.sort(ops, run, direction)

    def _swap_digits(self, ops: TileOps) -> None:
        for slot in SLOTS:
            ops.sfpu("copy_dest_values", KEY + slot, SPARE)
            ops.sfpu("copy_dest_values", INDEX + slot, KEY + slot)
            ops.sfpu("copy_dest_values", SPARE, INDEX + slot)

    def number(self, ops: TileOps, firsts: Sequence[Scalar]) -> None:
        for slot, first in enumerate(firsts):
            low, high = KEY + slot, INDEX + slot
            ops.sfpu("copy_dest_values", low, high)
            self._flip_by_sign(ops, high)
            load_positions(ops, self.positions, low, first)
            ops.sfpu("bitwise_xor_tile", low, NORMAL | self._index_mask)
            if self._has_long_keys:
                ops.sfpu("copy_dest_values", high, SPARE)
                ops.sfpu("left_shift_tile", SPARE, 32 - self._LOW_KEY_BITS)
                ops.sfpu("right_shift_tile", SPARE, 2)
                ops.sfpu("bitwise_or_binary_tile", low, SPARE, low)
            ops.sfpu("right_shift_tile", high, 2)
            ops.sfpu("bitwise_and_tile", high, -1 << self._PLACE_BITS)
            ops.sfpu("bitwise_xor_tile", high, NORMAL | SIGN >> 2)

    def _flip_by_sign(self, ops: TileOps, tile: int) -> None:
        """Turns sign and magnitude into an integer of the same order, or back."""
        ops.sfpu("copy_dest_values", tile, SPARE)
        ops.sfpu("right_shift_tile", SPARE, 31, data_format=DataFormat.INT32)
        ops.sfpu("right_shift_tile", SPARE, 1)
        ops.sfpu("bitwise_xor_binary_tile", tile, SPARE, tile)

    def decode_index(self, ops: TileOps) -> None:
        """Puts the key, as an integer, into the other slot, for `decode_value`."""
        ops.sfpu("copy_dest_values", INDEX, KEY + 1)
        ops.sfpu("copy_dest_values", KEY, INDEX)
        ops.sfpu("bitwise_and_tile", INDEX, self._index_mask)
        ops.sfpu("bitwise_xor_tile", INDEX, self._index_mask)

    def decode_value(self, ops: TileOps) -> None:
        high = KEY + 1
        ops.sfpu("left_shift_tile", high, 2)
        ops.sfpu("bitwise_xor_tile", high, SIGN)
        ops.sfpu("left_shift_tile", KEY, 2)
        ops.sfpu("right_shift_tile", KEY, 32 - self._LOW_KEY_BITS)
        ops.sfpu("bitwise_or_binary_tile", KEY, high, KEY)
        self._flip_by_sign(ops, KEY)
        if not self._has_long_keys:
            ops.sfpu("bitwise_and_tile", KEY, HIGH_HALF)
        super().decode_value(ops)


FORMATS = {kind.INDEX_BITS: kind for kind in (FusedRecords, NarrowRecords, RankedRecords, Records)}

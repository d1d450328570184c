"""How an element and its index are held while the networks move them.

A record is a key and an index in 32-bit DST. Keys compare as sign-magnitude words, and the best is
always the greatest: a search for the smallest flips the sign. Padding has a key below every real
one. DST holds two tiles of records, in *slots* 0 and 1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from .....dialects import ttkernel as tt
from .....dialects.ttkernel import DataFormat, Setting
from .....dialects.ttkernel.chips import TILE
from ....builder import Scalar, named
from ....chunks import ceil_log2, next_power_of_two
from ...builder.calls import TileOps
from ...builder.kernel import Buffer, Routine
from ...builder.tiles import DESCENDING, Feed, Table, load_positions, mask_below, positions
from ...builder.words import SPARE, Place, Tf32Words, Words, exact_words
from ...keys import HIGH_HALF, LEAST_NORMAL, LOW_HALF, NORMAL, PADDING, QUIET_NAN, SIGN, TF32_SHIFT
from ..selection import Selection

KEY, INDEX = 0, 2
"""The networks want the keys of both slots first, and their indices two tiles further on."""
SLOTS = (0, 1)

Location = tuple[Buffer, Scalar]
"""A buffer, and a tile of records in it."""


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

    @property
    def positions(self) -> Table:
        return positions(self.fold)

    @property
    def uses_whole_dst(self) -> bool:
        return self.words.USES_SPARES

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
        self, ops: TileOps, source: Buffer, tile: Scalar, slot: Scalar, transposed: bool = False
    ) -> None:
        def body(ops: TileOps, source: Buffer, tile: Scalar, slot: Scalar) -> None:
            for n, part in enumerate(self.PARTS):
                self.words.load(ops, source, self._first_part(tile) + n, part + slot, transposed)

        name = "load_transposed" if transposed else "load_records"
        self.perform(ops, name, body, self.words.USES_SPARES, source=source, tile=tile, slot=slot)

    def store(self, ops: TileOps, target: Buffer, tile: Scalar) -> None:
        """Ends a visit of DST, with slot 0 going to a tile of `target`."""

        def body(ops: TileOps, target: Buffer, tile: Scalar) -> None:
            self.words.store(ops, self._places(0, target, tile))

        self.perform(ops, "store_records", body, self.words.USES_SPARES, target=target, tile=tile)

    def store_pair(self, ops: TileOps, first: Location, second: Location) -> None:
        """As `store`, for both slots."""

        def body(ops: TileOps, a: Buffer, i: Scalar, b: Buffer, j: Scalar) -> None:
            self.words.store(ops, self._places(0, a, i) + self._places(1, b, j))

        names = ("first", "first_tile", "second", "second_tile")
        arguments = dict(zip(names, (*first, *second), strict=True))
        self.perform(ops, "store_pair", body, self.words.USES_SPARES, **arguments)

    def _places(self, slot: int, target: Buffer, tile: Scalar) -> list[Place]:
        first = self._first_part(tile)
        return [(part + slot, target, first + n) for n, part in enumerate(self.PARTS)]

    def _first_part(self, tile: Scalar) -> Scalar:
        """Where a tile of records starts in its buffer, in tiles of words."""
        return named("at", tile * len(self.PARTS))

    def perform(
        self,
        ops: TileOps,
        name: str,
        body: Callable[..., None],
        is_long: bool,
        **arguments: Scalar | Buffer,
    ) -> None:
        """A long body becomes a function, which keeps the IR and the emitted source short."""
        if not is_long:
            body(ops, *arguments.values())
            return
        routine = self._routines.setdefault(name, Routine(name, list(arguments), body))
        ops.outline(routine, *arguments.values())

    @cached_property
    def _routines(self) -> dict[str, Routine]:
        return {}

    # The networks.

    @property
    def mode(self) -> dict[str, Setting]:
        """The template arguments of the network calls."""
        return {"stable_sort": True, "tie_order": "Descending"} if self.selection.stable else {}

    def sort(self, ops: TileOps, run: int, direction: Scalar = DESCENDING) -> None:
        """Sorts runs of `run` records, in alternating directions."""
        ops.network(tt.TopkLocalSortOp, direction, ceil_log2(run) - 1, **self.mode)

    def merge(self, ops: TileOps, run: Scalar = TILE, level: Scalar = 0) -> None:
        """Of two opposite runs `run << level` apart, the first gets the best, in bitonic order."""
        ops.network(tt.TopkMergeOp, level, run, **self.mode)

    def rebuild(
        self, ops: TileOps, run: int, direction: Scalar = DESCENDING, level: Scalar = 0
    ) -> None:
        """Sorts the bitonic runs that the merge of `level` leaves, in alternating directions."""
        ops.network(tt.TopkRebuildOp, direction, level, run, ceil_log2(run), 0, **self.mode)

    @property
    def reversal(self) -> dict[int, int]:
        """For each part, the bits whose complement reverses the order of records."""
        return {KEY: SIGN, INDEX: (1 << 24) - 1} if "stable_sort" in self.mode else {KEY: SIGN}

    def reverse_rows(self, ops: TileOps, rows: int, bit: Scalar) -> None:
        """Reverses the records of some rows of DST, which go in groups of `rows`.

        They are those for which a group's first row has one of `bit` and `bit + 1` set.
        """
        mask, scratch = SPARE, SPARE + 1
        load_positions(ops, self.positions, mask, 0)
        ops.bitwise_and_tile(mask, TILE - rows)
        ops.copy_dest_values(mask, scratch)
        ops.right_shift_tile(scratch, 1)
        ops.bitwise_xor_binary_tile(mask, scratch, mask)
        ops.left_shift_tile(mask, 31 - bit)
        ops.right_shift_tile(mask, 31, signed=True)
        for part, bits in self.reversal.items():
            ops.copy_dest_values(mask, scratch)
            ops.bitwise_and_tile(scratch, bits)
            for slot in SLOTS:
                ops.bitwise_xor_binary_tile(part + slot, scratch, part + slot)

    # From elements, and back.

    @property
    def element_format(self) -> DataFormat:
        """The format in which elements come and go. As a float, a bf16 NaN would become ∞."""
        if self.selection.element == DataFormat.FLOAT32:
            return DataFormat.UINT32
        return DataFormat.FLOAT16_B if self.selection.nnan else DataFormat.UINT16

    @cached_property
    def feed(self) -> Feed:
        if self.selection.element == DataFormat.FLOAT32:
            return self.words.feed("elements", 8, self.fold)
        return Feed(Buffer("elements", self.element_format, 8), self.fold)

    def encode(self, ops: TileOps, tile: Scalar, padded: bool) -> None:
        """Turns elements into keys. `padded` tells whether they may meet stored padding."""
        selection = self.selection
        if selection.stable and self.element_format != DataFormat.FLOAT16_B:
            ops.add_unary_tile(tile, 0)  # −0 + 0 is +0; the unpacker does this for floats
        if not selection.nnan:
            nan = QUIET_NAN | (SIGN if selection.reduces and not selection.largest else 0)
            ops.copy_dest_values(tile, INDEX)
            ops.isnan_tile(INDEX)
            ops.fill_tile_int(INDEX + 1, nan)
            ops.where_tile(INDEX, INDEX + 1, tile, tile)
        if not selection.largest:
            ops.bitwise_xor_tile(tile, SIGN)

    def pad(self, ops: TileOps, tile: Scalar, count: int) -> None:
        """Makes padding of all keys but the first `count`."""
        mask_below(ops, self.positions, INDEX, count)
        ops.fill_tile_int(INDEX + 1, PADDING)
        ops.where_tile(INDEX, tile, INDEX + 1, tile)

    def number(self, ops: TileOps, firsts: Sequence[Scalar]) -> None:
        """Makes records of the keys in both slots, given the index of the first of each."""
        for slot, first in enumerate(firsts):
            load_positions(ops, self.positions, INDEX + slot, first)

    def decode_index(self, ops: TileOps) -> None:
        """Leaves the indices of slot 0 in tile `INDEX`, as plain integers."""

    def decode_value(self, ops: TileOps) -> None:
        """Leaves the values of slot 0 in tile `KEY`, as f32. It comes after `decode_index`."""
        if not self.selection.largest:
            ops.bitwise_xor_tile(KEY, SIGN)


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
            ops.bitwise_or_binary_tile(KEY + slot, INDEX + slot, KEY + slot)

    def decode_index(self, ops: TileOps) -> None:
        if self.selection.stable:
            self.unfuse(ops, 0)
            return
        ops.copy_dest_values(KEY, INDEX)
        ops.bitwise_and_tile(INDEX, LOW_HALF)

    @staticmethod
    def unfuse(ops: TileOps, slot: int) -> None:
        """Gives the indices of stable records. Fusing has complemented those of positive keys."""
        ops.copy_dest_values(KEY + slot, INDEX + slot)
        ops.right_shift_tile(INDEX + slot, 31, signed=True)
        ops.bitwise_xor_binary_tile(KEY + slot, INDEX + slot, INDEX + slot)
        ops.bitwise_xor_tile(INDEX + slot, LOW_HALF)
        ops.bitwise_and_tile(INDEX + slot, LOW_HALF)

    def decode_value(self, ops: TileOps) -> None:
        ops.bitwise_and_tile(KEY, HIGH_HALF)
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
            ops.right_shift_tile(tile, 2, signed=True)
            ops.bitwise_xor_tile(tile, NORMAL)
        elif padded:
            ops.unary_max_tile(tile, self._LEAST)

    def number(self, ops: TileOps, firsts: Sequence[Scalar]) -> None:
        for slot in SLOTS:
            ops.transpose(self.positions, 0, INDEX + slot)
        for slot, first in enumerate(firsts):
            ops.add_unary_tile_int32(INDEX + slot, first << TF32_SHIFT)

    def decode_index(self, ops: TileOps) -> None:
        ops.add_unary_tile_int32(INDEX, -LEAST_NORMAL)
        ops.right_shift_tile(INDEX, TF32_SHIFT)

    def decode_value(self, ops: TileOps) -> None:
        if not self.selection.nnan:
            ops.left_shift_tile(KEY, 2)
        super().decode_value(ops)

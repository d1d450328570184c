"""Records that the plain networks sort stably, whatever the key and the width."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from .....dialects.ttkernel import DataFormat, Setting
from .....dialects.ttkernel.chips import TILE
from ....builder import Scalar
from ...builder.calls import TileOps
from ...builder.tiles import DESCENDING, load_positions
from ...builder.words import SPARE
from ...keys import HIGH_HALF, NORMAL, SIGN
from .records import INDEX, KEY, SLOTS, FusedRecords, Records

_DIGIT_BITS, _PLACE_BITS, _LOW_KEY_BITS = 30, 6, 8
_LOW, _HIGH = KEY, INDEX
"""Where the digits lie between networks."""


class RankedRecords(Records):
    """A key and its index as one number of two digits.

    The key becomes an unsigned integer. Its upper 24 bits are the high digit, and the rest, above
    the complemented index, the low digit. Each network runs twice, as in a radix sort: by the low
    digit, and then by the high digit, with the place that the first pass gave in its lowest bits.
    """

    INDEX_BITS: ClassVar = 24
    SHORTEST_RUN: ClassVar = TILE

    @property
    def _has_long_keys(self) -> bool:
        """A bf16 key has nothing to put into the low digit."""
        return self.selection.element == DataFormat.FLOAT32

    @property
    def _index_mask(self) -> int:
        return (1 << (_DIGIT_BITS - _LOW_KEY_BITS if self._has_long_keys else self.INDEX_BITS)) - 1

    @property
    def is_legal(self) -> bool:
        """A stable op whose indices go unused keeps the plans that it has with them."""
        selection = self.selection
        return (
            selection.stable or not selection.indices
        ) and selection.width - 1 <= self._index_mask

    @property
    def uses_whole_dst(self) -> bool:
        return True

    @property
    def mode(self) -> dict[str, Setting]:
        return {}

    @property
    def reversal(self) -> dict[int, int]:
        return {_LOW: NORMAL - 1, _HIGH: NORMAL - (1 << _PLACE_BITS)}

    def sort(self, ops: TileOps, run: int, direction: Scalar = DESCENDING) -> None:
        def body(ops: TileOps, direction: Scalar) -> None:
            Records.sort(self, ops, run)
            self._find_places(ops, run)
            for slot in SLOTS:
                ops.bitwise_or_binary_tile(_HIGH + slot, SPARE + slot, SPARE + slot)
            for slot in SLOTS:
                ops.copy_dest_values(_LOW + slot, INDEX + slot)
                ops.copy_dest_values(SPARE + slot, KEY + slot)
            Records.sort(self, ops, run, direction)
            for slot in SLOTS:
                ops.bitwise_and_tile(KEY + slot, -1 << _PLACE_BITS)
            _swap_digits(ops)

        self.perform(ops, f"sort_{run}_stably", body, True, direction=direction)

    def _find_places(self, ops: TileOps, run: int) -> None:
        """Fills the spare tiles with numbers that fall and rise as the runs of a sort do."""
        load_positions(ops, self.positions, SPARE + 1, 0)
        ops.bitwise_and_tile(SPARE + 1, TILE - 1)
        ops.copy_dest_values(SPARE + 1, SPARE)
        ops.bitwise_xor_tile(SPARE, run - 1)
        if run > TILE:
            ops.bitwise_xor_tile(SPARE + 1, TILE - 1)

    def merge(self, ops: TileOps, run: Scalar = TILE, level: Scalar = 0) -> None:
        """A merge leaves equal positive keys where they are, so it needs no places."""

        def body(ops: TileOps, run: Scalar) -> None:
            for _ in range(2):
                Records.merge(self, ops, run)
                _swap_digits(ops)

        self.perform(ops, "merge_stably", body, True, run=run)

    def rebuild(
        self, ops: TileOps, run: int, direction: Scalar = DESCENDING, level: Scalar = 0
    ) -> None:
        """A bitonic run is not bitonic in its low digits."""
        self.sort(ops, run, direction)

    def number(self, ops: TileOps, firsts: Sequence[Scalar]) -> None:
        for slot, first in enumerate(firsts):
            load_positions(ops, self.positions, INDEX + slot, first)
        self._make_digits(ops)

    @cached_property
    def local(self) -> FusedRecords | None:
        """Cheaper records in the same order, for a stretch of a row of at most 65,536."""
        return None if self._has_long_keys else _LocalRecords(self.selection, self.ttsim, self.fold)

    def widen(self, ops: TileOps, first: Scalar) -> None:
        """Converts the `local` records of a stretch that starts at index `first`."""
        for slot in SLOTS:
            FusedRecords.unfuse(ops, slot)
            ops.add_unary_tile_int32(INDEX + slot, first)
            ops.bitwise_and_tile(KEY + slot, HIGH_HALF)
        self._make_digits(ops)

    def _make_digits(self, ops: TileOps) -> None:
        def body(ops: TileOps, slot: Scalar) -> None:
            key, index, low, high = KEY + slot, INDEX + slot, _LOW + slot, _HIGH + slot
            _flip_by_sign(ops, key, SPARE + 1)
            ops.bitwise_xor_tile(index, NORMAL | self._index_mask)
            if self._has_long_keys:
                ops.copy_dest_values(SPARE + 1, key)
                ops.left_shift_tile(key, 32 - _LOW_KEY_BITS)
                ops.right_shift_tile(key, 32 - _DIGIT_BITS)
                ops.bitwise_or_binary_tile(key, index, low)
            else:
                ops.copy_dest_values(index, low)
            ops.copy_dest_values(SPARE + 1, high)
            ops.right_shift_tile(high, 32 - _DIGIT_BITS)
            ops.bitwise_and_tile(high, -1 << _PLACE_BITS)
            ops.bitwise_xor_tile(high, NORMAL | SIGN >> (32 - _DIGIT_BITS))

        for slot in SLOTS:
            self.perform(ops, "make_digits", body, True, slot=slot)

    def decode_index(self, ops: TileOps) -> None:
        """Moves the high digit to the other slot, for `decode_value`."""
        ops.copy_dest_values(_HIGH, KEY + 1)
        ops.copy_dest_values(_LOW, INDEX)
        ops.bitwise_and_tile(INDEX, self._index_mask)
        ops.bitwise_xor_tile(INDEX, self._index_mask)

    def decode_value(self, ops: TileOps) -> None:
        key = KEY + 1
        if not self.selection.indices:
            ops.copy_dest_values(_HIGH, key)
        ops.left_shift_tile(key, 32 - _DIGIT_BITS)
        ops.bitwise_xor_tile(key, SIGN)
        if self._has_long_keys:
            ops.left_shift_tile(_LOW, 32 - _DIGIT_BITS)
            ops.right_shift_tile(_LOW, 32 - _LOW_KEY_BITS)
            ops.bitwise_or_binary_tile(key, _LOW, key)
        _flip_by_sign(ops, key, KEY)
        if not self._has_long_keys:
            ops.bitwise_and_tile(KEY, HIGH_HALF)
        super().decode_value(ops)


class _LocalRecords(FusedRecords):
    """Fused records whose runs are as long as ranked ones."""

    SHORTEST_RUN: ClassVar = RankedRecords.SHORTEST_RUN


def _swap_digits(ops: TileOps) -> None:
    for slot in SLOTS:
        ops.copy_dest_values(KEY + slot, SPARE)
        ops.copy_dest_values(INDEX + slot, KEY + slot)
        ops.copy_dest_values(SPARE, INDEX + slot)


def _flip_by_sign(ops: TileOps, source: Scalar, target: Scalar) -> None:
    """Turns sign and magnitude into a two's complement integer of the same order, or back."""
    ops.copy_dest_values(source, SPARE)
    ops.right_shift_tile(SPARE, 31, signed=True)
    ops.right_shift_tile(SPARE, 1)
    ops.bitwise_xor_binary_tile(source, SPARE, target)

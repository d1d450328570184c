"""How the elements of a unit become records: with their positions, or as padding past the end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

from .....dialects.sfpu import address
from .....dialects.sfpu import instructions as ops
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, named
from ....chunks import ceil_log2
from ...keys import LOW_HALF
from ...sfpu.allocation import Place
from ...sfpu.builder import RoutineBuilder, Vector
from .dst import OCTETS, SLOTS
from .records import Label, Records
from .units import Bands, Staging


@dataclass(frozen=True)
class Lengths:
    """The lengths of a band's rows, as parameters of a routine. DST may have no room for them."""

    bands: Bands
    width: int

    @property
    def kinds(self) -> int:
        """Octets whose numbers are equal modulo this have the same rows."""
        return OCTETS if self.bands.height == TILE else min(self.bands.filled, 2)

    def halves(self, name: str, number: Scalar) -> dict[str, Scalar]:
        """The arguments for a number up to the width."""
        if self.width <= LOW_HALF:
            return {name: number}
        halves = {name: number & LOW_HALF, f"{name}_high": number >> 16}
        return {key: named(key, half) for key, half in halves.items()}

    def load(self, r: RoutineBuilder, name: str, into: Vector) -> Vector:
        r.emit(ops.LoadImmediateOp, "ushort", into, imm=r.parameter(name))
        if self.width > LOW_HALF:
            r.set_half(into, "upper", r.parameter(f"{name}_high"))
        return into

    def arguments(self, lengths: Sequence[Scalar]) -> dict[str, Scalar]:
        each = (self.halves(f"length{row}", length) for row, length in enumerate(lengths))
        return {name: half for halves in each for name, half in halves.items()}

    def of(self, r: RoutineBuilder, octet: int) -> Vector:
        """The length of each lane's row. Each length overwrites the lanes from its own on."""
        octet %= self.kinds
        top = min(octet // 2 * FACE + octet % 2, self.bands.filled - 1)
        others = range(top + 2, min(top - top % FACE + FACE, self.bands.filled), 2)
        lengths = self.load(r, f"length{top}", r.fresh())
        if others:
            rows = r.and_(r.constant(min(self.bands.height, FACE) - 2), r.twice_the_lane)
            with r.narrowing():
                for row in others:
                    r.emit(ops.IntegerAddOp, "imm_gte0", rows, rows, imm=-2)
                    self.load(r, f"length{row}", lengths)
        return lengths


@dataclass(frozen=True)
class Numbering:
    """What a routine has to know to number the elements of a unit, which a source has loaded."""

    staging: Staging
    height: int
    piece_span: int = TILE
    """How many positions lie between the starts of two pieces."""
    is_long: bool = False
    """Whether positions may need more than 16 bits."""
    masks: bool = False
    """Whether some elements may lie past the end of the row."""
    lengths: Lengths | None = None
    stride: int = field(default=1, kw_only=True)
    """How many positions lie between neighbours in a piece."""

    @property
    def is_uniform(self) -> bool:
        """Whether all rows of the unit have the same positions, all of them real."""
        return self.height == TILE and not (self.masks or self.is_long)

    def start(self, octet: int) -> int:
        """How far from the unit's first position the octet's own lies."""
        first_row = octet // 2 * FACE + octet % 2
        return first_row // self.height * self.piece_span

    def lanes(self, r: RoutineBuilder, tile: int, octet: int) -> tuple[Vector, Vector]:
        """The positions of an octet's first vector, less `start`; and those less the row's end."""
        steps, bits = self.staging.steps(r), range(self.stride.bit_length())
        offsets = reduce(r.iadd, (r.shift(steps, n) for n in bits if self.stride >> n & 1))
        if self.height < FACE:
            pieces = r.and_(r.constant(FACE - self.height), r.twice_the_lane)
            shift = ceil_log2(self.piece_span) - ceil_log2(self.height)
            offsets = r.or_(offsets, r.shift(pieces, shift))
        if self.lengths:
            positions = r.iadd(self.lengths.load(r, "position", r.fresh()), offsets)
            return offsets, r.isub(positions, self.lengths.of(r, octet))
        return offsets, r.isub(offsets, r.immediate(r.parameter("left"))) if self.masks else offsets

    def labels(self, r: RoutineBuilder, records: Records, positions: Vector) -> Vector:
        first = r.immediate(r.parameter("first"))
        if self.is_long or records.LAST_LABEL > LOW_HALF:
            r.set_half(first, "upper", r.parameter("first_high"))
        return r.isub(first, positions) if records.counts_down else r.iadd(positions, first)

    @property
    def kinds(self) -> int:
        """Octets whose numbers are equal modulo this have the same `lanes`."""
        return self.lengths.kinds if self.lengths else 1

    @property
    def octets(self) -> list[int]:
        """All four, with those of a kind together."""
        return sorted(range(OCTETS), key=lambda octet: octet % self.kinds)


def greatest(r: RoutineBuilder, keys: Iterator[Vector]) -> Vector:
    best = next(keys)
    for key in keys:
        r.order(best, key)
    return best


class Encoder:
    """Makes the records of a unit, within one routine."""

    def __init__(
        self, r: RoutineBuilder, records: Records, numbering: Numbering, tile: int
    ) -> None:
        self.r, self.records, self.numbering, self.tile = r, records, numbering, tile
        self._lanes: dict[int, tuple[Vector, Vector]] = {}
        self._flipped: dict[tuple[int, Vector], Vector] = {}

    def element(self, octet: int, slot: int) -> Vector:
        staging = self.numbering.staging
        return staging.load(self.r, address(self.tile, staging.vector(octet, slot)))

    def encode_uniform(self, x: Vector, position: int) -> Vector:
        """The record of a vector whose lanes all have one position."""
        step = -position if self.records.counts_down else position
        label = self.r.parameter("first").shifted(step)
        return self.records.encode(self.r, x, label)

    def record(self, octet: int, slot: int) -> Vector:
        label = self._label(octet, slot)
        record = self.records.encode(self.r, self.element(octet, slot), label)
        self._mask(self.records.parts(record), octet, slot)
        return record

    def best(self, octet: int) -> Vector:
        """The best key that each lane has in an octet, for records without positions."""
        r, records, numbering = self.r, self.records, self.numbering
        keys = (records.encode(r, self.element(octet, slot), Place(0)) for slot in range(SLOTS))
        if not numbering.masks:
            return greatest(r, keys)
        excess, start = self._numbers(octet)[1], numbering.start(octet)
        excess = r.iadd(excess, start) if start else excess
        records.pad(r, [best := r.fresh()])
        with r.narrowing():  # A lane that has passed the end of its row stays disabled.
            for slot in range(SLOTS):
                position = numbering.staging.position(slot)
                r.emit(ops.IntegerAddOp, "imm_lt0", r.fresh(), excess, imm=position)
                r.order(best, next(keys))
        return best

    def flipped_words(self, x: Vector, octet: int, slot: int, flips: Vector) -> Sequence[Vector]:
        """The record of the elements `x`, with some bits toggled. Swaps must not be paired."""
        r, records = self.r, self.records
        if records.WORDS == 1 and records.HAS_POSITION and not self.numbering.masks:
            # The label toggles bits of the key anyway, so it can bring the sign bit along.
            if (octet, flips) not in self._flipped:
                self._flipped[octet, flips] = r.xor(self._numbers(octet)[0], flips)
            return records.words(r, x, self._label(octet, slot, self._flipped[octet, flips]))
        self._mask(words := records.words(r, x, self._label(octet, slot)), octet, slot)
        for word in records.compared(words):
            r.emit(ops.XorOp, "", word, flips)
        return words

    def _offset(self, octet: int, slot: int) -> int:
        numbering = self.numbering
        return numbering.start(octet) + numbering.staging.position(slot) * numbering.stride

    def _label(self, octet: int, slot: int, first: Vector | None = None) -> Label:
        if not self.records.HAS_POSITION:
            return Place(0)
        offset = self._offset(octet, slot) * (-1 if self.records.counts_down else 1)
        return self.r.iadd(first or self._numbers(octet)[0], offset)

    def _mask(self, words: Sequence[Vector], octet: int, slot: int) -> None:
        """Makes padding of the records that lie past the end of their rows."""
        if self.numbering.masks:
            excess, offset = self._numbers(octet)[1], self._offset(octet, slot)
            excess = self.r.iadd(excess, offset) if offset >= 1 << 11 else excess
            with self.r.narrowing():
                addend = 0 if offset >= 1 << 11 else offset
                self.r.emit(ops.IntegerAddOp, "imm_gte0", self.r.fresh(), excess, imm=addend)
                self.records.pad(self.r, words)

    def _numbers(self, octet: int) -> tuple[Vector, Vector]:
        key = octet % self.numbering.kinds
        if key not in self._lanes:
            positions, excess = self.numbering.lanes(self.r, self.tile, octet)
            if self.records.HAS_POSITION:
                positions = self.numbering.labels(self.r, self.records, positions)
            self._lanes[key] = positions, excess
        return self._lanes[key]

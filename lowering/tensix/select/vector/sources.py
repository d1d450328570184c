"""How the elements of a tensor reach DST, and become records there.

Cores take the rows in *bands* of 32 or fewer. A *unit* is one tile of DST's worth of a band: if the
band is lower than a tile, several tiles' pieces of it stacked, and all of it transposed.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from typing import ClassVar, NamedTuple, Self, overload

from xdsl.ir import SSAValue

from .....dialects import ttkernel as tt
from .....dialects.sfpu import Routine, address
from .....dialects.sfpu import instructions as ops
from .....dialects.ttkernel import DataFormat
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, maximum, minimum, named
from ....chunks import ceil_div, ceil_log2
from ...builder.kernel import Buffer, Compute, Mover
from ...builder.stages import Prologue
from ...keys import LOW_HALF
from ...sfpu.allocation import Place
from ...sfpu.builder import RoutineBuilder, Vector
from ..selection import Selection
from .dst import OCTETS, SLOTS, Transport, join_halves, transposed_vector
from .records import WORD_POSITIONS, Label, Records


@overload
def row_start(row: int) -> int: ...
@overload
def row_start(row: Scalar) -> Scalar: ...
def row_start(row: Scalar) -> Scalar:
    """Where a row begins in its tile, in elements. The rows of the lower half skip a face."""
    return named("row_start", (row + (row & FACE)) * FACE)


def is_height(height: int) -> bool:
    """Whether bands of so many rows fill a tile evenly."""
    return 0 < height <= TILE and TILE % height == 0


@dataclass(frozen=True)
class Bands:
    rows: int
    height: int

    @property
    def count(self) -> int:
        return ceil_div(self.rows, self.height)

    @property
    def filled(self) -> int:
        """How many rows the fullest band has."""
        return min(self.rows, self.height)

    @property
    def pieces(self) -> int:
        """How many tiles of the tensor have a piece in a unit."""
        return TILE // self.height

    @property
    def planes(self) -> int:
        """How many octets hold different rows. The others hold further pieces of the same rows."""
        return OCTETS if self.height == TILE else min(self.rows, 2)

    @property
    def sheets(self) -> int:
        """How many octets each plane has in a unit."""
        return min(self.pieces, 2)

    def octet(self, plane: int, sheet: int) -> int:
        return plane + 2 * sheet

    @property
    def rotations(self) -> list[int]:
        """The distances between the lanes of an octet that hold the same row."""
        return [distance for distance in (4, 2, 1) if 2 * distance >= self.height]

    def place(self, band: Scalar) -> tuple[Scalar, Scalar]:
        """The row of tiles that holds a band, and the band's first row in it."""
        if self.count == 1 or self.height == TILE:
            return band, 0
        return named("tile_row", band // self.pieces), named(
            "top", band % self.pieces * self.height
        )


@dataclass(frozen=True)
class Staging:
    """How a unit lies in its tile of DST."""

    in_low_halves: bool = False
    """The elements are bf16 that came as `UInt16`, which keeps NaN."""
    interleaved: bool = False
    """The elements came as halves, and joining those has shuffled the positions."""

    def vector(self, octet: int, slot: int) -> int:
        if self.interleaved:
            return octet % 2 * 16 + octet // 2 * 8 + slot % 4 * 2 + slot // 4
        return transposed_vector(octet, slot)

    def position(self, slot: int) -> int:
        """Where the first row of a vector's lanes lies among the 32 positions of its piece."""
        return slot // 4 * 16 + slot % 4 * 2 if self.interleaved else 4 * slot

    def step(self, row: int) -> int:
        """How much further another row of lanes lies."""
        return row // 2 + 8 * (row % 2) if self.interleaved else row

    def steps(self, r: RoutineBuilder) -> Vector:
        """`step`, for each lane."""
        if not self.interleaved:
            return r.shift(r.twice_the_lane, -4)
        low = r.and_(r.constant(8), r.shift(r.twice_the_lane, -1))
        return r.or_(low, r.shift(r.twice_the_lane, -5))

    def load(self, r: RoutineBuilder, at: int) -> Vector:
        """The f32 bits of a vector."""
        return r.shift(r.load(at), 16 * self.in_low_halves)


@cache
def _interleaving() -> Routine:
    r = RoutineBuilder("join_words", "Joins half a tile of f32, whose halves lie side by side.")
    target = r.parameter("half")
    for quarter in range(4):
        starts = [16 * right + 4 * quarter + 2 * row for row in (0, 1) for right in (0, 1)]
        words = [join_halves(r, address(1, start), address(1, start + 1)) for start in starts]
        r.transpose(words)
        for n, word in enumerate(words):
            r.store(word, target.shifted(address(0, 8 * (n // 2) + 2 * quarter + n % 2)))
    return r.finish()


@dataclass(frozen=True)
class Tiles:
    """The way of a tensor's tiles from DRAM into DST."""

    selection: Selection
    bands: Bands
    depth: int = 8
    """How many units wait in L1."""

    @property
    def across(self) -> int:
        return ceil_div(self.selection.width, TILE)

    @property
    def element_bytes(self) -> int:
        return self.selection.element.element_bytes

    @cached_property
    def staging(self) -> Staging:
        if self.element_bytes == 4:
            return Staging(interleaved=Transport.of(self.selection.chip).halved)
        return Staging(in_low_halves=not self.selection.nnan)

    @property
    def pages(self) -> int:
        """How many pages a unit takes, and how many tiles of DST on its way."""
        return 1 + self.staging.interleaved

    @cached_property
    def buffer(self) -> Buffer:
        if self.element_bytes == 4:
            return Transport.of(self.selection.chip).buffer("input", self.depth)
        format = DataFormat.UINT16 if self.staging.in_low_halves else DataFormat.FLOAT16_B
        return Buffer("input", format, self.depth)

    @property
    def is_aligned(self) -> bool:
        """Whether DRAM can deliver a piece to any place in a unit."""
        piece = self.bands.height * FACE * self.element_bytes
        return piece >= self.selection.chip.dram_read_alignment

    @cached_property
    def _detour(self) -> Buffer:
        return Buffer("shifted_rows", self.buffer.format, 1)

    def each_piece(
        self, b: Mover, top: Scalar, to: Scalar, height: int
    ) -> Iterator[tuple[Scalar, Scalar]]:
        """Gives the number of each `height` rows of the unit at `to`, and where to read them to.

        On Blackhole, one row of bf16 can only be read to every second row of a unit. The others go
        next to their places in a spare tile, which is then copied over, shifted by one row.
        """
        size = self.element_bytes
        if self.is_aligned:
            with b.loop(0, TILE // height, name="piece") as piece:
                yield piece, named("start", to + row_start(piece * height) * size)
            return
        odd, spare = named("odd", top % 2), named("spare", b.ask(tt.GetWritePtrOp, self._detour))
        with b.loop(0, TILE, 2, name="pair") as pair:
            yield pair + (1 - odd), named("start", spare + row_start(pair + odd) * size)
        b.emit(tt.NocAsyncReadBarrierOp)
        row = FACE * size
        source = b.on_core(b.core(), spare + odd * row)
        b.read(source, to + (1 - odd) * row, self.buffer.page_bytes - row)
        b.emit(tt.NocAsyncReadBarrierOp)
        with b.loop(0, TILE, 2, name="pair") as pair:
            yield pair + odd, named("start", to + row_start(pair + odd) * size)

    def read(
        self, b: Mover, x: SSAValue, band: Scalar, first: Scalar, stride: int, to: Scalar
    ) -> None:
        """Reads the pieces of tiles `first`, `first + stride`, … One past the end is the last."""
        height, size = self.bands.height, self.element_bytes
        tile_row, top = self.bands.place(band)
        for piece, start in self.each_piece(b, top, to, height):
            column = minimum(first + piece * stride, self.across - 1)
            page = named("page", tile_row * self.across + column)
            if height == TILE:
                b.read_tile(x, page, to)
            elif height == FACE:
                half = FACE * TILE * size
                b.read(b.in_tile(x, page, top * TILE * size), to + piece * half, half)
            else:
                within = row_start(top) * size
                for face in (0, FACE * FACE * size):
                    b.read(b.in_tile(x, page, within + face), start + face, height * FACE * size)

    def load(self, b: Compute, tile: Scalar) -> None:
        with b.consuming(self.buffer, self.pages):
            if not self.staging.interleaved:
                b.transpose(self.buffer, 0, tile)
                return
            for half in (0, 1):
                b.copy(self.buffer, half, tile + 1)
                b.run(_interleaving(), address(0, 16 * half), tile=tile)
        b.transpose_dest(tile)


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


class Ends(NamedTuple):
    """Where the rows of a band end, within the width."""

    horizon: Scalar | None = None
    """The elements from here on can be skipped."""
    lengths: tuple[Scalar, ...] = ()
    """The elements of each row from here on have to be masked."""


class Source(ABC):
    """The keys that a selection sees: `width` for each row, a unit at a time."""

    tiles: Tiles
    is_in_order: ClassVar[bool] = True
    """Whether key n has position n."""
    skips_within_units: ClassVar[bool] = False
    """Whether a horizon makes every unit cheaper, rather than leaving out the last ones."""
    _lengths: Mapping[str, Scalar] = {}
    """The arguments that tell a routine the lengths."""

    @property
    def batches(self) -> int:
        """In how many steps the reader hands over a unit."""
        return 1

    @property
    def bands(self) -> Bands:
        return self.tiles.bands

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def positions(self) -> int:
        """A bound on the positions that its records get."""
        return self.width

    @property
    def span(self) -> int:
        """How many keys of a row a unit has."""
        return TILE * self.bands.pieces

    @property
    def units(self) -> int:
        return ceil_div(self.width, self.span)

    @property
    def whole_units(self) -> int:
        """How many of the first units need no mask."""
        return self.width // self.span

    @property
    def dst_tiles(self) -> int:
        """How many tiles of DST `load` overwrites. The unit ends in the first."""
        return self.tiles.pages

    @property
    def staging(self) -> Staging:
        return self.tiles.staging

    @property
    def lengths(self) -> Lengths | None:
        return Lengths(self.bands, self.positions) if self.tiles.selection.lengths else None

    def within(self, ends: Ends) -> Self:
        """The source for one band."""
        source = copy(self)
        if self.lengths:
            source._lengths = self.lengths.arguments(ends.lengths)
        return source

    def keys_before(self, horizon: Scalar) -> Scalar:
        """How many of its first keys stand for all elements before a horizon."""
        return horizon

    def numbering(self, records: Records, masks: bool) -> Numbering:
        is_long = records.WORDS == 2 and self.positions > WORD_POSITIONS
        masks |= self.lengths is not None
        return Numbering(self.staging, self.bands.height, TILE, is_long, masks, self.lengths)

    def start(self, unit: Scalar) -> Scalar:
        """The position of a unit's first key."""
        return unit * self.span

    def arguments(self, records: Records, unit: Scalar, origin: Scalar = 0) -> dict[str, Scalar]:
        """What the routines that number a unit take. Positions count from unit `origin`."""
        label = records.label(named("position", self.start(unit - origin)))
        halves = {"first": label & LOW_HALF, "first_high": label >> 16}
        return halves | self.mask_arguments(self.start(unit), self.span)

    def mask_arguments(self, position: Scalar, count: int) -> dict[str, Scalar]:
        """What a routine takes to mask so many keys from a position on."""
        if self.lengths:
            return {
                **self._lengths,
                **self.lengths.halves("position", minimum(position, self.width)),
            }
        return {"left": minimum(maximum(self.width - position, 0), count)}

    def masking(self, b: Compute, records: Records, unit: Scalar, units: int) -> Iterator[bool]:
        """Branches on whether one of so many units needs a mask, and tells in each branch.

        Routines for pairs are long, and a mask adds little to them, so they exist only once.
        """
        if self.lengths:
            yield True
            return
        if records.WORDS == 2 or not 0 < self.whole_units < units:
            yield self.whole_units < units
            return
        with b.when(unit < self.whole_units):
            yield False
        with b.otherwise():
            yield True

    @abstractmethod
    def read(self, b: Mover, tensors: Sequence[SSAValue], band: Scalar, unit: Scalar) -> None: ...

    @abstractmethod
    def load(self, b: Compute, unit: Scalar, tile: Scalar) -> None: ...


class Elements(Source):
    """The elements of a tensor, in their order."""

    def __init__(self, selection: Selection, height: int) -> None:
        self.tiles = Tiles(selection, Bands(selection.rows, height))

    @property
    def width(self) -> int:
        return self.tiles.selection.width

    def read(self, b: Mover, tensors: Sequence[SSAValue], band: Scalar, unit: Scalar) -> None:
        with b.filling(self.tiles.buffer, self.tiles.pages) as to:
            self.tiles.read(b, tensors[0], band, unit * self.bands.pieces, 1, to)

    def load(self, b: Compute, unit: Scalar, tile: Scalar) -> None:
        self.tiles.load(b, tile)


class Computed(Elements):
    """Keys that a prologue has left in L1."""

    def __init__(self, elements: Source, prologue: Prologue) -> None:
        self.tiles, self.prologue = elements.tiles, prologue

    @property
    def staging(self) -> Staging:
        return Staging(in_low_halves=self.tiles.element_bytes == 2)

    def read(self, b: Mover, tensors: Sequence[SSAValue], band: Scalar, unit: Scalar) -> None:
        """The prologue has read what the keys are made from."""

    def load(self, b: Compute, unit: Scalar, tile: Scalar) -> None:
        self.prologue.load(b, tile)

"""Where a selection gets its keys from, a unit at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import ClassVar, NamedTuple, Self

from xdsl.ir import SSAValue

from .....dialects.ttkernel.chips import TILE
from ....builder import Scalar, maximum, minimum, named
from ....chunks import ceil_div
from ...builder.kernel import Compute, Mover
from ...builder.stages import Prologue
from ...keys import LOW_HALF
from ..selection import Selection
from .numbering import Lengths, Numbering
from .records import WORD_POSITIONS, Records
from .units import Bands, Staging, Tiles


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

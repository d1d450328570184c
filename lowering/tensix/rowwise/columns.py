"""How tiles become columns in DST and back. A column is a vector, with a row in each lane.

A tile arrives transposed, and a routine regroups it in place. Lane `8j + l` of each column then
holds row `16 * (j // 2) + 2 * l + j % 2` of the tile.

Words go to L1 and back as whole `UInt32` tiles, or on Wormhole, where ttsim cannot unpack those, as
two `UInt16` *planes* of their high and low halves. A bf16 tile is a single high plane.
"""

from collections.abc import Sequence
from enum import Enum
from functools import cache

from ....dialects import ttkernel as tt
from ....dialects.sfpu import Routine, address
from ....dialects.sfpu.base import DST_TILES, TILE_VECTORS
from ....dialects.ttkernel import DataFormat
from ....dialects.ttkernel.chips import FACE, TILE
from ...builder import Scalar
from ..builder.kernel import Buffer, Compute
from ..builder.words import SPARE
from ..keys import LOW_HALF
from ..sfpu.builder import RoutineBuilder, Vector

SCRATCH = DST_TILES - 1
"""The tile of DST in which no value lasts longer than one routine."""
SPILLS = [address(SCRATCH, vector) for vector in range(TILE_VECTORS)]

_QUAD = 4
"""One `sfptransp` regroups this many columns."""


def column_address(column: Scalar) -> Scalar:
    """Where a column lies in its tile. Within an aligned power of 2, the addresses add up."""
    return (column & 16) * 2 + (column & 12) + (column & 2) * 8 + (column & 1) * 2


def _at(column: int) -> int:
    found = column_address(column)
    assert isinstance(found, int)
    return found


class Form(Enum):
    """How a tile of words lies in L1."""

    WHOLE = "words"
    PLANES = "planes"
    HIGH = "bf16"

    @staticmethod
    def of_words(chip: tt.Chip) -> "Form":
        return Form.PLANES if chip.name == "wormhole" else Form.WHOLE

    @property
    def pages(self) -> int:
        return 2 if self is Form.PLANES else 1

    def buffer(self, name: str, tiles: int) -> Buffer:
        format = DataFormat.UINT32 if self is Form.WHOLE else DataFormat.UINT16
        return Buffer(name, format, tiles * self.pages)

    def unpack(
        self, b: Compute, source: Buffer, index: Scalar, tile: int, transposed: bool = False
    ) -> None:
        """Brings a tile's pages to DST. A low plane lands in the next tile."""
        for page in range(self.pages):
            (b.transpose if transposed else b.copy)(source, index * self.pages + page, tile + page)

    def pack(self, b: Compute, tile: int, target: Buffer, index: int = 0) -> None:
        """Packs what `put` has left in a tile."""
        for page in range(self.pages):
            b.pack(tile + page * SPARE, target, index * self.pages + page)

    def take(self, r: RoutineBuilder, at: int) -> Vector:
        """The words that `unpack` has brought. Each half arrives in the low half of a word."""
        if self is Form.WHOLE:
            return r.load(at)
        high = r.shift(r.load(at), 16)
        if self is Form.HIGH:
            return high
        return r.or_(high, r.and_(r.load(address(1) + at), r.shared(LOW_HALF)))

    def put(self, r: RoutineBuilder, words: Vector, at: int) -> None:
        """Stores words for `pack`. A low plane goes `SPARE` tiles further."""
        r.store(words, at, "int32" if self is Form.WHOLE else "hi16")
        if self is Form.PLANES:
            r.store(words, address(SPARE) + at, "lo16")


def _groups(count: int) -> list[range]:
    """The first `count` columns or a few more, in as many as one `sfptransp` takes."""
    end = -(-count // _QUAD) * _QUAD
    return [range(first, min(first + 2 * _QUAD, end)) for first in range(0, end, 2 * _QUAD)]


def vectors_of(count: int) -> tuple[int, ...]:
    """The addresses of the first `count` columns."""
    return tuple(_at(column) for column in range(count))


@cache
def from_tile(form: Form, count: int, unzipped: bool = False) -> Routine:
    """The planes that `unzip` makes have column `8h + l` of a face at place `2l + h`."""
    about = f"Regroups a transposed tile of {form.value} into {count} columns, a row in each lane."
    low_plane = [address(1) + _at(place) for place in range(2 * _QUAD)]
    r = RoutineBuilder(f"{form.value}_to_columns", about, spare=low_plane if unzipped else ())
    waiting: dict[int, Vector] = {}
    for places in _groups(-(-count // FACE) * FACE if unzipped else count):
        if form is Form.PLANES:
            values = _joined(r, places)
        else:
            values = [form.take(r, _at(place)) for place in places]
        r.transpose(values)
        for place, value in zip(places, values, strict=True):
            column = place & FACE | place % FACE // 2 | place % 2 * 8 if unzipped else place
            if column < count:
                waiting[column] = value
        for column in sorted(each for each in waiting if each < places.stop):
            r.store(waiting.pop(column), _at(column))
    return r.finish()


def _joined(r: RoutineBuilder, places: Sequence[int]) -> list[Vector]:
    """Joining takes a ninth register for the last of eight words, so the first waits in DST."""
    values = [Form.PLANES.take(r, _at(place)) for place in places[:-1]]
    r.settle(values[0], _at(places[0]), keep=False)
    return [*values, Form.PLANES.take(r, _at(places[-1]))]


@cache
def to_tile(form: Form, count: int) -> Routine:
    about = f"Regroups {count} columns into a transposed tile of {form.value}."
    r = RoutineBuilder(f"columns_to_{form.value}", about)
    for columns in _groups(count):
        values = [r.load(_at(min(column, count - 1))) for column in columns]
        r.transpose(values)
        for column, value in zip(columns, values, strict=True):
            form.put(r, value, _at(column))
    return r.finish()


@cache
def repack(source: Form, target: Form, vectors: tuple[int, ...]) -> Routine:
    """From what `source.unpack` brings, to what `target.pack` takes. `WHOLE` is plain words."""
    about = f"Turns {len(vectors)} vectors of {source.value} into {target.value}, in place."
    r = RoutineBuilder(f"{source.value}_to_{target.value}", about)
    for at in vectors:
        target.put(r, source.take(r, at), at)
    return r.finish()


def covering(rows: int, columns: int) -> tuple[int, ...]:
    """The vectors that hold the upper left corner of a tile that is not transposed."""
    return tuple(
        address(0, vector)
        for vector in range(TILE_VECTORS)
        if vector // 16 * FACE + vector % 8 // 2 * 4 < rows and vector // 8 % 2 * FACE < columns
    )


@cache
def unzip(columns: int) -> Routine:
    """Tiles 0 and 1 hold the two halves of a 32-bit tile's bytes, as if they were `UInt16` tiles.

    A row of their faces is then 8 words, with low halves in the even columns and high ones in the
    odd. A vector spans two rows of the tile, and two transpositions sort those into fours.
    """
    r = RoutineBuilder("unzip", "Parts a tile of words into planes, in tiles 2 and 3.")
    for top in range(0, TILE, 8):
        for face in range(-(-columns // FACE)):
            source = address(top // FACE) + 32 * face + top % FACE * 2
            # Each name lists what its values differ in, from the slowest to the fastest.
            pair_four_half = [
                r.load(source + 8 * four + 4 * pair + 2 * half)
                for pair in (0, 1)
                for four in (0, 1)
                for half in (0, 1)
            ]
            r.transpose(pair_row_side := pair_four_half)
            side_pair_row = [*pair_row_side[0::2], *pair_row_side[1::2]]
            r.transpose(side_four_half := side_pair_row)
            for number, value in enumerate(side_four_half):
                side, four, half = number // 4, number // 2 % 2, number % 2
                row = top + 4 * four
                at = 32 * (row // FACE) + FACE * face + row % FACE + 2 * side
                r.store(value, address(3 - half) + at, "lo16")
    return r.finish()

"""How tiles become columns in DST and back. A column is a vector, with a row in each lane.

A tile arrives transposed, and a routine regroups it in place. Lane `8j + l` of each column then
holds row `16 * (j // 2) + 2 * l + j % 2` of the tile.

Words go to L1 and back as whole `UInt32` tiles, or on Wormhole, where ttsim cannot unpack those, as
two `UInt16` *planes* of their high and low halves. A bf16 tile is a single high plane. A tensor's
tile of words also arrives there as two `UInt16` pages, in which the halves alternate.
"""

import itertools
from enum import Enum
from functools import cache
from typing import overload

from ....dialects import ttkernel as tt
from ....dialects.sfpu import Routine, address
from ....dialects.sfpu.base import DST_TILES, TILE_VECTORS
from ....dialects.ttkernel import DataFormat
from ....dialects.ttkernel.chips import FACE
from ...builder import Scalar
from ...chunks import ceil_div, round_up
from ..builder.kernel import Buffer, Compute
from ..builder.words import SPARE
from ..keys import LOW_HALF
from ..sfpu.builder import RoutineBuilder, Vector

SCRATCH = DST_TILES - 1
"""The tile of DST in which no value lasts longer than one routine."""
SPILLS = [address(SCRATCH, vector) for vector in range(TILE_VECTORS)]

_QUAD = 4
"""One `sfptransp` regroups this many columns."""


@overload
def column_address(column: int) -> int: ...
@overload
def column_address(column: Scalar) -> Scalar: ...
def column_address(column: Scalar) -> Scalar:
    """Where a column lies in its tile. Within an aligned power of 2, the addresses add up."""
    return (column & 16) * 2 + (column & 12) + (column & 2) * 8 + (column & 1) * 2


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
        self, b: Compute, source: Buffer, index: Scalar, tile: Scalar, transposed: bool = False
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
    end = round_up(count, _QUAD)
    return [range(first, min(first + 2 * _QUAD, end)) for first in range(0, end, 2 * _QUAD)]


def vectors_of(count: int) -> tuple[int, ...]:
    """The addresses of the first `count` columns."""
    return tuple(column_address(column) for column in range(count))


def load_tile(b: Compute, form: Form, source: Buffer, index: Scalar, count: int, tile: int) -> None:
    """Brings the first `count` columns of a tensor's tile. The next tile of DST may be lost."""
    form.unpack(b, source, index, tile, transposed=form is not Form.PLANES)
    if form is Form.PLANES:
        b.run(_join_halves(ceil_div(count, FACE)), tile=tile)
        b.transpose_dest(tile)
    b.run(from_tile(form, round_up(count, _QUAD)), tile=tile)


def load_row(b: Compute, form: Form, source: Buffer, index: Scalar, count: int, tile: int) -> None:
    """As `load_tile`, for a tile whose rows are all the same."""
    if form is Form.PLANES:
        b.transpose(source, index * form.pages, tile + 1)
        b.run(_spread_halves(count), tile=tile)
    else:
        load_tile(b, form, source, index, count, tile)


def make_tile(b: Compute, form: Form, rows: int, count: int, tile: int) -> None:
    """Turns `count` columns into a tensor's tile, ready to be packed. `form` is not `PLANES`."""
    b.run(to_tile(Form.WHOLE, count), tile=tile)
    b.transpose_dest(tile)
    repack(b, Form.WHOLE, form, _corner(rows, count), tile)


def repack(b: Compute, source: Form, target: Form, vectors: tuple[int, ...], tile: Scalar) -> None:
    """From what `source.unpack` brings, to what `target.pack` takes. `WHOLE` is plain words."""
    if source is not target:
        b.run(_repack(source, target, vectors), tile=tile)


@cache
def from_tile(form: Form, count: int) -> Routine:
    """For `PLANES`, the tile comes from `_join_halves`, and its columns are put back in order."""
    is_shuffled = form is Form.PLANES
    about = f"Regroups a transposed tile into {count} columns, with a row in each lane."
    spare = [address(1, vector) for vector in range(2 * _QUAD)]
    r = RoutineBuilder(f"{form.value}_to_columns", about, spare=spare)
    waiting: dict[int, Vector] = {}
    for places in _groups(round_up(count, FACE) if is_shuffled else count):
        values = [
            (Form.WHOLE if is_shuffled else form).take(r, column_address(place)) for place in places
        ]
        r.transpose(values)
        for place, value in zip(places, values, strict=True):
            column = place & FACE | place % FACE // 2 | place % 2 * 8 if is_shuffled else place
            if column < count:
                waiting[column] = value
        for column in sorted(each for each in waiting if each < places.stop):
            r.store(waiting.pop(column), column_address(column))
    return r.finish()


@cache
def to_tile(form: Form, count: int) -> Routine:
    r = RoutineBuilder("columns_to_tile", f"Regroups {count} columns into a transposed tile.")
    for columns in _groups(count):
        values = [r.load(column_address(min(column, count - 1))) for column in columns]
        r.transpose(values)
        for column, value in zip(columns, values, strict=True):
            form.put(r, value, column_address(column))
    return r.finish()


@cache
def _repack(source: Form, target: Form, vectors: tuple[int, ...]) -> Routine:
    about = f"Turns {len(vectors)} vectors of {source.value} into {target.value}, in place."
    r = RoutineBuilder(f"{source.value}_to_{target.value}", about)
    for at in vectors:
        target.put(r, source.take(r, at), at)
    return r.finish()


@cache
def bring_down(form: Form, count: int) -> Routine:
    about = f"Readies {count} columns for packing as {form.value}, {SPARE} tiles earlier."
    r = RoutineBuilder(f"results_to_{form.value}", about)
    for at in vectors_of(count):
        form.put(r, r.load(address(SPARE) + at), at)
    return r.finish()


def _corner(rows: int, columns: int) -> tuple[int, ...]:
    """The vectors that hold the upper left corner of a tile that is not transposed."""
    return tuple(
        address(0, vector)
        for vector in range(TILE_VECTORS)
        if vector // 16 * FACE + vector % 8 // 2 * 4 < rows and vector // 8 % 2 * FACE < columns
    )


@cache
def _spread_halves(count: int) -> Routine:
    """The next tile of DST holds equal rows of words, which were transposed as `UInt16`.

    The four rows of lanes of a vector are then the low and the high halves of two neighbouring
    columns. Transposing four copies of it gives each half a whole vector.
    """
    about = f"Makes {count} columns of a row that all rows share, from its 16-bit halves."
    r = RoutineBuilder("spread_halves", about)
    for first in range(0, count, _QUAD):
        starts = [x // FACE * FACE + x % 8 * 2 + x % FACE // 8 * 2 for x in (first, first + 2)]
        r.transpose(halves := [r.load(address(1) + at) for at in starts for _ in range(4)])
        for column, low, high in zip(itertools.count(first), halves[0::2], halves[1::2]):
            word = r.or_(r.and_(low, r.shared(LOW_HALF)), r.shift(high, 16))
            r.store(word, column_address(column))
    return r.finish()


@cache
def _join_halves(faces_across: int) -> Routine:
    """Two tiles of DST hold the bytes of a 32-bit tile, which were unpacked as `UInt16`.

    A row of their faces is then 8 words, with low halves in the even columns and high ones in the
    odd. So a joined vector spans two rows of a face, and two transpositions sort those into fours.
    Column `8h + l` of a face ends up at place `2l + h`.
    """
    r = RoutineBuilder("join_halves", "Puts a tile of words together from 16-bit halves.")
    for lower, face in itertools.product((0, 1), range(faces_across)):
        first = address(lower) + 32 * face
        # Vector 4p + f holds rows 4f + 2p and the next of the face: the left 8 columns of the one,
        # its right 8, and the same of the other.
        places = [first + 8 * four + 4 * pair for pair in (0, 1) for four in range(4)]
        words = [
            r.or_(r.and_(r.load(at), r.shared(LOW_HALF)), r.shift(r.load(at + 2), 16))
            for at in places
        ]
        # Joining the last takes a ninth register, so the first waits where it came from.
        r.settle(words[0], first, keep=False)
        # Now vector 2i + h holds row i of each four, on side h. Then 4h + f holds the f-th four.
        r.transpose(words)
        r.transpose(words := [*words[0::2], *words[1::2]])
        for number, value in enumerate(words):
            side, four = divmod(number, 4)
            r.store(value, 32 * lower + FACE * face + 4 * four + 2 * side)
    return r.finish()

"""How tiles of a tensor reach DST: transposed, so that each row of the tensor is a column.

Where rows are few, they are *folded*: the columns form `fold` lanes, and tile t of lane f is tile
`t * fold + f` of the tensor.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from xdsl.ir import SSAValue

from ....dialects import ttkernel as tt
from ....dialects.host import buffer_type
from ....dialects.ttkernel import DataFormat, Setting
from ....dialects.ttkernel.chips import FACE, TILE
from ...builder import Scalar, minimum, named
from ...chunks import ceil_div
from ...host import HostBuilder
from ..keys import LEAST_NORMAL, LOW_HALF, NORMAL, SIGN, TF32_SHIFT
from .calls import TileOps
from .kernel import Buffer, Compute, Mover, Program

DESCENDING, ASCENDING = 0, 1


def offset_in_tile(row: Scalar, column: Scalar) -> Scalar:
    """Where an element lies in its tile, in elements."""
    face = 2 * (row // FACE) + column // FACE
    return named("in_tile", (face * FACE + row % FACE) * FACE + column % FACE)


def tiles_across(tensor: SSAValue) -> int:
    return ceil_div(buffer_type(tensor).get_shape()[-1], TILE)


@dataclass(frozen=True, eq=False)
class Table(Buffer):
    """Tiles that stay in L1 for a whole launch. Column c of the tensor holds `start + c * step`."""

    start: int
    step: int
    fold: int = 1

    def ramp(self, host: HostBuilder) -> SSAValue:
        return host.ramp((TILE, TILE * self.fold * self.pages), (0, self.step), self.start)

    def read(self, b: Mover, tensor: SSAValue) -> None:
        with b.filling(self, self.pages) as address:
            for page in range(self.pages):
                Feed(self, self.fold).read(b, tensor, 0, page, address + page * self.page_bytes)


@cache
def positions(fold: int) -> Table:
    """Where each element of the first tile lies in its row, as TF32 numbers from the least up."""
    return Table("positions", DataFormat.FLOAT32, 1, LEAST_NORMAL, 1 << TF32_SHIFT, fold)


def load_positions(ops: TileOps, table: Table, tile: Scalar, offset: Scalar) -> None:
    """Puts the integer position of each element, plus `offset`, into a tile of DST."""
    ops.transpose(table, 0, tile)
    ops.right_shift_tile(tile, TF32_SHIFT)
    ops.add_unary_tile_int32(tile, offset - (LEAST_NORMAL >> TF32_SHIFT))


def mask_below(ops: TileOps, table: Table, tile: Scalar, count: int) -> None:
    """Makes a tile of DST nonzero at the first `count` positions, and 0 at the others."""
    ops.transpose(table, 0, tile)
    ops.add_unary_tile_int32(tile, -LEAST_NORMAL - (count << TF32_SHIFT))
    ops.bitwise_and_tile(tile, SIGN)


@dataclass(frozen=True)
class Feed:
    """Brings tiles through `buffer`. Elements of `UInt16` arrive in the high half of a word."""

    buffer: Buffer
    fold: int = 1

    @property
    def pages(self) -> int:
        """How many pages a tile takes."""
        return 1

    def read(
        self, b: Mover, tensor: SSAValue, tile_row: Scalar, tile: Scalar, address: Scalar
    ) -> None:
        if self.fold == 1:
            b.read_tile(tensor, tile_row * tiles_across(tensor) + tile, address)
            return
        rows, size = TILE // self.fold, self.buffer.format.element_bytes
        with b.loop(0, self.fold, name="lane") as lane:
            page = self._page(tensor, tile_row, tile, lane)
            for column in (0, FACE):
                source = b.in_tile(tensor, page, offset_in_tile(0, column) * size)
                b.read(
                    source, address + offset_in_tile(lane * rows, column) * size, rows * FACE * size
                )

    def _page(self, tensor: SSAValue, tile_row: Scalar, tile: Scalar, lane: Scalar) -> Scalar:
        """A lane that lies past the end of the row reads the last tile again."""
        across = tiles_across(tensor)
        column = tile if self.fold == 1 else minimum(tile * self.fold + lane, across - 1)
        return named("page", tile_row * across + column)

    def load(self, ops: TileOps, index: Scalar, tile: Scalar) -> None:
        """Loads the tile that is `index` tiles from the front. Tiles 0 to 3 may be lost."""
        ops.transpose(self.buffer, index, tile)
        if self.buffer.format == DataFormat.UINT16:
            ops.left_shift_tile(tile, 16)

    @property
    def overwrites_dst(self) -> bool:
        return False


_UNZIP = Table("unzip", DataFormat.FLOAT32, 2, NORMAL, 65 << TF32_SHIFT)
"""Row r of these keys holds `r + 64 * (r % 2)`, modulo 128."""


class UnzippingFeed(Feed):
    """Brings 32-bit words through SrcA, which takes only their halves.

    The 32 words of a row are read as 64 halves across two `UInt16` tiles, so once transposed, low
    and high halves alternate down the rows. A sort by fixed keys, with the halves for its indices,
    parts them into two tiles.
    """

    _WORDS_A_READ = FACE // 2

    @property
    def pages(self) -> int:
        return 2

    @property
    def overwrites_dst(self) -> bool:
        return True

    def read(
        self, b: Mover, tensor: SSAValue, tile_row: Scalar, tile: Scalar, address: Scalar
    ) -> None:
        rows = TILE // self.fold
        with b.loop(0, TILE, name="row") as row:
            page = self._page(tensor, tile_row, tile, row // rows)
            start = named("start", offset_in_tile(row if self.fold == 1 else row % rows, 0) * 4)
            to = named("to", address + offset_in_tile(row, 0) * 2)
            for column in range(0, TILE, self._WORDS_A_READ):
                half, within = divmod(2 * column, TILE)
                place = half * self.buffer.page_bytes + offset_in_tile(0, within) * 2
                source = b.in_tile(tensor, page, start + offset_in_tile(0, column) * 4)
                b.read(source, to + place, 4 * self._WORDS_A_READ)

    def load(self, ops: TileOps, index: Scalar, tile: Scalar) -> None:
        for half in (0, 1):
            ops.transpose(_UNZIP, half, half)
        for half in (0, 1):
            ops.transpose(self.buffer, 2 * index + half, 2 + half)
        for half in (0, 1):
            ops.bitwise_and_tile(half, NORMAL | 0x7F << TF32_SHIFT)
        ops.network(tt.TopkLocalSortOp, ASCENDING, 5)
        ops.bitwise_and_tile(2, LOW_HALF)
        ops.left_shift_tile(3, 16)
        ops.bitwise_or_binary_tile(2, 3, tile)


def write_shifted(
    b: Mover, address: Scalar, size: int, shift: Scalar, at: Callable[[Scalar], SSAValue]
) -> None:
    """Writes `size` bytes, rotated down by `shift`. `at` gives the NoC address of an offset."""
    b.write(address + shift, at(0), size - shift)
    b.write(address, at(size - shift), shift)


def build_program(
    host: HostBuilder,
    name: str,
    read: Callable[[Mover], None],
    compute: Callable[[Compute], None],
    write: Callable[[Mover], None],
    **settings: Setting,
) -> Program:
    """A program of three kernels. The tables that `compute` uses are read first, and held."""
    program = Program(host, name)
    with program.compute(**settings) as b:
        compute(b)
        used = (each for each, value in b.captured.items() if value.first_use)
        tables = [each for each in used if isinstance(each, Table)]
        b.enclose(tables)
    with program.reader() as reader:
        for table in tables:
            table.read(reader, table.ramp(host))
        read(reader)
    with program.writer() as writer:
        write(writer)
    return program

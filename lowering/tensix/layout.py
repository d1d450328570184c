"""Transposing and reshaping tensors of tiles, for other axes and ranks.

Every launch writes whole tiles, so any launch may read whole tiles. Padding may hold any bits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import FixedBitwidthType
from xdsl.ir import SSAValue

from ...dialects import ttkernel as tt
from ...dialects.host import buffer_type
from ...dialects.ttkernel import DataFormat
from ...dialects.ttkernel.chips import FACE, TILE
from ..builder import Scalar, equal, minimum, named
from ..chunks import ceil_div
from ..host import HostBuilder
from .builder.kernel import Buffer, Compute, Mover, Program
from .builder.tiles import Feed, build_program, offset_in_tile
from .builder.words import exact_words


@dataclass(frozen=True)
class _Matrices:
    """A tensor as matrices, each of which is padded to whole tiles."""

    count: int
    rows: int
    columns: int

    @staticmethod
    def of(shape: Sequence[int]) -> "_Matrices":
        *leading, rows, columns = [1, 1, *shape]
        count = math.prod(leading)
        if rows % TILE == 0:
            return _Matrices(1, count * rows, columns)
        return _Matrices(count, rows, columns)

    @property
    def down(self) -> int:
        return ceil_div(self.rows, TILE)

    @property
    def across(self) -> int:
        return ceil_div(self.columns, TILE)

    @property
    def tiles(self) -> int:
        return self.count * self.down * self.across

    def locate(self, element: Scalar) -> tuple[Scalar, Scalar]:
        """The page of an element, counted in row-major order, and where it lies in the page."""
        line, column = element // self.columns, element % self.columns
        matrix, row = (line // self.rows, line % self.rows) if self.count > 1 else (0, line)
        page = (matrix * self.down + row // TILE) * self.across + column // TILE
        return named("page", page), named("offset", offset_in_tile(row % TILE, column % TILE))


def _format(tensor: SSAValue) -> DataFormat:
    element = buffer_type(tensor).element_type
    assert isinstance(element, FixedBitwidthType)
    return DataFormat.UINT32 if element.size == 4 else DataFormat.UINT16


def transpose(host: HostBuilder, source: SSAValue) -> SSAValue:
    """Swaps the last two axes of three, a tile at a time. Every bit is kept."""
    count, rows, columns = buffer_type(source).get_shape()
    result = host.alloc("transposed", buffer_type(source).element_type, (count, columns, rows))
    chip, format = tt.chip_for(host.part), _format(source)
    down, across = ceil_div(rows, TILE), ceil_div(columns, TILE)
    tiles, is_wide = count * down * across, format == DataFormat.UINT32
    cores = min(tiles, chip.cores)
    feed = (
        exact_words(chip, ttsim=True).feed("tiles", 2)
        if is_wide
        else Feed(Buffer("tiles", format, 2))
    )
    out = Buffer("out", format, 2)

    def read(b: Mover) -> None:
        with (
            b.strided(b.core(), tiles, cores, name="tile") as tile,
            b.filling(feed.buffer, feed.pages) as address,
        ):
            feed.read(b, source, tile // across, tile % across, address)

    def compute(b: Compute) -> None:
        with (
            b.strided(b.core(), tiles, cores, name="tile"),
            b.consuming(feed.buffer, feed.pages),
            b.producing(out),
            b.visit(),
        ):
            if is_wide:
                feed.load(b, 0, 0)
            else:
                b.transpose(feed.buffer, 0, 0)
            b.pack(0, out)

    def write(b: Mover) -> None:
        with b.strided(b.core(), tiles, cores, name="tile") as tile, b.draining(out) as address:
            matrix, row, column = tile // (down * across), tile // across % down, tile % across
            b.write_tile(address, result, (matrix * across + column) * down + row)

    build_program(host, "transpose", read, compute, write, fp32_dest_acc_en=is_wide).launch(cores)
    return result


def reshape(host: HostBuilder, source: SSAValue, shape: Sequence[int]) -> SSAValue:
    """A view if the tiles stay as they are, and otherwise a copy."""
    before, after = _Matrices.of(buffer_type(source).get_shape()), _Matrices.of(shape)
    if before == after:
        return host.view(source, shape)
    result = host.alloc("reshaped", buffer_type(source).element_type, shape)
    program, cores = Program(host, "reshape"), min(after.tiles, tt.chip_for(host.part).cores)
    gather = _Gather(source, before, after)
    with program.reader() as b, b.strided(b.core(), after.tiles, cores, name="tile") as tile:
        gather.fill(b, tile)
    with (
        program.writer() as b,
        b.strided(b.core(), after.tiles, cores, name="tile") as tile,
        b.draining(gather.out) as address,
    ):
        b.write_tile(address, result, tile)
    program.launch(cores)
    return result


class _Gather:
    """Puts a tile of the result together, a row at a time.

    DRAM is read in aligned lines, into slots of a staging buffer. From there, the NoC moves rows of
    faces if both shapes agree on them; otherwise the processor moves single elements.
    """

    _SLOT = 64

    def __init__(self, source: SSAValue, before: _Matrices, after: _Matrices) -> None:
        self.source, self.before, self.after = source, before, after
        self.out, self.staging = (
            Buffer("out", _format(source), 2),
            Buffer("staging", DataFormat.UINT32, 1),
        )
        self.size = self.out.format.element_bytes
        agree = (
            before.columns == after.columns or before.columns % FACE == after.columns % FACE == 0
        )
        self.step = FACE if agree else 1

    def fill(self, b: Mover, tile: Scalar) -> None:
        after = self.after
        matrix, top = tile // (after.down * after.across), tile // after.across % after.down * TILE
        left = tile % after.across * TILE
        staging = named("staging", b.ask(tt.GetWritePtrOp, self.staging))
        with b.filling(self.out) as address:
            # Padding may hold anything, but has to hold something.
            b.read_tile(self.source, 0, address)
            b.emit(tt.NocAsyncReadBarrierOp)
            with b.loop(0, minimum(after.rows - top, TILE), name="row") as row:
                first = named("first", (matrix * after.rows + top + row) * after.columns + left)
                self._fill_row(b, first, minimum(after.columns - left, TILE), staging, address, row)

    def _fill_row(
        self, b: Mover, first: Scalar, count: Scalar, staging: Scalar, address: Scalar, row: Scalar
    ) -> None:
        size, slot = self.size, self._SLOT
        with b.loop(0, count, self.step, name="column") as column:
            page, offset = self.before.locate(first + column)
            with b.when(equal(minimum(column, offset % FACE), 0)):
                line = b.in_tile(self.source, page, offset * size // slot * slot)
                b.read(line, staging + column * slot, slot)
        b.emit(tt.NocAsyncReadBarrierOp)
        with b.loop(0, count, self.step, name="column") as column:
            _, offset = self.before.locate(first + column)
            line = staging + (column - minimum(column, offset % FACE)) * slot
            within, place = offset % (slot // size), offset_in_tile(row, column)
            if self.step == FACE:
                b.read(
                    b.on_core(b.core(), line + within * size), address + place * size, FACE * size
                )
            else:
                word = b.emit(tt.LoadFromL1Op, line, within, bits=8 * size).results[0]
                b.emit(tt.StoreToL1Op, word, address, place, bits=8 * size)
        b.emit(tt.NocAsyncReadBarrierOp)

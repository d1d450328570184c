"""Gathers and slices of wide rows, which the data-movement processors do between launches."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from ....dialects import ttkernel as tt
from ....dialects.ttkernel import DataFormat
from ....dialects.ttkernel.chips import FACE, TILE
from ...builder import INDEX, Scalar, maximum, minimum, named
from ...chunks import ceil_div
from ...host import HostBuilder
from ..builder.kernel import Buffer, Mover, Program
from ..builder.tiles import offset_in_tile
from .ports import LINE, Tensor


@dataclass(frozen=True)
class Stretch:
    """Indices that need no tensor: column c takes element `start + c // repeats`."""

    start: int = 0
    repeats: int = 1


@dataclass(frozen=True)
class Move:
    """Gathers elements of `source` into `result`. Indices are clamped to the row."""

    source: Tensor
    indices: Tensor | Stretch
    result: Tensor

    def launch(self, host: HostBuilder) -> None:
        self.result.allocate(host)
        indices = self.indices
        is_whole = isinstance(indices, Stretch) and (indices.repeats, indices.start % TILE) == (
            1,
            0,
        )
        if is_whole and self.source.shape[0] == self.result.shape[0]:
            assert isinstance(indices, Stretch)
            self._copy_tiles(host, indices.start // TILE)
        else:
            _Gather(self, host).launch()

    def _copy_tiles(self, host: HostBuilder, first: int) -> None:
        source, result, program = self.source, self.result, Program(host, "slice")
        tiles = ceil_div(result.shape[0], TILE) * result.across
        cores, buffer = min(tiles, program.chip.cores), Buffer("tiles", _format(result), 4)
        with (
            program.reader() as b,
            b.strided(b.core(), tiles, cores, name="tile") as tile,
            b.filling(buffer) as to,
        ):
            page = tile // result.across * source.across + tile % result.across + first
            b.read_tile(source.buffer, page, to)
        with (
            program.writer() as b,
            b.strided(b.core(), tiles, cores, name="tile") as tile,
            b.draining(buffer) as address,
        ):
            b.write_tile(address, result.buffer, tile)
        program.launch(cores)


def _format(tensor: Tensor) -> DataFormat:
    return DataFormat.UINT16 if tensor.size == 2 else DataFormat.UINT32


class _Gather:
    """Fills the result a *band* at a time: some rows of one tile.

    For each row, the line of DRAM that holds each element is read into a staging buffer, and the
    processor picks the elements from there. A result of rank 1 is one row, along the rows of the
    source. The reader and the writer both do this, on every other band.
    """

    def __init__(self, move: Move, host: HostBuilder) -> None:
        self.source, self.indices, self.result = move.source, move.indices, move.result
        self.program = Program(host, "gather")
        self.height, self.width = (1, *move.result.shape)[-2:]
        self.across = ceil_div(self.width, TILE)
        tiles, movers = ceil_div(self.height, TILE) * self.across, 2 * self.program.chip.cores
        # Bands are as low as it takes to give every processor one, but two rows are a line.
        self.band = FACE
        while self.band > 2 and ceil_div(self.height, self.band // 2) * self.across <= movers:
            self.band //= 2
        self.bands = ceil_div(self.height, self.band) * self.across
        self.padding = tiles * TILE // self.band - self.bands
        self.cores = min(ceil_div(self.bands, 2), self.program.chip.cores)

    def launch(self) -> None:
        for side, kernel in enumerate((self.program.reader, self.program.writer)):
            with kernel() as b:
                self._work(b, side)
        self.program.launch(self.cores)

    def _work(self, b: Mover, side: int) -> None:
        role = ("reader", "writer")[side]
        out, places, lines = (
            named(name, b.ask(tt.GetWritePtrOp, Buffer(f"{role}_{name}", DataFormat.UINT32, 1)))
            for name in ("out", "places", "lines")
        )
        # Padding may hold anything, but has to hold something.
        b.read_tile(self.source.buffer, 0, out)
        b.emit(tt.NocAsyncReadBarrierOp)
        first, step = b.core() * 2 + side, 2 * self.cores
        b.phase("gather")
        with b.loop(first, self.bands, step, name="band") as band:
            top, left = named("top", band // self.across * self.band), band % self.across * TILE
            self._fetch_indices(b, top, left, places)
            with b.loop(0, minimum(self.height - top, self.band), name="row") as row:
                self._fill_row(b, top, row, left, (out, places, lines))
            self._write(b, band, out)
            b.emit(tt.NocAsyncWriteBarrierOp)
        b.phase("pad")
        with b.loop(self.bands + first, self.bands + self.padding, step, name="band") as band:
            self._write(b, band, out)
        b.emit(tt.NocAsyncWriteBarrierOp)

    def _write(self, b: Mover, band: Scalar, out: Scalar) -> None:
        top, size = band // self.across * self.band, self.result.size
        page = named("page", top // TILE * self.across + band % self.across)
        for column in (0, FACE):
            target = b.in_tile(self.result.buffer, page, offset_in_tile(top % TILE, column) * size)
            b.write(out + offset_in_tile(0, column) * size, target, self.band * FACE * size)

    def _fetch_indices(self, b: Mover, top: Scalar, left: Scalar, places: Scalar) -> None:
        """The indices have the shape of the result."""
        if isinstance(self.indices, Tensor):
            page = top // TILE * self.across + left // TILE
            for column in (0, FACE):
                source = b.in_tile(
                    self.indices.buffer, page, offset_in_tile(top % TILE, column) * 4
                )
                b.read(source, places + offset_in_tile(0, column) * 4, self.band * FACE * 4)
            b.emit(tt.NocAsyncReadBarrierOp)

    def _fill_row(
        self, b: Mover, top: Scalar, row: Scalar, left: Scalar, buffers: tuple[Scalar, ...]
    ) -> None:
        (out, places, lines), source = buffers, self.source
        in_line, bits = LINE // source.size, 8 * source.size
        with self._each_element(b, top, row, left, places) as (column, page, offset):
            line = b.in_tile(source.buffer, page, offset // in_line * LINE)
            b.read(line, lines + column * LINE, LINE)
        b.emit(tt.NocAsyncReadBarrierOp)
        with self._each_element(b, top, row, left, places) as (column, _, offset):
            word = b.load(lines + column * LINE, offset % in_line, bits=bits)
            b.store(word, out, offset_in_tile(row, column), bits=bits)

    @contextmanager
    def _each_element(
        self, b: Mover, top: Scalar, row: Scalar, left: Scalar, places: Scalar
    ) -> Generator[tuple[Scalar, Scalar, Scalar]]:
        """Gives each column of a band's row, and its element's page and place in the source."""
        source, is_matrix = self.source, len(self.result.shape) == 2
        with b.loop(0, minimum(self.width - left, TILE), name="column") as column:
            if isinstance(self.indices, Stretch):
                index = self.indices.start + (left + column) // self.indices.repeats
            else:
                word = b.load(places, offset_in_tile(row, column), bits=32)
                index = minimum(maximum(b.cast(word, INDEX), 0), source.shape[1] - 1)
            line = top + row if is_matrix else left + column
            line = 0 if source.is_shared(self.result.shape[0]) else line
            page = line // TILE * source.across + named("index", index) // TILE
            yield column, named("page", page), offset_in_tile(line % TILE, index % TILE)

"""How sorted records become the tiles of the values and of the indices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import bf16, f32, i32
from xdsl.ir import SSAValue

from .....dialects import ttkernel as tt
from .....dialects.ttkernel import DataFormat
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, equal, named
from ....host import HostBuilder
from ...builder.kernel import Buffer, Compute, DstPart, Mover
from ...sfpu.builder import RoutineBuilder, Vector
from ..selection import Selection
from .records import Records
from .units import Bands, row_start

VALUES, INDICES = "values", "indices"


def wanted(selection: Selection) -> tuple[str, ...]:
    return (VALUES,) * selection.values + (INDICES,) * selection.indices


def allocate(host: HostBuilder, selection: Selection) -> dict[str, SSAValue]:
    elements = {VALUES: f32 if selection.element == DataFormat.FLOAT32 else bf16, INDICES: i32}
    shape = (selection.rows,) if selection.reduces else (selection.rows, selection.k)
    return {name: host.alloc(name, elements[name], shape) for name in wanted(selection)}


def decode(
    r: RoutineBuilder, records: Records, record: Vector, addresses: Mapping[str, int]
) -> None:
    """Stores a record as each result that has an address."""
    for name, at in addresses.items():
        if name == INDICES:
            r.store(records.result_index(r, record), at)
        else:
            r.store(records.result_value(r, record), at, "int32" if records.is_f32 else "hi16")


def decoder(records: Records, names: Iterable[str]) -> RoutineBuilder:
    return records.builder("decode", f"Turns sorted records into {' and '.join(names)}.")


@dataclass(frozen=True)
class Results:
    """A core's results are `tiles` tiles of each kind.

    Once it is transposed, a tile has a *piece* of 32 results of each of the band's rows, and then
    a further piece every `pitch` rows.
    """

    selection: Selection
    bands: Bands
    tiles: int
    pitch: int

    @cached_property
    def buffers(self) -> dict[str, Buffer]:
        """A bf16 is packed as `UInt16`, which keeps NaN."""
        is_f32 = self.selection.element == DataFormat.FLOAT32
        formats = {
            VALUES: DataFormat.INT32 if is_f32 else DataFormat.UINT16,
            INDICES: DataFormat.INT32,
        }
        return {x: Buffer(f"out_{x}", formats[x], 2 * self.tiles) for x in wanted(self.selection)}

    @property
    def filled(self) -> float:
        """The share of the pieces that lie within the results."""
        return min(self.selection.output_tiles * self.pitch / (self.tiles * TILE), 1)

    def pack(self, b: Compute, firsts: Sequence[int], step: int) -> None:
        """Packs each result's decoded tiles, which lie `step` apart from its first in DST."""
        b.name_tiles(*map(DstPart, self.buffers, firsts))
        if not self.selection.reduces:  # A result of rank 1 is a row of its tile, as it lies.
            for first in firsts:
                with b.loop(first, first + self.tiles * step, step, name="tile") as tile:
                    b.transpose_dest(tile)
        b.commit()
        for first, buffer in zip(firsts, self.buffers.values(), strict=True):
            with b.loop(first, first + self.tiles * step, step, name="tile") as tile:
                with b.producing(buffer):
                    b.pack(tile, buffer)

    def write(
        self,
        b: Mover,
        tensors: Mapping[str, SSAValue],
        band: Scalar,
        column_of: Callable[[Scalar, Scalar], Scalar],
        first_piece: Scalar = 0,
        step: int = 1,
    ) -> None:
        """Writes every `step`th piece to the column of tiles `column_of(tile, piece)`."""
        across = self.selection.output_tiles
        for name, buffer in self.buffers.items():
            b.wait_front(buffer, self.tiles)
            start, size = named("from", b.ask(tt.GetReadPtrOp, buffer)), buffer.format.element_bytes
            with b.loop(0, self.tiles, name="tile") as tile:
                source = start + tile * buffer.page_bytes
                with (
                    b.loop(first_piece, TILE // self.pitch, step, name="piece") as piece,
                    b.when((column := named("column", column_of(tile, piece))) < across),
                ):
                    for tile_row, here, there, count in self._writes(b, band, piece, column):
                        page = named("page", tile_row * across + column)
                        target = b.in_tile(tensors[name], page, there * size)
                        b.write(source + here * size, target, count * size)
        # With one barrier for both results, the latency of DRAM is paid once.
        b.emit(tt.NocAsyncWriteBarrierOp)
        for buffer in self.buffers.values():
            b.pop_front(buffer, self.tiles)

    def _writes(
        self, b: Mover, band: Scalar, piece: Scalar, column: Scalar
    ) -> Iterator[tuple[Scalar, Scalar, Scalar, int]]:
        """For each write of a piece: its row of tiles, offsets in L1 and in DRAM, and elements."""
        bands = self.bands
        height, (tile_row, top) = (
            self.pitch if bands.count == 1 else bands.height,
            bands.place(band),
        )
        here, there = row_start(piece * self.pitch), row_start(top)
        if height >= FACE:
            yield tile_row, here, there, height * TILE
        else:
            for face in (0, FACE * FACE):
                yield tile_row, here + face, there + face, height * FACE
        # Later launches read whole tiles, so the rows below the last band need some value too.
        # The bands take turns at that.
        last, covered = divmod(bands.count * height, TILE)
        with b.when(covered and equal((column + 1) % bands.count, band)):
            rest = row_start(covered)
            if covered % FACE:
                yield last, rest, rest, -covered % FACE * FACE
                rest += FACE * FACE
            yield last, rest, rest, TILE * TILE - rest

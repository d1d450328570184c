"""How sorted records become the tiles of the values and of the indices."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from .....dialects.host import buffer_type
from .....dialects.sfpu import Routine, address
from .....dialects.ttkernel import DataFormat
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, equal, named
from ....host import HostBuilder
from ...builder.kernel import Buffer, Compute, Mover
from ...sfpu.builder import RoutineBuilder, Vector
from ..selection import Selection
from .dst import transposed_vector
from .records import Records
from .sources import Bands

VALUES, INDICES = "values", "indices"

Vectors = Callable[[RoutineBuilder], Iterable[tuple[int, int, int, Vector]]]
"""Gives records, each with its tile, octet and slot in the transposed results."""


def wanted(selection: Selection) -> tuple[str, ...]:
    return (VALUES,) * selection.values + (INDICES,) * selection.indices


def allocate(host: HostBuilder, selection: Selection, x: SSAValue) -> dict[str, SSAValue]:
    elements = {VALUES: buffer_type(x).element_type, INDICES: i32}
    shape = (selection.rows,) if selection.reduces else (selection.rows, selection.k)
    return {name: host.alloc(name, elements[name], shape) for name in wanted(selection)}


def decoding(records: Records, names: tuple[str, ...], first: int, vectors: Vectors) -> Routine:
    """Fills the tiles from `first` on: for each tile of records, one of each result."""
    r = records.builder("decode", f"Turns sorted records into {' and '.join(names)}.")
    for tile, octet, slot, record in vectors(r):
        for number, name in enumerate(names):
            at = address(first + tile * len(names) + number, transposed_vector(octet, slot))
            if name == INDICES:
                r.store(records.position(r, record), at)
            else:
                r.store(records.value(r, record), at, "int32" if records.is_f32 else "hi16")
    return r.finish()


@dataclass(frozen=True)
class Results:
    """A tile in DST has 32 results of each row of a band or, for a lower band, twice as many."""

    selection: Selection
    bands: Bands
    depth: int
    """How many tiles of each result wait in L1."""

    @cached_property
    def buffers(self) -> dict[str, Buffer]:
        """A bf16 is packed as `UInt16`, which keeps NaN."""
        is_f32 = self.selection.element == DataFormat.FLOAT32
        formats = {
            VALUES: DataFormat.INT32 if is_f32 else DataFormat.UINT16,
            INDICES: DataFormat.INT32,
        }
        return {x: Buffer(f"out_{x}", formats[x], self.depth) for x in wanted(self.selection)}

    def pack(self, b: Compute, first: int, tiles: int) -> None:
        """Transposes and packs what `decoding` has left. A result of rank 1 is a row as it lies."""
        count = len(self.buffers)
        if not self.selection.reduces:
            with b.loop(first, first + tiles * count, name="tile") as tile:
                b.transpose_dest(tile)
        b.commit()
        for number, buffer in enumerate(self.buffers.values()):
            with b.loop(0, tiles, name="tile") as tile, b.producing(buffer):
                b.pack(first + number + tile * count, buffer)

    def write(
        self, b: Mover, tensors: dict[str, SSAValue], band: Scalar, first: Scalar, tiles: int
    ) -> None:
        """Writes the tiles of one `pack`, which start at the `first`th 32 results of each row."""
        sheets = 1 if self.selection.reduces else self.bands.sheets
        across = self.selection.output_tiles
        tile_row, top = self.bands.place(band)
        for name, buffer in self.buffers.items():
            with b.loop(0, tiles, name="tile") as tile, b.draining(buffer) as source:
                for sheet in range(min(sheets, across)):
                    column = named("column", first + tile * sheets + sheet)
                    page = named("page", tile_row * across + column)
                    with b.when(column < across):
                        if sheets == 1:
                            b.write_tile(source, tensors[name], page)
                        else:
                            half = buffer.page_bytes // 2
                            self._write_half(
                                b, source + sheet * half, half, tensors[name], page, band, top
                            )

    def _write_half(
        self,
        b: Mover,
        source: Scalar,
        size: int,
        tensor: SSAValue,
        page: Scalar,
        band: Scalar,
        top: Scalar,
    ) -> None:
        b.write(source, b.in_tile(tensor, page, top * (size // FACE)), size)
        # Later launches read whole tiles, so the rows below the last band need some value too.
        if self.bands.count * FACE % TILE:
            with b.when(equal(band, self.bands.count - 1)):
                b.write(source, b.in_tile(tensor, page, size), size)

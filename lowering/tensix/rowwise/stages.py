"""A row-wise kernel as a stage of a selection's launch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ....dialects.ttkernel.chips import TILE
from ...builder import Scalar
from ..builder.kernel import Compute, DstPart, Mover
from ..builder.stages import Epilogue, Place, Prologue
from ..builder.words import SPARE
from . import columns
from .columns import Form
from .kernel import RowKernel
from .ports import Handed, Share


class Before(Prologue):
    """A kernel whose one output is the keys. If its geometry has units, it runs once for each."""

    def __init__(self, kernel: RowKernel, keys: Handed) -> None:
        self.kernel, self.keys = kernel, kernel.handed[keys]
        self.needs_all_units = kernel.shape.units is None

    def _nodes(self, units: Iterable[Scalar]) -> Iterable[Scalar]:
        return [0] if self.needs_all_units else units

    def read(self, b: Mover, place: Place, units: Iterable[Scalar]) -> None:
        for node in self._nodes(units):
            self.kernel.read(b, Share(*place, node))

    def compute(self, b: Compute, units: Iterable[Scalar]) -> None:
        with self.kernel.holding_settings(b):
            for node in self._nodes(units):
                self.kernel.compute(b, node)

    def write(self, b: Mover, place: Place) -> None:
        self.kernel.write(b, Share(*place, 0))

    def load(self, b: Compute, tile: Scalar) -> None:
        form, buffer, _ = self.keys
        with b.consuming(buffer, form.pages):
            form.unpack(b, buffer, 0, tile)
        if form is Form.PLANES:
            columns.repack(b, form, Form.WHOLE, columns.vectors_of(TILE), tile)


class After(Epilogue):
    """A kernel that reads the values and the indices, or one of them."""

    def __init__(self, kernel: RowKernel, results: Sequence[Handed]) -> None:
        self.kernel, self.results = (
            kernel,
            [kernel.handed[x] for x in results if x in kernel.handed],
        )
        self.takes = results[0] in kernel.handed, results[1] in kernel.handed

    def pack(self, b: Compute) -> None:
        tiles = [
            (form, buffer, min(width - first, TILE))
            for form, buffer, width in self.results
            for first in range(0, width, TILE)
        ]
        b.name_tiles(
            *(
                DstPart(f"{buffer.name}{'_low' * (form.pages > 1 and far > 0)}", tile + far)
                for tile, (form, buffer, _) in enumerate(tiles)
                for far in (0, SPARE)
            )
        )
        for tile, (form, _, count) in enumerate(tiles):
            if form is not Form.WHOLE:
                b.run(columns.bring_down(form, count), tile=tile)
        b.commit()
        for tile, (form, buffer, _) in enumerate(tiles):
            with b.producing(buffer, form.pages):
                form.pack(b, tile + SPARE * (form is Form.WHOLE), buffer)

    def read(self, b: Mover, place: Place) -> None:
        self.kernel.read(b, Share(*place, 0))

    def compute(self, b: Compute) -> None:
        with self.kernel.holding_settings(b):
            self.kernel.compute(b, 0)

    def write(self, b: Mover, place: Place) -> None:
        self.kernel.write(b, Share(*place, 0))

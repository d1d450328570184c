"""How far into its rows a core has to look, if the selection has `lengths` or a `horizon`."""

from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from .....dialects import ttkernel as tt
from .....dialects.ttkernel import DataFormat
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import INDEX, Int, Scalar, maximum, minimum, named
from ...builder.kernel import Buffer, Compute, KernelBuilder, Mover
from ..selection import Selection
from .sources import Ends
from .units import Bands

_GREATEST = TILE
"""The word in which the reader leaves its finding, after those of the 32 rows of a tile."""


@dataclass(frozen=True)
class Horizon:
    """The reader fetches a band's lengths, finds the greatest, and hands all to the compute kernel.

    Both then load the greatest from one word of L1, so the audit can prove that their loops agree.
    """

    tensor: SSAValue
    selection: Selection
    bands: Bands
    skips: bool
    """Whether the launch has any work that it can skip."""
    buffer: Buffer = field(default_factory=lambda: Buffer("lengths", DataFormat.UINT32, 2))

    def find(self, b: Mover, band: Scalar) -> Ends:
        bands, (tile_row, top) = self.bands, self.bands.place(band)
        with b.producing(self.buffer):
            page = named("lengths", b.ask(tt.GetWritePtrOp, self.buffer))
            for face in (0, 1):
                source = b.in_tile(self.tensor, tile_row, face * FACE * FACE * 4)
                b.read(source, page + face * FACE * 4, FACE * 4)
            b.emit(tt.NocAsyncReadBarrierOp)
            if not self.skips:
                return Ends()
            b.comment("No key past the greatest length of this band's rows can win.")
            b.store(0 if self.selection.lengths else self.selection.k, page, _GREATEST, bits=32)
            count = minimum(bands.rows - tile_row * TILE - top, bands.height)
            with b.loop(top, top + count, name="row") as row:
                greatest = maximum(b.load(page, row, bits=32), b.load(page, _GREATEST, bits=32))
                b.store(greatest, page, _GREATEST, bits=32)
            return Ends(self._clamped(b, "horizon", b.load(page, _GREATEST, bits=32)))

    def take(self, b: Compute, band: Scalar) -> Ends:
        def word(name: str, offset: Scalar) -> Scalar:
            return self._clamped(b, name, b.ask(tt.ReadTileValueOp, self.buffer, 0, offset))

        _, top = self.bands.place(band)
        rows = range(self.bands.filled if self.selection.lengths else 0)
        with b.consuming(self.buffer):
            horizon = word("horizon", _GREATEST) if self.skips else None
            return Ends(horizon, tuple(word(f"length{row}", top + row) for row in rows))

    def _clamped(self, b: KernelBuilder, name: str, word: Int) -> Scalar:
        return named(name, minimum(maximum(b.cast(word, INDEX), 0), self.selection.width))

"""How far into its rows a core has to look, if the selection has a `horizon`."""

from xdsl.ir import SSAValue

from .....dialects import ttkernel as tt
from .....dialects.ttkernel import DataFormat
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import INDEX, Int, Scalar, maximum, minimum, named
from ...builder.kernel import Buffer, Compute, Mover
from ...builder.tiles import offset_in_tile
from .sources import Bands

_WORD = FACE
"""Where the reader leaves its finding: in the page of the horizons, just after their first line."""


class Horizon:
    """The reader finds the greatest horizon of a band, and hands it to the compute kernel.

    Both then load it from the same word of L1, which lets the audit prove that their loops agree.
    """

    def __init__(self, tensor: SSAValue, bands: Bands) -> None:
        self.tensor, self.bands = tensor, bands
        self.buffer = Buffer("horizon", DataFormat.UINT32, 2)

    def find(self, b: Mover, band: Scalar) -> Scalar:
        bands, (tile_row, top) = self.bands, self.bands.place(band)
        b.comment("No key past the greatest horizon of this band's rows can win.")
        with b.producing(self.buffer):
            page = named("horizons", b.ask(tt.GetWritePtrOp, self.buffer))
            for face in (0, FACE * FACE * 4):
                b.read(b.in_tile(self.tensor, tile_row, face), page + face, FACE * 4)
            b.emit(tt.NocAsyncReadBarrierOp)
            b.store(0, page, _WORD, bits=32)
            count = minimum(bands.rows - tile_row * TILE - top, bands.height)
            with b.loop(top, top + count, name="row") as row:
                own = b.load(page, offset_in_tile(0, row), bits=32)
                b.store(maximum(own, b.load(page, _WORD, bits=32)), page, _WORD, bits=32)
            return _as_index(b.load(page, _WORD, bits=32))

    def take(self, b: Compute) -> Scalar:
        with b.consuming(self.buffer):
            return _as_index(b.ask(tt.ReadTileValueOp, self.buffer, 0, _WORD))


def _as_index(word: Int) -> Scalar:
    return named("horizon", word.builder.cast(word, INDEX))

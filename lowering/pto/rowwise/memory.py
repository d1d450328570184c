"""A row-wise kernel's share of UB: a heap of tiles, and the areas through which data passes."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from ....dialects.pto.sync import Pipe, SetFlagOp, WaitFlagOp
from ....dialects.pto.types import Element
from ...builder import Scalar
from ..builder.storage import View, Window
from ..builder.tiles import TileBuilder


class Heap:
    """Tiles that only the vector pipe uses, each placed in the first gap that holds it.

    The builder's own temporaries go above the highest tile, so no tile is placed or released
    within one of its scopes.
    """

    def __init__(self, b: TileBuilder) -> None:
        self._b = b
        self._base = self._top = b.first_free
        self._ends: dict[int, int] = {}

    def place(self, tile: View) -> View:
        address = self._base
        for start in sorted(self._ends):
            if address + tile.bytes <= start:
                break
            address = self._ends[start]
        self._ends[address] = address + tile.bytes
        self._resize()
        return replace(tile, address=address)

    def release(self, tile: View) -> None:
        del self._ends[address_of(tile)]
        self._resize()

    def _resize(self) -> None:
        top = max(self._ends.values(), default=self._base)
        self._b.reserve(top - self._top)
        self._top = top


def address_of(tile: View) -> int:
    assert isinstance(tile.address, int)
    return tile.address


class Transfer(NamedTuple):
    """The corner of `rows` × `cols` of a tile, and its place in global memory."""

    tile: View
    window: Window
    rows: Scalar
    cols: Scalar


class Staging:
    """An area that a transfer pipe and the vector pipe take in turns, for several tiles at once.

    One pair of flags then covers all of those tiles, and their latencies overlap.
    """

    def __init__(self, b: TileBuilder, filler: Pipe, emptier: Pipe, size: int) -> None:
        self._b, self._filler, self._emptier = b, filler, emptier
        self._address = b.alloc("staging", Element.UI8, 1, size).address
        self._event = b.credits(emptier, filler, 1) if size else 0

    @contextmanager
    def holding(self, transfers: Sequence[Transfer]) -> Generator[list[Transfer]]:
        """Yield the transfers with their tiles placed. The body fills those, then hands over."""
        placed, address = list[Transfer](), self._address
        for transfer in transfers:
            placed.append(transfer._replace(tile=transfer.tile.moved(address)))
            address += transfer.tile.bytes
        self._b.flag(WaitFlagOp, self._emptier, self._filler, self._event)
        yield placed
        self._b.flag(SetFlagOp, self._emptier, self._filler, self._event)

    def hand_over(self) -> None:
        self._b.handshake(self._filler, self._emptier, self._event)

"""What argmax and argmin share, along rows and along columns.

A tile is folded to its extremes, and compared with them. The *rank* of an element that equals its
extreme is its index; that of a NaN is `SPAN` less, so that the first NaN wins; and that of any
other element is far more. The least rank is the answer. Where several tiles or cores share a row,
each gives a *winner*: an extreme and its rank.

`TROWARGMAX` and `TCOLARGMAX` leave NaN and the zeros unspecified. Guarding them would take as many
passes over the tile as this does.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ....dialects.pto import arithmetic as ops
from ....dialects.pto.chips import REPEAT_BYTES
from ....dialects.pto.movement import TColExpandOp
from ....dialects.pto.types import Element
from ...builder import Named, Scalar
from ..builder.storage import Matrix, View
from ..builder.tiles import INF, WORD_BITS, TileBuilder
from .folds import fold_columns, fold_rows

_SPAN_BITS = 24
SPAN = Named(1 << _SPAN_BITS, "rank_span")
"""Every index is below this."""
BIAS = Named(0x40000000, "rank_bias")
"""The bits of the f32 2.0. Every rank has this added, so that its bits order as an f32 does: the
vector pipe of A2/A3 compares and reduces only floats."""
_LOW_BITS = 8
"""An i32 without its low bits is exact as an f32."""


class Masks(NamedTuple):
    """A bit for each element of a tile."""

    extreme: View
    nan: View | None

    def part(self, first: Scalar, count: int) -> "Masks":
        """The bits of `count` elements from the `first` on."""
        extreme, nan = (x and x.shaped(1, ops.mask_bytes(count), first // 8) for x in self)
        assert extreme
        return Masks(extreme, nan)


@dataclass(frozen=True)
class Extreme:
    """What argmax and argmin do differently."""

    largest: bool
    nnan: bool

    @property
    def worst(self) -> float:
        return -INF if self.largest else INF

    @property
    def better(self) -> type[ops.BinaryOp]:
        return ops.TMaxOp if self.largest else ops.TMinOp

    @property
    def _at_least(self) -> type[ops.RowExpandOp]:
        return ops.TRowExpandMaxOp if self.largest else ops.TRowExpandMinOp

    @property
    def _of_row(self) -> type[ops.RowReduceOp]:
        return ops.TRowMaxOp if self.largest else ops.TRowMinOp

    def masks(self, b: TileBuilder, count: int) -> Masks:
        """Room for the masks of `count` elements. The two lie end to end."""
        extreme = b.alloc("extreme", Element.UI8, 1, ops.mask_bytes(count))
        return Masks(extreme, None if self.nnan else b.alloc_like("nan", extreme))

    def of_rows(self, b: TileBuilder, tile: View, masks: Masks) -> View:
        """Fill the masks, and give a column with the extreme of each row."""
        at_once = b.chip.reduces_at_once and tile.element != Element.BF16
        top = b.alloc("top", tile.element if at_once else wide(tile.element), 1, tile.rows).column
        with b.scope():
            if at_once:
                b.vector(self._of_row, top, tile, b.alloc_like("tmp", tile))
            else:
                self._fold_and_reduce(b, tile, top)
        with b.scope():
            column = top if top.element == tile.element else b.converted("top", top, tile.element)
            spread = b.alloc_like("spread", tile)
            b.broadcast(self._at_least, tile, column, spread)
            _compare(b, tile, spread, masks)
        return top

    def of_columns(self, b: TileBuilder, tile: View, masks: Masks) -> View:
        """Fill the masks, and give a row with the extreme of each column."""
        top = fold_rows(b, self.better, tile)
        with b.scope():
            spread = b.alloc_like("spread", tile)
            b.vector(TColExpandOp, spread, top)
            _compare(b, tile, spread, masks)
        return top

    def _fold_and_reduce(self, b: TileBuilder, tile: View, top: View) -> None:
        lanes = REPEAT_BYTES // tile.element.size
        folded = tile if tile.cols % lanes else fold_columns(b, self.better, tile, lanes)
        if tile.element == Element.I32:
            self._reduce_integers(b, folded, top)
        else:
            b.reduce("top", self._of_row, widened(b, folded), top)

    def _reduce_integers(self, b: TileBuilder, tile: View, top: View) -> None:
        """By way of floats: the high bits first, and then the low ones."""
        high = b.converted("high", b.derive("high", ops.TShrsOp, tile, _LOW_BITS), Element.F32)
        b.copy(top, b.reduce("top", self._of_row, high))
        b.update(ops.TShlsOp, top, _LOW_BITS)
        if not self.largest:
            b.update(ops.TAddsOp, top, (1 << _LOW_BITS) - 1)
        low = b.alloc_like("low", tile)
        b.broadcast(self._at_least, tile, top, low)
        b.broadcast(ops.TRowExpandSubOp, low, top)
        b.copy(high, low)
        rest = b.reduce("top", self._of_row, high)
        b.update(ops.TAddOp, top, b.converted("low", rest, Element.I32))


def _compare(b: TileBuilder, tile: View, spread: View, masks: Masks) -> None:
    b.vector(ops.TCmpOp, masks.extreme, tile.flat, spread.flat, mode="EQ")
    if masks.nan:
        b.vector(ops.TCmpOp, masks.nan, tile.flat, tile.flat, mode="NE")


def wide(element: Element) -> Element:
    return Element.I32 if element == Element.I32 else Element.F32


def widened(b: TileBuilder, tile: View) -> View:
    return tile if tile.element.size == 4 else b.converted("floats", tile, Element.F32)


def compared_as(b: TileBuilder, element: Element) -> Element:
    return Element.F32 if element == Element.BF16 and not b.chip.compares_bf16 else element


def comparable(b: TileBuilder, tile: View) -> View:
    return tile if compared_as(b, tile.element) == tile.element else widened(b, tile)


def winner_matrices(element: Element, rows: int, cols: int) -> list[Matrix]:
    return [Matrix("tops", wide(element), rows, cols), Matrix("ranks", Element.I32, rows, cols)]


def element_ranks(b: TileBuilder, masks: Masks, table: View) -> View:
    """The rank of each element, given a tile with the rank that it has as an extreme."""
    ranks = b.derive("ranks", ops.TAddsOp, table, SPAN)
    b.overwrite(masks.extreme, ranks, table)
    if masks.nan:
        with b.scope():
            b.overwrite(masks.nan, ranks, b.derive("nan_ranks", ops.TAddsOp, table, -SPAN))
    return ranks


def winner_ranks(b: TileBuilder, masks: Masks, ranks: View) -> View:
    """The ranks of those winners that are extreme among the winners, or stand for a NaN."""
    chosen = b.alloc_like("chosen", ranks)
    b.fill(chosen.holding(Element.F32), INF)
    if masks.nan:
        b.vector(ops.TCmpsOp, masks.nan, ranks.flat.holding(Element.F32), 2.0, mode="LT")
    for mask in filter(None, masks):
        b.overwrite(mask, chosen, ranks)
    return chosen


def write_indices(b: TileBuilder, indices: View, ranks: View) -> None:
    """The low bits of a rank are its index."""
    b.vector(ops.TShlsOp, indices.flat, ranks.flat, WORD_BITS - _SPAN_BITS)
    b.update(ops.TShrsOp, indices.holding(Element.UI32), WORD_BITS - _SPAN_BITS)

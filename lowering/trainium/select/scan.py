"""Selection within each partition, on the Vector engine: rounds of `max8`.

`max8` must not see NaN, and a round marks what it took with −inf, so a real −inf looks taken.
16-bit values are widened to f32, which has room for keys beyond theirs. f32 values have no room.
There a second scan ranks the elements by kind alone: NaN, infinite or finite. Both scans put as
many elements before each kind, so wherever the first has an infinite key, the second has the right
position.
"""

import math
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f32
from xdsl.ir import Attribute

from ....dialects.nisa.chip import LANES, MAX_SCAN
from ....dialects.nisa.tensors import Alu, ui16, ui32
from ...chunks import ceil_div, round_up
from ..builder.instructions import NkiBuilder
from ..builder.tiling import Tile
from ..builder.views import View
from ..keys import flags, is_number, without_nan
from .order import Order

F32_MAX = (2 - 2**-23) * 2.0**127
MASKED = -F32_MAX
"""The key above the marker: below every widened 16-bit value."""
RAISED = MASKED + 2.0**104
"""The next key up, which stands for −inf, and rounds to it again in 16 bits."""


class Best(NamedTuple):
    """Tiles for the best values of each partition and their positions, best first."""

    values: View
    positions: View

    @staticmethod
    def like(nki: NkiBuilder, x: View, width: int) -> "Best":
        return Best(nki.like(x, "best", width=width), nki.like(x, "where", ui32, width))


def scan(nki: NkiBuilder, keys: Tile, k: int, stable: bool) -> Best:
    """The k largest keys of each row, in k rounded up to 8 columns. Over 8, it uses `keys` up."""
    slots, last = round_up(k, LANES), (ceil_div(k, LANES) - 1) * LANES
    nki.comment("Take the best 8 of each row in each round, and find their positions.")
    out = Best.like(nki, keys.view, keys.batch * slots)
    with nki.loop(0, keys.batch, name="member") as member:
        row = keys.member(member)
        with nki.loop(0, last, LANES, name="taken") as taken:
            best, where = (tile.columns(member * slots + taken, LANES) for tile in out)
            nki.max8(best, row)
            if stable:  # nc_match_replace8 lists tied positions backwards.
                nki.find_index8(where, row, best)
            nki.match_replace8(row, best, -math.inf, None if stable else where)
        best, where = (tile.columns(member * slots + last, LANES) for tile in out)
        nki.max8(best, row)
        nki.find_index8(where, row, best)
    return out


def select(nki: NkiBuilder, x: Tile, k: int, order: Order) -> Best:
    """`scan` for any values and order. It leaves `x` as it is."""
    if order.nnan and k <= LANES and order.largest:
        return scan(nki, x, k, order.stable)
    if x.view.dtype == f32 or (order.nnan and k <= LANES):
        return _select_unwidened(nki, x, k, order)
    ranked = scan(nki, Tile.of(widen(nki, x.spread(), order), x.batch), k, order.stable)
    return Best(narrow(nki, ranked.values, order, x.view.dtype), ranked.positions)


def widen(nki: NkiBuilder, x: View, order: Order) -> View:
    """Keys for 16-bit values. They are above −inf, and finite but for a NaN that wins."""
    nki.comment("Widen to f32, which has room for keys between -inf, the marker, and the values.")
    first = (Alu.MINIMUM, F32_MAX) if order.largest else (Alu.MULTIPLY, -1.0)
    keys = nki.map("keys", x, first, (Alu.MAXIMUM, RAISED), dtype=f32)
    if not order.nnan:
        nki.select(keys, is_number(nki, x), keys, math.inf if order.largest else MASKED)
    return keys


def narrow(nki: NkiBuilder, keys: View, order: Order, dtype: Attribute) -> View:
    """The values of widened keys."""
    values = nki.map("best", keys, (Alu.MULTIPLY, order.sign), dtype=dtype)
    if not order.nnan:
        is_nan = flags(nki, "is_nan", keys, Alu.EQUAL, math.inf if order.largest else MASKED)
        nki.fill_where(values, math.nan, is_nan)
    return values


def _select_unwidened(nki: NkiBuilder, x: Tile, k: int, order: Order) -> Best:
    if not order.nnan:
        nki.comment("max8 takes no NaN, so it becomes +inf. An element's kind tells the two apart.")
    keys = Tile.of(without_nan(nki, x.spread(), order), x.batch)
    marks = k > LANES
    kinds = None if order.nnan else Tile.of(_kinds(nki, x.spread(), order, marks), x.batch)
    best = scan(nki, keys, k, order.stable)
    if order.nnan and marks:
        kinds = _kinds_of_first_columns(nki, x, k, order, Tile.of(best.values, x.batch))
    if kinds:
        by_kind = scan(nki, kinds, k, order.stable)
        nki.comment("Wherever a key is infinite, the scan of the kinds has the right position.")
        if order.largest and not order.nnan:
            in_doubt = flags(nki, "in_doubt", best.values, Alu.EQUAL, math.inf)
            nki.copy_where(best.positions, by_kind.positions, in_doubt)
        if marks or not order.largest:
            in_doubt = flags(nki, "in_doubt", best.values, Alu.EQUAL, -math.inf)
            nki.copy_where(best.positions, by_kind.positions, in_doubt)
        if not order.nnan:
            nki.fill_where(
                best.values, math.nan, flags(nki, "is_nan", by_kind.values, Alu.EQUAL, 0)
            )
    if not order.largest:
        nki.tensor_scalar(best.values, best.values, (Alu.MULTIPLY, -1))
    return best


def _kinds(nki: NkiBuilder, x: View, order: Order, marks: bool) -> View:
    """0 for NaN, and one step further from it for +inf, for finite numbers and for −inf."""
    step = -order.sign
    kinds = nki.map("kinds", x, (Alu.LESS_EQUAL, math.inf), (Alu.MULTIPLY, step), dtype=bf16)
    tests = [(Alu.LESS, math.inf), (Alu.EQUAL, -math.inf)]
    for test in tests if marks and order.largest else tests[:1]:
        nki.tensor_tensor(
            kinds, kinds, Alu.ADD, nki.map("kind", x, test, (Alu.MULTIPLY, step), dtype=bf16)
        )
    return kinds


def _kinds_of_first_columns(nki: NkiBuilder, x: Tile, k: int, order: Order, best: Tile) -> Tile:
    """Without NaN only the losing infinity is in doubt, and the first k columns have enough of it.

    Those that are needed rank last. For a stable order, they must be the first ones.
    """
    lost = nki.map("lost", x.slice(0, k).spread(), (Alu.EQUAL, order.worst), dtype=f32)
    rows = Tile.of(lost, x.batch)
    with nki.loop(0, x.batch if order.stable else 0, name="member") as member:
        mine = rows.member(member)
        needed, seen = nki.like(mine, "needed", width=1), nki.like(mine, "seen")
        nki.count(needed, seen, best.slice(0, k).member(member), (Alu.EQUAL, -math.inf))
        nki.running_sum(seen, mine, 0)
        nki.scalar_tensor_tensor(mine, seen, (Alu.LESS_EQUAL, needed), Alu.MULTIPLY, mine)
    nki.tensor_scalar(lost, lost, (Alu.MULTIPLY, -1))
    return rows


def select_extreme(nki: NkiBuilder, x: Tile, order: Order, known: View | None = None) -> Best:
    """The first extreme, or the first NaN, of each row, in the first of 8 columns.

    The extremes' values may be `known` already.
    """
    out = Best.like(nki, x.view, x.batch * LANES)
    extremes, positions = (Tile.of(tile, x.batch) for tile in out)
    rows = x.view.levels(*([(x.stride, x.batch)] if x.batch > 1 else []), (1, x.width))
    if known:
        nki.tensor_copy(extremes.slice(0, 1).spread(), known)
    else:
        nki.tensor_reduce(extremes.slice(0, 1).spread(), order.extreme, rows)
    with nki.loop(0, x.batch, name="member") as member:
        wanted = extremes.member(member).repeated(LANES)
        nki.find_index8(positions.member(member), x.member(member), wanted)
    if not order.nnan:
        nki.comment("The first NaN of a row, if it has one, replaces the extreme.")
        numbers = Tile.of(is_number(nki, x.spread()), x.batch)
        zero = nki.zeros(x.view, LANES)
        first_nan = Tile.of(nki.like(out.positions, "first_nan"), x.batch)
        with nki.loop(0, x.batch, name="member") as member:
            nki.find_index8(first_nan.member(member), numbers.member(member), zero)
        extreme, position, found = (
            t.slice(0, 1).spread() for t in (extremes, positions, first_nan)
        )
        has_nan = nki.map("has_nan", found, (Alu.LESS, MAX_SCAN), dtype=ui16)
        nki.copy_where(position, found, has_nan)
        nki.fill_where(extreme, math.nan, has_nan)
    return out

"""Selection within each partition, on the Vector engine: rounds of `max8`.

`max8` must not see NaN, and a round marks what it took with −inf. So the keys that it scans never
hold a real −inf that could be wanted. 16-bit values have room for that in f32. f32 values have
none, and their special values get a scan of their own.
"""

import math
from typing import NamedTuple

from xdsl.dialects.builtin import f32

from ....dialects.nisa.chip import LANES, MAX_SCAN
from ....dialects.nisa.tensors import Alu, ui16, ui32
from ...chunks import ceil_div, round_up
from ..builder.kernel import NkiBuilder, View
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


def scan(nki: NkiBuilder, keys: View, k: int, stable: bool, out: Best) -> None:
    """Takes the k largest keys, 8 a round. Past one round, this uses `keys` up."""
    last = ceil_div(k, LANES) - 1
    if last:
        with nki.loop(0, last * LANES, LANES, name="taken") as taken:
            best, where = (tile.columns(taken, LANES) for tile in out)
            nki.max8(best, keys)
            if stable:  # nc_match_replace8 lists tied positions backwards
                nki.find_index8(where, keys, best)
            nki.match_replace8(keys, best, -math.inf, None if stable else where)
    best, where = (tile.columns(last * LANES, LANES) for tile in out)
    nki.max8(best, keys)
    nki.find_index8(where, keys, best)


def select(nki: NkiBuilder, x: View, k: int, order: Order, out: Best) -> None:
    """Fills the first k columns of `out`, whose width is k rounded up to 8."""
    one_round = order.nnan and k <= LANES
    if one_round and order.largest:
        scan(nki, x, k, order.stable, out)
        return
    if x.dtype == f32 and not one_round:
        _locate_f32(nki, x, k, order, out.positions)
    else:
        keys = _signed(nki, x, order) if one_round else _widened(nki, x, order)
        ranked = nki.like(keys, "ranked", width=out.values.width)
        scan(nki, keys, k, order.stable, Best(ranked, out.positions))
    nki.gather(out.values.columns(0, k), x, out.positions.columns(0, k))


def is_nan(nki: NkiBuilder, x: View) -> View:
    flags = nki.like(x, "is_nan", ui16)
    nki.tensor_tensor(flags, x, Alu.NOT_EQUAL, x)
    return flags


def _signed(nki: NkiBuilder, x: View, order: Order) -> View:
    keys = nki.like(x, "keys")
    nki.tensor_scalar(keys, x, (Alu.MULTIPLY, order.sign))
    return keys


def _widened(nki: NkiBuilder, x: View, order: Order) -> View:
    keys = nki.like(x, "keys", f32)
    first = (Alu.MINIMUM, F32_MAX) if order.largest else (Alu.MULTIPLY, -1.0)
    nki.tensor_scalar(keys, x, first, (Alu.MAXIMUM, RAISED))
    if not order.nnan:
        nki.fill_where(keys, math.inf if order.largest else MASKED, is_nan(nki, x))
    return keys


def _locate_f32(nki: NkiBuilder, x: View, k: int, order: Order, positions: View) -> None:
    """Scans ordinary values and special ones apart, and splices the two lists of positions.

    Special are NaN and the infinity that loses. If k results include that infinity, and no NaN
    competes, the ones to take lie in the first k columns: the second scan stops there.
    """
    width = positions.width
    keys = _signed(nki, x, order)
    head = keys.columns(0, max(k, LANES) if order.nnan else x.width)
    special = nki.like(head, "special")
    nki.iota(special, [(-1, head.width)])
    rank = nki.like(head, "rank")
    lost_rank, nan_rank = (1.0, 2.0) if order.largest else (2.0, 1.0)
    nki.tensor_scalar(rank, head, (Alu.EQUAL, -math.inf), (Alu.MULTIPLY, lost_rank * MAX_SCAN))
    nki.tensor_tensor(special, special, Alu.ADD, rank)
    if not order.nnan:
        nan = is_nan(nki, x)
        nki.fill_where(keys, -math.inf, nan)
        nki.tensor_scalar(rank, nan, (Alu.MULTIPLY, nan_rank * MAX_SCAN))
        nki.tensor_tensor(special, special, Alu.ADD, rank)

    both = Best.like(nki, x, 2 * width)
    ordinary, specials = (Best(*(t.columns(at, width) for t in both)) for at in (0, width))
    scan(nki, keys, k, order.stable, ordinary)
    scan(nki, special, k, False, specials)

    leading = _count_above(nki, specials.values, MAX_SCAN) if order.nan_wins else None
    found = _count_above(nki, ordinary.values, -math.inf)
    nki.gather(positions.columns(0, k), both.positions, _splice(nki, k, width, leading, found))


def _count_above(nki: NkiBuilder, keys: View, bound: float) -> View:
    above, count = nki.like(keys, "above"), nki.like(keys, "count", width=1)
    nki.tensor_scalar(above, keys, (Alu.GREATER, bound))
    nki.tensor_reduce(count, Alu.ADD, above)
    return count


def _splice(nki: NkiBuilder, k: int, second: int, leading: View | None, found: View) -> View:
    """The columns of k results, in two lists that start at 0 and at `second`.

    The results are `leading` of the second list, `found` of the first, and the second's rest.
    """
    slot = nki.like(found, "slot", width=k)
    source, other = nki.like(slot, "source", ui32), nki.like(slot, "other", ui32)
    earlier = nki.like(slot, "earlier", ui16)
    nki.iota(slot, [(1, k)])
    nki.tensor_scalar(source, slot, (Alu.SUBTRACT, found), (Alu.ADD, second))
    past = (Alu.SUBTRACT, 0 if leading is None else leading)
    nki.tensor_scalar(other, slot, past)
    nki.tensor_scalar(earlier, slot, past, (Alu.LESS, found))
    nki.copy_where(source, other, earlier)
    if leading is not None:
        nki.tensor_scalar(other, slot, (Alu.ADD, second))
        nki.tensor_scalar(earlier, slot, (Alu.LESS, leading))
        nki.copy_where(source, other, earlier)
    return source


def select_by_blocks(nki: NkiBuilder, x: View, k: int, order: Order, block: int, out: Best) -> None:
    """`select`, but the rounds read only the k blocks with the best extremes, and the odd end.

    No other block can hold a result: the extremes of those k all come before its elements.
    """
    count, tail = divmod(x.width, block)
    blocks = ((block, count), (1, block))
    extremes = nki.like(x, "extremes", width=count)
    nki.tensor_reduce(extremes, order.extreme, x.levels(*blocks))
    if order.nan_wins:
        any_nan = nki.like(extremes, "any_nan", ui16)
        nki.tensor_reduce(any_nan, Alu.MAXIMUM, is_nan(nki, x).levels(*blocks))
        nki.fill_where(extremes, math.nan, any_nan)
    chosen = Best.like(nki, x, round_up(k, LANES))
    select(nki, extremes, k, order, chosen)

    starts = nki.like(chosen.positions, "starts", f32)
    if order.stable:  # ties are broken by column, so the blocks go back into their order
        negated = nki.like(starts, "negated")
        nki.memset(negated, -math.inf)
        nki.tensor_scalar(negated.columns(0, k), chosen.positions.columns(0, k), (Alu.MULTIPLY, -1))
        scan(nki, negated, k, False, Best(starts, chosen.positions))
        nki.tensor_scalar(starts.columns(0, k), starts.columns(0, k), (Alu.MULTIPLY, -block))
    else:
        nki.tensor_scalar(
            starts.columns(0, k), chosen.positions.columns(0, k), (Alu.MULTIPLY, block)
        )
    within = nki.like(starts, "within", width=block)
    nki.iota(within, [(1, block)])
    columns = nki.like(x, "columns", ui32, k * block + tail)
    nki.tensor_tensor(
        columns.columns(0, k * block),
        starts.levels((1, k), (0, block)),
        Alu.ADD,
        within.levels((0, k), (1, block)),
    )
    if tail:
        nki.iota(columns.columns(k * block, tail), [(1, tail)], count * block)

    finalists = nki.like(columns, "finalists", x.dtype)
    nki.gather(finalists, x, columns)
    select(nki, finalists, k, order, Best(out.values, chosen.positions))
    nki.gather(out.positions.columns(0, k), columns, chosen.positions.columns(0, k))


def select_extreme(nki: NkiBuilder, x: View, order: Order, out: Best) -> None:
    """Fills column 0 of `out` with the first extreme, or the first NaN: a reduction, no rounds."""
    extreme, position = (tile.columns(0, 1) for tile in out)
    nki.tensor_reduce(extreme, order.extreme, x)
    nki.find_index8(out.positions, x, extreme.levels((0, LANES)))
    if not order.nnan:
        one, first_nan = nki.like(x, "one", f32, LANES), nki.like(out.positions, "first_nan")
        nki.memset(one, 1)
        nki.find_index8(first_nan, is_nan(nki, x), one)
        has_nan = nki.like(extreme, "has_nan", ui16)
        nki.tensor_scalar(has_nan, first_nan.columns(0, 1), (Alu.LESS, MAX_SCAN))
        nki.copy_where(position, first_nan.columns(0, 1), has_nan)
        nki.fill_where(extreme, math.nan, has_nan)

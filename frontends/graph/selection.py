"""Top-k, sorts, argmax and argmin, on any axis and of any key that fits 32 bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from . import arithmetic as a
from .constants import counts_along
from .dtypes import BF16, EXACT, F32, I32, U32, within
from .indexing import gather
from .nodes import ArgExtreme, Input, Map, Opaque, Order, Ranking, Refusal, Tensor, ancestry
from .views import axis_of, iota, is_reversed, move_axis, reshape, reverse, unsqueeze


def _device_keys(x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """The cheapest keys that order as `x` does, and the way from them back to values of `x`."""
    if not x.dtype.on_device:
        raise Refusal(f"has keys of {x.dtype}; they may be floats or integers of up to 32 bits")
    if x.dtype.is_float:
        is_widened = isinstance(x, Map) and x.op == "cast" and a.is_exact_cast(x)
        if is_widened and x.operands[0].dtype.is_float:
            return x.operands[0], lambda values: a.cast(values, x.dtype)
        return x, lambda values: values
    for dtype, exact in ((BF16, 256), (F32, EXACT)):
        if within(x.bounds, (-exact, exact)):
            return a.cast(x, dtype), lambda values: a.whole_number(values, x.dtype, x.bounds)
    if x.dtype == U32:
        return a.in_signed_order(x), lambda values: a.cast(a.in_signed_order(values), U32)
    if not _surely_fits(x):
        raise Refusal(f"has keys of {x.dtype} that may not fit in 32 bits; cast to int32 first")
    return a.cast(x, I32), lambda values: a.cast(values, x.dtype)


def _surely_fits(x: Tensor) -> bool:
    """A kernel refuses an i64 argument that does not fit i32, but checks nothing made from it."""
    wide = ancestry([x], lambda node: node.dtype.bits < 64)
    is_given = any(isinstance(node, Input | Opaque) and node.dtype.bits == 64 for node in wide)
    sums = [node for node in wide if isinstance(node, Map) and node.op in ("add", "sub")]
    could_wrap = is_given and any(node.dtype.bits == 64 for node in sums)
    return not could_wrap and not any(node.dtype.is_float for node in wide)


def top_k(
    x: Tensor, k: int, axis: int, order: Order, needs_ties: bool = False
) -> tuple[Tensor, Tensor]:
    """The first `k` values along `axis`, and their i32 indices."""
    width = x.shape[axis_of(x.rank, axis)]
    if not 1 <= k <= width:
        raise Refusal(f"needs k in [1, {width}], the width, not {k}")
    if not x.dtype.is_float or a.is_unsigned(x):
        order = replace(order, total=False)
    # Negation mirrors the total order exactly. It would move the contract's NaN to the other end.
    if order.total and (inner := a.negated(x)) is not None:
        values, indices = top_k(inner, k, axis, replace(order, largest=not order.largest))
        return a.neg(values), indices
    keys, to_values = _device_keys(x)
    order = replace(order, nnan=keys.dtype.is_float and not x.dtype.is_float)
    ranking = Ranking(move_axis(keys, axis, -1), k, order)
    ranking.needs_ties = needs_ties
    return to_values(move_axis(ranking, -1, axis)), move_axis(ranking.indices, -1, axis)


def sort(x: Tensor, axis: int, order: Order) -> tuple[Tensor, Tensor]:
    return top_k(x, x.shape[axis_of(x.rank, axis)], axis, order)


def sort_together(tensors: Sequence[Tensor], orders: Sequence[Order], axis: int) -> list[Tensor]:
    """`tensors`, sorted by the first of them, then by the second, and so on for each order."""
    tensors, orders = list(tensors), list(orders)
    axis = axis_of(tensors[0].rank, axis)
    width = tensors[0].shape[axis]
    if len(orders) > 1 and counts_along(tensors[len(orders) - 1], axis):
        # An iota as the last key says which index wins a tie.
        ties = "high" if orders.pop().largest else "low"
        orders[-1] = replace(orders[-1], ties=ties)
    elif len(orders) == 1 and orders[0].ties == "low" and is_reversed(tensors[0], axis):
        # This is how JAX sorts in descending order. The reversals after the sort cancel these.
        tensors, orders = [reverse(x, axis) for x in tensors], [replace(orders[0], ties="high")]
    for number, order in reversed(list(enumerate(orders))):
        is_refining = number < len(orders) - 1
        order = replace(order, ties="low") if is_refining else order
        values, indices = top_k(tensors[number], width, axis, order, is_refining)
        tensors = [
            values if n == number else gather(x, indices, axis) for n, x in enumerate(tensors)
        ]
    return tensors


def arg_extreme(x: Tensor, axis: int | None, largest: bool, last: bool = False) -> Tensor:
    """The index of the first NaN or else of the first extreme; with `last`, of the last.

    `axis` is dropped. Without one, the index is into the flattened tensor.
    """
    if axis is None:
        x, axis = reshape(x, [-1]), 0
    if (inner := a.negated(x)) is not None:
        return arg_extreme(inner, axis, not largest, last)
    keys = move_axis(_device_keys(x)[0], axis, -1)
    first = ArgExtreme(keys, largest, keys.dtype.is_float and not x.dtype.is_float)
    if not last:
        return first
    best = gather(keys, unsqueeze(first, -1), -1)
    ties = a.or_(a.equal(keys, best), a.is_nan(keys))
    return arg_extreme(a.where(ties, iota(keys.shape, -1), -1), -1, largest=True)

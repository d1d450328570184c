"""Reductions, running sums and softmax, on any axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from . import arithmetic as a
from .constants import constant, full, values_of
from .dtypes import BOOL, EXACT, F32, I32, DType, within
from .indexing import gather
from .nodes import Ranking, Reduce, Reduction, Refusal, Scan, Tensor
from .selection import arg_extreme
from .views import axis_of, broadcast_together, move_axis, reshape, reverse, transpose, unsqueeze

_MAX_PAIRS = 1 << 26


def identity(kind: Reduction, dtype: DType) -> float:
    low, high = (-math.inf, math.inf) if dtype.is_float else dtype.range
    return {"sum": 0, "max": low, "min": high}[kind]


def reduce(kind: Reduction, x: Tensor, axes: Sequence[int] | None, keep: bool = False) -> Tensor:
    """Without `axes`, over all of them. With `keep`, they stay at size 1."""
    gone = sorted({axis_of(x.rank, n) for n in (range(x.rank) if axes is None else axes)})
    rest = [n for n in range(x.rank) if n not in gone]
    rows = reshape(transpose(x, [*rest, *gone]), [*(x.shape[n] for n in rest), -1])
    shape = [1 if n in gone else size for n, size in enumerate(x.shape) if keep or n in rest]
    return reshape(rows if rows.width == 1 else _reduce_rows(kind, rows), shape)


def _reduce_rows(kind: Reduction, x: Tensor) -> Tensor:
    if kind == "sum" and isinstance(x, Ranking) and _scores_groups(x):
        return a.cast(_sum_of_best_two(_as_f32(x.keys)), x.dtype)
    if x.dtype.is_float:
        return a.cast(Reduce(kind, _as_f32(x)), x.dtype)
    if kind == "sum":
        return _add_integers(lambda floats: Reduce("sum", floats), x)
    if not within(x.bounds, (-EXACT, EXACT)):
        return gather(x, unsqueeze(arg_extreme(x, -1, kind == "max"), -1), -1)
    return a.whole_number(Reduce(kind, a.cast(x, F32), nnan=True), x.dtype, x.bounds)


def _scores_groups(x: Ranking) -> bool:
    order = x.order
    return x.dtype.is_float and x.rank > 2 and x.width == 2 and order.largest and not order.total


def _sum_of_best_two(x: Tensor) -> Tensor:
    """DeepSeek scores a group of experts so. Reductions take groups in place; a top-k cannot."""
    best = reduce("max", x, [-1], keep=True)
    is_best = a.equal(x, best)
    is_twice = a.greater(reduce("sum", a.cast(is_best, F32), [-1], keep=True), 1)
    runner_up = reduce("max", a.where(is_best, -math.inf, x), [-1], keep=True)
    return a.add(best, a.where(is_twice, best, runner_up))


def _as_f32(x: Tensor) -> Tensor:
    a.require_on_device(x)
    return a.cast(x, F32)


def _add_integers(add: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`add` sums rows of f32. Where a sum could pass 2^24, it goes digit by digit to stay exact."""
    bounds = min(x.bounds[0], 0) * x.width, max(x.bounds[1], 0) * x.width
    if within(bounds, (-EXACT, EXACT)):
        return a.whole_number(add(a.cast(x, F32)), x.dtype, bounds)
    if x.dtype.bits > 32 and not within(bounds, I32.range):
        raise Refusal(f"adds {x.dtype} whose sum could leave the range of i32; add as int32")
    bits, total = max((EXACT // x.width).bit_length() - 1, 1), full((), 0, I32)
    for shift in range(0, 32, bits):
        digits = a.and_(a.shift_right(a.cast(x, I32), shift), (1 << bits) - 1)
        sums = a.whole_number(add(a.cast(digits, F32)), I32, (0, EXACT))
        total = a.add(total, a.shift_left(sums, shift))
    return a.cast(total, x.dtype)


def all_pairs(x: Tensor, others: Tensor) -> list[Tensor]:
    """Both, with a new last axis that sets all of a row of `others` beside each element of `x`."""
    pairs = broadcast_together(unsqueeze(x, -1), unsqueeze(others, -2))
    if pairs[0].size > _MAX_PAIRS:
        raise Refusal(f"compares {pairs[0].size} pairs of elements, and the limit is 2^26")
    return pairs


def any_of(x: Tensor, axes: Sequence[int] | None, keep: bool = False) -> Tensor:
    return reduce("max", a.cast(x, BOOL), axes, keep)


def all_of(x: Tensor, axes: Sequence[int] | None, keep: bool = False) -> Tensor:
    return reduce("min", a.cast(x, BOOL), axes, keep)


def mean(x: Tensor, axes: Sequence[int] | None, keep: bool = False) -> Tensor:
    total = reduce("sum", _as_f32(x) if x.dtype.is_float else x, axes, keep)
    return a.cast(a.div(total, x.size // total.size), x.dtype)


def norm(x: Tensor, axes: Sequence[int] | None, keep: bool = False, order: float = 2) -> Tensor:
    if not x.dtype.is_float or order not in (1, 2, math.inf):
        raise Refusal("is supported only for floats, and the orders 1, 2 and infinity")
    sizes = (a.square if order == 2 else a.absolute)(_as_f32(x))
    total = reduce("max" if order == math.inf else "sum", sizes, axes, keep)
    return a.cast(a.sqrt(total) if order == 2 else total, x.dtype)


def running_sum(x: Tensor, axis: int, backwards: bool = False) -> Tensor:
    if backwards:
        return reverse(running_sum(reverse(x, axis), axis), axis)
    rows = move_axis(x, axis, -1)
    if x.dtype.is_float:
        return a.cast(move_axis(Scan(_as_f32(rows)), -1, axis), x.dtype)
    if (values := values_of(rows)) is not None and values.shape == rows.shape:
        return move_axis(constant(values.cumsum(-1), x.dtype), -1, axis)
    return move_axis(_add_integers(Scan, rows), -1, axis)


def softmax(x: Tensor, axis: int, log: bool = False) -> Tensor:
    rows = move_axis(_as_f32(x), axis, -1)
    # A NaN reaches the whole row through the sum, so the maximum need not pass it on.
    shifted = a.sub(rows, unsqueeze(Reduce("max", rows, nnan=True), -1))
    powers = a.exp(shifted)
    total = reduce("sum", powers, [-1], keep=True)
    result = a.sub(shifted, a.log(total)) if log else a.div(powers, total)
    return move_axis(a.cast(result, x.dtype), -1, axis)


def log_sum_exp(x: Tensor, axes: Sequence[int] | None, keep: bool = False) -> Tensor:
    wide = _as_f32(x)
    most = reduce("max", wide, axes, keep=True)
    most = a.where(a.less(a.absolute(most), math.inf), most, 0)
    total = reduce("sum", a.exp(a.sub(wide, most)), axes, keep)
    return a.cast(a.add(a.log(total), reshape(most, total.shape)), x.dtype)

"""Reductions, running sums and softmax, on any axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from . import arithmetic as a
from .constants import constant, values_of
from .dtypes import BOOL, EXACT, F32, Bounds, within
from .indexing import gather
from .nodes import Ranking, Reduce, Reduction, Refusal, Scan, Tensor
from .selection import arg_extreme
from .views import axis_of, move_axis, reshape, reverse, transpose, unsqueeze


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
    if kind != "sum" and not within(x.bounds, (-EXACT, EXACT)):
        return gather(x, unsqueeze(arg_extreme(x, -1, kind == "max"), -1), -1)
    bounds = _sum_bounds(x) if kind == "sum" else x.bounds
    return a.whole_number(Reduce(kind, a.cast(x, F32), nnan=True), x.dtype, bounds)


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


def _sum_bounds(x: Tensor) -> Bounds:
    bounds = min(x.bounds[0], 0) * x.width, max(x.bounds[1], 0) * x.width
    if not within(bounds, (-EXACT, EXACT)):
        raise Refusal(
            "adds integers whose sum could pass 2^24, where a device's sums stop being exact;"
            " clamp them, or cast to float32"
        )
    return bounds


def any_of(x: Tensor, axes: Sequence[int] | None, keep: bool = False) -> Tensor:
    return reduce("max", a.cast(x, BOOL), axes, keep)


def all_of(x: Tensor, axes: Sequence[int] | None, keep: bool = False) -> Tensor:
    return reduce("min", a.cast(x, BOOL), axes, keep)


def mean(x: Tensor, axes: Sequence[int] | None, keep: bool = False) -> Tensor:
    total = reduce("sum", _as_f32(x) if x.dtype.is_float else x, axes, keep)
    return a.cast(a.div(total, x.size // total.size), x.dtype)


def running_sum(x: Tensor, axis: int, backwards: bool = False) -> Tensor:
    if backwards:
        return reverse(running_sum(reverse(x, axis), axis), axis)
    rows = move_axis(x, axis, -1)
    if x.dtype.is_float:
        return a.cast(move_axis(Scan(_as_f32(rows)), -1, axis), x.dtype)
    if (values := values_of(rows)) is not None and values.shape == rows.shape:
        return move_axis(constant(values.cumsum(-1), x.dtype), -1, axis)
    sums = move_axis(Scan(a.cast(rows, F32)), -1, axis)
    return a.whole_number(sums, x.dtype, _sum_bounds(rows))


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

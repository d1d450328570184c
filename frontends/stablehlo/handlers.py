"""What each StableHLO op means. A handler takes the op and its operands."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from xdsl.ir import Operation

from ...dialects.tensor_ops import Setting
from ..graph import arithmetic as a
from ..graph import reductions, selection, views
from ..graph.constants import counts_along, equals, full, stored
from ..graph.dtypes import BOOL
from ..graph.indexing import gather, pad
from ..graph.model import Results
from ..graph.nodes import Order, Reduction, Refusal, Tensor
from . import indexing
from .comparators import combiner, reduces_to_largest, sort_keys
from .ops import (
    called,
    constant_values,
    integers,
    keyword,
    name_of,
    result_type,
    setting,
    settings,
    string,
    type_of,
)

Handler = Callable[..., Results]
_COMPARISONS = {
    "LT": a.less,
    "LE": a.less_equal,
    "GT": a.greater,
    "GE": a.greater_equal,
    "EQ": a.equal,
    "NE": a.not_equal,
}
_REDUCERS: dict[str, Reduction] = {
    "add": "sum",
    "maximum": "max",
    "minimum": "min",
    "or": "max",
    "and": "min",
}


def _elementwise(function: Callable[..., Tensor]) -> Handler:
    def handler(op: Operation, *operands: Tensor) -> Tensor:
        return function(*operands)

    return handler


def _same(op: Operation, *operands: Tensor) -> Results:
    return operands


def _constant(op: Operation) -> Tensor:
    shape, dtype = result_type(op)
    values = constant_values(op)
    return stored(values, dtype) if values.ndim else full(shape, values, dtype)


def _iota(op: Operation) -> Tensor:
    shape, dtype = result_type(op)
    return a.cast(views.iota(shape, int(setting(op, "iota_dimension"))), dtype)


def _convert(op: Operation, x: Tensor) -> Tensor:
    return a.cast(x, result_type(op).dtype)


def _compare(op: Operation, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.is_float and keyword(op, "compare_type") == "TOTALORDER":
        raise Refusal("is supported with TOTALORDER only as the comparator of a sort")
    return _COMPARISONS[keyword(op, "comparison_direction")](x, y)


def _clamp(op: Operation, low: Tensor, x: Tensor, high: Tensor) -> Tensor:
    return a.clamp(x, low, high)


def _shift_right(op: Operation, x: Tensor, count: Tensor) -> Tensor:
    is_logical = name_of(op).endswith("logical")
    if is_logical and count.bounds[0] >= x.dtype.bits:
        return full(x.shape, 0, x.dtype)
    if x.dtype.bits > 32 or (x.bounds[0] >= 0 and x.bounds[1] < 1 << x.dtype.bits - 1):
        if x.bounds[0] < 0 and is_logical:
            raise Refusal("needs 64 bits, and every integer on a device is an i32")
        return a.shift_right(x, count)
    dtype = x.dtype.with_sign(not is_logical)
    return a.cast(a.shift_right(a.cast(x, dtype), a.cast(count, dtype)), x.dtype)


def _reshape(op: Operation, x: Tensor) -> Tensor:
    return views.reshape(x, result_type(op).shape)


def _transpose(op: Operation, x: Tensor) -> Tensor:
    return views.transpose(x, integers(op, "permutation"))


def _broadcast(op: Operation, x: Tensor) -> Tensor:
    shape, places = result_type(op).shape, integers(op, "broadcast_dimensions")
    sizes = dict(zip(places, x.shape, strict=True))
    x = views.transpose(x, sorted(range(x.rank), key=places.__getitem__))
    return views.broadcast(views.reshape(x, [sizes.get(n, 1) for n in range(len(shape))]), shape)


def _slice(op: Operation, x: Tensor) -> Tensor:
    bounds = (integers(op, name) for name in ("start_indices", "limit_indices", "strides"))
    for axis, places in enumerate(zip(*bounds, strict=True)):
        x = views.take_range(x, axis, range(*places))
    return x


def _reverse(op: Operation, x: Tensor) -> Tensor:
    return views.reverse(x, *integers(op, "dimensions"))


def _concatenate(op: Operation, *parts: Tensor) -> Tensor:
    return views.concatenate(parts, int(setting(op, "dimension")))


def _pad(op: Operation, x: Tensor, value: Tensor) -> Tensor:
    names = "edge_padding_low", "edge_padding_high", "interior_padding"
    for axis, amounts in enumerate(zip(*(integers(op, name) for name in names), strict=True)):
        x = pad(x, axis, value, *amounts)
    return x


def _reduce(op: Operation, *operands: Tensor) -> Results:
    if len(operands) == 4:
        return _arg_extreme(op, *operands)
    if len(operands) != 2:
        raise Refusal("is supported for one input, or for the two of an argmax or argmin")
    x, start = operands
    name = combiner(op, "add", "maximum", "minimum", *("or", "and") * (x.dtype == BOOL))
    kind = "max" if x.dtype == BOOL and name == "add" else _REDUCERS[name]
    reduced = reductions.reduce(kind, x, integers(op, "dimensions"))
    join = {"sum": a.add, "max": a.maximum, "min": a.minimum}[kind]
    return reduced if equals(start, reductions.identity(kind, x.dtype)) else join(reduced, start)


def _arg_extreme(op: Operation, x: Tensor, index: Tensor, worst: Tensor, first: Tensor) -> Results:
    largest, axes = reduces_to_largest(op), integers(op, "dimensions")
    if len(axes) != 1 or not counts_along(index, axes[0]):
        raise Refusal("is an argmax or argmin only along one axis, with an iota for its indices")
    identity = reductions.identity("max" if largest else "min", x.dtype)
    if not (equals(worst, identity) and equals(first, 0)):
        raise Refusal(f"is an argmax or argmin only if it starts from {identity} at index 0")
    found = selection.arg_extreme(x, axes[0], largest)
    value = views.squeeze(gather(x, views.unsqueeze(found, axes[0]), axes[0]), axes)
    return value, a.cast(found, index.dtype)


def _reduce_window(op: Operation, x: Tensor, start: Tensor) -> Tensor:
    """JAX writes a running sum as a window of the whole axis, padded on one side."""
    combiner(op, "add")
    window, ones = integers(op, "window_dimensions"), (1,) * x.rank
    axis = window.index(max(window))
    steps = [
        integers(op, n, ones) for n in ("window_strides", "base_dilations", "window_dilations")
    ]
    is_whole = math.prod(window) == window[axis] == x.shape[axis]
    for backwards in (
        (False, True) if is_whole and set(steps) == {ones} and equals(start, 0) else ()
    ):
        padding = [0] * 2 * x.rank
        padding[2 * axis + backwards] = x.shape[axis] - 1
        if list(integers(op, "padding", (0,))) in (padding, [0] * (not any(padding))):
            return reductions.running_sum(x, axis, backwards)
    raise Refusal("is supported only as a running sum")


def _sort(op: Operation, *operands: Tensor) -> Results:
    keys, ties = sort_keys(op), "low" if setting(op, "is_stable", False) else "any"
    order = [*dict.fromkeys([*(key.operand for key in keys), *range(len(operands))])]
    orders = [Order(key.largest, ties, key.total) for key in keys]
    axis = int(setting(op, "dimension", -1))
    results = selection.sort_together([operands[n] for n in order], orders, axis)
    return [results[order.index(n)] for n in range(len(operands))]


def _top_k(op: Operation, x: Tensor, given: Mapping[str, Setting], stable: bool) -> Results:
    if "k" not in given:
        raise Refusal("needs the attribute 'k'")
    order = Order(bool(given.get("largest", True)), "low" if stable else "any", total=True)
    values, indices = selection.top_k(x, int(given["k"]), int(given.get("dim", -1)), order)
    return values, a.cast(indices, type_of(op.results[-1]).dtype)


def _chlo_top_k(op: Operation, x: Tensor) -> Results:
    return _top_k(op, x, {"k": setting(op, "k")}, stable=True)


def _mhlo_top_k(op: Operation, x: Tensor) -> Results:
    given = settings(op, "mhlo.attributes") or {
        "k": setting(op, "k"),
        "largest": setting(op, "largest", True),
    }
    return _top_k(op, x, given, stable=True)


def _composite_top_k(op: Operation, x: Tensor) -> Results:
    name = string(op, "name")
    both = _top_k(op, x, settings(op, "composite_attributes"), stable=name == "chlo.top_k")
    assert not isinstance(both, Tensor)
    return both[0] if name.endswith("values") else both[1] if name.endswith("indices") else both


def _approximate_top_k(op: Operation, x: Tensor, ids: Tensor, *padding: Tensor) -> Results:
    """The exact top-k meets any target for the recall."""
    given = settings(op, "mhlo.backend_config")
    if not given.get("aggregate_to_topk", True):
        raise Refusal("is supported only with aggregate_to_topk")
    (key,), axis = sort_keys(called(op)), int(given["reduction_dim"])
    if key.operand:
        raise Refusal("is supported only if it compares its first operand")
    order = Order(key.largest, "any", key.total)
    values, indices = selection.top_k(x, int(given["top_k"]), axis, order)
    return values, gather(ids, indices, axis)


_SELECTIONS: dict[str, Handler] = {
    "sort": _sort,
    "chlo.top_k": _chlo_top_k,
    "mhlo.topk": _mhlo_top_k,
    "custom_call mhlo.topk": _mhlo_top_k,
    "custom_call ApproxTopK": _approximate_top_k,
    "composite chlo.top_k": _composite_top_k,
    "composite tenstorrent.topk": _composite_top_k,
    "composite tenstorrent.topk_values": _composite_top_k,
    "composite tenstorrent.topk_indices": _composite_top_k,
}
_ELEMENTWISE: dict[str, Callable[..., Tensor]] = {
    "abs": a.absolute,
    "add": a.add,
    "and": a.and_,
    "ceil": a.ceil,
    "chlo.is_inf": a.is_infinite,
    "chlo.square": a.square,
    "divide": a.div,
    "exponential": a.exp,
    "floor": a.floor,
    "is_finite": a.is_finite,
    "log": a.log,
    "log_plus_one": a.log1p,
    "logistic": a.sigmoid,
    "maximum": a.maximum,
    "minimum": a.minimum,
    "multiply": a.mul,
    "negate": a.neg,
    "not": a.not_,
    "or": a.or_,
    "power": a.power,
    "remainder": a.rem,
    "round_nearest_even": a.round_to_even,
    "rsqrt": a.rsqrt,
    "select": a.where,
    "shift_left": a.shift_left,
    "sign": a.sign,
    "sqrt": a.sqrt,
    "subtract": a.sub,
    "tanh": a.tanh,
    "xor": a.xor,
}
_HANDLERS: dict[str, Handler] = {
    **_SELECTIONS,
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    "broadcast_in_dim": _broadcast,
    "clamp": _clamp,
    "compare": _compare,
    "concatenate": _concatenate,
    "constant": _constant,
    "convert": _convert,
    "custom_call Sharding": _same,
    "dynamic_slice": indexing.dynamic_slice,
    "dynamic_update_slice": indexing.dynamic_update_slice,
    "gather": indexing.gather,
    "iota": _iota,
    "optimization_barrier": _same,
    "pad": _pad,
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "reshape": _reshape,
    "reverse": _reverse,
    "scatter": indexing.scatter,
    "sdy.sharding_constraint": _same,
    "shift_right_arithmetic": _shift_right,
    "shift_right_logical": _shift_right,
    "slice": _slice,
    "transpose": _transpose,
}


def _key(op: Operation) -> str:
    name = name_of(op).removeprefix("stablehlo.")
    if field := {"composite": "name", "custom_call": "call_target_name"}.get(name):
        return f"{name} {string(op, field)}"
    return name


def title(op: Operation) -> str:
    """The op's name in a message. A custom call goes by its target."""
    return string(op, "call_target_name") or name_of(op)


def handler_of(op: Operation) -> Handler | None:
    return _HANDLERS.get(_key(op))


def is_selection(op: Operation) -> bool:
    key = _key(op)
    is_arg_extreme = key == "reduce" and len(op.operands) == 4
    return key in _SELECTIONS or is_arg_extreme

"""What each ONNX op means. A handler takes the node and its operands; an absent one is None."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from ..graph import arithmetic as a
from ..graph import indexing, reductions, scatters, selection, views
from ..graph.constants import constant, full
from ..graph.dtypes import BOOL, F32, I64
from ..graph.model import Results
from ..graph.nodes import Input, Order, Refusal, Tensor
from .node import Node, dtype_of, numbers

Handler = Callable[..., Results]
Reducer = Callable[[Tensor, Sequence[int] | None, bool], Tensor]
SELECTIONS = ("TopK", "ArgMax", "ArgMin", "Hardmax")
_COMBINERS = {"none": None, "add": a.add, "mul": a.mul, "max": a.maximum, "min": a.minimum}


def _top_k(node: Node, x: Tensor, k: Tensor | None = None) -> Results:
    axis, stated = node.integer("axis", -1), node.stated[0]
    if isinstance(k, Input) and stated and stated.shape[axis] > 0:
        count = stated.shape[axis]  # The shape of the result leaves this input only one value.
    else:
        count = int(numbers(k, "K")[0]) if k else node.integer("k")
    order = Order(bool(node.integer("largest", 1)), "low", sorted=bool(node.integer("sorted", 1)))
    values, indices = selection.top_k(x, count, axis, order)
    return values, a.cast(indices, I64)


def _arg_extreme(largest: bool, node: Node, x: Tensor) -> Tensor:
    axis, last = node.integer("axis", 0), bool(node.integer("select_last_index", 0))
    index = a.cast(selection.arg_extreme(x, axis, largest, last), I64)
    return views.unsqueeze(index, axis) if node.integer("keepdims", 1) else index


def _along_axis(function: Callable[[Tensor, int], Tensor], node: Node, x: Tensor) -> Tensor:
    """Before opset 13, softmax and its relatives work on all axes from `axis` on."""
    if node.opset >= 13:
        return function(x, node.integer("axis", -1))
    rows = views.reshape(x, (*x.shape[: node.integer("axis", 1)], -1))
    return views.reshape(function(rows, -1), x.shape)


def _hardmax(x: Tensor, axis: int) -> Tensor:
    best = views.unsqueeze(selection.arg_extreme(x, axis, largest=True), axis)
    return a.cast(a.equal(views.iota(x.shape, axis), best), x.dtype)


def _reduce(function: Reducer, node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    otherwise = () if node.integer("noop_with_empty_axes", 0) else None
    return function(x, node.integers("axes", axes) or otherwise, bool(node.integer("keepdims", 1)))


def _cumsum(node: Node, x: Tensor, axis: Tensor) -> Tensor:
    along = views.axis_of(x.rank, int(numbers(axis, "axis")[0]))
    backwards = bool(node.integer("reverse", 0))
    if node.integer("exclusive", 0):
        x = indexing.pad(x, along, full((), 0, x.dtype), *((-1, 1) if backwards else (1, -1)))
    return reductions.running_sum(x, along, backwards)


def _elementwise(function: Callable[..., Tensor], node: Node, *operands: Tensor) -> Tensor:
    if node.integer("broadcast", 0) and "axis" in node.attributes:
        raise Refusal("broadcasts as before opset 7; convert the model to a newer opset")
    return function(*operands)


def _variadic(function: scatters.Combine, node: Node, *operands: Tensor) -> Tensor:
    return reduce(function, operands)


def _cast(node: Node, x: Tensor, like: Tensor | None = None) -> Tensor:
    return a.cast(x, like.dtype if like else dtype_of(node.integer("to")))


def _clip(node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return a.clamp(x, low or node.attributes.get("min"), high or node.attributes.get("max"))


def _mod(node: Node, x: Tensor, y: Tensor) -> Tensor:
    return a.rem(x, y) if node.integer("fmod", 0) else a.floor_mod(x, y)


def _is_infinite(node: Node, x: Tensor) -> Tensor:
    signs = {"detect_negative": -math.inf, "detect_positive": math.inf}
    tests = [a.equal(x, value) for name, value in signs.items() if node.integer(name, 1)]
    return reduce(a.or_, tests, full(x.shape, False, BOOL))


def _shift(node: Node, x: Tensor, count: Tensor) -> Tensor:
    return (a.shift_left if node.attributes["direction"] == "LEFT" else a.shift_right)(x, count)


def _constant(node: Node) -> Tensor:
    ((name, value),) = node.attributes.items()
    return value if isinstance(value, Tensor) else constant(value, F32 if "float" in name else I64)


def _constant_of_shape(node: Node, shape: Tensor) -> Tensor:
    value = views.reshape(node.attributes.get("value") or full((), 0, F32), ())
    return views.broadcast(value, node.integers("shape", shape) or ())


def _shape(node: Node, x: Tensor) -> Tensor:
    return constant(x.shape[node.integer("start", 0) : node.integer("end", x.rank)], I64)


def _size(node: Node, x: Tensor) -> Tensor:
    return full((), x.size, I64)


def _range(node: Node, *operands: Tensor) -> Tensor:
    start, limit, step = (numbers(x, "start, limit or delta")[0] for x in operands)
    return a.arange(start, step, math.ceil((limit - start) / step), operands[0].dtype)


def _reshape(node: Node, x: Tensor, shape: Tensor | None = None) -> Tensor:
    sizes, copies = node.integers("shape", shape) or [], not node.integer("allowzero", 0)
    return views.reshape(x, [x.shape[n] if copies and not s else s for n, s in enumerate(sizes)])


def _flatten(node: Node, x: Tensor) -> Tensor:
    return views.reshape(x, (math.prod(x.shape[: node.integer("axis", 1)]), -1))


def _squeeze(node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    ones = [n for n, size in enumerate(x.shape) if size == 1]
    return views.squeeze(x, ones if (listed := node.integers("axes", axes)) is None else listed)


def _unsqueeze(node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = node.integers("axes", axes) or []
    places = sorted(views.axis_of(x.rank + len(listed), axis) for axis in listed)
    return reduce(views.unsqueeze, places, x)


def _transpose(node: Node, x: Tensor) -> Tensor:
    return views.transpose(x, node.integers("perm") or range(x.rank)[::-1])


def _expand(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return views.broadcast(x, np.broadcast_shapes(x.shape, node.integers("shape", shape) or ()))


def _tile(node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    return views.tile(x, node.integers("repeats", repeats) or ())


def _slice(node: Node, x: Tensor, *operands: Tensor | None) -> Tensor:
    given = zip(("starts", "ends", "axes", "steps"), (*operands, *[None] * 4), strict=False)
    starts, ends, axes, steps = (node.integers(*each) or [] for each in given)
    for n, (start, end) in enumerate(zip(starts, ends, strict=True)):
        axis, step = axes[n] if axes else n, steps[n] if steps else 1
        x = views.take_slice(x, axis, max(start, -x.shape[axis]), end, step)
    return x


def _split(node: Node, x: Tensor, split: Tensor | None = None) -> Results:
    axis, count = node.integer("axis", 0), len(node.stated)
    most = -(-x.shape[axis] // count)
    even = [*[most] * (count - 1), x.shape[axis] - most * (count - 1)]
    return views.split(x, axis, node.integers("split", split) or even)


def _concat(node: Node, *parts: Tensor) -> Tensor:
    return views.concatenate(parts, node.integer("axis"))


def _pad(node: Node, x: Tensor, *operands: Tensor | None) -> Tensor:
    if (mode := node.attributes.get("mode", "constant")) != "constant":
        raise Refusal(f"is supported only with a constant, not in the mode '{mode}'")
    pads, value, axes = (*operands, None, None, None)[:3]
    amounts, listed = (
        node.integers("pads", pads) or [],
        node.integers("axes", axes) or range(x.rank),
    )
    value = views.reshape(value or full((), node.attributes.get("value", 0), x.dtype), ())
    for n, axis in enumerate(listed):
        x = indexing.pad(x, views.axis_of(x.rank, axis), value, *amounts[n :: len(listed)])
    return x


def _triangle(node: Node, x: Tensor, k: Tensor | None = None) -> Tensor:
    (diagonal,) = node.integers("k", k) or [0]
    return indexing.triangle(x, diagonal, bool(node.integer("upper", 1)))


def _gather(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return indexing.take_axis(x, indices, node.integer("axis", 0))


def _gather_elements(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axis = views.axis_of(x.rank, node.integer("axis", 0))
    x = views.leading(x, indices.shape, but=axis)
    return indexing.gather(x, indexing.from_the_end(indices, x.shape[axis]), axis)


def _coordinates(x: Tensor, indices: Tensor, batch: int) -> dict[int, Tensor]:
    """The last axis of `indices` holds coordinates into the axes of `x` that follow `batch`."""
    given = [views.iota(indices.shape[:-1], axis) for axis in range(batch)]
    given += [views.take_one(indices, -1, n) for n in range(indices.width)]
    return indexing.numpy_indices(x, dict(enumerate(given)))


def _gather_nd(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return indexing.take(x, _coordinates(x, indices, node.integer("batch_dims", 0)))


def _combiner(node: Node) -> scatters.Combine | None:
    if (name := node.attributes.get("reduction", "none")) not in _COMBINERS:
        raise Refusal(f"is supported with the reductions {', '.join(_COMBINERS)}, not {name!r}")
    return _COMBINERS[name]


def _scatter_elements(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    axis, combine = node.integer("axis", 0), _combiner(node)
    indices = indexing.from_the_end(indices, x.shape[axis])
    return scatters.scatter(x, indices, updates, axis, combine)


def _scatter_nd(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    combine = _combiner(node)
    return scatters.put(x, _coordinates(x, indices, 0), updates, combine)


def _one_hot(node: Node, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
    axis, count = views.axis_of(indices.rank + 1, node.integer("axis", -1)), numbers(depth, "depth")
    index = views.unsqueeze(a.cast(indices, I64), axis)
    shape = (*indices.shape[:axis], int(count[0]), *indices.shape[axis:])
    place = a.cast(views.iota(shape, axis), I64)
    is_hot = a.or_(a.equal(index, place), a.equal(index, a.sub(place, shape[axis])))
    return a.where(is_hot, views.take_one(values, 0, 1), views.take_one(values, 0, 0))


def _same(x: Tensor) -> Tensor:
    return x


_ELEMENTWISE: dict[str, Callable[..., Tensor]] = {
    "Abs": a.absolute,
    "Add": a.add,
    "And": a.and_,
    "BitwiseAnd": a.and_,
    "BitwiseNot": a.not_,
    "BitwiseOr": a.or_,
    "BitwiseXor": a.xor,
    "Ceil": a.ceil,
    "Div": a.div,
    "Equal": a.equal,
    "Exp": a.exp,
    "Floor": a.floor,
    "Greater": a.greater,
    "GreaterOrEqual": a.greater_equal,
    "Identity": _same,
    "IsNaN": a.is_nan,
    "Less": a.less,
    "LessOrEqual": a.less_equal,
    "Log": a.log,
    "Mul": a.mul,
    "Neg": a.neg,
    "Not": a.not_,
    "Or": a.or_,
    "Pow": a.power,
    "Reciprocal": a.reciprocal,
    "Relu": a.relu,
    "Round": a.round_to_even,
    "Sigmoid": a.sigmoid,
    "Sign": a.sign,
    "Softplus": a.softplus,
    "Sqrt": a.sqrt,
    "Sub": a.sub,
    "Tanh": a.tanh,
    "Where": a.where,
    "Xor": a.xor,
}
HANDLERS: dict[str, Handler] = {
    **{name: partial(_elementwise, function) for name, function in _ELEMENTWISE.items()},
    "ArgMax": partial(_arg_extreme, True),
    "ArgMin": partial(_arg_extreme, False),
    "BitShift": _shift,
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "Concat": _concat,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "CumSum": _cumsum,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Hardmax": partial(_along_axis, _hardmax),
    "IsInf": _is_infinite,
    "LogSoftmax": partial(_along_axis, partial(reductions.softmax, log=True)),
    "Max": partial(_variadic, a.maximum),
    "Min": partial(_variadic, a.minimum),
    "Mod": _mod,
    "OneHot": _one_hot,
    "Pad": _pad,
    "Range": _range,
    "ReduceL1": partial(_reduce, partial(reductions.norm, order=1)),
    "ReduceL2": partial(_reduce, reductions.norm),
    "ReduceLogSumExp": partial(_reduce, reductions.log_sum_exp),
    "ReduceMax": partial(_reduce, partial(reductions.reduce, "max")),
    "ReduceMean": partial(_reduce, reductions.mean),
    "ReduceMin": partial(_reduce, partial(reductions.reduce, "min")),
    "ReduceSum": partial(_reduce, partial(reductions.reduce, "sum")),
    "Reshape": _reshape,
    "Scatter": _scatter_elements,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "Shape": _shape,
    "Size": _size,
    "Slice": _slice,
    "Softmax": partial(_along_axis, reductions.softmax),
    "Split": _split,
    "Squeeze": _squeeze,
    "Sum": partial(_variadic, a.add),
    "Tile": _tile,
    "TopK": _top_k,
    "Transpose": _transpose,
    "Trilu": _triangle,
    "Unsqueeze": _unsqueeze,
}

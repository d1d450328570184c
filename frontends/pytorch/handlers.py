"""ATen's selections, reductions, indexing and factories."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from ..graph import arithmetic as a
from ..graph import indexing, reductions, selection, views
from ..graph.constants import full
from ..graph.dtypes import BOOL, I64, U8
from ..graph.model import Results, Type
from ..graph.nodes import Order, Reduction, Refusal, Tensor
from . import aliases
from .elementwise import OPS, Value, typed

__all__ = ["OPS", "SELECTIONS"]

SELECTIONS = {
    "topk",
    "sort",
    "argsort",
    "msort",
    "kthvalue",
    "median",
    "argmax",
    "argmin",
    "max",
    "min",
}
Axes = int | Sequence[int] | None
_COMBINERS = {"add": a.add, "multiply": a.mul}


def _as(x: Tensor, type: Type) -> Tensor:
    return views.reshape(a.cast(x, type.dtype), type.shape)


def _axes(dim: Axes) -> Sequence[int] | None:
    return [dim] if isinstance(dim, int) else dim or None


@OPS.op("topk")
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Results:
    values, indices = selection.top_k(x, k, dim, Order(largest, "any", sorted=sorted))
    return values, a.cast(indices, I64)


@OPS.op("sort")
def sort(
    x: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, Tensor]:
    values, indices = selection.sort(x, dim, Order(descending, "low" if stable else "any"))
    return values, a.cast(indices, I64)


@OPS.op("argsort")
def argsort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    return sort(x, dim, descending, stable)[1]


@OPS.op("msort")
def msort(x: Tensor) -> Tensor:
    return sort(x, 0)[0]


@OPS.op("kthvalue")
def kthvalue(x: Tensor, k: int, results: Sequence[Type], dim: int = -1, **_: object) -> Results:
    both = selection.sort(x, dim, Order(False, "any"))
    return [_as(views.take_one(y, dim, k - 1), type) for y, type in zip(both, results, strict=True)]


def _register_extremes(kind: Reduction) -> None:
    def index(x: Tensor, result: Type, dim: int | None = None, keepdim: bool = False) -> Tensor:
        return _as(selection.arg_extreme(x, dim, kind == "max"), result)

    def value(x: Tensor, result: Type, dim: Axes = None, keepdim: bool = False) -> Tensor:
        return _as(reductions.reduce(kind, x, _axes(dim)), result)

    def both(x: Tensor, results: Sequence[Type], dim: int | None = None, **rest: object) -> Results:
        if "other" in rest:
            return OPS.call(f"{kind}imum", {"self": x, **rest}, results)
        best = value(x, results[0], dim)
        return best if dim is None else (best, index(x, results[1], dim))

    OPS.handlers |= {f"arg{kind}": index, f"a{kind}": value, kind: both}


_register_extremes("max")
_register_extremes("min")


def _reduction(
    function: Callable[[Tensor, Sequence[int] | None], Tensor], casts: bool
) -> Callable[..., Tensor]:
    def handler(x: Tensor, result: Type, dim: Axes = None, keepdim: bool = False) -> Tensor:
        return _as(function(a.cast(x, result.dtype) if casts else x, _axes(dim)), result)

    return handler


OPS.handlers |= {
    "sum": _reduction(partial(reductions.reduce, "sum"), casts=True),
    "mean": _reduction(reductions.mean, casts=True),
    "logsumexp": _reduction(reductions.log_sum_exp, casts=True),
    "any": _reduction(reductions.any_of, casts=False),
    "all": _reduction(reductions.all_of, casts=False),
}


@OPS.op("cumsum")
def cumsum(x: Tensor, dim: int, result: Type) -> Tensor:
    return reductions.running_sum(a.cast(x, result.dtype), dim)


@OPS.op("softmax _softmax")
def softmax(x: Tensor, dim: int, result: Type, half_to_float: bool = False) -> Tensor:
    return reductions.softmax(a.cast(x, result.dtype), dim)


@OPS.op("log_softmax _log_softmax")
def log_softmax(x: Tensor, dim: int, result: Type, half_to_float: bool = False) -> Tensor:
    return reductions.softmax(a.cast(x, result.dtype), dim, log=True)


@OPS.op("gather")
def gather(x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    x = views.leading(x, index.shape, but=views.axis_of(x.rank, dim))
    return indexing.gather(x, index, dim)


@OPS.op("take_along_dim")
def take_along_dim(x: Tensor, indices: Tensor, result: Type, dim: int | None = None) -> Tensor:
    if dim is None:
        x, indices, dim = views.reshape(x, [-1]), views.reshape(indices, [-1]), 0
    indices = indexing.from_the_end(indices, x.shape[dim])
    return indexing.gather(x, views.broadcast(indices, result.shape), dim)


@OPS.op("index_select")
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return indexing.take_axis(x, views.reshape(index, [-1]), dim)


def _by_axis(indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in (BOOL, U8) for index in given.values()):
        raise Refusal("indexes by a mask, so its shape depends on the data; use torch.where")
    return dict(zip(given, views.broadcast_together(*given.values()), strict=True))


@OPS.op("index")
def index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return indexing.take(x, indexing.numpy_indices(x, _by_axis(indices)))


@OPS.op("index_put")
def index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    values, (*skipped, mask) = a.cast(values, x.dtype), indices
    if mask and mask.dtype == BOOL and not any(skipped) and values.size == 1:
        mask = views.reshape(mask, (*mask.shape, *[1] * (x.rank - len(skipped) - mask.rank)))
        values = views.reshape(values, ())
        return a.where(mask, a.add(x, values) if accumulate else values, x)
    places = indexing.numpy_indices(x, _by_axis(indices))
    return indexing.put(x, places, values, a.add if accumulate else None)


@OPS.op("scatter")
def scatter(
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | None = None,
    value: float = 0,
    reduce: str | None = None,
) -> Tensor:
    updates = views.leading(src, index.shape) if src else full((), value, x.dtype)
    return indexing.scatter(x, index, updates, dim, _COMBINERS[reduce] if reduce else None)


@OPS.op("scatter_add")
def scatter_add(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scatter(x, dim, index, src, reduce="add")


@OPS.op("slice_scatter")
def slice_scatter(x: Tensor, src: Tensor, **where: int) -> Tensor:
    return aliases.slice_(x, **where).write(x, src)


@OPS.op("select_scatter")
def select_scatter(x: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    return aliases.select(x, dim, index).write(x, src)


@OPS.op("one_hot")
def one_hot(x: Tensor, result: Type, num_classes: int = -1) -> Tensor:
    if num_classes < 0:
        raise Refusal("needs num_classes, without which its shape depends on the data")
    classes = a.cast(views.iota(result.shape, -1), x.dtype)
    return a.cast(a.equal(views.unsqueeze(x, -1), classes), result.dtype)


@OPS.op("cat concat concatenate")
def cat(tensors: Sequence[Tensor], result: Type, dim: int = 0) -> Tensor:
    return views.concatenate([a.cast(x, result.dtype) for x in tensors if x.size], dim)


@OPS.op("stack")
def stack(tensors: Sequence[Tensor], result: Type, dim: int = 0) -> Tensor:
    return cat([views.unsqueeze(x, dim) for x in tensors], result, dim)


@OPS.op("flip")
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    return views.reverse(x, *dims)


@OPS.op("roll")
def roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    y = x if dims else views.reshape(x, [-1])
    for shift, axis in zip(shifts, dims or [0], strict=True):
        if cut := -shift % y.shape[axis]:
            y = views.concatenate(views.split(y, axis, [cut, y.shape[axis] - cut])[::-1], axis)
    return views.reshape(y, x.shape)


@OPS.op("repeat tile")
def repeat(x: Tensor, result: Type, **_: object) -> Tensor:
    own = (1,) * (len(result.shape) - x.rank) + x.shape
    return views.tile(x, [new // old for new, old in zip(result.shape, own, strict=True)])


@OPS.op("repeat_interleave")
def repeat_interleave(x: Tensor, repeats: Value, result: Type, dim: int = -1) -> Tensor:
    if not isinstance(repeats, int):
        raise Refusal("is supported only with one constant count")
    axis = views.axis_of(x.rank, dim) + 1
    shape = (*x.shape[:axis], repeats, *x.shape[axis:])
    return views.reshape(views.broadcast(views.unsqueeze(x, axis), shape), result.shape)


@OPS.op("pad constant_pad_nd")
def pad(x: Tensor, pad: Sequence[int], mode: str = "constant", value: float = 0) -> Tensor:
    if mode != "constant":
        raise Refusal(f"is supported only with a constant, not in the mode '{mode}'")
    for n in range(len(pad) // 2):
        x = indexing.pad(x, x.rank - 1 - n, full((), value, x.dtype), *pad[2 * n : 2 * n + 2])
    return x


@OPS.op("zeros zeros_like new_zeros zero empty empty_like new_empty")
def zeros(result: Type, **_: object) -> Tensor:
    return full(result.shape, 0, result.dtype)


@OPS.op("ones ones_like new_ones")
def ones(result: Type, **_: object) -> Tensor:
    return full(result.shape, 1, result.dtype)


@OPS.op("full full_like new_full")
def filled(fill_value: Value, result: Type, **_: object) -> Tensor:
    return views.broadcast(typed(fill_value, result.dtype), result.shape)


@OPS.op("fill")
def fill(x: Tensor, value: Value, result: Type) -> Tensor:
    return filled(value, result)


@OPS.op("scalar_tensor")
def scalar_tensor(s: float, result: Type) -> Tensor:
    return filled(s, result)


@OPS.op("arange")
def arange(end: float, result: Type, start: float = 0, step: float = 1) -> Tensor:
    return a.arange(start, step, result.shape[0], result.dtype)


@OPS.op("multinomial rand rand_like randn randn_like uniform exponential bernoulli randint")
def random(**_: object) -> Tensor:
    raise Refusal("draws random numbers, which a kernel cannot; pass the draws as an argument")

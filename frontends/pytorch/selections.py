"""ATen's selections, reductions and searches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from ..graph import arithmetic as a
from ..graph import reductions, selection, views
from ..graph.dtypes import BOOL, F32, I32, I64
from ..graph.model import Results, Type
from ..graph.nodes import Order, Reduction, Tensor
from .elementwise import OPS, Value, promoted, typed

SELECTIONS = {
    *("topk", "sort", "argsort", "msort", "kthvalue", "median", "nanmedian", "quantile", "mode"),
    *("argmax", "argmin", "max", "min"),
}
"""What `extract` looks for. It reports those that have no handler."""
Axes = int | Sequence[int] | None


def _as(x: Tensor, type: Type) -> Tensor:
    return views.reshape(a.cast(x, type.dtype), type.shape)


def _called(name: str, result: Type, **arguments: object) -> Tensor:
    found = OPS.call(name, arguments, [result])
    assert isinstance(found, Tensor)
    return found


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


@OPS.op("median")
def median(x: Tensor, results: Sequence[Type], dim: int | None = None, **_: object) -> Results:
    """The lower of two middle values, or the first NaN."""
    x, dim = (views.reshape(x, [-1]), 0) if dim is None else (x, dim)
    middle = (x.shape[dim] - 1) // 2
    both = [views.take_one(y, dim, middle) for y in selection.sort(x, dim, Order(False, "any"))]
    greatest = reductions.reduce("max", x, [dim]), selection.arg_extreme(x, dim, largest=True)
    found = (a.where(a.is_nan(greatest[0]), *pair) for pair in zip(greatest, both, strict=True))
    return [*map(_as, found, results)]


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


@OPS.op("aminmax")
def extremes(x: Tensor, results: Sequence[Type], **where: object) -> Results:
    return [_called(name, results[0], x=x, **where) for name in ("amin", "amax")]


@OPS.op("nansum")
def nansum(x: Tensor, result: Type, **where: object) -> Tensor:
    return _called("sum", result, x=a.where(a.is_nan(x), 0, x), **where)


@OPS.op("count_nonzero")
def count_nonzero(x: Tensor, result: Type, dim: Axes = None) -> Tensor:
    return _called("sum", result, x=a.cast(x, BOOL), dim=dim)


@OPS.op("linalg_vector_norm")
def norm(x: Tensor, result: Type, ord: float = 2, dim: Axes = None, **_: object) -> Tensor:
    return _as(reductions.norm(a.cast(x, result.dtype), _axes(dim), order=ord), result)


@OPS.op("var")
def variance(
    x: Tensor,
    result: Type,
    dim: Axes = None,
    unbiased: bool = True,
    correction: float | None = None,
    keepdim: bool = False,
) -> Tensor:
    a.require_on_device(x)
    wide, lost = a.cast(x, F32), unbiased if correction is None else correction
    gaps = a.sub(wide, reductions.mean(wide, _axes(dim), keep=True))
    total = reductions.reduce("sum", a.square(gaps), _axes(dim))
    return _as(a.div(total, max(x.size // total.size - lost, 0)), result)


@OPS.op("std")
def deviation(x: Tensor, result: Type, **rest: object) -> Tensor:
    return _as(a.sqrt(_called("var", Type(result.shape, F32), x=x, **rest)), result)


def _pairs(x: Value, others: Value, shares_row: bool) -> list[Tensor]:
    dtype = promoted(x, others)
    x, others = typed(x, dtype), typed(others, dtype)
    if shares_row:
        x, others = views.reshape(x, [-1]), views.reshape(others, [-1])
    return reductions.all_pairs(x, others)


@OPS.op("searchsorted")
def search(
    sorted_sequence: Tensor,
    x: Value,
    result: Type,
    out_int32: bool = False,
    right: bool = False,
    side: str = "left",
) -> Tensor:
    wanted, edges = _pairs(x, sorted_sequence, sorted_sequence.rank == 1)
    is_after = (a.greater if right or side == "right" else a.greater_equal)(edges, wanted)
    return _as(reductions.reduce("sum", a.cast(a.not_(is_after), I32), [-1]), result)


@OPS.op("bucketize")
def bucketize(x: Value, boundaries: Tensor, result: Type, right: bool = False, **_: bool) -> Tensor:
    return search(boundaries, x, result, right=right)


@OPS.op("isin")
def is_in(
    elements: Tensor, test_elements: Tensor, result: Type, invert: bool = False, **_: bool
) -> Tensor:
    is_found = reductions.any_of(a.equal(*_pairs(elements, test_elements, True)), [-1])
    return _as(a.xor(is_found, invert), result)


@OPS.op("cumsum")
def cumsum(x: Tensor, dim: int, result: Type) -> Tensor:
    return reductions.running_sum(a.cast(x, result.dtype), dim)


@OPS.op("softmax _softmax")
def softmax(x: Tensor, dim: int, result: Type, half_to_float: bool = False) -> Tensor:
    return reductions.softmax(a.cast(x, result.dtype), dim)


@OPS.op("log_softmax _log_softmax")
def log_softmax(x: Tensor, dim: int, result: Type, half_to_float: bool = False) -> Tensor:
    return reductions.softmax(a.cast(x, result.dtype), dim, log=True)

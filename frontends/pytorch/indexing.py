"""ATen's gathers, scatters, joins and factories."""

from __future__ import annotations

from collections.abc import Sequence

from ..graph import arithmetic as a
from ..graph import indexing, scatters, views
from ..graph.constants import full
from ..graph.dtypes import BOOL, U8
from ..graph.model import Results, Type, draws
from ..graph.nodes import Refusal, Tensor
from . import aliases
from .elementwise import OPS, Value, typed

_COMBINERS = {"add": a.add, "multiply": a.mul}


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
    return scatters.put(x, places, values, a.add if accumulate else None)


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
    return scatters.scatter(x, index, updates, dim, _COMBINERS[reduce] if reduce else None)


@OPS.op("scatter_add")
def scatter_add(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scatter(x, dim, index, src, reduce="add")


@OPS.op("index_fill")
def index_fill(x: Tensor, dim: int, index: Tensor, value: Value) -> Tensor:
    return index_put(x, [*[None] * views.axis_of(x.rank, dim), index], typed(value, x.dtype))


@OPS.op("tril")
def lower_triangle(x: Tensor, diagonal: int = 0) -> Tensor:
    return indexing.triangle(x, diagonal, upper=False)


@OPS.op("triu")
def upper_triangle(x: Tensor, diagonal: int = 0) -> Tensor:
    return indexing.triangle(x, diagonal, upper=True)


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
def random(**_: object) -> Results:
    return draws()

"""PyTorch's views, which share memory: a write through one of them shows in all the others.

A handler takes the viewed tensor and the op's arguments, and gives a `Lens` for each result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from ..graph import views
from ..graph.indexing import assign
from ..graph.model import UNSUPPORTED, Type
from ..graph.nodes import Refusal, Tensor
from ..graph.strides import Digit, Shape, Strides
from .registry import Registry


def _cannot_write(base: Tensor, new: Tensor) -> Tensor:
    raise Refusal("writes through a view that sortir cannot follow; clone the view first")


@dataclass(frozen=True)
class Lens:
    read: Callable[[Tensor], Tensor]
    write: Callable[[Tensor, Tensor], Tensor] = _cannot_write
    """The viewed tensor, given its old value and the view's new one."""


VIEWS = Registry[Lens | list[Lens]]()


def refusing(cause: str) -> Lens:
    def read(x: Tensor) -> Tensor:
        raise Refusal(cause)

    return Lens(read)


def can_view(shape: Shape, layout: Sequence[int], new_shape: Shape) -> bool:
    """Whether `reshape` gives a view of a tensor with the strides `layout`, and not a copy."""
    old = Strides.of([Digit(*each)] for each in zip(shape, layout, strict=True))
    new = Strides.dense(new_shape).through(old)
    return new is not None and all(len(axis) <= 1 for axis in new.axes)


@VIEWS.op("view _unsafe_view view_as reshape reshape_as flatten unflatten ravel")
@VIEWS.op("squeeze unsqueeze alias detach lift_fresh positive resolve_conj resolve_neg")
def reshape(x: Tensor, result: Type, **_: object) -> Lens:
    return Lens(
        lambda base: views.reshape(base, result.shape),
        lambda base, new: views.reshape(new, base.shape),
    )


@VIEWS.op("expand expand_as broadcast_to")
def expand(x: Tensor, result: Type, **_: object) -> Lens:
    if result.shape == x.shape:
        return reshape(x, result)
    return Lens(lambda base: views.broadcast(base, result.shape))


@VIEWS.op("permute")
def permute(x: Tensor, dims: Sequence[int]) -> Lens:
    back = sorted(range(x.rank), key=lambda n: views.axis_of(x.rank, dims[n]))
    return Lens(lambda base: views.transpose(base, dims), lambda _, new: views.transpose(new, back))


@VIEWS.op("transpose swapdims mT")
def transpose(x: Tensor, dim0: int = -2, dim1: int = -1) -> Lens:
    dims = list(range(x.rank))
    dims[dim0], dims[dim1] = dims[dim1], dims[dim0]
    return permute(x, dims)


@VIEWS.op("swapaxes")
def swap_axes(x: Tensor, axis0: int, axis1: int) -> Lens:
    return transpose(x, axis0, axis1)


@VIEWS.op("t numpy_T")
def reverse_axes(x: Tensor) -> Lens:
    return permute(x, range(x.rank)[::-1])


@VIEWS.op("movedim moveaxis")
def move_axis(x: Tensor, source: int | list[int], destination: int | list[int]) -> Lens:
    old, new = (
        [views.axis_of(x.rank, n) for n in ([axes] if isinstance(axes, int) else axes)]
        for axes in (source, destination)
    )
    dims = [n for n in range(x.rank) if n not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        dims.insert(place, axis)
    return permute(x, dims)


@VIEWS.op("slice")
def slice_(
    x: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Lens:
    places = range(x.shape[dim])[start:end:step]
    return Lens(
        lambda base: views.take_range(base, dim, places),
        lambda base, new: assign(base, dim, places, new) if places else base,
    )


@VIEWS.op("narrow")
def narrow(x: Tensor, dim: int, start: int, length: int) -> Lens:
    start += x.shape[dim] * (start < 0)
    return slice_(x, dim, start, start + length)


@VIEWS.op("select")
def select(x: Tensor, dim: int, index: int) -> Lens:
    axis, write = views.axis_of(x.rank, dim), narrow(x, dim, index, 1).write
    return Lens(
        lambda base: views.take_one(base, axis, index),
        lambda base, new: write(base, views.unsqueeze(new, axis)),
    )


@VIEWS.op("split split_with_sizes chunk")
def split(x: Tensor, results: Sequence[Type], dim: int = 0, **_: object) -> list[Lens]:
    ends = [*accumulate(result.shape[dim] for result in results)]
    return [slice_(x, dim, start, end) for start, end in zip([0, *ends], ends, strict=False)]


@VIEWS.op("unbind")
def unbind(x: Tensor, dim: int = 0) -> list[Lens]:
    return [select(x, dim, n) for n in range(x.shape[dim])]


@VIEWS.op("as_strided diagonal unfold real imag view_as_real view_as_complex adjoint mH matrix_H")
@VIEWS.op("tensor_split hsplit vsplit dsplit unsafe_split unsafe_chunk linalg_diagonal")
@VIEWS.op("atleast_1d atleast_2d atleast_3d conj _conj _neg_view _reshape_alias sum_to_size")
def unsupported(**_: object) -> Lens:
    """These are listed so that a write through one of them is refused, and not lost."""
    raise Refusal(UNSUPPORTED)

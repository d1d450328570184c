"""Reshapes, transposes, slices, reversals and broadcasts, none of which moves anything yet."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .nodes import Concat, Gather, Iota, Map, Refusal, Tensor, View
from .strides import Digit, Strides, is_broadcast


def axis_of(rank: int, axis: int) -> int:
    """`axis`, counted from the front."""
    if not -rank <= axis < rank:
        raise Refusal(f"has no axis {axis} in a tensor of rank {rank}")
    return axis % rank


def view(x: Tensor, strides: Strides) -> Tensor:
    if 0 in strides.shape or x.size == 0:
        raise Refusal("takes or gives an empty tensor")
    if isinstance(x, View) and (composed := strides.through(x.strides)):
        x, strides = x.base, composed
    return x if strides == Strides.dense(x.shape) else View(x, strides)


def is_same(a: Tensor, b: Tensor) -> bool:
    if isinstance(a, View) and isinstance(b, View):
        return a.base is b.base and a.strides == b.strides
    return a is b


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """One size may be −1."""
    known = math.prod(size for size in shape if size != -1)
    sizes = [x.size // max(known, 1) if size == -1 else size for size in shape]
    if math.prod(sizes) != x.size or min(sizes, default=1) < 0:
        raise Refusal(f"cannot give {x.type} the shape {list(shape)}")
    return view(x, Strides.dense(sizes))


def unsqueeze(x: Tensor, axis: int) -> Tensor:
    axis = axis_of(x.rank + 1, axis)
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def squeeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    dropped = {axis_of(x.rank, axis) for axis in axes}
    return reshape(x, [size for n, size in enumerate(x.shape) if n not in dropped])


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    axes = [axis_of(x.rank, axis) for axis in order]
    if sorted(axes) != list(range(x.rank)):
        raise Refusal(f"needs a permutation of {x.rank} axes, not {list(order)}")
    dense = Strides.dense(x.shape)
    return view(x, Strides(tuple(dense.axes[axis] for axis in axes)))


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.rank))
    order.insert(axis_of(x.rank, destination), order.pop(axis_of(x.rank, source)))
    return transpose(x, order)


def broadcast(x: Tensor, shape: Sequence[int]) -> Tensor:
    """As NumPy does, from the last axis."""
    own = (1,) * (len(shape) - x.rank) + x.shape
    if len(own) != len(shape) or any(a not in (1, b) for a, b in zip(own, shape, strict=True)):
        raise Refusal(f"cannot broadcast {x.type} to the shape {list(shape)}")
    axes = zip(Strides.dense(own).axes, shape, strict=True)
    return view(x, Strides.of(axis or [Digit(size, 0)] for axis, size in axes))


def broadcast_together(*tensors: Tensor) -> list[Tensor]:
    try:
        shape = np.broadcast_shapes(*(x.shape for x in tensors))
    except ValueError:
        raise Refusal(f"cannot broadcast {' and '.join(x.type for x in tensors)}") from None
    return [broadcast(x, shape) for x in tensors]


def tile(x: Tensor, counts: Sequence[int]) -> Tensor:
    own = (1,) * (len(counts) - x.rank) + x.shape
    axes = zip(counts, Strides.dense(own).axes, strict=True)
    return view(x, Strides.of([Digit(count, 0), *axis] for count, axis in axes))


def iota(shape: Sequence[int], axis: int) -> Tensor:
    axis = axis_of(len(shape), axis)
    strides = Strides.of([Digit(size, int(n == axis))] for n, size in enumerate(shape))
    return view(Iota(shape[axis]), strides)


def is_repeated(x: Tensor, axis: int) -> bool:
    """Whether `x` is plainly the same all along `axis`."""
    if isinstance(x, Map) and x.op == "cast":
        return is_repeated(x.operands[0], axis)
    return x.shape[axis] == 1 or (isinstance(x, View) and is_broadcast(x.strides.axes[axis]))


def is_reversed(x: Tensor, axis: int) -> bool:
    return isinstance(x, View) and any(digit.stride < 0 for digit in x.strides.axes[axis])


def take_range(x: Tensor, axis: int, places: range) -> Tensor:
    """The elements of `x` at `places` along `axis`."""
    axis = axis_of(x.rank, axis)
    if not places or not all(0 <= end < x.shape[axis] for end in (places[0], places[-1])):
        bounds = f"[{places.start}, {places.stop})"
        raise Refusal(f"must keep some of [0, {x.shape[axis]}) along axis {axis}, not {bounds}")
    if places == range(x.shape[axis]):
        return x
    done: dict[Tensor, Tensor] = {}

    def cut(x: Tensor) -> Tensor:
        if x not in done:
            done[x] = cut_anew(x)
        return done[x]

    def cut_anew(x: Tensor) -> Tensor:
        # The slice moves up to a ranking, which then need not sort what it drops.
        if isinstance(x, Map) and x.is_ranked:
            return Map(x.op, [cut(operand) for operand in x.operands], x.dtype, x.bounds)
        if isinstance(x, Gather) and x.is_ranked and axis == x.rank - 1:
            return Gather(x.source, cut(x.indices))
        if isinstance(x, Concat) and axis == x.rank - 1:
            start = 0
            for part in x.operands:
                if all(0 <= end - start < part.width for end in (places[0], places[-1])):
                    inside = range(places.start - start, places.stop - start, places.step)
                    return take_range(part, axis, inside)
                start += part.width
        axes, pitch = list(Strides.dense(x.shape).axes), math.prod(x.shape[axis + 1 :])
        axes[axis] = (Digit(len(places), places.step * pitch),)
        return view(x, Strides.of(axes, places.start * pitch))

    return cut(x)


def take_slice(x: Tensor, axis: int, start: int | None, stop: int | None, step: int = 1) -> Tensor:
    """As Python slices."""
    return take_range(x, axis, range(x.shape[axis_of(x.rank, axis)])[start:stop:step])


def leading(x: Tensor, shape: Sequence[int], but: int | None = None) -> Tensor:
    """As much of `x` as `shape` reaches, along every axis but one."""
    for axis, size in enumerate(shape):
        x = x if axis == but else take_slice(x, axis, 0, size)
    return x


def take_one(x: Tensor, axis: int, index: int) -> Tensor:
    """`x` at one place along `axis`, which is dropped. A negative index counts from the end."""
    index += x.shape[axis_of(x.rank, axis)] * (index < 0)
    return squeeze(take_range(x, axis, range(index, index + 1)), [axis])


def reverse(x: Tensor, *axes: int) -> Tensor:
    for axis in axes:
        x = take_slice(x, axis, None, None, -1)
    return x


def split(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    starts = [sum(sizes[:n]) for n in range(len(sizes))]
    return [take_range(x, axis, range(a, a + n)) for a, n in zip(starts, sizes, strict=True)]


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    rows = [move_axis(part, axis, -1) for part in parts if part.size]
    if len({(x.shape[:-1], x.dtype) for x in rows}) != 1:
        raise Refusal(f"cannot join {', '.join(x.type for x in parts)} along axis {axis}")
    return move_axis(Concat(rows) if len(rows) > 1 else rows[0], -1, axis)

"""StableHLO's gathers, scatters and dynamic slices, as indices into every axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.ir import Operation

from ..graph import arithmetic as a
from ..graph import indexing, scatters, views
from ..graph.constants import full
from ..graph.dtypes import BOOL, I32
from ..graph.nodes import Tensor
from ..graph.strides import Shape
from .comparators import combiner
from .ops import dimension_numbers, integers, result_type

_COMBINERS: dict[str, scatters.Combine | None] = {
    "replace": None,
    "add": a.add,
    "multiply": a.mul,
    "maximum": a.maximum,
    "minimum": a.minimum,
    "or": a.or_,
    "and": a.and_,
}
_GATHER = (
    "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims"
    " start_index_map index_vector_dim"
)
_SCATTER = (
    "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims"
    " scatter_dims_to_operand_dims index_vector_dim"
)
"""The fields of the two ops correspond one to one."""


class _Windows:
    """Where each element of a gather's result, or of a scatter's updates, lies in the operand."""

    def __init__(
        self,
        numbers: Mapping[str, list[int]],
        fields: str,
        x: Tensor,
        indices: Tensor,
        shape: Shape,
    ) -> None:
        window, collapsed, batched, batching, mapped, vector = (
            numbers.get(name, []) for name in fields.split()
        )
        along = vector[0] if vector else 0
        indices = views.unsqueeze(indices, along) if along == indices.rank else indices
        outside = [n for n in range(len(shape)) if n not in window]
        spread = [1 if n in window else size for n, size in enumerate(shape)]
        self.x, self.shape = x, shape
        self.starts = {
            axis: views.reshape(views.take_one(indices, along, n), spread)
            for n, axis in enumerate(mapped)
        }
        kept = [n for n in range(x.rank) if n not in (*collapsed, *batched)]
        self.counted = dict(zip(kept, window, strict=True))
        """For an axis of the operand, the axis of `shape` that counts along it."""
        for axis, n in zip(batched, batching, strict=True):
            self.counted[axis] = outside[n - (n > along)]

    def indices(self, clamps: bool) -> dict[int, Tensor]:
        """With `clamps`, a window that would stick out is moved inside. Else it is put outside."""
        found: dict[int, Tensor] = {}
        for axis, size in enumerate(self.x.shape):
            n = self.counted.get(axis)
            found[axis] = full(self.shape, 0, I32) if n is None else views.iota(self.shape, n)
            if axis in self.starts:
                start, length = a.cast(self.starts[axis], I32), found[axis].bounds[1] + 1
                if length > 1:
                    inside = a.clamp(start, 0, size - length)
                    start = inside if clamps else a.where(a.equal(start, inside), inside, size)
                found[axis] = a.add(start, found[axis])
        return found


def gather(op: Operation, x: Tensor, indices: Tensor) -> Tensor:
    numbers = dimension_numbers(op, "dimension_numbers")
    windows = _Windows(numbers, _GATHER, x, indices, result_type(op).shape)
    return indexing.take(x, windows.indices(clamps=True))


def scatter(op: Operation, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    numbers = dimension_numbers(op, "scatter_dimension_numbers")
    windows = _Windows(numbers, _SCATTER, x, indices, updates.shape)
    combine = _COMBINERS[combiner(op, *_COMBINERS)]
    return scatters.put(x, windows.indices(clamps=False), updates, combine)


def _window(x: Tensor, starts: Sequence[Tensor], sizes: Sequence[int]) -> list[Tensor]:
    bounds = zip(starts, x.shape, sizes, strict=True)
    return [a.clamp(a.cast(start, I32), 0, whole - size) for start, whole, size in bounds]


def dynamic_slice(op: Operation, x: Tensor, *starts: Tensor) -> Tensor:
    sizes = integers(op, "slice_sizes")
    for axis, start in enumerate(_window(x, starts, sizes)):
        shape = (*x.shape[:axis], sizes[axis], *x.shape[axis + 1 :])
        x = indexing.gather(x, a.add(views.iota(shape, axis), start), axis)
    return x


def dynamic_update_slice(op: Operation, x: Tensor, update: Tensor, *starts: Tensor) -> Tensor:
    inside = full(x.shape, True, BOOL)
    for axis, start in enumerate(_window(x, starts, sizes := update.shape)):
        shape = (*update.shape[:axis], x.shape[axis], *update.shape[axis + 1 :])
        update = indexing.gather(update, a.sub(views.iota(shape, axis), start), axis)
        place = a.sub(views.iota(x.shape, axis), start)
        inside = a.and_(inside, a.and_(a.greater_equal(place, 0), a.less(place, sizes[axis])))
    return a.where(inside, update, x)

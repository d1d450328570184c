"""What matters about the operands of Tensix calls, when cores or iterations are compared."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ...dialects import sfpu
from ...dialects import ttkernel as tt
from ..executor import Semantics
from ..lanes import Integers
from ..memory import Buffer
from ..regularity import Summary
from . import tensors
from .core import KernelThread

REPETITION = Semantics()

REPETITION.untimed(
    *(tt.NocAsyncReadPageOp, tt.NocAsyncWritePageOp, tt.TensorAccessorGetNocAddrOp),
    *(tt.LoadFromL1Op, tt.StoreToL1Op, tt.ReadTileValueOp, sfpu.CallOp),
)
REPETITION.untimed(tt.NocAsyncReadOp, tt.NocAsyncWriteOp, positions=(0, 1))


def _numbers(threads: Sequence[KernelThread]) -> Integers:
    return np.array([x.home.y * x.grid.chip.grid_x + x.home.x for x in threads])


@REPETITION.summary(tt.GetNocAddrOp, tt.GetNocMulticastAddrOp)
def other_cores(threads: Sequence[KernelThread], op: tt.CallOp, *operands: Any) -> Summary | None:
    """Only the distance to another core matters, counted in the order of the launch."""
    corners, width = operands[:-1], threads[0].grid.chip.grid_x
    if not all(isinstance(x, np.ndarray) for x in corners):
        return None
    (left, top), (right, bottom) = corners[:2], corners[-2:]
    distance = top * width + left - _numbers(threads)
    controls = distance, right - left, bottom - top, (left >= 0) & (right < width)
    return Summary(range(len(corners)), controls)


@REPETITION.summary(tt.NocAsyncReadPageOp, tt.NocAsyncWritePageOp)
def page(_: object, op: tt.CallOp, number: Any, tensor: Any, address: Any) -> Summary:
    return _in_tensor((0,), tensor, number, np.zeros(1, np.int64), 0)


@REPETITION.summary(tt.TensorAccessorGetNocAddrOp)
def part_of_page(
    threads: Sequence[KernelThread], op: tt.CallOp, tensor: Any, number: Any, offset: Any
) -> Summary:
    users = [use.operation for use in op.results[0].uses]
    transfers = [x for x in users if isinstance(x, tt.NocAsyncReadOp | tt.NocAsyncWriteOp)]
    sizes = [size for x in transfers if (size := tt.constant_of(x.size))]
    size = max(sizes) if sizes and len(sizes) == len(users) else None
    alignment = threads[0].grid.chip.dram_read_alignment
    return _in_tensor((1, 2), tensor, number, offset, size, alignment)


def _in_tensor(
    positions: Sequence[int],
    tensor: Any,
    page: Any,
    offset: Any,
    size: int | None,
    alignment: int = 1,
) -> Summary:
    """Only bounds and alignment matter to the checks, so any page is as good as another."""
    if not isinstance(tensor, Buffer):
        return Summary((), place=(None, np.zeros(1, np.int64)))
    if size is None or not (isinstance(page, np.ndarray) and isinstance(offset, np.ndarray)):
        return Summary((), place=(tensor.memory, np.zeros(1, np.int64)))
    stride = tensors.tile_bytes(tensor)
    pages, offsets = cast(Integers, page), cast(Integers, offset)
    is_page = (pages >= 0) & (pages < tensor.memory.size // stride)
    controls = is_page, (offsets >= 0) & (offsets + size <= stride), offsets % alignment
    return Summary(positions, controls, (tensor.memory, pages * stride + offsets))

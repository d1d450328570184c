"""The machine of the manual's page: stable sorts of plain elements, in either direction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dialects.pto.chips import SORT_BLOCK
from ...dialects.pto.manual import Order, manual_cycles
from ...dialects.pto.pointers import (
    GetVms4SrOp,
    VBitSortOp,
    VMrgSort4Op,
    VSort32Op,
    check_manual,
    ub_element,
)
from ...dialects.pto.sync import BarrierOp, Pipe
from ..events import Events
from ..executor import Semantics
from ..memory import Array, Fault, Region, dtype_of
from .core import IN_KERNEL, Core, checked
from .entry import Presorted
from .machine import PTOMachine
from .sync import barrier

ELEMENTS = Semantics()


def _ranks(values: Array, order: Order) -> Array:
    """Integers that rise along `order`, and are equal exactly where the values tie."""
    if values.dtype.kind not in "iu":
        bits = values.astype(np.float32).view(np.int32)
        magnitude, is_nan = bits & 0x7FFFFFFF, np.isnan(values)
        if not order.ranks_nan and is_nan.any():
            raise Fault("meets a NaN, which has an order only if bit 1 of config is set")
        values = np.where(is_nan, 0x7FFFFFFF, np.where(bits < 0, -magnitude, magnitude))
    return ~values if order.descending else values


def _decode(
    core: Core, op: VSort32Op | VMrgSort4Op, addresses: Sequence[int], count: int, config: int
) -> tuple[Order, np.dtype[Any]]:
    def decode() -> tuple[Order, np.dtype[Any]]:
        checked(check_manual, op.pointers, addresses, count, config)
        return Order.decode(config), dtype_of(ub_element(op.dst))

    return core.machine.once((op, *addresses, count, config), decode)


@ELEMENTS.of(VSort32Op, on=IN_KERNEL)
def vsort32(core: Core, op: VSort32Op, dst: int, src: int, config: int) -> Events:
    order, dtype = _decode(core, op, (dst, src), SORT_BLOCK, config)
    source, target = (core.span(address, SORT_BLOCK * dtype.itemsize) for address in (src, dst))

    def apply() -> None:
        values = source.read(dtype)
        target.write(values[_ranks(values, order).argsort(kind="stable")])

    yield from core.vector([source], [target], apply, manual_cycles(target.size))


@ELEMENTS.of(VMrgSort4Op, on=IN_KERNEL)
def vmrgsort4(core: Core, op: VMrgSort4Op, *operands: int) -> Events:
    *addresses, count, config = operands
    order, dtype = _decode(core, op, addresses, count, config)
    dst, *starts = addresses
    size = count * dtype.itemsize
    segments = [Presorted(core.span(start, size), order.descending) for start in starts]
    target = core.span(dst, len(segments) * size)
    yield from core.vector(
        segments,
        [target],
        lambda: target.write(_merge(segments, dtype, order)),
        manual_cycles(target.size),
    )


def _merge(segments: Sequence[Region], dtype: np.dtype[Any], order: Order) -> Array:
    values = np.stack([segment.read(dtype) for segment in segments])
    ranks = _ranks(values, order)
    if (unsorted := ranks[:, 1:] < ranks[:, :-1]).any():
        n, at = np.argwhere(unsorted)[0]
        raise Fault(
            f"needs sorted input, and src{n} is not {order.direction}: "
            f"elements {at} and {at + 1} are {values[n, at]!s} and {values[n, at + 1]!s}"
        )
    return values.ravel()[ranks.argsort(axis=None, kind="stable")]


@ELEMENTS.of(VBitSortOp, GetVms4SrOp, on=IN_KERNEL)
def hardware_only(core: Core, op: VBitSortOp | GetVms4SrOp, *operands: int) -> None:
    raise Fault("works on records, which pto-manual does not have; name the target a2a3 or a5")


@ELEMENTS.of(BarrierOp, on=IN_KERNEL)
def lenient_barrier(core: Core, op: BarrierOp) -> Events:
    """The vector pipe needs no barrier, and the page forbids none."""
    if op.pipe.data != Pipe.V:
        yield from barrier(core, op)


class ManualMachine(PTOMachine):
    """`pto-manual`."""

    semantics = Semantics(PTOMachine.semantics, ELEMENTS)

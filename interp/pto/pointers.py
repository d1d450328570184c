"""The block sort, the merge and the copy, on pointers. A pointer into UB is a byte address."""

from __future__ import annotations

import numpy as np

from ...dialects.pto import costs
from ...dialects.pto.chips import BLOCK_BYTES, MERGE_WAYS, RECORD_BYTES, SORT_BLOCK
from ...dialects.pto.pointers import (
    AddPtrOp,
    CastPtrOp,
    CopyUbufToUbufOp,
    GetVms4SrOp,
    Merge,
    VBitSortOp,
    VMrgSort4Op,
    ub_element,
)
from ...dialects.pto.types import Element
from ..events import Events, Work
from ..executor import Semantics
from . import records
from .core import IN_KERNEL, Core, checked

POINTERS = Semantics()
POINTERS.untimed(CastPtrOp, AddPtrOp)


@POINTERS.of(CastPtrOp, on=IN_KERNEL)
def castptr(core: Core, op: CastPtrOp, address: int) -> int:
    return address


@POINTERS.of(AddPtrOp, on=IN_KERNEL)
def addptr(core: Core, op: AddPtrOp, address: int, elements: int) -> int:
    return address + elements * core.machine.once(op, lambda: op.result.type.element_bytes)


@POINTERS.of(VBitSortOp, on=IN_KERNEL)
def vbitsort(core: Core, op: VBitSortOp, dst: int, src: int, idx: int, repeat: int) -> Events:
    def decode() -> Element:
        checked(op.check, (dst, src, idx), repeat)
        return op.score

    score, count = core.machine.once((op, dst, src, idx, repeat), decode), repeat * SORT_BLOCK
    scores, indices = core.span(src, count * score.size), core.span(idx, count * Element.UI32.size)
    target = core.span(dst, count * RECORD_BYTES)

    def apply() -> None:
        bits = scores.read(f"u{score.size}").astype(np.uint32, copy=False)
        zeros_tie = core.machine.zeros_tie
        target.write(records.sort_blocks(bits, indices.read(np.uint32), score, zeros_tie))

    yield from core.vector([scores, indices], [target], apply, costs.block_sort_cycles(count))


@POINTERS.of(VMrgSort4Op, on=IN_KERNEL)
def vmrgsort4(core: Core, op: VMrgSort4Op, *operands: int) -> Events:
    *addresses, count, config = operands

    def decode() -> tuple[Merge, Element]:
        words = checked(Merge.decode, count, config)
        checked(op.check, addresses, words)
        return words, Element.of(ub_element(op.dst))

    words, score = core.machine.once((op, operands), decode)
    lengths = words.lengths if words.repeat == 1 else (words.records,)
    dst, *starts = addresses
    lists = [core.span(at, n * RECORD_BYTES) for at, n in zip(starts, lengths, strict=False)]
    for unused in starts[len(lists) :]:
        core.span(unused, RECORD_BYTES)
    target = core.span(dst, words.records * RECORD_BYTES)
    status = [core.merge_status.whole()] if words.exhausted else []

    def apply() -> None:
        given = np.concatenate([each.read(np.uint32) for each in lists]).reshape(-1, 2)
        merged, taken = records.merge(given, words, score, core.machine.zeros_tie)
        for register in status:
            register.write(np.array(taken + [0] * (MERGE_WAYS - len(taken)), np.uint16))
            target.undefine()
        core.span(dst, merged.nbytes).write(merged)

    yield from core.vector(lists, [target, *status], apply, costs.merge_cycles(words.records))


@POINTERS.of(GetVms4SrOp, on=IN_KERNEL)
def get_vms4_sr(core: Core, op: GetVms4SrOp) -> Events:
    status = core.merge_status.whole()
    return (yield Work([status], apply=lambda: status.read(np.int16).tolist()))


@POINTERS.of(CopyUbufToUbufOp, on=IN_KERNEL)
def copy_ubuf_to_ubuf(core: Core, op: CopyUbufToUbufOp, dst: int, src: int, blocks: int) -> Events:
    core.machine.once((op, dst, src, blocks), lambda: checked(op.check, dst, src, blocks))
    size = blocks * BLOCK_BYTES
    source, target = core.span(src, size), core.span(dst, size)
    yield from core.vector(
        [source], [target], lambda: target.copy_from(source), costs.copy_cycles(size), copies=source
    )

"""Gathering row-wise ops, and the selection among them, into the regions that become kernels."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.common_subexpression_elimination import cse

from ..dialects import rows
from ..dialects.tensor_ops import element_of, shape_of


@dataclass(frozen=True)
class RowsFusePass(ModulePass):
    """Put every row-wise op into a `rows.fused`, with as many of its neighbours as can join it.

    A region has one number of rows and at most one selection. The largest tensors are kept inside
    regions first, so the cuts fall where the least is stored. Iotas and fills are never stored:
    each region makes its own. A selection with no work around it stays as it is.
    """

    name = "rows-fuse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, FuncOp) and function.body.blocks:
                _fuse(function.body.block)


def _fuse(block: Block) -> None:
    *ops, end = block.ops
    ops = [step for op in ops for step in (dissolve(op) if isinstance(op, rows.FusedOp) else [op])]
    if not any(isinstance(op, rows.RowsOp) for op in ops):
        return
    groups = _Groups([op for op in ops if not _is_free(op) or _is_stored(op)])
    for group in groups.in_order():
        for op in group:
            op.detach()
            block.insert_op_before(op, end)
        outline(group)
    for op in ops:
        if op.parent is block and _is_free(op):
            Rewriter.erase_op(op)


def _is_free(op: Operation | Block) -> bool:
    """Whether making a tensor again is cheaper than reading it."""
    return isinstance(op, rows.IotaOp | rows.MapOp) and not op.operands


def _is_stored(op: Operation) -> bool:
    return not all(_can_fuse(use.operation) for use in op.results[0].uses)


def _can_fuse(op: Operation) -> bool:
    if isinstance(op, rows.SelectionOp):
        return len(op.shape) == 2
    return isinstance(op, rows.RowsOp | rows.YieldOp) and not isinstance(op, rows.ConstantOp)


def _needed(ops: Collection[Operation]) -> Iterator[SSAValue]:
    """The tensors that `ops` use and do not define."""
    inside = {each for op in ops for each in op.walk()}
    for each in (each for op in ops for each in op.walk()):
        for operand in each.operands:
            owner = operand.owner
            if (owner.parent_op() if isinstance(owner, Block) else owner) not in inside:
                yield operand


class _Groups:
    """Merges ops along their tensors, largest first, unless that would make a cycle."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self._ops = ops
        self._leader = {op: op for op in ops}
        self._members = {op: [op] for op in ops}
        edges = [(x, op) for op in ops for x in _needed([op]) if x.owner in self._leader]
        edges = [(x, op) for x, op in edges if not (_is_free(x.owner) and _can_fuse(op))]
        self._producers: dict[Operation, list[Operation]] = {op: [] for op in ops}
        pairs: list[tuple[int, Operation, Operation]] = []
        for value, user in edges:
            assert isinstance(value.owner, Operation)
            self._producers[user].append(value.owner)
            if _can_fuse(value.owner) and _can_fuse(user):
                pairs.append((math.prod(shape_of(value)), value.owner, user))
        pairs.sort(key=lambda pair: -pair[0])
        merged = True
        while merged:  # A merge can remove the group that stood between two others.
            merged = sum(self._merge(producer, user) for _, producer, user in pairs) > 0

    def _before(self, group: Operation) -> list[Operation]:
        found = (self._leader[x] for op in self._members[group] for x in self._producers[op])
        return [other for other in dict.fromkeys(found) if other is not group]

    def _merge(self, producer: Operation, user: Operation) -> bool:
        first, second = self._leader[producer], self._leader[user]
        if first is second or _row_count(first) != _row_count(second):
            return False
        both = self._members[first] + self._members[second]
        if sum(isinstance(op, rows.SelectionOp) for op in both) > 1:
            return False
        between = [group for group in self._before(second) if group is not first]
        seen = set(between)
        while between:
            earlier = set(self._before(between.pop())) - seen
            if first in earlier:
                return False
            seen |= earlier
            between += earlier
        self._leader |= dict.fromkeys(self._members.pop(second), first)
        self._members[first] = both
        return True

    def in_order(self) -> list[list[Operation]]:
        position = {op: number for number, op in enumerate(self._ops)}
        sorter = TopologicalSorter({group: self._before(group) for group in self._members})
        sorter.prepare()
        ready, ordered = list[Operation](), list[list[Operation]]()
        while sorter.is_active():
            ready = sorted([*ready, *sorter.get_ready()], key=position.__getitem__, reverse=True)
            ordered.append(sorted(self._members[ready[-1]], key=position.__getitem__))
            sorter.done(ready.pop())
        return ordered


def _row_count(op: Operation) -> int:
    return rows.extent_of(op.results[0])[0]


def outline(ops: Sequence[Operation]) -> Operation:
    """Move adjacent ops into a new `rows.fused`. A lone op that is not row-wise stays as it is."""
    if not any(isinstance(op, rows.RowsOp) and _can_fuse(op) for op in ops):
        return ops[0]
    needed, count = list(dict.fromkeys(_needed(ops))), _row_count(ops[0])
    inputs = [value for value in needed if not _is_free(value.owner)]
    body = Block(arg_types=[value.type for value in inputs])
    values: dict[SSAValue, SSAValue] = dict(zip(inputs, body.args, strict=True))
    for value in needed:
        if isinstance(value.owner, Operation) and _is_free(value.owner):
            body.add_op(made := value.owner.clone())
            shape = count, *shape_of(value)[1:]
            values[value] = Rewriter.replace_value_with_new_type(
                made.results[0], TensorType(element_of(value), shape)
            )
        values[value].name_hint = value.name_hint
    body.add_ops([op.clone(values) for op in ops])
    inside = {each for op in ops for each in op.walk()}
    outputs = [
        x for op in ops for x in op.results if any(u.operation not in inside for u in x.uses)
    ]
    body.add_op(rows.YieldOp(*(values[x] for x in outputs)))
    fused = rows.FusedOp.create(
        operands=inputs, result_types=[x.type for x in outputs], regions=[Region(body)]
    )
    fused.location = next((op for op in ops if rows.ORIGIN in op.attributes), ops[-1]).location
    Rewriter.insert_op(fused, InsertPoint.after(ops[-1]))
    for old, new in zip(outputs, fused.results, strict=True):
        new.name_hint = old.name_hint
        old.replace_uses_with_if(new, lambda use: use.operation not in inside)
    for op in reversed(ops):
        Rewriter.erase_op(op)
    cse(fused)
    return fused


def dissolve(fused: rows.FusedOp) -> list[Operation]:
    """Replace a region by its ops, and give them."""
    values: dict[SSAValue, SSAValue] = dict(zip(fused.arguments, fused.inputs, strict=True))
    ops = [op.clone(values) for op in fused.steps]
    # Given the new ops, `replace_op` would name all their unnamed results after the first old one.
    Rewriter.insert_op(ops, InsertPoint.before(fused))
    Rewriter.replace_op(fused, [], [values[x] for x in fused.yielded])
    return ops


def split(fused: rows.FusedOp, fuse_before: bool, fuse_after: bool) -> list[Operation]:
    """Cut the work before the selection, after it, or both, into regions of their own."""
    parts = dict.fromkeys(fused.before_selection(), 1 if fuse_before else 0)
    parts |= dict.fromkeys(fused.after_selection(), 1 if fuse_after else 2)
    numbers = [parts.get(op, 1) for op in fused.steps]
    block, following = fused.parent_block(), fused.next_op
    assert block and following
    ops = dissolve(fused)
    free = [op for op in ops if _is_free(op) and not _is_stored(op)]
    regions: list[Operation] = []
    for part in range(3):
        group = [op for op, n in zip(ops, numbers, strict=True) if n == part and op not in free]
        for op in group:
            op.detach()
            block.insert_op_before(op, following)
        regions += [outline(group)] if group else []
    for op in free:
        if op.results[0].first_use:
            regions.insert(0, outline([op]))
        else:
            Rewriter.erase_op(op)
    return regions

"""How much of each SBUF partition a kernel needs, if a tile lives until its last use."""

from collections import defaultdict

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable

from ...dialects.nisa import NdarrayOp
from ...dialects.nisa.tensors import SBUF, Tensor


def live_bytes(kernel: FuncOp) -> dict[Operation, int]:
    """For each SBUF tile that the kernel makes, the bytes in use once it is made."""
    found: dict[Operation, int] = {}
    _measure(kernel.body.block, 0, found)
    return found


def _measure(block: Block, live: int, found: dict[Operation, int]) -> None:
    order = {op: position for position, op in enumerate(block.ops)}
    freed: defaultdict[int, int] = defaultdict(int)
    for op, position in order.items():
        if isinstance(op, NdarrayOp) and (tile := Tensor.of(op.result)).space == SBUF:
            size = tile.width * tile.itemsize
            live += size
            freed[max(position, _last_use(op.result, block, order))] += size
            found[op] = max(live, found.get(op, 0))
        callee = SymbolTable.lookup_symbol(op, op.callee) if isinstance(op, CallOp) else None
        for region in (callee or op).regions:
            for inner in region.blocks:
                _measure(inner, live, found)
        live -= freed[position]


def _last_use(tile: SSAValue, block: Block, order: dict[Operation, int]) -> int:
    """The position in `block` of the last op that uses the tile, or anything made from it."""
    last, pending, seen = 0, [tile], {tile}
    while pending:
        for use in pending.pop().uses:
            outermost = block.find_ancestor_op_in_block(use.operation)
            if outermost is None:
                continue
            last = max(last, order[outermost])
            for result in (*use.operation.results, *outermost.results):
                if isinstance(result.type, MemRefType) and result not in seen:
                    seen.add(result)
                    pending.append(result)
    return last

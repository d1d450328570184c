"""Expand the tile sorts into the instructions that pto-isa's headers issue for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IndexType, IntegerAttr, ModuleOp, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from ...dialects.diagnostics import op_error
from ...dialects.pto.chips import BLOCK_BYTES, MAX_REPEAT, MERGE_WAYS, SORT_BLOCK, chip_of
from ...dialects.pto.kernel import AllocTileOp
from ...dialects.pto.pointers import (
    COUNT_BITS,
    AddPtrOp,
    CastPtrOp,
    CopyUbufToUbufOp,
    Merge,
    VBitSortOp,
    VMrgSort4Op,
)
from ...dialects.pto.sorts import TMrgSortOp, TSort32Op, record_slots
from ...dialects.pto.sync import BarrierOp, Pipe
from ...dialects.pto.types import constant_of

INDEX = IndexType()


@dataclass(frozen=True)
class PTOExpandSortsPass(ModulePass):
    """Replace `pto.tsort32` and `pto.tmrgsort` with `pto.vbitsort` and `pto.vmrgsort4`.

    It mirrors `TSort32.hpp` and `TMrgSort.hpp` of pto-isa, and optimises nothing: a block sort is
    one call for each row and each 255 blocks, and a merge of lists goes through `tmp` and is then
    copied. On A2/A3 the headers' `PIPE_V` barriers come along.
    """

    name = "pto-expand-sorts"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, func.FuncOp) and function.body.blocks:
                expansion = _Expansion(function)
                for each in list(function.walk()):
                    if isinstance(each, TSort32Op | TMrgSortOp):
                        expansion.replace(each)


def _definition(tile: SSAValue) -> AllocTileOp:
    assert isinstance(tile.owner, AllocTileOp)
    return tile.owner


class _Expansion:
    """Rewrites one function. Constants are pooled at its start."""

    def __init__(self, function: func.FuncOp) -> None:
        self.entry = function.body.block
        self.ops: list[Operation] = []
        self.constants: dict[tuple[int, Attribute], SSAValue] = {}
        self.pointers: dict[SSAValue, SSAValue] = {}
        for op in self.entry.ops:
            if not isinstance(op, arith.ConstantOp):
                break
            if (value := constant_of(op.result)) is not None:
                self.constants[value, op.result.type] = op.result

    def replace(self, op: TSort32Op | TMrgSortOp) -> None:
        if (chip := chip_of(op)) is None:
            raise op_error(op, "needs a module whose sortir.target is a2a3 or a5")
        self.ops = []
        if isinstance(op, TSort32Op):
            self.sort(op, barriers=not chip.orders_vector_ops)
        elif op.block_len is not None:
            self.merge_blocks(op, op.block_len)
        else:
            self.merge_lists(op, barriers=not chip.orders_vector_ops)
        block, operands = op.parent, list(op.operands)
        assert block
        for new in self.ops:
            new.location = op.location
        block.insert_ops_before(self.ops, op)
        block.erase_op(op)
        for owner in dict.fromkeys(operand.owner for operand in operands):
            if isinstance(owner, AllocTileOp) and owner.result.first_use is None:
                owner.detach()
                owner.erase()

    def value(self, op: Operation) -> SSAValue:
        self.ops.append(op)
        return op.results[0]

    def constant(self, number: int, type: Attribute = INDEX, name: str | None = None) -> SSAValue:
        if (number, type) not in self.constants:
            op = arith.ConstantOp(IntegerAttr(number, INDEX if type == INDEX else i64))
            op.result.name_hint = name or f"c{number}"
            assert self.entry.first_op
            self.entry.insert_op_before(op, self.entry.first_op)
            self.constants[number, type] = op.result
        return self.constants[number, type]

    def pointer(self, tile: SSAValue, elements: int = 0) -> SSAValue:
        if tile not in self.pointers:
            made = _definition(tile)
            cast = CastPtrOp(made.addr, made.result.type.element_type)
            cast.location, cast.result.name_hint = made.location, tile.name_hint
            assert made.parent
            made.parent.insert_op_after(cast, made)
            self.pointers[tile] = cast.result
        start = self.pointers[tile]
        return self.value(AddPtrOp(start, self.constant(elements))) if elements else start

    def sort(self, op: TSort32Op, barriers: bool) -> None:
        values = (op.dst, *op.ins)
        dst, src, indices = (_definition(value).result.type.tile for value in values)
        blocks = src.valid_cols // SORT_BLOCK
        for row in range(dst.valid_rows):
            for block in range(0, blocks, MAX_REPEAT):
                col = block * SORT_BLOCK
                offsets = (
                    row * dst.cols + col * record_slots(dst.element),
                    row * src.cols + col,
                    (0 if indices.valid_rows == 1 else row * indices.cols) + col,
                )
                repeat = self.constant(min(MAX_REPEAT, blocks - block))
                self.ops.append(VBitSortOp(*map(self.pointer, values, offsets), repeat))
                if barriers:
                    self.ops.append(BarrierOp(Pipe.V))

    def merge_blocks(self, op: TMrgSortOp, block_len: int) -> None:
        src = _definition(op.ins[0]).result.type.tile
        lengths = (block_len // record_slots(src.element),) * MERGE_WAYS
        words = Merge(lengths, repeat=src.valid_cols // (MERGE_WAYS * block_len))
        lists = [self.pointer(op.ins[0], n * block_len) for n in range(MERGE_WAYS)]
        self.merge(op.dst, lists, self.constant(words.count, i64, "count"), words)

    def merge_lists(self, op: TMrgSortOp, barriers: bool) -> None:
        *sources, tmp = op.ins
        dst = _definition(op.dst)
        element = dst.result.type.tile.element
        slots, tiles = record_slots(element), [_definition(source) for source in sources]
        words = Merge(
            tuple(0 if t.valid_col else t.result.type.tile.valid_cols // slots for t in tiles)
        )
        count = self.constant(words.count, i64, "count")
        for n, tile in enumerate(tiles):
            if tile.valid_col:
                records = self.value(arith.DivUIOp(tile.valid_col, self.constant(slots)))
                field = self.value(arith.IndexCastOp(records, i64))
                if n:
                    field = self.value(arith.ShLIOp(field, self.constant(n * COUNT_BITS, i64)))
                count = self.value(arith.OrIOp(count, field))
        self.merge(tmp, [self.pointer(source) for source in sources], count, words)
        if barriers:
            self.ops.append(BarrierOp(Pipe.V))
        per_block = BLOCK_BYTES // element.size
        if dst.valid_col:
            blocks = self.value(arith.CeilDivUIOp(dst.valid_col, self.constant(per_block)))
        else:
            blocks = self.constant(-(-dst.result.type.tile.valid_cols // per_block))
        self.ops.append(CopyUbufToUbufOp(self.pointer(op.dst), self.pointer(tmp), blocks))

    def merge(
        self, dst: SSAValue, lists: Sequence[SSAValue], count: SSAValue, words: Merge
    ) -> None:
        """A list that is not in use still needs an address, and takes the last one's."""
        unused = [lists[-1]] * (MERGE_WAYS - len(lists))
        config = self.constant(words.config, i64, "config")
        self.ops.append(VMrgSort4Op(self.pointer(dst), *lists, *unused, count, config))

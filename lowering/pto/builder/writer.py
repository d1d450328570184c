"""Builds the IR of a program: a kernel for each launch, and the host's calls."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, contextmanager

from xdsl.dialects import func
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, SSAValue

from ....dialects.pto.base import VectorOp
from ....dialects.pto.chips import Chip
from ....dialects.pto.kernel import (
    AllocTileOp,
    GetBlockIdxOp,
    LaunchOp,
    MakeTensorViewOp,
    PartitionViewOp,
)
from ....dialects.pto.manual import Order
from ....dialects.pto.movement import TLoadOp, TStoreOp
from ....dialects.pto.pointers import CastPtrOp, VMrgSort4Op, VSort32Op
from ....dialects.pto.sync import BarrierOp, FlagOp, Pipe
from ....dialects.pto.types import DYNAMIC, PtrType, Tile, TileType
from ...builder import INDEX, Builder, Int, Scalar, minimum, named
from ...chunks import share
from ...host import HostBuilder
from .program import Phase, launches
from .storage import Matrix, View, Window
from .tiles import Operand, TileBuilder


def write_program(
    host: HostBuilder, chip: Chip, phases: Sequence[Phase], buffers: dict[Matrix, SSAValue]
) -> None:
    """Launch the phases. Any matrix that `buffers` lacks is allocated, and added to it."""
    ramps: dict[int, SSAValue] = {}
    for group in launches(phases):
        first = group[0]
        ir = FunctionBuilder(first.name, first.parameters)
        writer = Writer(ir, chip, first.cores(chip))
        for phase in group:
            if phase is not first:
                writer.next_phase()
            phase.body(writer, *ir.scalars)
        writer.close()
        for matrix in ir.matrices:
            if matrix.is_ramp:
                ramps[matrix.cols] = ramps.get(matrix.cols) or host.ramp([matrix.cols], [1])
                buffers[matrix] = ramps[matrix.cols]
            elif matrix not in buffers:
                shape = matrix.rows, matrix.cols
                buffers[matrix] = host.alloc(matrix.name, matrix.element.type, shape)
        name, pointers = host.kernel(ir.finish()), [buffers[matrix] for matrix in ir.matrices]
        for call in first.calls:
            host.add(LaunchOp(name, writer.cores, [*pointers, *map(host.value, call)]))


class FunctionBuilder(Builder):
    """A kernel takes a pointer for each matrix that it uses, and then its scalars."""

    def __init__(self, name: str, scalars: Sequence[str]) -> None:
        super().__init__(name, [(scalar, INDEX) for scalar in scalars])
        self.scalars = [self.wrap(argument) for argument in self.arguments]
        self.matrices: dict[Matrix, SSAValue] = {}
        self._block_idx = self.add(GetBlockIdxOp(), "core")
        self.core = self.wrap(self._block_idx.result)
        self._tile_types: dict[Tile, TileType] = {}

    def finish(self, *results: SSAValue) -> func.FuncOp:
        function = super().finish(*results)
        if self._block_idx.result.first_use is None:
            function.body.block.erase_op(self._block_idx)
        return function

    def tile(self, view: View) -> SSAValue:
        sizes = view.valid_rows, view.valid_cols
        rows, cols = (size if isinstance(size, int) else DYNAMIC for size in sizes)
        tile = Tile(view.element, view.rows, view.cols, rows, cols, view.pad, view.col_major)
        address = self.value(view.address)
        row, col = (size.value if isinstance(size, Int) else None for size in sizes)

        def make() -> AllocTileOp:
            if tile not in self._tile_types:
                self._tile_types[tile] = TileType.of(tile)
            op = AllocTileOp(self._tile_types[tile], address, row, col)
            op.result.name_hint = view.name
            return op

        return self.pure((view.name, tile, address, row, col), make).value

    def pointer(self, view: View) -> SSAValue:
        def make(address: SSAValue) -> CastPtrOp:
            op = CastPtrOp(address, view.element.type)
            op.result.name_hint = view.name
            return op

        return self.pure((CastPtrOp, view.name, view.element), make, self.value(view.address)).value

    def window(self, window: Window, tile: View) -> SSAValue:
        matrix = window.matrix
        place = map(self.value, (window.row, window.col, tile.valid_rows, tile.valid_cols))
        op = PartitionViewOp(matrix.element.type, self._matrix(matrix), *place)
        return self.add(op, f"{matrix.name}_part").result

    def _matrix(self, matrix: Matrix) -> SSAValue:
        if matrix not in self.matrices:
            element, entry = matrix.element.type, self.function.body.block
            pointer = entry.insert_arg(PtrType.of(element, "gm"), len(self.matrices))
            sizes = map(self.value, (matrix.rows, matrix.cols, matrix.cols, 1))
            op = MakeTensorViewOp(element, pointer, *sizes)
            pointer.name_hint, op.result.name_hint = matrix.name, f"{matrix.name}_view"
            entry.insert_op_before(op, self._block_idx)
            self.matrices[matrix] = op.result
        return self.matrices[matrix]


class Writer(TileBuilder):
    """Where the vector pipe does not order its own ops, a barrier follows each."""

    def __init__(self, builder: FunctionBuilder, chip: Chip, cores: int) -> None:
        super().__init__(chip, cores, builder.core if cores > 1 else 0)
        self.ir = builder

    def loop(self, count: Scalar, name: str) -> AbstractContextManager[Scalar]:
        return self.ir.loop(0, count, name=name)

    @contextmanager
    def when_less(self, lhs: Scalar, rhs: Scalar, share: float) -> Generator[None]:
        with self.ir.when(lhs < rhs):
            yield

    def portion(self, total: Scalar, parts: int, part: Scalar) -> tuple[Scalar, Scalar]:
        if isinstance(total, Int):
            first, end = part * total // parts, (part + 1) * total // parts
        elif total % parts == 0:
            return named("first", part * (total // parts)), total // parts
        else:
            first, end = share(total, parts, part)
        return named("first", first), named("count", end - first)

    def minimum(self, lhs: Scalar, rhs: Scalar) -> Scalar:
        return minimum(lhs, rhs)

    def vector(self, op: type[VectorOp], dst: View, *ins: Operand, mode: str | None = None) -> None:
        self.ir.add(op(self.ir.tile(dst), *map(self._operand, ins), mode=mode))
        if not self.chip.orders_vector_ops:
            self.barrier(Pipe.V)

    def sort_elements(self, dst: View, sources: Sequence[View], order: Order) -> None:
        pointers, config = map(self.ir.pointer, (dst, *sources)), self.ir.value(order.config, i64)
        if len(sources) == 1:
            self.ir.add(VSort32Op(*pointers, config))
        else:
            self.ir.add(VMrgSort4Op(*pointers, self.ir.value(sources[0].cols, i64), config))

    def _operand(self, operand: Operand) -> SSAValue:
        if isinstance(operand, View):
            return self.ir.tile(operand)
        if isinstance(operand, float):
            return self.ir.real(operand)
        type: Attribute = INDEX if isinstance(operand, Int) else i32
        return self.ir.value(operand, type)

    def load(self, dst: View, src: Window) -> None:
        self.ir.add(TLoadOp(self.ir.tile(dst), self.ir.window(src, dst)))

    def store(self, dst: Window, src: View) -> None:
        self.ir.add(TStoreOp(self.ir.window(dst, src), self.ir.tile(src)))

    def flag(self, op: type[FlagOp], source: Pipe, sink: Pipe, event: Scalar) -> None:
        self.ir.add(op(source, sink, event.value if isinstance(event, Int) else event))

    def barrier(self, pipe: Pipe) -> None:
        self.ir.add(BarrierOp(pipe))

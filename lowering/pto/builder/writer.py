"""Builds the IR of a program: a kernel for each launch, and the host's calls."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager

from xdsl.dialects.builtin import UnitAttr, i32, i64
from xdsl.ir import Attribute, SSAValue

from ....dialects.host import UNLIKELY
from ....dialects.pto.base import VectorOp
from ....dialects.pto.chips import Chip
from ....dialects.pto.cores import SyncAllOp, TGetValOp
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
from ....dialects.pto.types import DYNAMIC, Element, PtrType, Tile, TileType
from ...builder import INDEX, Builder, Int, Scalar, maximum, minimum, named, unequal
from ...chunks import share
from ...host import HostBuilder
from .program import Phase, cores_of, launches, run_phases
from .storage import Matrix, View, Window
from .tiles import Operand, TileBuilder

_COUNTER_WORDS = 16
"""The counter of `pto.syncall` has a cache line to itself."""


def write_program(
    host: HostBuilder, chip: Chip, phases: Sequence[Phase], buffers: dict[Matrix, SSAValue]
) -> None:
    """Launch the phases. Any matrix that `buffers` lacks is allocated, and added to it."""
    ramps: dict[tuple[int, int], SSAValue] = {}
    for group in launches(phases, chip):
        first = group[0]
        ir = FunctionBuilder(first.name, first.parameters)
        writer = Writer(ir, chip, cores_of(group, chip))
        run_phases(writer, group, *ir.scalars)
        if writer.counter in ir.matrices:
            buffers[writer.counter] = host.ramp([_COUNTER_WORDS], [0])
            buffers[writer.counter].name_hint = writer.counter.name
        for matrix in ir.matrices:
            if matrix.repeats:
                key = matrix.cols, matrix.repeats
                buffers[matrix] = ramps[key] = ramps.get(key) or _ramp(host, matrix)
            elif matrix not in buffers:
                shape = matrix.rows, matrix.cols
                buffers[matrix] = host.alloc(matrix.name, matrix.element.type, shape)
        name, pointers = host.kernel(ir.finish()), [buffers[matrix] for matrix in ir.matrices]
        for call in first.calls:
            host.add(LaunchOp(name, writer.cores, [*pointers, *map(host.value, call)]))


def _ramp(host: HostBuilder, matrix: Matrix) -> SSAValue:
    if matrix.repeats == 1:
        return host.ramp([matrix.cols], [1])
    return host.ramp([matrix.cols // matrix.repeats, matrix.repeats], [1, 0])


class FunctionBuilder(Builder):
    """A kernel takes a pointer for each matrix that it uses, and then its scalars."""

    def __init__(self, name: str, scalars: Sequence[str]) -> None:
        super().__init__(name, [(scalar, INDEX) for scalar in scalars])
        self.scalars = [self.wrap(argument) for argument in self.arguments]
        self.matrices: dict[Matrix, SSAValue] = {}
        """The kernel's pointer to each buffer."""
        self._views: dict[Matrix, SSAValue] = {}
        self._block_idx = self.add(GetBlockIdxOp(), "core")
        self.core = self.wrap(self._block_idx.result)
        self._tile_types: dict[Tile, TileType] = {}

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

    def start_of(self, matrix: Matrix) -> SSAValue:
        """The kernel's pointer to a matrix."""
        if (buffer := matrix.buffer) not in self.matrices:
            type = PtrType.of(buffer.element.type, "gm")
            self.matrices[buffer] = self.function.body.block.insert_arg(type, len(self.matrices))
            self.matrices[buffer].name_hint = buffer.name
        return self.matrices[buffer]

    def _matrix(self, matrix: Matrix) -> SSAValue:
        if matrix not in self._views:
            sizes = map(self.value, (matrix.rows, matrix.cols, matrix.cols, 1))
            op = MakeTensorViewOp(matrix.element.type, self.start_of(matrix), *sizes)
            op.result.name_hint = f"{matrix.name}_view"
            self.function.body.block.insert_op_before(op, self._block_idx)
            self._views[matrix] = op.result
        return self._views[matrix]


class Writer(TileBuilder):
    """Where the vector pipe does not order its own ops, a barrier follows each."""

    def __init__(self, builder: FunctionBuilder, chip: Chip, cores: int) -> None:
        super().__init__(chip, cores, builder.core if cores > 1 else 0)
        self.ir = builder
        self.counter = Matrix("arrivals", Element.I32, 1, _COUNTER_WORDS)
        self._launched = cores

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

    def maximum(self, lhs: Scalar, rhs: Scalar) -> Scalar:
        return maximum(lhs, rhs)

    def running(self, count: int, name: str, body: Callable[[Scalar, Scalar], Scalar]) -> None:
        def turn(index: Int, carried: Sequence[SSAValue]) -> list[SSAValue]:
            return [self.ir.value(body(index, self.ir.wrap(carried[0])))]

        self.ir.fold(0, count, [self.ir.value(0)], turn, name=name)

    def once(self, turn: Scalar) -> AbstractContextManager[None]:
        return self.when_less(turn, 1, share=0.0)

    @contextmanager
    def unlikely(self, condition: Scalar) -> Generator[None]:
        with self.ir.when(unequal(condition, 0)):
            yield
        assert self.ir.block.last_op
        self.ir.block.last_op.attributes[UNLIKELY] = UnitAttr()

    def otherwise(self) -> AbstractContextManager[None]:
        return self.ir.otherwise()

    def read(self, tile: View, offset: Scalar, guess: int, typical: bool = False) -> Scalar:
        op = TGetValOp(self.ir.tile(tile), self.ir.value(offset), guess if typical else None)
        return self.ir.wrap(self.ir.add(op, tile.name).result)

    def phase(self, name: str) -> None:
        self.ir.phase(name)

    def comment(self, text: str) -> None:
        self.ir.comment(text)

    def sync_cores(self) -> None:
        if self._launched == 1:
            self.barrier(Pipe.ALL)
        else:
            self.ir.add(SyncAllOp(self.ir.start_of(self.counter)))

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

"""`kernel.cpp`: the kernels, with one call for each op, and the launch function."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import host
from ...dialects.diagnostics import op_error
from ...dialects.pto import cores, kernel, movement, sorts, sync
from ...dialects.pto.arithmetic import CompareOp
from ...dialects.pto.base import DestinationOp
from ...dialects.pto.types import DYNAMIC, PtrType, TileType, constant_of
from ..package import Package, spell
from ..printer import Expression, aligned, callees, infix
from .header import Header
from .layout import Place, places_of, twin_of
from .names import VENDOR, PTOPrinter, element_name
from .prelude import prelude

_PADS = ("Null", "Zero", "Max", "Min")


class Source(PTOPrinter):
    INDEX_BITS = 64
    PURE = (kernel.GetBlockIdxOp, kernel.AllocTileOp, kernel.PartitionViewOp)

    def __init__(self, package: Package, interface: Header) -> None:
        super().__init__()
        self._offsets = interface.offsets
        self._places: Mapping[Operation, Sequence[Place]] = {}
        self._declared: set[Operation] = set()
        """The tiles that the layout of their phase has declared."""
        self._addresses: dict[Operation, str] = {}
        """The name of the constant in a tile's address, by the tile or by the op that adds it."""
        # Each program's kernels have a namespace of their own, so that programs link together.
        self._namespace = interface.name.replace("launch", "kernels", 1)
        self.header(package, VENDOR)
        self.lines(f'\n#include "{interface.stem}.h"')
        start = len(self._lines)
        self._kernels(package.module, interface.entry)
        self._lines.insert(start, prelude(self._namespace, "\n".join(self._lines[start:])))
        self.lines(f"}}  // namespace {self._namespace}\n")
        self._launcher(interface)

    def type_name(self, type: Attribute) -> str:
        if isinstance(type, PtrType):
            return f"__gm__ {element_name(type.element_type)}*"
        if not isinstance(type, TileType):
            return super().type_name(type)
        tile = type.tile
        rows, cols = ("DYNAMIC" if size == DYNAMIC else size for size in tile.valid)
        if tile.col_major:
            return f"Column<{element_name(type.element_type)}, {tile.rows}, {rows}>"
        parts = [element_name(type.element_type), tile.rows, tile.cols]
        parts += [rows, cols] if tile.pad or not tile.is_full else []
        parts += [f"PadValue::{_PADS[tile.pad]}"] if tile.pad else []
        return f"Vec<{', '.join(map(str, parts))}>"

    def scalar(self, op: Operation, operands: Sequence[Expression]) -> Expression | None:
        if op in self._addresses:
            return infix(Expression(self._addresses[op]), "+", operands[0])
        if (found := super().scalar(op, operands)) is None:
            return None
        text = found.text.replace("std::min<", "lesser<").replace("std::max<", "greater<")
        return found._replace(text=text)

    def _kernels(self, module: ModuleOp, entry: func.FuncOp) -> None:
        launched = [op.function for op in entry.walk() if isinstance(op, kernel.LaunchOp)]
        helpers = [callee for function in launched for callee in callees(module, function)]
        for function in dict.fromkeys([*helpers, *launched]):
            if function in helpers:
                with self._device_only():
                    self.function(function, "AICORE inline")
            else:
                self._kernel(function, [function, *callees(module, function)])
            self.line()

    def _kernel(self, function: func.FuncOp, reached: Sequence[func.FuncOp]) -> None:
        """The host's pass sees the kernel with an empty body, which is all that a launch needs."""
        self.steps(reached)
        self.comment("Each step first lays out its tiles in UB, where it may reuse what is dead.")
        name = self.symbol(function.sym_name.data)
        with self.scope():
            listed = ", ".join(f"{self.type_name(x.type)} {self.declare(x)}" for x in function.args)
            with self.compound(f"__global__ AICORE void {name}({listed})"), self._device_only():
                self._places = places_of(function)
                self._layout(function)
                self.block(function.body.block)

    @contextmanager
    def _device_only(self) -> Generator[None]:
        self._lines.append("#ifdef SORTIR_DEVICE_PASS")
        yield
        self._lines.append("#endif")

    def phase(self, op: host.PhaseOp) -> None:
        super().phase(op)
        self._layout(op)

    def _layout(self, phase: Operation) -> None:
        """Declares the phase's fixed tiles, and names the addresses of its others."""
        rows: dict[Place, tuple[str, str, str]] = {}
        for place in (x for x in self._places.get(phase, ()) if self.is_used(x.tile.result)):
            tile = place.tile.result
            size = f"// {tile.type.tile.bytes} bytes"
            if not place.is_fixed:
                name = self.fresh(f"{tile.name_hint or 'tile'}_at")
                self._addresses[place.step or place.tile] = name
                size += ", the first of several" if place.step else ""
                rows[place] = f"constexpr int64_t {name} = {place.address};", "", size
                continue
            self._declared.add(place.tile)
            if twin := twin_of(place, [*rows]):
                self.bind(tile, self.of(twin.tile.result))
            else:
                name = self.declare(tile, "tile")
                declaration = f"{self.type_name(tile.type)} {name};"
                rows[place] = declaration, f"TASSIGN({name}, {place.address});", size
        if rows:
            by_address = [rows[place] for place in sorted(rows, key=lambda x: x.address)]
            self.lines("\n".join(aligned(by_address)) + "\n")

    def _launcher(self, interface: Header) -> None:
        with self.scope():
            # The definition may name its parameters as it likes, and they must hide no kernel.
            names = [self.declare(buffer, name) for buffer, name in interface.buffers.items()]
            listed = "".join(f"uint8_t* {name}, " for name in names)
            rest = "[[maybe_unused]] uint8_t* workspace, [[maybe_unused]] void* stream"
            with self.compound(f"void {interface.name}({listed}{rest})"):
                self.statement(f"using namespace {self._namespace}")
                self.block(interface.entry.body.block)
        self.lines("\n}  // namespace sortir")

    def device_op(self, op: Operation) -> None:
        match op:
            case host.AllocOp() | host.RampOp() | host.ConstantOp():
                if op.result in self._offsets:
                    self.define(op.result, f"workspace + {self._offsets[op.result]}")
                    self._lines[-1] += f"  // {spell(op.result)}"
            case host.ViewOp():
                self.bind(op.result, self.expression(op.source))
            case host.AssumeNNaNOp():
                self.comment(f"The caller promises that {self.of(op.buffer)} holds no NaN.")
            case kernel.LaunchOp():
                arguments = map(self._argument, op.arguments)
                name, blocks = self.symbol(op.kernel.string_value()), str(op.blocks.value.data)
                self.call("SORTIR_LAUNCH", name, blocks, *arguments)
            case kernel.GetBlockIdxOp():
                self.call("get_block_idx", result=op.result)
            case kernel.AllocTileOp():
                if op not in self._declared:
                    self._tile(op)
            case kernel.MakeTensorViewOp():
                pass
            case kernel.PartitionViewOp():
                self._window(op)
            case sync.FlagOp():
                event = f"event_t({self.of(op.event)})" if op.event else f"EVENT_ID{op.fixed_event}"
                self.call(op.name.removeprefix("pto."), *op.pipes, event)
            case sync.BarrierOp():
                self.call("pipe_barrier", op.pipe.data)
            case cores.SyncAllOp():
                self.call("sync_all", self.of(op.counter))
            case cores.TGetValOp():
                self.call(f"{self.of(op.tile)}.GetValue", self.of(op.offset), result=op.result)
            case sorts.TMrgSortOp() if op.block_len is None:
                *runs, tmp = op.ins
                self.call("merge_runs", *self.each([op.dst, tmp, *runs]))
            case DestinationOp():
                self._tile_op(op)
            case _:
                raise op_error(op, "cannot be emitted for PTO")

    def _argument(self, value: SSAValue) -> str:
        if isa(value.type, MemRefType):
            return f"({element_name(value.type.element_type)}*){self.of(value)}"
        return self.of(value)

    def _tile(self, op: kernel.AllocTileOp) -> None:
        name, sizes = self.declare(op.result, "tile"), ", ".join(self.each(op.operands[1:]))
        declaration = f"{self.type_name(op.result.type)} {name}{sizes and f'({sizes})'};"
        self.call(f"{declaration} TASSIGN", name, self._addresses.get(op) or self.of(op.addr))

    def _window(self, op: kernel.PartitionViewOp) -> None:
        view = op.matrix
        start, stride = self.expression(view.ptr), self.expression(view.row_stride)
        if constant_of(op.row) != 0:
            start = infix(start, "+", infix(self.expression(op.row), "*", stride))
        if constant_of(op.col) != 0:
            start = infix(start, "+", self.expression(op.col))
        extent = f"Extent({self.of(op.rows)}, {self.of(op.cols)})"
        name, element = self.declare(op.result, "window"), element_name(op.result.type.element_type)
        self.statement(f"Window<{element}> {name}({start.text}, {extent}, Pitch({stride.text}))")

    def _tile_op(self, op: DestinationOp) -> None:
        name, arguments = op.name.removeprefix("pto.").upper(), self.each([op.dst, *op.ins])
        if isinstance(op, CompareOp):
            arguments.append(f"CmpMode::{op.mode}")
        elif isinstance(op, movement.TCvtOp):
            arguments += ["RoundMode::CAST_RINT", "SaturationMode::OFF"]
        elif isinstance(op, movement.TGatherOp) and op.mode:
            name += f"<{self._types(op.dst, *op.ins)}, MaskPattern::{op.mode}>"
        self.call(name, *arguments)

    def _types(self, *tiles: SSAValue) -> str:
        return ", ".join(f"decltype({name})" for name in self.each(tiles))

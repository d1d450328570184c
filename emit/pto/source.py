"""`kernel.cpp`: the kernels, with one call for each op, and the launch function."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import host
from ...dialects.diagnostics import op_error
from ...dialects.pto import kernel, movement, sorts, sync
from ...dialects.pto.arithmetic import CompareOp
from ...dialects.pto.base import DestinationOp
from ...dialects.pto.types import DYNAMIC, PtrType, TileType, constant_of
from ..printer import Expression, callees, infix
from .header import Header
from .names import VENDOR, PTOPrinter, element_name

_PADS = ("Null", "Zero", "Max", "Min")
_PRELUDE = """
#include <cstddef>
#include <cstdint>

#include <pto/pto-inst.hpp>

namespace sortir {
using namespace pto;

template <typename T, int Rows, int Cols, int ValidRows = Rows, int ValidCols = Cols,
          PadValue Pad = PadValue::Null>
using Vec = Tile<TileType::Vec, T, Rows, Cols, BLayout::RowMajor, ValidRows, ValidCols,
                 SLayout::NoneBox, 512, Pad>;
template <typename T, int Rows, int ValidRows = Rows>
using Column = Tile<TileType::Vec, T, Rows, 1, BLayout::ColMajor, ValidRows, 1>;
using Extent = pto::Shape<1, 1, 1, DYNAMIC, DYNAMIC>;
using Pitch = pto::Stride<1, 1, 1, DYNAMIC, 1>;
template <typename T>
using Window = GlobalTensor<T, Extent, Pitch>;

// The standard library's are host functions.
template <typename T>
AICORE inline T lesser(T a, T b) { return b < a ? b : a; }
template <typename T>
AICORE inline T greater(T a, T b) { return a < b ? b : a; }

#ifdef __CPU_SIM
// The CPU simulator runs the cores in turn, which is one of the legal schedules.
#define SORTIR_LAUNCH(kernel, blocks, ...)                   \\
    for (uint32_t block_ = 0; block_ < (blocks); ++block_) { \\
        cpu_sim::ScopedExecutionContext context_(block_, 0); \\
        kernel(__VA_ARGS__);                                 \\
    }
#else
#define SORTIR_LAUNCH(kernel, blocks, ...) kernel<<<(blocks), nullptr, stream>>>(__VA_ARGS__)
#endif
"""


class Source(PTOPrinter):
    INDEX_BITS = 64

    def __init__(self, module: ModuleOp, interface: Header) -> None:
        super().__init__()
        self._offsets = interface.offsets
        self.header(module, VENDOR)
        self.lines(f'#include "kernel.h"\n{_PRELUDE}')
        self._kernels(module, interface.entry)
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
        if (found := super().scalar(op, operands)) is None:
            return None
        text = found.text.replace("std::min<", "lesser<").replace("std::max<", "greater<")
        return found._replace(text=text)

    def _kernels(self, module: ModuleOp, entry: func.FuncOp) -> None:
        launched = [op.function for op in entry.walk() if isinstance(op, kernel.LaunchOp)]
        helpers = [callee for function in launched for callee in callees(module, function)]
        for function in dict.fromkeys([*helpers, *launched]):
            self.function(function, "AICORE inline" if function in helpers else "__global__ AICORE")
            self.line()

    def _launcher(self, interface: Header) -> None:
        with self.scope():
            # The definition may name its parameters as it likes, and they must hide no kernel.
            names = [self.declare(buffer, name) for buffer, name in interface.buffers.items()]
            listed = "".join(f"uint8_t* {name}, " for name in names)
            rest = "[[maybe_unused]] uint8_t* workspace, [[maybe_unused]] void* stream"
            with self.compound(f"void {interface.name}({listed}{rest})"):
                self.block(interface.entry.body.block)
        self.lines("\n}  // namespace sortir")

    def device_op(self, op: Operation) -> None:
        match op:
            case host.AllocOp() | host.RampOp():
                if op.result in self._offsets:
                    self.define(op.result, f"workspace + {self._offsets[op.result]}")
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
                name, sizes = self.declare(op.result, "tile"), ", ".join(self.each(op.operands[1:]))
                self.statement(f"{self.type_name(op.result.type)} {name}{sizes and f'({sizes})'}")
                self.call("TASSIGN", name, self.of(op.addr))
            case kernel.MakeTensorViewOp():
                pass
            case kernel.PartitionViewOp():
                self._window(op)
            case sync.FlagOp():
                event = f"event_t({self.of(op.event)})" if op.event else f"EVENT_ID{op.fixed_event}"
                self.call(op.name.removeprefix("pto."), *op.pipes, event)
            case sync.BarrierOp():
                self.call("pipe_barrier", op.pipe.data)
            case sorts.TMrgSortOp() if op.block_len is None:
                self._merge_lists(op)
            case DestinationOp():
                self._tile_op(op)
            case _:
                raise op_error(op, "cannot be emitted for PTO")

    def _argument(self, value: SSAValue) -> str:
        if isa(value.type, MemRefType):
            return f"({element_name(value.type.element_type)}*){self.of(value)}"
        return self.of(value)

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

    def _merge_lists(self, op: sorts.TMrgSortOp) -> None:
        *lists, tmp = op.ins
        taken = self.fresh("taken")
        self.statement(f"MrgSortExecutedNumList {taken}")
        name = f"TMRGSORT<{self._types(op.dst, tmp, *lists)}, false>"
        self.call(name, self.of(op.dst), taken, *self.each([tmp, *lists]))

    def _types(self, *tiles: SSAValue) -> str:
        return ", ".join(f"decltype({name})" for name in self.each(tiles))

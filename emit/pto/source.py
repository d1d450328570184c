"""`kernel.cpp`: the kernels, with one call for each op, and the launch function."""

from __future__ import annotations

from collections.abc import Generator, Sequence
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
from ..package import Package
from ..printer import Expression, callees, infix
from .header import Header
from .names import VENDOR, PTOPrinter, element_name
from .regions import regions_of

_PADS = ("Null", "Zero", "Max", "Min")
_PRELUDE = """
#include <cstddef>
#include <cstdint>

#include <pto/pto-inst.hpp>

// The compiler reads this file twice, and pto-isa declares its tiles only in the device's pass.
#if defined(__CCE_AICORE__) || defined(__CPU_SIM)
#define SORTIR_DEVICE_PASS
#endif

namespace sortir {
namespace $kernels {

#ifdef SORTIR_DEVICE_PASS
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
#endif
"""
_LAUNCH = """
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
_THREADS = """
#ifdef __CPU_SIM
#include <barrier>
#include <thread>
#include <vector>
#endif
"""
_LAUNCH_TOGETHER = """
#ifdef __CPU_SIM
// SYNCALL does nothing on the CPU simulator, so there the cores are threads that meet at a barrier.
inline thread_local std::barrier<>* meeting;
#define SORTIR_LAUNCH(kernel, blocks, ...)                           \\
    {                                                                \\
        std::barrier<> meeting_(blocks);                             \\
        std::vector<std::jthread> cores_;                            \\
        for (uint32_t block_ = 0; block_ < (blocks); ++block_)       \\
            cores_.emplace_back([&, block_] {                        \\
                cpu_sim::ScopedExecutionContext context_(block_, 0); \\
                meeting = &meeting_;                                 \\
                kernel(__VA_ARGS__);                                 \\
            });                                                      \\
    }
#else
#define SORTIR_LAUNCH(kernel, blocks, ...) kernel<<<(blocks), nullptr, stream>>>(__VA_ARGS__)
#endif

#ifdef SORTIR_DEVICE_PASS
// Every block must have a core of its own, and two launches must not share a workspace at once.
AICORE inline void sync_all(__gm__ int32_t* arrivals) {
    GlobalTensor<int32_t, pto::Shape<>, pto::Stride<>> counter(arrivals);
    SYNCALL<SyncAllMode::Soft, SyncCoreType::AIVOnly>(counter);
#ifdef __CPU_SIM
    meeting->arrive_and_wait();
#endif
}
#endif
"""


class Source(PTOPrinter):
    INDEX_BITS = 64
    PURE = (kernel.GetBlockIdxOp, kernel.AllocTileOp, kernel.PartitionViewOp)

    def __init__(self, package: Package, interface: Header) -> None:
        super().__init__()
        self._offsets = interface.offsets
        self._addresses: dict[Operation, str] = {}
        """The named address of each tile that has a fixed one."""
        # Each program's kernels have a namespace of their own, so that programs link together.
        self._namespace = interface.name.replace("launch", "kernels", 1)
        self.header(package, VENDOR)
        self.lines(f'\n#include "{interface.stem}.h"')
        meets = any(isinstance(op, cores.SyncAllOp) for op in package.module.walk())
        prelude = _THREADS + _PRELUDE + _LAUNCH_TOGETHER if meets else _PRELUDE + _LAUNCH
        self.lines(prelude.replace("$kernels", self._namespace))
        self._kernels(package.module, interface.entry)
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
        name = self.symbol(function.sym_name.data)
        with self.scope():
            listed = ", ".join(f"{self.type_name(x.type)} {self.declare(x)}" for x in function.args)
            with self.compound(f"__global__ AICORE void {name}({listed})"), self._device_only():
                self._memory_map(function)
                self.block(function.body.block)

    @contextmanager
    def _device_only(self) -> Generator[None]:
        self._lines.append("#ifdef SORTIR_DEVICE_PASS")
        yield
        self._lines.append("#endif")

    def _memory_map(self, function: func.FuncOp) -> None:
        regions = {op: x for op, x in regions_of(function).items() if self.is_used(op.result)}
        names = {x: self.fresh(f"{x.name}_at") for x in dict.fromkeys(regions.values())}
        if names:
            self.comment("The layout of UB. Tiles that are not in use together may overlap.")
            for region in sorted(names, key=lambda region: region.start):
                definition = f"constexpr int64_t {names[region]} = {region.start};"
                self.line(f"{definition:<55} // {region.size} bytes")
            self.line()
        for op, region in regions.items():
            offset = (constant_of(op.addr) or 0) - region.start
            self._addresses[op] = names[region] + (f" + {offset}" if offset else "")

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
                self.call("TASSIGN", name, self._addresses.get(op) or self.of(op.addr))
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

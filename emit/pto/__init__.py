"""C++ on pto-isa's tile API: the kernels, and a function that launches them in order."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import host
from ...dialects.diagnostics import SortirError, location_of, op_error
from ...dialects.pto import kernel, movement, pointers, sorts, sync
from ...dialects.pto.arithmetic import CompareOp
from ...dialects.pto.base import DestinationOp
from ...dialects.pto.chips import CHIPS
from ...dialects.pto.types import DYNAMIC, PtrType, TileType, constant_of
from ..cpp import CppPrinter
from ..printer import Expression, callees, infix

VENDOR = "pto-isa 3186c381"

_ELEMENTS = {
    "f32": "float",
    "f16": "half",
    "bf16": "bfloat16_t",
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
}
_PADS = ("Null", "Zero", "Max", "Min")
_PRELUDE = """
#include <algorithm>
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
_ALIGNMENT = 512


def emit(module: ModuleOp) -> dict[str, str]:
    """`kernel.cpp`, and `kernel.h` for the code that calls it."""
    if (target := host.target_of(module)) not in CHIPS:
        message = f"{target} is an abstract machine, with no vendor toolchain; emit for a2a3 or a5"
        raise SortirError(message, location_of(module.body.block.first_op))
    for op in module.walk():
        if isinstance(op, pointers.POINTER_OPS):
            raise op_error(
                op,
                "is below pto-isa's tile API, so it cannot be emitted; "
                "emit from the sort dialect, or from the output of convert-sort-to-pto",
            )
    interface, source = _Interface(module), _Source()
    source.header(module, VENDOR)
    source.lines(f'#include "kernel.h"\n{_PRELUDE}')
    source.kernels(module, interface.entry)
    source.launcher(interface)
    return {"kernel.h": interface.text, "kernel.cpp": source.text}


def _element(type: Attribute) -> str:
    if (name := _ELEMENTS.get(str(type))) is None:
        raise SortirError(f"pto-isa has no type for {type}")
    return name


def _storage(value: SSAValue) -> SSAValue:
    while isinstance(view := value.owner, host.ViewOp):
        value = view.source
    return value


class _Printer(CppPrinter):
    RESERVED = frozenset(
        """Column Extent Pitch Vec Window Tile GlobalTensor TileType BLayout SLayout PadValue
        CmpMode RoundMode SaturationMode MaskPattern MrgSortExecutedNumList Shape Stride bfloat16_t
        cpu_sim event_t get_block_idx greater lesser pipe_barrier pto set_flag sortir stream
        wait_flag workspace""".split()  # noqa: SIM905
    )

    def lines(self, text: str) -> None:
        for line in text.split("\n"):
            self.line(line)


class _Interface(_Printer):
    """The header. The caller supplies the inputs, the results and one workspace for the rest."""

    def __init__(self, module: ModuleOp) -> None:
        super().__init__()
        self.entry = entry = host.entry_function(module)
        end = entry.body.block.last_op
        assert end
        if not all(isa(value.type, MemRefType) for value in (*entry.args, *end.operands)):
            raise op_error(entry, "must take and give memrefs to be emitted")
        self.name = self.fresh(f"launch_{entry.sym_name.data}")
        self.parameters = {arg: self.fresh(arg.name_hint or "x") for arg in entry.args}
        self.buffers: dict[SSAValue, str] = dict(self.parameters.items())
        notes = [f"  {name}: input, {arg.type}" for arg, name in self.parameters.items()]
        for number, result in enumerate(end.operands):
            stored = _storage(result)
            if stored in self.buffers or not isinstance(stored.owner, host.AllocOp):
                raise op_error(end, f"gives result {number} no buffer of its own to be emitted in")
            self.buffers[stored] = self.fresh(stored.name_hint or "result")
            notes.append(f"  {self.buffers[stored]}: result {number}, {result.type}")
        listed = "".join(f"uint8_t* {name}, " for name in self.buffers.values())
        self.signature = f"void {self.name}({listed}uint8_t* workspace, void* stream)"
        self.offsets: dict[SSAValue, int] = {}
        ramps = [op for op in entry.walk() if isinstance(op, host.RampOp)]
        constant = self._place([ramp.result for ramp in ramps], 0)
        scratch = [op.result for op in entry.walk() if isinstance(op, host.AllocOp)]
        total = self._place([each for each in scratch if each not in self.buffers], constant)

        self.header(module, VENDOR)
        self.lines("#pragma once\n\n#include <cstddef>\n#include <cstdint>\n\nnamespace sortir {\n")
        self.comment("The device memory that the launch needs, and how much of it is constant.")
        self.statement(f"constexpr size_t {self.name}_workspace_bytes = {total}")
        self.statement(f"constexpr size_t {self.name}_constant_bytes = {constant}")
        self.line()
        self.comment("Write the constants, index ramps, into host memory. Copy them to the start")
        self.comment("of the workspace once, before the first launch.")
        with self.compound(f"inline void {self.name}_constants([[maybe_unused]] uint8_t* host)"):
            for ramp in ramps:
                self._fill(ramp)
        self.line()
        self.comment("Enqueue the kernels on `stream`. Each pointer is to row-major device memory.")
        for note in notes:
            self.comment(note)
        self.statement(self.signature)
        self.lines("\n}  // namespace sortir")

    def _place(self, buffers: list[SSAValue], offset: int) -> int:
        for buffer in buffers:
            self.offsets[buffer] = offset
            offset += -(-host.size_in_bytes(host.buffer_type(buffer)) // _ALIGNMENT) * _ALIGNMENT
        return offset

    def _fill(self, ramp: host.RampOp) -> None:
        type, stride = ramp.result.type, 1
        terms = [str(start)] if (start := ramp.start.value.data) else []
        count = type.element_count()
        for extent, step in reversed(
            [*zip(type.get_shape(), ramp.steps.get_values(), strict=True)]
        ):
            position = ("i" if stride == 1 else f"i / {stride}") + (
                "" if stride * extent == count else f" % {extent}"
            )
            terms.append(position if step == 1 else f"{position} * {step}")
            stride *= extent
        with self.compound(f"for (int64_t i = 0; i < {count}; ++i)"):
            array = f"({_element(type.element_type)}*)(host + {self.offsets[ramp.result]})"
            self.statement(f"({array})[i] = {' + '.join(terms) or 0}")

    def device_op(self, op: Operation) -> None:
        raise op_error(op, "cannot be emitted in a header")


class _Source(_Printer):
    INDEX_BITS = 64

    def __init__(self) -> None:
        super().__init__()
        self._offsets: dict[SSAValue, int] = {}

    def type_name(self, type: Attribute) -> str:
        if isinstance(type, PtrType):
            return f"__gm__ {_element(type.element_type)}*"
        if not isinstance(type, TileType):
            return super().type_name(type)
        tile = type.tile
        rows, cols = ("DYNAMIC" if size == DYNAMIC else size for size in tile.valid)
        if tile.col_major:
            return f"Column<{_element(type.element_type)}, {tile.rows}, {rows}>"
        parts = [_element(type.element_type), tile.rows, tile.cols]
        parts += [rows, cols] if tile.pad or not tile.is_full else []
        parts += [f"PadValue::{_PADS[tile.pad]}"] if tile.pad else []
        return f"Vec<{', '.join(map(str, parts))}>"

    def scalar(self, op: Operation, operands: Sequence[Expression]) -> Expression | None:
        if (found := super().scalar(op, operands)) is None:
            return None
        text = found.text.replace("std::min<", "lesser<").replace("std::max<", "greater<")
        return found._replace(text=text)

    def kernels(self, module: ModuleOp, entry: func.FuncOp) -> None:
        launched = [op.function for op in entry.walk() if isinstance(op, kernel.LaunchOp)]
        helpers = [callee for function in launched for callee in callees(module, function)]
        for function in dict.fromkeys([*helpers, *launched]):
            self.function(function, "AICORE inline" if function in helpers else "__global__ AICORE")
            self.line()

    def launcher(self, interface: _Interface) -> None:
        self._offsets = interface.offsets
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
            return f"({_element(value.type.element_type)}*){self.of(value)}"
        return self.of(value)

    def _window(self, op: kernel.PartitionViewOp) -> None:
        view = op.matrix
        start, stride = self.expression(view.ptr), self.expression(view.row_stride)
        if constant_of(op.row) != 0:
            start = infix(start, "+", infix(self.expression(op.row), "*", stride))
        if constant_of(op.col) != 0:
            start = infix(start, "+", self.expression(op.col))
        extent = f"Extent({self.of(op.rows)}, {self.of(op.cols)})"
        name, element = self.declare(op.result, "window"), _element(op.result.type.element_type)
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

"""`kernel.cpp`: the kernels, with one call for each op, and the launch function."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import host
from ...dialects.diagnostics import op_error
from ...dialects.pto import cores, kernel, movement, sorts, sync
from ...dialects.pto.arithmetic import CompareOp
from ...dialects.pto.base import DestinationOp, static_tile
from ...dialects.pto.types import DYNAMIC, Element, PtrType, TileType, constant_of
from ..package import Package, plain, spell
from ..printer import Expression, aligned, callees, has_own_name, infix
from .header import Header
from .layout import Buffer, Layout, fixed_tiles_from, is_fixed, is_mask_gather
from .names import VENDOR, PTOPrinter, element_name
from .prelude import prelude

_PADS = ("Null", "Zero", "Max", "Min")


def _compares_bf16(op: Operation) -> bool:
    return isinstance(op, CompareOp) and static_tile(op.ins[0]).element == Element.BF16


class Source(PTOPrinter):
    INDEX_BITS = 64
    PURE = (kernel.GetBlockIdxOp, kernel.AllocTileOp, kernel.PartitionViewOp)

    def __init__(self, package: Package, interface: Header) -> None:
        super().__init__()
        self._offsets = interface.offsets
        self._layout = Layout(interface.entry)
        self._starts: dict[Buffer, str] = {}
        """The name of each buffer's address."""
        self._declared: set[Operation] = set()
        self._visible: dict[object, list[kernel.AllocTileOp]] = {}
        """The fixed tiles that have a declaration of their own, by name, address and type."""
        self._first_views: dict[tuple[str, Buffer | None], TileType] = {}
        # Each program's kernels have a namespace of their own, so that programs link together.
        self._namespace = interface.name.replace("launch", "kernels", 1)
        self.header(package, VENDOR)
        self.lines(f'\n#include "{interface.stem}.h"')
        compares_bf16 = any(map(_compares_bf16, package.module.walk()))
        with self.preceded_by(partial(prelude, self._namespace, compares_bf16)):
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
        if op in self._layout.places:
            return infix(self._address(op), "+", operands[0])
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
                self._buffers(function)
                self.block(function.body.block)

    @contextmanager
    def _device_only(self) -> Generator[None]:
        self._lines.append("#ifdef SORTIR_DEVICE_PASS")
        yield
        self._lines.append("#endif")

    def explain(self, op: host.CommentOp) -> None:
        super().explain(op)
        self._fixed_tiles(op.next_op)

    def _buffers(self, function: func.FuncOp) -> None:
        """Names the address of each buffer."""
        self._layout, self._visible = Layout(function), {}
        rows: list[tuple[str, ...]] = []
        for phase, buffers in groupby(self._layout.buffers, key=lambda x: x.phase):
            for number, buffer in enumerate(sorted(buffers, key=lambda x: x.start)):
                name = self._starts[buffer] = self.fresh(f"{buffer.name}_at")
                size = f"// {buffer.end - buffer.start}{'+' * buffer.repeats} bytes"
                step = "" if number else plain(phase.replace("_", " "))
                rows.append((f"constexpr int64_t {name}", f"= {buffer.start};", size, step))
        if rows:
            self.comment(
                "The buffers in UB, by the step that first uses them. Dead ones are reused."
            )
            self.lines("\n".join(aligned(rows)) + "\n")

    def _address(self, op: Operation) -> Expression:
        """Of a tile, or the constant part of it that `op` adds. A helper has no table."""
        if not (place := self._layout.places.get(op)):
            return self.expression(op.operands[0])
        start, offset = Expression(self._starts[place.buffer]), place.address - place.buffer.start
        return infix(start, "+", Expression(str(offset))) if offset else start

    def _fixed_tiles(self, first: Operation | None) -> None:
        """Declares the tiles of the calls from `first` on, so that those then stand together."""
        rows: list[tuple[str, str]] = []
        for op in fixed_tiles_from(first):
            if op in self._declared or not self.is_used(op.result):
                continue
            self._declared.add(op)
            type, address = self.type_name(op.result.type), self._address(op).text
            if op in self._layout.places and not self._layout.needs_name(op):
                self.bind(op.result, f"view<{type}>({address})")
                continue
            alike = self._visible.setdefault(self._layout.key(op), [])
            twins = (x for x in alike if x.parent and x.parent.is_ancestor(op))
            if twin := next(twins, None):
                self.bind(op.result, self.of(twin.result))
                continue
            alike.append(op)
            name = self._declare_tile(op)
            rows.append((f"{type} {name};", f"TASSIGN({name}, {address});"))
        for row in aligned(rows):
            self.line(row)

    def _declare_tile(self, op: kernel.AllocTileOp) -> str:
        """A second view of a buffer is named for how it differs from the first."""
        hint, type = op.result.name_hint or "tile", op.result.type
        place = self._layout.places.get(op)
        first = self._first_views.setdefault((hint, place and place.buffer), type)
        name = self.fresh(f"{hint}_{_difference(type, first)}")
        self.bind(op.result, name)
        return name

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
                if not is_fixed(op):
                    self._tile(op)
                elif op not in self._declared:
                    self._fixed_tiles(op)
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
        name, sizes = self._declare_tile(op), ", ".join(self.each(op.operands[1:]))
        declaration = f"{self.type_name(op.result.type)} {name}{sizes and f'({sizes})'};"
        self.call(f"{declaration} TASSIGN", name, self._address(op).text)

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
        name = op.name.removeprefix("pto.").upper()
        arguments = [self._operand(op, value) for value in (op.dst, *op.ins)]
        if isinstance(op, CompareOp):
            arguments.append(f"CmpMode::{op.mode}")
        elif isinstance(op, movement.TCvtOp):
            arguments += ["RoundMode::CAST_RINT", "SaturationMode::OFF"]
        elif is_mask_gather(op):
            name += f"<{self._types(op.dst, *op.ins)}, MaskPattern::{op.mode}>"
        self.call(name, *arguments)

    def _operand(self, op: DestinationOp, value: SSAValue) -> str:
        """A negative number is spelt with its sign, if the tiles have one."""
        known = None if has_own_name(value) else constant_of(value)
        is_signed = isinstance(op.dst.type, TileType) and op.dst.type.element_type == value.type
        if not (known and is_signed and -(2**31) < known < 0):
            return self.of(value)
        return str(known) if known > -(2**20) else hex(known)

    def _types(self, *tiles: SSAValue) -> str:
        return ", ".join(f"decltype({name})" for name in self.each(tiles))


def _difference(view: TileType, first: TileType) -> str:
    new, old = view.tile, first.tile
    if new.col_major != old.col_major:
        return "column" if new.col_major else "row"
    if view.element_type != first.element_type:
        return str(view.element_type).replace("ui", "u")
    if new.pad != old.pad:
        return "padded" if new.pad else "valid"
    if (new.rows == 1) != (old.rows == 1):
        return "flat" if new.rows == 1 else "rows"
    return "whole" if new.is_full and not old.is_full else "part" if new.valid != old.valid else ""

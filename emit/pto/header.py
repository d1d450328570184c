"""`kernel.h`: the launch function, and the memory that its caller supplies."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType, f32
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import host
from ...dialects.diagnostics import op_error
from ...dialects.pto.cores import SyncAllOp
from ...dialects.pto.kernel import LaunchOp
from ..cpp import float_literal
from ..package import Package, spell, storage
from ..printer import callees
from .names import VENDOR, PTOPrinter, element_name

_ALIGNMENT = 512


class Header(PTOPrinter):
    """The header. The caller supplies the inputs, the results and one workspace for the rest."""

    def __init__(self, package: Package) -> None:
        super().__init__()
        self.entry = entry = package.entry
        end = entry.body.block.last_op
        assert end
        if not all(isa(value.type, MemRefType) for value in (*entry.args, *end.operands)):
            raise op_error(entry, "must take and give memrefs to be emitted")
        own = self.fresh(f"launch_{entry.sym_name.data}")
        self.name = f"launch_{package.name}" if package.name else own
        self.stem = package.name or "kernel"
        """The name of the two files, without their endings."""
        self.buffers: dict[SSAValue, str] = {x: self.fresh(x.name_hint or "x") for x in entry.args}
        notes = [f"  {name}: input, {spell(arg)}" for arg, name in self.buffers.items()]
        for number, result in enumerate(end.operands):
            stored = storage(result)
            if stored not in self.buffers:
                if not isinstance(stored.owner, host.AllocOp):
                    raise op_error(end, f"cannot be emitted: result {number} is not a host.alloc")
                self.buffers[stored] = self.fresh(result.name_hint or stored.name_hint or "result")
            notes.append(f"  {self.buffers[stored]}: result {number}, {spell(result)}")
        listed = "".join(f"uint8_t* {name}, " for name in self.buffers.values())
        signature = f"void {self.name}({listed}uint8_t* workspace, void* stream)"
        self.offsets: dict[SSAValue, int] = {}
        self.constant_bytes = constant = self._place([op.result for op in package.constants], 0)
        scratch = [op.result for op in entry.walk() if isinstance(op, host.AllocOp)]
        scratch = [each for each in scratch if each not in self.buffers]
        self.workspace_bytes = total = self._place(scratch, constant)
        self.meeting_cores = max(_meeting_cores(package, op) for op in entry.walk())
        """The most cores that must run at once, or 0."""

        self.header(package, VENDOR)
        self.lines("\n#pragma once\n\n#include <cstddef>\n#include <cstdint>\n#include <cstring>")
        self.lines("\nnamespace sortir {\n")
        self.comment("The device memory that the launch needs, and how much of it is constant.")
        self.statement(f"constexpr size_t {self.name}_workspace_bytes = {total}")
        self.statement(f"constexpr size_t {self.name}_constant_bytes = {constant}")
        self.line()
        if self.meeting_cores:
            self.comment("The cores wait for one another, so on a device with fewer it would hang.")
        else:
            self.comment("No core waits for another, so any device will do.")
        self.statement(
            f"constexpr int64_t {self.name}_least_vector_cores = {self.meeting_cores or 1}"
        )
        self.line()
        self.comment("Write the constant ramps and tables into host memory. Copy them to the")
        self.comment("start of the workspace once, before the first launch.")
        with self.compound(f"inline void {self.name}_constants([[maybe_unused]] uint8_t* host)"):
            self._scopes[-1] |= {"host", "i"}
            for op in package.constants:
                if isinstance(op, host.RampOp):
                    self._fill(op)
                else:
                    self._copy(op)
        self.line()
        self.comment("Enqueue the kernels on `stream`. Each pointer is to row-major device memory.")
        for note in notes:
            self.comment(note)
        self.statement(signature)
        self.lines("\n}  // namespace sortir")

    def _place(self, buffers: Sequence[SSAValue], offset: int) -> int:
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
            if step and extent > 1:
                terms.append(position if step == 1 else f"{position} * {step}")
            stride *= extent
        name, element = self.fresh(ramp.result.name_hint or "ramp"), element_name(type.element_type)
        self.statement(f"auto* {name} = ({element}*)(host + {self.offsets[ramp.result]})")
        with self.compound(f"for (int64_t i = 0; i < {count}; ++i)"):
            self.statement(f"{name}[i] = {' + '.join(terms) or 0}")

    def _copy(self, table: host.ConstantOp) -> None:
        element = table.result.type.element_type
        name = self.fresh(f"{table.result.name_hint or 'constant'}_table")
        self.line(f"static const {element_name(element)} {name}[] = {{")
        self.elements(float_literal(x).text if element == f32 else str(x) for x in table.values)
        self.line("};")
        self.call("std::memcpy", f"host + {self.offsets[table.result]}", name, f"sizeof {name}")

    def device_op(self, op: Operation) -> None:
        raise op_error(op, "cannot be emitted in a header")


def _meeting_cores(package: Package, launch: Operation) -> int:
    if not isinstance(launch, LaunchOp):
        return 0
    functions = launch.function, *callees(package.module, launch.function)
    meets = any(isinstance(op, SyncAllOp) for function in functions for op in function.walk())
    return launch.blocks.value.data if meets else 0

"""Running a function that takes pointers into UB, as the manual's examples do, with no host.

A pointer has no length, so a rehearsal without data finds what the function touches behind each.
What it reads before writing is an input, and what it writes is a result.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from xdsl.ir import BlockArgument

from ...dialects import host
from ...dialects.diagnostics import DeviceFault, SortirError, location_of, op_error
from ...dialects.pto.chips import REPEAT_BYTES
from ...dialects.pto.manual import ELEMENTS
from ...dialects.pto.types import PtrType
from ...dialects.scalars import bit_width, is_integer, wrap
from ..events import Drain, Events, Launch, Site, Thread, Unknowable, Violation, Wait, Work
from ..memory import Array, Fault, Region, dtype_of
from ..scheduler import Scheduler
from .core import Core
from .device import Device


class Presorted(Region):
    """A read of elements that must be in order."""

    __slots__ = ("descending",)

    def __init__(self, region: Region, descending: bool) -> None:
        super().__init__(region.memory, region.offset, region.size)
        self.descending = descending


@dataclass
class Pointee:
    """What lies behind a pointer argument. Offsets and sizes count bytes."""

    argument: BlockArgument
    dtype: np.dtype[Any]
    address: int = 0
    read: int = 0
    """How far the function reads what it has not written."""
    written: int = 0
    presorted: list[tuple[slice, bool]] = field(default_factory=list[tuple[slice, bool]])
    """The elements of the input that must be in order, and whether that is descending."""

    @property
    def shape(self) -> tuple[int]:
        """Of the input."""
        return (self.length(self.read),)

    def length(self, size: int) -> int:
        return -(-size // self.dtype.itemsize)


class Frame:
    """One call of the entry function: the value of each argument, and the buffers in UB."""

    def __init__(self, machine: Device, numbers: Sequence[int]) -> None:
        self.entry = entry = host.entry_function(machine.module)
        wanted = [each for each in entry.args if is_integer(each.type)]
        if missing := wanted[len(numbers) :]:
            name, type = host.name_of(missing[0]), missing[0].type
            use = missing[0].first_use
            raise SortirError(
                f"%{name} has no value; define it with `.const %{name} = … : {type}` or "
                "arith.constant, or give it to a run as an input",
                location_of(use.operation if use else entry),
            )
        if entry.function_type.outputs.data:
            raise op_error(entry, "is a kernel, so it gives its results through pointers")
        self.numbers = {
            each: wrap(number, bit_width(each.type))
            for each, number in zip(wanted, numbers, strict=True)
        }
        self.pointees = [self._pointee(each) for each in entry.args if each not in self.numbers]
        self.is_placed = False
        self._place(_Rehearsal(self, machine).survey(), machine.chip.ub_bytes)
        self.is_placed = True

    @property
    def inputs(self) -> list[Pointee]:
        return [each for each in self.pointees if each.read]

    @property
    def results(self) -> list[Pointee]:
        return [each for each in self.pointees if each.written]

    def _pointee(self, argument: BlockArgument) -> Pointee:
        type = argument.type
        if isinstance(type, PtrType) and type.space.data == "ub" and type.element_type in ELEMENTS:
            return Pointee(argument, dtype_of(type.element_type))
        raise op_error(
            self.entry,
            f"takes {type}; with no host function, only integers and pointers to numbers in ub",
        )

    def _place(self, address: int, capacity: int) -> None:
        """Lay the buffers out from `address` on."""
        for each in self.pointees:
            each.address = address + -address % REPEAT_BYTES
            address = each.address + max(each.read, each.written)
        if address > capacity:
            raise op_error(self.entry, f"needs {address} bytes with its buffers; UB has {capacity}")

    def call(self, machine: Device, arrays: Sequence[Array] | None) -> Events:
        """Run on one core, with `arrays` behind the inputs, and give the results."""
        core = Core(machine, 0)
        for each, values in zip(self.inputs, arrays or (), strict=False):
            core.span(each.address, values.nbytes).write(values)
        if arrays is None and self.is_placed:
            yield Work(writes=[core.span(each.address, each.read) for each in self.inputs])
        given = self.numbers | {each.argument: each.address for each in self.pointees}
        machine.executor.start(core, self.entry.sym_name.data, [given[x] for x in self.entry.args])
        yield Launch([core, *core.pipes.values()])
        return None if arrays is None else [self._result(core, each) for each in self.results]

    def _result(self, core: Core, pointee: Pointee) -> Array:
        """Everything up to the last element written. Gaps that nothing wrote hold zeros."""
        size = pointee.length(pointee.written) * pointee.dtype.itemsize
        return core.span(pointee.address, size).peek(pointee.dtype)


class _Rehearsal(Scheduler):
    """A run without data, in a UB so large that each pointer has a stretch of it to itself."""

    _STRETCH = 1 << 40

    def __init__(self, frame: Frame, machine: Device) -> None:
        self._frame, self._capacity = frame, machine.chip.ub_bytes
        roomy = type(machine)(machine.module, machine.target)
        roomy.chip = replace(roomy.chip, ub_bytes=(len(frame.pointees) + 2) * self._STRETCH)
        roomy.frame, roomy.executor.max_iterations = frame, machine.executor.max_iterations
        super().__init__(roomy)
        for n, each in enumerate(frame.pointees):
            each.address = (n + 1) * self._STRETCH
        self._fixed = 0
        self._written: dict[BlockArgument, int] = {}
        """For each pointer, a bit for each byte that the function has written."""

    def survey(self) -> int:
        """Fill in the frame's pointees. Gives the end of what is touched at fixed addresses."""
        try:
            self.run()
        except Unknowable as cause:
            assert self.current
            culprit = self.current.op or self._frame.entry
            raise op_error(culprit, f"{cause}, so its buffers have no known size") from None
        except DeviceFault as fault:
            message = re.sub(r"\d{13,19}", self._spell, fault.message)
            raise DeviceFault(message, fault.location) from None
        return self._fixed

    def _split(self, address: int) -> tuple[Pointee | None, int]:
        """The pointer in whose stretch an address lies, and the offset from it."""
        stretch = (address + self._STRETCH // 2) // self._STRETCH
        if not 1 <= stretch <= len(self._frame.pointees):
            return None, address
        return self._frame.pointees[stretch - 1], address - stretch * self._STRETCH

    def _spell(self, address: re.Match[str]) -> str:
        """The rehearsal's addresses would mean nothing to a user."""
        pointee, offset = self._split(int(address[0]))
        return f"byte {offset} of %{host.name_of(pointee.argument)}" if pointee else address[0]

    def priority(self, thread: Thread) -> float:
        return 0.0

    def drain(self, thread: Thread, drain: Drain) -> None:
        return

    def violated(self, violation: Violation) -> None:
        """The run or the audit that follows reports it."""

    def deadlocked(self, waits: Sequence[tuple[Site, Wait]]) -> None:
        """The run or the audit that follows reports it."""

    def work(self, thread: Thread, work: Work) -> None:
        for n, region in enumerate((*work.reads, *work.writes)):
            if region.memory.name == "UB":
                self._touch(region, is_write=n >= len(work.reads))

    def _touch(self, region: Region, is_write: bool) -> None:
        pointee, start = self._split(region.offset)
        end = start + region.size + sum(stride * (count - 1) for stride, count in region.steps)
        if start < 0 or end > self._capacity:
            base = f"%{host.name_of(pointee.argument)}" if pointee else "UB"
            raise Fault(
                f"is out of bounds: bytes [{start}, {end}) of {base}; UB has {self._capacity}"
            )
        if pointee is None:
            self._fixed = max(self._fixed, end)
            return
        written = self._written.get(pointee.argument, 0)
        touched = (1 << end) - (1 << start)
        if is_write:
            self._written[pointee.argument] = written | touched
            pointee.written = max(pointee.written, end)
        elif fresh := touched & ~written:
            pointee.read = max(pointee.read, fresh.bit_length())
            if isinstance(region, Presorted):
                elements = slice(pointee.length(start), pointee.length(end))
                pointee.presorted.append((elements, region.descending))

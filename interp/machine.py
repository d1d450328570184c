"""What every machine model shares: device buffers, the host's ops, and names for hazards."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.hints import isa

from ..dialects import host
from ..dialects.diagnostics import op_error
from .events import Counter, Events, Rule, Site, Thread, Violation, Work
from .executor import HOST_ROLE, Executor, Semantics
from .memory import Array, Buffer, Fault, Memory, Region, dtype_of

T = TypeVar("T")

_MOST_REMEMBERED = 1 << 16

RACE = Rule("race", "DATA-RACE", "order the two accesses with a barrier, flag or semaphore")
DEADLOCK = Rule("deadlock", "DEADLOCK", "signal what this op waits for, on every path")


class Machine:
    """One chip, for one run, audit or cost estimate of one module.

    The defaults describe row-major device memory. `rng` is None when there is no data.
    """

    semantics: ClassVar[Semantics]
    """The meaning of the target's ops, its launch op among them."""
    KEEPS_SUBNORMALS: ClassVar[bool] = True
    OPTIONS: ClassVar[Collection[str]] = ()
    """The variants of those meanings that a run may ask for."""
    COST_OPTIONS: ClassVar[Mapping[str, str]] = {}
    """Those of them that only change the timing, each with words for a report."""

    def __init__(
        self,
        module: ModuleOp,
        target: str,
        rng: np.random.Generator | None = None,
        options: Collection[str] = (),
    ) -> None:
        self.module, self.target, self.options = module, target, options
        self.has_data = rng is not None
        self.rng = rng or np.random.default_rng(0)
        self.executor = Executor(module, Semantics(HOST, self.semantics), self.has_data)
        self.input_bytes = 0
        self.on_chip_bytes = 0
        """The most on-chip memory that any core has used. A target keeps it up to date."""
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember a check or a decoding, which every core and most iterations repeat."""
        try:
            return self._known[key]
        except KeyError:
            if len(self._known) > _MOST_REMEMBERED:
                self._known.clear()
        result = self._known[key] = compute()
        return result

    @property
    def clock_mhz(self) -> float:
        """The clock that the target's cycles count."""
        raise NotImplementedError

    @property
    def bytes_per_cycle(self) -> float:
        """The whole chip's peak bandwidth from device memory."""
        raise NotImplementedError

    def allocate(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        return Buffer(Memory(name, math.prod(shape) * dtype.itemsize), shape, dtype)

    def upload(self, buffer: Buffer, values: Array) -> None:
        buffer.memory.whole().write(values)

    def download(self, buffer: Buffer) -> Array:
        return buffer.memory.whole().read(buffer.dtype).reshape(buffer.shape)

    def view(self, buffer: Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        """Raises `Fault` if the layouts differ."""
        return Buffer(buffer.memory, shape, dtype)

    @property
    def audits_by_events(self) -> bool:
        """Whether an audit may skip work whose events repeat. That is so if the model's own checks
        keep no record of addresses in device memory, and no state that events do not show."""
        return False

    def subjects(self) -> Iterable[tuple[str, str]]:
        """After an audit: each buffer, semaphore or flag that it covered, with a description."""
        return ()

    def race(self, region: Region, earlier: Site, later: Site, kinds: str) -> Violation:
        """Name two unordered accesses. `kinds` is "write-read", "read-write" or "write-write"."""
        first, second = kinds.split("-")
        message = f"{second}s {region} with nothing to order it after the {first} by {earlier}"
        return Violation(RACE, message, region.memory.name, earlier, later)

    def deadlock(self, site: Site, counter: Counter, message: str) -> Violation:
        """Name a wait that never ends."""
        return Violation(DEADLOCK, message, counter.name, site=site)

    def host_thread(self, inputs: Sequence[Array] | None) -> Thread:
        """The thread that runs the entry function. It returns the results' arrays, or buffers."""
        thread = HostThread(self)
        thread.events = self._host(thread, inputs)
        return thread

    def _host(self, thread: Thread, inputs: Sequence[Array] | None) -> Events:
        thread.op = entry = host.entry_function(self.module)
        for type in (*entry.function_type.inputs, *entry.function_type.outputs):
            if not isa(type, MemRefType[Attribute]) or min(type.get_shape(), default=1) < 1:
                raise op_error(entry, f"must take and give static memrefs to run, not {type}")
        arguments = [self.buffer_for(argument) for argument in entry.args]
        for buffer, values in zip(arguments, inputs or (), strict=False):
            self.upload(buffer, values)
        for buffer in arguments:
            buffer.memory.read_only = True
            self.input_bytes += math.prod(buffer.shape) * buffer.dtype.itemsize
        results = yield from self.executor.function(entry.sym_name.data, HOST_ROLE)(
            thread, arguments
        )
        return [self.download(buffer) for buffer in results] if self.has_data else results

    def buffer_for(self, value: SSAValue) -> Buffer:
        type = host.buffer_type(value)
        name = f"%{value.name_hint}" if value.name_hint else str(type)
        buffer = self.allocate(name, type.get_shape(), dtype_of(type.element_type))
        buffer.memory.off_chip = True
        return buffer


class HostThread(Thread):
    def __init__(self, machine: Machine) -> None:
        super().__init__("", HOST_ROLE)
        self.machine = machine


def machine_of(thread: Thread) -> Machine:
    """The machine, for the handler of an op that only the host may run."""
    if not isinstance(thread, HostThread):
        raise Fault("runs on the host, not in a kernel")
    return thread.machine


HOST = Semantics()


@HOST.of(host.AllocOp)
def alloc(thread: Thread, op: host.AllocOp) -> Buffer:
    return machine_of(thread).buffer_for(op.result)


@HOST.of(host.ViewOp)
def view(thread: Thread, op: host.ViewOp, source: Buffer) -> Buffer:
    type = op.result.type
    return machine_of(thread).view(source, type.get_shape(), dtype_of(type.element_type))


@HOST.of(host.RampOp)
def ramp(thread: Thread, op: host.RampOp) -> Buffer:
    machine = machine_of(thread)
    buffer = machine.buffer_for(op.result)
    if machine.has_data:
        values = np.full(buffer.shape, op.start.value.data)
        positions = np.indices(buffer.shape, sparse=True)
        for position, step in zip(positions, op.steps.get_values(), strict=True):
            values += position * step
        machine.upload(buffer, values.astype(buffer.dtype))
    buffer.memory.read_only = True
    return buffer


@HOST.of(host.ConstantOp)
def constant(thread: Thread, op: host.ConstantOp) -> Buffer:
    machine = machine_of(thread)
    buffer = machine.buffer_for(op.result)
    if machine.has_data:
        machine.upload(buffer, np.frombuffer(op.bits.data.data, buffer.dtype).reshape(buffer.shape))
    buffer.memory.read_only = True
    return buffer


@HOST.of(host.AssumeNNaNOp)
def assume_nnan(thread: Thread, op: host.AssumeNNaNOp, buffer: Buffer) -> Events:
    machine = machine_of(thread)
    yield Work(apply=lambda: check_nnan(machine.download(buffer)))


def check_nnan(values: Array) -> None:
    if (found := np.isnan(values)).any():
        where = [int(i) for i in np.unravel_index(np.argmax(found), found.shape)]
        raise Fault(f"was promised no NaN (nnan = true), but element {where} is NaN")

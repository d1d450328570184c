"""The Tensix machine: tensors in DRAM, launches, and the names of its hazards."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import llk
from ...dialects import ttkernel as tt
from ...dialects.parts import Part
from ...dialects.ttkernel import costs
from ...dialects.ttkernel.chips import L1_FIRST_BUFFER
from ..events import Counter, Engine, Events, Launch, Site, Thread, Violation
from ..executor import HOST_ROLE, Semantics
from ..machine import Machine, machine_of
from ..memory import Array, Buffer, Region
from . import rules, tensors
from .banks import instructions as banks
from .banks import rules as bank_rules
from .buffers import BufferLayout, CircularBuffer
from .compute import COMPUTE
from .core import (
    COMPUTERS,
    READER,
    WRITER,
    Core,
    Grid,
    KernelThread,
    Mover,
    Program,
    semaphore_address,
)
from .credits import CREDITS
from .engine import DST, ComputeThread, TensixEngine
from .noc import NOC
from .repetition import REPETITION
from .scalars import SCALARS
from .sfpu import EMULATOR, SFPU_CALLS, STALE_REPLAY, TTSIM_TIES
from .vector.calls import ROUTINES

_LAUNCHES = Semantics()


@_LAUNCHES.of(tt.GenericOp, on=(HOST_ROLE,))
def generic_op(thread: Thread, op: tt.GenericOp, *operands: Any) -> Events:
    machine = machine_of(thread)
    assert isinstance(machine, TensixMachine)
    yield from machine.launch(op, operands)


class TensixMachine(Machine):
    """Wormhole or Blackhole. Each core runs five threads, and nothing in L1 outlives a launch."""

    semantics: ClassVar = Semantics(
        _LAUNCHES,
        CREDITS,
        NOC,
        SCALARS,
        COMPUTE,
        SFPU_CALLS,
        ROUTINES,
        banks.INSTRUCTIONS,
        REPETITION,
    )
    KEEPS_SUBNORMALS: ClassVar = False
    OPTIONS: ClassVar = (EMULATOR, TTSIM_TIES, STALE_REPLAY)

    def __init__(
        self,
        module: ModuleOp,
        target: str,
        rng: np.random.Generator | None = None,
        options: Collection[str] = (),
    ) -> None:
        super().__init__(module, target, rng, options)
        self.chip = tt.chip_for(Part.of(module, target))
        self._dram = Engine("dram")
        self._launch_ops = [op for op in module.walk() if isinstance(op, tt.GenericOp)]
        self._with_instructions = {
            kernel
            for op in self._launch_ops
            for kernel in op.kernels
            if any(isinstance(call, llk.InstructionOp) for call in kernel.calls())
        }
        self._subjects: dict[str, str] = {}
        self._grid: Grid | None = None

    @property
    def clock_mhz(self) -> float:
        return self.chip.clock_mhz

    @property
    def bytes_per_cycle(self) -> float:
        return costs.fabric(self.chip).dram_bytes_per_cycle

    def allocate(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        return tensors.allocate(name, shape, dtype)

    def upload(self, buffer: Buffer, values: Array) -> None:
        tensors.upload(buffer, values, self.rng)

    def download(self, buffer: Buffer) -> Array:
        return tensors.download(buffer)

    def view(self, buffer: Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        return tensors.view(buffer, shape, dtype)

    def launch(self, op: tt.GenericOp, operands: Sequence[Any]) -> Events:
        self._grid = grid = Grid(self._program(op), self._dram, self.options)
        self.on_chip_bytes = max(self.on_chip_bytes, op.buffer_addresses()[-1] - L1_FIRST_BUFFER)
        shared: dict[SSAValue, Any] = dict(zip(op.operands, operands, strict=True))
        shared |= {each.result: semaphore_address(n) for n, each in enumerate(op.semaphores)}
        buffers = [buffer.result for buffer in op.buffers]
        threads: list[KernelThread] = []
        for kernel in op.kernels:
            for core in kernel.core_range:
                for thread in _threads(kernel, grid.cores[core], kernel in self._with_instructions):
                    values = shared | dict(zip(buffers, thread.ports, strict=True))
                    arguments = [values[argument] for argument in kernel.arguments]
                    self.executor.start(thread, kernel.callee.string_value(), arguments)
                    thread.events = _to_the_end(thread, thread.events)
                    threads.append(thread)
        yield Launch(threads, costs.LAUNCH_CYCLES)
        for core in grid.cores:
            for buffer in core.buffers:
                yield from buffer.closing()
        for engine in dict.fromkeys(t.engine for t in threads if isinstance(t, ComputeThread)):
            yield from engine.closing()
            self._subjects[DST] = "acquire, commit, wait and release alternate; inits are in place"
        self._describe(grid)

    def _program(self, op: tt.GenericOp) -> Program:
        several = len(self._launch_ops) > 1
        suffix = f" of launch {self._launch_ops.index(op) + 1}" if several else ""
        taken = set[str]()

        def name(resource: tt.ResourceOp, kind: str, index: int) -> str:
            hint = resource.results[0].name_hint
            found = f"%{hint}" if hint else f"{kind} {index}"
            found += f" ({kind} {index})" * (found in taken)
            taken.add(found)
            return found + suffix

        placed = enumerate(zip(op.buffers, op.buffer_addresses(), strict=False))
        return Program(
            self.chip,
            op.cores.value.data,
            [BufferLayout.of(each, name(each, "buffer", n), at) for n, (each, at) in placed],
            [
                (name(each, "semaphore", n), each.initial_value.value.data)
                for n, each in enumerate(op.semaphores)
            ],
        )

    def _describe(self, grid: Grid) -> None:
        self._subjects |= grid.proved
        for copies in zip(*(core.buffers for core in grid.cores), strict=True):
            busiest = max(copies, key=lambda buffer: buffer.received.total)
            if not any(buffer.has_unknown_index for buffer in copies):
                self._subjects[busiest.name] = busiest.description()
        for name, _ in grid.program.semaphores:
            self._subjects[name] = "semaphore; each wait is ended by the same signals in any order"

    @property
    def audits_by_events(self) -> bool:
        return not self._with_instructions

    def subjects(self) -> Iterable[tuple[str, str]]:
        return self._subjects.items()

    def race(self, region: Region, earlier: Site, later: Site, kinds: str) -> Violation:
        violation = super().race(region, earlier, later, kinds)
        if isinstance(region.memory, CircularBuffer):
            writers = [
                site.op
                for site, kind in zip((earlier, later), kinds.split("-"), strict=True)
                if kind == "write"
            ]
            if any(isinstance(op, tt.NocAsyncWriteOp) for op in writers):
                violation.rule = (
                    rules.REMOTE_DATA if kinds == "write-read" else rules.REMOTE_OVERWRITE
                )
            elif earlier.thread.role in COMPUTERS and later.thread.role in COMPUTERS:
                violation.rule = rules.PACK_RACE
        elif isinstance(region.memory, banks.Unit):
            is_lreg = region.memory.name == banks.LREG
            violation.rule = bank_rules.SHARED_REGISTER if is_lreg else bank_rules.CONTENTION
            violation.message = f"uses {region.memory.name}, unordered with {earlier}"
        return violation

    def deadlock(self, site: Site, counter: Counter, message: str) -> Violation:
        assert self._grid
        for buffer in (buffer for core in self._grid.cores for buffer in core.buffers):
            if counter in (buffer.received, buffer.acked):
                other = buffer.producer if counter is buffer.received else buffer.consumer
                return Violation(rules.STARVED, message, buffer.name, other, site)
        if isinstance(site.op, tt.TileRegsAcquireOp | tt.TileRegsWaitOp):
            return Violation(rules.DST_PROTOCOL, message, DST, site=site)
        return super().deadlock(site, counter, message)


def _threads(kernel: tt.KernelOp, core: Core, has_instructions: bool) -> Sequence[KernelThread]:
    if not isinstance(kernel, tt.ComputeOp):
        return [Mover(core, READER if isinstance(kernel, tt.ReaderOp) else WRITER)]
    if has_instructions:
        return banks.threads(kernel, core)
    engine = TensixEngine(kernel)
    return [ComputeThread(core, role, engine) for role in COMPUTERS]


def _to_the_end(thread: KernelThread, kernel: Events) -> Events:
    yield from kernel
    yield from thread.closing()

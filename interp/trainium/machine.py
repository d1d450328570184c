"""Trainium2 and Trainium3: two NeuronCores that share HBM."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from ...dialects import nisa
from ...dialects.nisa.chip import CHIPS, CLOCK_GHZ, CORES, DOCUMENTED_TOPK_CYCLES, PARTITIONS, Chip
from ...dialects.nisa.tensors import Tensor
from ...dialects.parts import Part
from ..events import Events, Launch, Site, Thread, Violation, Work
from ..executor import Semantics
from ..machine import Machine, machine_of
from ..memory import Buffer, Fault, Region
from . import hazards
from .core import Core, Grid
from .instructions import INSTRUCTIONS
from .sbuf import live_bytes
from .sharing import CROSS_CORE
from .transfers import TRANSFERS
from .views import View

DOCUMENTED_TOPK = "documented-topk"
"""The option that times `nisa.topk` by its documented coefficient, not by the fitted one."""

_HOST = Semantics()


@_HOST.of(nisa.LaunchOp)
def launch(thread: Thread, op: nisa.LaunchOp, *buffers: Buffer) -> Events:
    machine = machine_of(thread)
    assert isinstance(machine, TrainiumMachine)
    if op.cores.value.data > machine.cores:
        raise Fault(f"needs {op.cores.value.data} cores, and the part has {machine.cores}")
    kernel = op.callee
    machine.executor.function(kernel.sym_name.data, "kernel")  # refuses recursion
    grid = Grid(machine, machine.chip, live_bytes(kernel))
    machine.on_chip_bytes = max(machine.on_chip_bytes, grid.sbuf_bytes * PARTITIONS)
    arguments = [
        View.whole(buffer.memory, buffer.dtype, Tensor.of(operand))
        for buffer, operand in zip(buffers, op.operands, strict=True)
    ]
    outs = [view.region for view in arguments[len(op.ins) :]]

    for region in outs:
        if region.memory.read_only:
            raise Fault(f"has {region.memory.name} among its outs, which is read-only")

    def renew() -> None:
        for region in outs:
            region.undefine()

    yield from hazards.of_launch(op.cores.value.data, machine.cores)
    yield Work(apply=renew)
    grid.cores += (Core(grid, number) for number in range(op.cores.value.data))
    for core in grid.cores:
        machine.executor.start(core, kernel.sym_name.data, arguments)
    yield Launch(grid.cores)
    for view in (*arguments[len(op.ins) :], *grid.shared.values()):
        machine.shared[view.memory.name] = f"shared HBM, written by @{kernel.sym_name.data}"


class TrainiumMachine(Machine):
    semantics = Semantics(_HOST, TRANSFERS, INSTRUCTIONS)
    OPTIONS: ClassVar = (DOCUMENTED_TOPK,)
    COST_OPTIONS: ClassVar = {DOCUMENTED_TOPK: "with nisa.topk at its documented 4n + k cycles"}

    @cached_property
    def chip(self) -> Chip:
        chip = CHIPS[self.target]
        if DOCUMENTED_TOPK in self.options:
            return replace(chip, topk_cycles_per_element=DOCUMENTED_TOPK_CYCLES)
        return chip

    @cached_property
    def cores(self) -> int:
        """The part's NeuronCores, which is the LNC degree."""
        return Part.of(self.module, self.target).cores or CORES

    @cached_property
    def shared(self) -> dict[str, str]:
        """The tensors that both cores can write, each with a description."""
        return {}

    @property
    def clock_mhz(self) -> float:
        return 1000 * CLOCK_GHZ

    @property
    def bytes_per_cycle(self) -> float:
        return self.cores * self.chip.dma_engines * self.chip.dma_bytes_per_ns / CLOCK_GHZ

    @property
    def audits_by_events(self) -> bool:
        """A barrier covers one tensor alone, which takes the model's own record of accesses."""
        return not any(isinstance(op, nisa.CoreBarrierOp) for op in self.module.walk())

    def subjects(self) -> Iterable[tuple[str, str]]:
        return self.shared.items()

    def race(self, region: Region, earlier: Site, later: Site, kinds: str) -> Violation:
        violation = super().race(region, earlier, later, kinds)
        violation.rule = CROSS_CORE
        return violation

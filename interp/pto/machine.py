"""An Ascend chip: vector cores that share global memory, and meet at `pto.syncall`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...dialects.pto.kernel import GetBlockIdxOp, LaunchOp, has_host
from ..events import Counter, Events, Launch, Site, Thread, Violation
from ..executor import HOST_ROLE, Semantics
from ..machine import HostThread
from ..memory import Array, Region
from .core import IN_KERNEL, Core, Meeting
from .device import Device
from .entry import Frame
from .pointers import POINTERS
from .sync import NEVER_SET, SYNC, hazard
from .transfers import TRANSFERS
from .vector import VECTOR

LAUNCHES = Semantics()


@LAUNCHES.of(LaunchOp, on=[HOST_ROLE])
def launch(host: HostThread, op: LaunchOp, *arguments: Any) -> Events:
    machine = host.machine
    assert isinstance(machine, PTOMachine)
    meeting = Meeting(op.blocks.value.data)
    cores = [Core(machine, number, meeting) for number in range(meeting.cores)]
    for core in cores:
        machine.executor.start(core, op.kernel.string_value(), arguments)
    threads = [thread for core in cores for thread in (core, *core.pipes.values())]
    yield Launch(threads, machine.costs.launch)


@LAUNCHES.of(GetBlockIdxOp, on=IN_KERNEL)
def get_block_idx(core: Core, op: GetBlockIdxOp) -> int:
    return core.number


class PTOMachine(Device):
    """`a2a3` and `a5`."""

    semantics = Semantics(LAUNCHES, SYNC, TRANSFERS, VECTOR, POINTERS)

    def frame_for(self, numbers: Sequence[int]) -> Frame:
        return Frame(self, numbers)

    def _host(self, thread: Thread, inputs: Sequence[Array] | None) -> Events:
        if has_host(self.module):
            return (yield from super()._host(thread, inputs))
        return (yield from (self.frame or self.frame_for(())).call(self, inputs))

    def race(self, region: Region, earlier: Site, later: Site, kinds: str) -> Violation:
        return hazard(region, earlier, later, kinds)

    def deadlock(self, site: Site, counter: Counter, message: str) -> Violation:
        if counter.binary:
            return Violation(NEVER_SET, message, counter.name, site=site)
        return super().deadlock(site, counter, message)

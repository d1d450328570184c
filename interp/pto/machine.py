"""An Ascend chip: vector cores that share global memory, and meet only between launches."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.pto import costs
from ...dialects.pto.kernel import GetBlockIdxOp, LaunchOp, has_host
from ...dialects.pto.manual import PROFILES
from ..events import Counter, Engine, Events, Launch, Site, Thread, Violation
from ..executor import HOST_ROLE, Semantics
from ..machine import HostThread, Machine
from ..memory import Array, Region
from .core import IN_KERNEL, Core
from .entry import Frame
from .pointers import POINTERS
from .sync import NEVER_SET, SYNC, hazard
from .transfers import TRANSFERS
from .vector import VECTOR

T = TypeVar("T")

_MOST_REMEMBERED = 1 << 16
LAUNCHES = Semantics()


@LAUNCHES.of(LaunchOp, on=[HOST_ROLE])
def launch(host: HostThread, op: LaunchOp, *arguments: Any) -> Events:
    machine = host.machine
    assert isinstance(machine, PTOMachine)
    cores = [Core(machine, number) for number in range(op.blocks.value.data)]
    for core in cores:
        machine.executor.start(core, op.kernel.string_value(), arguments)
    threads = [thread for core in cores for thread in (core, *core.pipes.values())]
    yield Launch(threads, costs.LAUNCH)


@LAUNCHES.of(GetBlockIdxOp, on=IN_KERNEL)
def get_block_idx(core: Core, op: GetBlockIdxOp) -> int:
    return core.number


class PTOMachine(Machine):
    """`a2a3` and `a5`. The seed settles how they treat signed zeros, and NaN in a maximum."""

    semantics = Semantics(LAUNCHES, SYNC, TRANSFERS, VECTOR, POINTERS)

    def __init__(
        self,
        module: ModuleOp,
        target: str,
        rng: np.random.Generator | None = None,
        options: Collection[str] = (),
    ) -> None:
        super().__init__(module, target, rng, options)
        self.chip = PROFILES[target]
        self.frame: Frame | None = None
        """The call to make, if the entry function is itself a kernel."""
        self.memory_bus = Engine("global memory")
        self.covered = {"UB": "unified buffer: every hazard between and within pipes is ordered"}
        self.zeros_tie, spreads_nan = (bool(bit) for bit in self.rng.integers(2, size=2))
        self.maximum: np.ufunc = np.maximum if spreads_nan else np.fmax
        self.minimum: np.ufunc = np.minimum if spreads_nan else np.fmin
        self._known: dict[Hashable, Any] = {}

    @property
    def clock_mhz(self) -> float:
        return costs.CYCLES_PER_MICROSECOND

    @property
    def bytes_per_cycle(self) -> float:
        return costs.MEMORY_BYTES_PER_CYCLE

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember a check or a decoding, which every core and most iterations repeat."""
        try:
            return self._known[key]
        except KeyError:
            if len(self._known) > _MOST_REMEMBERED:
                self._known.clear()
        result = self._known[key] = compute()
        return result

    def frame_for(self, numbers: Sequence[int]) -> Frame:
        return Frame(self, numbers)

    def _host(self, thread: Thread, inputs: Sequence[Array] | None) -> Events:
        if has_host(self.module):
            return (yield from super()._host(thread, inputs))
        return (yield from (self.frame or self.frame_for(())).call(self, inputs))

    def subjects(self) -> Iterable[tuple[str, str]]:
        return self.covered.items()

    def race(self, region: Region, earlier: Site, later: Site, kinds: str) -> Violation:
        return hazard(region, earlier, later, kinds)

    def deadlock(self, site: Site, counter: Counter, message: str) -> Violation:
        if counter.binary:
            return Violation(NEVER_SET, message, counter.name, site=site)
        return super().deadlock(site, counter, message)

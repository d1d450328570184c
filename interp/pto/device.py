"""What the cores of an Ascend chip share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.pto import costs
from ...dialects.pto.manual import PROFILES
from ..events import Engine, Events
from ..machine import Machine
from ..memory import Array


class EntryCall(Protocol):
    def call(self, machine: Device, arrays: Sequence[Array] | None) -> Events: ...


class Device(Machine):
    """The chip's state. The seed settles how it treats signed zeros, and NaN in a maximum."""

    def __init__(
        self,
        module: ModuleOp,
        target: str,
        rng: np.random.Generator | None = None,
        options: Collection[str] = (),
    ) -> None:
        super().__init__(module, target, rng, options)
        self.chip = PROFILES[target]
        self.costs = costs.of(self.chip)
        self.frame: EntryCall | None = None
        """The call to make, if the entry function is itself a kernel."""
        self.memory_bus = Engine("global memory")
        self.covered = {"UB": "unified buffer: every hazard between and within pipes is ordered"}
        self.zeros_tie, spreads_nan = (bool(bit) for bit in self.rng.integers(2, size=2))
        self.maximum: np.ufunc = np.maximum if spreads_nan else np.fmax
        self.minimum: np.ufunc = np.minimum if spreads_nan else np.fmin

    @property
    def clock_mhz(self) -> float:
        return self.costs.clock_mhz

    @property
    def bytes_per_cycle(self) -> float:
        return self.costs.memory_bytes_per_cycle

    @property
    def audits_by_events(self) -> bool:
        return True

    def subjects(self) -> Iterable[tuple[str, str]]:
        return self.covered.items()

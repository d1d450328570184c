"""Estimates, from a dry run of the code that builds a kernel.

The dry builders add no ops. They follow core 0, whose part is the longest, and add up the cycles of
each phase. The body of a loop is followed once, for its first index, and counts for every trip.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any, cast

from xdsl.ir import SSAValue

from .....dialects import ttkernel as tt
from .....dialects.sfpu import Routine
from .....dialects.ttkernel import Setting, costs
from ....builder import Scalar
from ...builder.kernel import Buffer, Compute, KernelBuilder, Mover

_ADDRESS_OPS = 8
"""The scalar ops around one transfer, which a dry run does not see: a typical figure."""
_INIT_CYCLES = 20
"""What the inits before a copy or a transpose add, on average."""


def _known(value: object) -> int:
    assert isinstance(value, int), "a dry run has no values that are known only at run time"
    return value


class _Dry(KernelBuilder):
    def __init__(self, chip: tt.Chip) -> None:
        self.chip, self.fabric = chip, costs.fabric(chip)
        self.phases = defaultdict[str, float](float)
        self._phase, self._weight, self._taken = "", 1.0, False

    @property
    def cycles(self) -> float:
        return sum(self.phases.values())

    def spend(self, cycles: float) -> None:
        self.phases[self._phase] += self._weight * cycles

    def phase(self, name: str) -> None:
        self._phase = name

    def comment(self, text: str) -> None:
        pass

    def cast(self, scalar: Any, type: object) -> Any:
        return scalar

    def core(self) -> Scalar:
        return 0

    @contextmanager
    def _repeated(self, times: float) -> Generator[None]:
        outer = self._weight, self._phase
        self._weight *= times
        yield
        self._weight, self._phase = outer

    @contextmanager
    def loop(
        self, start: Scalar, stop: Scalar, step: Scalar = 1, *, name: str = "i"
    ) -> Generator[Scalar]:
        with self._repeated(len(range(_known(start), _known(stop), _known(step)))):
            yield start

    @contextmanager
    def when(self, condition: Scalar) -> Generator[None]:
        with self._repeated(bool(condition)):
            yield
        self._taken = bool(condition)

    @contextmanager
    def otherwise(self) -> Generator[None]:
        with self.when(not self._taken):
            yield


class DryCompute(_Dry, Compute):
    """With one section of DST, the math thread waits for each unpack and for each pack."""

    def __init__(self, chip: tt.Chip) -> None:
        super().__init__(chip)
        self._routines = set[Routine]()

    @property
    def code_bytes(self) -> int:
        return sum(routine.code_bytes for routine in self._routines)

    def _call(self, name: str, *threads: tt.Thread, buffer: Buffer | None = None) -> None:
        size, direct = (buffer.page_bytes, buffer.format in self._DIRECT) if buffer else (0, False)
        self.spend(
            max(
                costs.call(self.chip, name, x, size * (x != tt.Thread.MATH), direct=direct).cycles
                for x in threads
            )
        )

    def emit(self, call: type[tt.CallOp], *operands: object, **settings: Setting) -> tt.CallOp:
        if not issubclass(call, tt.CreditOp):
            self._call(call.name.removeprefix("ttkernel."), tt.Thread.MATH, tt.Thread.PACK)
        return cast(Any, None)

    def copy(self, source: Buffer, page: Scalar, tile: Scalar) -> None:
        self._call("copy_tile", tt.Thread.UNPACK, tt.Thread.MATH, buffer=source)

    def transpose(self, source: Buffer, page: Scalar, tile: Scalar) -> None:
        self._call("transpose_tile", tt.Thread.UNPACK, tt.Thread.MATH, buffer=source)

    def transpose_dest(self, tile: Scalar) -> None:
        self._call("transpose_dest", tt.Thread.MATH)
        self.spend(_INIT_CYCLES)

    def pack(self, tile: Scalar, target: Buffer, page: Scalar = 0) -> None:
        self._call("pack_tile", tt.Thread.PACK, buffer=target)
        self.spend(_INIT_CYCLES)

    def run(self, routine: Routine, *arguments: Scalar, tile: Scalar = 0) -> None:
        self._routines.add(routine)
        self.spend(routine.cost(self.chip).cycles)


class DryMover(_Dry, Mover):
    """Waits for other threads are free. `dram_bytes` is what it moves to or from tensors.

    In a dry run, a tensor is only the size of its tiles in bytes.
    """

    def __init__(self, chip: tt.Chip) -> None:
        super().__init__(chip)
        self.dram_bytes = 0.0
        self._in_flight, self._latency = 0, 0

    def emit(self, call: type[tt.CallOp], *operands: object, **settings: Setting) -> tt.CallOp:
        if call in (tt.NocAsyncReadBarrierOp, tt.NocAsyncWriteBarrierOp):
            self.spend(self._latency + self._in_flight / self.fabric.link_bytes_per_cycle)
            self._in_flight, self._latency = 0, 0
        elif call is tt.NocAsyncAtomicBarrierOp:
            self.spend(costs.NOC_ISSUE_CYCLES + self.fabric.core_latency)
        elif call in (tt.LoadFromL1Op, tt.StoreToL1Op):
            self.spend(costs.SCALAR_ACCESS_CYCLES)
        elif issubclass(call, tt.CreditOp):
            self.spend(costs.CREDIT_CYCLES)
        return cast(Any, None)

    def read_tile(self, tensor: SSAValue, page: Scalar, address: Scalar) -> None:
        self._transfer(cast(int, tensor), True)

    def write_tile(self, address: Scalar, tensor: SSAValue, page: Scalar) -> None:
        self._transfer(cast(int, tensor), True)

    def ask(self, call: type[tt.CallOp], *operands: object) -> Any:
        self.emit(call)
        return 0

    def in_tile(self, tensor: SSAValue, page: Scalar, offset: Scalar) -> SSAValue:
        return cast(Any, True)

    def on_core(self, core: Scalar, address: Scalar) -> SSAValue:
        return cast(Any, False)

    def _transfer(self, size: int, in_dram: object) -> None:
        issue = costs.NOC_ISSUE_CYCLES + _ADDRESS_OPS
        self.spend(max(issue, size / self.fabric.link_bytes_per_cycle))
        self._in_flight = min(size, issue * self.fabric.link_bytes_per_cycle)
        self._latency = self.fabric.dram_latency if in_dram else self.fabric.core_latency
        self.dram_bytes += self._weight * max(size, self.chip.dram_read_alignment) * bool(in_dram)

    def read(self, source: SSAValue, address: Scalar, size: Scalar) -> None:
        self._transfer(_known(size), source)

    def write(self, address: Scalar, destination: SSAValue, size: Scalar) -> None:
        self._transfer(_known(size), destination)

    def load(self, address: Scalar, offset: Scalar, *, bits: int = 32) -> Any:
        return self.ask(tt.LoadFromL1Op)

    def store(self, value: Scalar, address: Scalar, offset: Scalar, *, bits: int = 32) -> None:
        self.emit(tt.StoreToL1Op)

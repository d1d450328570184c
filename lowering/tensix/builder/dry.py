"""Builders for a dry run of the code that builds a kernel, from which the planner gets its cycles.

They add no ops. They follow core 0, whose part is the longest, and add up the cycles of each phase.
The body of a `loop` is followed once, for its first index, and counts for every trip.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from xdsl.dialects.builtin import MemRefType, bf16, f32, i16, i32
from xdsl.ir import Attribute, Block, SSAValue

from ....dialects import sfpu
from ....dialects import ttkernel as tt
from ....dialects.ttkernel import Setting, Thread, costs
from ....dialects.ttkernel.chips import TILE
from ...builder import Scalar
from .kernel import Buffer, Compute, KernelBuilder, Mover, Parameter, Routine
from .tiles import Table

_ADDRESS_OPS = 8
"""The scalar ops around one transfer, which a dry run does not see: a typical figure."""
_INIT_CYCLES = 20
"""What the inits before a copy or a transpose add, on average."""
_ELEMENT_BYTES: dict[Attribute, int] = {bf16: 2, i16: 2, f32: 4, i32: 4}


@cache
def stand_in(element: Attribute, width: int = TILE) -> SSAValue:
    """A tensor for a dry run, which looks only at its type."""
    return Block(arg_types=[MemRefType(element, (TILE, width))]).args[0]


def _tile_bytes(tensor: SSAValue) -> int:
    return TILE * TILE * _ELEMENT_BYTES[cast("MemRefType[Attribute]", tensor.type).element_type]


def _known(value: object) -> int:
    assert isinstance(value, int), "a dry run has no values that are known only at run time"
    return value


class _Dry(KernelBuilder):
    def __init__(self, chip: tt.Chip, parameters: Mapping[str, int] | None = None) -> None:
        self.chip, self.fabric, self._parameters = chip, costs.fabric(chip), parameters or {}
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

    def describe(self, text: str) -> Any:
        pass

    def cast(self, scalar: Any, type: object) -> Any:
        return scalar

    def __getitem__(self, parameter: Parameter) -> Any:
        return self._parameters[parameter.name]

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

    def turns(self, start: Scalar, stop: Scalar, *, name: str) -> Iterator[Scalar]:
        """Follows the first turn. The second and the last one stand for all the others."""
        indices = range(_known(start), _known(stop))
        yield from indices[:1]
        ends = sorted({*indices[1:2], *indices[1:][-1:]})
        for index in ends:
            with self._repeated((len(indices) - 1) / len(ends)):
                yield index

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
    """Follows the math thread, which waits for each unpack.

    With the whole of DST, it also waits for each pack. With half of DST, it waits only for the
    packs whose tiles it needs.
    """

    def __init__(
        self, chip: tt.Chip, parameters: Mapping[str, int] | None = None, whole_dst: bool = True
    ) -> None:
        super().__init__(chip, parameters)
        self.tables = set[Table]()
        self._whole_dst, self._routines = whole_dst, set[sfpu.Routine]()
        self._last_init = ""
        self._packs_ahead, self._targets = 0.0, set[Buffer]()
        """The cycles that the pack thread still has to work, and the buffers that it fills."""

    @property
    def code_bytes(self) -> int:
        return sum(routine.code_bytes for routine in self._routines)

    def _call(self, name: str, *threads: Thread, buffer: Buffer | None = None) -> int:
        size, direct = (buffer.page_bytes, buffer.format in self._DIRECT) if buffer else (0, False)
        return _call_cycles(self.chip, name, threads, size, direct)

    def spend(self, cycles: float) -> None:
        super().spend(cycles)
        if self._weight and self._packs_ahead:
            self._packs_ahead = max(self._packs_ahead - cycles, 0)

    def emit(self, call: type[tt.CallOp], *operands: object, **settings: Setting) -> tt.CallOp:
        if not issubclass(call, tt.CreditOp):
            self.spend(self._call(call.name.removeprefix("ttkernel."), Thread.MATH, Thread.PACK))
        return cast(Any, None)

    def ask(self, call: type[tt.CallOp], *operands: object) -> Any:
        self.spend(costs.SCALAR_ACCESS_CYCLES)
        return 0

    def wait_front(self, buffer: Buffer, pages: Scalar) -> None:
        if buffer in self._targets:
            self.spend(self._packs_ahead)

    def copy(self, source: Buffer, page: Scalar, tile: Scalar) -> None:
        self.spend(self._call("copy_tile", Thread.UNPACK, Thread.MATH, buffer=source))

    def transpose(self, source: Buffer, page: Scalar, tile: Scalar) -> None:
        if isinstance(source, Table):
            self.tables.add(source)
        self.spend(self._call("transpose_tile", Thread.UNPACK, Thread.MATH, buffer=source))

    def transpose_dest(self, tile: Scalar) -> None:
        self.spend(self._call("transpose_dest", Thread.MATH) + _INIT_CYCLES)

    def pack(self, tile: Scalar, target: Buffer, page: Scalar = 0) -> None:
        cycles = self._call("pack_tile", Thread.PACK, buffer=target) + _INIT_CYCLES
        if self._whole_dst:
            self.spend(cycles)
        elif self._weight:
            self._targets = {target, *(self._targets if self._packs_ahead else ())}
            self._packs_ahead += cycles

    def run(self, routine: sfpu.Routine, *arguments: Scalar, tile: Scalar = 0) -> None:
        self._routines.add(routine)
        self.spend(routine.cost(self.chip).cycles)

    def outline(self, routine: Routine, *arguments: Scalar | Buffer) -> None:
        self._last_init = ""
        routine.body(self, *arguments)

    def _stock_call(self, cost: costs.Cost, init: str, init_cycles: int) -> None:
        """The init is needed only after a call that has another one."""
        if self._weight:
            self.spend(cost.cycles + init_cycles * (init != self._last_init))
            self._last_init = init

    def elementwise(self, call: type[tt.SfpuOp], *operands: Scalar, **settings: Setting) -> None:
        cost = costs.elementwise(name := call.CALL.name, str(settings.get("data_format", "")))
        self._stock_call(cost, call.CALL.init, costs.elementwise_init(name).cycles)

    def _topk_call(self, cost: costs.Cost) -> None:
        self._stock_call(cost, "topk_tile_init", self._call("topk_tile_init", Thread.MATH))

    def network(self, call: type[tt.NetworkOp], *operands: Scalar, **mode: Setting) -> None:
        modes = {"fused": bool(mode.get("fused")), "stable": bool(mode.get("stable_sort"))}
        first, second, *rest = map(_known, operands)
        if call is tt.TopkLocalSortOp:
            self._topk_call(costs.topk_local_sort(first, second, **modes))
        elif call is tt.TopkMergeOp:
            self._topk_call(costs.topk_merge(first, second, **modes))
        else:
            self._topk_call(costs.topk_rebuild(first, second, rest[0], rest[2], **modes))

    def fuse(self) -> None:
        self._topk_call(costs.TOPK_FUSE)

    def move_to_pack_half(self, tile: Scalar) -> None:
        self.spend(costs.TOPK_MOVE_TO_PACK_HALF.cycles)


@cache
def _call_cycles(
    chip: tt.Chip, name: str, threads: tuple[Thread, ...], size: int, direct: bool
) -> int:
    moved = {thread: 0 if thread == Thread.MATH else size for thread in threads}
    return max(costs.call(chip, name, x, moved[x], direct=direct).cycles for x in threads)


class DryMover(_Dry, Mover):
    """Waits for other threads are free. `dram_bytes` is what it moves to or from tensors."""

    def __init__(self, chip: tt.Chip, parameters: Mapping[str, int] | None = None) -> None:
        super().__init__(chip, parameters)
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
        self._transfer(_tile_bytes(tensor), True)

    def write_tile(self, address: Scalar, tensor: SSAValue, page: Scalar) -> None:
        self._transfer(_tile_bytes(tensor), True)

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

    def load(self, address: Scalar, offset: Scalar, *, bits: int) -> Any:
        return self.ask(tt.LoadFromL1Op)

    def store(self, word: Scalar, address: Scalar, offset: Scalar, *, bits: int) -> None:
        self.emit(tt.StoreToL1Op)

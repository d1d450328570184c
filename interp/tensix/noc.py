"""Addresses, transfers and semaphores on the NoC.

A write has two moments: it leaves L1 by the next flush, and lands by the next barrier. An increment
may land at once, and so overtakes every write that no barrier has ended.
"""

from typing import NamedTuple

from ...dialects import ttkernel as tt
from ...dialects.ttkernel import costs
from ...dialects.ttkernel.chips import L1_ALIGNMENT
from ..events import Drain, Events, Signal, Unknowable, Violation, Wait, Work
from ..executor import Semantics
from ..memory import Buffer, Fault, Memory, Region
from . import rules, tensors
from .buffers import Port
from .core import CHECKER, COMPUTERS, MOVERS, Core, KernelThread, Mover, Transfers

NOC = Semantics()

_WORD = (1 << 32) - 1


class InTensor(NamedTuple):
    """Without data, a page or an address that depends on data is the range of its values."""

    tensor: Buffer
    page: int | range
    address: int | range


class OnCore(NamedTuple):
    core: Core
    address: int


class OnRectangle(NamedTuple):
    cores: list[Core]
    address: int


NocAddress = InTensor | OnCore | OnRectangle


@NOC.of(tt.GetAbsoluteLogicalXOp, tt.GetAbsoluteLogicalYOp, on=(*MOVERS, *COMPUTERS, CHECKER))
def coordinate(thread: KernelThread, op: tt.CallOp) -> int:
    return thread.home.x if isinstance(op, tt.GetAbsoluteLogicalXOp) else thread.home.y


@NOC.of(tt.GetWritePtrOp, tt.GetReadPtrOp, on=MOVERS)
def pointer(thread: Mover, op: tt.CallOp, port: Port) -> int:
    page = port.write_page if isinstance(op, tt.GetWritePtrOp) else port.read_page
    return port.layout.address + page * port.layout.page_bytes


@NOC.of(tt.GetSemaphoreOp, on=MOVERS)
def get_semaphore(thread: Mover, op: tt.CallOp, address: int) -> int:
    return address


@NOC.of(tt.GetNocAddrOp, on=MOVERS)
def get_noc_addr(thread: Mover, op: tt.CallOp, x: int, y: int, address: int) -> OnCore:
    return OnCore(thread.grid.core_at(x, y), address)


@NOC.of(tt.GetNocMulticastAddrOp, on=MOVERS)
def get_noc_multicast_addr(
    thread: Mover, op: tt.CallOp, left: int, top: int, right: int, bottom: int, address: int
) -> OnRectangle:
    if left > right or top > bottom:
        raise Fault(f"needs its upper left corner first, not ({left}, {top})")
    rows, columns = range(top, bottom + 1), range(left, right + 1)
    return OnRectangle([thread.grid.core_at(x, y) for y in rows for x in columns], address)


@NOC.of(tt.TensorAccessorGetNocAddrOp, on=MOVERS, ranges=True)
def in_tensor(
    thread: Mover, op: tt.CallOp, tensor: Buffer, page: int | range, offset: int | range
) -> InTensor:
    return InTensor(tensor, page, offset)


def _far_end(far: NocAddress, address: int, size: int, alignment: int) -> Region:
    if isinstance(far, OnRectangle):
        raise Fault("cannot take a multicast address")
    if size <= 0:
        raise Fault(f"cannot move {size} bytes")
    if isinstance(far.address, int) and (far.address - address) % alignment:
        raise Fault(
            f"needs addresses that are equal modulo {alignment}, "
            f"not {far.address:#x} on the NoC and {address:#x} in L1"
        )
    if isinstance(far, InTensor):
        return tensors.in_tiles(far.tensor, far.page, far.address, size)
    return far.core.locate(far.address, size)[1]


def _dram_cycles(thread: Mover, size: int) -> float:
    grid = thread.grid
    return max(size, grid.chip.dram_read_alignment) / grid.fabric.dram_bytes_per_cycle


@NOC.of(tt.NocAsyncReadOp, on=MOVERS)
def read(thread: Mover, op: tt.CallOp, far: NocAddress, address: int, size: int) -> Events:
    grid, fabric = thread.grid, thread.grid.fabric
    alignment = grid.chip.dram_read_alignment if isinstance(far, InTensor) else L1_ALIGNMENT
    source = _far_end(far, address, size, alignment)
    index, target = thread.home.locate(address, size)
    if broken := thread.ports[index].access(target, writes=True):
        yield broken
    thread.reads.pending.append((target, thread.site))
    on_link = size / fabric.link_bytes_per_cycle
    if isinstance(far, OnCore):
        sender, latency = (far.core.outbound[thread.noc], on_link), fabric.core_latency
    else:
        sender, latency = (grid.dram, _dram_cycles(thread, size)), fabric.dram_latency
    yield Work(
        reads=(source,),
        writes=(target,),
        apply=lambda: target.copy_from(source),
        cycles=costs.NOC_ISSUE_CYCLES,
        uses=(sender, (thread.home.inbound[thread.noc], on_link)),
        latency=latency,
        queue=thread.reads.queue,
        copies=source if source.size == size else None,
    )


@NOC.of(tt.NocAsyncWriteOp, on=MOVERS)
def write(thread: Mover, op: tt.CallOp, address: int, far: NocAddress, size: int) -> Events:
    grid, fabric, site = thread.grid, thread.grid.fabric, thread.site
    target = _far_end(far, address, size, L1_ALIGNMENT)
    if target.size != size:
        raise Unknowable("writes to an address that depends on data")
    index, source = thread.home.locate(address, size)
    if broken := thread.ports[index].access(source, writes=False):
        yield broken
    on_link = size / fabric.link_bytes_per_cycle
    if isinstance(far, OnCore):
        receiver, latency = (far.core.inbound[thread.noc], on_link), fabric.core_latency
        if broken := far.core.buffers[far.core.locate(far.address, size)[0]].sent(target, site):
            yield broken
    else:
        receiver, latency = (grid.dram, _dram_cycles(thread, size)), fabric.dram_latency
    thread.departures.pending.append((source, site))
    thread.writes.pending.append((source, site))
    packet = Memory("a packet", size).whole()
    yield Work(
        reads=(source,),
        apply=lambda: packet.copy_from(source),
        cycles=costs.NOC_ISSUE_CYCLES,
        uses=((thread.home.outbound[thread.noc], on_link),),
        queue=thread.departures.queue,
        copies=source,
    )
    yield Work(
        writes=(target,),
        apply=lambda: target.copy_from(packet),
        uses=(receiver,),
        latency=latency,
        queue=thread.writes.queue,
        copies=source,
    )


@NOC.of(tt.NocAsyncReadPageOp, on=MOVERS)
def read_page(thread: Mover, op: tt.CallOp, page: int, tensor: Buffer, address: int) -> Events:
    yield from read(thread, op, InTensor(tensor, page, 0), address, tensors.tile_bytes(tensor))


@NOC.of(tt.NocAsyncWritePageOp, on=MOVERS)
def write_page(thread: Mover, op: tt.CallOp, page: int, tensor: Buffer, address: int) -> Events:
    yield from write(thread, op, address, InTensor(tensor, page, 0), tensors.tile_bytes(tensor))


def _end(*kinds: Transfers) -> Events:
    for transfers in kinds:
        if transfers.pending:
            transfers.pending.clear()
            yield Drain(transfers.queue)


@NOC.of(tt.NocAsyncReadBarrierOp, on=MOVERS)
def read_barrier(thread: Mover, op: tt.CallOp) -> Events:
    yield from _end(thread.reads)


@NOC.of(tt.NocAsyncWritesFlushedOp, on=MOVERS)
def writes_flushed(thread: Mover, op: tt.CallOp) -> Events:
    yield from _end(thread.departures)


@NOC.of(tt.NocAsyncWriteBarrierOp, on=MOVERS)
def write_barrier(thread: Mover, op: tt.CallOp) -> Events:
    yield from _end(thread.departures, thread.writes, thread.multicasts)


@NOC.of(tt.NocAsyncAtomicBarrierOp, on=MOVERS)
def atomic_barrier(thread: Mover, op: tt.CallOp) -> Events:
    yield from _end(thread.atomics)


@NOC.of(tt.NocSemaphoreSetOp, on=MOVERS)
def semaphore_set(thread: Mover, op: tt.CallOp, address: int, value: int) -> Events:
    semaphore = thread.home.semaphore(address)
    for source, site in thread.departures.pending:
        if source is semaphore and semaphore.value != value & _WORD:
            message = f"changes {semaphore.name}, which {site} may not have read yet"
            yield Violation(rules.MULTICAST_SOURCE, message, semaphore.name, site)
    yield Work(cycles=costs.SCALAR_ACCESS_CYCLES)
    yield Signal(semaphore, value & _WORD, assign=True)


@NOC.of(tt.NocSemaphoreWaitOp, tt.NocSemaphoreWaitMinOp, on=MOVERS)
def semaphore_wait(thread: Mover, op: tt.CallOp, address: int, value: int) -> Events:
    exact = isinstance(op, tt.NocSemaphoreWaitOp)
    yield Wait(thread.home.semaphore(address), value & _WORD, exact)
    yield Work(cycles=costs.CREDIT_CYCLES)


def _send(thread: Mover, transfers: Transfers, signals: list[Signal]) -> Events:
    """Signals arrive after half a round trip, and their barrier ends after a whole one."""
    round_trip = thread.grid.fabric.core_latency
    yield Work(cycles=costs.NOC_ISSUE_CYCLES, latency=round_trip, queue=transfers.queue)
    for signal in signals:
        transfers.pending.append((signal.counter, thread.site))
        signal.latency, signal.queue = round_trip / 2, transfers.queue
        yield signal


@NOC.of(tt.NocSemaphoreIncOp, on=MOVERS)
def semaphore_inc(thread: Mover, op: tt.CallOp, far: NocAddress, amount: int) -> Events:
    if not isinstance(far, OnCore):
        raise Fault("needs the address of a semaphore on one core")
    yield from _send(thread, thread.atomics, [Signal(far.core.semaphore(far.address), amount)])


@NOC.of(tt.NocSemaphoreSetMulticastOp, on=MOVERS)
def set_multicast(
    thread: Mover, op: tt.CallOp, address: int, far: NocAddress, count: int
) -> Events:
    if not isinstance(far, OnRectangle):
        raise Fault("needs a multicast address")
    source = thread.home.semaphore(address)
    targets = [core.semaphore(far.address) for core in far.cores if core is not thread.home]
    if count != len(targets):
        message = f"expects {count} acknowledgements, and reaches {len(targets)} cores"
        yield Violation(rules.MULTICAST_COUNT, message, source.name)
    thread.departures.pending.append((source, thread.site))
    signals = [Signal(target, source.value, assign=True) for target in targets]
    yield from _send(thread, thread.multicasts, signals)

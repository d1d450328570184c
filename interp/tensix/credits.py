"""The four calls that pass the pages of a circular buffer between two threads."""

from ...dialects import ttkernel as tt
from ...dialects.ttkernel import costs
from ..events import Events, Signal, Site, Violation, Wait, Work
from ..executor import Semantics
from ..memory import Fault, Region
from . import rules
from .buffers import Port
from .core import MOVERS, PACK, UNPACK, KernelThread, Mover
from .engine import ComputeThread

CREDITS = Semantics()


def _begin(thread: KernelThread, op: tt.CreditOp, port: Port, count: int) -> Events:
    if count < 0:
        raise Fault(f"cannot take {count} pages")
    if not port.buffer.has_credits and (stray := port.buffer.first_credit()):
        yield stray
    if count > port.layout.pages:
        message = f"needs {count} pages of {port.buffer.name}, which has {port.layout.pages}"
        yield port.buffer.broken(rules.CAPACITY, message)
    if isinstance(thread, ComputeThread):
        yield thread.call(op)
    else:
        yield Work(cycles=costs.CREDIT_CYCLES)


def _second_owner(thread: KernelThread, port: Port, owner: Site, side: str) -> Violation | None:
    if owner.thread is thread:
        return None
    message = f"is a second {side} of {port.buffer.name}, beside {owner}"
    return port.buffer.broken(rules.TWO_OWNERS, message, owner)


def _pages(port: Port, first: int, count: int) -> Region:
    size = port.layout.page_bytes
    return Region(port.buffer, first * size, min(count, port.layout.pages - first) * size)


@CREDITS.of(tt.CBReserveBackOp, on=(*MOVERS, PACK))
def reserve_back(thread: KernelThread, op: tt.CreditOp, port: Port, count: int) -> Events:
    yield from _begin(thread, op, port, count)
    port.last_reserve = thread.site
    port.claimed += count
    port.reserved = max(port.reserved, port.pushed + count)
    yield Wait(port.buffer.acked, port.pushed + count - port.layout.pages)


@CREDITS.of(tt.CBPushBackOp, on=(*MOVERS, PACK))
def push_back(thread: KernelThread, op: tt.CreditOp, port: Port, count: int) -> Events:
    yield from _begin(thread, op, port, count)
    buffer = port.buffer
    buffer.producer = buffer.producer or thread.site
    if broken := _second_owner(thread, port, buffer.producer, "producer"):
        yield broken
    if not port.may_fill(count):
        reserved = max(port.reserved - port.pushed, 0)
        message = f"pushes {count} pages to {buffer.name}, with {reserved} reserved"
        yield buffer.broken(rules.OVERDRAWN, message, port.last_reserve)
    if broken := port.straddles(port.write_page, count):
        yield broken
    if isinstance(thread, Mover) and (
        late := thread.reads.touching(_pages(port, port.write_page, count))
    ):
        message = f"pushes pages of {buffer.name} that {late} may still be filling"
        yield buffer.broken(rules.PUSH_BEFORE_DATA, message, late)
    if thread.role == PACK:
        port.push_packed(count)
    port.pushed += count
    port.claimed = port.packed = 0
    yield Signal(buffer.received, count)


# The pack thread follows the waits and pops of its kernel, to know what it may update in place.


@CREDITS.of(tt.CBWaitFrontOp, on=(*MOVERS, UNPACK, PACK))
def wait_front(thread: KernelThread, op: tt.CreditOp, port: Port, count: int) -> Events:
    port.awaited = max(port.awaited, port.popped + count)
    if thread.role != PACK:
        yield from _begin(thread, op, port, count)
        port.last_wait = thread.site
        yield Wait(port.buffer.received, port.popped + count)


@CREDITS.of(tt.CBPopFrontOp, on=(*MOVERS, UNPACK, PACK))
def pop_front(thread: KernelThread, op: tt.CreditOp, port: Port, count: int) -> Events:
    buffer, first, awaited = port.buffer, port.read_page, max(port.awaited - port.popped, 0)
    port.popped += count
    if thread.role == PACK:
        return
    yield from _begin(thread, op, port, count)
    buffer.consumer = buffer.consumer or thread.site
    if broken := _second_owner(thread, port, buffer.consumer, "consumer"):
        yield broken
    if count > awaited:
        message = f"pops {count} pages from {buffer.name}, with {awaited} waited for"
        yield buffer.broken(rules.OVERDRAWN, message, port.last_wait)
    if broken := port.straddles(first, count):
        yield broken
    if isinstance(thread, Mover) and (
        late := thread.departures.touching(_pages(port, first, count))
    ):
        message = f"pops pages of {buffer.name} that {late} may still be reading"
        yield buffer.broken(rules.POP_BEFORE_READ, message, late)
    buffer.freed(first, min(count, buffer.pages))
    yield Signal(buffer.acked, count)

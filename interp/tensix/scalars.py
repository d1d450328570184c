"""A processor's own loads and stores: of L1, of semaphores and of counters."""

from collections.abc import Generator

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i16
from xdsl.ir import Operation, SSAValue

from ...dialects import ttkernel as tt
from ...dialects.scalars import wrap
from ...dialects.ttkernel import costs
from ...dialects.ttkernel.chips import COUNTER_RANGE
from ..events import Drain, Events, Queue, Signal, Unknowable, Violation, Wait, Work
from ..executor import Semantics
from ..memory import Fault, Region
from . import rules
from .buffers import Port
from .core import COMPUTERS, MOVERS, UNPACK, Mover, counter_address
from .engine import ComputeThread

SCALARS = Semantics()

_DTYPES = {2: np.dtype(np.uint16), 4: np.dtype(np.int32)}


@SCALARS.of(tt.GetCBTilesReceivedPtrOp, tt.GetCBTilesAckedPtrOp, on=MOVERS)
def counter_pointer(thread: Mover, op: tt.CallOp, port: Port) -> int:
    return counter_address(thread.ports.index(port), isinstance(op, tt.GetCBTilesAckedPtrOp))


@SCALARS.of(tt.InvalidateL1CacheOp, on=MOVERS)
def invalidate(thread: Mover, op: tt.CallOp) -> Events:
    thread.cache_is_empty = True
    yield Drain(Queue("the cache"))  # a fence, so an audit does not credit it to a skipped branch


def _keeps_16_bits(op: Operation) -> bool:
    if isinstance(op, arith.AndIOp):
        return COUNTER_RANGE - 1 in map(tt.constant_of, op.operands)
    return isinstance(op, arith.TruncIOp) and op.result.type == i16


def _survives_wrap(count: SSAValue) -> bool:
    """Whether a counter's value is used only in differences that are cut to 16 bits."""

    def safe(value: SSAValue, subtracted: bool) -> bool:
        for user in (use.operation for use in value.uses):
            if isinstance(user, arith.SubiOp):
                fine = user.result.type == i16 or safe(user.result, True)
            elif _keeps_16_bits(user):
                fine = subtracted or safe(user.results[0], False)
            elif isinstance(user, arith.IndexCastOp | arith.ExtUIOp | arith.AddiOp):
                fine = safe(user.results[0], subtracted)
            else:
                fine = False
            if not fine:
                return False
        return True

    return safe(count, False)


def _read_shared(thread: Mover, op: tt.CallOp, address: int, cached: bool) -> Events:
    """Reads a word that other threads change. Its value depends on the schedule."""
    if found := thread.home.counter(address):
        buffer, counter = found
        subject, modulus = buffer.name, COUNTER_RANGE
        if not (buffer.unwrapped_read or _survives_wrap(op.results[0])):
            buffer.unwrapped_read = thread.site
    else:
        counter = thread.home.semaphore(address)
        subject, modulus = counter.name, 1 << 32
    if cached:
        if not thread.cache_is_empty:
            message = f"reads {counter.name} through the cache, which may hold an old value"
            yield Violation(rules.CACHED_COUNTER, message, subject)
        thread.cache_is_empty = False
    cycles = costs.SCALAR_ACCESS_CYCLES
    return (yield Work(apply=lambda: wrap(counter.value % modulus, 32), cycles=cycles))


@SCALARS.of(tt.RegReadOp, on=MOVERS)
def reg_read(thread: Mover, op: tt.CallOp, address: int) -> Events:
    return (yield from _read_shared(thread, op, address, cached=False))


def _element(
    thread: Mover, address: int | None, offset: int | None, size: int
) -> Generator[Violation, None, tuple[Port, Region]]:
    """Gives the port and the bytes of an element; for an unknown one, all that the thread holds."""
    if address is None:
        raise Unknowable("has an address that depends on data")
    if address % size:
        raise Fault(f"needs an address that is a multiple of {size}, not {address:#x}")
    index, region = thread.home.locate(address + (offset or 0) * size, size)
    port = thread.ports[index]
    if offset is None:
        end = port.buffer.pages_of(region).stop
        while end < port.layout.pages and (port.holds(end) or not port.buffer.has_credits):
            end += 1
        region = Region(port.buffer, region.offset, end * port.layout.page_bytes - region.offset)
        port.buffer.has_unknown_index = True
        message = f"has an index that depends on data; it is taken to stay in {region.size} bytes"
        yield port.buffer.broken(rules.UNKNOWN_INDEX, f"{message} of {port.buffer.name}")
    return port, region


@SCALARS.of(tt.LoadFromL1Op, on=MOVERS, unknowns=True)
def load(thread: Mover, op: tt.LoadFromL1Op, address: int | None, offset: int | None) -> Events:
    size, home = op.bits.value.data // 8, thread.home
    if address is not None and offset is not None:
        word = address + offset * size
        if word in home.semaphores or home.counter(word):
            return (yield from _read_shared(thread, op, word, cached=True))
    port, region = yield from _element(thread, address, offset, size)
    page = region.offset // port.layout.page_bytes
    if broken := port.access(region, writes=False) or port.buffer.unfilled(page):
        yield broken

    def apply() -> int:
        return region.read(_DTYPES[size]).item()

    cycles = costs.SCALAR_ACCESS_CYCLES
    return (yield Work(reads=(region,), apply=apply, cycles=cycles, peeks=offset is None))


@SCALARS.of(tt.StoreToL1Op, on=MOVERS, unknowns=True)
def store(
    thread: Mover, op: tt.StoreToL1Op, value: int, address: int | None, offset: int | None
) -> Events:
    size = op.bits.value.data // 8
    port, region = yield from _element(thread, address, offset, size)
    if broken := port.access(region, writes=True):
        yield broken

    def apply() -> None:
        region.write(np.array([value]).astype(_DTYPES[size]))

    yield Work(writes=(region,), apply=apply, cycles=costs.SCALAR_ACCESS_CYCLES)


@SCALARS.of(tt.ReadTileValueOp, on=COMPUTERS)
def read_tile_value(
    thread: ComputeThread, op: tt.CallOp, port: Port, index: int, offset: int
) -> Events:
    """Without data, the mail says which bytes were read, so all three threads' loops agree."""
    engine, cycles = thread.engine, costs.SCALAR_ACCESS_CYCLES
    if thread.role != UNPACK:
        thread.letters += 1
        yield Wait(engine.mailed, thread.letters)
        yield Work(cycles=cycles)
        word, thread.last_read = engine.mailboxes[thread.role].popleft()
        return word
    tile, broken = port.tile_to_read(index)
    if not 0 <= 4 * offset < tile.size:
        raise Fault(f"is out of bounds: word {offset} of a page of {port.buffer.name}")
    if broken:
        yield broken
    region = Region(port.buffer, tile.offset + 4 * offset, 4)
    word = yield Work(reads=(region,), apply=lambda: region.read(_DTYPES[4]).item(), cycles=cycles)
    for mailbox in engine.mailboxes.values():
        mailbox.append((word, thread.last_read))
    yield Signal(engine.mailed)
    return word

"""Flags and barriers, and the names of the hazards that they prevent."""

from __future__ import annotations

from ...dialects.pto import costs
from ...dialects.pto.chips import EVENTS
from ...dialects.pto.cores import SyncAllOp, TGetValOp
from ...dialects.pto.sync import BarrierOp, FlagOp, Pipe, SetFlagOp, WaitFlagOp
from ...dialects.pto.types import Tile
from ..events import Drain, Events, Issue, Rule, Signal, Site, Violation, Wait, Work
from ..executor import Semantics
from ..memory import Buffer, Fault, Region
from .core import IN_KERNEL, QUEUED, Core, Flag

PIPE_HAZARD = Rule(
    "pipe-hazard",
    "DATA-RACE",
    "put a set_flag after the first access, and its wait_flag before the second",
)
MISSING_BARRIER = Rule(
    "pipe-barrier-missing", "DATA-RACE", "put a pto.barrier of that pipe between the two ops"
)
ILLEGAL_BARRIER = Rule(
    "pipe-barrier-illegal", "ILLEGAL", "remove the barrier: this vector pipe orders its own ops"
)
CROSS_CORE = Rule(
    "cross-core-race", "DATA-RACE", "put a pto.syncall or the end of a launch between the accesses"
)
NEVER_SET = Rule("flag-unpaired", "DEADLOCK", "set the flag once for each wait, on every path")
TYPICAL_DATA = Rule(
    "typical-data",
    "ASSUMED",
    "run the kernel on your data, which checks the addresses that this value leads to",
    is_error=False,
)

SYNC = Semantics()
SYNC.untimed(TGetValOp)


def hazard(region: Region, earlier: Site, later: Site, kinds: str) -> Violation:
    if earlier.thread.core != later.thread.core:
        rule, missing = CROSS_CORE, "syncall or launch boundary"
    elif earlier.thread is later.thread:
        rule, missing = MISSING_BARRIER, f"{later.thread.role} barrier"
    else:
        rule, missing = PIPE_HAZARD, f"flag from {earlier.thread.role} to {later.thread.role}"
    first, second = kinds.split("-")
    message = f"{second}s {region} with no {missing} after the {first} by {earlier}"
    return Violation(rule, message, region.memory.name, earlier, later)


def _flag(core: Core, op: FlagOp, event: int | None) -> tuple[Pipe, Pipe, Flag]:
    (source, sink), fixed = core.machine.once(op, lambda: (op.pipes, op.fixed_event))
    event = fixed if event is None else event
    if event is None or not 0 <= event < EVENTS:
        raise Fault(f"takes an event from 0 to {EVENTS - 1}, not {event}")
    if (flag := core.flags.get((source, sink, event))) is None:
        flag = core.flags[source, sink, event] = Flag(f"{source} -> {sink} EVENT_ID{event}")
        core.machine.covered[flag.sets.name] = "flag: each set is taken by one wait"
    return source, sink, flag


@SYNC.of(SetFlagOp, on=IN_KERNEL)
def set_flag(core: Core, op: SetFlagOp, event: int | None = None) -> Events:
    source, _, flag = _flag(core, op, event)
    core.fences.set(source, flag)
    if source == Pipe.S:
        yield Signal(flag.sets)
    else:
        yield Issue(core.pipes[source], Drain(core.in_flight[source]))
        yield Issue(core.pipes[source], Signal(flag.sets))


@SYNC.of(WaitFlagOp, on=IN_KERNEL)
def wait_flag(core: Core, op: WaitFlagOp, event: int | None = None) -> Events:
    _, sink, flag = _flag(core, op, event)
    core.fences.wait(sink, flag)
    flag.waits += 1
    wait = Wait(flag.sets, flag.waits)
    yield wait if sink == Pipe.S else Issue(core.pipes[sink], wait)


def _finish_pipes(core: Core) -> Events:
    for each in QUEUED:
        yield Issue(core.pipes[each], Drain(core.in_flight[each]))
        yield Issue(core.pipes[each], Signal(core.idle))
    core.idle_goal += len(QUEUED)
    yield Wait(core.idle, core.idle_goal)


@SYNC.of(SyncAllOp, on=IN_KERNEL)
def syncall(core: Core, op: SyncAllOp, counter: Buffer) -> Events:
    core.fences.barrier(Pipe.ALL)
    yield from _finish_pipes(core)
    arrivals = core.meeting.arrivals(core.meetings)
    core.meetings += 1
    core.machine.covered[arrivals.name] = "barrier: every core reaches it equally often"
    yield Signal(arrivals)
    yield Wait(arrivals, core.meeting.cores)
    yield Work(cycles=core.machine.costs.sync_all)


@SYNC.of(TGetValOp, on=IN_KERNEL)
def tgetval(core: Core, op: TGetValOp, tile: Tile, offset: int) -> Events:
    if not 0 <= offset < tile.rows * tile.cols:
        raise Fault(f"is out of bounds: offset {offset} in a tile of {tile.rows * tile.cols}")
    word = core.span(tile.address + offset * tile.element.size, tile.element.size)
    value = yield Work([word], apply=lambda: int(word.read("i4")[0]), cycles=costs.SCALAR_READ)
    if value is None and op.typical is not None:
        value = op.typical.value.data
        yield Violation(TYPICAL_DATA, "reads data, and only its typical value was followed")
    return value


@SYNC.of(BarrierOp, on=IN_KERNEL)
def barrier(core: Core, op: BarrierOp) -> Events:
    pipe = op.pipe.data
    core.fences.barrier(pipe)
    if pipe == Pipe.ALL:
        yield from _finish_pipes(core)
    elif pipe == Pipe.V and core.machine.chip.orders_vector_ops:
        yield Violation(ILLEGAL_BARRIER, f"of PIPE_V is rejected on {core.machine.chip.name}")
    elif pipe != Pipe.S:
        yield Issue(core.pipes[pipe], Drain(core.in_flight[pipe]))

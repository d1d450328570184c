"""The compute calls that pass DST between threads, and move tiles into and out of it."""

import numpy as np

from ...dialects import ttkernel as tt
from ...dialects.ttkernel.chips import FACE
from ..events import Events, Signal, Violation, Wait, Work
from ..executor import Semantics
from . import formats, rules
from .buffers import Port
from .core import COMPUTERS, MATH, PACK, UNPACK
from .engine import DST, ComputeThread
from .formats import Words

COMPUTE = Semantics()

SFPU = "sfpu"
"""The setting that the last SFPU init made."""
TRANSPOSING = "transposing"
"""Its value once a 32-bit `transpose_init` has taken the replay buffer."""
FOR_ROUTINES = ("routines",)
"""Its value after `sfpu.init`. Routines do not use the replay buffer."""
REPLAY_OWNER = "replay owner"
"""The setting that says whether a transpose or an SFPU call last took that buffer."""
_IN_PLACE = "in place"
_STARTED, _SOURCE_A, _SOURCE_B, _MODE, _TARGET, _MASK = "started", "a", "b", "mode", "out", "mask"
_KEEPS_ZEROS = "zeros"
"""Whether −0 and subnormals pass SrcA as they are: `Zero_Flag_disabled_src` in cmath_common.h."""


def _route(port: Port) -> tuple[tt.DataFormat, bool]:
    return port.layout.format, port.layout.direct


def _reset_zero_flag(thread: ComputeThread) -> None:
    routes = (thread.setting(register).value for register in (_SOURCE_A, _SOURCE_B))
    thread.configure(_KEEPS_ZEROS, (tt.DataFormat.UINT16, False) in routes)


def unready(thread: ComputeThread) -> Violation | None:
    """Why the thread may not touch DST now, if so."""
    return thread.lacks(_STARTED, True, "compute_kernel_hw_startup") or thread.outside_dst()


@COMPUTE.of(tt.ComputeKernelHwStartupOp, on=COMPUTERS)
def startup(thread: ComputeThread, op: tt.CallOp, source: Port, target: Port) -> Events:
    if thread.role == MATH and (thread.settings or thread.holding or thread.visits):
        message = "must come once, before every other compute call"
        yield Violation(rules.MISSING_INIT, message, DST, thread.setting(_STARTED).site)
    thread.configure(_STARTED, True)
    thread.configure(_SOURCE_A, _route(source))
    thread.configure(_SOURCE_B, _route(source))
    thread.configure(_TARGET, target.layout.format)
    _reset_zero_flag(thread)
    yield thread.call(op)


def _hold(thread: ComputeThread, op: tt.CallOp, wait: Wait) -> Events:
    if thread.holding:
        message = f"comes while {thread.holding} still holds DST"
        yield Violation(rules.DST_PROTOCOL, message, DST, thread.holding)
    thread.holding = thread.site
    yield wait
    yield thread.call(op)


@COMPUTE.of(tt.TileRegsAcquireOp, on=(MATH,))
def acquire(thread: ComputeThread, op: tt.CallOp) -> Events:
    engine = thread.engine
    yield from _hold(thread, op, Wait(engine.released, thread.visits + 1 - len(engine.sections)))


@COMPUTE.of(tt.TileRegsWaitOp, on=(PACK,))
def wait(thread: ComputeThread, op: tt.CallOp) -> Events:
    yield from _hold(thread, op, Wait(thread.engine.committed, thread.visits + 1))


def _hand_on(thread: ComputeThread, op: tt.CallOp, first: str) -> Events:
    if not thread.holding:
        yield Violation(rules.DST_PROTOCOL, f"comes without {first}", DST)
    sections = thread.engine.sections
    thread.holding, thread.visits = None, thread.visits + 1
    thread.section = sections[thread.visits % len(sections)]
    yield thread.call(op)


@COMPUTE.of(tt.TileRegsCommitOp, on=(MATH,))
def commit(thread: ComputeThread, op: tt.CallOp) -> Events:
    thread.engine.last_commit = thread.site
    yield from _hand_on(thread, op, "tile_regs_acquire")
    yield Signal(thread.engine.committed)


@COMPUTE.of(tt.TileRegsReleaseOp, on=(PACK,))
def release(thread: ComputeThread, op: tt.CallOp) -> Events:
    thread.section.written.clear()
    yield from _hand_on(thread, op, "tile_regs_wait")
    yield Signal(thread.engine.released)


@COMPUTE.of(tt.ReconfigDataFormatSrcaOp, tt.ReconfigDataFormatSrcbOp, on=(UNPACK, MATH))
def reconfigure_source(thread: ComputeThread, op: tt.CallOp, port: Port) -> Events:
    register = _SOURCE_A if isinstance(op, tt.ReconfigDataFormatSrcaOp) else _SOURCE_B
    thread.configure(register, _route(port))
    _reset_zero_flag(thread)
    yield thread.call(op)


@COMPUTE.of(tt.PackReconfigDataFormatOp, on=(PACK,))
def reconfigure_target(thread: ComputeThread, op: tt.CallOp, port: Port) -> Events:
    thread.configure(_TARGET, port.layout.format)
    yield thread.call(op)


@COMPUTE.of(tt.CopyInitOp, tt.TransposeInitOp, on=(UNPACK, MATH))
def load_init(thread: ComputeThread, op: tt.CallOp, port: Port) -> Events:
    transposes, direct = isinstance(op, tt.TransposeInitOp), port.layout.direct
    thread.configure(_MODE, (transposes, _route(port)))
    if not transposes:
        thread.configure(_KEEPS_ZEROS, True)
    elif direct:
        _take_replay_buffer(thread)
    yield thread.call(op, direct=direct)


def _lacks_source(thread: ComputeThread, register: str, port: Port) -> Violation | None:
    if thread.setting(register).value == _route(port):
        return None
    call = f"reconfig_data_format_src{register} for {port.layout.format}"
    return thread.lacks(register, _route(port), call)


def _unprepared(thread: ComputeThread, port: Port, transposes: bool) -> Violation | None:
    if thread.setting(_MODE).value != (mode := (transposes, _route(port))):
        init = "transpose_init" if transposes else "copy_init"
        return thread.lacks(_MODE, mode, f"{init} for {port.layout.format}")
    if transposes and port.layout.direct and (broken := _replay_overwritten(thread)):
        return broken
    return _lacks_source(thread, _SOURCE_A, port)


def _take_replay_buffer(thread: ComputeThread) -> None:
    thread.configure(REPLAY_OWNER, TRANSPOSING)
    if thread.setting(SFPU).value != FOR_ROUTINES:
        thread.configure(SFPU, TRANSPOSING)


def _replay_overwritten(thread: ComputeThread) -> Violation | None:
    if (last := thread.setting(REPLAY_OWNER)).value == TRANSPOSING:
        return None
    message = f"replays code that may have been overwritten since {last.site}"
    return Violation(rules.REPLAY_OVERWRITTEN, message, DST, last.site)


def load_tile(
    thread: ComputeThread, cost: Work, port: Port, index: int, tile: int, transposes: bool
) -> Events:
    """Either thread's half of bringing a whole tile into DST."""
    layout, wide = port.layout, thread.engine.wide
    if thread.role == UNPACK:
        if layout.direct:
            thread.engine.needs_wide(f"{layout.name}, which is unpacked straight to DST")
        region, broken = port.tile_to_read(index)
        if broken:
            yield broken
        flushes = not wide and not thread.setting(_KEEPS_ZEROS).value

        def read() -> Words:
            page = region.read(np.uint8)
            words = formats.unpack(page, layout.format, wide, layout.direct, transposes)
            return words * (words & formats.EXPONENT != 0) if flushes else words

        yield from thread.unpack(cost, (region,), read)
        return
    if broken := unready(thread):
        yield broken
    section = thread.section
    section.write(tile)
    words = yield from thread.take()

    def write() -> None:
        section.tiles[tile] = words

    yield Work(apply=write, cycles=cost.cycles, instructions=cost.instructions)


@COMPUTE.of(tt.CopyTileOp, tt.TransposeTileOp, on=(UNPACK, MATH))
def copy_tile(thread: ComputeThread, op: tt.CallOp, port: Port, index: int, tile: int) -> Events:
    transposes, layout = isinstance(op, tt.TransposeTileOp), port.layout
    if thread.role == MATH and (broken := _unprepared(thread, port, transposes)):
        yield broken
    moved = layout.format.tile_bytes if thread.role == UNPACK else 0
    cost = thread.call(op, moved, direct=layout.direct)
    yield from load_tile(thread, cost, port, index, tile, transposes)


@COMPUTE.of(tt.TransposeDestInitOp, on=(MATH,))
def transpose_dest_init(thread: ComputeThread, op: tt.CallOp) -> Events:
    thread.configure(_MODE, _IN_PLACE)
    _take_replay_buffer(thread)
    yield thread.call(op)


@COMPUTE.of(tt.TransposeDestOp, on=(UNPACK, MATH))
def transpose_dest(thread: ComputeThread, op: tt.CallOp, tile: int) -> Events:
    cost, section = thread.call(op), thread.section
    if thread.role == UNPACK:
        yield from thread.unpack(cost, (), lambda: None)
        return
    thread.engine.needs_wide("words of 32 bits")
    if broken := (
        unready(thread)
        or thread.lacks(_MODE, _IN_PLACE, "transpose_dest_init")
        or _replay_overwritten(thread)
        or section.unwritten(tile)
    ):
        yield broken
    section.write(tile)
    yield from thread.take()

    def transpose() -> None:
        section.tiles[tile] = section.tiles[tile].T.copy()

    yield Work(apply=transpose, cycles=cost.cycles, instructions=cost.instructions)


@COMPUTE.of(tt.ReduceInitOp, on=COMPUTERS)
def reduce_init(thread: ComputeThread, op: tt.ReduceInitOp, *_: Port) -> Events:
    thread.configure(_MODE, (op.reduce_type.data, op.reduce_dim.data))
    thread.configure(_MASK, op.reduce_dim.data)
    yield thread.call(op)


@COMPUTE.of(tt.ReduceUninitOp, on=(MATH, PACK))
def reduce_uninit(thread: ComputeThread, op: tt.CallOp) -> Events:
    thread.configure(_MODE, None)
    thread.configure(_MASK, None)
    yield thread.call(op)


@COMPUTE.of(tt.ReduceTileOp, on=(UNPACK, MATH))
def reduce_tile(
    thread: ComputeThread,
    op: tt.ReduceTileOp,
    source: Port,
    scaler: Port,
    index: int,
    scaler_index: int,
    tile: int,
) -> Events:
    wide, mode = thread.engine.wide, (op.reduce_type.data, op.reduce_dim.data)
    if thread.role == UNPACK:
        found = source.tile_to_read(index), scaler.tile_to_read(scaler_index)
        yield from (broken for _, broken in found if broken)
        regions = [region for region, _ in found]

        def read() -> list[Words]:
            return [
                formats.unpack(region.read(np.uint8), port.layout.format, wide, False, False)
                for region, port in zip(regions, (source, scaler), strict=True)
            ]

        yield from thread.unpack(thread.call(op, regions[0].size), regions, read)
        return
    if broken := unready(thread) or thread.lacks(_MODE, mode, f"reduce_init for {' '.join(mode)}"):
        yield broken
    section, cost = thread.section, thread.call(op)
    fresh = tile not in section.written
    section.write(tile)
    operands = yield from thread.take()

    def reduce() -> None:
        values, scales = (words.view(np.float32) for words in operands)
        join, axis = np.maximum if mode[0] == "MAX" else np.add, int(mode[1] == "REDUCE_ROW")
        result = join.reduce(values * scales[::FACE, ::FACE].repeat(FACE, 0).repeat(FACE, 1), axis)
        line = np.moveaxis(section.tiles[tile], axis, 0)[0]
        result = result if fresh else join(result, line.view(np.float32))
        section.tiles[tile] = 0
        line[:] = formats.to_dst(result, wide)

    yield Work(apply=reduce, cycles=cost.cycles, instructions=cost.instructions)


@COMPUTE.of(tt.PackTileOp, on=(PACK,))
def pack_tile(
    thread: ComputeThread, op: tt.CallOp, tile: int, port: Port, index: int | None = None
) -> Events:
    section, target, wide = thread.section, port.layout.format, thread.engine.wide
    if target in (tt.DataFormat.INT32, tt.DataFormat.UINT32):
        thread.engine.needs_wide(target)
    if broken := unready(thread) or section.unwritten(tile):
        yield broken
    if broken := thread.lacks(_TARGET, target, f"pack_reconfig_data_format for {target}"):
        yield broken
    if index is None:
        index, port.packed = port.packed, port.packed + 1
    region, broken = port.tile_to_write(index)
    if broken:
        yield broken
    mask, cost = thread.setting(_MASK).value, thread.call(op, region.size)

    def pack() -> None:
        words = section.tiles[tile]
        if mask:
            words = words.copy()
            np.moveaxis(words, int(mask == "REDUCE_ROW"), 0)[1:] = 0
        region.write(formats.pack(words, target, wide))

    yield Work((), (region,), pack, cost.cycles, instructions=cost.instructions)

"""The calls that work on DST in place: the top-k networks, and elementwise calls."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...dialects import ttkernel as tt
from ...dialects.ttkernel import costs
from ...dialects.ttkernel.chips import TILE
from ..events import Events, Violation, Work
from ..executor import Semantics
from ..memory import Fault
from . import elementwise, formats, networks, rules, stale_code
from .compute import REPLAY_OWNER, SFPU, TRANSPOSING, unready
from .core import MATH
from .engine import DST, ComputeThread
from .formats import HIGH_HALF, SIGN, Words
from .networks import ROWS, FullSort, Network, Ties

SFPU_CALLS = Semantics()

EMULATOR = "emulator"
"""The option that runs the top-k calls as tt-emule does: as full sorts, with no cached code."""
TTSIM_TIES = "ttsim-ties"
"""The option that leaves equal negative values in place, as ttsim 1.10.0 does."""
STALE_REPLAY = "stale-replay"
"""The option that computes what a misuse of the replay buffer gives, where that is known."""

_REPLAY = "replay"
"""The setting that says what the top-k calls have cached: a sort, or a rebuild's `(m_iter, k)`."""
_SORT = "sort"
_INIT_COSTS = {call.init: costs.elementwise_init(call.name) for call in tt.sfpu.SFPU_CALLS}


def _work(thread: ComputeThread, cost: costs.Cost, apply: Callable[[], None] | None = None) -> Work:
    return Work(
        (), thread.engine.sfpu_registers, apply, cost.cycles, instructions=cost.instructions
    )


def uninitialised(thread: ComputeThread, state: object, init: str) -> Violation | None:
    last = thread.setting(SFPU)
    if last.value == TRANSPOSING:
        message = f"needs {init} again, as {last.site} has overwritten the replay buffer"
        return Violation(rules.REPLAY_OVERWRITTEN, message, DST, last.site)
    return thread.lacks(SFPU, state, init)


def _within_limits(op: tt.CallOp, **operands: int) -> None:
    if complaint := op.complaint(operands):
        raise Fault(complaint)


@SFPU_CALLS.of(*tt.SFPU_INITS.values(), on=(MATH,))
def init(thread: ComputeThread, op: tt.SfpuInitOp) -> Events:
    name = op.name.removeprefix("ttkernel.")
    thread.configure(SFPU, (name, *op.settings.values()) if op.properties else (name,))
    thread.configure(REPLAY_OWNER, SFPU)
    yield _work(thread, _INIT_COSTS[name])


class _Elementwise(NamedTuple):
    """An elementwise op, decoded once."""

    state: tuple[tt.Setting, ...]
    cost: costs.Cost
    kernels: Mapping[bool, elementwise.Kernel]
    """For a DST of 32 bits and of 16."""
    format: tt.DataFormat | None

    @staticmethod
    def of(op: tt.SfpuOp) -> "_Elementwise":
        call, settings = op.CALL, op.settings
        format = str(settings.get("data_format", ""))
        return _Elementwise(
            (call.init, *(settings.values() if call.pools else ())),
            costs.elementwise(call.name, format),
            {wide: elementwise.kernel(op, wide) for wide in (False, True)},
            tt.DataFormat(format) if format else None,
        )


@SFPU_CALLS.of(*tt.SFPU.values(), on=(MATH,))
def elementwise_call(thread: ComputeThread, op: tt.SfpuOp, *operands: int) -> Events:
    call, section, engine = op.CALL, thread.section, thread.engine
    decoded = thread.grid.decoded(op, _Elementwise.of)
    if decoded.format and decoded.format.element_bytes == 4:
        engine.needs_wide(decoded.format)
    has_param, has_output = call.operands[-1] == "param", call.operands[-1] == "odst"
    inputs = operands[:-1] if has_param or has_output else operands
    output = operands[-1] if has_output else operands[0]
    reads = () if call.name.startswith("fill_") else inputs
    if broken := (
        unready(thread)
        or uninitialised(thread, decoded.state, call.init)
        or section.unwritten(*reads)
    ):
        yield broken
    section.write(output)

    def apply() -> None:
        given = [section.tiles[tile] for tile in inputs]
        if has_param:
            given.append(np.array([operands[-1] & 0xFFFF_FFFF], np.uint32))
        section.tiles[output] = decoded.kernels[engine.wide](given)

    yield _work(thread, decoded.cost, apply)


@SFPU_CALLS.of(tt.TopkTileInitOp, on=(MATH,))
def topk_tile_init(thread: ComputeThread, op: tt.TopkTileInitOp) -> Events:
    thread.configure(SFPU, ("topk", bool(op.fused)))
    thread.configure(REPLAY_OWNER, SFPU)
    thread.configure(_REPLAY, None)
    yield thread.call(op)


def _modes(op: tt.NetworkOp) -> dict[str, bool]:
    return {"fused": bool(op.fused), "stable": bool(op.stable_sort)}


def _run_network(
    thread: ComputeThread,
    op: tt.NetworkOp,
    network: Network | FullSort | stale_code.LastPhaseAlone,
    cost: costs.Cost,
) -> Events:
    section, wide, fused = thread.section, thread.engine.wide, bool(op.fused)
    if fused:
        thread.engine.needs_wide("fused keys")
    by_index = (1 if op.tie_order.data == "Ascending" else -1) if op.stable_sort else 0
    # Garbage is harmless in a tile that the network keeps apart, and in passive indices.
    needed = (0, 1) if network.mixes_tiles else (0,)
    if broken := (
        unready(thread)
        or uninitialised(thread, ("topk", fused), "topk_tile_init" + " for fused keys" * fused)
        or section.unwritten(*needed, *(tile + 2 for tile in needed if by_index))
    ):
        yield broken
    if network.mixes_tiles and not fused and not section.written >= {2, 3}:
        section.written -= {2, 3}
    ties = Ties(TTSIM_TIES not in thread.grid.options, by_index)

    def apply() -> None:
        values, indices = section.tiles[:4].reshape(2, ROWS, TILE)
        if by_index and not wide:
            numbers = formats.uint16_of_word(indices)
            network.run(values, numbers, ties)
            indices[:] = formats.word_of_uint16(numbers)
        else:
            network.run(values, None if fused else indices, ties)

    yield _work(thread, cost, apply)


@SFPU_CALLS.of(tt.TopkLocalSortOp, on=(MATH,))
def local_sort(
    thread: ComputeThread, op: tt.TopkLocalSortOp, idst: int, idir: int, end: int, *steps: int
) -> Events:
    _within_limits(op, idst=idst, idir=idir, i_end_phase=end)
    start, end_step, start_step = (*steps, 0, 0, 0)[:3]
    if not 0 <= start <= end:
        raise Fault(f"i_start_phase must be from 0 to {end}, not {start}")
    wide_steps = costs.wide_steps(end, start, end, end_step, start_step)
    if wide_steps and not (wide_steps[0] <= 6 and wide_steps[-1] >= 5):
        raise Fault(f"can run only steps 6 and 5, not {wide_steps[0]} to {wide_steps[-1]}")
    cost = costs.topk_local_sort(idir, end, *steps, **_modes(op))
    if EMULATOR in thread.grid.options:
        yield from _run_network(thread, op, FullSort(idir, ROWS if end == 5 else TILE), cost)
        return
    network, last = networks.local_sort(idir, end, *steps), thread.setting(_REPLAY)
    if start == 0:
        thread.configure(_REPLAY, _SORT)
    elif STALE_REPLAY in thread.grid.options and last.value is None and start == 5:
        network = stale_code.LastPhaseAlone(idir, end_step, start_step)
    elif last.value != _SORT:
        message = f"starts at phase {start}, and replays code that no sort from phase 0 has left"
        yield Violation(rules.REPLAY_PHASE, message, DST, last.site)
    yield from _run_network(thread, op, network, cost)


@SFPU_CALLS.of(tt.TopkMergeOp, on=(MATH,))
def merge(thread: ComputeThread, op: tt.TopkMergeOp, idst: int, m_iter: int, k: int) -> Events:
    _within_limits(op, idst=idst, m_iter=m_iter, k=k)
    idir, emulated = int(bool(op.idir)), EMULATOR in thread.grid.options
    network = FullSort(idir, ROWS) if emulated else networks.merge(idir, m_iter, k)
    yield from _run_network(thread, op, network, costs.topk_merge(m_iter, k, **_modes(op)))


@SFPU_CALLS.of(tt.TopkRebuildOp, on=(MATH,))
def rebuild(
    thread: ComputeThread,
    op: tt.TopkRebuildOp,
    idst: int,
    idir: int,
    m_iter: int,
    k: int,
    logk: int,
    skip: int,
) -> Events:
    _within_limits(op, idst=idst, idir=idir, m_iter=m_iter, k=k, skip_second=skip)
    if logk != k.bit_length() - 1:
        raise Fault(f"logk must be the logarithm of k = {k}, not {logk}")
    cost = costs.topk_rebuild(idir, m_iter, k, skip, **_modes(op))
    if EMULATOR in thread.grid.options:
        yield from _run_network(thread, op, FullSort(idir, ROWS), cost)
        return
    network, last = networks.rebuild(idir, m_iter, k, skip), thread.setting(_REPLAY)
    match last.value:
        case (0, 8) if STALE_REPLAY in thread.grid.options and (m_iter, k, skip) == (0, 16, 0):
            network = stale_code.rebuild_16_as_8(idir)
        case (int(cached_iter), int(cached_k)) if cached_iter == m_iter and cached_k != k:
            message = f"has k = {k}, and replays the code that {last.site} cached for {cached_k}"
            yield Violation(rules.REPLAY_REBUILD, message, DST, last.site)
        case _:
            thread.configure(_REPLAY, (m_iter, k))
    yield from _run_network(thread, op, network, cost)


def _index_mask(words: Words, largest: bool) -> Words:
    """What a fused word's index is complemented with, so that the lower index wins a tie."""
    return np.where((words < SIGN) == largest, np.uint32(0xFFFF), np.uint32(0))


def _on_words(thread: ComputeThread, *reads: int) -> Events:
    thread.engine.needs_wide("words of 32 bits")
    if broken := unready(thread) or thread.section.unwritten(*reads):
        yield broken


@SFPU_CALLS.of(tt.TopkFuseTileOp, on=(MATH,))
def fuse(thread: ComputeThread, op: tt.TopkFuseTileOp, idst: int) -> Events:
    _within_limits(op, idst=idst)
    section = thread.section
    yield from _on_words(thread, 0, 1, 2, 3)
    thread.configure(_REPLAY, None)

    def apply() -> None:
        values, indices = section.tiles[:2], section.tiles[2:4]
        values[:] = values & HIGH_HALF | (indices & 0xFFFF) ^ _index_mask(values, bool(op.largest))

    yield _work(thread, costs.TOPK_FUSE, apply)


@SFPU_CALLS.of(tt.TopkDefuseTileOp, on=(MATH,))
def defuse(thread: ComputeThread, op: tt.TopkDefuseTileOp, idst: int, count: int) -> Events:
    _within_limits(op, idst=idst, num_tiles=count)
    section = thread.section
    yield from _on_words(thread, *range(count))
    thread.configure(_REPLAY, None)
    section.written.update(range(2, 2 + count))

    def apply() -> None:
        words = section.tiles[:count]
        indices = words ^ _index_mask(words, bool(op.largest))
        section.tiles[2 : 2 + count] = formats.word_of_uint16(indices)
        words &= HIGH_HALF

    yield _work(thread, costs.topk_defuse(count), apply)


@SFPU_CALLS.of(tt.TopkCanonicalizeNegzeroValuesOp, on=(MATH,))
def canonicalize(thread: ComputeThread, op: tt.CallOp, idst: int) -> Events:
    _within_limits(op, idst=idst)
    if not thread.engine.wide:
        return
    section = thread.section
    yield from _on_words(thread, 0)

    def apply() -> None:
        values = section.tiles[:2]
        values[values == SIGN] = 0

    yield _work(thread, costs.TOPK_CANONICALIZE, apply)


@SFPU_CALLS.of(tt.TopkUint16MoveDestTileToPackHalfOp, on=(MATH,))
def move_to_pack_half(thread: ComputeThread, op: tt.CallOp, tile: int) -> Events:
    _within_limits(op, idst=tile)
    section = thread.section
    yield from _on_words(thread, tile)

    def apply() -> None:
        section.tiles[tile] = formats.word_of_uint16(section.tiles[tile])

    yield _work(thread, costs.TOPK_MOVE_TO_PACK_HALF, apply)

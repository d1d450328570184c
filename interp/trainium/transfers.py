"""The meaning of the ops that make tensors, move them, and let the cores meet."""

from collections.abc import Callable

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX

from ...dialects import nisa
from ...dialects.nisa.costs import time_of
from ...dialects.nisa.memory import pattern_fault
from ...dialects.nisa.tensors import SHARED_HBM, Tensor
from ..events import Events, Rule, Signal, Thread, Violation, Wait
from ..executor import Semantics
from ..memory import Array, Fault, Memory, dtype_of
from ..regularity import Summary
from . import hazards
from .core import core_of
from .engines import cast
from .views import View

TRANSFERS = Semantics()

LONE_BARRIER = Rule("core-barrier", "DEADLOCK", "launch the kernel on two cores")
CROSSED_BARRIERS = Rule(
    "core-barrier", "DATA-RACE", "let both cores pass the same barriers in the same order"
)


@TRANSFERS.of(nisa.ProgramIdOp)
def program_id(thread: Thread, op: nisa.ProgramIdOp) -> int:
    return core_of(thread).number


def _new_tensor(op: nisa.NdarrayOp, type: Tensor) -> View:
    memory = Memory(f"%{op.result.name_hint or 'tile'}", type.size * type.itemsize)
    memory.off_chip = not type.on_chip
    return View.whole(memory, dtype_of(type.dtype), type)


@TRANSFERS.of(nisa.NdarrayOp)
def ndarray(thread: Thread, op: nisa.NdarrayOp) -> View:
    core = core_of(thread)
    grid, chip = core.grid, core.chip
    type = grid.machine.once(op, lambda: Tensor.of(op.result))
    if type.space == SHARED_HBM:
        return grid.shared.setdefault(op, _new_tensor(op, type))
    if (needed := grid.live_bytes.get(op, 0)) > chip.partition_bytes:
        raise Fault(
            f"overflows SBUF: {needed} bytes of each partition are in use, "
            f"and {chip.name} has {chip.partition_bytes}"
        )
    if grid.machine.has_data or not type.on_chip:
        return _new_tensor(op, type)
    # For timing, a tile waits for the readers of the copy whose place it takes.
    copies = core.tiles.setdefault(op, [])
    if len(copies) < chip.copies(grid.sbuf_bytes):
        copies.append(_new_tensor(op, type))
    else:
        copies.append(copies.pop(0))
        copies[-1].memory.slot = core, op
    return copies[-1]


@TRANSFERS.of(nisa.ApOp)
def ap(thread: Thread, op: nisa.ApOp, tensor: View, *dynamic: int) -> View:
    def decode() -> Callable[[Memory], View]:
        type, numbers = Tensor.of(op.result), op.numbers(dynamic)
        whole = tensor.type.seen_by(type)
        if fault := pattern_fault(whole, type, numbers):
            raise Fault(f"is out of bounds: {fault}")
        offset, pattern = numbers[0], tuple(zip(numbers[1::2], numbers[2::2], strict=True))
        partition, dtype = offset // whole.width if tensor.on_chip else 0, dtype_of(type.dtype)
        return lambda memory: View(memory, dtype, type, offset, pattern, partition)

    machine = core_of(thread).grid.machine
    if not tensor.is_whole:
        raise Fault("takes a whole tensor, not a view")
    return machine.once((op, dynamic), decode)(tensor.memory)


@TRANSFERS.summary(nisa.ApOp)
def into_argument(
    threads: object, op: nisa.ApOp, tensor: object, *dynamic: object
) -> Summary | None:
    """Where a kernel reaches into its inputs and results has no bearing on its time."""
    moves = op.static.get_values()[0] == DYNAMIC_INDEX
    return Summary((), untimed=(1,)) if moves and isinstance(tensor, View) else None


@TRANSFERS.of(nisa.DmaCopyOp)
def dma_copy(
    thread: Thread, op: nisa.DmaCopyOp, dst: View, src: View, offsets: View | None = None
) -> Events:
    core, reads = core_of(thread), [src, offsets] if offsets else [src]

    def apply() -> None:
        dst.write(cast(_fetch(src, offsets, dst.type.width) if offsets else src.read(), dst.dtype))

    if offsets and offsets.memory in core.unstaged:
        yield hazards.of_unstaged_read(offsets)
    yield from hazards.of_store(dst, src)
    yield from core.share(src, writes=False)
    yield from core.share(dst, writes=True)
    time = time_of(core.chip, nisa.DmaCopyOp, [dst, *reads])
    yield core.work(time, [dst], reads, apply, peeks=bool(offsets))


def _fetch(src: View, offsets: View, run: int) -> Array:
    """A run of `src` for each partition."""
    where = offsets.read().astype(np.int64) + np.arange(run)
    if (highest := where.max()) >= src.type.size:
        raise Fault(f"fetches element {highest} of {src.type.size}")
    if not src.cells(src.memory.defined).reshape(-1)[where].all():
        raise Fault(f"fetches an element of {src.memory.name} that was never written")
    return src.peek().reshape(-1)[where]


@TRANSFERS.of(nisa.RegisterLoadOp)
def register_load(thread: Thread, op: nisa.RegisterLoadOp, src: View) -> Events:
    core = core_of(thread)
    if src.memory in core.unstaged:
        yield hazards.of_unstaged_read(src)
    time = time_of(core.chip, nisa.RegisterLoadOp, [src])
    is_set = yield core.work(time, [], [src], lambda: int(src.read().item() != 0))
    yield Signal(core.branches)  # A signal follows all earlier work, and the wait holds the rest.
    yield Wait(core.branches, core.branches.value)
    return is_set


@TRANSFERS.of(nisa.CoreBarrierOp)
def core_barrier(thread: Thread, op: nisa.CoreBarrierOp, data: View) -> Events:
    core, name = core_of(thread), data.memory.name
    if len(core.grid.cores) == 1:
        yield Violation(LONE_BARRIER, "waits for a second core, and the launch has one", name)
        return
    other = core.grid.cores[1 - core.number]
    core.barriers.append((data.memory, core.site))
    passed = len(core.barriers)
    if [memory for memory, _ in other.barriers[passed - 1 :]] == [data.memory]:
        core.grid.accesses.pop(data.memory, None)
    yield Signal(core.arrivals, latency=core.chip.barrier_cycles)
    yield Wait(other.arrivals, passed)
    for theirs, site in other.barriers[passed - 1 : passed]:
        if theirs is not data.memory:
            message = f"is for {name}, but meets the barrier for {theirs.name}"
            yield Violation(CROSSED_BARRIERS, message, name, site)

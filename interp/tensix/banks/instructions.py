"""What the `llk` instructions do to the data, when the handshake works as it is meant to.

Every thread follows every instruction, so each knows how many banks have been published and
returned before it in program order. Whether the handshake always works is for the checker to say;
it runs on a thread of its own that never waits, so that it sees past a hang.
"""

from __future__ import annotations

from collections import Counter as Tally
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from ....dialects import llk
from ....dialects import ttkernel as tt
from ....dialects.ttkernel import costs
from ....dialects.ttkernel.chips import FACE
from ...events import Counter, Events, Signal, Site, Violation, Wait, Work
from ...executor import Semantics
from ...memory import Fault, Memory
from .. import formats
from ..buffers import Port
from ..compute import COMPUTE, load_tile
from ..core import CHECKER, COMPUTERS, MATH, UNPACK, Core, KernelThread
from ..engine import DST, ComputeThread, TensixEngine
from ..formats import HIGH_HALF, Words
from . import rules
from .checker import BankChecker
from .model import explore

LREG = "LReg"
INSTRUCTIONS = Semantics()


class Unit(Memory):
    """State that two threads may not use at once. An instruction counts as a write of it."""

    def __init__(self, name: str) -> None:
        super().__init__(name, 1)
        self.use = (self.whole(),)


class _Source:
    def __init__(self, name: str) -> None:
        self.banks: Words = np.zeros((2, FACE, FACE), np.uint32)
        self.unpacker = Unit(name)
        self.published = Counter(f"the count of banks of {name} published")
        self.returned = Counter(f"the count of banks of {name} returned")


class Banks:
    """The registers of one core."""

    def __init__(self, engine: TensixEngine) -> None:
        self.sources = {src: _Source(f"Src{src}") for src in "AB"}
        self.matrix_unit = Unit("the matrix unit")
        self.lreg: Words = np.zeros((FACE, FACE), np.uint32)
        engine.sfpu_registers = Unit(LREG).use


class BankThread(ComputeThread):
    """A thread of a compute kernel that holds `llk` instructions."""

    def __init__(self, home: Core, role: str, engine: TensixEngine, banks: Banks) -> None:
        super().__init__(home, role, engine)
        self.banks = banks
        self.published, self.returned = Tally[str](), Tally[str]()

    def issues(self, op: llk.InstructionOp) -> bool:
        return self.role == _role(op)

    def unpacker_bank(self, src: str) -> Words:
        return self.banks.sources[src].banks[self.published[src] % 2]

    def matrix_bank(self, src: str) -> Words:
        return self.banks.sources[src].banks[self.returned[src] % 2]

    def until_free(self, src: str, outstanding: int = 1) -> Wait:
        return Wait(self.banks.sources[src].returned, self.published[src] - outstanding)

    def until_valid(self, src: str) -> Wait:
        return Wait(self.banks.sources[src].published, self.returned[src] + 1)


class CheckerThread(KernelThread):
    def __init__(self, home: Core, kernel: tt.ComputeOp, issuers: Mapping[str, BankThread]) -> None:
        super().__init__(home, CHECKER)
        self.scalar_cycles, self._issuers = 0.0, issuers
        model = home.grid.decoded(kernel, lambda _: cache(explore))
        self.checker = BankChecker(llk.arch_of(kernel), model, home.grid.proved)

    def site_on(self, role: str) -> Site:
        return Site(self.op, self._issuers[role], self.lap)

    def closing(self) -> Iterator[Violation]:
        return self.checker.end_kernel()


def threads(kernel: tt.ComputeOp, core: Core) -> list[KernelThread]:
    engine = TensixEngine(kernel)
    banks = Banks(engine)
    issuers = {role: BankThread(core, role, engine, banks) for role in COMPUTERS}
    return [CheckerThread(core, kernel, issuers), *issuers.values()]


def _role(op: llk.InstructionOp) -> str:
    return str(op.issuer.name).lower()


def _instruction(apply: Callable[[], None] | None = None, *units: Unit) -> Work:
    uses = [region for unit in units for region in unit.use]
    return Work((), uses, apply, costs.LLK_INSTRUCTION_CYCLES, instructions=1)


def _face(tile: Words, face: int) -> Words:
    row, column = divmod(face, 2)
    return tile[row * FACE : (row + 1) * FACE, column * FACE : (column + 1) * FACE]


def _check_face(face: int) -> None:
    if not 0 <= face < 4:
        raise Fault(f"face must be from 0 to 3, not {face}")


def _unpacker(thread: BankThread, op: llk.UnpackerOp, *operands: Port | int) -> Events:
    src = op.src.data
    source, bank = thread.banks.sources[src], thread.unpacker_bank(src)
    match op, operands:
        case llk.UnpacrOp(), (Port() as port, int(index), int(face)):
            _check_face(face)
            if port.layout.direct:
                raise Fault(f"cannot put {port.layout.name} in a bank: it is unpacked to DST")
            region, broken = port.tile_to_read(index)
            if broken:
                yield broken
            format = port.layout.format
            wide = thread.engine.wide and format.element_bytes == 4

            def fill() -> None:
                words = _face(
                    formats.unpack(region.read(np.uint8), format, wide, False, False), face
                )
                bank[:] = words.T if op.transpose else words

            yield thread.until_free(src)
            work = _instruction(fill, source.unpacker)
            work.reads = (region,)
            yield work
        case llk.ZerosrcOp(), _:
            yield thread.until_free(src, outstanding=1 if op.wait_like_unpacr else 0)
            cleared = source.banks if op.both_banks else bank
            yield _instruction(lambda: cleared.fill(0), source.unpacker)
        case _:
            yield _instruction(None, source.unpacker)
    if op.publishes:
        yield Signal(source.published)


def _stall(thread: BankThread, op: llk.StallwaitOp) -> Events:
    for src in "AB":
        if f"SRC{src}_CLR" in op.conditions:
            yield thread.until_free(src)
        if f"SRC{src}_VLD" in op.conditions:
            yield thread.until_valid(src)
    yield _instruction()


def _dest(thread: BankThread, op: llk.InstructionOp, tile: int, face: int, reads: bool) -> Events:
    """Checks an access to a face of DST, and gives a function that finds it."""
    _check_face(face)
    section = thread.section
    if not thread.holding:
        message = f"uses DST while the {thread.role} thread does not hold it"
        yield Violation(rules.SHARED_REGISTER, message, DST)
    if reads and (broken := section.unwritten(tile)):
        yield broken
    if tile not in section.written:
        section.write(tile)
        pools = isinstance(op, llk.GapoolOp | llk.MvmulOp)
        blank = 0xFF80_0000 if isinstance(op, llk.GmpoolOp) else 0 if pools else formats.STALE
        yield Work(apply=lambda: section.tiles[tile].fill(blank))
    return lambda: _face(section.tiles[tile], face)


def _move(op: llk.MoveOp, bank: Words, face: Words) -> None:
    half = op.half.data
    if op.WRITES:
        rows = 1 if op.settings.get("one_row") else FACE
        words = formats.word_of_uint16(face) if half == "low" else face
        bank[:rows] = (words & HIGH_HALF if half == "high" else words)[:rows]
    elif half == "low":
        face[:] = face & HIGH_HALF | formats.uint16_of_word(bank)
    else:
        face[:] = face & 0xFFFF | bank & HIGH_HALF if half == "high" else bank


def _arithmetic(op: llk.MatrixOp, a: Words, b: Words, face: Words, wide: bool) -> None:
    x, y, old = (formats.tidy(words).view(np.float32) for words in (a, b, face))
    match op:
        case llk.ElwaddOp():
            face[:] = formats.to_dst(x + y, wide)
        case llk.GmpoolOp():
            face[0] = formats.to_dst(np.maximum(old[0], (x * y[0, 0]).max(0)), wide)
        case llk.GapoolOp():
            face[0] = formats.to_dst(old[0] + (x * y[0, 0]).sum(0), wide)
        case _:
            face[:, 0] = formats.to_dst(old[:, 0] + (y * x[0, 0]).sum(1), wide)


def _matrix_unit(thread: BankThread, op: llk.MatrixOp, *place: int) -> Events:
    # A move to a bank and a return wait for nothing. Here they do, and the checker objects
    # wherever the program has not seen to it.
    for src in op.READS + op.WRITES + op.returns:
        yield thread.until_valid(src)
    find = (yield from _dest(thread, op, *place, reads=bool(op.WRITES))) if place else None
    a, b = thread.matrix_bank("A"), thread.matrix_bank("B")

    def apply() -> None:
        if isinstance(op, llk.MoveOp) and find:
            _move(op, a if "A" in op.READS + op.WRITES else b, find())
        elif find:
            _arithmetic(op, a, b, find(), thread.engine.wide)
        elif isinstance(op, llk.MovB2AOp):
            a[:] = b
        elif isinstance(op, llk.TrnspSrcBOp):
            b[:] = b.T.copy()

    yield _instruction(apply, thread.banks.matrix_unit)
    for src in op.returns:
        yield Signal(thread.banks.sources[src].returned)


def _sfpu(thread: BankThread, op: llk.InstructionOp, tile: int, face: int) -> Events:
    loads = isinstance(op, llk.SfploadOp)
    find, lreg = (yield from _dest(thread, op, tile, face, reads=loads)), thread.banks.lreg
    work = _instruction(lambda: np.copyto(lreg, find()) if loads else np.copyto(find(), lreg))
    work.writes = thread.engine.sfpu_registers
    yield work


def _unpack_to_dest(
    thread: BankThread, op: llk.UnpackToDestOp, port: Port, index: int, tile: int
) -> Events:
    if not port.layout.direct:
        raise Fault(f"cannot unpack {port.layout.name} to DST: its tiles go through SrcA")
    yield from load_tile(thread, _instruction(), port, index, tile, bool(op.transpose_faces))
    if thread.role == MATH and op.transpose_faces:
        section = thread.section

        def undo_within_faces() -> None:
            for face in (_face(section.tiles[tile], n) for n in range(4)):
                face[:] = face.T.copy()

        yield Work(apply=undo_within_faces)


@INSTRUCTIONS.of(*llk.LLK.operations, on=(*COMPUTERS, CHECKER))
def instruction(
    thread: BankThread | CheckerThread, op: llk.InstructionOp, *operands: Any
) -> Events:
    if isinstance(thread, CheckerThread):
        thread.checker.follow(op, thread.site_on(_role(op)))
        return
    if isinstance(op, llk.UnpackToDestOp):
        if thread.role in (UNPACK, MATH):
            yield from _unpack_to_dest(thread, op, *operands)
    elif thread.issues(op):
        match op:
            case llk.UnpackerOp():
                yield from _unpacker(thread, op, *operands)
            case llk.MatrixOp():
                yield from _matrix_unit(thread, op, *operands)
            case llk.StallwaitOp():
                yield from _stall(thread, op)
            case llk.SfploadOp() | llk.SfpstoreOp():
                yield from _sfpu(thread, op, *operands)
            case _:
                yield _instruction()
    if isinstance(op, llk.UnpackerOp):
        thread.published[op.src.data] += op.publishes
    elif isinstance(op, llk.MatrixOp):
        thread.returned.update(op.returns)


def _watch(op_type: type[tt.CallOp], look: Callable[[CheckerThread], Iterator[Violation]]) -> None:
    """Lets the checker see a `ttkernel` call, which keeps its meaning on the other threads."""
    meaning = COMPUTE.table[op_type]

    @INSTRUCTIONS.of(op_type, on=(*(meaning.roles or ()), CHECKER))
    def _(thread: KernelThread, op: tt.CallOp, *operands: Any) -> Events:
        if isinstance(thread, CheckerThread):
            yield from look(thread)
        else:
            yield from meaning.handler(thread, op, *operands)


def _unexpanded(thread: CheckerThread) -> Iterator[Violation]:
    thread.checker.follow_call(thread.site_on(MATH))
    return iter(())


_watch(tt.TileRegsCommitOp, lambda thread: thread.checker.end_visit())
for _call in (tt.CopyTileOp, tt.TransposeTileOp, tt.ReduceTileOp):
    _watch(_call, _unexpanded)

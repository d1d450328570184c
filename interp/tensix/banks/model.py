"""An executable model of the banks, which tries every schedule of a stream of instructions.

Its state is the hardware's: who owns each bank, the two pointers, and the flips that are still in
the matrix unit's pipeline. A bank holds the position of the instruction that last wrote it, so a
read can be compared with what the program meant it to see.

One thing is assumed. The vendor's copy returns SrcB with SrcA although it only waited for SrcA, so
a return of both, once one of them has arrived, is taken to find the other there too.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ....dialects import llk

Section = Sequence[llk.InstructionOp]
"""The instructions of one visit to DST, in program order."""

_LEFTOVERS = -1
_REPEATS = 3
"""A visit runs this often, so that the unpackers can get two banks ahead of the matrix unit."""


class Visit(NamedTuple):
    ops: Section
    garbled: frozenset[int]
    """The positions of those that leave their bank with an unpredictable format."""
    arch: str


def intended_writers(section: Section) -> dict[tuple[int, str], int]:
    """For each position that reads a register, the position whose data it is meant to see.

    The bank that is published n-th is the bank that is returned n-th. Its reader is meant to see
    the matrix unit's own last write to it, or else the unpacker's. A bank that neither wrote has no
    entry.
    """
    published, returned = Counter[str](), Counter[str]()
    writers: dict[tuple[str, int], int] = {}
    for position, op in enumerate(section):
        if isinstance(op, llk.UnpackerOp):
            if not isinstance(op, llk.SetDvalidOp):
                writers[op.src.data, published[op.src.data]] = position
            published[op.src.data] += op.publishes
    intended: dict[tuple[int, str], int] = {}
    for position, op in enumerate(section):
        if isinstance(op, llk.MatrixOp):
            for src in op.READS:
                if (writer := writers.get((src, returned[src]))) is not None:
                    intended[position, src] = writer
            for src in op.WRITES:
                writers[src, returned[src]] = position
            returned.update(op.returns)
    return intended


@dataclass(frozen=True)
class WrongValue:
    """In some schedule, `reader` finds in `src` what `found` wrote, and not what `meant` wrote.

    `None` stands for whatever an earlier kernel left there.
    """

    reader: llk.InstructionOp
    src: str
    found: llk.InstructionOp | None
    meant: llk.InstructionOp | None
    garbled: bool = False
    """Whether `found` left the bank with an unpredictable format."""


@dataclass(frozen=True)
class Hang:
    """In some schedule, `waiter` never gets its bank."""

    waiter: llk.InstructionOp


class _Register(NamedTuple):
    unpack_bank: int = 0
    matrix_bank: int = 0
    valid: tuple[bool, ...] = (False, False)
    """Whether the matrix unit owns each bank."""
    contents: tuple[int, ...] = (_LEFTOVERS, _LEFTOVERS)

    @property
    def clear(self) -> bool:
        return not self.valid[self.unpack_bank]

    @property
    def ready(self) -> bool:
        return self.valid[self.matrix_bank]

    def written(self, position: int, *banks: int) -> "_Register":
        contents = (position if bank in banks else old for bank, old in enumerate(self.contents))
        return self._replace(contents=tuple(contents))

    def published(self) -> "_Register":
        valid = (old or bank == self.unpack_bank for bank, old in enumerate(self.valid))
        return self._replace(valid=tuple(valid), unpack_bank=1 - self.unpack_bank)

    def returned(self) -> "_Register":
        valid = (old and bank != self.matrix_bank for bank, old in enumerate(self.valid))
        return self._replace(valid=tuple(valid), matrix_bank=1 - self.matrix_bank)


_AT_RESET = _Register()


@dataclass(frozen=True)
class _State:
    unpacker_step: int = 0
    matrix_step: int = 0
    a: _Register = _AT_RESET
    b: _Register = _AT_RESET
    in_flight: str = ""
    """The registers whose return has been issued, and has not left the pipeline."""

    def __getitem__(self, src: str) -> _Register:
        return self.a if src == "A" else self.b

    def with_register(self, src: str, register: _Register) -> "_State":
        return replace(self, a=register) if src == "A" else replace(self, b=register)

    def drained(self) -> "_State":
        state = self
        for src in self.in_flight:
            state = state.with_register(src, state[src].returned())
        return replace(state, in_flight="")

    def meets(self, stall: llk.StallwaitOp) -> bool:
        met = {
            "MATH": not self.in_flight,
            **{f"SRC{src}_CLR": self[src].clear for src in "AB"},
            **{f"SRC{src}_VLD": self[src].ready for src in "AB"},
        }
        return all(met.get(condition, True) for condition in stall.conditions)


def holds_unpackers(op: llk.InstructionOp) -> bool:
    return isinstance(op, llk.StallwaitOp) and "STALL_UNPACK" in op.blocked


def holds_matrix_unit(op: llk.InstructionOp) -> bool:
    return isinstance(op, llk.StallwaitOp) and "STALL_MATH" in op.blocked


def clears_both_banks(op: llk.ZerosrcOp, arch: str) -> bool:
    """Elsewhere than on Wormhole, the packed wait bit falls on the both-banks control."""
    return bool(op.both_banks or (op.packed and op.wait_like_unpacr and arch != "wormhole"))


class _Search:
    def __init__(self, visit: Visit) -> None:
        self.visit, self.ops = visit, [*visit.ops] * _REPEATS
        starts = range(0, len(self.ops), len(visit.ops))
        self.intended = {
            (start + reader, src): start + writer
            for (reader, src), writer in intended_writers(visit.ops).items()
            for start in starts
        }
        first = next((n for n, op in enumerate(visit.ops) if self._on_matrix_unit(op)), 0)
        self.section_starts = {start + first for start in starts}
        self.unpacker = [
            n
            for n, op in enumerate(self.ops)
            if isinstance(op, llk.UnpackerOp) or holds_unpackers(op)
        ]
        self.matrix = [n for n, op in enumerate(self.ops) if self._on_matrix_unit(op)]

    @staticmethod
    def _on_matrix_unit(op: llk.InstructionOp) -> bool:
        return isinstance(op, llk.MatrixOp) or holds_matrix_unit(op)

    def _garbles(self, position: int) -> bool:
        return position >= 0 and position % len(self.visit.ops) in self.visit.garbled

    def _unpacker_step(self, state: _State, position: int) -> _State | None:
        op = self.ops[position]
        if isinstance(op, llk.StallwaitOp):
            return state if state.meets(op) else None
        assert isinstance(op, llk.UnpackerOp)
        register = state[op.src.data]
        if isinstance(op, llk.ZerosrcOp):
            if not (register.clear if op.wait_like_unpacr else not register.ready):
                return None
            banks = (0, 1) if clears_both_banks(op, self.visit.arch) else (register.unpack_bank,)
            register = register.written(position, *banks)
        elif isinstance(op, llk.UnpacrOp):
            if not register.clear:
                return None
            register = register.written(position, register.unpack_bank)
        elif self._garbles(position):
            register = register.written(position, register.unpack_bank)
        return state.with_register(op.src.data, register.published() if op.publishes else register)

    def _matrix_step(self, state: _State, position: int) -> _State | WrongValue | None:
        op = self.ops[position]
        if position in self.section_starts:
            state = state.drained()  # by the tile_regs_commit that ended the last section
        if isinstance(op, llk.StallwaitOp):
            return state if state.meets(op) else None
        assert isinstance(op, llk.MatrixOp)
        state = state.drained()
        if not all(state[src].ready for src in op.READS):
            return None
        if op.returns == "AB" and state.a.ready != state.b.ready:
            return None
        for src in op.READS:
            found = state[src].contents[state[src].matrix_bank]
            meant = self.intended.get((position, src))
            if found != meant or self._garbles(found):
                writer = None if found == _LEFTOVERS else self.ops[found]
                rightful = None if meant is None else self.ops[meant]
                return WrongValue(op, src, writer, rightful, self._garbles(found))
        for src in op.WRITES:
            state = state.with_register(src, state[src].written(position, state[src].matrix_bank))
        return replace(state, in_flight=op.returns)

    def successors(self, state: _State) -> Iterator[_State | WrongValue]:
        if state.in_flight:
            yield state.drained()
        step = state.unpacker_step
        if step < len(self.unpacker) and (new := self._unpacker_step(state, self.unpacker[step])):
            yield replace(new, unpacker_step=step + 1)
        step = state.matrix_step
        if step < len(self.matrix) and (new := self._matrix_step(state, self.matrix[step])):
            yield new if isinstance(new, WrongValue) else replace(new, matrix_step=step + 1)


def explore(visit: Visit) -> WrongValue | Hang | None:
    """The earliest wrong value that any schedule gives; else a hang; else nothing."""
    search, hang = _Search(visit), None
    seen, queue = {_State()}, deque([_State()])
    while queue:
        state, stuck = queue.popleft(), True
        for successor in search.successors(state):
            if isinstance(successor, WrongValue):
                return successor
            stuck = False
            if successor not in seen:
                seen.add(successor)
                queue.append(successor)
        waiting = search.matrix[state.matrix_step :] + search.unpacker[state.unpacker_step :]
        if stuck and waiting and hang is None:
            hang = Hang(search.ops[waiting[0]])
    return hang

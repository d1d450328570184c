"""The calls that run routines on DST."""

from collections.abc import Iterable, Sequence
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np

from ....dialects import sfpu
from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import DST_TILES, LANES, TILE_VECTORS
from ....dialects.ttkernel import costs
from ....dialects.ttkernel.chips import FACE, TILE, TILE_ELEMENTS
from ...events import Events, Unknowable, Violation, Work
from ...executor import Semantics
from ...memory import Fault
from .. import rules
from ..compute import FOR_ROUTINES, SFPU, unready
from ..core import MATH
from ..engine import DST, ComputeThread, Section
from ..sfpu import TTSIM_TIES, uninitialised
from .tracing import GARBAGE, Trace

ROUTINES = Semantics()

# The axes are: tile, face row, group of 4 rows, row; face column, pair of columns, parity.
_WORDS = np.arange(DST_TILES * TILE_ELEMENTS).reshape(
    -1, 2, FACE // 4, 4, TILE // FACE, FACE // 2, 2
)
_LANES_OF = _WORDS.transpose(0, 1, 4, 2, 6, 3, 5).reshape(-1, LANES)
"""Where the lanes of each vector lie among the words of DST."""


def _masks(vectors: Iterable[int]) -> dict[int, int]:
    """For each tile, a bit for each of its vectors that is among the given ones."""
    masks: dict[int, int] = {}
    for vector in vectors:
        tile, within = divmod(vector, TILE_VECTORS)
        masks[tile] = masks.get(tile, 0) | 1 << within
    return masks


class _Specialized:
    """A routine whose addresses are all known."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.reads, self.writes = _masks(trace.loaded), _masks(trace.stored)
        self.last_tile = max((*self.reads, *self.writes), default=0)
        if self.last_tile >= DST_TILES:
            raise Fault(f"is out of bounds: tile {self.last_tile} of DST")
        self._loads, self._stores = _LANES_OF[list(trace.loaded)], _LANES_OF[list(trace.stored)]
        self._parameters, self._addends = np.array(list(trace.immediates), int).reshape(-1, 2).T

    def run(self, section: Section, first: int, arguments: Sequence[int]) -> None:
        words = section.tiles[first:].reshape(-1)
        given = words.take(self._loads)
        if self._parameters.size:
            immediates = np.array(arguments)[self._parameters] + self._addends
            given = np.concatenate((given, immediates.astype(np.uint32)[:, None].repeat(LANES, 1)))
        words[self._stores] = self._trace.function(given)


class _Compiled:
    """A routine, with a trace for each set of addresses that it has been called with."""

    def __init__(self, routine: sfpu.Routine) -> None:
        self.routine = routine
        self._specialized: dict[object, _Specialized] = {}
        self._addressing: list[int] = []
        self._addends: dict[int, list[int]] = {}
        for each in routine.instructions:
            if each.parameter is not None and each.op is ops.LoadImmediateOp:
                self._addends.setdefault(each.parameter, []).append(each.imm or 0)
            elif each.parameter is not None and each.parameter not in self._addressing:
                self._addressing.append(each.parameter)
        self._addends = {key: [min(each), max(each)] for key, each in self._addends.items()}

    def extremes(self, arguments: Sequence[int | range]) -> list[list[int]]:
        """The least and the greatest arguments. Only immediates may depend on data."""
        if any(isinstance(arguments[each], range) for each in self._addressing):
            raise Unknowable("has an address that depends on data")
        return [[x[end] if isinstance(x, range) else x for x in arguments] for end in (0, -1)]

    def specialized(self, arguments: Sequence[int], chip: str, ties_swap: bool) -> _Specialized:
        for parameter, addends in self._addends.items():
            for addend in addends:
                if not 0 <= (immediate := arguments[parameter] + addend) < 1 << 16:
                    raise Fault(f"gives sfploadi {immediate}, which does not fit 16 bits")
        key = chip, ties_swap, *(arguments[each] for each in self._addressing)
        if key not in self._specialized:
            self._specialized[key] = _Specialized(Trace(self.routine, arguments, chip, ties_swap))
        return self._specialized[key]


_COMPILED: WeakKeyDictionary[sfpu.RoutineOp, _Compiled] = WeakKeyDictionary()
"""Traces outlast a run, as long as the routine is unchanged."""


def _compiled(call: sfpu.CallOp) -> _Compiled:
    op = call.routine
    routine, known = op.routine, _COMPILED.get(op)
    if known is None or known.routine.body != routine.body:
        known = _COMPILED[op] = _Compiled(routine)
    return known


@ROUTINES.of(sfpu.InitOp, on=(MATH,))
def init(thread: ComputeThread, op: sfpu.InitOp) -> Events:
    thread.configure(SFPU, FOR_ROUTINES)
    cost = costs.ROUTINE_INIT
    yield Work((), thread.engine.sfpu_registers, None, cost.cycles, instructions=cost.instructions)


@ROUTINES.of(sfpu.CallOp, on=(MATH,), ranges=True)
def call(thread: ComputeThread, op: sfpu.CallOp, first: int | range, *given: int | range) -> Events:
    if isinstance(first, range):
        raise Unknowable("has a tile that depends on data")
    grid, section = thread.grid, thread.section
    thread.engine.needs_wide("a routine")
    compiled = grid.decoded(op, _compiled)
    arguments, ties_swap = cast(Sequence[int], given), TTSIM_TIES not in grid.options
    if range in map(type, given):
        least, arguments = compiled.extremes(given)
        compiled.specialized(least, grid.chip.name, ties_swap)
    code = compiled.specialized(arguments, grid.chip.name, ties_swap)
    section.check(first)
    section.check(first + code.last_tile)
    if broken := unready(thread) or uninitialised(thread, FOR_ROUTINES, "sfpu.init"):
        yield broken
    for tile, mask in code.reads.items():
        if missing := section.missing(first + tile) & mask:
            vector = (missing & -missing).bit_length() - 1
            message = (
                f"reads vector {vector} of tile {first + tile} of DST, "
                "which was not written since it was acquired"
            )
            yield Violation(rules.DST_UNWRITTEN, message, DST)
    fresh = [first + tile for tile in code.writes if first + tile not in section.written]
    for tile, mask in code.writes.items():
        section.write_vectors(first + tile, mask)

    def apply() -> None:
        for tile in fresh:
            section.tiles[tile] = GARBAGE
        code.run(section, first, arguments)

    cost = compiled.routine.cost(grid.chip)
    yield Work((), thread.engine.sfpu_registers, apply, cost.cycles, instructions=cost.instructions)

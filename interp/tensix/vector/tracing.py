"""Follows a routine with symbols for data, to find what it reads, writes and computes."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ....dialects.sfpu import Instruction, Routine
from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import (
    LANE_TIMES_TWO,
    LANES,
    MINUS_ONE,
    ONE,
    PAYLOAD,
    REGISTERS,
    ZERO,
)
from ...memory import Fault
from ..formats import Words
from . import lanes
from .dataflow import Graph, Value

GARBAGE = 0x7FA5_A5A5
"""What a register or a vector holds until it is written: a NaN that would win most comparisons."""

_WORD = 0xFFFF_FFFF
_MULTIPLY_ADDS = (ops.MultiplyAddOp, ops.AddOp, ops.MultiplyOp)


class Trace:
    """One routine, for given values of the parameters that are added to addresses.

    Vectors of DST are numbered from the call's first tile. The parameters that are added to
    immediates stay symbols, so that a loop over them needs only one trace.
    """

    def __init__(
        self, routine: Routine, arguments: Sequence[int], chip: str, negative_ties_swap: bool
    ) -> None:
        self._graph = graph = Graph()
        self._add, self._multiply_add = lanes.ADD[chip], lanes.MULTIPLY_ADD[chip]
        self._negative_ties_swap = negative_ties_swap
        self._arguments = arguments
        self._registers = [graph.constant(GARBAGE)] * 16
        for register, words in (
            (ZERO, 0),
            (ONE, 0x3F80_0000),
            (MINUS_ONE, 0xBF80_0000),
            (LANE_TIMES_TWO, tuple(range(0, 2 * LANES, 2))),
        ):
            self._registers[register] = graph.constant(words)
        self._enabled: Value | None = None
        """1 in the lanes that are enabled, unless all are."""
        self._saved: list[Value | None] = []
        self._paired = False
        self.loaded: dict[int, Value] = {}
        """The vectors that the routine reads before it writes them."""
        self.stored: dict[int, Value] = {}
        self.immediates: dict[tuple[int, int], Value] = {}
        """Each immediate that is a parameter plus a number."""
        for instruction in routine.instructions:
            self._follow(instruction)

    @cached_property
    def function(self) -> Callable[[Words], Words]:
        """From the loaded vectors and then the immediates, to the stored vectors."""
        inputs = [*self.loaded.values(), *self.immediates.values()]
        return self._graph.compile(inputs, list(self.stored.values()))

    def _follow(self, each: Instruction) -> None:
        graph, registers, op = self._graph, self._registers, each.op
        sources = [registers[register] for register in each.reads]
        vd = each.vd or 0
        if op is ops.LoadOp:
            self._write(vd, self._vector(self._number(each)))
        elif op is ops.StoreOp:
            convert, number = lanes.UNARY.get((op, each.mode)), self._number(each)
            value = graph.apply(convert, *sources) if convert else sources[0]
            if self._enabled is not None:
                value = graph.apply(np.where, self._enabled, value, self._vector(number))
            self.stored[number] = value
        elif op is ops.SwapOp:
            self._swap(each)
        elif op is ops.TransposeOp:
            for first in (0, 4):
                results = graph.several(4, lanes.transpose, *registers[first : first + 4])
                for register, value in enumerate(results, first):
                    self._write(register, value)
        elif op in _MULTIPLY_ADDS:
            self._write(vd, self._product_plus(*sources))
        elif op in (ops.AddImmediateOp, ops.MultiplyImmediateOp):
            rest = (
                [registers[ONE], *sources]
                if op is ops.AddImmediateOp
                else [*sources, registers[ZERO]]
            )
            factor = graph.constant((each.imm or 0) << 16)
            self._write(vd, self._product_plus(factor, *rest))
        elif op is ops.ConfigureOp:
            if each.mode:
                self._paired = bool(each.imm)
            else:
                registers[vd] = graph.apply(_uniform, registers[0])
        elif op is ops.MoveOp and not each.mode:
            self._write(vd, sources[0])
        elif each.vd is not None:
            self._compute(each, vd, sources)
        elif op is not ops.NopOp:
            self._set_flags(each, sources)

    def _product_plus(self, a: Value, b: Value, c: Value) -> Value:
        graph = self._graph
        for factor, other in ((a, b), (b, a)):
            if factor == self._registers[ONE]:
                return graph.apply(self._add, other, c)
            if factor == self._registers[MINUS_ONE]:
                negated = graph.apply(lanes.UNARY[ops.MoveOp, "negate"], other)
                return graph.apply(self._add, negated, c)
        return graph.apply(self._multiply_add, a, b, c)

    def _compute(self, each: Instruction, vd: int, sources: list[Value]) -> None:
        mode, test = each.mode, ""
        if each.form.sets_flags:
            mode, test = mode.split("_")
        if each.parameter is not None:
            key = each.parameter, each.imm or 0
            if key not in self.immediates:
                self.immediates[key] = self._graph.input()
            sources.append(self.immediates[key])
        elif each.imm is not None:
            sources.append(self._graph.constant(each.imm & _WORD))
        function = (lanes.UNARY if len(sources) == 1 else lanes.BINARY)[each.op, mode]
        self._write(vd, result := self._graph.apply(function, *sources))
        if test:
            self._narrow(test, result)

    def _set_flags(self, each: Instruction, sources: list[Value]) -> None:
        if each.op is ops.SetFlagsOp:
            self._narrow(each.mode, *sources)
        elif each.op is ops.EnableLanesOp:
            self._enabled = None
        elif each.op is ops.PushFlagsOp:
            self._saved.append(self._enabled)
        elif each.op is ops.PopFlagsOp:
            self._enabled = self._saved.pop()
        else:
            enabled = self._graph.constant(1) if self._enabled is None else self._enabled
            self._enabled = self._saved[-1] if self._saved else None
            self._narrow("eq0", enabled)

    def _narrow(self, test: str, value: Value) -> None:
        passes = self._graph.apply(lanes.TESTS[test], value)
        if self._enabled is not None:
            passes = self._graph.apply(np.bitwise_and, self._enabled, passes)
        self._enabled = passes

    def _swap(self, each: Instruction) -> None:
        graph, places = self._graph, each.reads
        if self._paired:
            places += [place + PAYLOAD for place in places]
        values = [self._registers[place] for place in places]
        if each.mode == "swap":
            values = [values[position ^ 1] for position in range(len(values))]
        else:
            # Ranks compare as plain integers. Between two swaps the conversions cancel.
            values[:2] = (graph.involution(lanes.rank, key) for key in values[:2])
            order = lanes.comparator(each.mode, self._paired and self._negative_ties_swap)
            values = list(graph.several(len(values), order, *values))
            values[:2] = (graph.involution(lanes.rank, key) for key in values[:2])
        for place, value in zip(places, values, strict=True):
            if place < REGISTERS:
                self._write(place, value)

    def _write(self, register: int, value: Value) -> None:
        if self._enabled is not None:
            value = self._graph.apply(np.where, self._enabled, value, self._registers[register])
        self._registers[register] = value

    def _number(self, each: Instruction) -> int:
        address = (each.imm or 0) + (
            0 if each.parameter is None else self._arguments[each.parameter]
        )
        if address % 2 or address < 0:
            raise Fault(f"needs addresses that are even and not negative, not {address}")
        return address // 2

    def _vector(self, number: int) -> Value:
        if number not in self.stored and number not in self.loaded:
            self.loaded[number] = self._graph.input()
        return self.stored[number] if number in self.stored else self.loaded[number]


def _uniform(words: Words) -> Words:
    if (words != words[:, :1]).any():
        raise Fault("runs an sfpconfig while the lanes of L0 differ")
    return words

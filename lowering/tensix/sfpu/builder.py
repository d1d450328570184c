"""A builder of `sfpu` routines, in which vector code reads as Python.

    r = RoutineBuilder("relu", "Replaces the negative words of a tile with zeros.")
    for vector in range(32):
        x = r.load(address(0, vector))
        with r.where(x, "lt0"):
            r.assign(x, r.constant(0))
        r.store(x, address(0, vector))
    routine = r.finish()

A method that gives a `Vector` leaves its operands as they are. The others change one in place.
"""

import struct
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from ....dialects.sfpu import Instruction, InstructionOp, Routine
from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import (
    LANE_TIMES_TWO,
    MINUS_ONE,
    ONE,
    SHARED,
    ZERO,
)
from .allocation import (
    VIRTUAL,
    Place,
    Removal,
    Step,
    Transposition,
    Unit,
    allocate,
    unit_of,
)
from .hazards import pair_swaps, separate_hazards

Test = Literal["lt0", "gte0", "eq0", "ne0"]
"""A test of a word as a two's complement integer."""
Half = Literal["int32", "hi16", "lo16"]
Number = Place | int
"""An address or an immediate, to which a parameter may be added."""

_WORD = 0xFFFF_FFFF
_FIXED = {0: ZERO, 0x3F80_0000: ONE, 0xBF80_0000: MINUS_ONE}


class Vector(NamedTuple):
    """32 words in a virtual register, or in one of the constant registers."""

    register: int

    @property
    def payload(self) -> "Vector":
        """The word that follows this key through swaps, in a routine of pairs."""
        return Vector(self.register + 1)


def bits(number: float) -> int:
    """The word of an f32."""
    return struct.unpack("I", struct.pack("f", number))[0]


def _place(number: Number) -> Place:
    return number if isinstance(number, Place) else Place(number)


class RoutineBuilder:
    """Builds one routine. Values that do not fit the registers wait at the `spare` addresses.

    With `paired`, there are four registers, and each key takes its payload along when it swaps.
    """

    def __init__(
        self, name: str, about: str, *, spare: Iterable[Number] = (), paired: bool = False
    ) -> None:
        self.name, self.about, self.paired = name, about, paired
        self._spare = [_place(each) for each in spare]
        self._parameters: list[str] = []
        self._steps: list[Step] = []
        self._units: list[Unit] = []
        self._shared: dict[int, int] = {}
        self._depth = 0

    def finish(self) -> Routine:
        body: list[Instruction | str] = []
        for word, register in self._shared.items():
            body += (*_loading(0, word), Instruction(ops.ConfigureOp, vd=register))
        code = allocate(self._steps, self._units, self._spare, self.paired)
        code = pair_swaps(code) if self.paired else code
        return Routine(self.name, self.about, self._parameters, separate_hazards(body + code))

    def parameter(self, name: str) -> Place:
        """A number that each call gives. It, or `.shifted(n)`, is an address or an immediate."""
        if name not in self._parameters:
            self._parameters.append(name)
        return Place(0, self._parameters.index(name))

    def comment(self, text: str) -> None:
        """Explains what follows, unless the last comment says the same. It changes no code."""
        if self._steps and isinstance(self._steps[-1], str):
            self._steps.pop()
        if text != next((x for x in reversed(self._steps) if isinstance(x, str)), None):
            self._steps.append(text)

    def emit(
        self,
        op: type[InstructionOp],
        mode: str = "",
        vd: Vector | None = None,
        vc: Vector | None = None,
        vb: Vector | None = None,
        va: Vector | None = None,
        imm: Number | None = None,
    ) -> None:
        """One instruction, as it is given."""
        d, c, b, a = (None if each is None else each.register for each in (vd, vc, vb, va))
        offset, parameter = (None, None) if imm is None else _place(imm)
        self._steps.append(Instruction(op, mode, d, c, b, a, offset, parameter))

    # Values

    def fresh(self, words: int = 1) -> Vector:
        """A value that has not been written yet."""
        self._units.append(Unit(words))
        return Vector(VIRTUAL + 2 * (len(self._units) - 1))

    def resident(self, *home: Number) -> Vector:
        """The value at an address, or a pair at two. It is loaded only when it is needed.

        The routine may overwrite that address with whatever the value becomes.
        """
        value = self.fresh(len(home))
        self.settle(value, *home, keep=False)
        self._units[-1].at_home = True
        return value

    def settle(self, value: Vector, *home: Number, keep: bool = True) -> None:
        """Lets a value wait at an address. With `keep`, the routine leaves its last state there."""
        unit = self._units[unit_of(value.register)]
        places = [_place(each) for each in home] or unit.home
        assert not unit.at_home or places == unit.home, "a resident value cannot move"
        unit.home, unit.ends_at_home = places, keep

    def move_home(self, value: Vector, *home: Number) -> None:
        """From here on the value waits at another address, and its old one is free."""
        self._steps.append(Removal(unit_of(value.register), [_place(each) for each in home]))

    def load(self, address: Number, into: Vector | None = None) -> Vector:
        self.emit(ops.LoadOp, "int32", into := into or self.fresh(), imm=address)
        return into

    def store(self, value: Vector, address: Number, mode: Half = "int32") -> None:
        """After `hi16` or `lo16`, packing as `UInt16` gives that half of each word."""
        storable = self.copy(value) if MINUS_ONE < value.register < VIRTUAL else value
        self.emit(ops.StoreOp, mode, storable, imm=address)

    def constant(self, word: int) -> Vector:
        """A vector of one word, which must not be changed. It takes up to two instructions."""
        word &= _WORD
        if register := _FIXED.get(word) or self._shared.get(word):
            return Vector(register)
        value = self.fresh()
        self._steps += _loading(value.register, word)
        return value

    def real(self, number: float) -> Vector:
        return self.constant(bits(number))

    def shared(self, word: int) -> Vector:
        """As `constant`, but the first three words get registers for the whole routine."""
        word &= _WORD
        if word not in (*_FIXED, *self._shared) and len(self._shared) < len(SHARED):
            self._shared[word] = SHARED[len(self._shared)]
        return self.constant(word)

    def immediate(self, number: Number) -> Vector:
        """A vector of a number from 0 to 65,535, which may be a parameter."""
        self.emit(ops.LoadImmediateOp, "ushort", value := self.fresh(), imm=number)
        return value

    def set_half(self, value: Vector, half: Literal["upper", "lower"], number: Number) -> None:
        self.emit(ops.LoadImmediateOp, half, value, imm=number)

    @property
    def twice_the_lane(self) -> Vector:
        return Vector(LANE_TIMES_TWO)

    def assign(self, target: Vector, source: Vector) -> None:
        """Overwrites the enabled lanes."""
        self.emit(ops.MoveOp, "", target, source)

    def unary(
        self, op: type[InstructionOp], mode: str, source: Vector, imm: int | None = None
    ) -> Vector:
        """An instruction that does not read `vd`, such as `sfpexexp` or `sfpcast`."""
        self.emit(op, mode, result := self.fresh(), source, imm=imm)
        return result

    def binary(self, op: type[InstructionOp], mode: str, vd: Vector, vc: Vector) -> Vector:
        """An instruction that reads `vd`, on a copy. The copy is free if `vd` is not used again."""
        self.emit(op, mode, result := self.copy(vd), vc)
        return result

    def copy(self, value: Vector) -> Vector:
        return self.unary(ops.MoveOp, "", value)

    # Floats

    def mad(self, a: Vector, b: Vector, c: Vector) -> Vector:
        self.emit(ops.MultiplyAddOp, "", result := self.fresh(), c, b, a)
        return result

    def add(self, a: Vector, b: Vector) -> Vector:
        self.emit(ops.AddOp, "", result := self.fresh(), b, a, Vector(ONE))
        return result

    def sub(self, a: Vector, b: Vector) -> Vector:
        return self.mad(b, Vector(MINUS_ONE), a)

    def mul(self, a: Vector, b: Vector) -> Vector:
        self.emit(ops.MultiplyOp, "", result := self.fresh(), Vector(ZERO), b, a)
        return result

    def negate(self, value: Vector) -> Vector:
        return self.unary(ops.MoveOp, "negate", value)

    def with_sign(self, value: Vector, sign: Vector | int) -> Vector:
        """The magnitude of `value`, with the sign bit of a vector, or with a given bit."""
        if isinstance(sign, int):
            return self.unary(ops.SetSignOp, "imm", value, sign)
        return self.binary(ops.SetSignOp, "", sign, value)

    # Integers and bits

    def iadd(self, a: Vector, b: Vector | int) -> Vector:
        if isinstance(b, int) and -2048 <= b < 2048:
            return self.unary(ops.IntegerAddOp, "imm", a, b)
        if isinstance(b, int):
            a, b = self.constant(b), a
        return self.binary(ops.IntegerAddOp, "add", a, b)

    def isub(self, a: Vector, b: Vector) -> Vector:
        return self.binary(ops.IntegerAddOp, "sub", b, a)

    def and_(self, a: Vector, b: Vector) -> Vector:
        return self.binary(ops.AndOp, "", a, b)

    def or_(self, a: Vector, b: Vector) -> Vector:
        return self.binary(ops.OrOp, "", a, b)

    def xor(self, a: Vector, b: Vector) -> Vector:
        return self.binary(ops.XorOp, "", a, b)

    def shift(self, value: Vector, count: Vector | int) -> Vector:
        """Shifts left or, by a negative count, right with zeros."""
        if not isinstance(count, int):
            return self.binary(ops.ShiftOp, "", value, count)
        result = self.copy(value)
        if count:
            self.emit(ops.ShiftOp, "imm", result, imm=count)
        return result

    # Order, and moves between lanes

    def order(self, greater: Vector, lesser: Vector, mode: str = "vec_min_max") -> None:
        """A comparator, by sign and magnitude. One of the two may be a constant register."""
        self.emit(ops.SwapOp, mode, lesser, greater)

    def exchange(self, a: Vector, b: Vector) -> None:
        self.emit(ops.SwapOp, "swap", a, b)

    def transpose(self, values: Sequence[Vector]) -> None:
        """Exchanges row j of value i with row i of value j, among four values or two fours."""
        assert len(values) in (4, 8) and not self._depth
        self._steps.append(Transposition([unit_of(each.register) for each in values]))

    def rotate(self, value: Vector) -> Vector:
        """Moves each lane to the next, around each row of 8 lanes."""
        return self.unary(ops.RotateOp, "subvec_shflror1", value)

    # Conditions

    @contextmanager
    def narrowing(self) -> Generator[None]:
        """A block in which `require`, and instructions that set flags, disable lanes."""
        if self._depth:
            self.emit(ops.PushFlagsOp)
        self._depth += 1
        yield
        self._depth -= 1
        self.emit(ops.PopFlagsOp if self._depth else ops.EnableLanesOp)

    def require(self, value: Vector, test: Test) -> None:
        """Disables the lanes that fail a test, until the end of the enclosing block."""
        self.emit(ops.SetFlagsOp, test, vc=value)

    @contextmanager
    def where(self, value: Vector, test: Test) -> Generator[None]:
        """A block that writes only the lanes that pass a test. It can use up to eight values."""
        with self.narrowing():
            self.require(value, test)
            yield

    def otherwise(self) -> None:
        """Turns the rest of the enclosing block to its other lanes."""
        self.emit(ops.ComplementFlagsOp)


def _loading(register: int, word: int) -> list[Instruction]:
    high, low = divmod(word, 1 << 16)
    if not low:
        parts = [("floatb", high)]
    elif high == 0 or (high == 0xFFFF and low >> 15):
        parts = [("short" if high else "ushort", low)]
    else:
        parts = [("floatb", high), ("lower", low)]
    return [Instruction(ops.LoadImmediateOp, mode, register, imm=half) for mode, half in parts]

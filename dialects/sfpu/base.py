"""What the instructions of the `sfpu` dialect share: registers, addresses, modes and syntax."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, BlockArgument, SSAValue
from xdsl.irdl import IRDLOperation, opt_operand_def, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

LANES = 32
"""A vector is 32 words, seen as 4 rows of 8 lanes."""
REGISTERS = 8
"""`L0` to `L7` can be written by any instruction."""
ZERO, ONE, MINUS_ONE, LANE_TIMES_TWO = 9, 10, 11, 15
"""The registers that always hold 0, 1.0, −1.0, and the integer `2 * lane`."""
SHARED = (12, 13, 14)
"""The registers that only `sfpconfig` writes."""
LANE_CONFIG = 15
"""As the destination of `sfpconfig`, this is the word that holds `PAIRED_SWAPS`."""
PAIRED_SWAPS = 4
"""`ENABLE_DEST_INDEX`: a swap of `Li` and `Lj` also swaps `Li+4` and `Lj+4`."""
PAYLOAD = 4

TILE_VECTORS = 32
TILE_ROWS = 64
"""DST is addressed in rows of 16 words. A tile has 64 of them, face after face."""
DST_TILES = 8
"""Tiles of 32-bit words in all of DST."""


def address(tile: int, vector: int = 0) -> int:
    """The address in DST of one of a tile's 32 vectors.

    Vector n is the even columns (the odd ones for an odd n) of rows `4 * (n // 2 % 4)` and the next
    three, in face `n // 8`. Lane l is row `l // 8` of these, and the `l % 8`th of those columns.
    """
    return tile * TILE_ROWS + 2 * vector


@dataclass(frozen=True)
class Mode:
    """One value of an instruction's modifier."""

    value: int
    fields: str
    """The arguments of the macro that it uses. The others are 0."""
    updates: bool = False
    """Whether the instruction reads `vd` before it writes it."""
    immediates: range = range(0)
    sets_flags: bool = False


class Instruction(NamedTuple):
    """An instruction op as plain data."""

    op: type[InstructionOp]
    mode: str = ""
    vd: int | None = None
    vc: int | None = None
    vb: int | None = None
    va: int | None = None
    imm: int | None = None
    parameter: int | None = None
    """Which parameter of the routine is added to `imm`."""

    @property
    def form(self) -> Mode:
        return self.op.MODES[self.mode]

    @property
    def reads(self) -> list[int]:
        """The registers that it names and reads."""
        updated = self.vd if self.form.updates else None
        return [each for each in (self.va, self.vb, self.vc, updated) if each is not None]

    @property
    def writes(self) -> list[int]:
        """The registers that it names and writes."""
        fields = (getattr(self, field) for field in self.op.WRITES)
        return [each for each in fields if each is not None]


_REGISTER_FIELDS = ("vd", "vc", "vb", "va")


class InstructionOp(IRDLOperation):
    """One instruction of the vector unit: a `TTI_SFP…` macro of `ckernel_ops.h`.

    The arguments stand in the macro's order, without those that the mode does not use. Modes have
    the names of tt-isa-documentation, whose page for each instruction is the source of its meaning.
    """

    MACRO: ClassVar[str]
    """The arguments of the macro. `mode` is the modifier, and a digit stands for itself."""
    MODES: ClassVar[Mapping[str, Mode]]
    WRITES: ClassVar[tuple[str, ...]] = ("vd",)
    CYCLES: ClassVar[int] = 1
    LATE: ClassVar[bool] = False
    """Whether the next instruction must not read its result."""
    TAKES_PARAMETER: ClassVar[bool] = False

    offset = opt_operand_def(IndexType)
    mode = opt_prop_def(StringAttr)
    vd = opt_prop_def(IntegerAttr[I64])
    vc = opt_prop_def(IntegerAttr[I64])
    vb = opt_prop_def(IntegerAttr[I64])
    va = opt_prop_def(IntegerAttr[I64])
    imm = opt_prop_def(IntegerAttr[I64])

    @classmethod
    def of(cls, instruction: Instruction, offset: SSAValue | None = None) -> Self:
        numbers = ((field, getattr(instruction, field)) for field in (*_REGISTER_FIELDS, "imm"))
        properties: dict[str, Attribute] = {key: _number(x) for key, x in numbers if x is not None}
        if instruction.mode:
            properties["mode"] = StringAttr(instruction.mode)
        return cls.create(operands=[offset] if offset else [], properties=properties)

    @property
    def instruction(self) -> Instruction:
        vd, vc, vb, va, imm = (
            None if each is None else each.value.data
            for each in (self.vd, self.vc, self.vb, self.va, self.imm)
        )
        parameter = self.offset.index if isinstance(self.offset, BlockArgument) else None
        mode = self.mode.data if self.mode else ""
        return Instruction(type(self), mode, vd, vc, vb, va, imm, parameter)

    @classmethod
    def arguments(cls, mode: str) -> list[str]:
        """The arguments that the op shows in a mode."""
        used = cls.MODES[mode].fields.split()
        return [each for each in cls.MACRO.split() if each in used or (each == "mode" and mode)]

    def verify_(self) -> None:
        instruction = self.instruction
        if instruction.mode not in self.MODES:
            raise VerifyException(self._unknown_mode(instruction.mode))
        if set(self.properties) != set(expected := self.arguments(instruction.mode)):
            raise VerifyException(f"takes ({', '.join(expected)})")
        if self.offset and not (self.TAKES_PARAMETER and instruction.parameter is not None):
            raise VerifyException("cannot add this value to its immediate")
        imm, allowed = instruction.imm, instruction.form.immediates
        if imm is not None and not self.offset and imm not in allowed:
            steps = f" in steps of {allowed.step}" * (allowed.step > 1)
            bounds = f"from {allowed[0]} to {allowed[-1]}{steps}"
            raise VerifyException(f"the immediate must be {bounds}, not {imm}")
        for register in instruction.reads:
            if register not in range(16):
                raise VerifyException(f"there is no register L{register}")
        if complaint := self.complaint(instruction):
            raise VerifyException(complaint)

    def complaint(self, instruction: Instruction) -> str | None:
        """Why the instruction cannot have these registers, if so."""
        for register in instruction.writes:
            if register not in range(REGISTERS):
                return f"can write only L0 to L7, not L{register}"
        return None

    @classmethod
    def _unknown_mode(cls, mode: str) -> str:
        known = ", ".join(each or "none" for each in cls.MODES)
        return f"the mode must be one of {known}, not {mode or 'none'}"

    def print(self, printer: Printer) -> None:
        instruction = self.instruction

        def print_argument(field: str) -> None:
            value = getattr(instruction, field)
            if field == "imm" and self.offset:
                printer.print_ssa_value(self.offset)
                printer.print_string(" + ")
            printer.print_string(f"L{value}" if field in _REGISTER_FIELDS else str(value))

        with printer.in_parens():
            printer.print_list(self.arguments(instruction.mode), print_argument)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, offsets = parser.pos, list[SSAValue]()

        def parse_argument() -> tuple[str, int | str]:
            if (word := parser.parse_optional_identifier()) is not None:
                is_register = re.fullmatch(r"L[0-9]{1,2}", word)
                return ("register", int(word[1:])) if is_register else ("mode", word)
            if (offset := parser.parse_optional_unresolved_operand()) is not None:
                offsets.append(parser.resolve_operand(offset, IndexType()))
                parser.parse_punctuation("+")
            if not -(1 << 31) <= (number := parser.parse_integer(allow_boolean=False)) < 1 << 31:
                parser.raise_error("the immediate is out of range", start)
            return "imm", number

        given = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_argument)
        mode = next((str(value) for kind, value in given if kind == "mode"), "")
        if mode not in cls.MODES:
            parser.raise_error(cls._unknown_mode(mode), start)
        fields = cls.arguments(mode)
        kinds = ["register" if field in _REGISTER_FIELDS else field for field in fields]
        if kinds != [kind for kind, _ in given]:
            parser.raise_error(f"'{cls.name}' takes ({', '.join(fields)})", start)
        properties = {
            field: StringAttr(value) if isinstance(value, str) else _number(value)
            for field, (_, value) in zip(fields, given, strict=True)
        }
        return cls.create(operands=offsets, properties=properties)


_SMALL_NUMBERS = [IntegerAttr(number, i64) for number in range(DST_TILES * TILE_ROWS)]


def _number(value: int) -> IntegerAttr[I64]:
    return _SMALL_NUMBERS[value] if 0 <= value < len(_SMALL_NUMBERS) else IntegerAttr(value, i64)

"""What the tile ops share: their `ins(...) outs(...)` syntax, and the rules on their operands."""

from collections.abc import Collection, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, StringAttr, f32, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, operand_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .chips import chip_of
from .kernel import AllocTileOp
from .types import DYNAMIC, Element, Tile, TileType, constant_of, require

FLOATS = (Element.F32, Element.F16)
NUMBERS = (*FLOATS, Element.I32)
WORDS = (*NUMBERS, Element.BF16, Element.UI32)
"""The elements of 16 and 32 bits."""


def static_tile(value: SSAValue) -> Tile:
    """As much of a tile as is known before the kernel runs."""
    if not isinstance(owner := value.owner, AllocTileOp):
        raise VerifyException(f"expected a tile from pto.alloc_tile, not a {value.type}")
    address = constant_of(owner.addr)
    return owner.result.type.tile._replace(address=DYNAMIC if address is None else address)


def agree(first: int, second: int) -> bool:
    return first == second or DYNAMIC in (first, second)


def holds(name: str, tile: Tile, elements: Collection[Element]) -> None:
    require(tile.element in elements, f"{name} holds {' or '.join(elements)}, not {tile.element}")


def has_valid(name: str, tile: Tile, rows: int, cols: int) -> None:
    require(
        agree(tile.valid_rows, rows) and agree(tile.valid_cols, cols),
        f"{name} must be valid in {rows}x{cols}, not in {tile.valid_rows}x{tile.valid_cols}",
    )


def row_major(**tiles: Tile) -> None:
    for name, tile in tiles.items():
        require(not tile.col_major, f"{name} must be row-major")


def one_row(**tiles: Tile) -> None:
    for name, tile in tiles.items():
        require(tile.rows == 1, f"{name} must have one row, not {tile.rows}")


def has_room(name: str, tile: Tile, needed: int) -> None:
    require(tile.bytes >= needed, f"{name} needs {needed} bytes, and has {tile.bytes}")


def apart(dst: Tile, /, **others: Tile) -> None:
    for name, other in others.items():
        if DYNAMIC not in (dst.address, other.address):
            before = dst.address + dst.bytes <= other.address
            after = other.address + other.bytes <= dst.address
            require(before or after, f"{name}, at {other.address}, overlaps the tile written")


def alike(dst: Tile, **sources: Tile) -> None:
    """The sources of an elementwise op, which may be `dst` itself but may not straddle it."""
    row_major(dst=dst, **sources)
    for name, source in sources.items():
        holds(name, source, [dst.element])
        has_valid(name, source, *dst.valid)
        if (source.address, source.cols) != (dst.address, dst.cols):
            apart(dst, **{name: source})


class DestinationOp(IRDLOperation):
    """An op that reads `ins` and writes `dst`, in the order of the vendor's call."""

    ins = var_operand_def()
    dst = operand_def()

    MODE: ClassVar[tuple[str, Collection[str]] | None] = None
    """The name and the values of the op's one property, if it has one."""

    def __init__(self, dst: SSAValue, *ins: SSAValue, mode: str | None = None) -> None:
        properties = {self.MODE[0]: StringAttr(mode)} if self.MODE and mode else {}
        super().__init__(operands=[ins, dst], properties=properties)

    @property
    def mode(self) -> str | None:
        found = self.properties.get(self.MODE[0]) if self.MODE else None
        return found.data if isinstance(found, StringAttr) else None

    def verify_(self) -> None:
        for key in self.attributes:
            require("." in key, f"unknown attribute '{key}'")
        if self.MODE and self.mode is not None:
            key, modes = self.MODE
            require(self.mode in modes, f"{key} is one of {', '.join(modes)}, not '{self.mode}'")

    def print(self, printer: Printer) -> None:
        for keyword, values in ((" ins", self.ins), (" outs", [self.dst])):
            printer.print_string(keyword)
            with printer.in_parens():
                printer.print_list(values, printer.print_ssa_value)
                printer.print_string(" : ")
                printer.print_list((value.type for value in values), printer.print_attribute)
        printer.print_op_attributes({**self.properties, **self.attributes})

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ins, outs = _parse_group(parser, "ins"), _parse_group(parser, "outs")
        if len(outs) != 1:
            parser.raise_error(f"{cls.name} has one operand in outs, not {len(outs)}")
        attributes = parser.parse_optional_attr_dict()
        properties: dict[str, Attribute] = {}
        if cls.MODE and cls.MODE[0] in attributes:
            properties[cls.MODE[0]] = attributes.pop(cls.MODE[0])
        return cls.create(operands=[*ins, *outs], properties=properties, attributes=attributes)


def _parse_group(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    parser.parse_keyword(keyword)
    with parser.in_parens():
        position = parser.pos
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return parser.resolve_operands(names, types, position)


class VectorOp(DestinationOp):
    """An op of the vector pipe, from tiles to a tile."""

    FORMS: ClassVar[Sequence[str]]
    """The names in `ins`, for each overload. All are tiles but `scalar`, which comes last."""
    ORDERS: ClassVar[bool] = False
    """Whether it orders its elements, which may then be bf16 only on A5."""

    @property
    def form(self) -> list[str]:
        for form in self.FORMS:
            if len(names := form.split()) == len(self.ins):
                return names
        forms = " or ".join(f"({', '.join(form.split())})" for form in self.FORMS)
        raise VerifyException(f"ins is {forms}, not {len(self.ins)} operands")

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        """The op's constraints. They run again in the interpreter, when every size is known."""
        raise NotImplementedError

    def verify_(self) -> None:
        super().verify_()
        operands = dict(zip(self.form, self.ins, strict=True))
        scalar = operands.pop("scalar", None)
        dst, tiles = static_tile(self.dst), [static_tile(tile) for tile in operands.values()]
        if scalar is not None:
            require(not isinstance(scalar.type, TileType), "the last of ins is a scalar")
            self.check_scalar(scalar, dst, tiles)
        if self.ORDERS and tiles[0].element == Element.BF16 and (chip := chip_of(self)):
            require(chip.compares_bf16, f"{chip.name} cannot order bf16; convert it to f32")
        self.check(dst, tiles)

    def check_scalar(self, scalar: SSAValue, dst: Tile, tiles: Sequence[Tile]) -> None:
        element = tiles[0].element if dst.element == Element.UI8 and tiles else dst.element
        types = (i32, IndexType()) if element in (Element.I32, Element.UI32) else (f32,)
        wanted = " or ".join(map(str, types))
        require(scalar.type in types, f"the scalar for {element} is {wanted}, not {scalar.type}")

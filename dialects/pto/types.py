"""The types of the `pto` dialect, and `Tile`, the plain value that a tile has when it runs."""

from enum import auto
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IntAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
    bf16,
    f16,
    f32,
    i32,
)
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from .chips import BLOCK_BYTES, MAX_TILE_ROWS

DYNAMIC = -1
"""A size or an address that is known only when the kernel runs."""
PAD_ZERO, PAD_MAX, PAD_MIN = 1, 2, 3
"""The values of `PadValue`: for floats 0, +inf and -inf."""


class Element(StrEnum):
    """What a tile may hold."""

    F32 = auto()
    F16 = auto()
    BF16 = auto()
    I32 = auto()
    UI32 = auto()
    UI8 = auto()

    @cached_property
    def size(self) -> int:
        return _ELEMENTS[self][1]

    @property
    def type(self) -> Attribute:
        return _ELEMENTS[self][0]

    @staticmethod
    def of(element_type: Attribute) -> "Element":
        if (element := _BY_TYPE.get(element_type)) is None:
            raise VerifyException(f"elements are one of {', '.join(Element)}, not {element_type}")
        return element


_ELEMENTS: dict[Element, tuple[Attribute, int]] = {
    Element.F32: (f32, 4),
    Element.F16: (f16, 2),
    Element.BF16: (bf16, 2),
    Element.I32: (i32, 4),
    Element.UI32: (IntegerType(32, Signedness.UNSIGNED), 4),
    Element.UI8: (IntegerType(8, Signedness.UNSIGNED), 1),
}
_BY_TYPE = {element.type: element for element in Element}


def require(holds: object, rule: str) -> None:
    if not holds:
        raise VerifyException(rule)


def constant_of(value: SSAValue) -> int | None:
    """The integer that `value` is, if an `arith.constant` defines it."""
    match value.owner:
        case arith.ConstantOp(value=IntegerAttr() as attr):
            return attr.value.data
        case _:
            return None


class Tile(NamedTuple):
    """`rows` × `cols` elements of UB, of which ops touch the valid corner."""

    element: Element
    rows: int
    cols: int
    valid_rows: int
    valid_cols: int
    pad: int = 0
    col_major: bool = False
    address: int = DYNAMIC

    @property
    def bytes(self) -> int:
        return self.rows * self.cols * self.element.size

    @property
    def valid(self) -> tuple[int, int]:
        return self.valid_rows, self.valid_cols

    @property
    def is_full(self) -> bool:
        return self.valid == (self.rows, self.cols)


def _extent(rows: int, cols: int) -> str:
    return "x".join("?" if size == DYNAMIC else str(size) for size in (rows, cols))


def _parse_size(parser: AttrParser) -> int:
    if parser.parse_optional_punctuation("?"):
        return DYNAMIC
    return parser.parse_shape_dimension(allow_dynamic=False)


def _parse_extent(parser: AttrParser) -> tuple[int, int]:
    rows = _parse_size(parser)
    parser.parse_shape_delimiter()
    return rows, _parse_size(parser)


@irdl_attr_definition
class TileType(ParametrizedAttribute, TypeAttribute):
    """A tile of the unified buffer: `Tile<TileType::Vec, ...>`.

    `valid` is the corner that ops touch, with `?` for a size that `pto.alloc_tile` supplies.
    `pad` is what `pto.tfillpad_inplace` writes beyond it: 1 zero, 2 +inf, 3 -inf; for integers,
    the greatest and the least.

    1. A row is a multiple of 32 bytes, and there are at most 4,095 rows.
    2. A `col_major` tile is one column, a multiple of 32 bytes long: a value for each row.
    3. The valid corner is not empty, and lies within the tile.

    ```text
    !pto.tile_buf<vec, 2x16xf32, valid=2x13, pad=3>
    ```
    """

    name = "pto.tile_buf"

    element_type: Attribute
    rows: IntAttr
    cols: IntAttr
    valid_rows: IntAttr
    valid_cols: IntAttr
    pad: IntAttr
    col_major: IntAttr

    @staticmethod
    def of(tile: Tile) -> "TileType":
        sizes = (tile.rows, tile.cols, *tile.valid, tile.pad, int(tile.col_major))
        return TileType(tile.element.type, *map(IntAttr, sizes))

    @property
    def tile(self) -> Tile:
        return Tile(
            Element.of(self.element_type),
            self.rows.data,
            self.cols.data,
            self.valid_rows.data,
            self.valid_cols.data,
            self.pad.data,
            bool(self.col_major.data),
        )

    def verify(self) -> None:
        tile = self.tile
        shape = _extent(tile.rows, tile.cols)
        require(min(tile.rows, tile.cols) > 0, f"a tile's shape is static and not empty: {shape}")
        line = (tile.rows if tile.col_major else tile.cols) * tile.element.size
        require(line % BLOCK_BYTES == 0, f"a tile's line is a multiple of 32 bytes, not {line}")
        if tile.col_major:
            require(tile.cols == 1, f"a col_major tile is one column, not {shape}")
        else:
            require(tile.rows <= MAX_TILE_ROWS, f"a tile has at most 4095 rows, not {tile.rows}")
        for size, limit in zip(tile.valid, (tile.rows, tile.cols), strict=True):
            fits = size == DYNAMIC or 0 < size <= limit
            require(fits, f"the valid corner {_extent(*tile.valid)} does not fit {shape}")
        require(0 <= tile.pad <= PAD_MIN, f"pad is from 0 to 3, not {tile.pad}")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> list[Attribute]:
        with parser.in_angle_brackets():
            parser.parse_keyword("vec")
            parser.parse_punctuation(",")
            valid = shape = _parse_extent(parser)
            parser.parse_shape_delimiter()
            element_type = parser.parse_type()
            pad = col_major = 0
            while parser.parse_optional_punctuation(","):
                key = parser.parse_identifier()
                parser.parse_punctuation("=")
                if key == "valid":
                    valid = _parse_extent(parser)
                elif key == "pad":
                    pad = parser.parse_integer()
                elif key == "blayout":
                    parser.parse_keyword("col_major")
                    col_major = 1
                else:
                    parser.raise_error(f"a tile takes valid, pad and blayout, not '{key}'")
        return [element_type, *map(IntAttr, (*shape, *valid, pad, col_major))]

    def print_parameters(self, printer: Printer) -> None:
        tile = self.tile
        parts = ["vec", f"{tile.rows}x{tile.cols}x{tile.element}"]
        if not tile.is_full:
            parts.append(f"valid={_extent(*tile.valid)}")
        if tile.pad:
            parts.append(f"pad={tile.pad}")
        if tile.col_major:
            parts.append("blayout=col_major")
        printer.print_string(f"<{', '.join(parts)}>")


@irdl_attr_definition
class PtrType(ParametrizedAttribute, TypeAttribute):
    """A pointer into the unified buffer (`ub`) or global memory (`gm`, the default).

    ```text
    !pto.ptr<f32, ub>
    ```
    """

    name = "pto.ptr"

    element_type: Attribute
    space: StringAttr

    @staticmethod
    def of(element_type: Attribute, space: str) -> "PtrType":
        return PtrType(element_type, StringAttr(space))

    @property
    def element_bytes(self) -> int:
        found = self.element_type
        if not isinstance(found, FixedBitwidthType):
            raise VerifyException(f"a pointer is to integers or floats, not to {found}")
        return found.size

    def verify(self) -> None:
        require(self.element_bytes > 0, f"a pointer's element has a size: {self.element_type}")
        space = self.space.data
        require(space in ("ub", "gm"), f"a pointer's address space is ub or gm, not '{space}'")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> list[Attribute]:
        with parser.in_angle_brackets():
            element_type = parser.parse_type()
            space = parser.parse_identifier() if parser.parse_optional_punctuation(",") else "gm"
        return [element_type, StringAttr(space)]

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(self.element_type)
            printer.print_string(f", {self.space.data}")


class ViewType(ParametrizedAttribute, TypeAttribute):
    """A matrix in global memory, whose sizes are operands of the op that makes it."""

    @property
    def element(self) -> Element:
        return Element.of(self.parameters[0])

    def verify(self) -> None:
        Element.of(self.parameters[0])

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> list[Attribute]:
        with parser.in_angle_brackets():
            for _ in range(2):
                parser.parse_punctuation("?")
                parser.parse_shape_delimiter()
            return [parser.parse_type()]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<?x?x{self.element}>")


@irdl_attr_definition
class TensorViewType(ViewType):
    """A row-major matrix in global memory: `!pto.tensor_view<?x?xf32>`."""

    name = "pto.tensor_view"
    element_type: Attribute


@irdl_attr_definition
class PartitionType(ViewType):
    """A rectangle of a tensor view, the vendor's `GlobalTensor`."""

    name = "pto.partition_tensor_view"
    element_type: Attribute

"""Small tables of f32 or i32, held as bit patterns.

xDSL's `dense<…>` loses infinities and the sign of zero in text, so tables have their own syntax.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

from xdsl.dialects.builtin import I32, DenseArrayBase, f32, i32
from xdsl.ir import Attribute
from xdsl.parser import Parser
from xdsl.printer import Printer

Table = DenseArrayBase[I32]


def _layout(count: int, element: Attribute) -> str:
    return f"<{count}{'f' if element == f32 else 'i'}"


def pack(values: Sequence[float], element: Attribute) -> Table:
    try:
        packed = struct.pack(_layout(len(values), element), *values)
    except (struct.error, OverflowError):
        raise ValueError(f"a value of this table does not fit {element}") from None
    return DenseArrayBase.from_list(i32, struct.unpack(_layout(len(values), i32), packed))


def unpack(table: Table, element: Attribute) -> Sequence[float]:
    return struct.unpack(_layout(len(table), element), table.data.data)


def parse_table(parser: Parser) -> list[float]:
    def number() -> float:
        sign = -1 if parser.parse_optional_punctuation("-") else 1
        if word := parser.parse_optional_keyword_in({"inf", "nan"}):
            return math.copysign(float(word), sign)
        return sign * parser.parse_number()

    return parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, number)


def print_table(printer: Printer, values: Sequence[float]) -> None:
    printer.print_string(f" [{', '.join(map(_spell, values))}]")


def _spell(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    if math.isnan(value):
        return "-nan" if math.copysign(1, value) < 0 else "nan"
    digits, e, exponent = f"{value:.9g}".partition("e")  # Nine digits tell any two f32 apart.
    point = "" if "." in digits or math.isinf(value) else ".0"
    return f"{digits}{point}{e}{exponent}"

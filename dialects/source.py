"""Parsing, verifying and printing modules, with every error at its source line."""

from __future__ import annotations

import bisect
import re
import unicodedata
from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import FileLineColLoc, IntegerAttr, ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.lexer import Location

from .diagnostics import SortirError, location_attr, op_error
from .host import FORMAT, FORMAT_VERSION

MAX_SOURCE_BYTES = 16 << 20
MAX_NESTING = 64
_COMMENT_LINE = re.compile(r"^[ \t]*+//.*", re.MULTILINE)


class LocatingParser(Parser):
    """A parser that gives each op the position where it was written."""

    def __init__(self, ctx: Context, text: str, name: str, first_line: int = 1) -> None:
        self._name, self._first_line, self._depth = name, first_line, 0
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        super().__init__(ctx, text, name)

    def locate(self, position: int) -> Location:
        line = bisect.bisect_right(self._line_starts, position) - 1
        return Location(self._name, line + self._first_line, position - self._line_starts[line] + 1)

    def parse_operation(self) -> Operation:
        location = self.locate(self.pos)
        if self._depth > MAX_NESTING:
            raise SortirError(f"regions nest more than {MAX_NESTING} deep", location)
        self._depth += 1
        op = super().parse_operation()
        self._depth -= 1
        if not isinstance(op.location, FileLineColLoc):
            op.location = location_attr(location)
        return op


def check_size(text: str, name: str) -> None:
    if len(text) > MAX_SOURCE_BYTES:
        raise SortirError("the source is larger than the limit of 16 MiB", Location(name, 1, 1))


def parse(
    ctx: Context, text: str, name: str, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    """Parse `text` without verifying it."""
    check_size(text, name)
    text = _COMMENT_LINE.sub("", text)  # xDSL's lexer takes memory for each comment that it skips.
    parser = None
    try:
        parser = LocatingParser(ctx, text, name, first_line)
        return _with_plain_names(parser.parse_module(implicit_module))
    except SortirError:
        raise
    except ParseError as error:
        _, line, column = error.span.get_location()
        message = error.msg.replace("Could not parse entire input!", "expected an op here")
        message = re.sub(r"(?<=^Unexpected character: )[^!-~]$", _name_of_character, message)
        raise SortirError(message, Location(name, line + first_line - 1, column)) from None
    except Exception as error:
        # xDSL's constructors reject bad text with whichever exception comes to hand.
        cause = "brackets nest too deeply" if isinstance(error, RecursionError) else _gist(error)
        where = parser.locate(parser.pos) if parser else Location(name, first_line, 1)
        raise SortirError(f"cannot parse this: {cause}", where) from None


def _name_of_character(match: re.Match[str]) -> str:
    """Text that was pasted from a page can hold characters that look like others, or like none."""
    return f"U+{ord(match[0]):04X} {unicodedata.name(match[0], '')}".strip()


def _with_plain_names(module: ModuleOp) -> ModuleOp:
    """xDSL strips one `_N` from a name, and can neither clone `%_1` nor keep `%a_1_2` unique."""
    for op in module.walk():
        blocks = (block for region in op.regions for block in region.blocks)
        for value in (*op.results, *(argument for block in blocks for argument in block.args)):
            parts = (value.name_hint or "").split("_")
            while parts and parts[-1].isdigit():
                parts.pop()
            value.name_hint = "_".join(parts) or None
    return module


def _gist(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def verify(module: ModuleOp) -> None:
    """xDSL's verifier, plus what it lets pass: use before definition, and misspelt attributes."""
    version = module.attributes.get(FORMAT)
    if version is not None and not (
        isa(version, IntegerAttr) and 1 <= version.value.data <= FORMAT_VERSION
    ):
        raise op_error(module, f"has format {version}; this sortir reads up to {FORMAT_VERSION}")
    _verify_op(module, set())


def _verify_op(op: Operation, visible: set[SSAValue]) -> None:
    for operand in op.operands:
        if operand not in visible:
            name = f"%{operand.name_hint}" if operand.name_hint else "a value"
            raise op_error(op, f"uses {name} where it is not defined")
    for region in op.regions:
        if len(region.blocks) > 1:
            raise op_error(op, "has a region of several blocks; use scf for control flow")
        for block in region.blocks:
            _verify_block(block, set() if op.has_trait(IsolatedFromAbove) else visible)
    try:
        op.verify(verify_nested_ops=False)
        for region in op.regions:
            if region.blocks and region.block.is_empty:
                region.verify()
    except SortirError:
        raise
    except (VerifyException, ValueError, TypeError, IndexError, AssertionError) as error:
        raise op_error(op, _gist(error)) from None
    if op.attributes and isinstance(op, IRDLOperation) and not op.regions:
        known = op.get_irdl_definition().attributes
        for name in op.attributes:
            if name not in known and "." not in name and not name.endswith("SegmentSizes"):
                raise op_error(op, f"has no attribute '{name}'")


def _verify_block(block: Block, visible: set[SSAValue]) -> None:
    defined: list[SSAValue] = list(block.args)
    visible.update(defined)
    for op in block.ops:
        _verify_op(op, visible)
        defined += op.results
        visible.update(op.results)
    visible.difference_update(defined)


def print_module(module: ModuleOp) -> str:
    stream = StringIO()
    Printer(stream).print_op(module)
    return stream.getvalue() + "\n"

"""Source locations, and the errors that every layer reports."""

from __future__ import annotations

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException
from xdsl.utils.lexer import Location


class SortirError(DiagnosticException):
    """An expected failure. It prints as `file:line:col: error: message`."""

    def __init__(self, message: str, location: Location | str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = None if location is None else str(location)

    def __str__(self) -> str:
        prefix = f"{self.location}: " if self.location else ""
        return f"{prefix}error: {self.message}"


class DeviceFault(SortirError):
    """A well-formed program broke a rule of the machine while it ran."""


def location_of(op: Operation | None) -> Location | None:
    """Where `op` was written or, failing that, the nearest op around it."""
    while op is not None:
        if isinstance(found := op.location, FileLineColLoc):
            return Location(found.filename.data, found.line.data, found.column.data)
        op = op.parent_op()
    return None


def location_attr(location: Location) -> FileLineColLoc:
    return FileLineColLoc(StringAttr(location.file), IntAttr(location.line), IntAttr(location.col))


def op_error(op: Operation, message: str) -> SortirError:
    """An error about `op`, at its source line."""
    return SortirError(f"'{op.name}' {message}", location_of(op))

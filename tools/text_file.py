"""Reading IR text from a file or standard input."""

from __future__ import annotations

import sys

from ..dialects.diagnostics import SortirError
from ..dialects.source import MAX_SOURCE_BYTES


def display_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def read_text(path: str) -> str:
    name = display_name(path)
    try:
        with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
        if len(data) > MAX_SOURCE_BYTES:
            raise SortirError("the source is larger than the limit of 16 MiB", name)
        return data.decode("utf-8-sig")
    except OSError as error:
        raise SortirError(f"cannot read this file: {error.strerror}", name) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SortirError("this is not UTF-8 text; save IR as UTF-8", f"{name}:{line}:1") from None

"""Reading IR text from a file or standard input."""

from __future__ import annotations

import sys

from ..dialects.diagnostics import SortirError
from ..dialects.source import MAX_SOURCE_BYTES

_FROM_PYTORCH = "write a PyTorch model with torch.export.save, to a name that ends in .pt2"
_BINARY = {
    b"PK\x03\x04": f"this is a zip archive, not text; {_FROM_PYTORCH}",
    b"\x80\x02": f"this is a pickle, which would run code when loaded; {_FROM_PYTORCH}",
    b"ML\xefR": "this is MLIR bytecode; save the module as text",
}
"""What to say about a file that starts with these bytes."""


def display_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def read_text(path: str) -> str:
    name = display_name(path)
    try:
        with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
        for start, cause in _BINARY.items():
            if data.startswith(start):
                raise SortirError(cause, name)
        if len(data) > MAX_SOURCE_BYTES:
            raise SortirError("the source is larger than the limit of 16 MiB", name)
        return data.decode("utf-8-sig")
    except OSError as error:
        raise SortirError(f"cannot read this file: {error.strerror}", name) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SortirError("this is not UTF-8 text; save IR as UTF-8", f"{name}:{line}:1") from None

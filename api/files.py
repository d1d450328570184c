"""Writing files so that a failure leaves what was there."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..dialects.diagnostics import SortirError


def write_file(path: Path, content: str | bytes) -> None:
    _write_all(path.parent, {path.name: content})


def write_folder(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """Add `files` to `folder`, which is made if need be. Its other files stay."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SortirError(f"cannot make this folder: {error.strerror}", str(folder)) from None
    _write_all(folder, files)
    return [folder / name for name in files]


def _write_all(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name in files:
        if (path := folder / name).exists() and not path.is_file():
            raise SortirError("cannot write here: it is not a regular file", str(path))
    try:
        with tempfile.TemporaryDirectory(prefix=".sortir-", dir=folder) as staging:
            for name, content in files.items():
                data = content.encode() if isinstance(content, str) else content
                Path(staging, name).write_bytes(data)
            for name in files:
                os.replace(Path(staging, name), folder / name)
    except OSError as error:
        raise SortirError(f"cannot write here: {error.strerror}", str(folder)) from None

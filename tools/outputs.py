"""Refuses, before any work, output files that would replace each other or an input."""

from __future__ import annotations

import os
import sys
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress

from ..dialects.diagnostics import SortirError


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str] = ()) -> None:
    """`outputs` holds the path that each flag gives, if it gives one."""
    taken = {_identity(path): "is an input" for path in inputs}
    with suppress(OSError):
        taken[_file(os.fstat(sys.stdout.fileno()))] = "takes the standard output"
    for flag, path in outputs.items():
        if path is None:
            continue
        if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
            raise SortirError("cannot write here: its folder does not exist", path)
        if cause := taken.get(identity := _identity(path)):
            raise SortirError(f"{flag} cannot write here: this file {cause}", path)
        taken[identity] = f"is written by {flag} too"


def _identity(path: str) -> Hashable:
    try:
        return _file(os.stat(path))
    except OSError:
        return os.path.realpath(path)


def _file(status: os.stat_result) -> Hashable:
    return status.st_dev, status.st_ino

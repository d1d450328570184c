"""Turns every expected failure into a message and an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import TextIO

from ..dialects.diagnostics import DeviceFault, SortirError

# A last collection, of objects that die with the process anyway, took a quarter of a short command.
atexit.register(gc.freeze)


def _escape_unprintable(stream: TextIO) -> None:
    """Reports hold µ, × and users' paths, which not every terminal can encode."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")


def exit_status(action: Callable[[], int]) -> int:
    _escape_unprintable(sys.stdout)
    try:
        status = action()
        sys.stdout.flush()
        return status
    except SortirError as error:
        print(error, file=sys.stderr)
        return 1 if isinstance(error, DeviceFault) else 2
    except MemoryError:
        print("error: there is not enough memory for this input", file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130

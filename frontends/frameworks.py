"""Loading a framework, and finding the user's own line among its stack frames."""

from __future__ import annotations

import importlib
import re
import traceback
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xdsl.utils.lexer import Location

from ..dialects.diagnostics import SortirError

_EXTRAS = {"jax": "JAX", "torch": "PyTorch", "onnx": "the onnx package"}
_OURS = tuple(f"{Path(__file__).parent.parent / folder}/" for folder in ("frontends", "api"))
_FRAMEWORK = re.compile(r"-packages/(?:jax|jaxlib|torch|numpy)/|/contextlib\.py$|^<(?:eval|frozen)")
_FRAME = re.compile(r'File "([^"\n]*)", line (\d{1,9})')


def framework(module: str, purpose: str, location: Location | str | None = None) -> Any:
    """A module of a framework, which sortir installs only as an extra."""
    try:
        return importlib.import_module(module)
    except ImportError:
        extra = module.partition(".")[0].removesuffix("lib")
        advice = f"install sortir with its extra, [{extra}]"
        raise SortirError(f"{purpose} needs {_EXTRAS[extra]}: {advice}", location) from None


def users_line(frames: Iterable[Location]) -> Location | None:
    """The first of `frames`, innermost first, that is neither ours nor a framework's."""
    own = (x for x in frames if not x.file.startswith(_OURS) and not _FRAMEWORK.search(x.file))
    return next(own, None)


def line_in_trace(text: str) -> Location | None:
    """The user's line in a Python traceback that a file has stored."""
    return users_line(Location(file, int(line), 1) for file, line in _FRAME.findall(text)[::-1])


def calling_line() -> Location | None:
    frames = traceback.walk_stack(None)
    return users_line(Location(frame.f_code.co_filename, line, 1) for frame, line in frames)


@contextmanager
def tracing(name: str) -> Generator[None]:
    """Reports what goes wrong while the framework `name` runs the user's function."""
    try:
        yield
    except SortirError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[::-1]
        where = users_line(Location(x.filename, x.lineno or 1, 1) for x in frames)
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise SortirError(f"{name} cannot trace this: {cause}", where or calling_line()) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]

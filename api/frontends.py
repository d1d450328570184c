"""Text in any of the accepted forms, to a verified module."""

from __future__ import annotations

import re
from collections.abc import Callable
from io import StringIO
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr

from ..dialects import host, source
from .families import load
from .registry import family_of, implied_target, new_context

_STABLEHLO_OP = re.compile(r'^[^/\n]*=[ \t]*"?(?:stablehlo|chlo)\.\w', re.MULTILINE)
_PTO_ASSEMBLY = re.compile(r"(?:\s++|//.*+)*+(?:\.(?:target|arg|const)|v(?:sort32|mrgsort4))\b")
"""How assembly starts, for text that has no file name."""


def parse_text(
    context: Context, text: str, name: str, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    text = StringIO(text.removeprefix("\ufeff"), newline=None).read()
    if name.lower().endswith(".ptoasm") or _PTO_ASSEMBLY.match(text):
        return load("dialects.pto.assembly:parse_assembly")(text, name, first_line)
    if _STABLEHLO_OP.search(text):
        return load("frontends.stablehlo:import_text")(text, name, first_line)
    return source.parse(context, text, name, first_line, implicit_module)


def read_module(text: str, name: str, target: str | None = None) -> ModuleOp:
    """Lowered IR that names no target is held to the rules of `target`, if that is its family's."""
    module = parse_text(new_context(), text, name)
    if target and host.TARGET not in module.attributes:
        implied = implied_target(module)
        if implied and target in family_of(implied).targets:
            module.attributes[host.TARGET] = StringAttr(target)
    source.verify(module)
    return module


def from_jax(fn: Callable[..., Any], *example_args: Any) -> str:
    """The IR text of `fn`, traced for arguments of the examples' shapes and types."""
    from .arrays import as_array  # It loads NumPy, which reading a file does not need.

    arguments = (as_array(x) if hasattr(x, "detach") else x for x in example_args)
    return load("frontends.stablehlo:from_jax")(fn, *arguments)

"""Text in any of the accepted forms, to a verified module."""

from __future__ import annotations

import re

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..dialects import source
from .families import load
from .registry import new_context

_STABLEHLO_OP = re.compile(r'^[^/\n]*=[ \t]*"?(?:stablehlo|chlo)\.\w', re.MULTILINE)


def parse_text(
    context: Context, text: str, name: str, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    if _STABLEHLO_OP.search(text):
        return load("api.stablehlo:import_text")(text, name, first_line)
    return source.parse(context, text, name, first_line, implicit_module)


def read_module(text: str, name: str) -> ModuleOp:
    module = parse_text(new_context(), text, name)
    source.verify(module)
    return module

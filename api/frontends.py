"""Text in any of the accepted forms, to a verified module."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..dialects import source
from .registry import new_context


def parse_text(
    context: Context, text: str, name: str, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    return source.parse(context, text, name, first_line, implicit_module)


def read_module(text: str, name: str) -> ModuleOp:
    module = parse_text(new_context(), text, name)
    source.verify(module)
    return module

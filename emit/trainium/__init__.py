"""Writes a lowered Trainium module as NKI Python."""

from xdsl.dialects.builtin import ModuleOp

from .printer import NkiPrinter

FILE = "kernel.py"


def emit(module: ModuleOp) -> dict[str, str]:
    """One file: an `@nki.jit` function for each kernel, and the host function that calls them."""
    printer = NkiPrinter()
    printer.module(module)
    return {FILE: printer.text}

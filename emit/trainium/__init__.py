"""Writes a lowered Trainium module as NKI Python."""

from ..package import Package
from .printer import NkiPrinter


def emit(package: Package) -> dict[str, str]:
    """One file: an `@nki.jit` function for each kernel, and the host function that calls them."""
    printer = NkiPrinter()
    printer.package(package)
    return {f"{package.name or 'kernel'}.py": printer.text}

"""`ttkernel` as source for `ttnn`: a C++ file for each kernel, and a Python module to run them."""

from ..package import Package
from .program import ProgramPrinter


def emit(package: Package) -> dict[str, str]:
    """The text of each file, by name."""
    program = ProgramPrinter(package)
    return {program.file: program.text, **program.sources}

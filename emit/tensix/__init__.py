"""`ttkernel` as source for `ttnn`: a C++ file for each kernel, and a Python module to run them."""

from xdsl.dialects.builtin import ModuleOp

from .program import ProgramPrinter

PROGRAM = "program.py"


def emit(module: ModuleOp) -> dict[str, str]:
    """The text of each file, by name."""
    program = ProgramPrinter(module)
    program.print()
    return {PROGRAM: program.text, **program.sources}

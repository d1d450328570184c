"""Writes a lowered Trainium module as NKI Python."""

from ...dialects import nisa
from ..checks import check_file, python_call, readme
from ..package import Package, template
from .printer import VENDOR, NkiPrinter


def emit(package: Package) -> dict[str, str]:
    """The kernel's file has an `@nki.jit` function for each kernel, and the host function."""
    printer = NkiPrinter()
    printer.package(package)
    module, function = package.name or "kernel", printer.symbol(package.entry.sym_name.data)
    launches = (op for op in package.entry.walk() if isinstance(op, nisa.LaunchOp))
    facts = {"function": function, "lnc": max((op.cores.value.data for op in launches), default=2)}
    return {
        f"{module}.py": printer.text,
        **check_file(package, template(__package__, "device.py"), file=f"{module}.py", **facts),
        **readme(
            package, __package__, **python_call(package), **facts, module=module, vendor=VENDOR
        ),
    }

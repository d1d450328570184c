"""C++ on pto-isa's tile API: the kernels, and a function that launches them in order."""

from __future__ import annotations

from ...dialects import host
from ...dialects.diagnostics import SortirError, location_of, op_error
from ...dialects.pto import pointers
from ...dialects.pto.chips import CHIPS
from ..package import Package
from .header import Header
from .source import Source


def emit(package: Package) -> dict[str, str]:
    """`kernel.cpp`, and `kernel.h` for the code that calls it."""
    module = package.module
    if (target := host.target_of(module)) not in CHIPS:
        message = f"{target} is an abstract machine, with no vendor toolchain; emit for a2a3 or a5"
        raise SortirError(message, location_of(module.body.block.first_op))
    for op in module.walk():
        if isinstance(op, pointers.POINTER_OPS):
            raise op_error(
                op,
                "is below pto-isa's tile API, so it cannot be emitted; "
                "emit from the sort dialect, or from the output of convert-sort-to-pto",
            )
    header = Header(package)
    return {f"{header.stem}.h": header.text, f"{header.stem}.cpp": Source(package, header).text}

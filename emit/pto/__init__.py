"""C++ on pto-isa's tile API: the kernels, and a function that launches them in order."""

from __future__ import annotations

from ...dialects import host
from ...dialects.diagnostics import SortirError, location_of, op_error
from ...dialects.pto import kernel, pointers
from ...dialects.pto.chips import CHIPS
from ..checks import check_file, readme
from ..package import Package, storage, template
from .header import Header
from .names import VENDOR
from .source import Source

_ARCHITECTURES = {"a2a3": "dav-c220-vec", "a5": "dav-c310-vec"}
_DEVICE_FLAGS = """-xcce -O2 -std=c++17 --cce-aicore-arch={} --cce-pto-enable
-mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000
-mllvm -cce-aicore-addr-transform -mllvm -cce-aicore-dcci-insert-for-scalar=false
-fPIC -shared --cce-fatobj-link"""
_SIMULATOR_FLAGS = "-std=c++23 -pthread -D__CPU_SIM -DPTO_CPU_SIM_ENABLE_BF16"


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
    names, flags = (
        {"stem": header.stem, "launch": header.name},
        _DEVICE_FLAGS.format(_ARCHITECTURES[target]),
    )
    launches = (op for op in package.entry.walk() if isinstance(op, kernel.LaunchOp))
    return {
        f"{header.stem}.h": header.text,
        f"{header.stem}.cpp": Source(package, header).text,
        **check_file(
            package,
            template(__package__, "device.py", runner=template(__package__, "runner.cpp")),
            **names,
            buffers=[list(header.buffers).index(storage(each)) for each in package.results],
            device_flags=" ".join(flags.split()),
            simulator_flags=_SIMULATOR_FLAGS,
        ),
        **readme(
            package,
            __package__,
            **names,
            pointers="".join(f"{name}, " for name in header.buffers.values()),
            cores=max((op.blocks.value.data for op in launches), default=0),
            device_flags=flags.replace("\n", " \\\n    "),
            simulator_flags=_SIMULATOR_FLAGS,
            vendor=VENDOR,
        ),
    }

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
_WORKSPACE_ADVICE = "Launches that may overlap need a workspace each."
_MEETING = """ They wait for one another, so each needs
a physical core: on a smaller part, emit again with `--cores`. They count their arrivals among the
constants, so write those again after a launch was aborted."""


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
            example=_call(header),
            advice=_WORKSPACE_ADVICE if header.workspace_bytes else "It needs no workspace.",
            meeting=_MEETING if header.meeting_cores else "",
            cores=max((op.blocks.value.data for op in launches), default=0),
            device_flags=flags.replace("\n", " \\\n    "),
            simulator_flags=_SIMULATOR_FLAGS,
            vendor=VENDOR,
        ),
    }


def _call(header: Header) -> str:
    """The README's example, with only the set-up that this program needs."""
    launch, lines = f"sortir::{header.name}", list[str]()
    if header.workspace_bytes:
        lines += [
            "// Once.",
            "uint8_t* workspace = nullptr;",
            f"const size_t bytes = {launch}_workspace_bytes;",
            "aclrtMalloc((void**)&workspace, bytes, ACL_MEM_MALLOC_HUGE_FIRST);",
        ]
    if header.constant_bytes:
        lines += [
            f"std::vector<uint8_t> host({launch}_constant_bytes);",
            f"{launch}_constants(host.data());",
            "aclrtMemcpy(workspace, host.size(), host.data(), host.size(), "
            "ACL_MEMCPY_HOST_TO_DEVICE);",
        ]
    pointers = [*header.buffers.values(), "workspace" if header.workspace_bytes else "nullptr"]
    return "\n".join([*lines, *[""] * bool(lines), f"{launch}({', '.join(pointers)}, stream);"])

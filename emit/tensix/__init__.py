"""`ttkernel` as source for `ttnn`: a C++ file for each kernel, and a Python module to run them."""

from ...dialects import ttkernel as tt
from ..checks import check_file, python_call, readme
from ..package import Package, template
from .kernel import VENDOR
from .program import ProgramPrinter


def emit(package: Package) -> dict[str, str]:
    """The text of each file, by name."""
    program = ProgramPrinter(package)
    launches = [op for op in package.entry.walk() if isinstance(op, tt.GenericOp)]
    l1_bytes = max((sum(each.total_bytes for each in op.buffers) for op in launches), default=0)
    device = template(__package__, "device.py")
    return {
        program.file: program.text,
        **program.sources,
        **check_file(package, device, file=program.file, function=program.name),
        **readme(
            package,
            __package__,
            **python_call(package),
            module=program.file.removesuffix(".py"),
            function=program.name,
            setup=program.setup,
            grid=" x ".join(map(str, program.grid)),
            l1_kib=-(-l1_bytes // 1024),
            vendor=VENDOR,
        ),
    }

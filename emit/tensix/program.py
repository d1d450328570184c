"""The Python module that allocates the results and launches the kernels through `ttnn`."""

from collections.abc import Iterable, Sequence

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from ...dialects import host
from ...dialects import ttkernel as tt
from ...dialects.diagnostics import op_error
from ..package import Package, storage, template
from ..printer import callees, needed
from ..python import PythonPrinter
from .kernel import VENDOR, KernelPrinter, is_resource, is_tensor

_DTYPES = {
    "bf16": "ttnn.bfloat16",
    "f32": "ttnn.float32",
    "i32": "ttnn.int32",
    "ui32": "ttnn.uint32",
    "i16": "ttnn.uint16",
    "ui16": "ttnn.uint16",
}
_FORMATS = {
    tt.DataFormat.FLOAT16_B: "ttnn.bfloat16",
    tt.DataFormat.FLOAT32: "ttnn.float32",
    tt.DataFormat.UINT16: "ttnn.uint16",
    tt.DataFormat.UINT32: "ttnn.uint32",
    tt.DataFormat.INT32: "ttnn.int32",
}

_ARCHS = {"wormhole": "WORMHOLE_B0", "blackhole": "BLACKHOLE"}
_SUPPORT = {
    text[4 : text.index("(")]: text
    for text in template(__package__, "support.py").rstrip().split("\n\n\n")
}
"""The source of each function that a program may call."""

_DOCSTRING = """\
Takes and returns tensors in tile layout, in DRAM or L1.

`out` holds preallocated results; without it they are allocated in `memory_config`. The
program runs on GRID cores from the logical core `origin` on. After `{setup}` or a first call,
a call writes nothing from the host and reads no file, so it can be captured in a trace.
"""


class ProgramPrinter(PythonPrinter):
    """A view is the tensor that it views: a kernel needs only its address and its pages."""

    RESERVED = frozenset(
        (
            *("ttnn", "numpy", "Path", "device", "cores", "out", "origin", "memory_config"),
            *("GRID", "_GRID_X", "_BUFFERS", "_ARCH", "_SOURCES", "_CONSTANTS"),
            *_SUPPORT,
        )
    )

    def __init__(self, package: Package) -> None:
        super().__init__()
        self._package, entry = package, package.entry
        if callees(package.module, entry):
            raise op_error(entry, "calls a function on the host, which cannot be emitted")
        if package.name:
            self.claim(entry.sym_name.data, package.name)
        self.file = f"{package.name or 'program'}.py"
        self.name = self.symbol(entry.sym_name.data)
        self.setup = self.fresh(f"setup_{self.name}")
        self.sources: dict[str, str] = {}
        """The C++ files, by name."""
        self._files: dict[tuple[func.FuncOp, type[tt.KernelOp]], str] = {}
        self._results: dict[SSAValue, str] = {}
        """The allocations that are results, and so are made at the start or by the caller."""
        launches = [op for op in entry.walk() if isinstance(op, tt.GenericOp)]
        chip, cores = tt.chip_of(entry), max((op.cores.value.data for op in launches), default=1)
        self.grid = min(cores, chip.grid_x), -(-cores // chip.grid_x)
        """The rectangle of cores that the program needs."""
        for launch in launches:
            for kernel in launch.kernels:
                self._source(kernel)

        self.header(package, VENDOR)
        self.table("Tensors, in tiles of 32 x 32:", package.interface())
        self.lines("\nfrom pathlib import Path\n\nimport numpy\nimport ttnn\n")
        self.line(f"GRID = {self.grid}  # The columns and rows of cores that the program needs.")
        self.line(f"_ARCH = ttnn.Arch.{_ARCHS[chip.name]}")
        self.line(f"_GRID_X, _BUFFERS = {chip.grid_x}, {chip.circular_buffers}")
        with self.bracketed("_SOURCES = {", "}"):
            self.line("name: (Path(__file__).parent / name).read_text()")
            with self.bracketed("for name in [", "]"):
                self.lines("\n".join(f'"{name}",' for name in self.sources))
        self.line("_CONSTANTS = {}  # By device.")
        self._tables = {
            op: self.array(op, op.result.type.get_shape())
            for op in package.constants
            if isinstance(op, host.ConstantOp)
        }
        self.lines("\n")
        self.function(entry)
        self.lines("\n")
        self._setup()
        for definition in needed(_SUPPORT, self.text):
            self.lines(f"\n\n{definition}")

    def function(self, op: func.FuncOp) -> None:
        listed = [self.declare(argument, "x") for argument in op.args]
        tensors = [argument for argument in op.args if is_tensor(argument)]
        listed += ["device"] * (not tensors)
        listed += ["*", "out=None", "origin=(0, 0)", "memory_config=ttnn.DRAM_MEMORY_CONFIG"]
        with self.compound(f"def {self.name}({', '.join(listed)})"):
            self.lines(f'"""{_DOCSTRING.format(setup=self.setup)}"""')
            for tensor in tensors:
                self.call("_check", self.of(tensor), _shape(tensor), _dtype(tensor, op))
            if tensors:
                self.line(f"device = {self.of(tensors[0])}.device()")
            self.line("origin = _check_device(device, origin)")
            if constants := [self.declare(x.result, "constant") for x in self._package.constants]:
                self.line(f"{_unpacked(constants)} = {self.setup}(device)")
            results = self._declare_results(tensors)
            for value, name in zip(self.block(op.body.block), results, strict=True):
                if self.of(value) != name:
                    self.call("ttnn.copy", self._viewed(value, op), name)
            if results:
                self.line(f"return {', '.join(results)}")

    def _declare_results(self, inputs: Sequence[SSAValue]) -> list[str]:
        """A result has its final shape from the start, since a view of it has the same tiles."""
        entry, names = self._package.entry, list[str]()
        for value in self._package.results:
            if not is_tensor(value):
                raise op_error(entry, f"returns {value.type}, and only tensors can be emitted")
            stored = storage(value)
            names.append(self.fresh(value.name_hint or stored.name_hint or "result"))
            if isinstance(stored.owner, host.AllocOp):
                self._results.setdefault(stored, names[-1])
        if names:
            types = (f"({_shape(x)}, {_dtype(x, entry)})" for x in self._package.results)
            given = f"device, {_listed(self.each(inputs))}, out, memory_config"
            self.statement(f"{_unpacked(names)} = _results({given}, {_listed(types)})")
        return names

    def _viewed(self, value: SSAValue, user: Operation) -> str:
        text, source = self.of(value), storage(value)
        # A result's allocation has the type of the first result that views it.
        if source in self._results:
            source = next(x for x in self._package.results if storage(x) is source)
        if _dtype(source, user) != _dtype(value, user):
            text = f"ttnn.bitcast({text}, {_dtype(value, user)})"
        return text if _shape(source) == _shape(value) else f"ttnn.reshape({text}, {_shape(value)})"

    def _setup(self) -> None:
        with self.compound(f"def {self.setup}(device)"):
            self.line('"""Uploads the constant tensors, once for each device, and returns them."""')
            if not self._package.constants:
                self.line("return []")
                return
            self.line("known = _CONSTANTS.get(device.id())")
            with self.compound("if not (known and all(tensor.is_allocated() for tensor in known))"):
                with self.bracketed("known = _CONSTANTS[device.id()] = [", "]"):
                    for op in self._package.constants:
                        self.code(f"{self._upload(op)},")
            self.line("return known")

    def _upload(self, op: host.RampOp | host.ConstantOp) -> str:
        dtype = _dtype(op.result, op)
        if isinstance(op, host.ConstantOp):
            return f"ttnn.Tensor({self._tables[op]}, {dtype}, device, ttnn.TILE_LAYOUT)"
        course = f"start={op.start.value.data}, steps={list(op.steps.get_values())}"
        return f"_ramp(device, {_shape(op.result)}, {dtype}, {course})"

    def device_op(self, op: Operation) -> None:
        match op:
            case host.AllocOp(result=result) if result in self._results:
                self.bind(result, self._results[result])
            case host.AllocOp(result=result):
                self.call("_allocate", "device", _shape(result), _dtype(result, op), result=result)
            case host.RampOp() | host.ConstantOp():
                pass  # The set-up function makes it.
            case host.ViewOp():
                self.bind(op.result, self.of(op.source))
            case host.AssumeNNaNOp():
                self.comment(f"The caller promises that {self.of(op.buffer)} holds no NaN.")
            case tt.GenericOp():
                self._launch(op)
            case _:
                raise op_error(op, "cannot be emitted in a Tensix host program")

    def _launch(self, op: tt.GenericOp) -> None:
        for resources in (op.buffers, op.semaphores):
            for index, resource in enumerate(resources):
                self.bind(resource.result, str(index))
        tensors = self.each(filter(is_tensor, op.arguments))
        if not tensors:
            raise op_error(op, "uses no tensor, which ttnn.generic_op does not allow")
        if self._lines[-1].strip()[:1] != "#":
            self.line()
        self.line(f"cores = _cores(origin, 0, {op.cores.value.data})")
        with self.bracketed("_launch(", ")"):
            self.line(f"{_listed(dict.fromkeys(tensors))},")
            with self.bracketed("cbs=[", "],"):
                for buffer in op.buffers:
                    size = f"pages={buffer.pages.value.data}, page_size={buffer.page_bytes}"
                    self._resource(buffer, "_buffer", f"cores, {_FORMATS[buffer.format]}, {size}")
            if op.semaphores:
                with self.bracketed("semaphores=[", "],"):
                    for semaphore in op.semaphores:
                        value = semaphore.initial_value.value.data
                        arguments = f"core_ranges=cores, initial_value={value}"
                        self._resource(semaphore, "ttnn.SemaphoreDescriptor", arguments)
            with self.bracketed("kernels=[", "],"):
                for kernel in op.kernels:
                    self._kernel(kernel)

    def _resource(self, op: tt.ResourceOp, function: str, arguments: str) -> None:
        value = op.results[0]
        remark = f"  # {value.name_hint}" if value.name_hint else ""
        self.line(f"{function}({self.of(value)}, {arguments}),{remark}")

    def _kernel(self, op: tt.KernelOp) -> None:
        cores, whole = op.core_range, range(op.launch.cores.value.data)
        with self.bracketed("_kernel(", "),"):
            self.line(f'"{self._source(op)}",')
            self.line("origin,")
            part = f"_cores(origin, {cores.start}, {cores.stop})"
            self.line(f"{'cores' if cores == whole else part},")
            self.line(f"{self._config(op)},")
            self.line(f"resources={_listed(self.each(filter(is_resource, op.arguments)))},")
            if arguments := [self.of(x) for x in op.arguments if not is_resource(x)]:
                self.line(f"arguments={_listed(arguments)},")

    def _config(self, op: tt.KernelOp) -> str:
        if not isinstance(op, tt.ComputeOp):
            return f"ttnn.{'Reader' if isinstance(op, tt.ReaderOp) else 'Writer'}ConfigDescriptor()"
        flags = ("fp32_dest_acc_en", "dst_full_sync_en")
        settings = [f"{flag}=True" for flag in flags if op.settings[flag]]
        if exact := [self.of(each.result) for each in op.launch.buffers if each.unpack_to_dest]:
            settings.append(f"unpack_to_dest={_listed(exact)}")
        return f"_compute({', '.join(settings)})"

    def _source(self, op: tt.KernelOp) -> str:
        """The name of the kernel's file, which is printed when it is first needed."""
        key = op.function, type(op)
        if key not in self._files:
            stem = self.fresh(op.function.sym_name.data.lower(), scope=0)
            name = f"{self._package.name}_{stem}.cpp" if self._package.name else f"{stem}.cpp"
            printer = KernelPrinter(self._package, op)
            printer.print()
            self._files[key], self.sources[name] = name, printer.text
        return self._files[key]


def _listed(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def _unpacked(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) > 1 else f"({names[0]},)"


def _shape(tensor: SSAValue) -> str:
    return str(list(host.buffer_type(tensor).get_shape()))


def _dtype(tensor: SSAValue, user: Operation) -> str:
    element = str(host.buffer_type(tensor).element_type)
    if element not in _DTYPES:
        raise op_error(user, f"has a tensor of {element}, which ttnn does not have")
    return _DTYPES[element]

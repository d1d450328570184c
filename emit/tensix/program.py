"""The Python module that allocates the results and launches the kernels through `ttnn`."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import host
from ...dialects import ttkernel as tt
from ...dialects.diagnostics import op_error
from ..printer import callees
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

_SUPPORT = '''

def _check(tensor, shape, dtype):
    wanted = (shape, dtype, ttnn.TILE_LAYOUT, ttnn.DRAM_MEMORY_CONFIG)
    found = (list(tensor.shape), tensor.dtype, tensor.layout, tensor.memory_config())
    if found != wanted:
        raise ValueError(f"this program takes a tensor of {wanted}, not {found}")


def _allocate(device, shape, dtype):
    shape, where = ttnn.Shape(shape), ttnn.DRAM_MEMORY_CONFIG
    return ttnn.allocate_tensor_on_device(shape, dtype, ttnn.TILE_LAYOUT, device, where)


def _ramp(device, shape, dtype, start, steps):
    ramp = start + sum(step * axis for step, axis in zip(steps, numpy.indices(shape, sparse=True)))
    element = {ttnn.int32: numpy.int32, ttnn.uint32: numpy.uint32, ttnn.uint16: numpy.uint16}[dtype]
    return ttnn.Tensor(ramp.astype(element), dtype, device, ttnn.TILE_LAYOUT)


def _cores(first, end):
    """Core n is the logical core (n % _GRID_X, n // _GRID_X)."""
    rows = []
    for y in range(first // _GRID_X, (end - 1) // _GRID_X + 1):
        left, right = max(first - y * _GRID_X, 0), min(end - y * _GRID_X, _GRID_X) - 1
        rows.append(ttnn.CoreRange(ttnn.CoreCoord(left, y), ttnn.CoreCoord(right, y)))
    return ttnn.CoreRangeSet(rows)


def _buffer(index, cores, dtype, pages, page_size):
    page = ttnn.CBFormatDescriptor(buffer_index=index, data_format=dtype, page_size=page_size)
    size = pages * page_size
    return ttnn.CBDescriptor(total_size=size, core_ranges=cores, format_descriptors=[page])


def _compute(unpack_to_dest=(), **settings):
    config, mode = ttnn.ComputeConfigDescriptor(**settings), ttnn.UnpackToDestMode
    if unpack_to_dest:
        config.unpack_to_dest_mode = [
            mode.UnpackToDestFp32 if index in unpack_to_dest else mode.Default
            for index in range(_BUFFERS)
        ]
    return config


def _kernel(source, cores, config, resources, arguments):
    constants, words = list(resources), []
    for argument in arguments:
        if isinstance(argument, ttnn.Tensor):
            constants += ttnn.TensorAccessorArgs(argument).get_compile_time_args()
            argument = argument.buffer_address()
        words.append(argument % 2**32)
    return ttnn.KernelDescriptor(
        kernel_source=(Path(__file__).parent / source).read_text(),
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=cores,
        compile_time_args=constants,
        common_runtime_args=words,
        config=config,
    )


def _launch(tensors, cbs=(), semaphores=(), kernels=()):
    program = ttnn.ProgramDescriptor(kernels=kernels, semaphores=semaphores, cbs=cbs)
    # generic_op wants at least an input and an output.
    ttnn.generic_op(tensors if len(tensors) > 1 else 2 * tensors, program)
'''


class ProgramPrinter(PythonPrinter):
    """A view is the tensor that it views: a kernel needs only its address and its pages."""

    RESERVED = frozenset(("ttnn", "numpy", "Path", "device", "cores"))

    def __init__(self, module: ModuleOp) -> None:
        super().__init__()
        self.sources: dict[str, str] = {}
        """The C++ files, by name."""
        self._module, self._entry = module, host.entry_function(module)
        self._files: dict[tuple[func.FuncOp, type[tt.KernelOp]], str] = {}

    def print(self) -> None:
        entry, chip = self._entry, tt.chip_of(self._entry)
        if callees(self._module, entry):
            raise op_error(entry, "calls a function on the host, which cannot be emitted")
        self.header(self._module, VENDOR)
        for text in ("", "from pathlib import Path", "", "import numpy", "import ttnn", ""):
            self.line(text)
        self.line(f"_GRID_X, _BUFFERS = {chip.grid_x}, {chip.circular_buffers}")
        self.line()
        self.line()
        self.function(entry)
        for text in _SUPPORT.splitlines():
            self.line(text)

    def function(self, op: func.FuncOp) -> None:
        name = self.symbol(op.sym_name.data)
        listed = [self.declare(argument, "x") for argument in op.args]
        tensors = [argument for argument in op.args if is_tensor(argument)]
        with self.compound(f"def {name}({', '.join(listed if tensors else [*listed, 'device'])})"):
            self.line('"""Takes and returns tensors in tile layout, interleaved in DRAM."""')
            for tensor in tensors:
                self.call("_check", self.of(tensor), _shape(tensor), _dtype(tensor, op))
            if tensors:
                self.line(f"device = {self.of(tensors[0])}.device()")
            if results := self.block(op.body.block):
                self.line(f"return {', '.join(self._result(value, op) for value in results)}")

    def _result(self, value: SSAValue, user: Operation) -> str:
        text, source = self.of(value), value
        while isinstance(source.owner, host.ViewOp):
            source = source.owner.source
        if source is value:
            return text
        if _dtype(source, user) != _dtype(value, user):
            text = f"ttnn.bitcast({text}, {_dtype(value, user)})"
        return text if _shape(source) == _shape(value) else f"ttnn.reshape({text}, {_shape(value)})"

    def device_op(self, op: Operation) -> None:
        match op:
            case host.AllocOp(result=result):
                self.call("_allocate", "device", _shape(result), _dtype(result, op), result=result)
            case host.RampOp(result=result):
                ramp = f"start={op.start.value.data}", f"steps={list(op.steps.get_values())}"
                tensor = _shape(result), _dtype(result, op)
                self.call("_ramp", "device", *tensor, *ramp, result=result)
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
        self.line(f"cores = _cores(0, {op.cores.value.data})")
        with self._bracketed("_launch(", ")"):
            self.line(f"{_listed(dict.fromkeys(tensors))},")
            with self._bracketed("cbs=[", "],"):
                for buffer in op.buffers:
                    size = f"pages={buffer.pages.value.data}, page_size={buffer.page_bytes}"
                    self._resource(buffer, "_buffer", f"cores, {_FORMATS[buffer.format]}, {size}")
            if op.semaphores:
                with self._bracketed("semaphores=[", "],"):
                    for semaphore in op.semaphores:
                        value = semaphore.initial_value.value.data
                        arguments = f"core_ranges=cores, initial_value={value}"
                        self._resource(semaphore, "ttnn.SemaphoreDescriptor", arguments)
            with self._bracketed("kernels=[", "],"):
                for kernel in op.kernels:
                    self._kernel(kernel)

    def _resource(self, op: tt.ResourceOp, function: str, arguments: str) -> None:
        value = op.results[0]
        remark = f"  # {value.name_hint}" if value.name_hint else ""
        self.line(f"{function}({self.of(value)}, {arguments}),{remark}")

    def _kernel(self, op: tt.KernelOp) -> None:
        cores, whole = op.core_range, range(op.launch.cores.value.data)
        with self._bracketed("_kernel(", "),"):
            self.line(f'"{self._source(op)}",')
            self.line("cores," if cores == whole else f"_cores({cores.start}, {cores.stop}),")
            self.line(f"{self._config(op)},")
            self.line(f"resources={_listed(self.each(filter(is_resource, op.arguments)))},")
            self.line(
                f"arguments={_listed(self.of(x) for x in op.arguments if not is_resource(x))},"
            )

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
            name = f"{self.fresh(op.function.sym_name.data.lower(), scope=0)}.cpp"
            printer = KernelPrinter(self._module, op)
            printer.print()
            self._files[key], self.sources[name] = name, printer.text
        return self._files[key]

    @contextmanager
    def _bracketed(self, opening: str, closing: str) -> Generator[None]:
        self.line(opening)
        with self.indented():
            yield
        self.line(closing)


def _listed(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def _shape(tensor: SSAValue) -> str:
    return str(list(host.buffer_type(tensor).get_shape()))


def _dtype(tensor: SSAValue, user: Operation) -> str:
    element = str(host.buffer_type(tensor).element_type)
    if element not in _DTYPES:
        raise op_error(user, f"has a tensor of {element}, which ttnn does not have")
    return _DTYPES[element]

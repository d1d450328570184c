"""The C++ of one reader, writer or compute kernel."""

import math
import re
import struct
from collections.abc import Mapping, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects import sfpu
from ...dialects import ttkernel as tt
from ...dialects.diagnostics import op_error
from ...dialects.ttkernel.base import constant_of
from ..cpp import CppPrinter, float_literal
from ..package import Package
from ..printer import callees, has_own_name
from . import routines
from .layout import describe_kernel

VENDOR = "ttnn 0.81.1"

_COLUMNS, _ROWS = "worker_logical_col_to_virtual_col", "worker_logical_row_to_virtual_row"
"""The firmware's tables from logical to NoC coordinates."""
_NOC_COORDINATES = f"""\
// The NoC coordinates of a core, counted from the first core of the program's grid.
inline uint32_t noc_x(uint32_t x) {{ return {_COLUMNS}[ORIGIN_X + x]; }}
inline uint32_t noc_y(uint32_t y) {{ return {_ROWS}[ORIGIN_Y + y]; }}"""
_IN_L1 = """\
// An address of L1 as a pointer.
template <typename T>
inline volatile tt_l1_ptr T* in_l1(uint32_t address) {
    return reinterpret_cast<volatile tt_l1_ptr T*>(address);
}"""
_BITS_OF = """\
// The SFPU's calls take a float as its bits.
constexpr uint32_t bits_of(float x) { return __builtin_bit_cast(uint32_t, x); }"""

_TYPES: Mapping[Attribute, str] = {
    tt.CB: "uint32_t",
    tt.SEMAPHORE: "uint32_t",
    tt.NOC_ADDR: "uint64_t",
}
_ENUMS = {
    "data_format": "DataFormat",
    "pool_type": "PoolType",
    "reduce_type": "PoolType",
    "reduce_dim": "ReduceDim",
    "tie_order": "TopkTieOrder",
}
_NETWORK_TEMPLATE = {
    "stable_sort": "false",
    "is_fp32_dest_acc_en": "DST_ACCUM_MODE",
    "fused": "false",
    "rank_stamped": "false",
    "tie_order": "TopkTieOrder::Unset",
}
"""The template parameters of the top-k networks and their defaults. A merge has `idir` first."""


_REPLAYING = (tt.TopkLocalSortOp, tt.TopkRebuildOp)


def _name(call: tt.CallOp | type[tt.CallOp]) -> str:
    return call.name.rsplit(".", 1)[1]


def is_resource(value: SSAValue) -> bool:
    """Whether a kernel's argument is known when it is compiled."""
    return value.type in (tt.CB, tt.SEMAPHORE)


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType)


class KernelPrinter(CppPrinter):
    """Buffers and semaphores are the first compile-time arguments, and the tensors' layouts follow.

    Addresses of tensors and `index` values are common runtime arguments, in the kernel's order.
    """

    RESERVED = frozenset(
        (
            *(_name(op) for op in tt.TTKernel.operations if issubclass(op, tt.CallOp)),
            *_ENUMS.values(),
            *(_COLUMNS, _ROWS, "kernel_main", "kernels", "tt_l1_ptr", "tt_reg_ptr", "uintptr_t"),
            *("get_compile_time_arg_val", "get_common_arg_val"),
            *("TensorAccessor", "TensorAccessorArgs", "bits_of", "in_l1", "noc_x", "noc_y"),
            *routines.RESERVED,
            *(f"dst{slot}" for slot in range(16)),
        )
    )
    PURE = (
        *(tt.GetAbsoluteLogicalXOp, tt.GetAbsoluteLogicalYOp, tt.GetSemaphoreOp),
        *(tt.GetReadPtrOp, tt.GetWritePtrOp, tt.GetNocAddrOp, tt.GetNocMulticastAddrOp),
        tt.TensorAccessorGetNocAddrOp,
    )

    def __init__(self, package: Package, kernel: tt.KernelOp) -> None:
        super().__init__()
        self._package, self._module, self._kernel = package, package.module, kernel
        self._preamble: set[str] = set()
        """The definitions that the calls printed so far rely on."""
        self._outlined: dict[Operation, str] = {}
        self._routines: Mapping[sfpu.RoutineOp, str] = {}

    def print(self) -> None:
        function = self._kernel.function
        self.header(self._package, VENDOR, self._kernel.launch)
        describe_kernel(self, self._kernel)
        self._includes()
        start = len(self._lines)
        self._outline_networks()
        calls = (call for call in self._kernel.calls() if isinstance(call, sfpu.CallOp))
        if called := list(dict.fromkeys(call.routine for call in calls)):
            self._routines = routines.declare_routines(self, called)
        if helpers := callees(self._module, function):
            self.line("namespace kernels {")
            for helper in helpers:
                self.line()
                self._helper(helper)
            self.line()
            self.line("}  // namespace kernels")
            self.line()
        with self.compound("void kernel_main()"):
            self._arguments(function.args)
            self.block(function.body.block)
        if called:
            routines.define_routines(self, called, tt.chip_of(function).name)
        if self._preamble:
            self._lines[start:start] = [*sorted(self._preamble), ""]

    def _outline_networks(self) -> None:
        """Gives each distinct sort and rebuild a function of its own, if the kernel has both.

        They share a helper that compiles only where it is inlined, which the compiler then no
        longer does by itself. Inlining it at every call would outgrow the room for kernels.
        """
        calls = [call for call in self._kernel.calls() if isinstance(call, _REPLAYING)]
        if len({type(call) for call in calls}) < len(_REPLAYING):
            return
        self.comment("One flat copy of each network: their replay slots must be constants.")
        names: dict[str, str] = {}
        for call in calls:
            known = [constant_of(operand) for operand in call.operands]
            values = dict(zip(_parameters(call), known, strict=False))
            arguments = [key if x is None else f"/*{key}=*/{x}" for key, x in values.items()]
            text = f"{_name(call)}{_template(call)}({', '.join(arguments)})"
            if text not in names:
                spelt = ("x" if value is None else str(value) for value in known)
                names[text] = self.fresh("_".join((_name(call), *spelt)))
                listed = ", ".join(f"int {key}" for key, x in values.items() if x is None)
                attributes = "[[gnu::noinline, gnu::flatten]] static"
                with self.compound(f"{attributes} void {names[text]}({listed})"):
                    self.statement(text)
                self.line()
            self._outlined[call] = names[text]

    def _includes(self) -> None:
        if isinstance(self._kernel, tt.ComputeOp):
            first = "api/compute/common.h"
            headers = [first, *sorted({call.HEADER for call in self._kernel.calls()} - {first})]
        else:
            headers = [tt.DataflowOp.HEADER]
        for group in (("<algorithm>", "<cstdint>"), [f'"{header}"' for header in headers]):
            self.line()
            for name in group:
                self.line(f"#include {name}")
        self.line()

    def _helper(self, function: func.FuncOp) -> None:
        """An accessor's type depends on its tensor, so each is a template parameter."""
        tensors = [argument for argument in function.args if is_tensor(argument)]
        self.symbol(function.sym_name.data)
        if len(results := function.function_type.outputs.data) > 1:
            raise op_error(function, "has several results, which cannot be emitted")
        with self.scope():
            accessors = {tensor: self.fresh("Accessor") for tensor in tensors}
            if accessors:
                self.line(f"template <{', '.join(f'typename {x}' for x in accessors.values())}>")
            listed = ", ".join(
                f"{f'const {accessors[x]}&' if x in accessors else self.type_name(x.type)} "
                f"{self.declare(x)}"
                for x in function.args
            )
            result = self.type_name(results[0]) if results else "void"
            with self.compound(f"inline {result} {self.symbol(function.sym_name.data)}({listed})"):
                for value in self.block(function.body.block):
                    self.statement(f"return {self.of(value)}")

    def function_call(self, op: func.CallOp) -> None:
        callee = f"kernels::{self.symbol(op.callee.string_value())}"
        self.call(callee, *self.each(op.operands), result=next(iter(op.results), None))

    def _arguments(self, arguments: Sequence[SSAValue]) -> None:
        resources = [argument for argument in arguments if is_resource(argument)]
        for position, resource in enumerate(resources):
            if self.is_used(resource):
                name = self.declare(resource)
                self.statement(f"constexpr uint32_t {name} = get_compile_time_arg_val({position})")
        offset = str(len(resources))
        for position, argument in enumerate(x for x in arguments if not is_resource(x)):
            word = f"get_common_arg_val<uint32_t>({position})"
            if is_tensor(argument) and not isinstance(self._kernel, tt.ComputeOp):
                layout = self.fresh(f"{argument.name_hint or 'tensor'}_layout")
                self.statement(f"constexpr auto {layout} = TensorAccessorArgs<{offset}>()")
                word = f"TensorAccessor({layout}, {word})"
                offset = f"{layout}.next_compile_time_args_offset()"
            if self.is_used(argument):
                self.define(argument, word, "tensor" if is_tensor(argument) else "v")
        if arguments:
            self.line()

    def role(self, value: SSAValue) -> str:
        for use in value.uses:
            if isinstance(op := use.operation, sfpu.CallOp) and use.index:
                return op.routine.body.block.args[use.index - 1].name_hint or "v"
        return super().role(value)

    def type_name(self, type: Attribute) -> str:
        return _TYPES.get(type) or super().type_name(type)

    def device_op(self, op: Operation) -> None:
        if not isinstance(op, tt.CallOp):
            raise op_error(op, "cannot be emitted in a Tensix kernel")
        if op in self._outlined:
            unknown = (operand for operand in op.operands if constant_of(operand) is None)
            self.call(self._outlined[op], *self.each(unknown))
            return
        named = zip(_parameters(op), op.operands, strict=False)
        name, arguments = _name(op), [self._argument(op, key, value) for key, value in named]
        match op:
            case sfpu.InitOp():
                self.statement(routines.INIT)
                return
            case sfpu.CallOp():
                for number, parameter in enumerate(op.routine.body.block.args, 1):
                    if arguments[number].isdigit() and parameter.name_hint:
                        arguments[number] = f"/*{parameter.name_hint}=*/{arguments[number]}"
                self.statement(f"MATH(({self._routines[op.routine]}({', '.join(arguments)})))")
                return
            case tt.GetAbsoluteLogicalXOp() | tt.GetAbsoluteLogicalYOp():
                self.bind(result := op.results[0], own := self.fresh(f"core_{name[-1]}"))
                self.initialize(own, result.type, f"{name}() - ORIGIN_{name[-1].upper()}", True)
                return
            case tt.LoadFromL1Op():
                self.define(op.result, self._element(op), "word")
                return
            case tt.StoreToL1Op():
                self.statement(f"{self._element(op)} = {self.of(op.value)}")
                return
            case tt.GetCBTilesReceivedPtrOp() | tt.GetCBTilesAckedPtrOp():
                self.define(op.result, f"reinterpret_cast<uintptr_t>({name}({arguments[0]}))")
                return
            case tt.TensorAccessorGetNocAddrOp():
                name = f"{arguments.pop(0)}.{name}"
            case tt.GetNocAddrOp():
                self._preamble.add(_NOC_COORDINATES)
                arguments[:2] = _on_noc(*arguments[:2])
            case tt.GetNocMulticastAddrOp():
                self._preamble.add(_NOC_COORDINATES)
                first, last = _on_noc(*arguments[:2]), _on_noc(*arguments[2:4])
                # A writer's NoC runs the other way, so its rectangles start at the far corner.
                arguments[:4] = (
                    last + first if isinstance(self._kernel, tt.WriterOp) else first + last
                )
            case tt.NocSemaphoreSetOp() | tt.NocSemaphoreWaitOp() | tt.NocSemaphoreWaitMinOp():
                arguments[0] = self._pointer(arguments[0], 32)
            case _:
                name += _template(op)
        if op.results:
            self.define(op.results[0], f"{name}({', '.join(arguments)})", _result_hint(op))
        else:
            self.call(name, *arguments)

    def _argument(self, op: tt.CallOp, parameter: str, value: SSAValue) -> str:
        """An operand. A bare number is spelt so that a reader can tell what it stands for."""
        known = constant_of(value)
        if known is None or has_own_name(value):
            return self.of(value)
        if parameter == "param" and _takes_float(op):
            (real,) = struct.unpack("f", struct.pack("I", known % 2**32))
            if not math.isnan(real):  # A NaN's sign and payload have no literal.
                self._preamble.add(_BITS_OF)
                return f"bits_of({float_literal(real).text})"
        if re.fullmatch(r"[io]dst\d?", parameter) and known in range(16):
            self._preamble.add(f"constexpr uint32_t dst{known} = {known};")
            return f"dst{known}"
        return f"/*{parameter}=*/{known}" if isinstance(op, tt.NetworkOp) else self.of(value)

    def _pointer(self, address: str, bits: int) -> str:
        self._preamble.add(_IN_L1)
        return f"in_l1<uint{bits}_t>({address})"

    def _element(self, op: tt.LoadFromL1Op | tt.StoreToL1Op) -> str:
        return f"{self._pointer(self.of(op.address), op.bits.value.data)}[{self.of(op.offset)}]"


def _on_noc(x: str, y: str) -> list[str]:
    return [f"noc_x({x})", f"noc_y({y})"]


def _parameters(op: tt.CallOp) -> list[str]:
    """The name of each operand. Those of a variadic one are numbered."""
    names = [name for name, _ in op.get_irdl_definition().operands]
    return names + [f"arg{n}" for n in range(len(names), len(op.operands))]


def _takes_float(op: tt.CallOp) -> bool:
    """Whether the `param` of an elementwise call holds the bits of an f32."""
    return "data_format" not in op.settings and "int32" not in op.name


def _result_hint(op: tt.CallOp) -> str:
    match op:
        case tt.RegReadOp():
            return "word"
        case tt.GetSemaphoreOp() | tt.GetReadPtrOp() | tt.GetWritePtrOp():
            return f"{op.operands[0].name_hint or 'l1'}_address"
        case _:
            return "remote" if op.results[0].type == tt.NOC_ADDR else "address"


def _template(op: tt.CallOp) -> str:
    """The template arguments, without those at the end that have their default."""
    given = {
        key: f"{_ENUMS[key]}::{value}" if key in _ENUMS else str(value).lower()
        for key, value in op.settings.items()
    }
    properties = op.get_irdl_definition().properties
    defaults = {key: "false" for key in given if properties[key].default_value is not None}
    if isinstance(op, tt.NetworkOp):
        direction = {"idir": "false"} if "idir" in given else {}
        defaults = direction | _NETWORK_TEMPLATE
        given = defaults | given
    entries = list(given.items())
    while entries and entries[-1] in defaults.items():
        entries.pop()
    spelt = (f"/*{key}=*/{text}" if text in ("true", "false") else text for key, text in entries)
    return f"<{', '.join(spelt)}>" if entries else ""

"""One call of `nki.isa` for each op, with its arguments by name."""

import re
from collections.abc import Iterable, Sequence

from xdsl.dialects import scf
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects import host, nisa
from ...dialects.diagnostics import op_error
from ...dialects.elements import F32
from ...dialects.nisa.memory import Index
from ...dialects.nisa.tensors import DTYPES, SPACES, AluAttr, FunctionAttr, Tensor
from ..package import Package, spell, storage
from ..printer import Binding, Expression, callees, infix, needed
from ..python import PythonPrinter

VENDOR = "NKI of Neuron 2.32; `nisa.topk(sorted=True)` needs 2.33"

_CONSTANTS = {"F32_MAX": f"F32_MAX = {F32.largest!r}"}
_LISTED_TILES = 6

_PARAMETERS: dict[type[Operation], str] = {
    nisa.DmaCopyOp: "dst src",
    nisa.MemsetOp: "dst value",
    nisa.TensorCopyOp: "dst src",
    nisa.TensorCopyPredicatedOp: "dst src predicate",
    nisa.TensorScalarOp: "dst data op0 operand0 op1 operand1",
    nisa.TensorTensorOp: "dst data1 data2 op",
    nisa.ScalarTensorTensorOp: "dst data op0 operand0 op1 operand1",
    nisa.TensorScalarReduceOp: "dst data op0 operand0 reduce_op reduce_res",
    nisa.SelectReduceOp: "dst predicate on_true on_false",
    nisa.MatmulOp: "dst stationary moving",
    nisa.TransposeOp: "dst data",
    nisa.TensorReduceOp: "dst op data",
    nisa.TensorTensorScanOp: "dst data0 data1 initial op0 op1",
    nisa.ActivationOp: "dst op data scale bias",
    nisa.ActivationReduceOp: "dst op data reduce_op reduce_res",
    nisa.ReciprocalOp: "dst data",
    nisa.IotaOp: "dst offset",
    nisa.TopkOp: "val_dst idx_dst src",
    nisa.Max8Op: "dst src",
    nisa.FindIndex8Op: "dst data vals",
    nisa.MatchReplace8Op: "dst data vals imm dst_idx",
    nisa.GatherOp: "dst data indices",
    nisa.CoreBarrierOp: "data",
}
"""The operands and operators of each call, which ops and NKI name alike."""


class NkiPrinter(PythonPrinter):
    RESERVED = ("nki", "nisa", "nl", "numpy", *_CONSTANTS)
    PURE = (nisa.NdarrayOp, nisa.ApOp, nisa.ProgramIdOp)

    def __init__(self) -> None:
        super().__init__()
        self._in_kernel = False
        self._in_hbm: set[str] = set()
        """The names of the current kernel's tensors. A tile of the same name gets a suffix."""
        self._buffers: dict[SSAValue, str] = {}
        """What holds each of the host's allocations, once a launch has returned it."""
        self._arrays: dict[SSAValue, str] = {}
        """The NumPy array for each argument of a kernel that is a table, which NKI compiles in."""

    def package(self, package: Package) -> None:
        module, entry = package.module, package.entry
        kernels: dict[FuncOp, list[host.ConstantOp | None]] = {}
        for op in (each for each in entry.walk() if isinstance(each, nisa.LaunchOp)):
            tables = [*map(_table, op.ins)]
            if kernels.setdefault(op.callee, tables) != tables:
                raise op_error(
                    op, "cannot be emitted: another launch has other outs or tables of its kernel"
                )
        helpers = {helper: None for kernel in kernels for helper in callees(module, kernel)}
        if package.name:
            self.claim(entry.sym_name.data, package.name)
            for symbol in (kernel.sym_name.data for kernel in kernels):
                self._symbols[symbol] = self.fresh(f"{package.name}_{symbol}")
        for function in (entry, *kernels, *helpers):
            self.symbol(function.sym_name.data)

        self.header(package, VENDOR)
        self.table("Tensors, row-major in HBM:", package.interface())
        self.line()
        for name in ("nki", "nki.isa as nisa", "nki.language as nl"):
            self.line(f"import {name}")
        tables = {
            argument: table
            for kernel, inputs in kernels.items()
            for argument, table in zip(kernel.args, inputs, strict=False)
            if table
        }
        if tables:
            self.lines("import numpy\n")
        self._arrays = {x: self.array(table, _shape(x)) for x, table in tables.items()}
        self._in_kernel = True
        with self.preceded_by(lambda text: "".join(f"\n{x}" for x in needed(_CONSTANTS, text))):
            for helper in helpers:
                self._gap()
                self.function(helper)
            for kernel, inputs in kernels.items():
                self._gap()
                self._kernel(kernel, len(inputs))
        self._in_kernel = False
        self._gap()
        self._host(entry)

    def _gap(self) -> None:
        self.line()
        self.line()

    def _kernel(self, kernel: FuncOp, inputs: int) -> None:
        start = len(self._lines)
        self.line("@nki.jit")
        with self.scope():
            given = [x for x in kernel.args[:inputs] if x not in self._arrays]
            listed = ", ".join(map(self.declare, given))
            self._in_hbm = set(self.each(given))
            with self.compound(f"def {self.symbol(kernel.sym_name.data)}({listed})"):
                for table in (x for x in kernel.args if x in self._arrays):
                    self.call("nl.shared_constant", self._arrays[table], result=table)
                for result in kernel.args[inputs:]:
                    self._allocate(result)
                self.block(kernel.body.block)
                self._return(self.each(kernel.args[inputs:]))
        # The heading needs the names that the body has given.
        body, self._lines = self._lines[start:], self._lines[:start]
        self._heading(kernel)
        self._lines += body

    def _heading(self, kernel: FuncOp) -> None:
        self.comment("Each NeuronCore runs this kernel. NKI's compiler places its buffers.")
        self.steps([kernel])
        buffers = [op.result for op in kernel.walk() if isinstance(op, nisa.NdarrayOp)]
        buffers = sorted(filter(self.is_used, buffers), key=lambda x: -_bytes_across(x))
        spaces = {x: SPACES[Tensor.of(x).space] for x in buffers}
        rows = [(self.of(x), spell(x), spaces[x]) for x in buffers]
        self.table("Scratch in HBM:", [row for row in rows if "hbm" in row[2]])
        tiles = [row for row in rows if "hbm" not in row[2]]
        self.table("The widest tiles, as partitions x elements:", tiles[:_LISTED_TILES])

    def scalar(self, op: Operation, operands: Sequence[Expression]) -> Expression | None:
        found = super().scalar(op, operands)
        return found and found._replace(text=found.text.replace(repr(F32.largest), "F32_MAX"))

    def _host(self, entry: FuncOp) -> None:
        with self.scope():
            listed = ", ".join(self.declare(argument) for argument in entry.args)
            with self.compound(f"def {self.symbol(entry.sym_name.data)}({listed})"):
                results = self.block(entry.body.block)
                self._return([self._buffer(entry, result) for result in results])

    def _return(self, results: Sequence[str]) -> None:
        if results:
            self.statement(f"return {', '.join(results)}")

    def function_call(self, op: CallOp) -> None:
        if not self._in_kernel:
            raise op_error(op, "cannot be emitted on the host")
        super().function_call(op)

    def device_op(self, op: Operation) -> None:
        if not self._in_kernel:
            self._host_op(op)
        elif isinstance(op, nisa.ProgramIdOp):
            self.define(op.result, "nl.program_id(0)", "core")
        elif isinstance(op, nisa.NdarrayOp):
            self._allocate(op.result)
        elif isinstance(op, nisa.ApOp) and op.result.name_hint:
            self.define(op.result, self._view(op))
        elif isinstance(op, nisa.ApOp):
            self.bind(op.result, self._view(op))
        elif isinstance(op, nisa.RegisterLoadOp):
            self._register(op)
        elif type(op) in _PARAMETERS:
            self._instruction(op)
        else:
            raise op_error(op, "cannot be emitted in a kernel")

    def _register(self, op: nisa.RegisterLoadOp) -> None:
        for user in (use.operation for use in op.result.uses):
            if not isinstance(user, scf.IfOp) or user.false_region.blocks:
                raise op_error(
                    user, "cannot be emitted: in NKI a register only decides an scf.if with no else"
                )
        self.define(op.result, "nisa.register_alloc()", "flag")
        self.call(op.name, f"dst={self.of(op.result)}", f"src={self.of(op.src)}")

    def _branch(self, op: scf.IfOp) -> None:
        """On a register, a branch is a loop whose body ends it."""
        if not isinstance(op.cond.owner, nisa.RegisterLoadOp):
            super()._branch(op)
            return
        body = self.fresh(f"if_{self.of(op.cond)}")
        self.gap()
        with self.compound(f"def {body}(_)"):
            self.block(op.true_region.block)
            self.statement("return nisa.register_alloc(0)")
        self.gap()
        self.call("nl.while_loop", self.of(op.cond), body)

    def _host_op(self, op: Operation) -> None:
        match op:
            case host.AllocOp() | host.ConstantOp():
                pass  # NKI kernels allocate their own results, and hold their own tables.
            case host.ViewOp():
                if host.buffer_type(op.source).element_type != op.result.type.element_type:
                    raise op_error(op, "cannot be emitted: NKI's host keeps a tensor's type")
            case host.AssumeNNaNOp():
                self.comment(f"{self._buffer(op, op.buffer)} must hold no NaN.")
            case nisa.LaunchOp() if isinstance(op.parent_op(), FuncOp):
                arguments = ", ".join(self._buffer(op, each) for each in op.ins if not _table(each))
                call = (
                    f"{self.symbol(op.kernel.string_value())}[{op.cores.value.data}]({arguments})"
                )
                if not all(isinstance(each.owner, host.AllocOp) for each in op.outs):
                    raise op_error(op, "cannot be emitted: each of its outs must be a host.alloc")
                names = {each: self.fresh(each.name_hint or "result") for each in op.outs}
                if len(names) < len(op.outs) or names.keys() & set(op.ins):
                    raise op_error(op, "cannot be emitted: it names one of its outs twice")
                self._buffers |= names
                self.statement(f"{', '.join(names.values())} = {call}" if names else call)
            case _:
                raise op_error(op, "cannot be emitted here on the host")

    def _buffer(self, user: Operation, value: SSAValue) -> str:
        if isinstance(value.owner, host.ViewOp):
            return f"{self._buffer(user, value.owner.source)}.reshape({_shape(value)})"
        if isinstance(value.owner, host.AllocOp) and value not in self._buffers:
            raise op_error(user, "cannot be emitted: it uses a buffer that no launch has written")
        if _table(value):
            raise op_error(user, "cannot be emitted: on Trainium only a kernel can read a table")
        return self._buffers.get(value) or self.of(value)

    def _allocate(self, value: SSAValue) -> None:
        type = Tensor.of(value)
        settings = f"dtype={_dtype(type.dtype)}, buffer=nl.{SPACES[type.space]}"
        hint = value.name_hint or "tile"
        name = self.fresh(f"{hint}_{SPACES[type.space]}" if hint in self._in_hbm else hint)
        if "hbm" in SPACES[type.space]:
            self._in_hbm.add(name)
        self.bind(value, name)
        self.statement(f"{name} = nl.ndarray({_shape(value)}, {settings})")

    def _instruction(self, op: Operation) -> None:
        arguments: dict[str, str] = {}
        for name in _PARAMETERS[type(op)].split():
            if isinstance(given := getattr(op, name), AluAttr | FunctionAttr):
                arguments[name] = f"nl.{given.data}"
            elif given is not None:
                arguments[name] = self.of(given)
        for number in "01":
            text = arguments.get(f"operand{number}", "")
            if "bitwise" in arguments.get(f"op{number}", "") and re.fullmatch(r"-?\d{3,}", text):
                arguments[f"operand{number}"] = hex(int(text))
        match op:
            case nisa.IotaOp():
                arguments["pattern"] = _pattern(op.levels)
                if multiplier := op.channel_multiplier.value.data:
                    arguments["channel_multiplier"] = str(multiplier)
            case nisa.TensorReduceOp():
                arguments["axis"] = str(_rank(op.data) - 1)
            case nisa.TopkOp():
                arguments["n"] = str(op.n.value.data)
                if op.sorted.value.data:
                    arguments["sorted"] = "True"
            case nisa.SelectReduceOp() if op.reverse_pred.value.data:
                arguments["reverse_pred"] = "True"
            case nisa.TensorTensorOp() if op.engine:
                arguments["engine"] = f"nisa.engine.{op.engine.data}"
            case nisa.MatmulOp():
                arguments["accumulate"] = str(bool(op.accumulate.value.data))
            case nisa.DmaCopyOp() if op.vector_offset is not None:
                arguments["src"] = self._indirect(op, op.vector_offset)
            case nisa.CoreBarrierOp():
                arguments["cores"] = "(0, 1)"
            case _:
                pass
        self.call(op.name, *(f"{name}={text}" for name, text in arguments.items()))

    def _view(self, op: nisa.ApOp) -> str:
        """A slice, where the pattern takes some columns of every row; else `.ap`."""
        tensor, view, name = Tensor.of(op.tensor), Tensor.of(op.result), self.of(op.tensor)
        if tensor.itemsize != view.itemsize:
            tensor, name = tensor.seen_by(view), f"{name}.view({_dtype(view.dtype)})"
        start, same_type = self._index(op.offset), tensor.dtype == view.dtype
        rows = [(tensor.width, tensor.partitions), (1, view.width)]
        if op.pattern == rows and _rank(op.tensor) == 2:
            if view.width < tensor.width:
                if isinstance(op.offset, int):
                    end = Expression(str(op.offset + view.width))
                else:
                    end = infix(start, "+", Expression(str(view.width)))
                name += f"[:, {start.within(Binding.SUM)}:{end.text}]"
            return name if same_type else f"{name}.view({_dtype(view.dtype)})"
        levels = ([self._index(number).text for number in level] for level in op.pattern)
        retyped = "" if same_type else f", dtype={_dtype(view.dtype)}"
        return f"{name}.ap(pattern={_pattern(levels)}, offset={start.text}{retyped})"

    def _indirect(self, op: nisa.DmaCopyOp, offsets: SSAValue) -> str:
        """Offsets count steps of a tensor's first axis, so the tensor is seen as one column."""
        view, dst = op.src.owner, Tensor.of(op.dst)
        tensor, start = (view.tensor, view.offset) if isinstance(view, nisa.ApOp) else (op.src, 0)
        whole, dtype = Tensor.of(tensor), Tensor.of(op.src).dtype
        retyped = "" if dtype == whole.dtype else f", dtype={_dtype(dtype)}"
        return (
            f"{self.of(tensor)}.reshape(({whole.size}, 1)).ap("
            f"pattern={_pattern([(1, dst.partitions), (1, dst.width)])}, "
            f"offset={self._index(start).text}, vector_offset={self.of(offsets)}, indirect_dim=0"
            f"{retyped})"
        )

    def _index(self, number: Index) -> Expression:
        return Expression(str(number)) if isinstance(number, int) else self.expression(number)


def _table(value: SSAValue) -> host.ConstantOp | None:
    owner = storage(value).owner
    return owner if isinstance(owner, host.ConstantOp) else None


def _bytes_across(buffer: SSAValue) -> int:
    """The bytes that a tile takes in each partition."""
    return host.size_in_bytes(host.buffer_type(buffer)) // _shape(buffer)[0]


def _rank(value: SSAValue) -> int:
    owner = value.owner
    return len(owner.pattern if isinstance(owner, nisa.ApOp) else _shape(value))


def _shape(value: SSAValue) -> tuple[int, ...]:
    return host.buffer_type(value).get_shape()


def _dtype(element: Attribute) -> str:
    return f"nl.{DTYPES[element][0]}"


def _pattern(levels: Iterable[Sequence[int | str]]) -> str:
    return "[" + ", ".join(f"[{stride}, {count}]" for stride, count in levels) + "]"

"""A stand-in for AWS's `nki` package, on which emitted Python runs.

Like NKI, it traces a kernel once for each core. The trace is straight-line `nisa` IR, which the
verifiers check and the machine model runs. Parameters have the names and order of Neuron 2.32's
`nki/api/nki/isa/__init__.py`, less those that sortir never passes, plus 2.33's `sorted`.
"""

import math
import sys
from types import SimpleNamespace
from unittest import mock

from xdsl.dialects.builtin import (
    BoolAttr,
    DenseArrayBase,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    i1,
    i64,
)

from sortir.api.arrays import element_name
from sortir.api.kernel import compile_module
from sortir.api.programs import ELEMENTS
from sortir.dialects import host, nisa
from sortir.dialects.nisa import tensors
from sortir.dialects.tables import pack
from sortir.lowering.builder import Builder, equal


def _element(array):
    return ELEMENTS[element_name(array.dtype)]


class Tensor:
    def __init__(self, trace, value, pattern=None, offset=0, dtype=None, indirect=None):
        self.indirect = indirect
        self.trace, self.value, self.pattern, self.offset = trace, value, pattern, offset
        self.dtype = dtype or value.type.element_type
        self.shape = [count for _, count in pattern] if pattern else value.type.get_shape()

    def ap(self, pattern, offset=None, dtype=None, vector_offset=None, indirect_dim=None):
        if vector_offset is not None:  # Offsets count steps of the first axis.
            assert indirect_dim == 0 and self.shape[1:] == [1] and pattern[1][0] == 1
            rest = [[1, self.shape[0] - offset]]
            return Tensor(self.trace, self.value, rest, offset, dtype, (vector_offset, pattern))
        return Tensor(self.trace, self.value, pattern, offset or 0, dtype or self.dtype)

    def reshape(self, shape):
        assert self.pattern is None and math.prod(shape) == math.prod(self.shape)
        reshaped = Tensor(self.trace, self.value)
        reshaped.shape = list(shape)
        return reshaped

    def __getitem__(self, slices):
        (rows, width), (every, columns) = self.shape, slices
        assert self.pattern is None and every == slice(None)
        assert 0 <= columns.start < columns.stop <= width
        return self.ap([[width, rows], [1, columns.stop - columns.start]], columns.start)

    def view(self, dtype):
        rows, width = self.shape
        if tensors.DTYPES[dtype][1] != tensors.DTYPES[self.dtype][1]:
            assert self.pattern is None
            width = width * tensors.DTYPES[self.dtype][1] // tensors.DTYPES[dtype][1]
            return Tensor(self.trace, self.value, [[width, rows], [1, width]], 0, dtype)
        return self.ap(self.pattern or [[width, rows], [1, width]], self.offset, dtype)

    def operand(self):
        if self.pattern is None:
            return self.value
        shape, space = (self.shape[0], math.prod(self.shape[1:])), self.value.type.memory_space
        type = MemRefType(self.dtype, shape, memory_space=space)
        return self.trace.add(nisa.ApOp(self.value, self.offset, self.pattern, type)).result


class Isa:
    """`nki.isa`."""

    trace = None
    engine = SimpleNamespace(gpsimd=StringAttr("gpsimd"))

    def _call(self, kind, *operands, **properties):
        def value(x):
            if isinstance(x, Tensor):
                return x.operand()
            return self.trace.real(x) if isinstance(x, float) else self.trace.value(x)

        properties = {name: x for name, x in properties.items() if x is not None}
        given = [value(x) for x in operands if x is not None]
        self.trace.add(kind.create(operands=given, properties=properties))

    def dma_copy(self, dst, src):
        offsets = None
        if src.indirect:
            offsets, pattern = src.indirect
            assert [count for _, count in pattern] == [dst.shape[0], math.prod(dst.shape[1:])]
        self._call(nisa.DmaCopyOp, dst, src, offsets)

    def register_alloc(self, x=None):
        return SimpleNamespace(value=x)

    def register_load(self, dst, src):
        load = nisa.RegisterLoadOp.create(operands=[src.operand()], result_types=[i1])
        dst.value = self.trace.wrap(self.trace.add(load).result)

    def core_barrier(self, data, cores):
        assert cores == (0, 1)
        self._call(nisa.CoreBarrierOp, data)

    def memset(self, dst, value):
        self._call(nisa.MemsetOp, dst, value)

    def iota(self, dst, pattern, offset=0, channel_multiplier=0):
        flat = DenseArrayBase.from_list(i64, [n for step, count in pattern for n in (step, count)])
        multiplier = IntegerAttr(channel_multiplier, i64)
        self._call(nisa.IotaOp, dst, offset, pattern=flat, channel_multiplier=multiplier)

    def tensor_copy(self, dst, src):
        self._call(nisa.TensorCopyOp, dst, src)

    def tensor_copy_predicated(self, dst, src, predicate):
        self._call(nisa.TensorCopyPredicatedOp, dst, src, predicate)

    def tensor_scalar(self, dst, data, op0, operand0, *, op1=None, operand1=None):
        self._call(nisa.TensorScalarOp, dst, data, operand0, operand1, op0=op0, op1=op1)

    def tensor_tensor(self, dst, data1, data2, op, engine=None):
        self._call(nisa.TensorTensorOp, dst, data1, data2, op=op, engine=engine)

    def scalar_tensor_tensor(self, dst, data, op0, operand0, op1, operand1):
        self._call(nisa.ScalarTensorTensorOp, dst, data, operand0, operand1, op0=op0, op1=op1)

    def tensor_scalar_reduce(self, dst, data, op0, operand0, reduce_op, reduce_res):
        operands = dst, data, operand0, reduce_res
        self._call(nisa.TensorScalarReduceOp, *operands, op0=op0, reduce_op=reduce_op)

    def select_reduce(self, dst, predicate, on_true, on_false, *, reverse_pred=False):
        reverse = BoolAttr.from_bool(reverse_pred)
        self._call(nisa.SelectReduceOp, dst, predicate, on_true, on_false, reverse_pred=reverse)

    def nc_matmul(self, dst, stationary, moving, *, accumulate):
        adds = BoolAttr.from_bool(accumulate)
        self._call(nisa.MatmulOp, dst, stationary, moving, accumulate=adds)

    def nc_transpose(self, dst, data):
        self._call(nisa.TransposeOp, dst, data)

    def tensor_reduce(self, dst, op, data, axis):
        assert axis == len(data.shape) - 1
        self._call(nisa.TensorReduceOp, dst, data, op=op)

    def tensor_tensor_scan(self, dst, data0, data1, initial, op0, op1):
        self._call(nisa.TensorTensorScanOp, dst, data0, data1, initial, op0=op0, op1=op1)

    def activation(self, dst, op, data, bias=None, scale=None):
        self._call(nisa.ActivationOp, dst, data, scale, bias, op=op)

    def activation_reduce(self, dst, op, data, reduce_op, reduce_res):
        self._call(nisa.ActivationReduceOp, dst, data, reduce_res, op=op, reduce_op=reduce_op)

    def reciprocal(self, dst, data):
        self._call(nisa.ReciprocalOp, dst, data)

    def topk(self, val_dst, idx_dst, src, n, sorted=False):
        settings = {"n": IntegerAttr(n, i64), "sorted": BoolAttr.from_bool(sorted)}
        self._call(nisa.TopkOp, val_dst, idx_dst, src, **settings)

    def max8(self, dst, src):
        self._call(nisa.Max8Op, dst, src)

    def nc_find_index8(self, dst, data, vals):
        self._call(nisa.FindIndex8Op, dst, data, vals)

    def nc_match_replace8(self, dst, data, vals, imm, dst_idx=None):
        self._call(nisa.MatchReplace8Op, dst, data, vals, imm, dst_idx)

    def nc_n_gather(self, dst, data, indices):
        self._call(nisa.GatherOp, dst, data, indices)


class Nki:
    def __init__(self, target):
        self.target, self.isa, self.core = target, Isa(), 0
        self.language = SimpleNamespace(
            ndarray=self.ndarray,
            shared_constant=self.shared_constant,
            while_loop=self.while_loop,
            program_id=lambda axis: self.core,
            **{name: dtype for dtype, (name, _) in tensors.DTYPES.items()},
            **{name: space for space, name in tensors.SPACES.items()},
            **{op.value: tensors.AluAttr(op) for op in tensors.Alu},
            **{op.value: tensors.FunctionAttr(op) for op in tensors.Function},
        )

    def jit(self, kernel):
        return {cores: lambda *x, cores=cores: self.launch(kernel, cores, x) for cores in (1, 2)}

    def ndarray(self, shape, dtype, buffer):
        trace, type = self.isa.trace, MemRefType(dtype, shape, memory_space=buffer)
        if buffer != tensors.SHARED_HBM:
            return Tensor(trace, trace.add(nisa.NdarrayOp(type)).result)
        block = trace.function.body.block  # shared tensors become arguments, the same for each core
        if self.taken == len(block.args):
            block.insert_arg(type, self.taken)
        self.taken += 1
        assert block.args[self.taken - 1].type == type
        return Tensor(trace, block.args[self.taken - 1])

    def while_loop(self, init, body_fun):
        with self.isa.trace.when(init.value):
            assert body_fun(init).value == 0

    def shared_constant(self, constant):
        tensor = self.ndarray(constant.shape, _element(constant), tensors.SHARED_HBM)
        self.tables[tensor.value] = constant
        return tensor

    def buffer(self, shared):
        element, shape = shared.type.element_type, shared.type.get_shape()
        if shared not in self.tables:
            return host.AllocOp(element, shape)
        return host.ConstantOp(pack(self.tables[shared].ravel().tolist(), element), element, shape)

    def launch(self, kernel, cores, inputs):
        ins, self.tables = [("x", MemRefType(_element(x), x.shape)) for x in inputs], {}
        trace = self.isa.trace = Builder("trace", ins)
        running = trace.wrap(trace.add(nisa.ProgramIdOp()).result)
        for self.core in range(cores):
            self.taken = len(ins)
            with trace.when(equal(running, self.core)):
                returned = kernel(*(Tensor(trace, x) for x in trace.arguments[: len(ins)]))

        main = Builder("main", ins, public=True)
        outs = {out: main.add(self.buffer(out)).result for out in trace.arguments[len(ins) :]}
        tables = [outs.pop(table) for table in self.tables]  # A kernel declares them first.
        main.add(nisa.LaunchOp("trace", cores, [*main.arguments, *tables], list(outs.values())))
        several = isinstance(returned, tuple)
        results = [outs[tensor.value] for tensor in (returned if several else [returned])]
        module = ModuleOp([main.finish(*results), trace.finish()])
        arrays = compile_module(module, self.target)(*inputs)
        return arrays if several else arrays[0]


def modules(target):
    nki = Nki(target)
    return {"nki": nki, "nki.isa": nki.isa, "nki.language": nki.language}


def run(source, target):
    """Execute emitted source, and give the names that it defines."""
    names = {}
    with mock.patch.dict(sys.modules, modules(target)):
        exec(source, names)
    return names

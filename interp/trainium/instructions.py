"""The meaning of the compute instructions."""

import numpy as np

from ...dialects import nisa
from ...dialects.nisa.chip import GROUP, LOG_RANGE
from ...dialects.nisa.costs import is_integer_arithmetic
from ...dialects.nisa.tensors import Alu, Function
from ..events import Events, Thread
from ..executor import Semantics
from ..memory import Array, Fault
from . import engines, hazards
from .core import Core, core_of
from .engines import as_f32, cast
from .views import View

INSTRUCTIONS = Semantics()

Scalar = View | int | float


def _store(dst: View, values: Array) -> None:
    dst.write(cast(values, dst.dtype))


def _tiles(*operands: Scalar | None) -> list[View]:
    return [operand for operand in operands if isinstance(operand, View)]


def _broadcast(operand: Scalar, data: View) -> Array:
    if isinstance(operand, View):
        return operand.read().astype(np.float32 if operand.dtype.kind == "f" else data.dtype)
    if isinstance(operand, float):
        return np.array(operand, np.float32)
    return np.array(operand).astype(data.dtype)


def _junk(core: Core, shape: tuple[int, ...], like: View) -> Array:
    size = like.dtype.itemsize
    return core.rng.integers(1 << 8 * size, size=shape, dtype=f"u{size}").view(like.dtype)


def _without_nan(values: Array) -> Array:
    if np.isnan(values := as_f32(values)).any():
        raise Fault("reads NaN, for which its result is undefined")
    return values


@INSTRUCTIONS.of(nisa.MemsetOp)
def memset(thread: Thread, op: nisa.MemsetOp, dst: View, value: float) -> Events:
    def apply() -> None:
        dst.write(np.full(dst.type.size, np.array(value).astype(dst.dtype)))

    yield from hazards.of_immediates(value)
    yield from core_of(thread).compute(op, [dst], [], apply)


@INSTRUCTIONS.of(nisa.IotaOp)
def iota(thread: Thread, op: nisa.IotaOp, dst: View, offset: int) -> Events:
    def apply() -> None:
        values = np.array(offset)
        for step, count in ((op.channel_multiplier.value.data, dst.type.partitions), *op.levels):
            values = values[..., None] + step * np.arange(count)
        dst.write(values.astype(np.int32))

    yield from hazards.of_immediates(offset)
    yield from core_of(thread).compute(op, [dst], [], apply)


@INSTRUCTIONS.of(nisa.TensorCopyOp)
def tensor_copy(thread: Thread, op: nisa.TensorCopyOp, dst: View, src: View) -> Events:
    yield from core_of(thread).compute(op, [dst], [src], lambda: _store(dst, src.read()))


@INSTRUCTIONS.of(nisa.TensorCopyPredicatedOp)
def tensor_copy_predicated(
    thread: Thread, op: nisa.TensorCopyPredicatedOp, dst: View, src: View, predicate: View
) -> Events:
    def apply() -> None:
        dst.write(src.read(), where=predicate.read() != 0)

    yield from core_of(thread).compute(op, [dst], [src, predicate], apply)


@INSTRUCTIONS.of(nisa.SelectReduceOp)
def select_reduce(
    thread: Thread, op: nisa.SelectReduceOp, dst: View, mask: View, on_true: View, on_false: Scalar
) -> Events:
    def apply() -> None:
        holds = (mask.read() != 0) != bool(op.reverse_pred.value.data)
        _store(dst, np.where(holds, as_f32(on_true.read()), _broadcast(on_false, dst)))

    yield from core_of(thread).compute(op, [dst], _tiles(mask, on_true, on_false), apply)


@INSTRUCTIONS.of(nisa.TensorScalarOp)
def tensor_scalar(
    thread: Thread, op: nisa.TensorScalarOp, dst: View, data: View, *operands: Scalar
) -> Events:
    def apply() -> None:
        values = data.read()
        for operator, operand in zip(op.operators, operands, strict=True):
            values = engines.apply(operator, values, _broadcast(operand, data))
        dst.write(values.view(dst.dtype) if op.op0.data.is_bitwise else cast(values, dst.dtype))

    yield from hazards.of_immediates(*operands)
    yield from core_of(thread).compute(op, [dst], _tiles(data, *operands), apply)


@INSTRUCTIONS.of(nisa.TensorScalarReduceOp)
def tensor_scalar_reduce(
    thread: Thread, op: nisa.TensorScalarReduceOp, dst: View, data: View, x: Scalar, total: View
) -> Events:
    def apply() -> None:
        values = engines.apply(op.op0.data, data.read(), _broadcast(x, data))
        _store(dst, values)
        _store(total, engines.reduce(op.reduce_op.data, values))

    yield from core_of(thread).compute(op, [dst, total], _tiles(data, x), apply)


@INSTRUCTIONS.of(nisa.TensorTensorOp)
def tensor_tensor(
    thread: Thread, op: nisa.TensorTensorOp, dst: View, data1: View, data2: View
) -> Events:
    operator = op.op.data
    exact = is_integer_arithmetic(operator, (dst, data1, data2))

    def apply() -> None:
        compute = engines.apply_exactly if exact else engines.apply
        values = compute(operator, data1.read(), data2.read())
        dst.write(values if exact or operator.is_bitwise else cast(values, dst.dtype))

    if exact:
        yield hazards.of_integer_arithmetic(operator)
    engine = op.engine and op.engine.data
    yield from core_of(thread).compute(op, [dst], [data1, data2], apply, op=operator, engine=engine)


@INSTRUCTIONS.of(nisa.ScalarTensorTensorOp)
def scalar_tensor_tensor(
    thread: Thread, op: nisa.ScalarTensorTensorOp, dst: View, data: View, x: Scalar, other: View
) -> Events:
    def apply() -> None:
        values = engines.apply(op.op0.data, data.read(), _broadcast(x, data))
        _store(dst, engines.apply(op.op1.data, values, other.read()))

    yield from core_of(thread).compute(op, [dst], _tiles(data, x, other), apply)


@INSTRUCTIONS.of(nisa.TensorReduceOp)
def tensor_reduce(thread: Thread, op: nisa.TensorReduceOp, dst: View, data: View) -> Events:
    def apply() -> None:
        runs = data.read().reshape(dst.type.partitions, dst.type.width, -1)
        _store(dst, engines.reduce(op.op.data, runs))

    yield from core_of(thread).compute(op, [dst], [data], apply, op=op.op.data)


@INSTRUCTIONS.of(nisa.TensorTensorScanOp)
def tensor_tensor_scan(
    thread: Thread, op: nisa.TensorTensorScanOp, dst: View, data0: View, data1: View, first: Scalar
) -> Events:
    def apply() -> None:
        operands = data0.read(), data1.read(), _broadcast(first, dst)
        _store(dst, engines.scan(op.op0.data, op.op1.data, *operands))

    yield from core_of(thread).compute(op, [dst], _tiles(data0, data1, first), apply)


def _activate(core: Core, function: Function, x: Array) -> Array:
    values = engines.FUNCTIONS[function](x)
    if function != Function.LOG:
        return values
    is_valid = (x >= 1 / LOG_RANGE) & (x <= LOG_RANGE)
    return np.where(is_valid, values, core.rng.standard_normal(x.shape, np.float32))


@INSTRUCTIONS.of(nisa.ActivationOp)
def activation(
    thread: Thread, op: nisa.ActivationOp, dst: View, data: View, *affine: Scalar
) -> Events:
    core = core_of(thread)

    def apply() -> None:
        x = as_f32(data.read())
        for operator, operand in zip((Alu.MULTIPLY, Alu.ADD), affine, strict=False):
            x = engines.apply(operator, x, _broadcast(operand, data))
        _store(dst, _activate(core, op.op.data, x))

    yield from core.compute(op, [dst], _tiles(data, *affine), apply)


@INSTRUCTIONS.of(nisa.ActivationReduceOp)
def activation_reduce(
    thread: Thread, op: nisa.ActivationReduceOp, dst: View, data: View, total: View
) -> Events:
    core = core_of(thread)

    def apply() -> None:
        values = _activate(core, op.op.data, as_f32(data.read()))
        _store(dst, values)
        _store(total, engines.reduce(Alu.ADD, values))

    yield from core.compute(op, [dst, total], [data], apply)


@INSTRUCTIONS.of(nisa.ReciprocalOp)
def reciprocal(thread: Thread, op: nisa.ReciprocalOp, dst: View, data: View) -> Events:
    yield from core_of(thread).compute(
        op, [dst], [data], lambda: _store(dst, 1 / as_f32(data.read()))
    )


@INSTRUCTIONS.of(nisa.MatmulOp)
def matmul(thread: Thread, op: nisa.MatmulOp, dst: View, stationary: View, moving: View) -> Events:
    def apply() -> None:
        product = np.einsum("pm,pn->mn", as_f32(stationary.read()), as_f32(moving.read()))
        dst.write(product + dst.read() if op.accumulate.value.data else product)

    yield from core_of(thread).compute(op, [dst], [stationary, moving], apply)


@INSTRUCTIONS.of(nisa.TransposeOp)
def transpose(thread: Thread, op: nisa.TransposeOp, dst: View, data: View) -> Events:
    yield from core_of(thread).compute(op, [dst], [data], lambda: dst.write(data.read().T.copy()))


@INSTRUCTIONS.of(nisa.Max8Op)
def max8(thread: Thread, op: nisa.Max8Op, dst: View, src: View) -> Events:
    def apply() -> None:
        _store(dst, engines.max8(_without_nan(src.read())))

    yield from core_of(thread).compute(op, [dst], [src], apply)


@INSTRUCTIONS.of(nisa.FindIndex8Op)
def find_index8(thread: Thread, op: nisa.FindIndex8Op, dst: View, data: View, vals: View) -> Events:
    core = core_of(thread)

    def apply() -> None:
        wanted = as_f32(vals.read())
        positions = engines.match8(data.read(), wanted, backwards=False)
        if (is_nan := np.isnan(wanted)).any():
            positions = np.where(is_nan, _junk(core, wanted.shape, dst), positions)
        dst.write(positions)

    yield from core.compute(op, [dst], [data, vals], apply)


@INSTRUCTIONS.of(nisa.MatchReplace8Op)
def match_replace8(
    thread: Thread,
    op: nisa.MatchReplace8Op,
    dst: View,
    data: View,
    vals: View,
    imm: float,
    dst_idx: View | None = None,
) -> Events:
    core = core_of(thread)

    def apply() -> None:
        values = data.read()
        positions = engines.match8(values, vals.read(), backwards=True)
        replaced, hits = cast(values, dst.dtype).copy(), positions >= 0
        replaced[np.nonzero(hits)[0], positions[hits]] = cast(
            np.array([imm], np.float32), dst.dtype
        )
        dst.write(replaced)
        if dst_idx:
            dst_idx.write(np.where(hits, positions, _junk(core, hits.shape, dst_idx)))

    yield from core.compute(op, _tiles(dst, dst_idx), [data, vals], apply)


@INSTRUCTIONS.of(nisa.GatherOp)
def gather(thread: Thread, op: nisa.GatherOp, dst: View, data: View, indices: View) -> Events:
    def apply() -> None:
        where = indices.read()
        if (highest := where.max()) >= data.type.width:
            raise Fault(f"gathers element {highest} of {data.type.width}")
        dst.write(np.take_along_axis(data.read(), where, axis=1))

    yield hazards.of_gather(dst)
    yield from core_of(thread).compute(op, [dst], [data, indices], apply)


@INSTRUCTIONS.of(nisa.TopkOp)
def topk(thread: Thread, op: nisa.TopkOp, val_dst: View, idx_dst: View, src: View) -> Events:
    core, n, k = core_of(thread), op.n.value.data, val_dst.type.width
    ordered, columns = bool(op.sorted.value.data), -(-k // GROUP)

    def apply() -> None:
        if not engines.from_snake(src.written())[:, :n].all():
            raise Fault(f"reads an element of {src.memory.name} that was never written")
        rows = engines.from_snake(src.peek())[:, :n]
        positions = engines.topk(_without_nan(rows), k, ordered, core.rng)
        results = (np.take_along_axis(rows, positions, 1), positions)
        for dst, result in zip((val_dst, idx_dst), results, strict=True):
            whole = np.zeros((len(rows), GROUP * k), dst.dtype)
            whole[:, :k] = result
            whole[:, k : GROUP * columns] = _junk(core, (len(rows), GROUP * columns - k), dst)
            touched = np.broadcast_to(np.arange(k) < columns, (dst.type.partitions, k))
            dst.write(engines.to_snake(whole), where=touched)

    yield from core.compute(op, [val_dst, idx_dst], [src], apply, peeks=True, n=n, sorted=ordered)
    core.unstaged |= {val_dst.memory, idx_dst.memory}

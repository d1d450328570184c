"""A builder of NKI kernels: views of tensors, and a method for each instruction."""

from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from xdsl.dialects.builtin import BoolAttr, DenseArrayBase, IntegerAttr, MemRefType, i64
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects import nisa
from ....dialects.nisa.tensors import (
    PRIVATE_HBM,
    SBUF,
    SHARED_HBM,
    Alu,
    AluAttr,
    Function,
    FunctionAttr,
    Tensor,
)
from ...builder import Builder, Int, Scalar, equal
from ...host import HostBuilder

Level = tuple[Scalar, Scalar]
"""A stride and a count."""


@dataclass(frozen=True)
class View:
    """An access pattern over a tensor. It becomes a `nisa.ap` only when an instruction uses it."""

    tensor: SSAValue
    dtype: Attribute
    offset: Scalar
    pattern: tuple[Level, ...]
    partitions: int
    width: int

    @staticmethod
    def of(tensor: SSAValue) -> "View":
        type = Tensor.of(tensor)
        pattern = ((type.width, type.partitions), (1, type.width))
        return View(tensor, type.dtype, 0, pattern, type.partitions, type.width)

    @property
    def space(self) -> Attribute:
        return Tensor.of(self.tensor).space

    def at(self, skip: Scalar, *pattern: Level, shape: tuple[int, int] | None = None) -> "View":
        """Another pattern, from `skip` elements on. Run-time counts need the `shape`."""
        if shape is None:
            counts = [count for _, count in pattern if isinstance(count, int)]
            assert len(counts) == len(pattern)
            shape = counts[0], prod(counts[1:])
        return View(self.tensor, self.dtype, self.offset + skip, pattern, *shape)

    def levels(self, *inner: Level, skip: Scalar = 0, width: int | None = None) -> "View":
        """Another pattern within each partition. Run-time counts need the `width`."""
        shape = None if width is None else (self.partitions, width)
        return self.at(skip, self.pattern[0], *inner, shape=shape)

    def columns(self, start: Scalar, width: int) -> "View":
        return self.levels((1, width), skip=start)

    def runs(self, stride: int, count: int, width: int, skip: int = 0) -> "View":
        """In each partition, `count` runs of `width` elements."""
        if count == 1 or stride == width:
            return self.columns(skip, count * width)
        return self.levels((stride, count), (1, width), skip=skip)

    def rows(self, start: Scalar, count: int) -> "View":
        (stride, _), *inner = self.pattern
        return self.at(start * stride, (stride, count), *inner, shape=(count, self.width))

    def view(self, dtype: Attribute) -> "View":
        """The same bits as another type of their size."""
        return replace(self, dtype=dtype)


Operand = View | Scalar | float
Step = tuple[Alu, Operand]


class NkiBuilder(Builder):
    """A kernel under construction, whose `inputs` and `outputs` are buffers of the host."""

    def __init__(
        self, name: str, cores: int, ins: Sequence[SSAValue], outs: Sequence[SSAValue]
    ) -> None:
        super().__init__(name, [(each.name_hint or "x", each.type) for each in (*ins, *outs)])
        self.cores = cores
        self.team = cores
        """How many cores share the work that is being built. They meet in shared HBM."""
        self.core: Scalar = 0
        if cores > 1:
            self.core = self.wrap(self.add(nisa.ProgramIdOp(), "core").result)
        self._ins, self._outs = ins, outs

    @cached_property
    def inputs(self) -> list[View]:
        return [View.of(each) for each in self.arguments[: len(self._ins)]]

    @cached_property
    def outputs(self) -> list[View]:
        return [View.of(each) for each in self.arguments[len(self._ins) :]]

    def launch(self, host: HostBuilder) -> None:
        host.add(nisa.LaunchOp(host.kernel(self.finish()), self.cores, self._ins, self._outs))

    @contextmanager
    def alone(self) -> Generator[None]:
        """Builds work that each core does for itself."""
        team, self.team = self.team, 1
        yield
        self.team = team

    def on_core(self, core: int) -> AbstractContextManager[None]:
        return self.when(equal(self.core, core))

    def on_last_core(self) -> AbstractContextManager[None]:
        """Builds work that only one core of the team does."""
        return self.when(self.team == 1 or equal(self.core, self.team - 1))

    def publish(self, *tensors: View) -> None:
        """Lets the team read what any of it has written to the tensors."""
        for view in tensors if self.team > 1 else ():
            self._emit(nisa.CoreBarrierOp, [view.tensor])

    def sbuf(self, name: str, partitions: int, width: int, dtype: Attribute) -> View:
        return self._new(name, MemRefType(dtype, (partitions, width), memory_space=SBUF))

    def like(
        self, tile: View, name: str, dtype: Attribute | None = None, width: int | None = None
    ) -> View:
        return self.sbuf(name, tile.partitions, width or tile.width, dtype or tile.dtype)

    def hbm(self, name: str, rows: int, width: int, dtype: Attribute) -> View:
        """Scratch that the whole team can reach."""
        space = SHARED_HBM if self.team > 1 else PRIVATE_HBM
        return self._new(name, MemRefType(dtype, (rows, width), memory_space=space))

    def dma(self, dst: View, src: View) -> None:
        self._emit(nisa.DmaCopyOp, [_by_partition(dst, src), _by_partition(src, dst)])

    def load(self, name: str, stored: View) -> View:
        """A new tile with one partition for each row of a view of HBM."""
        tile = self.like(stored, name)
        self.dma(tile, stored)
        return tile

    def memset(self, dst: View, value: float) -> None:
        integer = Tensor.of(dst.tensor).is_integer
        self._emit(nisa.MemsetOp, [dst, self.value(int(value)) if integer else self.real(value)])

    def iota(
        self,
        dst: View,
        pattern: Sequence[tuple[int, int]],
        offset: Scalar = 0,
        per_partition: int = 0,
    ) -> None:
        self._emit(
            nisa.IotaOp,
            [dst, self.value(offset)],
            pattern=DenseArrayBase.from_list(i64, [n for level in pattern for n in level]),
            channel_multiplier=IntegerAttr(per_partition, i64),
        )

    def tensor_copy(self, dst: View, src: View) -> None:
        self._emit(nisa.TensorCopyOp, [dst, src])

    def copy_where(self, dst: View, src: View, predicate: View) -> None:
        self._emit(nisa.TensorCopyPredicatedOp, [dst, src, predicate])

    def fill_where(self, dst: View, value: float, predicate: View) -> None:
        filler = self.like(dst, "filler", width=1)
        self.memset(filler, value)
        self.copy_where(dst, filler.levels((0, dst.width)), predicate)

    def tensor_scalar(self, dst: View, data: View, *steps: Step) -> None:
        operands = [self._scalar(operand, op.is_bitwise) for op, operand in steps]
        operators = {f"op{n}": AluAttr(op) for n, (op, _) in enumerate(steps)}
        self._emit(nisa.TensorScalarOp, [dst, data, *operands], **operators)

    def tensor_tensor(self, dst: View, left: View, op: Alu, right: View) -> None:
        self._emit(nisa.TensorTensorOp, [dst, left, right], op=AluAttr(op))

    def tensor_reduce(self, dst: View, op: Alu, data: View) -> None:
        self._emit(nisa.TensorReduceOp, [dst, data], op=AluAttr(op))

    def map(self, name: str, data: View, *steps: Step, dtype: Attribute | None = None) -> View:
        """`tensor_scalar` into a new tile."""
        result = self.like(data, name, dtype)
        self.tensor_scalar(result, data, *steps)
        return result

    def running_sum(self, dst: View, data: View, initial: View | float) -> None:
        """Of data that is not negative, so that the second operator changes nothing."""
        operands = [dst, data, data, self._scalar(initial, False)]
        self._emit(
            nisa.TensorTensorScanOp, operands, op0=AluAttr(Alu.ADD), op1=AluAttr(Alu.MAXIMUM)
        )

    def activation(self, dst: View, function: Function, data: View) -> None:
        self._emit(nisa.ActivationOp, [dst, data], op=FunctionAttr(function))

    def reciprocal(self, dst: View, data: View) -> None:
        self._emit(nisa.ReciprocalOp, [dst, data])

    def topk(self, values: View, positions: View, snake: View, n: int, ordered: bool) -> None:
        settings = {"n": IntegerAttr(n, i64), "sorted": BoolAttr.from_bool(ordered)}
        self._emit(nisa.TopkOp, [values, positions, snake], **settings)

    def max8(self, dst: View, src: View) -> None:
        self._emit(nisa.Max8Op, [dst, src])

    def find_index8(self, dst: View, data: View, values: View) -> None:
        self._emit(nisa.FindIndex8Op, [dst, data, values])

    def match_replace8(self, data: View, values: View, marker: float, where: View | None) -> None:
        operands = [data, data, values, self.real(marker), *([where] if where else [])]
        self._emit(nisa.MatchReplace8Op, operands)

    def gather(self, dst: View, data: View, indices: View) -> None:
        self._emit(nisa.GatherOp, [dst, data, indices])

    def _new(self, name: str, type: Attribute) -> View:
        return View.of(self.add(nisa.NdarrayOp(type), name).result)

    def _scalar(self, operand: Operand, bitwise: bool) -> View | SSAValue:
        if isinstance(operand, View):
            return operand
        if isinstance(operand, Int):
            return operand.value
        return self.value(int(operand)) if bitwise else self.real(float(operand))

    def _emit(
        self, kind: type[Operation], operands: Sequence[View | SSAValue], **properties: Attribute
    ) -> None:
        values = [self._ap(each) if isinstance(each, View) else each for each in operands]
        self.add(kind.create(operands=values, properties=properties))

    def _ap(self, view: View) -> SSAValue:
        if view == View.of(view.tensor):
            return view.tensor
        offset, pattern = _index(view.offset), [(_index(s), _index(n)) for s, n in view.pattern]
        type = MemRefType(view.dtype, (view.partitions, view.width), memory_space=view.space)

        def make(tensor: SSAValue) -> Operation:
            return nisa.ApOp(tensor, offset, pattern, type)

        return self.pure((offset, *pattern, type), make, view.tensor).value


def _index(number: Scalar) -> int | SSAValue:
    return number.value if isinstance(number, Int) else number


def _by_partition(view: View, other: View) -> View:
    """Where it can be, the HBM side of a DMA is written with one outermost step a partition."""
    levels = [(s, n) for s, n in view.pattern if isinstance(s, int) and isinstance(n, int)]
    if view.space == SBUF or other.space != SBUF or len(levels) < len(view.pattern):
        return view
    (stride, count), *inner = [level for level in levels[:-1] if level[1] > 1] + levels[-1:]
    while inner and count < other.partitions and stride == inner[0][0] * inner[0][1]:
        stride, count = inner[0][0], count * inner.pop(0)[1]
    each, rest = divmod(count, other.partitions)
    if rest:
        return view
    within = [(stride, each)] if each > 1 or not inner else []
    return view.at(0, (stride * each, other.partitions), *within, *inner)

"""Turns the calls of an `NkiBuilder` into a kernel of `nisa` ops, and its launch."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from xdsl.dialects.builtin import (
    BoolAttr,
    DenseArrayBase,
    IntegerAttr,
    MemRefType,
    StringAttr,
    UnitAttr,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects import nisa
from ....dialects.host import UNLIKELY
from ....dialects.nisa.chip import CHIPS, CORES
from ....dialects.nisa.tensors import SHARED_HBM, Alu, AluAttr, Function, FunctionAttr, Tensor
from ...builder import Builder, Int, Scalar, equal, named
from ...formulas import comment_on, statement_of
from ...host import HostBuilder
from .instructions import NkiBuilder, Operand, Property
from .views import Buffer, View


@contextmanager
def launch(
    host: HostBuilder, name: str, cores: int, ins: Sequence[SSAValue], outs: Sequence[SSAValue]
) -> Generator["KernelBuilder"]:
    """Builds a kernel in which `cores` cores work, and launches it.

    Every kernel of a graph has the compiler's LNC degree, so a core with no work is launched too.
    """
    degree = host.part.cores or CORES
    nki = KernelBuilder(host.target, name, cores, [*ins, *outs])
    core = nki.ir.wrap(nki.ir.add(nisa.ProgramIdOp(), "core").result) if degree > 1 else 0
    if cores > 1:
        nki.core = core
    with nki.when(cores == degree or equal(core, 0)):
        yield nki
    host.add(nisa.LaunchOp(host.kernel(nki.ir.finish()), degree, ins, outs))


class KernelBuilder(NkiBuilder):
    def __init__(self, target: str, name: str, cores: int, buffers: Sequence[SSAValue]) -> None:
        super().__init__(CHIPS[target], cores)
        self.ir = Builder(name, [(each.name_hint or "x", each.type) for each in buffers])
        self.arguments = [View.of(Buffer(Tensor.of(x), x)) for x in self.ir.arguments]
        """The launch's `ins`, then its `outs`."""

    def loop(
        self, start: Scalar, stop: Scalar, step: Scalar = 1, *, name: str = "i"
    ) -> AbstractContextManager[Scalar]:
        return self.ir.loop(start, stop, step, name=name)

    def when(self, condition: Scalar) -> AbstractContextManager[None]:
        return self.ir.when(condition)

    def branches(self, flags: Sequence[View]) -> Iterator[int]:
        *others, last = map(self._register, flags)
        for number, register in enumerate(others):
            with self._unlikely(register):
                yield number
        with self.when(last):
            yield len(others)

    def rarely(self, flag: View) -> AbstractContextManager[None]:
        return self._unlikely(self._register(flag))

    def _register(self, flag: View) -> Int:
        load = nisa.RegisterLoadOp.create(operands=[self._access(flag)], result_types=[i1])
        name = flag.buffer.value and flag.buffer.value.name_hint
        return self.ir.wrap(self.ir.add(load, f"is_{name}").result)

    @contextmanager
    def _unlikely(self, register: Int) -> Generator[None]:
        with self.when(register):
            yield
        if branch := self.ir.block.last_op:
            branch.attributes[UNLIKELY] = UnitAttr()

    def phase(self, name: str) -> None:
        self.ir.phase(name)

    def comment(self, text: str) -> None:
        self.ir.comment(text)

    def name_of(self, value: SSAValue) -> str:
        return value.name_hint or statement_of(value).name

    def formula_of(self, op: Operation) -> str:
        return comment_on(op)

    def allocate(self, name: str, type: Tensor) -> View:
        op = nisa.NdarrayOp(_memref(type))
        op.result.name_hint = name
        # Both cores must make a shared tensor, so it stands before any open loop or branch.
        (self.ir.function.body.block if type.space == SHARED_HBM else self.ir.block).add_op(op)
        return View.of(Buffer(type, op.result))

    def dma(self, dst: View, src: View) -> None:
        super().dma(_by_partition(dst, src), _by_partition(src, dst))

    def emit(
        self, kind: type[Operation], operands: Sequence[Operand], **properties: Property
    ) -> None:
        attributes = {name: _attribute(value) for name, value in properties.items()}
        self.ir.add(kind.create(operands=[*map(self._value, operands)], properties=attributes))

    def _value(self, operand: Operand) -> SSAValue:
        if isinstance(operand, View):
            return self._access(operand)
        return self.ir.real(operand) if isinstance(operand, float) else self.ir.value(operand)

    def _access(self, view: View) -> SSAValue:
        tensor = view.buffer.value
        assert tensor
        if view == View.of(view.buffer):
            return tensor
        offset, pattern = _index(view.offset), [(_index(s), _index(n)) for s, n in view.pattern]
        type = _memref(view.type)

        def make(tensor: SSAValue) -> Operation:
            return nisa.ApOp(tensor, offset, pattern, type)

        access = self.ir.pure((offset, *pattern, type), make, tensor)
        if view.part:
            named(f"{tensor.name_hint}_{view.part}", access)
        return access.value


def _memref(type: Tensor) -> Attribute:
    return MemRefType(type.dtype, (type.partitions, type.width), memory_space=type.space)


def _attribute(value: Property) -> Attribute:
    match value:
        case Alu():
            return AluAttr(value)
        case Function():
            return FunctionAttr(value)
        case str():
            return StringAttr(value)
        case bool():
            return BoolAttr.from_bool(value)
        case int():
            return IntegerAttr(value, i64)
        case _:
            return DenseArrayBase.from_list(i64, value)


def _index(number: Scalar) -> int | SSAValue:
    return number.value if isinstance(number, Int) else number


def _by_partition(view: View, other: View) -> View:
    """Where it can be, the HBM side of a DMA is written with one outermost step a partition."""
    levels = [(s, n) for s, n in view.pattern if isinstance(s, int) and isinstance(n, int)]
    if view.type.on_chip or not other.type.on_chip or len(levels) < len(view.pattern):
        return view
    (stride, count), *inner = [level for level in levels[:-1] if level[1] > 1] + levels[-1:]
    while inner and count < other.partitions and stride == inner[0][0] * inner[0][1]:
        stride, count = inner[0][0], count * inner.pop(0)[1]
    each, rest = divmod(count, other.partitions)
    if rest:
        return view
    within = [(stride, each)] if each > 1 or not inner else []
    return view.at(0, (stride * each, other.partitions), *within, *inner)

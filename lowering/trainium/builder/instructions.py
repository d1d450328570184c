"""The interface against which kernels are written, with a method for each instruction.

`KernelBuilder` turns the calls into IR, and `Estimator` into a time. So a plan's estimate comes
from the code that builds it.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects import nisa
from ....dialects.nisa.chip import Chip
from ....dialects.nisa.compute import GPSIMD
from ....dialects.nisa.tensors import PRIVATE_HBM, PSUM, SBUF, SHARED_HBM, Alu, Function, Tensor
from ...builder import Int, Scalar, equal
from .views import View

Operand = View | Scalar | float
"""As an operand of `emit`, an `int` is an index and a `float` an f32."""
Step = tuple[Alu, Operand]
Property = Alu | Function | int | str | list[int]


class NkiBuilder(ABC):
    def __init__(self, chip: Chip, cores: int) -> None:
        self.chip = chip
        self.cores = cores
        """How many cores work."""
        self.team = cores
        """How many of them share the work that is being built. They meet in shared HBM."""
        self.core: Scalar = 0

    @abstractmethod
    def allocate(self, name: str, type: Tensor) -> View: ...

    @abstractmethod
    def emit(
        self, kind: type[Operation], operands: Sequence[Operand], **properties: Property
    ) -> None: ...

    @abstractmethod
    def loop(
        self, start: Scalar, stop: Scalar, step: Scalar = 1, *, name: str = "i"
    ) -> AbstractContextManager[Scalar]: ...

    def members(self, start: int, stop: int) -> AbstractContextManager[Scalar]:
        """A loop over rows of a batch. An iteration touches only its own row of a batch's tiles."""
        return self.loop(start, stop, name="member")

    @abstractmethod
    def when(self, condition: Scalar) -> AbstractContextManager[None]: ...

    @abstractmethod
    def branches(self, flags: Sequence[View]) -> Iterator[int]:
        """Builds the caller's body for each flag, to run if that is set. It yields their numbers.

        A flag is one i32. Exactly one must be set, and the last is taken for the dearest.
        """

    @abstractmethod
    def rarely(self, flag: View) -> AbstractContextManager[None]:
        """Builds work that runs if the flag, one i32, is set. An estimate leaves its time out."""

    @abstractmethod
    def phase(self, name: str) -> None: ...

    def comment(self, text: str) -> None:  # noqa: B027
        """Explains the instructions that follow, in emitted source."""

    def name_of(self, value: SSAValue) -> str:
        """The name for a tile that holds a value of `rows`. An estimate needs none."""
        return ""

    def formula_of(self, op: Operation) -> str:
        """The comment for an op of `rows`. An estimate needs none."""
        return ""

    @contextmanager
    def alone(self) -> Generator[None]:
        """Builds work that each core does for itself."""
        team, self.team = self.team, 1
        yield
        self.team = team

    def on_core(self, core: int) -> AbstractContextManager[None]:
        return self.when(equal(self.core, core))

    def on_one_core(self) -> AbstractContextManager[None]:
        """Builds work that only the first core of the team does."""
        return self.when(self.team == 1 or equal(self.core, 0))

    def publish(self, *tensors: View) -> None:
        """Lets the team read what any of it has written to the tensors."""
        for view in tensors if self.team > 1 else ():
            self.emit(nisa.CoreBarrierOp, [View.of(view.buffer)])

    def sbuf(self, name: str, partitions: int, width: int, dtype: Attribute) -> View:
        return self.allocate(name, Tensor(partitions, width, dtype, SBUF))

    def psum(self, name: str, partitions: int, width: int) -> View:
        return self.allocate(name, Tensor(partitions, width, f32, PSUM))

    def like(
        self, tile: View, name: str, dtype: Attribute | None = None, width: int | None = None
    ) -> View:
        return self.sbuf(name, tile.partitions, width or tile.width, dtype or tile.dtype)

    def hbm(self, name: str, rows: int, width: int, dtype: Attribute) -> View:
        """Scratch that the whole team can reach."""
        space = SHARED_HBM if self.team > 1 else PRIVATE_HBM
        return self.allocate(name, Tensor(rows, width, dtype, space))

    def dma(self, dst: View, src: View) -> None:
        self.emit(nisa.DmaCopyOp, [dst, src])

    def fetch(self, dst: View, stored: View, offsets: View) -> None:
        """An indirect DMA: each partition gets the run of `stored` that starts at its offset."""
        self.emit(nisa.DmaCopyOp, [dst, stored, offsets])

    def load(self, name: str, stored: View, dtype: Attribute | None = None) -> View:
        """A new tile with one partition for each row of a view."""
        tile = self.like(stored, name, dtype)
        self.dma(tile, stored)
        return tile

    def memset(self, dst: View, value: float) -> None:
        self.emit(nisa.MemsetOp, [dst, int(value) if dst.type.is_integer else float(value)])

    def iota(
        self,
        dst: View,
        pattern: Sequence[tuple[int, int]],
        offset: Scalar = 0,
        per_partition: int = 0,
    ) -> None:
        flat = [number for level in pattern for number in level]
        self.emit(nisa.IotaOp, [dst, offset], pattern=flat, channel_multiplier=per_partition)

    def ramp(self, name: str, partitions: int, step: int = 1, offset: Scalar = 0) -> View:
        """A new column of f32 that counts from one partition to the next."""
        column = self.sbuf(name, partitions, 1, f32)
        self.iota(column, [(0, 1)], offset, per_partition=step)
        return column

    def tensor_copy(self, dst: View, src: View) -> None:
        self.emit(nisa.TensorCopyOp, [dst, src])

    def copy(self, name: str, src: View, dtype: Attribute | None = None) -> View:
        """`tensor_copy` into a new tile."""
        result = self.like(src, name, dtype)
        self.tensor_copy(result, src)
        return result

    def copy_where(self, dst: View, src: View, predicate: View) -> None:
        self.emit(nisa.TensorCopyPredicatedOp, [dst, src, predicate])

    def select(
        self, dst: View, predicate: View, kept: View, other: View | float, reverse: bool = False
    ) -> None:
        """`kept` where the predicate holds or, with `reverse`, fails. Elsewhere a scalar."""
        operands = [dst, predicate, kept, _scalar(other)]
        self.emit(nisa.SelectReduceOp, operands, reverse_pred=reverse)

    def fill_where(self, dst: View, value: float, predicate: View) -> None:
        self.select(dst, predicate, dst, value, reverse=True)

    def tensor_scalar(self, dst: View, data: View, *steps: Step) -> None:
        operands = [_scalar(operand, op.is_bitwise) for op, operand in steps]
        operators = {f"op{n}": op for n, (op, _) in enumerate(steps)}
        self.emit(nisa.TensorScalarOp, [dst, data, *operands], **operators)

    def map(self, name: str, data: View, *steps: Step, dtype: Attribute | None = None) -> View:
        """`tensor_scalar` into a new tile."""
        result = self.like(data, name, dtype)
        self.tensor_scalar(result, data, *steps)
        return result

    def count(self, total: View, flags: View, data: View, test: Step) -> None:
        """Sets `flags` to a comparison of `data`, and `total` to their sum in each partition."""
        self.tensor_scalar_reduce(flags, data, test, Alu.ADD, total)

    def tensor_scalar_reduce(self, dst: View, data: View, step: Step, op: Alu, total: View) -> None:
        operands = [dst, data, _scalar(step[1]), total]
        self.emit(nisa.TensorScalarReduceOp, operands, op0=step[0], reduce_op=op)

    def tensor_tensor(self, dst: View, left: View, op: Alu, right: View) -> None:
        self.emit(nisa.TensorTensorOp, [dst, left, right], op=op)

    def on_gpsimd(self, dst: View, left: View, op: Alu, right: View) -> None:
        """A `tensor_tensor` that leaves the Vector engine free."""
        self.emit(nisa.TensorTensorOp, [dst, left, right], op=op, engine=GPSIMD)

    def combine(
        self, name: str, left: View, op: Alu, right: View, dtype: Attribute | None = None
    ) -> View:
        """`tensor_tensor` into a new tile."""
        result = self.like(left, name, dtype)
        self.tensor_tensor(result, left, op, right)
        return result

    def scalar_tensor_tensor(self, dst: View, data: View, step: Step, op: Alu, right: View) -> None:
        operands = [dst, data, _scalar(step[1]), right]
        self.emit(nisa.ScalarTensorTensorOp, operands, op0=step[0], op1=op)

    def tensor_reduce(self, dst: View, op: Alu, data: View) -> None:
        self.emit(nisa.TensorReduceOp, [dst, data], op=op)

    def reduce(self, name: str, op: Alu, data: View) -> View:
        """`tensor_reduce` of each partition into a new column of f32."""
        result = self.like(data, name, f32, 1)
        self.tensor_reduce(result, op, data)
        return result

    def shared_sum(self, name: str, data: View) -> View:
        """`reduce` by adding, which the Scalar and Vector engines split by their speeds."""
        vector, scalar = self.chip.vector(data.width).busy, self.chip.scalar(data.width).busy
        cut = int(data.width * vector / (vector + scalar))
        first, total = data.columns(0, cut), self.like(data, name, f32, 1)
        operands = [self.like(first, "unused"), first, total]
        self.emit(nisa.ActivationReduceOp, operands, op=Function.COPY, reduce_op=Alu.ADD)
        rest = self.reduce(name, Alu.ADD, data.columns(cut, data.width - cut))
        return self.combine(name, total, Alu.ADD, rest)

    def zeros(self, tile: View, width: int = 1) -> View:
        self.memset(zero := self.like(tile, "zero", f32, width), 0)
        return zero

    def running_sum(
        self, dst: View, data: View, initial: View | float, zero: View | None = None
    ) -> None:
        """The instruction adds a second tile too, for which several calls may share a `zero`."""
        operands = [dst, data, (zero or self.zeros(data)).repeated(data.width), _scalar(initial)]
        self.emit(nisa.TensorTensorScanOp, operands, op0=Alu.ADD, op1=Alu.ADD)

    def running_sums(self, dst: View, data: View, width: int) -> None:
        """The running sum of each run of `width` finite elements, in one instruction."""
        self.iota(columns := self.like(data, "column", f32), [(0, data.width // width), (1, width)])
        goes_on = self.map("goes_on", columns, (Alu.MINIMUM, 1))
        self.emit(nisa.TensorTensorScanOp, [dst, goes_on, data, 0.0], op0=Alu.MULTIPLY, op1=Alu.ADD)

    def activation(
        self, dst: View, function: Function, data: View, scale: Operand = 1, bias: Operand = 0
    ) -> None:
        affine = () if (scale, bias) == (1, 0) else (_scalar(scale), _scalar(bias))
        self.emit(nisa.ActivationOp, [dst, data, *affine], op=function)

    def reciprocal(self, dst: View, data: View) -> None:
        self.emit(nisa.ReciprocalOp, [dst, data])

    def matmul(self, dst: View, stationary: View, moving: View, accumulate: bool = False) -> None:
        self.emit(nisa.MatmulOp, [dst, stationary, moving], accumulate=accumulate)

    def multiply(self, name: str, stationary: View, moving: View) -> View:
        """`matmul` into a new tile of PSUM."""
        result = self.psum(name, stationary.width, moving.width)
        self.matmul(result, stationary, moving)
        return result

    def transpose(self, name: str, data: View) -> View:
        """A new tile of PSUM."""
        result = self.allocate(name, Tensor(data.width, data.partitions, data.dtype, PSUM))
        self.emit(nisa.TransposeOp, [result, data])
        return result

    def topk(self, values: View, positions: View, snake: View, n: int, ordered: bool) -> None:
        self.emit(nisa.TopkOp, [values, positions, snake], n=n, sorted=ordered)

    def max8(self, dst: View, src: View) -> None:
        self.emit(nisa.Max8Op, [dst, src])

    def find_index8(self, dst: View, data: View, values: View) -> None:
        self.emit(nisa.FindIndex8Op, [dst, data, values])

    def match_replace8(
        self, data: View, values: View, marker: float, where: View | None, dst: View | None = None
    ) -> None:
        """It works in place unless there is a `dst`."""
        operands = [dst or data, data, values, marker]
        self.emit(nisa.MatchReplace8Op, [*operands, where] if where else operands)

    def gather(self, dst: View, data: View, indices: View) -> None:
        """`nc_n_gather`, which races on a device. Only the vendor's kernels use it."""
        self.emit(nisa.GatherOp, [dst, data, indices])


def _scalar(operand: Operand, bitwise: bool = False) -> Operand:
    if isinstance(operand, View | Int):
        return operand
    # An immediate is an int32, so a mask with its top bit set is written as a negative number.
    return (int(operand) + 2**31) % 2**32 - 2**31 if bitwise else float(operand)

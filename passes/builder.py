"""A builder of `rows` ops, in which an algorithm reads as it would in NumPy.

A `Value` is a tensor, or a scalar within the region of a map. Each operator on tensors adds a map
of one op, and `rows-fuse-maps` joins those afterwards. A Python number may stand for any operand.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import (
    Float32Type,
    FloatAttr,
    IntegerAttr,
    LocationAttr,
    TensorType,
    f32,
    i1,
    i32,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ..dialects import rows, sort
from ..dialects.elements import F32, FORMATS
from ..dialects.rows.scalars import constant_of
from ..dialects.scalars import wrap
from ..dialects.tensor_ops import Setting, Shape, TensorOp, shape_of, to_attribute

INF = math.inf
F32_MAX = F32.largest
OpT = TypeVar("OpT", bound=Operation)
Make = Callable[..., Operation]
"""Makes a scalar op from its operands."""

_NNAN = arith.FastMathFlagsAttr([FastMathFlag.NO_NANS])


def _by_type(on_floats: Make, on_integers: Make) -> Make:
    def make(a: SSAValue, b: SSAValue) -> Operation:
        return (on_floats if a.type == f32 else on_integers)(a, b)

    return make


def _operators(
    make: Make,
) -> tuple[Callable[[Value, Operand], Value], Callable[[Value, float], Value]]:
    return (lambda a, b: a.builder.apply(make, a, b)), (lambda a, b: a.builder.apply(make, b, a))


def _comparison(on_floats: str, on_integers: str) -> Callable[[Value, Operand], Value]:
    return lambda a, b: a.compare(on_floats if a.element == f32 else on_integers, b)


class Value:
    """A tensor or a scalar. `&`, `|`, `^` and `~` work on masks and on i32; `>>` is logical."""

    def __init__(self, builder: RowsBuilder, ssa: SSAValue) -> None:
        self.builder, self.ssa = builder, ssa

    @property
    def element(self) -> Attribute:
        return rows.MapOp.inside(self.ssa.type)

    @property
    def shape(self) -> Shape:
        return shape_of(self.ssa)

    def named(self, name: str) -> Value:
        """Give the value the name that the IR and the emitted source show."""
        self.ssa.name_hint = self.ssa.name_hint or name
        return self

    __add__, __radd__ = _operators(_by_type(arith.AddfOp, arith.AddiOp))
    __sub__, __rsub__ = _operators(_by_type(arith.SubfOp, arith.SubiOp))
    __mul__, __rmul__ = _operators(_by_type(arith.MulfOp, arith.MuliOp))
    __truediv__, __rtruediv__ = _operators(arith.DivfOp)
    __and__, __rand__ = _operators(arith.AndIOp)
    __or__, __ror__ = _operators(arith.OrIOp)
    __xor__, __rxor__ = _operators(arith.XOrIOp)
    __lshift__, _ = _operators(arith.ShLIOp)
    __rshift__, _ = _operators(arith.ShRUIOp)
    __lt__ = _comparison("olt", "slt")
    __le__ = _comparison("ole", "sle")
    __gt__ = _comparison("ogt", "sgt")
    __ge__ = _comparison("oge", "sge")
    equals = _comparison("oeq", "eq")
    differs = _comparison("une", "ne")

    def __neg__(self) -> Value:
        return self * -1

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.builder.apply(math_ops.AbsFOp, self)

    def __bool__(self) -> bool:
        raise TypeError("a run-time value cannot steer the compiler; use select")

    def compare(self, predicate: str, other: Operand) -> Value:
        def make(a: SSAValue, b: SSAValue) -> Operation:
            if a.type == f32:
                return arith.CmpfOp(a, b, predicate, self.builder.flags)
            return arith.CmpiOp(a, b, predicate)

        return self.builder.apply(make, self, other)

    def is_number(self) -> bool:
        """Whether this is a scalar constant other than NaN."""
        return (number := constant_of(self.ssa)) is not None and not math.isnan(number)

    def is_nan(self) -> Value:
        with self.builder.assuming_nnan(False):
            return self.differs(self)

    def select(self, if_true: Operand, if_false: Operand, element: Attribute = f32) -> Value:
        """Choose by this mask. `element` is the result's type if both choices are numbers."""
        choices = (x.element for x in (if_true, if_false) if isinstance(x, Value))
        element = next(choices, element)
        return self.builder.apply(arith.SelectOp, self, if_true, if_false, numbers=element)

    def _extreme(self, on_floats: Make, on_integers: Make, other: Operand) -> Value:
        make = _by_type(partial(on_floats, flags=self.builder.flags), on_integers)
        return self.builder.apply(make, self, other)

    def maximum(self, other: Operand) -> Value:
        return self._extreme(arith.MaximumfOp, arith.MaxSIOp, other)

    def minimum(self, other: Operand) -> Value:
        return self._extreme(arith.MinimumfOp, arith.MinSIOp, other)

    def exp(self, *, nnan: bool = False) -> Value:
        """With `nnan`, the exponential of NaN may be anything."""
        return self.builder.apply(partial(math_ops.ExpOp, fastmath=_NNAN if nnan else None), self)

    def log(self) -> Value:
        return self.builder.apply(math_ops.LogOp, self)

    def to(self, element: Attribute) -> Value:
        """The same number in another type. A mask is 0 or 1, and true where a number is not 0."""
        source = self.element
        if source == element:
            return self
        if source == i1 and element in (f32, i32):
            return self.select(1, 0, element)
        if element == i1 and source in (f32, i32):
            return self.differs(0)
        if f32 not in (source, element):
            return self.to(f32).to(element)
        if source == f32:
            return self._convert(arith.FPToSIOp if element == i32 else arith.TruncFOp, element)
        return self._convert(arith.SIToFPOp if source == i32 else arith.ExtFOp, element)

    def bitcast(self) -> Value:
        """The bits of an f32 as an i32, or the reverse."""
        return self._convert(arith.BitcastOp, i32 if self.element == f32 else f32)

    def _convert(self, kind: type[Operation], element: Attribute) -> Value:
        def make(x: SSAValue) -> Operation:
            return kind.create(operands=[x], result_types=[element])

        return self.builder.apply(make, self)

    def reduce(self, kind: str, segments: int | None = None) -> Value:
        nnan = self.builder.nnan and kind != "sum"
        return self._then(rows.ReduceOp.of(self.ssa, kind=kind, segments=segments, nnan=nnan))

    def sum(self, segments: int | None = None) -> Value:
        return self.reduce("sum", segments)

    def max(self, segments: int | None = None) -> Value:
        return self.reduce("max", segments)

    def min(self, segments: int | None = None) -> Value:
        return self.reduce("min", segments)

    def nth_greatest(self, n: int, segments: int | None = None) -> Value:
        """It assumes that there is no NaN."""
        rank = n if n > 1 else None
        op = rows.ReduceOp.of(self.ssa, kind="max", segments=segments, rank=rank, nnan=True)
        return self._then(op)

    def cumsum(self) -> Value:
        return self._then(rows.ScanOp.of(self.ssa))

    def search(self, marks: Value, least: float) -> Value:
        return self._then(rows.SearchOp.of(self.ssa, marks.ssa, least=least))

    def gather(self, indices: Value) -> Value:
        return self._then(rows.GatherOp.of(self.ssa, indices.ssa))

    def slice(self, start: int, size: int | None = None) -> Value:
        return self._then(rows.SliceOp.of(self.ssa, start=start, size=size))

    def reshape(self, *shape: int) -> Value:
        return self if shape == self.shape else self._then(sort.ReshapeOp.to(self.ssa, shape))

    def broadcast(self, *shape: int) -> Value:
        if shape == self.shape:
            return self
        return self.builder.map(_itself, self, shape=shape)

    def columns(self, element: Attribute = f32) -> Value:
        """The column of each element of this matrix."""
        return self.builder.iota(self.shape, element)

    def ranked(self, **settings: Setting | SSAValue | None) -> tuple[Value, Value]:
        """The values and indices of a `rows.select` with these settings."""
        op = self.builder.add(rows.SelectOp.of(self.ssa, **settings))
        return Value(self.builder, op.values), Value(self.builder, op.indices)

    def _then(self, op: Operation) -> Value:
        return Value(self.builder, self.builder.add(op).results[0])


Operand = Value | float


def _itself(x: Value) -> Value:
    return x


class RowsBuilder:
    """Adds ops through an xDSL builder or rewriter, and gives each of them `location`."""

    def __init__(self, inserter: Builder, location: LocationAttr, nnan: bool = False) -> None:
        self._inserter, self.location, self.nnan = inserter, location, nnan

    def add(self, op: OpT) -> OpT:
        op.location = self.location
        return self._inserter.insert(op)

    def wrap(self, ssa: SSAValue) -> Value:
        return Value(self, ssa)

    def named_operands(self, op: TensorOp) -> Mapping[str, Value]:
        return {name: self.wrap(operand) for name, operand in op.named_operands().items()}

    @property
    def flags(self) -> arith.FastMathFlagsAttr:
        return _NNAN if self.nnan else arith.FastMathFlagsAttr("none")

    @contextmanager
    def assuming_nnan(self, nnan: bool = True) -> Generator[None]:
        """Within this, a comparison, maximum or minimum of NaN may give anything."""
        outer, self.nnan = self.nnan, nnan
        yield
        self.nnan = outer

    @contextmanager
    def _inside(self, block: Block) -> Generator[None]:
        outer, self._inserter = self._inserter, Builder(InsertPoint.at_end(block))
        yield
        self._inserter = outer

    def scalar(self, number: float, element: Attribute) -> Value:
        """A constant within a map."""
        if isinstance(element, Float32Type):
            value = FloatAttr(rounded(number), f32)
        else:
            bits = 1 if element == i1 else 32
            value = IntegerAttr(wrap(int(number), bits), bits)
        return self.wrap(self.add(arith.ConstantOp(value)).result)

    def apply(self, make: Make, *operands: Operand, numbers: Attribute | None = None) -> Value:
        """One scalar op, on scalars or at every element of tensors.

        Python numbers take the type `numbers`, or else that of the first `Value`.
        """
        values = [x for x in operands if isinstance(x, Value)]
        element = numbers or values[0].element

        def on_scalars(*scalars: Value) -> Value:
            rest = iter(scalars)
            given = [
                next(rest) if isinstance(x, Value) else self.scalar(x, element) for x in operands
            ]
            return self.wrap(self.add(make(*(x.ssa for x in given))).results[0])

        is_scalar = values[0].ssa.type == values[0].element
        return on_scalars(*values) if is_scalar else self.map(on_scalars, *values)

    def map(
        self, function: Callable[..., Value], *operands: Value, shape: Shape | None = None
    ) -> Value:
        """`function` of scalars, at every element. The shape defaults to the operands' widest."""
        if shape is None:
            extent = tuple(map(max, zip(*(rows.extent_of(x.ssa) for x in operands), strict=True)))
            shape = extent[: max(len(x.shape) for x in operands)]
        body = Block(arg_types=[x.element for x in operands])
        with self._inside(body):
            self.add(rows.YieldOp(function(*map(self.wrap, body.args)).ssa))
        return self.wrap(self.add(rows.MapOp.over([x.ssa for x in operands], body, shape)).result)

    def full(self, shape: Shape, number: float, element: Attribute = f32) -> Value:
        """A tensor whose every element is `number`."""
        if element in FORMATS and element != f32:
            return self.full(shape, number).to(element)
        return self.map(lambda: self.scalar(number, element), shape=shape)

    def iota(self, shape: Shape, element: Attribute = f32) -> Value:
        op = rows.IotaOp.create(result_types=[TensorType(element, shape)])
        return self.wrap(self.add(op).result).named("column")

    def constant(self, values: Sequence[float], element: Attribute, shape: Shape) -> Value:
        return self.wrap(self.add(rows.ConstantOp.holding(values, element, shape)).result)

    def repeat(
        self, count: int, step: Callable[..., Sequence[Value]], **initial: Value
    ) -> list[Value]:
        """`step`, `count` times. It takes the carried values by name, and gives them in order."""
        types = [x.ssa.type for x in initial.values()]
        body = Block(arg_types=types)
        with self._inside(body):
            carried = {x: self.wrap(a).named(x) for x, a in zip(initial, body.args, strict=True)}
            self.add(rows.YieldOp(*(x.ssa for x in step(**carried))))
        op = rows.RepeatOp.create(
            operands=[x.ssa for x in initial.values()],
            result_types=types,
            properties={"count": to_attribute(count)},
            regions=[Region(body)],
        )
        return [self.wrap(x).named(n) for n, x in zip(initial, self.add(op).results, strict=True)]


def rounded(number: float) -> float:
    """The nearest f32."""
    try:
        return struct.unpack("f", struct.pack("f", number))[0]
    except OverflowError:
        return math.copysign(INF, number)

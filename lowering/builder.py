"""A builder of functions in which scalars and loops read as Python.

`Int` wraps a run-time integer and overloads the operators. A plain `int` is accepted wherever an
`Int` is, and arithmetic on plain ints stays plain, so what is constant never reaches the IR.
Equal expressions are shared as they are built. A later `cse` would also merge constants that differ
only in name, and the emitted source shows those names.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import (
    BFloat16Type,
    Float16Type,
    Float32Type,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    f32,
    i1,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.transforms.dead_code_elimination import is_trivially_dead
from xdsl.utils.hints import isa

from ..dialects import host, scalars

INDEX = IndexType()
OpT = TypeVar("OpT", bound=Operation)
_Binary = type[arith.SignlessIntegerBinaryOperation]

_RIGHT_IDENTITY: dict[_Binary, int] = {
    **dict.fromkeys((arith.AddiOp, arith.SubiOp, arith.OrIOp, arith.XOrIOp), 0),
    **dict.fromkeys((arith.ShLIOp, arith.ShRUIOp), 0),
    **dict.fromkeys((arith.MuliOp, arith.DivUIOp), 1),
}
_COMMUTATIVE = (arith.AddiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp)


def _operators(
    kind: _Binary,
) -> tuple[Callable[[Int, Scalar], Scalar], Callable[[Int, int], Scalar]]:
    return (lambda a, b: a.builder.binary(kind, a, b)), (lambda a, b: a.builder.binary(kind, b, a))


class Named(int):
    """A constant that the IR and the emitted source show by name: `KEYS = Named(0, "keys_slot")`.

    It is an `int` in every other way, and arithmetic on it gives a plain one.
    """

    name: str

    def __new__(cls, value: int, name: str) -> Named:
        named = super().__new__(cls, value)
        named.name = name
        return named


class Int:
    """An integer known at run time. `//`, `%` and `>>` are unsigned; comparisons are signed."""

    def __init__(self, builder: Builder, value: SSAValue) -> None:
        self.builder, self.value = builder, value

    __add__, __radd__ = _operators(arith.AddiOp)
    __sub__, __rsub__ = _operators(arith.SubiOp)
    __mul__, __rmul__ = _operators(arith.MuliOp)
    __floordiv__, __rfloordiv__ = _operators(arith.DivUIOp)
    __mod__, __rmod__ = _operators(arith.RemUIOp)
    __and__, __rand__ = _operators(arith.AndIOp)
    __or__, __ror__ = _operators(arith.OrIOp)
    __xor__, __rxor__ = _operators(arith.XOrIOp)
    __lshift__, __rlshift__ = _operators(arith.ShLIOp)
    __rshift__, __rrshift__ = _operators(arith.ShRUIOp)

    def __lt__(self, other: Scalar) -> Scalar:
        if isinstance(other, int) and self.builder.stops.get(self.value, other + 1) <= other:
            return True
        return self.builder.compare("slt", self, other)

    def __le__(self, other: Scalar) -> Scalar:
        return self.builder.compare("sle", self, other)

    def __gt__(self, other: Scalar) -> Scalar:
        return self.builder.compare("sgt", self, other)

    def __ge__(self, other: Scalar) -> Scalar:
        return self.builder.compare("sge", self, other)

    def __bool__(self) -> bool:
        raise TypeError("a run-time value cannot steer the compiler; use Builder.when")


Scalar = Int | int


def _builder_of(*values: Scalar) -> Builder | None:
    return next((value.builder for value in values if isinstance(value, Int)), None)


def _either(kind: _Binary, a: Scalar, b: Scalar) -> Scalar:
    if isinstance(a, int) and isinstance(b, int):
        return scalars.SIGNED[kind](a, b)
    builder = _builder_of(a, b)
    assert builder
    return builder.binary(kind, a, b)


def minimum(a: Scalar, b: Scalar) -> Scalar:
    return _either(arith.MinSIOp, a, b)


def maximum(a: Scalar, b: Scalar) -> Scalar:
    return _either(arith.MaxSIOp, a, b)


def equal(a: Scalar, b: Scalar) -> Scalar:
    builder = _builder_of(a, b)
    return builder.compare("eq", a, b) if builder else a == b


def unequal(a: Scalar, b: Scalar) -> Scalar:
    builder = _builder_of(a, b)
    return builder.compare("ne", a, b) if builder else a != b


def select(condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
    if isinstance(condition, int):
        return if_true if condition else if_false
    if isinstance(if_true, int) and if_true == if_false:
        return if_true
    builder = condition.builder
    operands = builder.alike(if_true, if_false)
    return builder.pure("select", arith.SelectOp, condition.value, *operands)


def named(name: str, value: Scalar) -> Scalar:
    """Give a value the name that the IR and the emitted source show."""
    if isinstance(value, Int) and value.value.name_hint is None:
        value.value.name_hint = name
    return value


def _is_dead(op: Operation) -> bool:
    if isinstance(op, host.CommentOp) and op.header:
        return False
    if isinstance(op, host.PhaseOp | host.CommentOp):
        return isinstance(op.next_op, (type(op), host.PhaseOp, scf.YieldOp, func.ReturnOp))
    if isinstance(op, arith.RemUIOp):  # xDSL does not mark it as free of effects.
        return op.result.first_use is None
    return is_trivially_dead(op)


def _repeats(comment: host.CommentOp) -> bool:
    """Whether the last marker before a comment says the same, with no whole loop in between."""
    op = comment.prev_op or comment.parent_op()
    while op and not isinstance(op, host.PhaseOp | host.CommentOp):
        if op.regions and not op.is_ancestor(comment):
            return False
        op = op.prev_op or op.parent_op()
    return isinstance(op, host.CommentOp) and op.text == comment.text and not op.header


def _distance(start: Scalar, stop: Scalar) -> int | None:
    """`stop - start`, if that is plain to see."""
    if isinstance(start, int) or isinstance(stop, int):
        return stop - start if isinstance(start, int) and isinstance(stop, int) else None
    if isinstance(op := stop.value.owner, arith.AddiOp) and op.lhs is start.value:
        constant = op.rhs.owner
        if isinstance(constant, arith.ConstantOp) and isa(constant.value, IntegerAttr):
            return constant.value.value.data
    return None


class Builder:
    """Appends ops to one function. A target subclasses it, with a method for each device call."""

    def __init__(
        self, name: str, parameters: Sequence[tuple[str, Attribute]] = (), *, public: bool = False
    ) -> None:
        types = [type for _, type in parameters]
        self.function = func.FuncOp(name, (types, ()), visibility=None if public else "private")
        self.block = self.function.body.block
        for argument, (hint, _) in zip(self.block.args, parameters, strict=True):
            argument.name_hint = hint
        self._constants: dict[tuple[str, Attribute], arith.ConstantOp] = {}
        self._scopes: list[dict[object, SSAValue]] = [{}]
        self._last_condition: Scalar = 0
        self.stops: dict[SSAValue, int] = {}
        """The constant that each loop's counter stays below, if there is one."""

    @property
    def arguments(self) -> Sequence[SSAValue]:
        return self.function.args

    def finish(self, *results: SSAValue) -> func.FuncOp:
        """End the function, and drop unused arithmetic, and empty phases, loops and branches."""
        self.add(func.ReturnOp(*results))
        self.function.update_function_type()
        for op in list(self.function.walk(reverse=True, region_first=True)):
            if _is_dead(op):
                op.detach()
                op.erase()
        for op in list(self.function.walk()):
            if isinstance(op, host.CommentOp) and _repeats(op):
                op.detach()
                op.erase()
        return self.function

    def add(self, op: OpT, name: str | None = None) -> OpT:
        self.block.add_op(op)
        if name:
            op.results[0].name_hint = name
        return op

    def phase(self, name: str) -> None:
        """Name the ops that follow, up to the next phase or the end of the loop or branch."""
        self.add(host.PhaseOp(name))

    def comment(self, text: str) -> None:
        """Explain the ops that follow. It is dropped if none do, or if it repeats the last one."""
        self.add(host.CommentOp(text))

    def describe(self, text: str) -> host.CommentOp:
        """Explain a kernel, or the host's next launches, in the header of the emitted file."""
        return self.add(host.CommentOp(text, header=True))

    def wrap(self, value: SSAValue) -> Int:
        return Int(self, value)

    def value(self, scalar: Scalar, type: Attribute = INDEX) -> SSAValue:
        """`scalar` as an operand of `type`: a pooled constant, or a cast if its type differs."""
        if isinstance(scalar, Int):
            return self.cast(scalar, type).value
        assert isa(type, IntegerType | IndexType)
        number = scalars.wrap(int(scalar), scalars.bit_width(type))
        if isinstance(scalar, Named):
            return self._constant(IntegerAttr(number, type), scalar.name)
        suffix = "" if type == INDEX else f"_{type}"
        name = ("true" if number else "false") if type == i1 else f"c{number}{suffix}"
        return self._constant(IntegerAttr(number, type), name.replace("-", "m"))

    def real(self, number: float, type: Float32Type | BFloat16Type | Float16Type = f32) -> SSAValue:
        return self._constant(FloatAttr(number, type), None)

    def _constant(self, value: IntegerAttr | FloatAttr, name: str | None) -> SSAValue:
        key = f"{name} {value.value.data!r}", value.type
        if key not in self._constants:
            op, entry = arith.ConstantOp(value), self.function.body.block
            op.result.name_hint = name or "cst"
            if self._constants:
                entry.insert_op_after(op, next(reversed(self._constants.values())))
            elif entry.first_op:
                entry.insert_op_before(op, entry.first_op)
            else:
                entry.add_op(op)
            self._constants[key] = op
        return self._constants[key].result

    def pure(self, key: object, make: Callable[..., Operation], *operands: SSAValue) -> Int:
        """`make(*operands)`, unless the same is already computed in scope."""
        full_key = key, operands
        for scope in self._scopes:
            if found := scope.get(full_key):
                return Int(self, found)
        result = self._scopes[-1][full_key] = self.add(make(*operands)).results[0]
        return Int(self, result)

    def alike(self, a: Scalar, b: Scalar) -> tuple[SSAValue, SSAValue]:
        type = next((x.value.type for x in (a, b) if isinstance(x, Int)), INDEX)
        return self.value(a, type), self.value(b, type)

    def binary(self, kind: _Binary, a: Scalar, b: Scalar) -> Scalar:
        if isinstance(a, int) and kind in _COMMUTATIVE:
            a, b = b, a
        if isinstance(b, int):
            if b == _RIGHT_IDENTITY.get(kind):
                return a
            if (kind, b) in ((arith.MuliOp, 0), (arith.AndIOp, 0), (arith.RemUIOp, 1)):
                return 0
        elif isinstance(a, int):
            if a == 0 and kind is not arith.SubiOp and kind in _RIGHT_IDENTITY:
                return 0
        elif kind is arith.SubiOp and a.value is b.value:
            return 0
        return self.pure(kind, kind, *self.alike(a, b))

    def compare(self, predicate: str, a: Scalar, b: Scalar) -> Int:
        def make(left: SSAValue, right: SSAValue) -> Operation:
            return arith.CmpiOp(left, right, predicate)

        return self.pure(predicate, make, *self.alike(a, b))

    def cast(self, scalar: Int, type: Attribute) -> Int:
        """Convert between integer types. Widening fills with zeros, except into `index`."""
        source = scalar.value.type
        if source == type:
            return scalar
        if source == i1:
            one, zero = self.value(1, type), self.value(0, type)
            return self.pure("select", arith.SelectOp, scalar.value, one, zero)
        if type == i1:
            return self.compare("ne", scalar, 0)

        def make(value: SSAValue) -> Operation:
            if not (isa(source, IntegerType) and isa(type, IntegerType)):
                return arith.IndexCastOp(value, type)
            narrows = scalars.bit_width(type) < scalars.bit_width(source)
            return (arith.TruncIOp if narrows else arith.ExtUIOp).create(
                operands=[value], result_types=[type]
            )

        return self.pure(type, make, scalar.value)

    @contextmanager
    def inside(self, block: Block) -> Generator[None]:
        outer, self.block = self.block, block
        self._scopes.append({})
        yield
        self._scopes.pop()
        self.block = outer

    @contextmanager
    def _discarding(self) -> Generator[None]:
        block = Block()
        with self.inside(block):
            yield
        block.drop_all_references()

    @contextmanager
    def loop(
        self, start: Scalar, stop: Scalar, step: Scalar = 1, *, name: str = "i"
    ) -> Generator[Scalar]:
        """`with b.loop(0, n) as i:`. A loop known to run once is inlined, or never, dropped."""
        if (distance := _distance(start, stop)) is not None:
            if distance <= 0:
                with self._discarding():
                    yield start
                return
            if isinstance(step, int) and distance <= step:
                yield start
                return
        bounds = self.value(start), self.value(stop), self.value(step)
        body = Block(arg_types=[INDEX])
        body.args[0].name_hint = name
        if isinstance(stop, int):
            self.stops[body.args[0]] = stop
        with self.inside(body):
            yield Int(self, body.args[0])
            self.add(scf.YieldOp())
        self.add(scf.ForOp(*bounds, (), body))

    def fold(
        self,
        start: Scalar,
        stop: Scalar,
        initial: Sequence[SSAValue],
        body: Callable[[Int, Sequence[SSAValue]], Sequence[SSAValue]],
        *,
        name: str = "i",
    ) -> Sequence[SSAValue]:
        """A loop that carries values: `body(i, carried)` gives those of the next iteration."""
        bounds = self.value(start), self.value(stop), self.value(1)
        block = Block(arg_types=[INDEX, *(value.type for value in initial)])
        block.args[0].name_hint = name
        with self.inside(block):
            self.add(scf.YieldOp(*body(Int(self, block.args[0]), block.args[1:])))
        return self.add(scf.ForOp(*bounds, initial, block)).results

    @contextmanager
    def when(self, condition: Scalar) -> Generator[None]:
        """`with b.when(c):`, which `with b.otherwise():` may follow at once."""
        if isinstance(condition, Int):
            test, block = self.value(condition, i1), Block()
            with self.inside(block):
                yield
                self.add(scf.YieldOp())
            self.add(scf.IfOp(test, (), Region(block)))
        elif condition:
            yield
        else:
            with self._discarding():
                yield
        self._last_condition = condition

    @contextmanager
    def otherwise(self) -> Generator[None]:
        if isinstance(self._last_condition, int):
            with self.when(not self._last_condition):
                yield
            return
        branch = self.block.last_op
        assert isinstance(branch, scf.IfOp), "otherwise() must directly follow when()"
        branch.false_region.add_block(block := Block())
        with self.inside(block):
            yield
            self.add(scf.YieldOp())

    def call(self, callee: func.FuncOp, *arguments: Scalar | SSAValue) -> Sequence[SSAValue]:
        signature = callee.function_type
        operands = [
            given if isinstance(given, SSAValue) else self.value(given, type)
            for given, type in zip(arguments, signature.inputs, strict=True)
        ]
        return self.add(func.CallOp(callee.sym_name.data, operands, signature.outputs.data)).results

"""The instructions for one `rows.map`.

An instruction can apply two operators with scalar operands, and casts its result for nothing. So a
scalar op is not built at once: it stays `_Pending` until its one user shows what can be joined.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from xdsl.dialects import arith
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import bf16, f16, f32, i1, i32
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects import rows
from ....dialects.nisa.chip import PSUM_BANK
from ....dialects.nisa.compute import ON_GPSIMD
from ....dialects.nisa.tensors import Alu, Function, ui16
from ....dialects.rows.scalars import constant_of
from ....dialects.scalars import predicate
from ..builder.instructions import NkiBuilder, Operand, Step
from ..builder.tiling import Tile
from ..builder.views import Buffer, View
from .idioms import as_bound, as_bounded_sum, as_one_plus_decay, as_sigmoid, gives_mask, is_size

_MASK = bf16
"""Masks hold 0 or 1 in a type that Vector's performance modes take."""

_ARITHMETIC: dict[type[Operation], Alu] = {
    arith.AddfOp: Alu.ADD,
    arith.SubfOp: Alu.SUBTRACT,
    arith.MulfOp: Alu.MULTIPLY,
    arith.MaximumfOp: Alu.MAXIMUM,
    arith.MinimumfOp: Alu.MINIMUM,
}
_ON_MASKS: dict[type[Operation], Alu] = {
    arith.AndIOp: Alu.MULTIPLY,
    arith.OrIOp: Alu.MAXIMUM,
    arith.XOrIOp: Alu.NOT_EQUAL,
}
_ON_BITS: dict[type[Operation], Alu] = {
    arith.AndIOp: Alu.BITWISE_AND,
    arith.OrIOp: Alu.BITWISE_OR,
    arith.XOrIOp: Alu.BITWISE_XOR,
    arith.ShLIOp: Alu.LEFT_SHIFT,
    arith.ShRUIOp: Alu.RIGHT_SHIFT,
}
_COMPARISONS = {
    "oeq": Alu.EQUAL,
    "une": Alu.NOT_EQUAL,
    "olt": Alu.LESS,
    "ole": Alu.LESS_EQUAL,
    "ogt": Alu.GREATER,
    "oge": Alu.GREATER_EQUAL,
}
_MIRRORED = {
    Alu.LESS: Alu.GREATER,
    Alu.GREATER: Alu.LESS,
    Alu.LESS_EQUAL: Alu.GREATER_EQUAL,
    Alu.GREATER_EQUAL: Alu.LESS_EQUAL,
}


class Issue(Enum):
    """How an op on a batch of wide rows becomes instructions."""

    WHOLE = auto()
    BY_ROW = auto()
    """One instruction for each row, so that another engine can start on the first rows early."""
    SHARED = auto()
    """Also, GpSimd takes the later rows of a sum or a product."""


@dataclass(frozen=True)
class _Pending:
    """One instruction whose destination is still open."""

    width: int
    dtype: Attribute
    build: Callable[..., None]
    """It takes views of the destination and of the operands."""
    operands: tuple[Tile, ...]
    steps: tuple[Step, ...] = ()
    """If it is a `tensor_scalar`, its operators."""
    on_gpsimd: "_Pending | None" = None


_Term = Tile | _Pending | float
"""A tile of any type stands for its numbers, since every engine casts what it reads to f32."""


class MapBuilder:
    """Builds maps on tiles of `partitions` partitions, with `batch` rows in each."""

    def __init__(self, nki: NkiBuilder, partitions: int, batch: int, issue: Issue) -> None:
        self._nki, self._partitions, self._batch, self._issue = nki, partitions, batch, issue
        self.made: dict[Hashable, Tile] = {}
        """For a batch, the comparisons and the copies in PSUM, which several maps may need."""
        self._terms: dict[SSAValue, _Term] = {}
        self._name = "tile"
        self._masks: set[Buffer] = set()
        """The results that are masks, which their users need not compare with 0 again."""

    def build(self, op: rows.MapOp, operands: Sequence[Tile]) -> Tile:
        """The result may be narrower than the op's, which then repeats each of its elements."""
        self._terms = dict(zip(op.arguments, operands, strict=True))
        self._name = self._nki.name_of(op.result)
        result = self._tile(self._term(op.yielded[0]), op.yielded[0].type)
        if gives_mask(op) and result.view.dtype == _MASK:
            self._masks.add(result.view.buffer)
        return result

    def new(self, name: str, width: int, dtype: Attribute) -> Tile:
        tile = self._nki.sbuf(name, self._partitions, self._batch * width, dtype)
        return Tile.of(tile, self._batch)

    def dense(self, tile: Tile, width: int, dtype: Attribute, name: str = "tile") -> Tile:
        """A tile with this width and type, and a row of its own for each member of the batch."""
        is_apart = tile.stride or tile.batch == 1
        if (tile.width, tile.view.dtype, tile.step) == (width, dtype, 1) and is_apart:
            return tile
        result = self.new(name, width, dtype)
        self._nki.tensor_copy(result.view, tile.spread(width))
        return result

    def _term(self, value: SSAValue) -> _Term:
        if value not in self._terms:
            assert isinstance(value.owner, Operation)
            outer, self._name = self._name, value.name_hint or self._name
            term = self._scalar_op(value.owner)
            if isinstance(term, _Pending) and value.has_more_than_one_use():
                term = self._tile(term)
            self._terms[value], self._name = term, outer
        return self._terms[value]

    def _tile(self, term: _Term, number_type: Attribute = f32) -> Tile:
        if isinstance(term, Tile):
            return term
        return self._cast(term, term.dtype if isinstance(term, _Pending) else number_type)

    def _cast(self, term: _Term, dtype: Attribute) -> Tile:
        if isinstance(term, Tile):
            is_right = term.view.dtype == dtype
            return term if is_right else self.dense(term, term.width, dtype, self._name)
        if isinstance(term, _Pending) and self._is_shared(term):
            row = self._nki.sbuf(self._name, self._partitions, term.width, dtype)
            term.build(row, *(x.row(0).spread(term.width) for x in term.operands))
            return Tile(row, term.width, self._batch, 0)
        tile = self.new(self._name, _width(term), dtype)
        if isinstance(term, _Pending):
            self._build_into(tile, term)
        else:
            self._nki.memset(tile.view, term)
        return tile

    def _is_shared(self, term: _Term) -> bool:
        """Whether all the rows of a batch are one, so that it is computed only once."""
        if isinstance(term, _Pending):
            return all(map(self._is_shared, term.operands))
        return isinstance(term, Tile) and self._batch > 1 and not term.stride

    def _build_into(self, dst: Tile, term: _Pending) -> None:
        if self._issue == Issue.WHOLE or term.width < self._nki.chip.least_cycles:
            term.build(dst.view, *(x.spread(term.width) for x in term.operands))
            return
        split = self._batch - self._rows_for_gpsimd(term)
        for way, start, stop in ((term, 0, split), (term.on_gpsimd, split, self._batch)):
            if way and start < stop:
                with self._nki.members(start, stop) as n:
                    way.build(dst.member(n), *(x.row(n).spread(way.width) for x in way.operands))

    def _rows_for_gpsimd(self, term: _Pending) -> int:
        """As many as it finishes while the Vector engine makes two passes over the earlier rows."""
        if self._issue != Issue.SHARED or not term.on_gpsimd:
            return 0
        chip, earlier = self._nki.chip, self._batch - 1
        pace = chip.vector(2 * term.width).busy / chip.gpsimd(2 * term.width).busy
        return round(earlier * pace)

    def _scalar_op(self, op: Operation) -> _Term:
        result, kind = op.results[0], type(op)
        if (number := constant_of(result)) is not None:
            return number
        if isinstance(op, arith.SelectOp):
            return self._select(op)
        if isinstance(op, arith.DivfOp):
            return self._divide(op)
        x, y = self._term(op.operands[0]), self._term(op.operands[-1])
        match op:
            case arith.CmpfOp() if predicate(op) == "ogt" and y == 0 and self._is_mask(x):
                return x
            case arith.CmpfOp():
                return self._binary(x, _COMPARISONS[predicate(op)], y, _MASK)
            case arith.ExtFOp():
                return self._tile(x, op.input.type)
            case arith.SIToFPOp():
                return x if isinstance(x, int) else self._tile(x)
            case arith.TruncFOp():
                return self._cast(x, result.type)
            case arith.FPToSIOp():
                return self._cast(self._tile(x) if isinstance(x, int | float) else x, i32)
            case arith.BitcastOp():
                return self._cast(x, op.input.type).retyped(result.type)
            case math_ops.AbsFOp():
                return self._activation(Function.ABS, x)
            case math_ops.ExpOp():
                return self._activation(Function.EXP, x)
            case math_ops.LogOp():
                return self._log(self._tile(x))
            case _ if result.type == i1:
                return self._binary(x, _ON_MASKS[kind], y, _MASK)
            case _ if result.type == i32:
                return self._binary(x, _ON_BITS[kind], y, i32)
            case _:
                return self._binary(x, _ARITHMETIC[kind], y)

    def _is_mask(self, term: _Term) -> bool:
        return isinstance(term, Tile) and term.view.buffer in self._masks

    def _is_scalar(self, term: _Term) -> bool:
        """Whether a term is the same all along a partition."""
        return isinstance(term, int | float) or (term.width == 1 and self._batch == 1)

    def _scalar(self, term: _Term, dtype: Attribute = f32) -> View | float:
        return term if isinstance(term, int | float) else self._cast(term, dtype).spread()

    def _binary(self, x: _Term, op: Alu, y: _Term, dtype: Attribute = f32) -> _Term:
        swaps = op not in (Alu.LEFT_SHIFT, Alu.RIGHT_SHIFT) and (
            (isinstance(x, int | float) and not isinstance(y, int | float))
            or (self._is_scalar(x) and not self._is_scalar(y))
        )
        if swaps and op == Alu.SUBTRACT:
            return self._binary(self._binary(y, Alu.MULTIPLY, -1.0), Alu.ADD, x)
        if swaps:
            x, op, y = y, _MIRRORED.get(op, op), x
        if self._is_scalar(y):
            return self._with_scalar(x, (op, self._scalar(y, i32 if op.is_bitwise else f32)), dtype)
        width, nki = math.lcm(_width(x), _width(y)), self._nki
        if op != Alu.SUBTRACT and _is_one_step(y, width) and not _is_one_step(x, width):
            x, op, y = y, _MIRRORED.get(op, op), x
        y = self._tile(y)
        if isinstance(x, _Pending) and _is_one_step(x, width):
            step = x.steps[0]

            def build(dst: View, data: View, right: View) -> None:
                nki.scalar_tensor_tensor(dst, data, step, op, right)

            return _Pending(width, dtype, build, (*x.operands, y))
        x = self._tile(x)
        if self._batch > 1 and op in _COMPARISONS.values():
            key = op, _identity(x), _identity(y)
            if key not in self.made:
                self.made[key] = self._tile(self._of_tiles(x, op, y, dtype))
            return self.made[key]
        both = self._of_tiles(x, op, y, dtype)
        # With an integer destination too, NKI would move the arithmetic to GpSimd.
        return self._tile(both) if x.view.type.is_integer and y.view.type.is_integer else both

    def _of_tiles(self, x: Tile, op: Alu, y: Tile, dtype: Attribute) -> _Pending:
        nki, width = self._nki, math.lcm(x.width, y.width)

        def by(instruction: Callable[[View, View, Alu, View], None]) -> _Pending:
            def build(dst: View, left: View, right: View) -> None:
                instruction(dst, left, op, right)

            return _Pending(width, dtype, build, (x, y))

        plain = replace(
            by(nki.tensor_tensor), on_gpsimd=by(nki.on_gpsimd) if op in ON_GPSIMD else None
        )
        if not op.is_bitwise and self._is_repeated(y, width):
            return replace(plain, operands=(x, self._in_psum(y)))
        if not op.is_bitwise and self._is_repeated(x, width):
            return replace(plain, operands=(self._in_psum(x), y))
        return plain

    def _is_repeated(self, tile: Tile, width: int) -> bool:
        """Whether a tile is read so often that a copy in PSUM pays for itself."""
        own, chip = tile.distinct().width, self._nki.chip
        copying = max(own, chip.least_cycles) + chip.dependent_cycles
        return tile.view.dtype == f32 and own <= PSUM_BANK and copying < self._batch * width

    def _in_psum(self, tile: Tile) -> Tile:
        """`tensor_tensor` on f32 is twice as quick with one input in PSUM."""
        own, key = tile.distinct(), _identity(tile)
        if self._batch == 1 or key not in self.made:
            copy = self._nki.psum("repeated", self._partitions, own.width)
            self._nki.tensor_copy(copy, own)
            self.made[key] = Tile(copy, tile.width, tile.batch, tile.stride and tile.width)
        return self.made[key]

    def _with_scalar(self, x: _Term, step: Step, dtype: Attribute) -> _Pending:
        bitwise = step[0].is_bitwise
        if isinstance(x, _Pending) and len(x.steps) == 1:
            source, steps = x.operands[0], (*x.steps, step)
        else:
            source, steps = self._tile(x, i32 if bitwise else f32), (step,)

        def build(dst: View, data: View) -> None:
            self._nki.tensor_scalar(dst, data, *steps)

        return _Pending(source.width, dtype, build, (source,), steps)

    def _activation(self, function: Function, x: _Term) -> _Pending:
        """The Scalar engine can multiply by a scalar first, and then add one."""
        affine = _as_affine(x.steps) if isinstance(x, _Pending) else None
        data = x.operands[0] if isinstance(x, _Pending) and affine else self._tile(x)

        def build(dst: View, data: View) -> None:
            self._nki.activation(dst, function, data, *affine or ())

        return _Pending(data.width, f32, build, (data,))

    def _select(self, op: arith.SelectOp) -> _Term:
        if (bound := as_bound(op)) is None:
            mask, x, y = map(self._term, op.operands)
            return self._where(mask, x, y, op.result.type)
        parts, limit = as_bounded_sum(op), self._term(op.rhs)
        if parts is None or not self._is_shared(addend := self._term(parts.addend)):
            return self._binary(self._term(op.lhs), bound, limit)
        logit = self._tile(self._term(parts.logit))
        # Staying in 16 bits makes this four times as quick as a bound on the sum.
        dtype = logit.view.dtype if logit.view.dtype in (bf16, f16) else f32
        number = self._tile(self._binary(logit, Alu.MAXIMUM, -math.inf, dtype))
        sigmoid = self._activation(Function.SIGMOID, number)
        return self._binary(sigmoid, Alu.ADD, self._tile(self._binary(addend, bound, limit)))

    def _where(self, mask: _Term, x: _Term, y: _Term, dtype: Attribute = f32) -> _Term:
        if isinstance(mask, int | float):
            return x if mask else y
        if dtype == f32 and (x, y) == (1, 0):
            return mask
        if isinstance(x, float) and math.isinf(x) and y == -x:
            return self._binary(self._binary(mask, Alu.SUBTRACT, 0.5), Alu.MULTIPLY, x)
        nki, width = self._nki, math.lcm(*map(_width, (mask, x, y)))
        name, self._name = self._name, "mask"
        holds, self._name = self._cast(mask, _MASK).retyped(ui16), name
        if dtype == f32 and (self._is_scalar(x) or self._is_scalar(y)):
            reverse = not self._is_scalar(y) or (self._is_scalar(x) and not isinstance(y, float))
            kept, other = self._tile(y if reverse else x), self._scalar(x if reverse else y)
            data = self._cast(kept, f32) if kept.view.type.is_integer else kept

            def build(dst: View, holds: View, data: View) -> None:
                nki.select(dst, holds, data, other, reverse)

            return _Pending(width, f32, build, (holds, data))
        chosen, result = self._cast(x, dtype), self.new(self._name, width, dtype)
        if isinstance(y, int | float):
            nki.memset(result.view, y)
        elif isinstance(y, _Pending) and y.width == width:
            self._build_into(result, y)
        else:
            nki.tensor_copy(result.view, self._tile(y).spread(width))
        nki.copy_where(result.view, chosen.spread(width), holds.spread(width))
        return result

    def _divide(self, op: arith.DivfOp) -> _Term:
        if logits := as_sigmoid(op.result):
            return self._activation(Function.SIGMOID, self._term(logits))
        if (size := as_one_plus_decay(op.rhs)) and is_size(size):
            factor = self._activation(Function.SIGMOID, self._term(size))
            return self._binary(self._term(op.lhs), Alu.MULTIPLY, factor)
        x, y = map(self._term, op.operands)
        if isinstance(y, float) and 2.0**-126 <= abs(y) <= 2.0**126:
            return self._binary(x, Alu.MULTIPLY, 1 / y)
        if x == 1:
            return self._reciprocal(y)
        # The reciprocal of a tiny or huge divisor overflows or loses bits, so both are scaled.
        y = self._tile(y)
        scale = self._by_size(self._tile(self._activation(Function.ABS, y)), 2.0**120, 2.0**24)
        inverse = self._reciprocal(self._binary(y, Alu.MULTIPLY, scale))
        return self._binary(self._binary(x, Alu.MULTIPLY, scale), Alu.MULTIPLY, inverse)

    def _reciprocal(self, x: _Term) -> _Pending:
        data = self._tile(x)
        return _Pending(data.width, f32, self._nki.reciprocal, (data,))

    def _by_size(self, size: Tile, limit: float, factor: float) -> Tile:
        """`factor` where the size is below 1 / limit, 1 / factor above the limit, and else 1."""
        up = self._binary(self._binary(size, Alu.LESS, 1 / limit), Alu.MULTIPLY, factor)
        down = self._binary(self._binary(size, Alu.LESS_EQUAL, limit), Alu.MAXIMUM, 1 / factor)
        return self._tile(self._binary(up, Alu.MAXIMUM, down))

    def _log(self, x: Tile) -> _Term:
        """The Scalar engine takes only 2⁻⁶⁴ to 2⁶⁴, so other numbers are scaled into that range."""
        scale = self._by_size(x, 2.0**60, 2.0**90)
        up = self._binary(self._binary(scale, Alu.GREATER, 1.0), Alu.MULTIPLY, 90 * math.log(2))
        down = self._binary(self._binary(scale, Alu.LESS, 1.0), Alu.MULTIPLY, 90 * math.log(2))
        result: _Term = self._activation(Function.LOG, self._binary(x, Alu.MULTIPLY, scale))
        result = self._binary(result, Alu.ADD, self._binary(down, Alu.SUBTRACT, up))
        for test, bound, otherwise in (
            (Alu.NOT_EQUAL, 0.0, -math.inf),
            (Alu.NOT_EQUAL, math.inf, math.inf),
            (Alu.GREATER_EQUAL, 0.0, math.nan),
        ):
            result = self._where(self._binary(x, test, bound, _MASK), result, otherwise)
        return result


def _width(term: _Term) -> int:
    return 1 if isinstance(term, int | float) else term.width


def _is_one_step(term: _Term, width: int) -> bool:
    """Whether `scalar_tensor_tensor` can take a term as its first operator."""
    if not isinstance(term, _Pending) or len(term.steps) != 1:
        return False
    return term.width == width and not term.steps[0][0].is_bitwise


def _identity(tile: Tile) -> Hashable:
    return tile.view.buffer, tile.view.offset, tile.view.dtype, *tile[1:]


def _as_affine(steps: Sequence[Step]) -> tuple[Operand, Operand] | None:
    """The scale and the bias of a product, a sum, or a product and then a sum."""
    match steps:
        case [(Alu.MULTIPLY, scale)]:
            return scale, 0
        case [(Alu.ADD, bias)]:
            return 1, bias
        case [(Alu.MULTIPLY, scale), (Alu.ADD, bias)]:
            return scale, bias
        case _:
            return None

"""ATen's elementwise ops, with PyTorch's promotion of types."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..graph import arithmetic as a
from ..graph import views
from ..graph.constants import full
from ..graph.dtypes import BOOL, F32, F64, I16, I64, DType, within
from ..graph.model import Results, Type
from ..graph.nodes import Refusal, Tensor
from .registry import Registry

OPS = Registry[Results]()
Value = Tensor | float
Binary = Callable[[Tensor, Tensor], Tensor]


def typed(x: Value, dtype: DType) -> Tensor:
    return a.cast(x, dtype) if isinstance(x, Tensor) else full((), x, dtype)


def _category(dtype: DType) -> int:
    return 2 if dtype.is_float else int(dtype != BOOL)


def _joined(first: DType, second: DType) -> DType:
    if first == second or _category(first) != _category(second):
        return max(first, second, key=_category)
    if first.bits == second.bits:  # These are bf16 and f16, or i8 and ui8.
        return F32 if first.is_float else I16
    return max(first, second, key=lambda dtype: dtype.bits)


def promoted(x: Value, y: Value) -> DType:
    """A scalar tensor, and still less a number, counts only if it is of a higher category."""

    def ranked(value: Value) -> tuple[int, DType]:
        if isinstance(value, Tensor):
            return 1 + (value.rank > 0), value.dtype
        return 0, BOOL if isinstance(value, bool) else I64 if isinstance(value, int) else F32

    (low, weak), (high, strong) = sorted(map(ranked, (x, y)), key=lambda pair: pair[0])
    return _joined(weak, strong) if low == high or _category(weak) > _category(strong) else strong


def _binary(function: Binary) -> Callable[..., Tensor]:
    def handler(x: Value, other: Value, result: Type) -> Tensor:
        dtype = promoted(x, other)
        if (
            isinstance(other, int)
            and not dtype.is_float
            and not within((other, other), dtype.range)
        ):
            raise Refusal(f"takes {dtype} and {other}, which that type cannot hold")
        return a.cast(function(typed(x, dtype), typed(other, dtype)), result.dtype)

    return handler


def _logical(function: Binary) -> Callable[..., Tensor]:
    def handler(x: Tensor, other: Tensor, result: Type) -> Tensor:
        return a.cast(function(a.cast(x, BOOL), a.cast(other, BOOL)), result.dtype)

    return handler


def _unary(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    def handler(x: Tensor, result: Type) -> Tensor:
        return function(a.cast(x, result.dtype))

    return handler


def _test(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    def handler(x: Tensor, result: Type) -> Tensor:
        return a.cast(function(x), result.dtype)

    return handler


def _widened(dtype: DType) -> DType:
    """PyTorch computes on 16-bit floats in f32, and rounds once."""
    return F32 if dtype.is_float and dtype != F64 else dtype


def _scaling(x: Value, other: Value, dtype: DType) -> tuple[Tensor, Tensor]:
    """The operands of a product or a quotient. A scalar second one is not rounded first."""
    is_scalar, wide = not isinstance(other, Tensor) or other.rank == 0, _widened(dtype)
    return a.cast(typed(x, dtype), wide), typed(other if is_scalar else typed(other, dtype), wide)


@OPS.op("mul multiply")
def mul(x: Value, other: Value, result: Type) -> Tensor:
    return a.cast(a.mul(*_scaling(x, other, promoted(x, other))), result.dtype)


@OPS.op("div divide true_divide")
def div(x: Value, other: Value, result: Type, rounding_mode: str | None = None) -> Tensor:
    dtype = promoted(x, other)
    if rounding_mode is None:
        return a.cast(a.div(*_scaling(x, other, dtype if dtype.is_float else F32)), result.dtype)
    if dtype.is_float:
        raise Refusal(f"is supported with rounding_mode='{rounding_mode}' only for integers")
    return _binary(a.floor_div if rounding_mode == "floor" else a.div)(x, other, result)


def _sum(function: Binary, swaps: bool = False) -> Callable[..., Tensor]:
    def handler(x: Value, other: Value, result: Type, alpha: float = 1) -> Tensor:
        dtype = promoted(x, other)
        wide = dtype if alpha == 1 else _widened(dtype)
        first, second, factor = (a.cast(typed(each, dtype), wide) for each in (x, other, alpha))
        first, second = (second, first) if swaps else (first, second)
        return a.cast(function(first, a.mul(second, factor)), result.dtype)

    return handler


@OPS.op("pow")
def power(x: Value, exponent: Value, result: Type) -> Tensor:
    return a.power(typed(x, result.dtype), typed(exponent, result.dtype))


@OPS.op("where")
def where(condition: Tensor, x: Value, other: Value, result: Type) -> Tensor:
    return a.where(condition, typed(x, result.dtype), typed(other, result.dtype))


@OPS.op("masked_fill")
def masked_fill(x: Tensor, mask: Tensor, value: Value) -> Tensor:
    return a.where(mask, typed(value, x.dtype), x)


@OPS.op("clamp clip clamp_min clamp_max")
def clamp(x: Tensor, result: Type, min: Value | None = None, max: Value | None = None) -> Tensor:
    low, high = (None if each is None else typed(each, result.dtype) for each in (min, max))
    return a.clamp(a.cast(x, result.dtype), low, high)


@OPS.op("nan_to_num")
def nan_to_num(
    x: Tensor, nan: float = 0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    if not x.dtype.is_float:
        return x
    a.require_on_device(x)
    high = x.dtype.largest if posinf is None else posinf
    low = -x.dtype.largest if neginf is None else neginf
    finite = a.where(a.equal(x, math.inf), high, a.where(a.equal(x, -math.inf), low, x))
    return a.where(a.is_nan(x), nan, finite)


@OPS.op("to _to_copy type_as clone contiguous lift_fresh_copy")
def convert(x: Tensor, result: Type, **_: object) -> Tensor:
    return a.cast(x, result.dtype)


@OPS.op("dropout")
def dropout(x: Tensor, p: float, train: bool) -> Tensor:
    if train and p:
        raise Refusal("draws random numbers in training; call eval() on the model first")
    return x


@OPS.op("copy")
def copy(x: Tensor, src: Tensor) -> Tensor:
    return views.broadcast(a.cast(src, x.dtype), x.shape)


@OPS.op("softplus")
def softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    wide = a.cast(x, F32)
    scaled = a.mul(wide, beta)
    smooth = a.div(a.softplus(scaled), beta)
    return a.cast(a.where(a.greater(scaled, threshold), wide, smooth), x.dtype)


def _silu(x: Tensor) -> Tensor:
    wide = a.cast(x, _widened(x.dtype))
    return a.cast(a.mul(wide, a.sigmoid(wide)), x.dtype)


def _rounding(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    return _unary(lambda x: function(x) if x.dtype.is_float else x)


def _sign(x: Tensor) -> Tensor:
    return a.where(a.is_nan(x), 0, a.sign(x))


def _is_zero(x: Tensor) -> Tensor:
    return a.not_(a.cast(x, BOOL))


for _names, _handler in {
    "add": _sum(a.add),
    "sub subtract": _sum(a.sub),
    "rsub": _sum(a.sub, swaps=True),
    "floor_divide": _binary(a.floor_div),
    "remainder": _binary(a.floor_mod),
    "fmod": _binary(a.rem),
    "maximum": _binary(a.maximum),
    "minimum": _binary(a.minimum),
    "bitwise_and __and__": _binary(a.and_),
    "bitwise_or __or__": _binary(a.or_),
    "bitwise_xor __xor__": _binary(a.xor),
    "bitwise_left_shift __lshift__": _binary(a.shift_left),
    "bitwise_right_shift __rshift__": _binary(a.shift_right),
    "lt less": _binary(a.less),
    "le less_equal": _binary(a.less_equal),
    "gt greater": _binary(a.greater),
    "ge greater_equal": _binary(a.greater_equal),
    "eq": _binary(a.equal),
    "ne not_equal": _binary(a.not_equal),
    "logical_and": _logical(a.and_),
    "logical_or": _logical(a.or_),
    "logical_xor": _logical(a.xor),
    "abs absolute": _unary(a.absolute),
    "bitwise_not": _unary(a.not_),
    "ceil": _rounding(a.ceil),
    "exp": _unary(a.exp),
    "floor": _rounding(a.floor),
    "log": _unary(a.log),
    "log1p": _unary(a.log1p),
    "log_sigmoid": _unary(lambda x: a.neg(a.softplus(a.neg(x)))),
    "neg negative": _unary(a.neg),
    "reciprocal": _unary(a.reciprocal),
    "relu": _unary(a.relu),
    "round": _rounding(a.round_to_even),
    "rsqrt": _unary(a.rsqrt),
    "sigmoid special_expit": _unary(a.sigmoid),
    "sign": _unary(_sign),
    "silu": _unary(_silu),
    "sqrt": _unary(a.sqrt),
    "square": _unary(a.square),
    "tanh": _unary(a.tanh),
    "trunc": _rounding(a.truncate),
    "isfinite": _test(a.is_finite),
    "isinf": _test(a.is_infinite),
    "isnan": _test(a.is_nan),
    "isneginf": _test(lambda x: a.and_(a.is_infinite(x), a.less(x, 0))),
    "isposinf": _test(lambda x: a.and_(a.is_infinite(x), a.greater(x, 0))),
    "logical_not": _test(_is_zero),
}.items():
    OPS.op(_names)(_handler)

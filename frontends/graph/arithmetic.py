"""Elementwise ops, with NumPy's broadcasting. Operands share one type, which a number takes on.

Integers carry bounds. They show that an i64 fits the device's i32, and settle the range checks
that frameworks put around every use of an index.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from .constants import apply, equals, full, splat, values_of
from .dtypes import BOOL, EXACT, F32, F64, I32, I64, U32, Bounds, DType, within
from .nodes import Concat, Gather, Map, Ranking, Reduce, Refusal, Scan, Tensor, View, hull
from .views import broadcast_together, iota, view

Value = Tensor | float
_TOP = 1 << 31
_INDEX_SUMS = -_TOP - EXACT, _TOP + EXACT
"""An i64 of unknown size counts as an index, which still fits i32 once a width is added."""
_WIDE = "could leave the range of i32, which holds every integer on a device; cast to int32 first"


def _aligned(*values: Value) -> list[Tensor]:
    dtypes = {x.dtype for x in values if isinstance(x, Tensor)}
    if len(dtypes) != 1:
        raise Refusal(f"mixes the types {' and '.join(sorted(map(str, dtypes)))}")
    (dtype,) = dtypes
    return broadcast_together(*(x if isinstance(x, Tensor) else full((), x, dtype) for x in values))


def _map(op: str, operands: list[Tensor], dtype: DType, bounds: Bounds | None = None) -> Tensor:
    """`bounds` are those of the exact result, before it wraps."""
    shape, splats = operands[0].shape, [x for x in map(splat, operands) if x is not None]
    if len(splats) == len(operands):
        return full(shape, apply(op, splats, dtype), dtype)
    if bounds and bounds[0] == bounds[1] and within(bounds, dtype.range):
        return full(shape, bounds[0], dtype)
    if bounds and dtype == I64 and op in ("add", "sub") and within(bounds, _INDEX_SUMS):
        is_constant = all(x.is_constant for x in operands)
        bounds = bounds if is_constant else (max(bounds[0], -_TOP), min(bounds[1], _TOP - 1))
    wraps = bounds is not None and not within(bounds, dtype.range)
    node = Map(op, operands, dtype, dtype.range if wraps else bounds)
    if node.is_constant:
        if wraps and (values := values_of(node)) is not None:
            node.bounds = int(values.min()), int(values.max())
        return node
    for x in (*operands, node):
        if not (x.is_constant and op == "cast"):
            require_on_device(x)
        if x.dtype.bits == 64 and not x.is_constant and not within(x.bounds, I32.range):
            raise Refusal(_WIDE)
        if x.dtype.bits == 64 and op != "cast" and not within(x.bounds, I32.range):
            raise Refusal(f"has a constant that {_WIDE}")
    if wraps and dtype.bits < 32:
        wide = [cast(x, I32) for x in operands]
        return _wrapped(wide[0] if op == "cast" else _map(op, wide, I32, bounds), dtype)
    return node


def _wrapped(x: Tensor, dtype: DType) -> Tensor:
    """The low bits of an i32, as a narrower integer."""
    sign = -dtype.range[0]
    return cast(sub(xor(and_(x, (1 << dtype.bits) - 1), sign), sign), dtype)


def cast(x: Tensor, dtype: DType) -> Tensor:
    if x.dtype == dtype:
        return x
    if dtype == BOOL:
        return not_equal(x, 0)
    if isinstance(x, Map) and x.op == "cast" and is_exact_cast(x):
        return cast(x.operands[0], dtype)
    if dtype.is_float:
        return _map("cast", [x], dtype)
    if x.dtype.is_float and dtype == U32 and not x.is_constant:
        raise Refusal("converts floats to ui32, which no target can; convert to int32")
    return _map("cast", [x], dtype, None if x.dtype.is_float else x.bounds)


def require_on_device(x: Tensor) -> None:
    if not x.dtype.on_device:
        raise Refusal(f"works on {x.dtype}, which no target has; cast to float32 first")


def fits_device(x: Tensor) -> bool:
    """Whether a device can hold every value of `x`."""
    return x.dtype.on_device and (x.dtype.bits < 64 or within(x.bounds, I32.range))


def is_exact_cast(x: Map) -> bool:
    """Whether a cast keeps every value of its operand."""
    (source,) = x.operands
    if source.dtype.is_float:
        return x.dtype.is_float and x.dtype.bits > source.dtype.bits
    if x.dtype.is_float:
        return x.dtype == F32 and within(source.bounds, (-EXACT, EXACT))
    return within(source.bounds, x.dtype.range)


def whole_number(x: Tensor, dtype: DType, bounds: Bounds) -> Tensor:
    """A float that is known to hold an integer within `bounds`, as `dtype`."""
    return cast(_map("cast", [x], I32, bounds), dtype)


def _extremes(a: Tensor, b: Tensor, op: Callable[[int, int], int]) -> Bounds | None:
    corners = [op(x, y) for x in a.bounds for y in b.bounds]
    return None if a.dtype.is_float else (min(corners), max(corners))


def add(a: Value, b: Value) -> Tensor:
    a, b = _aligned(a, b)
    if a.dtype == BOOL:
        return or_(a, b)
    if not a.dtype.is_float and (equals(a, 0) or equals(b, 0)):
        return a if equals(b, 0) else b
    return _map("add", [a, b], a.dtype, _extremes(a, b, int.__add__))


def sub(a: Value, b: Value) -> Tensor:
    a, b = _aligned(a, b)
    if not a.dtype.is_float and equals(b, 0):
        return a
    return _map("sub", [a, b], a.dtype, _extremes(a, b, int.__sub__))


def mul(a: Value, b: Value) -> Tensor:
    a, b = _aligned(a, b)
    if a.dtype == BOOL:
        return and_(a, b)
    if equals(a, 1) or equals(b, 1):
        return a if equals(b, 1) else b
    return _map("mul", [a, b], a.dtype, _extremes(a, b, int.__mul__))


def div(a: Value, b: Value) -> Tensor:
    """Integers round toward zero."""
    a, b = _aligned(a, b)
    if equals(b, 1):
        return a
    if a.dtype.is_float:
        return _map("div", [a, b], a.dtype)
    return _map("div", [a, b], a.dtype, _quotient_bounds(a, b))


def _quotient_bounds(a: Tensor, b: Tensor) -> Bounds:
    if a.is_constant and b.is_constant:
        most = max(map(abs, a.bounds))
        return -most * (min(a.bounds[0], b.bounds[0]) < 0), most
    if splat(b) is None or b.bounds[0] <= 0:
        raise Refusal("divides integers, which is supported only by one positive constant")
    if not within(hull([a, b]), I32.range):
        raise Refusal(f"divides {a.dtype}, which no target can; cast to int32 first")
    low, high = (abs(x) // b.bounds[0] * (1 if x >= 0 else -1) for x in a.bounds)
    return low, high


def rem(a: Value, b: Value) -> Tensor:
    """Of integers, with the sign of `a`."""
    a, b = _aligned(a, b)
    if a.dtype.is_float:
        raise Refusal("is supported only for integers")
    if _quotient_bounds(a, b) == (0, 0):
        return a
    most = max(max(map(abs, b.bounds)) - 1, 0)
    return _map("rem", [a, b], a.dtype, (-most * (a.bounds[0] < 0), most))


def floor_div(a: Value, b: Value) -> Tensor:
    a, b = _aligned(a, b)
    if a.dtype.is_float:
        raise Refusal("is supported only for integers")
    return sub(div(a, b), cast(_rounded_up(a, b), a.dtype))


def floor_mod(a: Value, b: Value) -> Tensor:
    """Of integers, with the sign of `b`."""
    a, b = _aligned(a, b)
    return add(rem(a, b), where(_rounded_up(a, b), b, 0))


def _rounded_up(a: Tensor, b: Tensor) -> Tensor:
    return and_(xor(less(a, 0), less(b, 0)), not_equal(rem(a, b), 0))


def neg(x: Tensor) -> Tensor:
    if not x.dtype.is_float:
        return sub(0, x)
    if (inner := negated(x)) is not None:
        return inner
    return _map("neg", [x], x.dtype)


def negated(x: Tensor) -> Tensor | None:
    """What `x` is plainly the negative of."""
    if isinstance(x, View):
        inner = negated(x.base)
        return None if inner is None else view(inner, x.strides)
    return x.operands[0] if isinstance(x, Map) and x.op == "neg" else None


def absolute(x: Tensor) -> Tensor:
    return _map("abs", [x], x.dtype) if x.dtype.is_float else where(less(x, 0), neg(x), x)


def sign(x: Tensor) -> Tensor:
    """A zero and NaN give themselves."""
    return where(less(x, 0), -1, where(greater(x, 0), 1, x))


def _extreme(op: str, a: Value, b: Value) -> Tensor:
    a, b = _aligned(a, b)
    pick = max if op == "max" else min
    if a.dtype.is_float:
        for x, y in ((a, b), (b, a)):
            if equals(y, -pick(math.inf, -math.inf)):
                return x
        return _map(op, [a, b], a.dtype)
    if a.dtype == BOOL:
        return or_(a, b) if op == "max" else and_(a, b)
    first = less_equal(b, a) if op == "max" else less_equal(a, b)
    bounds = pick(a.bounds[0], b.bounds[0]), pick(a.bounds[1], b.bounds[1])
    return where(first, a, b, bounds)


def maximum(a: Value, b: Value) -> Tensor:
    """NaN wins."""
    return _extreme("max", a, b)


def minimum(a: Value, b: Value) -> Tensor:
    """NaN wins."""
    return _extreme("min", a, b)


def clamp(x: Tensor, low: Value | None, high: Value | None) -> Tensor:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def _of_floats(op: str) -> Callable[[Tensor], Tensor]:
    def function(x: Tensor) -> Tensor:
        if not x.dtype.is_float:
            raise Refusal(f"takes floats, not {x.dtype}")
        return _map(op, [x], x.dtype)

    return function


exp, log, sqrt, tanh, floor = map(_of_floats, ("exp", "log", "sqrt", "tanh", "floor"))


def ceil(x: Tensor) -> Tensor:
    return neg(floor(neg(x)))


def truncate(x: Tensor) -> Tensor:
    return where(less(x, 0), ceil(x), floor(x))


def _is_odd(x: Tensor) -> Tensor:
    """Of an f32."""
    return equal(sub(x, mul(floor(mul(x, 0.5)), 2)), 1)


def round_to_even(x: Tensor) -> Tensor:
    size = absolute(cast(x, F32))
    rest = sub(size, whole := floor(size))
    is_up = or_(greater(rest, 0.5), and_(equal(rest, 0.5), _is_odd(whole)))
    rounded = cast(add(whole, cast(is_up, F32)), x.dtype)
    return where(less(x, 0), neg(rounded), rounded)


def square(x: Tensor) -> Tensor:
    return mul(x, x)


def reciprocal(x: Tensor) -> Tensor:
    return div(1, x)


def relu(x: Tensor) -> Tensor:
    return maximum(x, 0)


def arange(start: float, step: float, count: int, dtype: DType) -> Tensor:
    wide = F64 if dtype.is_float else I64
    return cast(add(mul(cast(iota([count], 0), wide), step), start), dtype)


def rsqrt(x: Tensor) -> Tensor:
    return cast(div(1, sqrt(cast(x, F32))), x.dtype)


def log1p(x: Tensor) -> Tensor:
    """Near 0, where the sum would lose the operand's digits, the start of the series serves."""
    y = cast(x, F32)
    series = mul(y, sub(1, mul(y, sub(1 / 2, mul(y, sub(1 / 3, mul(y, 1 / 4)))))))
    return cast(where(less(absolute(y), 1 / 32), series, log(add(y, 1))), x.dtype)


def softplus(x: Tensor) -> Tensor:
    y = cast(x, F32)
    return cast(add(relu(y), log1p(exp(neg(absolute(y))))), x.dtype)


def sigmoid(x: Tensor) -> Tensor:
    """In f32, with one rounding at the end."""
    return cast(div(1, add(exp(neg(cast(x, F32))), 1)), x.dtype)


def power(x: Tensor, exponent: Tensor) -> Tensor:
    for candidate in (1, 2, 3, 4, -1, -2):
        if equals(exponent, candidate) and (candidate > 0 or x.dtype.is_float):
            product = wide = cast(x, F32) if x.dtype.is_float else x
            for _ in range(abs(candidate) - 1):
                product = mul(product, wide)
            return cast(product if candidate > 0 else div(1, product), x.dtype)
    if equals(exponent, 0.5):
        return sqrt(x)
    if not x.dtype.is_float:
        raise Refusal("is supported for integers only with a constant exponent of 1 to 4")
    require_on_device(x)
    base, exponent = cast(x, F32), cast(exponent, F32)
    size = where(equal(absolute(base), 1), 1.0, exp(mul(log(absolute(base)), exponent)))
    signed = where(and_(_is_odd(exponent), less(base, 0)), neg(size), size)
    is_complex = and_(not_equal(floor(exponent), exponent), and_(less(base, 0), is_finite(base)))
    return cast(where(equal(exponent, 0), 1, where(is_complex, math.nan, signed)), x.dtype)


def _compare(op: str, a: Value, b: Value) -> Tensor:
    a, b = _aligned(a, b)
    if a.dtype.is_float:
        return _map(op, [a, b], BOOL)
    (a_low, a_high), (b_low, b_high) = a.bounds, b.bounds
    apart = a_high < b_low or b_high < a_low
    always = {"lt": a_high < b_low, "le": a_high <= b_low, "eq": False, "ne": apart}[op]
    never = {"lt": a_low >= b_high, "le": a_low > b_high, "eq": apart, "ne": False}[op]
    if always or never:
        return full(a.shape, always, BOOL)
    if a.dtype == BOOL:
        a, b = cast(a, I32), cast(b, I32)
    elif a.dtype == U32 and not within(hull([a, b]), I32.range):
        a, b = in_signed_order(a), in_signed_order(b)
    return _map(op, [a, b], BOOL)


def in_signed_order(x: Tensor) -> Tensor:
    """An i32 that orders as the ui32 `x` does."""
    return xor(cast(x, I32), I32.range[0])


def less(a: Value, b: Value) -> Tensor:
    return _compare("lt", a, b)


def less_equal(a: Value, b: Value) -> Tensor:
    return _compare("le", a, b)


def greater(a: Value, b: Value) -> Tensor:
    return _compare("lt", b, a)


def greater_equal(a: Value, b: Value) -> Tensor:
    return _compare("le", b, a)


def equal(a: Value, b: Value) -> Tensor:
    return _compare("eq", a, b)


def not_equal(a: Value, b: Value) -> Tensor:
    return _compare("ne", a, b)


def is_nan(x: Tensor) -> Tensor:
    return not_equal(x, x) if x.dtype.is_float else full(x.shape, False, BOOL)


def is_infinite(x: Tensor) -> Tensor:
    return equal(absolute(x), math.inf) if x.dtype.is_float else full(x.shape, False, BOOL)


def is_finite(x: Tensor) -> Tensor:
    return less(absolute(x), math.inf) if x.dtype.is_float else full(x.shape, True, BOOL)


def _bitwise(op: str, a: Value, b: Value) -> Tensor:
    a, b = _aligned(a, b)
    if a.dtype.is_float:
        raise Refusal(f"takes integers, not {a.dtype}")
    for x, y in ((a, b), (b, a)):
        if equals(y, 0):
            return y if op == "and" else x
        if a.dtype == BOOL and equals(y, 1) and op != "xor":
            return x if op == "and" else y
    tops = [x.bounds[1] for x in (a, b) if x.bounds[0] >= 0]
    if op == "and" and tops:
        return _map(op, [a, b], a.dtype, (0, min(tops)))
    bounds = (0, (1 << max(tops).bit_length()) - 1) if len(tops) == 2 else None
    return _map(op, [a, b], a.dtype, bounds)


def and_(a: Value, b: Value) -> Tensor:
    return _bitwise("and", a, b)


def or_(a: Value, b: Value) -> Tensor:
    return _bitwise("or", a, b)


def xor(a: Value, b: Value) -> Tensor:
    return _bitwise("xor", a, b)


def not_(x: Tensor) -> Tensor:
    return xor(x, -1 if x.dtype.kind == "signed" else x.dtype.range[1])


def _shift(op: str, a: Value, b: Value) -> Tensor:
    a, b = _aligned(a, b)
    if (count := splat(b)) is None or not 0 <= int(count) < min(a.dtype.bits, 32):
        raise Refusal("is supported only by a constant count that is below the type's width")
    bounds = _extremes(a, b, int.__lshift__ if op == "shl" else int.__rshift__)
    return _map(op, [a, b], a.dtype, bounds)


def shift_left(a: Value, b: Value) -> Tensor:
    return _shift("shl", a, b)


def shift_right(a: Value, b: Value) -> Tensor:
    """A signed integer keeps its sign."""
    return _shift("shr", a, b)


def where(condition: Tensor, a: Value, b: Value, bounds: Bounds | None = None) -> Tensor:
    condition, a, b = broadcast_together(cast(condition, BOOL), *_aligned(a, b))
    if (decided := splat(condition)) is not None:
        return a if decided else b
    if isinstance(condition, Map) and condition.op == "xor" and equals(condition.operands[1], 1):
        return where(condition.operands[0], b, a, bounds)
    if a.dtype == BOOL:
        return or_(and_(condition, a), and_(not_(condition), b))
    bounds = None if a.dtype.is_float else bounds or hull([a, b])
    return _map("select", [condition, a, b], a.dtype, bounds)


def is_unsigned(x: Tensor, depth: int = 12) -> bool:
    """Whether no element of a float tensor is negative or −0.

    IEEE 754 leaves the sign of a computed NaN open, so such a NaN counts as positive.
    """
    if (value := splat(x)) is not None:
        return math.copysign(1, float(value)) > 0
    if depth == 0:
        return False
    if isinstance(x, Map):
        if x.op in ("exp", "abs"):
            return True
        if x.op not in ("add", "mul", "div", "max", "min", "sqrt", "select", "cast"):
            return False
        if not x.operands[-1].dtype.is_float:
            return x.operands[-1].bounds[0] >= 0
    floats = [operand for operand in x.operands if operand.dtype.is_float]
    keeps_signs = isinstance(x, Map | View | Concat | Gather | Reduce | Scan | Ranking)
    return keeps_signs and all(is_unsigned(y, depth - 1) for y in floats)

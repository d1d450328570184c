"""The scalar ops of a `rows.map`, on whole arrays of bounds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .bounds import Array, Bounds

ULP = 2.0**-23
_TINY = 2.0**-126
"""The least normal f32. A device may lose this much to underflow."""

_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": np.divide,
}
_INCREASING: dict[str, Callable[..., Array]] = {
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "floor": np.floor,
}
_APPROXIMATE: dict[str, Callable[..., Array]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
}
_INTEGER: dict[str, Callable[[Array, Array], Array]] = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "shli": np.left_shift,
    "shrsi": np.right_shift,
    "shrui": lambda a, b: (a % 2**32) >> b,
    "floordivsi": np.floor_divide,
    "divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "remsi": np.fmod,
}


def from_bits(bits: Sequence[int], type: str) -> Array:
    words = np.array(bits, np.int32)
    return words.view(np.float32) if type == "f32" else words.astype(np.float64)


def rounded(x: Array, type: str = "f32") -> Array:
    """The nearest number of `type`, held in f32."""
    x = np.asarray(x, np.float32)
    if type == "bf16":
        bits = x.view(np.uint32)
        nearest = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF_0000
        return np.where(np.isnan(x), x, nearest.view(np.float32))
    return x.astype(np.float16).astype(np.float32) if type == "f16" else x


def widened(low: Array, high: Array, error: Array | float, unknown: Array | bool) -> Bounds:
    """The f32 numbers within the relative `error` of a range. Zeros and infinities stay."""

    def moved(x: Array, side: int) -> Array:
        step = np.where(error == 0, 0, error * np.abs(x) + _TINY)
        far = np.where(np.isfinite(x) & (x != 0), x + side * step, x)
        return rounded(np.where(far * x < 0, 0, far))

    return Bounds.between(moved(low, -1), moved(high, 1), unknown)


def apply(
    name: str,
    settings: Mapping[str, Any],
    operands: Sequence[Bounds],
    types: tuple[str, str],
    slack: float,
) -> Bounds:
    """One op. `types` are of its last operand and its result, and `slack` is the error of `exp`."""
    source, result = types
    if name == "constant":
        return Bounds.exactly(from_bits(settings["bits"], result).reshape(()))
    if name == "select":
        return _select(*operands)
    if name in ("extf", "extui"):
        return operands[0]
    if name == "bitcast":
        return _bitcast(operands[0], result)
    wide = [each.moved(lambda x: x.astype(np.float64)) for each in operands]
    a, b = wide[0], wide[-1]
    unknown = a.is_unknown | b.is_unknown
    if settings.get("nnan"):
        unknown = unknown | np.isnan(a.low) | np.isnan(b.low)
    if name in _ARITHMETIC:
        return _arithmetic(name, a, b, unknown, slack)
    if name in _INCREASING:
        ends = ([x.low for x in wide], [x.high for x in wide])
        return Bounds.between(*(_INCREASING[name](*end) for end in ends), unknown=unknown)
    if name in _APPROXIMATE:
        return _approximate(name, a, slack).unless(unknown)
    if name in _INTEGER:
        return _logic(name, a, b) if result == "i1" else _integer(_INTEGER[name], a, b)
    match name:
        case "cmpf" | "cmpi":
            return _compare(name, settings["predicate"], a, b, unknown)
        case "negf":
            return Bounds.between(-a.high, -a.low)
        case "absf":
            low = np.maximum(np.maximum(a.low, -a.high), 0)
            return Bounds.between(low, np.maximum(-a.low, a.high), unknown)
        case "fptosi":
            fits = (a.low >= -(2**31)) & (a.high < 2**31)
            return Bounds.between(np.trunc(a.low), np.trunc(a.high), ~fits)
        case "uitofp" | "sitofp":
            a = _unsigned(a) if (name, source) == ("uitofp", "i32") else a
            return Bounds.between(rounded(a.low), rounded(a.high))
        case _:
            assert name == "truncf", f"{name} has no meaning here"
            narrow = a.moved(lambda x: rounded(x, result))
            return replace(narrow, has_bits=a.has_bits and not np.isnan(a.low).any())


def _select(mask: Bounds, a: Bounds, b: Bounds) -> Bounds:
    chosen = a.where(mask.low > 0, b)
    if mask.is_exact.all():
        return chosen
    is_mixed = np.isnan(a.low) != np.isnan(b.low)
    either = Bounds.between(np.minimum(a.low, b.low), np.maximum(a.high, b.high), is_mixed)
    return chosen.where(mask.is_exact, either)


def _bitcast(x: Bounds, result: str) -> Bounds:
    is_known = x.is_exact
    if result == "f32":
        bits = np.where(is_known, x.low, 0).astype(np.int32).view(np.float32)
    else:
        is_known = is_known & (x.has_bits | (np.abs(x.low) > 0))
        bits = x.low.astype(np.float32).view(np.int32).astype(np.float64)
    return Bounds.exactly(bits).unless(~is_known)


def _arithmetic(name: str, a: Bounds, b: Bounds, unknown: Array, slack: float) -> Bounds:
    """These ops reach their extremes at the corners, unless a range meets 0 · inf or x / 0."""
    corners = np.array([_ARITHMETIC[name](x, y) for x in (a.low, a.high) for y in (b.low, b.high)])
    low, high, is_nan = corners.min(0), corners.max(0), np.isnan(corners)
    unknown = unknown | (is_nan.any(0) & ~is_nan.all(0))
    if name == "mulf":
        for x, y in ((a, b), (b, a)):
            unknown = unknown | ((x.low < 0) & (x.high > 0) & (np.isinf(y.low) | np.isinf(y.high)))
    if name == "divf":
        meets_zero = (b.low <= 0) & (b.high >= 0) & ~is_nan.all(0)
        return widened(low, high, slack / 20, unknown | (meets_zero & ~(b.is_exact & b.has_bits)))
    # A product may be fused into a sum, so a result that f32 cannot hold may round either way.
    is_held = (low == high) & (rounded(low) == low) & (np.abs(low) >= _TINY)
    return widened(low, high, np.where(is_held, 0, ULP), unknown)


def _approximate(name: str, x: Bounds, slack: float) -> Bounds:
    low, high = _APPROXIMATE[name](x.low), _APPROXIMATE[name](x.high)
    if name == "log":
        return widened(low - slack, high + slack, slack, x.is_unknown)
    error = slack
    if name == "exp":
        size = np.maximum(np.abs(x.low), np.abs(x.high))
        error = np.where(size == 0, 0, slack + 4 * ULP * np.minimum(size, 128))
    return widened(low, high, error, x.is_unknown)


def _integer(function: Callable[[Array, Array], Array], a: Bounds, b: Bounds) -> Bounds:
    is_known = a.is_exact & b.is_exact
    x, y = (np.where(is_known, each.low, 1).astype(np.int64) for each in (a, b))
    return Bounds.exactly(function(x, y).astype(np.int32).astype(np.float64)).unless(~is_known)


def _logic(name: str, a: Bounds, b: Bounds) -> Bounds:
    if name == "xori":
        is_known = a.is_exact & b.is_exact
        return _mask(is_known & (a.low != b.low), is_known & (a.low == b.low))
    join = np.minimum if name == "andi" else np.maximum
    return _mask(join(a.low, b.low) > 0, join(a.high, b.high) <= 0)


def _mask(is_true: Array, is_false: Array) -> Bounds:
    return Bounds(is_true.astype(np.float32), (~is_false).astype(np.float32))


def _unsigned(x: Bounds) -> Bounds:
    return Bounds.between(x.low % 2**32, x.high % 2**32, (x.low < 0) & (x.high >= 0))


def _compare(name: str, predicate: str, a: Bounds, b: Bounds, unknown: Array) -> Bounds:
    """A predicate is a set of the four outcomes: less, equal, greater and unordered."""
    if name == "cmpi" and predicate.startswith("u"):
        a, b = _unsigned(a), _unsigned(b)
    possible = {
        "l": a.low < b.high,
        "e": (a.low <= b.high) & (b.low <= a.high),
        "g": a.high > b.low,
        "u": np.isnan(a.low) | np.isnan(b.low),
    }
    wanted = {"true": "legu", "false": "", "ord": "leg", "uno": "u"}.get(predicate)
    if wanted is None:
        wanted = {"eq": "e", "ne": "lg", "lt": "l", "gt": "g"}.get(predicate[-2:], predicate[-2:])
        wanted += "u" * (name == "cmpf" and predicate.startswith("u"))
    may_hold = may_fail = unknown
    for outcome, can in possible.items():
        may_hold, may_fail = (
            may_hold | (can & (outcome in wanted)),
            may_fail | (can & (outcome not in wanted)),
        )
    return _mask(~may_fail, ~may_hold)

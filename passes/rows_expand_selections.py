"""Lengths and integer keys, as selections of floats with row-wise work around them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, bf16, f32, i32
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ..dialects import rows
from ..dialects.diagnostics import op_error
from ..dialects.elements import BF16, F32
from ..dialects.tensor_ops import Setting
from .builder import INF, RowsBuilder, Value
from .patterns import Expansion, apply_patterns
from .ranks import ExpandRank

_LOW_BITS = 8
"""An i32 is split into a high part that f32 holds exactly, and a low part that bf16 does."""
_NORMAL = 1 << 29
"""A key of up to 30 bits, plus this, has the bits of a normal and finite f32."""
_MOST_BITS_AS_FLOAT = 30


@dataclass(frozen=True)
class RowsExpandSelectionsPass(ModulePass):
    """Leave only selections of floats, over whole rows.

    Keys past a row's length become the worst key, and the lengths stay as a `horizon`. Integer keys
    of up to 30 bits become floats in the same order. Wider ones are selected by their high 24 bits,
    and again by the low 8. The ops that `native_integers` names keep their integer keys.

    A `rows.reduce` with a `rank` above `native_rank`, or over long rows, becomes plain maxima.
    """

    name = "rows-expand-selections"

    native_integers: tuple[str, ...] = ()
    native_rank: int = 1

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        integers, ranks = ConvertIntegerKeys(self.native_integers), ExpandRank(self.native_rank)
        apply_patterns(op, MaskLengths(self.keeps_lengths), integers, ranks)

    def keeps_lengths(self, op: rows.SelectOp) -> bool:
        return False


@dataclass(frozen=True)
class ExpandSelectionsForTarget(RowsExpandSelectionsPass):
    """The pass within a pipeline, which leaves the lengths of floats where a plan takes them."""

    takes_lengths: Callable[[rows.SelectOp], bool] = field(kw_only=True)

    def keeps_lengths(self, op: rows.SelectOp) -> bool:
        return op.element != i32 and self.takes_lengths(op)


def _reselect(
    op: rows.SelectionOp, keys: Value, **changes: Setting | SSAValue | None
) -> list[Value]:
    """The results of `op` on other keys. The new selection takes over the plan and the origin."""
    given = op.settings() | op.named_operands() | changes
    if keys.element != i32:
        given.pop("key_bits", None)
    new = keys.builder.add(type(op).of(keys.ssa, **given))
    new.plan, new.attributes = op.plan, dict(op.attributes)
    return [keys.builder.wrap(result) for result in new.results]


@dataclass
class MaskLengths(Expansion[rows.SelectOp]):
    """The masked keys come last in their row, so in a stable order they lose every tie."""

    matches = rows.SelectOp

    keeps: Callable[[rows.SelectOp], bool]

    def expand(self, op: rows.SelectOp, b: RowsBuilder) -> Sequence[Value] | None:
        if (lengths := b.named_operands(op).get("lengths")) is None or self.keeps(op):
            return None
        x, largest = b.wrap(op.input), bool(op.setting("largest"))
        if x.element == i32:
            wide, empty = x, -(1 << 31) if largest else (1 << 31) - 1
            bits = op.settings().get("key_bits")
            worst = empty if bits is None else 0 if largest else (1 << int(bits)) - 1
        else:
            wide, empty = x.to(f32), -INF if largest else INF
            worst = empty if largest or op.setting("nnan") else math.nan
        with b.assuming_nnan():
            length = lengths.to(f32).named("length")
            keys = (x.columns() < length).select(wide, worst).to(x.element).named("keys")
            values, indices = _reselect(op, keys, stable=True, lengths=None, horizon=lengths.ssa)
            is_live = indices.to(f32) < length
        if worst != empty:
            values = is_live.select(values.to(wide.element), empty).to(x.element)
        return values, is_live.select(indices, -1)


@dataclass
class ConvertIntegerKeys(Expansion[rows.SelectionOp]):
    matches = rows.SelectionOp

    native: Sequence[str]

    def expand(self, op: rows.SelectionOp, b: RowsBuilder) -> Sequence[Value] | None:
        if op.element != i32 or op.name in self.native:
            return None
        if len(op.shape) != 2:
            raise op_error(op, "takes integer keys in a matrix only; transpose them first")
        x, bits = b.wrap(op.input), int(op.settings().get("key_bits", 32))
        with b.assuming_nnan():
            if bits <= _MOST_BITS_AS_FLOAT:
                return _narrow(op, x, bits)
            if not isinstance(op, rows.SelectOp):
                return _reselect(op, _refined(x, _high(x).reduce(_best(op))), nnan=True)
            return _sort(op, x) if op.kept == op.width else _top(op, x)


def _best(op: rows.SelectionOp) -> str:
    return "min" if isinstance(op, rows.ArgMinOp) else "max"


def _narrow(op: rows.SelectionOp, x: Value, bits: int) -> Sequence[Value]:
    """One selection. Past 24 bits, a key is the bit pattern of a float that is not subnormal."""
    if bits <= F32.fraction_bits + 1:
        keys = x.to(bf16 if bits <= BF16.fraction_bits + 1 else f32)
        *values, indices = _reselect(op, keys.named("keys"), nnan=True)
        return [*(v.to(i32) for v in values), indices]
    # Bit 29 is added by bit operations, since no target adds 32-bit integers cheaply.
    mask = (1 << bits) - 1
    keys = (x & mask) ^ _NORMAL
    if mask & _NORMAL:
        keys |= (x & _NORMAL) << 1
    *values, indices = _reselect(op, keys.bitcast().named("keys"), nnan=True)
    return [*((v.bitcast() ^ _NORMAL) & mask for v in values), indices]


def _high(x: Value) -> Value:
    return ((x ^ (1 << 31)) >> _LOW_BITS).to(f32).named("high")


def _low(x: Value) -> Value:
    return (x & ((1 << _LOW_BITS) - 1)).to(f32).named("low")


def _refined(x: Value, level: Value) -> Value:
    """Keys that tell apart the elements whose high part is `level`, and rank the others around."""
    high = _high(x)
    around = (high > level.named("level")).select(1 << _LOW_BITS, -1)
    return high.equals(level).select(_low(x), around).to(bf16).named("keys")


def _top(op: rows.SelectOp, x: Value) -> Sequence[Value]:
    """Find the high part of the k-th key, choose the k best by it, and then sort those."""
    largest = bool(op.setting("largest"))
    highs, _ = _reselect(op, _high(x), sorted=False, stable=False, nnan=True)
    keys = _refined(x, highs.min() if largest else highs.max())
    stable, ordered = bool(op.setting("stable")), bool(op.setting("sorted"))
    _, chosen = keys.ranked(
        k=op.kept,
        largest=largest,
        sorted=stable and ordered,
        stable=stable,
        nnan=True,
        **op.named_operands(),
    )
    values = x.gather(chosen)
    if not ordered or op.kept == 1:
        return values, chosen
    values, order = values.ranked(largest=largest, stable=stable)
    return values, chosen.gather(order)


def _sort(op: rows.SelectOp, x: Value) -> Sequence[Value]:
    """A radix sort of two digits: by the low part, and then stably by the high part."""
    largest, stable = bool(op.setting("largest")), bool(op.setting("stable"))
    _, by_low = _low(x).to(bf16).ranked(largest=largest, stable=stable, nnan=True)
    halfway = x.gather(by_low.named("by_low")).named("halfway")
    _, by_high = _reselect(op, _high(halfway), sorted=True, stable=True, nnan=True, horizon=None)
    return halfway.gather(by_high.named("by_high")), by_low.gather(by_high)

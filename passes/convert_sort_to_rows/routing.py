"""The front end of a mixture of experts: routing, one expert's weight, and dispatch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import f32

from ...dialects import sort
from ..builder import F32_MAX, INF, RowsBuilder, Value
from ..ranks import fits_network
from .base import SortToRows
from .softmax import anchor, odds_against


class RoutePattern(SortToRows[sort.RouteOp]):
    matches = sort.RouteOp

    def build(self, op: sort.RouteOp, x: Value, b: RowsBuilder) -> Sequence[Value]:
        bias, (groups, kept) = b.named_operands(op).get("bias"), op.grouping
        nnan = bool(op.setting("nnan"))
        with b.assuming_nnan():
            if bias is not None:
                experts = _choose_by_biased_score(op, x.to(f32), bias.reshape(1, op.width))
                logits = x.gather(experts).named("logits").to(f32)
                return _weights(op, logits, logits.max(), x), experts
            if kept < groups:
                logits, experts = _choose_within_groups(op, x)
            else:
                logits, experts = x.ranked(k=op.kept, stable=True, nnan=nnan)
            logits = logits.named("logits").to(f32)
            return _weights(op, logits, logits.slice(0), x), experts


def _sigmoid(logits: Value) -> Value:
    """The scores of a row that holds NaN are unspecified."""
    return 1.0 / (1.0 + (-logits).exp(nnan=True))


def _share(scores: Value, total: Value, scale: float = 1.0) -> Value:
    """Scores are relative to the best, so `total` is at least 1/2, or else 0 in a masked row."""
    return (scores if scale == 1 else scores * scale) * (1.0 / total.named("total").maximum(0.25))


def _weights(op: sort.RouteOp, logits: Value, best: Value, x: Value) -> Value:
    """The weights of the chosen `logits`, of which `best` is the greatest, out of all of `x`."""
    scale, clamps = float(op.setting("scale")), op.element != f32
    match op.setting("scoring"), op.setting("normalize"):
        case "sigmoid", False:
            return _sigmoid(logits) if scale == 1 else _sigmoid(logits) * scale
        case "sigmoid", _:
            # sigmoid(x) = exp(min(x, 0)) / (1 + exp(−|x|)), and dividing the first factor by its
            # greatest value keeps the scores of very negative logits from vanishing.
            shift = anchor(best).minimum(0.0)
            scores = (logits.minimum(0.0) - shift).exp() / (1.0 + (-abs(logits)).exp())
            return _share(scores.named("scores"), scores.sum(), scale)
        case _, True:
            odds = odds_against(anchor(best), logits, clamps=clamps)
            return _share(odds, odds.sum(), scale)
        case _:
            row = x.to(f32)
            top = anchor(row.max() if op.named_operands() else best)
            total = odds_against(top, row, clamps=clamps).sum()
            return _share(odds_against(top, logits, clamps=clamps), total, scale)


def _choose_by_biased_score(op: sort.RouteOp, logits: Value, bias: Value) -> Value:
    if op.setting("scoring") == "sigmoid":
        scores = _sigmoid(logits)
    else:
        odds = odds_against(anchor(logits.max()), logits, clamps=op.element != f32)
        scores = _share(odds, odds.sum())
    # NaN and −inf become finite, which leaves −inf to mark the experts of closed groups.
    merit = scores.named("scores") + bias
    with logits.builder.assuming_nnan(False):
        merit = (merit > -F32_MAX).select(merit, -F32_MAX).named("merit")
    groups, kept = op.grouping
    if kept < groups:
        is_open = _best_columns(_sum_of_two_best(merit, groups), kept)
        merit = merit.minimum(is_open.select(INF, -INF).named("ceiling"))
    return merit.ranked(k=op.kept, stable=True, nnan=True, coarse=True)[1].named("experts")


def _choose_within_groups(op: sort.RouteOp, x: Value) -> tuple[Value, Value]:
    """A closed group's expert must lose even to −inf, and only NaN ranks beyond an infinity.

    So the logits are negated, those of closed groups become NaN, and the smallest are selected.
    """
    logits, (groups, kept) = x.to(f32), op.grouping
    if not op.setting("nnan"):
        logits = logits.is_nan().select(INF, logits)
    keys = _best_columns(logits.max(groups).named("group_best"), kept).select(-logits, math.nan)
    negated, experts = keys.to(x.element).ranked(k=op.kept, largest=False, stable=True)
    return -negated.to(f32), experts.named("experts")


def _sum_of_two_best(merit: Value, groups: int) -> Value:
    if groups == merit.shape[1]:
        return merit
    best = merit.max(groups).named("group_best")
    return (best + merit.nth_greatest(2, groups).named("second")).named("group_score")


def _best_columns(scores: Value, count: int) -> Value:
    """A mask of each row's `count` greatest scores, with ties going to the lower column."""
    if not fits_network(scores.shape[1], count):
        return _best_columns_in_turn(scores, count)
    threshold = scores.nth_greatest(count).named("threshold")
    is_above, is_tied = scores > threshold, scores.equals(threshold)
    room = (float(count) - is_above.to(f32).sum()).named("room")
    ties = is_tied.to(f32).cumsum().named("tied_so_far")
    return (is_above | (is_tied & (ties <= room))).named("is_open")


def _best_columns_in_turn(scores: Value, count: int) -> Value:
    """The same mask, for many columns: each pass finds the best that ranks after the last one."""
    b, column = scores.builder, scores.columns()

    def ranks_after(score: Value, place: Value) -> Value:
        return (scores < score) | (scores.equals(score) & (column > place))

    def next_best(score: Value, place: Value) -> Sequence[Value]:
        waiting = ranks_after(score, place)
        best = waiting.select(scores, -INF).max()
        return best, (waiting & (scores >= best)).select(column, INF).min()

    each_row = scores.shape[:1]
    last = b.repeat(count, next_best, score=b.full(each_row, INF), place=b.full(each_row, -1.0))
    return (~ranks_after(*last)).named("is_open")


class ExpertWeightPattern(SortToRows[sort.ExpertWeightOp]):
    matches = sort.ExpertWeightOp

    def build(self, op: sort.ExpertWeightOp, x: Value, b: RowsBuilder) -> Sequence[Value]:
        is_chosen = b.wrap(op.indices).equals(int(op.setting("expert")))
        return [is_chosen.select(x, 0.0).sum()]


def _is_number(id: Value, number: Value) -> Value:
    return id.to(f32).equals(number)


def is_counted(op: sort.DispatchOp, most_ids: int, most_experts: int) -> bool:
    """Whether a counting sort with these limits takes the op. A plan asks for selections."""
    fits = math.prod(op.shape) <= most_ids and int(op.setting("experts")) <= most_experts
    return fits and not (op.plan and op.plan.data)


@dataclass
class DispatchPattern(SortToRows[sort.DispatchOp]):
    matches = sort.DispatchOp

    counted_ids: int
    counted_experts: int

    def expand(self, op: sort.DispatchOp, b: RowsBuilder) -> Sequence[Value] | None:
        stays = is_counted(op, self.counted_ids, self.counted_experts)
        return None if stays else super().expand(op, b)

    def build(self, op: sort.DispatchOp, x: Value, b: RowsBuilder) -> Sequence[Value]:
        count, experts = math.prod(op.shape), int(op.setting("experts"))
        ids = x.reshape(1, count)
        keys = ((ids >= 0) & (ids < experts)).select(ids, experts).named("keys")
        _, order = keys.ranked(largest=False, stable=True, key_bits=experts.bit_length())
        _, inverse = order.named("order").ranked(largest=False, key_bits=count.bit_length())
        # Each expert has a row, in which it compares every id with its own number.
        numbers = b.constant(range(experts), f32, (experts,)).named("expert")
        with b.assuming_nnan():
            is_mine = b.map(_is_number, ids, numbers)
        return order.reshape(count), inverse.reshape(count), is_mine.to(f32).sum().to(x.element)

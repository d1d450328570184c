"""The n-th greatest element of a row, in terms of plain maxima."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from xdsl.dialects.builtin import f32

from ..dialects import rows
from .builder import INF, RowsBuilder, Value
from .patterns import Expansion

_MOST_COMPARATORS = 48
"""Up to this size, a selection network over a row's columns costs less than passes over them."""
_NATIVE_LENGTH = 1024
"""A target that has ranks takes them for parts of at most this many elements."""


def fits_network(width: int, n: int) -> bool:
    return n * (width - n + 1) <= _MOST_COMPARATORS


def is_native_rank(op: rows.ReduceOp, native_rank: int) -> bool:
    return op.nth == 1 or (op.nth <= native_rank and op.length <= _NATIVE_LENGTH)


@dataclass
class ExpandRank(Expansion[rows.ReduceOp]):
    matches = rows.ReduceOp

    native_rank: int

    def expand(self, op: rows.ReduceOp, b: RowsBuilder) -> Sequence[Value] | None:
        if is_native_rank(op, self.native_rank):
            return None
        x, segments = b.wrap(op.input), op.settings().get("segments")
        with b.assuming_nnan():
            if segments is None and fits_network(op.length, op.nth):
                return [_by_network(x, op.nth)]
            return [_by_passes(x, op.nth, None if segments is None else int(segments))]


def _by_passes(x: Value, n: int, segments: int | None) -> Value:
    """Steps down from one value to the next, until n elements reach it."""
    level = x.max(segments)
    for _ in range(n - 1):
        is_reached = x >= level
        runner_up = is_reached.select(-INF, x).max(segments).named("runner_up")
        is_enough = is_reached.to(f32).sum(segments).named("reached") > n - 1.0
        level = is_enough.select(level, runner_up)
    return level


def _by_network(scores: Value, n: int) -> Value:
    """An insertion network, on one value a row for each column."""
    columns = [scores.slice(column) for column in range(scores.shape[1])]

    @cache
    def among_first(width: int, rank: int) -> Value:
        """The last column takes this rank if it lies between the two that were nearest before."""
        value = columns[width - 1]
        if rank > 1:
            value = value.minimum(among_first(width - 1, rank - 1))
        return value.maximum(among_first(width - 1, rank)) if rank < width else value

    return among_first(len(columns), n)

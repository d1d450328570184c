"""Tensors that are not built yet.

JAX spells a descending sort with reversals, another axis with transposes, and smallest-k with
negations. A `View` records those, in the hope that they cancel before a result is needed.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from xdsl.ir import SSAValue

from ...dialects.tensor_ops import tensor_type
from .ops import Refusal


class Iota(NamedTuple):
    axis: int


@dataclass(frozen=True)
class Ranking:
    """The values or indices of the first `k` elements of `source` in some order."""

    source: SSAValue
    axis: int
    largest: bool
    ties: Literal["low", "high", "any"]
    """Which index comes first in a tie."""
    k: int
    indices: bool = False

    @property
    def is_whole(self) -> bool:
        return self.k == tensor_type(self.source).get_shape()[self.axis]

    def backwards(self) -> Ranking:
        ties = {"low": "high", "high": "low"}.get(self.ties, "any")
        return replace(self, largest=not self.largest, ties=ties)


@dataclass(frozen=True)
class View:
    base: SSAValue | Ranking | Iota | float | None
    """None stands for a tensor that cannot be had."""
    axes: tuple[int, ...]
    """For each of the view's axes, that of the base."""
    flipped: frozenset[int] = frozenset()
    """The axes of the base that are reversed."""
    negated: bool = False

    def flip(self, axis: int) -> View:
        return replace(self, flipped=self.flipped ^ {axis})

    def turned(self) -> View:
        """The same tensor, as the reverse of the opposite ranking."""
        assert isinstance(self.base, Ranking) and self.base.is_whole
        return replace(self.flip(self.base.axis), base=self.base.backwards())

    def counts_along(self, axis: int, key: View) -> bool:
        """Whether this holds, at each place, the index along `axis` that `key` has in its base."""
        if not isinstance(self.base, Iota) or self.negated:
            return False
        aligned = (self.base.axis in self.flipped) == (key.axes[axis] in key.flipped)
        return aligned and self.axes[axis] == self.base.axis

    def require_plain(self) -> None:
        for left_over, name in (
            (self.negated, "stablehlo.negate"),
            (self.flipped, "stablehlo.reverse"),
            (self.axes != tuple(sorted(self.axes)), "stablehlo.transpose"),
        ):
            if left_over:
                raise Refusal(f"needs a '{name}' that is no part of a sort, top-k or argmax")

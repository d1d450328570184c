"""Shortens each sort and top-k to what is read of it, from whichever end is nearer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..graph import arithmetic
from ..graph.nodes import Indices, Order, Ranking, Tensor, View, made_at
from ..graph.strides import Digit, Strides
from ..graph.views import view


class _Read(NamedTuple):
    node: Tensor
    """A view of the ranking's values or indices, or else those themselves."""
    strides: Strides
    of_indices: bool


def shortened(nodes: Sequence[Tensor], outputs: Sequence[Tensor]) -> dict[Tensor, Tensor]:
    """What to build in place of the rankings among `nodes`, and of their views."""
    reads: dict[Ranking, list[_Read]] = {x: [] for x in nodes if isinstance(x, Ranking)}
    uses = [(node, x) for node in nodes if not isinstance(node, Indices) for x in node.operands]
    for user, x in (*uses, *((None, x) for x in outputs)):
        ranking = x.ranking if isinstance(x, Indices) else x
        if isinstance(ranking, Ranking) and ranking in reads:
            if isinstance(user, View) and _columns(user.strides, ranking) is not None:
                reads[ranking].append(_Read(user, user.strides, x is not ranking))
            else:
                reads[ranking].append(_Read(x, Strides.dense(x.shape), x is not ranking))
    found: dict[Tensor, Tensor] = {}
    for ranking, its_reads in reads.items():
        with made_at(ranking.origin):
            found |= _rebuilt(ranking, its_reads)
    return found


def _rows(x: Tensor, pitch: int, step: int, offset: int = 0) -> Strides:
    return Strides.of([[Digit(x.size // x.width, pitch)], [Digit(x.width, step)]], offset)


def _columns(strides: Strides, ranking: Ranking) -> Strides | None:
    return strides.through(_rows(ranking, 0, 1))


def _rebuilt(ranking: Ranking, reads: Sequence[_Read]) -> Iterator[tuple[Tensor, Tensor]]:
    keys, order = ranking.keys, ranking.order
    columns = [x for read in reads if (x := _columns(read.strides, ranking))]
    first, last = min(x.span[0] for x in columns), max(x.span[1] for x in columns)
    shows_ties = any(read.of_indices for read in reads)

    def expense(option: tuple[int, Order, int]) -> tuple[int, bool, bool]:
        k, order, step = option
        backwards = any(digit.stride * step < 0 for x in columns for digit in x.digits)
        return k, shows_ties and order.ties == "high", backwards

    options = [(last + 1, order, 1)]
    if ranking.width == keys.width:
        ties = "any" if order.ties == "any" else "high" if order.ties == "low" else "low"
        options.append(
            (keys.width - first, replace(order, largest=not order.largest, ties=ties), -1)
        )
    k, order, step = min(options, key=expense)
    # A stable selection prefers the lower index, so the higher one wins among reversed keys.
    is_reversed = shows_ties and order.ties == "high"
    if is_reversed:
        keys = View(keys, _rows(keys, keys.width, -1, keys.width - 1))
    is_stable = shows_ties and order.ties != "any"
    values = Ranking(keys, k, replace(order, ties="low" if is_stable else "any"))
    values.needs_ties = ranking.needs_ties
    indices = arithmetic.sub(keys.width - 1, values.indices) if is_reversed else values.indices
    places = _rows(ranking, k, step, (ranking.width - 1) * (step < 0))
    for node, strides, of_indices in reads:
        composed = strides.through(places)
        assert composed
        yield node, view(indices if of_indices else values, composed)

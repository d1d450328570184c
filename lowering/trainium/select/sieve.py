"""The `sieve` level: only the k blocks with the best extremes can hold a result.

The extremes of those k all come before every element of any other block. So it reduces each block,
selects among the extremes, and fetches the chosen blocks as the next level's candidates.
"""

import math

from xdsl.dialects.builtin import bf16, f32, i32

from ....dialects.nisa.tensors import Alu
from ..builder.folding import folded_tiles
from ..builder.instructions import NkiBuilder
from ..builder.lookup import fetch_runs, most_rows, offsets_of
from ..builder.tiling import Matrix
from ..keys import flags
from .levels import Results
from .order import Order

_TILE = 4096
"""The elements of a partition in a tile: enough for a DMA's peak speed, few enough to overlap."""


def reduce_blocks(nki: NkiBuilder, source: Matrix, block: int, order: Order) -> Matrix:
    """The extreme of each whole block."""
    count = source.width // block
    extremes = Matrix.scratch(nki, "extremes", source.rows, count, source.dtype)
    for folding, first, start, span in folded_tiles(
        nki, source.rows, count, max(1, _TILE // block)
    ):
        x = folding.load("tile", source, first, start, span, block)
        blocks = (block, x.width // block), (1, block)
        best = nki.like(x, "extremes", width=x.width // block)
        nki.comment("Only the k blocks with the best extremes can hold a result.")
        nki.tensor_reduce(best, order.extreme, x.levels(*blocks))
        if order.nan_wins:  # The reduction discards NaN.
            nan_is_zero = (Alu.LESS_EQUAL, math.inf), (Alu.MULTIPLY, -1)
            kinds, kind = (
                nki.map("kinds", x, *nan_is_zero, dtype=bf16),
                nki.like(best, "kind", bf16),
            )
            nki.tensor_reduce(kind, Alu.MAXIMUM, kinds.levels(*blocks))
            nki.fill_where(best, math.nan, flags(nki, "has_nan", kind, Alu.EQUAL, 0))
        folding.store(extremes, first, start, span, best)
    nki.publish(extremes.data)
    return extremes


def fetch_blocks(
    nki: NkiBuilder, source: Matrix, block: int, chosen: Matrix, results: Results
) -> None:
    """Puts the chosen blocks side by side, with their elements' positions."""
    assert results.values
    for folding, first, start, span in folded_tiles(
        nki, source.rows, chosen.width, max(1, _TILE // block), most_rows(source)
    ):
        numbers = folding.load("blocks", chosen, first, start, span)
        offsets = offsets_of(nki, numbers, folding.row(), source.pitch, block)
        values = fetch_runs(nki, "finalists", source, first, folding.rows, offsets, block)
        within, positions = nki.like(values, "within", f32), nki.like(values, "positions", i32)
        nki.iota(within, [(0, numbers.width), (1, block)])
        starts = numbers.levels((1, numbers.width), (0, block))
        nki.scalar_tensor_tensor(positions, starts, (Alu.MULTIPLY, block), Alu.ADD, within)
        folding.store(results.values, first, start, span, values, block)
        folding.store(results.indices, first, start, span, positions, block)

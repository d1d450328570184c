"""Swaps the last two axes of a rank-3 tensor.

Each partition loads a small block with contiguous rows, turns it with one strided copy, and
stores it with contiguous rows again. A DMA alone would move one element at a time.
"""

from itertools import product
from typing import NamedTuple

from ..builder import Scalar
from .builder.instructions import NkiBuilder
from .builder.tiling import runs, tiles
from .builder.views import View

BLOCK_ELEMENTS = 4096
SIDE = 64


class _Axis(NamedTuple):
    """The number of blocks, and the step from one to the next in the source and in the result."""

    blocks: int
    source: int
    result: int


def build_transpose(nki: NkiBuilder, source: View, result: View, shape: tuple[int, ...]) -> None:
    batch, rows, columns = shape
    tall = min(rows, max(SIDE, BLOCK_ELEMENTS // columns))
    wide = min(columns, BLOCK_ELEMENTS // tall)
    for (row, down, height), (column, across, width) in product(
        _bands(rows, tall), _bands(columns, wide)
    ):
        outer, inner, spread = sorted(
            [
                _Axis(batch, rows * columns, rows * columns),
                _Axis(down, height * columns, height),
                _Axis(across, width, width * rows),
            ]
        )
        for step, _ in runs(nki, outer.blocks * inner.blocks, 1, "step"):
            for first, size in tiles(nki, spread.blocks, "block"):
                at = ((outer, step // inner.blocks), (inner, step % inner.blocks), (spread, first))
                read: Scalar = row * columns + column
                written: Scalar = column * rows + row
                for axis, index in at:
                    read, written = read + index * axis.source, written + index * axis.result
                block = nki.sbuf("block", size, height * width, source.dtype)
                turned = nki.like(block, "turned")
                nki.dma(
                    block, source.at(read, (spread.source, size), (columns, height), (1, width))
                )
                nki.tensor_copy(turned, block.levels((1, width), (width, height)))
                nki.dma(
                    result.at(written, (spread.result, size), (rows, width), (1, height)), turned
                )


def _bands(length: int, side: int) -> list[tuple[int, int, int]]:
    """The start, the number and the side of the whole blocks of an axis, and of the odd one."""
    whole, rest = divmod(length, side)
    return [(0, whole, side), *([(length - rest, 1, rest)] if rest else [])]

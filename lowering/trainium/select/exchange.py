"""Compare-exchange stages within a partition, which put the better record first."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace

from xdsl.dialects.builtin import bf16, f32

from ....dialects.nisa.chip import PARTITIONS
from ....dialects.nisa.tensors import Alu, ui16
from ...builder import Scalar, named
from ..builder.instructions import NkiBuilder
from ..builder.views import View
from ..keys import Records


def exchange(nki: NkiBuilder, first: Records, second: Records, by_index: bool) -> None:
    """With `by_index`, the lower index wins between equal keys."""
    if len(first) > 1:
        swap = nki.combine("swap", second[0], Alu.GREATER, first[0], bf16)
        if by_index:
            is_tied = nki.combine("is_tied", second[0], Alu.EQUAL, first[0], bf16)
            is_earlier = nki.combine("is_earlier", second[1], Alu.LESS, first[1], bf16)
            nki.copy_where(swap, is_earlier, is_tied.view(ui16))
        held = nki.copy("held", first[1])
        nki.copy_where(first[1], second[1], swap.view(ui16))
        nki.copy_where(second[1], held, swap.view(ui16))
    larger = nki.combine("larger", first[0], Alu.MAXIMUM, second[0])
    nki.tensor_tensor(second[0], first[0], Alu.MINIMUM, second[0])
    nki.tensor_copy(first[0], larger)


def halves(tile: View, distance: Scalar) -> tuple[View, View]:
    """The first and the second half of every run of 2 · `distance` columns."""
    pairs = tile.width // 2
    distance = named("distance", distance)
    levels = (named("run", 2 * distance), named("runs", pairs // distance)), (1, distance)
    low, high = (tile.levels(*levels, skip=skip, width=pairs) for skip in (0, distance))
    return replace(low, part="low"), replace(high, part="high")


def merge_bitonic(
    nki: NkiBuilder, records: Records, stages: Scalar, by_index: bool, skipped: Scalar = 0
) -> None:
    """Sorts bitonic runs of 2^`stages` records, but for the last `skipped` stages."""
    with nki.loop(0, stages - skipped, name="stage") as stage:
        pairs = [halves(tile, 1 << (stages - stage - 1)) for tile in records]
        exchange(nki, [low for low, _ in pairs], [high for _, high in pairs], by_index)


def reverse(nki: NkiBuilder, tile: View) -> None:
    """Reverses a power of two of columns. Strides are not negative, so it swaps halves instead."""
    with nki.loop(0, tile.width.bit_length() - 1, name="swap") as level:
        low, high = halves(tile, 1 << level)
        held = nki.copy("held", low)
        nki.tensor_copy(low, high)
        nki.tensor_copy(high, held)


@contextmanager
def transposed(nki: NkiBuilder, records: Records) -> Generator[Records]:
    """Gives tiles in which neighbouring partitions are neighbouring columns, and copies them back.

    A tile wider than 128 is transposed slab by slab, and the slabs lie side by side.
    """
    height, side = records[0].partitions, min(records[0].width, PARTITIONS)
    slabs = records[0].width // side
    names = ("keys_transposed", "ids_transposed")[: len(records)]
    turned = [nki.sbuf(name, side, slabs * height, f32) for name in names]

    def move(to: Records, to_width: int, source: Records, width: int) -> None:
        with nki.loop(0, slabs, name="slab") as slab:
            for dst, src in zip(to, source, strict=True):
                part = nki.transpose("slab", src.columns(slab * width, width))
                nki.tensor_copy(dst.columns(slab * to_width, to_width), part)

    move(turned, height, records, side)
    yield turned
    move(records, side, turned, height)

"""Compare-exchange stages within a partition, which put the larger key first."""

from collections.abc import Sequence

from ....dialects.nisa.tensors import Alu
from ...builder import Scalar
from ..builder.kernel import NkiBuilder, View

Records = Sequence[View]
"""Keys, then indices unless they are packed into the keys."""


def exchange(nki: NkiBuilder, first: Records, second: Records, stable: bool) -> None:
    if len(first) > 1:
        swap, held, rival = nki.like(first[0], "swap"), nki.like(first[1], "held"), second[0]
        if stable:  # a lower index counts as one more on the key
            nki.tensor_tensor(swap, second[1], Alu.LESS, first[1])
            nki.tensor_tensor(rival := swap, swap, Alu.ADD, second[0])
        nki.tensor_tensor(swap, rival, Alu.GREATER, first[0])
        nki.tensor_copy(held, first[1])
        nki.copy_where(first[1], second[1], swap)
        nki.copy_where(second[1], held, swap)
    larger = nki.like(first[0], "larger")
    nki.tensor_tensor(larger, first[0], Alu.MAXIMUM, second[0])
    nki.tensor_tensor(second[0], first[0], Alu.MINIMUM, second[0])
    nki.tensor_copy(first[0], larger)


def merge_bitonic(
    nki: NkiBuilder, records: Records, stages: Scalar, stable: bool, skipped: Scalar = 0
) -> None:
    """Sorts bitonic runs of 2^`stages` records, but for the last `skipped` stages."""
    pairs = records[0].width // 2
    with nki.loop(0, stages - skipped, name="stage") as stage:
        distance = 1 << (stages - stage - 1)
        levels = ((2 * distance, pairs // distance), (1, distance))
        first, second = (
            [tile.levels(*levels, skip=skip, width=pairs) for tile in records]
            for skip in (0, distance)
        )
        exchange(nki, first, second, stable)

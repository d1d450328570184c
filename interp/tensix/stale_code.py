"""What the top-k calls compute when the replay buffer does not hold the code that they expect.

Only the misuses recorded on ttsim are here. In the others, code of unknown origin would run.
"""

from functools import cache

from ...dialects.ttkernel.costs import wide_steps
from .formats import Words
from .networks import ROWS, Comparator, Layer, Network, Ties, wide_layers


class LastPhaseAlone:
    """`topk_local_sort` of phase 5 alone, replaying what a rebuild for k = 32 cached.

    The buffer outlives a launch, and the recorded calls followed such a rebuild. In place of the
    stores, the steps within 16 rows replay half a merge and three stores of values. Nothing then
    advances DST, so all four groups overwrite the first 12 values, and no index moves with them.
    """

    mixes_tiles = True

    def __init__(self, idir: int, end_step: int, start_step: int) -> None:
        self._wide = Network(wide_layers(5, idir, wide_steps(5, 5, 5, end_step, start_step)))
        layers: list[Layer] = []
        sfpu = _Registers(list(range(16)), layers)
        for ascending in (bool(idir), bool(idir), False):
            for a, b in ((0, 2), (1, 3), (0, 1), (2, 3)):
                sfpu.swap(a, b, ascending)
            sfpu.transpose()
        self._group = Network(layers, len(layers), [*sfpu.rows, *range(16, ROWS)])

    def run(self, values: Words, indices: Words | None, ties: Ties) -> None:
        self._wide.run(values, indices, ties)
        for _ in range(4):
            registers = values.copy()
            self._group.run(registers, None if indices is None else indices.copy(), ties)
            values[:12] = registers[:12]


@cache
def rebuild_16_as_8(idir: int) -> Network:
    """`topk_rebuild` for k = 16, replaying what one for k = 8 cached, both with `m_iter` 0.

    It takes slots 8 to 12 twice and then the rest, which cuts the cached code in the wrong places.
    It also misses the increments that end that code, so its second group overlaps the first.
    """
    place = list(range(ROWS))
    layers: list[Layer] = []
    for group in range(2):
        rows = [16 * group + start + row for start in (0, 4, 16, 20) for row in range(4)]
        sfpu = _Registers([place[row] for row in rows], layers)
        for _ in range(2):
            ascending = bool(idir ^ group)
            sfpu.swap(0, 1, ascending)
            sfpu.swap(2, 3, ascending)
            sfpu.exchange(2, 3)
            sfpu.transpose()
            sfpu.swap(0, 2, ascending, descending_rows=2)
        for a, b in ((1, 3), (0, 1), (2, 3)):
            sfpu.swap(a, b, inverted=False, descending_rows=2)
        sfpu.transpose()
        for row, held in zip(rows, sfpu.rows, strict=True):
            place[row] = held
    return Network(layers, held=len(layers), result_rows=place)


class _Registers:
    """Four registers of four rows. Each holds the number of a row of the network."""

    def __init__(self, rows: list[int], layers: list[Layer]) -> None:
        self.held = [rows[start : start + 4] for start in range(0, 16, 4)]
        self._layers = layers

    @property
    def rows(self) -> list[int]:
        return [row for register in self.held for row in register]

    def swap(self, a: int, b: int, inverted: bool, descending_rows: int = 4) -> None:
        pairs = enumerate(zip(self.held[a], self.held[b], strict=True))
        self._layers.append(
            [Comparator(x, y, inverted ^ (n >= descending_rows)) for n, (x, y) in pairs]
        )

    def exchange(self, a: int, b: int) -> None:
        self.held[a], self.held[b] = self.held[b], self.held[a]

    def transpose(self) -> None:
        self.held = [list(column) for column in zip(*self.held, strict=True)]

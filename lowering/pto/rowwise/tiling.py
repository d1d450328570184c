"""How the values of a region are cut into tiles, and shared among cores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import lcm

from ....dialects.pto.chips import MAX_REPEAT, Chip
from ....dialects.pto.types import Element
from ...chunks import ceil_div, round_up
from ..builder.reductions import LONG_ROW
from ..builder.storage import BLOCK, LANES, View

_AREAS = (16384, 12288, 9216, 7168, 5632, 4352, 3072, 2048, 1024, 512, 256, 64)
"""The sizes of tile, in elements, that are tried."""


@dataclass(frozen=True)
class Tiling:
    """A core takes `batch` rows at a time, and `parts` cores share each row.

    A value of up to `chunk` columns is whole: it is one tile, of which each of a row's cores has a
    copy. A wider value is cut into chunks. It is held if that gives each core exactly one chunk.
    Otherwise it is streamed: it exists a chunk at a time, and is computed again for each pass.
    """

    rows: int
    groups: int
    """The sets of `parts` cores among which the rows are divided."""
    batch: int
    chunk: int
    parts: int = 1

    @property
    def steps(self) -> int:
        """The most batches that a core takes."""
        return ceil_div(ceil_div(self.rows, self.groups), self.batch)

    @property
    def steps_back(self) -> bool:
        """Whether a core's last batch can go back over rows already done, rather than be short."""
        return self.batch <= self.rows // self.groups

    def chunks(self, width: int) -> int:
        return ceil_div(width, self.chunk)

    def is_cut(self, width: int) -> bool:
        return width > self.chunk

    def is_streamed(self, width: int) -> bool:
        return self.chunks(width) not in (1, self.parts)

    def pitch(self, width: int) -> int:
        """The elements from one row of a value's tile to the next."""
        return self.chunk if self.is_cut(width) else pitch_of(width)

    def tile(self, name: str, element: Element, width: int) -> View:
        """A value's tile, at address 0. A value for each row makes one row of `batch` elements."""
        rows, cols = (1, self.batch) if width == 1 else (self.batch, self.pitch(width))
        return View.at(name, element, 0, rows, cols)


def pitch_of(width: int) -> int:
    if width == 1:
        return 1
    return round_up(width, LANES if width > LONG_ROW else BLOCK)


def tilings(rows: int, width: int, segment: int, chip: Chip) -> Iterator[Iterable[Tiling]]:
    """Series of tilings for rows of at most `width`. Each needs less of UB than the one before.

    A chunk is a multiple of `segment`, if that leaves it small enough.
    """
    cores = min(rows, chip.cores)
    if width <= _AREAS[0]:
        most, pitch = ceil_div(rows, cores), pitch_of(width)
        limits = (min(area // pitch, MAX_REPEAT if width > 1 else area) for area in _AREAS)
        batches = (ceil_div(most, ceil_div(most, max(1, limit))) for limit in limits)
        yield [Tiling(rows, cores, batch, max(pitch, LANES)) for batch in dict.fromkeys(batches)]
    for groups, parts in _splits(rows, width, chip):
        found = (_cut(rows, groups, width, segment, parts, area) for area in _AREAS)
        yield [tiling for tiling in dict.fromkeys(found) if tiling.is_cut(width)]


def _splits(rows: int, width: int, chip: Chip) -> list[tuple[int, int]]:
    """Pairs of groups and parts. Cores that share rows meet, so all must take as many rows."""
    splits = [(min(rows, chip.cores), 1)]
    if width > 2 * LONG_ROW and rows < 4 * chip.cores:
        even = [(n, chip.cores // n) for n in range(chip.cores // 2, 0, -1) if rows % n == 0]
        splits += even[:1]
        splits += [split for split in even[1:3] if split[0] * split[1] > even[0][0] * even[0][1]]
    return splits


def _cut(rows: int, groups: int, width: int, segment: int, parts: int, area: int) -> Tiling:
    """Chunks of about `area` at most, of which each part has equally many."""
    size = ceil_div(width, parts * ceil_div(width, parts * area))
    unit = LONG_ROW if size > 4 * LONG_ROW else LANES
    chunk = round_up(size, common if (common := lcm(unit, segment)) <= area // 2 else unit)
    return Tiling(rows, groups, 1, chunk, min(parts, ceil_div(width, chunk)))

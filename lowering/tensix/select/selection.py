"""What a Tensix selection kernel has to find, in the units of the machine: tiles."""

from __future__ import annotations

from dataclasses import dataclass

from ....dialects import ttkernel as tt
from ....dialects.ttkernel import DataFormat
from ....dialects.ttkernel.chips import TILE
from ...chunks import ceil_div
from ...planning import Problem


@dataclass(frozen=True)
class Selection:
    """The best `k` of each row. A sort is a selection of the whole row."""

    chip: tt.Chip
    rows: int
    width: int
    k: int
    element: DataFormat
    largest: bool
    stable: bool
    nnan: bool
    sorted: bool
    values: bool
    indices: bool
    """Which results are wanted."""
    reduces: bool
    """The result is one index a row, of rank 1, and NaN wins in both directions."""
    lengths: bool
    """Each row ends at a length of its own, which is known only at run time."""

    @staticmethod
    def of(problem: Problem) -> Selection:
        reduces = problem.op in ("argmax", "argmin")
        values, indices = (False, True) if reduces else problem.used
        return Selection(
            tt.chip_for(problem.part, problem.max_cores),
            problem.rows,
            problem.width,
            problem.k,
            DataFormat.FLOAT32 if problem.format.name == "f32" else DataFormat.FLOAT16_B,
            problem.largest,
            problem.stable and indices,
            problem.nnan,
            problem.sorted,
            values or not indices,
            indices,
            reduces,
            problem.lengths,
        )

    @property
    def tile_rows(self) -> int:
        return ceil_div(self.rows, TILE)

    @property
    def output_tiles(self) -> int:
        return ceil_div(self.k, TILE)

    def tiles(self, fold: int = 1) -> int:
        """The length of a row in tiles, once it is folded over `fold` lanes."""
        return ceil_div(self.width, TILE * fold)


def promising_splits(cores: int, bands: int, chunks: int) -> list[int]:
    """The numbers of cores worth giving to each of some bands of rows, of so many chunks each."""
    most = [cores // ceil_div(bands, rounds) for rounds in (1, 2, 3, 4)]
    fewer = [1 << n for n in range(most[0].bit_length())]
    shares = {ceil_div(chunks, split) for split in (1, *most, *fewer) if split}
    return sorted(ceil_div(chunks, each) for each in shares)

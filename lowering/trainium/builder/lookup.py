"""Reads elements at positions that are only known at run time.

`nc_n_gather` would do that in one instruction, but on a device its consumers can overtake it. An
indirect DMA fetches one run for each partition, so the positions should fill many partitions.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import f32

from ....dialects.nisa.chip import PARTITIONS
from ....dialects.nisa.tensors import Alu, ui32
from ...builder import Scalar
from .folding import folded_tiles
from .instructions import NkiBuilder
from .tiling import Matrix
from .views import View

EXACT = 1 << 24
"""Offsets are computed in f32, so a fetch reaches this many elements."""
_LOOKUPS = 1024
"""The most that a partition holds at once."""


def most_rows(table: Matrix) -> int:
    """How many of a table's rows one fetch reaches."""
    return EXACT // table.pitch if table.pitch else PARTITIONS * EXACT


def fetch_runs(
    nki: NkiBuilder, name: str, table: Matrix, first: Scalar, rows: int, offsets: View, run: int = 1
) -> View:
    """The `run` elements at each offset. Offsets count from row `first`, and stay within `rows`."""
    window = table.data.at(first * table.pitch, (1, (rows - 1) * table.pitch + table.width))
    found = nki.like(offsets, name, table.dtype, offsets.width * run)
    with nki.loop(0, offsets.width, name="lookup") as column:
        nki.fetch(found.columns(column * run, run), window, offsets.columns(column, 1))
    return found


def offsets_of(nki: NkiBuilder, positions: View, row: View, pitch: int, scale: int = 1) -> View:
    """The offsets of `positions · scale`, where the column `row` has each partition's row."""
    starts = nki.map("row_start", row, (Alu.MULTIPLY, pitch))
    return nki.map("offsets", positions, (Alu.MULTIPLY, scale), (Alu.ADD, starts), dtype=ui32)


def build_lookup(
    nki: NkiBuilder, positions: Matrix, tables: Sequence[Matrix], result: Matrix
) -> None:
    """Looks the positions of each row up in the first table, what it finds in the next, and so on."""
    reach = min(map(most_rows, tables))
    for folding, first, start, span in folded_tiles(
        nki, positions.rows, positions.width, _LOOKUPS, reach
    ):
        found = folding.load("positions", positions, first, start, span)
        for table in tables:
            offsets = offsets_of(nki, found, folding.row(), table.pitch)
            found = fetch_runs(nki, "found", table, first, folding.rows, offsets)
        folding.store(result, first, start, span, found)


def one_hot(nki: NkiBuilder, dst: View, table: View, positions: View) -> None:
    """Looks finite numbers up within each partition. Each lookup is a pass over the table."""
    width, count = table.width, positions.width
    column, wanted = nki.like(table, "column", f32), nki.copy("wanted", positions, f32)
    nki.iota(column, [(1, width)])
    hits = nki.like(table, "hits", f32, count * width)
    with nki.loop(0, count, name="lookup") as n:
        is_wanted = (Alu.EQUAL, wanted.columns(n, 1))
        hit = hits.columns(n * width, width)
        nki.scalar_tensor_tensor(hit, column, is_wanted, Alu.MULTIPLY, table)
    nki.tensor_reduce(dst, Alu.ADD, hits.levels((width, count), (1, width)))

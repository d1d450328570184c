"""Reads elements at positions that are only known at run time.

`nc_n_gather` would do that in one instruction, but on a device its consumers can overtake it. An
indirect DMA fetches one run for each partition, so the positions should fill many partitions.
A short table that lies in SBUF is searched by the Vector engine instead.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import f32, i32

from ....dialects.nisa.chip import LANES, PARTITIONS
from ....dialects.nisa.tensors import Alu, ui16, ui32
from ...builder import Scalar
from ...chunks import round_up
from .folding import folded_tiles
from .instructions import NkiBuilder
from .tiling import Matrix, Tile
from .views import View

EXACT = 1 << 24
"""Offsets are computed in f32, so a fetch reaches this many elements."""
_LOOKUPS = 1024
"""The most that a partition holds at once."""
_MARK = 2.0**23
"""It is above any column plus 16 bits, and f32 holds its own sum with 16 bits exactly."""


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
    """Looks each row's positions up in the first table, what it finds in the next, and so on."""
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


def pick(nki: NkiBuilder, table: Tile, positions: Tile) -> Tile:
    """Looks any elements up within each partition, eight in each pass over a table of 8 or more.

    The wanted columns get a mark, and `max8` collects the marked elements' bits. They come in the
    order of those bits, so each is then matched with the lookups that wanted its column.
    """
    batch, width, slots = table.batch, table.width, round_up(positions.width, LANES)
    wanted = positions.spread()
    if slots > positions.width:
        wanted = nki.zeros(wanted, batch * slots)
        nki.tensor_copy(wanted.runs(slots, batch, positions.width), positions.spread())
    column = nki.like(wanted, "column", f32, width)
    nki.iota(column, [(1, width)])
    halves = split_bits(nki, table.spread())
    found = [(nki.like(wanted, "marked_bits"), nki.like(wanted, "where", ui32)) for _ in halves]

    with nki.loop(0, slots, LANES, name="taken") as taken:
        marks = Tile.of(nki.like(wanted, "marks", f32, batch * width), batch)
        with nki.loop(0, batch, name="member") as member:
            eight = wanted.columns(member * slots + taken, LANES)
            nki.match_replace8(column, eight, _MARK, None, marks.member(member))
        for half, tiles in zip(halves, found, strict=True):
            keys = Tile.of(nki.combine("marked", marks.view, Alu.ADD, half), batch)
            with nki.loop(0, batch, name="member") as member:
                best, where = (tile.columns(member * slots + taken, LANES) for tile in tiles)
                nki.max8(best, keys.member(member))
                nki.find_index8(where, keys.member(member), best)

    tags = nki.map("tags", wanted, (Alu.MULTIPLY, 1 << 16), dtype=ui32)
    ordered = [_match(nki, tags, best, where) for best, where in found]
    return Tile.of(join_bits(nki, ordered).view(table.view.dtype), batch).slice(0, positions.width)


def _match(nki: NkiBuilder, tags: View, marked: View, columns: View) -> View:
    """With its column above its 16 bits, the one of eight that a tag cancels is the least."""
    words = nki.map("words", columns, (Alu.LEFT_SHIFT, 16))
    bits = nki.map("bits", marked, (Alu.SUBTRACT, _MARK), dtype=ui32)
    nki.tensor_tensor(words, words, Alu.BITWISE_OR, bits)
    each_eight = words.levels((LANES, words.width // LANES), (0, LANES), (1, LANES))
    pairs = nki.combine(
        "pairs", each_eight, Alu.BITWISE_XOR, tags.levels((1, tags.width), (0, LANES))
    )
    result = nki.like(tags, "picked", ui16)
    nki.tensor_reduce(result, Alu.MINIMUM, pairs.levels((LANES, tags.width), (1, LANES)))
    return result


def split_bits(nki: NkiBuilder, x: View) -> list[View]:
    """The bits of any element, NaN included, as numbers below 2^16. The high half comes first."""
    if x.type.itemsize == 2:
        return [x.view(ui16)]
    steps = (Alu.RIGHT_SHIFT, 16), (Alu.BITWISE_AND, 0xFFFF)
    return [nki.map("half", x.view(i32), step) for step in steps]


def join_bits(nki: NkiBuilder, halves: list[View]) -> View:
    if len(halves) == 1:
        return halves[0] if halves[0].dtype == ui16 else nki.copy("best", halves[0], ui16)
    high, low = (nki.copy("best", half, i32) for half in halves)
    nki.tensor_scalar(high, high, (Alu.LEFT_SHIFT, 16))
    nki.tensor_tensor(high, high, Alu.BITWISE_OR, low)
    return high

"""Reads elements at positions that are only known at run time.

`nc_n_gather` would do that in one instruction, but on a device its consumers can overtake it. An
indirect DMA fetches one run for each partition, so the positions should fill many partitions.
A short table that lies in SBUF is searched by the Vector engine instead.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import f32

from ....dialects.nisa.chip import LANES, PARTITIONS
from ....dialects.nisa.tensors import Alu, Function, ui16, ui32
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
MOST_PICKED = 2048
"""`pick` holds several tiles of its table's width, which must fit SBUF."""
_CODE_STEP = 1 / (2 * MOST_PICKED)
"""Column c has the code 1 + c times this. Codes differ, but each is 1 once it is cast to a byte."""
_MARK = 0x70
"""The top byte of a wanted element's key, where the others have 1. Both make normal numbers."""
_BYTE = 256


def most_rows(table: Matrix) -> int:
    """How many of a table's rows one fetch reaches."""
    return EXACT // table.pitch if table.pitch else PARTITIONS * EXACT


def fetch_runs(
    nki: NkiBuilder, name: str, table: Matrix, first: Scalar, rows: int, offsets: View, run: int = 1
) -> View:
    """The `run` elements at each offset. Offsets count from row `first`, and stay within `rows`."""
    nki.comment("An indirect DMA fetches one run for each partition.")
    window = table.data.at(first * table.pitch, (1, (rows - 1) * table.pitch + table.width))
    found = nki.like(offsets, name, table.dtype, offsets.width * run)
    with nki.loop(0, offsets.width, name="lookup") as column:
        nki.fetch(found.columns(column * run, run), window, offsets.columns(column, 1))
    return found


def offsets_of(nki: NkiBuilder, positions: View, row: View, pitch: int, scale: int = 1) -> View:
    """The offsets of `positions · scale`, where the column `row` has each partition's row."""
    starts = nki.map("row_start", row, (Alu.MULTIPLY, pitch))
    return nki.map("offsets", positions, (Alu.MULTIPLY, scale), (Alu.ADD, starts), dtype=ui32)


def fetch_window(
    nki: NkiBuilder, name: str, table: Matrix, first: Scalar, starts: View, length: int
) -> View:
    """For the row in each partition, `length` elements from its start on, at clamped positions.

    A window that leaves the row is fetched from a copy of the row's two ends, each lengthened with
    its outermost element.
    """
    nki.comment("A window within its row is one run. The others come from the row's padded ends.")
    count, kept = starts.partitions, min(2 * length, table.width)
    skipped, row = table.width - kept, nki.ramp("row", count)
    ends = nki.sbuf("ends", count, kept + 2 * length, table.dtype)
    head = length if skipped else kept
    for column, source, width in ((0, 0, head), (head, head + skipped, kept - head)):
        if width:
            nki.dma(ends.columns(length + column, width), table.block(first, count, source, width))
    for column, outermost in ((0, length), (length + kept, length + kept - 1)):
        nki.tensor_copy(ends.columns(column, length), ends.columns(outermost, 1).repeated(length))
    with nki.alone():
        padded = Matrix.scratch(nki, "padded_ends", count, ends.width, table.dtype)
    nki.dma(padded.block(0, count), ends)

    def window(source: Matrix, first: Scalar, at: View) -> View:
        at = nki.map("start", at, (Alu.MAXIMUM, 0), (Alu.MINIMUM, source.width - length), dtype=f32)
        offsets = offsets_of(nki, at, row, source.pitch)
        return fetch_runs(nki, name, source, first, count, offsets, length)

    at = nki.map("start", starts, (Alu.GREATER_EQUAL, 0), (Alu.MULTIPLY, -skipped), dtype=f32)
    nki.scalar_tensor_tensor(at, starts, (Alu.ADD, length), Alu.ADD, at)
    found = window(padded, 0, at)
    if skipped:
        is_within = nki.map("is_within", starts, (Alu.GREATER_EQUAL, 0), dtype=ui16)
        fits = (Alu.LESS_EQUAL, table.width - length)
        nki.scalar_tensor_tensor(is_within, starts, fits, Alu.MULTIPLY, is_within)
        nki.copy_where(found, window(table, first, starts), is_within.repeated(length))
    return found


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

    An f32 key holds a byte that marks a wanted column, the column's low byte, and 16 bits of the
    element. `max8` collects the marked keys. They come in the order of their bits, so each is then
    matched with the lookups that wanted its column.
    """
    batch, width, slots = table.batch, table.width, round_up(positions.width, LANES)
    wanted = positions.spread()
    if slots > positions.width:
        wanted = nki.zeros(wanted, batch * slots)
        nki.tensor_copy(wanted.runs(slots, batch, positions.width), positions.spread())
    nki.comment("Mark the wanted columns, collect their bits with max8, and put those in order.")
    nki.iota(columns := nki.like(wanted, "columns", f32, width), [(1, width)])
    as_code = (Alu.MULTIPLY, _CODE_STEP), (Alu.ADD, 1)
    codes, wanted_codes = nki.map("codes", columns, *as_code), nki.map("wanted", wanted, *as_code)
    marking = (Alu.ADD, _MARK * _BYTE)
    tags = nki.map("tags", wanted, marking, (Alu.MULTIPLY, 1 << 16), dtype=ui32)

    def picked(bits: View) -> View:
        keys = Tile.of(nki.like(wanted, "keys", f32, batch * width), batch)
        marked = nki.like(wanted, "marked")
        where = nki.like(wanted, "where", ui32) if width > _BYTE else None
        nki.iota(keys.view.half(high=True), [(0, batch), (1, width)])
        nki.activation(keys.view.half(high=False), Function.COPY, bits)
        with (
            nki.loop(0, slots, LANES, name="taken") as taken,
            nki.loop(0, batch, name="member") as n,
        ):
            row, start = keys.member(n), n * slots + taken
            eight, best = (tile.columns(start, LANES) for tile in (wanted_codes, marked))
            nki.match_replace8(codes, eight, float(_MARK), None, row.byte(3))
            nki.max8(best, row)
            if where:  # A byte does not tell these columns apart.
                nki.find_index8(where.columns(start, LANES), row, best)
        if where:
            nki.tensor_scalar(marked.half(high=True), where, marking)
        return _match(nki, tags, marked)

    x = table.spread()
    if x.type.itemsize == 2:
        result = nki.like(wanted, "picked", ui16)
        nki.tensor_reduce(result, Alu.MINIMUM, picked(x.view(ui16)))
    else:
        result = nki.like(wanted, "picked", x.dtype)
        for high in (False, True):
            nki.tensor_reduce(result.half(high), Alu.MINIMUM, picked(x.half(high)))
    return Tile.of(result.view(x.dtype), batch).slice(0, positions.width)


def _match(nki: NkiBuilder, tags: View, marked: View) -> View:
    """Eight words for each lookup, of which the least is the 16 bits that it wanted.

    A key has the mark and its column above the element's bits, and a lookup's tag cancels those.
    """
    each_eight = marked.view(ui32).levels((LANES, tags.width // LANES), (0, LANES), (1, LANES))
    spread = tags.levels((1, tags.width), (0, LANES))
    words = nki.combine("words", each_eight, Alu.BITWISE_XOR, spread)
    return words.levels((LANES, tags.width), (1, LANES))

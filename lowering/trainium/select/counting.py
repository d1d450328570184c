"""The `count` level: an element's rank is the number of elements that beat it.

That is quadratic, but no step waits for another, so it is the quickest way to order a few short
rows. Every fold of a row holds the whole row and ranks its own part. A matmul then moves each
element to the column of its rank: one term of each sum is a whole number, and the others are 0.
"""

from xdsl.dialects.builtin import bf16, f32, i32

from ....dialects.nisa.tensors import Alu, ui16
from ...builder import Scalar
from ..builder.folding import Folding, best_folds
from ..builder.instructions import NkiBuilder
from ..builder.tiling import Matrix, Tile, tiles
from ..builder.views import View
from ..keys import Records, encode, legend, packs
from .levels import Finish
from .order import Task


def build_count(
    nki: NkiBuilder, task: Task, source: Matrix, table: Matrix | None, finish: Finish
) -> None:
    """With a table, `finish` gets its entries in place of positions."""
    width, by_table = task.width, table if task.shuffled else None
    packed = task.packs if by_table else packs(task.dtype, width)
    for first, rows in tiles(nki, task.rows, "row"):
        nki.comment("Each partition holds a whole row, and ranks a part of it, its own.")
        folding = Folding(nki, rows, best_folds(rows, width))
        row, own = (
            folding.replicate("row", source, first),
            folding.load("own", source, first, 0, width),
        )
        own_places = None if by_table else folding.iota(0, width)
        indices = folding.load("own_indices", table, first, 0, width) if table else own_places
        assert indices
        if by_table:
            places = folding.replicate("indices", by_table, first)
        else:
            nki.iota(places := nki.like(row, "column", f32), [(1, width)])
        nki.comment(legend(task.order, packed))
        ranks = _ranks(
            nki,
            encode(nki, row, places, task.order, packed),
            encode(nki, own, own_places or indices, task.order, packed),
        )
        folding.mask(ranks, width, -1)

        nki.comment("Move each element to the column of its rank, by a one-hot matmul.")
        words = _halves(nki, own) if task.needs_values else []
        *moved, best_indices = _to_ranks(nki, folding, ranks, task.k, [*words, indices])
        best_indices = nki.copy("indices", best_indices, i32)
        values = _joined(nki, moved).view(task.dtype) if moved else best_indices
        finish(first, Tile.of(values), Tile.of(best_indices))


def _ranks(nki: NkiBuilder, row: Records, own: Records) -> View:
    ranks, ties = nki.like(own[0], "ranks"), nki.like(own[0], "earlier_ties")
    nki.comment("An element's rank is the number of keys in its row that beat its own.")
    with nki.loop(0, ranks.width, name="element") as column:
        key, index = own[0].columns(column, 1), own[-1].columns(column, 1)
        beats = nki.like(row[0], "beats", bf16)
        nki.count(ranks.columns(column, 1), beats, row[0], (Alu.GREATER, key))
        if len(row) > 1:
            wins = nki.map("wins_tie", row[1], (Alu.LESS, index), dtype=bf16)
            nki.scalar_tensor_tensor(wins, row[0], (Alu.EQUAL, key), Alu.MULTIPLY, wins)
            nki.tensor_reduce(ties.columns(column, 1), Alu.ADD, wins)
    if len(row) > 1:
        nki.tensor_tensor(ranks, ranks, Alu.ADD, ties)
    return ranks


def _to_ranks(
    nki: NkiBuilder, folding: Folding, ranks: View, k: int, fields: list[View]
) -> list[View]:
    """For each field, a tile of PSUM with one row in each partition, and its best k in order."""
    slots, rows = nki.like(ranks, "slot", width=k), nki.like(ranks, "row_of", width=folding.rows)
    nki.iota(slots, [(1, k)])
    nki.iota(rows, [(1, folding.rows)])
    in_row = nki.map("in_row", rows, (Alu.EQUAL, folding.row()))
    fields = [nki.copy("field", field, f32) for field in fields]
    results = [nki.psum("ranked", folding.rows, k) for _ in fields]

    def add(column: Scalar, accumulate: bool) -> None:
        at_rank = (Alu.EQUAL, ranks.columns(column, 1))
        for result, field in zip(results, fields, strict=True):
            placed = nki.map("placed", slots, at_rank, (Alu.MULTIPLY, field.columns(column, 1)))
            nki.matmul(result, in_row, placed, accumulate)

    add(0, accumulate=False)
    with nki.loop(1, ranks.width, name="element") as column:
        add(column, accumulate=True)
    return results


def _halves(nki: NkiBuilder, x: View) -> list[View]:
    """The bits of any element, NaN included, as numbers below 2^16. The high half comes first."""
    if x.type.itemsize == 2:
        return [x.view(ui16)]
    steps = (Alu.RIGHT_SHIFT, 16), (Alu.BITWISE_AND, 0xFFFF)
    return [nki.map("half", x.view(i32), step) for step in steps]


def _joined(nki: NkiBuilder, halves: list[View]) -> View:
    if len(halves) == 1:
        return nki.copy("best", halves[0], ui16)
    high, low = (nki.copy("best", half, i32) for half in halves)
    nki.tensor_scalar(high, high, (Alu.LEFT_SHIFT, 16))
    nki.tensor_tensor(high, high, Alu.BITWISE_OR, low)
    return high

"""A counting sort of small integer keys: their stable order, its inverse, and each key's count.

Each partition takes a run of the keys. A key's place in the order is the sum of three counts: the
smaller keys anywhere, the equal keys in earlier runs, and the equal keys before it in its own run.
The Tensor engine finds the first two, and sorting each run gives the third. The places are the
inverse of the order, so a one-hot matmul then moves each index to its place.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f16, f32, i32

from ...dialects.nisa.chip import LANES, PARTITIONS, PSUM_BANK
from ...dialects.nisa.tensors import Alu, ui16, ui32
from ..builder import Scalar
from ..chunks import ceil_div, round_up
from .builder.folding import quotient
from .builder.instructions import NkiBuilder
from .builder.lookup import MOST_PICKED, pick
from .builder.tiling import Tile
from .builder.views import View
from .select.scan import scan

_PLACES = 1 << 16
"""A place is looked up as 16 bits, and shares an f32 with the 8 bits of a column."""
_LONGEST_RUN = 256
MOST_KEYS_OF_A_CORE = PARTITIONS * _LONGEST_RUN
MOST_BINS = MOST_PICKED - 1

_EXPONENT_BIAS, _SKIPPED_BIT = 0x2000, 0x4000
"""An index travels as the bits of a bf16. These keep its size between 2^-63 and 2^65."""


class Buffers(NamedTuple):
    """Flat tensors of i32 in HBM. A key outside the bins of `counts` is placed after the others."""

    keys: View
    order: View
    inverse: View
    counts: View


def build_counting_sort(nki: NkiBuilder, buffers: Buffers) -> None:
    count, bins = buffers.keys.type.size, buffers.counts.type.size
    run = round_up(ceil_div(count, PARTITIONS * nki.team), LANES)
    nki.phase("count the keys")
    keys = _load(nki, buffers.keys, run, bins)
    own, earlier, total = _histograms(nki, keys, max(bins + 1, LANES))
    nki.comment("Sort each run.")
    negated, columns = scan(nki, Tile.of(nki.map("negated", keys, (Alu.MULTIPLY, -1))), run, True)
    if nki.team > 1:
        _add_other_core(nki, earlier, total)
    counts = nki.copy("counts", total.columns(0, bins).rows(0, 1), i32)
    with nki.on_one_core():
        nki.dma(buffers.counts, counts)

    nki.phase("find each key's place")
    nki.comment("A key's place is its column in the sorted run, plus its bin's entry of a table.")
    elsewhere, sums = nki.combine("elsewhere", total, Alu.SUBTRACT, own), nki.like(own, "sums")
    nki.running_sum(sums, elsewhere, 0)
    nki.tensor_tensor(earlier, earlier, Alu.SUBTRACT, elsewhere)
    table = nki.combine("table", sums, Alu.ADD, earlier, ui16)
    starts = pick(nki, Tile.of(table), Tile.of(nki.map("sorted", negated, (Alu.MULTIPLY, -1))))
    nki.iota(column := nki.like(keys, "column"), [(1, run)])
    places = _unsorted(
        nki, nki.combine("places", column, Alu.ADD, starts.spread()), columns, column
    )
    for place, part in _own_runs(nki, buffers.inverse, nki.copy("inverse", places, i32)):
        nki.dma(place, part)

    nki.phase("move each index to its place")
    _store_order(nki, buffers.order, _scatter(nki, places))


def _runs(flat: View, start: int, tile: View) -> Iterator[tuple[View, View]]:
    """The parts of a tensor from `start` on and of a tile that match, as far as both reach."""
    whole, rest = divmod(min(flat.type.size - start, tile.type.size), tile.width)
    if whole > 0:
        yield flat.at(start, (tile.width, whole), (1, tile.width)), tile.rows(0, whole)
    if whole >= 0 and rest:
        last = tile.columns(0, rest).rows(whole, 1)
        yield flat.at(start + whole * tile.width, (rest, 1), (1, rest)), last


def _own_runs(nki: NkiBuilder, flat: View, tile: View) -> Iterator[tuple[View, View]]:
    """Builds the caller's body for those of each core."""
    for core in range(nki.team):
        with nki.on_core(core):
            yield from _runs(flat, core * tile.type.size, tile)


def _load(nki: NkiBuilder, stored: View, run: int, bins: int) -> View:
    nki.comment(f"Each partition takes {run} keys. Padding and stray keys go to bin {bins}.")
    given = nki.sbuf("given", PARTITIONS, run, i32)
    if stored.type.size < nki.team * given.type.size:
        nki.memset(given, bins)
    for place, part in _own_runs(nki, stored, given):
        nki.dma(part, place)
    keys = nki.map("keys", given, (Alu.LESS, 0), (Alu.MULTIPLY, bins), dtype=f32)
    nki.scalar_tensor_tensor(keys, given, (Alu.MINIMUM, bins), Alu.MAXIMUM, keys)
    return keys


def _numbers(nki: NkiBuilder, name: str, count: int, start: int = 0) -> View:
    """A row that counts up. In f16, comparisons with it are exact and four times as quick."""
    nki.iota(row := nki.sbuf(name, PARTITIONS, count, f16), [(1, count)], start)
    return row


def _sum_of_products(
    nki: NkiBuilder, dst: View, terms: int
) -> Iterator[tuple[Scalar, Callable[[View, View], None]]]:
    """Builds the caller's body for each of an even number of terms, which it adds by a matmul.

    They go to two banks of PSUM in turn, so that a matmul does not wait for the one before.
    """
    banks = [nki.psum(name, PARTITIONS, dst.width) for name in ("even_terms", "odd_terms")]
    for n, bank in enumerate(banks):
        yield n, partial(nki.matmul, bank)
    with nki.loop(2, terms, 2, name="term") as term:
        for n, bank in enumerate(banks):
            yield term + n, partial(nki.matmul, bank, accumulate=True)
    nki.tensor_copy(dst, banks[0])
    nki.tensor_tensor(dst, dst, Alu.ADD, banks[1])


def _histograms(nki: NkiBuilder, keys: View, bins: int) -> list[View]:
    """The keys of each bin in a partition's own run, in the earlier runs, and in all of them."""
    runs, partition = _numbers(nki, "run", PARTITIONS), nki.ramp("partition", PARTITIONS)
    same = nki.map("same_run", runs, (Alu.EQUAL, partition), dtype=bf16)
    later = nki.map("later_run", runs, (Alu.GREATER, partition), dtype=f32)
    nki.memset(every := nki.like(later, "every_run"), 1)
    results = [nki.like(keys, name, width=bins) for name in ("own", "earlier", "total")]
    for start in range(0, bins, PSUM_BANK):
        width = min(PSUM_BANK, bins - start)
        own, earlier, total = (tile.columns(start, width) for tile in results)
        numbers = _numbers(nki, "bin", width, start)
        nki.comment("Add up a one-hot row for each key, and then add up the runs.")
        for n, add_product in _sum_of_products(nki, own, keys.width):
            add_product(
                same, nki.map("in_bin", numbers, (Alu.EQUAL, keys.columns(n, 1)), dtype=bf16)
            )
        nki.tensor_copy(total, nki.multiply("sums", every, own))
        nki.tensor_copy(earlier, nki.multiply("sums", later, own))
    return results


def _add_other_core(nki: NkiBuilder, earlier: View, total: View) -> None:
    nki.comment("The cores swap their totals. The first core's runs are the earlier ones.")
    bins = total.width
    totals = nki.hbm("totals", nki.team, bins, f32)
    nki.dma(totals.rows(nki.core, 1), total.rows(0, 1))
    nki.publish(totals)
    other = nki.load("other_total", totals.at((1 - nki.core) * bins, (0, PARTITIONS), (1, bins)))
    nki.tensor_tensor(total, total, Alu.ADD, other)
    with nki.on_core(1):
        nki.tensor_tensor(earlier, earlier, Alu.ADD, other)


def _unsorted(nki: NkiBuilder, places: View, origins: View, column: View) -> View:
    nki.comment("Take the places back to their keys' columns, by sorting them under those.")
    words, result = nki.like(places, "words"), nki.like(places, "places")
    nki.scalar_tensor_tensor(words, origins, (Alu.MULTIPLY, -_PLACES), Alu.ADD, places)
    words = scan(nki, Tile.of(words), places.width, stable=False).values
    nki.scalar_tensor_tensor(result, column, (Alu.MULTIPLY, _PLACES), Alu.ADD, words)
    return result


def _scatter(nki: NkiBuilder, places: View) -> View:
    """A tile of all places, with the coded index of each of this core's keys, and elsewhere 0."""
    run, width = places.width, nki.team * places.width
    nki.comment(
        "Code each index as a bf16, which a product with 1 and a sum with 0 leave as it is."
    )
    nki.iota(index := nki.like(places, "index"), [(1, run)], _EXPONENT_BIAS, per_partition=run)
    is_late = (Alu.GREATER_EQUAL, _EXPONENT_BIAS + _SKIPPED_BIT)
    skip = nki.map("skip", index, is_late, (Alu.MULTIPLY, _SKIPPED_BIT))
    codes = nki.combine("codes", index, Alu.ADD, skip, ui32)
    nki.tensor_scalar(codes, codes, (Alu.LEFT_SHIFT, 16))

    nki.comment("A place is a partition and a column. The product of their one-hot rows marks it.")
    high, low = quotient(nki, "to_partition", places, width), nki.like(places, "to_column")
    nki.scalar_tensor_tensor(low, high, (Alu.MULTIPLY, -width), Alu.ADD, places)
    partitions, columns = _numbers(nki, "partition", PARTITIONS), _numbers(nki, "column", width)
    moved = nki.like(places, "moved", width=width)
    for n, add_product in _sum_of_products(nki, moved, run):
        in_partition = nki.map(
            "in_partition", partitions, (Alu.EQUAL, high.columns(n, 1)), dtype=bf16
        )
        steps = (Alu.EQUAL, low.columns(n, 1)), (Alu.MULTIPLY, codes.view(f32).columns(n, 1))
        add_product(in_partition, nki.map("in_column", columns, *steps, dtype=bf16))
    return moved


def _store_order(nki: NkiBuilder, stored: View, codes: View) -> None:
    """The first core takes in what the second has placed, and turns the codes into indices."""
    theirs = nki.hbm("second_core", PARTITIONS, codes.width, f32) if nki.team > 1 else None
    if theirs:
        with nki.on_core(1):
            nki.dma(theirs, codes)
        nki.publish(theirs)
    with nki.on_one_core():
        second = theirs and nki.load("second_core", theirs)
        bits = (nki.combine("codes", codes, Alu.ADD, second) if second else codes).half(high=True)
        is_late = (Alu.GREATER_EQUAL, 2 * _SKIPPED_BIT)
        skip = nki.map("skip", bits, is_late, (Alu.MULTIPLY, _SKIPPED_BIT), dtype=f32)
        order = nki.like(codes, "order", i32)
        nki.scalar_tensor_tensor(order, bits, (Alu.SUBTRACT, _EXPONENT_BIAS), Alu.SUBTRACT, skip)
        if second:
            first_index = (Alu.MULTIPLY, codes.type.size // nki.team)
            is_second = nki.map("is_second", second, (Alu.NOT_EQUAL, 0))
            nki.scalar_tensor_tensor(order, is_second, first_index, Alu.ADD, order)
        for place, part in _runs(stored, 0, order):
            nki.dma(place, part)

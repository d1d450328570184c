"""Matrices in HBM, and the loops that deal their rows out to cores and partitions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute

from ....dialects.nisa.chip import PARTITIONS
from ....dialects.nisa.tensors import Alu, ui32
from ...builder import Scalar, named
from ...chunks import ceil_div, next_power_of_two, round_up
from .kernel import NkiBuilder, View


@dataclass(frozen=True)
class Matrix:
    """`rows` rows of `width` elements, one after the other from the start of a view in HBM."""

    data: View
    rows: int
    width: int

    @staticmethod
    def of(data: View, rows: int) -> "Matrix":
        return Matrix(data, rows, data.partitions * data.width // rows)

    @staticmethod
    def scratch(nki: NkiBuilder, name: str, rows: int, width: int, dtype: Attribute) -> "Matrix":
        return Matrix(nki.hbm(name, rows, width, dtype), rows, width)

    def part(self, first: Scalar, rows: int) -> "Matrix":
        return Matrix(self.block(first, rows), rows, self.width)

    def block(self, first: Scalar, rows: int, column: Scalar = 0, width: int | None = None) -> View:
        levels = ((self.width, rows), (1, width or self.width))
        return self.data.at(first * self.width + column, *levels)


@dataclass(frozen=True)
class Chunks:
    """The first `count` runs of `width` elements of each row, numbered through all the rows.

    `count` is a power of two, so that a tile holds whole rows or lies within one.
    """

    matrix: Matrix
    count: int
    width: int

    @property
    def total(self) -> int:
        return self.matrix.rows * self.count

    def tile(self, first: Scalar, size: int, *levels: tuple[int, int], skip: Scalar = 0) -> View:
        """`size` chunks: each whole, or as `levels` address it from its element `skip`."""
        data, row, inner = self.matrix.data, self.matrix.width, levels or ((1, self.width),)
        if row == self.count * self.width:
            return data.at(first * self.width + skip, (self.width, size), *inner)
        start = first // self.count * row + skip
        if size <= self.count:
            return data.at(start + first % self.count * self.width, (self.width, size), *inner)
        return data.at(start, (row, size // self.count), (self.width, self.count), *inner)

    def starts(self, nki: NkiBuilder, first: Scalar, size: int, spread: int = 1) -> View:
        """A column with the start in its row of each partition's chunk.

        A chunk has `spread` partitions. `first` and `size` count partitions, through all tiles.
        """
        number = nki.sbuf("chunk", size, 1, ui32)
        nki.iota(number, [(0, 1)], first, per_partition=1)
        shift = spread.bit_length() - 1
        nki.tensor_scalar(
            number, number, (Alu.RIGHT_SHIFT, shift), (Alu.BITWISE_AND, self.count - 1)
        )
        starts = nki.like(number, "chunk_start", f32)
        nki.tensor_scalar(starts, number, (Alu.MULTIPLY, self.width))
        return starts


class Candidates(NamedTuple):
    """Values, and their indices in the input; without `indices`, the values are the input."""

    values: Matrix
    indices: Matrix | None = None


class Results(NamedTuple):
    values: Matrix
    indices: Matrix


def tile_size(total: int, cores: int, capacity: int = PARTITIONS, align: int = 1) -> int:
    """The even size of the fewest tiles that busy all cores: a multiple or a divisor of `align`.

    `capacity` and `align` are powers of two.
    """
    size = ceil_div(total, ceil_div(total, capacity * cores) * cores)
    return round_up(size, align) if size >= align else next_power_of_two(size)


def runs(nki: NkiBuilder, total: int, size: int, name: str) -> Iterator[tuple[Scalar, int]]:
    """Builds the caller's body for the runs of `size` in `total`: once in a loop, once for a rest.

    It yields the start and the length of a run. Every core takes every run.
    """
    whole = total - total % size
    if whole:
        with nki.loop(0, whole, size, name=name) as first:
            yield first, size
    if whole < total:
        yield whole, total - whole


def dealt_runs(nki: NkiBuilder, total: int, size: int, name: str) -> Iterator[tuple[Scalar, int]]:
    """`runs`, dealt out in turn to the cores that work together."""
    if nki.team == 1:
        yield from runs(nki, total, size, name)
        return
    whole = total - total % size
    if whole == nki.team * size:
        yield named("first", nki.core * size), size
    elif whole:
        with nki.loop(nki.core * size, whole, nki.team * size, name=name) as first:
            yield first, size
    if whole < total:
        with nki.on_core(whole // size % nki.team):
            yield whole, total - whole


def tiles(
    nki: NkiBuilder, total: int, name: str, capacity: int = PARTITIONS, align: int = 1
) -> Iterator[tuple[Scalar, int]]:
    return dealt_runs(nki, total, tile_size(total, nki.team, capacity, align), name)


def shares(nki: NkiBuilder, rows: int) -> Iterator[tuple[Scalar, int]]:
    """Builds the caller's body for each core's own ⌈rows / cores⌉ rows, with no team."""
    size = ceil_div(rows, nki.cores)
    with nki.alone():
        if size * nki.cores == rows:
            yield named("first", nki.core * size), size
            return
        for core, first in enumerate(range(0, rows, size)):
            with nki.on_core(core):
                yield first, min(size, rows - first)

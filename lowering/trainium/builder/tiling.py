"""Matrices in HBM, and the loops that deal their rows out to cores and partitions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute

from ....dialects.nisa.chip import PARTITIONS
from ....dialects.nisa.tensors import DTYPES, Alu, ui32
from ...builder import Scalar, named
from ...chunks import ceil_div, next_power_of_two, round_up
from .instructions import NkiBuilder
from .views import View


@dataclass(frozen=True)
class Matrix:
    """`rows` rows of `width` elements in HBM, `pitch` apart. With a pitch of 0 they are one row."""

    data: View
    rows: int
    width: int
    pitch: int
    dtype: Attribute
    """The type of the elements in SBUF. Scratch may hold them in a wider one."""

    @staticmethod
    def of(data: View, rows: int) -> "Matrix":
        width = data.partitions * data.width // rows
        return Matrix(data, rows, width, width, data.dtype)

    @staticmethod
    def scratch(
        nki: NkiBuilder, name: str, rows: int, width: int, dtype: Attribute, full: bool = False
    ) -> "Matrix":
        """`full` promises that every store to it spans all partitions.

        Other stores of 16-bit elements to private HBM have come back as zeros, so they are widened.
        """
        widened = DTYPES[dtype][1] < 4 and nki.team == 1 and not full
        return Matrix(
            nki.hbm(name, rows, width, f32 if widened else dtype), rows, width, width, dtype
        )

    def placeholder(self) -> "Matrix":
        """A matrix like this one that no run-time value addresses, for an estimate."""
        return replace(self, data=View.of(self.data.buffer))

    def part(self, first: Scalar, rows: int) -> "Matrix":
        return replace(self, data=self.block(first, rows), rows=rows)

    def slice(self, start: int, width: int) -> "Matrix":
        return replace(self, data=self.block(0, self.rows, start, width), width=width)

    def reshaped(self, width: int) -> "Matrix":
        """The same elements in rows of another width. Rows must follow each other with no gap."""
        assert self.pitch == self.width
        return replace(self, rows=self.rows * self.width // width, width=width, pitch=width)

    def block(self, first: Scalar, rows: int, column: Scalar = 0, width: int | None = None) -> View:
        levels = ((self.pitch, rows), (1, width or self.width))
        return self.data.at(first * self.pitch + column, *levels)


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
        data, row, inner = self.matrix.data, self.matrix.pitch, levels or ((1, self.width),)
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


class Tile(NamedTuple):
    """Rows in SBUF. Each partition holds `batch` of them, `stride` apart; 0 if they are one row."""

    view: View
    width: int
    batch: int = 1
    stride: int = 0
    step: int = 1
    """How far apart the elements of a row are."""

    @staticmethod
    def of(view: View, batch: int = 1) -> "Tile":
        return Tile(view, view.width // batch, batch, view.width // batch)

    def spread(self, width: int | None = None) -> View:
        """The rows side by side, with each element repeated until a row has `width`."""
        repeats = (width or self.width) // self.width
        if self.batch == 1 or self.stride == self.width * self.step:
            levels = [(self.step, self.batch * self.width), (0, repeats)]
        else:
            levels = [(self.stride, self.batch), (self.step, self.width), (0, repeats)]
        return self.view.levels(*([x for x in levels if x[1] > 1] or [(1, 1)]))

    def distinct(self) -> View:
        """The rows side by side, or just one if they are all the same."""
        return self.spread() if self.stride else self.member(0)

    def member(self, number: Scalar) -> View:
        return self.view.levels((self.step, self.width), skip=number * self.stride)

    def row(self, number: Scalar) -> "Tile":
        return self._replace(view=self.member(number), batch=1)

    def slice(self, start: int, width: int) -> "Tile":
        return self._replace(view=self.view.columns(start * self.step, width), width=width)

    def retyped(self, dtype: Attribute) -> "Tile":
        return self._replace(view=self.view.view(dtype))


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


def batched_tiles(
    nki: NkiBuilder, total: int, batch: int, name: str, capacity: int = PARTITIONS, align: int = 1
) -> Iterator[tuple[Scalar, int, int]]:
    """`tiles` with `batch` rows to a partition. It yields the first row, partitions and batch."""
    batches, rest = divmod(total, batch)
    for first, size in tiles(nki, batches, name, capacity, align) if batches else ():
        yield first * batch, size, batch
    if rest:
        with nki.on_one_core():
            yield batches * batch, rest, 1


def shares(nki: NkiBuilder, rows: int) -> Iterator[tuple[Scalar, int]]:
    """Builds the caller's body for each core's own part of the team's rows, with no team."""
    team, size = nki.team, ceil_div(rows, nki.team)
    with nki.alone():
        if size * team == rows:
            yield named("first", nki.core * size) if team > 1 else 0, size
            return
        for core, first in enumerate(range(0, rows, size)):
            with nki.on_core(core):
                yield first, min(size, rows - first)

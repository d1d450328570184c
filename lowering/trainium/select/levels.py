"""A selection is a list of levels, each of which narrows the rows or finishes the job.

Most levels can cut each row into equal chunks, and keep the best of each. What is left over at the
end of the row goes on to the next level as it is, so no level sees padding. A narrowing level
leaves a table with each candidate's position, and the last level's results are looked up in those.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import auto
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f32, i32
from xdsl.utils.str_enum import StrEnum

from ....dialects.nisa.chip import (
    GROUP,
    LANES,
    MAX_SCAN,
    MAX_SORTED_K,
    MAX_TOPK_K,
    MAX_TOPK_N,
    MIN_TOPK_N,
    PARTITIONS,
    PSUM_BANK,
)
from ...builder import Scalar
from ...chunks import next_power_of_two, round_up
from ...planning import Unsupported
from ..builder.instructions import NkiBuilder
from ..builder.tiling import Chunks, Matrix, Tile, tiles
from ..keys import packs
from .order import Order, Task
from .ties import MAX_CODED

_MOST_ONE_HOT = 1024
"""Up to this many passes over an element, a one-hot lookup beats the trips of an indirect DMA."""
_MOST_COUNTED = 2048


class Method(StrEnum):
    SNAKE = auto()
    SCAN = auto()
    REDUCE = auto()
    THRESHOLD = auto()
    SIEVE = auto()
    COUNT = auto()
    BITONIC = auto()
    MERGE = auto()
    ALL = auto()
    """Keeps a row of k elements as it is, where no order is asked for."""

    @property
    def phase(self) -> str:
        return {
            Method.SNAKE: "select with nisa.topk",
            Method.SCAN: "scan with max8",
            Method.REDUCE: "reduce to the extremes",
            Method.THRESHOLD: "find the threshold",
            Method.SIEVE: "reduce each block to its extreme",
            Method.COUNT: "rank by counting",
            Method.BITONIC: "sort by a bitonic network",
            Method.MERGE: "scan the chunks and merge them",
            Method.ALL: "keep the whole row",
        }[self]


class Candidates(NamedTuple):
    """Rows of values. The last table has each one's position in the rows before, and so on."""

    values: Matrix
    tables: tuple[Matrix, ...] = ()


class Results(NamedTuple):
    values: Matrix | None
    indices: Matrix


Load = Callable[[Scalar, int, int], Tile]
"""Gives the rows of a tile, from its first row, its partitions and its batch."""
Finish = Callable[[Scalar, Tile, Tile], None]
"""Takes a tile's first row, and its best values and their indices."""


@dataclass(frozen=True)
class Level:
    method: Method
    chunks: int = 1
    block: int = 1
    """`sieve`: the elements under one extreme. `bitonic`: the keys in one partition."""
    batch: int = 1
    """The rows that one DMA brings to each partition or, for `snake`, to each group."""
    scatter: int = 0
    """`snake`: 1 stores sorted results element by element, to save a round trip through HBM."""
    bits: int = 1
    """`threshold`: the bits that one pass over the row finds."""
    retry: int = 0
    """`snake`, `scan`, `reduce`: 1 guards against NaN only in a second attempt, if one is due."""
    plain: bool = False
    """`snake`: the vendor's way, with DMAs for each ragged row, and a lookup by matmul."""

    def __str__(self) -> str:
        """For example `snake(chunks=8)`."""
        changed = [x.name for x in fields(self)[1:] if getattr(self, x.name) != x.default]
        settings = ",".join(f"{name}={getattr(self, name)}" for name in changed)
        return f"{self.method}({settings})" if settings else str(self.method)

    @staticmethod
    def parse(text: str) -> "Level":
        setting = r"(chunks|block|batch|scatter|bits|retry)=(\d{1,8})"
        found = re.fullmatch(rf"({'|'.join(Method)})(\({setting}(,{setting})*\))?", text)
        if not found:
            raise Unsupported(f"needs levels such as 'snake(chunks=8)+count', not '{text}'")
        settings = {name: int(value) for name, value in re.findall(setting, text)}
        return replace(Level(Method(found[1])), **settings)

    def chunk_width(self, task: Task) -> int:
        if self.method == Method.MERGE:
            return (task.width - 1) // self.chunks
        width, rest = divmod(task.width, self.chunks)
        return width - width % GROUP if rest and self.method == Method.SNAKE else width

    def tail(self, task: Task) -> int:
        if self.method == Method.SIEVE:
            return task.width % self.block
        return task.width - self.chunks * self.chunk_width(task)

    def shuffles(self, task: Task) -> bool:
        """Whether it finds the right elements, but leaves their order to the next level."""
        return self.method == Method.THRESHOLD or (
            self.method == Method.SNAKE and task.order.stable
        )

    def is_last(self, task: Task) -> bool:
        if self.method == Method.SIEVE or (self.shuffles(task) and task.sorted):
            return False
        return self.chunks == 1 or self.method == Method.MERGE

    def is_ordered(self, task: Task) -> bool:
        """Whether results must come best first. Stable levels rely on the one before for that."""
        if self.shuffles(task):
            return False
        return task.sorted if self.chunks == 1 else task.order.stable

    def kept(self, task: Task) -> int:
        """How many of each chunk go on. Whole columns of a snake need no unpacking."""
        if self.method == Method.MERGE:
            return min(task.k, self.chunk_width(task))
        if self.method == Method.SIEVE:
            return task.k * self.block
        whole = round_up(task.k, GROUP)
        in_columns = self.method in (Method.SNAKE, Method.THRESHOLD) and not self.is_last(task)
        return whole if in_columns and whole <= self.chunk_width(task) else task.k

    def carries(self, task: Task) -> bool:
        """Whether it gives the last table's entries itself, in place of positions."""
        if self.method in (Method.SCAN, Method.REDUCE):
            return task.tables > 0 and task.k * self.chunk_width(task) <= _MOST_ONE_HOT
        return task.tables > 0 and self.method in (Method.COUNT, Method.BITONIC)

    def after(self, task: Task) -> Task:
        """What is left for the next level."""
        carries = self.carries(task)
        return replace(
            task,
            width=self.chunks * self.kept(task) + self.tail(task),
            tables=task.tables + (not carries),
            packs=task.packs if carries else packs(task.dtype, task.width),
            shuffled=task.order.stable and (task.shuffled or self.shuffles(task)),
        )

    def inner_tasks(self, task: Task) -> list[Task]:
        """The selections within a sieve: of the best blocks and, if stable, of their order."""
        if self.method != Method.SIEVE:
            return []
        rows, k, stable = task.rows, task.k, task.order.stable
        best = Task(rows, task.width // self.block, k, task.dtype, task.order, False, False)
        best = replace(best, has_horizon=task.has_horizon)
        ascending = Order(largest=False, stable=False, nnan=True, nan_first=False)
        return [best, Task(rows, k, k, f32, ascending, True)] if stable and k > 1 else [best]

    def can_retry(self, task: Task) -> bool:
        return self.method in (Method.SNAKE, Method.SCAN, Method.REDUCE) and task.can_retry

    def fits(self, task: Task) -> bool:
        """Whether the instructions' limits allow it. Whether SBUF does shows in its estimate."""
        if min(self.chunks, self.block, self.batch) < 1 or self.chunks.bit_count() > 1:
            return False
        width, kept, order = self.chunk_width(task), self.kept(task), task.order
        whole_rows = self.chunks == 1
        if width < max(kept, 1) or (self.batch > 1 and (not whole_rows or task.tables)):
            return False
        if not 0 <= self.retry <= self.can_retry(task):
            return False
        if task.shuffled and self.method not in (Method.COUNT, Method.BITONIC):
            return False
        match self.method:
            case Method.SNAKE:
                sorts = self.is_ordered(task) or order.stable or not order.nnan
                return (
                    task.dtype == bf16
                    and MIN_TOPK_N <= width <= (MAX_CODED if order.stable else MAX_TOPK_N)
                    and kept <= (MAX_SORTED_K if sorts else MAX_TOPK_K)
                    and (self.batch == 1 or (width >= GROUP and not order.stable))
                    and self.batch <= GROUP
                    and self.scatter <= (self.is_ordered(task) and kept % GROUP == 0)
                )
            case Method.THRESHOLD:
                widest = MAX_CODED if order.stable else MAX_TOPK_N
                takes = MIN_TOPK_N <= width <= widest and kept <= MAX_TOPK_K
                return takes and whole_rows and self.batch == 1 and self.bits in (1, 2, 4)
            case Method.ALL:
                return whole_rows and self.batch == 1 and width == kept and not task.sorted
            case Method.SIEVE:
                return whole_rows and self.batch == 1 and self.block > 1
            case Method.COUNT:
                return (
                    whole_rows and self.batch == 1 and width <= _MOST_COUNTED and kept <= PSUM_BANK
                )
            case Method.BITONIC:
                is_block = self.block.bit_count() == 1 and self.batch == 1
                return is_block and 2 <= self.block <= max(2, next_power_of_two(width))
            case Method.MERGE:
                has_room = 1 < self.chunks <= PARTITIONS and LANES <= width <= MAX_SCAN
                return has_room and not task.tables
            case Method.SCAN | Method.REDUCE:
                is_able = self.method == Method.SCAN or task.k == 1
                return is_able and width <= MAX_SCAN and self.batch <= PARTITIONS


@dataclass(frozen=True)
class Cut:
    """The chunks that a level reads, with their table if it carries one, and those it writes."""

    values: Chunks
    indices: Chunks | None
    best_values: Chunks | None
    best_indices: Chunks

    @staticmethod
    def of(task: Task, level: Level, source: Candidates, results: Results) -> "Cut":
        count, width, kept = level.chunks, level.chunk_width(task), level.kept(task)
        return Cut(
            Chunks(source.values, count, width),
            Chunks(source.tables[-1], count, width) if level.carries(task) else None,
            results.values and Chunks(results.values, count, kept),
            Chunks(results.indices, count, kept),
        )

    @property
    def k(self) -> int:
        return self.best_indices.width

    def store(self, nki: NkiBuilder, first: Scalar, values: Tile, indices: Tile) -> None:
        count = indices.view.partitions * indices.batch
        for chunks, tile in ((self.best_values, values), (self.best_indices, indices)):
            if chunks:
                nki.dma(chunks.tile(first, count), tile.spread())


def pass_tail_on(
    nki: NkiBuilder, values: Matrix, table: Matrix | None, results: Results, tail: int
) -> None:
    """Copies the last `tail` elements of each row to the end of the results."""
    start, end = values.width - tail, results.indices.width - tail
    for first, rows in tiles(nki, values.rows, "row") if tail else ():
        if kept := results.values:
            nki.dma(kept.block(first, rows, end, tail), values.block(first, rows, start, tail))
        if table:
            indices = table.block(first, rows, start, tail)
        else:
            nki.iota(indices := nki.sbuf("tail_indices", rows, tail, i32), [(1, tail)], start)
        nki.dma(results.indices.block(first, rows, end, tail), indices)

"""A selection as a list of levels, each of which narrows the rows.

A level cuts each row into equal chunks, and keeps the best of each. What is left over at the end
of the row goes on to the next level as it is. So no level sees padding, and candidates stay in
the order of their chunks, which keeps ties stable. The last level has one chunk.
"""

from dataclasses import dataclass, replace
from enum import auto

from xdsl.dialects.builtin import i32
from xdsl.utils.str_enum import StrEnum

from ....dialects.nisa.chip import GROUP, GROUPS, PARTITIONS
from ...chunks import round_up
from ..builder.kernel import NkiBuilder
from ..builder.tiling import Candidates, Chunks, Matrix, Results, tile_size, tiles
from .order import Task

_MOST_HANDED_OVER = 512


class Method(StrEnum):
    SNAKE = auto()
    SCAN = auto()
    REDUCE = auto()
    NETWORK = auto()
    MERGE = auto()
    """A scan of chunks and the merges of their runs. It is always the only level."""
    TWO_PHASE = auto()
    """The vendor's `gpsimd_topk`, which is always the only level."""


@dataclass(frozen=True)
class Level:
    method: Method
    chunks: int = 1
    block: int = 1
    """`scan`: the elements under one block extreme. `network`: the keys in one partition."""
    batch: int = 1
    """The rows that one DMA brings to each partition or, for `snake`, to each group."""
    plain: bool = False
    """`snake`: the vendor's way, in which each ragged row has DMAs of its own."""
    scatters: bool = False
    """`snake`: sorted results are stored element by element, to save a round trip through HBM."""

    def stores_directly(self, task: Task, carried: bool) -> bool:
        """Whether a snake's results go straight to their place. `carried`: they need a gather."""
        whole_columns = self.kept(task) % GROUP == 0
        return whole_columns and not carried and (self.scatters or not self.is_ordered(task))

    def snake_tile(self, chunks: int, team: int, direct: bool) -> int:
        """How many of the chunks a core takes at a time. `direct`: it `stores_directly`."""
        if direct and self.batch > 1:
            return self.batch * GROUPS
        return tile_size(chunks, team, GROUPS if direct else PARTITIONS, self.chunks)

    @property
    def is_last(self) -> bool:
        return self.chunks == 1 or self.method == Method.MERGE

    def is_ordered(self, task: Task) -> bool:
        """Whether results must come best first. Stable levels rely on the one before for that."""
        return task.sorted if self.chunks == 1 else task.order.stable

    def hands_over_on_chip(self, task: Task) -> bool:
        """Whether an epilogue takes the results from SBUF, and not through HBM."""
        return self.method == Method.SCAN and self.batch == 1 and task.k <= _MOST_HANDED_OVER

    def chunk_width(self, task: Task) -> int:
        if self.method == Method.MERGE:
            return (task.width - 1) // self.chunks
        width, rest = divmod(task.width, self.chunks)
        return width - width % GROUP if rest and self.method == Method.SNAKE else width

    def kept(self, task: Task) -> int:
        """How many of each chunk go on. Whole columns of a snake need no unpacking."""
        if self.method == Method.MERGE:
            return min(task.k, self.chunk_width(task))
        whole_columns = self.method == Method.SNAKE and self.chunks > 1
        return round_up(task.k, GROUP) if whole_columns else task.k

    def tail(self, task: Task) -> int:
        return task.width - self.chunks * self.chunk_width(task)

    def after(self, task: Task) -> Task:
        return replace(task, width=self.chunks * self.kept(task) + self.tail(task))


@dataclass(frozen=True)
class Schedule:
    cores: int
    team: int
    """The cores that share each row. With 1, the cores take whole rows and never meet."""
    levels: tuple[Level, ...]
    cycles: float


@dataclass(frozen=True)
class Cut:
    """The chunks that a level reads, and those that it writes."""

    values: Chunks
    indices: Chunks | None
    best_values: Chunks
    best_indices: Chunks

    @staticmethod
    def of(source: Candidates, results: Results, count: int, width: int, kept: int) -> "Cut":
        return Cut(
            Chunks(source.values, count, width),
            source.indices and Chunks(source.indices, count, width),
            Chunks(results.values, count, kept),
            Chunks(results.indices, count, kept),
        )

    @property
    def k(self) -> int:
        return self.best_values.width


def scratch_results(nki: NkiBuilder, task: Task, width: int) -> Results:
    return Results(
        Matrix.scratch(nki, "candidates", task.rows, width, task.dtype),
        Matrix.scratch(nki, "candidate_indices", task.rows, width, i32),
    )


def pass_tail_on(nki: NkiBuilder, source: Candidates, results: Results, tail: int) -> None:
    """Copies the last `tail` elements of each row to the end of the results."""
    if not tail:
        return
    start, end = source.values.width - tail, results.values.width - tail
    for first, rows in tiles(nki, source.values.rows, "row"):
        values, indices = (matrix.block(first, rows, end, tail) for matrix in results)
        nki.dma(values, source.values.block(first, rows, start, tail))
        if source.indices:
            nki.dma(indices, source.indices.block(first, rows, start, tail))
        else:
            ramp = nki.sbuf("tail_indices", rows, tail, i32)
            nki.iota(ramp, [(1, tail)], start)
            nki.dma(indices, ramp)

"""The `merge` level: each partition scans a chunk, and a tree of bitonic merges joins the runs.

A tile holds whole rows. In each step every partition merges in the run of one further down, and
keeps the better half, so a row's first partition ends up with the row's best. What the others hold
by then is never used. The end of a row is one more run. Every row has one, even if the chunks
could divide it, so that no width costs a whole merge more than a wider one.
"""

from dataclasses import replace

from xdsl.dialects.builtin import f32, i32

from ....dialects.nisa.chip import LANES
from ....dialects.nisa.tensors import Alu
from ...builder import Scalar
from ...chunks import ceil_log2
from ..builder.instructions import NkiBuilder
from ..builder.tiling import Matrix, Tile
from ..builder.views import View
from ..keys import PADDING, Records, decode, encode, packs
from .bitonic import network_size
from .exchange import exchange, merge_bitonic, reverse
from .levels import Level, Results
from .order import Task
from .partitionwise import build_partitionwise
from .scan import select


def build_merge(
    nki: NkiBuilder, task: Task, level: Level, source: Matrix, results: Results
) -> None:
    run, tail, packed = network_size(task.k), level.tail(task), packs(task.dtype, task.width)

    def records_of(values: View, indices: View) -> Records:
        records: list[View] = []
        for part, padding in zip(
            encode(nki, values, indices, task.order, packed), PADDING, strict=False
        ):
            records.append(nki.like(part, "run", width=run))
            nki.memset(records[-1], padding)
            nki.tensor_copy(records[-1].columns(0, part.width), part)
        return records

    def finish(first: Scalar, values: Tile, indices: Tile) -> None:
        size, row = values.view.partitions, first // level.chunks
        rows, mine = size // level.chunks, records_of(values.spread(), indices.spread())

        def merge_in(theirs: Records) -> None:
            for part in theirs:
                reverse(nki, part)
            exchange(nki, mine, theirs, by_index=True)
            merge_bitonic(nki, mine, ceil_log2(run), by_index=True)

        with nki.alone():
            stored = [Matrix.scratch(nki, "runs", 2 * size, run, f32) for _ in mine]
            ranked = [
                Matrix.scratch(nki, "ranked", size, task.k, type) for type in (task.dtype, i32)
            ]
        for matrix, part in zip(stored, mine, strict=True):
            nki.dma(matrix.block(size, size), part)  # The last partitions read this.
        nki.comment(
            "Each partition merges in the run of one further down, and keeps the better half."
        )
        with nki.loop(0, ceil_log2(level.chunks), name="step") as step:
            for matrix, part in zip(stored, mine, strict=True):
                nki.dma(matrix.block(0, size), part)
            merge_in([nki.load("theirs", matrix.block(1 << step, size)) for matrix in stored])
        pattern = ((source.pitch, rows), (0, level.chunks), (1, tail))
        ends = source.data.at(row * source.pitch + task.width - tail, *pattern, shape=(size, tail))
        merge_in(records_of(*_sorted_tail(nki, task, ends)))

        best = decode(nki, [part.columns(0, task.k) for part in mine], task.order, task.dtype)
        for matrix, every, tile in zip(results, ranked, best, strict=True):
            if matrix:
                nki.dma(every.data, tile)
                firsts = every.data.at(0, (level.chunks * task.k, rows), (1, task.k))
                nki.dma(matrix.block(row, rows), firsts)

    # The merges take the runs for ordered by index too.
    stable = replace(task, order=replace(task.order, stable=True))
    build_partitionwise(nki, stable, level, source, None, finish)


def _sorted_tail(nki: NkiBuilder, task: Task, ends: View) -> tuple[View, View]:
    tail, k = ends.width, min(task.k, ends.width)
    x = nki.like(ends, "tail", task.dtype, max(tail, LANES))
    if tail < LANES:  # The padding comes last, so stable ties go to real elements.
        nki.memset(x, task.order.worst)
    nki.dma(x.columns(0, tail), ends)
    best = select(nki, Tile.of(x), k, replace(task.order, stable=True))
    values, indices = (tile.columns(0, k) for tile in best)
    nki.tensor_scalar(indices, indices, (Alu.ADD, task.width - tail))
    return values, indices

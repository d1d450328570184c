"""The `merge` level: each partition scans a chunk, and a tree of bitonic merges joins the runs.

A tile holds whole rows. In each step every partition merges in the run of one further down, and
keeps the better half, so a row's first partition ends up with the row's best. What the others hold
by then is never used. The end of a row is one more run. Every row has one, even if the chunks
could divide it, so that no width costs a whole merge more than a wider one.
"""

from dataclasses import replace

from xdsl.dialects.builtin import i32

from ....dialects.nisa.chip import LANES
from ....dialects.nisa.tensors import Alu, ui32
from ...builder import Scalar
from ...chunks import ceil_log2, round_up
from ..builder.kernel import NkiBuilder, View
from ..builder.tiling import Candidates, Matrix, Results
from ..keys import PADDING, decode, encode, pack, packs, unpack
from .exchange import Records, exchange, merge_bitonic
from .levels import Level
from .network import network_size
from .order import Task
from .partitionwise import build_partitionwise
from .scan import Best, select


def build_merge(
    nki: NkiBuilder, task: Task, level: Level, source: Matrix, results: Results
) -> None:
    run, span, tail = network_size(task.k), network_size(task.width), level.tail(task)
    packed, stable = packs(task.dtype, span, carried=False), task.order.stable

    def records_of(values: View, indices: View) -> Records:
        keys, indices = encode(nki, values, task.order), indices.view(ui32)
        if packed:
            pack(nki, keys, indices, span)
        records: list[View] = []
        for name, part in [("run", keys), ("run_indices", indices)][: 1 if packed else 2]:
            records.append(nki.like(part, name, width=run))
            nki.memset(records[-1], PADDING)
            nki.tensor_copy(records[-1].columns(0, part.width), part)
        return records

    def finish(first: Scalar, values: View, indices: View) -> None:
        size, row, rows = (
            values.partitions,
            first // level.chunks,
            values.partitions // level.chunks,
        )
        mine, backwards = records_of(values, indices), nki.like(values, "backwards", ui32, run)
        nki.iota(backwards, [(-1, run)], run - 1)

        def merge_in(theirs: Records) -> None:
            turned = [nki.like(part, "turned") for part in theirs]
            for to, part in zip(turned, theirs, strict=True):
                nki.gather(to, part, backwards)
            exchange(nki, mine, turned, stable)
            merge_bitonic(nki, mine, ceil_log2(run), stable)

        with nki.alone():
            stored = [Matrix.scratch(nki, "runs", 2 * size, run, ui32) for _ in mine]
            ranked = [nki.hbm("ranked", size, task.k, type) for type in (task.dtype, i32)]
        for matrix, part in zip(stored, mine, strict=True):
            nki.dma(matrix.block(size, size), part)  # for the last partitions to read
        with nki.loop(0, ceil_log2(level.chunks), name="step") as step:
            for matrix, part in zip(stored, mine, strict=True):
                nki.dma(matrix.block(0, size), part)
            merge_in([nki.load("theirs", matrix.block(1 << step, size)) for matrix in stored])
        pattern = ((task.width, rows), (0, level.chunks), (1, tail))
        ends = source.data.at((row + 1) * task.width - tail, *pattern, shape=(size, tail))
        merge_in(records_of(*_sorted_tail(nki, task, ends)))

        keys, ids = (part.columns(0, task.k) for part in (mine[0], mine[-1]))
        ids = unpack(nki, keys, span) if packed else ids
        best = decode(nki, keys, task.order, task.dtype), ids.view(i32)
        for matrix, every, tile in zip(results, ranked, best, strict=True):
            nki.dma(every, tile)
            firsts = every.at(0, (level.chunks * task.k, rows), (1, task.k))
            nki.dma(matrix.block(row, rows), firsts)

    build_partitionwise(nki, replace(task, k=level.kept(task)), level, Candidates(source), finish)


def _sorted_tail(nki: NkiBuilder, task: Task, ends: View) -> tuple[View, View]:
    tail, k = ends.width, min(task.k, ends.width)
    x = nki.like(ends, "tail", width=max(tail, LANES))
    if tail < LANES:  # the padding comes last, so stable ties go to real elements
        nki.memset(x, task.order.worst)
    nki.dma(x.columns(0, tail), ends)
    best = Best.like(nki, x, round_up(k, LANES))
    select(nki, x, k, replace(task.order, stable=True), best)
    values, indices = (tile.columns(0, k) for tile in best)
    nki.tensor_scalar(indices, indices, (Alu.ADD, task.width - tail))
    return values, indices

"""The `scan` and `reduce` levels: each partition selects from a chunk of its own."""

from collections.abc import Callable
from dataclasses import replace

from xdsl.dialects.builtin import i32

from ....dialects.nisa.chip import LANES
from ....dialects.nisa.tensors import Alu
from ...builder import Scalar
from ...chunks import round_up
from ..builder.kernel import NkiBuilder, View
from ..builder.tiling import Candidates, Chunks, tiles
from .levels import Level, Method
from .order import Task
from .scan import Best, select, select_by_blocks, select_extreme

Finish = Callable[[Scalar, View, View], None]
"""Takes the number of a tile's first chunk, and the tile's best values and their indices."""


def build_partitionwise(
    nki: NkiBuilder, task: Task, level: Level, source: Candidates, finish: Finish
) -> None:
    chunks, k = Chunks(source.values, level.chunks, level.chunk_width(task)), task.k
    width, order = chunks.width, task.order
    padded, slots = max(width, LANES), round_up(k, LANES)
    if width < padded:  # the padding comes last, so stable ties go to real elements
        order = replace(order, stable=True)

    def select_tile(first: Scalar, size: int, batch: int) -> None:
        """Each of `size` partitions takes `batch` chunks."""
        loaded = nki.sbuf("tile", size, batch * padded, task.dtype)
        if width < padded:
            nki.memset(loaded, order.worst)
        nki.dma(loaded.runs(padded, batch, width), chunks.tile(first, size * batch))

        best = Best.like(nki, loaded, batch * slots)
        with nki.loop(0, batch, name="member") as member:
            x = loaded.columns(member * padded, padded)
            out = Best(*(tile.columns(member * slots, slots) for tile in best))
            if level.method == Method.REDUCE:
                select_extreme(nki, x, order, out)
            elif level.block > 1:
                select_by_blocks(nki, x, k, order, level.block, out)
            else:
                select(nki, x, k, order, out)

        values, positions = (tile.runs(slots, batch, k) for tile in best)
        indices = positions.view(i32)
        if source.indices:
            known = nki.sbuf("known", size, width, i32)
            nki.dma(known, replace(chunks, matrix=source.indices).tile(first, size))
            nki.gather(indices := nki.like(indices, "ids"), known, positions)
        elif level.chunks > 1:
            nki.tensor_scalar(indices, positions, (Alu.ADD, chunks.starts(nki, first, size)))
        finish(first, values, indices)

    batches, rest = divmod(chunks.total, level.batch)
    for first, size in tiles(nki, batches, "chunk", align=level.chunks):
        select_tile(first * level.batch, size, level.batch)
    if rest:
        with nki.on_last_core():
            select_tile(batches * level.batch, rest, 1)

"""The `scan` and `reduce` levels: each partition selects from a chunk of its own."""

from dataclasses import replace

from xdsl.dialects.builtin import f32, i32

from ....dialects.nisa.chip import LANES
from ....dialects.nisa.tensors import Alu
from ..builder.instructions import NkiBuilder
from ..builder.lookup import one_hot
from ..builder.tiling import Chunks, Matrix, Tile, batched_tiles
from .levels import Finish, Level, Load, Method
from .order import Task
from .retry import Watch, attempts
from .scan import select, select_extreme


def build_partitionwise(
    nki: NkiBuilder,
    task: Task,
    level: Level,
    source: Matrix | Load,
    table: Matrix | None,
    finish: Finish,
) -> None:
    """With a table, `finish` gets its entries in place of positions."""
    for attempt, watch in attempts(nki, task, level.retry):
        _build(nki, attempt, level, source, table, finish, watch)


def _build(
    nki: NkiBuilder,
    task: Task,
    level: Level,
    source: Matrix | Load,
    table: Matrix | None,
    finish: Finish,
    watch: Watch | None,
) -> None:
    width, order, k = level.chunk_width(task), task.order, level.kept(task)
    padded, total = max(width, LANES), task.rows * level.chunks
    if width < padded:  # The padding comes last, so stable ties go to real elements.
        order = replace(order, stable=True)

    for first, size, batch in batched_tiles(nki, total, level.batch, "chunk", align=level.chunks):
        x = None if isinstance(source, Matrix) else source(first, size, batch)
        nki.phase(level.method.phase)
        if x is None or width < padded:
            given, x = x, Tile.of(nki.sbuf("tile", size, batch * padded, task.dtype), batch)
            place = x.view.runs(padded, batch, width)
            if width < padded:
                nki.memset(x.view, order.worst)
            if isinstance(source, Matrix):
                nki.dma(place, Chunks(source, level.chunks, width).tile(first, size * batch))
            elif given:
                nki.tensor_copy(place, given.spread())
        reduces, extreme = level.method == Method.REDUCE, None
        if watch:
            extreme = nki.like(x.view, "extreme", f32, 1) if reduces and batch == 1 else None
            x = Tile.of(watch.without_nan(x.spread(), extreme), batch)
        best = select_extreme(nki, x, order, extreme) if reduces else select(nki, x, k, order)

        values, positions = (Tile.of(tile, batch).slice(0, k) for tile in best)
        if watch:
            watch.check_results(values.spread())
        indices = positions.retyped(i32)
        if table:
            entries = nki.sbuf("table", size, width, i32)
            nki.dma(entries, Chunks(table, level.chunks, width).tile(first, size))
            indices = Tile.of(nki.like(entries, "indices", width=k))
            one_hot(nki, indices.view, entries, positions.spread())
        elif level.chunks > 1:
            assert isinstance(source, Matrix)
            starts = Chunks(source, level.chunks, width).starts(nki, first, size)
            nki.tensor_scalar(indices.spread(), positions.spread(), (Alu.ADD, starts))
        finish(first, values, indices)

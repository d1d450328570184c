"""The loops over rows that fit one tile: rows as they lie in memory, or columns of a matrix."""

from collections.abc import Generator
from contextlib import contextmanager

from ....dialects.pto.movement import TRANSPOSE_BLOCK
from ...builder import Scalar, named
from ...chunks import ceil_div, round_up
from ..builder.ports import Inbox, Outbox, piece
from ..builder.program import Phase
from ..builder.storage import View
from ..builder.tiles import DoesNotFit, TileBuilder
from .hooks import Results, TileSelector
from .selection import Selection


def rows_phase(selector: TileSelector, selection: Selection) -> Phase:
    x, batch = selection.x, selector.batch

    def body(b: TileBuilder) -> None:
        own = selection.with_lengths(b, 1)
        select, inbox = selector.prepare(b, waits=False), Inbox(b, x, batch, selector.cols)
        outbox = Outbox(b, selection.results, batch, selector.keep)
        own.await_lengths()

        @contextmanager
        def results(row: Scalar, rows: Scalar) -> Generator[Results]:
            with outbox.send(row, 0, rows=rows) as tiles:
                yield selection.values and tiles[0], selection.indices and tiles[-1]

        with _batches(b, x.rows, batch) as (row, rows):
            lengths = own.lengths_at(row, 0, rows)
            cols = lengths.worth_loading(x.cols) if lengths and batch == 1 else x.cols

            def load(tile: View) -> None:
                with inbox.receive(row, 0, rows=rows, cols=cols) as loaded:
                    if batch > x.rows // b.cores:
                        b.pad(loaded, loaded.valid_cols, 0.0)
                    b.copy(tile.valid(cols), loaded.valid(cols, batch))

            select.run(load, results(row, rows), lengths)

    return Phase("select", x.rows, 1, body)


@contextmanager
def _batches(b: TileBuilder, rows: int, batch: int) -> Generator[tuple[Scalar, Scalar]]:
    """Loop over this core's rows; yield the first of a batch, and how many it has."""
    if batch > rows // b.cores:
        yield b.portion(rows, b.cores, b.core)
    else:
        with b.share(rows, batch) as (_, row):
            yield row, batch


def columns_phase(selector: TileSelector, selection: Selection) -> Phase:
    """`x` stacks matrices of `width` rows, and the results stack matrices of k rows.

    A strip of `batch` columns is transposed on its way into the selection, and so are its results
    on their way out.
    """
    x, k, batch, width = selection.x, selection.k, selector.batch, selector.cut.width
    planes, strips = x.rows // width, ceil_div(x.cols, batch)
    if batch > x.cols:
        raise DoesNotFit(f"a batch of {batch} is more than the {x.cols} columns")

    def body(b: TileBuilder) -> None:
        select, inbox = selector.prepare(b, waits=False), Inbox(b, x, width, batch)
        # A2/A3 transposes on the scalar pipe unless the result has a multiple of 16 columns.
        outbox = Outbox(b, selection.results, k, round_up(batch, TRANSPOSE_BLOCK))
        found = [b.alloc(m.name, m.element, batch, selector.keep) for m in selection.results]

        @contextmanager
        def results(row: Scalar, col: Scalar, cols: Scalar) -> Generator[Results]:
            yield selection.values and found[0], selection.indices and found[-1]
            b.phase("transpose the results")
            with outbox.send(row, col, cols=cols) as tiles:
                for tile, source in zip(tiles, found, strict=True):
                    b.transpose(tile.valid(batch), source.valid(k))

        with b.share(planes * strips) as (_, item):
            plane, (col, cols) = (
                named("plane", item // strips),
                piece(b, x.cols, batch, item % strips),
            )

            def load(tile: View) -> None:
                with inbox.receive(plane * width, col, cols=batch) as strip:
                    # A conversion pays for each row, so it goes on the side that has fewer.
                    if strip.element == tile.element:
                        b.transpose(tile, strip)
                    elif width < batch:
                        b.transpose(tile, b.converted("strip", strip, tile.element))
                    else:
                        b.transpose(rows := b.alloc_like("rows", tile, strip.element), strip)
                        b.copy(tile, rows)

            select.run(load, results(plane * k, col, cols))

    return Phase("select", planes, strips, body)

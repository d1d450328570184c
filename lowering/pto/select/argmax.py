"""Argmax and argmin as reductions: to a winner in each chunk, then to a winner in each row.

A winner is a pair of f32: the greatest score, and the greatest rank among the elements that have
it. A rank is minus the index, and 2^24 more for a NaN, so that the first NaN beats +inf.
"""

from ....dialects.pto.arithmetic import TAddsOp, TMulsOp, TRowExpandMaxOp, TRowMaxOp
from ....dialects.pto.types import Element
from ...builder import Scalar, named
from ...chunks import ceil_div
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase, row_phase
from ..builder.storage import Matrix, View, whole_blocks
from ..builder.tiles import INF, DoesNotFit, TileBuilder

_NAN_RANK = float(1 << 24)


def argmax_phases(
    x: Matrix, result: Matrix, largest: bool, nnan: bool, chunk: int, segments: int, batch: int
) -> list[Phase]:
    """`result` is one row, with an index for each row of `x`."""
    chunks = ceil_div(x.cols, chunk)
    if segments > chunks or (chunks > 1 and batch > 1):
        raise DoesNotFit("a row in chunks goes alone, and has a chunk for each segment")
    partial = [Matrix(name, Element.F32, x.rows, chunks) for name in ("scores", "ranks")]

    def reduce_chunks(b: TileBuilder) -> None:
        lanes, inbox = b.ramp("lanes", batch, chunk), Inbox(b, x, batch, chunk)
        outbox = Outbox(b, partial, 1, 1) if chunks > 1 else Outbox(b, [result], 1, batch)
        with b.share(x.rows * segments, batch) as (_, item):
            row = named("row", item // segments)
            first, count = b.portion(chunks, segments, item % segments)
            with b.loop(count, "chunk") as n:
                col = named("col", (first + n) * chunk)
                scores = inbox.floats(row, col, -INF if largest else INF)
                if not largest:
                    b.update(TMulsOp, scores, -1.0)
                winner = _winner(b, scores, _ranks(b, scores, lanes, col, nnan))
                if chunks == 1:
                    _put_index(b, outbox, row, winner[1], nnan)
                else:
                    with outbox.send(row, first + n) as tiles:
                        for tile, column in zip(tiles, winner, strict=True):
                            b.copy(tile, column.flat)

    def reduce_winners(b: TileBuilder) -> None:
        inboxes = [Inbox(b, matrix, 1, whole_blocks(chunks, Element.F32)) for matrix in partial]
        outbox = Outbox(b, [result], 1, 1)
        with b.share(x.rows) as (_, row):
            scores, ranks = (inbox.floats(row, 0, -INF) for inbox in inboxes)
            _put_index(b, outbox, row, _winner(b, scores, ranks)[1], nnan)

    phases = [Phase("reduce", x.rows, segments, reduce_chunks)]
    return phases if chunks == 1 else [*phases, row_phase("winners", x.rows, reduce_winners)]


def _ranks(b: TileBuilder, scores: View, lanes: View, col: Scalar, nnan: bool) -> View:
    """The rank of each element. A NaN's score becomes +inf."""
    ranks = b.alloc_like("ranks", scores)
    with b.scope():
        b.copy(ranks, b.derive("indices", TAddsOp, lanes, col))
    b.update(TMulsOp, ranks, -1.0)
    if not nnan:
        with b.scope():
            numbers = b.compare("numbers", scores, "GE", -INF)
            b.keep(numbers, ranks, b.derive("raised", TAddsOp, ranks, _NAN_RANK))
            b.keep(numbers, scores, INF)
    return ranks


def _winner(b: TileBuilder, scores: View, ranks: View) -> tuple[View, View]:
    top = b.reduce("top", TRowMaxOp, scores)
    with b.scope():
        spread = b.alloc_like("spread", scores)
        b.broadcast(TRowExpandMaxOp, scores, top, spread)
        b.keep(b.compare("tied", scores, "GE", spread), ranks, -INF)
    return top, b.reduce("rank", TRowMaxOp, ranks)


def _put_index(b: TileBuilder, outbox: Outbox, row: Scalar, rank: View, nnan: bool) -> None:
    b.update(TMulsOp, rank, -1.0)
    if not nnan:
        numbers = b.compare("numbers", rank, "GE", 0.0)
        b.keep(numbers, rank, b.derive("lowered", TAddsOp, rank, _NAN_RANK))
    outbox.put_column(row, rank)

"""Argmax and argmin as reductions: to a winner in each chunk, then to a winner in each row.

A winner is a pair of f32: the greatest score, and the greatest rank among the elements that have
it. A rank is minus the index, and 2^24 more for a NaN, so that the first NaN beats +inf.
"""

from ...dialects.pto.arithmetic import TAddsOp, TMulsOp, TRowExpandMaxOp, TRowMaxOp
from ...dialects.pto.types import Element
from ..builder import Scalar, named
from ..chunks import ceil_div
from .kernel import INF, Kernel, Misfit
from .ports import Inbox, Outbox
from .program import Phase, row_phase
from .storage import Matrix, View, whole_blocks

_NAN_RANK = float(1 << 24)


def argmax_phases(
    x: Matrix, result: Matrix, largest: bool, nnan: bool, chunk: int, segments: int, batch: int
) -> list[Phase]:
    """`result` is one row, with an index for each row of `x`."""
    chunks = ceil_div(x.cols, chunk)
    if segments > chunks or (chunks > 1 and batch > 1):
        raise Misfit("a row in chunks goes alone, and has a chunk for each segment")
    partial = [Matrix(name, Element.F32, x.rows, chunks) for name in ("scores", "ranks")]

    def reduce_chunks(k: Kernel) -> None:
        lanes, inbox = k.ramp("lanes", batch, chunk), Inbox(k, x, batch, chunk)
        outbox = Outbox(k, partial, 1, 1) if chunks > 1 else Outbox(k, [result], 1, batch)
        with k.share(x.rows * segments, batch) as (_, item):
            row = named("row", item // segments)
            first, count = k.portion(chunks, segments, item % segments)
            with k.loop(count, "chunk") as n:
                col = named("col", (first + n) * chunk)
                scores = inbox.floats(row, col, -INF if largest else INF)
                if not largest:
                    k.update(TMulsOp, scores, -1.0)
                winner = _winner(k, scores, _ranks(k, scores, lanes, col, nnan))
                if chunks == 1:
                    _put_index(k, outbox, row, winner[1], nnan)
                else:
                    with outbox.send(row, first + n) as tiles:
                        for tile, column in zip(tiles, winner, strict=True):
                            k.copy(tile, column.flat)

    def reduce_winners(k: Kernel) -> None:
        inboxes = [Inbox(k, matrix, 1, whole_blocks(chunks, Element.F32)) for matrix in partial]
        outbox = Outbox(k, [result], 1, 1)
        with k.share(x.rows) as (_, row):
            scores, ranks = (inbox.floats(row, 0, -INF) for inbox in inboxes)
            _put_index(k, outbox, row, _winner(k, scores, ranks)[1], nnan)

    phases = [Phase("reduce", x.rows, segments, reduce_chunks)]
    return phases if chunks == 1 else [*phases, row_phase("winners", x.rows, reduce_winners)]


def _ranks(k: Kernel, scores: View, lanes: View, col: Scalar, nnan: bool) -> View:
    """The rank of each element. A NaN's score becomes +inf."""
    ranks = k.alloc_like("ranks", scores)
    with k.scope():
        k.copy(ranks, k.derive("indices", TAddsOp, lanes, col))
    k.update(TMulsOp, ranks, -1.0)
    if not nnan:
        with k.scope():
            numbers = k.compare("numbers", scores, "GE", -INF)
            k.keep(numbers, ranks, k.derive("raised", TAddsOp, ranks, _NAN_RANK))
            k.keep(numbers, scores, INF)
    return ranks


def _winner(k: Kernel, scores: View, ranks: View) -> tuple[View, View]:
    top = k.reduce("top", TRowMaxOp, scores)
    with k.scope():
        spread = k.alloc_like("spread", scores)
        k.broadcast(TRowExpandMaxOp, scores, top, spread)
        k.keep(k.compare("tied", scores, "GE", spread), ranks, -INF)
    return top, k.reduce("rank", TRowMaxOp, ranks)


def _put_index(k: Kernel, outbox: Outbox, row: Scalar, rank: View, nnan: bool) -> None:
    k.update(TMulsOp, rank, -1.0)
    if not nnan:
        numbers = k.compare("numbers", rank, "GE", 0.0)
        k.keep(numbers, rank, k.derive("lowered", TAddsOp, rank, _NAN_RANK))
    outbox.put_column(row, rank)

"""Pruning over a whole row, for a k so large that a chunk in UB has too few groups to drop.

The row is seen as a matrix of `groups` columns, and each column is a group:

    x ─ maxima ─► groups ─ select ─► k columns
    x ─ gather those columns from each row of the matrix ─► candidates ─ select ─► k places

An element of any other group has k elements before it, one in each of the chosen groups. The row
is read twice, but no address depends on the data. Both selections work on scores.
"""

from contextlib import ExitStack
from dataclasses import replace

from ....dialects.pto.arithmetic import TAddOp, TAddsOp, TMaxOp, TMulsOp, TSubOp
from ....dialects.pto.chips import SORT_BLOCK
from ....dialects.pto.types import Element
from ...builder import named
from ...chunks import ceil_div
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase
from ..builder.storage import Matrix, View
from ..builder.tiles import INF, DoesNotFit, TileBuilder
from ..keys import FloatKeys
from .lengths import unless_past
from .selection import Cut, Selection, Selector, kept
from .sources import Reader

_SCORES = FloatKeys(largest=True, stable=False, bits=32, nnan=True)
_MOST_CANDIDATES = 1 << 20
"""Up to here, a product in f32 divides a candidate's place by k exactly."""
_FINISH_COLS = 1024


def group_phases(select: Selector, selection: Selection, *, groups: int, strip: int) -> list[Phase]:
    """`select` must keep ties in order, so that the padding among the last candidates loses."""
    rows, width, k = selection.x.rows, selection.x.cols, selection.k
    count = ceil_div(width, groups) * k
    if selection.keys.stable:
        raise DoesNotFit("its groups are strided, which does not keep a stable order")
    if strip % SORT_BLOCK or groups % strip or not k <= groups < width:
        raise DoesNotFit(
            "a strip is a multiple of 32, and the groups are whole strips from k to below the width"
        )
    if count > _MOST_CANDIDATES:
        raise DoesNotFit(f"it takes up to {_MOST_CANDIDATES} candidates, not {count}")
    maxima = Matrix("maxima", Element.F32, rows, groups)
    best = Matrix("best_groups", Element.I32, rows, k)
    candidates = Matrix("candidates", Element.F32, rows, count)
    scores = selection.values and Matrix("scores", Element.F32, rows, k)
    places = selection.indices and Matrix("places", Element.I32, rows, k)
    among_groups = Selection(maxima, k, None, best, _SCORES)
    among_candidates = Selection(candidates, k, scores, places, _SCORES)
    if selection.horizon and selection.ends_rows:
        # The groups and the members past a length hold only padding.
        horizon = selection.horizon._replace(ends_rows=False)
        among_groups = replace(among_groups, horizon=horizon._replace(width=groups))
        among_candidates = replace(among_candidates, horizon=horizon._replace(scale=(groups, k)))
    return [
        _maxima_phase(selection, maxima, strip),
        *select(among_groups),
        _gather_phase(replace(selection, crowded=None), best, candidates, groups),
        *select(among_candidates),
        _results_phase(selection, among_candidates, best, groups),
    ]


def _maxima_phase(selection: Selection, maxima: Matrix, strip: int) -> Phase:
    x, groups = selection.x, maxima.cols
    strips, most = groups // strip, ceil_div(x.cols, groups)

    def body(b: TileBuilder) -> None:
        own = selection.with_lengths(b, strips)
        reader = Reader(b, Cut(x.rows, x.cols, strip, 1, strip, slots=2), own)
        own.await_lengths()
        scores, outbox = b.alloc("scores", Element.F32, 1, strip), Outbox(b, [maxima], 1, strip)
        with b.share(x.rows * strips) as (step, item):
            row, first = named("row", item // strips), named("first", item % strips * strip)
            with outbox.send(row, first) as (greatest,):
                b.fill(greatest, -INF)
                with b.loop((x.cols + (groups - 1) - first) // groups, "member") as member:
                    col = named("col", member * groups + first)
                    with unless_past(own.lengths, row, col, lambda: None):
                        reader.fill(scores, row, col, step * most + member)
                        b.phase("take the maximum of each group")
                        b.update(TMaxOp, greatest, scores)

    return Phase("maxima", x.rows, strips, body)


def _gather_phase(selection: Selection, best: Matrix, candidates: Matrix, groups: int) -> Phase:
    x, k = selection.x, selection.k
    members = candidates.cols // k

    def body(b: TileBuilder) -> None:
        own = selection.with_lengths(b, members)
        reader = Reader(b, Cut(x.rows, x.cols, groups, 1, groups), own)
        own.await_lengths()
        scores = b.alloc("scores", Element.F32, 1, groups)
        inbox, outbox = Inbox(b, best, 1, kept(k)), Outbox(b, [candidates], 1, kept(k))
        with b.share(x.rows * members) as (step, item):
            row, member = named("row", item // members), named("member", item % members)
            col = named("col", member * groups)

            def send_padding() -> None:
                with outbox.send(row, member * k, cols=k) as (padding,):
                    b.fill(padding, -INF)

            with unless_past(own.lengths, row, col, send_padding):
                reader.fill(scores, row, col, step)
                b.phase("gather the best groups")
                b.comment("Take one member of each of the best groups.")
                with (
                    outbox.send(row, member * k, cols=k) as (gathered,),
                    inbox.receive(row, 0, 0.0) as columns,
                ):
                    b.gather(gathered, scores, columns)

    return Phase("gather", x.rows, members, body)


def _results_phase(selection: Selection, winners: Selection, best: Matrix, groups: int) -> Phase:
    """Turn the winners' scores into values, and their places among the candidates into indices."""
    rows, k, keys = selection.x.rows, selection.k, selection.keys
    cols = min(kept(k), _FINISH_COLS)
    parts = ceil_div(k, cols)

    def body(b: TileBuilder) -> None:
        own = selection.with_lengths(b, parts)
        own.await_lengths()
        inboxes = [Inbox(b, matrix, 1, cols) for matrix in winners.results]
        table, outbox = Inbox(b, best, 1, kept(k)), Outbox(b, selection.results, 1, cols)
        with b.share(rows * parts) as (_, item), ExitStack() as ports:
            row, col = named("row", item // parts), named("col", item % parts * cols)
            tiles = ports.enter_context(outbox.send(row, col))
            found = [ports.enter_context(inbox.receive(row, col, 0.0)) for inbox in inboxes]
            if selection.values:
                keys.decode(b, found[0].holding(keys.element))
                b.copy(tiles[0], found[0].holding(keys.element))
            if selection.indices:
                columns = ports.enter_context(table.receive(row, 0, 0.0))
                _locate(b, tiles[-1], found[-1], columns, k, groups)
            if lengths := own.lengths_at(row, col):
                values, indices = selection.values and tiles[0], selection.indices and tiles[-1]
                lengths.pad_results(cols, keys.largest, values, indices)

    return Phase("locate", rows, parts, body)


def _locate(b: TileBuilder, indices: View, places: View, best: View, k: int, groups: int) -> None:
    b.comment("Place p is member p / k of the group whose rank is p % k.")
    with b.scope():
        quotients = b.converted("quotients", places, Element.F32)
        b.update(TAddsOp, quotients, (1 - k) / 2)  # the conversion rounds to the nearest
        b.update(TMulsOp, quotients, 1 / k)
        members = b.converted("members", quotients, Element.I32)
        b.update(TSubOp, places, b.derive("starts", TMulsOp, members, k))
        b.gather(indices, best, places)
        b.update(TMulsOp, members, groups)
        b.update(TAddOp, indices, members)

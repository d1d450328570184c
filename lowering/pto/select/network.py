"""A bitonic network over sorted blocks in global memory, for a k beyond what UB holds.

A comparator merges two blocks, and gives the better half to the earlier one. Every address is
known before the data is, which lets the audit prove the program for all inputs. A block past the
end of the row counts as all padding, so its comparators are skipped.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from ....dialects.pto.arithmetic import TAddsOp, TMulsOp
from ....dialects.pto.chips import RECORD_BYTES
from ....dialects.pto.types import Element
from ...builder import Scalar, named
from ...chunks import ceil_div
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase
from ..builder.storage import Matrix, View
from ..builder.tiles import DoesNotFit, TileBuilder
from .records import Records
from .selection import SLOTS, Cut, MakeSource, ResultSink, Selection, partial_runs, segments_phase
from .tree import Run, Runs

_FIRST_RANK = 0x7F000000
"""Less an index, the bits of an f32 that falls as the index grows."""


class Stage(NamedTuple):
    """The comparators of one launch, `pairs` in each row.

    They come `per_run` to a run, and runs start `pitch` blocks apart. Within a run, each `half`
    earlier blocks are followed by as many later ones. A block's partner is its number xor `mask`.
    """

    pairs: int
    per_run: int
    pitch: int
    half: int
    mask: int


def stages(blocks: int, wanted: int, ordered: bool) -> Iterator[Stage]:
    """What brings the best `wanted` of `blocks` sorted blocks to the front of the row."""
    span = 1 << (wanted - 1).bit_length()
    pitch = 2
    while pitch < 2 * blocks:
        # Two runs become one. From `span` blocks on, the worse half is dropped.
        size = min(pitch, span)
        runs, half = ceil_div(blocks, pitch), min(pitch // 2, span)
        yield Stage(runs * half, half, pitch, half, pitch // 2 | half - 1)
        # Unordered, the last merge may stop once the wanted blocks are parted from the rest.
        while half > 1 and (ordered or pitch < blocks or wanted % half):
            half //= 2
            yield Stage(runs * size // 2, size // 2, pitch, half, half)
        pitch *= 2


@contextmanager
def comparators(
    b: TileBuilder, stored: Matrix, cols: int, *stage: Scalar
) -> Generator[tuple[Scalar, list[Scalar]]]:
    """Loop over this core's share of a `Stage`; yield the row, and where its two blocks start."""
    pairs, per_run, pitch, half, mask = stage
    first, mine = b.portion(pairs * stored.rows, b.cores, b.core)
    with b.loop(mine, "step") as step:
        item = named("item", first + step)
        row, n = named("row", item // pairs), named("pair", item % pairs)
        early = n // per_run * pitch + n % per_run // half * half * 2 + n % half
        pair = named("early", early), named("late", early ^ mask)
        places = [named("col", place * cols) for place in pair]
        with b.when_less(pair[1], stored.cols // cols, share=1.0):
            yield row, places


def network_phases(block: int, source: MakeSource, selection: Selection) -> list[Phase]:
    rows, width = selection.x.rows, selection.x.cols
    blocks = ceil_div(width, block)
    if blocks < 2:
        raise DoesNotFit("a network needs two blocks")
    # A block past a horizon would have no indices, by which the network breaks its ties.
    selection = replace(selection, horizon=None)
    stored = partial_runs("blocks", rows, blocks, block)
    return [
        segments_phase(Cut(rows, width, block, blocks, block), source, selection, stored),
        _exchange_phase(selection, stored, block),
        _unpack_phase(selection, stored, block),
    ]


def _exchange_phase(selection: Selection, stored: Matrix, block: int) -> Phase:
    blocks = stored.cols // (block * SLOTS)
    wanted = ceil_div(selection.k, block)
    calls = list(stages(blocks, wanted, selection.sorted or selection.k % block != 0))

    def body(b: TileBuilder, *stage: Scalar) -> None:
        records = Records(b)
        inboxes = [Inbox(b, stored, 1, block * SLOTS) for _ in range(2)]
        outboxes = [Outbox(b, [stored], 1, block * SLOTS) for _ in range(2)]
        with comparators(b, stored, block * SLOTS, *stage) as (row, places):
            both = records.alloc("both", 2 * block)
            with (
                inboxes[0].receive(row, places[0]) as earlier,
                inboxes[1].receive(row, places[1]) as later,
            ):
                if selection.keys.stable:
                    b.copy(both.shaped(1, earlier.cols), earlier)
                    b.copy(both.shaped(1, later.cols, earlier.cols), later)
                else:
                    records.merge_tiles(both, [earlier, later])
            if selection.keys.stable:
                both = _sort_stably(records, both)
            for n, (outbox, place) in enumerate(zip(outboxes, places, strict=True)):
                with outbox.send(row, place) as (tile,):
                    b.copy(tile, both.shaped(1, tile.cols, n * tile.cols))

    most = max(stage.pairs for stage in calls)
    return Phase("exchange", stored.rows, most, body, Stage._fields, calls)


def _sort_stably(records: Records, both: View) -> View:
    """Order records by score, and ties by index.

    A merge breaks ties by list, which is not enough once the network has mixed distant blocks. So
    the records are first sorted by index, with the score's bits in the index's place.
    """
    b, count = records.b, both.bytes // RECORD_BYTES
    runs, spare = Runs(both.address, 1, 1, count, count), records.alloc("fields", count).address
    for by_index in (True, False):
        # The two fields change places, and an index and its rank turn into each other.
        scores = View.at("scores", Element.F32, spare, 1, count)
        payload = scores.moved(scores.bytes).holding(Element.I32, "payload")
        records.indices(scores.holding(Element.I32), runs)
        records.scores(payload.holding(Element.F32), runs)
        numbers = scores.holding(Element.I32) if by_index else payload
        b.update(TMulsOp, numbers, -1)
        b.update(TAddsOp, numbers, _FIRST_RANK)
        blocks = records.sort_blocks(runs.address, scores, payload)
        runs = records.merge_tree(blocks, spare, count)
        if runs.address == spare:
            spare = blocks.address
    return records.view("both", Run(runs.address, count))


def _unpack_phase(selection: Selection, stored: Matrix, block: int) -> Phase:
    """Turn the leading blocks into values and indices."""
    wanted = ceil_div(selection.k, block)

    def body(b: TileBuilder) -> None:
        inbox = Inbox(b, stored, 1, block * SLOTS)
        cut = Cut(stored.rows, selection.k, block, wanted, block)
        sink = ResultSink(Records(b), cut, selection)
        with b.share(stored.rows * wanted) as (step, item):
            row, n = item // wanted, item % wanted
            with inbox.receive(row, n * (block * SLOTS)) as tile:
                sink.put(Runs(tile.address, 1, 1, block, block), row, n, step)

    return Phase("unpack", stored.rows, wanted, body)

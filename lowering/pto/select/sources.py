"""From a chunk of global memory to its scores, and on to its best records."""

from collections.abc import Generator
from contextlib import contextmanager

from ....dialects.pto.arithmetic import TOrOp
from ....dialects.pto.types import Element
from ...builder import Scalar
from ..builder.ports import Inbox, columns_at
from ..builder.storage import View
from ..builder.tiles import WORD_BITS, TileBuilder
from ..keys import Notice, any_set, encode_chunk
from .records import Records
from .selection import Cut, Selection
from .sorters import MakeSorter
from .tree import Runs


class Reader:
    """Loads or computes the chunks of a selection's keys, and encodes them."""

    def __init__(self, b: TileBuilder, cut: Cut, selection: Selection) -> None:
        self.b, self.cut, self.selection = b, cut, selection
        if selection.prologue:
            self.source = selection.prologue(b, cut.batch, cut.chunk)
        else:
            self.source = Inbox(b, selection.x, cut.batch, cut.chunk, cut.slots)
        crowded = selection.crowded
        self.notice = crowded and _watch(b, cut.batch * cut.chunk, crowded)

    def fill(self, scores: View, row: Scalar, col: Scalar, turn: Scalar) -> None:
        b, keys = self.b, self.selection.keys
        b.phase("load the keys")
        cols = columns_at(b, self.selection.x, col, self.cut.chunk)
        lengths = self.selection.lengths_at(row, col)
        live = lengths.worth_loading(cols) if lengths else cols
        values = scores.holding(keys.element).valid(live)
        if isinstance(self.source, Inbox):
            with self.source.receive(row, col, turn=turn, cols=live) as loaded:
                b.copy(values, loaded)
        else:
            with b.scope():
                self.source(values, row, col)
        encode_chunk(b, keys, scores, cols, self.notice, lengths)


def _watch(b: TileBuilder, count: int, crowded: View) -> Notice:
    """Gathers the notices of a phase's tiles of `count` elements, and sums them up at its end."""
    seen = b.alloc("seen", Element.I32, 1, count // WORD_BITS)
    b.fill(seen, 0)
    b.on_close(lambda: any_set(b, seen, crowded))
    return lambda words: b.update(TOrOp, seen, words)


class SortedChunks:
    """The `Source` that hands each chunk to a `Sorter`."""

    def __init__(self, sorter: MakeSorter, records: Records, cut: Cut, selection: Selection):
        self.sorter = sorter(records, cut)
        self.reader = Reader(records.b, cut, selection)

    @contextmanager
    def runs(self, row: Scalar, col: Scalar, turn: Scalar, until: int) -> Generator[Runs]:
        yield self.sorter.sort(lambda scores: self.reader.fill(scores, row, col, turn), col, until)

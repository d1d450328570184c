"""A selection within UB, for rows that fit one tile. Its caller owns the loop and the ports."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace

from ....dialects.pto.arithmetic import TAddsOp
from ....dialects.pto.sync import Pipe
from ....dialects.pto.types import Element
from ...builder import Scalar
from ..builder.storage import View
from ..builder.tiles import TileBuilder
from ..keys import FloatKeys, Keys, Notice, any_set, encode_chunk
from .lengths import TileLengths
from .records import Records
from .selection import Cut, unpack
from .sorters import MakeSorter, Sorter
from .tree import Runs

Load = Callable[[View], None]
"""Writes the keys into the valid corner of a tile. It is called again for a crowded tile."""
Results = tuple[View | None, View | None]
"""The tiles for the values and for the indices, of `batch` × `keep`."""


@dataclass(frozen=True)
class TileSelector:
    """Takes `batch` rows in a tile of `cols` columns, and gives `keep` results for each."""

    cut: Cut
    keys: Keys
    sorter: MakeSorter

    @property
    def batch(self) -> int:
        return self.cut.batch

    @property
    def cols(self) -> int:
        return self.cut.chunk

    @property
    def keep(self) -> int:
        return self.cut.keep

    def prepare(self, b: TileBuilder, waits: bool = True) -> "TileSelection":
        """Call this once, before the loop. A caller that waits for a load of its own before each
        selection may pass `waits=False`, which saves the latency of a transfer."""
        records = Records(b)
        selection = TileSelection(records, self, self.sorter(records, self.cut))
        if waits:
            b.await_loads()
        return selection


@dataclass(frozen=True)
class TileSelection:
    records: Records
    selector: TileSelector
    sorter: Sorter

    def __call__(
        self, keys: View, values: View | None, indices: View | None, lengths: TileLengths | None
    ) -> None:
        """Select from a tile of `batch` rows, which stays as it is."""
        b, order, results = self.records.b, self.selector.keys, nullcontext((values, indices))
        if not (isinstance(order, FloatKeys) and order.stable and order.largest):
            self.run(lambda tile: b.copy_corner(tile, keys), results, lengths)
            return

        def load(tile: View) -> None:
            b.comment("Copy by adding 0, which also ties -0 with +0.")
            source = keys.valid(tile.valid_cols)
            is_flat = tile.is_full and source.is_full
            b.vector(TAddsOp, *(x.flat if is_flat else x for x in (tile, source)), 0.0)

        selector = replace(self.selector, keys=replace(order, stable=False))
        replace(self, selector=selector).run(load, results, lengths)

    def run(
        self,
        load: Load,
        results: AbstractContextManager[Results],
        lengths: TileLengths | None = None,
    ) -> None:
        """`results` is entered only once the tile is sorted, and may not allocate."""
        records, b = self.records, self.records.b
        keys, keep = self.selector.keys, self.selector.keep
        crowded: list[Scalar] = []

        def notice(words: View) -> None:
            # Reading this before the sort lets the scalar pipe run ahead while the sort goes on.
            answer = b.alloc("crowded", Element.F32, 1, 1)
            any_set(b, words, answer)
            b.handshake(Pipe.V, Pipe.S, 0)
            crowded.append(b.read(answer.holding(Element.I32), 0, guess=0))

        with ExitStack() as stack:
            with b.scope():
                runs = self._sort(load, keys, notice if keys.can_crowd else None, lengths)
                values, indices = stack.enter_context(results)
                unpack(records, keys, runs, keep, values, indices)
            if crowded:
                with b.unlikely(crowded[0]), b.scope():
                    self._correct(load, values, indices, lengths)
            if lengths:
                lengths.pad_results(keep, keys.largest, values, indices)

    def _correct(
        self, load: Load, values: View | None, indices: View | None, lengths: TileLengths | None
    ) -> None:
        records, b = self.records, self.records.b
        keys, keep = self.selector.keys, self.selector.keep
        b.comment("Some values of this tile share a score. Sort it again, by their classes.")
        runs = self._sort(load, keys.by_class, None, lengths)
        classes = b.alloc("classes", keys.element, runs.rows, keep)
        places = indices and b.alloc_like("places", indices)
        unpack(records, keys.by_class, runs, keep, classes, places)
        plain = keys.join(b, values, classes)
        if indices and places:
            b.keep(plain, indices, places)

    def _sort(
        self, load: Load, keys: Keys, notice: Notice | None, lengths: TileLengths | None
    ) -> Runs:
        b, width = self.records.b, self.selector.cut.width

        def fill(scores: View) -> None:
            b.phase("load the keys")
            with b.scope():
                load(scores.holding(keys.element).valid(width))
            encode_chunk(b, keys, scores, width, notice, lengths)

        return self.sorter.sort(fill, 0, until=1)

"""The state of one core in a streaming selection: the best run so far, in bitonic order.

The better half of two runs that are sorted in opposite directions is their elementwise maximum, and
is bitonic. Sorting it again takes only the last phase of a bitonic sort, which is put off until the
run is used and its direction is known.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from .....dialects.ttkernel.chips import TILE
from ....builder import Scalar
from ....chunks import ceil_log2
from ...builder.calls import TileOps
from ...builder.kernel import Buffer, Compute
from ...builder.tiles import ASCENDING, DESCENDING
from ..estimates import DECODE
from .networks import Blocks
from .ports import Input, Output
from .records import Records


class Selector(ABC):
    records: Records
    work: Buffer
    """Holds the run between steps."""

    @abstractmethod
    def take(self, source: Input, first: Scalar, has_run: Scalar) -> None:
        """Takes in the chunk of the input that starts at tile `first`."""

    @abstractmethod
    def adopt(self, other: Selector, change: Callable[[], None]) -> None:
        """Takes over a run of other records, which `change` converts in both slots of DST."""

    @abstractmethod
    def send(self, outbox: Buffer) -> None:
        """Gives the run away, in the form that `absorb` takes."""

    @abstractmethod
    def absorb(self, inbox: Buffer, outbox: Buffer | None = None) -> None:
        """Takes in another core's run. Before that, it sends a copy of its own to `outbox`."""

    @abstractmethod
    def finish(self, output: Output) -> None:
        """Gives the run away as the result."""


def _last_level(run: int) -> int:
    """The merge that joins the runs at the top of the two slots."""
    return 0 if run == 1 else ceil_log2(TILE // run)


def _merge_slots(ops: TileOps, records: Records) -> None:
    records.merge(ops, TILE if records.run == 1 else records.run, _last_level(records.run))


def _rebuild_slots(ops: TileOps, records: Records) -> None:
    if records.run > 1:
        records.rebuild(ops, records.run, level=max(_last_level(records.run) - 1, 0))


def select_fresh(ops: TileOps, records: Records) -> None:
    """Leaves the best run of two fresh tiles at the top of slot 0."""
    if (run := records.run) > 1:
        records.sort(ops, run)
    for level in range(_last_level(run)):
        records.merge(ops, run, level)
        records.rebuild(ops, run, level=level)
    _merge_slots(ops, records)


def select_better(ops: TileOps, records: Records) -> None:
    """Leaves the best of the runs at the top of both slots in slot 0."""
    _rebuild_slots(ops, records)
    _merge_slots(ops, records)


def sort_best(ops: TileOps, records: Records) -> None:
    """Sorts the run that both slots hold."""
    if records.run == 1:
        records.sort(ops, TILE)
    _rebuild_slots(ops, records)


class TileSelector(Selector):
    """For runs that fit in a tile: a chunk is two tiles, and takes one visit of DST.

    The network stops at the length of the run. A run of one is a plain running maximum of each row
    of the tile, and nothing is sorted until the end.
    """

    def __init__(self, b: Compute, records: Records) -> None:
        self.b, self.records, self.pages = b, records, records.pages(1)
        self.work = records.buffer("work", 2)

    def take(self, source: Input, first: Scalar, has_run: Scalar) -> None:
        b = self.b
        with b.producing(self.work, self.pages), b.visit():
            source.load_pair(b, first)
            select_fresh(b, self.records)
            with b.when(has_run):
                self._load(self.work, 1)
                select_better(b, self.records)
            self.records.store(b, self.work, 0)

    def adopt(self, other: Selector, change: Callable[[], None]) -> None:
        b, pages = self.b, other.records.pages(1)
        with b.consuming(other.work, pages), b.producing(self.work, self.pages), b.visit():
            for slot in (0, 1):
                other.records.load(b, other.work, 0, slot)
            change()
            self.records.store(b, self.work, 0)

    def send(self, outbox: Buffer) -> None:
        self._copy(outbox)
        self.b.pop_front(self.work, self.pages)

    def absorb(self, inbox: Buffer, outbox: Buffer | None = None) -> None:
        if outbox:
            self._copy(outbox)
        with self.b.producing(self.work, self.pages), self.b.visit():
            self._load(self.work, 0)
            self._load(inbox, 1)
            select_better(self.b, self.records)
            self.records.store(self.b, self.work, 0)

    def finish(self, output: Output) -> None:
        b, records, work = self.b, self.records, self.work
        if records.needs_last_phase:
            with b.consuming(work, self.pages), b.producing(work, self.pages), b.visit():
                for slot in (0, 1):
                    records.load(b, work, 0, slot)
                sort_best(b, records)
                records.store(b, work, 0)
        b.phase(DECODE)
        with b.consuming(work, self.pages):
            output.emit(b, work, 0)

    def _load(self, source: Buffer, slot: int) -> None:
        with self.b.consuming(source, self.pages):
            self.records.load(self.b, source, 0, slot)

    def _copy(self, target: Buffer) -> None:
        b = self.b
        b.wait_front(self.work, self.pages)
        with b.producing(target, self.pages), b.visit():
            self.records.load(b, self.work, 0, 0)
            self.records.store(b, target, 0)


class BlockSelector(Selector):
    """For longer runs: a chunk is a block as long as the run."""

    def __init__(self, b: Compute, records: Records) -> None:
        self.b, self.records, self.blocks = b, records, Blocks(b, records, records.run_tiles)
        self.work, self.best = self.blocks.work, records.buffer("best", records.run_tiles)

    def take(self, source: Input, first: Scalar, has_run: Scalar) -> None:
        with self.b.when(has_run):
            self._sort(self.best, DESCENDING)
        self.blocks.make_bitonic(source, first)
        with self.b.when(has_run):
            self._sort(self.work, ASCENDING)
            self.blocks.keep_best(self.best, self.work, self.work)

    def adopt(self, other: Selector, change: Callable[[], None]) -> None:
        self.blocks.convert(other.work, other.records, change)

    def send(self, outbox: Buffer) -> None:
        self._sort(outbox, ASCENDING)

    def absorb(self, inbox: Buffer, outbox: Buffer | None = None) -> None:
        self._sort(self.best, DESCENDING)
        if outbox:
            self.blocks.duplicate(self.best)
            self.send(outbox)
        self.blocks.keep_best(self.best, inbox, self.work)

    def finish(self, output: Output) -> None:
        self.blocks.emit_sorted(self.work, self.blocks.layers, 0, output)

    def _sort(self, target: Buffer, direction: int) -> None:
        self.blocks.sort_bitonic(self.work, self.blocks.into(target), direction)

"""One launch of a selection: how its cores share the rows, and how long it takes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import bf16, f32, i32
from xdsl.ir import SSAValue

from .....dialects.ttkernel import costs
from .....dialects.ttkernel.chips import ROUTINE_BYTES
from ....builder import Scalar, equal, maximum, minimum, named
from ....chunks import ceil_div, share
from ....host import HostBuilder
from ....planning import Unsupported
from ...builder.dry import DryCompute, stand_in
from ...builder.kernel import Compute, KernelBuilder, Mover
from ...builder.stages import Epilogue, Fusion, Prologue, Room
from ...builder.tiles import build_program
from ..estimates import STREAM, Round, Teams
from ..selection import Selection
from .dst import Transport
from .horizon import Horizon
from .results import INDICES, VALUES, Results
from .sources import Computed, Elements, Ends, Source
from .strategy import Design

_MOST_JOINING_BYTES = 6 << 10
"""What the routines that hand over keys and results add to its code."""
_MOST_L1_BYTES, _MOST_BUFFERS = 256 << 10, 8
"""What no launch's own circular buffers exceed."""


class Chunks(NamedTuple):
    """The chunks of a band that one node takes: `turns` of them, from `first` on."""

    source: Source
    """It knows where the band's rows end."""
    first: Scalar
    turns: Scalar
    step: int = 1


class Launch(Design):
    """Teams of `split` cores, the *nodes*, take a band at a time, in chunks of some units."""

    PEELED: ClassVar[int] = 0
    """How many of a node's chunks come before its loop, if it cannot skip any."""
    all_chunks: int
    chunk_units: int
    before: Prologue | None = None
    after: Epilogue | None = None
    horizon: Horizon | None = None

    results: Results

    def __init__(self, selection: Selection, source: Source, split: int) -> None:
        self.selection, self.source, self.split, self.bands = selection, source, split, source.bands
        self.rounds = ceil_div(self.bands.count, selection.chip.cores // split)
        self.teams = ceil_div(self.bands.count, self.rounds)
        self.transport = Transport.of(selection.chip)
        if source.tiles.selection.lengths:  # An estimate is that of whole rows.
            self.horizon = Horizon(stand_in(i32), source.tiles.selection, self.bands, skips=False)

    @abstractmethod
    def read(self, b: Mover, tensors: Sequence[SSAValue]) -> None: ...

    @abstractmethod
    def compute(self, b: Compute) -> None: ...

    @abstractmethod
    def write(self, b: Mover, tensors: dict[str, SSAValue]) -> None: ...

    @property
    def own_units(self) -> int:
        """How many units of a band the busiest node takes."""
        return ceil_div(self.all_chunks, self.split) * self.chunk_units

    @property
    def takes_epilogue(self) -> bool:
        return False

    @property
    def interleaves(self) -> bool:
        """Whether nodes can take chunks in turn, so that a short row keeps all of them busy."""
        return True

    @abstractmethod
    def waiting_cycles(self) -> float:
        """How long node 0 waits for the others, in each band."""

    @property
    def writers(self) -> int:
        """How many nodes of a team write results."""
        return 1

    @contextmanager
    def each_band(self, b: KernelBuilder) -> Generator[tuple[Scalar, Scalar]]:
        """Gives the core's node, and the band."""
        team, node = 0, 0
        if self.teams > 1:
            team, node = b.core() // self.split, b.core() % self.split
        elif self.split > 1:
            node = b.core()
        with b.strided(team, self.bands.count, self.teams, name="band") as band:
            yield named("node", node), band

    def _chunks(self, node: Scalar, ends: Ends) -> Chunks:
        """A horizon leaves out the chunks that start past it. The audit needs one to remain."""
        first, end = share(self.all_chunks, self.split, node)
        fewer, more = divmod(self.all_chunks, self.split)
        own = Chunks(self.source.within(ends), first, end - first if more else fewer)
        if ends.horizon is None or not self._skips_chunks:
            return own
        if self.interleaves:
            own = own._replace(first=node, step=self.split)
        span = self.chunk_units * self.source.span
        keys = self.source.keys_before(ends.horizon)
        ahead = maximum((keys + (span - 1)) // span - own.first, 0)
        needed = minimum((ahead + (own.step - 1)) // own.step, own.turns)
        return own._replace(turns=named("chunks", maximum(needed, 1)))

    def each_chunk(self, b: KernelBuilder, chunks: Chunks) -> Iterator[tuple[Scalar, Scalar]]:
        """Gives the first unit of each chunk, and whether it is the node's first chunk."""

        def first_unit(turn: Scalar) -> Scalar:
            return named("first_unit", (chunks.first + turn * chunks.step) * self.chunk_units)

        peeled = 0 if self._skips_chunks else self.PEELED
        yield from ((first_unit(turn), turn == 0) for turn in range(peeled))
        if self.all_chunks > peeled * self.split:
            with b.loop(peeled, chunks.turns, name="chunk") as turn:
                yield first_unit(turn), not peeled and equal(turn, 0)

    def _each_unit(self, b: KernelBuilder, chunks: Chunks) -> Iterator[Scalar]:
        if not self._skips_chunks:
            with b.loop(0, chunks.turns * self.chunk_units, name="n") as n:
                yield named("unit", chunks.first * self.chunk_units + n)
            return
        for first, _ in self.each_chunk(b, chunks):
            with b.loop(0, self.chunk_units, name="n") as n:
                yield named("unit", first + n)

    def read_share(self, b: Mover, tensors: Sequence[SSAValue], node: Scalar, band: Scalar) -> None:
        b.phase(STREAM)
        chunks = self._chunks(node, self.horizon.find(b, band) if self.horizon else Ends())
        units = self._each_unit(b, chunks)
        if self.before:
            self.before.read(b, self.bands.place(band), units)
            return
        for unit in units:
            chunks.source.read(b, tensors, band, unit)

    @contextmanager
    def selecting(self, b: Compute, node: Scalar, band: Scalar) -> Generator[Chunks]:
        """Makes the keys if a prologue has to, and then holds DST for the selection."""
        chunks = self._chunks(node, self.horizon.take(b, band) if self.horizon else Ends())
        if self.before:
            self.before.compute(b, self._each_unit(b, chunks))
        with b.visit():
            b.phase(STREAM)
            yield chunks

    def fusion(self) -> Fusion:
        takes_prologue = isinstance(self.source, Elements) and self.source.tiles.is_aligned
        takes = takes_prologue, self.takes_epilogue
        units = self.all_chunks * self.chunk_units
        return Fusion(
            *takes, self.bands.height, self.rounds, units, self.own_units, self._least_units
        )

    @property
    def _least_units(self) -> int:
        return self.chunk_units if isinstance(self.source, Elements) else self.own_units

    @property
    def _skips_chunks(self) -> bool:
        return bool(self.horizon and self.horizon.skips) and not self.source.skips_within_units

    def unit_cycles(self) -> float:
        self.compute(compute := DryCompute(self.selection.chip))
        return compute.phases[STREAM] / (self.rounds * self.own_units)

    def room(self) -> Room:
        self.compute(compute := DryCompute(self.selection.chip))
        taken = Room(compute.code_bytes + _MOST_JOINING_BYTES, _MOST_L1_BYTES, _MOST_BUFFERS)
        return Room.of(self.selection.chip).less(taken)

    def joined(
        self, before: Prologue | None, after: Epilogue | None, horizon: SSAValue | None
    ) -> Self:
        launch = copy(self)
        launch.before, launch.after = before, after
        if before:
            launch.source = Computed(self.source, before)
        has_choice = self.chunk_units < self.own_units or self.source.skips_within_units
        skips = has_choice and not (before and before.needs_all_units)
        if horizon and (skips or self.selection.lengths):
            launch.horizon = Horizon(horizon, self.source.tiles.selection, self.bands, skips)
        return launch

    def build(
        self, host: HostBuilder, name: str, inputs: Sequence[SSAValue], outputs: dict[str, SSAValue]
    ) -> None:
        build_program(
            host,
            name,
            lambda b: self.read(b, inputs),
            self.compute,
            lambda b: self.write(b, outputs),
            dst_full_sync_en=True,
        ).launch(self.teams * self.split)

    def estimate(self) -> float:
        chip = self.selection.chip
        keys, words = stand_in(f32 if self.source.tiles.element_bytes == 4 else bf16), stand_in(i32)
        run = Round.of(
            chip,
            self.rounds,
            lambda b: self.read(b, (keys, words)),
            self.compute,
            lambda b: self.write(b, {VALUES: keys, INDICES: words}),
        )
        if run.code_bytes > ROUTINE_BYTES:
            raise Unsupported("needs too much code")
        # The dry run takes every piece of a tile for one that is written.
        filled, latency = self.results.filled, costs.fabric(chip).dram_latency
        writing = run.writing * filled + latency * (1 - filled)
        return replace(run, writing=writing, bytes_out=run.bytes_out * filled).launch_cycles(
            Teams(self.teams, self.split, self.rounds, self.writers),
            self.waiting_cycles(),
            reads=self.own_units * self.source.batches,
        )

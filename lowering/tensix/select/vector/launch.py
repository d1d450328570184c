"""One launch of a selection: how its cores share the rows, and how long it takes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from xdsl.ir import SSAValue

from .....dialects.ttkernel import DataFormat, costs
from .....dialects.ttkernel.chips import ROUTINE_BYTES
from ....builder import Scalar, named
from ....chunks import ceil_div
from ....host import HostBuilder
from ....planning import Unsupported
from ...builder.kernel import Compute, KernelBuilder, Mover
from ...builder.tiles import build_program
from ..links import Link
from ..selection import Selection
from .dst import Transport
from .estimates import DryCompute, DryMover
from .results import INDICES, VALUES, Results
from .sources import Source
from .strategy import Design

STREAM = "select from this core's share"
"""The phase in which the reader and the compute kernel work at the same time."""
DECODE, WRITE = "decode and transpose the results", "write the results"


class Launch(Design):
    """Teams of `split` cores, the *nodes*, take a band at a time."""

    results: Results

    def __init__(self, selection: Selection, source: Source, split: int) -> None:
        self.selection, self.source, self.split, self.bands = selection, source, split, source.bands
        self.rounds = ceil_div(self.bands.count, selection.chip.cores // split)
        self.teams = ceil_div(self.bands.count, self.rounds)
        self.transport = Transport.of(selection.chip)

    @abstractmethod
    def read(self, b: Mover, tensors: Sequence[SSAValue]) -> None: ...

    @abstractmethod
    def compute(self, b: Compute) -> None: ...

    @abstractmethod
    def write(self, b: Mover, tensors: dict[str, SSAValue]) -> None: ...

    @property
    @abstractmethod
    def own_units(self) -> int:
        """How many units of a band the busiest node takes."""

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

    def transfer_cycles(self, link: Link) -> float:
        """From a full outbox to a full inbox. The last signal's reply is not waited for."""
        link.send(writer := DryMover(self.selection.chip), 0)
        return writer.cycles - writer.fabric.core_latency / 2

    def estimate(self) -> float:
        """The slowest kernel sets the pace. The others add what comes before and after it."""
        chip = self.selection.chip
        keys, words = self.selection.element.tile_bytes, DataFormat.INT32.tile_bytes
        self.compute(compute := DryCompute(chip))
        if compute.code_bytes > ROUTINE_BYTES:
            raise Unsupported("needs too much code")
        self.read(reader := DryMover(chip), cast(Any, (keys, words)))
        self.write(writer := DryMover(chip), cast(Any, {VALUES: keys, INDICES: words}))

        filled, latency = self.results.filled, writer.fabric.dram_latency
        rate = reader.fabric.dram_bytes_per_cycle / self.teams
        dram_in = reader.dram_bytes * self.split / rate
        dram_out = writer.dram_bytes * filled * self.writers / rate
        reading = max(reader.phases[STREAM], dram_in) / self.rounds
        writing = (
            max(writer.phases[WRITE] * filled + latency * (1 - filled), dram_out) / self.rounds
        )
        working = compute.cycles / self.rounds + self.waiting_cycles()
        streaming = compute.phases[STREAM] / self.rounds
        steps = self.own_units * self.source.batches
        # Reading and streaming overlap, but for the first step of the one or the last of the other.
        first_band = working + max(reading / steps, reading - streaming + streaming / steps)
        pace = max(working, reading, writing, (dram_in + dram_out) / self.rounds)
        return costs.LAUNCH_CYCLES + first_band + (self.rounds - 1) * pace + writing

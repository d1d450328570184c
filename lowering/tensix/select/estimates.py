"""How long a launch takes, from a dry run of its three kernels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import i32

from ....dialects import ttkernel as tt
from ....dialects.ttkernel import costs
from ..builder.dry import DryCompute, DryMover, stand_in
from ..builder.kernel import Compute, Mover

STREAM = "select from this core's share"
"""The phase in which the reader and the compute kernel work at the same time."""
DECODE, WRITE = "decode and transpose the results", "write the results"
"""The phases in which the compute kernel and the writer do."""


@dataclass(frozen=True)
class Teams:
    """`count` teams of `split` cores, of which each takes some rows in each of the `rounds`."""

    count: int
    split: int
    rounds: int
    writers: int = 1
    """How many cores of a team write results."""


@dataclass(frozen=True)
class Round:
    """What core 0 does in one round, in cycles and in bytes of DRAM."""

    chip: tt.Chip
    working: float
    """All phases of the compute kernel."""
    streaming: float
    decoding: float
    reading: float
    writing: float
    bytes_in: float
    bytes_out: float
    opening: float
    """Reading the tables, which only the first round does."""
    table_bytes: float
    code_bytes: int

    @staticmethod
    def of(
        chip: tt.Chip,
        rounds: int,
        read: Callable[[Mover], None],
        compute: Callable[[Compute], None],
        write: Callable[[Mover], None],
        whole_dst: bool = True,
        parameters: Mapping[str, int] | None = None,
    ) -> Round:
        """Follows kernels that loop over so many rounds."""
        compute(computer := DryCompute(chip, parameters, whole_dst))
        read(reader := DryMover(chip, parameters))
        write(writer := DryMover(chip, parameters))
        opener = DryMover(chip)
        for table in computer.tables:
            table.read(opener, stand_in(i32))
        return Round(
            chip,
            working=computer.cycles / rounds,
            streaming=computer.phases[STREAM] / rounds,
            decoding=computer.phases[DECODE] / rounds,
            reading=reader.phases[STREAM] / rounds,
            writing=writer.phases[WRITE] / rounds,
            bytes_in=reader.dram_bytes / rounds,
            bytes_out=writer.dram_bytes / rounds,
            opening=opener.cycles,
            table_bytes=opener.dram_bytes,
            code_bytes=computer.code_bytes,
        )

    def launch_cycles(
        self, teams: Teams, waiting: float = 0, reads: int = 1, writes: int = 1
    ) -> float:
        """The slowest kernel sets the pace. The others add what comes before and after it.

        In each round, the core is `waiting` so many cycles for others. It gets its input in `reads`
        steps, and hands on its results in `writes` steps.
        """
        rate = costs.fabric(self.chip).dram_bytes_per_cycle / teams.count
        dram_in = self.bytes_in * teams.split / rate
        dram_out = self.bytes_out * teams.writers / rate
        reading, writing = max(self.reading, dram_in), max(self.writing, dram_out)
        working = self.working + waiting
        return (
            costs.LAUNCH_CYCLES
            + max(self.opening, self.table_bytes * teams.split / rate)
            + _overhang(reading, self.streaming, reads)
            + working
            + (teams.rounds - 1) * max(working, reading, writing, dram_in + dram_out)
            + _overhang(writing, self.decoding, writes)
        )


def _overhang(moving: float, computing: float, steps: int) -> float:
    """What moving data adds to the computing with which it overlaps in all steps but one."""
    return max(moving / steps, moving - computing + computing / steps)

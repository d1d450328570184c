"""A program is a list of phases. They share a launch, in which the cores meet where they must."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ....dialects.pto.chips import MAX_REPEAT, Chip
from ...builder import Scalar
from ...chunks import ceil_div
from .tiles import TileBuilder


@dataclass(frozen=True)
class Phase:
    """One pass over global memory, in which the cores divide `rows` × `parts` items."""

    name: str
    rows: int
    parts: int
    body: Callable[..., None]
    """Takes a `TileBuilder`, then one scalar for each of `parameters`."""
    parameters: Sequence[str] = ()
    calls: Sequence[Sequence[int]] = ((),)
    """The values of the parameters, for each time that the phase is launched."""
    syncs: bool = False
    """Whether the body calls `sync_cores`, so that its launch may have no other cores."""
    batch: int = 1
    """The items that a core takes in one step. No core may have fewer."""

    def cores(self, chip: Chip) -> int:
        return max(1, min(chip.cores, self.rows * self.parts // self.batch))

    @property
    def keeps_rows(self) -> bool:
        """Whether each core reads and writes only its own share of the rows."""
        return self.parts == 1 and not self.parameters and not self.syncs


def row_phase(name: str, rows: int, body: Callable[[TileBuilder], None]) -> Phase:
    return Phase(name, rows, 1, body)


def together(first: Phase, second: Phase) -> Phase:
    """Two phases that are cut alike and do not depend on each other, in the same launches."""

    def body(b: TileBuilder, *arguments: Scalar) -> None:
        first.body(b, *arguments)
        b.next_phase()
        second.body(b, *arguments)

    return replace(first, body=body)


def launches(phases: Sequence[Phase], chip: Chip) -> list[list[Phase]]:
    """The phases of each kernel. One with parameters has a kernel to itself."""
    groups: list[list[Phase]] = []
    for phase in phases:
        joined = [*groups[-1], phase] if groups else []
        cores = cores_of(joined, chip)
        if joined and not any(x.parameters or (x.syncs and x.cores(chip) < cores) for x in joined):
            groups[-1] = joined
        else:
            groups.append([phase])
    return groups


def cores_of(phases: Sequence[Phase], chip: Chip) -> int:
    return max((phase.cores(chip) for phase in phases), default=0)


def stays_on_core(chip: Chip, first: Phase, second: Phase) -> bool:
    """Whether each core reads in the second phase only what it wrote itself in the first."""
    alike = first.rows == second.rows and first.cores(chip) == second.cores(chip)
    return alike and first.keeps_rows and second.keeps_rows


def run_phases(b: TileBuilder, phases: Sequence[Phase], *arguments: Scalar) -> None:
    """Run phases in turn within one kernel."""
    for n, phase in enumerate(phases):
        if n and stays_on_core(b.chip, phases[n - 1], phase):
            b.next_phase()
        elif n:
            b.start_afresh()
            b.sync_cores()
        b.phase(phase.name)
        with b.on_cores(phase.cores(b.chip)):
            phase.body(b, *arguments)
            b.close()


def even_batch(rows: int, cores: int, limit: int) -> int:
    """The batch of at most `limit` rows that takes the fewest steps, and repeats fewest rows."""
    most = ceil_div(rows, cores)
    return ceil_div(most, ceil_div(most, max(1, min(limit, rows // cores, MAX_REPEAT))))

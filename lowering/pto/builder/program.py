"""A program is a list of phases, which share a launch wherever no core needs another's result."""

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

    def cores(self, chip: Chip) -> int:
        return min(chip.cores, self.rows * self.parts)

    @property
    def keeps_rows(self) -> bool:
        """Whether each core reads and writes only its own share of the rows."""
        return self.parts == 1 and not self.parameters


def row_phase(name: str, rows: int, body: Callable[[TileBuilder], None]) -> Phase:
    return Phase(name, rows, 1, body)


def together(first: Phase, second: Phase) -> Phase:
    """Two phases that are cut alike and do not depend on each other, in the same launches."""

    def body(b: TileBuilder, *arguments: Scalar) -> None:
        first.body(b, *arguments)
        b.next_phase()
        second.body(b, *arguments)

    return replace(first, body=body)


def launches(phases: Sequence[Phase]) -> list[list[Phase]]:
    groups: list[list[Phase]] = []
    for phase in phases:
        last = groups[-1][-1] if groups else None
        if last and last.keeps_rows and phase.keeps_rows and last.rows == phase.rows:
            groups[-1].append(phase)
        else:
            groups.append([phase])
    return groups


def even_batch(rows: int, cores: int, limit: int) -> int:
    """The batch of at most `limit` rows that takes the fewest steps, and repeats fewest rows."""
    most = ceil_div(rows, cores)
    return ceil_div(most, ceil_div(most, max(1, min(limit, rows // cores, MAX_REPEAT))))

"""How row-wise work joins a selection's launch, before it or after it.

The launch calls the methods of a stage from its three kernels, once for each band of rows. Keys and
results pass between the two through L1. DST has 32 bits and is whole.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ....dialects import ttkernel as tt
from ....dialects.ttkernel.chips import ROUTINE_BYTES
from ...builder import Scalar
from ...host import HostBuilder
from ...planning import Plan, Problem, Strategy
from .kernel import Compute, Mover

Place = tuple[Scalar, Scalar]
"""The row of tiles that holds a band, and the band's first row in it."""


class Room(NamedTuple):
    """What a core has, or what a kernel takes of it."""

    code_bytes: int
    l1_bytes: int
    buffers: int

    @staticmethod
    def of(chip: tt.Chip) -> "Room":
        return Room(ROUTINE_BYTES, chip.buffer_bytes, chip.circular_buffers)

    def less(self, taken: "Room") -> "Room":
        return Room(*(have - used for have, used in zip(self, taken, strict=True)))


class Prologue(ABC):
    """Computes the keys of a core's `units` of a band, before the selection acquires DST."""

    needs_all_units: bool
    """Whether it goes through whole rows, whatever `units` it is given."""

    @abstractmethod
    def read(self, b: Mover, place: Place, units: Iterable[Scalar]) -> None: ...

    @abstractmethod
    def compute(self, b: Compute, units: Iterable[Scalar]) -> None: ...

    @abstractmethod
    def write(self, b: Mover, place: Place) -> None: ...

    @abstractmethod
    def load(self, b: Compute, tile: Scalar) -> None:
        """Brings the next unit of keys to DST, transposed. A bf16 arrives in the low half.

        On Wormhole, a unit of f32 also overwrites the next tile.
        """


class Epilogue(ABC):
    """Takes the results of a band in place of the tensors that would hold them.

    The selection leaves them in DST as *columns*, as `rowwise.columns` lays them out: from tile
    `SPARE` on, the values and then the indices, of which each starts a tile. Both halves of the
    lanes have the rows of a band that is lower than a tile.
    """

    takes: tuple[bool, bool]
    """Whether it takes the values, and the indices."""

    @abstractmethod
    def pack(self, b: Compute) -> None:
        """Takes the columns out of DST, which ends the computing in this use of it."""

    @abstractmethod
    def read(self, b: Mover, place: Place) -> None: ...

    @abstractmethod
    def compute(self, b: Compute) -> None: ...

    @abstractmethod
    def write(self, b: Mover, place: Place) -> None: ...


class Fusion(NamedTuple):
    """The stages that a plan can take, and how its cores share the keys."""

    takes_before: bool
    takes_after: bool
    height: int
    """The rows of a band."""
    rounds: int
    """How many bands the busiest core takes."""
    units: int
    """How many units a band has, with those of padding."""
    own_units: int
    """How many of those the busiest core takes."""
    least_units: int
    """How many it takes however near the horizon is."""


class FusingStrategy(Strategy):
    @abstractmethod
    def fusion(self, problem: Problem, plan: Plan) -> Fusion: ...

    @abstractmethod
    def room(self, problem: Problem, plan: Plan) -> Room:
        """What the launch that takes stages leaves to them."""

    @abstractmethod
    def unit_cycles(self, problem: Problem, plan: Plan) -> float:
        """What a core saves on each unit that it skips."""

    @abstractmethod
    def build(
        self,
        host: HostBuilder,
        problem: Problem,
        plan: Plan,
        operands: Sequence[SSAValue],
        before: Prologue | None = None,
        after: Epilogue | None = None,
    ) -> Sequence[SSAValue | None]:
        """With `before`, the keys are not among `operands`. With `after`, no result is written."""

"""How row-wise work joins a selection's launch, before it or after it.

The two pass each other *column tiles* in L1. These are tiles of 32-bit words in which each vector
is one column of 32 rows, as `rowwise.columns` lays them out, packs and unpacks them.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ....dialects import ttkernel as tt
from ....dialects.ttkernel.chips import ROUTINE_BYTES
from ...builder import Scalar
from ...host import HostBuilder
from ...planning import Plan, Problem, Strategy
from .kernel import Buffer, Compute, Mover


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


class Stage(ABC):
    """Row-wise work on one row of tiles. Each of a core's three kernels calls its own method.

    DST has 32 bits and is whole. It is released before `compute`, and after it.
    """

    buffers: Sequence[Buffer | None]
    """Before a selection: the keys, all of which `compute` pushes. After it: the values and the
    indices, all of which the selection pushes first. None stands for a result that is not used."""

    @abstractmethod
    def read(self, b: Mover, tile_row: Scalar) -> None: ...

    @abstractmethod
    def compute(self, b: Compute, tile_row: Scalar) -> None: ...

    @abstractmethod
    def write(self, b: Mover, tile_row: Scalar) -> None: ...


class Fusion(NamedTuple):
    """The stages that a plan can take, and the room that it leaves them."""

    takes_before: bool
    takes_after: bool
    room: Room


class FusingStrategy(Strategy):
    @abstractmethod
    def fusion(self, problem: Problem, plan: Plan) -> Fusion: ...

    @abstractmethod
    def build(
        self,
        host: HostBuilder,
        problem: Problem,
        plan: Plan,
        operands: Sequence[SSAValue],
        before: Stage | None = None,
        after: Stage | None = None,
    ) -> Sequence[SSAValue | None]:
        """With `before`, `operands` is empty. With `after`, nothing is written or returned."""

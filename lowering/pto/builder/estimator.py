"""Estimates for the planner: a kernel's code is walked once, and each loop multiplies its body."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from ....dialects.pto import costs
from ....dialects.pto.base import VectorOp
from ....dialects.pto.chips import RECORD_BYTES, Chip
from ....dialects.pto.manual import Order, manual_cycles
from ....dialects.pto.sorts import TMrgSortOp, TSort32Op
from ....dialects.pto.sync import FlagOp, Pipe, SetFlagOp
from ....dialects.pto.types import Tile
from ...builder import Scalar
from ...chunks import ceil_div
from .program import Phase, cores_of, launches, run_phases
from .storage import View, Window
from .tiles import INF, DoesNotFit, Operand, TileBuilder

WayT = TypeVar("WayT", bound=Callable[..., None])

_MEMORY = "memory"
"""Global memory, which the pipes of all cores share."""


def estimate(phases: Sequence[Phase], chip: Chip) -> float:
    """The cycles of a program. Raises `DoesNotFit` if the chip cannot run it."""
    cycles = 0.0
    for group in launches(phases, chip):
        # Launches of one kernel differ only in how many items they have, which comes first.
        known: dict[tuple[int, ...], float] = {}
        for call in group[0].calls:
            if (key := tuple(call[:1])) not in known:
                estimator = Estimator(chip, cores_of(group, chip))
                run_phases(estimator, group, *call)
                known[key] = estimator.cycles
            cycles += known[key] + costs.of(chip).launch
    return cycles


def cheapest(chip: Chip, first_free: int, ways: Sequence[WayT], *arguments: object) -> WayT:
    """The way that takes the fewest cycles, of those that fit UB from `first_free` on.

    Each is called with a builder, and then with `arguments`.
    """

    def cycles(way: WayT) -> float:
        trial = Estimator(chip, 1)
        try:
            trial.reserve(first_free)
            way(trial, *arguments)
        except DoesNotFit:
            return INF
        return trial.cycles

    return min(ways, key=cycles)


def _known(value: Scalar) -> int:
    assert isinstance(value, int)
    return value


def _tile(view: View) -> Tile:
    valid = _known(view.valid_rows), _known(view.valid_cols)
    return Tile(view.element, view.rows, view.cols, *valid)


class Estimator(TileBuilder):
    """Follows the busiest core through the middle turn of each loop. All its scalars are ints."""

    def __init__(self, chip: Chip, cores: int) -> None:
        super().__init__(chip, cores, 0)
        self._costs = costs.of(chip)
        self._launched = cores
        self._weight = 1.0
        self._busy: dict[str, float] = dict.fromkeys((Pipe.V, Pipe.MTE2, Pipe.MTE3, _MEMORY), 0.0)
        self._exposed = 0.0
        self._last_step = 0.0
        """The vector pipe's work on the last tile, which no load hides."""
        self._in_flight: set[Pipe] = set()

    @property
    def cycles(self) -> float:
        """The pipes overlap, but for the first load, the last step and the last store."""
        transfers = max(self._busy[each] for each in (Pipe.MTE2, Pipe.MTE3, _MEMORY))
        return max(self._busy[Pipe.V], transfers + self._last_step) + self._exposed

    @contextmanager
    def _scaled(self, factor: float) -> Generator[None]:
        weight = self._weight
        self._weight *= factor
        yield
        self._weight = weight

    @contextmanager
    def loop(self, count: Scalar, name: str) -> Generator[Scalar]:
        with self._scaled(_known(count)):
            yield (count - 1) // 2

    @contextmanager
    def when_less(self, lhs: Scalar, rhs: Scalar, share: float) -> Generator[None]:
        with self._scaled(share):
            yield

    def portion(self, total: Scalar, parts: int, part: Scalar) -> tuple[Scalar, Scalar]:
        return 0, ceil_div(_known(total), parts)

    def minimum(self, lhs: Scalar, rhs: Scalar) -> Scalar:
        return min(_known(lhs), _known(rhs))

    def maximum(self, lhs: Scalar, rhs: Scalar) -> Scalar:
        return max(_known(lhs), _known(rhs))

    def running(self, count: int, name: str, body: Callable[[Scalar, Scalar], Scalar]) -> None:
        with self._scaled(count):
            body(0, 0)

    def once(self, turn: Scalar) -> AbstractContextManager[None]:
        return self._scaled(1 / self._weight)

    @contextmanager
    def unlikely(self, condition: Scalar) -> Generator[None]:
        """The body is still walked, to see that it fits."""
        before = dict(self._busy), self._exposed, self._last_step, set(self._in_flight)
        yield
        self._busy, self._exposed, self._last_step, self._in_flight = before

    def otherwise(self) -> AbstractContextManager[None]:
        return self._scaled(1)

    def read(self, tile: View, offset: Scalar, guess: int, typical: bool = False) -> Scalar:
        self._exposed += self._weight * costs.SCALAR_READ
        return guess

    def phase(self, name: str) -> None:
        pass

    def sync_cores(self) -> None:
        self.barrier(Pipe.ALL)
        self._exposed += self._weight * self._costs.sync_all if self._launched > 1 else 0

    def vector(self, op: type[VectorOp], dst: View, *ins: Operand, mode: str | None = None) -> None:
        written, tiles = _tile(dst), [_tile(view) for view in ins if isinstance(view, View)]
        size = written.element.size
        if op is TMrgSortOp and len(tiles) > 1:
            merged = sum(tile.valid_cols for tile in tiles[:-1]) * size // RECORD_BYTES
            cycles = costs.merge_cycles(merged) + costs.copy_cycles(written.valid_cols * size)
        elif op is TSort32Op:
            cycles = costs.block_sort_cycles(written.bytes // RECORD_BYTES)
        elif op is TMrgSortOp:
            cycles = costs.merge_cycles(written.bytes // RECORD_BYTES)
        else:
            cycles = self._costs.vector_cycles(op, written, tiles)
        self._compute(cycles)

    def sort_elements(self, dst: View, sources: Sequence[View], order: Order) -> None:
        self._compute(manual_cycles(dst.bytes))

    def _compute(self, cycles: float) -> None:
        self._busy[Pipe.V] += self._weight * cycles
        self._last_step += min(1.0, self._weight) * cycles

    def _transfer(self, pipe: Pipe, view: View, bytes_per_cycle: float) -> None:
        tile = _tile(view)
        rows, row_bytes = tile.valid_rows, tile.valid_cols * tile.element.size
        own = costs.transfer_cycles(rows, row_bytes, bytes_per_cycle)
        shared = rows * row_bytes * self.cores / self._costs.memory_bytes_per_cycle
        self._hide(pipe, own)
        self._busy[_MEMORY] += max(0.0, self._weight - 1) * shared
        self._exposed += min(1.0, self._weight) * max(0.0, shared - own)
        self._in_flight.add(pipe)

    def _hide(self, pipe: Pipe, cycles: float) -> None:
        self._busy[pipe] += max(0.0, self._weight - 1) * cycles
        self._exposed += min(1.0, self._weight) * cycles

    def load(self, dst: View, src: Window) -> None:
        self._transfer(Pipe.MTE2, dst, costs.LOAD_BYTES_PER_CYCLE)

    def store(self, dst: Window, src: View) -> None:
        self._transfer(Pipe.MTE3, src, costs.STORE_BYTES_PER_CYCLE)

    def flag(self, op: type[FlagOp], source: Pipe, sink: Pipe, event: Scalar) -> None:
        """A flag is raised once the transfers before it have landed."""
        if op is SetFlagOp and source in self._in_flight:
            self._in_flight.remove(source)
            self._hide(source, costs.TRANSFER_LATENCY)

    def barrier(self, pipe: Pipe) -> None:
        for source in list(self._in_flight):
            self.flag(SetFlagOp, source, Pipe.S, 0)
        self._exposed, self._last_step = self.cycles, 0.0
        self._busy = dict.fromkeys(self._busy, 0.0)

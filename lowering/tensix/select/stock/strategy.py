"""What the strategies of stock calls share: the choice of records, and teams of cores."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from xdsl.ir import SSAValue

from .....dialects.elements import F32
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, named
from ....chunks import ceil_div
from ....host import HostBuilder
from ....planning import Plan, Problem, Strategy, Unsupported
from ...builder.kernel import Compute, KernelBuilder, Mover
from ...builder.tiles import build_program
from ..selection import Selection
from .estimates import Steps
from .ports import Output
from .ranked import RankedRecords
from .records import INDEX, KEY, FusedRecords, NarrowRecords, Records

FORMATS = {each.INDEX_BITS: each for each in (FusedRecords, NarrowRecords, RankedRecords, Records)}

_SMALL_BUFFERS = 96 * 1024
"""An upper bound on the L1 that tables, inputs and outputs take."""


def keeps_to_ttsim(problem: Problem) -> bool:
    """Whether a plan that ttsim cannot run is a last resort.

    For an unstable top-k or sort of f32 it is not. On Wormhole ttsim has no 32-bit unpacking, and
    doing without it would make ours slower than the vendor's kernel, which uses it too.
    """
    return problem.format != F32 or problem.stable


def fits(records: Records, tiles: int) -> bool:
    """Whether L1 has room for this many tiles of records."""
    spare = records.selection.chip.buffer_bytes - _SMALL_BUFFERS
    return records.bytes(tiles + 4) <= spare


@dataclass(frozen=True)
class Job:
    """A selection to build: from the tensor `x`, through `output`, into `results`."""

    host: HostBuilder
    x: SSAValue
    output: Output
    results: dict[int, SSAValue]


def count_groups(records: Records, split: int) -> int:
    """How many groups of `split` cores are needed to take all rows in the fewest rounds."""
    selection = records.selection
    rounds = ceil_div(selection.tile_rows, selection.chip.cores // split)
    return ceil_div(selection.tile_rows, rounds)


class GroupKernels(ABC):
    """One launch, in which groups of `split` cores, the *nodes*, take a row of tiles at a time."""

    def __init__(self, job: Job, split: int) -> None:
        self.job, self.records, self.split = job, job.output.records, split
        self.groups = count_groups(self.records, split)

    @abstractmethod
    def read(self, b: Mover, node: Scalar, tile_row: Scalar) -> None: ...

    @abstractmethod
    def compute(self, b: Compute, node: Scalar) -> None: ...

    @abstractmethod
    def write(self, b: Mover, node: Scalar, tile_row: Scalar) -> None: ...

    def launch(self, name: str) -> None:
        def read(b: Mover) -> None:
            with self._each_row(b) as (node, tile_row):
                self.read(b, node, tile_row)

        def compute(b: Compute) -> None:
            with self._each_row(b) as (node, _):
                self.compute(b, node)

        def write(b: Mover) -> None:
            with self._each_row(b) as (node, tile_row):
                self.write(b, node, tile_row)

        whole = self.records.uses_whole_dst
        program = build_program(self.job.host, name, read, compute, write, dst_full_sync_en=whole)
        program.launch(self.groups * self.split)

    @contextmanager
    def _each_row(self, b: KernelBuilder) -> Generator[tuple[Scalar, Scalar]]:
        group, node = 0, 0
        if self.groups > 1:
            group, node = b.core() // self.split, b.core() % self.split
        elif self.split > 1:
            node = b.core()
        rows = self.records.selection.tile_rows
        with b.strided(group, rows, self.groups, name="tile_row") as tile_row:
            yield named("node", node), tile_row


class SelectionStrategy(Strategy):
    """A way to find the best `k` of each row."""

    REFUSAL: ClassVar[str] = ""
    """Why there may be no plan."""

    @abstractmethod
    def layouts(self, steps: Steps) -> Iterable[Plan]:
        """The plans for one format of records and one fold, with this strategy's own keys."""

    @abstractmethod
    def select(self, job: Job, plan: Plan) -> None:
        """Adds the launches that fill the job's results."""

    def plans(self, problem: Problem) -> Iterable[Plan]:
        return _plans(self, problem)

    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        selection, x = Selection.of(problem), operands[0]
        records = FORMATS[plan["index_bits"]](selection, bool(plan["ttsim"]), plan["fold"])
        output = Output(records)
        results = output.allocate(host, x)
        self.select(Job(host, x, output, results), plan)
        values, indices = results.get(KEY), results.get(INDEX)
        return [indices] if selection.reduces else [values, indices]


@lru_cache(maxsize=16)
def _plans(strategy: SelectionStrategy, problem: Problem) -> Sequence[Plan]:
    """Cached, as both the planning pass and the conversion ask."""
    plans = [
        Plan(
            plan.cycles,
            {
                **plan.parameters,
                "fold": records.fold,
                "index_bits": records.INDEX_BITS,
                "ttsim": int(records.ttsim),
            },
            last_resort=not records.ttsim and keeps_to_ttsim(problem),
        )
        for records in _candidates(Selection.of(problem))
        for plan in strategy.layouts(Steps(records))
    ]
    if not plans:
        raise Unsupported(strategy.REFUSAL)
    return plans


def _candidates(selection: Selection) -> Iterator[Records]:
    for ttsim in (True, False):
        for kind in FORMATS.values():
            for fold in _folds(selection):
                if (records := kind(selection, ttsim, fold)).is_legal:
                    yield records


def _folds(selection: Selection) -> Iterator[int]:
    """The folds for which there are idle columns, and whose lanes can be read from DRAM."""
    fold = 1
    while fold == 1 or (selection.rows * fold <= TILE and fold * TILE <= selection.width):
        lane_bytes = TILE // fold * FACE * selection.element.element_bytes
        if lane_bytes % selection.chip.dram_read_alignment == 0:
            yield fold
        fold *= 2

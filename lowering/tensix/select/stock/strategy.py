"""What the strategies of stock calls share: the choice of records, and teams of cores."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

from xdsl.dialects.builtin import bf16, f32
from xdsl.ir import SSAValue

from .....dialects.elements import F32
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, named
from ....chunks import ceil_div
from ....host import HostBuilder
from ....planning import Plan, Problem, Strategy, Unsupported, Wishes, agreeing
from ...builder.dry import stand_in
from ...builder.kernel import Compute, KernelBuilder, Mover
from ...builder.tiles import build_program
from ..estimates import Round
from ..selection import Selection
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

    @staticmethod
    def of(host: HostBuilder, x: SSAValue, records: Records) -> "Job":
        output = Output(records)
        return Job(host, x, output, output.allocate(host, x))


class Design(ABC):
    """One legal way to do a job. The same code builds its kernels and estimates them."""

    @abstractmethod
    def build(self, name: str) -> None:
        """Adds the launches that fill the job's results."""

    @abstractmethod
    def estimate(self) -> float: ...


class GroupKernels(Design):
    """One launch, in which groups of `split` cores, the *nodes*, take a row of tiles at a time."""

    def __init__(self, job: Job, split: int) -> None:
        self.job, self.records, self.split = job, job.output.records, split
        self.chip, tile_rows = self.records.selection.chip, self.records.selection.tile_rows
        self.rounds = ceil_div(tile_rows, self.chip.cores // split)
        self.groups = ceil_div(tile_rows, self.rounds)

    @abstractmethod
    def read(self, b: Mover, node: Scalar, tile_row: Scalar) -> None: ...

    @abstractmethod
    def compute(self, b: Compute, node: Scalar) -> None: ...

    @abstractmethod
    def write(self, b: Mover, node: Scalar, tile_row: Scalar) -> None: ...

    def _read(self, b: Mover) -> None:
        with self._each_row(b) as (node, tile_row):
            self.read(b, node, tile_row)

    def _compute(self, b: Compute) -> None:
        with self._each_row(b) as (node, _):
            self.compute(b, node)

    def _write(self, b: Mover) -> None:
        with self._each_row(b) as (node, tile_row):
            self.write(b, node, tile_row)

    def build(self, name: str) -> None:
        kernels, whole = (self._read, self._compute, self._write), self.records.uses_whole_dst
        program = build_program(self.job.host, name, *kernels, dst_full_sync_en=whole)
        program.launch(self.groups * self.split)

    def dry_run(self) -> Round:
        kernels = self._read, self._compute, self._write
        return Round.of(self.chip, self.rounds, *kernels, self.records.uses_whole_dst)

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


class StockStrategy(Strategy):
    """A way to find the best `k` of each row. Plans have one key beside those of the records."""

    KEY: ClassVar[str]
    REFUSAL: ClassVar[str]
    """Why there may be no plan."""

    @abstractmethod
    def legal(self, records: Records) -> Iterable[int]:
        """The values that its key may have."""

    def promising(self, records: Records, values: Sequence[int]) -> Iterable[int]:
        """Those of some legal values that are worth an estimate: at least one."""
        return values

    @abstractmethod
    def design(self, job: Job, value: int) -> Design: ...

    def plans(self, problem: Problem) -> Iterable[Plan]:
        return self.complete(problem, {})

    def complete(self, problem: Problem, wishes: Wishes) -> Iterable[Plan]:
        """Any legal value may be wished for, but only the promising plans get a dry run."""
        if not (plans := agreeing(_legal_plans(self, problem), wishes)):
            raise Unsupported(self.REFUSAL)
        plans = [plan for plan in plans if not plan.last_resort] or plans
        # Records for bf16 and short indices beat the others wherever they are legal.
        plans = [x for x in plans if x["index_bits"] < RankedRecords.INDEX_BITS] or plans
        by_records = dict[Records, dict[int, Plan]]()
        for plan in plans:
            by_records.setdefault(_records(problem, plan), {})[plan[self.KEY]] = plan
        return [
            replace(offered[value], cycles=_estimate(self, problem, records, value))
            for records, offered in by_records.items()
            for value in self.promising(records, list(offered))
        ]

    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        records = _records(problem, plan)
        job = Job.of(host, operands[0], records)
        self.design(job, plan[self.KEY]).build(self.name)
        values, indices = job.results.get(KEY), job.results.get(INDEX)
        return [indices] if records.selection.reduces else [values, indices]


_selection = lru_cache(maxsize=16)(Selection.of)


def _records(problem: Problem, plan: Plan) -> Records:
    return FORMATS[plan["index_bits"]](_selection(problem), bool(plan["ttsim"]), plan["fold"])


@lru_cache(maxsize=1024)
def _estimate(strategy: StockStrategy, problem: Problem, records: Records, value: int) -> float:
    x = stand_in(f32 if problem.format == F32 else bf16, problem.width)
    job = Job.of(HostBuilder("dry_run", (), problem.part), x, records)
    return strategy.design(job, value).estimate()


@lru_cache(maxsize=16)
def _legal_plans(strategy: StockStrategy, problem: Problem) -> Sequence[Plan]:
    """They have no estimates yet."""
    return [
        Plan(
            0,
            {
                strategy.KEY: value,
                "fold": records.fold,
                "index_bits": records.INDEX_BITS,
                "ttsim": int(records.ttsim),
            },
            last_resort=not records.ttsim and keeps_to_ttsim(problem),
        )
        for records in _candidates(_selection(problem))
        for value in strategy.legal(records)
    ]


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

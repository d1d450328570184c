"""The algorithms for A2/A3 and A5, and the plans of each that are worth estimating."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import ClassVar

from xdsl.ir import SSAValue

from ....dialects.pto.arithmetic import TAddsOp
from ....dialects.pto.chips import MAX_LIST, MERGE_WAYS, SORT_BLOCK, Chip
from ....dialects.pto.manual import chip_for
from ....dialects.pto.types import Element
from ...chunks import ceil_div, round_up
from ...host import HostBuilder
from ...planning import Plan, Problem, Strategy, Unsupported
from ..builder.estimator import estimate
from ..builder.program import even_batch, row_phase
from ..builder.storage import Matrix
from ..builder.sweep import Sweep
from ..builder.tiles import DoesNotFit, TileBuilder
from ..builder.writer import write_program
from ..vendor import isa_topk
from .argmax import argmax_phases
from .network import network_phases
from .operations import ARG_EXTREMES, SELECTIONS, Program, around_selection, input_of, keys_of
from .selection import Cut, kept, selection_phases
from .sources import PrunedChunks, WholeChunks

Parameters = Mapping[str, int]
Candidates = Iterable[Parameters]
"""A series of plans, each of which needs less of UB than the one before."""


class TileStrategy(Strategy):
    """A strategy that gives its program as phases, which are estimated and built alike."""

    OFFERED: ClassVar[int] = 2
    """How many plans are offered from each series of candidates: the first that fit."""
    MARGIN: ClassVar[float] = 1.02
    """Estimates err a little, so a plan must beat the vendor's by this factor to be chosen."""

    @abstractmethod
    def candidates(self, problem: Problem, chip: Chip) -> Iterable[Candidates]: ...

    @abstractmethod
    def program(self, problem: Problem, plan: Parameters) -> Program: ...

    def extends_vendor(self, problem: Problem) -> bool:
        return False

    def sorts_f16(self, problem: Problem) -> bool:
        """Whether records hold f16, which the vendor's simulator sorts wrongly."""
        return False

    def plans(self, problem: Problem) -> Iterable[Plan]:
        return _plans(self, problem)

    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        program = self.program(problem, plan.parameters)
        buffers = dict(zip(program.operands, operands, strict=True))
        if problem.op not in SELECTIONS:
            (result,) = filter(None, program.results)
            buffers[result] = host.alloc(result.name, result.element.type, [problem.rows])
        write_program(host, chip_for(problem.part, problem.max_cores), program.phases, buffers)
        return [result and buffers[result] for result in program.results]


@lru_cache(maxsize=64)
def _plans(strategy: TileStrategy, problem: Problem) -> list[Plan]:
    chip, cause = chip_for(problem.part, problem.max_cores), "it does not suit this width and k"
    tried: dict[tuple[int, ...], Plan | None] = {}

    def attempt(parameters: Parameters) -> Plan | None:
        nonlocal cause
        if (key := tuple(parameters.values())) not in tried:
            try:
                cycles = estimate(strategy.program(problem, parameters).phases, chip)
                extended, doubtful = strategy.extends_vendor(problem), strategy.sorts_f16(problem)
                tried[key] = Plan(cycles * strategy.MARGIN, parameters, extended, doubtful)
            except DoesNotFit as error:
                tried[key], cause = None, str(error)
        return tried[key]

    for series in strategy.candidates(problem, chip):
        distinct = {tuple(parameters.values()): parameters for parameters in series}
        list(islice(filter(None, map(attempt, distinct.values())), strategy.OFFERED))
    if plans := [plan for plan in tried.values() if plan]:
        return plans
    raise Unsupported(f"has no plan: {cause}")


def _segment_counts(problem: Problem, chip: Chip, least: int) -> list[int]:
    """Ways to split rows that leave cores idle, into segments of at least `least` elements."""
    rows, most = problem.rows, max(1, problem.width // least)
    if rows >= 4 * chip.cores:
        return [1]
    spread = max(1, chip.cores // rows)
    counts = range(spread, max(2 * spread, 4) + 1)
    evenest = min(counts, key=lambda n: ceil_div(rows * n, chip.cores) / n * (1 + 0.02 * n))
    return sorted({min(most, max(1, n)) for n in (1, spread // 3, spread, evenest)})


def _chunks(width: int, segments: int, limits: Iterable[int], unit: int) -> Iterator[Parameters]:
    """For each limit, the chunk that cuts a segment evenly."""
    for limit in limits:
        count = segments * ceil_div(width, segments * limit)
        chunk = round_up(ceil_div(width, count), unit)
        yield {"chunk": chunk, "segments": min(segments, ceil_div(width, chunk))}


def _batches(problem: Problem, chip: Chip, chunk: int, areas: Iterable[int]) -> Candidates:
    """Whole rows, as many at a time as fill each area."""
    for area in areas:
        batch = even_batch(problem.rows, min(chip.cores, problem.rows), area // chunk)
        yield {"chunk": chunk, "segments": 1, "batch": batch}


def _cut(problem: Problem, plan: Parameters) -> Cut:
    sizes = plan["chunk"], plan["segments"], kept(problem.k), plan.get("batch", 1)
    return Cut(problem.rows, problem.width, *sizes)


_AREAS = (8192, 6144, 4096, 3072, 2048, 1024, 512)


class MergeStrategy(TileStrategy):
    """Sort blocks of 32 and merge them four at a time, cutting every run to k.

    The levels alternate between two buffers. A row longer than `chunk` is streamed, and each
    chunk is merged behind the best so far. `batch` short rows go through each call together.
    With `segments` above 1, that many cores share a row, and a second launch merges their runs.
    """

    name = "merge"
    ops = SELECTIONS

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        width = problem.width
        if width <= _AREAS[0]:
            for unit in (SORT_BLOCK, MERGE_WAYS * SORT_BLOCK):
                yield _batches(problem, chip, round_up(width, unit), _AREAS)
        if kept(problem.k) <= MAX_LIST:
            for segments in _segment_counts(problem, chip, max(256, kept(problem.k))):
                for limits in (_AREAS, [2048]):
                    chunks = _chunks(width, segments, limits, MERGE_WAYS * SORT_BLOCK)
                    yield ({**chunk, "batch": 1} for chunk in chunks)

    def program(self, problem: Problem, plan: Parameters) -> Program:
        selector = partial(
            selection_phases,
            chip_for(problem.part, problem.max_cores),
            _cut(problem, plan),
            WholeChunks,
        )
        return around_selection(problem, selector)


class PruneStrategy(TileStrategy):
    """Take the maximum of every `group` elements, and sort only the k best groups of a chunk.

    A maximum costs far less than a sort, so this wins when k is small against the width. Groups
    are neighbours for a stable order, and otherwise strided, which is cheaper.
    `chunk` and `segments` are as for `merge`.
    """

    name = "prune"
    ops = SELECTIONS
    OFFERED = 1

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        keep = kept(problem.k)
        for group in (4, 8, 16, 32, 64):
            if problem.width <= keep * group:  # every group would be kept
                return
            least = 2 * keep * group
            limits = [n for n in (36864, 28672, 22528, 18432, 14336, 10240, 6144) if n >= least]
            for segments in _segment_counts(problem, chip, least):
                chunks = _chunks(problem.width, segments, limits, SORT_BLOCK * group)
                yield ({**chunk, "group": group} for chunk in chunks)

    def program(self, problem: Problem, plan: Parameters) -> Program:
        source = partial(PrunedChunks, group=plan["group"])
        selector = partial(
            selection_phases, chip_for(problem.part, problem.max_cores), _cut(problem, plan), source
        )
        return around_selection(problem, selector)


class NetworkStrategy(TileStrategy):
    """Sort blocks of `block` records, then run a bitonic network over them in global memory.

    It takes any k and any width, with a launch for each stage. With `sorted = false`, it skips
    the last stages.
    """

    name = "network"
    ops = SELECTIONS

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        halved = (ceil_div(problem.k, 1 << n) for n in range(problem.k.bit_length()))
        blocks = (round_up(size, SORT_BLOCK) for size in halved)
        yield ({"block": block} for block in blocks if block < min(problem.width, MAX_LIST))

    def program(self, problem: Problem, plan: Parameters) -> Program:
        return around_selection(problem, partial(network_phases, plan["block"], WholeChunks))


class CopyStrategy(TileStrategy):
    """An unsorted top-k that keeps the whole row: copy it, and count."""

    name = "copy"
    ops = ("topk",)

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        if problem.k == problem.width and not problem.sorted:
            yield [{}]

    def program(self, problem: Problem, plan: Parameters) -> Program:
        x = input_of(problem)
        values = Matrix("values", x.element, x.rows, x.cols)
        indices = Matrix("indices", Element.I32, x.rows, x.cols)

        def body(b: TileBuilder) -> None:
            sweep = Sweep(b, x.rows, x.cols)
            inbox, outbox = sweep.inbox(x), sweep.outbox(values, indices)
            lanes = b.ramp("lanes", sweep.batch, inbox.cols)
            with (
                sweep.rows() as row,
                sweep.chunks(x.cols) as col,
                outbox.send(row, col) as (copied, counted),
                inbox.receive(row, col, 0.0) as loaded,
            ):
                b.copy(copied, loaded)
                b.vector(TAddsOp, counted.flat, lanes.flat, col)

        return Program([x], [values, indices], [row_phase("copy", x.rows, body)])


class ReduceStrategy(TileStrategy):
    """Argmax and argmin by two maxima: of the values, then of minus the index among the ties.

    `chunk`, `segments` and `batch` are as for `merge`.
    """

    name = "reduce"
    ops = ARG_EXTREMES

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        width = problem.width
        if width <= _AREAS[0]:
            yield _batches(problem, chip, round_up(width, 16 if width < 64 else 64), _AREAS)
        for segments in _segment_counts(problem, chip, 256):
            yield ({**chunk, "batch": 1} for chunk in _chunks(width, segments, _AREAS, 64))

    def program(self, problem: Problem, plan: Parameters) -> Program:
        x, result = input_of(problem), Matrix("index", Element.I32, 1, problem.rows)
        return Program(
            [x], [result], argmax_phases(x, result, problem.largest, problem.nnan, **plan)
        )


class IsaTopKStrategy(TileStrategy):
    """pto-isa's own top-k, and the baseline: `batch` rows a step, each row on one core.

    It merges by fours and copies back, folds the leftover runs by twos, and cuts to k only
    there. It is extended to a row longer than 1,472, which goes `chunk` by `chunk`; to a k beyond
    UB, whose blocks of `block` records go through the bitonic network; and to the other ops and
    orders, with the keys and epilogues of the other strategies.
    """

    name = "isa_topk"
    ops = (*SELECTIONS, *ARG_EXTREMES)
    OFFERED = 1
    MARGIN = 1.0

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        most = min(isa_topk.ROWS_PER_STEP, max(1, problem.rows // chip.cores))
        even = next(_chunks(problem.width, 1, [isa_topk.WIDEST], SORT_BLOCK))["chunk"]
        yield [*({"chunk": even, "batch": n} for n in range(most, 0, -1)), {"block": 1024}]
        if problem.width > isa_topk.WIDEST:
            yield ({"chunk": 1024, "batch": n} for n in range(most, 0, -1))

    def extends_vendor(self, problem: Problem) -> bool:
        own = problem.op in ("topk", "sort") and problem.largest and problem.nnan
        return not own or problem.width > isa_topk.WIDEST

    def sorts_f16(self, problem: Problem) -> bool:
        return problem.format.name == "f16" and keys_of(problem).are_values

    def program(self, problem: Problem, plan: Parameters) -> Program:
        if "block" in plan:
            selector = partial(network_phases, plan["block"], isa_topk.VendorChunks)
            return around_selection(problem, selector)
        score = Element.F16 if self.sorts_f16(problem) else Element.F32
        sizes = plan["chunk"], 1, kept(problem.k, score), plan["batch"], isa_topk.BUFFERS, score
        cut = Cut(problem.rows, problem.width, *sizes)
        chip = chip_for(problem.part, problem.max_cores)
        return around_selection(
            problem, partial(selection_phases, chip, cut, isa_topk.VendorChunks)
        )

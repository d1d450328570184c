"""The algorithms for A2/A3 and A5, and the plans of each that are worth estimating."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import isqrt

from ....dialects.elements import F32
from ....dialects.pto.arithmetic import TAddsOp
from ....dialects.pto.chips import MAX_LIST, MAX_REPEAT, MAX_TILE_ROWS, MERGE_WAYS, SORT_BLOCK, Chip
from ....dialects.pto.movement import TColExpandOp
from ....dialects.pto.types import Element
from ...builder import named
from ...chunks import ceil_div, round_up
from ...planning import Problem, Unsupported
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase, even_batch
from ..builder.storage import Matrix, whole_blocks
from ..builder.tiles import DoesNotFit, TileBuilder
from ..vendor import isa_topk
from . import argmax_rows
from .argmax_columns import column_phases
from .batches import columns_phase, rows_phase
from .extremes import Extreme
from .groups import group_phases
from .hooks import TileSelector
from .multiway import SAMPLE_UNIT, multiway_phases
from .network import network_phases
from .operations import (
    ARG_EXTREMES,
    SELECTIONS,
    Program,
    chip_of,
    exactly,
    input_of,
    keys_of,
    program_of,
    selection_of,
)
from .planned import Candidates, Parameters, TileStrategy, parameters_of
from .selection import Cut, Prologue, Selection, kept, selection_phases
from .sorters import MakeSorter, PruningSorter, WholeSorter
from .sources import SortedChunks

_AREAS = (8192, 6144, 4096, 3072, 2048, 1024, 512)
"""The elements of a tile that is sorted whole."""
_LARGE_AREAS = (36864, 28672, 22528, 18432, 14336, 10240, 8192, 6144, 4096, 2048, 1024)
"""The elements of a tile that is only folded."""
_WHOLE_CHUNKS = partial(SortedChunks, WholeSorter)


def _segment_counts(problem: Problem, chip: Chip, least: int) -> list[int]:
    """Ways to split rows that leave cores idle, into segments of at least `least` elements."""
    rows, most = problem.rows, max(1, problem.width // least)
    if rows >= 4 * chip.cores:
        return [1]
    spread = max(1, chip.cores // rows)
    counts = range(spread, max(2 * spread, 4) + 1)
    evenest = min(counts, key=lambda n: ceil_div(rows * n, chip.cores) / n * (1 + 0.02 * n))
    trees = (n for n in (MERGE_WAYS, MERGE_WAYS**2) if n < spread)
    return sorted({min(most, max(1, n)) for n in (1, spread // 3, spread, evenest, *trees)})


def _chunks(width: int, segments: int, limits: Iterable[int], unit: int) -> Iterator[Parameters]:
    """For each limit, the chunk that cuts a segment evenly."""
    for limit in limits:
        count = segments * ceil_div(width, segments * limit)
        chunk = round_up(ceil_div(width, count), unit)
        yield {"chunk": chunk, "segments": min(segments, ceil_div(width, chunk)), "batch": 1}


def _batches(
    problem: Problem, chip: Chip, chunk: int, areas: Iterable[int]
) -> Iterator[Candidates]:
    """Whole rows, as many at a time as fill each area."""
    most = ceil_div(problem.rows, chip.cores)
    limits = [min(area // chunk, MAX_REPEAT) for area in areas if area >= chunk]
    even = [ceil_div(most, ceil_div(most, limit)) for limit in limits]
    # A value for each row of a batch is cheaper to make if those values fill whole blocks.
    whole = [whole_blocks(batch, Element.F32) for batch in even if batch > 24]
    for batches in (even, [batch for batch in whole if batch <= MAX_REPEAT][:2]):
        yield [{"chunk": chunk, "segments": 1, "batch": batch} for batch in batches]


def _strip(problem: Problem, chip: Chip, limit: int, unit: int = 1) -> int:
    """The columns of a strip, at most `limit`, with which the busiest core takes the fewest."""
    planes, inner = problem.rows // problem.inner, problem.inner
    counts = range(ceil_div(inner, limit), ceil_div(inner, limit) + chip.cores)
    widths = {min(limit, round_up(ceil_div(inner, count), unit)) for count in counts}
    # Each step has a cost of its own, here taken to be that of an eighth of the widest strip.
    return min(
        sorted(widths),
        key=lambda n: ceil_div(planes * ceil_div(inner, n), chip.cores) * (n + limit / 8),
    )


def _needs(plan: Parameters, key: str, unit: int) -> None:
    if plan[key] % unit:
        raise DoesNotFit(f"'{key}' is a multiple of {unit}, not {plan[key]}")


class _SortingStrategy(TileStrategy):
    """Hands tiles to a `Sorter`: whole rows in batches, or the chunks of longer ones."""

    ops = SELECTIONS
    takes_lengths = True

    @abstractmethod
    def sorter(self, problem: Problem, plan: Parameters) -> MakeSorter: ...

    def _cut(self, problem: Problem, plan: Parameters) -> Cut:
        _needs(plan, "chunk", SORT_BLOCK)
        sizes = plan["chunk"], plan["segments"], kept(problem.k), plan.get("batch", 1)
        cut = Cut(problem.rows, problem.width, *sizes)
        cut.check()
        return cut

    def _whole_rows(
        self, problem: Problem, chip: Chip, chunk: int, areas: Iterable[int]
    ) -> Iterator[Candidates]:
        yield from _batches(problem, chip, chunk, areas)
        if problem.inner > 1:
            strips = (_strip(problem, chip, area // chunk) for area in areas if area >= chunk)
            yield ({"chunk": chunk, "segments": 1, "batch": n, "across": 1} for n in strips)

    def tile_selector(self, problem: Problem, plan: Parameters) -> TileSelector | None:
        if plan["chunk"] < problem.width:
            return None
        return TileSelector(self._cut(problem, plan), keys_of(problem), self.sorter(problem, plan))

    def takes_prologue(self, problem: Problem, plan: Parameters) -> bool:
        return plan["chunk"] < problem.width

    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        if selector := self.tile_selector(problem, plan):
            selection, phase = (
                selection_of(problem),
                columns_phase if "across" in plan else rows_phase,
            )
            return program_of(problem, selection, [phase(selector, selection)])
        if "across" in plan:
            raise DoesNotFit("'across' needs a chunk that holds the whole axis")
        source = partial(SortedChunks, self.sorter(problem, plan))
        phases = partial(selection_phases, chip_of(problem), self._cut(problem, plan), source)
        return exactly(problem, phases, prologue)


class MergeStrategy(_SortingStrategy):
    """Sort blocks of 32 and merge them four at a time, cutting every run to k.

    The levels alternate between two buffers. A row longer than `chunk` is streamed, and each
    chunk is merged behind the best so far. `batch` short rows go through each call together.
    With `segments` above 1, that many cores share a row, and one of them then merges their runs.
    With `across = 1`, another axis than the last is transposed in UB, `batch` columns at a time.
    """

    name = "merge"
    KEYS = (("chunk", "segments", "batch"), ("chunk", "segments", "batch", "across"))
    OFFERED = 3

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        width = problem.width
        for unit in (SORT_BLOCK, MERGE_WAYS * SORT_BLOCK):
            yield from self._whole_rows(problem, chip, round_up(width, unit), _AREAS)
        if kept(problem.k) <= MAX_LIST:
            for segments in _segment_counts(problem, chip, max(256, kept(problem.k))):
                for limits in (_AREAS, [2048]):
                    yield _chunks(width, segments, limits, MERGE_WAYS * SORT_BLOCK)

    def sorter(self, problem: Problem, plan: Parameters) -> MakeSorter:
        return WholeSorter


class PruneStrategy(_SortingStrategy):
    """Take the maximum of every `group` elements, and sort only the k best groups of a chunk.

    A maximum costs far less than a sort, so this wins when k is small against the width. Groups
    are neighbours for a stable order, and otherwise strided, which is cheaper.
    `chunk`, `segments`, `batch` and `across` are as for `merge`; `batch` is 1 unless it is given.
    """

    name = "prune"
    KEYS = (
        ("chunk", "segments", "group"),
        ("chunk", "segments", "group", "batch"),
        ("chunk", "segments", "group", "batch", "across"),
    )

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        width, keep = problem.width, kept(problem.k)
        for group in (4, 8, 16, 32, 64):
            if width <= keep * group:  # every group would be kept
                return
            least, unit = 2 * keep * group, SORT_BLOCK * group
            limits = [area for area in _LARGE_AREAS if area >= least]
            series: list[Candidates] = [
                _chunks(width, n, limits, unit) for n in _segment_counts(problem, chip, least)
            ]
            series += self._whole_rows(problem, chip, round_up(width, unit), _LARGE_AREAS)
            for plans in series:
                yield [self._with_group(plan, group) for plan in plans]

    def _with_group(self, plan: Parameters, group: int) -> Parameters:
        keys = self.KEYS[2 if "across" in plan else int(plan["batch"] > 1)]
        return {key: plan.get(key, group) for key in keys}

    def sorter(self, problem: Problem, plan: Parameters) -> MakeSorter:
        return partial(PruningSorter, group=plan["group"], stable=problem.stable)


class MultiwayStrategy(TileStrategy):
    """Sort chunks of `chunk` on all cores, and merge `ways` of them at a time on all cores too.

    Each core merges `slice` records of the result. It finds them in the lists from a sample of
    every `stride` records. This suits a large k on few rows, and long sorts.
    """

    name = "multiway"
    ops = SELECTIONS
    takes_lengths = True
    KEYS = (("chunk", "ways", "stride", "slice"),)
    OFFERED = 1

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        rows, width, k = problem.rows, problem.width, problem.k
        if k < 128:  # one core merges such short runs sooner
            return
        for stride in (32, 64, 128, 256):
            unit, spread = SAMPLE_UNIT * stride, max(1, chip.cores // rows)
            even = (
                round_up(ceil_div(width, spread * ceil_div(width, spread * n)), unit)
                for n in (2048, 5120)
            )
            for chunk in dict.fromkeys((512, 2048, 4096, *even)):
                chunks = ceil_div(width, chunk)
                if 2 <= chunks <= 4096 // stride and stride <= 64:
                    sizes = (round_up(ceil_div(k, n * spread), stride) for n in range(1, 5))
                    sizes = (size for size in (*sizes, 2048, 1024) if size <= 4096)
                    yield [self._plan(chunk, chunks, stride, size) for size in sizes]
                if chunk == 4096:
                    for passes in (2, 3, 4):
                        ways = next(n for n in range(2, chunks + 2) if n**passes >= chunks)
                        if 4 <= ways < chunks and ways * stride <= 2048:
                            yield [self._plan(chunk, ways, stride, size) for size in (2048, 1024)]

    def _plan(self, *values: int) -> Parameters:
        return dict(zip(self.KEYS[0], values, strict=True))

    def takes_prologue(self, problem: Problem, plan: Parameters) -> bool:
        return True

    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        return exactly(problem, partial(multiway_phases, _WHOLE_CHUNKS, **plan), prologue)


class GroupsStrategy(TileStrategy):
    """As `prune`, but over the whole row, for a large k that is still small against the width.

    The maxima of `groups` strided groups are taken, `strip` at a time. One selection finds the k
    best groups, and another the best of their elements. Both follow the remaining keys, which are
    those of `merge` or of `multiway`. It gives no stable order.
    """

    name = "groups"
    ops = ("topk",)
    takes_lengths = True
    KEYS = (
        ("groups", "strip", "chunk", "segments"),
        ("groups", "strip", "chunk", "ways", "stride", "slice"),
    )

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        width, k = problem.width, problem.k
        if problem.stable or k < 128 or width < 8 * k:
            return
        # The two selections cost least together if they are equally wide, but UB may not allow it.
        even = isqrt(width // k)
        fitting = (max(even, ceil_div(width, most)) for most in (24576, 16384, 12288))
        sizes = sorted({*fitting, max(even + 1, ceil_div(width, 12288))})
        for strategy in (MergeStrategy(), MultiwayStrategy()):
            yield (plan for n in sizes for plan in self._with_size(problem, chip, strategy, n))

    def _with_size(
        self, problem: Problem, chip: Chip, strategy: TileStrategy, size: int
    ) -> Iterator[Parameters]:
        """The plan for groups of `size`, with the best of `strategy` for the wider selection."""
        groups = ceil_div(problem.width, size)
        strips = max(ceil_div(groups, 8192), min(chip.cores // problem.rows, groups // 1024))
        strip = round_up(ceil_div(groups, strips), 2 * SORT_BLOCK)
        width = max(strips * strip, ceil_div(problem.width, strips * strip) * problem.k)
        scores = replace(problem, width=width, format=F32, integer=False, nnan=True, largest=True)
        with suppress(Unsupported):
            best = min(
                strategy.plans(replace(scores, inner=1, lengths=False)),
                key=lambda plan: plan.cycles,
            )
            inner = {key: n for key, n in parameters_of(best).items() if key != "batch"}
            yield {"groups": strips * strip, "strip": strip, **inner}

    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        _needs(plan, "chunk", SORT_BLOCK)

        def select(selection: Selection) -> list[Phase]:
            x, chunk, keep = selection.x, plan["chunk"], kept(selection.k)
            chunks = ceil_div(x.cols, chunk)
            if "ways" in plan and chunks > 1:
                sizes = {key: plan[key] for key in MultiwayStrategy.KEYS[0]}
                sizes["ways"] = min(plan["ways"], chunks)
                return multiway_phases(_WHOLE_CHUNKS, selection, **sizes)
            segments = min(plan.get("segments", 1), max(1, chunks // ceil_div(keep, chunk)))
            cut = Cut(x.rows, x.cols, chunk, segments, keep)
            return selection_phases(chip_of(problem), cut, _WHOLE_CHUNKS, selection)

        phases = partial(group_phases, select, groups=plan["groups"], strip=plan["strip"])
        return exactly(problem, phases, None)


class NetworkStrategy(TileStrategy):
    """Sort blocks of `block` records, then run a bitonic network over them in global memory.

    It takes any k and any width, with a launch for each stage. With `sorted = false`, it skips
    the last stages.
    """

    name = "network"
    ops = SELECTIONS
    KEYS = (("block",),)

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        halved = (ceil_div(problem.k, 1 << n) for n in range(problem.k.bit_length()))
        blocks = (round_up(size, SORT_BLOCK) for size in halved)
        yield ({"block": block} for block in blocks if block < min(problem.width, MAX_LIST))

    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        _needs(plan, "block", SORT_BLOCK)
        return exactly(problem, partial(network_phases, plan["block"], _WHOLE_CHUNKS), None)


class CopyStrategy(TileStrategy):
    """An unsorted top-k that keeps the whole row: copy it, and count."""

    name = "copy"
    ops = ("topk",)
    KEYS = ()
    AREA = 4096

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        if problem.k == problem.width and not problem.sorted:
            yield [{}]

    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        selection = selection_of(replace(problem, used=(True, True)))
        x, cols = selection.x, min(round_up(problem.width, 16), self.AREA)
        parts = ceil_div(x.cols, cols)
        batch = even_batch(x.rows, min(x.rows, chip_of(problem).cores), self.AREA // cols)

        def body(b: TileBuilder) -> None:
            lanes, inbox = b.lanes("lanes", cols), Inbox(b, x, batch, cols)
            outbox = Outbox(b, selection.results, batch, cols)
            with b.share(x.rows * parts, batch) as (_, item):
                row, col = named("row", item // parts), named("col", item % parts * cols)
                with (
                    outbox.send(row, col) as (copied, counted),
                    inbox.receive(row, col, 0.0) as tile,
                ):
                    b.copy(copied, tile)
                    b.vector(TColExpandOp, counted, lanes)
                    b.update(TAddsOp, counted, col)

        return program_of(problem, selection, [Phase("copy", x.rows, parts, body)])


class ReduceStrategy(TileStrategy):
    """Argmax and argmin: fold each tile to its extremes, and find the first element equal to one.

    `chunk`, `segments` and `batch` are as for `merge`. With `across = 1`, another axis than the
    last is reduced as it lies, in tiles of `chunk` rows and `batch` columns. A short axis may
    instead take one row from each of several `planes`, the places along the axes before it.
    """

    name = "reduce"
    ops = ARG_EXTREMES
    KEYS = (*MergeStrategy.KEYS, ("chunk", "segments", "batch", "across", "planes"))
    OFFERED = 5

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        width, element = problem.width, input_of(problem).element
        overlaps = partial(argmax_rows.slots_for, chip, element)
        unit = argmax_rows.WORDS_UNIT
        series = [
            *_batches(problem, chip, round_up(width, 16 if width < 64 else 64), _AREAS),
            *_batches(problem, chip, round_up(width, unit), _LARGE_AREAS),
            *(_chunks(width, n, _LARGE_AREAS, unit) for n in _segment_counts(problem, chip, unit)),
        ]
        if short := [chunk for chunk in argmax_rows.SHORT_WIDTHS if width <= chunk]:
            share = ceil_div(problem.rows, chip.cores)
            sizes = (round_up(ceil_div(share, ceil_div(share, n)), 8) for n in (248, 128, 64, 32))
            series.append([{"chunk": short[0], "segments": 1, "batch": n} for n in sizes])
        for plans in series:
            yield [plan for plan in plans if overlaps(plan["batch"], plan["chunk"]) > 1]
        if problem.inner > 1:
            for area in (12288, 8192, 6144, 4096, 2048):
                yield from ([plan] for plan in self._across(problem, chip, area))

    def _across(self, problem: Problem, chip: Chip, area: int) -> Iterator[Parameters]:
        """Tiles of about `area` elements, from one row high to narrow and tall."""
        height, inner, planes = problem.width, problem.inner, problem.rows // problem.inner
        unit = whole_blocks(1, input_of(problem).element)
        widest = round_up(ceil_div(inner, ceil_div(inner, min(area, 512))), unit)
        strips = (_strip(problem, chip, limit, unit) for limit in (area, area // 8, area // 64))
        for batch in (*strips, widest):
            chunk = ceil_div(height, ceil_div(height, min(area // batch, MAX_TILE_ROWS)))
            spread = chip.cores // (planes * ceil_div(inner, batch))
            for segments in (1, max(1, min(spread, ceil_div(height, chunk)))):
                yield {"chunk": chunk, "segments": segments, "batch": batch, "across": 1}
        if (most := min(area // widest, planes)) > 1:
            stacks = round_up(ceil_div(planes, most), max(1, chip.cores // ceil_div(inner, widest)))
            sizes = 1, 1, widest, 1, ceil_div(planes, stacks)
            yield dict(zip(self.KEYS[-1], sizes, strict=True))

    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        x, extreme = input_of(problem), Extreme(problem.largest, problem.nnan)
        sizes = {key: value for key, value in plan.items() if key != "across"}
        if "across" in plan:
            result = Matrix("index", Element.I32, problem.rows // problem.inner, problem.inner)
            return Program([x], [result], column_phases(x, result, extreme, **sizes))
        _needs(plan, "chunk", 16)
        result = Matrix("index", Element.I32, 1, problem.rows)
        return Program([x], [result], argmax_rows.row_phases(x, result, extreme, **sizes))


class IsaTopKStrategy(TileStrategy):
    """pto-isa's own top-k, and the baseline: `batch` rows a step, each row on one core.

    It merges by fours and copies back, folds the leftover runs by twos, and cuts to k only
    there. It is extended to a row longer than 1,472, which goes `chunk` by `chunk`; to a k beyond
    UB, whose blocks of `block` records go through the bitonic network; and to the other ops and
    orders, with the keys of the other strategies.
    """

    name = "isa_topk"
    ops = (*SELECTIONS, *ARG_EXTREMES)
    KEYS = (("chunk", "batch"), ("block",))
    OFFERED = 1
    MARGIN = 1.0

    def candidates(self, problem: Problem, chip: Chip) -> Iterator[Candidates]:
        most = min(isa_topk.ROWS_PER_STEP, max(1, problem.rows // chip.cores))
        even = next(_chunks(problem.width, 1, [isa_topk.WIDEST], SORT_BLOCK))["chunk"]
        yield [*({"chunk": even, "batch": n} for n in range(most, 0, -1)), {"block": 1024}]
        if problem.width > isa_topk.WIDEST:
            yield ({"chunk": 1024, "batch": n} for n in range(most, 0, -1))

    def extends_vendor(self, problem: Problem) -> bool:
        own = problem.op in SELECTIONS and problem.largest and problem.nnan and not problem.integer
        return not own or problem.width > isa_topk.WIDEST

    def sorts_f16(self, problem: Problem) -> bool:
        return problem.format.name == "f16" and keys_of(problem).are_values

    def direct(self, problem: Problem, plan: Parameters, prologue: Prologue | None) -> Program:
        _needs(plan, "block" if "block" in plan else "chunk", SORT_BLOCK)
        if "block" in plan:
            selector = partial(network_phases, plan["block"], isa_topk.VendorChunks)
            return exactly(problem, selector, None)
        score = Element.F16 if self.sorts_f16(problem) else Element.F32
        sizes = plan["chunk"], 1, kept(problem.k, score), plan["batch"], isa_topk.BUFFERS, score
        cut = Cut(problem.rows, problem.width, *sizes)
        selector = partial(selection_phases, chip_of(problem), cut, isa_topk.VendorChunks)
        return exactly(problem, selector, None)

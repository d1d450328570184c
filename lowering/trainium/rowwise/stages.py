"""Cuts row-wise work into stages, and picks each stage's layout by its estimate.

A stage reads values from HBM and writes values to HBM. With whole rows in each partition, one stage
can do everything, but few rows then leave most partitions idle, and wide rows do not fit. Folded
rows have neither limit, but a stage then has one width, and a change of width goes through HBM.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ....dialects import rows
from ....dialects.nisa.chip import PARTITIONS
from ....dialects.tensor_ops import element_of
from ...chunks import ceil_div
from ..builder.estimator import estimate
from ..builder.folding import Folding, best_folds
from ..builder.instructions import NkiBuilder
from ..builder.lookup import EXACT
from ..builder.tiling import Matrix, batched_tiles, shares, tiles
from .evaluators import Outputs, Stored, WholeRows, inputs_of, width_of
from .folded import FoldedRows, FoldedSegments
from .idioms import is_widening

Build = Callable[[NkiBuilder, Stored, Outputs], None]

_BATCH_COLUMNS = 2048
"""A batch of rows is at most this wide. Wider tiles gain nothing, and overlap less."""
_FOLD_COLUMNS = (8192, 2048, 512, 64)
"""The widths that are tried for a folded tile."""


def build_rows(nki: NkiBuilder, stored: Stored, outputs: Outputs) -> None:
    """Computes the outputs from the stored values. The team shares the work."""
    count = outputs[0][1].rows
    ways: list[Build] = [_by_shares]
    width = _one_width(stored, outputs) if count < nki.team else 0
    scans = any(isinstance(op, rows.ScanOp) for op in _ops(stored, outputs, nested=True))
    if width >= 2 * PARTITIONS and not scans:
        ways += (partial(_folded, width=width, columns=each) for each in _FOLD_COLUMNS[:2])
    build_cheapest(nki, stored, outputs, ways)


def is_elementwise(stored: Stored, value: SSAValue) -> bool:
    """Whether each column of a value needs only that column of the stored ones."""
    ops = ops_behind(stored, [value])
    widths = {width for op in ops for width in _widths(op) or (0,)}
    return widths <= {width_of(value)} and all(isinstance(x, rows.MapOp | rows.IotaOp) for x in ops)


def build_prefix(nki: NkiBuilder, stored: Stored, outputs: Outputs) -> None:
    """Computes as many columns of an elementwise output as its matrix has."""
    width = outputs[0][1].width
    ways = [partial(_folded, width=width, columns=each) for each in _FOLD_COLUMNS]
    build_cheapest(nki, stored, outputs, ways)


def build_cheapest(
    nki: NkiBuilder, stored: Stored, outputs: Outputs, ways: Sequence[Build]
) -> None:
    """Builds the way with the lowest estimate. If none fits SBUF, it is the last."""
    inputs = {value: matrix.placeholder() for value, matrix in stored.items()}
    results = [(value, matrix.placeholder()) for value, matrix in outputs]

    def cycles(way: Build) -> float:
        return estimate(nki.chip, nki.cores, nki.team, lambda dry: way(dry, inputs, results))

    (min(reversed(ways), key=cycles) if len(ways) > 1 else ways[0])(nki, stored, outputs)


def _by_shares(nki: NkiBuilder, stored: Stored, outputs: Outputs) -> None:
    for first, count in shares(nki, outputs[0][1].rows):
        mine = {value: matrix.part(first, count) for value, matrix in stored.items()}
        results = [(value, matrix.part(first, count)) for value, matrix in outputs]
        ways = [] if _one_width(mine, results) else _whole_row_ways(mine, results)
        build_cheapest(nki, mine, results, [*ways, _in_stages])


def _ops(stored: Stored, outputs: Outputs, nested: bool = False) -> list[Operation]:
    return ops_behind(stored, [value for value, _ in outputs], nested)


def ops_behind(stored: Stored, values: Sequence[SSAValue], nested: bool = False) -> list[Operation]:
    """The ops that the values need; if `nested`, also those within repeats."""
    found: dict[Operation, None] = {}
    pending = list(values)
    while pending:
        op = (value := pending.pop()).owner
        if value not in stored and isinstance(op, Operation) and op not in found:
            found[op] = None
            pending += inputs_of(op)
    inner = (step for op in found if nested and isinstance(op, rows.RepeatOp) for step in op.steps)
    return [*found, *inner]


def rows_in_reach(stored: Stored, outputs: Outputs) -> int:
    """The most rows of a tile for which every gather's offsets are exact."""
    gathers = (op for op in _ops(stored, outputs, nested=True) if isinstance(op, rows.GatherOp))
    pitches = (stored[x.input].pitch if x.input in stored else width_of(x.input) for x in gathers)
    return EXACT // max([1, *pitches])


def _whole_row_ways(stored: Stored, outputs: Outputs) -> list[Build]:
    values = [*(x for op in _ops(stored, outputs) for x in op.results), *(x for x, _ in outputs)]
    values += (op.operands[0] for op in _ops(stored, outputs) if isinstance(op, rows.ReduceOp))
    most = min(outputs[0][1].rows // PARTITIONS, _BATCH_COLUMNS // max(map(width_of, values)))
    most = min(most, PARTITIONS, rows_in_reach(stored, outputs) // PARTITIONS)
    batches = sorted({1, max(1, most // 2), max(1, most)})
    return [partial(_whole_rows, batch=batch) for batch in batches]


def _whole_rows(nki: NkiBuilder, stored: Stored, outputs: Outputs, batch: int) -> None:
    capacity = min(PARTITIONS, rows_in_reach(stored, outputs))
    for first, size, members in batched_tiles(nki, outputs[0][1].rows, batch, "row", capacity):
        WholeRows(nki, stored, first, size, members).store(outputs)


def _folded(nki: NkiBuilder, stored: Stored, outputs: Outputs, width: int, columns: int) -> None:
    """With a team, there is one row, and the cores share its pieces."""
    capacity = min(PARTITIONS * columns // width, PARTITIONS, rows_in_reach(stored, outputs))
    piece = ceil_div(width, ceil_div(width, PARTITIONS * columns * nki.team) * nki.team)
    count = outputs[0][1].rows
    for first, size in [(0, 1)] if nki.team > 1 else tiles(nki, count, "row", max(1, capacity)):
        folding = Folding(nki, size, best_folds(size, piece))
        FoldedRows(stored, folding, first, width, piece).store(outputs)


def _by_segments(
    nki: NkiBuilder, stored: Stored, outputs: Outputs, columns: int, capacity: int
) -> None:
    """The one output is a reduction of segments, whose input comes from stored values by maps."""
    ((value, result),) = outputs
    op, width = value.owner, result.width
    assert isinstance(op, rows.ReduceOp)
    for first, size in tiles(nki, result.rows, "row", capacity):
        piece = min(width, PARTITIONS // size * max(1, columns // op.length))
        folding = Folding(nki, size, best_folds(size, piece))
        FoldedSegments(stored, folding, first, width, piece).reduce(op, result)


def _widths(op: Operation) -> set[int] | None:
    """The widths above 1 that a folded stage needs for an op, or None if it cannot hold the op."""
    if isinstance(op, rows.RepeatOp):
        inner = [None if isinstance(x, rows.GatherOp) else _widths(x) for x in op.steps]
        widths = {width for each in inner for width in each or ()}
        return None if None in inner or len(widths) > 1 else widths
    operands = [op.indices] if isinstance(op, rows.GatherOp) else op.operands
    widths = {width_of(value) for value in (*operands, *op.results)} - {1}
    is_ranked = isinstance(op, rows.ReduceOp) and op.nth > 1
    return None if isinstance(op, rows.SliceOp) or is_ranked or len(widths) > 1 else widths


def _one_width(stored: Stored, outputs: Outputs) -> int:
    """The width of the one folded stage that computes the outputs, or 0 if it takes several."""
    widths = {matrix.width for _, matrix in outputs}
    for op in _ops(stored, outputs):
        if (own := _widths(op)) is None or (
            isinstance(op, rows.GatherOp) and op.input not in stored
        ):
            return 0
        widths |= own
    return max(widths) if len(widths - {1}) <= 1 else 0


def _in_stages(nki: NkiBuilder, stored: Stored, outputs: Outputs) -> None:
    _Stages(nki, stored, outputs[0][1].rows).write(outputs)


class _Stages:
    """Stores values one stage after the other, each after the values that it cannot compute."""

    def __init__(self, nki: NkiBuilder, stored: Stored, count: int) -> None:
        self.nki, self.stored, self.count = nki, dict(stored), count

    def write(self, outputs: Outputs) -> None:
        while outputs:
            width = self._width_of_stage(outputs[0][0])
            joins = [self._width_of_stage(value) in (1, width) for value, _ in outputs]
            group = [each for each, joined in zip(outputs, joins, strict=True) if joined]
            outputs = [each for each, joined in zip(outputs, joins, strict=True) if not joined]
            for value in self._borders([value for value, _ in group], width):
                self.matrix(value)
            self._stage(group, width)

    def matrix(self, value: SSAValue) -> Matrix:
        """The value in HBM, where it is put first if need be."""
        if value not in self.stored:
            op = value.owner
            assert isinstance(op, Operation)
            if is_widening(op):  # Every engine widens what it reads.
                self.stored[value] = self.matrix(op.operands[0])
            elif _widths(op) is not None:
                self.stored[value] = self._copy(value)
            elif isinstance(op, rows.SliceOp):
                start = int(op.setting("start"))
                self.stored[value] = self.matrix(op.input).slice(start, width_of(value))
            elif isinstance(op, rows.RepeatOp):
                self._repeat(op)
            elif isinstance(op, rows.ReduceOp):
                self.stored[value] = self._reduce_segments(op)
            else:
                assert isinstance(op, rows.MapOp)
                self.stored[value] = self._broadcasting_map(op)
        return self.stored[value]

    def _scratch(self, value: SSAValue, width: int | None = None) -> Matrix:
        name, dtype = value.name_hint or "scratch", element_of(value)
        return Matrix.scratch(self.nki, name, self.count, width or width_of(value), dtype)

    def _copy(self, value: SSAValue) -> Matrix:
        self.write([(value, scratch := self._scratch(value))])
        return scratch

    def _contiguous(self, value: SSAValue) -> Matrix:
        matrix = self.matrix(value)
        return matrix if matrix.pitch == matrix.width else self._copy(value)

    def _walk(
        self, values: Sequence[SSAValue], width: int | None
    ) -> Iterator[tuple[SSAValue, bool]]:
        """The values that a stage of this width meets, and whether it can compute each."""
        seen, pending = set(values), list(reversed(values))
        while pending:
            op = (value := pending.pop()).owner
            if value in self.stored or not isinstance(op, Operation):
                continue
            widths = _widths(op)
            yield value, (fits := widths is not None and widths <= {width})
            if fits and isinstance(op, rows.GatherOp):
                yield op.input, False
            inputs = [op.indices] if isinstance(op, rows.GatherOp) else inputs_of(op)
            pending += (each for each in inputs if fits and each not in seen)
            seen.update(pending)

    def _borders(self, values: Sequence[SSAValue], width: int) -> list[SSAValue]:
        return [value for value, fits in self._walk(values, width) if not fits]

    def _width_of_stage(self, value: SSAValue) -> int:
        """A value's own width or, for one value a row, that of the first wide op behind it."""
        owners = (each.owner for each, _ in self._walk([value], None) if each not in self.stored)
        widths = (x for op in owners if isinstance(op, Operation) for x in _widths(op) or ())
        return width_of(value) if width_of(value) > 1 else next(widths, 1)

    def _stage(self, outputs: Outputs, width: int, stored: Stored | None = None) -> None:
        stored = self.stored if stored is None else stored
        ways = _whole_row_ways(stored, outputs) if width <= 2 * _FOLD_COLUMNS[0] else []
        count = outputs[0][1].rows
        folds = width > 1 and all(_widths(op) is not None for op in _ops(stored, outputs))
        if folds and (count <= PARTITIONS // 2 or width > _FOLD_COLUMNS[-1]):
            # Tiles that could be wider than all the data needs are the same way.
            needed = ceil_div(width * min(count, PARTITIONS), PARTITIONS)
            tried = sorted({min(each, needed) for each in _FOLD_COLUMNS}, reverse=True)
            ways += (partial(_folded, width=width, columns=each) for each in tried)
        build_cheapest(self.nki, stored, outputs, ways)

    def _detached(self, op: Operation, operands: Sequence[Matrix], result: Matrix) -> None:
        """Builds a copy of an op that takes these matrices, whatever their shapes."""
        block = Block(arg_types=[_type(matrix) for matrix in operands])
        copy = op.create(
            operands=block.args,
            result_types=[_type(result)],
            properties={key: x for key, x in op.properties.items() if key != "segments"},
            regions=[region.clone() for region in op.regions],
        )
        stored: Stored = dict(zip(block.args, operands, strict=True))
        width = max(matrix.width for matrix in (*operands, result))
        self._stage([(copy.results[0], result)], width, stored)

    def _reduce_segments(self, op: rows.ReduceOp) -> Matrix:
        """The maps before short segments join the stage. Otherwise a segment is taken as a row."""
        result = self._scratch(op.result)
        if op.nth == 1 and 1 < op.length <= _FOLD_COLUMNS[1] and self._is_mapped(op.input):
            self._store_operands(op.input, set())
            ways = [
                partial(_by_segments, columns=columns, capacity=capacity)
                for columns in _FOLD_COLUMNS[:3]
                for capacity in (PARTITIONS, PARTITIONS // 4)
            ]
            build_cheapest(self.nki, self.stored, [(op.result, result)], ways)
        else:
            x = self._contiguous(op.input)
            self._detached(op, [x.reshaped(x.width // result.width)], result.reshaped(1))
        return result

    def _is_mapped(self, value: SSAValue) -> bool:
        """Whether it is yet to be computed, by a map whose operands are as wide or one a row."""
        op = value.owner
        return value not in self.stored and isinstance(op, rows.MapOp) and _widths(op) is not None

    def _store_operands(self, value: SSAValue, seen: set[SSAValue]) -> None:
        """Stores what the maps behind a value start from."""
        seen.add(value)
        if not self._is_mapped(value):
            self.matrix(value)
        elif isinstance(value.owner, Operation):
            for operand in (each for each in value.owner.operands if each not in seen):
                self._store_operands(operand, seen)

    def _broadcasting_map(self, op: rows.MapOp) -> Matrix:
        """An operand is widened by taking each of its elements as the one value of a row."""
        result, operands = self._scratch(op.result), list[Matrix]()
        for value in op.inputs:
            if width_of(value) in (1, result.width):
                operands.append(self.matrix(value))
                continue
            x, wide = self._contiguous(value), self._scratch(value, result.width)
            body = Block(arg_types=[x.dtype])
            body.add_op(rows.YieldOp(body.args[0]))
            identity = rows.MapOp.over([], body, ())
            self._detached(identity, [x.reshaped(1)], wide.reshaped(wide.width // x.width))
            operands.append(wide)
        self._detached(op, operands, result)
        return result

    def _repeat(self, op: rows.RepeatOp) -> None:
        """The carried values stay in HBM, and each round is a run of stages."""
        state = [self._copy(value) for value in op.inputs]
        for value in op.captured():
            self.matrix(value)
        with self.nki.loop(0, int(op.setting("count")), name="round"):
            known = self.stored | dict(zip(op.arguments, state, strict=True))
            inside = _Stages(self.nki, known, self.count)
            updates = [inside._copy(value) for value in op.yielded]
            for matrix, update in zip(state, updates, strict=True):
                self.nki.dma(matrix.data, update.data)
        self.stored |= dict(zip(op.results, state, strict=True))


def _type(matrix: Matrix) -> Attribute:
    return TensorType(matrix.dtype, (matrix.rows, matrix.width))

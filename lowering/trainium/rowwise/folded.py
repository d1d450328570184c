"""The evaluators for rows that are spread over several partitions each."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from ....dialects import rows
from ....dialects.nisa.tensors import Alu
from ...builder import Scalar
from ..builder.folding import IDENTITY, Folding, folded_width
from ..builder.lookup import fetch_runs, offsets_of
from ..builder.tiling import Matrix, Tile, dealt_runs
from ..builder.views import View
from .evaluators import REDUCTIONS, Evaluator, Outputs, Stored, width_of

_LEAST_SHARED_SUM = 512
"""A shorter sum gains less from a second engine than it takes to add the two parts."""


class FoldedRows(Evaluator):
    """Each row is spread over several partitions. Values are `width` wide, or one for each row.

    A row that is longer than `piece` is swept piece by piece, once for each reduction, scan and
    store, and wide values are computed again in each sweep. The team deals the pieces out.
    """

    def __init__(
        self, stored: Stored, folding: Folding, first: Scalar, width: int, piece: int
    ) -> None:
        super().__init__(folding.nki, stored, first, folding.partitions, 1)
        self.folding, self.width, self.piece = folding, width, piece
        self._start: Scalar = 0
        self._span = width

    def columns(self, value: SSAValue) -> int:
        return 1 if width_of(value) == 1 else folded_width(self._span, self.folding.folds)

    def _extent(self, value: SSAValue) -> tuple[Scalar, int]:
        return (0, 1) if width_of(value) == 1 else (self._start, self._span)

    def load(self, value: SSAValue) -> Tile:
        matrix = self.stored[value]
        return Tile.of(
            self.folding.load(self.name(value), matrix, self.first, *self._extent(value))
        )

    def store(self, outputs: Outputs) -> None:
        def put(value: SSAValue, matrix: Matrix) -> None:
            with self.explained(f"Store {self.name(value)}."):
                tile = self.dense(value).spread()
                self.folding.store(matrix, self.first, *self._extent(value), tile)

        if wide := [(value, matrix) for value, matrix in outputs if matrix.width > 1]:
            for _ in self._sweep([value for value, _ in wide]):
                for value, matrix in wide:
                    put(value, matrix)
        for value, matrix in (each for each in outputs if each[1].width == 1):
            self.tiles[value] = self.dense(value)
            with self.nki.on_one_core():
                put(value, matrix)

    def prepare(self, values: Sequence[SSAValue]) -> None:
        self.folding.prepare(reduces=True, scans=True)
        self._prepare(values, set())

    def _prepare(self, values: Sequence[SSAValue], seen: set[SSAValue]) -> None:
        for value in (each for each in values if each not in seen):
            seen.add(value)
            op = value.owner
            if self.piece >= self.width or width_of(value) == 1:
                self.get(value)
            elif value in self.stored:
                continue
            elif isinstance(op, rows.ScanOp):
                self.stored[value] = self._swept_scan(op)
            else:
                assert isinstance(op, Operation)
                self._prepare([op.indices] if isinstance(op, rows.GatherOp) else op.operands, seen)

    def _sweep(self, values: Sequence[SSAValue]) -> Iterator[None]:
        """Builds the caller's body for each piece, in which it may get the values."""
        if self.piece >= self.width:
            yield
            return
        self.prepare(values)
        columns = self.tiles
        for start, span in dealt_runs(self.nki, self.width, self.piece, "column"):
            self._start, self._span, self.tiles = start, span, dict(columns)
            yield
        self.tiles = columns

    def _masked(self, value: SSAValue, identity: float) -> View:
        """A wide value, in which the elements that another fold owns do not count."""
        tile = self.get(value)
        if tile.width < self.columns(value) or tile.view.type.is_integer:
            tile = self.dense(value)
        self.folding.mask(tile.view, self._span, identity)
        return tile.view

    def compute(self, op: Operation) -> Tile:
        result = op.results[0]
        if isinstance(op, rows.GatherOp):
            table, folding = self.stored[op.input], self.folding
            offsets = offsets_of(self.nki, self._clamped(op).view, folding.row(), table.pitch)
            found = fetch_runs(
                self.nki, self.name(result), table, self.first, folding.rows, offsets
            )
            return Tile.of(found)
        if isinstance(op, rows.IotaOp):
            if width_of(result) == 1:
                return Tile.of(self.nki.ramp("column", self.partitions, step=0))
            return Tile.of(self.folding.iota(self._start, self._span))
        if width_of(op.operands[0]) == 1:
            return self.get(op.operands[0])
        if isinstance(op, rows.ReduceOp):
            return Tile.of(self._reduce(op))
        return Tile.of(self._scan(op.operands[0], self.name(result), None))

    def _reduce(self, op: rows.ReduceOp) -> View:
        nki, name, kind = self.nki, self.name(op.result), REDUCTIONS[str(op.setting("kind"))]
        if self.piece >= self.width:
            return self.folding.over_folds(name, kind, self._of_fold(name, kind, op.input))
        own = nki.sbuf(name, self.partitions, 1, f32)
        nki.memset(own, IDENTITY[kind])
        for _ in self._sweep([op.input]):
            part = self._along("part", kind, op.input)
            nki.tensor_tensor(own, own, kind, part)
        if nki.team > 1:
            both = nki.hbm("both_cores", self.partitions, nki.team, f32)
            nki.dma(both.columns(nki.core, 1), own)
            nki.publish(both)
            own = nki.reduce(name, kind, nki.load("both_cores", both))
            nki.publish(both)  # A loop may write it again.
        return self.folding.over_folds(name, kind, own)

    def _of_fold(self, name: str, kind: Alu, value: SSAValue) -> View:
        """A value's reduction within each partition. A sum and a scan of one value share it."""
        if (value, kind) not in self.partial:
            self.partial[value, kind] = self._along(name, kind, value)
        return self.partial[value, kind]

    def _along(self, name: str, kind: Alu, value: SSAValue) -> View:
        x = self._masked(value, IDENTITY[kind])
        is_shared = kind == Alu.ADD and x.width >= _LEAST_SHARED_SUM
        return self.nki.shared_sum(name, x) if is_shared else self.nki.reduce(name, kind, x)

    def _scan(self, value: SSAValue, name: str, carry: View | None) -> View:
        """The running sum of one piece. It starts from `carry`, and adds the piece's sum to it."""
        nki, x = self.nki, self._masked(value, 0)
        sums, initial = nki.like(x, name, f32), carry or 0.0
        total = None
        if carry or self.folding.folds > 1:
            total = nki.reduce("sum", Alu.ADD, x) if carry else self._of_fold("sum", Alu.ADD, value)
        if total and self.folding.folds > 1:
            initial = self.folding.before_fold("earlier_sum", total)
            if carry:
                nki.tensor_tensor(initial, initial, Alu.ADD, carry)
        nki.running_sum(sums, x, initial)
        if total and carry:
            piece_sum = self.folding.over_folds("piece_sum", Alu.ADD, total)
            nki.tensor_tensor(carry, carry, Alu.ADD, piece_sum)
        return sums

    def _swept_scan(self, op: rows.ScanOp) -> Matrix:
        nki, count = self.nki, rows.extent_of(op.result)[0]
        assert nki.team == 1
        # The tile's rows share one place, so that `load` finds them whatever `first` is.
        sums = Matrix.scratch(nki, self.name(op.result), 1, self.width, f32)
        sums = Matrix(sums.data, count, self.width, 0, f32)
        carry = nki.sbuf("carry", self.partitions, 1, f32)
        nki.memset(carry, 0)
        for _ in self._sweep([op.input]):
            tile = self._scan(op.input, self.name(op.result), carry)
            self.folding.store(sums, 0, self._start, self._span, tile)
        return sums


class FoldedSegments(FoldedRows):
    """Folded rows that are only cut between segments, which `width` and `piece` count.

    It computes maps alone, and reduces each segment of one.
    """

    _length = 1
    """The elements of a segment."""

    def reduce(self, op: rows.ReduceOp, result: Matrix) -> None:
        self._length, kind = op.length, REDUCTIONS[str(op.setting("kind"))]
        for _ in self._sweep([op.input]):
            x, count = self.dense(op.input).view, folded_width(self._span, self.folding.folds)
            with self.explained(self.nki.formula_of(op)):
                parts = self.nki.like(x, self.name(op.result), f32, count)
                self.nki.tensor_reduce(parts, kind, x.levels((op.length, count), (1, op.length)))
                self.folding.store(result, self.first, self._start, self._span, parts)

    def prepare(self, values: Sequence[SSAValue]) -> None:
        self._prepare(values, set())

    def columns(self, value: SSAValue) -> int:
        return super().columns(value) * self._run(value)

    def load(self, value: SSAValue) -> Tile:
        place = self.stored[value], self.first, *self._extent(value), self._run(value)
        return Tile.of(self.folding.load(self.name(value), *place))

    def _run(self, value: SSAValue) -> int:
        return 1 if width_of(value) == 1 else self._length

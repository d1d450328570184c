"""One kernel for a `rows.fused`: its row-wise work and, if it has one, its selection."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from ...dialects import rows
from ...dialects.nisa.chip import LANES, PARTITIONS
from ...dialects.tensor_ops import element_of
from ..builder import Scalar
from .builder.instructions import NkiBuilder
from .builder.tiling import Matrix, Tile, batched_tiles, shares
from .builder.views import View
from .rowwise.evaluators import Outputs, Stored, WholeRows, width_of
from .rowwise.maps import Issue
from .rowwise.stages import (
    Build,
    build_cheapest,
    build_prefix,
    build_rows,
    is_elementwise,
    rows_in_reach,
)
from .rowwise.winners import RowsWithWinners
from .select.chain import Schedule, build_selection, hands_over, takes_over
from .select.horizon import by_horizon
from .select.levels import Method, Results
from .select.order import Task


def build_region(
    nki: NkiBuilder,
    fused: rows.FusedOp,
    selection: tuple[Task, Schedule] | None,
    buffers: Sequence[View],
) -> None:
    """`buffers` are the region's operands, then its results."""
    matrices = [
        _matrix(view, value, fused.rows)
        for view, value in zip(buffers, (*fused.inputs, *fused.results), strict=True)
    ]
    stored = dict(zip(fused.arguments, matrices, strict=False))
    outputs = list(zip(fused.yielded, matrices[len(stored) :], strict=True))
    if selection is None:
        nki.phase("row-wise work")
        build_rows(nki, stored, outputs)
        return
    (task, schedule), op = selection, fused.selection
    assert op
    for first, count in shares(nki, fused.rows) if schedule.team == 1 else [(0, fused.rows)]:
        mine = {value: matrix.part(first, count) for value, matrix in stored.items()}
        results = [(value, matrix.part(first, count)) for value, matrix in outputs]
        horizon = op.named_operands().get("horizon") if schedule.prefixes else None
        if horizon:
            mine[horizon] = _in_hbm(nki, mine, horizon, count)
            if not is_elementwise(mine, op.input):  # Then a prefix needs the whole row.
                mine[op.input] = _in_hbm(nki, mine, op.input, count)
        own = replace(task, rows=count)
        for variant in by_horizon(nki, own, schedule, horizon and mine[horizon]):
            _build_share(nki, op, *variant, mine, results)


def _build_share(
    nki: NkiBuilder,
    op: rows.SelectionOp,
    task: Task,
    schedule: Schedule,
    stored: Stored,
    outputs: Outputs,
) -> None:
    ways: list[Build] = [partial(_through_hbm, op, task, schedule)]
    batch = hands_over(task, schedule.levels) if schedule.levels else 0
    known = {**stored, **dict.fromkeys(op.results, next(iter(stored.values()), outputs[0][1]))}
    if batch and min(task.rows, PARTITIONS * batch) <= rows_in_reach(known, outputs):
        if _is_one_round(op, task, schedule):
            shares_out = batch > 1 and op.input not in stored
            issues = (Issue.SHARED, Issue.BY_ROW, Issue.WHOLE) if shares_out else (Issue.WHOLE,)
            ways[:0] = (partial(_in_one_round, op, batch, issue) for issue in issues)
        else:
            ways.insert(0, partial(_on_chip, op, task, schedule))
    build_cheapest(nki, stored, outputs, ways)


def _matrix(view: View, value: SSAValue, count: int) -> Matrix:
    own, width = rows.extent_of(value)
    return Matrix(view, count, width, width if own == count else 0, view.dtype)


def _in_hbm(nki: NkiBuilder, stored: Stored, value: SSAValue, count: int) -> Matrix:
    if value in stored:
        return stored[value]
    name, width = value.name_hint or "keys", width_of(value)
    matrix = Matrix.scratch(nki, name, count, width, element_of(value))
    nki.phase("make the keys")
    build_rows(nki, stored, [(value, matrix)])
    nki.publish(matrix.data)
    return matrix


def _keys(nki: NkiBuilder, op: rows.SelectionOp, task: Task, stored: Stored) -> Matrix:
    """The keys that the task ranks, which under a horizon are the first columns of the op's."""
    if op.input in stored or task.width == op.width:
        return _in_hbm(nki, stored, op.input, task.rows).slice(0, task.width)
    nki.phase("make the keys")
    keys = Matrix.scratch(nki, "keys", task.rows, task.width, task.dtype)
    build_prefix(nki, stored, [(op.input, keys)])
    return keys


def _through_hbm(
    op: rows.SelectionOp,
    task: Task,
    schedule: Schedule,
    nki: NkiBuilder,
    stored: Stored,
    outputs: Outputs,
) -> None:
    keys, final = _keys(nki, op, task, stored), dict(outputs)
    found: dict[SSAValue, Matrix] = {
        value: final.get(value)
        or Matrix.scratch(nki, value.name_hint or "best", task.rows, task.k, element_of(value))
        for value in op.results
        if value.first_use or element_of(value) == i32
    }
    values = found.get(op.results[0]) if len(op.results) > 1 else None
    schedule.build(nki, task, keys, Results(values, found[op.results[-1]]))
    if rest := [(value, matrix) for value, matrix in outputs if found.get(value) is not matrix]:
        nki.publish(*(matrix.data for matrix in found.values()))
        nki.phase("row-wise work")
        whole = {op.input: keys} if task.width == op.width else {}
        build_rows(nki, {**stored, **whole, **found}, rest)


def _on_chip(
    op: rows.SelectionOp,
    task: Task,
    schedule: Schedule,
    nki: NkiBuilder,
    stored: Stored,
    outputs: Outputs,
) -> None:
    """The last level hands its tiles to the row-wise work. A lone level takes its keys so too."""
    started: list[WholeRows] = []

    def load(first: Scalar, partitions: int, batch: int) -> Tile:
        nki.phase("make the keys")
        started.append(WholeRows(nki, stored, first, partitions, batch))
        return started[-1].dense(op.input)

    def finish(first: Scalar, values: Tile, indices: Tile) -> None:
        nki.phase("row-wise work")
        shape = indices.view.partitions, indices.batch
        tile = started.pop() if started else WholeRows(nki, stored, first, *shape)
        tile.tiles |= dict(zip(op.results[::-1], (indices, values), strict=False))
        tile.store(outputs)

    loads = takes_over(schedule.levels) and task.width == op.width
    keys = load if loads else _keys(nki, op, task, stored)
    build_selection(nki, task, schedule.levels, keys, finish)


def _is_one_round(op: rows.SelectionOp, task: Task, schedule: Schedule) -> bool:
    """Whether the selection is one `max8` and one `nc_find_index8` of the keys as they are."""
    is_scan = [level.method for level in schedule.levels] == [Method.SCAN]
    is_plain = task.order.nnan and task.order.largest
    return is_scan and is_plain and task.k <= LANES <= task.width == op.width


def _in_one_round(
    op: rows.SelectionOp,
    batch: int,
    issue: Issue,
    nki: NkiBuilder,
    stored: Stored,
    outputs: Outputs,
) -> None:
    for first, size, members in batched_tiles(nki, outputs[0][1].rows, batch, "row"):
        tile = RowsWithWinners(nki, stored, first, size, members, issue)
        tile.select(op, Method.SCAN.phase)
        tile.store(outputs)

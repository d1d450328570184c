"""Builds the kernel of one op: its levels one after the other, and its epilogue."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from ..builder import Scalar
from ..host import HostBuilder
from ..planning import Problem
from . import epilogues
from .builder.kernel import NkiBuilder, View
from .builder.tiling import Candidates, Matrix, Results, shares, tiles
from .epilogues import Rows
from .select.levels import Cut, Level, Method, Schedule, pass_tail_on, scratch_results
from .select.merge import build_merge
from .select.network import build_network
from .select.order import Task
from .select.partitionwise import Finish, build_partitionwise
from .select.snake import build_snake
from .vendor.gpsimd_topk import build_gpsimd_topk


def build(
    host: HostBuilder, problem: Problem, schedule: Schedule, operands: Sequence[SSAValue]
) -> Sequence[SSAValue]:
    results = _allocate(host, problem)
    nki = NkiBuilder(problem.op, schedule.cores, operands, results)
    whole = [Matrix.of(view, problem.rows) for view in (*nki.inputs, *nki.outputs)]
    parts = shares(nki, problem.rows) if schedule.team == 1 else [(0, problem.rows)]
    for first, rows in parts:
        mine = [matrix.part(first, rows) for matrix in whole]
        _build_rows(nki, replace(problem, rows=rows), schedule.levels, mine)
    nki.launch(host)
    return results


def _allocate(host: HostBuilder, problem: Problem) -> list[SSAValue]:
    each, best = (problem.rows,), (problem.rows, problem.k)
    match problem.op:
        case "topk" | "sort":
            wanted = [("values", problem.format.type, best), ("indices", i32, best)]
        case "route":
            wanted = [("weights", f32, best), ("indices", i32, best)]
        case "expert_weight":
            wanted = [("expert_weight", f32, each)]
        case "sample":
            wanted = [("tokens", i32, each)]
        case _:
            wanted = [("indices", i32, each)]
    return [host.alloc(*buffer) for buffer in wanted]


def _build_rows(
    nki: NkiBuilder, problem: Problem, levels: Sequence[Level], tensors: Sequence[Matrix]
) -> None:
    """`tensors` are the team's rows of the operands and the results."""
    task, (x, *others) = Task.of(problem), tensors
    if problem.op == "expert_weight":
        for first, rows in tiles(nki, task.rows, "row"):
            epilogues.expert_weight(nki, problem.expert, *(m.block(first, rows) for m in tensors))
        return

    def epilogue(first: Scalar, logits: Rows, indices: Rows) -> None:
        whole, *blocks = (matrix.block(first, logits.count) for matrix in tensors)
        if problem.op == "sample":
            epilogues.sample(nki, problem, logits, indices, *blocks)
        else:
            indices.store(nki, blocks[1])
            epilogues.route(nki, problem, logits, whole, blocks[0])

    def on_chip(first: Scalar, values: View, indices: View) -> None:
        epilogue(first, Rows.on_chip(values), Rows.on_chip(indices))

    source = Candidates(x)
    for level in levels[:-1]:
        results = scratch_results(nki, task, level.after(task).width)
        _build_level(nki, task, level, source, results)
        pass_tail_on(nki, source, results, level.tail(task))
        nki.publish(*(matrix.data for matrix in results))
        task, source = level.after(task), Candidates(*results)

    last = levels[-1]
    if problem.op in ("topk", "sort"):
        _build_level(nki, task, last, source, Results(*others))
    elif problem.op in ("argmax", "argmin"):

        def store_index(first: Scalar, values: View, indices: View) -> None:
            nki.dma(others[0].block(first, indices.partitions * indices.width), indices)

        build_partitionwise(nki, task, last, source, store_index)
    elif last.hands_over_on_chip(task):
        build_partitionwise(nki, task, last, source, on_chip)
    else:
        results = scratch_results(nki, task, task.k)
        _build_level(nki, task, last, source, results)
        nki.publish(*(matrix.data for matrix in results))
        for first, rows in tiles(nki, task.rows, "row"):
            logits, indices = (matrix.block(first, rows) for matrix in results)
            epilogue(first, Rows.stored(nki, "logits", logits), Rows.stored(nki, "ids", indices))


def _build_level(
    nki: NkiBuilder, task: Task, level: Level, source: Candidates, results: Results
) -> None:
    cut = Cut.of(source, results, level.chunks, level.chunk_width(task), level.kept(task))
    match level.method:
        case Method.SNAKE:
            build_snake(nki, cut, task, level)
        case Method.NETWORK:
            build_network(nki, cut, task.order, level.block, level.is_ordered(task))
        case Method.MERGE:
            build_merge(nki, task, level, source.values, results)
        case Method.TWO_PHASE:
            build_gpsimd_topk(nki, task, source.values, results)
        case Method.SCAN | Method.REDUCE:
            build_partitionwise(nki, task, level, source, _storing(nki, cut))


def _storing(nki: NkiBuilder, cut: Cut) -> Finish:
    def store(first: Scalar, values: View, indices: View) -> None:
        count = values.partitions * values.width // cut.k
        nki.dma(cut.best_values.tile(first, count), values)
        nki.dma(cut.best_indices.tile(first, count), indices)

    return store

"""The pass that expands copies, transposes and reductions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...dialects import ttkernel as tt
from ...dialects.diagnostics import op_error
from .sequences import Route, Sequences


def _flows(kernel: tt.ComputeOp) -> Iterator[tuple[Sequence[SSAValue], Sequence[SSAValue]]]:
    """Each hand-over of values in a kernel, as its sources and its destinations."""
    functions = {function.sym_name.data: function for function in kernel.functions()}
    yield kernel.arguments, kernel.function.args
    for op in (op for function in functions.values() for op in function.walk()):
        if isinstance(op, func.CallOp):
            callee = functions[op.callee.string_value()]
            yield op.arguments, callee.args
            if returned := callee.get_return_op():
                yield returned.arguments, op.results
        elif isinstance(op, arith.SelectOp):
            yield (op.lhs, op.rhs), (op.result, op.result)
        elif isinstance(op, scf.ForOp):
            yield op.iter_args, op.body.block.args[1:]
            yield op.body.block.args[1:], op.results
        elif isinstance(op, scf.YieldOp) and (parent := op.parent_op()):
            is_loop = isinstance(parent, scf.ForOp)
            yield op.operands, parent.body.block.args[1:] if is_loop else parent.results


def _routes(module: ModuleOp) -> dict[SSAValue, set[Route]]:
    """How the tiles of each buffer value may reach DST, over every launch of its kernel."""
    routes = defaultdict[SSAValue, set[Route]](set)
    for kernel in (op for op in module.walk() if isinstance(op, tt.ComputeOp)):
        receivers = defaultdict[SSAValue, list[SSAValue]](list)
        for sources, destinations in _flows(kernel):
            for source, destination in zip(sources, destinations, strict=True):
                receivers[source].append(destination)
        for buffer in kernel.launch.buffers:
            route = Route(
                buffer.bypasses_src, buffer.format.is_float, bool(kernel.fp32_dest_acc_en)
            )
            reached: list[SSAValue] = [buffer.result]
            for value in reached:
                routes[value].add(Route(True, False, True) if route.direct else route)
                reached += (other for other in receivers[value] if other not in reached)
    return routes


@dataclass(frozen=True)
class ConvertTTKernelToLLKPass(ModulePass):
    """Replaces `copy_tile`, `transpose_tile` and `reduce_tile` with their `llk` instructions.

    The sequences are those of the module's target. They depend on the format of the buffer and on
    the width of DST, so a call that sees buffers with different sequences is refused. The result
    runs and audits like its source, but cannot be emitted.
    """

    name = "convert-ttkernel-to-llk"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        routes = _routes(op)
        for call in list(op.walk()):
            if not isinstance(call, tt.CopyTileOp | tt.TransposeTileOp | tt.ReduceTileOp):
                continue
            if len(found := routes[call.operands[0]]) != 1:
                raise op_error(
                    call, f"needs one way for its buffer to reach DST, but has {len(found)}"
                )
            sequences = Sequences(call, tt.chip_of(call).name)
            if isinstance(call, tt.ReduceTileOp):
                sequences.reduce(call)
            else:
                expand = sequences.copy if isinstance(call, tt.CopyTileOp) else sequences.transpose
                expand(next(iter(found)), call.cb, call.tile, call.idst)
            Rewriter.erase_op(call)

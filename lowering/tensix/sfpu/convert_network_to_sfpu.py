"""The pass that turns networks into routines."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ....dialects import sfpu
from ....dialects.diagnostics import op_error
from ....dialects.network import NetworkOp
from ....dialects.sfpu.base import DST_TILES, TILE_VECTORS
from ..keys import LEAST_WORD
from .allocation import Place
from .builder import RoutineBuilder, Vector
from .scheduling import Homes, emit_network


@dataclass(frozen=True)
class ConvertNetworkToSfpuPass(ModulePass):
    """Schedule each network onto the eight registers, as an `sfpu.routine` of the same name.

    The routine finds wire n in vector n of DST, and leaves result n there.
    """

    name = "convert-network-to-sfpu"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in [each for each in op.walk() if isinstance(each, NetworkOp)]:
            routine = sfpu.RoutineOp(_routine(each))
            routine.location = each.location
            Rewriter.replace_op(each, routine)


def _routine(op: NetworkOp) -> sfpu.Routine:
    network, room = op.network, DST_TILES * TILE_VECTORS
    if network.wires > room:
        raise op_error(op, f"has {network.wires} wires, but DST holds {room} vectors")
    about = f"Runs {network.comparators} comparators on the first {network.wires} vectors."
    r = RoutineBuilder(op.sym_name.data, about)
    homes: Homes = [(Place(sfpu.address(0, wire)),) for wire in range(network.wires)]

    def get(wire: int) -> Vector:
        if wire not in network.padding:
            return r.resident(*homes[wire])
        r.settle(padding := r.copy(r.constant(LEAST_WORD)), *homes[wire], keep=False)
        return padding

    emit_network(r, network, homes, homes, get)
    return r.finish()

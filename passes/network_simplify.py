"""The passes that shrink comparator networks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ..dialects.network import Network, NetworkOp


def _rewrite(module: ModuleOp, change: Callable[[Network], Network]) -> None:
    for op in [each for each in module.walk() if isinstance(each, NetworkOp)]:
        changed = NetworkOp(op.sym_name.data, change(op.network))
        changed.location = op.location
        Rewriter.replace_op(op, changed)


@dataclass(frozen=True)
class NetworkFoldPaddingPass(ModulePass):
    """Erase each comparator that meets padding, and rename its wires if it would have swapped."""

    name = "network-fold-padding"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _rewrite(op, Network.fold_padding)


@dataclass(frozen=True)
class NetworkPrunePass(ModulePass):
    """Erase the steps of a network that cannot reach any of its outputs."""

    name = "network-prune"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _rewrite(op, Network.prune)

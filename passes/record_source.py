from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import host
from ..dialects.programs import as_data


@dataclass(frozen=True)
class RecordSourcePass(ModulePass):
    """Keep what the entry function means in a `host.source`, unless the module has one already."""

    name = "record-source"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if host.source_of(op) is None:
            op.body.block.add_op(host.SourceOp(as_data(host.entry_function(op))))

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ..dialects import host
from ..dialects.diagnostics import op_error


@dataclass(frozen=True)
class KeepEntryPass(ModulePass):
    """Erase every function of a high-level module but `@main`, or its only public one."""

    name = "keep-entry"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        entry = host.entry_function(op)
        for each in entry.walk():
            if isinstance(each, CallOp):
                raise op_error(each, "cannot be lowered: write the callee's ops in its place")
        for function in list(op.ops):
            if isinstance(function, FuncOp) and function is not entry:
                Rewriter.erase_op(function)

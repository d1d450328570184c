"""The audit as a pass of `sortir-opt`."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..api.kernel import compile_module
from ..dialects.diagnostics import DeviceFault


@dataclass(frozen=True)
class AuditSyncPass(ModulePass):
    """Audit the module's synchronisation, as `sortir audit` does, and leave the module as it is.

    The report goes to standard error. If it holds an error, the pass fails with it instead.
    """

    name = "audit-sync"

    target: str = ""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        audit = compile_module(op, self.target or None).audit()
        if errors := [finding for finding in audit if finding.is_error]:
            raise DeviceFault(f"the audit fails\n{audit}", errors[0].location)
        print(audit, file=sys.stderr)

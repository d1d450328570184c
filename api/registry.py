"""Every target, dialect and pass by name. Stock `xdsl-opt` finds `UNIVERSE` as a plugin."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.universe import XDSL_UNIVERSE, Universe

from ..dialects.diagnostics import SortirError, location_of
from .families import Family, load
from .families.pto import PTO
from .families.tensix import TENSIX
from .families.trainium import TRAINIUM

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

FAMILIES = (TENSIX, TRAINIUM, PTO)
TARGETS = tuple(target for family in FAMILIES for target in family.targets)
"""The hardware targets."""

_BY_TARGET = {
    target: family
    for family in FAMILIES
    for target in (*family.targets, family.abstract_target)
    if target
}
DIALECTS = {
    "sort": "dialects.sort:Sort",
    "rows": "dialects.rows:Rows",
    "host": "dialects.host:Host",
    "network": "dialects.network:NETWORK",
    **{name: place for family in FAMILIES for name, place in family.dialects.items()},
}
PASSES = {
    "keep-entry": "passes.keep_entry:KeepEntryPass",
    "record-source": "passes.record_source:RecordSourcePass",
    "sort-fold-slice": "passes.sort_fold_slice:SortFoldSlicePass",
    "sort-drop-unused": "passes.sort_drop_unused:SortDropUnusedPass",
    "sort-normalize-axis": "passes.sort_normalize_axis:SortNormalizeAxisPass",
    "sort-expand-total-order": "passes.sort_expand_total_order:SortExpandTotalOrderPass",
    "sort-relax": "passes.sort_relax:SortRelaxPass",
    "convert-sort-to-rows": "passes.convert_sort_to_rows:ConvertSortToRowsPass",
    "rows-expand-selections": "passes.rows_expand_selections:RowsExpandSelectionsPass",
    "rows-place-layouts": "passes.rows_place_layouts:RowsPlaceLayoutsPass",
    "rows-fuse-maps": "passes.rows_fuse_maps:RowsFuseMapsPass",
    "rows-expand-scalars": "passes.rows_expand_scalars:RowsExpandScalarsPass",
    "rows-fuse": "passes.rows_fuse:RowsFusePass",
    "network-fold-padding": "passes.network_simplify:NetworkFoldPaddingPass",
    "network-prune": "passes.network_simplify:NetworkPrunePass",
    **{name: place for family in FAMILIES for name, place in family.passes.items()},
    "audit-sync": "tools.audit_sync:AuditSyncPass",
}

UNIVERSE = Universe(
    all_dialects={name: partial(load, place) for name, place in DIALECTS.items()},
    all_passes={name: partial(load, place) for name, place in PASSES.items()},
    all_targets={"ptoasm": partial(load, "dialects.pto.assembly_printer:AssemblyTarget")},
)


def new_context() -> Context:
    context = Context()
    for name, factory in (XDSL_UNIVERSE.all_dialects | UNIVERSE.all_dialects).items():
        context.register_dialect(name, factory)
    return context


def family_of(target: str, module: ModuleOp | None = None) -> Family:
    if target not in _BY_TARGET:
        where = location_of(module.body.block.first_op or module) if module else None
        raise SortirError(f"unknown target '{target}'; choose from {', '.join(_BY_TARGET)}", where)
    return _BY_TARGET[target]


def cost_options(target: str) -> Mapping[str, str]:
    return family_of(target).machine_of(target).COST_OPTIONS


def implied_target(module: ModuleOp) -> str | None:
    """The target of lowered IR that names none, if its dialects settle that."""
    used = {op.dialect_name() for op in module.walk()}
    return next((f.abstract_target for f in FAMILIES if used & f.dialects.keys()), None)

"""The target-neutral passes: rewrites within `sort` and `rows`, and from the one to the other."""

from collections.abc import Callable

from xdsl.passes import ModulePass

from ..dialects import rows
from .convert_sort_to_rows import ConvertSortToRowsPass
from .keep_entry import KeepEntryPass
from .record_source import RecordSourcePass
from .rows_expand_scalars import RowsExpandScalarsPass
from .rows_expand_selections import ExpandSelectionsForTarget
from .rows_fuse import RowsFusePass
from .rows_fuse_maps import RowsFuseMapsPass
from .rows_place_layouts import RowsPlaceLayoutsPass
from .sort_drop_unused import SortDropUnusedPass
from .sort_expand_total_order import SortExpandTotalOrderPass
from .sort_fold_slice import SortFoldSlicePass
from .sort_normalize_axis import SortNormalizeAxisPass

__all__ = ["NORMALIZE", "PREPARE", "KeepEntryPass", "RecordSourcePass", "to_fused_rows"]

PREPARE: tuple[ModulePass, ...] = (KeepEntryPass(), SortFoldSlicePass(), RecordSourcePass())
"""The passes that start every pipeline. They leave one function, and a record of its meaning."""

NORMALIZE: tuple[ModulePass, ...] = (
    SortDropUnusedPass(),
    SortNormalizeAxisPass(),
    SortExpandTotalOrderPass(),
)


def to_fused_rows(
    native_integers: tuple[str, ...] = (),
    across_rows: bool = False,
    native_rank: int = 1,
    keeps_lengths: Callable[[rows.SelectOp], bool] = lambda _: False,
    convert: ConvertSortToRowsPass | None = None,
) -> tuple[ModulePass, ...]:
    """From normalised `sort` ops to what a target builds: selections, fused regions and moves."""
    return (
        convert or ConvertSortToRowsPass(),
        ExpandSelectionsForTarget(native_integers, native_rank, takes_lengths=keeps_lengths),
        RowsPlaceLayoutsPass(across_rows),
        RowsFuseMapsPass(),
        RowsExpandScalarsPass(),
        RowsFuseMapsPass(),
        RowsFusePass(),
    )

"""Rewrites within a level."""

from xdsl.passes import ModulePass

from .sort_drop_unused import SortDropUnusedPass
from .sort_fold_slice import SortFoldSlicePass
from .sort_normalize_axis import SortNormalizeAxisPass

__all__ = ["NORMALIZE", "SortFoldSlicePass"]

NORMALIZE: tuple[ModulePass, ...] = (
    SortFoldSlicePass(),
    SortDropUnusedPass(),
    SortNormalizeAxisPass(),
)
"""The target-neutral passes that start every pipeline."""

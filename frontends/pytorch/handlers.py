"""Every ATen op that is no view. Each of these modules registers its own in `OPS`."""

from . import indexing, selections
from .elementwise import OPS
from .selections import SELECTIONS

__all__ = ["OPS", "SELECTIONS", "indexing", "selections"]

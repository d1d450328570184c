"""A walk without data that does repeated work once.

Work is skipped when the log shows that it repeats, and the kernel's scalar arithmetic
(`interp.regularity`) shows that it will go on repeating.
"""

from .cores import Folder
from .log import Access, Fold, Group, MustWalk, moved
from .loops import Skipped

__all__ = ["Access", "Fold", "Folder", "Group", "MustWalk", "Skipped", "moved"]

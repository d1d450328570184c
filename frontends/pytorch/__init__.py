"""Reads what `torch.export` saves. A `.pt2` file needs no PyTorch, and nothing in it is run."""

from .archive import read_file
from .tracing import trace

__all__ = ["read_file", "trace"]

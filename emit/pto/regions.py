"""Names for the fixed addresses of UB, so that a kernel's source shows its memory map."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.ir import SSAValue

from ...dialects.pto.base import DestinationOp
from ...dialects.pto.kernel import AllocTileOp
from ...dialects.pto.types import constant_of
from ..printer import has_own_name


@dataclass(eq=False)
class Region:
    """The bytes of a tile, in which later tiles may be views."""

    name: str
    start: int
    size: int


def regions_of(function: func.FuncOp) -> dict[AllocTileOp, Region]:
    """The region of each tile at a constant address that has no name yet.

    A tile that is only read is a view of the latest region around it. One that is written reuses
    only a region of its own name, since any other holds data that it replaces.
    """
    found: dict[AllocTileOp, Region] = {}
    for op in function.walk():
        if not isinstance(op, AllocTileOp) or has_own_name(op.addr):
            continue
        if (start := constant_of(op.addr)) is None:
            continue
        name, size = op.result.name_hint or "tile", op.result.type.tile.bytes
        around = [x for x in reversed(found.values()) if 0 <= start - x.start < x.size]
        if not (alike := [x for x in around if x.name == name]) and not _is_written(op.result):
            alike = around
        found[op] = region = alike[0] if alike else Region(name, start, size)
        region.size = max(region.size, start + size - region.start)
    return found


def _is_written(tile: SSAValue) -> bool:
    return any(
        isinstance(use.operation, DestinationOp) and use.operation.dst is tile for use in tile.uses
    )

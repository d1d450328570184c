"""Gathers each phase's tiles, so that its source shows the layout of UB and then just its calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects import arith, func
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import host
from ...dialects.pto.base import DestinationOp
from ...dialects.pto.kernel import AllocTileOp
from ...dialects.pto.types import constant_of
from ..printer import has_own_name


class Place(NamedTuple):
    address: int
    tile: AllocTileOp
    step: arith.AddiOp | None = None
    """For a tile that moves, the op that adds `address` to the part that varies."""

    @property
    def is_fixed(self) -> bool:
        """Whether the tile can be declared anywhere: its address and its shape are constants."""
        return self.step is None and len(self.tile.operands) == 1


def places_of(function: func.FuncOp) -> Mapping[Operation, Sequence[Place]]:
    """The places of UB that each phase uses, in order. Earlier ones are the function's."""
    found: dict[Operation, list[Place]] = defaultdict(list)
    phases: dict[Operation, Operation] = {}
    stepped: set[Operation] = set()

    def visit(block: Block, phase: Operation) -> None:
        for op in block.ops:
            phases[op] = phase = op if isinstance(op, host.PhaseOp) else phase
            if isinstance(op, AllocTileOp):
                if _is_bare(op.addr):
                    found[phase].append(Place(constant_of(op.addr) or 0, op))
                elif (step := _first_step(op.addr)) and step not in stepped:
                    stepped.add(step)
                    found[phases[step]].append(Place(constant_of(step.rhs) or 0, op, step))
            for inner in (block for region in op.regions for block in region.blocks):
                visit(inner, phase)

    visit(function.body.block, function)
    return found


def twin_of(place: Place, earlier: Sequence[Place]) -> Place | None:
    """An earlier fixed tile of the same type and address, whose name suits this one too.

    It does if the names agree, or if this tile only reads what was last put into that one.
    """
    tile = place.tile.result
    around = [x for x in earlier if 0 <= place.address - x.address < x.tile.result.type.tile.bytes]
    alike = [
        x
        for x in around
        if x.is_fixed and (x.address, x.tile.result.type) == (place.address, tile.type)
    ]
    users = (use.operation for use in tile.uses)
    is_written = any(isinstance(op, DestinationOp) and op.dst is tile for op in users)
    if alike and alike[-1] is around[-1] and not is_written and tile.name_hint != "tmp":
        return alike[-1]
    return next((x for x in alike if x.tile.result.name_hint == tile.name_hint), None)


def _is_bare(value: SSAValue) -> bool:
    """Whether `value` is a constant that has no name yet."""
    return constant_of(value) is not None and not has_own_name(value)


def _first_step(address: SSAValue) -> arith.AddiOp | None:
    """In `slot * 256 + 1024 + 32`, the addition of 1024."""
    step = None
    while isinstance(op := address.owner, arith.AddiOp) and _is_bare(op.rhs):
        step, address = op, op.lhs
    return step

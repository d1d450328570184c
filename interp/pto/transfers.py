"""Tiles, views of global memory, and the copies between them."""

from __future__ import annotations

from typing import NamedTuple

from ...dialects.pto import costs
from ...dialects.pto.base import has_valid
from ...dialects.pto.kernel import AllocTileOp, MakeTensorViewOp, PartitionViewOp
from ...dialects.pto.movement import TLoadOp, TStoreOp
from ...dialects.pto.sync import Pipe
from ...dialects.pto.types import DYNAMIC, Tile
from ..events import Events, Issue, Unknowable, Work
from ..executor import Semantics
from ..memory import Buffer, Fault, Region
from .core import IN_KERNEL, Core, checked

TRANSFERS = Semantics()


class TensorView(NamedTuple):
    buffer: Buffer
    rows: int
    cols: int
    stride: int


class Partition(NamedTuple):
    region: Region
    """If its place depends on data and there is none, this covers every place that it may have."""
    rows: int
    cols: int


class AtMost(Tile):
    """A tile whose valid corner depends on data, when there is none. This is its greatest."""


def _span(value: int | range) -> range:
    return value if isinstance(value, range) else range(value, value + 1)


@TRANSFERS.of(AllocTileOp, on=IN_KERNEL, ranges=True)
def alloc_tile(core: Core, op: AllocTileOp, address: int | range, *given: int | range) -> Tile:
    def place() -> Tile:
        if isinstance(address, range):
            raise Unknowable("has an address that depends on data")
        tile, sizes = op.result.type.tile, iter(given)
        spans = [_span(next(sizes) if size == DYNAMIC else size) for size in tile.valid]
        for rows, cols in ((x[end] for x in spans) for end in (0, -1)):
            if not (0 < rows <= tile.rows and 0 < cols <= tile.cols):
                raise Fault(f"cannot make {rows}x{cols} valid in a tile of {tile.rows}x{tile.cols}")
        tile = tile._replace(address=address, valid_rows=spans[0][-1], valid_cols=spans[1][-1])
        checked(op.check, tile, core.machine.chip)
        core.whole(tile)
        return AtMost(*tile) if any(isinstance(size, range) for size in given) else tile

    return core.machine.once((op, address, given), place)


@TRANSFERS.of(MakeTensorViewOp, on=IN_KERNEL)
def make_tensor_view(
    core: Core, op: MakeTensorViewOp, buffer: Buffer, rows: int, cols: int, stride: int, _: int
) -> TensorView:
    if rows < 1 or not 1 <= cols <= stride:
        raise Fault(f"cannot see {rows}x{cols} elements in rows that are {stride} apart")
    size = buffer.dtype.itemsize
    Region(buffer.memory, 0, cols * size, ((stride * size, rows),))
    return TensorView(buffer, rows, cols, stride)


TRANSFERS.untimed(AllocTileOp, positions=(0,))
TRANSFERS.untimed(PartitionViewOp, positions=(1, 2))


@TRANSFERS.of(PartitionViewOp, on=IN_KERNEL, ranges=True)
def partition_view(
    core: Core, op: PartitionViewOp, view: TensorView, *place: int | range
) -> Partition:
    row, col, rows, cols = map(_span, place)
    height, width = row[-1] - row[0] + rows[-1], col[-1] - col[0] + cols[-1]
    if min(row[0], col[0], rows[0] - 1, cols[0] - 1) < 0 or (
        row[0] + height > view.rows or col[0] + width > view.cols
    ):
        raise Fault(
            f"is out of bounds: {height}x{width} at [{row[0]}, {col[0]}] "
            f"of a {view.rows}x{view.cols} view"
        )
    size = view.buffer.dtype.itemsize
    start, steps = (row[0] * view.stride + col[0]) * size, ((view.stride * size, height),)
    return Partition(Region(view.buffer.memory, start, width * size, steps), rows[-1], cols[-1])


def _transfer(core: Core, pipe: Pipe, far: Partition, tile: Tile, rate: float, work: Work) -> Issue:
    checked(has_valid, "the tile", tile, far.rows, far.cols)
    line = far.cols * tile.element.size
    work.uses = (
        (core.movers[pipe], costs.transfer_cycles(far.rows, line, rate)),
        (core.machine.memory_bus, far.rows * line / core.machine.bytes_per_cycle),
    )
    work.latency, work.queue = costs.TRANSFER_LATENCY, core.in_flight[pipe]
    return Issue(core.pipes[pipe], work)


@TRANSFERS.of(TLoadOp, on=IN_KERNEL)
def tload(core: Core, op: TLoadOp, source: Partition, tile: Tile) -> Events:
    written = core.blocks(tile)

    def load() -> None:
        written.undefine()
        core.corner(tile).write(source.region.read("u1"))

    work = Work([source.region], [written], load)
    yield _transfer(core, Pipe.MTE2, source, tile, costs.LOAD_BYTES_PER_CYCLE, work)


@TRANSFERS.of(TStoreOp, on=IN_KERNEL)
def tstore(core: Core, op: TStoreOp, tile: Tile, target: Partition) -> Events:
    source = core.corner(tile)
    core.machine.covered[target.region.memory.name] = "global memory: one core at a time"
    work = Work([source], [target.region], lambda: target.region.write(source.read("u1")))
    yield _transfer(core, Pipe.MTE3, target, tile, costs.STORE_BYTES_PER_CYCLE, work)

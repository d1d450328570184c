"""What the scalar pipe does beyond arithmetic: it meets the other cores, and it reads data."""

from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
)

from .base import holds, row_major, static_tile
from .types import Element, PtrType, TileType, require


@irdl_op_definition
class SyncAllOp(IRDLOperation):
    """Finish all of this core's work, and wait for every core of the launch to do the same.

    It is `SYNCALL<SyncAllMode::Soft>`, which counts arrivals in global memory and needs nothing of
    the runtime. What a core stored before it, any core may load after it.

    1. The counter is a `!pto.ptr<i32, gm>`. It holds 0 before its first use, and from then on
       serves only launches of one number of cores.
    2. Every core of the launch calls it equally often.

    ```mlir
    pto.syncall %counter : !pto.ptr<i32, gm>
    ```
    """

    name = "pto.syncall"

    counter = operand_def(PtrType)
    assembly_format = "$counter attr-dict `:` type($counter)"

    def __init__(self, counter: SSAValue) -> None:
        super().__init__(operands=[counter])

    def verify_(self) -> None:
        wanted, given = PtrType.of(i32, "gm"), self.counter.type
        require(given == wanted, f"the counter is a {wanted}, not a {given}")


@irdl_op_definition
class TGetValOp(IRDLOperation):
    """Read one element of a tile on the scalar pipe: `Tile::GetValue`.

    The pipe that wrote the element must have raised a flag to `PIPE_S`. The audit and the cost
    model run without data, and take the element to be `typical` if that is given.

    1. The tile is row-major and holds i32. The offset counts elements, and lies within the tile.

    ```mlir
    %n = pto.tgetval %t[%i] {typical = 8 : i64} : !pto.tile_buf<vec, 1x64xi32>
    ```
    """

    name = "pto.tgetval"

    tile = operand_def(TileType)
    offset = operand_def(IndexType)
    typical = opt_prop_def(IntegerAttr[I64])
    result = result_def(IndexType)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$tile `` `[` $offset `]` attr-dict `:` type($tile)"

    def __init__(self, tile: SSAValue, offset: SSAValue, typical: int | None = None) -> None:
        properties = {"typical": None if typical is None else IntegerAttr(typical, i64)}
        super().__init__(operands=[tile, offset], properties=properties, result_types=[IndexType()])

    def verify_(self) -> None:
        tile = static_tile(self.tile)
        row_major(tile=tile)
        holds("the tile", tile, [Element.I32])

"""Huawei Ascend's PTO: one op for each call of pto-isa's tile API that sortir uses.

Tile ops are emitted as C++. The sorts among them are expanded into `pto.vbitsort` and
`pto.vmrgsort4`, on pointers, before they run. The cube unit and its buffers are left out. The
examples use these aliases:

```mlir
!tile = !pto.tile_buf<vec, 1x64xf32>
!part = !pto.tile_buf<vec, 1x64xf32, valid=1x50>
!indices = !pto.tile_buf<vec, 1x64xui32>
!records = !pto.tile_buf<vec, 1x128xf32>
!wide = !pto.tile_buf<vec, 1x256xf32>
!mask = !pto.tile_buf<vec, 1x32xui8>
!rows = !pto.tile_buf<vec, 16x16xf32>
!row = !pto.tile_buf<vec, 1x16xf32>
!column = !pto.tile_buf<vec, 16x1xf32, blayout=col_major>
```
"""

from xdsl.ir import Dialect

from . import arithmetic, cores, kernel, movement, pointers, sorts, sync, types

PTO = Dialect(
    "pto",
    [
        kernel.LaunchOp,
        kernel.GetBlockIdxOp,
        kernel.AllocTileOp,
        kernel.MakeTensorViewOp,
        kernel.PartitionViewOp,
        sync.SetFlagOp,
        sync.WaitFlagOp,
        sync.BarrierOp,
        cores.SyncAllOp,
        cores.TGetValOp,
        movement.TLoadOp,
        movement.TStoreOp,
        movement.TMovOp,
        movement.TExpandsOp,
        movement.TColExpandOp,
        movement.TFillPadInplaceOp,
        movement.TCvtOp,
        movement.TGatherOp,
        movement.TTransOp,
        arithmetic.TAbsOp,
        arithmetic.TExpOp,
        arithmetic.TLogOp,
        arithmetic.TAddOp,
        arithmetic.TSubOp,
        arithmetic.TMulOp,
        arithmetic.TDivOp,
        arithmetic.TMaxOp,
        arithmetic.TMinOp,
        arithmetic.TAddsOp,
        arithmetic.TMulsOp,
        arithmetic.TMaxsOp,
        arithmetic.TMinsOp,
        arithmetic.TAndOp,
        arithmetic.TOrOp,
        arithmetic.TNotOp,
        arithmetic.TShlsOp,
        arithmetic.TShrsOp,
        arithmetic.TCmpOp,
        arithmetic.TCmpsOp,
        arithmetic.TSelOp,
        arithmetic.TSelsOp,
        arithmetic.TRowMaxOp,
        arithmetic.TRowMinOp,
        arithmetic.TRowSumOp,
        arithmetic.TRowExpandAddOp,
        arithmetic.TRowExpandSubOp,
        arithmetic.TRowExpandMulOp,
        arithmetic.TRowExpandDivOp,
        arithmetic.TRowExpandMaxOp,
        arithmetic.TRowExpandMinOp,
        sorts.TSort32Op,
        sorts.TMrgSortOp,
        *pointers.POINTER_OPS,
    ],
    [types.TileType, types.PtrType, types.TensorViewType, types.PartitionType, sync.PipeAttr],
)

"""The calls of compute kernels that move tiles between circular buffers and DST."""

from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
)
from xdsl.utils.exceptions import VerifyException

from .base import CB, INDEX, CallOp, Thread, flag_def


class UnpackMathOp(CallOp):
    """A call with one half on the unpack thread and the other on the math thread."""

    THREADS: ClassVar = Thread.UNPACK | Thread.MATH


@irdl_op_definition
class ComputeKernelHwStartupOp(CallOp):
    """Sets the unpackers to the format of `icb`, the packer to that of `ocb`, and resets DST.

    1. It comes once, before any other compute call.

    ```mlir
    ttkernel.compute_kernel_hw_startup(%icb, %ocb)
    ```
    """

    name = "ttkernel.compute_kernel_hw_startup"
    icb = operand_def(CB)
    ocb = operand_def(CB)
    THREADS: ClassVar = Thread.COMPUTE
    HEADER: ClassVar = "api/compute/compute_kernel_hw_startup.h"


@irdl_op_definition
class TileRegsAcquireOp(CallOp):
    """Waits until a section of DST is free for the math thread.

    ```mlir
    ttkernel.tile_regs_acquire()
    ```
    """

    name = "ttkernel.tile_regs_acquire"
    THREADS: ClassVar = Thread.MATH
    HEADER: ClassVar = "api/compute/reg_api.h"


@irdl_op_definition
class TileRegsCommitOp(CallOp):
    """Hands the acquired section of DST to the pack thread.

    ```mlir
    ttkernel.tile_regs_commit()
    ```
    """

    name = "ttkernel.tile_regs_commit"
    THREADS: ClassVar = Thread.MATH
    HEADER: ClassVar = "api/compute/reg_api.h"


@irdl_op_definition
class TileRegsWaitOp(CallOp):
    """Waits until a section of DST has been committed.

    ```mlir
    ttkernel.tile_regs_wait()
    ```
    """

    name = "ttkernel.tile_regs_wait"
    THREADS: ClassVar = Thread.PACK
    HEADER: ClassVar = "api/compute/reg_api.h"


@irdl_op_definition
class TileRegsReleaseOp(CallOp):
    """Hands the section back to the math thread. Its contents are lost.

    ```mlir
    ttkernel.tile_regs_release()
    ```
    """

    name = "ttkernel.tile_regs_release"
    THREADS: ClassVar = Thread.PACK
    HEADER: ClassVar = "api/compute/reg_api.h"


@irdl_op_definition
class ReconfigDataFormatSrcaOp(UnpackMathOp):
    """Sets the first unpacker to the format of `cb`.

    ```mlir
    ttkernel.reconfig_data_format_srca(%cb)
    ```
    """

    name = "ttkernel.reconfig_data_format_srca"
    cb = operand_def(CB)
    HEADER: ClassVar = "api/compute/reconfig_data_format.h"


@irdl_op_definition
class ReconfigDataFormatSrcbOp(UnpackMathOp):
    """Sets the second unpacker to the format of `cb`.

    ```mlir
    ttkernel.reconfig_data_format_srcb(%cb)
    ```
    """

    name = "ttkernel.reconfig_data_format_srcb"
    cb = operand_def(CB)
    HEADER: ClassVar = "api/compute/reconfig_data_format.h"


@irdl_op_definition
class PackReconfigDataFormatOp(CallOp):
    """Sets the packer to the format of `cb`.

    ```mlir
    ttkernel.pack_reconfig_data_format(%cb)
    ```
    """

    name = "ttkernel.pack_reconfig_data_format"
    cb = operand_def(CB)
    THREADS: ClassVar = Thread.PACK
    HEADER: ClassVar = "api/compute/reconfig_data_format.h"


@irdl_op_definition
class CopyInitOp(UnpackMathOp):
    """Prepares for `copy_tile` from buffers of the format of `cb`.

    ```mlir
    ttkernel.copy_init(%cb)
    ```
    """

    name = "ttkernel.copy_init"
    cb = operand_def(CB)
    HEADER: ClassVar = "api/compute/tile_move_copy.h"


@irdl_op_definition
class CopyTileOp(UnpackMathOp):
    """Copies a tile, counted from the read pointer, to DST.

    A `Float32` tile keeps 10 bits of mantissa unless its buffer has `unpack_to_dest`.

    1. The last init was `copy_init` for this format, and the first unpacker is set to it.
    2. The tile was waited for, and DST is acquired.
    3. A 32-bit integer format needs `fp32_dest_acc_en`.

    ```mlir
    ttkernel.copy_tile(%cb, %tile, %idst)
    ```
    """

    name = "ttkernel.copy_tile"
    cb = operand_def(CB)
    tile = operand_def(INDEX)
    idst = operand_def(INDEX)
    HEADER: ClassVar = "api/compute/tile_move_copy.h"


@irdl_op_definition
class TransposeInitOp(UnpackMathOp):
    """Prepares for `transpose_tile` from buffers of the format of `cb`.

    For a format that is unpacked straight to DST, this overwrites the code that the top-k calls
    cache.

    ```mlir
    ttkernel.transpose_init(%cb)
    ```
    """

    name = "ttkernel.transpose_init"
    cb = operand_def(CB)
    HEADER: ClassVar = "api/compute/transpose.h"


@irdl_op_definition
class TransposeTileOp(UnpackMathOp):
    """`copy_tile`, with rows and columns exchanged.

    1. The last init was `transpose_init` for this format, and the first unpacker is set to it.
    2. The tile was waited for, and DST is acquired.

    ```mlir
    ttkernel.transpose_tile(%cb, %tile, %idst)
    ```
    """

    name = "ttkernel.transpose_tile"
    cb = operand_def(CB)
    tile = operand_def(INDEX)
    idst = operand_def(INDEX)
    HEADER: ClassVar = "api/compute/transpose.h"


@irdl_op_definition
class TransposeDestInitOp(CallOp):
    """Prepares for `transpose_dest`. It undoes the last `copy_init` or `transpose_init`.

    1. `is_32bit` is true.

    ```mlir
    ttkernel.transpose_dest_init() {is_32bit = true}
    ```
    """

    name = "ttkernel.transpose_dest_init"
    is_32bit = flag_def()
    THREADS: ClassVar = Thread.MATH
    HEADER: ClassVar = "api/compute/transpose_dest.h"
    LIMITS: ClassVar = {"is_32bit": (True,)}


@irdl_op_definition
class TransposeDestOp(CallOp):
    """Transposes tile `idst` of a 32-bit DST in place, and keeps every bit.

    1. `is_32bit` is true.

    ```mlir
    ttkernel.transpose_dest(%idst) {is_32bit = true}
    ```
    """

    name = "ttkernel.transpose_dest"
    idst = operand_def(INDEX)
    is_32bit = flag_def()
    THREADS: ClassVar = Thread.UNPACK | Thread.MATH
    HEADER: ClassVar = TransposeDestInitOp.HEADER
    LIMITS: ClassVar = TransposeDestInitOp.LIMITS


@irdl_op_definition
class ReduceInitOp(CallOp):
    """Prepares for `reduce_tile`, and makes the packer zero all but the reduced row or column.

    ```mlir
    ttkernel.reduce_init(%icb, %scaler, %ocb) {reduce_type = "MAX", reduce_dim = "REDUCE_ROW"}
    ```
    """

    name = "ttkernel.reduce_init"
    icb = operand_def(CB)
    scaler = operand_def(CB)
    ocb = operand_def(CB)
    reduce_type = prop_def(StringAttr)
    reduce_dim = prop_def(StringAttr)
    THREADS: ClassVar = Thread.COMPUTE
    HEADER: ClassVar = "api/compute/reduce.h"
    LIMITS: ClassVar = {"reduce_type": ("SUM", "MAX"), "reduce_dim": ("REDUCE_ROW", "REDUCE_COL")}


@irdl_op_definition
class ReduceTileOp(UnpackMathOp):
    """Reduces each row into column 0 of a DST tile, or each column into row 0.

    Each face is first multiplied by element 0 of the same face of the scaler tile. Calls on one DST
    tile accumulate.

    1. The last init was `reduce_init` with the same settings.
    2. Both tiles were waited for, and DST is acquired.

    ```mlir
    ttkernel.reduce_tile(%a, %b, %i, %j, %dst) {reduce_type = "MAX", reduce_dim = "REDUCE_ROW"}
    ```
    """

    name = "ttkernel.reduce_tile"
    icb = operand_def(CB)
    scaler = operand_def(CB)
    tile = operand_def(INDEX)
    scaler_tile = operand_def(INDEX)
    idst = operand_def(INDEX)
    reduce_type = prop_def(StringAttr)
    reduce_dim = prop_def(StringAttr)
    HEADER: ClassVar = "api/compute/reduce.h"
    LIMITS: ClassVar = {"reduce_type": ("SUM", "MAX"), "reduce_dim": ("REDUCE_ROW", "REDUCE_COL")}


@irdl_op_definition
class ReduceUninitOp(CallOp):
    """Makes the packer write whole tiles again.

    ```mlir
    ttkernel.reduce_uninit()
    ```
    """

    name = "ttkernel.reduce_uninit"
    THREADS: ClassVar = Thread.MATH | Thread.PACK
    HEADER: ClassVar = "api/compute/reduce.h"


@irdl_op_definition
class PackTileOp(CallOp):
    """Copies a tile of DST to the next page of `cb`; a push starts the count anew.

    With `out_of_order_output`, the page is `tile`, counted from the write pointer.

    1. The packer is set to the format of `cb`.
    2. The page is reserved, and DST was waited for.
    3. `tile` is given exactly when `out_of_order_output` is set.

    ```mlir
    ttkernel.pack_tile(%idst, %cb)
    ```
    """

    name = "ttkernel.pack_tile"
    idst = operand_def(INDEX)
    cb = operand_def(CB)
    tile = opt_operand_def(INDEX)
    out_of_order_output = flag_def()
    THREADS: ClassVar = Thread.PACK
    HEADER: ClassVar = "api/compute/pack.h"

    def verify_(self) -> None:
        super().verify_()
        if (self.tile is None) == bool(self.out_of_order_output):
            raise VerifyException("a tile index and out_of_order_output go together")

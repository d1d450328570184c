"""The calls of data-movement kernels: NoC transfers, semaphores and scalar access to L1."""

from typing import ClassVar

from xdsl.dialects.builtin import I64, IntegerAttr, MemRefType, i32, i64
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
)

from .base import CB, INDEX, NOC_ADDR, SEMAPHORE, CallOp, Thread


class DataflowOp(CallOp):
    """A call that only a reader or a writer can make."""

    THREADS: ClassVar = Thread.DATA_MOVEMENT
    HEADER: ClassVar = "api/dataflow/dataflow_api.h"


@irdl_op_definition
class GetAbsoluteLogicalXOp(CallOp):
    """The column of this core in the grid. Any kernel can ask.

    ```mlir
    %x = ttkernel.get_absolute_logical_x()
    ```
    """

    name = "ttkernel.get_absolute_logical_x"
    result = result_def(INDEX)
    RESULT: ClassVar = (INDEX,)
    THREADS: ClassVar = Thread.ANY
    HEADER: ClassVar = "api/compute/common.h"


@irdl_op_definition
class GetAbsoluteLogicalYOp(CallOp):
    """The row of this core in the grid. Any kernel can ask.

    ```mlir
    %y = ttkernel.get_absolute_logical_y()
    ```
    """

    name = "ttkernel.get_absolute_logical_y"
    result = result_def(INDEX)
    RESULT: ClassVar = (INDEX,)
    THREADS: ClassVar = Thread.ANY
    HEADER: ClassVar = "api/compute/common.h"


@irdl_op_definition
class GetWritePtrOp(DataflowOp):
    """The L1 address of the page that the next push starts with. A buffer has the same place on
    every core.

    ```mlir
    %address = ttkernel.get_write_ptr(%cb)
    ```
    """

    name = "ttkernel.get_write_ptr"
    cb = operand_def(CB)
    result = result_def(INDEX)
    RESULT: ClassVar = (INDEX,)


@irdl_op_definition
class GetReadPtrOp(DataflowOp):
    """The L1 address of the page that the next pop starts with.

    ```mlir
    %address = ttkernel.get_read_ptr(%cb)
    ```
    """

    name = "ttkernel.get_read_ptr"
    cb = operand_def(CB)
    result = result_def(INDEX)
    RESULT: ClassVar = (INDEX,)


@irdl_op_definition
class GetNocAddrOp(DataflowOp):
    """The NoC address of `address` in the L1 of logical core (`x`, `y`).

    The vendor's call takes translated coordinates; the emitted source looks them up.

    ```mlir
    %remote = ttkernel.get_noc_addr(%x, %y, %address)
    ```
    """

    name = "ttkernel.get_noc_addr"
    x = operand_def(INDEX)
    y = operand_def(INDEX)
    address = operand_def(INDEX)
    result = result_def(NOC_ADDR)
    RESULT: ClassVar = (NOC_ADDR,)


@irdl_op_definition
class GetNocMulticastAddrOp(DataflowOp):
    """The NoC address of `address` on each core of a rectangle, whose corners are included.

    1. The start is the upper left corner, in logical coordinates, on either NoC.

    ```mlir
    %remote = ttkernel.get_noc_multicast_addr(%x_start, %y_start, %x_end, %y_end, %address)
    ```
    """

    name = "ttkernel.get_noc_multicast_addr"
    x_start = operand_def(INDEX)
    y_start = operand_def(INDEX)
    x_end = operand_def(INDEX)
    y_end = operand_def(INDEX)
    address = operand_def(INDEX)
    result = result_def(NOC_ADDR)
    RESULT: ClassVar = (NOC_ADDR,)


@irdl_op_definition
class TensorAccessorGetNocAddrOp(DataflowOp):
    """The NoC address of byte `offset` of a tile of a tensor. Tiles count in row-major order.

    ```mlir
    %tensor = host.alloc : memref<32x64xbf16>
    %remote = ttkernel.tensor_accessor.get_noc_addr(%tensor, %page, %offset)
    ```
    """

    name = "ttkernel.tensor_accessor.get_noc_addr"
    tensor = operand_def(MemRefType)
    page = operand_def(INDEX)
    offset = operand_def(INDEX)
    result = result_def(NOC_ADDR)
    RESULT: ClassVar = (NOC_ADDR,)


@irdl_op_definition
class NocAsyncReadOp(DataflowOp):
    """Starts to copy `size` bytes into L1. They have landed only after `noc_async_read_barrier`.

    1. Both addresses are equal modulo the alignment: 16 bytes, or for a read of DRAM 32 on Wormhole
       and 64 on Blackhole.
    2. A transfer stays within one page of a tensor.

    ```mlir
    ttkernel.noc_async_read(%source, %address, %size)
    ```
    """

    name = "ttkernel.noc_async_read"
    source = operand_def(NOC_ADDR)
    address = operand_def(INDEX)
    size = operand_def(INDEX)


@irdl_op_definition
class NocAsyncWriteOp(DataflowOp):
    """Starts to copy `size` bytes out of L1.

    The source may change after `noc_async_writes_flushed`; the bytes have landed only after
    `noc_async_write_barrier`.

    1. Both addresses are equal modulo 16.
    2. A transfer stays within one page of a tensor.

    ```mlir
    ttkernel.noc_async_write(%address, %destination, %size)
    ```
    """

    name = "ttkernel.noc_async_write"
    address = operand_def(INDEX)
    destination = operand_def(NOC_ADDR)
    size = operand_def(INDEX)


@irdl_op_definition
class NocAsyncReadPageOp(DataflowOp):
    """`noc_async_read` of one whole tile of a tensor.

    ```mlir
    %tensor = host.alloc : memref<32x64xbf16>
    ttkernel.noc_async_read_page(%page, %tensor, %address)
    ```
    """

    name = "ttkernel.noc_async_read_page"
    page = operand_def(INDEX)
    tensor = operand_def(MemRefType)
    address = operand_def(INDEX)


@irdl_op_definition
class NocAsyncWritePageOp(DataflowOp):
    """`noc_async_write` of one whole tile of a tensor.

    ```mlir
    %tensor = host.alloc : memref<32x64xbf16>
    ttkernel.noc_async_write_page(%page, %tensor, %address)
    ```
    """

    name = "ttkernel.noc_async_write_page"
    page = operand_def(INDEX)
    tensor = operand_def(MemRefType)
    address = operand_def(INDEX)


@irdl_op_definition
class NocAsyncReadBarrierOp(DataflowOp):
    """Waits until this thread's reads have landed.

    ```mlir
    ttkernel.noc_async_read_barrier()
    ```
    """

    name = "ttkernel.noc_async_read_barrier"


@irdl_op_definition
class NocAsyncWriteBarrierOp(DataflowOp):
    """Waits until this thread's writes, multicasts among them, have landed.

    ```mlir
    ttkernel.noc_async_write_barrier()
    ```
    """

    name = "ttkernel.noc_async_write_barrier"


@irdl_op_definition
class NocAsyncWritesFlushedOp(DataflowOp):
    """Waits until this thread's writes have left L1. They may not have landed.

    ```mlir
    ttkernel.noc_async_writes_flushed()
    ```
    """

    name = "ttkernel.noc_async_writes_flushed"


@irdl_op_definition
class NocAsyncAtomicBarrierOp(DataflowOp):
    """Waits until this thread's semaphore increments have landed.

    ```mlir
    ttkernel.noc_async_atomic_barrier()
    ```
    """

    name = "ttkernel.noc_async_atomic_barrier"


@irdl_op_definition
class GetSemaphoreOp(DataflowOp):
    """The L1 address of a semaphore, which is the same on every core.

    ```mlir
    %address = ttkernel.get_semaphore(%semaphore)
    ```
    """

    name = "ttkernel.get_semaphore"
    semaphore = operand_def(SEMAPHORE)
    result = result_def(INDEX)
    RESULT: ClassVar = (INDEX,)


@irdl_op_definition
class NocSemaphoreSetOp(DataflowOp):
    """Stores `value` in one of this core's semaphores.

    ```mlir
    ttkernel.noc_semaphore_set(%address, %value)
    ```
    """

    name = "ttkernel.noc_semaphore_set"
    address = operand_def(INDEX)
    value = operand_def(INDEX)


@irdl_op_definition
class NocSemaphoreWaitOp(DataflowOp):
    """Waits until one of this core's semaphores equals `value`. It misses a value that passes by.

    ```mlir
    ttkernel.noc_semaphore_wait(%address, %value)
    ```
    """

    name = "ttkernel.noc_semaphore_wait"
    address = operand_def(INDEX)
    value = operand_def(INDEX)


@irdl_op_definition
class NocSemaphoreWaitMinOp(DataflowOp):
    """Waits until one of this core's semaphores is at least `value`.

    ```mlir
    ttkernel.noc_semaphore_wait_min(%address, %value)
    ```
    """

    name = "ttkernel.noc_semaphore_wait_min"
    address = operand_def(INDEX)
    value = operand_def(INDEX)


@irdl_op_definition
class NocSemaphoreIncOp(DataflowOp):
    """Starts to add `increment` to a semaphore on any core. It can overtake earlier writes.

    1. `noc_async_atomic_barrier` follows before the kernel ends.

    ```mlir
    ttkernel.noc_semaphore_inc(%destination, %increment)
    ```
    """

    name = "ttkernel.noc_semaphore_inc"
    destination = operand_def(NOC_ADDR)
    increment = operand_def(INDEX)


@irdl_op_definition
class NocSemaphoreSetMulticastOp(DataflowOp):
    """Starts to copy the value of a semaphore to a rectangle of cores, leaving out this one.

    1. `num_dests` is the number of cores that receive it.
    2. The source keeps its value until the write is flushed.

    ```mlir
    ttkernel.noc_semaphore_set_multicast(%address, %destination, %num_dests)
    ```
    """

    name = "ttkernel.noc_semaphore_set_multicast"
    address = operand_def(INDEX)
    destination = operand_def(NOC_ADDR)
    num_dests = operand_def(INDEX)


@irdl_op_definition
class LoadFromL1Op(DataflowOp):
    """Element `offset` of the array of unsigned `bits`-bit words at `address`: `pointer[offset]`.

    1. `bits` is 16 or 32, and `address` is aligned to it.

    ```mlir
    %word = ttkernel.load_from_l1(%address, %offset) {bits = 16}
    ```
    """

    name = "ttkernel.load_from_l1"
    address = operand_def(INDEX)
    offset = operand_def(INDEX)
    result = result_def(i32)
    bits = prop_def(IntegerAttr[I64], default_value=IntegerAttr(32, i64))
    RESULT: ClassVar = (i32,)
    LIMITS: ClassVar = {"bits": (16, 32)}


@irdl_op_definition
class StoreToL1Op(DataflowOp):
    """Stores the low `bits` bits of `value`: `pointer[offset] = value`.

    1. `bits` is 16 or 32, and `address` is aligned to it.

    ```mlir
    ttkernel.store_to_l1(%value, %address, %offset) {bits = 16}
    ```
    """

    name = "ttkernel.store_to_l1"
    value = operand_def(i32)
    address = operand_def(INDEX)
    offset = operand_def(INDEX)
    bits = prop_def(IntegerAttr[I64], default_value=IntegerAttr(32, i64))
    LIMITS: ClassVar = {"bits": (16, 32)}


@irdl_op_definition
class GetCBTilesReceivedPtrOp(DataflowOp):
    """The address of the 16-bit count of pages pushed to a buffer.

    ```mlir
    %address = ttkernel.get_cb_tiles_received_ptr(%cb)
    ```
    """

    name = "ttkernel.get_cb_tiles_received_ptr"
    cb = operand_def(CB)
    result = result_def(INDEX)
    RESULT: ClassVar = (INDEX,)


@irdl_op_definition
class GetCBTilesAckedPtrOp(DataflowOp):
    """The address of the 16-bit count of pages popped from a buffer.

    ```mlir
    %address = ttkernel.get_cb_tiles_acked_ptr(%cb)
    ```
    """

    name = "ttkernel.get_cb_tiles_acked_ptr"
    cb = operand_def(CB)
    result = result_def(INDEX)
    RESULT: ClassVar = (INDEX,)


@irdl_op_definition
class RegReadOp(DataflowOp):
    """Reads a buffer's counter or a semaphore, past the cache.

    ```mlir
    %word = ttkernel.reg_read(%address)
    ```
    """

    name = "ttkernel.reg_read"
    address = operand_def(INDEX)
    result = result_def(i32)
    RESULT: ClassVar = (i32,)


@irdl_op_definition
class InvalidateL1CacheOp(DataflowOp):
    """Empties this processor's cache of L1.

    1. It comes before each `load_from_l1` of a buffer's counter or a semaphore.

    ```mlir
    ttkernel.invalidate_l1_cache()
    ```
    """

    name = "ttkernel.invalidate_l1_cache"

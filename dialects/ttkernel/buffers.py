"""Circular buffers: the queues of pages between the threads of a core."""

from typing import ClassVar

from xdsl.dialects.builtin import i32
from xdsl.irdl import irdl_op_definition, operand_def, result_def

from .base import CB, INDEX, CallOp, Thread
from .chips import COUNTER_RANGE


class CreditOp(CallOp):
    """A call that waits for pages of a circular buffer, or hands them to its other side."""

    cb = operand_def(CB)
    num_pages = operand_def(INDEX)
    HEADER: ClassVar = "api/compute/cb_api.h"
    LIMITS: ClassVar = {"num_pages": range(COUNTER_RANGE)}


@irdl_op_definition
class CBReserveBackOp(CreditOp):
    """Waits until `num_pages` pages are free at the write pointer.

    It changes no state, so reserving one page repeatedly and then pushing many is legal as long as
    those pages are free.

    1. `num_pages` is at most the capacity of the buffer.

    ```mlir
    ttkernel.cb_reserve_back(%cb, %num_pages)
    ```
    """

    name = "ttkernel.cb_reserve_back"
    THREADS: ClassVar = Thread.DATA_MOVEMENT | Thread.PACK


@irdl_op_definition
class CBPushBackOp(CreditOp):
    """Hands `num_pages` pages to the consumer and advances the write pointer.

    1. The pages are reserved, and every write to them has landed.
    2. They do not straddle the end of the buffer.
    3. One thread alone pushes to a buffer.

    ```mlir
    ttkernel.cb_push_back(%cb, %num_pages)
    ```
    """

    name = "ttkernel.cb_push_back"
    THREADS: ClassVar = Thread.DATA_MOVEMENT | Thread.PACK


@irdl_op_definition
class CBWaitFrontOp(CreditOp):
    """Waits until `num_pages` pages, counted from the read pointer, have been pushed.

    1. `num_pages` is at most the capacity of the buffer.

    ```mlir
    ttkernel.cb_wait_front(%cb, %num_pages)
    ```
    """

    name = "ttkernel.cb_wait_front"
    THREADS: ClassVar = Thread.DATA_MOVEMENT | Thread.UNPACK


@irdl_op_definition
class CBPopFrontOp(CreditOp):
    """Hands `num_pages` pages back to the producer and advances the read pointer.

    1. The pages were waited for, and every read of them is done.
    2. They do not straddle the end of the buffer.
    3. One thread alone pops from a buffer.

    ```mlir
    ttkernel.cb_pop_front(%cb, %num_pages)
    ```
    """

    name = "ttkernel.cb_pop_front"
    THREADS: ClassVar = Thread.DATA_MOVEMENT | Thread.UNPACK


@irdl_op_definition
class ReadTileValueOp(CallOp):
    """A 32-bit word of a page, counted from the read pointer, for a compute kernel to steer by.

    The unpack thread reads it, and mails it to the math and pack threads.

    1. The page was waited for.

    ```mlir
    %word = ttkernel.read_tile_value(%cb, %tile_index, %element_offset)
    ```
    """

    name = "ttkernel.read_tile_value"
    cb = operand_def(CB)
    tile_index = operand_def(INDEX)
    element_offset = operand_def(INDEX)
    result = result_def(i32)
    RESULT: ClassVar = (i32,)
    THREADS: ClassVar = Thread.COMPUTE
    HEADER: ClassVar = "api/compute/cb_api.h"

"""The top-k calls: bitonic networks over the 64 rows of DST tiles 0 and 1, a column at a time.

The indices in tiles 2 and 3 move with their values. Values compare as sign-magnitude words, so
−NaN < −∞ < −0 < +0 < +∞ < +NaN. A direction of 0 is descending.
"""

from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr, StringAttr
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    prop_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from .base import INDEX, CallOp, Thread, flag_def


class TopkOp(CallOp):
    """A call of the vendor's `topk.h`."""

    THREADS: ClassVar = Thread.MATH
    HEADER: ClassVar = "api/compute/topk.h"


class NetworkOp(TopkOp):
    """A compare-exchange network, in one of three modes.

    With `stable_sort`, ties go by index, as `tie_order` (the direction of the whole sort) asks.
    With `fused`, tiles 0 and 1 hold the words of `topk_fuse_tile`, and there are no index tiles.
    """

    stable_sort = flag_def()
    fused = flag_def()
    tie_order = prop_def(StringAttr, default_value=StringAttr("Unset"))

    def verify_(self) -> None:
        super().verify_()
        if self.stable_sort and self.fused:
            raise VerifyException("stable_sort and fused exclude each other")
        if self.stable_sort and self.tie_order.data == "Unset":
            raise VerifyException("stable_sort needs a tie_order")


_NETWORK_LIMITS = {"idst": (0,), "idir": (0, 1), "tie_order": ("Unset", "Ascending", "Descending")}
_RUN_LIMITS = {**_NETWORK_LIMITS, "m_iter": range(10), "k": (4, 8, 16, 32, 64)}


@irdl_op_definition
class TopkTileInitOp(TopkOp):
    """Prepares for the top-k calls, and forgets the code that they have cached.

    ```mlir
    ttkernel.topk_tile_init()
    ```
    """

    name = "ttkernel.topk_tile_init"
    fused = flag_def()


@irdl_op_definition
class TopkLocalSortOp(NetworkOp):
    """Runs the phases of a bitonic sort up to `i_end_phase`; phase p leaves runs of 2^(p+1) rows.

    Runs alternate in direction. The first follows `idir` from phase 3 on, and descends before.
    `steps` are `i_start_phase`, `i_end_step` and `i_start_step`, each 0 unless given. If only phase
    4 or 5 runs, it compares at distance 32 (step 6) and 16 (step 5) only for the steps from
    `i_start_step` down to `i_end_step` + 1.

    1. `idst` is 0, and the last SFPU init was `topk_tile_init` with the same `fused`.
    2. `i_end_phase` is from 1 to 5.
    3. A start past phase 0 needs an earlier sort from phase 0, with no rebuild since.

    ```mlir
    ttkernel.topk_local_sort(%idst, %idir, %i_end_phase)
    ```
    """

    name = "ttkernel.topk_local_sort"
    idst = operand_def(INDEX)
    idir = operand_def(INDEX)
    i_end_phase = operand_def(INDEX)
    steps = var_operand_def(INDEX)
    LIMITS: ClassVar = {**_NETWORK_LIMITS, "i_end_phase": range(1, 6)}

    def verify_(self) -> None:
        super().verify_()
        if len(self.steps) > 3:
            raise VerifyException(f"takes at most 6 operands, not {len(self.operands)}")


@irdl_op_definition
class TopkMergeOp(NetworkOp):
    """One layer of comparators between runs of `k` rows that lie `k << m_iter` apart.

    The first run gets the greater of each pair, or with `idir` the lesser. If the runs were sorted
    in opposite directions, it then holds the best `k`, as a bitonic sequence. For `k` of 32 or
    more, the runs are the two tiles.

    1. `idst` is 0, and the last SFPU init was `topk_tile_init` with the same `fused`.
    2. `k` is 4, 8, 16, 32 or 64, and `m_iter` from 0 to 9.

    ```mlir
    ttkernel.topk_merge(%idst, %m_iter, %k) {idir = true}
    ```
    """

    name = "ttkernel.topk_merge"
    idst = operand_def(INDEX)
    m_iter = operand_def(INDEX)
    k = operand_def(INDEX)
    idir = flag_def()
    LIMITS: ClassVar = _RUN_LIMITS


@irdl_op_definition
class TopkRebuildOp(NetworkOp):
    """Runs phase `logk` − 1, which sorts bitonic runs of `k` rows, in alternating directions.

    For `k` up to 16, the runs lie `k << (m_iter + 1)` apart, at most 32, and `skip_second` halves
    their number. For larger `k`, all 64 rows take part, whatever those two say.

    1. `idst` is 0, and the last SFPU init was `topk_tile_init` with the same `fused`.
    2. `k` is 4, 8, 16, 32 or 64, and `logk` is its logarithm.
    3. Rebuilds with one `m_iter` and different `k` have `topk_tile_init` or a sort between them.

    ```mlir
    ttkernel.topk_rebuild(%idst, %idir, %m_iter, %k, %logk, %skip_second)
    ```
    """

    name = "ttkernel.topk_rebuild"
    idst = operand_def(INDEX)
    idir = operand_def(INDEX)
    m_iter = operand_def(INDEX)
    k = operand_def(INDEX)
    logk = operand_def(INDEX)
    skip_second = operand_def(INDEX)
    LIMITS: ClassVar = {**_RUN_LIMITS, "logk": range(2, 7), "skip_second": (0, 1)}


@irdl_op_definition
class TopkFuseTileOp(TopkOp):
    """Joins the bf16 values of tiles 0 and 1 with the low halves of tiles 2 and 3 into one word
    each.

    The index is complemented where the value is not negative (for `largest`) or negative
    (otherwise), so that the plain network sorts stably.

    1. `idst` is 0, and DST is 32 bits wide.

    ```mlir
    ttkernel.topk_fuse_tile(%idst) {largest = true}
    ```
    """

    name = "ttkernel.topk_fuse_tile"
    idst = operand_def(INDEX)
    largest = prop_def(BoolAttr)
    LIMITS: ClassVar = {"idst": (0,)}


@irdl_op_definition
class TopkDefuseTileOp(TopkOp):
    """Undoes `topk_fuse_tile` for the first `num_tiles` tiles.

    The indices land in the high halves of tiles 2 and 3, where the packer reads `UInt16`.

    1. `idst` is 0, `num_tiles` is 1 or 2, and DST is 32 bits wide.

    ```mlir
    ttkernel.topk_defuse_tile(%idst, %num_tiles) {largest = true}
    ```
    """

    name = "ttkernel.topk_defuse_tile"
    idst = operand_def(INDEX)
    num_tiles = operand_def(INDEX)
    largest = prop_def(BoolAttr)
    LIMITS: ClassVar = {"idst": (0,), "num_tiles": (1, 2)}


@irdl_op_definition
class TopkCanonicalizeNegzeroValuesOp(TopkOp):
    """Turns −0 into +0 in tiles 0 and 1. It does nothing unless DST is 32 bits wide.

    1. `idst` is 0.

    ```mlir
    ttkernel.topk_canonicalize_negzero_values(%idst)
    ```
    """

    name = "ttkernel.topk_canonicalize_negzero_values"
    idst = operand_def(INDEX)
    LIMITS: ClassVar = {"idst": (0,)}


@irdl_op_definition
class TopkUint16MoveDestTileToPackHalfOp(TopkOp):
    """Moves the low half of each word of a tile to the high half, where the packer reads `UInt16`.

    1. `idst` is from 0 to 3, and DST is 32 bits wide.

    ```mlir
    ttkernel.topk_uint16_move_dest_tile_to_pack_half(%idst)
    ```
    """

    name = "ttkernel.topk_uint16_move_dest_tile_to_pack_half"
    idst = operand_def(INDEX)
    LIMITS: ClassVar = {"idst": range(4)}

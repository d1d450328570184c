"""The instructions that select: `topk` on GpSimd, `max8` and its companions on Vector."""

from xdsl.dialects.builtin import I64, BoolAttr, IntegerAttr, MemRefType, bf16, f32
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
)

from .chip import GROUP, LANES, MAX_SCAN, MAX_SORTED_K, MAX_TOPK_K, MAX_TOPK_N, MIN_TOPK_N
from .compute import PLAIN
from .memory import counts_of
from .tensors import Tensor, equal_tiles, require, tiles, ui16, ui32


def _check_scan(data: Tensor, *eights: Tensor) -> None:
    require(
        LANES <= data.width <= MAX_SCAN,
        f"it reads {LANES} to {MAX_SCAN} elements of each partition, got {data.width}",
    )
    for tile in eights:
        require(tile.width == LANES, f"it handles {LANES} values at a time, got {tile.width}")


def _check_positions(tile: Tensor) -> None:
    require(tile.dtype in (ui16, ui32), f"positions are ui16 or ui32, got {tile.dtype}")


@irdl_op_definition
class TopkOp(IRDLOperation):
    """The k largest of `n` elements in each group of 16 partitions, and their positions.

    It is `nisa.topk(val_dst, idx_dst, src, n, sorted)`; `sorted` needs Neuron 2.33. Element `s` of
    group `g` is `src[16g + s % 16, s // 16]`, and result `j` lies likewise. The width of the
    destinations gives k, but only ⌈k/16⌉ columns are written, and spare slots in the last hold
    junk. Results descend if `sorted`, and else come in any order. Any tied element may be chosen.
    NaN among the `n` elements is an error.

    1. `src` and `val_dst` are bf16, and `idx_dst` is ui32.
    2. The number of partitions is a multiple of 16, and the destinations are equally wide.
    3. 8 ≤ n ≤ 65,535, and `src` has at least ⌈n/16⌉ columns.
    4. k ≤ n and k ≤ 16,384; if `sorted`, k ≤ 8,192.
    5. The destinations have at most 3 levels.

    ```mlir
    nisa.topk %values, %positions, %snake {n = 1000 : i64, sorted = true} : !values, !positions, !snake
    ```
    """  # noqa: E501

    name = "nisa.topk"
    val_dst = operand_def(MemRefType)
    idx_dst = operand_def(MemRefType)
    src = operand_def(MemRefType)
    n = prop_def(IntegerAttr[I64])
    sorted = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = PLAIN

    def verify_(self) -> None:
        values, positions, src = tiles(*self.operands)
        equal_tiles(self.val_dst, self.idx_dst)
        require(
            (values.dtype, positions.dtype, src.dtype) == (bf16, ui32, bf16),
            f"the operands are bf16, ui32 and bf16, got {values.dtype}, {positions.dtype} "
            f"and {src.dtype}",
        )
        require(
            src.partitions % GROUP == 0,
            f"the number of partitions is a multiple of {GROUP}, got {src.partitions}",
        )
        n, k = self.n.value.data, values.width
        require(MIN_TOPK_N <= n <= MAX_TOPK_N, f"n is {MIN_TOPK_N} to {MAX_TOPK_N}, got {n}")
        require(n <= GROUP * src.width, f"{src.width} columns do not hold n = {n} elements")
        most = min(n, MAX_SORTED_K if self.sorted.value.data else MAX_TOPK_K)
        require(k <= most, f"k, the width of the destinations, is at most {most} here, got {k}")
        for dst in (self.val_dst, self.idx_dst):
            require(len(counts_of(dst)) <= 3, "a destination has at most 3 levels")


@irdl_op_definition
class Max8Op(IRDLOperation):
    """The 8 largest elements of each partition, descending, with repeats: `nisa.max8(dst, src)`.

    NaN in `src` is an error.

    1. `src` is 8 to 16,384 wide, and `dst` is 8 wide.

    ```mlir
    nisa.max8 %best, %tile : !best, !tile
    ```
    """

    name = "nisa.max8"
    dst = operand_def(MemRefType)
    src = operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        dst, src = tiles(self.dst, self.src)
        _check_scan(src, dst)


@irdl_op_definition
class FindIndex8Op(IRDLOperation):
    """The position of each of 8 values in its partition: `nisa.nc_find_index8(dst, data, vals)`.

    Repeated values take successive matches, in ascending order. A miss gives all ones, and the
    position of a NaN is junk.

    1. `data` is 8 to 16,384 wide, and `dst` and `vals` are 8 wide.
    2. `dst` is ui16 or ui32.

    ```mlir
    nisa.nc_find_index8 %where, %tile, %best : !where, !tile, !best
    ```
    """

    name = "nisa.nc_find_index8"
    dst = operand_def(MemRefType)
    data = operand_def(MemRefType)
    vals = operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        dst, data, vals = tiles(*self.operands)
        _check_scan(data, dst, vals)
        _check_positions(dst)


@irdl_op_definition
class MatchReplace8Op(IRDLOperation):
    """Copies `data` with the first match of each of 8 values replaced by `imm`.

    It is `nisa.nc_match_replace8(dst, data, vals, imm, dst_idx)`; `dst` may be `data`. The last
    value is matched first, so in the optional `dst_idx` the positions of repeated values descend.
    The position of a miss is junk.

    1. `dst` and `data` are equally wide, 8 to 16,384; `vals` and `dst_idx` are 8 wide.
    2. `dst_idx` is ui16 or ui32.

    ```mlir
    nisa.nc_match_replace8 %tile, %tile, %best, %zero, %where : !tile, !tile, !best, f32, !where
    ```
    """

    name = "nisa.nc_match_replace8"
    dst = operand_def(MemRefType)
    data = operand_def(MemRefType)
    vals = operand_def(MemRefType)
    imm = operand_def(f32)
    dst_idx = opt_operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        equal_tiles(self.dst, self.data)
        _check_scan(*tiles(self.data, self.vals))
        if self.dst_idx is not None:
            data, positions = tiles(self.data, self.dst_idx)
            _check_scan(data, positions)
            _check_positions(positions)


@irdl_op_definition
class GatherOp(IRDLOperation):
    """Gathers within each partition, on GpSimd: `nisa.nc_n_gather(dst, data, indices)`.

    An index past the width of `data` is an error. On a device its consumers can read the result
    before it has landed, so the audit notes every use, and only the vendor's kernels have one.

    1. `dst` and `indices` are equally wide.
    2. `dst` and `data` have one element type, and `indices` is ui32.

    ```mlir
    nisa.nc_n_gather %best, %tile, %where : !best, !tile, !where
    ```
    """

    name = "nisa.nc_n_gather"
    dst = operand_def(MemRefType)
    data = operand_def(MemRefType)
    indices = operand_def(MemRefType)
    assembly_format = PLAIN

    def verify_(self) -> None:
        dst, data, indices = tiles(*self.operands)
        equal_tiles(self.dst, self.indices)
        require(dst.dtype == data.dtype, f"it does not cast, got {data.dtype} to {dst.dtype}")
        require(indices.dtype == ui32, f"the indices are ui32, got {indices.dtype}")

"""The sorts and merges of tiles. `pto-expand-sorts` turns them into the pointer ops.

They work on records of 8 bytes: an f32 or f16 score in the low bytes, and a ui32 index in the
high four. A tile of records keeps the score's type, so a record takes 2 or 4 of its elements.
Order is descending; there is no ascending mode. NaN has no place in it, and whether -0 ranks
below +0 is unspecified.
"""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from .base import FLOATS, VectorOp, apart, has_room, has_valid, holds, one_row, row_major
from .chips import MAX_LIST, MAX_REPEAT, MERGE_WAYS, RECORD_BYTES, SORT_BLOCK
from .types import DYNAMIC, Element, Tile, constant_of, require

BLOCK_LEN_UNIT = 64


def record_slots(score: Element) -> int:
    """The elements of a tile that one record takes."""
    return RECORD_BYTES // score.size


@irdl_op_definition
class TSort32Op(VectorOp):
    """Sort each block of 32 scores, with its indices, into 32 records: `TSORT32`.

    The earlier position wins a tie. The vendor's CPU simulator prefers the smaller index
    instead, so programs keep their indices increasing.

    1. `src` holds f32 or f16, `dst` the same, and `indices` ui32. All are row-major.
    2. The valid corners are static, and `src`'s is a multiple of 32 wide.
    3. `indices` is valid as `src` is, or in one row, which then serves every row.
    4. `dst` is valid in a record for each score, and lies apart from the others.

    ```mlir
    pto.tsort32 ins(%scores, %indices : !tile, !indices) outs(%records : !records)
    ```
    """

    name = "pto.tsort32"
    FORMS: ClassVar = ("src indices",)

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        src, indices = tiles
        row_major(dst=dst, src=src, indices=indices)
        holds("src", src, FLOATS)
        holds("dst", dst, [src.element])
        holds("indices", indices, [Element.UI32])
        static = DYNAMIC not in (*dst.valid, *src.valid, *indices.valid)
        require(static, "the valid corners must be static")
        rows, cols = src.valid
        require(cols % SORT_BLOCK == 0, f"src must be a multiple of 32 wide, not {cols}")
        has_valid("indices", indices, 1 if indices.valid_rows == 1 else rows, cols)
        has_valid("dst", dst, rows, cols * record_slots(src.element))
        apart(dst, src=src, indices=indices)


@irdl_op_definition
class TMrgSortOp(VectorOp):
    """Merge sorted runs of records. The earlier run wins a tie: `TMRGSORT`.

    The block form, `ins(src, blockLen)`, merges every four runs of `blockLen` elements. The list
    form, `ins(src0, src1, ..., tmp)`, merges two to four tiles wholly into `tmp`, then copies as
    much as `dst` is valid in: a narrow `dst` saves no merge work.

    1. Every tile is one row of the same type, f32 or f16.
    2. A run has from 1 to 4,095 records.
    3. Block form: `blockLen` is a constant multiple of 64. `src` is 1 to 255 times four runs
       wide, statically, and `dst` is as wide and lies apart.
    4. List form: `tmp` has room for all records, and lies apart from the other tiles. `dst` takes
       no more records than there are.

    ```mlir
    pto.tmrgsort ins(%a, %b, %tmp : !records, !records, !wide) outs(%c : !records)
    ```
    """

    name = "pto.tmrgsort"
    FORMS: ClassVar = (
        "src scalar",
        "src0 src1 tmp",
        "src0 src1 src2 tmp",
        "src0 src1 src2 src3 tmp",
    )

    @property
    def block_len(self) -> int | None:
        """The elements in each run, in the block form."""
        return constant_of(self.ins[1]) if len(self.ins) == 2 else None

    def check_scalar(self, scalar: SSAValue, dst: Tile, tiles: Sequence[Tile]) -> None:
        length = constant_of(scalar) or 0
        legal = length > 0 and length % BLOCK_LEN_UNIT == 0
        require(legal, "blockLen must be a constant, positive multiple of 64")

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        named = dict(zip(self.form, tiles, strict=False))
        one_row(dst=dst, **named)
        holds("dst", dst, FLOATS)
        for name, tile in named.items():
            holds(name, tile, [dst.element])
        if self.block_len is not None:
            lengths = [self.block_len]
            groups, rest = divmod(tiles[0].valid_cols, MERGE_WAYS * self.block_len)
            whole = rest == 0 and 1 <= groups <= MAX_REPEAT
            require(whole, f"src must be 1 to 255 times 4 runs of {self.block_len} wide")
            has_valid("dst", dst, *tiles[0].valid)
            apart(dst, **named)
        else:
            tmp = named.pop("tmp")
            lengths = [t.cols if t.valid_cols == DYNAMIC else t.valid_cols for t in named.values()]
            has_room("tmp", tmp, sum(lengths) * dst.element.size)
            enough = dst.valid_cols <= sum(lengths)
            require(enough, f"dst takes {dst.valid_cols} elements, of {sum(lengths)} merged")
            apart(tmp, dst=dst, **named)
        for length in lengths:
            records, rest = divmod(length, record_slots(dst.element))
            legal = rest == 0 and records <= MAX_LIST
            require(legal, f"a run is 1 to 4095 whole records, not {length} elements")

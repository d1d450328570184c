"""Tile ops that compute. The limits are those that A2/A3 and A5 share.

An elementwise op may write one of its sources, but no tile that only overlaps one. A maximum or
minimum that meets NaN is unspecified, as is its choice between -0 and +0.
On A5 alone, `tmax`, `tmin`, their `trowexpand` forms and `tcmp` take bf16 too.
"""

from collections.abc import Collection, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import irdl_op_definition, prop_def

from .base import (
    FLOATS,
    NUMBERS,
    VectorOp,
    alike,
    apart,
    has_room,
    has_valid,
    holds,
    one_row,
    row_major,
    static_tile,
)
from .chips import BLOCK_BYTES, REPEAT_BYTES, chip_of
from .types import Element, Tile, require

_ORDERED = (*NUMBERS, Element.BF16)


class ElementwiseOp(VectorOp):
    ELEMENTS: ClassVar[Collection[Element]] = NUMBERS

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        holds("dst", dst, self.ELEMENTS)
        alike(dst, **dict(zip(self.form, tiles, strict=False)))


class UnaryOp(ElementwiseOp):
    FORMS: ClassVar = ("src",)
    ELEMENTS: ClassVar = FLOATS


class BinaryOp(ElementwiseOp):
    FORMS: ClassVar = ("src0 src1",)


class ScalarOp(ElementwiseOp):
    FORMS: ClassVar = ("src scalar",)


@irdl_op_definition
class TAbsOp(UnaryOp):
    """The magnitude of each f32 or f16: `TABS`.

    ```mlir
    pto.tabs ins(%a : !tile) outs(%b : !tile)
    ```
    """

    name = "pto.tabs"


@irdl_op_definition
class TExpOp(UnaryOp):
    """The exponential of each f32 or f16: `TEXP`.

    ```mlir
    pto.texp ins(%a : !tile) outs(%b : !tile)
    ```
    """

    name = "pto.texp"


@irdl_op_definition
class TLogOp(UnaryOp):
    """The natural logarithm of each f32 or f16: `TLOG`.

    ```mlir
    pto.tlog ins(%a : !tile) outs(%b : !tile)
    ```
    """

    name = "pto.tlog"


@irdl_op_definition
class TAddOp(BinaryOp):
    """Add two tiles of f32, f16 or i32: `TADD`.

    ```mlir
    pto.tadd ins(%a, %b : !tile, !tile) outs(%c : !tile)
    ```
    """

    name = "pto.tadd"


@irdl_op_definition
class TSubOp(BinaryOp):
    """Subtract two tiles of f32, f16 or i32: `TSUB`.

    ```mlir
    pto.tsub ins(%a, %b : !tile, !tile) outs(%c : !tile)
    ```
    """

    name = "pto.tsub"


@irdl_op_definition
class TMulOp(BinaryOp):
    """Multiply two tiles of f32, f16 or i32: `TMUL`.

    ```mlir
    pto.tmul ins(%a, %b : !tile, !tile) outs(%c : !tile)
    ```
    """

    name = "pto.tmul"


@irdl_op_definition
class TDivOp(BinaryOp):
    """Divide two tiles of f32 or f16. Division by zero is unspecified: `TDIV`.

    ```mlir
    pto.tdiv ins(%a, %b : !tile, !tile) outs(%c : !tile)
    ```
    """

    name = "pto.tdiv"
    ELEMENTS: ClassVar = FLOATS


@irdl_op_definition
class TMaxOp(BinaryOp):
    """The greater of two tiles of f32, f16 or i32, or on A5 of bf16: `TMAX`.

    ```mlir
    pto.tmax ins(%a, %b : !tile, !tile) outs(%c : !tile)
    ```
    """

    name = "pto.tmax"
    ELEMENTS: ClassVar = _ORDERED
    ORDERS: ClassVar = True


@irdl_op_definition
class TMinOp(BinaryOp):
    """The lesser of two tiles of f32, f16 or i32, or on A5 of bf16: `TMIN`.

    ```mlir
    pto.tmin ins(%a, %b : !tile, !tile) outs(%c : !tile)
    ```
    """

    name = "pto.tmin"
    ELEMENTS: ClassVar = _ORDERED
    ORDERS: ClassVar = True


@irdl_op_definition
class TAddsOp(ScalarOp):
    """Add a scalar to each f32, f16 or i32: `TADDS`.

    ```mlir
    pto.tadds ins(%a, %s : !tile, f32) outs(%b : !tile)
    ```
    """

    name = "pto.tadds"


@irdl_op_definition
class TMulsOp(ScalarOp):
    """Multiply each f32, f16 or i32 by a scalar: `TMULS`.

    ```mlir
    pto.tmuls ins(%a, %s : !tile, f32) outs(%b : !tile)
    ```
    """

    name = "pto.tmuls"


@irdl_op_definition
class TMaxsOp(ScalarOp):
    """The greater of each f32, f16 or i32 and a scalar: `TMAXS`.

    ```mlir
    pto.tmaxs ins(%a, %s : !tile, f32) outs(%b : !tile)
    ```
    """

    name = "pto.tmaxs"


@irdl_op_definition
class TMinsOp(ScalarOp):
    """The lesser of each f32, f16 or i32 and a scalar: `TMINS`.

    ```mlir
    pto.tmins ins(%a, %s : !tile, f32) outs(%b : !tile)
    ```
    """

    name = "pto.tmins"


BITS = (Element.I32, Element.UI32, Element.UI8)
"""What the bitwise ops take: words, and the masks that `pto.tcmp` writes."""


@irdl_op_definition
class TAndOp(BinaryOp):
    """The bitwise and of two tiles of i32, ui32 or ui8: `TAND`.

    A2/A3 works on pairs of bytes, so with ui8 the rest of each row's last block is undefined.

    ```mlir
    pto.tand ins(%a, %b : !indices, !indices) outs(%c : !indices)
    ```
    """

    name = "pto.tand"
    ELEMENTS: ClassVar = BITS


@irdl_op_definition
class TOrOp(BinaryOp):
    """The bitwise or of two tiles, as `pto.tand` takes them: `TOR`.

    ```mlir
    pto.tor ins(%a, %b : !indices, !indices) outs(%c : !indices)
    ```
    """

    name = "pto.tor"
    ELEMENTS: ClassVar = BITS


@irdl_op_definition
class TNotOp(UnaryOp):
    """Flip every bit of a tile, as `pto.tand` takes it: `TNOT`.

    ```mlir
    pto.tnot ins(%a : !indices) outs(%b : !indices)
    ```
    """

    name = "pto.tnot"
    ELEMENTS: ClassVar = BITS


class ShiftOp(ScalarOp):
    ELEMENTS: ClassVar = (Element.I32, Element.UI32)


@irdl_op_definition
class TShlsOp(ShiftOp):
    """Shift each i32 or ui32 left, by a scalar from 0 to 31: `TSHLS`.

    ```mlir
    pto.tshls ins(%a, %n : !indices, i32) outs(%b : !indices)
    ```
    """

    name = "pto.tshls"


@irdl_op_definition
class TShrsOp(ShiftOp):
    """Shift right, by a scalar from 0 to 31: `TSHRS`. An i32 keeps its sign; a ui32 takes zeros.

    ```mlir
    pto.tshrs ins(%a, %n : !indices, i32) outs(%b : !indices)
    ```
    """

    name = "pto.tshrs"


def mask_bytes(bits: int) -> int:
    """The size of a mask: a bit for each element, in whole blocks."""
    return -(-bits // (8 * BLOCK_BYTES)) * BLOCK_BYTES


def _check_mask(mask: Tile, data: Tile) -> None:
    one_row(mask=mask, data=data)
    holds("the mask", mask, [Element.UI8])
    has_room("the mask", mask, mask_bytes(data.cols))
    apart(mask, data=data)


class CompareOp(VectorOp):
    MODE: ClassVar = ("cmpMode", ("EQ", "NE", "LT", "LE", "GT", "GE"))

    ELEMENTS: ClassVar[Collection[Element]] = FLOATS

    predicate = prop_def(StringAttr, prop_name="cmpMode")

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        holds("src", tiles[0], self.ELEMENTS)
        for tile in tiles:
            holds("src1", tile, [tiles[0].element])
            has_valid("src1", tile, *tiles[0].valid)
            _check_mask(dst, tile)


@irdl_op_definition
class TCmpOp(CompareOp):
    """Compare two tiles, giving a bit for each element: `TCMP`. Only `NE` holds for NaN.

    1. The sources hold f32 or f16, or on A5 bf16. They may hold i32 for `EQ` alone, since A2/A3
       orders no integers.
    2. Every tile is one row, because the packing of further rows differs between targets.
    3. The mask holds ui8, and lies apart from the sources.

    ```mlir
    pto.tcmp ins(%a, %b : !tile, !tile) outs(%mask : !mask) {cmpMode = "GE"}
    ```
    """

    name = "pto.tcmp"
    ELEMENTS: ClassVar = _ORDERED
    ORDERS: ClassVar = True
    FORMS: ClassVar = ("src0 src1",)

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        super().check(dst, tiles)
        is_float = tiles[0].element != Element.I32
        require(is_float or self.mode == "EQ", f"i32 is compared by EQ alone, not by {self.mode}")


@irdl_op_definition
class TCmpsOp(CompareOp):
    """Compare a tile of f32 or f16 with a scalar: `TCMPS`. The mask is as `pto.tcmp` writes it.

    ```mlir
    pto.tcmps ins(%a, %s : !tile, f32) outs(%mask : !mask) {cmpMode = "LT"}
    ```
    """

    name = "pto.tcmps"
    FORMS: ClassVar = ("src scalar",)


class SelectOp(VectorOp):
    ELEMENTS: ClassVar[Collection[Element]] = NUMBERS

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        mask, *sources, tmp = tiles
        holds("dst", dst, self.ELEMENTS)
        named = dict(zip(self.form[1:], sources, strict=False))
        alike(dst, **named)
        _check_mask(mask, dst)
        apart(tmp, dst=dst, mask=mask, **named)


@irdl_op_definition
class TSelOp(SelectOp):
    """Take `src0` where the mask is set, else `src1`: `TSEL`.

    1. The data are one row of f32, f16, bf16 or i32, and the mask is as `pto.tcmp` writes it.
    2. `tmp` lies apart from the other tiles.

    ```mlir
    pto.tsel ins(%mask, %a, %b, %tmp : !mask, !tile, !tile, !tile) outs(%c : !tile)
    ```
    """

    name = "pto.tsel"
    ELEMENTS: ClassVar = _ORDERED
    FORMS: ClassVar = ("mask src0 src1 tmp",)


@irdl_op_definition
class TSelsOp(SelectOp):
    """Take `src` where the mask is set, else a scalar: `TSELS`. It is as `pto.tsel`, but for bf16.

    On A2/A3 the scalar pipe writes the scalar into `tmp`, and waits for nothing before it does
    (`npu/a2a3/TSels.hpp`). Earlier uses of those bytes need a flag to `PIPE_S`.

    ```mlir
    pto.tsels ins(%mask, %a, %tmp, %s : !mask, !tile, !tile, f32) outs(%b : !tile)
    ```
    """

    name = "pto.tsels"
    FORMS: ClassVar = ("mask src tmp scalar",)


def reduces_in_place(cols: int, element: Element) -> bool:
    """Whether a row fits one repeat, so that its reduction leaves `tmp` alone."""
    return cols * element.size <= REPEAT_BYTES


class RowReduceOp(VectorOp):
    FORMS: ClassVar = ("src tmp",)

    def verify_(self) -> None:
        super().verify_()
        if static_tile(self.dst).element == Element.I32 and (chip := chip_of(self)):
            require(chip.reduces_at_once, f"{chip.name} reduces only floats on the vector pipe")

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        src, tmp = tiles
        row_major(src=src, tmp=tmp)
        holds("src", src, NUMBERS)
        holds("dst", dst, [src.element])
        holds("tmp", tmp, [src.element])
        has_valid("dst", dst, src.valid_rows, 1)
        shaped = tmp.rows >= src.rows and tmp.cols >= src.cols
        require(shaped or reduces_in_place(src.cols, src.element), "tmp must be as large as src")
        apart(dst, src=src, tmp=tmp)
        apart(tmp, src=src)


@irdl_op_definition
class TRowMaxOp(RowReduceOp):
    """The greatest element of each valid row: `TROWMAX`.

    1. The tiles hold f32 or f16 or on A5 i32, and lie apart. `dst` is valid in one column.
    2. `tmp` is as large as `src`, unless a row has at most 256 bytes.

    ```mlir
    pto.trowmax ins(%a, %tmp : !rows, !rows) outs(%m : !column)
    ```
    """

    name = "pto.trowmax"


@irdl_op_definition
class TRowMinOp(RowReduceOp):
    """The least element of each valid row: `TROWMIN`. The constraints are those of `pto.trowmax`.

    ```mlir
    pto.trowmin ins(%a, %tmp : !rows, !rows) outs(%m : !column)
    ```
    """

    name = "pto.trowmin"


@irdl_op_definition
class TRowSumOp(RowReduceOp):
    """The sum of each valid row: `TROWSUM`. The constraints are those of `pto.trowmax`, and:

    3. `dst` has as many rows as `src`, valid or not. The vendor's CPU simulator insists on it.

    ```mlir
    pto.trowsum ins(%a, %tmp : !rows, !rows) outs(%s : !column)
    ```
    """

    name = "pto.trowsum"

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        super().check(dst, tiles)
        require(dst.rows == tiles[0].rows, f"dst must have {tiles[0].rows} rows, not {dst.rows}")


class RowExpandOp(VectorOp):
    FORMS: ClassVar = ("src column tmp",)
    ELEMENTS: ClassVar[Collection[Element]] = NUMBERS

    def check(self, dst: Tile, tiles: Sequence[Tile]) -> None:
        src, column, tmp = tiles
        holds("dst", dst, self.ELEMENTS)
        alike(dst, src=src)
        require(column.col_major, "column must be col_major")
        holds("column", column, [dst.element])
        has_valid("column", column, dst.valid_rows, 1)
        has_room("tmp", tmp, column.rows * BLOCK_BYTES)
        apart(dst, column=column)
        apart(tmp, dst=dst, src=src, column=column)


@irdl_op_definition
class TRowExpandAddOp(RowExpandOp):
    """Add to each row of `src` its value in `column`: `TROWEXPANDADD`.

    1. The tiles hold one type: f32, f16 or i32. `column` is `col_major`, a value for each row.
    2. `tmp` has 32 bytes for each row of `column`, and lies apart from the other tiles.

    ```mlir
    pto.trowexpandadd ins(%a, %c, %tmp : !rows, !column, !rows) outs(%b : !rows)
    ```
    """

    name = "pto.trowexpandadd"


@irdl_op_definition
class TRowExpandSubOp(RowExpandOp):
    """Subtract from each row its value in `column`, as `pto.trowexpandadd` adds: `TROWEXPANDSUB`.

    ```mlir
    pto.trowexpandsub ins(%a, %c, %tmp : !rows, !column, !rows) outs(%b : !rows)
    ```
    """

    name = "pto.trowexpandsub"


@irdl_op_definition
class TRowExpandMulOp(RowExpandOp):
    """Multiply each row by its value, as `pto.trowexpandadd` adds: `TROWEXPANDMUL`.

    ```mlir
    pto.trowexpandmul ins(%a, %c, %tmp : !rows, !column, !rows) outs(%b : !rows)
    ```
    """

    name = "pto.trowexpandmul"


@irdl_op_definition
class TRowExpandDivOp(RowExpandOp):
    """Divide each row of floats by its value, as `pto.trowexpandadd` adds: `TROWEXPANDDIV`.

    ```mlir
    pto.trowexpanddiv ins(%a, %c, %tmp : !rows, !column, !rows) outs(%b : !rows)
    ```
    """

    name = "pto.trowexpanddiv"
    ELEMENTS: ClassVar = FLOATS


@irdl_op_definition
class TRowExpandMaxOp(RowExpandOp):
    """Raise each row to at least its value, as `pto.trowexpandadd` adds: `TROWEXPANDMAX`.

    ```mlir
    pto.trowexpandmax ins(%a, %c, %tmp : !rows, !column, !rows) outs(%b : !rows)
    ```
    """

    name = "pto.trowexpandmax"
    ELEMENTS: ClassVar = _ORDERED
    ORDERS: ClassVar = True


@irdl_op_definition
class TRowExpandMinOp(RowExpandOp):
    """Lower each row to at most its value, as `pto.trowexpandadd` adds: `TROWEXPANDMIN`.

    ```mlir
    pto.trowexpandmin ins(%a, %c, %tmp : !rows, !column, !rows) outs(%b : !rows)
    ```
    """

    name = "pto.trowexpandmin"
    ELEMENTS: ClassVar = _ORDERED
    ORDERS: ClassVar = True

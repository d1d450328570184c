"""The row-wise ops that have no region."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import TensorType, f32, i32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, opt_prop_def, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ..elements import FORMATS
from ..tables import Table, pack, parse_table, print_table, unpack
from ..tensor_ops import (
    Shape,
    TensorOp,
    element_of,
    require,
    setting_def,
    shape_of,
    tensor_op,
)
from .base import RowsOp, extent_of

MAX_CONSTANT = 1 << 20

_MOST_RANK = 64


@tensor_op
class ReduceOp(RowsOp):
    """The `"sum"`, `"max"` or `"min"` of each row, as `kind` says. NaN in a row gives NaN.

    With `segments = n`, each row is cut into `n` equal parts, and the result has a column for each.
    A maximum with `rank = n` is the n-th greatest element, where equal ones count one by one.

    - (C19) The input is a matrix of f32, and `segments` divides its width. A `rank` goes with
      `"max"` and `nnan`, and is at most 64 and the length of a part.

    ```mlir
    %top = rows.reduce %x {kind = "max"} : tensor<8x96xf32> -> tensor<8xf32>
    %sums = rows.reduce %x {segments = 3} : tensor<8x96xf32> -> tensor<8x3xf32>
    ```
    """

    name = "rows.reduce"

    input = operand_def()
    kind = setting_def("sum")
    segments = opt_prop_def(Attribute)
    rank = opt_prop_def(Attribute)
    nnan = setting_def(False)
    result = result_def()

    traits = traits_def(Pure())

    @property
    def nth(self) -> int:
        return int(self.settings().get("rank", 1))

    @property
    def length(self) -> int:
        """How many elements go into each result."""
        return self.shape[1] // int(self.settings().get("segments", 1))

    def infer(self) -> Sequence[Attribute]:
        (rows, width), kind = self.matrix(), self.setting("kind")
        require(self.element == f32, f"(C19) reduces f32, not {self.element}; convert it first")
        require(
            kind in ("sum", "max", "min"), f'(C19) kind must be "sum", "max" or "min", not "{kind}"'
        )
        segments = int(self.settings().get("segments", 1))
        require(
            segments >= 1 and width % segments == 0,
            f"(C19) segments must divide the width, {width}, and {segments} does not",
        )
        if self.rank is not None:
            most = min(self.length, _MOST_RANK)
            require(
                kind == "max" and bool(self.setting("nnan")),
                '(C19) a rank needs kind = "max" and nnan = true',
            )
            require(1 <= self.nth <= most, f"(C19) rank must be in 1…{most}, not {self.nth}")
        return (TensorType(f32, (rows,) if self.segments is None else (rows, segments)),)


@tensor_op
class ScanOp(RowsOp):
    """The running sum along each row, each element's own value included.

    Each column is a sum in its own right, so rounding may make the result fall where it should
    stay level.

    - (C20) The input is a matrix of f32.

    ```mlir
    %sums = rows.scan %x : tensor<8x99xf32> -> tensor<8x99xf32>
    ```
    """

    name = "rows.scan"

    input = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def infer(self) -> Sequence[Attribute]:
        require(self.element == f32, f"(C20) sums f32, not {self.element}; convert it first")
        return (TensorType(f32, self.matrix()),)


@tensor_op
class SearchOp(RowsOp):
    """The last column that starts at or below each row's mark, and weighs at least `least`.

    A column starts at the sum of the weights before it. The result is an f32, and 0 if there is no
    such column. The search may leave out columns that together weigh less than twice `least` times
    the width. If a weight is negative or not finite, or the mark is NaN, the result is any column.

    - (C32) The weights are a matrix of f32, with an f32 mark for each row. `least` is in 2^-99…1.

    ```mlir
    %at = rows.search %x, %marks {least = 0.5} : tensor<8x99xf32>, tensor<8xf32> -> tensor<8xf32>
    ```
    """

    name = "rows.search"

    input = operand_def()
    marks = operand_def()
    least = setting_def(2.0**-40)
    result = result_def()

    traits = traits_def(Pure())

    def infer(self) -> Sequence[Attribute]:
        each_row, least = TensorType(f32, self.matrix()[:1]), float(self.setting("least"))
        require(
            self.element == f32 and self.marks.type == each_row,
            f"(C32) cannot search the rows of {self.input.type} for {self.marks.type}",
        )
        require(2.0**-99 <= least <= 1, f"(C32) least must be in 2^-99…1, not {least}")
        return (each_row,)


@tensor_op
class GatherOp(RowsOp):
    """For each index, that element of the same row of the input, bit for bit.

    An index outside the row is clamped to it. The result has the shape of the indices.

    - (C21) The indices are i32. The input is a matrix with as many rows, or one shared row.

    ```mlir
    %picked = rows.gather %x, %i : tensor<8x99xbf16>, tensor<8x5xi32> -> tensor<8x5xbf16>
    ```
    """

    name = "rows.gather"

    input = operand_def()
    indices = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def infer(self) -> Sequence[Attribute]:
        require(
            element_of(self.indices) == i32 and self.matrix()[0] in (1, extent_of(self.indices)[0]),
            f"(C21) cannot index the rows of {self.input.type} with {self.indices.type}",
        )
        return (TensorType(self.element, shape_of(self.indices)),)


@tensor_op
class IotaOp(RowsOp):
    """Each element's column.

    - (C22) The result is a matrix of f32, which holds every column exactly, or of i32.

    ```mlir
    %columns = rows.iota : tensor<8x99xf32>
    ```
    """

    name = "rows.iota"

    result = result_def()

    traits = traits_def(Pure())

    def infer(self) -> Sequence[Attribute]:
        require(
            len(shape_of(self.result)) == 2 and element_of(self.result) in (f32, i32),
            f"(C22) gives a matrix of f32 or i32, not {self.result.type}",
        )
        return self.result_types

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_signature(parser, ())


@tensor_op
class SliceOp(RowsOp):
    """`size` columns of each row from column `start` on or, without `size`, that one element.

    - (C23) The columns lie within the matrix.

    ```mlir
    %first = rows.slice %x : tensor<8x99xf32> -> tensor<8xf32>
    %last = rows.slice %x {start = 97, size = 2} : tensor<8x99xf32> -> tensor<8x2xf32>
    ```
    """

    name = "rows.slice"

    input = operand_def()
    start = setting_def(0)
    size = opt_prop_def(Attribute)
    result = result_def()

    traits = traits_def(Pure())

    def infer(self) -> Sequence[Attribute]:
        (rows, width), start = self.matrix(), int(self.setting("start"))
        size = int(self.settings().get("size", 1))
        require(
            start >= 0 and size >= 1 and start + size <= width,
            f"(C23) a row of {width} has no {size} columns from column {start}",
        )
        return (TensorType(self.element, (rows,) if self.size is None else (rows, size)),)


@tensor_op
class ConstantOp(RowsOp):
    """A small table, in row-major order. `inf`, `-inf` and `nan` are written so.

    - (C24) It holds at most 2^20 elements of f32 or i32, one for each place of its type.

    ```mlir
    %bias = rows.constant [0.5, -inf, 2.0] : tensor<1x3xf32>
    ```
    """

    name = "rows.constant"

    bits = prop_def(Table)
    result = result_def()

    traits = traits_def(Pure())

    @classmethod
    def holding(cls, values: Sequence[float], element: Attribute, shape: Shape) -> Self:
        bits = pack(values, element)
        return cls.create(properties={"bits": bits}, result_types=[TensorType(element, shape)])

    @property
    def values(self) -> Sequence[float]:
        return unpack(self.bits, element_of(self.result))

    def infer(self) -> Sequence[Attribute]:
        type, size = self.result.type, math.prod(shape_of(self.result))
        require(element_of(self.result) in (f32, i32), f"(C24) holds f32 or i32, not {type}")
        require(size <= MAX_CONSTANT, f"(C24) holds at most 2^20 elements, not {size}")
        require(len(self.bits) == size, f"(C24) {type} needs {size} values, not {len(self.bits)}")
        return self.result_types

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        values = parse_table(parser)
        op = cls.parse_signature(parser, ())
        op.properties["bits"] = pack(values, element_of(op.results[0]))
        return op

    def print(self, printer: Printer) -> None:
        print_table(printer, self.values)
        self.print_signature(printer)


@tensor_op
class AssumeNNaNOp(TensorOp):
    """The caller's promise that a tensor holds no NaN. The interpreter checks it; no device does.

    - (C25) The tensor holds f32, bf16 or f16, and may have any rank.

    ```mlir
    rows.assume_nnan %x : tensor<8x99xf32>
    ```
    """

    name = "rows.assume_nnan"

    input = operand_def()

    def infer(self) -> Sequence[Attribute]:
        require(self.element in FORMATS, f"(C25) takes f32, bf16 or f16, not {self.element}")
        return ()

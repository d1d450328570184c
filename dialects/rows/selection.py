"""The selections: the ops that each target tunes by hand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import ArrayAttr, StringAttr, i32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, opt_prop_def, result_def, var_operand_def

from ..sort import OrderingOp
from ..tensor_ops import require, setting_def, tensor_op

ORIGIN = "sort.origin"
"""An attribute that describes, for reports, the `sort` op that an op stands for."""


class SelectionOp(OrderingOp):
    """An op that ranks the keys along axis 1 of `rows × width`, or of `outer × width × inner`."""

    @property
    def axis(self) -> int:
        require(len(self.shape) in (2, 3), f"(C1) takes rank 2 or 3, not {self.input.type}")
        return 1

    @property
    def inner(self) -> int:
        return self.shape[2] if len(self.shape) == 3 else 1

    @property
    def rows(self) -> int:
        return self.shape[0] * self.inner


@tensor_op
class SelectOp(SelectionOp):
    """The `k` best keys of each row and their i32 indices, as in `sort.topk`. Without `k`, a sort.

    `lengths` means what it does on `sort.topk`. `horizon`, one i32 a row, changes no result: it
    promises that the stable top `k` lie among a row's first `max(horizon, k)` keys, so a kernel may
    skip the rest. An input of rank 3 is selected along its middle axis.

    `coarse` is for keys that are approximate anyway. It lets a kernel count two f32 keys as tied if
    they differ in their last bit alone, and means nothing for other types.

    - (C5) `1 <= k <= width`.

    ```mlir
    %v, %i = rows.select %x {k = 5} : tensor<8x99xbf16> -> tensor<8x5xbf16>, tensor<8x5xi32>
    ```
    """

    name = "rows.select"
    OPTIONAL: ClassVar = ("lengths", "horizon")

    input = operand_def()  # It is declared again because xDSL puts inherited operands last.
    optional = var_operand_def()
    named = opt_prop_def(ArrayAttr[StringAttr])
    k = opt_prop_def(Attribute)
    largest = setting_def(True)
    sorted = setting_def(True)
    stable = setting_def(False)
    coarse = setting_def(False)
    values = result_def()
    indices = result_def()

    def infer(self) -> Sequence[Attribute]:
        return self.along_axis(self.element, self.kept), self.along_axis(i32, self.kept)


class ArgExtremeOp(SelectionOp):
    index = result_def()

    def infer(self) -> Sequence[Attribute]:
        return (self.along_axis(i32),)


@tensor_op
class ArgMaxOp(ArgExtremeOp):
    """The index of each row's first NaN or, if there is none, of its first maximum.

    ```mlir
    %i = rows.argmax %x : tensor<8x99xf32> -> tensor<8xi32>
    ```
    """

    name = "rows.argmax"


@tensor_op
class ArgMinOp(ArgExtremeOp):
    """The index of each row's first NaN or, if there is none, of its first minimum.

    ```mlir
    %i = rows.argmin %x : tensor<8x99xf32> -> tensor<8xi32>
    ```
    """

    name = "rows.argmin"

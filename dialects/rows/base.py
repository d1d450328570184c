"""The base of the row-wise ops, and how a tensor is read as rows."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import i1, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from ..elements import FORMATS
from ..tensor_ops import MAX_WIDTH, TensorOp, check_limits, require, shape_of, tensor_type

ELEMENTS: tuple[Attribute, ...] = (*FORMATS, i32, i1)


def extent_of(value: SSAValue) -> tuple[int, int]:
    """The rows and columns of a tensor. One of rank 1 is a single column."""
    rows, columns, *_ = (*shape_of(value), 1, 1)
    return rows, columns


def check_rows(value: SSAValue) -> None:
    type = tensor_type(value)
    if type.get_num_dims() not in (1, 2) or type.element_type not in ELEMENTS:
        raise VerifyException(f"(C1) works on rank 1 or 2 of f32, bf16, f16, i32 or i1, not {type}")
    check_limits(type)
    width = extent_of(value)[1]
    require(width <= MAX_WIDTH, f"(C3) takes a width of at most 2^24, not {width}")


class RowsOp(TensorOp):
    """An op in which a row of the results depends only on that row of the operands."""

    @property
    def rows(self) -> int:
        return extent_of(self.results[0])[0]

    def matrix(self) -> tuple[int, int]:
        """The extent of the first operand, which must have rank 2."""
        require(len(self.shape) == 2, f"(C1) takes a matrix, not {self.operands[0].type}")
        return extent_of(self.operands[0])

    def checked_result_types(self) -> Sequence[Attribute]:
        for value in (*self.operands, *self.results):
            check_rows(value)
        return self.infer()

"""The region of one `rows.map`. Within it every float is an f32 and every integer an i32."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, f32, i1, i32
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects import rows
from ...dialects.elements import FORMATS
from ...dialects.tensor_ops import element_of
from ..graph.arithmetic import is_exact_cast
from ..graph.dtypes import BOOL, F32, I32, U32, Array, DType
from ..graph.nodes import Map

_FLOATS = {each.name: each.type for each in FORMATS.values()}
_ROUNDED: dict[str, Callable[..., Operation]] = {
    "add": arith.AddfOp,
    "sub": arith.SubfOp,
    "mul": arith.MulfOp,
    "div": arith.DivfOp,
    "exp": math.ExpOp,
    "log": math.LogOp,
    "sqrt": math.SqrtOp,
    "tanh": math.TanhOp,
}
_EXACT: dict[str, Callable[..., Operation]] = {
    "max": arith.MaximumfOp,
    "min": arith.MinimumfOp,
    "neg": arith.NegfOp,
    "abs": math.AbsFOp,
    "floor": math.FloorOp,
    "select": arith.SelectOp,
}
_INTEGER: dict[str, Callable[..., Operation]] = {
    "add": arith.AddiOp,
    "sub": arith.SubiOp,
    "mul": arith.MuliOp,
    "div": arith.DivSIOp,
    "rem": arith.RemSIOp,
    "and": arith.AndIOp,
    "or": arith.OrIOp,
    "xor": arith.XOrIOp,
    "shl": arith.ShLIOp,
    "shr": arith.ShRSIOp,
    "shrui": arith.ShRUIOp,
    "select": arith.SelectOp,
}
_PREDICATES = {"lt": ("olt", "slt"), "le": ("ole", "sle"), "eq": ("oeq", "eq"), "ne": ("une", "ne")}
"""For floats, and for integers."""


def element_type(dtype: DType) -> Attribute:
    return _FLOATS[dtype.name] if dtype.is_float else i1 if dtype == BOOL else i32


def table_type(dtype: DType) -> DType:
    """What a constant of `dtype` is stored as."""
    return F32 if dtype.is_float or dtype == BOOL else I32


class MapBuilder:
    def __init__(self) -> None:
        self.block = Block()
        self.loaded: dict[SSAValue, SSAValue] = {}

    def _add(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def load(self, tensor: SSAValue, dtype: DType) -> SSAValue:
        if tensor not in self.loaded:
            element = self.block.insert_arg(element_of(tensor), len(self.loaded))
            is_half = element.type in FORMATS and element.type != f32
            self.loaded[tensor] = self._add(arith.ExtFOp(element, f32)) if is_half else element
        value = self.loaded[tensor]
        if dtype == BOOL and value.type == f32:
            zero = self._add(arith.ConstantOp(FloatAttr(0, f32)))
            return self._add(arith.CmpfOp(value, zero, "une"))
        return value

    def literal(self, value: Array, dtype: DType) -> SSAValue:
        if dtype.is_float:
            return self._add(arith.ConstantOp(FloatAttr(float(F32.holding(value)), f32)))
        return self._add(
            arith.ConstantOp(IntegerAttr(int(I32.holding(value)), i1 if dtype == BOOL else i32))
        )

    def apply(self, node: Map, operands: Sequence[SSAValue]) -> SSAValue:
        source = node.operands[-1].dtype
        if node.op == "cast":
            return self._cast(node, operands[0])
        if node.op in _PREDICATES:
            compare = arith.CmpfOp if source.is_float else arith.CmpiOp
            return self._add(
                compare(operands[0], operands[1], _PREDICATES[node.op][not source.is_float])
            )
        if not source.is_float:
            is_logical = node.op == "shr" and source == U32
            return self._add(_INTEGER["shrui" if is_logical else node.op](*operands))
        if node.op in _EXACT:
            return self._add(_EXACT[node.op](*operands))
        return self._rounded(self._add(_ROUNDED[node.op](*operands)), node.dtype)

    def _cast(self, node: Map, value: SSAValue) -> SSAValue:
        source, dtype = node.operands[0].dtype, node.dtype
        if not dtype.is_float:
            if source.is_float:
                return self._add(arith.FPToSIOp(value, i32))
            return self._add(arith.ExtUIOp(value, i32)) if source == BOOL else value
        if not source.is_float:
            convert = arith.UIToFPOp if source in (BOOL, U32) else arith.SIToFPOp
            value = self._add(convert(value, f32))
        return value if is_exact_cast(node) else self._rounded(value, dtype)

    def _rounded(self, value: SSAValue, dtype: DType) -> SSAValue:
        return value if dtype == F32 else self._add(arith.ExtFOp(self._stored(value, dtype), f32))

    def _stored(self, value: SSAValue, dtype: DType) -> SSAValue:
        if value.type == (element := element_type(dtype)):
            return value
        if isinstance(value.owner, arith.ExtFOp) and value.owner.input.type == element:
            return value.owner.input
        return self._add(arith.TruncFOp(value, _FLOATS[dtype.name]))

    def finish(self, result: SSAValue, dtype: DType, shape: Sequence[int]) -> rows.MapOp:
        self.block.add_op(rows.YieldOp(self._stored(result, dtype)))
        return rows.MapOp.over([*self.loaded], self.block, shape)

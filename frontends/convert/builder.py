"""Builds the ops that give a tensor, on demand and in the layout that is asked for."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from xdsl.dialects.builtin import TensorType, UnitAttr, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.lexer import Location

from ...dialects import rows, sort
from ...dialects.diagnostics import location_attr
from ...dialects.tensor_ops import Setting, element_of, shape_of
from ...passes.sort_relax import NEEDS_TIES
from ..graph import arithmetic as a
from ..graph.constants import full, values_of
from ..graph.dtypes import BOOL, EXACT, I32, Array, DType, within
from ..graph.indexing import assign, gather
from ..graph.nodes import (
    MAX_TABLE,
    ArgExtreme,
    Concat,
    Gather,
    Indices,
    Iota,
    Map,
    Origin,
    Ranking,
    Reduce,
    Refusal,
    Scan,
    Table,
    Tensor,
    View,
    made_at,
)
from ..graph.strides import Axis, Digit, Shape, Strides, extent, is_broadcast, merged
from ..graph.views import iota, move_axis, reshape
from .layouts import Built, Layouts, as_rows, reduced, without_repeats
from .moves import Pick, Reshape, Transpose, moves
from .scalars import MapBuilder, element_type, table_type

OpT = TypeVar("OpT", bound=Operation)
_SHORT_TABLE = 64
"""A computed constant of at most this many elements is stored; a longer one is computed anew."""


class Builder:
    def __init__(self, block: Block, stand_ins: Mapping[Tensor, Tensor]) -> None:
        self.block = block
        self.stand_ins = dict(stand_ins)
        self.layouts = Layouts(self.resolve)
        self.matrices: dict[tuple[Tensor, Strides], SSAValue] = {}

    def add(self, op: OpT, origin: Origin) -> OpT:
        if isinstance(origin.location, Location):
            op.location = location_attr(origin.location)
        is_selection = isinstance(op, sort.PlannedOp)
        names = [name for name, _ in op.get_irdl_definition().results] if is_selection else []
        for result, name in zip(op.results, names or [_short_name(origin.op)], strict=True):
            result.name_hint = name
        self.block.add_op(op)
        return op

    def reshaped(self, value: SSAValue, shape: Shape, origin: Origin) -> SSAValue:
        while isinstance(value.owner, sort.ReshapeOp):
            value = value.owner.input
        if shape_of(value) == shape:
            return value
        return self.add(sort.ReshapeOp.to(value, shape), origin).result

    def tensor(self, x: Tensor) -> SSAValue:
        """`x` in its own shape."""
        return self.reshaped(self.exactly(x, self.layouts.best_split(x)), x.shape, x.origin)

    def resolve(self, x: Tensor) -> Tensor:
        """What stands for `x`: a view, a map, a reduction, a constant or something built."""
        while True:
            if x not in self.stand_ins:
                if isinstance(x, View | Map | Reduce | Built | Table | Iota):
                    return x
                try:
                    with made_at(x.origin):
                        self.stand_ins[x] = self._built(x)
                except (Refusal, VerifyException) as cause:
                    raise x.origin.error(cause) from None
            x = self.stand_ins[x]

    def _built(self, x: Tensor) -> Tensor:
        if (values := values_of(x)) is not None:
            return Table(np.broadcast_to(values, x.shape), x.dtype)
        match x:
            case Concat():
                joined, start = gather(x.operands[0], iota(x.shape, -1), -1), x.operands[0].width
                for part in x.operands[1:]:
                    joined = assign(joined, -1, range(start, start := start + part.width), part)
                return joined
            case Gather():
                source, at = self.layouts.through_views(x.source, as_rows(x.source))
                shared = Strides((without_repeats(at).axes[0], at.axes[1]), at.offset)
                indices = self.exactly(x.indices, as_rows(x))
                op = rows.GatherOp.of(self.matrix(source, shared), indices)
            case Scan():
                op = rows.ScanOp.of(self.matrix(x.operands[0], as_rows(x)))
            case Indices():
                self.stand_ins[x.ranking] = self._select(x.ranking)
                return self.stand_ins[x]
            case _:
                assert isinstance(x, Ranking | ArgExtreme)
                return self._select(x)
        return reshape(Built(self.add(op, x.origin).result, x.dtype), x.shape)

    def _select(self, x: Ranking | ArgExtreme) -> Tensor:
        keys, axis = self._keys(x.keys)
        settings: dict[str, Setting] = {"dim": -1 if axis == len(shape_of(keys)) - 1 else axis}
        low, high = x.keys.bounds
        if element_of(keys) == i32 and low >= 0:
            settings["key_bits"] = high.bit_length()
        if isinstance(x, ArgExtreme):
            kind = sort.ArgMaxOp if x.largest else sort.ArgMinOp
            index = self.add(kind.of(keys, nnan=x.nnan, **settings), x.origin).index
            return reshape(Built(index, I32), x.shape)
        order = x.order
        settings |= {"stable": order.ties == "low", "nnan": order.nnan}
        settings["total_order"] = order.total
        op = (
            sort.SortOp.of(keys, descending=order.largest, **settings)
            if x.width == x.keys.width
            else sort.TopKOp.of(
                keys, k=x.width, largest=order.largest, sorted=order.sorted, **settings
            )
        )
        if x.needs_ties:
            op.attributes[NEEDS_TIES] = UnitAttr()
        self.add(op, x.origin)
        values, self.stand_ins[x.indices] = (
            reshape(move_axis(Built(value, dtype), axis, -1), x.shape)
            for value, dtype in zip(op.results, (x.dtype, I32), strict=True)
        )
        return values

    def _keys(self, keys: Tensor) -> tuple[SSAValue, int]:
        """The keys, and the axis to select along. Moving that axis is left to the targets."""
        base, at = self.layouts.through_views(keys, as_rows(keys))
        width, columns = keys.width, at.axes[1]
        inner = columns[0].stride if len(columns) == 1 else 1
        outer = keys.size // width // max(inner, 1)
        in_place = Strides.of(
            [[Digit(outer, width * inner), Digit(inner, 1)], [Digit(width, inner)]]
        )
        if at != in_place or base.size != keys.size or (inner == 1 and not isinstance(base, Built)):
            return self.matrix(keys, as_rows(keys)), 1
        for axis, size in enumerate(base.shape):
            if (math.prod(base.shape[:axis]), size) == (outer, width):
                return self.tensor(base), axis
        shape = keys.shape if inner == 1 else (outer, width, inner)
        return self.reshaped(self.tensor(base), shape, keys.origin), len(shape) - 1 - (inner > 1)

    def matrix(self, x: Tensor, at: Strides) -> SSAValue:
        """`x` in the layout `at`, with rank 2."""
        return self.reshaped(self.exactly(x, at), at.shape, x.origin)

    def exactly(self, x: Tensor, at: Strides) -> SSAValue:
        """`x` in the layout `at`. A single column may have rank 1."""
        x, at = self.layouts.through_views(x, at)
        if (x, at) not in self.matrices:
            try:
                self.matrices[x, at] = self._laid_out(x, at)
            except (Refusal, VerifyException) as cause:
                raise x.origin.error(cause) from None
        return self.matrices[x, at]

    def _laid_out(self, x: Tensor, at: Strides) -> SSAValue:
        if x.is_constant or without_repeats(at) != at:
            return self._map(x, at)
        if isinstance(x, Built):
            return self._moved(x.value, x, at)
        if isinstance(x, View):
            # Strides cannot express this view of a view, so the inner one is built first.
            cut = max(x.rank - 1, 0)
            inner = Strides.of(
                [sum(x.strides.axes[:cut], ()), sum(x.strides.axes[cut:], ())], x.strides.offset
            )
            return self._moved(self.exactly(x.base, inner), x, at)
        assert isinstance(x, Map | Reduce)
        if (layout := self.layouts.choose(x, at)[0]) != at:
            if (x, layout) not in self.matrices:
                self.matrices[x, layout] = self._computed(x, layout)
            return self._moved(self.matrices[x, layout], x, at)
        return self._computed(x, at)

    def _computed(self, x: Map | Reduce, at: Strides) -> SSAValue:
        if isinstance(x, Map):
            return self._map(x, at, is_root=True)
        segments = at.shape[1] if at.shape[1] > 1 else None
        op = rows.ReduceOp.of(
            self.matrix(x.operands[0], reduced(x, at)),
            kind=x.kind,
            segments=segments,
            nnan=x.nnan and x.kind != "sum",
        )
        return self.add(op, x.origin).result

    def _moved(self, value: SSAValue, x: Tensor, at: Strides) -> SSAValue:
        for move in moves(shape_of(value), at)[:-1]:
            match move:
                case Reshape():
                    value = self.reshaped(value, move.shape, x.origin)
                case Transpose():
                    value = self.add(sort.TransposeOp.of(value), x.origin).result
                case Pick() if move.is_slice:
                    value = self._sliced(value, move, x.origin)
                case Pick() if move.is_repeat:
                    run = self._sliced(value, Pick(move.columns[:-1], move.start), x.origin)
                    scalars, shape = MapBuilder(), (shape_of(value)[0], extent(move.columns))
                    repeat = scalars.finish(scalars.load(run, x.dtype), x.dtype, shape)
                    value = self.add(repeat, x.origin).result
                case Pick():
                    with made_at(x.origin):
                        columns = _positions(shape_of(value)[0], move.columns, move.start)
                    indices = self.exactly(columns, as_rows(columns))
                    value = self.add(rows.GatherOp.of(value, indices), x.origin).result
        is_column = at.shape[1] == 1 and shape_of(value) != at.shape
        return self.reshaped(value, at.shape[: 2 - is_column], x.origin)

    def _sliced(self, value: SSAValue, run: Pick, origin: Origin) -> SSAValue:
        size = extent(run.columns) if run.columns else None
        if (size or 1) == shape_of(value)[1]:
            return value
        return self.add(rows.SliceOp.of(value, start=run.start, size=size), origin).result

    def _map(self, x: Tensor, at: Strides, is_root: bool = False) -> SSAValue:
        """One `rows.map` for `x` and for every map before it that is not built anyway."""
        # The first walk builds the operands. The second reuses the maps that those have stored.
        for is_last in (False, True):
            region = _Region(self, at.shape)
            result = region.apply(x, at) if is_root and isinstance(x, Map) else region.value(x, at)
            op = region.scalars.finish(result, x.dtype, at.shape[: 1 + (at.shape[1] > 1)])
            if len(op.operands) == 1 and not op.steps and op.operands[0].type == op.result.type:
                only = op.operands[0]
                op.erase(safe_erase=False)
                return only
            if is_last:
                return self.add(op, x.origin).result
            op.erase(safe_erase=False)
        raise AssertionError

    def table(self, values: Array, dtype: DType, origin: Origin) -> SSAValue:
        if values.size > MAX_TABLE:
            raise Refusal(f"needs a constant of {values.size} elements; the limit is {MAX_TABLE}")
        stored = table_type(dtype)
        shape = values.shape[: 1 + (values.shape[1] > 1)]
        op = rows.ConstantOp.holding(
            stored.holding(values).ravel().tolist(), element_type(stored), shape
        )
        return self.add(op, origin).result


class _Region:
    """Walks the maps that one `rows.map` takes in."""

    def __init__(self, builder: Builder, shape: Shape) -> None:
        self.builder, self.shape, self.scalars = builder, shape, MapBuilder()
        self.values: dict[tuple[Tensor, Strides], SSAValue] = {}

    def value(self, x: Tensor, at: Strides) -> SSAValue:
        key = self.builder.layouts.through_views(x, at)
        if key not in self.values:
            self.values[key] = self._constant(*key) or self._variable(*key)
        return self.values[key]

    def apply(self, x: Map, at: Strides) -> SSAValue:
        return self.scalars.apply(x, [self.value(operand, at) for operand in x.operands])

    def _variable(self, x: Tensor, at: Strides) -> SSAValue:
        builder, small = self.builder, without_repeats(at)
        # What is the same all along a row is computed once a row, in a map of its own.
        is_new = small.shape[1] == at.shape[1] and (x, at) not in builder.matrices
        if isinstance(x, Map) and is_new and builder.layouts.choose(x, small)[0] == small:
            return self.apply(x, at)
        return self.scalars.load(builder.exactly(x, small), x.dtype)

    def _constant(self, x: Tensor, at: Strides) -> SSAValue | None:
        if not x.is_constant:
            return None
        builder, values = self.builder, values_of(x, without_repeats(at))
        if values is not None and values.tobytes() == values[0, 0].tobytes() * values.size:
            return self.scalars.literal(values[0, 0], x.dtype)
        if isinstance(x, Iota) and is_broadcast(at.axes[0]):
            if at == Strides((at.axes[0], (Digit(self.shape[1], 1),))):
                op = rows.IotaOp.create(result_types=[TensorType(i32, self.shape)])
                return self.scalars.load(
                    builder.add(op, Origin("column", x.origin.location)).result, I32
                )
            if self.shape[1] > _SHORT_TABLE:
                columns = _positions(self.shape[0], at.axes[1], at.offset)
                return self.value(columns, as_rows(columns))
        is_short = values is not None and values.size <= _SHORT_TABLE
        if isinstance(x, Map) and not is_short and _is_computable(x):
            return self.apply(x, at)
        if values is None:
            raise Refusal(f"needs a constant of {x.type}; the limit is {MAX_TABLE} elements")
        return self.scalars.load(builder.table(values, x.dtype, x.origin), x.dtype)


def _is_computable(x: Map) -> bool:
    """Whether a device could compute this constant, which the compiler can in any case."""
    if x.op in ("div", "rem") and not x.dtype.is_float:
        dividend, (low, high) = x.operands[0].bounds, x.operands[1].bounds
        if not (0 < low == high and within(dividend, (-EXACT, EXACT))):
            return False
    if x.op != "cast" and x.dtype.bits < 32 and not x.dtype.is_float and x.dtype != BOOL:
        return False  # It may wrap at its own width.
    keeps_values = x.op != "cast" or x.dtype.is_float or a.is_exact_cast(x)
    return keeps_values and all(map(a.fits_device, (x, *x.operands)))


def _positions(height: int, columns: Axis, start: int) -> Tensor:
    """`height` rows of the positions that `columns` stands for, computed from an iota."""
    column = iota((height, extent(columns)), 1)
    total = full(column.shape, start, I32)
    for n, (size, stride) in enumerate(merged(columns)):
        digit = a.div(column, extent(columns[n + 1 :]))
        digit = a.rem(digit, size) if n else digit
        total = (
            a.add(total, a.mul(digit, stride))
            if stride >= 0
            else a.sub(total, a.mul(digit, -stride))
        )
    return total


def _short_name(op: str) -> str | None:
    """For example `softmax` for `aten._softmax`."""
    found = re.findall(r"[a-z]+(?:_[a-z]+)*", op.rpartition(".")[2].lower())
    return found[0] if found else None

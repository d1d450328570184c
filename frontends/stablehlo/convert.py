"""Follows a StableHLO function through its calls, and builds the `sort` ops that it amounts to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from xdsl.dialects import func
from xdsl.dialects.builtin import DictionaryAttr, ModuleOp, i32
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ...dialects import host, sort
from ...dialects.diagnostics import SortirError, location_of
from ...dialects.tensor_ops import from_attribute, tensor_type
from .comparators import reduces_to_largest, sorts_descending
from .ops import Refusal, attribute, integers, name_of, scalar, setting
from .views import Iota, Ranking, View

_MAX_OPS = 10_000
Views = Sequence[View]


def convert(module: ModuleOp) -> ModuleOp:
    return ModuleOp([_Importer(module).run()])


def _shape(value: SSAValue) -> tuple[int, ...]:
    return tensor_type(value).get_shape()


def _whole(base: SSAValue | Ranking | Iota | float | None, like: SSAValue) -> View:
    return View(base, tuple(range(len(_shape(like)))))


class _Importer:
    def __init__(self, module: ModuleOp) -> None:
        self.functions = {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}
        self.entry = host.entry_function(module)
        self.block = Block(arg_types=self.entry.function_type.inputs)
        for argument in self.block.args:
            argument.name_hint = f"x{argument.index or ''}"
        self.built: dict[Ranking, Operation] = {}
        self.op: Operation = self.entry
        self.callers: list[func.FuncOp] = []
        self.count = 0

    def run(self) -> func.FuncOp:
        try:
            results = self.follow(self.entry, [_whole(x, x) for x in self.block.args])
            self.block.add_op(end := func.ReturnOp(*map(self.build, results)))
            function = func.FuncOp(
                "main", (self.block.arg_types, end.operand_types), Region(self.block)
            )
            if function.function_type != self.entry.function_type:
                raise Refusal(f"must give {', '.join(map(str, function.function_type.outputs))}")
        except (Refusal, VerifyException) as cause:
            raise SortirError(f"'{name_of(self.op)}' {cause}", location_of(self.op)) from None
        except (LookupError, ValueError, TypeError):
            # Nothing has verified these ops, whose dialect xDSL does not know.
            raise SortirError(f"'{name_of(self.op)}' is malformed", location_of(self.op)) from None
        function.location = self.entry.location
        return function

    def follow(self, function: func.FuncOp, arguments: Views) -> Views:
        if function in self.callers or len(self.callers) > 64:
            raise Refusal("is recursive, or nests more than 64 calls deep")
        self.callers.append(function)
        views: dict[SSAValue, View] = dict(zip(function.args, arguments, strict=True))
        for op in function.body.block.ops:
            self.op, self.count = op, self.count + 1
            if self.count > _MAX_OPS:
                raise Refusal(f"is past the limit of {_MAX_OPS} imported ops")
            operands = [views[operand] for operand in op.operands]
            if isinstance(op, func.ReturnOp):
                self.callers.pop()
                return operands
            if (handler := _HANDLERS.get(name_of(op))) is None:
                raise Refusal("is not supported: sortir imports top-k, sorts, argmax and argmin")
            views |= zip(op.results, handler(self, op, *operands), strict=True)
        raise Refusal("must be followed by a return")

    def add(self, op: sort.TensorOp) -> sort.TensorOp:
        op.location = self.op.location
        for result, (hint, _) in zip(op.results, op.get_irdl_definition().results, strict=True):
            result.name_hint = hint
        self.block.add_op(op)
        return op

    def build(self, view: View) -> SSAValue:
        view = self.resolved(view)
        view.require_plain()
        assert isinstance(view.base, SSAValue)
        return view.base

    def resolved(self, view: View) -> View:
        """The same view, of a base that is built."""
        ranking = view.base
        if isinstance(ranking, SSAValue):
            return view
        if not isinstance(ranking, Ranking):
            raise Refusal("needs a constant, an iota or a reduced value, which no sort op gives")
        if ranking.axis in view.flipped:
            return self.resolved((view if ranking.is_whole else self.ranked_anew(view)).turned())
        if ranking.indices and ranking.ties == "high":
            raise Refusal("needs a reversed stable 'stablehlo.sort'; sort with descending=True")
        key = replace(ranking, indices=False)
        if key not in self.built:
            x, settings = key.source, {"dim": key.axis, "stable": key.ties == "low"}
            self.built[key] = self.add(
                sort.SortOp.of(x, descending=key.largest, **settings)
                if key.is_whole
                else sort.TopKOp.of(x, k=key.k, largest=key.largest, **settings)
            )
        return replace(view, base=self.built[key].results[ranking.indices])

    def ranked_anew(self, view: View) -> View:
        """A top-k as the whole ranking of its own values, which can be turned."""
        ranking = view.base
        assert isinstance(ranking, Ranking)
        if ranking.indices:
            raise Refusal("needs a 'stablehlo.slice' of indices that is not a leading one")
        values = self.build(_whole(ranking, ranking.source))
        return replace(view, base=replace(ranking, source=values))

    def rank(self, key: View, axis: int, largest: bool, stable: bool) -> tuple[View, View]:
        """The values and the base's indices of `key`, sorted along `axis`."""
        key = self.resolved(key)
        source, along = key.base, key.axes[axis]
        assert isinstance(source, SSAValue)
        sort.SortOp.of(source, dim=along).erase()  # Any refusal belongs at this op.
        ties = "any" if not stable else "high" if along in key.flipped else "low"
        ranking = Ranking(source, along, largest != key.negated, ties, _shape(source)[along])
        values = replace(key, base=ranking, flipped=key.flipped - {along})
        return values, replace(values, base=replace(ranking, indices=True), negated=False)

    def cut(self, view: View, start: int, stop: int) -> View:
        """A slice along the axis of a ranking."""
        ranking = view.base
        assert isinstance(ranking, Ranking)
        if ranking.axis in view.flipped:
            start, stop = ranking.k - stop, ranking.k - start
        view = replace(view, base=(ranking := replace(ranking, k=stop)))
        if start == 0:
            return view
        turned = (view if ranking.is_whole else self.ranked_anew(view)).turned()
        assert isinstance(turned.base, Ranking)
        return replace(turned, base=replace(turned.base, k=stop - start))

    def call(self, op: Operation, *arguments: View) -> Views:
        assert isinstance(op, func.CallOp)
        return self.follow(self.functions[op.callee.string_value()], arguments)

    def constant(self, op: Operation) -> Views:
        return [_whole(scalar(op), op.results[0])]

    def iota(self, op: Operation) -> Views:
        if (element := tensor_type(op.results[0]).element_type) != i32:
            raise Refusal(f"gives {element}, but indices are i32")
        return [_whole(Iota(int(setting(op, "iota_dimension"))), op.results[0])]

    def negate(self, op: Operation, x: View) -> Views:
        return [replace(x, negated=not x.negated)]

    def reverse(self, op: Operation, x: View) -> Views:
        return [replace(x, flipped=x.flipped ^ {x.axes[d] for d in integers(op, "dimensions")})]

    def transpose(self, op: Operation, x: View) -> Views:
        return [replace(x, axes=tuple(x.axes[d] for d in integers(op, "permutation")))]

    def reshape(self, op: Operation, x: View) -> Views:
        result = self.add(sort.ReshapeOp.to(self.build(x), _shape(op.results[0]))).results[0]
        return [_whole(result, result)]

    def broadcast(self, op: Operation, x: View) -> Views:
        order = integers(op, "broadcast_dimensions")
        grows = math.prod(_shape(op.results[0])) != math.prod(_shape(op.operands[0]))
        if grows or list(order) != sorted(order):
            raise Refusal("is supported only where it adds axes of size 1")
        return self.reshape(op, x)

    def slice(self, op: Operation, x: View) -> Views:
        bounds = (integers(op, name) for name in ("start_indices", "limit_indices", "strides"))
        for axis, size, start, stop, step in zip(
            x.axes, _shape(op.operands[0]), *bounds, strict=True
        ):
            if (start, stop, step) == (0, size, 1):
                continue
            if not (isinstance(x.base, Ranking) and x.base.axis == axis and step == 1):
                raise Refusal("is supported only after a sort, along its axis, with stride 1")
            if not 0 <= start < stop <= x.base.k:
                raise Refusal(f"must keep some of [0, {x.base.k}), not [{start}, {stop})")
            x = self.cut(x, start, stop)
        return [x]

    def sort_(self, op: Operation, key: View, *payloads: View) -> Views:
        largest, axis = sorts_descending(op), int(setting(op, "dimension", -1))
        if key.negated:
            raise Refusal("of a 'stablehlo.negate' puts NaN last; sort with descending=True")
        if not all(each.counts_along(axis, self.resolved(key)) for each in payloads):
            raise Refusal("can carry only an iota along its axis beside the keys")
        values, indices = self.rank(key, axis, largest, bool(setting(op, "is_stable", False)))
        return [values, *[indices] * len(payloads)]

    def top_k(self, op: Operation, x: View, k: int | None = None) -> Views:
        k, width = int(setting(op, "k")) if k is None else k, _shape(op.operands[0])[-1]
        if not 1 <= k <= width:
            raise Refusal(f"needs k in [1, {width}], not {k}")
        replace(x := self.resolved(x), axes=(), negated=False).require_plain()
        return [self.cut(view, 0, k) for view in self.rank(x, -1, largest=True, stable=True)]

    def composite(self, op: Operation, *operands: View) -> Views:
        name, settings = setting(op, "name"), attribute(op, "composite_attributes")
        if name != "chlo.top_k" or not isinstance(settings, DictionaryAttr):
            raise Refusal(f"is supported only for chlo.top_k, not {name}")
        return self.top_k(op, operands[0], int(from_attribute(settings.data["k"]) or 0))

    def reduce(self, op: Operation, *operands: View) -> Views:
        largest = reduces_to_largest(op)
        (x, index, worst, first), (axis,) = operands, integers(op, "dimensions")
        x = self.resolved(x)
        starts = worst == View(-math.inf if largest else math.inf, ()) and first == View(0, ())
        if not (starts and index.counts_along(axis, x)):
            raise Refusal("is supported only as argmax or argmin")
        extreme = sort.ArgMaxOp if largest != x.negated else sort.ArgMinOp
        found = self.add(extreme.of(self.build(replace(x, negated=False)), dim=axis)).results[0]
        return [_whole(None, found), _whole(found, found)]


_HANDLERS: dict[str, Callable[..., Views]] = {
    "func.call": _Importer.call,
    "chlo.top_k": _Importer.top_k,
    "stablehlo.broadcast_in_dim": _Importer.broadcast,
    "stablehlo.composite": _Importer.composite,
    "stablehlo.constant": _Importer.constant,
    "stablehlo.iota": _Importer.iota,
    "stablehlo.negate": _Importer.negate,
    "stablehlo.reduce": _Importer.reduce,
    "stablehlo.reshape": _Importer.reshape,
    "stablehlo.reverse": _Importer.reverse,
    "stablehlo.slice": _Importer.slice,
    "stablehlo.sort": _Importer.sort_,
    "stablehlo.transpose": _Importer.transpose,
}

"""Ops of `rows` as formulas, such as `odds = exp(logits - top)`, for comments in emitted source.

Each value that has a name gets a *statement*. A value with no name is written out where it is used,
and so belongs to the statement of its first user. Reductions, scans and indexing go along the rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import f32, i1
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ..dialects import rows, scalars, sort
from ..dialects.rows.scalars import constant_of

_MOST_OPS = 24
"""A formula is cut short after this many ops."""
_LOOSE, _SUM, _PRODUCT, _ATOM = range(4)
_OPERATORS = {
    "addf": ("+", _SUM),
    "subf": ("-", _SUM),
    "mulf": ("*", _PRODUCT),
    "divf": ("/", _PRODUCT),
    "andi": ("&", _LOOSE),
    "ori": ("|", _LOOSE),
    "xori": ("^", _LOOSE),
    "shli": ("<<", _LOOSE),
    "shrui": (">>", _LOOSE),
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_FUNCTIONS = {
    "arith.maximumf": "maximum",
    "arith.minimumf": "minimum",
    "arith.select": "where",
    "math.absf": "abs",
    "rows.scan": "cumsum",
}
_WIDENING = arith.ExtFOp, arith.SIToFPOp
"""These casts keep the number, so a formula leaves them out."""
_CASTS = *_WIDENING, arith.TruncFOp, arith.FPToSIOp


class Statement(NamedTuple):
    name: str
    formula: str

    def __str__(self) -> str:
        return f"{self.name} = {self.formula}"


def name_values(function: func.FuncOp) -> None:
    """Names what is used twice, and renames what would hide a value that is needed later."""
    order = {op: number for number, op in enumerate(function.walk())}
    needed_until: dict[str, int] = {}
    temporaries = (f"t{number}" for number in count(1))
    for value in (*function.args, *(x for op in order for x in op.results)):
        if _is_leaf(value) or constant_of(value) is not None:
            continue
        name, users = _name(value), _users(value)
        if not name and any(isinstance(op, rows.SelectionOp) for op in users):
            value.name_hint = name = "keys"
        if not name and len(set(users)) > 1 and not isinstance(value.owner, _WIDENING):
            value.name_hint = name = next(temporaries)
        if not name:
            continue
        born = order[value.owner] if isinstance(value.owner, Operation) else -1
        names = (f"{name}{number if number > 1 else ''}" for number in count(1))
        free = next(x for x in names if needed_until.get(x, born) <= born)
        if free != name and born >= 0:
            value.name_hint = free
        # An unnamed user is written out in a later statement, which then reads this name too.
        ends = [_named_user(op.results[0]).owner if op.results else op for op in users]
        needed_until[free] = max((order[x] for x in ends if isinstance(x, Operation)), default=0)


def statement_of(value: SSAValue) -> Statement:
    """The statement that computes `value`, or that it is a part of."""
    value = _named_user(value)
    formula = "0, 1, 2, ..." if isinstance(value.owner, rows.IotaOp) else _Formula(value).text
    return Statement(_name(value) or "value", formula)


def comment_on(op: Operation) -> str:
    """A line for each statement to which an op, or the region of a map, contributes."""
    steps = op.steps if isinstance(op, rows.MapOp) else []
    named = [x for step in steps for x in step.results if _name(x) and not _is_leaf(x)]
    return "\n".join(dict.fromkeys(str(statement_of(x)) for x in (*named, op.results[0])))


def listing(ops: Iterable[Operation]) -> list[str]:
    """All statements of some ops, in order."""
    lines: list[str] = []
    for op in ops:
        if isinstance(op, rows.RepeatOp):
            carried = ", ".join(_Formula.of(x) for x in op.arguments)
            body = [*listing(op.steps), f"{carried} = {', '.join(map(_Formula.of, op.yielded))}"]
            lines.append(f"{carried} = {', '.join(map(_Formula.of, op.inputs))}")
            lines += [f"{op.setting('count')} times:", *(f"    {line}" for line in body)]
        elif isinstance(op, rows.RegionOp):
            lines += listing(op.steps)
        elif isinstance(op, rows.SelectionOp):
            names = ", ".join(_Formula.of(x) for x in op.results)
            lines.append(f"{names} = {_Formula(op.results[0]).text}")
        else:
            lines += (str(statement_of(x)) for x in op.results if _name(x) and not _is_leaf(x))
    return lines


def _computed(value: SSAValue) -> SSAValue:
    """The same value, followed through regions and reshapes to where it is made."""
    owner = value.owner
    if isinstance(value, BlockArgument):
        region = value.block.parent_op()
        if isinstance(region, rows.MapOp | rows.FusedOp):
            return _computed(region.inputs[value.index])
    elif isinstance(value, OpResult) and isinstance(owner, rows.MapOp | rows.FusedOp):
        return _computed(owner.yielded[value.index])
    elif isinstance(owner, sort.ReshapeOp):
        return _computed(owner.operands[0])
    return value


def _aliases(value: SSAValue) -> list[SSAValue]:
    """The value, and all that `_computed` would follow back to it."""
    found = [value]
    for each in found:
        for use in each.uses:
            user, region = use.operation, use.operation.parent_op()
            if isinstance(user, rows.MapOp | rows.FusedOp):
                found.append(user.arguments[use.index])
            elif isinstance(user, rows.YieldOp) and isinstance(region, rows.MapOp | rows.FusedOp):
                found.append(region.results[use.index])
            elif isinstance(user, sort.ReshapeOp):
                found.append(user.results[0])
    return found


def _name(value: SSAValue) -> str | None:
    aliases = [value] if value.name_hint else _aliases(value)
    if name := next((x.name_hint for x in aliases if x.name_hint), None):
        return name
    if isinstance(op := value.owner, rows.SelectionOp):
        return "indices" if value is op.results[-1] else "values"
    if isinstance(value, BlockArgument):
        return f"argument{value.index}"
    ends = (use for x in aliases for use in x.uses if isinstance(use.operation, func.ReturnOp))
    return next((f"result{use.index}" for use in ends), None)


def _users(value: SSAValue) -> list[Operation]:
    """The ops that read a value, less those that only hand it on."""
    users = (use.operation for x in _aliases(value) for use in x.uses)
    return [
        op
        for op in users
        if not isinstance(op, rows.MapOp | rows.FusedOp | sort.ReshapeOp | rows.YieldOp)
        or (isinstance(op, rows.YieldOp) and isinstance(op.parent_op(), rows.RepeatOp))
    ]


def _named_user(value: SSAValue) -> SSAValue:
    """The value itself if it has a name, or else the first named value that is made of it."""
    value = _computed(value)
    while not _name(value):
        users = (x for x in _users(value) if x.results and not isinstance(x, rows.RepeatOp))
        if not (user := next(users, None)):
            break
        value = user.results[0]
    return value


def _is_leaf(value: SSAValue) -> bool:
    """Whether a value needs no statement, because its name says all."""
    return _computed(value) is not value or isinstance(value.owner, rows.IotaOp | rows.ConstantOp)


class _Formula:
    """The op that makes a value, on its named operands."""

    def __init__(self, value: SSAValue) -> None:
        self._ops = count()
        self.text = self._op(value)[0]

    @staticmethod
    def of(value: SSAValue) -> str:
        return _name(value := _computed(value)) or _Formula(value).text

    def _operand(self, value: SSAValue, binding: int = _LOOSE) -> str:
        while not (name := _name(value := _computed(value))):
            if not isinstance(op := value.owner, _WIDENING):
                text, own = self._op(value)
                return text if own >= binding else f"({text})"
            value = op.input
        return name

    def _op(self, value: SSAValue) -> tuple[str, int]:
        """The text, and how tightly it binds."""
        op = value.owner
        if not isinstance(op, Operation) or isinstance(op, rows.RepeatOp):
            return _name(value) or "carried", _ATOM
        if (number := constant_of(value)) is not None:
            return _number(number, value), _ATOM
        if next(self._ops) > _MOST_OPS:
            return "...", _ATOM
        if isinstance(op, arith.XOrIOp) and value.type == i1 and constant_of(op.rhs):
            return f"~{self._operand(op.lhs, _ATOM)}", _ATOM
        if isinstance(op, arith.MulfOp) and constant_of(op.rhs) == -1:
            return f"-{self._operand(op.lhs, _ATOM)}", _PRODUCT
        if isinstance(op, arith.CmpfOp) and op.lhs is op.rhs and scalars.predicate(op) == "une":
            return f"isnan({self._operand(op.lhs)})", _ATOM
        if isinstance(op, arith.CmpfOp):
            left, right = (self._operand(x, _SUM) for x in op.operands)
            return f"{left} {_COMPARISONS[scalars.predicate(op)[-2:]]} {right}", _LOOSE
        if found := _OPERATORS.get(op.name.removeprefix("arith.")):
            operator, binding = found
            sides = (binding, binding + 1) if binding else (_ATOM, _ATOM)
            return f" {operator} ".join(map(self._operand, op.operands, sides)), binding
        return self._call(op), _ATOM

    def _call(self, op: Operation) -> str:
        function, settings = _FUNCTIONS.get(op.name, op.name.split(".")[1]), list[str]()
        match op:
            case rows.IotaOp():
                return "column"
            case rows.GatherOp():
                return f"{self._operand(op.input, _ATOM)}[{self._operand(op.indices)}]"
            case rows.SliceOp():
                start, size = int(op.setting("start")), rows.extent_of(op.result)[1]
                end = f":{start + size}" if size > 1 else ""
                return f"{self._operand(op.input, _ATOM)}[{start}{end}]"
            case rows.ReduceOp():
                function, segments = str(op.setting("kind")), rows.extent_of(op.result)[1]
                settings = [f"segments={segments}"] * (segments > 1)
                if (rank := op.settings().get("rank", 1)) != 1:
                    settings.append(f"rank={rank}")
            case rows.SelectOp():
                function = "largest" if op.setting("largest") else "smallest"
                settings = [str(op.kept)]
            case _ if isinstance(op, _CASTS):
                function = str(op.results[0].type)
            case _:
                pass
        operands = op.operands[:1] if isinstance(op, rows.SelectionOp) else op.operands
        return f"{function}({', '.join([*map(self._operand, operands), *settings])})"


def _number(number: float, value: SSAValue) -> str:
    if value.type != f32:
        return str(number) if abs(number) < 1024 else f"{int(number) % 2**32:#x}"
    if 3.402823e38 < abs(number) < math.inf:
        return f"{'-' * (number < 0)}FLT_MAX"
    fraction, exponent = math.frexp(number)
    if fraction == 0.5 and abs(exponent) > 12:
        return f"2**{exponent - 1}"
    return f"{number:.0f}" if number.is_integer() and abs(number) < 1e9 else f"{number:.7g}"

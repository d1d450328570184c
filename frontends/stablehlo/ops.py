"""Typed access to StableHLO ops, which xDSL holds as unregistered."""

from __future__ import annotations

from xdsl.dialects.builtin import I64, DenseArrayBase, DenseIntOrFPElementsAttr, UnregisteredOp
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ...dialects.tensor_ops import Setting, from_attribute


class Refusal(Exception):
    """An op has no counterpart here. The message follows the op's name."""


def name_of(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def attribute(op: Operation, name: str) -> Attribute | None:
    return op.properties.get(name, op.attributes.get(name))


def setting(op: Operation, name: str, default: Setting | None = None) -> Setting:
    found = attribute(op, name)
    if (value := from_attribute(found) if found is not None else default) is None:
        raise Refusal(f"needs the attribute '{name}'")
    return value


def integers(op: Operation, name: str) -> tuple[int, ...]:
    if not isa(found := attribute(op, name), DenseArrayBase[I64]):
        raise Refusal(f"needs the attribute '{name}', an array of i64")
    return found.get_values()


def scalar(op: Operation) -> float | None:
    """The value of a constant of one element."""
    found = attribute(op, "value")
    values = found.get_values() if isa(found, DenseIntOrFPElementsAttr) and len(found) == 1 else ()
    return next((float(value) for value in values if not isinstance(value, tuple)), None)

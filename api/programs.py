"""A module of one op, from its name, input type and settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp, TensorType, f32, i32
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from ..dialects import sort
from ..dialects.diagnostics import SortirError
from ..dialects.elements import FORMATS
from ..dialects.tensor_ops import Setting, to_dictionary
from ..interp.memory import Array
from ..lowering.builder import Builder

OPS: dict[str, type[sort.PlannedOp | sort.DispatchOp]] = {
    "topk": sort.TopKOp,
    "sort": sort.SortOp,
    "argsort": sort.SortOp,
    "argmax": sort.ArgMaxOp,
    "argmin": sort.ArgMinOp,
    "route": sort.RouteOp,
    "sample": sort.SampleOp,
    "dispatch": sort.DispatchOp,
}
ELEMENTS: dict[str, Attribute] = {**{x.name: x.type for x in FORMATS.values()}, "i32": i32}


def greatest_k(row_k: Array, width: int) -> int:
    """The attribute `k` that serves a sample's `row_k`."""
    greatest = int(row_k.max(initial=0))
    return greatest if 1 <= greatest <= width else width


def single_op(
    name: str,
    shape: Sequence[int],
    element: str,
    plan: Mapping[str, Setting] | None = None,
    operands: Sequence[str] = (),
    /,
    **settings: Setting,
) -> ModuleOp:
    """The arguments are the input, a sample's draws, and the named `operands` in the op's order."""
    kind = OPS[name]
    if element not in ELEMENTS:
        keys = "f32, bf16 or f16" if name in ("route", "sample") else "f32, bf16, f16 or i32"
        raise SortirError(f"{name} takes {keys}, not {element}; convert the input first")
    if unknown := [each for each in operands if each not in kind.OPTIONAL]:
        raise SortirError(f"{name} has no operand '{unknown[0]}'")
    named = [each for each in kind.OPTIONAL if each in operands]
    parameters = [("x", TensorType(ELEMENTS[element], shape))]
    if name == "sample":
        parameters.append(("draws", TensorType(f32, shape[:-1])))
    required = len(parameters)
    parameters += [(each, sort.operand_type(each, tuple(shape))) for each in named]
    builder = Builder("main", parameters, public=True)
    given = dict(zip(named, builder.arguments[required:], strict=True))
    try:
        op = builder.add(kind.of(*builder.arguments[:required], **given, **settings))
    except VerifyException as error:
        raise SortirError(f"'{kind.name}' {error}") from None
    if plan:
        op.plan = to_dictionary(plan)
    for result, (hint, _) in zip(op.results, op.get_irdl_definition().results, strict=True):
        result.name_hint = hint
    return ModuleOp([builder.finish(*op.results[name == "argsort" :])])

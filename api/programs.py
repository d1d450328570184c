"""A module of one op, from its name, input type and settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import DictionaryAttr, ModuleOp, TensorType, f32
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from ..dialects import sort
from ..dialects.diagnostics import SortirError
from ..dialects.elements import FORMATS
from ..lowering.builder import Builder

OPS: dict[str, type[sort.PlannedOp]] = {
    "topk": sort.TopKOp,
    "sort": sort.SortOp,
    "argsort": sort.SortOp,
    "argmax": sort.ArgMaxOp,
    "argmin": sort.ArgMinOp,
    "route": sort.RouteOp,
    "sample": sort.SampleOp,
}
ELEMENTS: dict[str, Attribute] = {each.name: each.type for each in FORMATS.values()}


def single_op(
    name: str,
    shape: Sequence[int],
    element: str,
    plan: Mapping[str, sort.Setting] | None = None,
    /,
    **settings: sort.Setting,
) -> ModuleOp:
    if element not in ELEMENTS:
        integer = element.startswith(("i", "ui"))
        cause = "integer keys are not supported" if integer else "convert the input first"
        raise SortirError(f"{name} takes f32, bf16 or f16, not {element}; {cause}")
    parameters = [("x", TensorType(ELEMENTS[element], shape))]
    if name == "sample":
        parameters.append(("draws", TensorType(f32, shape[:-1])))
    builder = Builder("main", parameters, public=True)
    try:
        op = builder.add(OPS[name].of(*builder.arguments, **settings))
    except VerifyException as error:
        raise SortirError(f"'{OPS[name].name}' {error}") from None
    if plan:
        op.plan = DictionaryAttr({key: sort.to_attribute(x) for key, x in plan.items()})
    for result, (hint, _) in zip(op.results, op.get_irdl_definition().results, strict=True):
        result.name_hint = hint
    return ModuleOp([builder.finish(*op.results[name == "argsort" :])])

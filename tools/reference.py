"""Writes the reference pages from the docstrings: `python -m sortir.tools.reference FOLDER`."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, TensorType, f32, i32
from xdsl.ir import Dialect

from .. import api
from ..api import registry
from ..api.families import load
from ..api.files import write_folder
from ..api.kernel import compile_module
from ..api.programs import ELEMENTS, OPS, single_op
from ..dialects import sort
from ..dialects.diagnostics import SortirError
from ..lowering.builder import Builder
from ..lowering.planning import Backend

_NOTICE = "<!-- Generated from the source by `make docs`. -->"
_SHAPE = (1, 8)


def pages() -> dict[str, str]:
    sections = {f"{name}.md": _dialect(place) for name, place in registry.DIALECTS.items()}
    sections |= {"api.md": _api(), "passes.md": _passes(), "support.md": _support()}
    sections |= {"strategies.md": _strategies()}
    sections["README.md"] = iter(["# Reference", "\n".join(f"- [{x[:-3]}]({x})" for x in sections)])
    return {name: "\n\n".join([_NOTICE, *parts]) + "\n" for name, parts in sections.items()}


def _doc(thing: object) -> str:
    """The docstring of `thing` itself, and never one that it inherits."""
    assert thing.__doc__, f"{thing} has no docstring"
    return inspect.cleandoc(thing.__doc__)


def _dialect(place: str) -> Iterator[str]:
    dialect: Dialect = load(place)
    yield f"# The `{dialect.name}` dialect"
    yield load(f"{place.split(':')[0]}:__doc__").strip()
    for each in (*dialect.attributes, *sorted(dialect.operations, key=lambda op: op.name)):
        yield f"## `{each.name}`"
        if issubclass(each, sort.TensorOp) and each.SETTINGS:
            spelt = {name: str(x).lower() for name, x in each.SETTINGS.items() if x is not None}
            listed = (f"`{x} = {spelt[x]}`" if x in spelt else f"`{x}`" for x in each.SETTINGS)
            yield f"Attributes and defaults: {', '.join(listed)}."
        yield _doc(each)


def _api() -> Iterator[str]:
    yield "# `sortir.api`"
    yield f"`TARGETS` is `{registry.TARGETS}`."
    members = [(name, getattr(api, name)) for name in api.__all__ if name != "TARGETS"]
    members += (
        (f"Kernel.{x}", y) for x, y in vars(api.Kernel).items() if x[0] != "_" or x == "__call__"
    )
    for name, member in members:
        yield f"## `{name}`"
        if inspect.isfunction(member):
            given = inspect.signature(member).parameters.values()
            plain = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
            yield f"`{name}{inspect.Signature(plain)}`"
        yield _doc(member)


def _passes() -> Iterator[str]:
    yield "# Passes"
    yield "Run them with `sortir-opt -p 'first,second{option=value}'`, or with stock `xdsl-opt`."
    for name, place in registry.PASSES.items():
        yield f"## `{name}`"
        if options := [f"`{field.name}`" for field in dataclasses.fields(load(place))]:
            yield f"Options: {', '.join(options)}."
        yield _doc(load(place))


def _strategies() -> Iterator[str]:
    yield "# Strategies"
    yield 'Choose one with `--strategy NAME`, or on an op with `plan = {strategy = "NAME"}`.'
    for family in registry.FAMILIES:
        backend: Backend = load(registry.PASSES[family.pipeline]).backend
        for targets in (family.targets, *([x] for x in [family.abstract_target] if x)):
            yield f"## {' and '.join(targets)}"
            for strategy in backend.of(targets[0]).strategies:
                yield f"### `{strategy.name}`"
                yield f"For {', '.join(strategy.ops)}."
                yield _doc(strategy)


def _support() -> Iterator[str]:
    """Found by compiling: a type is listed where the compiler does not refuse it."""

    def compiles(module: ModuleOp, target: str) -> bool:
        try:
            return bool(compile_module(module, target))
        except SortirError:
            return False

    targets = [*registry.TARGETS, *filter(None, (x.abstract_target for x in registry.FAMILIES))]
    rows = [["op", *targets], ["---"] * (1 + len(targets))]
    for name, modules in _samples():
        types = ([x for x in modules if compiles(modules[x], target)] for target in targets)
        rows.append([name, *(", ".join(each) or "–" for each in types)])
    yield "# Element types, by op and target"
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _samples() -> Iterator[tuple[str, dict[str, ModuleOp]]]:
    for name, op in OPS.items():
        settings = {x: 8 for x in ("k", "experts") if x in op.SETTINGS}
        keys = op.KEYS if issubclass(op, sort.PlannedOp) else (i32,)
        yield name, {x: single_op(name, _SHAPE, x, **settings) for x in map(str, keys)}
    routed = [("w", TensorType(f32, _SHAPE)), ("e", TensorType(i32, _SHAPE))]
    builder = Builder("main", routed, public=True)
    weight = builder.add(sort.ExpertWeightOp.of(*builder.arguments, expert=0)).weight
    yield "expert_weight", {"f32": ModuleOp([builder.finish(weight)])}

    def values_alone(element: str) -> ModuleOp:
        builder = Builder("main", [("x", TensorType(ELEMENTS[element], _SHAPE))], public=True)
        values = builder.add(sort.SortOp.of(*builder.arguments, nnan=True)).values
        return ModuleOp([builder.finish(values)])

    yield "sort, values alone", {x: values_alone(x) for x in ELEMENTS}


if __name__ == "__main__":
    write_folder(Path(sys.argv[1]), pages())

"""Reads StableHLO text as unregistered ops: generic form by itself, any other through JAX."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp, UnknownLoc
from xdsl.dialects.func import Func
from xdsl.utils.lexer import Location

from ...dialects import source
from ...dialects.diagnostics import SortirError, location_attr
from ..frameworks import framework, users_line

_NEEDS_JAX = re.compile(r"(?:^|=)[ \t]*(?:(?:stablehlo|chlo)\.\w|call @|return\b)|\bloc\(", re.M)
_DENSE = re.compile(r"\bdense<([^<>]*)>\s*:\s*tensor<(?:[^<>]|<\w*>)*>")
_PLACE = re.compile(r'"([^"]*)":(\d+):(\d+)')
_MAX_BRACKETS = 4 * source.MAX_NESTING


def parse_stablehlo(text: str, name: str, first_line: int) -> ModuleOp:
    source.check_size(text, name)
    if not _NEEDS_JAX.search(text):
        return _parse_generic(text, name, first_line)
    generic, places = _through_jax(text, name, first_line)
    try:
        module = _parse_generic(generic, name, first_line)
    except SortirError as error:
        raise SortirError(error.message, name) from None  # Its line is not one of the user's.
    for op, place in zip(module.walk(), places, strict=True):
        op.location = location_attr(place) if place else UnknownLoc()
    module.location = location_attr(Location(name, first_line, 1))
    return module


def _parse_generic(text: str, name: str, first_line: int) -> ModuleOp:
    def as_string(dense: re.Match[str]) -> str:
        return (
            '"' + " ".join(dense[1].replace('"', "#").split()) + '"' + "\n" * dense[0].count("\n")
        )

    context = Context(allow_unregistered=True)
    context.load_dialect(Builtin)
    context.load_dialect(Func)
    # xDSL reads `dense<0xFF800000>` as a large number, so `ops.elements` reads such literals.
    return source.parse(context, _DENSE.sub(as_string, text), name, first_line)


def _through_jax(text: str, name: str, first_line: int) -> tuple[str, list[Location | None]]:
    """The text in generic form, and where each of its ops was written."""
    start = Location(name, first_line, 1)

    def place(location: object) -> Location | None:
        return users_line(
            Location(name, max(int(line), 1) + first_line - 1, max(int(column), 1))
            if file == "-"
            else Location(file, int(line), int(column))
            for file, line, column in _PLACE.findall(str(location))
        )

    def places(op: Any) -> Iterator[Location | None]:
        yield place(op.location)
        for region in op.regions:
            for block in region.blocks:
                for inner in block.operations:
                    yield from places(inner.operation)

    # MLIR's parser recurses without a limit.
    steps = (1 if each in "([{<" else -1 for each in re.findall(r"[][(){}<]|(?<!-)>", text))
    if max(accumulate(steps), default=0) > _MAX_BRACKETS:
        raise SortirError("brackets nest too deeply", start)
    ir = framework("jaxlib.mlir.ir", "StableHLO in custom form, or with locations,", start)
    with framework("jax.interpreters.mlir", "StableHLO").make_ir_context() as context:
        context.allow_unregistered_dialects = True  # tt-mlir adds attributes of its own.
        try:
            module = ir.Module.parse(text)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            raise SortirError(first.message, place(first.location) or start) from None
        return module.operation.get_asm(print_generic_op_form=True), [*places(module.operation)]

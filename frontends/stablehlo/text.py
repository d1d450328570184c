"""Reads StableHLO text as unregistered ops: generic form by itself, any other through JAX."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.dialects.func import Func
from xdsl.utils.lexer import Location

from ...dialects import source
from ...dialects.diagnostics import SortirError, location_attr

_NEEDS_JAX = re.compile(r"(?:^|=)[ \t]*(?:(?:stablehlo|chlo)\.\w|call @|return\b)|\bloc\(", re.M)
_HEX_FLOAT = re.compile(r"dense<0x([0-9A-Fa-f]{4}|[0-9A-Fa-f]{8})>(?= : tensor<b?f(?:16|32)>)")
_PLACE = re.compile(r'"([^"]*)":(\d+):(\d+)')
_MAX_BRACKETS = 4 * source.MAX_NESTING


def jax_module(name: str, purpose: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise SortirError(f"{purpose} needs JAX: install sortir with its extra, [jax]") from None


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
        op.location = location_attr(place)
    return module


def _parse_generic(text: str, name: str, first_line: int) -> ModuleOp:
    context = Context(allow_unregistered=True)
    context.load_dialect(Builtin)
    context.load_dialect(Func)
    # xDSL reads `dense<0xFF800000>` as a large number, but reads the same bytes right in a string.
    text = _HEX_FLOAT.sub(lambda found: f'dense<"0x{bytes.fromhex(found[1])[::-1].hex()}">', text)
    return source.parse(context, text, name, first_line)


def _through_jax(text: str, name: str, first_line: int) -> tuple[str, list[Location]]:
    """The text in generic form, and where each of its ops was written."""

    def place(location: object) -> Location:
        found = _PLACE.search(str(location))
        file, line, column = found.groups() if found else ("-", "1", "1")
        if file == "-":
            return Location(name, max(int(line), 1) + first_line - 1, max(int(column), 1))
        return Location(file, int(line), int(column))

    def places(op: Any) -> Iterator[Location]:
        yield place(op.location)
        for region in op.regions:
            for block in region.blocks:
                for inner in block.operations:
                    yield from places(inner.operation)

    # MLIR's parser recurses without a limit.
    steps = (1 if each in "([{<" else -1 for each in re.findall(r"[][(){}<]|(?<!-)>", text))
    if max(accumulate(steps), default=0) > _MAX_BRACKETS:
        raise SortirError("brackets nest too deeply", place(""))
    try:
        ir = jax_module("jaxlib.mlir.ir", "StableHLO in custom form, or with locations,")
    except SortirError as error:
        raise SortirError(error.message, place("")) from None
    with jax_module("jax.interpreters.mlir", "StableHLO").make_ir_context():
        try:
            module = ir.Module.parse(text)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            raise SortirError(first.message, place(first.location)) from None
        return module.operation.get_asm(print_generic_op_form=True), [*places(module.operation)]

"""Text, files and the frameworks' own programs, to a verified module."""

from __future__ import annotations

import re
from collections.abc import Callable
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr

from ..dialects import host, source
from ..dialects.diagnostics import SortirError
from .families import load
from .registry import PASSES, family_of, implied_target, new_context

if TYPE_CHECKING:
    from ..frontends.graph.model import Model

_READERS = {".pt2": "frontends.pytorch:read_file", ".onnx": "frontends.onnx:read_file"}
_STABLEHLO_OP = re.compile(r'^[^/\n]*=[ \t]*"?(?:stablehlo|chlo|mhlo)\.\w', re.MULTILINE)
_PTO_ASSEMBLY = re.compile(r"(?:\s++|//.*+)*+(?:\.(?:target|arg|const)|v(?:sort32|mrgsort4))\b")
"""How assembly starts, for text that has no file name."""


def parse_text(
    context: Context, text: str, name: str, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    text = _plain(text)
    if name.lower().endswith(".ptoasm") or _PTO_ASSEMBLY.match(text):
        return load("dialects.pto.assembly:parse_assembly")(text, name, first_line)
    if model := read_stablehlo(text, name, first_line):
        return converted(model)
    return source.parse(context, text, name, first_line, implicit_module)


def read_module(text: str, name: str, target: str | None = None) -> ModuleOp:
    """Lowered IR that names no target is held to the rules of `target`, if that is its family's."""
    module = parse_text(new_context(), text, name)
    if target and host.TARGET not in module.attributes:
        implied = implied_target(module)
        if implied and target in family_of(implied).targets:
            module.attributes[host.TARGET] = StringAttr(target)
    source.verify(module)
    return module


def is_model_file(path: str) -> bool:
    return Path(path).suffix.lower() in _READERS


def read_model_file(path: str, reader: str | None = None) -> Model:
    """A `.pt2` or `.onnx` file."""
    try:
        return load(reader or _READERS[Path(path).suffix.lower()])(Path(path))
    except OSError as error:
        raise SortirError(f"cannot read this file: {error.strerror}", path) from None


def read_stablehlo(text: str, name: str, first_line: int = 1) -> Model | None:
    """None if the text is no StableHLO."""
    if not _STABLEHLO_OP.search(text):
        return None
    return load("frontends.stablehlo:read_text")(_plain(text), name, first_line)


def converted(model: Model) -> ModuleOp:
    module = load("frontends.convert:convert")(model.graph)
    source.verify(module)
    return module


def relaxed(module: ModuleOp, nnan: bool, unstable: bool) -> ModuleOp:
    if nnan or unstable:
        load(PASSES["sort-relax"])(bool(nnan), bool(unstable)).apply(new_context(), module)
    return module


def from_jax(
    fn: Callable[..., Any], *example_args: Any, nnan: bool = False, unstable: bool = False
) -> str:
    """The IR text of `fn`, traced for arguments of the examples' shapes and types.

    `nnan` promises that no key is NaN, and lets −0 tie with +0. With `unstable`, any index may win
    a tie.
    """
    from .arrays import as_array  # It loads NumPy, which reading a file does not need.

    arguments = (as_array(x) if hasattr(x, "detach") else x for x in example_args)
    return _text(load("frontends.stablehlo:trace")(fn, *arguments), nnan, unstable)


def from_torch(fn: Any, *example_args: Any, nnan: bool = False, unstable: bool = False) -> str:
    """The IR text of a PyTorch function or module, exported for arguments like the examples.

    `fn` may also be an `ExportedProgram`, or the path of a `.pt2` file, which need no examples.
    `nnan` and `unstable` are as for `from_jax`.
    """
    if isinstance(fn, str | PathLike):
        model = read_model_file(str(cast(object, fn)), _READERS[".pt2"])
    else:
        model = load("frontends.pytorch:trace")(fn, *example_args)
    return _text(model, nnan, unstable)


def from_onnx(model: Any, *, nnan: bool = False, unstable: bool = False) -> str:
    """The IR text of an ONNX `ModelProto`, or of the model at a path.

    `nnan` and `unstable` are as for `from_jax`.
    """
    if isinstance(model, str | PathLike):
        read = read_model_file(str(cast(object, model)), _READERS[".onnx"])
    else:
        read = load("frontends.onnx:read_proto")(model)
    return _text(read, nnan, unstable)


def _text(model: Model, nnan: bool, unstable: bool) -> str:
    return source.print_module(relaxed(converted(model), nnan, unstable))


def _plain(text: str) -> str:
    return StringIO(text.removeprefix("\ufeff"), newline=None).read()

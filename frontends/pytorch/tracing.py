"""Exports a function or a module, with the user's own line on every op."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np

from ...dialects.diagnostics import SortirError
from ..frameworks import calling_line, framework, tracing
from ..graph.dtypes import Array
from ..graph.model import Model
from ..graph.nodes import Input
from .archive import read_archive
from .program import LINE


def trace(fn: Any, *example_args: Any) -> Model:
    torch, saved = framework("torch", "from_torch"), BytesIO()
    is_exported = isinstance(fn, torch.export.ExportedProgram)
    if not is_exported and not callable(fn):
        cause = f"a function, a module or an exported program, not {type(fn).__name__}"
        raise SortirError(f"from_torch takes {cause}", calling_line())
    with tracing("torch.export"), warnings.catch_warnings(action="ignore"):
        arguments = tuple(_as_tensor(torch, x) for x in example_args)
        program = _flattened(torch, fn) if is_exported else _exported(torch, fn, arguments)
        torch.export.save(program, saved)
    model = read_archive(saved, calling_line(), is_trusted=True)
    if not is_exported and len(model.inputs) == len(arguments):
        for x, name in zip(
            model.inputs, [*_parameter_names(fn), *[""] * len(arguments)], strict=False
        ):
            assert isinstance(x, Input)
            x.name = name
    return model


def _as_tensor(torch: Any, x: Any) -> Any:
    """Only an example's shape and type matter. Export would merge two that are one tensor."""
    if isinstance(x, torch.Tensor):
        return x.detach().clone()
    if not hasattr(x, "__array__"):
        return x
    array: Array = np.asarray(x)
    return torch.zeros(array.shape, dtype=getattr(torch, array.dtype.name))


def _flattened(torch: Any, program: Any) -> Any:
    """The program less the nesting of its results, which for a top-k's pair cannot be saved."""
    kept = "graph", "graph_signature", "state_dict", "range_constraints", "constants", "verifiers"
    parts = {name: getattr(program, name) for name in kept}
    return torch.export.ExportedProgram(program.graph_module, module_call_graph=[], **parts)


def _exported(torch: Any, fn: Any, arguments: tuple[Any, ...]) -> Any:
    annotations = framework("torch.fx.traceback", "from_torch")

    # `torch.export` records only the lines of methods that are called `forward`.
    class Located(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self,
            function: Callable[..., Any],
            types: Any,
            args: Sequence[Any] = (),
            kwargs: Mapping[str, Any] | None = None,
        ) -> Any:
            line = calling_line()
            with annotations.annotate({LINE: [line.file, line.line]} if line else {}):
                return function(*args, **kwargs or {})

    class Program(torch.nn.Module):
        def forward(self, *x: Any) -> tuple[Any, ...]:
            with Located():
                return tuple(torch.utils._pytree.tree_leaves(fn(*x)))

    program: Any = Program()
    program.model = fn if isinstance(fn, torch.nn.Module) else None
    with annotations.preserve_node_meta():
        return torch.export.export(program, arguments)


def _parameter_names(fn: Any) -> list[str]:
    with suppress(ValueError, TypeError):  # A built-in function may have no signature.
        parameters = inspect.signature(getattr(fn, "forward", fn)).parameters.values()
        return [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]
    return []

"""Handlers of ATen ops, by name. Their parameters have the names of the op's schema."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from ..graph.model import UNSUPPORTED, Type
from ..graph.nodes import Refusal

ResultT = TypeVar("ResultT")
HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])

_SHOWN_BY_RESULT = {"dtype", "device", "layout", "pin_memory", "memory_format", "non_blocking"}


class Registry(Generic[ResultT]):
    """A handler's `x` is the schema's `self`. It may ask for its `result` or `results` types."""

    def __init__(self) -> None:
        self.handlers: dict[str, Callable[..., ResultT]] = {}

    def op(self, names: str) -> Callable[[HandlerT], HandlerT]:
        def register(handler: HandlerT) -> HandlerT:
            for name in names.split():
                self.handlers[name] = handler
            return handler

        return register

    def call(self, name: str, arguments: Mapping[str, object], types: Sequence[Type]) -> ResultT:
        if (handler := self.handlers.get(name)) is None:
            raise Refusal(UNSUPPORTED)
        signature = inspect.signature(handler)
        given = {
            "x" if key in ("self", "input") else key: value
            for key, value in arguments.items()
            if key not in _SHOWN_BY_RESULT and value is not None
        }
        extras = {"result": types[0], "results": types}
        given |= {key: value for key, value in extras.items() if key in signature.parameters}
        try:
            signature.bind(**given)
        except TypeError as error:
            raise Refusal(f"is not supported in this form: {error}") from None
        return handler(**given)

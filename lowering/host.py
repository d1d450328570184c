"""Builds the host function of a lowered module."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import StringAttr, i32
from xdsl.ir import Attribute, Operation, SSAValue

from ..dialects import host
from ..dialects.parts import Part
from .builder import Builder


class HostBuilder(Builder):
    def __init__(self, name: str, parameters: Sequence[tuple[str, Attribute]], part: Part) -> None:
        super().__init__(name, parameters, public=True)
        self.part, self.target = part, part.target
        self.kernels: list[Operation] = []
        self._shared: dict[object, str] = {}

    def alloc(self, name: str, element: Attribute, shape: Sequence[int]) -> SSAValue:
        return self.add(host.AllocOp(element, shape), name).result

    def view(
        self, source: SSAValue, shape: Sequence[int], element: Attribute | None = None
    ) -> SSAValue:
        op = host.ViewOp(source, element or host.buffer_type(source).element_type, shape)
        if op.result.type == source.type:
            op.erase()
            return source
        return self.add(op, source.name_hint).result

    def ramp(
        self, shape: Sequence[int], steps: Sequence[int], start: int = 0, element: Attribute = i32
    ) -> SSAValue:
        return self.add(host.RampOp(shape, steps, start, element), "ramp").result

    def kernel(self, function: Operation) -> str:
        """Add a finished kernel or routine to the module, renamed if need be, and give its name."""
        taken = {_name(each) for each in (self.function, *self.kernels)}
        name = base = _name(function)
        count = 1
        while name in taken:
            count += 1
            name = f"{base}_{count}"
        function.properties["sym_name"] = StringAttr(name)
        self.kernels.append(function)
        return name

    def once(self, key: object, make: Callable[[], Operation]) -> str:
        """As `kernel`, but all calls with one key share the function that the first one made."""
        if key not in self._shared:
            self._shared[key] = self.kernel(make())
        return self._shared[key]


def _name(function: Operation) -> str:
    name = function.properties["sym_name"]
    assert isinstance(name, StringAttr)
    return name.data

"""Builds the host function of a lowered module."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue

from ..dialects import host
from ..dialects.parts import Part
from .builder import Builder


class HostBuilder(Builder):
    def __init__(self, name: str, parameters: Sequence[tuple[str, Attribute]], part: Part) -> None:
        super().__init__(name, parameters, public=True)
        self.part, self.target = part, part.target
        self.kernels: list[FuncOp] = []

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

    def kernel(self, function: FuncOp) -> str:
        """Add a finished kernel to the module, renamed if need be, and give its name."""
        taken = {each.sym_name.data for each in (self.function, *self.kernels)}
        name = base = function.sym_name.data
        count = 1
        while name in taken:
            count += 1
            name = f"{base}_{count}"
        function.sym_name = StringAttr(name)
        self.kernels.append(function)
        return name

"""A PTO module with no host function, such as an assembly file: its entry takes pointers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import host, scalars
from ..dialects.diagnostics import SortirError, location_of
from ..interp.memory import Array
from .arrays import as_array, spell
from .families import load
from .kernel import Kernel, generator

if TYPE_CHECKING:
    from ..interp.pto.entry import Frame, Pointee
    from ..interp.pto.machine import PTOMachine


def kernel_of(module: ModuleOp, target: str) -> Kernel:
    has_host = load("dialects.pto.kernel:has_host")(module)
    return (Kernel if has_host else PointerKernel)(module, target)


class PointerKernel(Kernel):
    """Runs on one core, with a buffer in UB behind each pointer.

    In the order of the arguments, it takes a flat array for each pointer that the function reads
    before writing, and a number for each integer. It gives an array for each pointer written.
    """

    @property
    def argument_names(self) -> list[str]:
        return [host.name_of(argument) for argument in host.entry_function(self._module).args]

    def result_names(self, *inputs: Any) -> list[str]:
        """The pointers that a call with `inputs` writes."""
        frame = self._frame([as_array(value) for value in inputs])
        return [host.name_of(each.argument) for each in frame.results]

    def draw(self, seed: int = 0, data: str = "normal") -> list[Array]:
        """Random inputs, sorted wherever a merge needs that."""
        if data != "normal":
            raise self._error(f"a function of pointers has only normal data, not {data!r}")
        rng = generator(seed)
        return [_draw(each, rng) for each in self._frame([]).inputs]

    def _load(
        self, inputs: Sequence[Any], seed: int, options: Collection[str]
    ) -> tuple[PTOMachine, Sequence[Array]]:
        given = [as_array(value) for value in inputs]
        machine = cast("PTOMachine", self._machine(generator(seed), options))
        machine.frame = frame = self._frame(given)
        arrays = [array for array in given if array.ndim]
        if len(given) != len(frame.inputs) + len(frame.numbers):
            wanted = {each.argument: spell(each.shape, each.dtype) for each in frame.inputs}
            wanted |= {argument: str(argument.type) for argument in frame.numbers}
            listed = [f"%{host.name_of(x)}: {wanted[x]}" for x in frame.entry.args if x in wanted]
            raise self._error(f"the inputs are ({', '.join(listed)}), but {len(given)} were given")
        for each, array in zip(frame.inputs, arrays, strict=False):
            if (array.size, array.dtype) != (*each.shape, each.dtype):
                types = spell(each.shape, each.dtype), spell(array.shape, array.dtype)
                raise self._error(f"%{host.name_of(each.argument)} is {types[0]}, not {types[1]}")
        return machine, arrays

    def _frame(self, inputs: Sequence[Array]) -> Frame:
        numbers = [x for x in inputs if not x.ndim]
        wanted = [x for x in host.entry_function(self._module).args if scalars.is_integer(x.type)]
        if len(numbers) > len(wanted):
            raise self._error(f"there are more numbers than integer arguments ({len(wanted)})")
        for argument, number in zip(wanted, numbers, strict=False):
            bits = scalars.bit_width(argument.type)
            if number.dtype.kind not in "iu" or not -(1 << bits - 1) <= int(number) < 1 << bits:
                raise self._error(
                    f"%{host.name_of(argument)} is {argument.type}, which {number} is not"
                )
        return cast("PTOMachine", self._machine()).frame_for([int(x) for x in numbers])

    def _error(self, message: str) -> SortirError:
        return SortirError(message, location_of(host.entry_function(self._module)))


def _draw(pointee: Pointee, rng: np.random.Generator) -> Array:
    is_integer, shape = pointee.dtype.kind in "iu", pointee.shape
    values = rng.integers(128, size=shape) if is_integer else rng.standard_normal(shape)
    for elements, descending in pointee.presorted:
        values[elements] = np.sort(values[elements])[:: -1 if descending else 1]
    return values.astype(pointee.dtype)

"""The part that a module is compiled for: a target, or fewer of its cores."""

from __future__ import annotations

import re
from dataclasses import dataclass

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i32
from xdsl.utils.hints import isa

from .diagnostics import SortirError, op_error
from .host import TARGET

GRID = "sortir.grid"
"""The module attribute that gives a Tensix grid smaller than the target's, such as `"8x7"`."""
CORES = "sortir.cores"
"""The module attribute that gives a number of cores smaller than the target's."""


@dataclass(frozen=True)
class Part:
    """A target as it is sold or shared. None stands for all that the target has."""

    target: str
    grid: tuple[int, int] | None = None
    cores: int | None = None

    def __str__(self) -> str:
        grid = f" with a grid of {self.grid[0]}x{self.grid[1]}" if self.grid else ""
        cores = f" with {self.cores} core{'s' * (self.cores > 1)}" if self.cores else ""
        return f"{self.target}{grid}{cores}"

    @staticmethod
    def of(module: ModuleOp, target: str) -> Part:
        """What the module records."""
        grid, cores = module.attributes.get(GRID), module.attributes.get(CORES)
        if not isinstance(grid, StringAttr | None) or not (
            cores is None or (isa(cores, IntegerAttr) and cores.value.data > 0)
        ):
            raise op_error(module, f'needs {GRID} like "8x7", and {CORES} from 1 up')
        count = None if cores is None else cores.value.data
        return Part(target, None if grid is None else parse_grid(grid.data), count)

    def record(self, module: ModuleOp) -> None:
        module.attributes[TARGET] = StringAttr(self.target)
        if self.grid:
            module.attributes[GRID] = StringAttr("x".join(map(str, self.grid)))
        if self.cores:
            module.attributes[CORES] = IntegerAttr(self.cores, i32)


def parse_grid(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{0,3})[x×,]([1-9]\d{0,3})", text.replace(" ", "").lower())
    if not found:
        raise SortirError(f"a grid must look like 8x7, not '{text}'")
    return int(found[1]), int(found[2])

"""The `sfpu` dialect: the instructions of Tensix's vector unit, one op for each `TTI_SFP…` macro.

The unit has eight registers of 32 lanes of 32 bits, and loads and stores vectors of DST. Registers
are named, not allocated: this is the last level above emitted source. Instructions stand in
routines, which a compute kernel calls.

Left out on purpose are `SFPLOADMACRO`, which ttsim refuses, the look-up tables, and Blackhole's
additions, so that one routine serves both chips.
"""

from xdsl.ir import Dialect

from .base import Instruction, InstructionOp, address
from .routines import CallOp, InitOp, Routine, RoutineOp

__all__ = [
    "SFPU",
    "CallOp",
    "InitOp",
    "Instruction",
    "InstructionOp",
    "Routine",
    "RoutineOp",
    "address",
]

SFPU = Dialect("sfpu", [RoutineOp, InitOp, CallOp, *InstructionOp.__subclasses__()])

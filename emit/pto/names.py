"""What the header and the source share: the names of types, and those that no value may take."""

from __future__ import annotations

from xdsl.ir import Attribute

from ...dialects.diagnostics import SortirError
from ..cpp import CppPrinter

VENDOR = "pto-isa 3186c381"

_ELEMENTS = {
    "f32": "float",
    "f16": "half",
    "bf16": "bfloat16_t",
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
}


def element_name(type: Attribute) -> str:
    if (name := _ELEMENTS.get(str(type))) is None:
        raise SortirError(f"pto-isa has no type for {type}")
    return name


class PTOPrinter(CppPrinter):
    RESERVED = frozenset(
        """Column Extent Pitch Vec Window Tile GlobalTensor TileType BLayout SLayout PadValue
        CmpMode RoundMode SaturationMode MaskPattern MrgSortExecutedNumList Shape Stride bfloat16_t
        cpu_sim event_t get_block_idx greater lesser pipe_barrier pto set_flag sortir stream
        view wait_flag workspace meeting merge_runs sync_all Floats OfBf16""".split()  # noqa: SIM905
    )

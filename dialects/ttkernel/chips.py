"""Facts about the Tensix chips, from the descriptors and headers of `ttnn` 0.81.1."""

from dataclasses import dataclass, replace

from xdsl.utils.str_enum import StrEnum

from ..parts import Part

TILE = 32
"""A tile is 32 × 32 elements, stored as four row-major faces: upper left, upper right, …"""
FACE = 16
TILE_ELEMENTS = TILE * TILE

L1_ALIGNMENT = 16
MAX_SEMAPHORES = 16
COUNTER_RANGE = 1 << 16
"""The counters of a circular buffer wrap at 16 bits."""
L1_RESERVED = 112 * 1024
"""Bytes below the first semaphore, for firmware and kernel code. A guess, on the safe side."""
L1_FIRST_BUFFER = L1_RESERVED + MAX_SEMAPHORES * L1_ALIGNMENT
ROUTINE_BYTES = (69 - 21) * 1024
"""The room for `sfpu` routines. A program has 69 KiB of code on a core, for all five processors.
What the rest of its kernels take is a guess."""


class DataFormat(StrEnum):
    """The members of the vendor's `DataFormat` that the machine model knows."""

    FLOAT16_B = "Float16_b"
    FLOAT32 = "Float32"
    UINT16 = "UInt16"
    UINT32 = "UInt32"
    INT32 = "Int32"

    @property
    def element_bytes(self) -> int:
        return 2 if self in (DataFormat.FLOAT16_B, DataFormat.UINT16) else 4

    @property
    def tile_bytes(self) -> int:
        return self.element_bytes * TILE_ELEMENTS

    @property
    def is_float(self) -> bool:
        return self in (DataFormat.FLOAT16_B, DataFormat.FLOAT32)


@dataclass(frozen=True)
class Chip:
    """One target. Core number `n` is the logical core `(n % grid_x, n // grid_x)`."""

    name: str
    grid_x: int
    grid_y: int
    clock_mhz: int
    l1_bytes: int
    circular_buffers: int
    dram_read_alignment: int
    max_cores: int | None = None
    """A user's cap on the cores of a launch."""

    @property
    def cores(self) -> int:
        whole = self.grid_x * self.grid_y
        return min(whole, self.max_cores or whole)

    @property
    def buffer_bytes(self) -> int:
        """How much L1 the circular buffers of one launch may take."""
        return self.l1_bytes - L1_FIRST_BUFFER


WORMHOLE = Chip("wormhole", 8, 8, 1000, 1464 * 1024, circular_buffers=32, dram_read_alignment=32)
BLACKHOLE = Chip(
    "blackhole", 11, 10, 1350, 1536 * 1024, circular_buffers=64, dram_read_alignment=64
)
CHIPS = {chip.name: chip for chip in (WORMHOLE, BLACKHOLE)}


def chip_for(part: Part, max_cores: int | None = None) -> Chip:
    """The target's chip, with only the part's grid, and the cores that a user's cap allows."""
    chip = CHIPS[part.target]
    x, y = part.grid or (chip.grid_x, chip.grid_y)
    return replace(chip, grid_x=x, grid_y=y, max_cores=max_cores)


def why_no_such(part: Part) -> str | None:
    """Why a Tensix target cannot be cut down to this part, if it cannot."""
    whole, chip = CHIPS[part.target], chip_for(part)
    if part.cores:
        return "its cores form a grid; give that instead, such as 8x7"
    if chip.grid_x > whole.grid_x or chip.grid_y > whole.grid_y:
        return f"its grid is at most {whole.grid_x}x{whole.grid_y}"
    return None


def dst_tiles(fp32_dest_acc_en: bool, dst_full_sync_en: bool) -> int:
    """How many tiles of DST one `tile_regs_acquire` exposes."""
    return (4 if fp32_dest_acc_en else 8) * (2 if dst_full_sync_en else 1)

"""`pto-manual`: the machine that the PTO manual's page on `pto.vmrgsort` describes.

It sorts plain elements, in either direction. The page (pto-isa,
`docs/isa/vector/ops/sfu-and-dsa-ops/vmrgsort.md`) leaves the config word to the profile, so its
layout here is sortir's own. What the page does not cover is as on A2/A3.
"""

from dataclasses import dataclass, replace

from xdsl.dialects.builtin import IntegerType, Signedness, bf16, f16, f32

from ..parts import Part
from .chips import CHIPS, REPEAT_BYTES, Chip
from .types import require

# The page's pipeline merges what it has just sorted, with no barrier between.
MANUAL = replace(CHIPS["a2a3"], name="pto-manual", orders_vector_ops=True)
PROFILES = {**CHIPS, MANUAL.name: MANUAL}
"""Every PTO target."""


def chip_for(part: Part, max_cores: int | None = None) -> Chip:
    """The target's chip, with only the cores that the part has and that a user's cap allows."""
    chip = PROFILES[part.target]
    return replace(chip, cores=min(chip.cores, part.cores or chip.cores, max_cores or chip.cores))


ALIGNMENT = 8
"""In bytes, for every pointer."""
ELEMENTS = (
    f32,
    f16,
    bf16,
    *(
        IntegerType(bits, signedness)
        for signedness in (Signedness.SIGNLESS, Signedness.UNSIGNED)
        for bits in (8, 16, 32, 64)
    ),
)

# The page's table of cycles.
_STARTUP, _COMPLETION, _PER_REPEAT, _INTERVAL = 14, 26, 2, 18


def manual_cycles(size: int) -> int:
    """One `vsort32` or `vmrgsort4` that writes `size` bytes.

    The manual's formula counts repeats of 256 bytes. That it holds for `vsort32` is a guess.
    """
    repeats = -(-size // REPEAT_BYTES)
    return _STARTUP + _COMPLETION + _PER_REPEAT * repeats + _INTERVAL * (repeats - 1)


@dataclass(frozen=True)
class Order:
    """What the config word says. In every order, −0 equals +0.

    | Bit | 0 | 1 |
    |---|---|---|
    | 0 | ascending | descending |
    | 1 | a NaN is an error | NaN of either sign is greatest |
    """

    descending: bool = False
    ranks_nan: bool = False

    @property
    def config(self) -> int:
        return self.descending | self.ranks_nan << 1

    @property
    def direction(self) -> str:
        return "descending" if self.descending else "ascending"

    def __str__(self) -> str:
        return self.direction + ", NaN greatest" * self.ranks_nan

    @staticmethod
    def decode(config: int) -> "Order":
        require(
            config >> 2 == 0,
            f"config {config:#x} sets bits above bit 1, which pto-manual reserves; "
            "the hardware's words need the target a2a3 or a5",
        )
        return Order(bool(config & 1), bool(config & 2))

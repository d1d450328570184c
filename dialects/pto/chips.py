"""The Ascend profiles, and the limits of the vector core that both share.

Figures come from pto-isa (`include/pto/common/`, `include/pto/npu/`) unless marked as a guess.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

BLOCK_BYTES = 32
"""The unit in which the unified buffer (UB) is addressed."""
REPEAT_BYTES = 256
"""What one repeat of a vector instruction processes."""
RECORD_BYTES = 8
"""A score, in the low four bytes, and its index."""
SORT_BLOCK = 32
"""The scores that one repeat of the block sort orders."""
MERGE_WAYS = 4
MAX_REPEAT = 255
MAX_LIST = 4095
"""The records in one input of a merge."""
MAX_TILE_ROWS = 4095
EVENTS = 6
"""The event ids of a pair of pipes. There are eight, of which Ascend C reserves two."""


@dataclass(frozen=True)
class Chip:
    name: str
    cores: int
    """Vector cores."""
    ub_bytes: int
    orders_vector_ops: bool
    """Whether the vector pipe keeps its own ops in order, with no `PIPE_V` barrier."""
    stages_scalars: bool = False
    """Whether `TSELS` passes its scalar through UB, where the scalar pipe writes it."""
    compares_bf16: bool = False
    """Whether its maxima, minima and comparisons take bf16."""
    reduces_at_once: bool = False
    """Whether a row is reduced in one pass through registers, which takes i32 too."""

    @property
    def usable_bytes(self) -> int:
        """What a plan may fill: pto-isa keeps the top 8 KiB for temporaries of its own."""
        return self.ub_bytes - 8 * 1024


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("a2a3", cores=48, ub_bytes=192 * 1024, orders_vector_ops=False, stages_scalars=True),
        # The smallest A5 has 28 AI cores; two vector cores in each is a guess.
        Chip(
            "a5",
            cores=56,
            ub_bytes=256 * 1024,
            orders_vector_ops=True,
            compares_bf16=True,
            reduces_at_once=True,
        ),
    )
}


def chip_of(op: Operation) -> Chip | None:
    """The hardware that the module around `op` names, if it names any."""
    outer = op
    while (parent := outer.parent_op()) is not None:
        outer = parent
    target = outer.attributes.get("sortir.target")
    return CHIPS.get(target.data) if isinstance(target, StringAttr) else None

"""What Tensix calls cost: the one table that the machine model and the planner both read.

Instructions are Tensix instructions, as ttsim counts them; RISC-V instructions and stalls are not.
Every constant names its source or is marked as a guess. None was timed on silicon.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from .base import Thread
from .chips import Chip


class Cost(NamedTuple):
    instructions: int
    cycles: int


@dataclass(frozen=True)
class Fabric:
    """The speed of a chip's NoC and DRAM, in cycles of its Tensix clock."""

    link_bytes_per_cycle: int
    dram_bytes_per_cycle: float
    dram_latency: int
    core_latency: int


# Links: tt-isa-documentation, NoC/README.md. DRAM: 288 and 512 GB/s, of which 92% is attainable
# (DRAMTile/README.md). The latencies are guesses: a round trip of about 20 hops of 9 cycles, and
# 200 cycles more in DRAM.
_FABRICS = {
    "wormhole": Fabric(32, 288 * 0.92 / 1.0, dram_latency=400, core_latency=200),
    "blackhole": Fabric(64, 512 * 0.92 / 1.35, dram_latency=400, core_latency=200),
}


def fabric(chip: Chip) -> Fabric:
    return _FABRICS[chip.name]


# Cycles of a data-movement processor. All are guesses.
LAUNCH_CYCLES = 2000
NOC_ISSUE_CYCLES = 40
CREDIT_CYCLES = 15
SCALAR_ACCESS_CYCLES = 8
"""One load or store of L1."""
SCALAR_OP_CYCLES = 1
"""One `arith` op or loop iteration, on any of the five processors."""

L1_BYTES_PER_CYCLE = 64
"""Of an unpacker or the packer: tt-isa-documentation, UNPACR_Regular.md and L1.md."""

SFPU_CYCLES_PER_ISSUE = 1.25
"""A guess at the RISC-V core's share. tt-metal issue 53454 implies 1.5 for a whole insertion step,
unpacking and packing included."""

# Instructions on the unpack, math and pack threads, counted on ttsim 1.10.0. A "direct" tile goes
# straight to DST; ttsim runs that on Blackhole only, whose counts stand in for Wormhole's.
_WORMHOLE_CALLS = {
    "compute_kernel_hw_startup": (14, 15, 44),
    "cb_reserve_back": (0, 0, 0),
    "cb_push_back": (0, 0, 3),
    "cb_wait_front": (0, 0, 0),
    "cb_pop_front": (3, 0, 0),
    "tile_regs_acquire": (0, 1, 0),
    "tile_regs_commit": (0, 4, 0),
    "tile_regs_wait": (0, 0, 1),
    "tile_regs_release": (0, 0, 6),
    "reconfig_data_format_srca": (9, 5, 0),
    "reconfig_data_format_srcb": (9, 5, 0),
    "pack_reconfig_data_format": (0, 0, 29),
    "copy_init": (2, 8, 0),
    "copy_tile": (16, 14, 0),
    "copy_tile direct": (23, 10, 0),
    "transpose_init": (2, 8, 0),
    "transpose_init direct": (2, 24, 0),
    "transpose_tile": (18, 14, 0),
    "transpose_tile direct": (28, 101, 0),
    "transpose_dest_init": (0, 30, 0),
    "transpose_dest": (3, 104, 0),
    "reduce_init": (4, 10, 10),
    "reduce_tile": (14, 28, 0),
    "reduce_uninit": (0, 1, 10),
    "pack_tile": (0, 0, 7),
    "topk_tile_init": (0, 15, 0),
}
_CALLS = {
    "wormhole": _WORMHOLE_CALLS,
    "blackhole": _WORMHOLE_CALLS
    | {
        "reconfig_data_format_srca": (10, 3, 0),
        "reconfig_data_format_srcb": (10, 3, 0),
        "pack_reconfig_data_format": (0, 0, 19),
        "copy_init": (2, 11, 0),
        "copy_tile": (12, 14, 0),
        "transpose_init": (2, 11, 0),
        "transpose_tile": (14, 14, 0),
        "pack_tile": (0, 0, 24),
    },
}

LLK_INSTRUCTION_CYCLES = 8
"""One `llk` op, which counts as one instruction: a face at L1's rate. A guess."""

CALL_CYCLES = 8
"""What a compute call takes beyond one cycle an instruction. A guess."""


@cache
def call(
    chip: Chip, name: str, thread: Thread, tile_bytes: int = 0, *, direct: bool = False
) -> Cost:
    """One thread's part of a compute call, in which it moves `tile_bytes` to or from L1."""
    table = _CALLS[chip.name]
    counts = table.get(f"{name} direct", table[name]) if direct else table[name]
    instructions = counts[(Thread.UNPACK, Thread.MATH, Thread.PACK).index(thread)]
    return Cost(instructions, CALL_CYCLES + max(instructions, tile_bytes // L1_BYTES_PER_CYCLE))


_SFPU_CALL_OVERHEAD = 12
"""Instructions around each SFPU call, counted on ttsim's Wormhole; Blackhole has 3 fewer."""

_VECTORS = 32
"""A tile is this many SFPU vectors."""

# Instructions of an elementwise call and of its init, counted on ttsim's Wormhole with a 32-bit
# DST. The first pattern that fits the name holds; where it fits several, it has their greatest.
_ELEMENTWISE = {
    "fill_*": (82, 5),
    "copy_dest_values": (110, 5),
    "exp_tile": (1326, 19),
    "recip_tile": (654, 19),
    "sigmoid_tile": (1966, 20),
    "div_binary_tile": (1518, 14),
    "isnan_tile": (334, 5),
    "cumsum_tile": (154, 6),
    "sfpu_reduce": (102, 10),
    "sfpu_*_bcast_row": (130, 9),
    "where_tile": (206, 8),
    "unary_m??_tile": (150, 12),
    "binary_m??_tile": (142, 8),
    "right_shift_tile Int32": (302, 5),
    "bitwise_*_binary_tile": (174, 5),
    "bitwise_*": (146, 5),
    "???_int_tile": (174, 5),
    "???_unary_tile": (174, 5),
    "???_binary_tile": (206, 5),
    "[lg]e_binary_tile": (530, 8),
    "??_binary_tile": (466, 8),
    "unary_[lg]?_tile_int32": (558, 5),
    "unary_??_tile_int32": (718, 5),
    "[lg]ez_tile": (338, 8),
    "[lg]tz_tile": (274, 8),
    "??z_tile": (206, 8),
    "*": (142, 5),
}


def _sfpu(instructions: int, swaps: int = 0) -> Cost:
    """A swap takes two cycles (SFPSWAP.md), any other instruction one."""
    instructions += _SFPU_CALL_OVERHEAD
    return Cost(instructions, round((instructions + swaps) * SFPU_CYCLES_PER_ISSUE))


ROUTINE_INIT = Cost(5, CALL_CYCLES + 5)
_ROUTINE_OVERHEAD = {"wormhole": 6, "blackhole": 3}
"""Instructions of the start and the end of a routine, from llk_math_eltwise_sfpu_common.h."""
OPS_TO_COMPUTE_AN_INSTRUCTION = 2
"""More RISC-V instructions for a `TT_` macro than for a `TTI_` one: a constant and an addition."""


def routine(chip: Chip, instructions: int, cycles: int, computed: int) -> Cost:
    """One call of a routine whose instructions hold the vector unit for `cycles`.

    The processor puts `computed` of them together at run time, while the unit works on others.
    """
    overhead = _ROUTINE_OVERHEAD[chip.name]
    issuing = instructions + OPS_TO_COMPUTE_AN_INSTRUCTION * computed
    working = round(cycles * SFPU_CYCLES_PER_ISSUE)
    return Cost(instructions + overhead, CALL_CYCLES + overhead + max(issuing, working))


def _elementwise(name: str, data_format: str) -> tuple[int, int]:
    return _ELEMENTWISE.get(f"{name} {data_format}") or next(
        counts for pattern, counts in _ELEMENTWISE.items() if fnmatchcase(name, pattern)
    )


@cache
def elementwise(name: str, data_format: str = "") -> Cost:
    return _sfpu(_elementwise(name, data_format)[0] - _SFPU_CALL_OVERHEAD)


@cache
def elementwise_init(name: str) -> Cost:
    """The init that the call `name` needs."""
    instructions = _elementwise(name, "")[1]
    return Cost(instructions, CALL_CYCLES + instructions)


# The rest follows the instruction stream of ckernel_sfpu_topk.h, and equals ttsim's counts.

TOPK_FUSE = _sfpu(2 * _VECTORS * 9 + 1)
TOPK_CANONICALIZE = _sfpu(2 * _VECTORS * 7 + 2)
TOPK_MOVE_TO_PACK_HALF = _sfpu(_VECTORS * 3)


def topk_defuse(num_tiles: int) -> Cost:
    return _sfpu(num_tiles * _VECTORS * 10 + 1)


@dataclass
class _Stream:
    """Tallies what a network issues for one quarter of the columns."""

    fused: bool
    stable: bool
    instructions: int = 0
    swaps: int = 0

    def groups(self, count: int, swaps: int, others: int, registers: int = 4) -> None:
        """`count` times: load some registers, compare, and store them."""
        moves = 2 * registers * (1 if self.fused else 2)
        self.instructions += count * (moves + others + swaps * (6 if self.stable else 1))
        self.swaps += count * swaps * (2 if self.stable else 1)

    def narrow(self, phase: int, count: int, ascending: int = 0, others: int = 0) -> None:
        """The distances of a phase that lie within 16 rows."""
        swaps = (2, 4, 6 if self.stable else 7, 8)[min(phase, 3)]
        self.groups(count, swaps, 2 + others)
        self.instructions += 6 * ascending

    def phase(self, phase: int, idir: int, steps: range) -> None:
        """One phase over all 64 rows, with the given steps at distances 32 and 16."""
        for step in steps:
            self.groups(4, swaps=2, others=0)
            self.instructions += 19 if step == 5 else 23
        self.instructions += 1 if phase < 4 else 2
        self.narrow(phase, 4, ascending=0 if phase < 3 else 4 * idir if phase == 5 else 2)

    def cost(self) -> Cost:
        return _sfpu(4 * self.instructions, 4 * self.swaps)


def wide_steps(phase: int, start_phase: int, end_phase: int, end: int, start: int) -> range:
    """The steps of a phase of `topk_local_sort` that compare across 16 rows or more."""
    if phase >= 4 and start_phase == end_phase:
        return range(start, end, -1)
    return range(phase + 1, 4, -1)


@cache
def topk_local_sort(
    idir: int,
    end_phase: int,
    start_phase: int = 0,
    end_step: int = 0,
    start_step: int = 0,
    *,
    fused: bool = False,
    stable: bool = False,
) -> Cost:
    stream = _Stream(fused, stable)
    for phase in range(start_phase, end_phase + 1):
        stream.phase(phase, idir, wide_steps(phase, start_phase, end_phase, end_step, start_step))
    return stream.cost()


@cache
def topk_merge(m_iter: int, k: int, *, fused: bool = False, stable: bool = False) -> Cost:
    stream = _Stream(fused, stable, instructions=1)
    stream.groups(max(64 >> m_iter, 2 * min(k, 32)) // 8, swaps=1, others=0, registers=2)
    return stream.cost()


@cache
def topk_rebuild(
    idir: int, m_iter: int, k: int, skip_second: int, *, fused: bool = False, stable: bool = False
) -> Cost:
    stream, phase = _Stream(fused, stable), k.bit_length() - 2
    if phase >= 4:
        stream.phase(phase, idir, range(phase + 1, 4, -1))
        return stream.cost()
    stream.instructions = 1
    count = max(max(32 >> m_iter, 2 * k) >> skip_second, 16) // 16
    if phase == 1 and m_iter >= 2:
        stream.groups(count, swaps=4, others=10, registers=2)
    else:
        stream.narrow(phase, count, (count + idir) // 2 if phase == 3 else 0, others=4)
    return stream.cost()

"""What the machine model runs correctly, but a device may not. The audit notes each of them.

They are notes and not errors, so that the vendor's own kernels, and IR that was lowered before a
hazard was known, still run. The sources are `gpsimd_topk.py` and `chunked_topk.py` in
`aws-neuron/nki-library`, and `compiler/error-codes/EVRF066.rst` in `aws-neuron/aws-neuron-sdk`.
"""

from collections.abc import Iterator

from ...dialects.nisa.chip import GATHER_GROUP, PARTITIONS
from ...dialects.nisa.tensors import PRIVATE_HBM, Alu
from ..events import Rule, Violation
from .views import View


def _hazard(name: str, fix: str) -> Rule:
    return Rule(name, "HAZARD", fix, is_error=False)


LNC_DEGREE = _hazard(
    "lnc-degree", "launch on all of the part's cores, and let a core that has no work skip it"
)
EARLY_GATHER = _hazard("early-gather", "look elements up with an indirect DMA or a one-hot sum")
UNSTAGED_TOPK = _hazard("unstaged-topk", "copy the results of nisa.topk with a DMA first")
INTEGER_ARITHMETIC = _hazard(
    "integer-arithmetic", "compute in f32 on numbers below 2^24, or use bitwise operators"
)
NARROW_STORE = _hazard("narrow-store", "keep the scratch in f32, or store all 128 partitions")
WIDE_IMMEDIATE = _hazard("wide-immediate", "write the same bits as a negative number, on i32 tiles")


def of_launch(cores: int, degree: int) -> Iterator[Violation]:
    if cores != degree:
        message = f"has LNC degree {cores}, and does not compile in a graph of degree {degree}"
        yield Violation(LNC_DEGREE, message)


def of_gather(dst: View) -> Violation:
    message = "signals completion before its stores land, so a consumer can read stale zeros"
    if dst.type.width > GATHER_GROUP:
        message += f", and over {GATHER_GROUP} indices it takes several hardware instructions"
    return Violation(EARLY_GATHER, message, dst.memory.name)


def of_unstaged_read(view: View) -> Violation:
    message = f"reads {view.memory.name} straight from nisa.topk, whose stores may not have landed"
    return Violation(UNSTAGED_TOPK, message, view.memory.name)


def of_integer_arithmetic(op: Alu) -> Violation:
    return Violation(INTEGER_ARITHMETIC, f"needs '{op}' on 32-bit integers, which may round to f32")


def of_store(dst: View, src: View) -> Iterator[Violation]:
    is_partial = src.on_chip and src.type.partitions < PARTITIONS
    if dst.type.space == PRIVATE_HBM and dst.type.itemsize < 4 and is_partial:
        message = (
            f"stores {dst.type.dtype} from {src.type.partitions} partitions to private HBM, "
            "which has come back as zeros"
        )
        yield Violation(NARROW_STORE, message, dst.memory.name)


def of_immediates(*operands: object) -> Iterator[Violation]:
    for operand in operands:
        if isinstance(operand, int) and not -(2**31) <= operand < 2**31:
            yield Violation(WIDE_IMMEDIATE, f"has the immediate {operand}, which no int32 holds")

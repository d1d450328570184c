"""How long each instruction takes. The cost model and the planner's estimates both ask here.

The formulas are those of `nki/api/nki/isa/__init__.py` in `aws-neuron/aws-neuron-sdk` at 1db4d74e,
the last version that gives any, with the performance modes of `trainium2_arch.rst`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from xdsl.ir import Operation

from .chip import Chip, Time
from .compute import (
    ActivationOp,
    ActivationReduceOp,
    IotaOp,
    MemsetOp,
    ReciprocalOp,
    ScalarTensorTensorOp,
    SelectReduceOp,
    TensorCopyOp,
    TensorCopyPredicatedOp,
    TensorReduceOp,
    TensorScalarOp,
    TensorScalarReduceOp,
    TensorTensorOp,
    TensorTensorScanOp,
)
from .matmul import MatmulOp, TransposeOp
from .memory import DmaCopyOp, RegisterLoadOp
from .selection import FindIndex8Op, GatherOp, MatchReplace8Op, Max8Op, TopkOp
from .tensors import PSUM, Alu, Tensor

Pattern = Sequence[tuple[int, int]]


class Access(Protocol):
    """A tensor operand."""

    @property
    def type(self) -> Tensor: ...

    @property
    def pattern(self) -> Sequence[tuple[Any, Any]]: ...


def split_runs(pattern: Pattern) -> tuple[int, tuple[tuple[int, int], ...]]:
    """The length of a pattern's contiguous runs, and the levels around them."""
    run, outer = 1, [level for level in pattern if level[1] > 1]
    while outer and outer[-1][0] == run:
        run *= outer.pop()[1]
    return run, tuple(outer)


def is_integer_arithmetic(op: Alu, operands: Sequence[Access]) -> bool:
    """Whether NKI sends a `tensor_tensor` to GpSimd."""
    return not op.is_bitwise and all(x.type.is_integer and x.type.itemsize == 4 for x in operands)


def _is_half(tile: Tensor) -> bool:
    """Vector's performance modes apply if all operands are bf16 or f16."""
    return not tile.is_integer and tile.itemsize == 2


def _streaming(chip: Chip, dst: Access, src: Access) -> Time:
    tile = dst.type
    if not (_is_half(tile) and _is_half(src.type)):
        return chip.vector(tile.width)
    return chip.vector(tile.width / (4 if dst.pattern[-1][0] == src.pattern[-1][0] == 1 else 2))


def _tensor_tensor(chip: Chip, operands: Sequence[Access], op: Alu, engine: str | None) -> Time:
    if engine or is_integer_arithmetic(op, operands):
        # A guess: GpSimd reads one element of a partition in a cycle, and there are two inputs.
        return chip.gpsimd(2 * operands[0].type.width)
    reads_psum = any(x.type.space == PSUM for x in operands[1:])
    is_quick = reads_psum or all(_is_half(x.type) for x in operands)
    return chip.vector(operands[0].type.width * (1 if is_quick else 2))


def _matmul(chip: Chip, stationary: Tensor, moving: Tensor) -> Time:
    passes = 4 if moving.itemsize == 4 else 1
    return chip.tensor(passes * max(min(chip.least_cycles, stationary.width), moving.width))


def _dma(chip: Chip, dst: Access, src: Access, offsets: Access | None = None) -> Time:
    to, of = dst.type, src.type
    size = max(to.itemsize, of.itemsize)
    if offsets:
        return chip.indirect_dma(to.partitions, to.width * size)
    run, partitions = min(split_runs(dst.pattern)[0], split_runs(src.pattern)[0]), None
    for tile in (to, of):
        if tile.on_chip:  # A run never spans partitions.
            run, partitions = min(run, tile.width), tile.partitions
    return chip.dma(partitions, to.size // run, run * size)


_Rule = Callable[[Chip, Sequence[Access], Mapping[str, Any]], Time]


def _vector(operand: int, passes: int = 1) -> _Rule:
    return lambda chip, x, _: chip.vector(passes * x[operand].type.width)


_RULES: dict[type[Operation], _Rule] = {
    DmaCopyOp: lambda chip, x, _: _dma(chip, *x),
    RegisterLoadOp: _vector(0),  # A guess: as long as the shortest instruction.
    MemsetOp: _vector(0),
    IotaOp: lambda chip, x, _: chip.gpsimd(x[0].type.width),
    TensorCopyOp: lambda chip, x, _: _streaming(chip, x[0], x[1]),
    TensorScalarOp: lambda chip, x, _: _streaming(chip, x[0], x[1]),
    TensorScalarReduceOp: lambda chip, x, _: chip.vector(
        max(chip.least_cycles, x[0].type.width) + chip.least_cycles
    ),
    TensorTensorOp: lambda chip, x, given: _tensor_tensor(
        chip, x, given["op"], given.get("engine")
    ),
    ScalarTensorTensorOp: _vector(0, 2),
    TensorCopyPredicatedOp: _vector(0, 2),
    SelectReduceOp: _vector(0, 2),  # A guess: it reads two tiles, as a predicated copy does.
    TensorReduceOp: _vector(1),
    TensorTensorScanOp: _vector(0, 2),
    ReciprocalOp: _vector(0, 8),
    ActivationOp: lambda chip, x, _: chip.scalar(x[0].type.width),
    ActivationReduceOp: lambda chip, x, _: chip.scalar(
        max(chip.least_cycles, x[0].type.width) + chip.least_cycles
    ),
    MatmulOp: lambda chip, x, _: _matmul(chip, x[1].type, x[2].type),
    TransposeOp: lambda chip, x, _: chip.tensor(
        max(x[1].type.partitions, min(chip.least_cycles, x[1].type.width))
    ),
    Max8Op: _vector(1),
    FindIndex8Op: _vector(1),
    MatchReplace8Op: _vector(1),
    GatherOp: lambda chip, x, _: chip.gpsimd(x[0].type.width),
    TopkOp: lambda chip, x, given: chip.topk(given["n"], x[0].type.width, given["sorted"]),
}


def time_of(
    chip: Chip, kind: type[Operation], operands: Sequence[Access], **properties: Any
) -> Time:
    """`operands` are the tensors in the op's order, and `properties` its plain Python values."""
    return _RULES[kind](chip, operands, properties)

"""NKI's tensors as `memref`s, its operators, and the checks that the verifiers share."""

from collections.abc import Sequence
from enum import auto
from functools import lru_cache
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IndexType,
    IntegerType,
    MemRefType,
    NoneAttr,
    Signedness,
    bf16,
    f16,
    f32,
    i32,
)
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, ParametrizedAttribute, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.str_enum import StrEnum

from ..host import MAX_BYTES
from .chip import PARTITIONS

ui8, ui16, ui32 = (IntegerType(bits, Signedness.UNSIGNED) for bits in (8, 16, 32))

DTYPES: dict[Attribute, tuple[str, int]] = {
    f32: ("float32", 4),
    bf16: ("bfloat16", 2),
    f16: ("float16", 2),
    i32: ("int32", 4),
    ui32: ("uint32", 4),
    ui16: ("uint16", 2),
    ui8: ("uint8", 1),
}
"""Each element type's name in `nki.language`, and its size in bytes."""


@irdl_attr_definition
class SbufAttr(ParametrizedAttribute):
    """The memory space of a core's on-chip buffer, `nl.sbuf`."""

    name = "nisa.sbuf"


@irdl_attr_definition
class PsumAttr(ParametrizedAttribute):
    """The memory space of the Tensor engine's results, `nl.psum`."""

    name = "nisa.psum"


@irdl_attr_definition
class PrivateHbmAttr(ParametrizedAttribute):
    """The memory space of HBM of which each core has its own copy, `nl.private_hbm`."""

    name = "nisa.private_hbm"


SBUF, PSUM, PRIVATE_HBM, SHARED_HBM = SbufAttr(), PsumAttr(), PrivateHbmAttr(), NoneAttr()
SPACES: dict[Attribute, str] = {
    SBUF: "sbuf",
    PSUM: "psum",
    PRIVATE_HBM: "private_hbm",
    SHARED_HBM: "shared_hbm",
}


class Alu(StrEnum):
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    GREATER = auto()
    GREATER_EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    BITWISE_AND = auto()
    BITWISE_OR = auto()
    BITWISE_XOR = auto()
    LEFT_SHIFT = auto()
    RIGHT_SHIFT = auto()

    @property
    def is_bitwise(self) -> bool:
        return self.startswith("bitwise") or self.endswith("shift")


@irdl_attr_definition
class AluAttr(EnumAttribute[Alu], SpacedOpaqueSyntaxAttribute):
    """An operator of `nki.language` that instructions take.

    It is `add`, `subtract`, `multiply`, `maximum` or `minimum`; `equal`, `not_equal`, `greater`,
    `greater_equal`, `less` or `less_equal`; or `bitwise_and`, `bitwise_or`, `bitwise_xor`,
    `left_shift` or `right_shift`.
    """

    name = "nisa.alu"


class Function(StrEnum):
    ABS = auto()
    COPY = auto()
    EXP = auto()
    LOG = auto()
    SIGMOID = auto()
    SIGN = auto()


@irdl_attr_definition
class FunctionAttr(EnumAttribute[Function], SpacedOpaqueSyntaxAttribute):
    """A function of `nki.language`: `abs`, `copy`, `exp`, `log`, `sigmoid` or `sign`."""

    name = "nisa.function"


def require(holds: object, rule: str) -> None:
    if not holds:
        raise VerifyException(rule)


class Tensor(NamedTuple):
    """An operand as an instruction sees it: `partitions` rows of `width` elements."""

    partitions: int
    width: int
    dtype: Attribute
    space: Attribute

    @staticmethod
    def of(value: SSAValue) -> "Tensor":
        return Tensor._of_type(value.type)

    @staticmethod
    @lru_cache(maxsize=4096)
    def _of_type(found: Attribute) -> "Tensor":
        if not isa(found, MemRefType):
            raise VerifyException(f"expected a memref, got {found}")
        shape = found.get_shape() or (1,)
        require(min(shape) >= 1, f"sizes are static and positive, got {found}")
        require(isinstance(found.layout, NoneAttr), f"a tensor has no layout, got {found}")
        require(found.element_type in DTYPES, f"NKI has no element type {found.element_type}")
        size = prod(shape) * DTYPES[found.element_type][1]
        require(size <= MAX_BYTES, f"a tensor takes at most 16 GiB, got {found}")
        require(found.memory_space in SPACES, f"NKI has no memory space {found.memory_space}")
        tensor = Tensor(shape[0], prod(shape[1:]), found.element_type, found.memory_space)
        require(
            not tensor.on_chip or shape[0] <= PARTITIONS,
            f"SBUF has {PARTITIONS} partitions, got {shape[0]}",
        )
        return tensor

    def seen_by(self, view: "Tensor") -> "Tensor":
        """The tensor in the elements that a view's pattern counts."""
        if self.space != SBUF or not view.itemsize < self.itemsize == 4:
            return self
        return Tensor(self.partitions, self.width * 4 // view.itemsize, view.dtype, SBUF)

    @property
    def on_chip(self) -> bool:
        return type(self.space) in (SbufAttr, PsumAttr)

    @property
    def size(self) -> int:
        return self.partitions * self.width

    @property
    def itemsize(self) -> int:
        return cast(FixedBitwidthType, self.dtype).bitwidth // 8

    @property
    def is_integer(self) -> bool:
        return type(self.dtype) is IntegerType


def tiles(*values: SSAValue, psum: Sequence[SSAValue] = ()) -> list[Tensor]:
    """The operands of a compute instruction, over equally many partitions.

    They are in SBUF, but one of those in `psum` may be in PSUM.
    """
    found = [Tensor.of(value) for value in values]
    for value, tile in zip(values, found, strict=True):
        in_reach = tile.on_chip if value in psum else tile.space == SBUF
        require(in_reach, f"operands are in SBUF, got {value.type}")
        require(
            tile.partitions == found[0].partitions,
            f"operands span equally many partitions, got {found[0].partitions} "
            f"and {tile.partitions}",
        )
    require(sum(tile.space == PSUM for tile in found) <= 1, "at most one operand is in PSUM")
    return found


def equal_tiles(*values: SSAValue, psum: Sequence[SSAValue] = ()) -> list[Tensor]:
    """The operands of an elementwise instruction: `tiles` of one width."""
    found = tiles(*values, psum=psum)
    for tile in found:
        require(
            tile.width == found[0].width,
            f"operands are equally wide, got {found[0].width} and {tile.width}",
        )
    return found


def check_scalar(operand: SSAValue, data: SSAValue, bitwise: bool = False) -> None:
    """An operand that is broadcast along each partition of `data`: a constant or a column."""
    if operand.type == (IndexType() if bitwise else f32):
        return
    wanted = "an index or a column of integers" if bitwise else "an f32 or a column of f32"
    rule = f"a scalar operand is {wanted}, got {operand.type}"
    require(isa(operand.type, MemRefType), rule)
    _, column = tiles(data, operand, psum=[data])
    require(column.width == 1 and (column.is_integer if bitwise else column.dtype == f32), rule)

"""The instructions that the tile sorts stand for, on pointers into UB."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import IndexType, IntegerType, i16, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    base,
    eq,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from .base import FLOATS
from .chips import (
    BLOCK_BYTES,
    MAX_LIST,
    MAX_REPEAT,
    MERGE_WAYS,
    RECORD_BYTES,
    SORT_BLOCK,
    chip_of,
)
from .manual import ALIGNMENT, ELEMENTS, MANUAL, Order
from .types import Element, PtrType, constant_of, require

COUNT_BITS = 16
_MASK_SHIFT, _EXHAUSTED_BIT = 8, 12

Span = tuple[int | None, int]
"""An address, if it is known, and a length in bytes."""


@dataclass(frozen=True)
class Merge:
    """What the hardware's count and config words say.

    | Word | Bits | Meaning |
    |---|---|---|
    | count | 16i+15..16i | the records in list i |
    | config | 7..0 | repeat |
    | config | 11..8 | the lists in use: 0b0011, 0b0111 or 0b1111 |
    | config | 12 | stop as soon as a list is exhausted |
    """

    lengths: tuple[int, ...]
    repeat: int = 1
    exhausted: bool = False

    @property
    def count(self) -> int:
        return sum(length << COUNT_BITS * n for n, length in enumerate(self.lengths))

    @property
    def config(self) -> int:
        mask = (1 << len(self.lengths)) - 1
        return self.repeat | mask << _MASK_SHIFT | self.exhausted << _EXHAUSTED_BIT

    @property
    def records(self) -> int:
        return sum(self.lengths) * self.repeat

    @staticmethod
    def fields(count: int) -> list[int]:
        return [count >> COUNT_BITS * n & 0xFFFF for n in range(MERGE_WAYS)]

    @staticmethod
    def settings(config: int) -> tuple[int, int, bool]:
        """The number of lists in use, the repeat, and bit 12."""
        require(config >> _EXHAUSTED_BIT + 1 == 0, f"config {config:#x} sets bits above bit 12")
        repeat, mask = config & 0xFF, config >> _MASK_SHIFT & 0xF
        require(repeat >= 1, f"config {config:#x} has a repeat of 0")
        require(mask in (3, 7, 15), f"the list mask is 0b0011, 0b0111 or 0b1111, not {mask:#06b}")
        return mask.bit_count(), repeat, bool(config >> _EXHAUSTED_BIT)

    @staticmethod
    def decode(count: int, config: int) -> "Merge":
        (lists, repeat, exhausted), fields = Merge.settings(config), Merge.fields(count)
        lengths, unused = fields[:lists], fields[lists:]
        legal = all(1 <= length <= MAX_LIST for length in lengths) and not any(unused)
        require(legal, f"a list has 1 to 4095 records, or 0 if masked off, not {fields}")
        merge = Merge(tuple(lengths), repeat, exhausted)
        even = fields == fields[:1] * MERGE_WAYS and not merge.exhausted
        require(repeat == 1 or even, "a repeat above 1 needs four equal lists, and bit 12 clear")
        return merge


def address_of(pointer: SSAValue) -> int | None:
    """The byte address in a pointer, if constants alone make it."""
    offset = 0
    while isinstance(step := pointer.owner, AddPtrOp):
        if (elements := constant_of(step.offset)) is None:
            return None
        offset += elements * step.result.type.element_bytes
        pointer = step.ptr
    base = constant_of(step.address) if isinstance(step, CastPtrOp) else None
    return None if base is None else base + offset


def ub_element(*pointers: SSAValue) -> Attribute:
    """The one element type of pointers that must all be into UB."""
    types = [pointer.type for pointer in pointers if isinstance(pointer.type, PtrType)]
    for found in types:
        require(found.space.data == "ub", f"every pointer must be into ub, not {found}")
        require(found == types[0], f"the pointers must have one type: {types[0]} and {found}")
    return types[0].element_type


def _check_score(element_type: Attribute) -> None:
    legal = element_type in [element.type for element in FLOATS]
    require(legal, f"scores are f32 or f16, not {element_type}")


def check_aligned(name: str, address: int | None, alignment: int) -> None:
    aligned = address is None or address % alignment == 0
    require(aligned, f"{name} must be aligned to {alignment} bytes, and is at {address}")


def check_apart(written: Span, **read: Span) -> None:
    start, length = written
    for name, (other, size) in read.items():
        if start is not None and other is not None:
            apart = start + length <= other or other + size <= start
            require(apart, f"{name}, at {other}, overlaps the {length} bytes written at {start}")


def check_manual(
    pointers: Sequence[SSAValue],
    addresses: Sequence[int | None],
    count: int | None,
    config: int | None,
) -> None:
    """The rules of `pto-manual` for a destination and its sources of `count` elements each."""
    element_type, (dst, *sources) = ub_element(*pointers), addresses
    legal = element_type in ELEMENTS
    require(legal, f"elements are f32, f16, bf16 or integers of 8 to 64 bits, not {element_type}")
    if config is not None:
        Order.decode(config)
    require(count is None or count >= 1, f"count is at least 1, not {count}")
    size = (count or 1) * PtrType.of(element_type, "ub").element_bytes
    written = dst, size * len(sources)
    require(written[1] <= MANUAL.ub_bytes, f"count {count} is more than UB holds")
    names = ["src"] if len(sources) == 1 else [f"src{n}" for n in range(len(sources))]
    read = {name: (address, size) for name, address in zip(names, sources, strict=True)}
    for name, (address, _) in {"dst": written, **read}.items():
        check_aligned(name, address, ALIGNMENT)
    check_apart(written, **read)


def _verify_manual(pointers: Sequence[SSAValue], count: int | None, config: SSAValue) -> None:
    addresses = [address_of(pointer) for pointer in pointers]
    check_manual(pointers, addresses, count, constant_of(config))
    size = (count or 1) * PtrType.of(ub_element(*pointers), "ub").element_bytes
    for n, address in enumerate(addresses):
        if address is not None:
            end = address + size * (1 if n else len(pointers) - 1)
            inside = address >= 0 and end <= MANUAL.ub_bytes
            require(inside, f"bytes [{address}, {end}) lie outside UB, which has {MANUAL.ub_bytes}")


@irdl_op_definition
class CastPtrOp(IRDLOperation):
    """The pointer to a byte address of UB.

    ```mlir
    %p = pto.castptr %bytes : i64 -> !pto.ptr<f32, ub>
    ```
    """

    name = "pto.castptr"

    address = operand_def(base(IndexType) | eq(i64))
    result = result_def(PtrType)

    traits = traits_def(Pure())
    assembly_format = "$address attr-dict `:` type($address) `->` type($result)"

    def __init__(self, address: SSAValue, element_type: Attribute) -> None:
        super().__init__(operands=[address], result_types=[PtrType.of(element_type, "ub")])

    def verify_(self) -> None:
        ub_element(self.result)


@irdl_op_definition
class AddPtrOp(IRDLOperation):
    """A pointer into UB, moved on by a number of elements.

    ```mlir
    %q = pto.addptr %p, %n : !pto.ptr<f32, ub> -> !pto.ptr<f32, ub>
    ```
    """

    name = "pto.addptr"

    ptr = operand_def(PtrType)
    offset = operand_def(IndexType)
    result = result_def(PtrType)

    traits = traits_def(Pure())
    assembly_format = "$ptr `,` $offset attr-dict `:` type($ptr) `->` type($result)"

    def __init__(self, ptr: SSAValue, offset: SSAValue) -> None:
        super().__init__(operands=[ptr, offset], result_types=[ptr.type])

    def verify_(self) -> None:
        ub_element(self.ptr, self.result)


@irdl_op_definition
class VBitSortOp(IRDLOperation):
    """Sort `repeat` blocks of 32 scores, with their indices, into records: `vbitsort`.

    Order and ties are as for `pto.tsort32`.

    1. The pointers are into UB. `scores` are f32 or f16, and `indices` are 32-bit integers. As in
       PTOAS, `dst` may have any type: it only says where the records start.
    2. Each is aligned to 32 bytes, and what is written overlaps nothing that is read.
    3. `repeat` is from 1 to 255.

    ```mlir
    pto.vbitsort %dst, %scores, %indices, %repeat
      : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<ui32, ub>, index
    ```
    """

    name = "pto.vbitsort"

    dst = operand_def(PtrType)
    scores = operand_def(PtrType)
    indices = operand_def(PtrType)
    repeat = operand_def(IndexType)

    assembly_format = "operands attr-dict `:` type(operands)"

    def __init__(self, *operands: SSAValue) -> None:
        super().__init__(operands=operands)

    @property
    def score(self) -> Element:
        return Element.of(ub_element(self.scores))

    def check(self, addresses: Sequence[int | None], repeat: int) -> None:
        require(1 <= repeat <= MAX_REPEAT, f"repeat is from 1 to 255, not {repeat}")
        for name, address in zip(("dst", "scores", "indices"), addresses, strict=True):
            check_aligned(name, address, BLOCK_BYTES)
        dst, scores, indices = addresses
        count = repeat * SORT_BLOCK
        check_apart(
            (dst, count * RECORD_BYTES),
            scores=(scores, count * self.score.size),
            indices=(indices, count * Element.UI32.size),
        )

    def verify_(self) -> None:
        ub_element(self.dst)
        _check_score(ub_element(self.scores))
        found = ub_element(self.indices)
        is_word = isinstance(found, IntegerType) and found.bitwidth == 32
        require(is_word, f"indices are 32-bit integers, not {ub_element(self.indices)}")
        repeat = constant_of(self.repeat)
        self.check([address_of(p) for p in self.operands[:3]], 1 if repeat is None else repeat)


@irdl_op_definition
class VSort32Op(IRDLOperation):
    """Sort 32 plain elements in UB, keeping ties in their order. Only `pto-manual` has it.

    Bit 0 of `config` makes the order descending. Bit 1 makes NaN the greatest value; without it,
    a NaN is an error. −0 equals +0. The op is from pto-isa's manual, and that layout is sortir's.

    1. The pointers are into UB, and have one type: f32, f16, bf16, or integers of 8 to 64 bits.
    2. Each is aligned to 8 bytes. The elements lie within UB, and `dst` overlaps no source.
    3. `config` sets no other bit.

    ```mlir
    pto.vsort32 %dst, %src, %config : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64
    ```
    """

    name = "pto.vsort32"

    dst = operand_def(PtrType)
    src = operand_def(PtrType)
    config = operand_def(i64)

    assembly_format = "operands attr-dict `:` type(operands)"

    def __init__(self, *operands: SSAValue) -> None:
        super().__init__(operands=operands)

    @property
    def pointers(self) -> Sequence[SSAValue]:
        return self.dst, self.src

    def verify_(self) -> None:
        if chip := chip_of(self):
            raise VerifyException(f"exists only on pto-manual; {chip.name} has pto.vbitsort")
        _verify_manual(self.pointers, SORT_BLOCK, self.config)


@irdl_op_definition
class VMrgSort4Op(IRDLOperation):
    """Merge up to four sorted lists in UB. The lower-numbered list wins a tie: `vmrgsort4`.

    On `a2a3` and `a5` the lists are descending records, and `count` packs four 16-bit lengths.
    `config` holds the repeat (bits 7..0), the lists in use (11..8), and whether to stop once a
    list is exhausted (12), which leaves the rest of the output undefined.

    On `pto-manual`, and where no target is named, there are four lists of `count` plain elements,
    in the order that `config` gives. That word and the constraints are those of `pto.vsort32`, and
    `count` is at least 1.

    1. The five pointers are into UB, and have one type. Each list is sorted.

    On the hardware, also:

    2. The scores are f32 or f16.
    3. `dst` is aligned to 32 bytes, each source to 8, and no list in use overlaps the output.
    4. Lists 0 and 1, 0 to 2 or 0 to 3 are in use, each with 1 to 4,095 records.
    5. The repeat is at least 1. Above 1, the four lists are equal in length and back to back,
       bit 12 is clear, and each repeat goes on where the last one ended.

    ```mlir
    pto.vmrgsort4 %dst, %a, %b, %c, %d, %count, %config
      : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, !pto.ptr<f32, ub>,
        !pto.ptr<f32, ub>, i64, i64
    ```
    """

    name = "pto.vmrgsort4"

    dst = operand_def(PtrType)
    src0 = operand_def(PtrType)
    src1 = operand_def(PtrType)
    src2 = operand_def(PtrType)
    src3 = operand_def(PtrType)
    count = operand_def(i64)
    config = operand_def(i64)

    assembly_format = "operands attr-dict `:` type(operands)"

    def __init__(self, *operands: SSAValue) -> None:
        super().__init__(operands=operands)

    @property
    def pointers(self) -> Sequence[SSAValue]:
        return self.operands[: 1 + MERGE_WAYS]

    @staticmethod
    def check(addresses: Sequence[int | None], merge: Merge | None) -> None:
        """The hardware's rules on the addresses, as far as they and the words are known."""
        dst, *sources = addresses
        check_aligned("dst", dst, BLOCK_BYTES)
        for n, source in enumerate(sources):
            check_aligned(f"src{n}", source, RECORD_BYTES)
        if merge is None:
            return
        sizes = [length * RECORD_BYTES for length in merge.lengths]
        if merge.repeat > 1:
            starts = {at - n * sizes[0] for n, at in enumerate(sources) if at is not None}
            require(len(starts) <= 1, "a repeat above 1 needs its lists back to back")
            sizes = [merge.records * RECORD_BYTES]
        lists = {f"src{n}": span for n, span in enumerate(zip(sources, sizes, strict=False))}
        check_apart((dst, merge.records * RECORD_BYTES), **lists)

    def verify_(self) -> None:
        element_type = ub_element(*self.pointers)
        if chip_of(self) is not None:
            _check_score(element_type)
            count, config = constant_of(self.count), constant_of(self.config)
            merge = None if count is None or config is None else Merge.decode(count, config)
            self.check([address_of(pointer) for pointer in self.pointers], merge)
        else:
            _verify_manual(self.pointers, constant_of(self.count), self.config)


@irdl_op_definition
class GetVms4SrOp(IRDLOperation):
    """How many records each list gave to the last merge that stopped early: `get_vms4_sr`.

    The scalar pipe reads the status, so a flag from `PIPE_V` to `PIPE_S` must come between.

    ```mlir
    %a, %b, %c, %d = pto.get_vms4_sr : i16, i16, i16, i16
    ```
    """

    name = "pto.get_vms4_sr"

    list0 = result_def(i16)
    list1 = result_def(i16)
    list2 = result_def(i16)
    list3 = result_def(i16)

    assembly_format = (
        "attr-dict `:` type($list0) `,` type($list1) `,` type($list2) `,` type($list3)"
    )


@irdl_op_definition
class CopyUbufToUbufOp(IRDLOperation):
    """Copy `blocks` blocks of 32 bytes within UB, on `PIPE_V`: one burst of `copy_ubuf_to_ubuf`.

    1. The pointers are into UB, have one type, and are aligned to 32 bytes.
    2. `blocks` is from 1 to 65,535, and the two ranges lie apart.

    ```mlir
    pto.copy_ubuf_to_ubuf %dst, %src, %blocks : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, index
    ```
    """

    name = "pto.copy_ubuf_to_ubuf"

    dst = operand_def(PtrType)
    src = operand_def(PtrType)
    blocks = operand_def(IndexType)

    assembly_format = "operands attr-dict `:` type(operands)"

    def __init__(self, *operands: SSAValue) -> None:
        super().__init__(operands=operands)

    @staticmethod
    def check(dst: int | None, src: int | None, blocks: int) -> None:
        require(1 <= blocks <= 0xFFFF, f"blocks is from 1 to 65535, not {blocks}")
        check_aligned("dst", dst, BLOCK_BYTES)
        check_aligned("src", src, BLOCK_BYTES)
        check_apart((dst, blocks * BLOCK_BYTES), src=(src, blocks * BLOCK_BYTES))

    def verify_(self) -> None:
        ub_element(self.dst, self.src)
        blocks = constant_of(self.blocks)
        self.check(address_of(self.dst), address_of(self.src), 1 if blocks is None else blocks)


POINTER_OPS = (
    CastPtrOp,
    AddPtrOp,
    VBitSortOp,
    VSort32Op,
    VMrgSort4Op,
    GetVms4SrOp,
    CopyUbufToUbufOp,
)

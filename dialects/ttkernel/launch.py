"""The host's side: `ttnn.generic_op`, and the descriptors of the program that it runs."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    I64,
    IndexType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, NoTerminator, SymbolTable
from xdsl.utils.exceptions import VerifyException

from ..host import CommentOp, PhaseOp
from ..parts import Part
from .base import CB, SEMAPHORE, CallOp, Setting, SettingsOp, Thread, flag_def, to_attributes
from .chips import (
    CHIPS,
    COUNTER_RANGE,
    L1_ALIGNMENT,
    L1_FIRST_BUFFER,
    MAX_SEMAPHORES,
    ROUTINE_BYTES,
    Chip,
    DataFormat,
    chip_for,
    why_no_such,
)


def chip_of(op: Operation) -> Chip:
    """The chip that the module around `op` names as its target, with the module's grid."""
    module = op.get_toplevel_object()
    target = module.attributes.get("sortir.target") if isinstance(module, ModuleOp) else None
    if not isinstance(target, StringAttr) or target.data not in CHIPS:
        raise VerifyException(f"the module's sortir.target must be {' or '.join(CHIPS)}")
    assert isinstance(module, ModuleOp)
    part = Part.of(module, target.data)
    if cause := why_no_such(part):
        raise VerifyException(f"there is no {part}: {cause}")
    return chip_for(part)


@irdl_op_definition
class GenericOp(SettingsOp):
    """Runs one program on the first `cores` cores, and waits for it: `ttnn.generic_op`.

    The region describes the program: its circular buffers and semaphores, which every core gets at
    the same addresses, and its kernels. Tensors lie in DRAM as interleaved 32 × 32 tiles; each
    matrix of the last two dimensions is padded to whole tiles. Nothing in L1 outlives the launch.

    1. The operands are tensors and `index` values, and the region uses no other outside value.
    2. The chip has the cores, the buffers, the semaphores and the L1 that the program takes.
    3. A core runs at most one kernel of each kind.

    ```mlir
    %x = host.alloc : memref<32x64xbf16>
    %y = host.alloc : memref<32x64xbf16>
    ttkernel.generic_op(%x, %y) {cores = 64} {
      %tiles = ttkernel.circular_buffer {data_format = "Float16_b", pages = 2}
      ttkernel.reader @load(%x, %tiles)
      ttkernel.writer @store(%y, %tiles)
    }
    ```
    """

    name = "ttkernel.generic_op"
    arguments = var_operand_def(MemRefType | IndexType)
    cores = prop_def(IntegerAttr[I64])
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def __init__(self, cores: int, program: Sequence["DescriptorOp"]) -> None:
        """The operands are whatever the descriptors use from outside."""
        used = (value for op in program for value in op.operands if value.owner not in program)
        super().__init__(
            operands=[list(dict.fromkeys(used))],
            properties=to_attributes({"cores": cores}),
            regions=[Region(Block(program))],
        )

    @property
    def buffers(self) -> list["CircularBufferOp"]:
        """The circular buffers; the position of each is its index on the device."""
        return [op for op in self.body.ops if isinstance(op, CircularBufferOp)]

    @property
    def semaphores(self) -> list["SemaphoreOp"]:
        """The semaphores; the position of each is its identifier on the device."""
        return [op for op in self.body.ops if isinstance(op, SemaphoreOp)]

    @property
    def kernels(self) -> list["KernelOp"]:
        return [op for op in self.body.ops if isinstance(op, KernelOp)]

    def buffer_addresses(self) -> list[int]:
        """Where each circular buffer starts in L1, and last where they end."""
        alignment = chip_of(self).dram_read_alignment
        addresses = [L1_FIRST_BUFFER]
        for buffer in self.buffers:
            addresses.append(addresses[-1] + -(-buffer.total_bytes // alignment) * alignment)
        return addresses

    def verify_(self) -> None:
        super().verify_()
        visible = {*self.operands, *(result for op in self.body.ops for result in op.results)}
        for op in self.body.ops:
            if not isinstance(op, DescriptorOp):
                raise VerifyException(f"'{op.name}' is not a buffer, a semaphore or a kernel")
            if not visible.issuperset(op.operands):
                raise VerifyException(f"'{op.name}' uses a value that is not among the operands")
        chip, cores = chip_of(self), self.cores.value.data
        if cores < 1:
            raise VerifyException(f"cores must be positive, not {cores}")
        for what, taken, limit in (
            ("cores", cores, chip.cores),
            ("circular buffers", len(self.buffers), chip.circular_buffers),
            ("semaphores", len(self.semaphores), MAX_SEMAPHORES),
            ("bytes of L1", self.buffer_addresses()[-1] - L1_FIRST_BUFFER, chip.buffer_bytes),
        ):
            if taken > limit:
                raise VerifyException(f"takes {taken} {what}, but {chip.name} has {limit}")
        busy = set[tuple[Thread, int]]()
        for kernel in self.kernels:
            for core in kernel.core_range:
                if (kernel.THREADS, core) in busy:
                    raise VerifyException(f"core {core} has more than one '{kernel.name}'")
                busy.add((kernel.THREADS, core))

    def print(self, printer: Printer) -> None:
        self.print_operands(printer)
        self.print_settings(printer)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = cls.parse_operands(parser)
        properties, attributes = cls.parse_settings(parser)
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        return cls.create(
            operands=operands, properties=properties, attributes=attributes, regions=[body]
        )


class DescriptorOp(SettingsOp):
    """One part of the program of a `generic_op`."""

    traits = traits_def(HasParent(GenericOp))


class ResourceOp(DescriptorOp):
    """Something in L1 that kernels are handed as an argument."""

    RESULT: ClassVar[Attribute]

    def __init__(self, **settings: Setting) -> None:
        super().__init__(result_types=[self.RESULT], properties=to_attributes(settings))

    def print(self, printer: Printer) -> None:
        self.print_settings(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties, attributes = cls.parse_settings(parser)
        return cls.create(result_types=[cls.RESULT], properties=properties, attributes=attributes)


@irdl_op_definition
class CircularBufferOp(ResourceOp):
    """A circular buffer of `pages` pages on each core: `ttnn.CBDescriptor`.

    A page is one tile unless `page_size` gives its bytes. With `unpack_to_dest`, `Float32` tiles
    reach DST exactly (`UnpackToDestFp32`).

    1. `pages` is from 1 to 65,535, as the buffer's counters have 16 bits.
    2. `page_size` is a positive multiple of 16.
    3. `unpack_to_dest` is for `Float32` only.

    ```mlir
    %values = ttkernel.circular_buffer {data_format = "Float16_b", pages = 4}
    ```
    """

    name = "ttkernel.circular_buffer"
    result = result_def(CB)
    data_format = prop_def(StringAttr)
    pages = prop_def(IntegerAttr[I64])
    page_size = opt_prop_def(IntegerAttr[I64])
    unpack_to_dest = flag_def()
    RESULT: ClassVar = CB
    LIMITS: ClassVar = {"data_format": (*DataFormat,), "pages": range(1, COUNTER_RANGE)}

    @property
    def format(self) -> DataFormat:
        return DataFormat(self.data_format.data)

    @property
    def page_bytes(self) -> int:
        return self.format.tile_bytes if self.page_size is None else self.page_size.value.data

    @property
    def total_bytes(self) -> int:
        return self.pages.value.data * self.page_bytes

    @property
    def bypasses_src(self) -> bool:
        """Whether tiles are unpacked straight to DST, and not through SrcA."""
        return bool(self.unpack_to_dest) or self.format in (DataFormat.UINT32, DataFormat.INT32)

    def verify_(self) -> None:
        super().verify_()
        if self.page_bytes <= 0 or self.page_bytes % L1_ALIGNMENT:
            raise VerifyException(
                f"page_size must be a positive multiple of {L1_ALIGNMENT}, not {self.page_bytes}"
            )
        if self.unpack_to_dest and self.format != DataFormat.FLOAT32:
            raise VerifyException(f"unpack_to_dest is for Float32, not {self.format}")


@irdl_op_definition
class SemaphoreOp(ResourceOp):
    """A 32-bit semaphore on each core, set before any kernel starts: `ttnn.SemaphoreDescriptor`.

    ```mlir
    %ready = ttkernel.semaphore {initial_value = 1}
    ```
    """

    name = "ttkernel.semaphore"
    result = result_def(SEMAPHORE)
    initial_value = prop_def(IntegerAttr[I64], default_value=IntegerAttr(0, i64))
    RESULT: ClassVar = SEMAPHORE
    LIMITS: ClassVar = {"initial_value": range(1 << 32)}


class KernelOp(DescriptorOp):
    """A function that runs on `num_cores` cores from `first_core` on; by default on all the rest.

    It stands for a `ttnn.KernelDescriptor`. Buffers and semaphores are its compile-time arguments,
    tensors and `index` values its runtime arguments.
    """

    THREADS: ClassVar[Thread]

    arguments = var_operand_def()
    callee = prop_def(SymbolRefAttr)
    first_core = prop_def(IntegerAttr[I64], default_value=IntegerAttr(0, i64))
    num_cores = opt_prop_def(IntegerAttr[I64])

    def __init__(self, callee: str, arguments: Sequence[SSAValue], **settings: Setting) -> None:
        properties = {"callee": SymbolRefAttr(callee), **to_attributes(settings)}
        super().__init__(operands=[arguments], properties=properties)

    @property
    def launch(self) -> GenericOp:
        launch = self.parent_op()
        assert isinstance(launch, GenericOp)
        return launch

    @property
    def core_range(self) -> range:
        first = self.first_core.value.data
        if self.num_cores is None:
            return range(first, self.launch.cores.value.data)
        return range(first, first + self.num_cores.value.data)

    @property
    def function(self) -> func.FuncOp:
        return _function(self, self.callee)

    def functions(self) -> list[func.FuncOp]:
        """The kernel's function, and every function that it reaches through calls."""
        found = [self.function]
        for function in found:
            calls = (op for op in function.walk() if isinstance(op, func.CallOp))
            for callee in (_function(call, call.callee) for call in calls):
                if callee not in found:
                    found.append(callee)
        return found

    def calls(self) -> Iterator[CallOp]:
        """Every call of the vendor's API that the kernel can reach."""
        return (op for f in self.functions() for op in f.walk() if isinstance(op, CallOp))

    def verify_(self) -> None:
        super().verify_()
        if not isinstance(self.parent_op(), GenericOp):
            raise VerifyException(f"must be in a '{GenericOp.name}'")
        cores, total = self.core_range, self.launch.cores.value.data
        if not 0 <= cores.start < cores.stop <= total:
            raise VerifyException(
                f"cores {cores.start} to {cores.stop - 1} are not among the launch's {total}"
            )
        signature = self.function.function_type
        if signature.inputs.data != tuple(self.arguments.types) or signature.outputs.data:
            given = ", ".join(map(str, self.arguments.types))
            raise VerifyException(f"{self.callee} must have type ({given}) -> (), not {signature}")
        for op in (op for function in self.functions() for op in function.walk()):
            if isinstance(op, CallOp):
                legal = bool(op.THREADS & self.THREADS)
            else:
                is_marker = isinstance(op, PhaseOp | CommentOp)
                legal = is_marker or op.dialect_name() in ("arith", "scf", "func")
            if not legal:
                raise VerifyException(f"{self.callee} uses '{op.name}', which it cannot run")
        routines = dict(code for call in self.calls() if (code := call.own_code()))
        if (size := sum(routines.values())) > ROUTINE_BYTES:
            raise VerifyException(
                f"the routines of {self.callee} take {size} bytes of code, "
                f"but a core has room for {ROUTINE_BYTES}"
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.callee)
        self.print_operands(printer)
        self.print_settings(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        callee = SymbolRefAttr(parser.parse_symbol_name())
        operands = cls.parse_operands(parser)
        properties, attributes = cls.parse_settings(parser)
        properties["callee"] = callee
        return cls.create(operands=operands, properties=properties, attributes=attributes)


def _function(user: Operation, symbol: SymbolRefAttr) -> func.FuncOp:
    found = SymbolTable.lookup_symbol(user, symbol)
    if not isinstance(found, func.FuncOp) or found.is_declaration:
        raise VerifyException(f"{symbol} is not a function with a body")
    return found


@irdl_op_definition
class ReaderOp(KernelOp):
    """The data-movement kernel of a core's NCRISC processor: `ttnn.ReaderConfigDescriptor`.

    It runs on `num_cores` cores from `first_core` on, by default on all.

    1. The function takes the operands, returns nothing, and makes no compute call.

    ```mlir
    %tiles = ttkernel.circular_buffer {data_format = "Float16_b", pages = 2}
    ttkernel.reader @load(%tiles) {first_core = 1, num_cores = 16}
    ```
    """

    name = "ttkernel.reader"
    THREADS: ClassVar = Thread.READER


@irdl_op_definition
class WriterOp(KernelOp):
    """Like `reader`, on the BRISC processor and the other NoC: `ttnn.WriterConfigDescriptor`.

    ```mlir
    %tiles = ttkernel.circular_buffer {data_format = "Float16_b", pages = 2}
    ttkernel.writer @store(%tiles)
    ```
    """

    name = "ttkernel.writer"
    THREADS: ClassVar = Thread.WRITER


@irdl_op_definition
class ComputeOp(KernelOp):
    """The kernel that the unpack, math and pack threads each run: `ttnn.ComputeConfigDescriptor`.

    DST has two sections of 8 tiles of 16 bits. `fp32_dest_acc_en` makes them 4 tiles of 32 bits,
    and `dst_full_sync_en` joins them into one.

    1. The function takes the operands, returns nothing, and makes no data-movement call.

    ```mlir
    %tiles = ttkernel.circular_buffer {data_format = "Float16_b", pages = 2}
    ttkernel.compute @select(%tiles) {fp32_dest_acc_en = true}
    ```
    """

    name = "ttkernel.compute"
    fp32_dest_acc_en = flag_def()
    dst_full_sync_en = flag_def()
    THREADS: ClassVar = Thread.COMPUTE

"""The part of a kernel's header that tells where it runs and what it finds in L1 and DRAM."""

from collections.abc import Iterator

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from ...dialects import ttkernel as tt
from ...dialects.ttkernel.chips import dst_tiles
from ..package import spell
from ..printer import SourcePrinter


def describe_kernel(printer: SourcePrinter, kernel: tt.KernelOp) -> None:
    cores, width = kernel.core_range, tt.chip_of(kernel).grid_x
    where = f"cores {cores.start} to {cores[-1]}" if len(cores) > 1 else f"core {cores.start}"
    printer.comment("")
    printer.comment(f"The {_role(kernel)} kernel of {where}.")
    printer.comment(f"Core n is the logical core (ORIGIN_X + n % {width}, ORIGIN_Y + n / {width}).")
    if isinstance(kernel, tt.ComputeOp):
        wide, whole = bool(kernel.fp32_dest_acc_en), bool(kernel.dst_full_sync_en)
        printer.comment(f"DST holds {dst_tiles(wide, whole)} tiles of {32 if wide else 16} bits.")
    printer.steps(kernel.functions())
    buffers: list[tuple[str, ...]] = []
    tensors: list[tuple[str, ...]] = []
    for inside, given in zip(kernel.function.args, kernel.arguments, strict=True):
        name = inside.name_hint or f"argument {inside.index}"
        if not printer.is_used(inside):
            continue
        if isinstance(buffer := given.owner, tt.CircularBufferOp):
            size = f"{buffer.pages.value.data} x {buffer.page_bytes} B"
            buffers.append((name, size, str(buffer.format), _flow(buffer, kernel.launch)))
        elif isinstance(given.type, MemRefType):
            tensors.append((name, spell(given)))
    printer.table("Circular buffers, as pages x bytes:", buffers)
    printer.table("Tensors, in tiles of 32 x 32:", tensors)


def _role(kernel: tt.KernelOp) -> str:
    return kernel.name.removeprefix("ttkernel.")


def _flow(buffer: tt.CircularBufferOp, launch: tt.GenericOp) -> str:
    """For example `reader -> compute`: who pushes the buffer's pages, and who waits for them."""

    def callers(call: type[Operation]) -> str:
        roles = (
            _role(kernel)
            for kernel in launch.kernels
            for inside, given in zip(kernel.function.args, kernel.arguments, strict=True)
            if given is buffer.result
            and any(isinstance(op, call) for op in _users(inside, kernel.functions()))
        )
        return ", ".join(dict.fromkeys(roles))

    producers, consumers = callers(tt.CBPushBackOp), callers(tt.CBWaitFrontOp)
    return f"{producers} -> {consumers}" if producers and consumers else "scratch"


def _users(value: SSAValue, functions: list[func.FuncOp]) -> Iterator[Operation]:
    """The ops that use `value`, also in the functions that it is passed to."""
    for use in value.uses:
        yield (op := use.operation)
        if isinstance(op, func.CallOp):
            callee = next(f for f in functions if f.sym_name.data == op.callee.string_value())
            yield from _users(callee.args[use.index], functions)
        else:
            for result in op.results:
                if result.type == tt.CB:
                    yield from _users(result, functions)

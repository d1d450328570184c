"""Builders of Tensix programs, in which the vendor's calls read as Python.

A `Program` declares buffers and semaphores and builds three kernels. A kernel receives as arguments
whichever of them, and of the host's tensors, it uses.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1, i32
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from ....dialects import sfpu
from ....dialects import ttkernel as tt
from ....dialects.ttkernel import DataFormat, Setting
from ...builder import INDEX, Builder, Int, Named, Scalar, named
from ...host import HostBuilder
from .calls import TileOps
from .inits import Init, State, place_inits


@dataclass(frozen=True, eq=False)
class Buffer:
    """A circular buffer whose pages are tiles."""

    name: str
    format: DataFormat
    pages: int

    @property
    def page_bytes(self) -> int:
        return self.format.tile_bytes


@dataclass(frozen=True, eq=False)
class Semaphore:
    name: str


@dataclass(frozen=True, eq=False)
class Parameter:
    """An integer that each launch of a program sets anew."""

    name: str


Argument = Buffer | Semaphore | Parameter | SSAValue
"""What a kernel takes from its launch. An `SSAValue` is a tensor of the host."""


class KernelBuilder(Builder):
    """What all three kinds of kernel can do."""

    def __init__(self, name: str, chip: tt.Chip) -> None:
        super().__init__(name)
        self.chip = chip
        self.captured: dict[Argument, BlockArgument] = {}
        self._chosen: dict[Buffer, SSAValue] = {}

    def capture(self, argument: Argument) -> SSAValue:
        if isinstance(argument, Buffer) and argument in self._chosen:
            return self._chosen[argument]
        if argument not in self.captured:
            if isinstance(argument, SSAValue):
                name, type = argument.name_hint, argument.type
            else:
                name = argument.name
                type = next(t for kind, t in _TYPES.items() if isinstance(argument, kind))
            entry = self.function.body.block
            self.captured[argument] = entry.insert_arg(type, len(entry.args))
            self.captured[argument].name_hint = name
        return self.captured[argument]

    def __getitem__(self, parameter: Parameter) -> Int:
        return self.wrap(self.capture(parameter))

    def emit(
        self, call: type[tt.CallOp], *operands: Scalar | Argument, **settings: Setting
    ) -> tt.CallOp:
        """One call, as it is given. An `SSAValue` is a value of this kernel."""
        return self.add(call(*map(self._operand, operands), **settings))

    def _operand(self, given: Scalar | Argument) -> SSAValue:
        if isinstance(given, SSAValue):
            return given
        return self.value(given) if isinstance(given, Scalar) else self.capture(given)

    def ask(self, call: type[tt.CallOp], *operands: Scalar | Argument) -> Int:
        return self.wrap(self.emit(call, *operands).results[0])

    def core(self) -> Scalar:
        x = self.pure("x", tt.GetAbsoluteLogicalXOp)
        y = self.pure("y", tt.GetAbsoluteLogicalYOp)
        return named("core", named("y", y) * self.chip.grid_x + named("x", x))

    @contextmanager
    def strided(self, first: Scalar, end: int, step: int, *, name: str) -> Generator[Scalar]:
        """A loop from a `first` that is below `step`, so it runs once if `step` reaches `end`."""
        if step >= end:
            yield named(name, first)
            return
        with self.loop(first, end, step, name=name) as item:
            yield item

    def turns(self, start: Scalar, stop: Scalar, *, name: str) -> Iterator[Scalar]:
        """A loop whose work depends on its index. A dry run follows several of its turns."""
        with self.loop(start, stop, name=name) as index:
            yield index

    def choose(self, condition: Scalar, if_true: Buffer, if_false: Buffer) -> Buffer:
        """One of two buffers of the same format, chosen at run time."""
        if isinstance(condition, int) or if_true is if_false:
            return if_true if if_true is if_false or condition else if_false
        operands = self.value(condition, i1), self.capture(if_true), self.capture(if_false)
        chosen = replace(if_true)
        self._chosen[chosen] = self.add(arith.SelectOp(*operands), "source").result
        return chosen

    def wait_front(self, buffer: Buffer, pages: Scalar) -> None:
        self.emit(tt.CBWaitFrontOp, buffer, pages)

    def pop_front(self, buffer: Buffer, pages: Scalar) -> None:
        self.emit(tt.CBPopFrontOp, buffer, pages)

    def reserve_back(self, buffer: Buffer, pages: Scalar) -> None:
        self.emit(tt.CBReserveBackOp, buffer, pages)

    def push_back(self, buffer: Buffer, pages: Scalar) -> None:
        self.emit(tt.CBPushBackOp, buffer, pages)

    @contextmanager
    def consuming(self, buffer: Buffer, pages: Scalar = 1) -> Generator[None]:
        self.wait_front(buffer, pages)
        yield
        self.pop_front(buffer, pages)

    @contextmanager
    def producing(self, buffer: Buffer, pages: Scalar = 1) -> Generator[None]:
        self.reserve_back(buffer, pages)
        yield
        self.push_back(buffer, pages)


_STOCK_SFPU = (State.SFPU, State.REPLAY)
"""The vendor's SFPU calls may use the replay buffer. Our routines do not."""
_TYPES: dict[type, Attribute] = {Buffer: tt.CB, Semaphore: tt.SEMAPHORE, Parameter: INDEX}


class Mover(KernelBuilder):
    """A reader or a writer."""

    @contextmanager
    def filling(self, buffer: Buffer, pages: Scalar = 1) -> Generator[Scalar]:
        """Gives the address of free pages, and pushes them once the body's reads have landed."""
        with self.producing(buffer, pages):
            yield named("to", self.ask(tt.GetWritePtrOp, buffer))
            self.emit(tt.NocAsyncReadBarrierOp)

    @contextmanager
    def draining(self, buffer: Buffer, pages: Scalar = 1) -> Generator[Scalar]:
        """Gives the address of full pages, and pops them once the body's writes have landed."""
        with self.consuming(buffer, pages):
            yield named("from", self.ask(tt.GetReadPtrOp, buffer))
            self.emit(tt.NocAsyncWriteBarrierOp)

    def read_tile(self, tensor: SSAValue, page: Scalar, address: Scalar) -> None:
        self.emit(tt.NocAsyncReadPageOp, page, self.capture(tensor), address)

    def write_tile(self, address: Scalar, tensor: SSAValue, page: Scalar) -> None:
        self.emit(tt.NocAsyncWritePageOp, page, self.capture(tensor), address)

    def in_tile(self, tensor: SSAValue, page: Scalar, offset: Scalar) -> SSAValue:
        """The NoC address of a byte of a tile."""
        return self.ask(tt.TensorAccessorGetNocAddrOp, self.capture(tensor), page, offset).value

    def on_core(self, core: Scalar, address: Scalar) -> SSAValue:
        """The NoC address of a byte of a core's L1."""
        peer, grid_x = named("peer", core), self.chip.grid_x
        return self.ask(tt.GetNocAddrOp, peer % grid_x, peer // grid_x, address).value

    def read(self, source: SSAValue, address: Scalar, size: Scalar) -> None:
        self.emit(tt.NocAsyncReadOp, source, address, size)

    def write(self, address: Scalar, destination: SSAValue, size: Scalar) -> None:
        self.emit(tt.NocAsyncWriteOp, address, destination, size)

    def load(self, address: Scalar, offset: Scalar, *, bits: int) -> Int:
        """An element of the array of `bits`-bit words at an address of L1, as an i32."""
        return self.wrap(self.emit(tt.LoadFromL1Op, address, offset, bits=bits).results[0])

    def store(self, word: Scalar, address: Scalar, offset: Scalar, *, bits: int) -> None:
        self.emit(tt.StoreToL1Op, self.value(word, i32), address, offset, bits=bits)

    def signal(self, core: Scalar, semaphore: Semaphore) -> None:
        address = self.ask(tt.GetSemaphoreOp, semaphore)
        self.emit(tt.NocSemaphoreIncOp, self.on_core(core, address), 1)
        self.emit(tt.NocAsyncAtomicBarrierOp)

    def await_signal(self, semaphore: Semaphore) -> None:
        """Takes one signal. The next must be one that this kernel asks for afterwards."""
        address = self.ask(tt.GetSemaphoreOp, semaphore)
        self.emit(tt.NocSemaphoreWaitOp, address, 1)
        self.emit(tt.NocSemaphoreSetOp, address, 0)


class DstPart(NamedTuple):
    """Some tiles of DST, with the name and the explanation that emitted source gives them."""

    name: str
    first: int
    size: int = 1
    about: str = ""


class Compute(KernelBuilder, TileOps):
    """A compute kernel. The methods of this class get the inits they need; `emit` gets none."""

    _DIRECT: ClassVar = (DataFormat.UINT32, DataFormat.INT32)

    def __init__(self, name: str, host: HostBuilder) -> None:
        super().__init__(name, tt.chip_for(host.part))
        self.host = host
        self._needs: dict[Operation, list[Init]] = {}
        self._initial: dict[State, object] = {}
        self._packing = False
        self._firsts: dict[State, Buffer] = {}
        self._tile_names: dict[int, str] = {}

    def name_tiles(self, *parts: DstPart, title: str = "") -> None:
        """Names tiles of DST for the calls that follow. A `title` also lists them in the header."""
        self._tile_names = {
            first + n: f"dst_{name}{n if count > 1 else ''}"
            for name, first, count, _ in parts
            for n in range(count)
        }
        if title:
            lines = (
                f"  {f'{first}-{first + count - 1}' if count > 1 else first:<3}  {name}: {about}"
                for name, first, count, about in parts
                if count
            )
            self.describe("\n".join([title, *lines]))

    def _tile(self, tile: Scalar) -> Scalar:
        if isinstance(tile, int) and tile in self._tile_names:
            return Named(tile, self._tile_names[tile])
        return tile

    def start(self, source: Buffer, target: Buffer) -> None:
        self.emit(tt.ComputeKernelHwStartupOp, source, target)
        self._initial = {State.SOURCE: source.format, State.TARGET: target.format}

    def enclose(self, held: Sequence[Buffer]) -> None:
        """Puts `start` before what is built so far, and holds the `held` buffers throughout."""
        with self.inside(opening := Block()):
            # A kernel that only writes a constant unpacks nothing, but must still name a source.
            target = self._firsts[State.TARGET]
            self.start(self._firsts.get(State.SOURCE, target), target)
            for buffer in held:
                self.wait_front(buffer, buffer.pages)
        first = next(op for op in self.block.ops if not isinstance(op, arith.ConstantOp))
        self.block.insert_ops_before([opening.detach_op(op) for op in list(opening.ops)], first)
        for buffer in held:
            self.pop_front(buffer, buffer.pages)

    def place_inits(self) -> None:
        place_inits(self.function.body.block, self._needs, dict(self._initial))

    def outline(self, routine: "Routine", *arguments: Scalar | Buffer) -> None:
        """Calls a routine, which is built when it is first called. It sets up what it needs."""
        if routine.built is None:
            callee = Compute(routine.name, self.host)
            formals = [
                replace(each, name=name) if isinstance(each, Buffer) else Parameter(name)
                for name, each in zip(routine.parameters, arguments, strict=True)
            ]
            for formal in formals:
                callee.capture(formal)
            routine.body(callee, *(x if isinstance(x, Buffer) else callee[x] for x in formals))
            callee.place_inits()
            routine.built = callee
            self.host.kernel(callee.finish())
        callee = routine.built
        tables = list(callee.captured)[len(arguments) :]
        self.call(callee.function, *map(self._operand, (*arguments, *tables)))
        assert self.block.last_op
        self._needs[self.block.last_op] = [Init(callee.changed_states(), None, None)]
        for buffer in (self._like(each) for each in arguments if isinstance(each, Buffer)):
            self._firsts = {State.SOURCE: buffer, State.TARGET: buffer, **self._firsts}

    def changed_states(self) -> tuple[State, ...]:
        inits = (init for inits in self._needs.values() for init in inits)
        return tuple({state for init in inits for state in init.states})

    @contextmanager
    def visit(self) -> Generator[None]:
        """One use of DST. The body loads and computes, and ends with its packs."""
        self.acquire()
        yield
        self.emit(tt.TileRegsReleaseOp)

    def acquire(self) -> None:
        self.emit(tt.TileRegsAcquireOp)
        self._packing = False

    def release(self) -> None:
        """Ends a use of DST that `acquire` began, whether it packs or not."""
        self._start_packing()
        self.emit(tt.TileRegsReleaseOp)

    def _start_packing(self) -> None:
        if not self._packing:
            self.commit()

    def commit(self) -> None:
        """Hands DST to the packer. The first `pack` does so, unless each branch has its own."""
        self.emit(tt.TileRegsCommitOp)
        self.emit(tt.TileRegsWaitOp)
        self._packing = True

    def copy(self, source: Buffer, page: Scalar, tile: Scalar) -> None:
        op = self.emit(tt.CopyTileOp, source, page, self._tile(tile))
        self._unpacks(op, source, tt.CopyInitOp, (State.UNPACKING,))

    def transpose(self, source: Buffer, page: Scalar, tile: Scalar) -> None:
        op = self.emit(tt.TransposeTileOp, source, page, self._tile(tile))
        # Words are transposed in DST, by code that shares the SFPU calls' replay buffer.
        shared = (State.REPLAY,) if source.format in self._DIRECT else ()
        self._unpacks(op, source, tt.TransposeInitOp, (State.UNPACKING, *shared))

    def transpose_dest(self, tile: Scalar) -> None:
        op = self.emit(tt.TransposeDestOp, self._tile(tile), is_32bit=True)
        init = tt.TransposeDestInitOp
        self._needs[op] = [Init((State.UNPACKING, State.REPLAY), init, lambda: init(is_32bit=True))]

    def pack(self, tile: Scalar, target: Buffer, page: Scalar = 0) -> None:
        self._start_packing()
        op = self.emit(tt.PackTileOp, self._tile(tile), target, page, out_of_order_output=True)
        self._needs[op] = [self._init(tt.PackReconfigDataFormatOp, target, State.TARGET)]

    def elementwise(self, call: type[tt.SfpuOp], *operands: Scalar, **settings: Setting) -> None:
        """An elementwise call. One that takes a format works on raw words unless told otherwise."""
        row = call.CALL
        if row.formats:
            settings = {"data_format": DataFormat.UINT32, **settings}
        values = [
            self.value(operand, i32 if role == "param" else INDEX)
            for role, operand in zip(row.operands, operands, strict=True)
        ]
        init, shared = tt.SFPU_INITS[row.init], settings if row.pools else {}
        self._needs[self.emit(call, *values, **settings)] = [
            Init(_STOCK_SFPU, (init, *shared.values()), lambda: init(**shared))
        ]

    def run(self, routine: sfpu.Routine, *arguments: Scalar, tile: Scalar = 0) -> None:
        """Calls a routine, whose addresses count from a tile of DST. The module gets one copy."""
        name = self.host.once(routine, lambda: sfpu.RoutineOp(routine))
        op = self.add(sfpu.CallOp.of(name, [*map(self.value, (self._tile(tile), *arguments))]))
        self._needs[op] = [Init((State.SFPU,), sfpu.InitOp, sfpu.InitOp)]

    def network(self, call: type[tt.NetworkOp], *operands: Scalar, **mode: Setting) -> None:
        self._after_topk_init(self.emit(call, 0, *operands, **mode), bool(mode.get("fused")))

    def fuse(self) -> None:
        self._after_topk_init(self.emit(tt.TopkFuseTileOp, 0, largest=True), fused=True)

    def move_to_pack_half(self, tile: Scalar) -> None:
        self.emit(tt.TopkUint16MoveDestTileToPackHalfOp, tile)

    def _after_topk_init(self, op: Operation, fused: bool) -> None:
        key = tt.TopkTileInitOp, fused
        self._needs[op] = [Init(_STOCK_SFPU, key, lambda: tt.TopkTileInitOp(fused=fused))]

    def _unpacks(
        self, op: Operation, source: Buffer, init: type[tt.CallOp], states: tuple[State, ...]
    ) -> None:
        self._needs[op] = [
            self._init(tt.ReconfigDataFormatSrcaOp, source, State.SOURCE),
            replace(self._init(init, source, *states), key=(init, source.format)),
        ]

    def _init(self, call: type[tt.CallOp], buffer: Buffer, *states: State) -> Init:
        """An init for a buffer's format. It may move out of loops, so it names an argument."""
        buffer = self._like(buffer)
        value = self.captured[buffer]
        self._firsts.setdefault(states[0], buffer)
        return Init(states, buffer.format, lambda: call(value))

    def _like(self, buffer: Buffer) -> Buffer:
        """The buffer, or if it was chosen at run time, an argument of the same format."""
        buffers = (each for each in self.captured if isinstance(each, Buffer))
        alike = (each for each in buffers if each.format == buffer.format)
        return buffer if buffer in self.captured else next(alike)


@dataclass
class Routine:
    """A function that the compute kernels of a module share."""

    name: str
    parameters: Sequence[str]
    body: Callable[..., None]
    """Takes a kernel, and an argument for each parameter."""
    built: Compute | None = None


class Program:
    """A reader, a compute kernel and a writer, which may be launched many times."""

    def __init__(self, host: HostBuilder, name: str) -> None:
        self.host, self.name = host, name
        self.chip = tt.chip_for(host.part)
        self._kernels: list[tuple[type[tt.KernelOp], str, list[Argument], dict[str, Setting]]] = []

    @contextmanager
    def reader(self, **settings: Setting) -> Generator[Mover]:
        yield (kernel := Mover(f"{self.name}_reader", self.chip))
        self._add(tt.ReaderOp, kernel, settings)

    @contextmanager
    def writer(self, **settings: Setting) -> Generator[Mover]:
        yield (kernel := Mover(f"{self.name}_writer", self.chip))
        self._add(tt.WriterOp, kernel, settings)

    @contextmanager
    def compute(self, **settings: Setting) -> Generator[Compute]:
        """The settings are those of `ttkernel.compute`, but DST has 32 bits by default."""
        yield (kernel := Compute(f"{self.name}_compute", self.host))
        kernel.place_inits()
        self._add(tt.ComputeOp, kernel, {"fp32_dest_acc_en": True, **settings})

    def _add(
        self, kind: type[tt.KernelOp], kernel: KernelBuilder, settings: dict[str, Setting]
    ) -> None:
        function = kernel.finish()
        used = [each for each, value in kernel.captured.items() if value.first_use is not None]
        for value in kernel.captured.values():
            if value.first_use is None:
                function.body.block.erase_arg(value)
        function.update_function_type()
        self._kernels.append((kind, self.host.kernel(function), used, settings))

    def launch(self, cores: int, **parameters: int) -> None:
        resources: dict[Argument, tt.ResourceOp] = {}

        def operand(argument: Argument) -> SSAValue:
            if isinstance(argument, SSAValue):
                return argument
            if isinstance(argument, Parameter):
                return self.host.value(parameters[argument.name])
            if argument not in resources:
                resources[argument] = (
                    tt.CircularBufferOp(data_format=argument.format, pages=argument.pages)
                    if isinstance(argument, Buffer)
                    else tt.SemaphoreOp()
                )
                resources[argument].results[0].name_hint = argument.name
            return resources[argument].results[0]

        kernels = [
            kind(callee, [operand(each) for each in arguments], **settings)
            for kind, callee, arguments, settings in self._kernels
        ]
        self.host.add(tt.GenericOp(cores, [*resources.values(), *kernels]))

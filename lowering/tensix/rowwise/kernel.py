"""One launch of a schedule: its reader, its compute kernel and its writer."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager

from xdsl.dialects.builtin import bf16

from ....dialects import sfpu
from ....dialects.sfpu import address
from ....dialects.sfpu.base import TILE_VECTORS
from ....dialects.ttkernel import costs
from ....dialects.ttkernel.chips import TILE
from ...builder import Scalar, minimum, named
from ...chunks import ceil_div
from ...host import HostBuilder
from ...planning import Unsupported
from ..builder.kernel import Buffer, Compute, DstPart, KernelBuilder, Mover
from ..builder.stages import Room
from ..builder.tiles import build_program
from ..builder.words import SPARE
from . import columns, picking
from .columns import SCRATCH, Form
from .exchange import Pool, Round, number_pieces
from .geometry import CHUNK, Geometry
from .graph import BlockSums, Node, Output, Reduce, closure, needs_one_piece
from .ports import Handed, Inlet, Outlet, Settings, Share, Stored, Tensor
from .schedule import InTile, Keeping, Repetition, Schedule, Stash, Sweep
from .sweeps import FIRST, SEGMENT, SweepCode, loop_routines

_METHOD = (
    "In row-wise work, each lane of the vector unit has a row, or a piece of one, and each vector "
    "is a column. A sweep goes along the columns once. DST holds each row's state first, then the "
    "tiles that the sweep writes and those that it reads. Its last tile takes spilled registers."
)
_Packed = tuple[int, Form, Buffer]
"""A tile of DST, its form, and the buffer that it goes to."""


class RowKernel:
    """Computes `outputs` from the nodes that `tensors` holds. Building it adds nothing to a host.

    The compute kernel holds DST from the first step to the last. Packing needs DST to be handed
    over, which loses what it holds, so the state then goes through L1.
    """

    def __init__(
        self,
        outputs: Mapping[Output, Tensor],
        tensors: Mapping[Node, Tensor],
        shape: Geometry,
        keeping: Keeping,
    ) -> None:
        self.shape, self.form = shape, Form.of_words(shape.chip)
        self.schedule = schedule = Schedule(list(outputs), tensors, shape, keeping)
        self.nodes = closure(outputs, tensors)
        self.tensors = {node: tensors[node] for node in self.nodes if node in tensors}
        self.stashes: dict[Node, Stored] = {}
        """The values that are kept in L1, or pass to or from a selection there."""
        self.handed: dict[Tensor, Stored] = {}
        for node, tensor in (*self.tensors.items(), *outputs.items()):
            if isinstance(tensor, Handed):
                stored = self._stored(f"{tensor.name}_columns", node, tensor.tiles)
                self.stashes[node] = self.handed[tensor] = stored
        for sink in (x for sweep in schedule.sweeps for x in sweep.sinks if isinstance(x, Stash)):
            name = f"kept_{sink.operands[0].name or 'values'}"
            self.stashes[sink] = self._stored(name, sink)
        self.outlets: dict[Node, Outlet] = {
            node: Outlet(each, shape) for node, each in outputs.items() if node not in self.stashes
        }
        self.inlets = self._inlets(keeping)
        if len(schedule.settings) > TILE_VECTORS:
            raise Unsupported("it has too many operands with one value a row")
        given = [tensors[node] for node in schedule.settings]
        self.settings = Settings(given, shape) if given else None
        self.saved = self.form.buffer("state", max(schedule.state_tiles, 1))
        self.rounds = [Round(shape, number) for number in range(len(shape.radices))]
        self.code = {x: SweepCode(schedule, x, self._tiles_of(x)) for x in schedule.sweeps}
        self.pools = {sweep: list(self._pools(sweep)) for sweep in schedule.sweeps}
        repetitions = (step for step in schedule.steps if isinstance(step, Repetition))
        self.loops = {step: loop_routines(schedule, step) for step in repetitions}
        self.numbering = number_pieces(schedule) if shape.pieces > 1 else None
        self.name = schedule.sweeps[-1].name

    def _stored(self, name: str, node: Node, tiles: int | None = None) -> Stored:
        form = Form.HIGH if node.element == bf16 else self.form
        return Stored(form, form.buffer(name, tiles or self.shape.tiles(node.width)), node.width)

    def _inlets(self, keeping: Keeping) -> dict[Node, Inlet]:
        """An operand that several sweeps read is held in L1."""
        inlets: dict[Node, Inlet] = {}
        for node, tensor in self.tensors.items():
            reads = sum(x.repeats for x in self.schedule.sweeps if node in x.leaves.values())
            if node.width > 1 and node not in self.stashes:
                is_held = reads > 1 and keeping is not Keeping.NOWHERE
                inlets[node] = Inlet(tensor, self.shape, is_held)
        return inlets

    def _written(self, sweep: Sweep) -> list[Node]:
        return [sink for sink in sweep.sinks if isinstance(sink, Output | Stash)]

    def _loaded(self, sweep: Sweep) -> list[Node]:
        holders = dict.fromkeys(sweep.leaves.values())
        return [node for node in holders if node in self.inlets or node in self.stashes]

    def _tiles_of(self, sweep: Sweep) -> dict[Node, int]:
        """DST holds the state, then the tiles that are packed, picked from, and unpacked."""
        first, written = self.schedule.state_tiles, self._written(sweep)
        loaded = self._loaded(sweep)
        picked = [x for x in sweep.sinks if isinstance(x, InTile)]
        picked = [x for x in picked if sweep.leaves.get(x.operands[0]) not in loaded]
        tiles = {node: n for n, node in enumerate([*written, *picked, *loaded], first)}
        # The low plane of a packed tile goes `SPARE` tiles further.
        packed = first + max(len(written), bool(self.rounds))
        if first + len(tiles) + bool(sweep.block) > SCRATCH or packed > (
            SPARE if self.form.pages > 1 else SCRATCH
        ):
            raise Unsupported("one step needs more values than DST holds")
        return tiles

    def _pools(self, sweep: Sweep) -> Iterator[Pool]:
        reductions = _pooled(sweep) if self.shape.pieces > 1 else []
        for first in range(0, len(reductions), CHUNK):
            chunk = reductions[first : first + CHUNK]
            yield Pool(self.schedule, sweep, chunk, self.schedule.state_tiles)

    def allocate(self, host: HostBuilder) -> None:
        for outlet in self.outlets.values():
            outlet.tensor.allocate(host)

    def launch(self, host: HostBuilder) -> None:
        self.allocate(host)

        def read(b: Mover) -> None:
            with self._each_share(b) as share:
                self.read(b, share)

        def compute(b: Compute) -> None:
            with self._each_share(b) as share, self.holding_settings(b):
                self.compute(b, share.node)

        def write(b: Mover) -> None:
            first_pages = [each.first_page(b) for each in self.rounds]
            with self._each_share(b) as share:
                self.write(b, share, first_pages)

        program = build_program(host, self.name, read, compute, write, dst_full_sync_en=True)
        program.launch(self.shape.groups * self.shape.split)

    @contextmanager
    def _each_share(self, b: KernelBuilder) -> Generator[Share]:
        shape = self.shape
        group = b.core() // shape.split if shape.groups > 1 else 0
        node = named("node", b.core() % shape.split) if self.rounds else 0
        with b.strided(group, shape.tile_rows, shape.groups, name="tile_row") as tile_row:
            yield Share(tile_row, 0, node)

    def _each_sweep(self, b: KernelBuilder) -> Iterator[Sweep]:
        """The sweeps in order, within their loops."""
        for step in self.schedule.steps:
            if isinstance(step, Repetition):
                with b.loop(0, step.loop.count, name="iteration"):
                    yield from step.body
            else:
                yield step

    def _each_tile(self, b: KernelBuilder, sweep: Sweep) -> Iterator[Scalar]:
        with b.loop(0, ceil_div(self.code[sweep].columns, TILE), name="tile") as tile:
            yield tile

    def _each_block(
        self, b: KernelBuilder, sweep: Sweep, tile: Scalar
    ) -> Iterator[tuple[Scalar, Scalar]]:
        """Each block and its tile. The lanes of a sweep through one block need that from all."""
        yield 0, tile
        if sweep.block and (blocks := self.shape.blocks(sweep.width)) > 1:
            length, last = self.shape.block_tiles(sweep.width), self.shape.tiles(sweep.width) - 1
            with b.loop(1, blocks, name="block") as block:
                yield block, named("block_tile", minimum(block * length + tile, last))

    def _held(self) -> list[Inlet]:
        return [inlet for inlet in self.inlets.values() if inlet.is_held]

    def _inlets_of(self, sweep: Sweep) -> list[Inlet]:
        return [self.inlets[node] for node in self._loaded(sweep) if node in self.inlets]

    def _filled_during(self, inlet: Inlet) -> Sweep | None:
        """The first sweep that needs a held operand, if that goes through all of it just once."""
        first = next(each for each in self.schedule.sweeps if inlet in self._inlets_of(each))
        return first if first in self.schedule.steps and first.needed == first.width else None

    def read(self, b: Mover, share: Share) -> None:
        b.phase("read the operands")
        ahead = [inlet for inlet in self._held() if not self._filled_during(inlet)]
        for tiles in dict.fromkeys(inlet.tiles for inlet in ahead):
            with b.loop(0, tiles, name="tile") as tile:
                for inlet in (each for each in ahead if each.tiles == tiles):
                    inlet.read(b, share, tile)
        for sweep in self._each_sweep(b):
            for tile in self._each_tile(b, sweep):
                for inlet in self._inlets_of(sweep):
                    if not inlet.is_held or self._filled_during(inlet) is sweep:
                        for _, each in self._each_block(b, sweep, tile):
                            inlet.read(b, share, each)

    def write(self, b: Mover, share: Share, first_pages: Sequence[Scalar] = ()) -> None:
        if self.settings:
            b.phase("read each row's settings")
            self.settings.fill(b, share)
        for sweep in self._each_sweep(b):
            b.phase(f"write {sweep.words}")
            for tile in self._each_tile(b, sweep):
                for sink in sweep.sinks:
                    if sink in self.outlets:
                        self.outlets[sink].write(b, share, tile)
            b.phase(f"pool {sweep.words}")
            for _ in self.pools[sweep]:
                for each, first_page in zip(self.rounds, first_pages, strict=True):
                    each.meet(b, share.node, first_page)

    @contextmanager
    def holding_settings(self, b: Compute) -> Generator[None]:
        """Around the calls of `compute` for one band of rows."""
        yield
        if self.settings:
            b.pop_front(self.settings.buffer, self.form.pages)

    def compute(self, b: Compute, node: Scalar) -> None:
        b.describe(_METHOD)
        b.name_tiles(self._state)
        b.acquire()
        b.phase("load the settings")
        if self.settings:
            b.wait_front(self.settings.buffer, self.form.pages)
            self._restore(b, self.settings.buffer, 0, range(len(self.schedule.settings)))
        if self.numbering:
            b.run(self.numbering, node * self.shape.fold)
        for step in self.schedule.steps:
            if isinstance(step, Repetition):
                self._repeat(b, step, node)
            else:
                self._sweep(b, step, node)
        if not self._ends_by_packing:
            b.release()
        for inlet in self._held():
            _drop(b, inlet.buffer, inlet.tiles * inlet.form.pages)
        self._drop_stashes(b, [each for each in self.schedule.steps if isinstance(each, Sweep)])
        for result in (each for each in self.tensors if each in self.stashes):
            _drop(b, self.stashes[result].buffer)

    @property
    def _ends_by_packing(self) -> bool:
        """Whether the last tile lies outside a loop, so DST need not be taken back after it."""
        last = self.schedule.steps[-1]
        if not isinstance(last, Sweep) or self.pools[last] or not self._written(last):
            return False
        return self.code[last].columns % TILE > 0 or self.code[last].columns == TILE

    @property
    def _state(self) -> DstPart:
        return DstPart("state", 0, self.schedule.state_tiles)

    def _repeat(self, b: Compute, step: Repetition, node: Scalar) -> None:
        start, advance = self.loops[step]
        b.run(start)
        with b.loop(0, step.loop.count, name="iteration"):
            for sweep in step.body:
                self._sweep(b, sweep, node)
            b.run(advance)
            self._drop_stashes(b, step.body)

    def _drop_stashes(self, b: Compute, sweeps: Sequence[Sweep]) -> None:
        for sink in (each for sweep in sweeps for each in sweep.sinks if isinstance(each, Stash)):
            _drop(b, self.stashes[sink].buffer)

    def _sweep(self, b: Compute, sweep: Sweep, node: Scalar) -> None:
        code = self.code[sweep]
        b.phase(f"sweep for {sweep.words}")
        parts = (DstPart(value.name or "columns", tile) for value, tile in code.tiles.items())
        b.name_tiles(self._state, *parts)
        if code.start.instructions:
            b.run(code.start)
        whole, rest = divmod(code.columns, TILE)
        if whole == 1:
            self._tile(b, code, 0, TILE)
        elif whole:
            with b.loop(0, whole, name="tile") as tile:
                self._tile(b, code, tile, TILE)
        if rest:
            self._tile(b, code, whole, rest)
        for pool in self.pools[sweep]:
            b.phase(f"pool {sweep.words}")
            self._pool(b, pool, node)

    def _load(self, b: Compute, node: Node, tile: Scalar, count: int, target: int) -> None:
        if node in self.inlets:
            self.inlets[node].load(b, tile, count, target)
        else:
            form, buffer, _ = self.stashes[node]
            b.wait_front(buffer, (tile + 1) * form.pages)
            form.unpack(b, buffer, tile, target)
            columns.repack(b, form, Form.WHOLE, columns.vectors_of(count), target)

    def _tile(self, b: Compute, code: SweepCode, tile: Scalar, count: int) -> None:
        sweep, schedule = code.sweep, self.schedule
        for node in self._loaded(sweep):
            target, spare = code.tiles[node], max(code.tiles.values()) + 1
            for number, (block, each) in enumerate(self._each_block(b, sweep, tile)):
                self._load(b, node, each, count, spare if number else target)
                if number and sweep.block:
                    b.run(picking.keeping_block(schedule.slot(sweep.block), spare, target), block)
        whole = count - count % code.stride
        if whole and code.body(code.stride).instructions:
            with b.loop(0, whole, code.stride, name="column") as column:
                _call(b, code.body(code.stride), tile, column)
        if count > whole and code.body(count - whole).instructions:
            _call(b, code.body(count - whole), tile, whole)
        for routine, slots in code.picks(count):
            with b.loop(0, slots.stop, slots.step, name="slot") as slot:
                offered = {"first": named("first", tile * TILE), "slot": slot}
                b.run(routine, *(offered[name] for name in routine.parameters))
        if written := self._written(sweep):
            packed = [self._ready(b, sink, count, code.tiles[sink]) for sink in written]
            is_last = isinstance(tile, int) and not self.pools[sweep]
            is_last = is_last and code.columns == tile * TILE + count
            if is_last and sweep is schedule.steps[-1]:
                _pack(b, packed)
            else:
                self._hand_over(b, schedule.live(sweep, afterwards=is_last), packed)

    def _ready(self, b: Compute, sink: Node, count: int, tile: int) -> _Packed:
        if outlet := self.outlets.get(sink):
            outlet.make_tile(b, count, tile)
            return tile, outlet.form, outlet.buffer
        form, buffer, _ = self.stashes[sink]
        if isinstance(sink, Output):
            b.run(columns.to_tile(form, count), tile=tile)
        else:
            columns.repack(b, Form.WHOLE, form, columns.vectors_of(count), tile)
        return tile, form, buffer

    def _pool(self, b: Compute, pool: Pool, node: Scalar) -> None:
        if self.shape.fold > 1:
            b.run(pool.across_lanes)
        for each in self.rounds:
            b.run(pool.offer)
            packed = pool.tile, self.form, each.offered
            self._hand_over(b, self.schedule.live(pool.sweep), [packed])
            with b.consuming(each.collected, self.form.pages):
                self.form.unpack(b, each.collected, 0, pool.tile)
            collect = pool.collect(each.radix)
            b.run(collect, *(each.digit(node) for _ in collect.parameters))

    def _hand_over(self, b: Compute, slots: Sequence[int], packed: Sequence[_Packed]) -> None:
        """Packs some tiles, and takes DST back with the given slots as they were."""
        state = _by_tile(slots)
        for tile, vectors in state.items():
            columns.repack(b, Form.WHOLE, self.form, vectors, tile)
        _pack(b, [*packed, *((tile, self.form, self.saved) for tile in state)])
        b.acquire()
        for tile in state:
            with b.consuming(self.saved, self.form.pages):
                self._restore(b, self.saved, tile, slots)

    def _restore(self, b: Compute, source: Buffer, tile: int, slots: Sequence[int]) -> None:
        self.form.unpack(b, source, 0, tile)
        columns.repack(b, self.form, Form.WHOLE, _by_tile(slots)[tile], tile)

    def takes(self, host: HostBuilder) -> Room:
        """What the kernel takes of a core. The writer has one more buffer, for the settings."""
        self.compute(trial := _Trial(host), 0)
        buffers = [each for each in trial.captured if isinstance(each, Buffer)]
        buffers += [self.settings.staging] if self.settings else []
        code = sum(routine.code_bytes for routine in trial.routines)
        return Room(code, sum(each.pages * each.page_bytes for each in buffers), len(buffers))

    def best_shape(self) -> Geometry:
        """The geometry under which these sweeps would be fastest."""
        whole = Geometry(self.shape.chip, self.shape.rows)
        if any(needs_one_piece(node) for node in self.nodes if node not in self.tensors):
            return whole
        folds = not any(x.tensor.is_shared(whole.rows) for x in self.inlets.values())
        shapes = whole.variants(max(x.width for x in self.nodes), folds)
        return min(shapes, key=lambda shape: shape.rounds * self.cycles(shape))

    def cycles(self, shape: Geometry) -> float:
        """An estimate of one call of `compute`, for the same routines under another geometry."""
        chip, fabric, total = shape.chip, costs.fabric(shape.chip), 0.0
        issue = costs.NOC_ISSUE_CYCLES + 12 * costs.SCALAR_OP_CYCLES
        move = self.form.pages * columns.from_tile(Form.HIGH, TILE).cost(chip).cycles
        meetings = sum(
            2 * (fabric.core_latency + move) + radix * (1 + self.form.pages) * issue
            for radix in shape.radices
        )
        for sweep, code in self.code.items():
            count = min(sweep.needed, shape.tiles(sweep.width) * TILE)
            body = code.body(code.stride).cost(chip).cycles / code.stride
            body /= shape.blocks(sweep.width) if sweep.block else 1
            picks = code.picks(picked := min(count, TILE))
            body += sum(len(slots) * each.cost(chip).cycles for each, slots in picks) / picked
            moves = move * (len(self._loaded(sweep)) + 3 * len(self._written(sweep)))
            ports = sum(node in self.inlets or node in self.outlets for node in code.tiles)
            waiting = ports * (fabric.dram_latency + 2 * shape.fold * issue) * ceil_div(count, TILE)
            working = body * count + moves * ceil_div(count, TILE)
            pools = ceil_div(len(_pooled(sweep)), CHUNK)
            total += sweep.repeats * (max(working, waiting) + pools * meetings)
        return total


class _Trial(Compute):
    """A compute kernel that is built only to see what it takes."""

    def __init__(self, host: HostBuilder) -> None:
        super().__init__("trial", host)
        self.routines = set[sfpu.Routine]()

    def run(self, routine: sfpu.Routine, *arguments: Scalar, tile: Scalar = 0) -> None:
        self.routines.add(routine)


def _pooled(sweep: Sweep) -> list[Reduce]:
    return [each for each in sweep.reductions if not isinstance(each, BlockSums)]


def _pack(b: Compute, packed: Sequence[_Packed]) -> None:
    """Ends a use of DST."""
    for tile, form, buffer in packed:
        with b.producing(buffer, form.pages):
            form.pack(b, tile, buffer)
    b.release()


def _drop(b: Compute, buffer: Buffer, pages: int | None = None) -> None:
    """Ends the use of pages that have been held."""
    with b.consuming(buffer, pages or buffer.pages):
        pass


def _by_tile(slots: Sequence[int]) -> dict[int, tuple[int, ...]]:
    """The addresses of some slots within each of their tiles."""
    tiles = dict.fromkeys(slot // TILE_VECTORS for slot in slots)
    return {
        tile: tuple(address(0, x % TILE_VECTORS) for x in slots if x // TILE_VECTORS == tile)
        for tile in tiles
    }


def _call(b: Compute, routine: sfpu.Routine, tile: Scalar, column: Scalar) -> None:
    def argument(name: str) -> Scalar:
        if name == FIRST:
            return named("at", columns.column_address(column))
        return (tile * TILE + column) // int(name.removeprefix(SEGMENT)) * address(0, 1)

    b.run(routine, *map(argument, routine.parameters))

"""The two ends of every selection: elements become records, and records become results."""

from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import i16, i32
from xdsl.ir import SSAValue

from .....dialects import ttkernel as tt
from .....dialects.host import buffer_type
from .....dialects.ttkernel import DataFormat
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, equal, minimum, named
from ....host import HostBuilder
from ...builder.calls import TileOps
from ...builder.kernel import Buffer, Compute, Mover
from ...builder.tiles import Feed, offset_in_tile
from ...builder.words import SPARE, Words
from ...keys import PADDING
from ..estimates import WRITE
from .records import INDEX, KEY, SLOTS, Records


def alloc_words(host: HostBuilder, name: str, words: Words, tiles: int) -> SSAValue:
    """A tensor that holds tiles of words page by page, as they lie in L1."""
    element = i32 if words.FORMAT.element_bytes == 4 else i16
    return host.alloc(name, element, (tiles * words.PAGES * TILE, TILE))


@dataclass(frozen=True)
class Input:
    """Feeds a row to the networks, a pair of tiles at a time, padded to `padded_tiles`."""

    records: Records
    padded_tiles: int
    stores_padding: bool = True
    """False if padding, should there be any, is dropped before it leaves DST."""
    origin: Scalar = 0
    """The tile whose first element gets index 0."""

    @property
    def feed(self) -> Feed:
        return self.records.feed

    @property
    def tiles(self) -> int:
        return self.records.selection.tiles(self.records.fold)

    @property
    def span(self) -> int:
        """How many elements of a row one tile holds."""
        return TILE * self.records.fold

    @property
    def is_padded(self) -> bool:
        return self.padded_tiles * self.span > self.records.selection.width

    def _is_real(self, tile: Scalar) -> Scalar:
        return tile < self.tiles if self.padded_tiles > self.tiles else True

    def read(
        self, b: Mover, tensor: SSAValue, tile_row: Scalar, first: Scalar, end: Scalar
    ) -> None:
        feed = self.feed
        with (
            b.loop(first, end, 2, name="pair") as pair,
            b.filling(feed.buffer, 2 * feed.pages) as address,
            b.loop(0, 2, name="slot") as slot,
            b.when(self._is_real(pair + slot)),
        ):
            to = address + slot * (feed.pages * feed.buffer.page_bytes)
            feed.read(b, tensor, tile_row, pair + slot, to)

    def load_pair(self, b: Compute, first: Scalar) -> None:
        """Puts the records of tiles `first` and `first + 1` into DST."""
        records, feed = self.records, self.feed
        home = SPARE if feed.overwrites_dst else KEY
        with b.consuming(feed.buffer, 2 * feed.pages), b.loop(0, 2, name="slot") as slot:
            with b.when(self._is_real(first + slot)):
                self.load_keys(b, slot, home + slot)
                if ragged := records.selection.width % self.span:
                    with b.when(equal(first + slot, self.tiles - 1)):
                        records.pad(b, home + slot, ragged)
            if self.padded_tiles > self.tiles:
                with b.otherwise():
                    b.fill_tile_int(home + slot, PADDING)
        if feed.overwrites_dst:
            for slot in SLOTS:
                b.copy_dest_values(home + slot, KEY + slot)
        records.number(b, [(first - self.origin + slot) * self.span for slot in SLOTS])

    def load_keys(self, ops: TileOps, index: Scalar, tile: Scalar) -> None:
        self.feed.load(ops, index, tile)
        self.records.encode(ops, tile, self.is_padded and self.stores_padding)


@dataclass(frozen=True)
class Lanes:
    """Results that go on from lane to lane, each of `tiles` tiles and, transposed, `rows` rows."""

    tiles: int
    rows: int

    def write(
        self, b: Mover, address: Scalar, buffer: Buffer, tensor: SSAValue, page: Scalar
    ) -> None:
        """Puts the rows of its lane at the top of a page, whose other rows are padding."""
        size, top = buffer.format.element_bytes, page // self.tiles * self.rows
        for column in (0, FACE):
            target = b.in_tile(tensor, page, offset_in_tile(0, column) * size)
            b.write(address + offset_in_tile(top, column) * size, target, self.rows * FACE * size)


@dataclass(frozen=True)
class Output:
    """Turns sorted tiles of records into tiles of the results."""

    records: Records

    @cached_property
    def buffers(self) -> dict[int, Buffer]:
        """The buffer of each result that is wanted, by its tile of DST."""
        records, selection = self.records, self.records.selection
        values = Buffer("out_values", records.element_format, 4)
        indices = Buffer("out_indices", DataFormat.INT32, 4)
        wanted = (KEY, values, selection.values), (INDEX, indices, selection.indices)
        return {tile: buffer for tile, buffer, is_wanted in wanted if is_wanted}

    def allocate(self, host: HostBuilder, source: SSAValue) -> dict[int, SSAValue]:
        """The tensor of each result that is wanted, by its tile of DST."""
        selection, names = self.records.selection, {KEY: "values", INDEX: "indices"}
        elements = {KEY: buffer_type(source).element_type, INDEX: i32}
        shape = (selection.rows,) if selection.reduces else (selection.rows, selection.k)
        return {tile: host.alloc(names[tile], elements[tile], shape) for tile in self.buffers}

    def emit(self, b: Compute, source: Buffer, tile: Scalar) -> None:
        for buffer in self.buffers.values():
            b.reserve_back(buffer, 1)
        with b.visit():
            self.convert(b, source, tile)
        for buffer in self.buffers.values():
            b.push_back(buffer, 1)

    def convert(self, ops: TileOps, source: Buffer, tile: Scalar) -> None:
        """A result of rank 1 is the first row of a tile, so a reduction needs no transposing."""
        records, selection = self.records, self.records.selection
        records.load(ops, source, tile, 0, transposed=not selection.reduces)
        if selection.indices:
            records.decode_index(ops)
        if selection.values:
            records.decode_value(ops)
        if selection.values and records.element_format == DataFormat.UINT16:
            ops.right_shift_tile(KEY, 16)
            ops.move_to_pack_half(KEY)
        for part, buffer in self.buffers.items():
            ops.pack(part, buffer)

    def write(
        self,
        b: Mover,
        tensors: dict[int, SSAValue],
        tile_row: Scalar,
        first: Scalar,
        end: Scalar,
        lanes: Lanes | None = None,
    ) -> None:
        """Writes tiles `first` to `end` of the results, and those that further `lanes` hold."""
        count = self.records.selection.output_tiles
        b.phase(WRITE)
        with b.loop(first, minimum(end, count), name="tile") as tile:
            for buffer in self.buffers.values():
                b.wait_front(buffer, 1)
            ports = [
                (b.ask(tt.GetReadPtrOp, each), each, tensors[part])
                for part, each in self.buffers.items()
            ]
            with b.strided(tile, count, lanes.tiles if lanes else count, name="place") as place:
                for address, _, tensor in ports:
                    b.write_tile(address, tensor, named("page", tile_row * count + place))
            b.emit(tt.NocAsyncWriteBarrierOp)
            if lanes:
                with b.loop(tile + lanes.tiles, count, lanes.tiles, name="place") as place:
                    for address, buffer, tensor in ports:
                        lanes.write(b, address, buffer, tensor, place)
                b.emit(tt.NocAsyncWriteBarrierOp)
            for buffer in self.buffers.values():
                b.pop_front(buffer, 1)

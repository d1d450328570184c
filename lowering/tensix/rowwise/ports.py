"""The two ends of a row-wise kernel: tensors become columns, and columns become tensors."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.dialects.builtin import bf16
from xdsl.ir import Attribute, SSAValue

from ....dialects import ttkernel as tt
from ....dialects.sfpu import address
from ....dialects.ttkernel import DataFormat
from ....dialects.ttkernel.chips import FACE, TILE
from ...builder import Scalar, equal, minimum, named, select, unequal
from ...chunks import ceil_div
from ...host import HostBuilder
from ...planning import Unsupported
from ..builder.dry import DryMover, stand_in
from ..builder.kernel import Buffer, Compute, Mover
from ..builder.tiles import offset_in_tile
from . import columns
from .columns import Form
from .geometry import Geometry

LINE = 64
"""Reads of this many aligned bytes of DRAM are legal on both chips."""


@dataclass(eq=False)
class Tensor:
    """A tensor in DRAM. Planning comes before the host has a buffer for it."""

    name: str
    element: Attribute
    shape: tuple[int, ...]
    held: SSAValue | None = None

    @property
    def buffer(self) -> SSAValue:
        assert self.held, f"{self.name} has not been made yet"
        return self.held

    def allocate(self, host: HostBuilder) -> SSAValue:
        self.held = host.alloc(self.name, self.element, self.shape)
        return self.held

    @property
    def size(self) -> int:
        """The bytes of an element."""
        return 2 if self.element == bf16 else 4

    @property
    def across(self) -> int:
        """How many tiles hold 32 rows. A tensor of rank 1 lies in the top row of its tiles."""
        return ceil_div(self.shape[1], TILE) if len(self.shape) == 2 else 1

    def form(self, chip: tt.Chip) -> Form:
        return Form.HIGH if self.element == bf16 else Form.of_words(chip)

    def is_shared(self, rows: int) -> bool:
        """Whether its one row serves several."""
        return self.shape[0] < rows


@dataclass(eq=False)
class Handed(Tensor):
    """A matrix that passes between a selection and a stage of its kernel, and never leaves L1."""

    tiles: int | None = None
    """How many tiles a core holds, unless that is its piece of the rows."""


class Stored(NamedTuple):
    """A matrix in L1, as tiles of columns."""

    form: Form
    buffer: Buffer
    width: int


@dataclass(frozen=True)
class Share:
    """The part of the tensors that a core is working on."""

    tile_row: Scalar
    top: Scalar
    """Where a selection's band starts in that row of tiles."""
    node: Scalar


def _local_read(b: Mover, source: Scalar, target: Scalar, size: int) -> None:
    b.read(b.on_core(b.core(), source), target, size)


class Inlet:
    """Brings a matrix to DST. If it is *held*, a core's share stays in L1 from sweep to sweep."""

    def __init__(self, tensor: Tensor, shape: Geometry, is_held: bool) -> None:
        self.tensor, self.shape, self.is_held = tensor, shape, is_held
        self.form, self.tiles = tensor.form(shape.chip), shape.tiles(tensor.shape[1])
        # With room for two shares, the reader can be a row of tiles ahead.
        ahead = 2 if shape.rounds > 1 and self.tiles <= 16 else 1
        if shape.fold > 1 and tensor.is_shared(shape.rows):
            raise Unsupported("it cannot fold a row that all rows share")
        if shape.lane_rows * FACE * tensor.size < shape.chip.dram_read_alignment:
            raise Unsupported("its pieces are too low to be read from DRAM")
        self.buffer = self.form.buffer(tensor.name, ahead * self.tiles if is_held else 2)

    def read(self, b: Mover, share: Share, tile: Scalar) -> None:
        tensor, shape = self.tensor, self.shape

        def page(lane: Scalar) -> Scalar:
            """A piece that lies past the end of the row reads the last tile again."""
            column = (share.node * shape.fold + lane) * self.tiles + tile
            if shape.pieces * self.tiles > tensor.across:
                column = minimum(column, tensor.across - 1)
            first = 0 if tensor.is_shared(shape.rows) else share.tile_row * tensor.across
            return named("page", first + column)

        with b.filling(self.buffer, self.form.pages) as to:
            if tensor.is_shared(shape.rows):
                self._repeat_top_row(b, page(0), to)
            elif shape.fold == 1:
                b.read_tile(tensor.buffer, page(0), to)
            else:
                with b.loop(0, shape.fold, name="lane") as lane:
                    top = to + offset_in_tile(lane * shape.lane_rows, 0) * tensor.size
                    first = offset_in_tile(share.top, 0) * tensor.size
                    for face in (0, FACE * FACE * tensor.size):
                        source = b.in_tile(tensor.buffer, page(lane), first + face)
                        b.read(source, top + face, shape.lane_rows * FACE * tensor.size)

    def _repeat_top_row(self, b: Mover, page: Scalar, to: Scalar) -> None:
        """Makes 4 rows of one, then a face of those, and then the lower faces."""
        row, face = FACE * self.tensor.size, FACE * FACE * self.tensor.size
        for side in (0, face):
            b.read(b.in_tile(self.tensor.buffer, page, side), to + side, LINE)
        for block in (row, 4 * row):
            b.emit(tt.NocAsyncReadBarrierOp)
            with b.loop(block, 4 * block, block, name="copy") as copy:
                for side in (0, face):
                    _local_read(b, to + side, to + side + copy, block)
        b.emit(tt.NocAsyncReadBarrierOp)
        _local_read(b, to, to + 2 * face, 2 * face)

    def load(self, b: Compute, tile: Scalar, count: int, target: int) -> None:
        """Brings the first `count` columns of a tile. The next tile of DST may be lost."""
        pages = self.form.pages
        b.wait_front(self.buffer, (tile + 1) * pages if self.is_held else pages)
        load = columns.load_row if self.tensor.is_shared(self.shape.rows) else columns.load_tile
        load(b, self.form, self.buffer, tile if self.is_held else 0, count, target)
        if not self.is_held:
            b.pop_front(self.buffer, pages)


class Settings:
    """The inputs that have one value a row. The writer sets them into the first slots of a tile."""

    def __init__(self, tensors: Sequence[Tensor], shape: Geometry) -> None:
        self.tensors, self.shape, self.form = tensors, shape, Form.of_words(shape.chip)
        self.buffer = self.form.buffer("settings", 1)
        self.staging = Buffer("settings_bytes", DataFormat.UINT32, len(tensors))

    def cycles(self, shape: Geometry) -> float:
        """How long `fill` would take under a geometry."""
        tensors = [replace(each, held=stand_in(each.element)) for each in self.tensors]
        Settings(tensors, shape).fill(writer := DryMover(shape.chip), Share(0, 0, 0))
        return writer.cycles

    def fill(self, b: Mover, share: Share) -> None:
        shape, staging = self.shape, named("staging", b.ask(tt.GetWritePtrOp, self.staging))
        with b.filling(self.buffer, self.form.pages) as to:
            for number, tensor in enumerate(self.tensors):
                self._fetch(b, tensor, share, staging + number * self.staging.page_bytes)
            # The rest of the tile has to hold something.
            first = self.tensors[0]
            for start in range(0, DataFormat.UINT32.tile_bytes, TILE * TILE * first.size):
                b.read_tile(first.buffer, 0, to + start)
            b.emit(tt.NocAsyncReadBarrierOp)
            with b.loop(0, min(shape.rows, shape.lane_rows), name="row") as row:
                source = row + share.top if shape.fold > 1 else row
                for number, tensor in enumerate(self.tensors):
                    word = self._load(b, tensor, source, staging + number * self.staging.page_bytes)
                    with b.loop(0, TILE, shape.lane_rows, name="top") as top:
                        self._store(b, word, number, top + row, to)

    def _fetch(self, b: Mover, tensor: Tensor, share: Share, to: Scalar) -> None:
        if tensor.is_shared(self.shape.rows):
            b.read(b.in_tile(tensor.buffer, 0, 0), to, LINE)
        elif len(tensor.shape) == 2:
            b.read_tile(tensor.buffer, share.tile_row, to)
        else:
            for face in (0, FACE * FACE * tensor.size):
                b.read(b.in_tile(tensor.buffer, share.tile_row, face), to + face, LINE)

    def _load(self, b: Mover, tensor: Tensor, row: Scalar, staging: Scalar) -> Scalar:
        if tensor.is_shared(self.shape.rows):
            element = 0
        else:
            element = offset_in_tile(row, 0) if len(tensor.shape) == 2 else offset_in_tile(0, row)
        word = b.load(staging, element, bits=8 * tensor.size)
        return named(tensor.name, word << 16 if tensor.size == 2 else word)

    def _store(self, b: Mover, word: Scalar, slot: int, row: Scalar, to: Scalar) -> None:
        """Puts a word into the lane of a slot that holds a row of the tile."""
        lane = named("lane", (row & FACE) * 2 + (row & 1) * FACE + (row & (FACE - 2)))
        element = lane + (address(0, slot - slot % 2) * FACE + slot % 2)
        if self.form is Form.WHOLE:
            b.store(word, to, element, bits=32)
        else:
            b.store(word >> 16, to, element, bits=16)
            b.store(word, to + self.buffer.page_bytes, element, bits=16)


class Outlet:
    """Takes columns to a tensor."""

    def __init__(self, tensor: Tensor, shape: Geometry) -> None:
        self.tensor, self.shape = tensor, shape
        self.form = Form.HIGH if tensor.element == bf16 else Form.WHOLE
        self.buffer = self.form.buffer(f"out_{tensor.name}", 2)

    def make_tile(self, b: Compute, count: int, tile: int) -> None:
        """A tensor of rank 1 lies along the top row of its tiles, and is not transposed back."""
        if len(self.tensor.shape) == 1:
            b.run(columns.to_tile(self.form, 1), tile=tile)
        else:
            rows = TILE if self.shape.fold > 1 else self.shape.rows
            columns.make_tile(b, self.form, rows, count, tile)

    def write(self, b: Mover, share: Share, tile: Scalar) -> None:
        """Writes whole tiles. Below a folded piece's rows, the other pieces serve as padding."""
        tensor, shape = self.tensor, self.shape
        tiles = ceil_div(tensor.across, shape.pieces)
        with b.draining(self.buffer) as source:
            if shape.height < min(shape.rows, TILE):
                self._write_half(b, share, source, share.tile_row * tensor.across + tile)
                return
            if tensor.across == 1:
                with b.when(equal(share.node, 0)):
                    b.write_tile(source, tensor.buffer, share.tile_row)
                return
            with self._pieces(b, share, tiles, tile) as (lane, page):
                if shape.fold == 1:
                    b.write_tile(source, tensor.buffer, page)
                    return
                own, face = shape.lane_rows * FACE * tensor.size, FACE * FACE * tensor.size
                top = source + offset_in_tile(lane * shape.lane_rows, 0) * tensor.size
                for start, end in ((0, face), (face, 4 * face)):
                    b.write(top + start, b.in_tile(tensor.buffer, page, start), own)
                    if rest := end - start - own:
                        b.write(source, b.in_tile(tensor.buffer, page, start + own), rest)

    def _write_half(self, b: Mover, share: Share, source: Scalar, page: Scalar) -> None:
        """Writes the 16 rows of a band. The last band also fills the rest of its tile."""
        tensor, face = self.tensor, FACE * FACE * self.tensor.size
        cut, is_lower = face * len(tensor.shape), unequal(share.top, 0)
        is_last = share.tile_row * TILE + FACE >= self.shape.rows
        start, end = select(is_lower, cut, 0), select(is_lower | is_last, 4 * face, cut)
        b.write(source + start, b.in_tile(tensor.buffer, page, start), end - start)

    @contextmanager
    def _pieces(
        self, b: Mover, share: Share, tiles: int, tile: Scalar
    ) -> Generator[tuple[Scalar, Scalar]]:
        """Gives each folded piece that lies within the row, and its page."""
        shape, across = self.shape, self.tensor.across
        with b.loop(0, shape.fold, name="lane") as lane:
            column = (share.node * shape.fold + lane) * tiles + tile
            with b.when(column < across if shape.pieces * tiles > across else True):
                yield lane, named("page", share.tile_row * across + column)

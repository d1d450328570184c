"""Wide rows: the best k keys lie in the k groups that have the best maxima.

A *group* is the 32 keys that a row has in one tile. One launch selects among the groups' maxima. A
second fetches the chosen groups, and selects among their keys. If ties go to the lower group and
then to the lower position, the result is stable.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import ClassVar, Self

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from .....dialects import ttkernel as tt
from .....dialects.sfpu import Routine, address
from .....dialects.sfpu.base import TILE_VECTORS
from .....dialects.ttkernel import DataFormat
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import INDEX, Scalar, maximum, minimum, named, select
from ....chunks import ceil_div
from ....host import HostBuilder
from ....planning import Unsupported
from ...builder.kernel import Buffer, Compute, Mover
from ...builder.stages import Epilogue, Fusion, Prologue, Room
from ...builder.tiles import offset_in_tile
from ...sfpu.builder import RoutineBuilder, Vector
from ..selection import Selection
from . import bitonic, tournament
from .bitonic import Bitonic
from .dst import OCTETS, SLOTS, run, transposed_vector
from .launch import Launch
from .numbering import Encoder, Numbering, greatest
from .records import WORD_POSITIONS, Records
from .results import INDICES
from .sources import Elements, Ends, Source
from .strategy import Design, Keys, VectorStrategy
from .tournament import Tournament
from .units import Bands, Staging, Tiles, is_height, row_start

_BATCH = 4
"""The reader has this many tiles on their way at once, which hides the latency of DRAM."""
_ALL_LANES = 32
"""The value of the key `lanes` that stands for the network of `bitonic`."""
_KEYS = ("band", "split", "lanes")


def _groups_within(length: Scalar) -> Scalar:
    return (length + (TILE - 1)) // TILE


@cache
def _maximum(keys: Records, numbering: Numbering) -> Routine:
    r = RoutineBuilder("group_maxima", "Finds the best key in each column of the next tile.")
    encoder = Encoder(r, keys, numbering, 1)
    best = {octet: encoder.best(octet) for octet in numbering.octets}
    r.transpose(octets := [best[octet] for octet in range(OCTETS)])
    r.store(greatest(r, iter(octets)), r.parameter("at"))
    return r.finish()


@cache
def _regrouping(keys: Records) -> Routine:
    r = RoutineBuilder("maxima_to_unit", "Lays out 32 vectors of maxima as a transposed tile.")
    for slot in range(SLOTS):
        places = [address(0, transposed_vector(octet, slot)) for octet in range(OCTETS)]
        r.transpose(four := [r.load(at) for at in places])
        for key, at in zip(four, places, strict=True):
            r.store(keys.value(r, key), at)
    return r.finish()


@cache
def _clearing() -> Routine:
    r = RoutineBuilder("clear_maxima", "Gives some value to the maxima that will be skipped.")
    for vector in range(TILE_VECTORS):
        r.store(r.constant(0), address(0, vector))
    return r.finish()


class Maxima(Source):
    """The best element of each group. A unit of them takes 32 *steps*, each a unit of the tensor.

    Step s of unit u has the groups `start(u) + s * stride + piece * piece_span`.
    """

    def __init__(self, selection: Selection, height: int) -> None:
        self.elements = Elements(selection, height)
        self.tiles = replace(self.elements.tiles, depth=2 * TILE)
        self.keys = Records.of(replace(selection, indices=False), 1)
        self.stride, self.piece_span = 1, TILE
        self.steps: Scalar = TILE

    @property
    def width(self) -> int:
        return self.tiles.across

    @property
    def batches(self) -> int:
        return TILE // _BATCH

    @property
    def dst_tiles(self) -> int:
        return 1 + self.tiles.pages

    @property
    def staging(self) -> Staging:
        return Staging()

    def read(self, b: Mover, tensors: Sequence[SSAValue], band: Scalar, unit: Scalar) -> None:
        tiles, size, start = self.tiles, self.tiles.selection.element.tile_bytes, self.start(unit)
        with (
            b.loop(0, self.steps, _BATCH, name="batch") as batch,
            b.filling(tiles.buffer, _BATCH * tiles.pages) as to,
            b.loop(0, _BATCH, name="n") as n,
        ):
            first = start + (batch + n) * self.stride
            tiles.read(b, tensors[0], band, first, self.piece_span, to + n * size)

    def load(self, b: Compute, unit: Scalar, tile: Scalar) -> None:
        b.comment("Each group stands for its best key.")
        self._find(b, unit, tile)
        b.run(_regrouping(self.keys), tile=tile)

    def _find(self, b: Compute, unit: Scalar, tile: Scalar) -> None:
        def reduce(masks: bool) -> None:
            with b.loop(0, TILE, name="step") as step:
                self._reduce(b, self.start(unit), step, tile, masks)

        with b.when(self.tiles.selection.width % TILE == 0 or unit < self.units - 1):
            reduce(masks=False)
        with b.otherwise():
            reduce(masks=True)

    def _reduce(self, b: Compute, start: Scalar, step: Scalar, tile: Scalar, masks: bool) -> None:
        numbering = self.elements.numbering(self.keys, masks)
        routine = _maximum(self.keys, replace(numbering, piece_span=self.piece_span * TILE))
        self.tiles.load(b, tile + 1)
        at = named("at", 2 * transposed_vector(step % OCTETS, step // OCTETS))
        ends = self.elements.mask_arguments((start + step * self.stride) * TILE, self.span * TILE)
        run(b, routine, tile, at=at, **ends)


class SpreadMaxima(Maxima):
    """For rows with lengths. The units take the groups in turn, so each spans the whole row.

    A short row then needs only the first steps of every unit, and keeps all cores equally busy.
    """

    is_in_order: ClassVar = False
    skips_within_units: ClassVar = True

    def __init__(self, selection: Selection, height: int) -> None:
        super().__init__(selection, height)
        self.stride, self.piece_span = self.units * self.bands.pieces, 1
        self.steps = ceil_div(self.width, self.stride)

    def within(self, ends: Ends) -> Self:
        groups = tuple(named("groups", _groups_within(each)) for each in ends.lengths)
        source = super().within(Ends(lengths=groups))
        source.elements = self.elements.within(ends)
        if ends.horizon is not None:
            span = self.stride * TILE
            source.steps = named("steps", maximum((ends.horizon + (span - 1)) // span, 1))
        return source

    def start(self, unit: Scalar) -> Scalar:
        """The units that only fill a chunk start past the end."""
        return named("start", select(unit < self.units, unit * self.bands.pieces, self.width))

    def numbering(self, records: Records, masks: bool) -> Numbering:
        return replace(super().numbering(records, masks), piece_span=1, stride=self.stride)

    def _find(self, b: Compute, unit: Scalar, tile: Scalar) -> None:
        b.run(_clearing(), tile=tile)
        start = self.start(unit)
        with b.loop(0, self.steps, _BATCH, name="batch") as batch, b.loop(0, _BATCH, name="n") as n:
            self._reduce(b, start, named("step", batch + n), tile, masks=True)


@dataclass(frozen=True)
class _ByGroup(Numbering):
    """The tile after the unit has the number of each lane's group, in its first four rows."""

    width: int = 0

    @property
    def kinds(self) -> int:
        return OCTETS

    def start(self, octet: int) -> int:
        return 0

    def lanes(self, r: RoutineBuilder, tile: int, octet: int) -> tuple[Vector, Vector]:
        r.set_half(group := r.load(address(tile + 1, transposed_vector(octet, 0))), "upper", 0)
        positions = r.or_(r.shift(group, 5), self.staging.steps(r))
        if self.lengths:
            return positions, r.isub(positions, self.lengths.of(r, octet))
        return positions, r.iadd(positions, -self.width)


class Chosen(Source):
    """The keys of the k groups that the last of the tensors names for each row."""

    is_in_order: ClassVar = False

    def __init__(self, selection: Selection, height: int) -> None:
        self.tiles = Tiles(selection, Bands(selection.rows, height), depth=2)
        self.chosen = Buffer("chosen", DataFormat.UINT32, 1)
        self.numbers = Buffer("group_numbers", DataFormat.UINT16, 2)

    @property
    def width(self) -> int:
        return self.tiles.selection.k * TILE

    @property
    def positions(self) -> int:
        return self.tiles.selection.width

    @property
    def whole_units(self) -> int:
        return 0

    @property
    def dst_tiles(self) -> int:
        return 2

    def numbering(self, records: Records, masks: bool) -> Numbering:
        is_long = super().numbering(records, masks).is_long
        return _ByGroup(self.staging, TILE, TILE, is_long, True, self.lengths, self.positions)

    def keys_before(self, horizon: Scalar) -> Scalar:
        """The groups that have no keys are chosen last."""
        return minimum(_groups_within(horizon), self.tiles.selection.k) * TILE

    def arguments(self, records: Records, unit: Scalar, origin: Scalar = 0) -> dict[str, Scalar]:
        return super().arguments(records, 0)

    def read(self, b: Mover, tensors: Sequence[SSAValue], band: Scalar, unit: Scalar) -> None:
        tiles, bands, selection = self.tiles, self.bands, self.tiles.selection
        size, across = tiles.element_bytes, selection.output_tiles
        tile_row, top = bands.place(band)
        first = named("first", unit * bands.pieces)
        chosen = named("chosen", b.ask(tt.GetWritePtrOp, self.chosen))
        with b.filling(self.numbers) as numbers, b.filling(tiles.buffer, tiles.pages) as to:
            page = named("page", tile_row * across + minimum(first // TILE, across - 1))
            b.read_tile(tensors[-1], page, chosen)
            b.comment("The whole tile of numbers is unpacked, so all of it needs some value.")
            b.read(b.in_tile(tensors[-1], page, 0), numbers, self.numbers.page_bytes)
            b.emit(tt.NocAsyncReadBarrierOp)
            b.comment("Fetch a chosen group into each row of the unit.")
            for line, start in tiles.each_piece(b, top, to, 1):
                row, rank = named("row", top + line % bands.height), first + line // bands.height
                word = b.cast(b.load(chosen, offset_in_tile(row, rank % TILE), bits=32), INDEX)
                group = named("group", minimum(maximum(word, 0), tiles.across - 1))
                source, target = row_start(row), row_start(line)
                for face in (0, FACE * FACE):
                    at = b.in_tile(
                        tensors[0], tile_row * tiles.across + group, (source + face) * size
                    )
                    b.read(at, start + face * size, FACE * size)
                b.comment("Past the last group, the number lies beyond the row and makes padding.")
                is_chosen = rank < selection.k
                if self.lengths:  # A short row's places without a group have the number -1.
                    is_chosen &= word >= 0
                number = named("number", select(is_chosen, group, tiles.across))
                for pair in (0, 1):
                    b.store(number << 16 | number, numbers, target // 2 + pair, bits=32)

    def load(self, b: Compute, unit: Scalar, tile: Scalar) -> None:
        self.tiles.load(b, tile)
        with b.consuming(self.numbers):
            b.transpose(self.numbers, 0, tile + 1)


def _selection_from(source: Source) -> Selection:
    selection = source.tiles.selection
    if isinstance(source, Chosen):
        return selection
    return replace(selection, width=source.width, values=False, indices=True)


@lru_cache(maxsize=512)
def _priced(
    kind: type[Maxima | Chosen], selection: Selection, band: int, split: int, lanes: int
) -> tuple[Launch, float] | None:
    """One of the two launches, and its cycles, if its keys are legal."""
    with suppress(Unsupported):
        if is_height(band):
            source, network = kind(selection, band), Bitonic if lanes == _ALL_LANES else Tournament
            launch = network.of(_selection_from(source), source, {"split": split, "lanes": lanes})
            return launch and (launch, launch.estimate())
    return None


def _ranked(kind: type[Maxima | Chosen], selection: Selection) -> list[tuple[int, int, int]]:
    """The legal keys of one launch, with the cheapest first."""
    cycles = dict[tuple[int, int, int], float]()
    networks = (
        (Tournament, tournament.heights(selection.rows)),
        (Bitonic, bitonic.heights(selection)),
    )
    for network, heights in networks:
        for source in (kind(selection, height) for height in heights):
            for keys in network.options(_selection_from(source), source):
                values = source.bands.height, keys["split"], keys.get("lanes", _ALL_LANES)
                if found := _priced(kind, selection, *values):
                    cycles[values] = found[1]
    return sorted(cycles, key=cycles.__getitem__)


def _maxima(selection: Selection) -> type[Maxima]:
    return SpreadMaxima if selection.lengths else Maxima


def _has_groups_to_drop(selection: Selection) -> bool:
    return 2 * selection.k <= ceil_div(selection.width, TILE) < WORD_POSITIONS


@dataclass(frozen=True)
class Groups(Design):
    among_maxima: Launch
    among_chosen: Launch
    cycles: float

    def build(
        self, host: HostBuilder, name: str, inputs: Sequence[SSAValue], outputs: dict[str, SSAValue]
    ) -> None:
        selection = self.among_chosen.selection
        chosen = host.alloc("chosen_groups", i32, (selection.rows, selection.k))
        self.among_maxima.build(host, "choose_groups", inputs, {INDICES: chosen})
        self.among_chosen.build(host, name, [*inputs, chosen], outputs)

    def estimate(self) -> float:
        return self.cycles

    def fusion(self) -> Fusion:
        """Both launches read the keys, so those have to be in DRAM."""
        return self.among_chosen.fusion()

    def room(self) -> Room:
        return self.among_chosen.room()

    def unit_cycles(self) -> float:
        return self.among_chosen.unit_cycles()

    def joined(
        self, before: Prologue | None, after: Epilogue | None, horizon: SSAValue | None
    ) -> Design:
        lengths = horizon if self.among_chosen.selection.lengths else None
        first = self.among_maxima.joined(None, None, lengths)
        return Groups(first, self.among_chosen.joined(None, after, lengths), self.cycles)


class GroupsStrategy(VectorStrategy):
    """Sorts only what can win: the maxima of groups of 32 keys, and then the k best groups.

    The first launch reads the input once, at the speed of memory, and selects among a 32nd as many
    keys. The second fetches the chosen groups of each row by their numbers, and selects again.

    Plan keys: `band`, `split` and `lanes` of the second launch, as in `tournament`, where
    `lanes = 32` takes the network of `bitonic`; and `group_band`, `group_split` and `group_lanes`,
    the same for the first.
    """

    name: ClassVar = "groups"
    ops: ClassVar = ("topk",)
    KEYS: ClassVar = (*(f"group_{key}" for key in _KEYS), *_KEYS)
    REFUSAL: ClassVar = "needs rows of 64 k to 2,097,120 elements, and a k that fits in DST"

    def options(self, selection: Selection) -> Iterator[Keys]:
        """The launches do not affect each other, so each varies beside the other's best."""
        if not _has_groups_to_drop(selection):
            return
        firsts, seconds = _ranked(_maxima(selection), selection), _ranked(Chosen, selection)
        if firsts and seconds:
            for values in (*(x + seconds[0] for x in firsts), *(firsts[0] + x for x in seconds)):
                yield dict(zip(self.KEYS, values, strict=True))

    def design(self, selection: Selection, keys: Keys) -> Design | None:
        if not _has_groups_to_drop(selection):
            return None
        first = _priced(_maxima(selection), selection, *(keys[f"group_{key}"] for key in _KEYS))
        second = _priced(Chosen, selection, *(keys[key] for key in _KEYS))
        return first and second and Groups(first[0], second[0], first[1] + second[1])

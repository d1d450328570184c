"""A bitonic sort of the records that fill up to four tiles of DST, a *block*.

A record's place in a block is a number whose bits are those of its row in a tile (r0 to r4), of its
column (c0 to c4) and of the tile (t0 and t1). The low bits of the column tell the rows of the band
apart, and all the others make up the record's rank in its row. A layer of the network compares the
records that differ in one bit, so its cost depends on where that bit lies:

- r2 to r4, c0, c4, t0 and t1 choose a vector. Eight registers hold three such bits at once.
- r0 and r1 choose a row of lanes. `sfptransp` trades them for two bits of the register.
- c1 to c3 choose a lane within that row. The tiles have to be transposed, which makes them r1 to
  r3. So they are the rank's highest bits, which the fewest layers compare.

Every comparator puts the greater record first. A run that should ascend has its records *flipped*
instead, so that they order the other way around. At the start, a record is flipped once for each
set bit of its rank from bit 5 up. The first layer of the stage that merges across a bit undoes that
bit's flip.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby, zip_longest
from typing import NamedTuple

from .....dialects.network import catalog
from .....dialects.sfpu import Instruction, Routine, address
from .....dialects.sfpu import instructions as ops
from .....dialects.sfpu.base import PAYLOAD, REGISTERS, TILE_VECTORS
from .....dialects.ttkernel.chips import FACE, TILE
from ....builder import Scalar, equal
from ....chunks import ceil_log2
from ...builder.kernel import Compute
from ...sfpu.builder import RoutineBuilder, Vector
from ...sfpu.scheduling import Homes
from .dst import SLOTS, Area, transposed_vector
from .numbering import Encoder, Numbering
from .records import Records
from .results import decode, decoder
from .runs import run_network, store

_STRIP_BITS = ceil_log2(catalog.STRIP)
_VECTOR_BITS = {"c0": 1, "r2": 2, "r3": 4, "c4": 8, "r4": 16, "t0": 32, "t1": 64}
"""What each bit that chooses a vector adds to the vector's number."""
_ROW_BITS, _LANE_BITS = ("r0", "r1"), ("c1", "c2", "c3")
_BY_COST = (*_ROW_BITS, "r2", "r3", "r4", "c0", "c4", "t0", "t1", *_LANE_BITS)
_ALWAYS_AT_HAND = 4
"""From this bit of the rank up, a layer can also run while the tiles are transposed."""


class Layer(NamedTuple):
    bit: str
    unflips: bool = False

    def transposed(self) -> Layer:
        return self._replace(bit=self.bit.translate(str.maketrans("rc", "cr")))


Sweep = tuple[Layer, ...]
"""Layers that need each vector in a register only once. No layers stand for a transposition."""


def parity(number: Scalar, bits: int) -> Scalar:
    """Whether an odd number of the low `bits` bits are set."""
    return sum(number >> bit for bit in range(bits)) % 2


@dataclass(frozen=True)
class Block:
    """It lies at the start of DST, where a tile of records takes one tile for each word."""

    records: Records
    height: int
    tiles: int
    compact: bool = False
    """Whether a routine covers a quarter of a tile, which is slower but takes half the code."""

    @cached_property
    def bits(self) -> list[str]:
        """Where each bit of the rank lies, from the lowest."""
        absent = [f"c{n}" for n in range(ceil_log2(self.height))]
        absent += ("t0", "t1")[ceil_log2(self.tiles) :]
        return [bit for bit in _BY_COST if bit not in absent]

    @property
    def dst_tiles(self) -> int:
        return self.tiles * self.records.WORDS

    @property
    def legend(self) -> str:
        """What the reader of a kernel has to know of its layers."""
        return (
            "A record's place has the bits r0 to r4 of its row in a tile, c0 to c4 of its column, "
            "and t0 and t1 of the tile. From the lowest, the bits of its rank are "
            f"{', '.join(self.bits)}. A layer of the network compares the records that differ in "
            "one bit. Layers for c1 to c3 run on transposed tiles, where r and c change places. "
            "A run that should ascend has its records flipped, so that they order the other way."
        )

    def column(self, tile: Scalar, piece: Scalar) -> Scalar:
        """Which 32 ranks a piece of a tile holds."""
        place, bits, column = {"t": tile, "c": piece * self.height}, self.bits[_STRIP_BITS:], 0
        # Bits that are neighbours in both numbers move together.
        for (kind, left), group in groupby(bits, lambda x: (x[0], bits.index(x) - int(x[1]))):
            field = place[kind] & sum(1 << int(digit) for _, digit in group)
            column += field << left if left > 0 else field >> -left
        return column

    def encoding(self, numbering: Numbering) -> Routine:
        """Makes a tile's records from its unit. They start flipped if `flipped` is 1."""
        return _encoding(self.records, numbering, self.height)

    def sort_strips(self, b: Compute, tile: Scalar) -> None:
        _strip_sorting(self.records).run(b, tile, self.compact)

    def sort(self, b: Compute) -> None:
        """Its strips must be sorted."""
        b.comment("Merge the strips into one run for each row.")
        self._run(b, _sorting(self), 0)

    def absorb_next(self, b: Compute, lesser: Scalar) -> None:
        """Sorts the next block, which is flipped once more than this, and merges it into this."""
        sweeps, fresh = _sorting(self), self.dst_tiles
        b.comment("Merge the strips of the fresh block.")
        self._run(b, sweeps[:-1], fresh)
        b.comment("Finish that block, and keep the better half of it and the best one.")
        with b.loop(0, fresh, self.records.WORDS, name="tile") as tile:
            self.keep(b, tile, fresh, lesser, True, sweeps[-1] if sweeps else ())
        self.rebuild(b)

    def rebuild(self, b: Compute) -> None:
        b.comment("The block is bitonic, so one stage of the network sorts it.")
        self._run(b, self.stage(len(self.bits), unflips=False), 0)

    def keep(
        self,
        b: Compute,
        tile: Scalar,
        distance: int,
        lesser: Scalar,
        unflips: bool,
        sweep: Sweep = (),
    ) -> None:
        """Compares a tile of records with another, and leaves one of each two in the first.

        The other goes through `sweep` beforehand.
        """
        with b.when(equal(lesser, 0)):
            _keeping(self.records, distance, False, unflips, sweep).run(b, tile, self.compact)
        with b.otherwise():
            _keeping(self.records, distance, True, unflips, sweep).run(b, tile, self.compact)

    def decode(self, b: Compute, tiles: Mapping[str, int]) -> None:
        """Each result goes so many tiles from its records."""
        self._on_each_tile(b, _decoding(self.records, tuple(tiles.items())), 0)

    def layers(self, bits: int, unflips: bool) -> list[Layer]:
        """Those that sort bitonic runs of `2 ** bits` records."""
        return [Layer(self.bits[n], unflips and n == bits - 1) for n in reversed(range(bits))]

    def stage(self, bits: int, unflips: bool) -> list[Sweep]:
        layers = self.layers(bits, unflips)
        if not (across_lanes := sum(layer.bit in _LANE_BITS for layer in layers)):
            return _sweeps(self.records, layers)

        def turning_back_after(count: int) -> list[Sweep]:
            early = _sweeps(self.records, [layer.transposed() for layer in layers[:count]])
            return [(), *early, (), *_sweeps(self.records, layers[count:])]

        counts = range(bits - _ALWAYS_AT_HAND, across_lanes - 1, -1)
        return min(map(turning_back_after, counts), key=len)

    def _run(self, b: Compute, sweeps: Iterable[Sweep], base: int) -> None:
        for sweep in sweeps:
            if sweep:
                spanned = sum(_registers(self.records, sweep)) // TILE_VECTORS
                self._on_each_tile(b, _sweeping(self.records, sweep), base, spanned)
            else:
                with b.loop(base, base + self.dst_tiles, name="tile") as tile:
                    b.transpose_dest(tile)

    def _on_each_tile(self, b: Compute, code: _OverTile, base: int, spanned: int = 0) -> None:
        """A routine covers all tiles that differ in the `spanned` bits."""
        firsts = [tile * self.records.WORDS for tile in range(self.tiles) if not tile & spanned]
        step = firsts[1] if len(firsts) > 1 else 1
        with b.loop(base, base + firsts[-1] + 1, step, name="tile") as tile:
            code.run(b, tile, self.compact)


@cache
def _sorting(block: Block) -> list[Sweep]:
    """Every stage after the strips.

    A sweep that goes on into the next stage saves loads, but is like no other sweep. Code for pairs
    is too long for that.
    """
    stages = range(_STRIP_BITS + 1, len(block.bits) + 1)
    joined = [n for n in stages if block.records.WORDS == 1 and block.bits[n - 1] not in _LANE_BITS]
    early = _sweeps(block.records, [layer for n in joined for layer in block.layers(n, True)])
    return [*early, *(sweep for n in stages[len(joined) :] for sweep in block.stage(n, True))]


def _register_bits(records: Records) -> int:
    return ceil_log2(REGISTERS if records.WORDS == 1 else PAYLOAD)


def _sweeps(records: Records, layers: Sequence[Layer]) -> list[Sweep]:
    """The fewest sweeps. They are cut from the end, so that all stages end in the same ones."""
    sweeps = list[Sweep]()
    for layer in reversed(layers):
        longer = (layer, *sweeps[0]) if sweeps else ()
        if longer and len({x.bit for x in longer}.difference(_ROW_BITS)) <= _register_bits(records):
            sweeps[0] = longer
        else:
            sweeps.insert(0, (layer,))
    return sweeps


def _registers(records: Records, sweep: Sweep) -> list[int]:
    """The bits of the vector's number in which the registers of a sweep differ."""
    needed = [_VECTOR_BITS[layer.bit] for layer in sweep if layer.bit in _VECTOR_BITS]
    return sorted([*dict.fromkeys([*needed, 1, 2, 4])][: _register_bits(records)])


@dataclass(frozen=True)
class _OverTile:
    """The code of the vectors that differ in `bits`, to be repeated for the rest of their tiles."""

    code: Routine
    bits: int

    @cached_property
    def _looped(self) -> list[int]:
        """The two bits of the vector's number that choose a quarter."""
        return [1 << n for n in range(ceil_log2(TILE_VECTORS)) if not self.bits >> n & 1][-2:]

    @cached_property
    def _whole(self) -> Routine:
        return replace(self.code, body=self._repeated(self.bits, None))

    @cached_property
    def _quarter(self) -> Routine:
        body = self._repeated(self.bits | sum(self._looped), 0)
        return replace(self.code, parameters=["quarter"], body=body)

    def _repeated(self, bits: int, parameter: int | None) -> list[Instruction]:
        return [
            each._replace(imm=(each.imm or 0) + address(0, first), parameter=parameter)
            if each.op in (ops.LoadOp, ops.StoreOp)
            else each
            for first in range(TILE_VECTORS)
            if not first & bits
            for each in self.code.instructions
        ]

    def run(self, b: Compute, tile: Scalar, in_quarters: bool) -> None:
        if not in_quarters:
            b.run(self._whole, tile=tile)
            return
        low, high = (address(0, bit) for bit in self._looped)
        with b.loop(0, 4, name="quarter") as quarter:
            b.run(self._quarter, quarter // 2 * high + quarter % 2 * low, tile=tile)


@cache
def _strip_sorting(records: Records) -> _OverTile:
    r = records.builder("sort_strips", "Sorts the 32 records in each column of a tile.")
    vectors = [transposed_vector(0, slot) for slot in range(SLOTS)]
    homes = [Area(0, records.WORDS, records.WORDS).homes(x, 1)[0] for x in vectors]
    run_network(r, records, catalog.strip_sorter(True), homes)
    return _OverTile(r.finish(), vectors[-1])


@cache
def _sweeping(records: Records, sweep: Sweep) -> _OverTile:
    bits = [layer.bit for layer in sweep]
    about = f"Compares the records whose places differ in bit {', then '.join(bits)}."
    r = records.builder(f"layers_{'_'.join(bits)}", about)
    values = [r.resident(*home) for home in _homes(records, sweep, 0)]
    for value in values:
        r.settle(value)
    _compare(r, records, sweep, values)
    return _OverTile(r.finish(), sum(_registers(records, sweep)))


def _homes(records: Records, sweep: Sweep, tile: int) -> Homes:
    """Where the first registers of a sweep come from."""
    bits = _registers(records, sweep)
    wires = range(1 << len(bits))
    vectors = (sum(bit for n, bit in enumerate(bits) if wire >> n & 1) for wire in wires)
    return [Area(tile, records.WORDS, records.WORDS).homes(vector, 1)[0] for vector in vectors]


def _compare(r: RoutineBuilder, records: Records, sweep: Sweep, values: Sequence[Vector]) -> None:
    registers = _registers(records, sweep)
    across_rows = False
    for bit, unflips in sweep:
        if across_rows != (bit in _ROW_BITS):
            r.transpose(values)
            across_rows = not across_rows
        distance = 1 << (
            _ROW_BITS.index(bit) if across_rows else registers.index(_VECTOR_BITS[bit])
        )
        for greater, lesser in _pairs(values, distance):
            if unflips:
                records.flip(r, lesser)
            records.compare(r, greater, lesser, "vec_min_max")
    if across_rows:
        r.transpose(values)


def _pairs(values: Sequence[Vector], distance: int) -> Iterator[tuple[Vector, Vector]]:
    return ((x, values[wire + distance]) for wire, x in enumerate(values) if not wire & distance)


@cache
def _keeping(
    records: Records, distance: int, lesser: bool, unflips: bool, sweep: Sweep
) -> _OverTile:
    kept = "lesser" if lesser else "greater"
    about = f"Keeps the {kept} of each record and the one {distance} tiles further."
    about += " That one is sorted first." * bool(sweep) + " Its flip is undone." * unflips
    r = records.builder(f"keep_{kept}", about)
    others = [r.resident(*home) for home in _homes(records, sweep, distance)]
    _compare(r, records, sweep, others)
    for home, other in zip(_homes(records, sweep, 0), others, strict=True):
        if unflips:
            records.flip(r, other)
        records.compare(r, own := r.resident(*home), other, "vec_min_max")
        store(r, records, other if lesser else own, home)
    return _OverTile(r.finish(), sum(_registers(records, sweep)))


@cache
def _encoding(records: Records, numbering: Numbering, height: int) -> Routine:
    r = RoutineBuilder("encode", "Makes records of a unit, and flips those of ascending strips.")
    encoder, staging = Encoder(r, records, numbering, 0), numbering.staging
    places = [(octet, slot) for octet in numbering.octets for slot in range(SLOTS)]
    for place in places:
        if (here := staging.vector(*place)) < (there := transposed_vector(*place)):
            one, other = r.load(address(0, here)), r.load(address(0, there))
            r.store(one, address(0, there))
            r.store(other, address(0, here))
    # A strip is flipped once for each set bit of its column that is a bit of the rank.
    ranks = -height % TILE
    count = r.immediate(r.parameter("flipped"))
    for bit in (n for n in (1, 2, 3) if ranks >> n & 1):
        count = r.xor(count, r.shift(r.twice_the_lane, -bit))
    is_odd = r.isub(r.constant(0), r.and_(count, r.constant(1)))
    flips, toggled = r.and_(is_odd, r.constant(records.FLIP)), False
    vectors = [transposed_vector(*place) for place in places]
    x = staging.load(r, address(0, vectors[0]))
    for (octet, slot), vector, following in zip_longest(places, vectors, vectors[1:]):
        if toggled != bool(((octet // 2 * FACE + octet % 2) & ranks).bit_count() % 2):
            flips, toggled = r.xor(flips, r.constant(records.FLIP)), not toggled
        words = encoder.flipped_words(x, octet, slot, flips)
        if following is not None:  # Its load fills the idle cycle after a multiplication.
            x = staging.load(r, address(0, following))
        for tile, word in enumerate(words):
            r.store(word, address(tile, vector))
    return r.finish()


@cache
def _decoding(records: Records, tiles: tuple[tuple[str, int], ...]) -> _OverTile:
    r = decoder(records, (name for name, _ in tiles))
    record = r.fresh(records.WORDS)
    for tile, word in enumerate(records.parts(record)):
        r.load(address(tile), word)
    decode(r, records, record, {name: address(tile) for name, tile in tiles})
    return _OverTile(r.finish(), 0)

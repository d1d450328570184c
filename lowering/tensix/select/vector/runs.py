"""The routines that keep the best records of each row in DST, as a sorted *run*.

There are two shapes. In `LaneRuns`, each lane has a run of its own, one record a vector. In
`StripRuns`, a run lies across four lanes, so that 32 records fit the eight registers.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar, cast

from .....dialects.network import Network, catalog
from .....dialects.network.catalog import STRIP, STRIP_WIRES, followed, side_by_side
from .....dialects.network.networks import ROWS
from .....dialects.sfpu import Routine
from .....dialects.sfpu import instructions as ops
from .....dialects.ttkernel.chips import TILE
from ....chunks import ceil_div, next_power_of_two
from ...sfpu.allocation import Place
from ...sfpu.builder import RoutineBuilder, Vector
from ...sfpu.scheduling import Homes, emit_network
from .dst import OCTETS, SLOTS, SPARE, Area, rows_of
from .numbering import Encoder, Numbering
from .records import Records
from .units import Bands

_Method = TypeVar("_Method", bound=Callable[..., Routine])


def _shared(method: _Method) -> _Method:
    """Equal runs have the same routines, so each is built once, for estimates and kernels alike."""
    return cast(_Method, cache(method))


def run_network(
    r: RoutineBuilder,
    records: Records,
    network: Network,
    homes: Homes,
    targets: Homes | None = None,
    make: Callable[[int], Vector | None] = lambda _: None,
) -> None:
    """Runs a network on records. A wire starts with what `make` gives, or else with its home's."""

    def get(wire: int) -> Vector:
        if (record := make(wire)) is None:
            return r.resident(*homes[wire])
        r.settle(record, *homes[wire], keep=False)
        return record

    emit_network(r, network, homes, targets or homes, get, records.compare)


def store(r: RoutineBuilder, records: Records, record: Vector, home: Sequence[Place]) -> None:
    for part, place in zip(records.parts(record), home, strict=True):
        r.store(part, place)


@dataclass(frozen=True)
class Runs(ABC):
    """The best run lies at the start of DST, a fresh one after it, and a unit after that."""

    records: Records
    k: int
    bands: Bands
    stride: int
    """Tiles of DST for each 32 records, which leaves room if the records will grow."""

    @property
    @abstractmethod
    def vectors(self) -> int:
        """How many vectors of records the runs of a band span."""

    @property
    def chunk(self) -> int:
        """How many units are sorted together, before they meet the best run."""
        return 1

    @property
    def best(self) -> Area:
        return Area(0, self.records.WORDS, self.stride)

    @property
    def fresh(self) -> Area:
        return replace(self.best, tile=self.best.tiles(self.vectors))

    @property
    def unit_tile(self) -> int:
        return 2 * self.fresh.tile

    @_shared
    def clear(self) -> Routine:
        r = self.records.builder("clear_run", "Fills the best run with padding.")
        self.records.pad(r, self.records.parts(padding := r.fresh(self.records.WORDS)))
        for home in self.best.homes(0, self.vectors):
            store(r, self.records, padding, home)
        return r.finish()

    @abstractmethod
    def take(self, numbering: Numbering, position: int) -> Routine:
        """Takes in the unit that has a given position in its chunk."""

    def after_chunk(self) -> Sequence[Routine]:
        """What remains to be done when all units of a chunk are taken."""
        return ()

    @abstractmethod
    def keep(self) -> Routine:
        """Merges the fresh run into the best. It must be in the form that `for_sending` leaves."""

    def for_sending(self) -> Sequence[Routine]:
        return ()

    @abstractmethod
    def unfoldings(self) -> Iterator[Routine]:
        """Each makes the fresh run of the best runs of other lanes that have the same rows."""

    @abstractmethod
    def sorted_vectors(self, r: RoutineBuilder) -> Iterator[tuple[int, int, int, Vector]]:
        """The best run as the vectors of transposed tiles: each with its tile, octet and slot."""

    @abstractmethod
    def columns(self, r: RoutineBuilder) -> Iterator[Vector]:
        """The best records in order, each with a row in every lane. A few more may follow."""

    def _rotated(self, r: RoutineBuilder, home: Sequence[Place], distance: int) -> Vector:
        record = r.fresh(self.records.WORDS)
        for part, place in zip(self.records.parts(record), home, strict=True):
            r.load(place, part)
            for _ in range(distance):
                r.emit(ops.RotateOp, "subvec_shflror1", part, part)
        return record

    @_shared
    def widen(self, wide: Records) -> Routine:
        """Recodes the best run as records of two words, and adds `first` to its positions."""
        r = wide.builder("widen_run", "Gives the records of the best run their whole positions.")
        first = r.immediate(r.parameter("first"))
        r.set_half(first, "upper", r.parameter("first_high"))
        for home in replace(self.best, words=wide.WORDS).homes(0, self.vectors):
            position = self.records.position(r, r.load(home[0]))
            label = r.isub(first, position) if wide.counts_down else r.iadd(position, first)
            r.set_half(x := self.records.value(r, r.load(home[0])), "lower", 0)
            record = wide.encode(r, x, label)
            with r.where(r.unary(ops.NotOp, "", r.load(home[0])), "eq0"):
                wide.pad(r, wide.parts(record))
            store(r, wide, record, home)
        return r.finish()


class LaneRuns(Runs):
    """Lane `8 * o + i` has the ith row of octet o, and record n of its run is vector n."""

    @property
    def vectors(self) -> int:
        return self.k

    @_shared
    def take(self, numbering: Numbering, position: int) -> Routine:
        about = f"Merges the 32 keys that each lane has in a unit into its best {self.k}."
        return self._select("take_unit", about, numbering, self.k, TILE)

    @_shared
    def take_only(self, numbering: Numbering, width: int) -> Routine:
        """Makes the best run from a row of one unit. The network leaves out its padding."""
        about = f"Finds the best {self.k} of the {width} keys of each lane."
        return self._select("take_row", about, numbering, 0, width)

    def _select(self, name: str, about: str, numbering: Numbering, run: int, width: int) -> Routine:
        r = self.records.builder(name, about, SPARE)
        encoder, staging = Encoder(r, self.records, numbering, self.unit_tile), numbering.staging
        is_uniform = numbering.is_uniform and self.records.LAST_LABEL < 1 << 16
        positions = {
            (slot, row): position
            for slot in range(SLOTS)
            for row in range(OCTETS)
            if (position := staging.position(slot) + staging.step(row)) < width
        }
        keys, made = list(positions), dict[tuple[int, int], Vector]()
        homes = [*self.best.homes(0, run), *self.fresh.homes(0, len(keys))]
        together = 1 if r.paired or len(keys) <= OCTETS else 2

        def make(wire: int) -> Vector | None:
            if wire < run:
                return None
            if (key := keys[wire - run]) not in made:
                # A transpose turns one slot of the four octets into four positions of all rows.
                first = key[0] - key[0] % together
                places = [(slot, n) for slot in range(first, first + together) for n in range(4)]
                source = encoder.element if is_uniform else encoder.record
                made.update({(slot, octet): source(octet, slot) for slot, octet in places})
                r.transpose([made[place] for place in places])
                for place in places:
                    if place in positions and not (is_uniform and r.paired):
                        r.settle(
                            made[place],
                            *homes[run + keys.index(place)][: 1 if is_uniform else 2],
                            keep=False,
                        )
            return encoder.encode_uniform(made[key], positions[key]) if is_uniform else made[key]

        network = catalog.selector(run, len(keys), self.k)
        run_network(r, self.records, network, homes, self.best.homes(0, self.k), make)
        return r.finish()

    @_shared
    def keep(self) -> Routine:
        r = self.records.builder("keep_best", f"Keeps the best {self.k} of two runs.", SPARE)
        homes = [*self.best.homes(0, self.k), *self.fresh.homes(0, self.k)]
        run_network(r, self.records, catalog.merger(self.k, self.k, self.k), homes)
        return r.finish()

    def unfoldings(self) -> Iterator[Routine]:
        if self.bands.sheets > 1:
            yield self._other_sheet()
        yield from map(self._other_lanes, self.bands.rotations)

    @_shared
    def _other_sheet(self) -> Routine:
        r = self.records.builder("other_sheet", "Copies the best runs, 16 lanes along.", SPARE)
        for first, four in self._in_fours(r):
            r.transpose(four)
            r.transpose(four := [*four[2:], *four[:2]])
            for record, home in zip(four, self.fresh.homes(first, 4), strict=True):
                store(r, self.records, record, home)
        return r.finish()

    @_shared
    def _other_lanes(self, distance: int) -> Routine:
        r = self.records.builder("other_lanes", f"Copies the best runs, {distance} lanes along.")
        homes = zip(self.best.homes(0, self.k), self.fresh.homes(0, self.k), strict=True)
        for source, target in homes:
            store(r, self.records, self._rotated(r, source, distance), target)
        return r.finish()

    def _in_fours(self, r: RoutineBuilder) -> Iterator[tuple[int, list[Vector]]]:
        """Copies of the best records. The last is repeated to fill its four."""
        homes = self.best.homes(0, self.k)
        for first in range(0, self.k, OCTETS):
            yield first, [self._rotated(r, homes[min(first + n, self.k - 1)], 0) for n in range(4)]

    def sorted_vectors(self, r: RoutineBuilder) -> Iterator[tuple[int, int, int, Vector]]:
        for first, four in self._in_fours(r):
            r.transpose(four)
            for octet, home in enumerate(self.fresh.homes(0, OCTETS)):
                r.settle(four[octet], *home, keep=False)
            for octet in range(self.bands.planes):
                yield 0, octet, first // OCTETS, four[octet]

    def columns(self, r: RoutineBuilder) -> Iterator[Vector]:
        return (r.resident(*home) for home in self.best.homes(0, self.k))


class StripRuns(Runs):
    """Each plane of a band has a run, in the room of whole strips. The planes follow one another.

    The networks take the vectors past a run's end for padding, whatever those hold. A fresh run is
    reversed, as `catalog.run_merger` needs it.
    """

    @property
    def wires(self) -> int:
        """How many vectors a run has. Two runs must have enough to fill a transpose."""
        return max(ceil_div(self.k, ROWS), ROWS // 2)

    @property
    def room(self) -> int:
        """How many strips each plane has room for."""
        return next_power_of_two(ceil_div(self.k, STRIP))

    @property
    def vectors(self) -> int:
        return self.bands.planes * self.room * STRIP_WIRES

    @property
    def chunk(self) -> int:
        return ceil_div(self.room, self.bands.sheets)

    def _homes(self, area: Area, plane: int, wires: int | None = None) -> list[tuple[Place, ...]]:
        return area.homes(plane * self.room * STRIP_WIRES, wires or self.wires)

    @property
    def _keeping(self) -> Network:
        return catalog.run_merger(self.wires, self.wires, self.wires, True)

    def take(self, numbering: Numbering, position: int) -> Routine:
        if self.room == 1:
            return self._merge_strips(numbering)
        return self._sort_strips(numbering, position * self.bands.sheets % 2 == 0)

    @_shared
    def _merge_strips(self, numbering: Numbering) -> Routine:
        about = f"Sorts each strip of a unit, and merges it into the best {self.k} of its rows."
        r = self.records.builder("take_unit", about, SPARE)
        encoder = Encoder(r, self.records, numbering, self.unit_tile)
        strip = followed(catalog.strip_sorter(False), merging_strips(1, self.wires, False))
        network = followed(side_by_side([Network.of(self.wires, ()), strip]), self._keeping)
        for plane in range(self.bands.planes):
            for sheet in range(self.bands.sheets):
                octet = self.bands.octet(plane, sheet)
                r.comment(f"Make records of {rows_of(octet)}, sort them, and keep the best.")

                def make(wire: int, octet: int = octet) -> Vector | None:
                    return encoder.record(octet, wire - self.wires) if wire >= self.wires else None

                homes = [*self._homes(self.best, plane), *self._homes(self.fresh, plane, SLOTS)]
                run_network(r, self.records, network, homes, make=make)
        return r.finish()

    @_shared
    def _sort_strips(self, numbering: Numbering, descending: bool) -> Routine:
        about = "Sorts each strip of a unit into the fresh runs, in alternating directions."
        r = self.records.builder("take_unit", about, SPARE)
        encoder = Encoder(r, self.records, numbering, self.unit_tile)
        base = r.parameter("strip") if self.chunk > 1 else None
        for plane in range(self.bands.planes):
            for sheet in range(self.bands.sheets):
                homes = self.fresh.homes((plane * self.room + sheet) * SLOTS, SLOTS, base)
                sort_strip(encoder, self.bands.octet(plane, sheet), descending != sheet, homes)
        return r.finish()

    def after_chunk(self) -> Sequence[Routine]:
        return (self._sort_chunk(), self.keep()) if self.room > 1 else ()

    @_shared
    def _sort_chunk(self) -> Routine:
        about = "Merges the fresh strips of each plane into one run, ascending within each vector."
        r = self.records.builder("sort_chunk", about, SPARE)
        network = merging_strips(self.room, self.wires, False)
        for plane in range(self.bands.planes):
            run_network(r, self.records, network, self._homes(self.fresh, plane, network.wires))
        return r.finish()

    @_shared
    def keep(self) -> Routine:
        about = f"Keeps the best {self.k} of two runs."
        r = self.records.builder("keep_best", about, SPARE)
        for plane in range(self.bands.planes):
            homes = [*self._homes(self.best, plane), *self._homes(self.fresh, plane)]
            run_network(r, self.records, self._keeping, homes)
        return r.finish()

    def for_sending(self) -> Sequence[Routine]:
        return (self._reversed(0),)

    def unfoldings(self) -> Iterator[Routine]:
        return map(self._reversed, self.bands.rotations)

    @_shared
    def _reversed(self, distance: int) -> Routine:
        """In place or, for another lane's runs, as the fresh runs."""
        name = "other_lanes" if distance else "reverse_run"
        moved = f", into the fresh runs {distance} lanes along" * bool(distance)
        r = self.records.builder(name, f"Reverses each vector of the best runs{moved}.", SPARE)
        network = catalog.run_reverser(self.wires)
        for plane in range(self.bands.planes):
            sources = self._homes(self.best, plane, network.wires)

            def make(wire: int, sources: Homes = sources) -> Vector:
                return self._rotated(r, sources[wire], distance)

            if distance:
                homes = self._homes(self.fresh, plane, network.wires)
                run_network(r, self.records, network, homes, make=make)
            else:
                run_network(r, self.records, network, sources)
        return r.finish()

    def sorted_vectors(self, r: RoutineBuilder) -> Iterator[tuple[int, int, int, Vector]]:
        for plane in range(self.bands.planes):
            for wire, home in enumerate(self._homes(self.best, plane, ceil_div(self.k, ROWS))):
                strip, slot = divmod(wire, SLOTS)
                tile, sheet = divmod(strip, self.bands.sheets)
                yield tile, self.bands.octet(plane, sheet), slot, r.resident(*home)

    def columns(self, r: RoutineBuilder) -> Iterator[Vector]:
        planes = [self._homes(self.best, octet % self.bands.planes) for octet in range(OCTETS)]
        for homes in zip(*planes, strict=True):
            r.transpose(four := [self._rotated(r, home, 0) for home in homes])
            yield from four


def sort_strip(encoder: Encoder, octet: int, descending: bool, homes: Homes) -> None:
    """Sorts the 32 keys that each row of an octet has in a unit."""
    encoder.r.comment(f"Make records of {rows_of(octet)}, and sort them.")
    network = catalog.strip_sorter(descending)
    run_network(
        encoder.r, encoder.records, network, homes, make=lambda slot: encoder.record(octet, slot)
    )


@cache
def merging_strips(count: int, kept: int, descending: bool) -> Network:
    """Makes a run of `kept` wires from strips, of which the even descend and the odd ascend."""
    if count == 1:
        return Network.of(STRIP_WIRES, (), range(STRIP_WIRES)[:: 1 if descending else -1][:kept])
    half = count // 2
    wires = half * STRIP_WIRES
    halves = side_by_side([merging_strips(half, wires, True), merging_strips(half, wires, False)])
    return followed(halves, catalog.run_merger(wires, wires, kept, descending))

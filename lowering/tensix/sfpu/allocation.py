"""Puts the values of straight-line vector code into the eight registers.

When registers run out, the value whose next use is furthest away leaves, which is optimal for
loads. It goes to its *home* in DST if it has one, and otherwise to a spare vector. Copies of values
that are not used again cost nothing.

A value is a *unit* of one register or, in a routine with paired swaps, of `Li` and `Li+4`. Virtual
register `VIRTUAL + 2 * unit` is the unit's key, and the next one its payload.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from operator import eq
from typing import NamedTuple

from ....dialects.sfpu import Instruction
from ....dialects.sfpu import instructions as ops
from ....dialects.sfpu.base import PAYLOAD, REGISTERS
from ...planning import Unsupported

VIRTUAL = 16
_NEVER = 1 << 30


class Place(NamedTuple):
    """The address of a vector of DST: a number, plus a parameter of the routine if one is given."""

    offset: int
    parameter: int | None = None

    def shifted(self, rows: int) -> "Place":
        return Place(self.offset + rows, self.parameter)


@dataclass
class Unit:
    words: int = 1
    home: Sequence[Place] = ()
    """Where each word may wait. No other value may use these vectors while this one lives."""
    at_home: bool = False
    """Whether its home holds its value."""
    ends_at_home: bool = False
    """Whether the routine has to leave it there."""


class Transposition(NamedTuple):
    """An `sfptransp`, and the units that must be in the first registers for it."""

    units: Sequence[int]


class Removal(NamedTuple):
    """A unit's change of home."""

    unit: int
    home: Sequence[Place]

    @property
    def units(self) -> Sequence[int]:
        return (self.unit,)


Step = Instruction | Transposition | Removal | str


def unit_of(register: int) -> int:
    return (register - VIRTUAL) // 2


def _virtual(registers: Iterable[int | None]) -> list[int]:
    """The units of those registers that are virtual."""
    return [unit_of(each) for each in registers if each is not None and each >= VIRTUAL]


def _units(step: Step) -> list[int]:
    if isinstance(step, Instruction):
        return _virtual((step.va, step.vb, step.vc, step.vd))
    return [] if isinstance(step, str) else list(step.units)


def stretches(steps: Sequence[Step]) -> dict[int, int]:
    """Where each stretch in which some lanes may be disabled ends, by where it starts."""
    ends: dict[int, int] = {}
    start, depth = None, 0
    for position, step in enumerate(steps):
        if isinstance(step, Instruction) and step.form.sets_flags:
            start = position if start is None else start
            depth += (step.op is ops.PushFlagsOp) - (step.op is ops.PopFlagsOp)
            if step.op is ops.EnableLanesOp and not depth:
                ends[start], start = position, None
    return ends


class _Allocator:
    def __init__(
        self, steps: Sequence[Step], units: Sequence[Unit], spare: Iterable[Place], paired: bool
    ) -> None:
        self.steps, self.units, self.spare = steps, units, list(spare)[::-1]
        self.paired = paired
        self.held: list[int | None] = [None] * (PAYLOAD if paired else REGISTERS)
        self.slots: dict[int, int] = {}
        self.borrowed: set[int] = set()
        """The units whose homes are spare vectors."""
        self.uses = defaultdict[int, deque[int]](deque)
        self.wishes = defaultdict[int, deque[tuple[int, int]]](deque)
        """For each transposition of a unit, its position and the slot that the unit needs."""
        self.output: list[Instruction | str] = []
        for position, step in enumerate(steps):
            for slot, unit in enumerate(dict.fromkeys(_units(step))):
                self.uses[unit].append(position)
                if isinstance(step, Transposition):
                    self.wishes[unit].append((position, slot))
        self._pass_wishes_back()

    def _pass_wishes_back(self) -> None:
        """A value whose register a result will take gets the result's wish, if it has none."""
        for position, step in reversed(list(enumerate(self.steps))):
            if isinstance(step, Instruction):
                born = (x for x in _virtual(step.writes) if self.uses[x][0] == position)
                dying = (x for x in _virtual(step.reads) if self.uses[x][-1] == position)
                for result, source in zip(born, dying, strict=False):
                    if self.wishes[result] and not self.wishes[source]:
                        self.wishes[source].append(self.wishes[result][0])

    def run(self) -> list[Instruction | str]:
        ends, stretch_end = stretches(self.steps), -1
        for position, step in enumerate(self.steps):
            if position in ends:
                self._prepare_stretch(position, stretch_end := ends[position])
            if isinstance(step, str):
                self.output.append(step)
            elif isinstance(step, Transposition):
                self._transpose(step.units)
            elif isinstance(step, Removal):
                self._fetch(step.unit, step.units)
                self.units[step.unit].home, self.units[step.unit].at_home = step.home, False
            else:
                self._place(step, all_lanes=position > stretch_end)
            for unit in dict.fromkeys(_units(step)):
                self.uses[unit].popleft()
                if not self.uses[unit] and not self.units[unit].ends_at_home:
                    self._free(unit)
        for unit in list(self.slots):
            self._evict(unit)
        return self.output

    def _prepare_stretch(self, start: int, end: int) -> None:
        """Loads and stores skip disabled lanes, so a stretch gets its registers beforehand."""
        inside = [_units(step) for step in self.steps[start : end + 1]]
        last = {unit: position for position, units in enumerate(inside) for unit in units}
        existing = [unit for unit in last if unit in self.slots or self.units[unit].at_home]
        live, most = set(existing), len(existing)
        for position, units in enumerate(inside):
            live.update(units)
            most = max(most, len(live))
            live -= {
                unit
                for unit in units
                if last[unit] == position
                and self.uses[unit][-1] <= end
                and not self.units[unit].ends_at_home
            }
        for unit in existing:
            self._fetch(unit, existing)
        while self.held.count(None) < most - len(existing):
            self._evict(self._victim(existing))

    def _place(self, step: Instruction, all_lanes: bool) -> None:
        needed = _units(step)
        sources, written = _virtual(step.reads), _virtual(step.writes)
        fresh = [x for x in written if x not in self.slots and not self.units[x].at_home]
        for unit in needed:
            if unit not in fresh:
                self._fetch(unit, needed)
        for unit in fresh:
            # A result takes the register of a source that is not used again.
            dying = (x for x in sources if len(self.uses[x]) == 1 and x not in written)
            donor = next((x for x in dying if not self.units[x].ends_at_home), None)
            if donor is None:
                self._occupy(unit, self._free_slot(unit, needed))
            else:
                self._occupy(unit, self.slots[donor])
        for unit in written:
            self.units[unit].at_home = False
        if step.op is ops.SwapOp and step.mode != "swap" and all_lanes and not self.paired:
            self._steer(needed)
        placed = step._replace(
            **{name: self._register(getattr(step, name)) for name in ("vd", "vc", "vb", "va")}
        )
        if not (placed.op is ops.MoveOp and not placed.mode and placed.vc == placed.vd):
            self.output.append(placed)

    def _steer(self, units: Sequence[int]) -> None:
        """A comparator of single words gives the same results if its inputs change places.

        So it may leave them in each other's registers, if a transposition wants them there.
        """
        if len(units) == 2:
            wishes, slots = [self._wish(x) for x in units], [self.slots[x] for x in units]
            if sum(map(eq, wishes, slots[::-1])) > sum(map(eq, wishes, slots)):
                for unit, slot in zip(units, slots[::-1], strict=True):
                    self._occupy(unit, slot)

    def _wish(self, unit: int) -> int | None:
        return self.wishes[unit][0][1] if self.wishes[unit] else None

    def _register(self, virtual: int | None) -> int | None:
        if virtual is None or virtual < VIRTUAL:
            return virtual
        return self.slots[unit_of(virtual)] + PAYLOAD * (virtual % 2)

    def _transpose(self, units: Sequence[int]) -> None:
        for unit in [each for each in self.slots if each not in units]:
            self._evict(unit)
        for slot, unit in enumerate(units):
            if unit in self.slots and self.slots[unit] != slot:
                self._move(unit, slot)
        for unit in units:
            self._fetch(unit, units)
            self.wishes[unit].popleft()
            self.units[unit].at_home = False
        self.output.append(Instruction(ops.TransposeOp))

    def _move(self, unit: int, slot: int) -> None:
        source, other = self.slots[unit], self.held[slot]
        if other is None:
            for part in range(0, self.units[unit].words * PAYLOAD, PAYLOAD):
                self.output.append(Instruction(ops.MoveOp, vd=slot + part, vc=source + part))
            self.held[source] = None
        else:
            self.output.append(Instruction(ops.SwapOp, "swap", vd=slot, vc=source))
            self._occupy(other, source)
        self._occupy(unit, slot)

    def _fetch(self, unit: int, keep: Collection[int]) -> None:
        if unit not in self.slots:
            assert self.units[unit].at_home, "a value is read before it is written"
            self._occupy(unit, self._free_slot(unit, keep))
            self._access(ops.LoadOp, unit)

    def _free_slot(self, unit: int, keep: Collection[int]) -> int:
        wish = self._wish(unit)
        if wish is not None and (other := self.held[wish]) is not None:
            # A value that the transposition will turn out anyway may as well go now.
            when = self.wishes[unit][0][0]
            if other not in keep and self._next_use(other) > when:
                self._evict(other)
        if None not in self.held:
            self._evict(self._victim(keep))
        free = [slot for slot, other in enumerate(self.held) if other is None]
        return wish if wish in free else free[0] if wish is None else free[-1]

    def _next_use(self, unit: int) -> int:
        return self.uses[unit][0] if self.uses[unit] else _NEVER

    def _victim(self, keep: Collection[int]) -> int:
        if not (others := [unit for unit in self.slots if unit not in keep]):
            raise Unsupported("a condition in its vector code needs more than eight registers")
        return max(others, key=self._next_use)

    def _occupy(self, unit: int, slot: int) -> None:
        self.held[slot], self.slots[unit] = unit, slot

    def _evict(self, unit: int) -> None:
        value = self.units[unit]
        if not value.home:
            if len(self.spare) < value.words:
                raise Unsupported("its vector code holds more values than DST has room for")
            value.home = [self.spare.pop() for _ in range(value.words)]
            self.borrowed.add(unit)
        if not value.at_home:
            self._access(ops.StoreOp, unit)
            value.at_home = True
        self.held[self.slots.pop(unit)] = None

    def _free(self, unit: int) -> None:
        if self.held[slot := self.slots.pop(unit)] == unit:
            self.held[slot] = None
        if unit in self.borrowed:
            self.spare += self.units[unit].home

    def _access(self, op: type[ops.LoadOp | ops.StoreOp], unit: int) -> None:
        for part, place in enumerate(self.units[unit].home):
            register = self.slots[unit] + PAYLOAD * part
            self.output.append(
                Instruction(op, "int32", register, imm=place.offset, parameter=place.parameter)
            )


def allocate(
    steps: Sequence[Step], units: Sequence[Unit], spare: Iterable[Place], paired: bool
) -> list[Instruction | str]:
    """The steps with real registers, and with the loads and stores that they need."""
    return _Allocator(steps, units, spare, paired).run()

"""Orders the steps of a network so that few vectors go between the registers and DST.

Steps run in *blocks*: all that can run on one set of as many wires as there are registers. The next
set is the one that offers the most steps for each load. For a bitonic merge on eight registers,
this finds the three layers a pass that one would write by hand.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from ....dialects.network import Compare, Network, Step, Transpose
from ....dialects.network.networks import ROWS
from ....dialects.sfpu.base import PAYLOAD, REGISTERS
from .allocation import Place
from .builder import RoutineBuilder, Vector

_MODES: dict[tuple[int, ...], str] = {
    (): "vec_min_max",
    (2, 3): "subvec_min01_max23",
    (1, 3): "subvec_min02_max13",
}
_CANDIDATES = 12
"""How many sets of wires are tried for each block. The earliest in the network come first."""


Comparator = Callable[[RoutineBuilder, Vector, Vector, str], None]


Homes = Sequence[tuple[Place, ...]]
"""For each wire or result, the address of each of its words."""


def emit_network(
    r: RoutineBuilder,
    network: Network,
    homes: Homes,
    targets: Homes,
    get: Callable[[int], Vector] | None = None,
    compare: Comparator = RoutineBuilder.order,
) -> None:
    """Runs a network from the `homes` of its wires to the `targets` of its results.

    `get(wire)` is called before a wire's first step, and gives a value that waits at its home. By
    default it is the one that lies there. A target may be the home of any wire.
    """
    steps = schedule(network, PAYLOAD if r.paired else REGISTERS)
    last = dict.fromkeys(network.outputs, len(steps))
    last |= {wire: position for position, step in enumerate(steps) for wire in step.wires}
    results = {wire: result for result, wire in enumerate(network.outputs)}
    places = {wire: homes[wire] for wire in last}
    occupants = {place: wire for wire, place in places.items()}
    values: dict[int, Vector] = {}

    def value(wire: int) -> Vector:
        if wire not in values:
            values[wire] = get(wire) if get else r.resident(*homes[wire])
        return values[wire]

    def retire(wire: int) -> None:
        del occupants[vacated := places[wire]]
        if wire not in results:
            return
        result, target = value(wire), targets[results[wire]]
        if (other := occupants.pop(target, None)) is not None:
            r.move_home(value(other), *vacated)
            places[other], occupants[vacated] = vacated, other
        r.store(result, target[0])
        if len(target) > 1:
            r.store(result.payload, target[1])

    for position, step in enumerate(steps):
        operands = [value(wire) for wire in step.wires]
        if isinstance(step, Compare):
            compare(r, operands[0], operands[1], _MODES[step.reversed_rows])
        else:
            r.transpose(operands)
        for wire in step.wires:
            if last[wire] == position:
                retire(wire)
    for wire in results:
        if last[wire] == len(steps):
            retire(wire)


def _mask(step: Step) -> int:
    return sum(1 << wire for wire in step.wires)


def _within(registers: int, steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        if len(step.wires) > registers:
            yield from (Transpose(step.wires[:ROWS]), Transpose(step.wires[ROWS:]))
        else:
            yield step


@cache
def schedule(network: Network, registers: int) -> list[Step]:
    waiting = [(step, _mask(step)) for step in _within(registers, network.steps)]
    done: list[Step] = []
    loaded = 0
    while waiting:
        cones = _cones(waiting, registers)
        loaded = _best_set(list(cones.values()), loaded, registers)
        ready = {position for position, cone in cones.items() if not cone & ~loaded}
        done += (waiting[position][0] for position in sorted(ready))
        waiting = [each for position, each in enumerate(waiting) if position not in ready]
    return done


def _cones(waiting: Sequence[tuple[Step, int]], registers: int) -> dict[int, int]:
    """For each step that one block could reach, the wires of the steps that it waits for."""
    cones: dict[int, int] = {}
    behind: dict[int, int] = {}
    blocked = 0
    for position, (step, mask) in enumerate(waiting):
        if not mask & blocked:
            cone = mask
            for wire in step.wires:
                cone |= behind.get(wire, 0)
            if cone.bit_count() <= registers:
                cones[position] = cone
                behind.update(dict.fromkeys(step.wires, cone))
                if len(behind) > 8 * registers:
                    break
                continue
        blocked |= mask
    return cones


def _best_set(cones: Sequence[int], loaded: int, registers: int) -> int:
    counts: dict[int, int] = {}
    for cone in cones:
        counts[cone] = counts.get(cone, 0) + 1

    def worth(wires: int) -> float:
        steps = sum(count for cone, count in counts.items() if not cone & ~wires)
        return steps / ((wires & ~loaded).bit_count() + 1)

    def grown(wires: int) -> int:
        overlapping = (wires | cone for cone in counts if cone & wires and cone & ~wires)
        larger = [each for each in overlapping if each.bit_count() <= registers]
        return max(wires, grown(max(larger, key=worth)), key=worth) if larger else wires

    widest = [x for x in counts if not any(x != other and not x & ~other for other in counts)]
    widest.sort(key=lambda cone: not cone & loaded)
    return max(map(grown, widest[:_CANDIDATES]), key=worth)

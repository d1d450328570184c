"""The networks that the compiler uses. All put the greatest key first.

Most treat the four rows of a wire alike, and so sort four independent columns. The *strip* networks
sort across rows too: a strip is 32 keys on 8 wires, with key `4 * w + r` in row r of wire w. The
*run* networks number keys likewise, on any number of wires. In a *reversed* run, the wires are in
the same order, but the four keys of each ascend.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from .networks import ROWS, Compare, Network, Step, Transpose

STRIP_WIRES = 8
STRIP = STRIP_WIRES * ROWS

_Wires = Sequence[int]

# Green's sorter of 16 keys has 60 comparators, three fewer than Batcher's, and is the best known.
# It follows four layers that compare along each dimension of a hypercube. Knuth, The Art of
# Computer Programming, volume 3, section 5.3.4. Up to 8 keys, Batcher's sorters are optimal.
_GREEN = (
    *((5, 10), (6, 9), (3, 12), (13, 14), (7, 11), (1, 2), (4, 8)),
    *((1, 4), (7, 13), (2, 8), (11, 14), (2, 4), (5, 6), (9, 10), (11, 13), (3, 8), (7, 12)),
    *((6, 8), (10, 12), (3, 5), (7, 9), (3, 4), (5, 6), (7, 8), (9, 10), (11, 12), (6, 7), (8, 9)),
)


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _layer(wires: _Wires, distance: int, reversed_rows: tuple[int, ...] = ()) -> Iterator[Compare]:
    for position, wire in enumerate(wires):
        if not position & distance:
            yield Compare(wire, wires[position + distance], reversed_rows)


def _odd_even_merge(wires: _Wires) -> Iterator[Compare]:
    if len(wires) == 2:
        yield Compare(wires[0], wires[1], ())
        return
    yield from _odd_even_merge(wires[::2])
    yield from _odd_even_merge(wires[1::2])
    yield from _layer(wires[1:-1], 1)


def _sort(wires: _Wires) -> Iterator[Compare]:
    if len(wires) == 16:
        for distance in (1, 2, 4, 8):
            yield from _layer(wires, distance)
        yield from (Compare(wires[a], wires[b]) for a, b in _GREEN)
    elif half := len(wires) // 2:
        yield from _sort(wires[:half])
        yield from _sort(wires[half:])
        yield from _odd_even_merge(wires)


def _sort_bitonic(wires: _Wires) -> Iterator[Compare]:
    if half := len(wires) // 2:
        yield from _layer(wires, half)
        yield from _sort_bitonic(wires[:half])
        yield from _sort_bitonic(wires[half:])


def _bitonic_merge(wires: _Wires) -> Iterator[Compare]:
    """Its first layer compares the two sorted halves in mirror image."""
    half = len(wires) // 2
    yield from (Compare(wires[position], wires[-1 - position]) for position in range(half))
    yield from _sort_bitonic(wires[:half])
    yield from _sort_bitonic(wires[half:])


def _compact(network: Network) -> Network:
    """A simplified network without the wires of its padding, which must no longer be used."""
    network = network.simplified()
    real = [wire for wire in range(network.wires) if wire not in network.padding]
    names = [real.index(wire) if wire in real else -1 for wire in range(network.wires)]
    steps = (step.on(names) for step in network.steps)
    return Network.of(len(real), steps, (names[wire] for wire in network.outputs))


@cache
def sorter(count: int) -> Network:
    wires = _power_of_two(count)
    return _compact(
        Network.of(wires, _sort(range(wires)), range(count)).padded(range(count, wires))
    )


@cache
def merger(first: int, second: int, kept: int, margin: float = 1) -> Network:
    """The best `kept` of two sorted runs.

    It is the bitonic merge, unless that has over `margin` times the comparators of the odd-even.
    """
    half, results = _power_of_two(max(first, second)), range(min(kept, first + second))
    padding = (*range(first, half), *range(half + second, 2 * half))
    bitonic, odd_even = (
        _compact(Network.of(2 * half, merge(range(2 * half)), results).padded(padding))
        for merge in (_bitonic_merge, _odd_even_merge)
    )
    return odd_even if bitonic.comparators > margin * odd_even.comparators else bitonic


@cache
def selector(run: int, fresh: int, kept: int) -> Network:
    """The best `kept`, in order, of a sorted `run` on the first wires and `fresh` further keys.

    The fresh keys are sorted in groups, each of which is merged into the run.
    """

    def in_groups_of(size: int) -> Network:
        best, steps = list(range(run)), list[Step]()
        for first in range(run, run + fresh, size):
            group = range(first, min(first + size, run + fresh))
            steps += (step.on(group) for step in sorter(len(group)).steps)
            wires = [*best, *(group[wire] for wire in sorter(len(group)).outputs[:kept])]
            if best:
                merge = merger(len(best), len(wires) - len(best), kept)
                steps += (step.on(wires) for step in merge.steps)
                wires = [wires[wire] for wire in merge.outputs]
            best = wires
        return Network.of(run + fresh, steps, best).prune()

    sizes = {kept, _power_of_two(kept), 2 * _power_of_two(kept), fresh}
    return min(map(in_groups_of, sorted(sizes)), key=lambda network: network.comparators)


_ACROSS_ROWS = Transpose((0, 2, 4, 6, 1, 3, 5, 7))
"""In a strip, this exchanges bits 1 and 0 of a key's number with bits 4 and 3."""


@cache
def bitonic_strip_sorter(descending: bool) -> Network:
    """Sorts a strip that is bitonic."""
    wires = range(STRIP_WIRES)[:: 1 if descending else -1]
    steps = (*_sort_bitonic(wires), _ACROSS_ROWS, *_layer(wires, 4), *_layer(wires, 2))
    return Network.of(STRIP_WIRES, (*steps, _ACROSS_ROWS))


@cache
def strip_sorter(descending: bool) -> Network:
    """Sorts each row, merges the rows in pairs, and merges the two pairs."""
    wires = range(STRIP_WIRES)
    by_bit = (0, 2, 4, 6, 1, 3, 5, 7)
    return Network.of(
        STRIP_WIRES,
        (
            *(Compare(a, b, (1, 3)) for a, b, _ in _sort(by_bit)),
            _ACROSS_ROWS,
            *_sort_bitonic(wires[:4]),
            *_sort_bitonic(wires[:3:-1]),
            _ACROSS_ROWS,
            *_layer(wires, 4, (2, 3)),
            *_layer(wires, 2, (2, 3)),
            _ACROSS_ROWS,
            *bitonic_strip_sorter(descending).steps,
        ),
    )


def whole_fours(wires: int) -> int:
    """A transpose takes wires in fours, so it needs this many to cover the given ones."""
    return wires + -wires % ROWS


def _chunks(wires: _Wires, size: int) -> list[tuple[int, ...]]:
    return [tuple(wires[first : first + size]) for first in range(0, len(wires), size)]


@cache
def run_reverser(count: int) -> Network:
    """Reversing the order of four wires between two transposes reverses their rows."""
    wires, steps, outputs = range(whole_fours(count)), list[Step](), list[int]()
    for strip in _chunks(wires, STRIP_WIRES):
        back = tuple(wire for four in _chunks(strip, ROWS) for wire in reversed(four))
        steps += Transpose(strip), Transpose(back)
        outputs += back
    return Network.of(len(wires), steps, outputs[:count])


_ODD_EVEN_MARGIN = 1.1
"""An odd-even merge of runs takes more loads and stores, so it has to save this much to pay."""


@cache
def run_merger(first: int, second: int, kept: int, descending: bool) -> Network:
    """The best `kept` wires of a run and a reversed run. Unless `descending`, they are reversed.

    Merging each row on its own does what a bitonic merge does before its last two layers: it leaves
    the wires in order, and the keys of each bitonic. Dropped wires fill the last transpose.
    """
    merge = merger(first, second, kept, _ODD_EVEN_MARGIN)
    dropped = (wire for wire in range(merge.wires) if wire not in merge.outputs)
    steps = list(merge.steps)
    for strip in _chunks([*merge.outputs, *dropped][: whole_fours(kept)], STRIP_WIRES):
        # Any order is right. A run of one strip follows a sorter, whose order saves register moves.
        across = _ACROSS_ROWS.on(strip) if kept == STRIP_WIRES else Transpose(strip)
        steps.append(across)
        for four in _chunks(across.wires, ROWS):
            steps += _sort_bitonic(four if descending else four[::-1])
        steps.append(across)
    return Network.of(merge.wires, steps, merge.outputs)


def side_by_side(networks: Sequence[Network]) -> Network:
    """One network of several, each on the wires after those of the one before it."""
    first, steps, outputs = 0, list[Step](), list[int]()
    for network in networks:
        names = range(first, first := first + network.wires)
        steps += (step.on(names) for step in network.steps)
        outputs += (names[wire] for wire in network.outputs)
    return Network.of(first, steps, outputs)


def followed(network: Network, later: Network) -> Network:
    """A network whose first results go through another."""
    steps = (step.on(network.outputs) for step in later.steps)
    outputs = (network.outputs[wire] for wire in later.outputs)
    rest = network.outputs[later.wires :]
    return Network.of(network.wires, (*network.steps, *steps), (*outputs, *rest))

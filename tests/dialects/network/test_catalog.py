"""Proofs by the 0-1 principle: a network that orders all inputs of 0 and 1 orders any input."""

import itertools

import numpy as np
import pytest

from sortir.dialects.network import Compare, Network, catalog
from sortir.lowering.tensix.sfpu.scheduling import schedule


def evaluate(network, keys):
    """`keys` has an input in each row: a key for each wire, or for each of its four rows."""
    wires = np.array(keys).reshape(len(keys), network.wires, -1).transpose(1, 2, 0).copy()
    for step in network.steps:
        places = list(step.wires)
        if isinstance(step, Compare):
            a, b = wires[places]
            wires[places] = np.maximum(a, b), np.minimum(a, b)
            for row in step.reversed_rows:
                wires[places, row] = wires[places[::-1], row]
        else:
            groups = wires[places].reshape(-1, 4, 4, len(keys))
            wires[places] = groups.swapaxes(1, 2).reshape(-1, 4, len(keys))
    return wires[list(network.outputs)].reshape(-1, len(keys)).T


def best(keys, count):
    return np.sort(keys, axis=1)[:, ::-1][:, :count]


def anything(count):
    return (np.arange(1 << count)[:, None] >> np.arange(count) & 1).astype(np.int8)


def runs(count):
    return np.tri(count + 1, count, -1, np.int8)


def combinations(*parts):
    choices = np.array(list(itertools.product(*(range(len(part)) for part in parts)))).T
    return np.hstack([part[chosen] for part, chosen in zip(parts, choices, strict=True)])


FEWEST_KNOWN = {2: 1, 3: 3, 4: 5, 5: 9, 6: 12, 7: 16, 8: 19, 14: 51, 15: 56, 16: 60}


@pytest.mark.parametrize("count", range(1, 17))
def test_sorters(count):
    network, keys = catalog.sorter(count), anything(count)
    np.testing.assert_array_equal(evaluate(network, keys), best(keys, count))
    assert network.comparators == FEWEST_KNOWN.get(count, network.comparators)


def test_mergers():
    sizes = (1, 2, 3, 5, 8, 10, 16, 25, 32)
    for first, second in itertools.product(sizes, sizes):
        keys = combinations(runs(first), runs(second))
        for kept in (max(first, second), first + second):
            found = evaluate(catalog.merger(first, second, kept), keys)
            np.testing.assert_array_equal(found, best(keys, kept))


@pytest.mark.parametrize("kept", range(1, 11))
def test_selectors(kept):
    for run in (0, kept):
        keys = combinations(runs(run), anything(11))
        found = evaluate(catalog.selector(run, 11, kept), keys)
        np.testing.assert_array_equal(found, best(keys, kept))


def test_the_best_50_do_not_pay_for_64():
    assert catalog.merger(50, 50, 50).comparators < 0.8 * catalog.merger(64, 64, 64).comparators
    assert catalog.selector(1, 32, 1).comparators == 32


@pytest.mark.parametrize("descending", (True, False))
def test_strip_sorters(descending):
    order = slice(None, None, 1 if descending else -1)
    bitonic = np.vstack([np.roll(runs(32), shift, 1) for shift in range(32)])
    found = evaluate(catalog.bitonic_strip_sorter(descending), bitonic)
    np.testing.assert_array_equal(found, best(bitonic, 32)[:, order])
    # The first 19 comparators sort each row, which `test_sorters` proves. So all that matters of
    # an input is how many ones each row has.
    network = catalog.strip_sorter(descending)
    every_row_alike = anything(8).repeat(4, 1)
    counts = combinations(*[runs(8)] * 4).reshape(-1, 4, 8).swapaxes(1, 2).reshape(-1, 32)
    for keys in (every_row_alike, counts):
        np.testing.assert_array_equal(evaluate(network, keys), best(keys, 32)[:, order])


def reversed_run(keys):
    return keys.reshape(len(keys), -1, 4)[:, :, ::-1].reshape(len(keys), -1)


def test_run_reversers():
    for wires in range(1, 33):
        network = catalog.run_reverser(wires)
        keys = np.arange(4 * network.wires)[None]
        np.testing.assert_array_equal(evaluate(network, keys), reversed_run(keys)[:, : 4 * wires])


@pytest.mark.parametrize("descending", (True, False))
def test_run_mergers(descending):
    sizes = [(n, n) for n in range(2, 33)] + [(n, n + 1 + i) for n in (8, 16) for i in range(n)]
    for wires, kept in sizes:
        keys = combinations(runs(4 * wires), reversed_run(runs(4 * wires)))
        found = evaluate(catalog.run_merger(wires, wires, kept, descending), keys)
        found = found if descending else reversed_run(found)
        assert (found == (np.arange(4 * kept) < keys.sum(1, keepdims=True))).all(), (wires, kept)


@pytest.mark.parametrize("registers", (4, 8))
def test_scheduling_keeps_the_meaning(registers):
    rng = np.random.default_rng(0)
    for network in (catalog.selector(10, 32, 10), catalog.strip_sorter(False)):
        keys = rng.integers(0, 99, (50, 4 * network.wires))
        scheduled = Network.of(network.wires, schedule(network, registers), network.outputs)
        np.testing.assert_array_equal(evaluate(scheduled, keys), evaluate(network, keys))

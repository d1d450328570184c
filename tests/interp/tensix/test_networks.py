import itertools

import numpy as np
import pytest

from sortir.dialects.ttkernel import costs
from sortir.interp.tensix import networks
from sortir.interp.tensix.networks import Ties


def slab(values):
    values = np.asarray(values, np.float32)
    indices = np.repeat(np.arange(64, dtype=np.uint32)[:, None], values.shape[1], 1)
    return values, values.view(np.uint32), indices


def noise(seed=0, levels=1000):
    return np.random.default_rng(seed).integers(-levels, levels, (64, 32))


@pytest.mark.parametrize("idir", [0, 1])
def test_a_full_sort_sorts_and_carries_the_indices(idir):
    values, words, indices = slab(noise())
    networks.local_sort(idir, 5).run(words, indices, Ties())
    wanted = np.sort(noise(), 0)
    assert np.array_equal(values, wanted if idir else wanted[::-1])
    assert np.array_equal(np.take_along_axis(noise(), indices.astype(int), 0), values)


@pytest.mark.parametrize("k", [4, 8, 16, 32])
def test_sort_merge_rebuild_gives_the_top_k(k):
    values, words, indices = slab(noise(k))
    logk = k.bit_length() - 1
    networks.local_sort(0, logk - 1).run(words, indices, Ties())
    for m_iter in range(6 - logk):
        networks.merge(0, m_iter, k).run(words, indices, Ties())
        networks.rebuild(0, m_iter, k, int(m_iter == 5 - logk)).run(words, indices, Ties())
    assert np.array_equal(values[:k], np.sort(noise(k), 0)[::-1][:k])


def test_a_merge_is_one_layer_and_no_sort():
    values, words, indices = slab(noise())
    networks.merge(0, 0, 32).run(words, indices, Ties())
    assert np.array_equal(values[:32], np.maximum(noise()[:32], noise()[32:]))


@pytest.mark.parametrize(("value", "swapped"), [(1.0, False), (-1.0, True)])
def test_only_negative_ties_swap(value, swapped):
    _, words, indices = slab(np.full((64, 1), value))
    networks.merge(0, 0, 32).run(words, indices, Ties())
    assert indices[0, 0] == (32 if swapped else 0)


@pytest.mark.parametrize("idir", [0, 1])
def test_stable_sort_lets_the_lower_index_win(idir):
    _, words, indices = slab(noise(levels=2))
    networks.local_sort(idir, 5).run(words, indices, Ties(by_index=1 if idir else -1))
    keys = noise(levels=2) * (1 if idir else -1)
    assert np.array_equal(indices, np.argsort(keys, 0, kind="stable"))


def test_default_steps_drop_the_wide_distances():
    def after(*steps):
        values, words, indices = slab(noise())
        networks.local_sort(0, 4).run(words, indices, Ties())
        networks.local_sort(0, 5, 5, *steps).run(words, indices, Ties())
        return bool((np.diff(values, axis=0) <= 0).all())

    assert after(4, 6)
    assert not after()


def test_every_legal_call_permutes_its_rows():
    for idir, m_iter, k, skip in itertools.product((0, 1), (0, 1, 2, 3, 9), (4, 8, 16, 64), (0, 1)):
        _, words, indices = slab(noise()[:, :2])
        networks.merge(idir, m_iter, k).run(words, indices, Ties())
        networks.rebuild(idir, m_iter, k, skip).run(words, indices, Ties())
        assert np.array_equal(np.sort(indices[:, 0]), np.arange(64))


def test_instruction_counts_equal_those_on_ttsim():
    sorts = [costs.topk_local_sort(0, phase).instructions for phase in (2, 3, 4, 5)]
    rebuilds = [costs.topk_rebuild(0, 0, k, 0).instructions for k in (8, 16, 32, 64)]
    assert sorts == [1096, 1564, 2400, 3568]
    assert rebuilds == [248, 280, 848, 1180]
    assert costs.topk_local_sort(1, 5).instructions == 3664
    assert costs.topk_merge(0, 32).instructions == 304

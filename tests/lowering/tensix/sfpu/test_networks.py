"""A scheduled network computes what the network does, in place and with few loads and stores."""

import numpy as np
import pytest
from tensix_routines import run_routine
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from sortir import api
from sortir.dialects.network import Compare, Network, NetworkOp, catalog
from sortir.lowering.tensix.sfpu.convert_network_to_sfpu import ConvertNetworkToSfpuPass


def scheduled(network):
    module = ModuleOp([NetworkOp("network", network)])
    ConvertNetworkToSfpuPass().apply(Context(), module)
    module.verify()
    return module.body.block.first_op.routine


@pytest.mark.parametrize("padding", [(), (0, 5, 11)])
@pytest.mark.parametrize("fold", [False, True])
def test_results_replace_the_first_wires(padding, fold):
    network = catalog.selector(0, 37, 19).padded(padding)
    given = np.random.default_rng(0).integers(1, 999, (37, 32), np.uint32)
    found = run_routine(scheduled(network.simplified() if fold else network), given)
    np.testing.assert_array_equal(found[:19], np.sort(np.delete(given, padding, 0), 0)[::-1][:19])


def test_three_layers_of_a_merge_take_one_pass():
    layers = (Compare(x, x + step) for step in (32, 16, 8) for x in range(64) if not x & step)
    network = Network.of(64, layers)
    assert len(scheduled(network).instructions) == network.comparators + 2 * network.wires


def test_a_network_larger_than_dst_is_refused():
    with pytest.raises(api.SortirError, match="has 300 wires, but DST holds 256 vectors"):
        scheduled(catalog.selector(0, 300, 1))

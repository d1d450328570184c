import pytest

from sortir.lowering import merge_tree
from sortir.lowering.chunks import share


@pytest.mark.parametrize("items", [1, 7, 64, 65])
def test_shares_cover_the_items_evenly(items):
    shares = [range(*share(items, 8, part)) for part in range(8)]
    assert [item for each in shares for item in each] == list(range(items))
    assert len(shares[0]) - len(shares[-1]) in (0, 1)


def test_levels_cut_runs_to_k():
    levels = merge_tree.levels(total=1000, run=32, arity=4, keep=50)
    assert [(x.runs, x.length, x.last_length) for x in levels] == [
        (32, 32, 8),
        (8, 50, 50),
        (2, 50, 50),
    ]


@pytest.mark.parametrize("nodes", [2, 5, 64, 110])
def test_each_node_is_merged_once_by_its_parent(nodes):
    merges = [
        (node + distance, node)
        for distance in (1 << level for level in range(7))
        for node in range(nodes)
        if merge_tree.receives(node, distance, nodes)
    ]
    assert sorted(merges) == [(node, merge_tree.parent(node)) for node in range(1, nodes)]

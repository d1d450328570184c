import pytest

from sortir.lowering.chunks import share


@pytest.mark.parametrize("items", [1, 7, 64, 65])
def test_shares_cover_the_items_evenly(items):
    shares = [range(*share(items, 8, part)) for part in range(8)]
    assert [item for each in shares for item in each] == list(range(items))
    assert len(shares[0]) - len(shares[-1]) in (0, 1)

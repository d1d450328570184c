"""Default plans avoid the calls that ttsim was seen to refuse."""

import pytest

from sortir import api
from support import program


@pytest.mark.parametrize("normalize", [True, False])
def test_sigmoid_routing_does_without_sigmoid_tile(normalize):
    text = program("route", (4, 64), k=4, scoring="sigmoid", normalize=normalize)
    lowered = api.compile(text, target="blackhole").ir
    assert "ttkernel.exp_tile(" in lowered
    assert "ttkernel.sigmoid_tile(" not in lowered

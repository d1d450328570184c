"""The reference on known values, and the judge on results that are wrong in one way each."""

import numpy as np
import pytest

from sortir.api.programs import single_op
from sortir.dialects import host
from sortir.interp import reference
from sortir.interp.contract import judge

INF, NAN = np.inf, np.nan
ROW = np.array([[1, 7, 7, -INF, 3]], np.float32)


def test_order():
    x = np.array([-NAN, 0.0, INF, -0.0, NAN, -INF])
    assert reference.order(x, descending=False).tolist() == [5, 1, 3, 2, 0, 4]
    assert reference.order(x, descending=True).tolist() == [0, 4, 2, 1, 3, 5]


def test_route():
    x = np.log([1.0, 2.0, 5.0]) - 150
    weights, experts = reference.route(x, 2, "softmax", normalize=False)
    assert (weights.tolist(), experts.tolist()) == (pytest.approx([5 / 8, 2 / 8]), [2, 1])
    assert reference.route(x, 2, "sigmoid", normalize=True)[0] == pytest.approx([5 / 7, 2 / 7])
    assert reference.expert_weight(weights, experts, 1) == pytest.approx(2 / 8)


def test_sample():
    x = np.tile(np.log([0.2, 0.5, 0.3]), (3, 1))
    draws = np.array([0.49, 0.7, 0.99])
    assert reference.sample(x, draws, 3, 1.0, 1.0).tolist() == [1, 2, 0]
    assert reference.sample(x, draws, 3, 0.6, 1.0).tolist() == [1, 2, 2]
    assert reference.sample(x, draws, 3, 1.0, 1e-6).tolist() == [1, 1, 1]


def mismatch(op, *outputs, draws=(), **settings):
    function = host.entry_function(single_op(op, ROW.shape, "f32", **settings))
    return judge(function, [ROW, *draws], [np.array([x]) for x in outputs]).mismatch


def test_what_the_contract_leaves_open_is_accepted():
    assert mismatch("topk", [7.0, 7.0], [2, 1], k=2) is None
    assert mismatch("topk", [3.0, 7.0, 7.0], [4, 2, 1], k=3, sorted=False, stable=True) is None


@pytest.mark.parametrize(
    ("values", "indices", "stable", "expected"),
    [
        ([7.0, 3.0], [1, 4], False, "row 0, position 1: value is 3, expected 7"),
        ([7.0, 7.0], [1, 5], False, "index is 5, expected one below 5"),
        ([7.0, 7.0], [1, 1], False, "position 1: index is 1, expected one that the row has not"),
        ([7.0, 7.0], [1, 0], False, "the element at the index is 1, expected 7"),
        ([7.0, 7.0], [2, 1], True, "position 0: stable index is 2, expected 1"),
    ],
)
def test_a_wrong_selection(values, indices, stable, expected):
    assert expected in mismatch("topk", values, indices, k=2, stable=stable)


def test_the_other_ops():
    assert "index is 2, expected 1" in mismatch("argmax", 2)
    assert "the element at the index" in mismatch("argsort", [3, 4, 0, 1, 2])
    assert mismatch("route", [0.5, 0.5], [1, 2], k=2) is None
    assert "weight is 0.55, expected 0.5" in mismatch("route", [0.5, 0.55], [1, 2], k=2)
    assert "token is 1, expected 2" in mismatch("sample", 1, draws=[np.array([0.8])], k=2)
    assert "token is 3" in mismatch("sample", 3, draws=[np.array([0.9999])], k=5)

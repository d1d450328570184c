"""The reference on values that can be worked out by hand."""

import numpy as np
import pytest

from sortir.interp.judge import reference
from sortir.interp.judge.reference import Request, Router

INF, NAN = np.inf, np.nan


def test_order():
    x = np.array([[-NAN, 0.0, INF, -0.0, NAN, -INF]])
    assert reference.least(reference.keys_of(x), 6).tolist() == [[5, 1, 3, 2, 0, 4]]
    assert reference.top(x, 6).tolist() == [[0, 4, 2, 1, 3, 5]]


def test_a_short_selection_is_the_start_of_the_stable_sort():
    keys = np.random.default_rng(0).integers(0, 5, (9, 80)).astype(float)
    assert (reference.least(keys, 19) == np.argsort(keys, kind="stable")[:, :19]).all()


def test_route():
    x = np.log([[1.0, 2.0, 5.0]]) - 150
    experts = Router(2).experts(x)
    assert experts.tolist() == [[2, 1]]
    assert Router(2, normalize=False).weights(x, experts)[0] == pytest.approx([5 / 8, 2 / 8])
    assert Router(2, "sigmoid", scale=7).weights(x, experts)[0] == pytest.approx([5, 2])


def test_a_group_is_as_good_as_its_two_best_experts_only_with_a_bias():
    x, router = np.array([[3.0, -9, 2, 2]]), Router(1, "sigmoid", groups=2, kept_groups=1)
    assert router.experts(x).tolist() == [[0]]
    assert router.experts(x, np.zeros(4)).tolist() == [[2]]


def token(logits, draw, **settings):
    request = Request(draw, **settings)
    return request.token(*request.candidates(np.array(logits, float)))


@pytest.mark.parametrize(
    ("settings", "tokens"),
    [
        ({"k": 3}, [1, 2, 0]),
        ({"k": 3, "p": 0.6}, [1, 2, 2]),
        ({"k": 3, "min_p": 0.5}, [1, 2, 2]),
        ({"k": 3, "temperature": 1e-6}, [1, 1, 1]),
        ({"temperature": 0}, [1, 1, 1]),
        ({}, [1, 2, 2]),
    ],
)
def test_sample(settings, tokens):
    assert [token(np.log([0.2, 0.5, 0.3]), u, **settings) for u in (0.49, 0.71, 0.99)] == tokens


def test_a_sum_that_meets_p_reaches_it():
    assert token([0] * 25, 0.99, k=25, p=0.6) == 14


def test_dispatch():
    order, inverse, counts = reference.dispatch(np.array([[2, -1], [0, 2]]), 3)
    assert (order.tolist(), inverse.tolist()) == ([2, 0, 3, 1], [1, 3, 0, 2])
    assert counts.tolist() == [1, 0, 2]

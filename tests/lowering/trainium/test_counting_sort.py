"""`sort.dispatch` as one counting sort, and as selections where that does not apply."""

import numpy as np
import pytest

from sortir import api
from support import check_text, program


def dispatch(shape, experts, plan=None):
    return program("dispatch", shape, "i32", plan, experts=experts)


@pytest.mark.parametrize(
    ("count", "experts", "drawn_from"),
    [(1, 1, 1), (1003, 600, 600), (4096, 128, 2), (9001, 256, 256), (33000, 3, 3)],
)
def test_every_id_finds_its_place(count, experts, drawn_from):
    ids = np.random.default_rng(0).integers(0, drawn_from, count, np.int32)
    ids[5::97] = np.resize([-1, experts, -(2**31), 2**31 - 1], ids[5::97].size)
    kernel = check_text(dispatch((count,), experts), "trn2", ids, audit=False)
    assert kernel.ir.count("nisa.launch @counting_sort") == 1 and not kernel.audit()


@pytest.mark.parametrize(
    ("text", "strategy"),
    [
        (dispatch((9, 2), 4, {"strategy": "bitonic"}), "auto"),
        (dispatch((9, 2), 4), "vendor"),
        (dispatch((9, 2), 2048), "auto"),
    ],
)
def test_a_plan_a_strategy_or_too_many_bins_give_selections(text, strategy):
    ids = np.random.default_rng(0).integers(-1, 5, (9, 2), np.int32)
    assert "counting_sort" not in check_text(text, "trn3", ids, strategy=strategy).ir


def test_its_cost():
    assert api.compile(dispatch((2048, 8), 256), "trn2").cost().microseconds < 60

"""Values that share a score, integer keys, and the price of the guards."""

import numpy as np
import pytest

from sortir import api
from sortir.lowering.pto.keys import F32_MAX, INTEGER_LIMIT
from support import check, data, program

PLANS = {
    "tile": {"strategy": "merge", "chunk": 608, "segments": 1, "batch": 1},
    "one core": {"strategy": "prune", "chunk": 256, "segments": 1, "group": 8},
    "segments": {"strategy": "merge", "chunk": 128, "segments": 2, "batch": 1},
    "multiway": {"strategy": "multiway", "chunk": 256, "ways": 3, "stride": 32, "slice": 32},
    "network": {"strategy": "network", "block": 320},
}
EDGES = [sign * (INTEGER_LIMIT + n) for sign in (1, -1) for n in (-1, 0, 1)]


def sprinkled(x, pool, share):
    """Only the last row is crowded, so the other cores must learn of it."""
    rng = np.random.default_rng(0)
    x[-1] = np.where(rng.random(x.shape[1]) < share, rng.choice(pool, x.shape[1]), x[-1])
    return x


@pytest.mark.parametrize(("largest", "stable"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_the_greatest_f32_ranks_below_infinity_and_nan(plan, largest, stable):
    x = sprinkled(data((2, 600)), [F32_MAX, np.inf, np.nan], 0.04 if largest else 0.98)
    check("topk", "a2a3", x, plan=plan, k=30, stable=stable, largest=largest, audit=largest)


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_integers_are_exact_over_their_whole_range(plan, largest):
    x = np.random.default_rng(1).integers(-5, 5, (2, 600)).astype(np.int32)
    x = sprinkled(x, [*EDGES, -(2**31), 2**31 - 1], 0.08)
    check("topk", "a5", x, plan=plan, k=30, stable=True, largest=largest, audit=largest)


def test_groups_of_integers_are_exact_too():
    x = np.random.default_rng(1).integers(-500, 500, (2, 600)).astype(np.int32)
    plan = {"strategy": "groups", "groups": 96, "strip": 96, "chunk": 256, "segments": 1}
    check("topk", "a5", sprinkled(x, [*EDGES, 2**31 - 1], 0.08), plan=plan, k=30, audit=False)


@pytest.mark.parametrize("descending", [False, True])
def test_narrow_integers_need_no_second_selection(descending):
    x = np.random.default_rng(2).integers(0, 2**30, (2, 70)).astype(np.int32)
    x[0, :3] = 0, 2**30 - 1, 0
    kernel = check("sort", "a2a3", x, key_bits=30, stable=True, descending=descending)
    assert "pto.tgetval" not in kernel.ir


@pytest.mark.parametrize("order", [{}, {"largest": False, "stable": True}])
@pytest.mark.parametrize(("shape", "k"), [((96, 128), 8), ((1024, 4096), 8), ((32, 65536), 32)])
def test_f32_with_nan_costs_little_more(shape, k, order):
    guarded, free = (
        api.compile(program("topk", shape, k=k, nnan=nnan, **order), "a2a3").cost().cycles
        for nnan in (False, True)
    )
    assert free < guarded <= 1.3 * free

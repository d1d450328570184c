"""Argmax and argmin, and selections along another axis than the last."""

import numpy as np
import pytest

from sortir import api
from support import check, data, program


def plan(strategy, chunk, batch, segments=1, **more):
    return {"strategy": strategy, "chunk": chunk, "segments": segments, "batch": batch, **more}


def keys(shape, dtype):
    if dtype == "i32":
        pool = np.array([-(2**31), 1 - 2**31, -257, -256, 0, 255, 256, 2**31 - 2, 2**31 - 1])
        return np.random.default_rng(0).choice(pool, shape).astype(np.int32)
    x = data(shape, dtype, "ties")
    few = np.random.default_rng(0).random(shape) < 1 / shape[1]
    return np.where(few, data(shape, dtype, "specials"), x)


REDUCTIONS = {
    "narrow rows": ((6, 9), plan("reduce", 16, 3)),
    "short words": ((19, 100), plan("reduce", 128, 8, max_cores=2)),
    "words": ((4, 500), plan("reduce", 512, 2)),
    "segments": ((2, 2000), plan("reduce", 768, 1, segments=2)),
    "strips": ((2, 7, 40), plan("reduce", 7, 32, across=1)),
    "long strips": ((1, 50, 20), plan("reduce", 16, 16, across=1)),
    "strips in segments": ((2, 50, 5), plan("reduce", 6, 16, segments=3, across=1)),
    "planes": ((5, 6, 21), plan("reduce", 1, 16, across=1, planes=2)),
    "groups of tiles": ((11, 200), plan("reduce", 256, 2, max_cores=2)),
}


@pytest.mark.parametrize(
    ("op", "target", "dtype"),
    [
        ("argmax", "a2a3", "bf16"),
        ("argmin", "a5", "bf16"),
        ("argmin", "a2a3", "f16"),
        ("argmax", "a5", "f32"),
        ("argmax", "a2a3", "i32"),
        ("argmin", "a5", "i32"),
    ],
)
@pytest.mark.parametrize(("shape", "plan"), REDUCTIONS.values(), ids=REDUCTIONS)
def test_the_first_extreme(op, target, dtype, shape, plan):
    check(op, target, keys(shape, dtype), plan=plan, dim=1, audit=op == "argmax")


@pytest.mark.parametrize("width", [32, 64, 256])
def test_every_bit_of_a_mask_can_be_the_first(width):
    x = np.triu(np.ones((64, width), np.float32))
    check("argmax", "a5", x, plan=plan("reduce", width, 32), nnan=True, audit=False)


@pytest.mark.parametrize(
    ("shape", "dtype", "plan"),
    [
        ((2, 70, 19), "f32", plan("merge", 96, 7, across=1)),
        ((1, 300, 9), "bf16", plan("prune", 512, 4, group=16, across=1)),
        ((1, 17, 40), "i32", plan("merge", 32, 20, across=1)),
        ((2, 70, 3), "f16", plan("merge", 96, 1)),
        ((1, 40, 3), "f32", {"strategy": "vendor"}),
    ],
)
def test_a_middle_axis_takes_one_launch(shape, dtype, plan):
    kernel = check("topk", "a2a3", keys(shape, dtype), plan=plan, k=5, dim=1, stable=True)
    assert kernel.ir.count("pto.launch") == 1
    assert ("%transposed" in kernel.ir or "pto.syncall" in kernel.ir) == ("across" not in plan)


@pytest.mark.parametrize(
    ("op", "shape", "plan", "cause"),
    [
        ("sort", (2, 64), plan("merge", 64, 1, across=1), "only for another axis"),
        ("sort", (1, 64, 4), plan("merge", 32, 1, across=1), "holds the whole axis"),
        ("sort", (2, 64), plan("merge", 70, 1), "'chunk' is a multiple of 32, not 70"),
        ("sort", (2, 64), plan("merge", 64, 0), "'batch' to be from 1 to 2\\^24, not 0"),
        ("sort", (2, 64), plan("prune", 96, 1, group=3), "a power of two from 4 up, not 3"),
        ("argmax", (1, 9, 40), plan("reduce", 9, 20, across=1), "a multiple of 8 columns"),
    ],
)
def test_a_whole_plan_that_is_not_legal_is_refused(op, shape, plan, cause):
    with pytest.raises(api.SortirError, match=cause):
        api.compile(program(op, shape, plan=plan, dim=1), "a5")

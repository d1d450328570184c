"""Levels that guard against NaN only in a second attempt."""

import numpy as np
import pytest

from sortir import api
from support import check, data, program

SHARED = {"cores": 2, "team": 2}


@pytest.mark.parametrize(
    ("op", "shape", "dtype", "plan", "flags"),
    [
        ("topk", (19, 203), "bf16", {"strategy": "snake", "chunks": 1}, {"k": 20}),
        ("topk", (43, 77), "bf16", {"strategy": "snake", "batch": 2}, {"k": 50, "largest": False}),
        ("topk", (3, 333), "bf16", {"strategy": "snake", "chunks": 1}, {"k": 40, "stable": True}),
        (
            "topk",
            (3, 2001),
            "bf16",
            {"strategy": "snake", "chunks": 8, "then": "scan(retry=1)", **SHARED},
            {"k": 9, "sorted": False},
        ),
        ("topk", (601, 5), "f16", {"strategy": "scan", "batch": 2}, {"k": 3, "largest": False}),
        ("topk", (5, 70), "f32", {"strategy": "scan", "chunks": 1}, {"k": 19, "stable": True}),
        ("argmax", (700, 3), "f16", {"strategy": "reduce", "batch": 2}, {}),
        ("argmax", (3, 999), "f32", {"strategy": "reduce", "chunks": 1}, {}),
        ("argmin", (3, 999), "bf16", {"strategy": "reduce", "chunks": 4, **SHARED}, {}),
        ("sample", (6, 50), "bf16", {"strategy": "scan", "chunks": 1}, {"k": 5}),
    ],
)
def test_either_attempt_meets_the_contract(op, shape, dtype, plan, flags):
    x = data(shape, dtype, "specials")
    kernel = check(op, "trn2", x, plan=plan | {"retry": 1}, audit=False, **flags)
    assert "sortir.unlikely" in kernel.ir and not kernel.audit()
    first, last = data(shape, dtype), data(shape, dtype)
    first[0, 0] = last[-1, -1] = np.nan  # Only one core tries again.
    draws = [np.full(shape[0], 0.5, np.float32)] if op == "sample" else []
    for each in (first, last, data(shape, dtype, "ties"), data(shape, dtype, "masked")):
        assert kernel.check(each, *draws).mismatch is None


@pytest.mark.parametrize(
    ("op", "shape", "flags"),
    [("argmax", (32, 32000), {}), ("topk", (2048, 256), {"k": 8}), ("topk", (32, 8192), {"k": 32})],
)
def test_only_data_with_nan_pays_for_the_guard(op, shape, flags):
    kernel, guarded = (
        api.compile(program(op, shape, "bf16", plan, **flags), "trn2")
        for plan in (None, {"retry": 0})
    )
    x = data(shape, "bf16", "masked")
    usual = kernel.cost(inputs=[x]).cycles
    x[-1, -1] = np.nan
    assert usual == pytest.approx(kernel.cost().cycles, rel=0.02)
    assert usual < guarded.cost().cycles < kernel.cost(inputs=[x]).cycles


def test_there_is_nothing_to_retry_with_nnan():
    text = program("topk", (2, 99), "bf16", {"strategy": "scan", "retry": 1}, k=5, nnan=True)
    with pytest.raises(api.SortirError, match=r"cannot keep 5 of 99 .* retry = 1"):
        api.compile(text, "trn2")

"""The strategies in our own vector code, run against the reference and audited."""

import numpy as np
import pytest

from sortir import api
from support import check, check_text, data, program


def tournament(band, split, lanes, **more):
    return {"strategy": "tournament", "band": band, "split": split, "lanes": lanes, **more}


def bitonic(band, split, **more):
    return {"strategy": "bitonic", "band": band, "split": split, **more}


def groups(first, second):
    keys = ("group_band", "group_split", "group_lanes", "band", "split", "lanes")
    return {"strategy": "groups", **dict(zip(keys, (*first, *second), strict=True))}


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("dtype", ["bf16", "f32"])
@pytest.mark.parametrize(("target", "largest"), [("wormhole", False), ("blackhole", True)])
def test_records_keep_special_values(target, largest, dtype, stable):
    x, plan = data((20, 75), dtype, "specials"), tournament(32, 2, 1)
    check("topk", target, x, k=3, largest=largest, stable=stable, plan=plan, audit=False)


@pytest.mark.parametrize(
    ("target", "shape", "dtype", "k", "plan"),
    [
        ("wormhole", (33, 20), "bf16", 20, tournament(32, 1, 1)),
        ("blackhole", (40, 330), "bf16", 7, tournament(16, 3, 1)),
        ("wormhole", (3, 1300), "bf16", 6, tournament(4, 2, 1)),
        ("wormhole", (100, 70), "bf16", 32, tournament(32, 2, 4, max_cores=4)),
        ("blackhole", (1, 3000), "bf16", 50, tournament(2, 5, 4)),
        ("wormhole", (9, 300), "bf16", 90, tournament(16, 2, 4)),
        ("wormhole", (1, 700), "f32", 20, tournament(2, 2, 4)),
    ],
)
def test_tournament(target, shape, dtype, k, plan):
    check("topk", target, data(shape, dtype, "ties"), k=k, stable=True, nnan=True, plan=plan)


@pytest.mark.parametrize("plan", [tournament(4, 2, 1), tournament(4, 2, 4), bitonic(4, 2)])
def test_padding_loses_to_minus_infinity(plan):
    x = data((3, 260), "bf16", "masked")
    x[0] = -np.inf
    check("topk", "wormhole", x, k=8, nnan=True, plan=plan, audit=False)


def test_row_too_long_for_records_of_one_word():
    """Each core numbers its own share, and widens its run before the tree."""
    x = np.zeros((1, 66_000), data(1, "bf16").dtype)
    x[0, [3, 65_535, 65_536, 65_999]] = 1
    check("topk", "blackhole", x, k=6, stable=True, plan=tournament(2, 2, 1), audit=False)


@pytest.mark.parametrize(
    ("target", "op", "shape", "dtype", "plan"),
    [
        ("wormhole", "argmax", (35, 100), "bf16", tournament(32, 2, 1)),
        ("blackhole", "argmin", (3, 700), "f32", tournament(4, 3, 1)),
    ],
)
def test_argmax_is_one_pass(target, op, shape, dtype, plan):
    kernel = check(op, target, data(shape, dtype, "specials"), plan=plan)
    assert kernel.ir.count("generic_op") == 1


@pytest.mark.parametrize(
    ("target", "op", "shape", "dtype", "plan", "settings"),
    [
        ("wormhole", "sort", (20, 100), "bf16", bitonic(8, 1, max_cores=2), {"stable": True}),
        ("blackhole", "sort", (3, 1000), "bf16", bitonic(4, 4), {"descending": True}),
        ("wormhole", "topk", (1, 7000), "bf16", bitonic(1, 2), {"k": 300, "largest": False}),
        ("wormhole", "topk", (17, 250), "f32", bitonic(16, 2), {"k": 40, "stable": True}),
        ("blackhole", "topk", (2, 1100), "bf16", bitonic(1, 1), {"k": 40}),
        ("blackhole", "sort", (32, 60), "f32", bitonic(32, 2), {}),
    ],
)
def test_bitonic(target, op, shape, dtype, plan, settings):
    check(op, target, data(shape, dtype, "specials"), plan=plan, **settings)


@pytest.mark.parametrize(
    ("target", "shape", "dtype", "kind", "plan"),
    [
        ("wormhole", (17, 1100), "bf16", "ties", groups((32, 2, 1), (16, 2, 1))),
        ("blackhole", (2, 500), "f32", "specials", groups((16, 1, 1), (32, 1, 32))),
        ("wormhole", (2, 500), "f32", "ties", groups((16, 1, 1), (2, 1, 32))),
    ],
)
def test_groups(target, shape, dtype, kind, plan):
    check("topk", target, data(shape, dtype, kind), k=3, stable=True, plan=plan)


def test_a_block_whose_code_overflows_a_core_runs_in_quarters():
    x = data((1, 5000), "f32", "specials")
    kernel = check("topk", "wormhole", x, k=1100, stable=True, plan=bitonic(1, 2), audit=False)
    assert "scf.for %quarter" in kernel.ir


def test_the_audit_needs_the_clamp_on_a_fetched_group():
    text = program("topk", (2, 500), "bf16", groups((16, 1, 1), (16, 1, 1)), k=3)
    ir = api.compile(text, "wormhole").ir
    assert ir.count("%group = arith.minsi") == 1
    unclamped = api.compile(ir.replace("%group = arith.minsi", "%group = arith.maxsi"))
    assert any(finding.is_error for finding in unclamped.audit())


@pytest.mark.parametrize("strategy", ["tournament", "bitonic"])
@pytest.mark.parametrize(("kept", "type"), [("%i", "tensor<2x5xi32>"), ("%v", "tensor<2x5xbf16>")])
def test_unused_result_is_not_written(strategy, kept, type):
    text = f"""func.func @main(%x: tensor<2x99xbf16>) -> {type} {{
      %v, %i = sort.topk %x {{k = 5, plan = {{strategy = "{strategy}", band = 32, split = 1}}}}
        : tensor<2x99xbf16> -> tensor<2x5xbf16>, tensor<2x5xi32>
      func.return {kept} : {type}
    }}"""
    kernel = check_text(text, "wormhole", data((2, 99), "bf16"), audit=False)
    assert kernel.ir.count("host.alloc") == 1


def test_a_run_in_one_lane_pays_only_for_its_own_k():
    def instructions(k):
        text = program("topk", (32, 128), "bf16", tournament(32, 1, 1), k=k, nnan=True)
        return api.compile(text, "wormhole").cost().instructions

    assert instructions(5) < instructions(6) < instructions(8)


def test_a_run_across_lanes_does_not_pay_for_whole_strips():
    def instructions(k):
        text = program("topk", (16, 256), "bf16", tournament(16, 1, 4), k=k, nnan=True)
        return api.compile(text, "wormhole").cost().instructions

    assert instructions(36) < instructions(50) < 0.97 * instructions(64)


@pytest.mark.parametrize(
    ("dtype", "k", "kind"), [("bf16", 3, "ties"), ("f32", 33, "specials"), ("bf16", 70, "masked")]
)
def test_what_lies_past_a_run_stays_out_of_it(dtype, k, kind):
    x, plan = data((3, 1100), dtype, kind), tournament(4, 2, 4)
    check("topk", "blackhole", x, k=k, stable=True, plan=plan, audit=False)


def test_an_illegal_plan_is_refused_with_legal_values():
    with pytest.raises(api.SortirError, match=r"'split' to be one of \[2, 4\], not 3"):
        api.compile(program("sort", (32, 128), "bf16", bitonic(32, 3)), "wormhole")

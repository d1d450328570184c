"""Each strategy, forced by a plan, against the reference."""

import numpy as np
import pytest

from sortir import api
from support import check, check_text, data, program

SHARED = {"cores": 2, "team": 2}


def hard(shape, dtype, flags):
    """Rows of ties, of masked logits, and of special values, in turn."""
    kinds = ["infinities" if flags.get("nnan") else "specials", "ties", "masked"]
    rows = np.arange(shape[0])[:, None] % 3
    return np.choose(rows, [data(shape, "f32", kind) for kind in kinds]).astype(
        data(1, dtype).dtype
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "plan", "flags"),
    [
        ((19, 1003), "bf16", {"strategy": "snake", "chunks": 1}, {"k": 32, "nnan": True}),
        ((3, 13), "bf16", {"strategy": "snake"}, {"k": 13, "largest": False}),
        ((9, 500), "bf16", {"strategy": "snake", "chunks": 1}, {"k": 50, "sorted": False}),
        ((3, 5001), "bf16", {"strategy": "snake", "chunks": 8, **SHARED}, {"k": 50}),
        ((1, 70001), "bf16", {"strategy": "snake"}, {"k": 300, "nnan": True, "largest": False}),
        ((43, 77), "bf16", {"strategy": "snake", "batch": 2}, {"k": 50, "largest": False}),
        ((75, 48), "bf16", {"strategy": "snake", "batch": 4, **SHARED}, {"k": 32, "nnan": True}),
        (
            (53, 99),
            "bf16",
            {"strategy": "snake", "batch": 2, **SHARED},
            {"k": 48, "nnan": True, "sorted": False},
        ),
        ((601, 5), "f16", {"strategy": "scan", "batch": 2}, {"k": 3, "largest": False}),
        ((3, 700), "f32", {"strategy": "scan", "chunks": 1, "block": 1}, {"k": 99, "stable": True}),
        ((3, 700), "f32", {"strategy": "scan", "block": 4}, {"k": 40, "nnan": True}),
        ((3, 3001), "f32", {"strategy": "scan", "block": 8}, {"k": 9, "largest": False}),
        (
            (3, 9001),
            "bf16",
            {"strategy": "scan", "chunks": 16, **SHARED},
            {"k": 20, "stable": True},
        ),
        ((3, 1003), "f32", {"strategy": "merge", "chunks": 16}, {"k": 99, "stable": True}),
        ((5, 333), "bf16", {"strategy": "merge", "chunks": 32, **SHARED}, {"k": 333}),
        ((1, 9000), "f16", {"strategy": "merge", "block": 4}, {"k": 20, "largest": False}),
        ((3, 200), "f16", {"strategy": "bitonic", "block": 256}, {"k": 200}),
        ((3, 300), "f32", {"strategy": "bitonic", "block": 16}, {"k": 300, "stable": True}),
        ((3, 499), "f16", {"strategy": "bitonic", "block": 256, **SHARED}, {"k": 499}),
        ((1, 60), "bf16", {"strategy": "bitonic", "block": 8, **SHARED}, {"k": 60}),
        ((1, 300), "f32", {"strategy": "bitonic", "block": 2, "cores": 1}, {"k": 300}),
        ((3, 256), "bf16", {"strategy": "bitonic", **SHARED}, {"k": 64, "sorted": False}),
        ((1, 9001), "f32", {"strategy": "bitonic", "chunks": 8}, {"k": 40, "largest": False}),
        ((3, 333), "bf16", {"strategy": "snake", "chunks": 1}, {"k": 40, "stable": True}),
        ((3, 900), "f16", {"strategy": "sieve", "block": 8, **SHARED}, {"k": 7, "stable": True}),
        ((3, 777), "f32", {"strategy": "threshold"}, {"k": 70, "stable": True, "largest": False}),
        ((5, 300), "f16", {"strategy": "threshold", "bits": 4}, {"k": 33, "sorted": False}),
        ((3, 101), "f32", {"strategy": "count"}, {"k": 50, "stable": True}),
        ((3, 101), "bf16", {"strategy": "count"}, {"k": 101, "largest": False}),
        ((3, 500), "f32", {"strategy": "rotational_topk"}, {"k": 30, "nnan": True}),
        ((3, 500), "bf16", {"strategy": "rotational_topk"}, {"k": 32, "largest": False}),
        ((5, 1022), "bf16", {"strategy": "gpsimd_topk"}, {"k": 70, "nnan": True}),
        ((16, 320), "bf16", {"strategy": "gpsimd_topk"}, {"k": 32, "nnan": True}),
        ((3, 100), "bf16", {"strategy": "gpsimd_topk"}, {"k": 61, "nnan": True}),
        ((3, 100), "bf16", {"strategy": "gpsimd_topk"}, {"k": 37, "nnan": True, "sorted": False}),
        ((3, 65552), "bf16", {"strategy": "chunked_topk"}, {"k": 20, "nnan": True}),
        ((3, 16400), "f32", {"strategy": "scanning"}, {"k": 17, "stable": True}),
    ],
)
def test_topk(shape, dtype, plan, flags):
    kernel = check("topk", "trn2", hard(shape, dtype, flags), plan=plan, audit=False, **flags)
    gathers = plan["strategy"] in ("gpsimd_topk", "rotational_topk")
    assert {each.rule for each in kernel.audit()} <= ({"early-gather"} if gathers else set())


@pytest.mark.parametrize("op", ["argmax", "argmin"])
@pytest.mark.parametrize(
    ("shape", "strategy"), [((700, 3), "reduce"), ((3, 40001), "reduce"), ((3, 16385), "vendor")]
)
def test_extremes(op, shape, strategy):
    assert "max8" not in check(op, "trn3", hard(shape, "bf16", {}), strategy=strategy).ir


@pytest.mark.parametrize(
    ("shape", "plan", "flags"),
    [
        ((9, 64), None, {"k": 40}),
        ((600, 8), {"batch": 2}, {"k": 2, "scoring": "sigmoid"}),
        ((3, 900), SHARED, {"k": 4, "normalize": False}),
        ((3, 30), None, {"k": 4, "normalize": False, "scoring": "sigmoid"}),
    ],
)
def test_route(shape, plan, flags):
    x = hard(shape, "bf16", {"nnan": True})
    x[1] -= 150
    check("route", "trn2", x, plan=plan, **flags)


@pytest.mark.parametrize(
    ("shape", "flags"),
    [
        ((60, 50), {"k": 20, "p": 0.7}),
        ((60, 50), {"k": 9, "temperature": 1e-40}),
        ((3, 600), {"k": 550, "p": 0.999, "temperature": 30.0, "plan": {"strategy": "bitonic"}}),
    ],
)
def test_sample(shape, flags):
    x = hard(shape, "bf16", {})
    x[-1] = -np.inf
    check("sample", "trn2", x, **flags)


def test_the_extreme_draws_give_the_first_and_the_last_unmasked_token():
    x = np.tile(np.float32([-np.inf, 1, 2, -np.inf, 0]), (2, 1))
    draws = np.float32([0, np.nextafter(np.float32(1), 0)])
    assert api.compile(program("sample", x.shape, k=5), "trn3")(x, draws)[0].tolist() == [2, 4]


@pytest.mark.parametrize(("rows", "k"), [(300, 3), (1, 5000)])
def test_expert_weight(rows, k):
    weights, indices = f"tensor<{rows}x{k}xf32>", f"tensor<{rows}x{k}xi32>"
    text = f"""func.func @main(%w: {weights}, %e: {indices}) -> tensor<{rows}xf32> {{
      %r = sort.expert_weight %w, %e {{expert = 2}} : {weights}, {indices} -> tensor<{rows}xf32>
      func.return %r : tensor<{rows}xf32>
    }}"""
    experts = np.random.default_rng(0).random((rows, k + 1)).argsort()[:, :k].astype(np.int32)
    check_text(text, "trn2", np.where(experts == 1, np.inf, data((rows, k))), experts)


@pytest.mark.parametrize("shape", [(2, 70, 65), (1, 5000, 2), (300, 3, 2)])
def test_other_axes_are_transposed_on_the_device(shape):
    assert "@transpose" in check("topk", "trn3", data(shape, "f16"), k=2, dim=1).ir


@pytest.mark.parametrize(
    ("shape", "dtype", "flags", "plan"),
    [
        ((32, 16384), "bf16", {"k": 32, "nnan": True}, "gpsimd_topk cores=2"),
        ((2048, 128), "f32", {"k": 8, "nnan": True}, "scanning cores=2"),
        ((1, 201088), "bf16", {"k": 256, "nnan": True}, "chunked_topk chunks=8"),
        ((8, 201088), "bf16", {"k": 256, "nnan": True}, "chunked_topk chunks=4"),
        ((1, 100001), "bf16", {"k": 50, "nnan": True}, "rotational_topk cores=1"),
        ((1, 100001), "bf16", {"k": 50}, "chunked_topk chunks=2 extended"),
        ((8, 50257), "f32", {"k": 50}, "scanning cores=2 extended"),
    ],
)
def test_the_baseline_is_the_vendors_own_kernel_where_one_accepts(shape, dtype, flags, plan):
    kernel = api.compile(program("topk", shape, dtype, **flags), "trn2", "vendor")
    assert kernel.plans[0].endswith(f": {plan}")


def test_one_neuroncore_under_lnc_1():
    x, text = data((6, 300)), program("sample", (6, 300), "f32", {"strategy": "scan"}, k=5)
    draws = np.linspace(0, 0.99, 6, dtype=np.float32)
    one, two = api.compile(text, "trn2", cores=1), api.compile(text, "trn2")
    assert "@sample[1]" in one.ir and "program_id" not in one.ir
    stored = api.compile(one.ir)
    assert not stored.audit() and stored.cost().cores == 1
    assert (stored(x, draws)[0] == two(x, draws)[0]).all()
    with pytest.raises(api.SortirError, match="1 or 2 NeuronCores, not 3"):
        api.compile(text, "trn2", cores=3)


def test_a_plan_for_one_core_is_launched_at_the_degree_of_the_part():
    kernel = check("topk", "trn2", data((1, 99)), k=5, plan={"cores": 1})
    assert "@topk[2]" in kernel.ir and not kernel.audit()


@pytest.mark.parametrize(
    ("strategy", "width", "dtype", "flags", "cause"),
    [
        ("snake", 99, "f32", {}, "takes only bf16, not f32"),
        ("chunked_topk", 99, "bf16", {"stable": True}, "cannot break ties stably"),
        ("gpsimd_topk", 99, "bf16", {}, "needs nnan = true"),
        ("gpsimd_topk", 65536, "bf16", {"nnan": True}, "widths of 8 to 65535, not 65536"),
        ("rotational_topk", 99, "f32", {}, "needs nnan = true for f32"),
        ("count", 3000, "f32", {}, "cannot keep 5 of 3000"),
        ("scan", 20000, "f32", {"k": 20000}, "cannot keep 20000 of 20000"),
    ],
)
def test_refusals(strategy, width, dtype, flags, cause):
    with pytest.raises(api.SortirError, match=rf"<input>:\d+:\d+: error: .*{cause}"):
        api.compile(program("topk", (2, width), dtype, **{"k": 5, **flags}), "trn2", strategy)

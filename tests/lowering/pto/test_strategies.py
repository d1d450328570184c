"""Every strategy and epilogue against the reference, and the planner against the cost model."""

import numpy as np
import pytest

from sortir import api
from sortir.api.programs import single_op
from sortir.dialects.pto.types import PAD_MIN
from sortir.lowering.pto.pipeline import BACKEND
from sortir.lowering.pto.select.network import stages
from sortir.lowering.pto.select.records import huffman_merges
from sortir.lowering.pto.select.tree import Run
from support import check, check_text, choice_for, data, program


def plan(strategy, **parameters):
    return {"strategy": strategy, **parameters}


def chosen(op, shape, target="a2a3", strategy="auto", **settings):
    module = single_op(op, shape, "bf16", **settings)
    return choice_for(BACKEND, module, target, strategy)


SELECTIONS = [
    ((9, 70), "bf16", 9, plan("merge", chunk=96, segments=1, batch=2, max_cores=2)),
    ((11, 40), "f32", 4, plan("merge", chunk=64, segments=1, batch=4, max_cores=3)),
    ((2, 1500), "f16", 50, plan("merge", segments=1, chunk=768)),
    ((1, 1500), "f32", 300, plan("merge", segments=4)),
    ((1, 1300), "bf16", 300, plan("merge", chunk=128, segments=1, batch=1)),
    ((5, 250), "f32", 5, plan("prune", chunk=256, segments=1, group=8, batch=2, max_cores=1)),
    ((1, 1500), "f32", 400, plan("multiway", chunk=256, ways=6, stride=32, slice=96)),
    ((1, 2100), "bf16", 2100, plan("multiway", chunk=256, ways=3, stride=32, slice=256)),
    ((1, 3500), "f16", 201, plan("multiway", chunk=512, ways=4, stride=32, slice=128)),
    ((2, 2100), "f32", 9, plan("prune", group=8, segments=1)),
    ((1, 5000), "bf16", 50, plan("prune", chunk=2048, segments=1, group=16)),
    ((1, 1100), "f16", 20, plan("prune", group=8, segments=2)),
    ((2, 330), "bf16", 128, plan("network", block=64)),
    ((1, 200), "f32", 200, plan("network", block=64)),
    ((11, 40), "f16", 33, plan("isa_topk", batch=2, max_cores=2)),
    ((1, 3100), "bf16", 1600, plan("isa_topk")),
]


@pytest.mark.parametrize(("shape", "dtype", "k", "plan"), SELECTIONS)
def test_padding_loses_to_masked_logits(shape, dtype, k, plan):
    check("topk", "a2a3", data(shape, dtype, "masked"), plan=plan, k=k, nnan=True)


@pytest.mark.parametrize(("shape", "dtype", "k", "plan"), SELECTIONS)
def test_the_whole_contract(shape, dtype, k, plan):
    x = data(shape, dtype, "specials", seed=k)
    check("topk", "a5", x, plan=plan, k=k, stable=True, largest=k % 2 == 0, seeds=(k,))


@pytest.mark.parametrize(("target", "width", "group"), [("a2a3", 18432, 16), ("a5", 24576, 32)])
def test_the_maxima_of_a_chunk_that_fills_ub_are_taken_in_slabs(target, width, group):
    x, whole = data((1, width), "bf16"), plan("prune", chunk=width, segments=1, group=group)
    ir = check_text(program("topk", x.shape, "bf16", whole, k=50, stable=True), target, x).ir
    assert "%slab" in ir and "pto.trowmax" not in ir
    assert ("%halves" in ir) == (target == "a5")


SLICES = {"stride": 32, "slice": 64}
GROUPS = [
    ((2, 1100), "f32", 27, plan("groups", groups=128, strip=64, chunk=128, segments=2)),
    ((1, 1030), "bf16", 100, plan("groups", groups=512, strip=256, chunk=256, ways=2, **SLICES)),
    ((3, 700), "f16", 64, plan("groups", groups=64, strip=64, chunk=256, ways=3, **SLICES)),
]


@pytest.mark.parametrize(("kind", "largest"), [("masked", True), ("specials", False)])
@pytest.mark.parametrize(("shape", "dtype", "k", "plan"), GROUPS)
def test_groups_over_the_whole_row(shape, dtype, k, plan, kind, largest):
    x = data(shape, dtype, kind)
    check("topk", "a2a3" if largest else "a5", x, plan=plan, k=k, largest=largest, audit=largest)


def test_groups_serve_a_large_k_of_long_rows_unless_the_order_is_stable():
    loose, stable = (chosen("topk", (32, 131072), k=1024, stable=x) for x in (False, True))
    assert loose.strategy.name == "groups" != stable.strategy.name
    assert loose.plan.cycles < 0.6 * stable.plan.cycles


def test_a_slice_is_loaded_with_the_pad_that_the_simulator_spreads():
    slices = plan("multiway", chunk=256, ways=2, stride=32, slice=256)
    ir = api.compile(program("sort", (1, 500), "bf16", slices), "a2a3").ir
    (load,) = (line for line in ir.splitlines() if "pto.tload" in line and "outs(%blocks" in line)
    assert f"pad={PAD_MIN}" in load


def test_most_runs_are_merged_only_once():
    lists = [Run(8 * start, min(128, 544 - start)) for start in range(0, 544, 128)]
    lengths = [[run.length for run in taken] for taken, _ in huffman_merges(lists, keep=150)]
    assert lengths == [[128, 32], [128, 128, 128, 150]]


def test_many_long_runs_are_merged_by_several_cores_first():
    x, many = data((1, 13000), "bf16", "ties"), plan("merge", chunk=1472, segments=9, batch=1)
    kernel = check("topk", "a2a3", x, plan=many, k=1400, stable=True)
    assert kernel.ir.count("pto.syncall") == 2


@pytest.mark.parametrize("ordered", [False, True])
def test_the_network_brings_the_best_blocks_to_the_front(ordered):
    rng = np.random.default_rng(0)
    for blocks in range(2, 20):
        for wanted in range(1, blocks + 1):
            row = rng.permutation(blocks).tolist()
            for pairs, per_run, pitch, half, mask in stages(blocks, wanted, ordered):
                for n in range(pairs):
                    early = n // per_run * pitch + n % per_run // half * half * 2 + n % half
                    if (late := early ^ mask) < blocks:
                        row[early], row[late] = sorted((row[early], row[late]))
            assert (row[:wanted] if ordered else sorted(row[:wanted])) == list(range(wanted))


@pytest.mark.parametrize(
    ("width", "k", "plan"), [(999, 999, None), (700, 512, plan("network", block=128))]
)
def test_unsorted_saves_work(width, k, plan):
    x = data((2, width), "f16")
    kernel = check("topk", "a5", x, k=k, sorted=False, nnan=True, plan=plan)
    ordered = api.compile(program("topk", x.shape, "f16", plan, k=k, nnan=True), "a5")
    assert kernel.cost().cycles < ordered.cost().cycles


@pytest.mark.parametrize(
    ("scoring", "normalize", "shape", "k"),
    [
        ("softmax", False, (4, 20), 3),
        ("softmax", True, (4, 20), 3),
        ("sigmoid", False, (4, 20), 3),
        ("sigmoid", True, (4, 2100), 2050),
    ],
)
def test_route(scoring, normalize, shape, k):
    x = data(shape, "f32")
    x[0] -= 150
    x[1, 2:] = x[2] = -np.inf
    x[3, [1, 7]] = np.inf
    check("route", "a2a3", x, k=k, scoring=scoring, normalize=normalize, nnan=True)


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((20, 6), {"k": 5, "p": 0.85}),  # the running sum must reach the padding too
        ((9, 100), {"k": 50, "temperature": 1e-60}),
        ((9, 100), {"k": 17, "temperature": 1e60, "p": 0.5}),
        ((3, 2500), {"k": 2400, "p": 0.9}),
    ],
)
@pytest.mark.parametrize("kind", ["normal", "specials"])
def test_sample(shape, settings, kind):
    x = data(shape, "bf16", kind)
    x[0] = x[1, 1:] = -np.inf
    check("sample", "a5" if kind == "normal" else "a2a3", x, **settings)


def test_epilogues_on_batches_of_rows():
    x, short = data((11, 8), "bf16"), plan("merge", chunk=32, segments=1, batch=4, max_cores=3)
    check("sample", "a5", x, k=3, p=0.9, nnan=True, audit=False, plan=short)
    check("route", "a5", x, k=3, nnan=True, plan=short)


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_expert_weight_after_route(target):
    text = """func.func @main(%x: tensor<60x8xbf16>) -> tensor<60xf32> {
      %w, %e = sort.route %x {k = 2} : tensor<60x8xbf16> -> tensor<60x2xf32>, tensor<60x2xi32>
      %r = sort.expert_weight %w, %e {expert = 0}
        : tensor<60x2xf32>, tensor<60x2xi32> -> tensor<60xf32>
      func.return %r : tensor<60xf32>
    }"""
    check_text(text, target, data((60, 8), "bf16"))


@pytest.mark.parametrize(("result", "element"), [("%v", "f32"), ("%i", "i32")])
def test_an_unused_result_is_not_stored(result, element):
    text = f"""func.func @main(%x: tensor<2x99xf32>) -> tensor<2x9x{element}> {{
      %v, %i = sort.topk %x {{k = 9}} : tensor<2x99xf32> -> tensor<2x9xf32>, tensor<2x9xi32>
      func.return {result} : tensor<2x9x{element}>
    }}"""
    kernel = check_text(text, "a5", data((2, 99), "f32", "specials"))
    assert ("memref<2x9xi32>" in kernel.ir) == (result == "%i")
    assert ("memref<2x9xf32>" in kernel.ir) == (result == "%v")


def test_nnan_drops_the_guards():
    guarded, free = (
        api.compile(program("topk", (2, 99), "bf16", k=5, nnan=nnan), "a5").ir
        for nnan in (False, True)
    )
    assert "pto.tcmps" in guarded
    assert "pto.tcmps" not in free


@pytest.mark.parametrize(("shape", "k"), [((8, 16384), 32), ((100, 128), 8), ((1, 1024), 1024)])
def test_estimates_follow_the_cost_model_and_never_lose_to_the_vendor(shape, k):
    text = program("topk", shape, "bf16", k=k, nnan=True)
    ours, theirs = (api.compile(text, "a2a3", name).cost().cycles for name in ("auto", "vendor"))
    assert ours <= theirs
    assert chosen("topk", shape, k=k, nnan=True).plan.cycles == pytest.approx(ours, rel=0.08)


def test_a_narrower_row_costs_no_more():
    widths = [8191, 8192, 8193, 16032, 16384, 50257, 65536, 128256, 131072]
    cycles = [chosen("topk", (32, width), k=32, nnan=True).plan.cycles for width in widths]
    assert all(cost <= 1.1 * min(cycles[n:]) for n, cost in enumerate(cycles))


def test_the_widest_row_gives_little_ir():
    text = program("sample", (1, 1 << 24), k=5000, p=0.9)
    assert api.compile(text, "a2a3").ir.count("\n") <= 3500


def test_a_strategy_that_does_not_fit_says_why():
    with pytest.raises(api.SortirError, match=r"merge has no plan: it needs more than .* of UB"):
        api.compile(program("sort", (1, 8000)), "a2a3", "merge")


def test_f16_records_are_sorted_only_on_request():
    text = program("sort", (4, 78), "f16", descending=True, nnan=True)
    plans = [api.compile(text, "a5", strategy).plans[0] for strategy in ("auto", "vendor")]
    assert ["isa_topk chunk" in plan for plan in plans] == [False, True]


def test_a_row_just_short_of_twice_the_kept_groups_is_still_pruned():
    texts = (program("topk", (32, width), "bf16", k=1024, nnan=True) for width in (16383, 16384))
    narrower, wider = (api.compile(text, "a5").cost().cycles for text in texts)
    assert narrower <= 1.1 * wider
    check("topk", "a5", data((2, 300), kind="masked"), k=64, plan=plan("prune", group=4))

"""The strategies of stock calls and their records, run against the reference and audited."""

import numpy as np
import pytest

from sortir import api
from support import check, check_text, data, program

RECORDS = {
    "fused": ("bf16", 16, {}),
    "fused-stable": ("bf16", 16, {"stable": True}),
    "narrow": ("bf16", 18, {}),
    "ranked-bf16": ("bf16", 24, {"stable": True}),
    "ranked-f32": ("f32", 24, {"stable": True}),
    "wide": ("f32", 32, {}),
}


def plan(strategy, **keys):
    return {"strategy": strategy, **keys}


@pytest.mark.parametrize("records", RECORDS)
@pytest.mark.parametrize(
    ("target", "k", "largest"), [("blackhole", 5, False), ("wormhole", 40, True)]
)
def test_records_keep_special_values(target, records, k, largest):
    dtype, bits, settings = RECORDS[records]
    x = data((20, 150), dtype, "specials")
    stream = plan("stream", split=2, index_bits=bits, ttsim=1)
    check("topk", target, x, k=k, largest=largest, plan=stream, audit=False, **settings)


@pytest.mark.parametrize("k", [1, 3, 16, 64])
def test_network_stops_at_the_length_of_a_run(k):
    x = data((33, 330), "bf16", "ties")
    check("topk", "wormhole", x, k=k, nnan=True, plan=plan("stream", split=3))


@pytest.mark.parametrize(
    ("width", "k", "split", "fold"),
    [(70, 8, 2, 1), (72, 8, 2, 1), (70, 8, 1, 1), (5, 1, 1, 1), (200, 32, 2, 2), (130, 70, 2, 1)],
)
def test_padding_loses_to_minus_infinity(width, k, split, fold):
    """Narrow records come back from L1 with padding as −∞."""
    x = data((3, width), "bf16", "masked")
    x[0] = -np.inf
    stream = plan("stream", split=split, fold=fold, index_bits=18)
    check("topk", "wormhole", x, k=k, nnan=True, plan=stream, audit=False)


@pytest.mark.parametrize(
    ("target", "dtype", "k", "fold"),
    [("blackhole", "bf16", 7, 8), ("wormhole", "bf16", 100, 2), ("wormhole", "f32", 9, 4)],
)
def test_folded_stream(target, dtype, k, fold):
    x = data((3, 700), dtype, "ties")
    check("topk", target, x, k=k, plan=plan("stream", split=2, fold=fold))


def test_stable_row_too_long_for_fused_records():
    x = np.zeros((1, 66_000), np.float32)
    x[0, [3, 65_535, 65_536, 65_999]] = 1
    x = x.astype(data(1, "bf16").dtype)
    check(
        "topk",
        "blackhole",
        x,
        k=6,
        stable=True,
        nnan=True,
        plan=plan("stream", split=2),
        audit=False,
    )


@pytest.mark.parametrize(("width", "split"), [(500, 8), (480, 2)])
def test_exchange(width, split):
    x = data((5, width), "bf16", "ties")
    check("sort", "blackhole", x, stable=True, plan=plan("exchange", split=split), seeds=(0, 1))


@pytest.mark.parametrize("strategy", ["stream", "exchange"])
def test_more_rows_than_groups_of_cores(strategy):
    x = data((3 * 32, 100), "bf16")
    check("topk", "wormhole", x, k=40, nnan=True, plan=plan(strategy, split=2, max_cores=4))


@pytest.mark.parametrize(
    ("target", "shape", "dtype", "k", "block", "fold", "settings"),
    [
        ("blackhole", (33, 500), "f32", 500, 4, 1, {}),
        ("wormhole", (20, 600), "bf16", 100, 2, 1, {"nnan": True}),
        ("wormhole", (1, 2100), "bf16", 64, 2, 32, {"sorted": False}),
        ("blackhole", (3, 700), "bf16", 333, 2, 8, {"sorted": False, "stable": True}),
        ("wormhole", (8, 300), "f32", 40, 2, 2, {"stable": True}),
    ],
)
def test_staged(target, shape, dtype, k, block, fold, settings):
    x = data(shape, dtype, "infinities")
    check("topk", target, x, k=k, plan=plan("staged", block=block, fold=fold), **settings)


@pytest.mark.parametrize(
    ("target", "op", "dtype"), [("wormhole", "argmax", "bf16"), ("blackhole", "argmin", "f32")]
)
def test_reduce(target, op, dtype):
    kernel = check(op, target, data((9, 300), dtype, "specials"), plan=plan("reduce", split=2))
    assert "topk_rebuild" not in kernel.ir


@pytest.mark.parametrize("unused", ["%v", "%i"])
def test_unused_result_is_not_written(unused):
    kept, type = {"%v": ("%i", "tensor<2x5xi32>"), "%i": ("%v", "tensor<2x5xbf16>")}[unused]
    text = f"""func.func @main(%x: tensor<2x99xbf16>) -> {type} {{
      %v, %i = sort.topk %x {{k = 5}} : tensor<2x99xbf16> -> tensor<2x5xbf16>, tensor<2x5xi32>
      func.return {kept} : {type}
    }}"""
    kernel = check_text(text, "wormhole", data((2, 99), "bf16"), strategy="stream")
    assert kernel.ir.count("host.alloc") == 1


def test_ranked_records_stay_legal_when_the_indices_go_unused():
    """The last release wrote such plans, for routing whose weights alone are read."""
    text = """func.func @main(%x: tensor<2x64xf32>) -> tensor<2x50xf32> {
      %v, %i = sort.topk %x {k = 50, stable = true, plan = {strategy = "stream", index_bits = 24}}
        : tensor<2x64xf32> -> tensor<2x50xf32>, tensor<2x50xi32>
      func.return %v : tensor<2x50xf32>
    }"""
    check_text(text, "blackhole", data((2, 64), "f32", "ties"), audit=False)


def test_stable_comparators_are_used_only_on_request():
    x = data((4, 200), "f32", "specials")
    usual = check("topk", "wormhole", x, k=9, stable=True, strategy="stream", audit=False)
    native = check("topk", "wormhole", x, k=9, stable=True, plan=plan("stream", ttsim=0))
    assert "stable_sort" in native.ir and "stable_sort" not in usual.ir
    assert native.cost().cycles < usual.cost().cycles


@pytest.mark.parametrize(("target", "ttsim"), [("wormhole", 0), ("blackhole", 1)])
def test_f32_is_unpacked_whole_and_so_beats_the_vendor(target, ttsim):
    x = data((40, 128), "f32")
    ours, vendor = (check("topk", target, x, k=8, strategy=each) for each in ("stream", "vendor"))
    assert ours.plans[0].endswith(f"ttsim={ttsim}")
    assert ours.cost().cycles < vendor.cost().cycles


def test_nnan_drops_the_guards():
    def compiled(**settings):
        return api.compile(
            program("topk", (32, 256), "bf16", k=8, **settings), "wormhole", "stream"
        )

    assert "isnan" in compiled().ir and "isnan" not in compiled(nnan=True).ir


@pytest.mark.parametrize("k", [16, 128])
def test_unsorted_saves_work(k):
    def cycles(**settings):
        text = program("topk", (32, 256), "bf16", k=k, nnan=True, **settings)
        return api.compile(text, "wormhole", "stream").cost().cycles

    assert cycles(sorted=False) < cycles()

"""What the planner chooses, and how good its estimates are."""

import re

import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.lowering.tensix.pipeline import BACKEND
from support import choice_for, program


def choice(op, shape, dtype, target="wormhole", strategy="auto", **settings):
    module = read_module(program(op, shape, dtype, **settings), "<test>")
    return choice_for(BACKEND, module, target, strategy)


@pytest.mark.parametrize(
    ("op", "shape", "dtype", "strategy", "settings"),
    [
        ("topk", (2048, 128), "bf16", "tournament", {"k": 8}),
        ("topk", (1, 3000), "bf16", "tournament", {"k": 50}),
        ("sort", (4, 2048), "bf16", "bitonic", {}),
        ("topk", (8, 8192), "bf16", "groups", {"k": 8}),
        ("topk", (4, 500), "bf16", "stream", {"k": 50}),
        ("topk", (32, 300), "f32", "stream", {"k": 9, "stable": True}),
        ("sort", (32, 512), "bf16", "exchange", {}),
        ("topk", (32, 500), "bf16", "staged", {"k": 100}),
    ],
)
def test_estimate_is_near_the_cost(op, shape, dtype, strategy, settings):
    estimate = choice(op, shape, dtype, strategy=strategy, **settings).plan.cycles
    kernel = api.compile(program(op, shape, dtype, **settings), "wormhole", strategy)
    assert estimate == pytest.approx(kernel.cost().cycles, rel=0.1)


@pytest.mark.parametrize(("target", "dtype"), [("blackhole", "bf16"), ("wormhole", "f32")])
def test_many_short_rows_get_the_cheapest_of_ours_and_the_vendors(target, dtype):
    text = program("sort", (256, 16), dtype, nnan=True)
    strategies = "auto", "stream", "vendor"
    chosen, *offered = (api.compile(text, target, each).cost().cycles for each in strategies)
    assert chosen <= min(offered)


def test_no_narrower_row_costs_much_more():
    widths = [63, 64, 4095, 4096, 65_535, 65_537]
    cycles = [choice("topk", (32, w), "bf16", k=8, nnan=True).plan.cycles for w in widths]
    assert all(narrow <= 1.1 * min(cycles[n:]) for n, narrow in enumerate(cycles))


def test_nan_and_stable_order_are_nearly_free_for_bf16():
    plain, strict = (
        choice("topk", (2048, 256), "bf16", strategy="tournament", k=8, **{flag: True}).plan.cycles
        for flag in ("nnan", "stable")
    )
    assert plain < strict <= 1.3 * plain


def test_large_program_is_short_and_needs_nothing_that_ttsim_lacks():
    ir = api.compile(program("sort", (1, 1 << 22), "f32", stable=True), target="wormhole").ir
    assert ir.count("\n") <= 3000 and "stable_sort" not in ir
    words = re.findall(r'(%\w+) = ttkernel.circular_buffer \{data_format = "U?Int32"', ir)
    assert all(name.startswith(("%out", "%staging")) for name in words)

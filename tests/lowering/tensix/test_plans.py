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
        ("topk", (2048, 128), "bf16", "stream", {"k": 8, "nnan": True}),
        ("topk", (4, 2000), "bf16", "stream", {"k": 50}),
        ("topk", (32, 300), "f32", "stream", {"k": 9, "stable": True}),
        ("sort", (32, 512), "bf16", "exchange", {}),
        ("topk", (32, 1000), "bf16", "staged", {"k": 100}),
    ],
)
def test_estimate_is_near_the_cost(op, shape, dtype, strategy, settings):
    estimate = choice(op, shape, dtype, strategy=strategy, **settings).plan.cycles
    kernel = api.compile(program(op, shape, dtype, **settings), "wormhole", strategy)
    assert estimate == pytest.approx(kernel.cost().cycles, rel=0.15)


@pytest.mark.parametrize(
    ("target", "shape", "dtype"),
    [
        ("blackhole", (1024, 63), "bf16"),
        ("blackhole", (2048, 16), "f32"),
        ("wormhole", (1024, 32), "f32"),
    ],
)
def test_many_short_rows_get_the_cheaper_of_ours_and_the_vendors(target, shape, dtype):
    text = program("sort", shape, dtype, nnan=True)
    strategies = "auto", "stream", "vendor"
    chosen, *offered = (api.compile(text, target, each).cost().cycles for each in strategies)
    assert chosen <= min(offered)


@pytest.mark.parametrize(("rows", "k"), [(1, 50), (32, 32), (1000, 8)])
def test_no_narrower_row_costs_much_more(rows, k):
    widths = [63, 64, 127, 128, 4095, 4096, 65_535, 65_537, 128_256, 131_072, 262_208]
    cycles = [choice("topk", (rows, w), "bf16", k=k, nnan=True).plan.cycles for w in widths]
    assert all(narrow <= 1.1 * min(cycles[n:]) for n, narrow in enumerate(cycles))


@pytest.mark.parametrize(
    ("op", "shape", "settings"),
    [
        ("sort", (1, 1 << 22), {"stable": True}),
        ("sample", (3, 2, 100_001), {"k": 20_000, "p": 0.9}),
        ("sort", (2, 9000, 3), {"stable": True, "dim": 1}),
    ],
)
def test_large_program_is_short_and_needs_nothing_that_ttsim_lacks(op, shape, settings):
    ir = api.compile(program(op, shape, "f32", **settings), target="wormhole").ir
    assert ir.count("\n") <= 3000 and "stable_sort" not in ir
    words = re.findall(r'(%\w+) = ttkernel.circular_buffer \{data_format = "U?Int32"', ir)
    assert all(name.startswith(("%out", "%staging")) for name in words)

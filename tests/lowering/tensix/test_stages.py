"""Row-wise work inside a selection's launch, and the work that lengths save."""

import re

import numpy as np
import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.api.judging import judge_run
from support import check, check_text, data, program


def with_lengths(rows, width, k, dtype, plan):
    x, kept = (
        f"tensor<{rows}x{width}x{dtype}>",
        f"tensor<{rows}x{k}x{dtype}>, tensor<{rows}x{k}xi32>",
    )
    return f"""func.func @main(%x: {x}, %n: tensor<{rows}xi32>) -> ({kept}) {{
      %v, %i = sort.topk %x, lengths = %n {{k = {k}, plan = {{{plan}}}}}
        : {x}, tensor<{rows}xi32> -> {kept}
      func.return %v, %i : {kept}
    }}"""


@pytest.mark.parametrize(
    ("target", "dtype", "plan"),
    [
        ("wormhole", "bf16", 'strategy = "tournament", band = 8, split = 2'),
        ("blackhole", "f32", 'strategy = "bitonic", band = 8, split = 2'),
    ],
)
def test_lengths_skip_the_work_past_them(target, dtype, plan):
    x, text = data((6, 2000), dtype, "specials"), with_lengths(6, 2000, 8, dtype, plan)
    short = np.array([-5, 0, 3, 8, 300, 9], np.int32)
    kernel = api.compile(text, target, grid="2x1")
    assert not [finding for finding in kernel.audit() if finding.is_error]
    for lengths in (short, np.array([1, 2**31 - 1, 7, 1999, 0, 1025], np.int32)):
        verdict = judge_run(read_module(text, ""), target, (x, lengths), kernel(x, lengths))
        assert verdict.mismatch is None
        assert not verdict.unjudged
    assert kernel.cost(inputs=[x, short]).cycles < 0.7 * kernel.cost().cycles


def test_the_planner_takes_a_plan_that_skips():
    kernel = api.compile(with_lengths(64, 65536, 64, "bf16", ""), "wormhole")
    assert "read_tile_value" in kernel.ir


def launches(kernel):
    return len(re.findall(r"ttkernel\.generic_op", kernel.ir))


@pytest.mark.parametrize(
    ("target", "shape", "dtype", "plan"),
    [
        ("wormhole", (3, 700), "f32", {"band": 4, "split": 3, "lanes": 4}),
        ("blackhole", (40, 100), "bf16", {"band": 16, "split": 1, "lanes": 1}),
    ],
)
def test_the_draw_joins_the_launch_of_the_selection(target, shape, dtype, plan):
    x, plan = data(shape, dtype, "ties"), {"strategy": "tournament", **plan}
    assert launches(check("sample", target, x, plan=plan, k=20, p=0.8)) == 1


def test_sampling_from_a_vocabulary_is_one_launch():
    kernel = api.compile(program("sample", (8, 50257), "bf16", k=50, p=0.9), "wormhole")
    assert launches(kernel) == 1
    assert kernel.cost().microseconds <= 50


def test_grouped_routing_with_a_bias_is_one_launch():
    x, chosen = "tensor<33x64xf32>", "tensor<33x4xf32>, tensor<33x4xi32>"
    text = f"""func.func @main(%x: {x}, %b: tensor<64xf32>) -> ({chosen}) {{
      %w, %e = sort.route %x, bias = %b {{k = 4, scoring = "sigmoid", groups = 4, kept_groups = 2,
        plan = {{strategy = "tournament", band = 32, split = 1}}}} : {x}, tensor<64xf32> -> {chosen}
      func.return %w, %e : {chosen}
    }}"""
    assert launches(check_text(text, "wormhole", data((33, 64)), data(64, seed=1) / 8)) == 1

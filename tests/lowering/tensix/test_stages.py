"""Row-wise work inside a selection's launch."""

import re

import pytest

from sortir import api
from support import check, check_text, data, program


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

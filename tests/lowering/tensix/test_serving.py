"""Routing, one expert's weight, and sampling."""

import numpy as np
import pytest

from sortir import api
from support import check, check_text, data, program

TARGETS = ["wormhole", "blackhole"]


def awkward_logits(width, dtype):
    x = data((8, width), "f32") * 3
    x[0] = -np.inf
    x[1, 2:] = -np.inf
    x[2, [1, width - 1]] = np.inf
    x[3] -= 150
    x[4] += 1000
    x[5, 3] = np.nan
    return x.astype(data(1, dtype).dtype)


@pytest.mark.parametrize(
    ("target", "dtype", "k", "scoring", "normalize"),
    [
        ("wormhole", "f32", 4, "softmax", True),
        ("wormhole", "f32", 4, "sigmoid", False),
        ("blackhole", "bf16", 40, "softmax", False),
        ("blackhole", "bf16", 40, "sigmoid", True),
    ],
)
def test_route(target, dtype, k, scoring, normalize):
    check("route", target, awkward_logits(50, dtype), k=k, scoring=scoring, normalize=normalize)


@pytest.mark.parametrize(
    ("target", "dtype", "k", "p", "temperature"),
    [
        ("blackhole", "f32", 1, 1.0, 1.0),
        ("blackhole", "f32", 9, 1.0, 1e-44),
        ("wormhole", "bf16", 50, 0.8, 0.7),
        ("wormhole", "bf16", 64, 1e-9, 50.0),
    ],
)
def test_sample(target, dtype, k, p, temperature):
    check("sample", target, awkward_logits(64, dtype), k=k, p=p, temperature=temperature)


@pytest.mark.parametrize("target", TARGETS)
def test_extreme_draws_stay_in_the_nucleus(target):
    x = np.tile(np.log(np.array([0.1, 0.5, 0.3, 0.1], np.float32)), (3, 1))
    draws = np.array([0, 0.6251, 1 - 2.0**-24], np.float32)
    kernel = api.compile(program("sample", x.shape, k=4, p=0.7), target=target)
    assert kernel(x, draws)[0].tolist() == [1, 2, 2]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("expert", [0, 17])
def test_expert_weight(target, expert):
    """With expert 0, this is `ttnn.moe`. The padding of a tile holds index 0 as well."""
    routes = "tensor<40x6xf32>, tensor<40x6xi32>"
    text = f"""func.func @main(%x: tensor<40x20xbf16>) -> tensor<40xf32> {{
      %w, %e = sort.route %x {{k = 6}} : tensor<40x20xbf16> -> {routes}
      %r = sort.expert_weight %w, %e {{expert = {expert}}} : {routes} -> tensor<40xf32>
      func.return %r : tensor<40xf32>
    }}"""
    x = data((40, 20), "bf16")
    kernel = check_text(text, target, x)
    assert 0 < np.count_nonzero(kernel(x)[0]) < 40

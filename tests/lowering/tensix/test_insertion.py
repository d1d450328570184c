"""The selection that is a sweep, and the routing that it is for."""

import numpy as np
import pytest
from rows_programs import text_of

from sortir import api
from support import check_text, data


def coarse(x, k, **settings):
    return text_of(lambda x: x.ranked(k=k, stable=True, **{"coarse": True} | settings), x)


def routing(rows, width, dtype, k, settings):
    x, bias = f"tensor<{rows}x{width}x{dtype}>", f"tensor<{width}xf32>"
    chosen = f"tensor<{rows}x{k}xf32>, tensor<{rows}x{k}xi32>"
    operands, types = ("%x, bias = %b", f"{x}, {bias}") if settings else ("%x", x)
    return f"""func.func @main(%x: {x}, %b: {bias}) -> ({chosen}) {{
      %w, %e = sort.route {operands} {{k = {k}{settings}}} : {types} -> {chosen}
      func.return %w, %e : {chosen}
    }}"""


@pytest.mark.parametrize(
    ("target", "width", "k"), [("wormhole", 70, 8), ("blackhole", 5, 1), ("blackhole", 7, 7)]
)
def test_ties_keep_their_order_whatever_their_sign(target, width, k):
    lowest = np.finfo(np.float32).min
    x = data((35, width), kind="ties")
    x[0], x[1], x[2], x[3, ::2], x[4] = -np.inf, -3, 0, -0.0, -abs(x[4])
    x[0, -1], x[2, 0], x[5, 2:] = lowest, -0.0, np.inf
    kernel = api.compile(coarse(x, k, nnan=True), target, "insertion")
    values, places = kernel(x)
    assert np.array_equal(places, np.argsort(-x, kind="stable")[:, :k])
    assert np.array_equal(values, np.take_along_axis(x, places, -1))
    assert not [finding for finding in kernel.audit() if finding.is_error]


def test_a_bf16_goes_along_with_the_indices_and_others_are_gathered():
    def body(keys, x, y):
        _, places = keys.ranked(k=4, stable=True, nnan=True, coarse=True)
        return [places, x.gather(places), y.gather(places)]

    keys, x, y = data((3, 40)), *(data((3, 40), "bf16", "specials", seed) for seed in (1, 2))
    kernel = check_text(text_of(body, keys, x, y), "wormhole", keys, x, y, strategy="insertion")
    assert kernel.ir.count("sfpu.routine @gather") == 2  # For a whole tile of `y`, and its rest.


def test_only_the_last_bit_is_lost():
    x = (np.arange(4, dtype=np.uint32) + np.array([[0x3F80_0000], [0xBF80_0000]], "u4")).view("f4")
    kernel = check_text(coarse(x, 3, nnan=True), "blackhole", x, strategy="insertion", audit=False)
    assert kernel(x)[1].tolist() == [[2, 3, 0], [0, 1, 2]]


@pytest.mark.parametrize(
    ("k", "settings", "cause"),
    [
        (2, {"nnan": True, "coarse": False}, "with coarse and nnan"),
        (2, {}, "with coarse and nnan"),
        (33, {"nnan": True}, "keeps at most 32 keys"),
    ],
)
def test_refusals(k, settings, cause):
    with pytest.raises(api.SortirError, match=cause):
        api.compile(coarse(data((2, 40)), k, **settings), "wormhole", "insertion")


@pytest.mark.parametrize(("target", "dtype"), [("wormhole", "bf16"), ("blackhole", "f32")])
def test_masked_experts_of_open_groups_beat_closed_groups(target, dtype):
    text = routing(33, 48, dtype, 5, ', scoring = "sigmoid", groups = 8, kept_groups = 1')
    bias = np.tile(np.array([-2, np.nan, -2, -np.inf, -2, -np.nan], np.float32), 8)
    x = data((33, 48), dtype, "ties")
    x[0], x[1, 9], x[2, 8] = -np.inf, np.inf, np.nan
    check_text(text, target, x, bias, strategy="insertion")


def test_deepseeks_routing_costs_at_most_twice_plain_routing():
    """Wormhole has the higher ratio, as its words pass through L1 in halves."""
    grouped = ', scoring = "sigmoid", groups = 8, kept_groups = 4, scale = 2.5'
    texts = (routing(2048, 256, "f32", 8, settings) for settings in ("", grouped))
    plain, biased = (api.compile(text, "wormhole").cost().cycles for text in texts)
    assert biased <= 2 * plain

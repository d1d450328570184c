"""Rows that end at lengths of their own, and the work that short ones save."""

import numpy as np
import pytest

from sortir import api
from support import check_text, data

TOURNAMENT = 'strategy = "tournament", band = {}, split = {}, lanes = {}'.format
BITONIC = 'strategy = "bitonic", band = {}, split = {}'.format
GROUPS = (
    'strategy = "groups", group_band = {}, group_split = {}, group_lanes = {}, '
    "band = {}, split = {}, lanes = {}"
).format


def topk(rows, width, k, dtype, plan, settings="", lengths=True):
    x, kept = (
        f"tensor<{rows}x{width}x{dtype}>",
        f"tensor<{rows}x{k}x{dtype}>, tensor<{rows}x{k}xi32>",
    )
    given, types = (", lengths = %n", f"{x}, tensor<{rows}xi32>") if lengths else ("", x)
    return f"""func.func @main(%x: {x}, %n: tensor<{rows}xi32>) -> ({kept}) {{
      %v, %i = sort.topk %x{given} {{k = {k}, plan = {{{plan}}}{settings}}} : {types} -> {kept}
      func.return %v, %i : {kept}
    }}"""


def ragged(rows, width, k, dtype, kind):
    """What lies past a row's length would win, if it counted."""
    edges = [k - 1, 2**31 - 1, -5, 33, width - 1, 0, k]
    lengths = np.random.default_rng(0).integers(0, width, rows, np.int32)
    lengths[: len(edges)] = edges[:rows]
    x = data((rows, width), dtype, kind)
    past = np.resize(np.array([np.nan, np.inf, -np.inf], x.dtype), x.shape)
    return np.where(np.arange(width) < lengths[:, None], x, past), lengths


@pytest.mark.parametrize(
    ("target", "shape", "dtype", "kind", "plan", "settings"),
    [
        ("wormhole", (35, 70), "bf16", "masked", TOURNAMENT(32, 2, 1), ", nnan = true"),
        ("blackhole", (7, 600), "f32", "specials", BITONIC(8, 2), ", stable = true"),
        ("wormhole", (19, 1100), "bf16", "ties", GROUPS(16, 1, 1, 16, 1, 1), ", stable = true"),
        ("blackhole", (3, 3000), "bf16", "masked", GROUPS(2, 2, 32, 1, 1, 32), ""),
        ("blackhole", (5, 100), "bf16", "specials", 'strategy = "stream"', ""),
    ],
)
def test_keys_past_a_length_never_win(target, shape, dtype, kind, plan, settings):
    text = topk(*shape, 3, dtype, plan, settings)
    check_text(text, target, *ragged(*shape, 3, dtype, kind), audit=False)


def test_the_last_nan_of_a_row_is_not_taken_for_an_empty_place():
    """Negated, this NaN has all bits set, as padding does."""
    x = np.full((1, 4), 0x7FFF_FFFF, np.uint32).view(np.float32)
    text = """func.func @main(%x: tensor<1x4xf32>, %n: tensor<1xi32>) -> tensor<1x3xf32> {
      %v, %i = sort.topk %x, lengths = %n {k = 3, largest = false}
        : tensor<1x4xf32>, tensor<1xi32> -> tensor<1x3xf32>, tensor<1x3xi32>
      func.return %v : tensor<1x3xf32>
    }"""
    (values,) = api.compile(text, "wormhole")(x, np.array([2], np.int32))
    np.testing.assert_array_equal(values, [[np.nan, np.nan, np.inf]])


@pytest.mark.parametrize(
    ("shape", "plan"),
    [((8, 2048), BITONIC(8, 2)), ((8, 8192), GROUPS(8, 1, 1, 8, 1, 1))],
)
def test_full_rows_cost_little_more_and_short_rows_much_less(shape, plan):
    kernel = api.compile(topk(*shape, 3, "bf16", plan), "wormhole")
    plain = api.compile(topk(*shape, 3, "bf16", plan, lengths=False), "wormhole").cost().cycles
    short = kernel.cost(inputs=[data(shape, "bf16"), np.full(shape[0], 200, np.int32)])
    assert kernel.cost().cycles < 1.25 * plain
    assert short.cycles < 0.55 * plain


@pytest.mark.parametrize(
    ("shape", "plan"),
    [((2, 2400), TOURNAMENT(32, 1, 1)), ((16, 1024), GROUPS(16, 1, 1, 16, 1, 1))],
)
def test_the_audit_proves_every_length(shape, plan):
    """The first has more trip counts than the audit walks, in a loop where its packer idles."""
    kernel = api.compile(topk(*shape, 3, "bf16", plan), "blackhole")
    assert not [finding for finding in kernel.audit() if finding.is_error]


def test_the_audit_needs_the_clamp_on_a_length():
    ir = api.compile(topk(1, 100, 3, "bf16", TOURNAMENT(32, 4, 1)), "wormhole").ir
    assert ir.count("%length0 = arith.minsi") == 1
    unclamped = api.compile(ir.replace("%length0 = arith.minsi", "%length0 = arith.maxsi"))
    assert any("does not fit 16 bits" in finding.message for finding in unclamped.audit())


def test_integer_keys_are_masked_and_keep_a_horizon():
    text = topk(2, 2000, 3, "i32", TOURNAMENT(8, 1, 1), ", key_bits = 8")
    x = np.random.default_rng(0).integers(0, 256, (2, 2000), np.int32)
    lengths = np.array([2, 300], np.int32)
    kernel = check_text(text, "blackhole", x, lengths, audit=False)
    assert kernel.cost(inputs=[x, lengths]).cycles < 0.7 * kernel.cost().cycles

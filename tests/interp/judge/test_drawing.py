"""Drawn inputs suit the role of each argument, and keep the program's promises."""

import numpy as np
import pytest

from sortir.api.frontends import read_module
from sortir.api.programs import single_op
from sortir.dialects import host
from sortir.dialects.programs import as_data
from sortir.interp.judge.drawing import KINDS, draw, opaque


def drawn(op, shape, dtype, kind, operands=(), **settings):
    module = single_op(op, shape, dtype, None, operands, **settings)
    return draw(as_data(host.entry_function(module)), 0, kind)


def of_text(text):
    return as_data(host.entry_function(read_module(text, "<test>")))


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16"])
def test_keys_have_ties_and_specials_of_their_own_type(dtype):
    specials, masked, ties, normal = (drawn("topk", (6, 500), dtype, x, k=4)[0] for x in KINDS)
    assert {*np.signbit(specials[np.isnan(specials)])} == {True, False}
    assert {*np.signbit(specials[specials == 0])} == {True, False}
    assert {np.inf, -np.inf} < {*specials.flat} and not np.isnan(specials[1]).any()
    assert np.isneginf(masked).mean() > 0.7
    assert (np.sort(ties)[0, -5:] == ties[0].max()).all()
    assert np.isfinite(normal).all() and len(np.unique(normal)) > 500
    assert normal.dtype == (np.float16 if dtype == "f16" else np.float32)
    assert dtype != "bf16" or not (specials.view(np.uint32) & 0xFFFF).any()


def test_the_seed_and_the_kind_fix_the_inputs():
    program = opaque([{"shape": [3, 9], "type": "f32"}, {"shape": [2, 5], "type": "i32"}])
    first, again, other = (draw(program, seed) for seed in (0, 0, 1))
    assert (first[0] == again[0]).all() and (first[0] != other[0]).all()
    assert (np.sort(first[1]) == np.arange(5)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_promises_are_kept(kind):
    assert not np.isnan(drawn("topk", (6, 99), "f32", kind, k=4, nnan=True)[0]).any()
    (keys,) = drawn("sort", (6, 99), "i32", kind, key_bits=1)
    assert {*keys.flat} == {0, 1}
    text = """func.func @main(%x: tensor<6x99xf32>) -> tensor<6xi32> {
      %y = rows.map (%a = %x) : tensor<6x99xf32> -> tensor<6x99xf32> {
        %zero = arith.subf %a, %a : f32
        rows.yield %zero : f32
      }
      %i = sort.argmax %y {nnan = true} : tensor<6x99xf32> -> tensor<6xi32>
      func.return %i : tensor<6xi32>
    }"""
    assert np.isfinite(draw(of_text(text), 0, kind)[0]).all()


def test_integer_keys_span_their_range():
    (keys,) = drawn("sort", (6, 99), "i32", "specials")
    assert {-(2**31), 2**31 - 1, 2**24 + 1} < {*keys.flat}


@pytest.mark.parametrize("kind", KINDS)
def test_settings_are_in_range_but_among_the_specials(kind):
    operands = "ids", "row_k", "row_p", "row_temperature", "row_min_p"
    _, u, ids, k, p, temperature, min_p = drawn(
        "sample", (99, 20), "f32", kind, k=8, operands=operands
    )
    _, lengths = drawn("topk", (99, 20), "f32", kind, k=8, operands=["lengths"])
    (experts,) = drawn("dispatch", (99, 2), "i32", kind, experts=5)
    assert ((u >= 0) & (u < 1)).all() and len(np.unique(ids)) == ids.size
    assert (temperature == 0).any() and {0, 20} < {*lengths}
    ranges = (k, 1, 8), (p, 0.01, 1), (temperature, 0, 2), (min_p, 0, 1), (lengths, 0, 20)
    for values, low, high in (*ranges, (experts, 0, 4)):
        assert ((low <= values) & (values <= high)).all() == (kind != "specials")


def test_a_role_is_found_through_a_reshape():
    text = """func.func @main(%w: tensor<40x2xf32>, %e: tensor<80xi32>) -> tensor<40xf32> {
      %pairs = sort.reshape %e : tensor<80xi32> -> tensor<40x2xi32>
      %r = sort.expert_weight %w, %pairs {expert = 70}
        : tensor<40x2xf32>, tensor<40x2xi32> -> tensor<40xf32>
      func.return %r : tensor<40xf32>
    }"""
    weights, experts = draw(of_text(text), 0)
    assert (weights >= 0).all() and {*(experts.reshape(40, 2) == 70).sum(-1)} == {0, 1}

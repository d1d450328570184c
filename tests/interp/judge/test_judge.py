"""The judge on results that the contract allows, and on results that are wrong in one way each."""

import numpy as np
import pytest

from sortir.api.frontends import read_module
from sortir.api.judging import judge_run, program_of
from sortir.api.programs import single_op
from sortir.interp.judge.contract import judge

INF, NAN = np.inf, np.nan
ROW = [1, 7, 7, -INF, 3]


def array(row):
    x = np.array([row])
    return x.astype(np.int32 if x.dtype.kind == "i" else np.float32)


def mismatch(op, *outputs, x=ROW, draw=None, operands=None, **settings):
    x, operands = array(x), operands or {}
    element = "f32" if x.dtype.kind == "f" else "i32"
    program = program_of(single_op(op, x.shape, element, None, list(operands), **settings))
    named = [array(each)[0] if name == "bias" else array(each) for name, each in operands.items()]
    inputs = [x, *([] if draw is None else [array(draw)]), *named]
    return judge(program, inputs, [array(each) for each in outputs]).mismatch


def test_what_the_contract_leaves_open_is_accepted():
    assert mismatch("topk", [7.0, 7.0], [2, 1], k=2) is None
    assert mismatch("topk", [3.0, 7.0, 7.0], [4, 2, 1], k=3, sorted=False, stable=True) is None


@pytest.mark.parametrize(
    ("values", "indices", "stable", "expected"),
    [
        ([7.0, 3.0], [1, 4], False, "sort.topk: row 0, position 1: value is 3, expected 7"),
        ([7.0, 7.0], [1, 5], False, "index is 5, expected one below 5"),
        ([7.0, 7.0], [1, 1], False, "position 1: index is 1, expected one that the row has not"),
        ([7.0, 7.0], [1, 0], False, "the value at that index is 7, expected 1"),
        ([7.0, 7.0], [2, 1], True, "position 0: stable index is 2, expected 1"),
    ],
)
def test_a_wrong_selection(values, indices, stable, expected):
    assert expected in mismatch("topk", values, indices, k=2, stable=stable)


def test_argmax_argmin_and_argsort():
    assert "index is 2, expected 1" in mismatch("argmax", 2)
    assert mismatch("argmin", 1, x=[0.0, NAN, -1.0]) is None
    assert "the element at the index" in mismatch("argmin", 2, x=[0.0, NAN, -1.0])
    assert "the element at the index" in mismatch("argsort", [3, 4, 0, 1, 2])


def test_integers_that_f32_cannot_tell_apart():
    x = [2**31 - 2, 2**31 - 1]
    assert mismatch("argmax", 1, x=x) is None
    assert "is 2147483646, expected 2147483647" in mismatch("argmax", 0, x=x)


def test_lengths():
    given = {"x": [1, -INF, NAN, 9], "operands": {"lengths": 2}, "k": 3}
    assert mismatch("topk", [1, -INF, -INF], [0, 1, -1], **given) is None
    assert mismatch("topk", [-INF, 1, -INF], [-1, 0, 1], sorted=False, **given) is None
    assert "index is -1" in mismatch("topk", [1, -INF, -INF], [0, -1, -1], **given)
    assert "index is -1" in mismatch("topk", [1, -INF, -INF], [0, -1, 1], **given)
    assert "value is 9" in mismatch("topk", [9, 1, -INF], [3, 0, 1], **given)


def test_ids_may_repeat():
    given = {"operands": {"ids": [5, 8, 6, 5, 8]}, "k": 3}
    assert mismatch("topk", [7.0, 7, 3], [6, 8, 8], **given) is None
    assert "one that the row has left" in mismatch("topk", [7.0, 7, 3], [6, 6, 8], **given)
    assert "stable index" in mismatch("topk", [7.0, 7, 3], [6, 8, 8], stable=True, **given)


def test_weights_are_held_to_a_relative_tolerance():
    assert mismatch("route", [0.5, 0.50002], [1, 2], k=2) is None
    assert "weight is 0.5002" in mismatch("route", [0.5, 0.5002], [1, 2], k=2)
    flat = {"x": [0.0] * 50257, "k": 2, "normalize": False}
    assert mismatch("route", [1 / 50257] * 2, [0, 1], **flat) is None
    assert "weight is 0, expected 1.98977e-05" in mismatch("route", [0.0, 0.0], [0, 1], **flat)


def test_biased_scores_may_swap_only_if_they_nearly_tie():
    def with_bias(bias, expert, x=(0.0, 1e-6, -9, -9), **settings):
        given = {"x": x, "operands": {"bias": bias}, "k": 1, "scoring": "sigmoid"}
        return mismatch("route", [1.0], [expert], **given, **settings)

    assert with_bias([0.0] * 4, 0) is None
    assert "index is 0, expected 1" in with_bias([0.0, 1e-3, 0, 0], 0)
    assert "index is 1, expected 0" in with_bias([0.0] * 4, 1, x=[0.0] * 4)
    grouped = {"groups": 2, "kept_groups": 1}
    assert with_bias([0.0] * 4, 0, x=[1.0, 0, 1, 1e-6], **grouped) is None
    assert "index is 2, expected 0" in with_bias([0.0] * 4, 2, x=[1.0, 0, 1, 0], **grouped)
    assert "index is 0, expected 2" in with_bias([0.0] * 4, 0, x=[1.0, 0, 0.9, 0.9], **grouped)


def test_a_near_tie_may_put_the_cut_between_two_equal_groups():
    def choosing(*experts):
        given = {"x": [0.0] * 6, "operands": {"bias": [0.3, 0.1, 0.2, 0.2, 0.3, 0.1]}}
        settings = {"k": 2, "scoring": "sigmoid", "groups": 3, "kept_groups": 2}
        return mismatch("route", [0.5, 0.5], list(experts), **given, **settings)

    assert choosing(0, 4) is None and choosing(0, 2) is None
    assert "index is 4, expected 0" in choosing(4, 2)


def test_a_token_one_rank_off_is_wrong():
    x = np.linspace(1, 0, 256).tolist()
    ends = np.exp(x).cumsum() / np.exp(x).sum()
    for token in range(1, 255, 23):
        draw = (ends[token - 1] + ends[token]) / 2
        found = [mismatch("sample", token + off, x=x, draw=draw, k=256) for off in (-1, 0, 1)]
        assert [each is None for each in found] == [False, True, False]


def test_a_draw_at_a_boundary_may_fall_either_way_but_not_on_an_impossible_token():
    for token, is_legal in enumerate([True, False, True]):
        found = mismatch("sample", token, x=[0, -80.0, 0], draw=0.50001)
        assert (found is None) == is_legal
    assert "token is 1, expected 0" in mismatch("sample", 1, x=[0, -80.0], draw=0.99999, k=2)


def test_a_row_s_own_settings_replace_the_attributes():
    assert mismatch("sample", 2, draw=0.99, k=5, operands={"row_k": 2}) is None
    assert "expected 2" in mismatch("sample", 4, draw=0.99, k=5, operands={"row_k": 2})
    assert mismatch("sample", 1, draw=0.99, operands={"row_temperature": NAN}) is None


def test_dispatch():
    program = program_of(single_op("dispatch", (3,), "i32", experts=2))
    ids, right = np.array([1, 0, 1]), [np.array(x) for x in ([1, 0, 2], [1, 0, 2], [1, 2])]
    assert judge(program, [ids], right).mismatch is None
    assert (
        "element is 2, expected 0"
        in judge(program, [ids], [right[0][[0, 2, 1]], *right[1:]]).mismatch
    )


def verdict(text, x, *outputs):
    return judge(program_of(read_module(text, "<test>")), [array(x)], [*map(array, outputs)])


TWO_STAGES = """
func.func @main(%x: tensor<1x12xf32>) -> (tensor<1x3xf32>, tensor<1x3xi32>) {
  %ten, %i = sort.topk %x {k = 10, sorted = false}
    : tensor<1x12xf32> -> tensor<1x10xf32>, tensor<1x10xi32>
  %three, %j = sort.topk %ten {k = 3} : tensor<1x10xf32> -> tensor<1x3xf32>, tensor<1x3xi32>
  func.return %three, %j : tensor<1x3xf32>, tensor<1x3xi32>
}"""


def test_an_unsorted_result_still_determines_the_values_after_it():
    x = np.arange(12.0)
    found = verdict(TWO_STAGES, x, [11.0, 10, 9], [4, 0, 7])
    assert (found.mismatch, found.unjudged) == (None, [1])
    assert "value is -7, expected 11" in verdict(TWO_STAGES, x, [-7.0] * 3, [0, 1, 2]).mismatch
    assert "is 10, expected 0 to 9" in verdict(TWO_STAGES, x, [11.0, 10, 9], [4, 0, 10]).mismatch


def test_ids_from_the_same_unsorted_result_are_judged():
    text = TWO_STAGES.replace(
        "%ten {k = 3} : tensor<1x10xf32>",
        "%ten, ids = %i {k = 3} : tensor<1x10xf32>, tensor<1x10xi32>",
    )
    found = verdict(text, np.arange(12.0), [11.0, 10, 9], [11, 10, 9])
    assert (found.mismatch, found.unjudged) == (None, [])
    assert verdict(text, np.arange(12.0), [11.0, 10, 9], [11, 10, 8]).mismatch


ROW_WISE = """
func.func @main(%x: tensor<1x4xf32>) -> (tensor<1xf32>, tensor<1xi32>) {
  %e = rows.map (%a = %x) : tensor<1x4xf32> -> tensor<1x4xf32> {
    %y = math.exp %a : f32
    rows.yield %y : f32
  }
  %sum = rows.reduce %e : tensor<1x4xf32> -> tensor<1xf32>
  %i = rows.argmax %e : tensor<1x4xf32> -> tensor<1xi32>
  func.return %sum, %i : tensor<1xf32>, tensor<1xi32>
}"""


def test_rounding_is_followed_through_row_wise_ops():
    x = [0, -INF, 1, 1 + 1e-6]
    total = np.exp(x).sum()
    for index in (2, 3):
        found = verdict(ROW_WISE, x, total * (1 + 1e-5), index)
        assert (found.mismatch, found.unjudged) == (None, [])
    assert "rows.reduce" in verdict(ROW_WISE, x, total * (1 + 1e-4), 3).mismatch
    assert "rows.argmax" in verdict(ROW_WISE, x, total, 0).mismatch


def test_progress_reaches_its_total():
    x, told = np.zeros((3, 1 << 20), np.float32), []
    program = program_of(single_op("argmax", x.shape, "f32"))
    found = judge(program, [x], [np.array([0, 0, 1])], progress=lambda *pair: told.append(pair))
    assert "row 2, position 0" in found.mismatch and told == [(2 << 20, 3 << 20)]


def test_tensix_may_rank_a_subnormal_and_then_compute_with_zero():
    text = """func.func @main(%x: tensor<1x2xf32>) -> (tensor<1x1xi32>, tensor<1x1xf32>) {
      %v, %i = sort.topk %x {k = 1, stable = true}
        : tensor<1x2xf32> -> tensor<1x1xf32>, tensor<1x1xi32>
      %y = rows.map (%a = %v) : tensor<1x1xf32> -> tensor<1x1xf32> {
        %huge = arith.constant 1.0e30 : f32
        %b = arith.mulf %a, %huge : f32
        rows.yield %b : f32
      }
      func.return %i, %y : tensor<1x1xi32>, tensor<1x1xf32>
    }"""

    def is_right(target, product):
        results = [np.array([[1]], np.int32), np.array([[product]], np.float32)]
        x = np.array([[0, 1e-39]], np.float32)
        return not judge_run(read_module(text, ""), target, [x], results).mismatch

    assert is_right("wormhole", 0)
    assert not is_right("wormhole", 5e-10) and not is_right("a5", 0)

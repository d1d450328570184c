"""The contract on every target, for random programs and for the faults that they have found.

`benchmarks/soak.py` draws as many more as it is given time for.
"""

import numpy as np
import pytest
from random_programs import check_random_program, random_program, types_of

from sortir import api
from support import check, check_text, data

INF, NAN = np.inf, np.nan
FAMILIES = ["wormhole", "trn2", "a5"]


@pytest.mark.parametrize("seed", range(18))
def test_a_random_program(seed):
    target = api.TARGETS[seed % len(api.TARGETS)]
    check_random_program(random_program(seed, types_of(target), 600), target, seed, 2)


@pytest.mark.parametrize("target", FAMILIES)
def test_a_sum_that_meets_p_reaches_it(target):
    assert api.sample(np.zeros((1, 25), np.float32), 25, 0.6, draws=0.99, target=target) == 14


@pytest.mark.parametrize("target", FAMILIES)
def test_a_temperature_beyond_f32(target):
    logits = np.float32([[1e38, 0], [3e38, -3e38]])
    found = api.sample(logits, 2, temperature=1e39, draws=[0.6, 0.66], target=target)
    assert found.tolist() == [1, 1]


@pytest.mark.parametrize("target", FAMILIES)
def test_no_draw_gives_a_token_that_is_all_but_impossible(target):
    logits = np.tile(np.float32([-80, 0, -80, 0, -80]), (4, 1))
    assert api.sample(logits, draws=[0, 0.4999, 0.5, 1], target=target).tolist() == [1, 1, 3, 3]


PASSED_THROUGH = """
func.func @main(%x: tensor<2x5xf32>) -> (tensor<2x5xf32>, tensor<2xi32>, tensor<2xi32>) {
  %i = sort.argmax %x : tensor<2x5xf32> -> tensor<2xi32>
  func.return %x, %i, %i : tensor<2x5xf32>, tensor<2xi32>, tensor<2xi32>
}
func.func @unused(%x: tensor<9xf32>) -> tensor<i32> {
  %i = sort.argmin %x : tensor<9xf32> -> tensor<i32>
  func.return %i : tensor<i32>
}"""


@pytest.mark.parametrize("target", FAMILIES)
def test_an_argument_as_a_result_a_result_twice_and_an_unused_function(target):
    check_text(PASSED_THROUGH, target, data((2, 5)))


SEVERAL_OPS = """
!x = tensor<3x70xf32>
!top = tensor<3x9xf32>
func.func @main(%x: !x) -> (!top, tensor<3x9xi32>, tensor<9xi32>, tensor<3xf32>) {
  %all, %order = sort.sort %x {stable = true} : !x -> !x, tensor<3x70xi32>
  %low = tensor.extract_slice %all[0, 0] [3, 9] [1, 1] : !x to !top
  %where = tensor.extract_slice %order[0, 0] [3, 9] [1, 1] : tensor<3x70xi32> to tensor<3x9xi32>
  %row = sort.argmax %low {dim = 0} : !top -> tensor<9xi32>
  %w, %e = sort.route %x {k = 40} : !x -> tensor<3x40xf32>, tensor<3x40xi32>
  %share = sort.expert_weight %w, %e {expert = 0}
    : tensor<3x40xf32>, tensor<3x40xi32> -> tensor<3xf32>
  func.return %low, %where, %row, %share : !top, tensor<3x9xi32>, tensor<9xi32>, tensor<3xf32>
}"""


@pytest.mark.parametrize("target", FAMILIES)
def test_several_ops_in_one_function(target):
    x = data((3, 70), kind="ties")
    x[:2, 0] = 9, -9
    kernel = check_text(SEVERAL_OPS, target, x)
    assert [plan.split()[0] for plan in kernel.plans] == [
        "topk",
        "argmax",
        "route",
        "expert_weight",
    ]


@pytest.mark.parametrize("target", FAMILIES)
def test_rows_that_have_no_distribution(target):
    x = np.tile(np.linspace(-151, -149, 40, dtype=np.float32), (5, 1))
    x[0], x[1, 1:], x[2, [7, 9]], x[3, 5] = -INF, -INF, INF, NAN
    check("route", target, x, k=4)
    check("route", target, x, k=4, scoring="sigmoid")
    check("sample", target, x, k=4, temperature=1e-30)


@pytest.mark.parametrize("target", FAMILIES)
@pytest.mark.parametrize("largest", [True, False])
def test_a_signalling_nan_hides_no_neighbour(target, largest):
    x = data((2, 3000))
    x.view(np.uint32)[:, 1::2] = 0x7F80_0001
    plan = {"trn": {"strategy": "scan", "block": 4}}.get(target[:3])
    check("topk", target, x, k=8, largest=largest, plan=plan, audit=False, seeds=(0, 1))

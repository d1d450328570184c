"""The contract on every target, for drawn shapes, flags, special values and schedules.

`SORTIR_EXAMPLES=1000 pytest tests/test_contract.py` draws more for each target.
"""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortir import api
from support import check, check_text, data

EXAMPLES = int(os.environ.get("SORTIR_EXAMPLES", "12"))
MOST_ELEMENTS = 70_000
INF, NAN = np.inf, np.nan


def around(*edges):
    return st.builds(int.__add__, st.sampled_from(edges), st.integers(-2, 2))


@st.composite
def problems(draw, dtypes):
    op = draw(
        st.sampled_from(
            ["topk"] * 4 + ["sort", "sort", "argsort", "argmax", "argmin", "route", "sample"]
        )
    )
    width = draw(st.integers(1, 300) | around(16, 32, 64) | around(1024, 4095, 16384, 65535))
    rows = min(draw(st.integers(1, 5) | around(8, 32, 128)), max(MOST_ELEMENTS // 4 // width, 1))
    shape, flags = [rows, width], {}
    if op in ("topk", "route", "sample"):
        k = draw(
            st.integers(1, 70) | around(8, 16, 32, 64, 256) | st.integers(1, width) | st.just(width)
        )
        flags["k"] = min(k, width)
    if op == "route":
        flags |= {
            "scoring": draw(st.sampled_from(["softmax", "sigmoid"])),
            "normalize": draw(st.booleans()),
        }
    elif op == "sample":
        flags["p"] = draw(st.sampled_from([1.0, 0.9, 0.3]))
        flags["temperature"] = draw(st.sampled_from([1.0, 0.7, 1e-6, 50.0]))
    else:
        shape, flags["dim"] = draw(
            st.sampled_from(
                [(shape, -1)] * 3 + [([width], 0), ([width, rows], 0), ([2, width, rows], -2)]
            )
        )
        names = {"topk": ["largest", "sorted", "stable"], "sort": ["descending", "stable"]}
        flags |= {name: draw(st.booleans()) for name in names.get(op.removeprefix("arg"), [])}
    kind = draw(st.sampled_from(["normal", "ties", "masked", "infinities", "specials"]))
    flags["nnan"] = kind != "specials" and draw(st.booleans())
    return op, shape, draw(st.sampled_from(dtypes)), kind, flags


@pytest.mark.parametrize("target", api.TARGETS)
@settings(max_examples=EXAMPLES)
@given(drawn=st.data(), seed=st.integers(0, 1 << 16))
def test_drawn_problems(target, drawn, seed):
    dtypes = ["f32", "bf16"] + ["f16"] * (target not in ("wormhole", "blackhole"))
    op, shape, dtype, kind, flags = drawn.draw(problems(dtypes))
    check(op, target, data(shape, dtype, kind, seed), seeds=[seed], **flags)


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


@pytest.mark.parametrize("target", api.TARGETS)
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


@pytest.mark.parametrize("target", api.TARGETS)
def test_rows_that_have_no_distribution(target):
    x = np.tile(np.linspace(-151, -149, 40, dtype=np.float32), (5, 1))
    x[0], x[1, 1:], x[2, [7, 9]], x[3, 5] = -INF, -INF, INF, NAN
    check("route", target, x, k=4)
    check("route", target, x, k=4, scoring="sigmoid")
    check("sample", target, x, k=4, temperature=1e-30)


@pytest.mark.parametrize("target", api.TARGETS)
@pytest.mark.parametrize("largest", [True, False])
def test_a_signalling_nan_hides_no_neighbour(target, largest):
    x = data((2, 3000))
    x.view(np.uint32)[:, 1::2] = 0x7F80_0001
    plan = {"trn": {"strategy": "scan", "block": 4}}.get(target[:3])
    check("topk", target, x, k=8, largest=largest, plan=plan, audit=False, seeds=(0, 1))

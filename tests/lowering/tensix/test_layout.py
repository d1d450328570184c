"""Other axes and ranks, which tiles make into real work."""

import pytest

from support import check, check_text, data


@pytest.mark.parametrize(("target", "dtype"), [("wormhole", "f32"), ("blackhole", "bf16")])
@pytest.mark.parametrize(
    ("shape", "dim"),
    [((40, 35), 0), ((3, 37, 5), 1), ((2, 3, 50), 2), ((2, 7, 3, 5), 1), ((9, 2, 16), 0)],
)
def test_any_axis(target, dtype, shape, dim):
    check("topk", target, data(shape, dtype, "specials"), k=3, dim=dim, strategy="stream")


def test_argmax_as_the_experts_of_expert_weight():
    text = """func.func @main(%x: tensor<3x2x5xf32>, %w: tensor<3x2xf32>) -> tensor<3xf32> {
      %e = sort.argmax %x : tensor<3x2x5xf32> -> tensor<3x2xi32>
      %r = sort.expert_weight %w, %e {expert = 1}
        : tensor<3x2xf32>, tensor<3x2xi32> -> tensor<3xf32>
      func.return %r : tensor<3xf32>
    }"""
    x = data((3, 2, 5))
    x[:, 0, 1] = 9
    check_text(text, "blackhole", x, data((3, 2), seed=1))


def test_result_of_lower_rank():
    check("argmax", "wormhole", data((3, 13, 20), "bf16", "ties"), strategy="reduce")


def test_whole_tiles_of_rows_need_no_copy():
    kernel = check("topk", "wormhole", data((2, 32, 40), "bf16"), k=3, strategy="stream")
    assert kernel.ir.count("ttkernel.generic_op") == 1


CHAIN = """
func.func @main(%x: tensor<1x2x2x2xf32>) -> tensor<1x2x2xi32> {
  %i = sort.argmax %x : tensor<1x2x2x2xf32> -> tensor<1x2x2xi32>
  %t = sort.transpose %i : tensor<1x2x2xi32> -> tensor<1x2x2xi32>
  func.return %t : tensor<1x2x2xi32>
}
"""


@pytest.mark.parametrize(
    "strategy", ["reduce", "ttnn-argmax-tiles", "ttnn-argmax-rows", "ttnn-argmax-multi-core"]
)
def test_every_argmax_writes_whole_tiles(strategy):
    x = data((1, 2, 2, 2))
    (found,) = check_text(CHAIN, "wormhole", x, strategy=strategy)(x)
    assert (found == x.argmax(-1).swapaxes(1, 2)).all()

"""The forms of top-k that MHLO and tt-mlir write. Generic form needs no JAX."""

import numpy as np
import pytest

from imported import check_meaning, selections
from sortir import api
from support import data

X = data((3, 20))
VALUES, INDICES = "tensor<3x4xf32>", "tensor<3x4xi64>"


def program(op, attributes, *types):
    results, listed = ", ".join(f"%r{n}" for n in range(len(types))), ", ".join(types)
    return f"""func.func @main(%x: tensor<3x20xf32>) -> ({listed}) {{
      {results} = "{op}"(%x) {{{attributes}}} : (tensor<3x20xf32>) -> ({listed})
      func.return {results} : {listed}
    }}"""


def composite(name, settings, *types):
    attributes = f'name = "{name}", composite_attributes = {{{settings}}}, decomposition = @impl'
    return program("stablehlo.composite", attributes, *types)


def first_four(largest):
    indices = np.argsort(-X if largest else X)[:, :4]
    return np.take_along_axis(X, indices, 1), indices


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("is_call", [True, False])
def test_mhlo_topk(is_call, largest):
    op, settings = "mhlo.topk", f"k = 4 : i64, largest = {str(largest).lower()}"
    if is_call:
        op, settings = (
            "stablehlo.custom_call",
            f'call_target_name = "mhlo.topk", mhlo.attributes = {{{settings}}}',
        )
    text = program(op, settings, VALUES, "tensor<3x4xi32>")
    assert selections(text)[0].endswith("stable total_order")
    check_meaning(text, [X], first_four(largest))


@pytest.mark.parametrize(("suffix", "kept"), [("", (0, 1)), ("_values", (0,)), ("_indices", (1,))])
def test_composites_of_tt_mlir(suffix, kept):
    settings = "dim = -1 : i64, k = 4 : i64, largest = false, sorted = true"
    text = composite(f"tenstorrent.topk{suffix}", settings, *((VALUES, INDICES)[n] for n in kept))
    check_meaning(text, [X], [first_four(largest=False)[n] for n in kept])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("largest = true", "needs the attribute 'k'"),
        ("k = 21 : i64", r"needs k in \[1, 20\], the width, not 21"),
        ("k = 5 : i64", "gives 3x5xf32 here, but 3x4xf32 in the model"),
        ("k = 4 : i64, dim = 2 : i64", "has no axis 2 in a tensor of rank 2"),
    ],
)
def test_a_malformed_composite_is_refused_at_its_line(settings, message):
    text = composite("tenstorrent.topk", settings, VALUES, INDICES)
    with pytest.raises(api.SortirError, match=rf"f\.mlir:2:.*{message}"):
        api.compile(text, target="a5", name="f.mlir")

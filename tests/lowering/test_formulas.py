"""The formulas in comments are the program: evaluated with NumPy, they give its results."""

import re

import numpy as np
import pytest

from sortir import api
from support import data, program

NUMPY = ("where", "exp", "maximum", "minimum", "sum", "max", "min", "cumsum", "abs")
FUNCTIONS = {
    **{name: getattr(np, name) for name in NUMPY},
    "largest": lambda x, k: (x[order := np.argsort(-x, kind="stable")[:k]], order),
    "i32": int,
    "FLT_MAX": 3.4e38,
}


def listing(kernel):
    comments = re.findall(r'host.comment header "(For each row.*?)"', kernel.ir)
    return [line.strip() for comment in comments for line in comment.split("\\0A")[1:]]


def evaluated(kernel, **names):
    names |= FUNCTIONS
    exec("\n".join(listing(kernel)), names)
    return names


@pytest.mark.parametrize("scoring", ["softmax", "sigmoid"])
def test_the_formulas_of_a_router_give_its_weights(scoring):
    kernel = api.compile(program("route", (1, 16), k=4, scoring=scoring), "trn2")
    weights, indices = kernel(x := data((1, 16)))
    names = evaluated(kernel, x=x[0])
    assert (names["indices"] == indices[0]).all()
    assert np.allclose(names["weights"], weights[0], rtol=1e-5)


def test_the_formulas_of_a_sampler_give_its_token():
    kernel = api.compile(program("sample", (4, 32), k=8, p=0.9, temperature=2.0), "trn2")
    x, draws = data((4, 32)), np.array([0.1, 0.4, 0.7, 0.95], np.float32)
    rows = (evaluated(kernel, x=x[n], draws=draws[n], column=np.arange(8)) for n in range(4))
    assert [names["token"] for names in rows] == kernel(x, draws)[0].tolist()


def test_a_name_does_not_hide_a_value_that_is_still_needed():
    type = "tensor<1x8xf32>"
    text = f"""func.func @main(%odds: {type}) -> ({type}, tensor<1x2xi32>) {{
      %w, %i = sort.route %odds {{k = 2}} : {type} -> tensor<1x2xf32>, tensor<1x2xi32>
      %total = rows.reduce %w : tensor<1x2xf32> -> tensor<1xf32>
      %y = rows.map (%a = %odds, %b = %total) : {type}, tensor<1xf32> -> {type} {{
        %c = arith.subf %a, %b : f32
        rows.yield %c : f32
      }}
      func.return %y, %i : {type}, tensor<1x2xi32>
    }}"""
    x = data((1, 8))
    assert np.allclose(evaluated(api.compile(text, "trn2"), odds=x[0])["c"], x[0] - 1, atol=1e-5)


@pytest.mark.parametrize("target", ["wormhole", "trn2", "a5"])
def test_each_formula_heads_the_file_and_its_own_code(tmp_path, target):
    kernel = api.compile(program("route", (2, 64), k=4), target)
    source = "".join(x.read_text() for x in kernel.emit(tmp_path) if x.stem != "check")
    odds = "odds = exp(where(logits >= top, 0, logits - top))\n"
    mark = "#" if target == "trn2" else "//"
    assert f"\n{mark}   {odds}" in source and f"    {mark} {odds}" in source

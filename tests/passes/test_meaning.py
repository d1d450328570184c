"""The passes from `sort` to fused `rows` ops keep a program's meaning, with no target involved."""

import numpy as np
import pytest
from random_programs import random_program
from xdsl.dialects import arith

from sortir.api.frontends import read_module
from sortir.api.judging import program_of
from sortir.api.registry import new_context
from sortir.dialects import source
from sortir.interp.judge import contract, drawing, scalars
from sortir.passes import NORMALIZE, to_fused_rows


def one_run(program, inputs, monkeypatch):
    """Results that a device could give: it rounds to nearest, and selects stably and in order."""
    for op in contract._walk(program):
        if op["op"] == "rows_select":
            op["settings"] |= {"sorted": True, "stable": True}
    with monkeypatch.context() as patch:
        patch.setattr(contract, "TOLERANCE", 0)
        patch.setattr(scalars, "ULP", 0)
        return contract.evaluate(program, inputs)


def check_meaning(text, monkeypatch, seed=0, kinds=drawing.KINDS):
    module = read_module(text, "<test>")
    before = program_of(module)
    for stage in (*NORMALIZE, *to_fused_rows(across_rows=seed % 2 == 1)):
        stage.apply(new_context(), module)
    source.verify(module)
    after, judged = program_of(module), 0
    for kind in kinds:
        inputs = drawing.draw(before, seed, kind)
        found = one_run(after, inputs, monkeypatch)
        if all(each.is_exact.all() for each in found):
            types = (drawing.dtype_of(before["values"][x]["type"]) for x in before["results"])
            outputs = [each.low.astype(type) for each, type in zip(found, types, strict=True)]
            verdict = contract.judge(before, inputs, outputs)
            assert verdict.mismatch is None, f"{kind}: {verdict.mismatch}\n{text}"
            judged += 1
    return judged


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_random_programs(first, monkeypatch):
    seeds = range(first, first + 20)
    judged = sum(check_meaning(random_program(seed), monkeypatch, seed) for seed in seeds)
    assert judged > 3 * len(seeds)


INF, NAN = np.inf, np.nan
EDGES = {
    "f32": [0.0, -0.0, 0.5, -1.5, 3, 0.1, -7.9, 2**23 + 1, -(2**31), 2e9, 1e30, INF, -INF, NAN],
    "i32": [0, 1, -1, 7, -8, 2**16, 2**24 + 1, -(2**24) - 1, 123456789, 2**31 - 1, -(2**31)],
}
SCALARS = [
    *(
        ("f32", "f32", f"%r = arith.{op} %a, %b : f32")
        for op in ("maximumf", "minimumf", "maxnumf", "minnumf")
    ),
    *(("f32", "f32", f"%r = {op} %a : f32") for op in ("arith.negf", "math.floor", "math.tanh")),
    ("f32", "f32", "%m = math.absf %a : f32\n%r = math.sqrt %m : f32"),
    *(
        ("f32", "i32", f"%m = arith.cmpf {p}, %a, %b : f32\n%r = arith.extui %m : i1 to i32")
        for p in arith.CMPF_COMPARISON_OPERATIONS
    ),
    *(
        ("i32", "f32", f"%m = arith.cmpi {p}, %a, %b : i32\n%r = arith.uitofp %m : i1 to f32")
        for p in arith.CMPI_COMPARISON_OPERATIONS
    ),
    *(
        ("i32", "i32", f"%r = arith.{op} %a, %b : i32")
        for op in ("addi", "subi", "muli", "minsi", "maxsi")
    ),
    ("i32", "i32", "%n = arith.constant 5 : i32\n%r = arith.shrsi %a, %n : i32"),
    ("i32", "f32", "%r = arith.uitofp %a : i32 to f32"),
    ("f32", "i32", "%r = arith.fptosi %a : f32 to i32"),
    *(
        (
            "i32",
            "i32",
            f"%n = arith.constant 8 : i32\n%d = arith.constant {divisor} : i32\n"
            f"%m = arith.shrsi %a, %n : i32\n%r = arith.{op} %m, %d : i32",
        )
        for op in ("divsi", "remsi", "floordivsi")
        for divisor in (1, 7, 50257)
    ),
]


@pytest.mark.parametrize(("given", "result", "body"), SCALARS)
def test_each_scalar_expansion_on_all_pairs_of_edge_values(given, result, body, monkeypatch):
    edges = np.array(EDGES[given], drawing.dtype_of(given))
    n = len(edges)
    types = f"tensor<1x{n}x{given}>", f"tensor<{n}x{given}>", f"tensor<{n}x{n}x{result}>"
    module = read_module(
        """func.func @main(%x: {0}, %y: {1}) -> {2} {{
          %z = rows.map (%a = %x, %b = %y) : {0}, {1} -> {2} {{
            {3}
            rows.yield %r : {4}
          }}
          func.return %z : {2}
        }}""".format(*types, body, result),
        "<test>",
    )
    inputs = [edges[None], edges]
    (wanted,) = contract.evaluate(program_of(module), inputs)
    for stage in to_fused_rows():
        stage.apply(new_context(), module)
    (found,) = one_run(program_of(module), inputs, monkeypatch)
    assert (found.is_exact | wanted.is_unknown).all()
    wanted.check("element", found.low)

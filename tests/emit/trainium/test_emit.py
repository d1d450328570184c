import re

import nki_stand_in
import numpy as np
import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.api.programs import single_op
from sortir.dialects import host, nisa
from sortir.dialects.programs import as_data
from sortir.dialects.source import print_module
from sortir.interp.judge.contract import judge
from support import data, program

SHARED = {"cores": 2, "team": 2}
PROGRAMS = [
    ("topk", (1, 1003), "bf16", {"strategy": "snake", "chunks": 4, **SHARED}, {"k": 20}),
    ("topk", (3, 100), "bf16", {"strategy": "gpsimd_topk"}, {"k": 30, "nnan": True}),
    ("topk", (9, 300), "bf16", {"strategy": "chunked_topk"}, {"k": 32, "nnan": True}),
    ("topk", (2, 301), "f32", {"strategy": "sieve", "block": 4}, {"k": 9, "stable": True}),
    ("topk", (1, 99), "bf16", {"strategy": "threshold", "cores": 1, "then": "count"}, {"k": 9}),
    ("argmax", (2, 300), "f32", {"strategy": "cascaded_max"}, {}),
    ("argmin", (3, 300), "bf16", {"strategy": "reduce", "chunks": 2, "retry": 1}, {}),
    ("topk", (3, 99), "bf16", {"strategy": "snake", "retry": 1}, {"k": 9}),
    ("topk", (2, 20, 3), "f16", None, {"k": 4, "dim": 1, "largest": False}),
    ("sort", (1, 3), "f32", {"strategy": "bitonic", "block": 2, **SHARED}, {"stable": True}),
    ("route", (5, 20), "bf16", None, {"k": 3, "scoring": "sigmoid"}),
    ("sample", (5, 40), "f32", None, {"k": 6, "p": 0.8}),
    ("sample", (2, 66000), "bf16", None, {"temperature": 0.8}),
]


def source_of(text, folder, target="trn2"):
    path, *_ = api.compile(text, target).emit(folder)
    return path.read_text()


def checked_source(folder, op, shape, dtype, plan, settings):
    kind = "infinities" if settings.get("nnan") or op in ("route", "sample") else "specials"
    inputs = [data(shape, dtype, kind)]
    if op == "sample":
        inputs.append(np.linspace(0, 0.99, shape[0], dtype=np.float32))
    return checked(folder, program(op, shape, dtype, plan, **settings), inputs)


def checked(folder, text, inputs):
    """The emitted Python, once it has met the contract on the stand-in."""
    source = source_of(text, folder)
    outputs = nki_stand_in.run(source, "trn2")["main"](*inputs)
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    function = host.entry_function(read_module(text, ""))
    assert judge(as_data(function), inputs, outputs).mismatch is None, source
    return source


@pytest.mark.parametrize(
    ("shape", "plan"),
    [((35, 50), {"strategy": "snake", "batch": 2}), ((2, 99), {"strategy": "merge", "chunks": 4})],
)
def test_batches_and_merges_run_as_python(tmp_path, shape, plan):
    assert plan["strategy"] in checked_source(tmp_path, "topk", shape, "bf16", plan, {"k": 20})


def test_scales_biases_and_engines_run_as_python(tmp_path):
    settings = {"k": 8, "scoring": "sigmoid", "groups": 2, "kept_groups": 1}
    plan = {"strategy": "scan", "batch": 4}
    module = single_op("route", (8, 256), "bf16", plan, ["bias"], **settings)
    source = checked(tmp_path, print_module(module), [data((8, 256), "bf16"), data(256)])
    assert "engine=nisa.engine.gpsimd" in source and "scale=-1.0" in source


def test_a_counting_sort_runs_as_python(tmp_path):
    ids = np.random.default_rng(0).integers(-1, 9, (43, 3), np.int32)
    assert "counting_sort[2]" in checked(
        tmp_path, program("dispatch", (43, 3), "i32", experts=8), [ids]
    )


def test_emitted_python_meets_the_contract_and_uses_every_instruction(tmp_path):
    sources = "".join(checked_source(tmp_path, *each) for each in PROGRAMS)
    x, lengths, ids = data((2, 40)), np.int32([9, 33]), np.arange(80, dtype=np.int32).reshape(2, 40)
    plan = {"strategy": "scan", "prefixes": "16:scan"}
    module = single_op("topk", x.shape, "f32", plan, ("lengths", "ids"), k=8, nnan=True)
    sources += checked(tmp_path, print_module(module), [x, lengths, -ids])
    called = set(re.findall(r"^ +(nisa\.\w+)\(", sources, re.MULTILINE))
    no_calls = {nisa.LaunchOp, nisa.ProgramIdOp, nisa.NdarrayOp, nisa.ApOp}
    called.discard("nisa.register_alloc")
    assert called == {op.name for op in set(nisa.NISA.operations) - no_calls}


def test_the_stand_in_notices_a_printing_mistake(tmp_path):
    source = source_of(program("topk", (2, 64), k=8, nnan=True), tmp_path)
    with pytest.raises(TypeError, match="values"):
        nki_stand_in.run(source.replace("vals=", "values="), "trn2")["main"](data((2, 64)))
    with pytest.raises(api.SortirError, match="reaches element"):
        nki_stand_in.run(source.replace("core * 64", "core * 65"), "trn2")["main"](data((2, 64)))


def test_header_loops_and_determinism(tmp_path):
    text = program("topk", (2048, 256), "bf16", k=64, stable=True)
    source = source_of(text, tmp_path / "one", "trn3")
    assert source == source_of(text, tmp_path / "other", "trn3")
    assert "# Target: trn3, with NKI of Neuron 2.32" in source
    assert "# Op and plan: topk 2048x256xbf16 k=64 stable: scan" in source
    assert "for taken in range(0, 56, 8):" in source


def test_the_users_names_stay_names(tmp_path):
    text = program("argmax", (2, 9)).replace("@main", '@"import os\\0A"').replace("%x", "%nl")
    x = data((2, 9))
    names = nki_stand_in.run(source_of(text, tmp_path), "trn2")
    assert (names["import_os"](x) == x.argmax(-1)).all()


KERNELS = """
!m = memref<8xf32>
func.func private @two(%a: !m, %b: !m) { func.return }
func.func private @either() {
  %flag = nisa.ndarray : memref<1x1xi32, #nisa.sbuf>
  %is_set = nisa.register_load %flag : memref<1x1xi32, #nisa.sbuf>
  scf.if %is_set { } else { }
  func.return
}
func.func private @ramp() { %r = host.ramp 0 steps [1] : memref<8xi32>
  func.return }
"""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("nisa.launch @two[1] ins(%y, %x : !m, !m)", "no launch has written"),
        ("nisa.launch @two[1] outs(%y, %x : !m, !m)", "must be a host.alloc"),
        ("nisa.launch @two[1] outs(%y, %y : !m, !m)", "twice"),
        (
            "nisa.launch @two[1] ins(%x, %x : !m, !m)\n"
            "nisa.launch @two[1] ins(%x : !m) outs(%y : !m)",
            "another launch has other outs",
        ),
        ("%v = host.view %x : !m -> memref<8xi32>", "keeps a tensor's type"),
        ("%r = host.ramp 0 steps [1] : memref<8xi32>", "here on the host"),
        ("func.call @ramp() : () -> ()", "on the host"),
        ("nisa.launch @either[1]", "only decides an scf.if with no else"),
        ("nisa.launch @ramp[1]", "in a kernel"),
    ],
)
def test_what_nki_cannot_say_is_refused(body, cause, tmp_path):
    text = f"{KERNELS}func.func @main(%x: !m) {{\n%y = host.alloc : !m\n{body}\nfunc.return }}"
    with pytest.raises(api.SortirError, match=rf"<input>:\d+:\d+: error: .*{cause}"):
        source_of(text, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_table_is_compiled_into_its_kernel(tmp_path):
    text = """!m = memref<2x2xf32>
      func.func private @copy(%from: !m, %x: !m, %to: !m) {
        %core = nisa.program_id
        %zero = arith.constant 0 : index
        %first = arith.cmpi eq, %core, %zero : index
        scf.if %first { nisa.dma_copy %to, %from : !m, !m }
        func.return
      }
      func.func @main(%x: !m) -> !m {
        %bias = host.constant [0.1, -inf, -0.0, -nan] : memref<1x4xf32>
        %square = host.view %bias : memref<1x4xf32> -> !m
        %y = host.alloc : !m
        nisa.launch @copy[2] ins(%square, %x : !m, !m) outs(%y : !m)
        func.return %y : !m
      }"""
    result = nki_stand_in.run(source_of(text, tmp_path), "trn2")["main"](data((2, 2)))
    assert result.tobytes() == np.float32([0.1, -np.inf, -0.0, -np.nan]).tobytes()
    with pytest.raises(api.SortirError, match="only a kernel can read a table"):
        source_of(text.replace("return %y", "return %square"), tmp_path)

"""Sorts and top-ks of values alone, lowered to `pto-manual` and run against the reference."""

import random

import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.api.registry import new_context
from sortir.dialects import host, source
from sortir.lowering.pto.pipeline import LowerToPTOPass
from support import check_text, data, program

TARGET = "pto-manual"


def values_only(op, shape, dtype="f32", chunk=None, **attributes):
    module = read_module(program(op, shape, dtype, chunk and {"chunk": chunk}, **attributes), "")
    entry = host.entry_function(module)
    end = entry.body.block.last_op
    end.operands = end.operands[:1]
    entry.update_function_type()
    return source.print_module(module)


def check(op, x, dtype="f32", **attributes):
    return check_text(values_only(op, x.shape, dtype, **attributes), TARGET, x)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("width", [1, 32, 33, 128, 129, 600, 2081])
def test_sort(width, descending):
    check("sort", data((2, width), kind="specials", seed=width), descending=descending)


@pytest.mark.parametrize("seed", range(16))
def test_topk(seed):
    rng = random.Random(seed)
    width = rng.randint(1, rng.choice([40, 1200]))
    k = rng.randint(1, min(width, rng.choice([70, width])))
    dtype = rng.choice(["f32", "bf16", "f16"])
    largest, ordered, nnan, split = rng.choices([False, True], k=4)
    x = data((2, width), dtype, "infinities" if nnan else "specials", seed=k)
    chunk = 128 if split and width > 128 else None
    check("topk", x, dtype, k=k, largest=largest, sorted=ordered, nnan=nnan, chunk=chunk)


def test_padding_does_not_displace_nan():
    x = data((1, 161)) * float("nan")
    check("sort", x, chunk=128)


def test_any_axis():
    check("topk", data((2, 45, 3), "bf16", "specials"), "bf16", k=7, dim=1, largest=False)


def test_row_beyond_ub():
    check("sort", data((1, 50_257), kind="ties"), descending=True)


def test_widest_row_stays_small_and_stands_alone():
    kernel = api.compile(values_only("sort", (1, 1 << 24)), TARGET)
    assert len(kernel.ir.splitlines()) < 1000
    assert api.compile(kernel.ir).ir == kernel.ir


def test_the_page_is_the_vendors_algorithm():
    text = values_only("sort", (1, 128))
    assert api.compile(text, TARGET, "vendor").ir == api.compile(text, TARGET).ir


def test_emit_is_refused(tmp_path):
    kernel = api.compile(values_only("sort", (1, 128)), TARGET)
    with pytest.raises(api.SortirError, match="pto-manual is an abstract machine"):
        kernel.emit(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_pipeline_keeps_the_meaning_of_ir_that_names_no_target():
    module = read_module("vsort32 %a, %b, %c : !pto.ptr<f32, ub>, !pto.ptr<f32, ub>, i64", "x")
    LowerToPTOPass().apply(new_context(), module)
    assert host.target_of(module) == TARGET

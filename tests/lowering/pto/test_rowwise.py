"""Each row-wise op against its meaning, under each kind of tiling."""

import re

import numpy as np
import pytest
from xdsl.builder import Builder, InsertPoint
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, TensorType, UnknownLoc, bf16, f16, f32, i32

from sortir import api
from sortir.api.arrays import element_name
from sortir.dialects import source
from sortir.dialects.parts import Part
from sortir.lowering.pto.rowwise import regions
from sortir.lowering.pto.rowwise.tiling import Tiling, pitch_of
from sortir.passes.builder import RowsBuilder
from support import check_text, data, program

TYPES = {"f32": f32, "bf16": bf16, "f16": f16, "i32": i32}


def text_of(body, *arrays, part=None):
    types = [TensorType(TYPES[element_name(x.dtype)], x.shape) for x in arrays]
    function = func.FuncOp("main", (types, ()))
    b = RowsBuilder(Builder(InsertPoint.at_end(function.body.block)), UnknownLoc())
    results = body(*map(b.wrap, function.args))
    b.add(func.ReturnOp(*(result.ssa for result in results)))
    function.update_function_type()
    module = ModuleOp([function])
    if part:
        part.record(module)
    return source.print_module(module)


def whole(*shape, low=-9, high=10, seed=0):
    """Whole numbers, whose sums are exact, so that the judge allows no error in them."""
    return np.random.default_rng(seed).integers(low, high, shape).astype(np.float32)


def indices(width, *shape):
    return whole(*shape, low=-2, high=width + 2, seed=1).astype(np.int32)


def reductions(rows, width):
    return (lambda x: [x.sum(), x.max(), (x - x.max()).min()]), whole(rows, width)


def scans(rows, width):
    return (lambda x: [x.cumsum(), (x > 0.0).to(f32).cumsum().cumsum().max()]), whole(rows, width)


def segments(rows, width):
    def body(x):
        counts = [n for n in (2, 8, width // 8, width // 2) if n and width % n == 0]
        return [result for n in counts for result in (x.sum(n), (x + 1.0).max(n) - x)]

    return body, whole(rows, width)


def gathers(rows, width):
    def body(x, table, wide, one):
        return [x.gather(wide), (x.to(f32) * 2.0).gather(one), table.gather(wide)]

    table = whole(1, width + 3, high=1 << 30).astype(np.int32)
    x = data((rows, width), "bf16", "specials")
    return body, x, table, indices(width, rows, width), indices(width, rows)


def slices(rows, width):
    def body(x):
        y = x + x.columns()
        return [x.slice(0), y.slice(width - 1), x.slice(3, width - 4), y.slice(0, 5), y.slice(1, 3)]

    return body, whole(rows, width)


def repeats(rows, width):
    def body(x, start):
        def step(low, other):
            above = (x > low).to(f32)
            return other + (above.cumsum() > 2.0).to(f32).sum() - above.slice(2), low

        return x.builder.repeat(3, step, low=start, other=x.min())

    return body, whole(rows, width), whole(rows)


def broadcasts(rows, width):
    def body(x, shared, each, single):
        chosen = (each > 0.0).select(x.to(f32), shared) - single
        return [chosen.to(f16), (each - x.to(f32)).to(bf16).to(f32) * each, each.broadcast(rows, 3)]

    return body, data((rows, width), "f16"), whole(1, width), whole(rows), whole(1, seed=3)


TILINGS = {
    "batches": (11, 48, Tiling(11, 2, 4, 64)),
    "odd batches": (3, 70, Tiling(3, 1, 3, 72)),
    "long rows": (2, 576, Tiling(2, 1, 2, 576)),
    "one long row": (2, 1000, Tiling(2, 2, 1, pitch_of(1000))),
    "streamed": (2, 150, Tiling(2, 2, 1, 64)),
    "held": (4, 176, Tiling(4, 2, 1, 64, parts=3)),
    "shared and streamed": (1, 600, Tiling(1, 1, 1, 128, parts=2)),
}


@pytest.mark.parametrize("tiling", TILINGS)
@pytest.mark.parametrize("ops", [reductions, scans, segments, gathers, slices, repeats, broadcasts])
def test_ops_under_a_tiling(ops, tiling, monkeypatch):
    rows, width, forced = TILINGS[tiling]
    if ops is gathers and forced.chunk < width + 3 and forced.batch > 1:
        width -= 3
    monkeypatch.setattr(regions, "tilings", lambda *_: [[forced]])
    body, *arrays = ops(rows, width)
    target = "a5" if (len(tiling) + len(ops.__name__)) % 2 else "a2a3"
    part = Part(target, cores=forced.groups * forced.parts)
    check_text(text_of(body, *arrays, part=part), target, *arrays)


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_scalar_ops_meet_special_values(target):
    def body(x, y, i, j):
        floats = [x / y, 2.0 / y, x / 3.0, x / 0.0, 1.0 - x, abs(x).log(), x.exp(), x.maximum(y)]
        masks = [(x < y) ^ (y > 0.0), ~x.equals(y) | (1.0 < x), x.is_nan() & (i > j)]
        words = [i ^ j, ~i, (i << 3) | (j >> 29), i + j, i * j, x.bitcast() & 0x7FF]
        return [*floats, *(mask.to(i32) for mask in masks), *words, i.to(f32)]

    x, y = (data((3, 40), "f32", "specials", seed) for seed in (1, 2))
    i, j = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 3, 40)).astype(np.int32)
    check_text(text_of(body, x, y, i, j), target, x, y, i, j, audit=False)


def test_a_table_longer_than_ub():
    table, places = whole(2, 50000), indices(50000, 2, 70)
    check_text(text_of(lambda x, i: [x.gather(i)], table, places), "a2a3", table, places)


def test_work_before_a_selection_reaches_the_work_after_it():
    def body(x):
        total = x.sum()
        values, places = (x - total).ranked(k=3, stable=True)
        return [values * total, (x * total).gather(places), total]

    x = whole(70, 20)
    kernel = check_text(text_of(body, x), "a5", x)
    assert kernel.ir.count("pto.launch") == 1


def test_a_wide_row_is_shared_among_cores():
    kernel = api.compile(program("sample", (2, 100_000), "bf16", temperature=0.7), "a2a3")
    (cores,) = re.findall(r"pto\.launch @\w+\[(\d+)\]", kernel.ir)
    assert int(cores) > 40


def test_pto_manual_refuses_row_wise_work():
    x = whole(2, 64)
    with pytest.raises(api.SortirError, match="only sorts and merges, and has no row-wise"):
        api.compile(text_of(lambda x: [x.sum()], x), "pto-manual")

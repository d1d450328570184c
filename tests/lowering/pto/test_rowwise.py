"""Each row-wise op against its meaning, under each kind of tiling."""

import re

import numpy as np
import pytest
from rows_programs import (
    broadcasts,
    gathers,
    indices,
    reductions,
    repeats,
    scalar_ops,
    scans,
    segments,
    slices,
    text_of,
    whole,
)
from xdsl.dialects.builtin import f32, i32

from sortir import api
from sortir.dialects.parts import Part
from sortir.interp.memory import DTYPES
from sortir.lowering.pto.rowwise import phases, regions
from sortir.lowering.pto.rowwise.tiling import Tiling, pitch_of
from support import check_text, data, program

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
    monkeypatch.setattr(phases, "tilings", lambda *_: [[forced]])
    body, *arrays = ops(rows, width)
    target = "a5" if (len(tiling) + len(ops.__name__)) % 2 else "a2a3"
    part = Part(target, cores=forced.groups * forced.parts)
    kernel = check_text(text_of(body, *arrays, part=part), target, *arrays)
    # The vendor's simulator compiles these two ops only on tiles of one type.
    for line in re.findall(r"pto\.t(?:add|abs) .*", kernel.ir):
        assert len(set(re.findall(r"![\w.]+(?:<[^>]*>)?", line))) == 1, line


@pytest.mark.parametrize(
    ("target", "tiling", "counts"),
    [("a2a3", "batches", (None, 2, 6, 8)), ("a5", "long rows", (3, 18)), ("a5", "held", (None, 2))],
)
def test_the_two_greatest_of_each_segment(target, tiling, counts, monkeypatch):
    def body(x):
        with x.builder.assuming_nnan():
            return [each for n in counts for each in (x.max(n), x.nth_greatest(2, n))]

    rows, width, forced = TILINGS[tiling]
    monkeypatch.setattr(phases, "tilings", lambda *_: [[forced]])
    x = whole(rows, width, low=-40, high=40)
    x[0, :8], x[1, 8:] = np.inf, -np.inf
    part = Part(target, cores=forced.groups * forced.parts)
    kernel = check_text(text_of(body, x, part=part), target, x)
    assert ("%losers" in kernel.ir) == (tiling != "held")


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_scalar_ops_meet_special_values(target):
    body, x, y, i, j = scalar_ops()
    check_text(text_of(body, x, y, i, j), target, x, y, i, j, audit=False)


def test_a_table_longer_than_ub():
    table, places = whole(2, 50000), indices(50000, 2, 70)
    check_text(text_of(lambda x, i: [x.gather(i)], table, places), "a2a3", table, places)


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_consecutive_columns_are_loaded_as_one_stretch(target, monkeypatch):
    def body(x, start):
        first = (start > 0.0).select(140.0, (start < 0.0).select(-5.0, 33.0))
        places = (x.builder.iota((3, 20)) + first).to(i32)
        return [x.gather(places), (x * 2.0).gather(places)]

    monkeypatch.setattr(phases, "tilings", lambda *_: [[Tiling(3, 1, 1, 64, parts=2)]])
    x, start = whole(3, 150, high=999), np.array([-1, 0, 1], np.float32)
    kernel = check_text(text_of(body, x, start, part=Part(target, cores=2)), target, x, start)
    assert kernel.ir.count("pto.tgetval") == 2


def test_work_before_a_selection_reaches_the_work_after_it():
    def body(x):
        total = x.sum()
        values, places = (x - total).ranked(k=3, stable=True)
        return [values * total, (x * total).gather(places), total]

    x = whole(70, 20)
    kernel = check_text(text_of(body, x), "a5", x)
    assert kernel.ir.count("pto.launch") == 1


def scratch_of(kernel):
    """The names of the buffers that are not results."""
    results = re.search(r"func\.return (.*) :", kernel.ir)[1].split(", ")
    return [name for name in re.findall(r"(%\w+) = host\.alloc", kernel.ir) if name not in results]


@pytest.mark.parametrize(
    ("shape", "dtype", "k"), [((101, 20), "f32", 1), ((3, 700), "bf16", 300), ((9, 64), "i32", 5)]
)
def test_short_rows_stay_in_ub_around_their_selection(shape, dtype, k):
    def body(x):
        keys = x + 3 if dtype == "i32" else (-x.to(f32)).to(x.element)
        values, places = keys.ranked(k=k, stable=True)
        return [values, x.gather(places)]

    if dtype == "i32":
        x = np.random.default_rng(0).integers(-(2**31), 2**31 - 3, shape).astype(np.int32)
    else:
        x = data(shape, dtype, "specials")
    if dtype == "f32":
        x[::7, 5] = np.finfo(np.float32).min  # its negation shares a score with +inf
    assert scratch_of(check_text(text_of(body, x), "a5" if k > 1 else "a2a3", x)) == []


@pytest.mark.parametrize(("target", "dtype", "width"), [("a2a3", "bf16", 64), ("a5", "f32", 20)])
def test_work_on_the_best_keys_is_picked_from_work_on_their_rows(target, dtype, width):
    x, plan = data((150, width), dtype, "infinities"), {"strategy": "merge", "batch": 72}
    plan |= {"chunk": -(-width // 32) * 32, "segments": 1}
    text = program("route", x.shape, dtype, plan, k=4, normalize=False)
    kernel = check_text(text.replace("module", "module attributes {sortir.cores = 1}"), target, x)
    assert kernel.ir.count("pto.texp ") == 1
    assert "P0101" not in kernel.ir or dtype == "f32"  # only a crowded tile splits off its scores


@pytest.mark.parametrize(("target", "pieces"), [("a2a3", 1), ("a5", 4)])
def test_long_rows_are_computed_where_they_are_selected(target, pieces, monkeypatch):
    def body(x, scale):
        keys = ((x - x.sum()) * scale + x.columns()).named("keys")
        return keys.ranked(k=9, stable=True)

    monkeypatch.setattr(regions, "_PIECES", [pieces])
    x, scale = whole(2, 20001), whole(2, low=1)
    kernel = check_text(text_of(body, x, scale, part=Part(target, cores=4)), target, x, scale)
    assert "%keys" not in scratch_of(kernel)


@pytest.mark.parametrize("temperature", [1.0, 2.0**100, 1e38])
def test_infinity_takes_all_the_odds_from_the_greatest_bf16(temperature):
    x = np.array([[3.3895e38, np.inf, 0]] * 2).astype(DTYPES["bf16"])
    draws = np.array([0.01, 0.99], np.float32)
    assert api.sample(x, temperature=temperature, draws=draws, target="a5").tolist() == [1, 1]


def test_a_wide_row_is_shared_among_cores():
    kernel = api.compile(program("sample", (2, 100_000), "bf16", temperature=0.7), "a2a3")
    (cores,) = re.findall(r"pto\.launch @\w+\[(\d+)\]", kernel.ir)
    assert int(cores) > 40


def test_pto_manual_refuses_row_wise_work():
    x = whole(2, 64)
    with pytest.raises(api.SortirError, match="only sorts and merges, and has no row-wise"):
        api.compile(text_of(lambda x: [x.sum()], x), "pto-manual")


def test_equality_with_a_constant_is_exact():
    def body(x):
        tests = x.equals(np.inf), x.differs(-np.inf), x.equals(0.0), x.differs(2.0**-40)
        return [*(each.to(f32) for each in tests), 1.0 / x]

    x = np.array([[np.inf, -np.inf, np.nan, 0, -0.0, 2.0**-40, 2.0**-41, 1]], np.float32)
    kernel = check_text(text_of(body, x), "a5", x, audit=False)
    assert not re.search(r'pto\.tcmps .*"(EQ|NE)"', kernel.ir)  # which the simulator gets wrong

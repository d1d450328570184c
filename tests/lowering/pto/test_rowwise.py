"""Each row-wise op against its meaning, under each kind of tiling."""

import re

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

from sortir import api
from sortir.dialects.parts import Part
from sortir.lowering.pto.rowwise import regions
from sortir.lowering.pto.rowwise.tiling import Tiling, pitch_of
from support import check_text, program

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
    body, x, y, i, j = scalar_ops()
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

"""Each row-wise op against its meaning, under each way to cut rows or to run out of room."""

import re
from dataclasses import replace
from functools import partial, reduce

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
from xdsl.dialects.builtin import bf16, f32, i32

from sortir import api
from sortir.dialects.parts import Part
from sortir.lowering.tensix.rowwise.geometry import Geometry
from support import check_text, data, program

TARGETS = ["wormhole", "blackhole"]

# Rows, width, fold and radices.
GEOMETRIES = {
    "narrow": (35, 16, 1, ()),
    "ragged": (3, 88, 1, ()),
    "folded": (2, 200, 16, ()),
    "two rounds": (33, 200, 1, (3, 2)),
    "folded and split": (7, 600, 4, (3,)),
}
PROGRAMS = [
    *((ops, geometry) for ops in (reductions, scans) for geometry in GEOMETRIES),
    *((ops, "narrow") for ops in (segments, gathers, slices)),
    *((ops, "ragged") for ops in (segments, gathers, slices, repeats)),
    (repeats, "folded and split"),
    (partial(broadcasts, half="bf16"), "two rounds"),
]


def check_body(target, body, *arrays, grid=None, **options):
    return check_text(text_of(body, *arrays, part=Part(target, grid)), target, *arrays, **options)


def launches(kernel):
    return [int(cores) for cores in re.findall(r"generic_op.*cores = (\d+)", kernel.ir)]


@pytest.mark.parametrize(("ops", "geometry"), PROGRAMS)
def test_ops_under_a_geometry(ops, geometry, monkeypatch):
    rows, width, fold, radices = GEOMETRIES[geometry]

    def variants(shape, _, folds):
        return [replace(shape, fold=fold if folds and shape.rows == rows else 1, radices=radices)]

    monkeypatch.setattr(Geometry, "variants", variants)
    target = TARGETS[PROGRAMS.index((ops, geometry)) % 2]
    check_body(target, *ops(rows, width), grid=(3, 2))


@pytest.mark.parametrize("target", TARGETS)
def test_scalar_ops_meet_special_values(target):
    check_body(target, *scalar_ops(), audit=False)


@pytest.mark.parametrize("target", TARGETS)
def test_scalar_ops_over_the_whole_range(target):
    """Neighbours must compare as they are, and quotients be right where 1/y is subnormal."""

    def body(x, y, power, i):
        floats = [x / y, 1.0 / y, power.exp(), abs(x).log(), x.to(bf16), i.to(f32)]
        return [*floats, (x < y).to(f32) + x.equals(y).to(f32) * 2.0, power.to(i32)]

    rng = np.random.default_rng(0)
    x = (rng.integers(1 << 23, 255 << 23, (32, 24)) | rng.integers(2, size=(32, 24)) << 31).astype(
        np.uint32
    )
    x[0], x[1] = 0x7F00_0001 + np.arange(24) * 99999, 0x0080_8000 + np.arange(24) * 0x8000
    y = np.concatenate([x[:16] + rng.integers(2, size=(16, 24), dtype=np.uint32), x[:16]])
    power = rng.uniform(-90, 90, x.shape).astype(np.float32)
    power[0, :4] = 0, 88.72, 88.73, -87.3
    i = rng.integers(-(2**31), 2**31, x.shape).astype(np.int32)
    i[0, :3] = -(2**31), 0, 2**31 - 1
    check_body(target, body, x.view(np.float32), y.view(np.float32), power, i, audit=False)


@pytest.mark.parametrize("target", TARGETS)
def test_sigmoid_is_close_over_the_whole_range(target):
    x = (data((32, 32)) * np.geomspace(0.01, 60, 32)).astype(np.float32)
    x[0, :9] = 0, -85, -87.3, -88.5, 3e38, np.inf, -np.inf, np.nan, -np.nan

    def body(x):
        return [1.0 / (1.0 + (-x).exp()), 1.0 / (x.exp() + 1.0), x.exp(nnan=True)]

    rising, *_ = check_body(target, body, x, audit=False)(x)
    with np.errstate(over="ignore"):
        exact = 1 / (1 + np.exp(-x.astype(np.float64)))
    flushed = np.where(exact < 2.0**-126, 0, exact)
    assert np.allclose(rising, flushed, rtol=5e-6, atol=0, equal_nan=True)


@pytest.mark.parametrize("target", TARGETS)
def test_a_floor_replaces_nan_of_either_sign(target):
    x = data((4, 8), kind="specials")
    x[0, :4] = np.nan, -np.nan, np.inf, -np.inf

    def body(x):
        return [(x > floor).select(x, floor) for floor in (-np.inf, -1.0, 0.0)]

    assert not np.isnan(check_body(target, body, x, audit=False)(x)).any()


@pytest.mark.parametrize(("target", "count"), [("wormhole", 11), ("blackhole", 16)])
def test_a_few_indices_gather_from_ragged_tiles(target, count):
    def body(x, places):
        return [x.gather(places), (x + 1.0).gather(places), x.max(14).gather(places)]

    check_body(target, body, data((33, 70)), indices(70, 33, count), audit=False)


@pytest.mark.parametrize(("target", "width"), [("wormhole", 24), ("blackhole", 120)])
def test_the_second_greatest_counts_equal_elements_one_by_one(target, width):
    def body(x):
        return [x.nth_greatest(2, segments) for segments in (None, 3, width // 2)]

    check_body(target, body, data((5, width), kind="ties"), audit=False)


def test_a_long_sum_in_one_lane_keeps_its_precision():
    x = np.full((32, 6000), 0.1, np.float32).astype(data(1, "bf16").dtype)
    x[1, 40] = np.inf

    def body(x):
        terms = x.to(f32) * 1.001
        return [terms.sum(), terms.cumsum().slice(5999)]

    kernel = check_body("blackhole", body, x, grid=(1, 1), audit=False)
    exact = float(np.float32(x[0, 0]) * np.float32(1.001)) * 6000
    for sums in kernel(x):
        assert sums[0] == pytest.approx(exact, rel=5e-7)
        assert sums[1] == np.inf


def test_a_map_with_more_operands_than_dst_has_tiles_is_cut():
    arrays = [whole(2, 40, seed=seed) for seed in range(9)]
    kernel = check_body("wormhole", lambda *x: [reduce(lambda a, b: a * 2.0 - b, x)], *arrays)
    assert len(launches(kernel)) > 1


def test_rows_that_l1_cannot_hold_are_read_again():
    x = np.zeros((32, 16_000), np.float32)
    text = text_of(lambda x: [(x - x.max()).exp().sum()], x, part=Part("blackhole", (1, 1)))
    assert api.compile(text).ir.count("noc_async_read_page") == 2


def gather_in_a_loop(count):
    def body(x, start):
        return x.builder.repeat(count, lambda at: [x.gather(at)], at=start)

    return body, indices(1100, 2, 1100), indices(1100, 2)


def test_a_loop_around_a_launch_is_unrolled():
    assert len(launches(check_body("blackhole", *gather_in_a_loop(3)))) == 3
    with pytest.raises(api.SortirError, match=r"rows\.repeat is too long to unroll"):
        check_body("blackhole", *gather_in_a_loop(5000))


def test_work_before_a_selection_reaches_the_work_after_it():
    def body(x):
        total = x.sum()
        values, places = (x - total).ranked(k=3, stable=True)
        return [values * total, (x * total).gather(places), total]

    check_body("wormhole", body, whole(40, 20))


def test_a_wide_row_is_shared_among_cores():
    kernel = api.compile(program("sample", (2, 100_000), "bf16", temperature=0.7), "wormhole")
    (cores,) = launches(kernel)
    assert cores > 32


@pytest.mark.parametrize(
    ("target", "rows", "width", "fold", "radices"),
    [
        ("wormhole", 33, 2500, 1, (3,)),
        ("blackhole", 7, 1701, 4, ()),
        ("blackhole", 32, 1000, 1, ()),
        ("wormhole", 8, 20, 1, ()),
        ("a5", 8, 99, 1, ()),
    ],
)
def test_a_search_finds_the_block_and_then_the_column(
    target, rows, width, fold, radices, monkeypatch
):
    """Most blocks are empty. Some marks lie before the first weight, and some past the last."""
    monkeypatch.setattr(
        Geometry, "variants", lambda shape, *_: [replace(shape, fold=fold, radices=radices)]
    )
    x = whole(rows, width, low=1) * (whole(rows, width, low=0, high=width // 8, seed=1) == 0)
    x[0], x[1], x[2, -1] = 0, 1, 5
    marks = (np.floor(x.sum(1) * np.linspace(1.1, -0.1, rows)) + 0.5).astype(np.float32)

    def body(x, marks):
        return [abs(x).search(marks, 2.0**-40), x.sum(10 if width == 1000 else None)]

    found, _ = check_body(target, body, x, marks)(x, marks)
    is_reached = (x > 0) & (x.cumsum(1) - x <= marks[:, None])
    assert (found == np.where(is_reached, np.arange(width), 0).max(1)).all()


@pytest.mark.parametrize("factor", [1.0, 1 / 0.7, 3e-9])
def test_an_exponential_that_is_capped_at_1(factor):
    x = (-np.geomspace(1e-4, 100, 1024).reshape(32, 32) / factor).astype(np.float32)
    x[0, :4] = 0, 5, np.inf, -np.inf

    def body(x):
        with x.builder.assuming_nnan():
            return [(x * factor).minimum(0.0).exp(nnan=True)]

    (odds,) = check_body("wormhole", body, x, audit=False)(x)
    assert odds[0, :4].tolist() == [1, 1, 1, 0]

"""Values that are known only at run time: what they save, and what bad ones do."""

import numpy as np
import pytest
from rows_programs import text_of

from sortir import api
from sortir.dialects.parts import Part
from sortir.interp.memory import DTYPES
from support import check_text, data, program

NAN, INF = np.nan, np.inf
LEAST, MOST = -(2**31), 2**31 - 1


def i32(values):
    return np.array(values, np.int32)


def with_lengths(shape, dtype, k, settings, cores):
    x, n = f"tensor<{shape[0]}x{shape[1]}x{dtype}>", f"tensor<{shape[0]}xi32>"
    results = f"tensor<{shape[0]}x{k}x{dtype}>, tensor<{shape[0]}x{k}xi32>"
    return f"""module attributes {{sortir.cores = {cores}}} {{
      func.func @main(%x: {x}, %n: {n}) -> ({results}) {{
        %v, %i = sort.topk %x, lengths = %n {{k = {k}, {settings}}} : {x}, {n} -> {results}
        func.return %v, %i : {results}
      }}
    }}"""


@pytest.mark.parametrize(
    ("target", "plan", "share"),
    [
        ("a2a3", 'strategy = "merge", chunk = 3072, segments = 1, batch = 1', 0.5),
        ("a5", 'strategy = "merge", chunk = 4096, segments = 3, batch = 1', 0.75),
    ],
)
def test_work_past_a_length_is_skipped(target, plan, share):
    text = with_lengths((4, 12000), "bf16", 9, f"stable = true, plan = {{{plan}}}", 2)
    keys = data((4, 12000), "bf16", "masked")
    kernel = check_text(text, target, keys, i32([LEAST, 4097, 5, MOST]))
    short, whole = (kernel.cost(inputs=[keys, i32([n] * 4)]).cycles for n in (900, 12000))
    assert short < share * whole
    assert whole == pytest.approx(kernel.cost().cycles, rel=0.01)


@pytest.mark.parametrize(
    ("target", "dtype", "largest", "k", "plan"),
    [
        ("a2a3", "f32", False, 9, '"prune", chunk = 768, segments = 1, group = 4, batch = 4'),
        ("a5", "bf16", True, 9, '"prune", chunk = 256, segments = 2, group = 4'),
        ("a2a3", "f16", False, 200, '"multiway", chunk = 256, ways = 3, stride = 32, slice = 128'),
        ("a5", "bf16", True, 40, '"groups", groups = 128, strip = 128, chunk = 128, segments = 1'),
        ("a2a3", "bf16", True, 200, '"network", block = 192'),
    ],
)
def test_what_lies_past_a_length_loses_even_to_the_worst_key(target, dtype, largest, k, plan):
    x, lengths = data((5, 600), dtype, "masked"), i32([LEAST, k - 1, 257, 599, MOST])
    x = x if largest else np.where(np.isinf(x), NAN, x).astype(x.dtype)
    for row, length in zip(x, lengths, strict=True):
        row[max(length, 0) :] = NAN if largest else -INF
    settings = f"largest = {str(largest).lower()}, plan = {{strategy = {plan}}}"
    kernel = check_text(with_lengths(x.shape, dtype, k, settings, 2), target, x, lengths)
    assert ("%lengths" in kernel.ir) == ("network" not in plan)


@pytest.mark.parametrize(("width", "is_masked"), [(40, True), (130, False)])
def test_lengths_reach_a_selection_within_tiles(width, is_masked):
    def body(x, n):
        values, places = (x * 2.0).ranked(k=5, lengths=n.ssa)
        return [values + 1.0, places]

    x, lengths = data((7, width)), i32([0, 3, 5, 17, width - 1, width, width + 1])
    kernel = check_text(text_of(body, x, lengths, part=Part("a2a3", cores=2)), "a2a3", x, lengths)
    assert kernel.ir.count("host.alloc") == 2
    assert ("This row ends within the tile" in kernel.ir) != is_masked


def test_a_horizon_may_come_with_lengths():
    x, lengths = data((2, 300)), i32([3, 200])
    text = text_of(lambda x, n: x.ranked(k=5, lengths=n.ssa, horizon=n.ssa), x, lengths)
    check_text(text, "a5", x, lengths, audit=False)


def test_full_rows_cost_little_more_with_lengths_than_without():
    plan = 'plan = {strategy = "prune", chunk = 16384, segments = 1, group = 16}'
    text = with_lengths((4, 65536), "bf16", 64, plan, 4)
    plain = text.replace(", lengths = %n", "").replace(", tensor<4xi32> ->", " ->")
    full, without = (api.compile(each, "a5").cost().cycles for each in (text, plain))
    assert without < full < 1.05 * without


@pytest.mark.parametrize(("target", "has_k"), [("a2a3", True), ("a5", False)])
def test_bad_settings_still_give_a_token_of_the_row(target, has_k):
    x = data((6, 90), "bf16")
    x[4, 7], x[5] = NAN, -INF
    bad = np.array([NAN, -1, INF, 1e-45, 2, -INF], np.float32)
    settings = {"k": i32([-5, 0, MOST, LEAST, 3, 8])} if has_k else {}
    for name, shift in ("p", 0), ("temperature", 1), ("min_p", 2), ("draws", 3):
        settings[name] = np.roll(bad, shift)
    tokens = api.sample(x, target=target, **settings)
    assert ((tokens >= 0) & (tokens < 90)).all()


def test_an_expert_id_out_of_range_comes_last_and_is_not_counted():
    order, inverse, counts = api.dispatch(i32([2, LEAST, 0, 3, 2, MOST, -1]), 3, target="a2a3")
    assert order.tolist() == [2, 0, 4, 1, 3, 5, 6]
    assert inverse.tolist() == np.argsort(order).tolist()
    assert counts.tolist() == [1, 0, 2]


def test_a_mask_of_nan_does_not_crowd_its_row():
    text = with_lengths((2, 600), "f32", 9, 'largest = false, plan = {strategy = "isa_topk"}', 2)
    inputs = [data((2, 600)), i32([5, 300])]
    kernel = check_text(text, "a2a3", *inputs, audit=False)
    assert kernel.cost(inputs=inputs).cycles <= 1.01 * kernel.cost().cycles


@pytest.mark.parametrize(("target", "width", "cores"), [("a2a3", 4353, 4), ("a5", 16640, 14)])
def test_a_draw_by_blocks_finds_the_tokens_at_their_edges(target, width, cores):
    edges = [0, 255, 256, 4095, width - 1]
    x = np.full((7, width), -INF, np.float32)
    x[:5, edges] = 0
    x[5, 300:700], x[5, 700] = -30, 0  # The least draw passes over tokens that are too unlikely.
    draws = np.array([0.1, 0.3, 0.5, 0.7, 1, 0, 0.5], np.float32)
    text = program("sample", x.shape, temperature=0.7)
    kernel = api.compile(text, target, cores=cores)
    assert "masses" in kernel.ir
    assert kernel(x, draws)[0].tolist() == [*edges, 700, 0]
    assert list(kernel.audit()) == []  # It follows the load of any block, not of a typical one.


@pytest.mark.parametrize(("target", "dtype"), [("a2a3", "bf16"), ("a5", "f32")])
def test_ties_enter_a_nucleus_by_blocks_in_index_order(target, dtype):
    tied = [7, 255, 256, 3000, 4100, 4101, 4102, 4199]
    x = np.full((5, 4200), -INF, np.float32)
    x[:4, tied] = np.array([[-3.5], [0], [INF], [1.25]])
    x[3, 4150] = 2.25  # It weighs as much as 2.7 of the others, so that only four of them enter.
    draws = np.array([0.99, 0.5, 0.7, 0.55, 0.5], np.float32)
    kernel = api.compile(program("sample", x.shape, dtype, p=0.6), target, cores=2)
    assert kernel(x.astype(DTYPES[dtype]), draws)[0].tolist() == [4100, 256, 3000, 3000, 0]


def test_a_temperature_alone_costs_at_most_twice_a_top_50_sample():
    alone, top = (
        api.compile(program("sample", (12, 128256), "bf16", temperature=0.7, **k), "a5").cost()
        for k in ({}, {"k": 50})
    )
    assert alone.cycles <= 2 * top.cycles

"""The cost model against the vendor's timings, and the planner against the cost model."""

from functools import partial

import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.api.kernel import compile_module
from sortir.api.programs import single_op
from sortir.lowering.trainium.pipeline import TRAINIUM
from support import choice_for, program


def cost(shape, dtype="bf16", strategy="auto", plan=None, target="trn3", **flags):
    return api.compile(program("topk", shape, dtype, plan, **flags), target, strategy).cost()


def two_stages(rows, chunks, first_sorted):
    """The kernel that chunked_topk.py timed: gpsimd_topk on one core, and again on its results."""
    stages = [((rows * chunks, 201088 // chunks), first_sorted), ((rows, chunks * 256), True)]
    return sum(
        cost(shape, "bf16", "gpsimd_topk", {"cores": 1}, k=256, nnan=True, sorted=x).microseconds
        for shape, x in stages
    )


@pytest.mark.parametrize(
    ("rows", "chunks", "first_sorted", "measured"),
    [(1, 8, True, 97.32), (1, 8, False, 76.33), (8, 4, True, 176.53), (8, 4, False, 151.88)],
)
def test_published_timings(rows, chunks, first_sorted, measured):
    assert two_stages(rows, chunks, first_sorted) == pytest.approx(measured, rel=0.32)


@pytest.mark.parametrize(
    ("shape", "dtype", "flags"),
    [
        ((1, 50257), "bf16", {"k": 50, "nnan": True}),
        ((32, 8400), "bf16", {"k": 300, "nnan": True}),
        ((2048, 256), "bf16", {"k": 8, "nnan": True}),
        ((8, 30000), "f32", {"k": 50}),
        ((4, 2000), "bf16", {"k": 2000, "stable": True}),
    ],
)
def test_estimates_are_close_and_plans_beat_the_vendor(shape, dtype, flags):
    module = read_module(program("topk", shape, dtype, **flags), "")
    ours = cost(shape, dtype, **flags).cycles
    assert choice_for(TRAINIUM, module, "trn3").plan.cycles == pytest.approx(ours, rel=0.2)
    assert ours < cost(shape, dtype, "vendor", **flags).cycles


@pytest.mark.parametrize(
    ("shape", "dtype", "flags"),
    [((1024, 762), "f32", {"k": 2, "nnan": True}), ((512, 512), "bf16", {"k": 10, "stable": True})],
)
def test_many_tiles_of_short_instructions_are_not_taken_to_overlap_fully(shape, dtype, flags):
    ours, vendor = (cost(shape, dtype, each, target="trn2", **flags) for each in ("auto", "vendor"))
    assert ours.cycles <= vendor.cycles


@pytest.mark.parametrize("edge", [1024, 16384, 65536])
def test_no_cliffs(edge):
    cycles = [cost((4, edge + more), k=32, nnan=True).cycles for more in (-17, -1, 0, 1)]
    assert all(cycles[n] <= 1.12 * min(cycles[n:]) for n in range(len(cycles)))


def test_many_ragged_rows_share_the_dma_of_their_odd_elements():
    ragged, whole = (cost((512, width), k=496, nnan=True).cycles for width in (511, 512))
    assert ragged <= 1.1 * whole


@pytest.mark.parametrize(
    ("dtype", "flags"), [("bf16", {"nnan": True}), ("bf16", {}), ("f32", {"strategy": "bitonic"})]
)
def test_unsorted_saves_work(dtype, flags):
    either = [cost((9, 1000), dtype, k=256, sorted=x, **flags).cycles for x in (False, True)]
    assert either[0] < either[1]


def test_nnan_drops_the_guards():
    texts = [program("topk", (16, 9000), "bf16", k=256, nnan=x) for x in (True, False)]
    assert [api.compile(text, "trn2").ir.count("nisa.topk %") for text in texts] == [1, 1 + 2]


def test_the_documented_coefficient_is_an_option():
    kernel = api.compile(program("topk", (8, 9000), "bf16", k=64, nnan=True), "trn2", "gpsimd_topk")
    extra = kernel.cost(options=["documented-topk"]).cycles - kernel.cost().cycles
    assert extra == pytest.approx((4 - 0.5) * 9000)


def test_the_ir_stays_short():
    assert api.compile(program("sort", (15, (1 << 24) - 1)), "trn2").ir.count("\n") < 3000


@pytest.mark.parametrize(
    ("shape", "dtype", "flags", "most"),
    [
        ((8, 32768), "f32", {"k": 2048, "sorted": False}, 250),
        ((1, 16384), "f32", {"k": 256, "nnan": True}, 70),
        ((32, 32768), "bf16", {"k": 2048, "stable": True}, 600),
    ],
)
def test_f32_and_stable_order_fall_off_no_cliff(shape, dtype, flags, most):
    assert cost(shape, dtype, target="trn2", **flags).microseconds <= most


def request(op, shape, *operands, target="trn2", dtype="bf16", **flags):
    """The microseconds of a default plan, which must be one launch and clear of hazards."""
    kernel = compile_module(single_op(op, shape, dtype, None, operands, **flags), target)
    assert kernel.ir.count("nisa.launch") == 1 and not kernel.audit()
    return kernel.cost().microseconds


def test_requests_cost_little_more_than_constant_settings():
    sample = partial(request, "sample", (8, 32000))
    top_50 = sample(k=50)
    assert sample("row_k", "row_p", "row_temperature", "row_min_p", k=50) <= 1.25 * top_50
    assert sample(temperature=0.8) <= 2 * top_50
    assert sample(p=0.9) <= 270


def test_the_rounds_of_overlapping_tiles_are_not_overestimated():
    assert request("sample", (256, 152000), target="trn3", p=0.9) <= 12_000


def test_temperature_alone_stays_cheap_on_a_full_chip():
    sample = partial(request, "sample", (256, 151936))
    assert sample(temperature=0.8) <= 2 * sample(k=50)


@pytest.mark.parametrize(("target", "dtype"), [("trn2", "bf16"), ("trn3", "f32")])
def test_grouped_routing_costs_at_most_twice_plain_routing(target, dtype):
    route = partial(request, "route", (2048, 256), target=target, dtype=dtype, k=8)
    assert route("bias", scoring="sigmoid", groups=8, kept_groups=4, scale=2.5) <= 2 * route()

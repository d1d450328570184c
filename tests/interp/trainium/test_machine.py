"""The machine model on hand-written kernels: what it computes, scrambles and refuses."""

import numpy as np
import pytest

from sortir import api
from sortir.dialects.nisa.tensors import Alu
from sortir.interp.memory import BFLOAT16
from sortir.interp.trainium import engines
from support import data, program

TYPES = """
!x = memref<16x8xbf16>
!y = memref<16x8xf32>
!tile = memref<16x8xbf16, #nisa.sbuf>
!where = memref<16x8xui32, #nisa.sbuf>
!wide = memref<16x20xbf16, #nisa.sbuf>
!far = memref<16x20xui32, #nisa.sbuf>
"""
X = np.arange(128, dtype=np.float32).reshape(16, 8).astype(BFLOAT16)


def kernel(body, cores=1):
    """The body finds the input in %t, and has %u and %w to write to."""
    return api.compile(
        f"""{TYPES}
        func.func @main(%x: !x) -> !y {{
          %y = host.alloc : !y
          nisa.launch @kernel[{cores}] ins(%x : !x) outs(%y : !y)
          func.return %y : !y
        }}
        func.func private @kernel(%x: !x, %y: !y) {{
          %zero = arith.constant 0 : index
          %low = arith.constant -1.0 : f32
          %core = nisa.program_id
          %first = arith.cmpi eq, %core, %zero : index
          %t = nisa.ndarray : !tile
          %u = nisa.ndarray : !tile
          %w = nisa.ndarray : !where
          nisa.dma_copy %t, %x : !tile, !x
          {body}
          func.return
        }}""",
        "trn2",
    )


def topk(columns, settings="n = 128"):
    """Stores the first columns of the top 20's positions, again and again."""
    view = "memref<16x8xui32, #nisa.sbuf>"
    return f"""%v = nisa.ndarray : !wide
        %p = nisa.ndarray : !far
        nisa.topk %v, %p, %t {{{settings}}} : !wide, !far, !tile
        %some = nisa.ap %p[0] [[20, 16], [0, {8 // columns}], [1, {columns}]] : !far -> {view}
        nisa.dma_copy %y, %some : !y, {view}"""


def ranked(result):
    return result[:, :2].T.reshape(-1)


def test_topk_reads_and_writes_the_snake():
    (result,) = kernel(topk(2, "n = 100, sorted = true"))(X)
    snake = X.astype(np.float32).T.reshape(-1)[:100]
    assert (ranked(result)[:20] == np.argsort(-snake)[:20]).all()
    assert ranked(result)[20:].max() > 65535, "spare slots hold junk"


def test_topk_scrambles_order_and_ties():
    unsorted = kernel(topk(2))
    one, other = (ranked(unsorted(X, seed=seed)[0])[:20] for seed in (0, 1))
    assert set(one) == set(other) and (one != other).any()
    one, other = (ranked(unsorted(np.zeros_like(X), seed=seed)[0])[:20] for seed in (0, 1))
    assert set(one) != set(other)


def test_tied_positions_ascend_in_find_index8_and_descend_in_match_replace8():
    x = np.tile(np.array([5, 7, 5, 7, 1, 1, 0, 9], BFLOAT16), (16, 1))
    for find, wanted in [
        ("nisa.nc_find_index8 %w, %t, %u : !where, !tile, !tile", [7, 1, 3, 0, 2, 4, 5, 6]),
        (
            "nisa.nc_match_replace8 %t, %t, %u, %low, %w : !tile, !tile, !tile, f32, !where",
            [7, 3, 1, 2, 0, 5, 4, 6],
        ),
    ]:
        body = f"nisa.max8 %u, %t : !tile, !tile\n{find}\nnisa.dma_copy %y, %w : !y, !where"
        assert (kernel(body)(x)[0] == wanted).all()


def test_arithmetic_is_f32_and_casts_round_to_even_and_saturate():
    big = np.array([2**24 + 1], np.uint32)
    assert engines.apply(Alu.ADD, big, np.float32(0)) == 2**24
    assert engines.apply_exactly(Alu.ADD, big, big) == 2**25 + 2
    assert engines.apply(Alu.MAXIMUM, np.float32([np.nan]), np.float32([3])) == 3
    found = engines.cast(np.float32([0.5, 1.5, -4, 1e9]), np.dtype(np.uint16))
    assert found.tolist() == [0, 2, 0, 65535]


HALF = "memref<8x8xbf16, #nisa.sbuf>"
HUGE = "memref<1x30000xf32, #nisa.sbuf>"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("nisa.dma_copy %y, %u : !y, !tile", "of %u, which was never written"),
        (topk(4), "of %p, which was never written"),
        (topk(2).replace("%p, %t", "%p, %u"), "an element of %u that was never written"),
        ("nisa.dma_copy %x, %t : !x, !tile", "read-only"),
        (
            "nisa.iota %w, [1, 8], %zero {channel_multiplier = 1} : !where\n"
            "nisa.nc_n_gather %u, %t, %w : !tile, !tile, !where",
            "gathers element 22 of 8",
        ),
        (
            f"%h = nisa.ap %t[64] [[8, 8], [1, 8]] : !tile -> {HALF}\n"
            f"nisa.memset %h, %low : {HALF}, f32",
            "starts at partition 8, not at a multiple of 32",
        ),
        (
            "%at = arith.constant 72 : index\n"
            f"%h = nisa.ap %t[%at] [[8, 8], [1, 8]] : !tile -> {HALF}",
            "out of bounds: the pattern reaches element 135 of 128",
        ),
        (
            f"%a = nisa.ndarray : {HUGE}\n%b = nisa.ndarray : {HUGE}\n"
            f"nisa.tensor_copy %a, %b : {HUGE}, {HUGE}",
            "overflows SBUF: 240000 bytes",
        ),
        ("nisa.core_barrier %y : !y", "the launch has one"),
        ("nisa.launch @kernel[1] ins(%x : !x) outs(%y : !y)", "not in a kernel"),
    ],
)
def test_faults(body, cause):
    with pytest.raises(api.DeviceFault, match=rf"<input>:\d+:\d+: error: .*{cause}"):
        kernel(body)(X)


@pytest.mark.parametrize("body", [topk(2), "nisa.max8 %u, %t : !tile, !tile"])
def test_nan_is_undefined(body):
    with pytest.raises(api.DeviceFault, match="reads NaN"):
        kernel(body)(np.where(X == 77, np.nan, X).astype(BFLOAT16))


ROW = "memref<16x8xbf16, #nisa.private_hbm>"
RAMP = "nisa.iota %w, [1, 8], %zero : !where\n"
FIRST = "memref<16x1xui32, #nisa.sbuf>"
BEST = (
    "%v = nisa.ndarray : !wide\n%p = nisa.ndarray : !far\n"
    "nisa.topk %v, %p, %t {n = 128} : !wide, !far, !tile\n"
    f"%one = nisa.ap %p[0] [[20, 16], [1, 1]] : !far -> {FIRST}\n%to = nisa.ndarray : {FIRST}\n"
)


@pytest.mark.parametrize(
    ("rule", "hazard", "repair"),
    [
        (
            "early-gather",
            RAMP + "nisa.nc_n_gather %u, %t, %w : !tile, !tile, !where",
            RAMP + f"%at = nisa.ap %w[0] [[8, 16], [1, 1]] : !where -> {FIRST}\n"
            f"nisa.dma_copy %u, %x, %at : !tile, !x, {FIRST}",
        ),
        (
            "unstaged-topk",
            BEST + f"nisa.tensor_copy %to, %one : {FIRST}, {FIRST}",
            BEST + f"nisa.dma_copy %to, %one : {FIRST}, {FIRST}",
        ),
        (
            "integer-arithmetic",
            RAMP + "nisa.tensor_tensor %w, %w, %w, maximum : !where, !where, !where",
            RAMP + "nisa.tensor_tensor %w, %w, %w, bitwise_or : !where, !where, !where",
        ),
        (
            "narrow-store",
            f"%s = nisa.ndarray : {ROW}\nnisa.dma_copy %s, %t : {ROW}, !tile",
            f"%s = nisa.ndarray : {ROW}\nnisa.dma_copy %s, %t : {ROW}, !tile".replace(
                "bf16", "f32"
            ),
        ),
        (
            "wide-immediate",
            "%c = arith.constant 2147483648 : index\nnisa.memset %w, %c : !where, index",
            "%c = arith.constant -2147483648 : index\nnisa.memset %w, %c : !where, index",
        ),
    ],
)
def test_each_device_hazard_is_noted_and_its_repair_is_not(rule, hazard, repair):
    store = "\nscf.if %first { nisa.dma_copy %y, %t : !y, !tile }"
    (found,) = kernel(hazard + store, cores=2).audit()
    assert (found.rule, found.verdict, found.is_error) == (rule, "HAZARD", False)
    assert not kernel(repair + store, cores=2).audit()


def test_a_launch_below_the_lnc_degree_is_noted():
    assert [x.rule for x in kernel("nisa.dma_copy %y, %t : !y, !tile").audit()] == ["lnc-degree"]


def handover(between):
    return f"""%s = nisa.ndarray : !x
        scf.if %first {{ nisa.dma_copy %s, %t : !x, !tile }}
        {between}
        scf.if %first {{ }} else {{ nisa.dma_copy %y, %s : !y, !x }}"""


def test_a_barrier_hands_a_tensor_over():
    safe = kernel(handover("nisa.core_barrier %s : !x"), cores=2)
    assert all((safe(X, seed=seed)[0] == X).all() for seed in range(4))
    assert not (audit := safe.audit()) and {name for name, _ in audit.safe} == {"%s", "%y"}


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        (handover(""), "cross-core"),
        (handover("nisa.core_barrier %y : !y"), "cross-core"),
        ("nisa.dma_copy %y, %t : !y, !tile", "cross-core"),
        (handover("scf.if %first { nisa.core_barrier %s : !x }"), "deadlock"),
        (
            handover(
                "scf.if %first { nisa.core_barrier %s : !x } else { nisa.core_barrier %y : !y }"
            ),
            "core-barrier",
        ),
    ],
)
def test_cores_that_meet_wrongly(body, rule):
    wrong = kernel(body, cores=2)
    (found,) = [finding for finding in wrong.audit() if finding.rule == rule][:1]
    assert found.is_error and (found.other_location or rule == "deadlock")
    with pytest.raises(api.DeviceFault):
        wrong(X)


@pytest.mark.parametrize(
    ("op", "shape", "plan"),
    [("argmax", (1, 999), {"chunks": 16}), ("sort", (1, 8), {"strategy": "bitonic", "block": 2})],
)
def test_the_audit_objects_to_every_mutant_that_a_schedule_shows_wrong(op, shape, plan):
    """Each barrier is deleted, put on the input, or moved above the statement before it."""
    x = data(shape)
    whole = api.compile(program(op, shape, plan={"team": 2, **plan}, nnan=True), "trn2")
    assert not whole.audit()
    lines, caught = whole.ir.splitlines(), []
    sites = [n for n, line in enumerate(lines) if "nisa.core_barrier" in line]
    for n in sites[:: 1 + len(sites) // 2]:
        depth = len(lines[n]) - len(lines[n].lstrip())
        above = max(m for m in range(n) if lines[m][depth:].startswith(("scf.", "nisa.dma_copy")))
        other = f"nisa.core_barrier %x : memref<1x{shape[1]}xf32>"
        for mutant in (
            lines[:n] + lines[n + 1 :],
            [*lines[:n], other, *lines[n + 1 :]],
            [*lines[:above], lines[n], *lines[above:n], *lines[n + 1 :]],
        ):
            changed = api.compile("\n".join(mutant))
            caught.append(changed.audit().errors > 0)
            for seed in () if caught[-1] else (0, 1):
                assert all(map(np.array_equal, changed(x, seed=seed), whole(x)))
    assert sum(caught) >= len(caught) / 2

"""Skipping like cores and steady loops gives what the full walk gives."""

import re

import pytest
from double_text import by_length, double
from tensix_text import loads, program, stores

from sortir import api
from sortir.analysis import folding, timing
from sortir.interp.scheduler import Scheduler
from support import program as one_op

ROW = "%row = arith.addi %first, %n : index"
TO = "%to = pto.partition_view %ys, offsets = [%row"
STORE = "pto.tstore ins(%out : !tile) outs(%to : !part)"
BARRIER = "pto.barrier #pto.pipe<PIPE_V>"
HALVE = "pto.tmuls ins(%out, %half : !tile, f32) outs(%out : !tile)"
FILL = "pto.texpands ins(%half : f32) outs(%out : !tile)"
MEET = "pto.syncall %met : !pto.ptr<i32>"
COMPUTE = """
    compute_kernel_hw_startup(%in, %out); copy_init(%in)
    for %i in 6 { ; for %j in 20 {
      cb_wait_front(%in, 1); cb_reserve_back(%out, 1)
      tile_regs_acquire(); copy_tile(%in, 0, 0); tile_regs_commit()
      tile_regs_wait(); pack_tile(0, %out); tile_regs_release()
      cb_pop_front(%in, 1); cb_push_back(%out, 1)
    } ; }"""
WIDE = {"inputs": {"x": "32x3840xbf16"}, "outputs": {"y": "32x3840xbf16"}}
COPY = program(
    {"in": 2, "out": 2},
    reader=loads("x", "in", 120),
    compute=COMPUTE,
    writer=stores("y", "out", 120),
    **WIDE,
)


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """Small kernels take every short cut that large ones do."""
    monkeypatch.setattr(folding.log, "LEAST_SAVING", 0)
    monkeypatch.setattr(timing, "STEP_BUDGET", 0)


@pytest.fixture
def walked(monkeypatch):
    """Gives how many signals an action walks."""
    signals, signal = [], Scheduler._signal
    monkeypatch.setattr(Scheduler, "_signal", lambda *given: signals.append(signal(*given)))

    def count(action):
        signals.clear()
        action()
        return len(signals)

    return count


def only_if(value, number, op):
    """`op`, but only where `value` equals `number`."""
    return f"""%odd = arith.constant {number} : index
      %there = arith.cmpi eq, {value}, %odd : index
      {op}"""


def both_audits(text):
    kernel = api.compile(text)
    short, full = kernel.audit(), kernel.audit(full_walk=True)
    assert {(x.rule, x.location) for x in short} == {(x.rule, x.location) for x in full}
    assert short.safe == full.safe
    return {finding.rule for finding in short if finding.is_error}


def both_costs(kernel):
    short, full = kernel.cost(), kernel.cost(full_walk=True)
    assert short.cycles == pytest.approx(full.cycles, rel=0.02)
    assert sum(short.phases.values()) == pytest.approx(short.cycles)
    for name in ("instructions", "cores", "on_chip_bytes", "device_ops"):
        assert getattr(short, name) == getattr(full, name)


def test_the_work_does_not_grow_with_the_rows_or_the_cores(walked):
    small, large = (api.compile(double(*size)) for size in ((5, 20), (40, 2000)))
    assert walked(small.audit) == walked(large.audit) < walked(lambda: small.audit(full_walk=True))
    assert walked(small.cost) == walked(large.cost)


@pytest.mark.parametrize("text", [double(8, 40), COPY], ids=["ascend", "tensix"])
def test_hand_written_kernels_fold_and_agree(text, walked):
    kernel = api.compile(text)
    assert walked(kernel.audit) < 0.6 * walked(lambda: kernel.audit(full_walk=True))
    assert not both_audits(text)
    both_costs(kernel)


@pytest.mark.parametrize("target", ["wormhole", "trn2", "a2a3"])
def test_compiled_kernels_agree(target):
    part = {"wormhole": {"grid": "5x1"}, "a2a3": {"cores": 5}}.get(target, {})
    rows = {"wormhole": 5 * 32 * 14, "trn2": 6000, "a2a3": 9000}[target]
    kernel = api.compile(one_op("topk", (rows, 32), "bf16", k=2, nnan=True), target, **part)
    assert not both_audits(kernel.ir)
    both_costs(kernel)


@pytest.mark.parametrize(("rows", "width"), [(800, 1200), (600, 4200)])
def test_loops_that_overlap_on_trainium_keep_their_dependences_across_skips(
    monkeypatch, rows, width
):
    monkeypatch.setattr(timing, "STEP_BUDGET", 10**6)
    kernel = api.compile(one_op("topk", (rows, width), "f32", k=64, nnan=True), "trn2", "threshold")
    assert kernel.cost().cycles == pytest.approx(kernel.cost(full_walk=True).cycles, rel=1e-9)


def test_a_loop_that_strides_through_a_kernels_own_scratch_folds(monkeypatch):
    text = """func.func @main(%x: memref<7680x8xf32>) -> memref<7680x8xf32> {
      %y = host.alloc : memref<7680x8xf32>
      nisa.launch @copy[1] ins(%x : memref<7680x8xf32>) outs(%y : memref<7680x8xf32>)
      func.return %y : memref<7680x8xf32>
    }
    func.func private @copy(%x: memref<7680x8xf32>, %y: memref<7680x8xf32>) {
      %c0 = arith.constant 0 : index
      %step = arith.constant 1024 : index
      %end = arith.constant 61440 : index
      %scratch = nisa.ndarray : !scratch
      scf.for %at = %c0 to %end step %step {
        %from = nisa.ap %x[%at] [[8, 128], [1, 8]] : memref<7680x8xf32> -> memref<128x8xf32>
        %to = nisa.ap %scratch[%at] [[8, 128], [1, 8]] : !scratch -> !part
        nisa.dma_copy %to, %from : !part, memref<128x8xf32>
      }
      nisa.dma_copy %y, %scratch : memref<7680x8xf32>, !scratch
      func.return
    }""".replace("!scratch", "memref<7680x8xf32, #nisa.private_hbm>")
    text = text.replace("!part", "memref<128x8xf32, #nisa.private_hbm>")
    text = f'builtin.module attributes {{sortir.target = "trn2"}} {{ {text} }}'
    assert not both_audits(text)
    assert both_audits(text.replace("61440", "60416")) == {"device-fault"}
    both_costs(kernel := api.compile(text))
    steps, log_step = [], folding.Folder.log_step
    monkeypatch.setattr(folding.Folder, "log_step", lambda *x: steps.append(1) or log_step(*x))
    assert kernel.cost().device_ops > 60 > 2 * len(steps)


@pytest.mark.parametrize(("value", "number"), [("%n", 11), ("%core", 3), ("%row", 3 * 20 + 11)])
@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        (BARRIER, f"scf.if %there {{\n}} else {{\n{BARRIER}\n}}", "pipe-barrier-missing"),
        (STORE, f"scf.if %there {{\n}} else {{\n{STORE}\n}}", "device-fault"),
        (TO, f"%at = arith.select %there, %c0, %row : index\n{TO[:-4]}%at", "cross-core-race"),
        (TO, f"%at = arith.select %there, %c8, %row : index\n{TO[:-4]}%at", "device-fault"),
    ],
    ids=["barrier", "hole", "overlap", "bounds"],
)
def test_a_fault_in_one_iteration_or_core_is_not_skipped(value, number, old, new, rule):
    assert rule in both_audits(double(6, 20, (old, only_if(value, number, new))))


def test_a_long_loop_is_judged_piece_by_piece(monkeypatch, walked):
    monkeypatch.setattr(folding.loops, "MOST_LANES", 40)
    both_costs(kernel := api.compile(double(1, 150)))
    assert walked(kernel.audit) < 0.5 * walked(lambda: kernel.audit(full_walk=True))
    hole = only_if("%n", 101, f"scf.if %there {{\n}} else {{\n{STORE}\n}}")
    assert "device-fault" in both_audits(double(1, 150, (STORE, hole)))


def every(period, value, op):
    """Runs `op` once more whenever `value` is a multiple of `period`."""
    return f"""%period = arith.constant {period} : index
      %phase = arith.remui {value}, %period : index
      %again = arith.cmpi eq, %phase, %c0 : index
      scf.if %again {{\n{op}\n{BARRIER}\n}}"""


def test_a_long_period_folds_around_the_short_ones_in_it(walked):
    def kernel(rows, *edits):
        return double(1, rows, (BARRIER, f"{BARRIER}\n{every(30, '%n', HALVE)}"), *edits)

    small, large = (api.compile(kernel(rows)) for rows in (150, 1500))
    assert walked(small.audit) == walked(large.audit)
    assert walked(small.cost) == walked(large.cost)
    assert not both_audits(kernel(150))
    both_costs(api.compile(kernel(600)))
    for row in (99, 120):
        hole = only_if("%n", row, f"scf.if %there {{\n}} else {{\n{STORE}\n}}")
        assert "device-fault" in both_audits(kernel(180, (STORE, hole)))


def meeting(cores, rows, meet=MEET, *edits):
    """The cores meet once they have doubled their rows."""
    return double(
        cores,
        rows,
        ("%y = host.alloc", "%met = host.alloc : memref<8xi32>\n%y = host.alloc"),
        ("(%x, %y) : ", "(%met, %x, %y) : memref<8xi32>, "),
        ("@double(%x", "@double(%met: !pto.ptr<i32>, %x"),
        ("func.return\n", f"{meet}\nfunc.return\n"),
        *edits,
    )


def test_like_cores_are_costed_once_although_they_meet(walked):
    few, many = (api.compile(meeting(cores, 20)) for cores in (2, 40))
    assert walked(few.cost) == walked(many.cost)
    both_costs(many)


def test_all_cores_wait_for_the_slowest_at_a_barrier():
    def slow(core):
        loop = f"scf.for %turn = %c0 to %c256 step %c1 {{\n{FILL}\n{BARRIER}\n}}"
        return f"""%is_slow{core} = arith.cmpi eq, %core, %c{core} : index
          scf.if %is_slow{core} {{\n%out = pto.alloc_tile addr = %c0 : !tile\n{loop}\n}}"""

    bodies = f"{slow(0)}\n{slow(2)}\n{MEET}", f"{slow(0)}\n{MEET}\n{slow(2)}"
    side_by_side, in_turn = (api.compile(meeting(30, 4, body)) for body in bodies)
    both_costs(in_turn)
    assert in_turn.cost().cycles > 1.3 * side_by_side.cost().cycles


def test_a_core_that_misses_the_barrier_has_no_cost():
    kernel = api.compile(
        meeting(12, 4, only_if("%core", 7, f"scf.if %there {{\n}} else {{\n{MEET}\n}}"))
    )
    with pytest.raises(api.SortirError, match="deadlock: 11 threads wait for ever"):
        kernel.cost()


def test_cores_that_take_like_iterations_in_another_order_are_costed_once(walked):
    edit = BARRIER, f"{BARRIER}\n%turn = arith.addi %n, %core : index\n{every(20, '%turn', HALVE)}"
    few, many = (api.compile(double(cores, 20, edit)) for cores in (2, 20))
    assert walked(few.cost) == walked(many.cost)
    both_costs(many)


def test_cores_with_a_trip_count_from_data_are_twins_only_if_no_count_tells_them_apart(walked):
    def only_at(row, op):
        return only_if("%row", row, f"scf.if %there {{\n}} else {{\n{op}\n}}")

    alike, unlike = (by_length((BARRIER, only_at(row, BARRIER))) for row in (60, 59))
    assert walked(api.compile(alike).cost) < 0.6 * walked(api.compile(unlike).cost)
    assert not both_audits(alike)
    assert both_audits(unlike) == {"pipe-barrier-missing"}


def test_cores_whose_rows_cross_in_skipped_iterations_race():
    backwards = """%quarter = arith.constant 10 : index
      %inner = arith.addi %n, %quarter : index
      %outer = arith.constant 59 : index
      %back = arith.subi %outer, %n : index
      %is_first = arith.cmpi eq, %core, %c0 : index
      %row = arith.select %is_first, %inner, %back : index"""
    assert "cross-core-race" in both_audits(double(2, 40, (ROW, backwards)))


def test_a_ring_that_wraps_badly_only_after_many_iterations_is_found():
    reader = "cb_reserve_back(%in, 1); cb_push_back(%in, 1); for %i in 60 {"
    reader += "; cb_reserve_back(%in, 2); cb_push_back(%in, 2); }"
    writer = reader.replace("reserve_back", "wait_front").replace("push_back", "pop_front")
    assert "cb-wrap" in both_audits(program({"in": 64}, outputs={}, reader=reader, writer=writer))


@pytest.mark.parametrize(
    "text",
    [
        double(5, 9),
        COPY.replace("120", "60").replace("constant 20 ", "constant 10 ").replace("3840", "1920"),
    ],
    ids=["ascend", "tensix"],
)
def test_every_deletion_of_a_synchronising_op_gets_the_same_findings(text):
    lines = text.splitlines()
    sites = [n for n, line in enumerate(lines) if re.search(r"_flag|barrier|\.cb_|tile_regs", line)]
    verdicts = [both_audits("\n".join(lines[:n] + lines[n + 1 :])) for n in sites]
    assert len(sites) >= 14 and sum(map(bool, verdicts)) >= len(sites) - 1

"""`pto.syncall` and `pto.tgetval`: what they order, and what the audit says without them."""

import re

import pytest

from sortir import api
from support import check, data

PLAN = {"strategy": "merge", "chunk": 256, "segments": 4, "batch": 1}
READ = """builtin.module attributes {sortir.target = "a5"} {
  func.func private @copy(%n: !pto.ptr<i32, gm>, %y: !pto.ptr<i32, gm>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %from = pto.make_tensor_view %n, shape = [%c1, %c8], strides = [%c8, %c1] : !gm -> !view
    %to = pto.make_tensor_view %y, shape = [%c8, %c8], strides = [%c8, %c1] : !gm -> !view
    %tile = pto.alloc_tile addr = %c0 : !tile
    %all = pto.partition_view %from, offsets = [%c0, %c0], sizes = [%c1, %c8] : !view -> !part
    pto.tload ins(%all : !part) outs(%tile : !tile)
    pto.set_flag["PIPE_MTE2", "PIPE_S", "EVENT_ID0"]
    pto.wait_flag["PIPE_MTE2", "PIPE_S", "EVENT_ID0"]
    %first = pto.tgetval %tile[%c1] {typical = 3 : i64} : !tile
    scf.for %turn = %c0 to %c8 step %c1 {
      %sum = arith.addi %first, %turn : index
      %row = arith.remui %sum, %c8 : index
      %one = pto.partition_view %to, offsets = [%row, %c0], sizes = [%c1, %c8] : !view -> !part
      pto.tstore ins(%tile : !tile) outs(%one : !part)
    }
    func.return
  }
  func.func @main(%n: memref<8xi32>) -> memref<8x8xi32> {
    %y = host.alloc : memref<8x8xi32>
    pto.launch @copy[1](%n, %y) : memref<8xi32>, memref<8x8xi32>
    func.return %y : memref<8x8xi32>
  }
}"""
ALIASES = """!gm = !pto.ptr<i32, gm>
!view = !pto.tensor_view<?x?xi32>
!part = !pto.partition_tensor_view<?x?xi32>
!tile = !pto.tile_buf<vec, 1x8xi32>
"""


@pytest.fixture(scope="module")
def kernel():
    return check("topk", "a2a3", data((1, 1024), "bf16"), k=8, nnan=True, plan=PLAN)


def rules(text):
    return {finding.rule for finding in api.compile(text).audit() if finding.is_error}


def test_the_cores_of_a_row_meet_within_one_launch(kernel):
    assert (kernel.ir.count("pto.launch"), kernel.ir.count("pto.syncall")) == (1, 1)


def test_a_barrier_of_one_core_does_not_order_the_others(kernel):
    alone = re.sub(r"pto\.syncall.*", "pto.barrier #pto.pipe<PIPE_ALL>", kernel.ir)
    assert "cross-core-race" in rules(alone)


def test_a_core_that_stays_away_hangs_the_rest(kernel):
    guard = r"%late = arith.cmpi sgt, %core, %c0 : index\nscf.if %late {\n\g<0>\n}"
    assert "deadlock" in rules(re.sub(r"pto\.syncall.*", guard, kernel.ir))


def test_a_scalar_read_follows_the_data_or_its_typical_value():
    kernel, numbers = api.compile(ALIASES + READ), data((8,), "f32").argsort().astype("i4")
    assert (kernel(numbers)[0] == numbers).all()
    assert [(x.rule, x.is_error) for x in kernel.audit()] == [("typical-data", False)]


def test_without_a_typical_value_the_audit_covers_every_place_of_a_view():
    anywhere = ALIASES + READ.replace(" {typical = 3 : i64}", "")
    assert rules(anywhere) == {"pipe-barrier-missing"}  # Two turns may store to the same row.
    ordered = re.sub(r"pto\.tstore.*", r"\g<0>\npto.barrier #pto.pipe<PIPE_MTE3>", anywhere)
    assert list(api.compile(ordered).audit()) == []
    (finding,) = api.compile(ordered.replace("remui %sum, %c8", "andi %sum, %c8")).audit()
    assert finding.is_error and "is out of bounds: 9x8 at" in finding.message


def test_a_pad_from_a_column_in_the_data_may_write_all_of_its_tile():
    pad = """%most = arith.minsi %first, %c8 : index
      %cols = arith.maxsi %most, %c1 : index
      %live = pto.alloc_tile addr = %c0 valid_col = %cols : !live
      %whole = pto.alloc_tile addr = %c0 : !whole
      pto.tfillpad_inplace ins(%live : !live) outs(%whole : !whole)
      pto.barrier #pto.pipe<PIPE_ALL>"""
    types = """!live = !pto.tile_buf<vec, 1x8xi32, valid=1x?>
      !whole = !pto.tile_buf<vec, 1x8xi32, pad=1>"""
    text = ALIASES + types + READ.replace(" {typical = 3 : i64}", "")
    text = re.sub(r"pto\.tstore.*", rf"\g<0>\n{pad}", text)
    assert rules(text) == {"pipe-hazard"}
    assert rules(text.replace("%most =", "pto.barrier #pto.pipe<PIPE_ALL>\n%most =")) == set()


def test_a_scalar_read_needs_a_flag_from_the_pipe_that_wrote():
    assert "pipe-hazard" in rules(ALIASES + re.sub(r"pto\.\w+_flag.*", "", READ))


def test_a_scalar_read_stays_within_its_tile():
    with pytest.raises(api.SortirError, match="offset 8 in a tile of 8"):
        api.compile(ALIASES + READ.replace("%tile[%c1]", "%tile[%c8]"))(
            data((8,), "f32").argsort().astype("i4")
        )

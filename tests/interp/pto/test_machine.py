"""The sorts on records, the faults of the machine, and the cost model's calibration."""

import json
from pathlib import Path

import numpy as np
import pytest

from sortir import api
from sortir.dialects.diagnostics import DeviceFault
from sortir.dialects.pto.pointers import Merge
from support import data, program

DOUBLE = (Path(__file__).parent / "inputs/double.mlir").read_text()
WORDS, OUTPUT = 1024, 8192
"""A test's input is that many words at address 0, and its output lies at that address."""


def on_ub(body, words, count, seed=0):
    """Load `words`, run `body` on the vector pipe, and give `count` words of its output."""
    text = f"""
!view = !pto.tensor_view<?x?xi32>
!part = !pto.partition_tensor_view<?x?xi32>
!in = !pto.tile_buf<vec, 1x{WORDS}xi32>
!out = !pto.tile_buf<vec, 1x{WORDS}xi32, valid=1x{count}>
builtin.module attributes {{sortir.target = "a5"}} {{
func.func @main(%x: memref<{WORDS}xi32>) -> memref<{count}xi32> {{
  %y = host.alloc : memref<{count}xi32>
  pto.launch @kernel[1](%x, %y) : memref<{WORDS}xi32>, memref<{count}xi32>
  func.return %y : memref<{count}xi32>
}}
func.func private @kernel(%x: !pto.ptr<i32>, %y: !pto.ptr<i32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant {WORDS} : index
  %m = arith.constant {count} : index
  %output = arith.constant {OUTPUT} : index
  %xs = pto.make_tensor_view %x, shape = [%c1, %n], strides = [%n, %c1] : !pto.ptr<i32> -> !view
  %ys = pto.make_tensor_view %y, shape = [%c1, %m], strides = [%m, %c1] : !pto.ptr<i32> -> !view
  %from = pto.partition_view %xs, offsets = [%c0, %c0], sizes = [%c1, %n] : !view -> !part
  %to = pto.partition_view %ys, offsets = [%c0, %c0], sizes = [%c1, %m] : !view -> !part
  %in = pto.alloc_tile addr = %c0 : !in
  %out = pto.alloc_tile addr = %output : !out
  pto.tload ins(%from : !part) outs(%in : !in)
  pto.barrier #pto.pipe<PIPE_ALL>
  {body}
  pto.barrier #pto.pipe<PIPE_ALL>
  pto.tstore ins(%out : !out) outs(%to : !part)
  func.return
}}
}}"""
    x = np.zeros(WORDS, np.uint32)
    x[: len(words)] = words
    return api.compile(text)(x.view(np.int32), seed=seed)[0].view(np.uint32).tolist()


def pointers(addresses, types):
    lines = [
        f"%a{n} = arith.constant {address} : i64\n"
        f"%p{n} = pto.castptr %a{n} : i64 -> !pto.ptr<{element}, ub>\n"
        for n, (address, element) in enumerate(zip(addresses, types, strict=True))
    ]
    return "".join(lines), "".join(f"!pto.ptr<{element}, ub>, " for element in types)


def block_sort(scores, indices, dtype="f32", seed=0, dst=None, index="ui32"):
    packed = np.array(scores, np.uint32 if dtype == "f32" else np.uint16).view(np.uint32)
    made, types = pointers([OUTPUT, 0, packed.nbytes], [dst or dtype, dtype, index])
    repeat = f"%repeat = arith.constant {len(scores) // 32} : index\n"
    body = f"{made}{repeat}pto.vbitsort %p0, %p1, %p2, %repeat : {types}index"
    return on_ub(body, [*packed, *indices], 2 * len(scores), seed)


@pytest.mark.parametrize(("dst", "index"), [("ui32", "ui32"), ("f16", "i32"), ("ui8", "si32")])
def test_the_block_sort_takes_the_pointer_types_that_ptoas_takes(dst, index):
    scores = np.arange(32, dtype=np.float32).view(np.uint32)
    records = block_sort(scores, range(32), dst=dst, index=index)
    assert (records[::2], records[1::2]) == (scores[::-1].tolist(), list(range(31, -1, -1)))


def merging(count, config, dtype="f32"):
    starts = np.cumsum([0, *Merge.decode(count, config).lengths, 0, 0])[:4] * 8
    made, types = pointers([OUTPUT, *starts], [dtype] * 5)
    return f"""{made}
      %count = arith.constant {count} : i64
      %config = arith.constant {config} : i64
      pto.vmrgsort4 %p0, %p1, %p2, %p3, %p4, %count, %config : {types}i64, i64"""


def status(list_number):
    """Fill the output with the number of records that a list gave."""
    return f"""
      pto.set_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
      pto.wait_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]
      %t0, %t1, %t2, %t3 = pto.get_vms4_sr : i16, i16, i16, i16
      %taken = arith.extui %t{list_number} : i16 to i32
      pto.texpands ins(%taken : i32) outs(%out : !out)"""


def bits(*values):
    return np.array(values, np.float32).view(np.uint32).tolist()


def records(*pairs):
    return [word for score, index in pairs for word in (*bits(score), index)]


def test_the_vendors_vectors(shared):
    def words(listed):
        return [word for score, index in listed for word in (int(score, 16), index)]

    cases = json.loads((shared / "data/pto_vectors.json").read_text())["cases"]
    assert {case["op"] for case in cases} == {"vbitsort", "vmrgsort4", "topk"}
    for case in cases:
        dtype, scores = case["dtype"], [int(score, 16) for score in case.get("scores", ())]
        if case["op"] == "topk":
            unsigned, real = ("u4", "f4") if dtype == "f32" else ("u2", "f2")
            text = program("topk", (1, len(scores)), dtype, k=case["k"], nnan=True)
            values, indices = api.compile(text, "a2a3", "vendor")(
                np.array([scores], unsigned).view(real)
            )
            assert values.view(unsigned)[0].tolist() == [int(x, 16) for x in case["out_scores"]]
            assert indices[0].tolist() == case["out_indices"]
            continue
        expected = words(case["out_records"])
        if case["op"] == "vbitsort":
            assert block_sort(scores, case["indices"], dtype) == expected, case["name"]
            continue
        given = words(case.get("src_records") or [r for each in case["lists"] for r in each])
        body = merging(int(case["count"], 16), int(case["config"], 16), dtype)
        assert on_ub(body, given, len(expected)) == expected, case["name"]
        for number, taken in enumerate(case.get("consumed", ())):
            assert on_ub(body + status(number), given, 1) == [taken], case["name"]


def test_the_earlier_position_wins_a_tie_whatever_its_index():
    assert block_sort(bits(*[1] * 32), range(32, 0, -1))[1::2] == list(range(32, 0, -1))


def test_the_seed_decides_whether_zeros_tie():
    firsts = {block_sort(bits(-0.0, *[0] * 31), range(32), seed=seed)[1] for seed in range(6)}
    assert firsts == {0, 1}


def test_nan_has_no_order():
    with pytest.raises(DeviceFault, match=r"'pto\.vbitsort' meets a NaN"):
        block_sort(bits(np.nan, *range(31)), range(32))


def test_a_merge_needs_sorted_lists():
    given = records((3, 0), (1, 1), (1, 2), (2, 3))
    with pytest.raises(DeviceFault, match="list 1 is not in descending order"):
        on_ub(merging(0x20002, 0x301), given, 8)


def test_an_exhausted_merge_leaves_the_rest_undefined():
    body, given = merging(0x20002, 0x1301), records((5, 0), (1, 1), (5, 2), (4, 3))
    assert on_ub(body, given, 6) == records((5, 0), (5, 2), (4, 3))
    assert on_ub(body + status(1), given, 1) == [2]
    with pytest.raises(DeviceFault, match="never written"):
        on_ub(body, given, 8)


def test_a_gather_stays_within_its_source():
    body = """
      %far = arith.constant 16384 : index
      %picks = pto.alloc_tile addr = %c0 : !out
      %tmp = pto.alloc_tile addr = %far : !out
      pto.tgather ins(%in, %picks, %tmp : !in, !out, !out) outs(%out : !out)"""
    assert on_ub(body, [2, 0, 1], 3) == [1, 2, 0]
    with pytest.raises(DeviceFault, match="index 1024 in a tile of 1024"):
        on_ub(body, [WORDS], 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%core, %c4", "%core, %c8", r"is out of bounds: 1x64 at \[8, 0\] of a 8x64 view"),
        ("shape = [%c8,", "shape = [%c64,", "is out of bounds: bytes"),
        ("strides = [%c64,", "strides = [%c8,", "in rows that are 8 apart"),
        ("constant 256", "constant 264", "the address is a multiple of 32, not 264"),
        ("constant 512", "constant 196608", "UB has 196608 bytes"),
        ("constant 512", "constant 32", "overlaps the tile written"),
        ("sizes = [%c1, %c64]", "sizes = [%c1, %row]", "out of bounds|must be valid in"),
        ('"PIPE_MTE2", "PIPE_V", %slot', '"PIPE_MTE2", "PIPE_V", %c8', "from 0 to 5, not 8"),
        ("pto.tload", "// ", "never written"),
        ('pto.set_flag["PIPE_MTE2"', "// ", "deadlock"),
        ("outs(%to", "outs(%from", "read-only"),
    ],
)
def test_faults(old, new, message):
    kernel = api.compile(DOUBLE.replace(old, new))
    with pytest.raises(DeviceFault, match=message) as fault:
        kernel(data((8, 64)))
    assert fault.value.location.startswith("<input>:")


def test_the_model_gives_the_published_time_of_the_vendors_top_k():
    """The shortest row of the table in pto-isa's kernels/manual/a2a3/topk/README.md."""
    cost = api.compile(program("topk", (2304, 1024), k=1000, nnan=True), "a2a3", "vendor").cost()
    assert cost.microseconds == pytest.approx(161.375, rel=0.1)
    assert cost.bottleneck == "PIPE_V"

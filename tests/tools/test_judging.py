"""Edited IR is judged by its source, on the command line and in Python."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from sortir import api
from support import data, program

SOURCE = program("sort", (2, 128), "bf16", descending=True, nnan=True)
RECORD = re.compile(r".*host\.source.*\n")


@pytest.fixture(scope="module")
def lowered():
    return api.compile(SOURCE, "wormhole", "vendor").ir


@pytest.fixture(scope="module")
def broken(lowered):
    return re.sub(r".*ttkernel\.topk_merge.*\n", "", lowered)


def status(sortir, text, flags=""):
    Path("f.mlir").write_text(text)
    Path("source.mlir").write_text(SOURCE)
    done = sortir(f"run f.mlir --json {flags}")
    return done.status, json.loads(done.out)["targets"][0]["status"]


def test_lowered_ir_is_judged_by_the_source_that_it_records(sortir, lowered, broken):
    assert status(sortir, lowered) == (0, "match")
    assert status(sortir, broken) == (1, "mismatch")


def test_other_ir_is_judged_against_a_file(sortir, lowered, broken):
    assert status(sortir, RECORD.sub("", broken)) == (0, "ran")
    assert status(sortir, RECORD.sub("", broken), "--against source.mlir") == (1, "mismatch")
    assert status(sortir, RECORD.sub("", lowered), "--against source.mlir") == (0, "match")
    ascending = SOURCE.replace("descending = true", "descending = false")
    assert status(sortir, ascending, "--against source.mlir --target a5") == (1, "mismatch")


def test_the_same_in_python(lowered, broken):
    assert api.compile(lowered).check(seed=3).mismatch is None
    bare = RECORD.sub("", broken)
    assert "row 0" in api.compile(bare, against=SOURCE).check(data((2, 128), "bf16")).mismatch
    with pytest.raises(api.SortirError, match="does not record what it computes"):
        api.compile(bare).check()


def test_results_from_elsewhere_are_judged(lowered):
    kernel = api.compile(lowered)
    [x] = kernel.draw(1, "ties")
    indices = np.argsort(-x.astype(np.float32))
    values = np.take_along_axis(x, indices, -1)
    assert kernel.judge([x], [values, indices]).mismatch is None
    assert kernel.judge([x], [values, indices * 0]).mismatch
    with pytest.raises(api.SortirError, match="results' shapes"):
        kernel.judge([x], [values])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("[2,128]", "[2,99]", "other inputs or results"), ("'op':'sort'", "'op':'x'", "be followed")],
)
def test_a_record_that_makes_no_sense_is_refused(refusal, lowered, old, new, cause):
    Path("f.mlir").write_text(lowered.replace(old, new))
    assert re.match(rf"f.mlir:\d+:\d+: error: 'host.source' .*{cause}", refusal("run f.mlir"))


def test_the_source_must_be_high_level_and_alike(refusal, lowered):
    Path("f.mlir").write_text(lowered)
    Path("other.mlir").write_text(program("topk", (2, 128), "bf16", k=6))
    assert "only against high-level IR" in refusal("run f.mlir --against f.mlir")
    assert "but the kernel is" in refusal("run f.mlir --against other.mlir")


def test_what_the_contract_leaves_open_is_not_called_a_match(sortir):
    Path("f.mlir").write_text("""func.func @main(%x: tensor<1x12xf32>) -> tensor<1xi32> {
      %v, %i = sort.topk %x {k = 10, sorted = false}
        : tensor<1x12xf32> -> tensor<1x10xf32>, tensor<1x10xi32>
      %place = sort.argmax %v : tensor<1x10xf32> -> tensor<1xi32>
      func.return %place : tensor<1xi32>
    }""")
    line = "run f.mlir --target a5"
    done = sortir(f"{line} --json")
    [section] = json.loads(done.out)["targets"]
    assert (done.status, section["status"], section["unjudged"]) == (0, "unjudged", [0])
    assert "UNJUDGED" in sortir(line).out

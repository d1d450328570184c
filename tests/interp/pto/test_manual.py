"""The machine of the manual's page, and calling a function that takes pointers."""

import re
from pathlib import Path

import numpy as np
import pytest

from sortir import api
from sortir.interp.memory import DTYPES
from sortir.tools import cli
from support import data

EXAMPLE = Path(__file__).parents[3] / "examples" / "sort128.ptoasm"
UB = "!pto.ptr<f32, ub>"
SORT = f"vsort32 %dest, %src, %config : {UB}, {UB}, i64"
MERGE = f"vmrgsort4 %dest, %a, %b, %c, %d, %count, %config : {', '.join([UB] * 5)}, i64, i64"
DESCENDING, RANKS_NAN = 1, 2


def assemble(text, element="f32", target=None):
    return api.compile(text.replace("f32", element), target, name="test.ptoasm")


def stably_sorted(x, descending):
    """By Python's sort, which keeps ties in their order in both directions."""
    keys = [(v != v, v if v == v else 0) for v in x.tolist()]
    return x[sorted(range(len(x)), key=keys.__getitem__, reverse=bool(descending))]


def values(count, element):
    if "f" in element:
        return data((count,), element, "specials", seed=4)
    limits = np.iinfo(DTYPES[element])
    pool = np.array([limits.min, limits.min + 1, 0, 1, limits.max - 1, limits.max], limits.dtype)
    return np.random.default_rng(0).choice(pool, count)


@pytest.mark.parametrize("descending", [0, DESCENDING])
@pytest.mark.parametrize("element", ["f32", "f16", "bf16", "i8", "ui16", "i32", "i64", "ui64"])
def test_both_ops_are_stable(element, descending):
    """The signs of zeros and of NaNs show which of two tied elements came first."""
    x, config = values(32, element), descending | RANKS_NAN
    (result,) = assemble(SORT, element)(x, config)
    assert result.tobytes() == stably_sorted(x, descending).tobytes()

    lists = [stably_sorted(part, descending) for part in values(4 * 13, element).reshape(4, 13)]
    (result,) = assemble(MERGE, element)(*lists, 13, config)
    assert result.tobytes() == stably_sorted(np.concatenate(lists), descending).tobytes()


@pytest.mark.parametrize("n", range(4))
def test_unsorted_input_is_a_fault(n):
    lists = [np.float32([1, 2, 3]) for _ in range(4)]
    lists[n][2] = 0
    message = rf"test.ptoasm:1:1: .* src{n} is not ascending: elements 1 and 2 are 2.0 and 0.0"
    with pytest.raises(api.DeviceFault, match=message):
        assemble(MERGE)(*lists, 3, 0)


def test_nan_needs_its_bit():
    with pytest.raises(api.DeviceFault, match="meets a NaN"):
        assemble(SORT)(np.full(32, np.nan, np.float32), DESCENDING)


@pytest.mark.parametrize(
    ("offset", "config", "message"),
    [
        (1, 0, "src must be aligned to 8 bytes, and is at byte 4 of %x"),
        (-2, 0, r"out of bounds: bytes \[-8, 120\) of %x"),
        (49_152, 0, r"out of bounds: bytes \[196608, 196736\) of %x"),
        (0, 4, "config 0x4 sets bits above bit 1"),
    ],
)
def test_rules_hold_for_values_known_only_at_run_time(offset, config, message):
    kernel = assemble(f"%src = addptr %x, %offset : {UB} -> {UB}\n{SORT}")
    with pytest.raises(api.DeviceFault, match=f"test.ptoasm:2:1: .*{message}"):
        kernel(data((32,)), offset, config)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((data((32,)),), "%config has no value"),
        ((0,), r"the inputs are \(%src: 32xf32, %config: i64\), but 1 were given"),
        ((data((31,)), 0), "%src is 32xf32, not 31xf32"),
        ((data((32,), "f16"), 0), "%src is 32xf32, not 32xf16"),
        ((data((32,)), 0.5), "%config is i64, which 0.5 is not"),
        ((data((32,)), 0, 0), "more numbers than integer arguments"),
    ],
)
def test_wrong_inputs(inputs, message):
    with pytest.raises(api.SortirError, match=f"test.ptoasm:1:1: error: .*{message}"):
        assemble(SORT)(*inputs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f".const %count = 8192 : i64 .const %config = 0 : i64 {MERGE}", "needs 262144 bytes"),
        (".arg %x : !pto.ptr<f32> barrier #pto.pipe<PIPE_V>", "takes !pto.ptr<f32, gm>; with no"),
        ("%a, %b, %c, %d = get_vms4_sr : i16, i16, i16, i16", "pto-manual does not have"),
    ],
)
def test_what_cannot_run(text, message):
    with pytest.raises(api.SortirError, match=message):
        assemble(text).cost()


def test_a_buffer_may_be_both_input_and_result():
    text = f".const %config = 0 : i64 {SORT} .const %down = 1 : i64 vsort32 %src, %dest, %down"
    x = data((32,))
    dest, src = assemble(text)(x)
    assert dest.tolist() == sorted(x) == src.tolist()[::-1]


def test_drawn_inputs_meet_the_precondition():
    kernel = assemble(f".const %count = 9 : i64 .const %config = 1 : i64 {MERGE}")
    lists = kernel.draw(seed=3)
    assert kernel(*lists)[0].tolist() == sorted(np.concatenate(lists), reverse=True)


@pytest.mark.parametrize(("count", "repeats"), [(1, 1), (16, 1), (17, 2), (256, 16)])
def test_cost_is_the_pages_formula(count, repeats):
    kernel = assemble(f".const %count = {count} : i64 .const %config = 0 : i64 {MERGE}")
    assert kernel.cost().cycles == 14 + 26 + 2 * repeats + 18 * (repeats - 1)


def test_audit_finds_a_missing_barrier_on_the_hardware():
    """The target is given from outside, and settles which words are legal."""
    text = f"""
        .const %one = 1 : index .const %count = 0x200020 : i64 .const %config = 0x301 : i64
        vbitsort %a, %scores, %indices, %one : {UB}, {UB}, !pto.ptr<ui32, ub>, index
        .arg %dest : {UB}
        vmrgsort4 %dest, %a, %a, %a, %a, %count, %config
    """
    assert [f.rule for f in assemble(text, target="a2a3").audit()] == ["pipe-barrier-missing"]
    kernel, x = assemble(text, target="a5"), data((32,))
    assert kernel.audit() == []
    _, merged = kernel(x, np.arange(32, dtype=np.uint32))
    assert merged[::4].tolist() == sorted(x, reverse=True)


def test_audit_finds_an_unpaired_flag():
    (finding,) = assemble('wait_flag["PIPE_V", "PIPE_S", "EVENT_ID0"]').audit()
    assert (finding.rule, finding.location) == ("flag-unpaired", "test.ptoasm:1:1")


def test_example_sorts_both_ways(tmp_path, capsys):
    x = data((128,))
    np.save(given := tmp_path / "x.npy", x)
    written = tmp_path / "out.npz"
    assert cli.main(["run", str(EXAMPLE), "--input", str(given), "--output", str(written)]) == 0
    assert "wrote %ascending, %descending" in capsys.readouterr().out
    with np.load(written) as results:
        assert results["result0"].tolist() == sorted(x) == results["result1"].tolist()[::-1]


def test_an_archive_gives_inputs_by_name(tmp_path):
    (path := tmp_path / "merge.ptoasm").write_text(MERGE)
    lists = {name: np.float32([n, -n]) for n, name in enumerate("dcba")}
    np.savez(given := tmp_path / "in.npz", config=DESCENDING, count=2, **lists)
    written = tmp_path / "out.npz"
    assert cli.main(["run", str(path), "--input", str(given), "--output", str(written)]) == 0
    with np.load(written) as results:
        assert results["result0"].tolist() == [3, 2, 1, 0, 0, -1, -2, -3]


def test_every_example_of_the_page(shared):
    page = (shared / "spec" / "pto-vmrgsort.txt").read_text()
    instruction = r"(?:pto\.)?v(?:sort32|mrgsort4) %[^:]*:[^/]*?i64(?:, i64)?\n"
    examples = re.findall(rf"^(?:{instruction}(?:\n//.*\n)?)+", page, re.MULTILINE)
    assert [example.count(":") - example.count("//") for example in examples] == [1, 1, 1, 5]
    for example in examples:
        declared = f".arg %dest : {UB} .const %count = 32 : i64 .const %config = 0 : i64\n"
        kernel = assemble(declared + example)
        inputs = kernel.draw()
        assert kernel(*inputs)[0].tolist() == sorted(np.concatenate(inputs))

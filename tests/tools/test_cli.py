import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from sortir import api
from sortir.api.programs import OPS
from sortir.tools import options
from support import data, program

TOPK = program("topk", (4, 99), "bf16", k=5)
OP = "--op topk --shape 4x99 -k 5"


@pytest.fixture(autouse=True)
def topk_file(sortir):
    Path("topk.mlir").write_text(TOPK)


def test_run_on_every_target(sortir):
    done = sortir("run topk.mlir --target all --json")
    sections = json.loads(done.out)["targets"]
    assert done.status == 0
    assert [(each["target"], each["status"]) for each in sections] == [
        (t, "match") for t in api.TARGETS
    ]
    assert all(each["cycles"] > 0 and each["plans"][0].startswith("topk 4x99") for each in sections)


def test_all_goes_on_past_a_target_that_refuses(sortir):
    done = sortir(f"run {OP} --dtype f16 --target all")
    assert (done.status, done.out.count("matches"), done.err.count("cannot hold")) == (2, 4, 2)


@pytest.mark.parametrize(
    ("flags", "plan"),
    [
        ("topk -k 2 --smallest --unsorted --dim 0", "k=2 largest=false sorted=false"),
        ("sort --descending --stable --nnan", "descending stable nnan"),
        ("argsort", "sort 4x99xf32:"),
        ("argmin", "argmin"),
        ("topk -k 2 --plan group=4,segments=1", "prune chunk=128 segments=1 group=4"),
        ("route -k 2 --scoring sigmoid --no-normalize", "scoring=sigmoid normalize=false"),
        ("sample -k 9 -p 0.5 --temperature 2", "p=0.5 temperature=2.0"),
    ],
)
def test_an_op_in_place_of_a_file(sortir, flags, plan):
    done = sortir(f"run --op {flags} --shape 4x99 --target a5")
    assert done.status == 0
    assert plan in done.out


def test_the_command_line_offers_every_op_and_target(capsys):
    with pytest.raises(SystemExit):
        options.parser().parse_args(["run", "--help"])
    assert set(re.findall(r"\w+", capsys.readouterr().out)) >= {*OPS, *api.TARGETS}


def test_output_is_widened(sortir):
    np.save("x.npy", x := data((4, 99), "bf16"))
    assert sortir("run topk.mlir --target a5 --input x.npy --output out.npz").status == 0
    results = np.load("out.npz")
    assert results["result0"].dtype == np.float32
    assert (results["result0"] == np.take_along_axis(x, results["result1"], -1)).all()


def test_lowered_ir_from_standard_input_needs_no_target(sortir, monkeypatch):
    lowered = api.compile(TOPK, target="trn2").ir
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lowered.encode())))
    assert "matches" in sortir("run -").out


def test_a_mismatch_names_the_place_and_the_seed(sortir, monkeypatch):
    run = api.Kernel.__call__

    def spoilt(*arguments, **keywords):
        values, indices = run(*arguments, **keywords)
        values[2, 3] = 99
        return values, indices

    monkeypatch.setattr(api.Kernel, "__call__", spoilt)
    done = sortir("run topk.mlir --target a5 --seed 7")
    assert done.status == 1
    assert re.search(r"row 2, position 3: value is 99, expected [\d.]+\n.*--seed 7", done.out)


def test_a_broken_promise_is_a_fault_and_keeps_the_old_output(sortir):
    np.save("x.npy", np.array([1, np.nan], np.float32))
    Path("out.npz").write_text("old")
    done = sortir("run --op argmax --nnan --input x.npy --target a5 --output out.npz")
    assert (done.status, Path("out.npz").read_text()) == (1, "old")
    assert "promised no NaN" in done.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run topk.mlir", "topk.mlir:2:3: error: no target given"),
        ("run topk.mlir --target tpu", "topk.mlir:2:3: error: unknown target 'tpu'"),
        ("run topk.mlir --target all --strategy best", "no strategy 'best'"),
        ("run topk.mlir --target a5 --seed -1", "the seed must be"),
        ("run topk.mlir --target a5 --emulator", "a5 has no option 'emulator'"),
        ("run topk.mlir --target a5 -k 3", "-k goes with --op"),
        ("run missing.mlir", "missing.mlir: error: cannot read this file"),
        ("run .", "cannot read this file"),
        ("run", "either FILE or --op"),
        (f"run topk.mlir {OP}", "either FILE or --op"),
        ("run --op sort --target a5", "needs --shape or --input"),
        ("run --op sort --shape 4by9", "--shape must look like"),
        ("run topk.mlir --target a5 --plan batch=2", "--plan goes with --op"),
        (f"run {OP} --target a5 --plan batch", "--plan must look like"),
        (f"run {OP} --target a5 --plan bach=2", "has no plan key 'bach'"),
        ("run --op sort --shape 4x9 -k 2", "--op sort takes no -k"),
        ("run --op topk --shape 4x9", "needs the attribute 'k'"),
        ("run --op sort --shape 4x9 --dtype f64", "takes f32, bf16, f16 or i32"),
        ("run --op sort --shape 99999x99999", "at most 2^28"),
        ("emit topk.mlir --target all -o out", "emit needs one target"),
        ("emit topk.mlir --target a5 -o topk.mlir", "cannot make this folder"),
        ("cost topk.mlir --target all --plot p.svg", "needs one target"),
        ("cost topk.mlir --target a5 --trace no/t.json", "cannot write here"),
        ("bench --target tpu", "bench has no target 'tpu'"),
        ("bench --plot no/b.svg", "folder does not exist"),
    ],
)
def test_refusals(refusal, line, cause):
    assert cause in refusal(line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "f.mlir:1:1: error: expected an op here"),
        (b"builtin.module {}", "needs @main"),
        (TOPK.encode("utf-16"), "not UTF-8"),
        (TOPK.replace(" = ", "\xa0= ").encode(), "U+00A0 NO-BREAK SPACE"),
        (TOPK[:150].encode(), "f.mlir:3:"),
        (b" " * (2**24 + 1), "larger than the limit of 16 MiB"),
        (b"builtin.module {" * 70 + b"}" * 70, "nest more than 64 deep"),
        (b"builtin.module attributes {a = " + b"[" * 9999, "nest too deeply"),
        (b"builtin.module attributes {sortir.format = 99} {}", "this sortir reads up to"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_source(refusal, content, cause):
    Path("f.mlir").write_bytes(content)
    assert cause in refusal("run f.mlir --target a5")


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark_change_nothing(sortir, newline):
    Path("saved.mlir").write_bytes(f"// A\n{TOPK}".replace("\n", newline).encode("utf-8-sig"))
    assert sortir("run saved.mlir --target a5") == sortir("run topk.mlir --target a5")


def test_a_terminal_without_unicode_gets_the_report(sortir, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert sortir("cost topk.mlir --target a5").status == 0
    assert b"s modelled" in written.getvalue()


@pytest.mark.parametrize("target", ["wormhole", "trn2", "a5"])
def test_emit_is_deterministic_and_a_failure_leaves_the_folder(sortir, target):
    def contents():
        return {path: path.read_text() for path in Path("out").iterdir()}

    listed = sortir(f"emit topk.mlir --target {target} -o out").out.split()
    before = contents()
    assert sorted(map(Path, listed)) == sorted(before)
    assert all(target in text and "topk 4x99xbf16 k=5" in text for text in before.values())
    assert sortir(f"emit {OP} -k 100 --target {target} -o out").status == 2
    assert contents() == before
    sortir(f"emit topk.mlir --target {target} -o out")
    assert contents() == before


def test_audit_gives_the_same_findings_as_text_and_json(sortir):
    clean = sortir("audit topk.mlir --target a2a3")
    assert (clean.status, "SAFE" in clean.out, "errors: 0" in clean.out) == (0, True, True)
    lowered = api.compile(TOPK, target="a2a3").ir
    Path("bad.mlir").write_text(re.sub(r".*pto\.wait_flag.*\n", "", lowered))
    done, (section,) = (
        sortir("audit bad.mlir"),
        json.loads(sortir("audit bad.mlir --json").out)["targets"],
    )
    assert done.status == 1
    assert section["totals"]["errors"] == done.out.count(": error: ") > 0
    for finding in section["findings"]:
        assert all(finding[key] in done.out for key in ("location", "verdict", "rule", "fix"))


def test_progress_shows_only_on_a_terminal(sortir, monkeypatch):
    assert sortir("run topk.mlir --target a5").err == ""
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert sortir("run topk.mlir --target a5").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", sortir("run topk.mlir --target a5").err)
    for stage in ("compiling", "device ops", "elements judged"):
        assert re.search(rf"{stage} \S+ [\d,]+ of [\d,]+", shown)
    assert all("100%" in sortir(f"{x} topk.mlir --target a5").err for x in ("audit", "cost"))


def test_trainium_reports_the_documented_coefficient_too(sortir):
    line = "cost --op topk --shape 8x9999 --dtype bf16 -k 64 --nnan --target trn2"
    (cost,) = json.loads(sortir(f"{line} --json").out)["targets"]
    documented = cost["microseconds_under"]["documented-topk"]
    assert documented != cost["microseconds"]
    assert f"{documented:,.1f} µs" in sortir(line).out

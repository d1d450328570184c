"""`sortir plans`, and what `sortir cost` says, draws and writes."""

import json
import os
import re
import shlex
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from double_text import LOOP, by_length, double

from sortir import api
from sortir.analysis.cost import Span
from sortir.tools import one_op
from sortir.tools.svg import round_ticks
from sortir.tools.timeline import timeline_svg
from support import program

OP = "--op topk --shape 4x999 -k 5 --target a5"


def section(done):
    [found] = json.loads(done.out)["targets"]
    return found


def test_plans_lists_the_plan_that_is_taken_first_and_each_can_be_asked_for(sortir):
    [selection] = section(sortir(f"plans {OP} --json"))["selections"]
    plans = selection["plans"]
    assert len(plans) > 1 and plans[0]["cycles"] == min(plan["cycles"] for plan in plans)
    lines = re.findall(r"×  (\S+) ?(\S*=\S+)?(.*)", sortir(f"plans {OP} --all").out)
    assert len(lines) == len(plans) and lines[0][2] == " (taken)"
    for (strategy, keys, _), flags in ((lines[0], ""), (lines[1], "--strategy {} --plan {}")):
        [plan] = section(sortir(f"cost {OP} --json {flags.format(strategy, keys)}"))["plans"]
        assert plan.endswith(f": {strategy} {keys.replace(',', ' ')}")


def test_a_plan_with_text_in_it_can_be_pasted(sortir):
    op = "--op topk --shape 1x70000 -k 5 --target trn2 --strategy scan"
    keys = shlex.split(sortir(f"plans {op}").out.splitlines()[2])[3]
    [plan] = section(sortir(f"cost {op} --json"))["plans"]
    assert "then=" in keys
    for pasted in (keys, plan.split(": scan ")[1]):
        assert section(sortir(f"cost {op} --json --plan", pasted))["plans"] == [plan]
    assert one_op._plan(" a = 64, then=b(c=2,d=2)+e") == {"a": 64, "then": "b(c=2,d=2)+e"}


def test_plans_says_why_none_is_legal(sortir, refusal):
    done = sortir(f"plans {OP} --plan bach=2")
    assert done.status == 2 and re.search(r"refused: \S+ has no plan key 'bach'", done.out)
    Path("f.mlir").write_text(double(2, 4))
    assert "lowered already" in refusal("plans f.mlir")


def test_the_phases_add_up_to_the_time(sortir):
    cost, text = section(sortir(f"cost {OP} --json")), sortir(f"cost {OP}").out
    assert sum(cost["phases"].values()) == pytest.approx(cost["cycles"])
    assert len(cost["phases"]) > 2 and all(name in text for name in cost["phases"])
    assert f"{cost['cycles'] / cost['lower_bound_cycles']:,.1f}× that" in text


def test_cost_follows_the_inputs_where_they_matter(sortir):
    Path("f.mlir").write_text(by_length())
    np.savez("in.npz", x=np.ones((60, 64), np.float32), ns=np.full((1, 8), 3))
    blind, short = (section(sortir(f"cost f.mlir --json {x}")) for x in ("", "--input in.npz"))
    assert short["microseconds"] < short["microseconds_without_data"] == blind["microseconds"]
    assert "depends on data" in sortir("cost f.mlir").out
    assert "for these inputs" in sortir("cost f.mlir --input in.npz").out


def test_the_trace_gives_each_op_its_line(sortir):
    Path("f.mlir").write_text(text := double(3, 4))
    cost = section(sortir("cost f.mlir --json --trace t.json"))
    spans = [x for x in json.loads(Path("t.json").read_text())["traceEvents"] if x["ph"] == "X"]
    assert 0.9 < max(x["ts"] + x["dur"] for x in spans) / cost["microseconds"] <= 1.0001
    ops = [x for x in spans if x["name"].startswith("pto.")]
    assert ops and any(x["args"]["critical"] for x in ops)
    for each in ops:
        assert each["name"] in text.splitlines()[int(each["args"]["location"].split(":")[1]) - 1]


def test_the_picture_folds_like_cores_and_keeps_text_as_text(sortir):
    lowered = api.compile(program("argmax", (4000, 64)), "a5", cores=4).ir
    Path("f.mlir").write_text(lowered.replace("argmax 4000", "<a>&\\01 4000"))
    cost = section(sortir("cost f.mlir --json --plot p.svg"))
    words = "\n".join(ElementTree.parse("p.svg").getroot().itertext())
    assert all(x in words for x in ("<a>&", "critical path", "3 more that run", *cost["phases"]))


def test_no_two_phases_share_a_colour():
    phases = {f"phase {n}": n + 1.0 for n in range(15)}
    spans = [Span("core 0", "vector", "op", 10 * n, phases[x], x) for n, x in enumerate(phases)]
    cost = replace(api.compile(double(1, 1)).cost(), cycles=120, phases=phases, timeline=spans)
    elements = list(ElementTree.fromstring(timeline_svg(cost, "")))
    legend = {b.text: a.get("fill") for a, b in pairwise(elements) if (b.text or "").endswith("%")}
    assert len(set(legend.values())) == len(legend) == 13 and "other phases 5%" in legend


@pytest.mark.parametrize(("end", "step"), [(0.037, 0.005), (10, 1), (13.7, 2), (88123, 10000)])
def test_ticks_are_round(end, step):
    assert round_ticks(end) == pytest.approx(np.arange(0, end * 1.0001, step))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("cost f.mlir --plot new --trace new", "is written by --trace too"),
        ("cost f.mlir --plot new --trace ./dangling", "is written by --trace too"),
        ("cost f.mlir --plot old --trace hard", "is written by --trace too"),
        ("cost f.mlir --plot f.mlir", "is an input"),
        ("cost f.mlir --trace old --plot no/p.svg", "folder does not exist"),
        ("cost f.mlir --trace old --plot .", "not a regular file"),
        ("run f.mlir --input in.npz:x --output in.npz", "is an input"),
    ],
)
def test_outputs_that_clash_change_nothing(refusal, flags, cause):
    Path("f.mlir").write_text(double(2, 4))
    Path("old").write_text("old")
    np.savez("in.npz", x=np.ones((8, 64), np.float32))
    os.link("old", "hard")
    os.symlink("new", "dangling")

    def contents():
        return {path: path.exists() and path.read_bytes() for path in Path().iterdir()}

    before = contents()
    assert cause in refusal(flags)
    assert contents() == before


def test_a_run_does_not_start_if_a_growing_loop_will_pass_the_limit(refusal, monkeypatch):
    loops = """%many = arith.constant 65000 : index
      scf.for %i = %c0 to %many step %c1 { scf.for %j = %c0 to %i step %c1 {
        pto.barrier #pto.pipe<PIPE_V>
      } }"""
    Path("f.mlir").write_text(double(1, 1, (LOOP, f"{loops}\n{LOOP}")))
    monkeypatch.delattr(api.Kernel, "__call__")
    assert "the limit is 1,000,000," in refusal("run f.mlir --max-iterations 1e6")


@pytest.mark.parametrize("command", ["run", "audit", "cost"])
def test_a_flag_moves_the_limit_on_iterations(sortir, refusal, command):
    Path("f.mlir").write_text(double(2, 30))
    assert "the limit is 29, and --max-iterations" in refusal(
        f"{command} f.mlir --max-iterations 29"
    )
    assert sortir(f"{command} f.mlir --max-iterations 3e1").status == 0

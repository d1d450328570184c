"""What the planner does with a user's plan, a cap on the cores, a smaller part and a plug-in."""

import tomllib
from pathlib import Path

import pytest

from sortir import api
from sortir.api.families import load
from sortir.api.frontends import read_module
from sortir.api.kernel import pipeline_for
from sortir.api.registry import PASSES, new_context
from sortir.dialects import source
from sortir.lowering import planner
from support import check, check_text, data, program

PLAN_PASSES = {"wormhole": "tensix-plan", "trn2": "trainium-plan", "a5": "pto-plan"}
TOPK = program("topk", (8, 2000), k=5)


@pytest.mark.parametrize("target", PLAN_PASSES)
@pytest.mark.parametrize("op", ["topk", "sample"])
def test_a_written_plan_is_whole(op, target):
    text = program(op, (8, 2000), "bf16", {"cores": 2}, k=5)
    module = read_module(text, "<test>")
    load(PASSES[PLAN_PASSES[target]])(target).apply(new_context(), module)
    (survey,) = pipeline_for(target).survey(new_context(), module)
    assert len(survey.choices) == 1
    assert api.compile(source.print_module(module)).ir == api.compile(text, target).ir


@pytest.mark.parametrize("target", PLAN_PASSES)
@pytest.mark.parametrize("cores", [1, 2, 5])
def test_cores_without_a_strategy_is_a_cap(cores, target):
    capped = api.compile(program("sort", (64, 512), "bf16", {"cores": cores}), target).cost()
    free = api.compile(program("sort", (64, 512), "bf16"), target).cost()
    assert capped.cores <= cores
    assert capped.cycles <= 2.5 * free.cycles * max(free.cores / cores, 1)


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"strategy": "quick"}, "it has no strategy 'quick' for this op, only auto, vendor, "),
        ({"strategy": "merge", "colour": 1}, "merge has no plan key 'colour', only "),
        ({"cores": 0}, "the plan's 'cores' must be an integer from 1 up, not 0"),
        ({"max_cores": "many"}, "the plan's 'max_cores' must be an integer from 1 up, not many"),
    ],
)
def test_a_refused_plan_is_named_after_the_op_that_the_user_wrote(plan, cause):
    with pytest.raises(api.SortirError, match=f"'sort.route' cannot be built for a5: {cause}"):
        api.compile(program("route", (8, 64), "f32", plan, k=2), "a5")


def test_lowered_ir_keeps_its_part():
    lowered = api.compile(TOPK, "a5", cores=4).ir
    assert "sortir.cores = 4" in lowered and api.compile(lowered, cores=4).cost().cores <= 4
    with pytest.raises(api.SortirError, match="is for a5 with 4 cores, not a5 with 1 core"):
        api.compile(lowered, cores=1)
    with pytest.raises(api.SortirError, match="from 1 up"):
        api.compile(TOPK.replace("module {", "module attributes {sortir.cores = 0} {"), "a5")


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Makes the example package visible, as installing it would."""
    folder = Path(__file__).parent / "inputs/plugin"
    groups = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"]
    ((group, entries),) = groups.items()
    (metadata := tmp_path / "one_core-1.0.dist-info").mkdir()
    lines = [f"[{group}]", *(f"{name} = {place}" for name, place in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    for path in (folder, tmp_path):
        monkeypatch.syspath_prepend(path)
    planner._plugins.cache_clear()
    yield
    planner._plugins.cache_clear()


def test_another_package_registers_a_strategy(plugin):
    kernel = check_text(TOPK, "a5", data((8, 2000)), strategy="one_core")
    assert ": one_core " in kernel.plans[0] and kernel.cost().cores == 1
    check("route", "a5", data((8, 64)), strategy="one_core", k=2)
    module = read_module(program("topk", (65, 64), k=5), "<test>")
    (survey,) = pipeline_for("a5").survey(new_context(), module)
    assert survey.refusals["one_core"] == "takes at most 64 rows"
    with pytest.raises(api.SortirError, match="no strategy 'one_core'"):
        api.compile(TOPK, "a2a3", "one_core")

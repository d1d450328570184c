import json
from xml.etree import ElementTree

import pytest

from sortir import api
from sortir.api.programs import single_op
from sortir.tools.bench.baselines import BASELINES, Baseline, Basis, Case
from sortir.tools.bench.workloads import SERVING, Workload
from sortir.tools.commands import bench
from support import program

SHORT, LONG = Workload.of("topk", "8x256", k=8), Workload.of("topk", "1x99999", k=8)


@pytest.fixture
def against(monkeypatch):
    """Leaves the command with one baseline of these cases, and one serving workload."""

    def choose(target, basis, *cases):
        monkeypatch.setattr(bench, "SERVING", {"short": SHORT})
        monkeypatch.setattr(bench, "BASELINES", [Baseline("<b>", [target], basis, cases, "Note.")])

    return choose


def cost(target, strategy="auto", cores=None, **flags):
    text = program("topk", SHORT.shape, "bf16", k=8, **flags)
    return api.compile(text, target, strategy, cores=cores).cost()


def section(sortir, flags):
    [found] = json.loads(sortir(f"bench --json {flags}").out)["targets"]
    return found


def test_published_times_meet_default_flags_and_a_loss_shows_everywhere(sortir, against):
    ours = cost("a5").microseconds
    cases = Case(SHORT, {"a5": 8 * ours}, "pull 1"), Case(SHORT, {"a5": ours / 2}, "pull 2")
    against("a5", Basis.PUBLISHED, *cases)
    found = section(sortir, "--target a5 --plot b.svg")
    [comparison], [row] = found["comparisons"], found["rows"]
    assert [comparison[x] for x in ("mean", "least", "losses")] == pytest.approx([2, 0.5, 1])
    assert (comparison["basis"], found["means"]["all"]) == ("published", comparison["mean"])
    assert row["microseconds"] == ours != row["nnan_microseconds"]

    text = sortir("bench --target a5").out
    assert all(x in text for x in ("modelled", "published", "1 of 2", "**0.50×**", "pull 2"))
    picture = ElementTree.parse("b.svg").getroot()
    assert "a5 against <b>" in "".join(picture.itertext())
    win_or_loss = [dot.get("fill") for dot in picture.findall("{*}circle")]
    assert len(win_or_loss) == len(set(win_or_loss)) == 2


def test_counts_meet_counts_and_give_no_time(sortir, against):
    against("wormhole", Basis.COUNTED, Case(SHORT, {"wormhole": 9000}))
    found = section(sortir, "--target wormhole")
    assert found["comparisons"][0]["mean"] == pytest.approx(9000 / cost("wormhole").instructions)
    assert found["rows"][0]["ratio"] is found["rows"][0]["vendor_microseconds"] is None


def test_a_rebuild_pays_for_no_guards_and_is_never_extended(sortir, against):
    against("a5", Basis.REBUILT, Case(SHORT), Case(LONG))
    [row] = section(sortir, "--target a5 --cores 2")["comparisons"][0]["rows"]
    assert row["ours"] == cost("a5", cores=2).microseconds
    assert row["theirs"] == cost("a5", "vendor", cores=2, nnan=True).microseconds


def test_every_target_has_a_baseline_and_no_problem_has_a_relaxing_flag():
    assert {target for each in BASELINES for target in each.targets} == set(api.TARGETS)
    for op, shape, element, settings in (
        *SERVING.values(),
        *(case.workload for each in BASELINES for case in each.cases),
    ):
        single_op(op, shape, element, **dict(settings))
        assert not {"nnan", "sorted", "key_bits"} & dict(settings).keys()

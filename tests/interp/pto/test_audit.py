"""The hazards between pipes and between cores, and that the audit misses none that a run shows."""

import re
from pathlib import Path

import numpy as np
import pytest

from sortir import api
from support import data, program

DOUBLE = (Path(__file__).parent / "inputs/double.mlir").read_text()
BARRIER = "pto.barrier #pto.pipe<PIPE_V>"
SECOND = "pto.tmuls ins(%out"
FREE = 'pto.set_flag["PIPE_V", "PIPE_MTE2", %slot]\n      '
FULL = 'pto.set_flag["PIPE_V", "PIPE_MTE3", %slot]'
SYNC = re.compile(r"\s*pto\.(set_flag|wait_flag|barrier)")


def edited(*pairs):
    text = DOUBLE
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


def errors(text):
    return [finding for finding in api.compile(text).audit() if finding.is_error]


def without(source, sink):
    return re.sub(rf'pto\.\w+_flag\["{source}", "{sink}".*', "", DOUBLE)


def test_a_sound_kernel_is_safe():
    audit = api.compile(DOUBLE).audit()
    assert list(audit) == []
    assert {"UB", "%y", "PIPE_MTE2 -> PIPE_V EVENT_ID1"} <= {name for name, _ in audit.safe}


@pytest.mark.parametrize(
    ("source", "sink"),
    [
        ("PIPE_MTE2", "PIPE_V"),
        ("PIPE_V", "PIPE_MTE2"),
        ("PIPE_V", "PIPE_MTE3"),
        ("PIPE_MTE3", "PIPE_V"),
    ],
)
def test_each_hazard_between_pipes_needs_its_flags(source, sink):
    (finding, *_) = (each for each in errors(without(source, sink)) if each.rule == "pipe-hazard")
    assert finding.verdict == "DATA-RACE"
    assert finding.other_location not in (None, finding.location)
    assert finding.core.endswith("core 0")


def test_a_barrier_of_all_pipes_replaces_flags():
    loose = without("PIPE_MTE2", "PIPE_V")
    assert not errors(re.sub(r"pto\.tload.*", r"\g<0>\npto.barrier #pto.pipe<PIPE_ALL>", loose))


@pytest.mark.parametrize(
    ("edits", "rules"),
    [
        ([(BARRIER, "")], {"pipe-barrier-missing"}),
        ([(BARRIER, ""), (SECOND, FREE + SECOND), (FREE + FULL, FULL)], {"pipe-barrier-missing"}),
        ([(BARRIER, ""), ("a2a3", "a5")], set()),
        ([("a2a3", "a5")], {"pipe-barrier-illegal"}),
        ([('pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID1"]', "")], {"flag-unpaired"}),
        ([('pto.set_flag["PIPE_MTE3", "PIPE_V", %slot]', "")], {"flag-unpaired"}),
        ([('"PIPE_MTE2", "PIPE_V", %slot', '"PIPE_MTE2", "PIPE_V", %c0')], {"flag-set-twice"}),
        ([("arith.muli %core, %c4", "arith.muli %core, %c2")], {"cross-core-race"}),
    ],
)
def test_rules(edits, rules):
    assert {finding.rule for finding in errors(edited(*edits))} == rules


def test_a_select_of_a_scalar_needs_the_scalar_pipe_held_back():
    """The second row's scalar is staged where the first row's select may still be reading."""
    plan = {"strategy": "merge", "chunk": 64, "segments": 1, "batch": 1}
    text = api.compile(program("topk", (2, 40), "bf16", plan, k=8), "a2a3", cores=1).ir
    assert not errors(text)
    loose = re.sub(r'pto\.\w+_flag\["PIPE_V", "PIPE_S".*', "", text)
    assert "pipe-hazard" in {finding.rule for finding in errors(loose)}


def mutants(text):
    """Each synchronising op deleted, doubled, moved up and down, and given another event."""
    lines = text.splitlines()
    for n, line in enumerate(lines):
        if SYNC.match(line):
            before, after = lines[:n], lines[n + 1 :]
            yield [*before, *after]
            yield [*before, line, line, *after]
            yield [*before[:-1], line, before[-1], *after]
            yield [*before, after[0], line, *after[1:]]
            yield [*before, re.sub(r'(%slot|"EVENT_ID\d")]', '"EVENT_ID2"]', line), *after]


@pytest.mark.parametrize("compiled", [False, True])
def test_the_audit_misses_no_mutant_that_a_schedule_shows_to_be_wrong(compiled):
    text, x, every = DOUBLE, data((8, 64)), 2
    if compiled:
        plan = {"strategy": "isa_topk", "chunk": 1024}
        text = api.compile(program("topk", (1, 3000), plan=plan, k=8, nnan=True), "a2a3").ir
        x, every = data((1, 3000)), 7
    expected, caught, harmless = api.compile(text)(x), 0, 0
    for lines in list(mutants(text))[::every]:
        try:
            kernel = api.compile("\n".join(lines))
        except api.SortirError:
            continue  # moved above its operand, or below the terminator
        if kernel.audit().errors:
            caught += 1
            continue
        harmless += 1
        for seed in range(3):
            assert all(map(np.array_equal, kernel(x, seed=seed), expected))
    assert caught >= 10
    assert harmless >= 3


@pytest.mark.parametrize("text", [without("PIPE_MTE2", "PIPE_V"), edited((BARRIER, ""))])
def test_some_schedule_shows_a_race(text):
    kernel, x = api.compile(text), data((8, 64))

    def right(seed):
        try:
            return np.array_equal(kernel(x, seed=seed)[0], 2 * x)
        except api.SortirError:
            return False

    assert not all(map(right, range(4)))

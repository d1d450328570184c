"""Bounds that come from data, rare branches, unwritten memory and the limit on iterations."""

import double_text
import numpy as np
import pytest
from double_text import double
from tensix_text import errors, program

from sortir import api

END = 'pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID0"]\n    pto.wait'
STORE = "pto.tstore ins(%out : !tile) outs(%to : !part)"


def by_length(*edits, **options):
    return api.compile(double_text.by_length(*edits, **options))


def rules(kernel):
    return {finding.rule for finding in kernel.audit()}


def test_a_clamped_loop_is_proved_and_costs_its_longest_run():
    kernel, x = by_length(), np.ones((60, 64), np.float32)
    assert not rules(kernel) and kernel.audit().safe
    costs = [kernel.cost(inputs=[x, np.full((1, 8), n, np.int32)]).cycles for n in (-5, 9, 30, 99)]
    assert costs[0] < costs[1] < costs[2] == costs[3] == pytest.approx(kernel.cost().cycles)


def test_what_only_a_short_run_gets_wrong_is_found():
    assert rules(by_length(gives_rows=True)) == {"device-fault"}
    late = f"""%c17 = arith.constant 17 : index
      %is_17 = arith.cmpi eq, %n, %c17 : index
      scf.if %is_17 {{
        pto.set_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID5"]
      }}
      {STORE}"""
    waits = f'pto.wait_flag["PIPE_V", "PIPE_MTE2", "EVENT_ID5"]\n{END}'
    assert rules(by_length((STORE, late), (END, waits))) == {"flag-unpaired"}


@pytest.mark.parametrize("bound", ["minsi %length, %c4", "maxsi %length, %c1"])
def test_a_bound_must_be_clamped_on_both_sides(bound):
    kernel = by_length(clamp=f"%count = arith.{bound} : index")
    assert rules(kernel) == {"not-proved"}
    with pytest.raises(api.SortirError, match="not clamped"):
        kernel.cost()


def test_an_unlikely_branch_is_audited_both_ways_and_costs_nothing():
    def kernel(body, after=""):
        branch = f"""%rare = arith.cmpi eq, %length, %c0 : index
          scf.if %rare {{\n{body}\n}} {{sortir.unlikely}}\n{after}\n{END}"""
        return by_length((END, branch), clamp="%count = arith.addi %c4, %c0 : index")

    set_, wait = (f'pto.{x}_flag["PIPE_V", "PIPE_S", "EVENT_ID5"]' for x in ("set", "wait"))
    assert not rules(kernel(f"{set_}\n{wait}"))
    assert rules(kernel(wait)) == rules(kernel(set_, wait)) == {"flag-unpaired"}
    assert kernel(f"{set_}\n{wait}").cost().cycles == pytest.approx(kernel("").cost().cycles, abs=9)


def tensix_by_length(writer_word):
    def loop(word, body):
        return f"""%at = get_write_ptr(%n); %raw = load_from_l1(%at, {word}) {{bits = 32}}
          %length = arith.index_cast %raw : i32 to index
          %most = arith.minsi %length, 9 : index; %count = arith.maxsi %most, 1 : index
          for %i in %count {{; {body}; }}"""

    fetch = "%to = get_write_ptr(%n); noc_async_read_page(0, %x, %to); noc_async_read_barrier()"
    go, went = (
        "cb_reserve_back(%go, 1); cb_push_back(%go, 1)",
        "cb_wait_front(%go, 1); cb_pop_front(%go, 1)",
    )
    reader = f"{fetch}; {go}; {loop(0, go)}"
    return program(
        {"n": 1, "go": 2}, outputs={}, reader=reader, writer=f"{went}; {loop(writer_word, went)}"
    )


def test_the_threads_of_a_core_must_take_their_counts_from_one_word():
    assert not errors(tensix_by_length(0))
    assert errors(tensix_by_length(1)) == {"not-proved"}


@pytest.mark.parametrize(
    ("old", "culprit"),
    [("pto.tload ins(%from : !part) outs(%in : !tile)", "pto.tmuls"), (STORE, "func.return")],
)
def test_the_audit_finds_the_read_of_unwritten_memory_that_a_run_meets(old, culprit):
    kernel = api.compile(double(2, 4, (old, "")))
    [finding] = kernel.audit()
    with pytest.raises(api.DeviceFault, match="never written") as fault:
        kernel(np.ones((8, 64), np.float32))
    assert (finding.rule, finding.location) == ("device-fault", fault.value.location)
    assert finding.message.startswith(f"'{culprit}'")


def test_unwritten_bytes_stay_so_when_they_are_moved():
    move = """%at = get_write_ptr(%a); noc_async_read_page(0, %y, %at); noc_async_read_barrier()
        noc_async_write_page(0, %z, %at); noc_async_write_barrier()"""
    text = program({"a": 1}, outputs={"z": "32x32xbf16", "y": "32x32xbf16"}, reader=move)
    [finding] = api.compile(text).audit()
    assert "element [0, 0] of %z" in finding.message


@pytest.mark.parametrize(
    "loops", ["for %i in 2000000000 {; BODY; }", "for %i in 50000 {; for %j in 50000 {; BODY; }; }"]
)
def test_too_many_iterations_are_refused(loops):
    kernel = api.compile(
        program({}, inputs={}, outputs={}, reader=loops.replace("BODY", "noc_async_read_barrier()"))
    )
    for action in (kernel, kernel.audit, kernel.cost):
        with pytest.raises(
            api.SortirError, match=r"'scf.for' asks for 2,.00,000,000 .* 100,000,000"
        ):
            action()

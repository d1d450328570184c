"""Groups of cores that differ only in where they reach into tensors are walked once."""

import re

import pytest
from tensix_text import program

from sortir import api
from sortir.analysis import folding, timing
from sortir.interp.scheduler import Scheduler

# Each even core reads four tiles, from no regular place, and sends them to the odd core after it.
# That one stores them, and the pairs' places in the result come in a shuffled order.
WHO = """%x_at = get_absolute_logical_x(); %y_at = get_absolute_logical_y()
    %row = arith.muli %y_at, 8 : index; %core = arith.addi %row, %x_at : index
    %pair = arith.divui %core, 2 : index; %odd = arith.remui %core, 2 : index
    %is_odd = arith.cmpi eq, %odd, 1 : index; %is_fifth = arith.cmpi eq, %pair, 4 : index
    %peer = arith.xori %core, 1 : index
    %peer_x = arith.remui %peer, 8 : index; %peer_y = arith.divui %peer, 8 : index
    %box = get_write_ptr(%inbox); %counter = get_semaphore(%sent)"""
READER = f"""{WHO}
    if %is_odd {{
      cb_reserve_back(%inbox, 4); noc_semaphore_wait(%counter, 1); cb_push_back(%inbox, 4)
    }} else {{
      cb_reserve_back(%in, 4); %start = get_write_ptr(%in)
      %square = arith.muli %pair, %pair : index
      for %i in 4 {{
        %far = arith.addi %square, %i : index; %page = arith.minsi %far, 23 : index
        %offset = arith.muli %i, 2048 : index; %to = arith.addi %start, %offset : index
        %from = ttkernel.tensor_accessor.get_noc_addr(%x, %page, 0)
        noc_async_read(%from, %to, 2048)
      }}
      noc_async_read_barrier(); cb_push_back(%in, 4)
    }}"""
WRITER = f"""{WHO}
    if %is_odd {{
      cb_wait_front(%inbox, 4)
      %place = arith.xori %pair, 1 : index; %first = arith.muli %place, 4 : index
      for %i in 4 {{
        %page = arith.addi %first, %i : index
        %offset = arith.muli %i, 2048 : index; %from = arith.addi %box, %offset : index
        noc_async_write_page(%page, %y, %from)
      }}
      noc_async_write_barrier(); cb_pop_front(%inbox, 4)
    }} else {{
      cb_wait_front(%in, 4); %from = get_read_ptr(%in)
      %there = get_noc_addr(%peer_x, %peer_y, %box); noc_async_write(%from, %there, 8192)
      noc_async_write_barrier(); cb_pop_front(%in, 4)
      %full = get_noc_addr(%peer_x, %peer_y, %counter)
      noc_semaphore_inc(%full, 1); noc_async_atomic_barrier()
    }}"""


def pairs(old="", new="", count=6):
    assert old in READER + WRITER
    return program(
        {"in": 4, "inbox": 4},
        inputs={"x": "32x768xbf16"},
        outputs={"y": f"32x{128 * count}xbf16"},
        semaphores=["sent"],
        cores=2 * count,
        reader=READER.replace(old, new),
        writer=WRITER.replace(old, new),
    )


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(folding.log, "LEAST_SAVING", 0)


def both_audits(text):
    kernel = api.compile(text)
    short, full = kernel.audit(), kernel.audit(full_walk=True)
    assert (short, short.safe) == (full, full.safe)
    return {finding.rule for finding in short if finding.is_error}


def test_one_pair_is_walked_for_all(monkeypatch):
    walked, advance = [], Scheduler.advance

    def spy(scheduler, threads):
        walked.extend({thread.core for thread in threads} - {""})
        advance(scheduler, threads)

    monkeypatch.setattr(Scheduler, "advance", spy)
    kernel = api.compile(pairs())
    assert not kernel.audit() and len(walked) == 2
    assert kernel.cost().cores == 12 and len(walked) == 4


@pytest.mark.parametrize("budget", [0, 10**6])
def test_the_time_is_that_of_the_full_walk(monkeypatch, budget):
    kernel = api.compile(pairs(count=32))
    full = kernel.cost(full_walk=True)
    monkeypatch.setattr(timing, "STEP_BUDGET", budget)
    assert kernel.cost().cycles == pytest.approx(full.cycles, rel=0.02)


@pytest.mark.parametrize(
    ("name", "definition", "wrong", "rule"),
    [
        ("%page", "arith.minsi %far, 23", "24", "device-fault"),
        ("%place", "arith.xori %pair, 1", "0", "race"),
        ("%place", "arith.xori %pair, 1", "6", "device-fault"),
        ("%page", "arith.addi %first, %i", "%first", "race"),
        ("%to", "arith.addi %start, %offset", "%start", "race"),
        ("%peer", "arith.xori %core, 1", "1", "deadlock"),
    ],
)
def test_a_fault_in_one_pair_is_not_skipped(name, definition, wrong, rule):
    old = f"{name} = {definition} : index"
    new = f"%right = {definition} : index; {name} = arith.select %is_fifth, {wrong}, %right : index"
    assert rule in both_audits(pairs(old, new))


def test_every_deletion_of_a_synchronising_op_gets_the_same_findings():
    lines = pairs(count=4).splitlines()
    sites = [n for n, x in enumerate(lines) if re.search(r"barrier|\.cb_|noc_semaphore", x)]
    assert len(sites) == 14
    assert all(both_audits("\n".join(lines[:n] + lines[n + 1 :])) for n in sites)

"""Semaphores and remote buffers, between cores."""

import numpy as np
import pytest
from tensix_text import errors, exchange, program

from sortir import api
from support import data

X = data((32, 128), "bf16")


def test_a_remote_buffer_with_credits_both_ways_is_safe():
    kernel = api.compile(exchange())
    assert kernel.audit() == []
    assert all(np.array_equal(kernel(X, seed=seed)[0], X) for seed in range(4))


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        (
            "cb-remote-data-before-credit",
            "noc_async_write_barrier(); cb_pop",
            "noc_async_writes_flushed(); cb_pop",
        ),
        ("cb-remote-overwrite", "noc_semaphore_wait_min(%may_send, %round)", ""),
        (
            "cb-remote-page-count",
            "noc_async_write(%from, %there, 2048)",
            "%first = arith.cmpi eq, %tile, 0 : index; "
            "if %first {; noc_async_write(%from, %there, 2048); }",
        ),
        (
            "noc-unfinished",
            "noc_semaphore_inc(%full, 1); noc_async_atomic_barrier()",
            "noc_semaphore_inc(%full, 1)",
        ),
    ],
)
def test_a_broken_exchange(rule, old, new):
    assert rule in errors(exchange(old, new))


def collator(collect, work=""):
    """Core 0 runs `collect`; cores 1 and 2 run `work`, and then increment its `%done`."""
    increment = f"""
        %remote = get_noc_addr(0, 0, %count); {work}
        noc_semaphore_inc(%remote, 1); noc_async_atomic_barrier()"""
    reader = f"""
        %count = get_semaphore(%done); %start = get_semaphore(%go)
        on core 0 {{
          %all = get_noc_multicast_addr(1, 0, 2, 0, %start); {collect}
        }} else {{
          {increment}
        }}"""
    return program({}, outputs={}, semaphores=("done", "go"), cores=3, reader=reader)


def release(value):
    multicast = "noc_semaphore_set_multicast(%start, %all, 2); noc_async_write_barrier()"
    return f"noc_semaphore_set(%start, {value}); {multicast}"


def hangs(text):
    kernel = api.compile(text)
    for seed in range(40):
        try:
            kernel(X, seed=seed)
        except api.SortirError as fault:
            return "deadlock" in str(fault)
    return False


WAIT = "noc_semaphore_wait(%count, 2)"
STARTED = "noc_semaphore_wait(%start, 1)"
RESET = "noc_semaphore_set(%count, 0)"


@pytest.mark.parametrize(
    ("rule", "broken", "repaired"),
    [
        (
            "semaphore-overshoot",
            collator("noc_semaphore_wait(%count, 1)"),
            collator(WAIT),
        ),
        (
            "semaphore-reset-race",
            collator(f"{RESET}; {WAIT}"),
            collator(f"{RESET}; {release(1)}; {WAIT}", STARTED),
        ),
        (
            "semaphore-lost-release",
            collator(f"{release(1)}; {release(0)}; {WAIT}", STARTED),
            collator(f"{release(1)}; {WAIT}; {release(0)}", STARTED),
        ),
    ],
    ids=["overshoot", "reset", "toggle"],
)
def test_a_handshake_that_some_schedule_hangs(rule, broken, repaired):
    assert rule in errors(broken) and hangs(broken)
    assert not errors(repaired) and not hangs(repaired)


def test_an_increment_is_not_known_to_have_landed_before_its_barrier():
    def text(barrier):
        own = f"%self = get_noc_addr(0, 0, %start); noc_semaphore_inc(%self, 1); {barrier}"
        return collator(f"{own}; noc_semaphore_set(%start, 0); noc_async_atomic_barrier()")

    assert errors(text("")) == {"semaphore-reset-race"}
    assert not errors(text("noc_async_atomic_barrier()"))


def test_the_rules_of_a_multicast():
    wrong_count = release(1).replace("%all, 2", "%all, 3")
    assert errors(collator(wrong_count, STARTED)) == {"noc-multicast-count"}
    changed = release(1).replace("; noc_async", "; noc_semaphore_set(%start, 0); noc_async")
    assert errors(collator(changed, STARTED)) == {"noc-multicast-source"}

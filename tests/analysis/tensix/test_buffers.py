"""Circular buffers, DST and the state of compute calls: each rule, broken by one edit."""

import numpy as np
import pytest
from tensix_text import errors, loads, program, stores

from sortir import api
from support import data

COMPUTE = """
    compute_kernel_hw_startup(%in, %out); copy_init(%in)
    for %i in 4 {
      cb_wait_front(%in, 1); cb_reserve_back(%out, 1)
      tile_regs_acquire(); copy_tile(%in, 0, 0); tile_regs_commit()
      tile_regs_wait(); pack_tile(0, %out); tile_regs_release()
      cb_pop_front(%in, 1); cb_push_back(%out, 1)
    }"""
COPY = {"reader": loads("x", "in", 4), "compute": COMPUTE, "writer": stores("y", "out", 4)}
X = data((32, 128), "bf16")


def edited(kernel, old, new):
    assert old in COPY[kernel]
    return program({"in": 2, "out": 2}, **{**COPY, kernel: COPY[kernel].replace(old, new)})


def test_a_correct_program_lists_its_buffers_as_safe():
    kernel = api.compile(program({"in": 2, "out": 2}, **COPY))
    audit = kernel.audit()
    assert audit == []
    assert {name for name, _ in audit.safe} == {"%in", "%out", "DST"}
    assert all(np.array_equal(kernel(X, seed=seed)[0], X) for seed in range(3))


SORT = "copy_tile(%in, 0, 0); copy_tile(%in, 0, 1); topk_tile_init(); "
LOAD = "copy_tile(%in, 0, 0)"
EDITS = [
    ("cb-data-before-push", "reader", "noc_async_read_barrier()", "noc_async_writes_flushed()"),
    ("cb-read-before-pop", "writer", "noc_async_write_barrier()", ""),
    ("noc-unfinished", "writer", "noc_async_write_barrier()", "noc_async_writes_flushed()"),
    ("cb-credit-balance", "reader", "cb_push_back(%in, 1)", "cb_push_back(%in, 2)"),
    ("cb-credit-balance", "compute", "cb_pop_front(%in, 1)", "cb_pop_front(%in, 2)"),
    (
        "cb-left-over",
        "reader",
        "for %tile in 4 {",
        "for %n in 5 {; %tile = arith.remui %n, 4 : index",
    ),
    ("cb-reserve-before-write", "reader", "cb_reserve_back(%in, 1)", ""),
    ("cb-reserve-before-write", "compute", "cb_reserve_back(%out, 1)", ""),
    ("cb-wait-before-read", "writer", "cb_wait_front(%out, 1)", ""),
    ("cb-wait-before-read", "compute", LOAD, "copy_tile(%in, 1, 0)"),
    ("cb-unwritten-page", "reader", "noc_async_read_page(%tile, %x, %to)", ""),
    ("cb-capacity", "reader", "cb_reserve_back(%in, 1)", "cb_reserve_back(%in, 3)"),
    (
        "cb-single-owner",
        "writer",
        "for %tile in 4 {",
        "cb_reserve_back(%in, 0); cb_push_back(%in, 0); for %tile in 4 {",
    ),
    ("dst-access", "compute", "tile_regs_acquire();", ""),
    ("dst-access", "compute", "tile_regs_wait();", ""),
    ("dst-protocol", "compute", "tile_regs_commit()", ""),
    ("dst-protocol", "compute", "tile_regs_release()", ""),
    ("dst-unwritten", "compute", "pack_tile(0,", "pack_tile(1,"),
    ("compute-init", "compute", "copy_init(%in)", "transpose_init(%in)"),
    ("compute-init", "compute", "compute_kernel_hw_startup(%in, %out);", ""),
    ("compute-init", "compute", LOAD, f"{SORT}abs_tile_init(); topk_merge(0, 0, 32)"),
    ("topk-replay-start-phase", "compute", LOAD, f"{SORT}topk_local_sort(0, 0, 5, 3)"),
    (
        "topk-replay-start-phase",
        "compute",
        LOAD,
        f"{SORT}topk_local_sort(0, 0, 2); topk_rebuild(0, 0, 0, 8, 3, 0); "
        "topk_local_sort(0, 0, 5, 3)",
    ),
    (
        "topk-replay-rebuild",
        "compute",
        LOAD,
        f"{SORT}topk_rebuild(0, 0, 0, 8, 3, 0); topk_rebuild(0, 0, 0, 16, 4, 0)",
    ),
]


@pytest.mark.parametrize(("rule", "kernel", "old", "new"), EDITS, ids=[e[0] for e in EDITS])
def test_the_audit_names_the_rule_and_a_run_stops(rule, kernel, old, new):
    broken = api.compile(edited(kernel, old, new))
    assert rule in {finding.rule for finding in broken.audit() if finding.is_error}
    with pytest.raises(api.SortirError, match=r"<input>:\d+:\d+: error"):
        broken(X)


def test_a_finding_has_both_places_the_core_and_the_iteration():
    late = "%late = arith.cmpi ne, %tile, 2 : index; if %late {; noc_async_read_barrier(); }"
    text = edited("reader", "noc_async_read_barrier()", late)
    audit = api.compile(text).audit()
    finding = next(each for each in audit if each.rule == "cb-data-before-push")
    lines = [
        text.splitlines()[int(at.split(":")[1]) - 1]
        for at in (finding.location, finding.other_location)
    ]
    assert "cb_push_back" in lines[0] and "noc_async_read_page" in lines[1]
    assert (finding.verdict, finding.core, finding.iteration) == (
        "DATA-RACE",
        "reader of core (0, 0)",
        (2,),
    )
    assert "%in" not in dict(audit.safe) and "%out" in dict(audit.safe)


def test_unequal_counts_across_kernels_starve():
    text = edited("reader", "in 4", "in 3")
    assert "cb-starved" in errors(text)
    with pytest.raises(api.SortirError, match=r"(?s)deadlock.*cb_wait_front"):
        api.compile(text)(X)


@pytest.mark.parametrize(
    "calls",
    [
        "topk_local_sort(0, 0, 2); topk_merge(0, 0, 8); topk_local_sort(0, 0, 5, 3)",
        "topk_rebuild(0, 0, 0, 8, 3, 0); topk_tile_init(); topk_rebuild(0, 0, 0, 16, 4, 0)",
    ],
)
def test_the_replay_buffer_may_be_reused(calls):
    assert not errors(edited("compute", LOAD, SORT + calls))


def test_a_32_bit_transpose_and_top_k_overwrite_each_other():
    def text(calls):
        words = 'data_format = "UInt32", pages = 2'
        return program(
            {"in": words, "out": words},
            inputs={"x": "32x128xi32"},
            outputs={"y": "32x128xi32"},
            config="fp32_dest_acc_en = true",
            **{**COPY, "compute": COMPUTE.replace(LOAD, calls)},
        )

    start, load = "transpose_init(%in)", "transpose_tile(%in, 0, 0); transpose_tile(%in, 0, 1)"
    merge, overwritten = "topk_merge(0, 0, 32)", {"topk-replay-overwritten"}
    assert not errors(text(f"{start}; {load}; topk_tile_init(); {merge}"))
    assert errors(text(f"topk_tile_init(); {start}; {load}; {merge}")) == overwritten
    assert errors(text(f"{start}; topk_tile_init(); {load}; {merge}")) == overwritten


def batched(pages, tiles):
    """Reserves one page at a time, and pushes two."""
    reader = f"""
        for %pair in {tiles // 2} {{
          %base = get_write_ptr(%in)
          for %slot in 2 {{
            cb_reserve_back(%in, 1)
            %first = arith.muli %pair, 2 : index; %tile = arith.addi %first, %slot : index
            %offset = arith.muli %slot, 2048 : index; %to = arith.addi %base, %offset : index
            noc_async_read_page(%tile, %x, %to)
          }}
          noc_async_read_barrier(); cb_push_back(%in, 2)
        }}"""
    return program({"in": pages}, reader=reader, writer=stores("y", "in", tiles))


def test_reserving_one_page_repeatedly_is_legal_while_the_pages_are_free():
    assert not errors(batched(pages=4, tiles=4))
    assert np.array_equal(api.compile(batched(pages=4, tiles=4))(X)[0], X)
    assert errors(batched(pages=2, tiles=4))


def test_a_kernel_may_update_in_place_what_it_has_waited_for():
    compute = """
        compute_kernel_hw_startup(%in, %out); copy_init(%in); negative_tile_init()
        for %i in 4 {
          cb_wait_front(%in, 1); cb_reserve_back(%work, 1)
          tile_regs_acquire(); copy_tile(%in, 0, 0); negative_tile(0); tile_regs_commit()
          tile_regs_wait(); pack_tile(0, %work); tile_regs_release()
          cb_pop_front(%in, 1); cb_push_back(%work, 1); cb_wait_front(%work, 1)
          tile_regs_acquire(); copy_tile(%work, 0, 0); negative_tile(0); tile_regs_commit()
          tile_regs_wait(); pack_tile(0, %work); tile_regs_release()
          RECYCLE
          cb_reserve_back(%out, 1)
          tile_regs_acquire(); copy_tile(%work, 0, 0); tile_regs_commit()
          tile_regs_wait(); pack_tile(0, %out); tile_regs_release()
          cb_pop_front(%work, 1); cb_push_back(%out, 1)
        }"""

    def text(recycle):
        kernels = {**COPY, "compute": compute.replace("RECYCLE", recycle)}
        return program({"in": 2, "work": 1, "out": 2}, **kernels)

    recycled = text(
        "cb_reserve_back(%work, 1); cb_pop_front(%work, 1); cb_push_back(%work, 1); "
        "cb_wait_front(%work, 1)"
    )
    assert not errors(recycled)
    assert np.array_equal(api.compile(recycled)(X)[0], X)
    assert "cb-pack-unpack-order" in errors(text(""))


def test_a_page_that_is_pushed_unpacked_holds_an_old_tile():
    compute = """
        compute_kernel_hw_startup(%in, %out); copy_init(%in)
        for %i in 4 {
          cb_wait_front(%in, 1); cb_reserve_back(%work, 1); cb_reserve_back(%out, 1)
          %early = arith.cmpi ult, %i, 2 : index
          if %early {
            tile_regs_acquire(); copy_tile(%in, 0, 0); tile_regs_commit()
            tile_regs_wait(); pack_tile(0, %work); tile_regs_release()
          }
          cb_pop_front(%in, 1); cb_push_back(%work, 1); cb_wait_front(%work, 1)
          tile_regs_acquire(); copy_tile(%work, 0, 0); tile_regs_commit()
          tile_regs_wait(); pack_tile(0, %out); tile_regs_release()
          cb_pop_front(%work, 1); cb_push_back(%out, 1)
        }"""
    text = program({"in": 2, "work": 2, "out": 2}, **{**COPY, "compute": compute})
    assert errors(text) == {"cb-unwritten-page"}


def test_a_buffer_without_credits_is_scratch():
    move = """
        %at = get_write_ptr(%scratch); noc_async_read_page(0, %x, %at); {}
        noc_async_write_page(0, %y, %at); noc_async_write_barrier(); noc_async_read_barrier()"""
    text = program({"scratch": 1}, reader=move.format("noc_async_read_barrier(); "))
    assert [finding.message for finding in api.compile(text).audit()] == [
        "'func.return' reads element [0, 32] of %y, which was never written"
    ]
    assert errors(program({"scratch": 1}, reader=move.format(""))) == {"race"}


def counting(read, pages=4):
    """A reader that looks at its buffer's counters, after `pages` pages have gone through."""
    batch = min(pages, 4096)
    reader = f"""
        for %i in {pages // batch} {{; cb_reserve_back(%q, {batch}); cb_push_back(%q, {batch}); }}
        %received = get_cb_tiles_received_ptr(%q); %acked = get_cb_tiles_acked_ptr(%q)
        {read}"""
    writer = (
        f"for %i in {pages // batch} {{; cb_wait_front(%q, {batch}); cb_pop_front(%q, {batch}); }}"
    )
    queue = 'data_format = "UInt32", pages = 4096, page_size = 16'
    return program({"q": queue}, outputs={}, reader=reader, writer=writer)


def test_counters_are_read_past_the_cache():
    load = "%a = load_from_l1(%acked, 0)"
    assert errors(counting(load)) == {"cb-cached-counter"}
    assert not errors(counting(f"invalidate_l1_cache(); {load}"))
    assert not errors(counting("%a = reg_read(%acked)"))


def test_counters_wrap_at_16_bits():
    both = "%r = reg_read(%received); %a = reg_read(%acked)"
    compared = f"{both}; %behind = arith.cmpi ult, %a, %r : i32"
    subtracted = f"{both}; %d = arith.subi %r, %a : i32; %n = arith.trunci %d : i32 to i16"
    assert errors(counting(compared, pages=1 << 17)) == {"cb-counter-wrap"}
    assert [each.verdict for each in api.compile(counting(compared)).audit()] == ["LATENT"]
    kernel = api.compile(counting(subtracted, pages=1 << 17))
    assert kernel.audit() == [] and kernel(X) == ()


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("store_to_l1(%word, %from, %index)", {"cb-unknown-index"}),
        ("store_to_l1(%word, %from, 7)", set()),
        ("store_to_l1(%word, %from, 1024)", {"device-fault"}),
        ("cb_reserve_back(%in, 0)", {"not-proved"}),
        ("invalidate_l1_cache()", {"not-proved"}),
    ],
)
def test_control_flow_that_depends_on_data_is_covered_or_not_proved(body, found):
    branch = f"""%from = get_read_ptr(%in)
        %word = load_from_l1(%from, 0); %index = arith.index_cast %word : i32 to index
        %small = arith.cmpi ult, %index, 8 : index; if %small {{; {body}; }}"""
    writer = stores("y", "in", 4).replace("%from = get_read_ptr(%in)", branch)
    audit = api.compile(program({"in": 2}, reader=COPY["reader"], writer=writer)).audit()
    assert {finding.rule for finding in audit} == found
    assert ("%in" in dict(audit.safe)) == (not found)

"""Eight bugs of tt-metal, each cut down to its shape and set beside its repair."""

import numpy as np
import pytest
from tensix_text import errors, exchange, loads, program, stores

from sortir import api
from support import data


def pop_while_writing(fixed):
    """tt-metal issue 50317: top-k's writer pops a page that its NoC write is still reading."""
    steps = ["noc_async_write_barrier()", "cb_pop_front(%in, 1)"]
    writer = f"""
        for %tile in 4 {{
          cb_wait_front(%in, 1); %from = get_read_ptr(%in); noc_async_write_page(%tile, %y, %from)
          {"; ".join(steps if fixed else steps[::-1])}
        }}"""
    return program({"in": 2}, reader=loads("x", "in", 4), writer=writer)


def in_pairs(in_pages, out_pages):
    compute = """
        compute_kernel_hw_startup(%in, %out); copy_init(%in)
        for %pair in 2 {
          cb_wait_front(%in, 2); cb_reserve_back(%out, 2); tile_regs_acquire()
          copy_tile(%in, 0, 0); copy_tile(%in, 1, 1); tile_regs_commit(); tile_regs_wait()
          pack_tile(0, %out); pack_tile(1, %out); tile_regs_release()
          cb_pop_front(%in, 2); cb_push_back(%out, 2)
        }"""
    buffers = {"in": in_pages, "out": out_pages}
    return program(
        buffers, reader=loads("x", "in", 4), compute=compute, writer=stores("y", "out", 4)
    )


def push_across_the_wrap(fixed):
    """tt-metal pull 43657: a push and an indexed access straddle the end of the buffer."""
    return in_pairs(4, 4 if fixed else 3)


def pop_across_the_wrap(fixed):
    """tt-metal pull 42883: a pop straddles the end of the buffer."""
    return in_pairs(4 if fixed else 3, 4)


def exit_without_popping(fixed):
    """tt-metal issue 46791: kernels wait for a constant tile, and end without popping it."""
    writer = (
        f"cb_wait_front(%scale, 1); {stores('y', 'in', 4)}" + "; cb_pop_front(%scale, 1)" * fixed
    )
    reader = loads("x", "scale", 1) + loads("x", "in", 4)
    return program({"in": 2, "scale": 1}, reader=reader, writer=writer)


def unpack_while_packing(fixed):
    """tt-metal pull 56894: a top-k test unpacks tiles that are still being packed."""
    handover = "cb_push_back(%work, 1); cb_wait_front(%work, 1)"
    compute = f"""
        compute_kernel_hw_startup(%in, %out); copy_init(%in)
        for %i in 4 {{
          cb_wait_front(%in, 1); cb_reserve_back(%work, 1); cb_reserve_back(%out, 1)
          {"" if fixed else handover}
          tile_regs_acquire(); copy_tile(%in, 0, 0); tile_regs_commit()
          tile_regs_wait(); pack_tile(0, %work); tile_regs_release()
          {handover if fixed else ""}
          tile_regs_acquire(); copy_tile(%work, 0, 0); tile_regs_commit()
          tile_regs_wait(); pack_tile(0, %out); tile_regs_release()
          cb_pop_front(%in, 1); cb_pop_front(%work, 1); cb_push_back(%out, 1)
        }}"""
    buffers = {"in": 2, "work": 1, "out": 2}
    return program(
        buffers, reader=loads("x", "in", 4), compute=compute, writer=stores("y", "out", 4)
    )


def increment_without_barrier(fixed):
    """tt-metal issue 27726: sort increments semaphores with no atomic barrier."""
    return exchange() if fixed else exchange("noc_async_atomic_barrier()", "")


def reusing_dest(gate):
    """Copies each face to DST, takes it back into SrcA, and copies it again."""
    compute = f"""
        compute_kernel_hw_startup(%in, %out)
        for %i in 4 {{
          cb_wait_front(%in, 1); cb_reserve_back(%out, 1); tile_regs_acquire()
          for %face in 4 {{
            llk.unpacr(%in, 0, %face) {{src = "A", flip = true}}
            llk.mova2d(0, %face); llk.setrwc() {{clear = "A"}}
            llk.zerosrc() {{src = "A", wait_like_unpacr = true}}; llk.set_dvalid() {{src = "A"}}
            {gate and f'llk.stallwait() {{block = "STALL_MATH", wait = "{gate}"}}'}
            llk.movd2a(0, %face); llk.mova2d(1, %face); llk.setrwc() {{clear = "A"}}
          }}
          tile_regs_commit(); tile_regs_wait(); pack_tile(1, %out); tile_regs_release()
          cb_pop_front(%in, 1); cb_push_back(%out, 1)
        }}"""
    buffers = {"in": 2, "out": 2}
    return program(
        buffers, reader=loads("x", "in", 4), compute=compute, writer=stores("y", "out", 4)
    )


def ungated_move(fixed):
    """tt-metal pull 54683: a late ZEROSRC erases the rows of an ungated MOVD2A."""
    return reusing_dest("MATH|SRCA_VLD" if fixed else "")


def wait_without_drain(fixed):
    """tt-metal issue 55106: waits for a valid bank lack the MATH drain."""
    return reusing_dest("MATH|SRCA_VLD" if fixed else "SRCA_VLD")


BUGS = {
    pop_while_writing: "cb-read-before-pop",
    push_across_the_wrap: "cb-wrap",
    pop_across_the_wrap: "cb-wrap",
    exit_without_popping: "cb-left-over",
    unpack_while_packing: "cb-pack-unpack-order",
    increment_without_barrier: "noc-unfinished",
    ungated_move: "DEST2SRC_WAIT_UNSEEN",
    wait_without_drain: "DEST2SRC_NO_MATH_DRAIN",
}


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.__name__)
def test_the_bug_is_caught_and_its_repair_is_safe(bug):
    assert BUGS[bug] in errors(bug(fixed=False))
    repaired, x = api.compile(bug(fixed=True)), data((32, 128), "bf16")
    assert repaired.audit() == []
    assert np.array_equal(repaired(x)[0], x)

"""Whether the networks see the sign of a bf16 zero depends on the init before the load."""

import numpy as np
import pytest
from tensix_text import loads, program, stores

from sortir import api
from sortir.interp.memory import DTYPES


def ranked_zeros(load, before):
    """Merges a tile of −0 with a tile of +0, whose indices are tiles of 1.0 and 2.0."""
    text = program(
        {"in": 4, "out": 1, "halves": 'data_format = "UInt16", pages = 1'},
        outputs={"y": "32x32xbf16"},
        reader=loads("x", "in", 4),
        compute=f"""
            compute_kernel_hw_startup(%in, %out); {before}; topk_tile_init()
            cb_wait_front(%in, 4); tile_regs_acquire()
            for %tile in 4 {{; {load}_tile(%in, %tile, %tile); }}
            topk_merge(0, 0, 32); tile_regs_commit(); cb_pop_front(%in, 4)
            cb_reserve_back(%out, 1); tile_regs_wait(); pack_tile(2, %out); tile_regs_release()
            cb_push_back(%out, 1)""",
        writer=stores("y", "out", 1),
    )
    return text, np.tile(np.repeat([-0.0, 0.0, 1, 2], 32), (32, 1)).astype(DTYPES["bf16"])


@pytest.mark.parametrize(
    ("load", "before", "winner"),
    [
        ("copy", "copy_init(%in)", 2),
        ("copy", "copy_init(%in); reconfig_data_format_srca(%in)", 1),
        ("transpose", "transpose_init(%in)", 1),
        ("transpose", "copy_init(%in); transpose_init(%in)", 2),
        ("transpose", "reconfig_data_format_srcb(%halves); transpose_init(%in)", 2),
    ],
)
def test_negative_zero_loses_only_while_the_flag_is_set(load, before, winner):
    text, x = ranked_zeros(load, before)
    assert (api.compile(text)(x)[0] == winner).all()

"""The machine, from DRAM to DRAM, against top-k calls that were recorded on ttsim."""

import json

import numpy as np
import pytest
from tensix_text import loads, program, stores

from sortir import api
from sortir.interp.memory import DTYPES

MODES = {
    "bf16_u16": ("bf16", "ui16", '"Float16_b"', '"UInt16"', ""),
    "fp32_u32": (
        "f32",
        "ui32",
        '"Float32", unpack_to_dest = true',
        '"UInt32"',
        "fp32_dest_acc_en = true",
    ),
}
OPERANDS = {
    "topk_local_sort": ("idir", "i_end_phase", "i_start_phase", "i_end_step", "i_start_step"),
    "topk_merge": ("m_iter", "k"),
    "topk_rebuild": ("idir", "m_iter", "k", "logk", "skip_second"),
}


def call(fields):
    operands = ", ".join(str(int(fields[name])) for name in OPERANDS[fields["fn"]])
    ascending = fields["fn"] == "topk_merge" and fields["idir"]
    return f"{fields['fn']}(0, {operands})" + " {idir = true}" * bool(ascending)


def slab_program(mode, calls, target):
    value, index, value_format, index_format, config = MODES[mode]
    load = """
        reconfig_data_format_srca(%v); copy_init(%v); copy_tile(%v, 0, 0); copy_tile(%v, 1, 1)
        reconfig_data_format_srca(%i); copy_init(%i); copy_tile(%i, 0, 2); copy_tile(%i, 1, 3)"""
    formats = {"v": value_format, "i": index_format, "ov": value_format, "oi": index_format}
    return program(
        {name: f"data_format = {format}, pages = 2" for name, format in formats.items()},
        inputs={"x": f"64x32x{value}", "n": f"64x32x{index}"},
        outputs={"y": f"64x32x{value}", "m": f"64x32x{index}"},
        target=target,
        config=config,
        reader=loads("x", "v", 2) + loads("n", "i", 2),
        compute=f"""
            compute_kernel_hw_startup(%v, %ov); topk_tile_init()
            cb_wait_front(%v, 2); cb_wait_front(%i, 2); tile_regs_acquire()
            {load}
            {"; ".join(map(call, calls))}
            tile_regs_commit(); cb_pop_front(%v, 2); cb_pop_front(%i, 2); tile_regs_wait()
            cb_reserve_back(%ov, 2); pack_tile(0, %ov); pack_tile(1, %ov); cb_push_back(%ov, 2)
            pack_reconfig_data_format(%oi)
            cb_reserve_back(%oi, 2); pack_tile(2, %oi); pack_tile(3, %oi); cb_push_back(%oi, 2)
            tile_regs_release()""",
        writer=stores("y", "ov", 2) + stores("m", "oi", 2),
    )


def slab(lanes, base, dtype):
    return np.tile(np.array([[int(w, base) for w in lane.split()] for lane in lanes], dtype).T, 4)


def misuses_the_replay_buffer(calls):
    rebuilt = {fields["k"] for fields in calls if fields["fn"] == "topk_rebuild"}
    return len(rebuilt) > 1 or any(fields.get("i_start_phase") for fields in calls[:1])


@pytest.mark.parametrize("mode", MODES)
def test_every_call_is_reproduced_bit_for_bit(shared, mode):
    vectors = json.loads((shared / "data" / "tensix_vectors.json").read_text())["modes"][mode]
    value, word = (DTYPES[name] for name in MODES[mode][:2])
    x = slab(vectors["input_values"], 16, word).view(value)
    positions = np.tile(np.arange(64, dtype=word)[:, None], 32)
    assert vectors["cases"]
    for case in vectors["cases"]:
        target = case["produced_by"][0].removeprefix("ttsim-")
        kernel = api.compile(slab_program(mode, case["calls"], target))
        options = ["ttsim-ties"]
        if misuses_the_replay_buffer(case["calls"]):
            with pytest.raises(api.SortirError, match="topk-replay-"):
                kernel(x, positions)
            options.append("stale-replay")
        values, indices = kernel(x, positions, options=options)
        assert np.array_equal(values.view(word), slab(case["values"], 16, word)), case["calls"]
        assert np.array_equal(indices, slab(case["indices"], 10, word)), case["calls"]

"""Tensors, transfers, faults, options and costs of the Tensix machine."""

from pathlib import Path

import numpy as np
import pytest
from tensix_text import loads, program, stores

from sortir import api
from sortir.dialects.ttkernel import CHIPS, costs
from sortir.interp.memory import DTYPES, Fault
from sortir.interp.tensix import tensors
from support import data

X = data((32, 128), "bf16")


@pytest.mark.parametrize("shape", [(), (5,), (33, 70), (2, 3, 40)])
def test_tiling_is_undone_by_download(shape):
    tensor, x = tensors.allocate("x", shape, DTYPES["f32"]), np.asarray(data((*shape, 1))[..., 0])
    tensors.upload(tensor, x, np.random.default_rng(0))
    assert np.array_equal(tensors.download(tensor), x)


def test_a_tile_is_four_faces_and_its_padding_is_hostile():
    tensor, x = tensors.allocate("x", (20, 20), DTYPES["f32"]), data((20, 20))
    tensors.upload(tensor, x, np.random.default_rng(0))
    cells = tensor.memory.data.view(np.float32)
    r, c = np.indices(x.shape)
    assert np.array_equal(cells[256 * (2 * (r // 16) + c // 16) + 16 * (r % 16) + c % 16], x)
    assert np.isnan(cells).any() and np.isposinf(cells).any() and np.isneginf(cells).any()


def test_a_view_must_keep_the_tiles():
    def view(before, after):
        return tensors.view(tensors.allocate("x", before, DTYPES["f32"]), after, DTYPES["i32"])

    assert view((2, 32, 50), (64, 50)).shape == (64, 50)
    with pytest.raises(Fault, match="tiles differ"):
        view((2, 3, 50), (6, 50))


AT = "%at = get_write_ptr(%q); %odd = arith.addi %at, 16 : index; "
FAULTS = {
    "reader": {
        "tile 4 of %x, which has 4": "noc_async_read_page(4, %x, %at)",
        "tile -1 of %x": "%n = arith.subi 0, 1 : index; noc_async_read_page(%n, %x, %at)",
        "equal modulo 32": "noc_async_read_page(0, %x, %odd)",
        "in no circular buffer": "noc_async_read_page(0, %x, 0)",
        r"bytes \[0, 4096\) of a tile": "%a = ttkernel.tensor_accessor.get_noc_addr(%x, 0, 0); "
        "noc_async_read(%a, %at, 4096)",
        "read-only": "noc_async_write_page(0, %x, %at)",
        "never written": "%w = load_from_l1(%at, 0)",
        r"core \(1, 0\), which is not among": "%a = get_noc_addr(1, 0, %at)",
        "address of a semaphore": "noc_semaphore_set(%at, 1)",
        r"element \[0, 0\] of %y, which was never written": "",
    },
    "compute": {
        "tile 8 of DST, which exposes 8": "abs_tile(8)",
        "needs fp32_dest_acc_en": "topk_fuse_tile(0) {largest = true}",
        "logarithm of k = 8": "topk_rebuild(0, 0, 0, 8, 4, 0)",
        "only steps 6 and 5": "topk_local_sort(0, 0, 5, 5, 0, 6)",
        "k must be one of": "%k = arith.addi 1, 1 : index; topk_merge(0, 0, %k)",
    },
}
PROLOGUES = {
    "reader": AT,
    "compute": "compute_kernel_hw_startup(%q, %q); abs_tile_init(); tile_regs_acquire(); ",
}


@pytest.mark.parametrize(("kernel", "message"), [(k, m) for k in FAULTS for m in FAULTS[k]])
def test_faults_are_located(kernel, message):
    text = program({"q": 2}, **{kernel: PROLOGUES[kernel] + FAULTS[kernel][message]})
    with pytest.raises(api.SortirError, match=rf"<input>:\d+:\d+: error: .*{message}"):
        api.compile(text)(X)


def test_a_read_lands_no_earlier_than_its_barrier():
    reader = f"""{AT}
        noc_async_read_page(0, %x, %at); noc_async_read_barrier(); noc_async_read_page(1, %x, %at)
        noc_async_write_page(0, %y, %at); noc_async_write_barrier(); noc_async_read_barrier()"""
    text = program({"q": 1}, outputs={"y": "32x32xbf16"}, reader=reader)
    assert np.array_equal(api.compile(text)(X)[0], X[:, :32])


def test_the_example_is_right_only_under_the_emulator_until_it_rebuilds():
    text = (Path(__file__).parents[3] / "examples/emulator_only.mlir").read_text()
    x = data((64, 32), "bf16")
    wanted = np.sort(x.astype(np.float32), 0)[:31:-1]
    assert np.array_equal(api.compile(text)(x, options=["emulator"])[0], wanted)
    assert not np.array_equal(api.compile(text)(x)[0], wanted)
    assert np.array_equal(api.compile(text.replace("// Missing: ", ""))(x)[0], wanted)


def test_cores_share_the_bandwidth_of_dram():
    def cycles(cores):
        reader = (
            f"{AT} for %i in 100 {{; noc_async_read_page(0, %x, %at); }}; noc_async_read_barrier()"
        )
        return api.compile(program({"q": 1}, cores=cores, reader=reader)).cost().cycles

    fabric, size = costs.fabric(CHIPS["wormhole"]), 100 * 2048
    fixed = costs.LAUNCH_CYCLES + fabric.dram_latency
    assert cycles(1) == pytest.approx(fixed + size / fabric.link_bytes_per_cycle, rel=0.05)
    assert cycles(32) == pytest.approx(fixed + 32 * size / fabric.dram_bytes_per_cycle, rel=0.05)


def test_a_second_page_overlaps_reading_with_writing():
    def cycles(pages):
        text = program({"q": pages}, reader=loads("x", "q", 4), writer=stores("y", "q", 4))
        return api.compile(text).cost().cycles

    assert cycles(2) < cycles(1)

"""The C++ is checked as text, and the Python by running it against a recording `ttnn`."""

import re
import runpy
import sys

import numpy as np
import pytest
import ttnn_stand_in
from tensix_text import exchange, loads, program, stores
from xdsl.dialects.builtin import i32

import support
from sortir import api
from sortir.dialects import ttkernel as tt
from sortir.emit.tensix.kernel import KernelPrinter

CALLS = [op for op in tt.TTKernel.operations if issubclass(op, tt.CallOp)]


def emitted(text, folder, **options):
    """The program's own files."""
    paths = api.compile(text, **options).emit(folder)
    return {x.name: x.read_text() for x in paths if not re.search("check|README", x.name)}


@pytest.fixture
def ttnn(monkeypatch):
    monkeypatch.setitem(sys.modules, "ttnn", fake := ttnn_stand_in.module())
    return fake


@pytest.fixture
def keep_unused(monkeypatch):
    monkeypatch.setattr(KernelPrinter, "PURE", ())


def tensor(ttnn, *shape, dtype="bfloat16", where="dram"):
    return ttnn.allocate_tensor_on_device(shape, dtype, ttnn.TILE_LAYOUT, ttnn.device, where)


def entry(folder, name="main"):
    return runpy.run_path(str(folder / "program.py"))[name]


def test_the_program_hands_each_kernel_the_arguments_that_it_reads(tmp_path, ttnn):
    files = emitted(exchange(), tmp_path)
    x = tensor(ttnn, 32, 128)
    y = entry(tmp_path)(x)
    ((tensors, launched),) = (call.args for call in ttnn.generic_op.call_args_list)
    assert tensors == [x, y]
    assert [cb.total_size for cb in launched.cbs] == [4096, 2048]
    assert len(launched.semaphores) == 2
    reader, writer = launched.kernels
    assert (reader.kernel_source, writer.kernel_source) == (
        files["reader.cpp"],
        files["writer.cpp"],
    )
    assert reader.config is ttnn.ReaderConfigDescriptor()
    assert reader.compile_time_args == [0, 1, 0, 1, "layout", "layout"]
    assert reader.common_runtime_args == [x.address, y.address]
    for line in (
        "constexpr uint32_t inbox = get_compile_time_arg_val(1);",
        "constexpr uint32_t sent = get_compile_time_arg_val(3);",
        "constexpr auto x_layout = TensorAccessorArgs<4>();",
        "y_layout = TensorAccessorArgs<x_layout.next_compile_time_args_offset()>();",
        "const auto x = TensorAccessor(x_layout, get_common_arg_val<uint32_t>(0));",
    ):
        assert line in files["reader.cpp"]


def test_cores_and_ramps_are_those_of_the_ir(tmp_path, ttnn):
    text = support.program("topk", (32, 4096), "bf16", k=8, nnan=True)
    files = emitted(text, tmp_path, target="blackhole", strategy="vendor")
    assert all("topk 32x4096xbf16 k=8 nnan: ttnn-topk-multi-core" in x for x in files.values())
    assert all("Target: blackhole, with ttnn 0.81.1" in x for x in files.values())
    ttnn.device.chip, ttnn.device.grid = ttnn.Arch.BLACKHOLE, (11, 10)
    values, indices = entry(tmp_path)(tensor(ttnn, 32, 4096))
    assert (values.shape, indices.shape, indices.dtype) == ((32, 8), (32, 8), ttnn.int32)
    tensors, launched = ttnn.generic_op.call_args_list[0].args
    assert (tensors[1].data == np.arange(4096)).all()
    assert launched.kernels[0].core_ranges == [((0, 0), (10, 0)), ((0, 1), (4, 1))]
    assert launched.kernels[-1].core_ranges == [((5, 1), (5, 1))]
    assert emitted(text, tmp_path / "again", target="blackhole", strategy="vendor") == files


def test_a_result_is_allocated_in_its_final_shape(tmp_path, ttnn):
    emitted(support.program("topk", (2, 32, 64), "bf16", k=8), tmp_path, target="wormhole")
    x = tensor(ttnn, 2, 32, 64)
    assert [each.shape for each in entry(tmp_path)(x)] == [(2, 32, 8)] * 2
    assert x in ttnn.generic_op.call_args_list[0].args[0]
    ttnn.reshape.assert_not_called()


def test_the_program_refuses_another_shape(tmp_path, ttnn):
    emitted(exchange(), tmp_path)
    with pytest.raises(ValueError, match=r"\[32, 128\].*not.*\[32, 64\]"):
        entry(tmp_path)(tensor(ttnn, 32, 64))


def test_exact_unpacking_reaches_the_compute_descriptor(tmp_path, ttnn):
    buffers = {"a": 1, "b": 'data_format = "Float32", pages = 1, unpack_to_dest = true'}
    emitted(program(buffers, compute="", config="fp32_dest_acc_en = true"), tmp_path)
    entry(tmp_path)(tensor(ttnn, 32, 128))
    config, mode = ttnn.generic_op.call_args.args[1].kernels[0].config, ttnn.UnpackToDestMode
    assert config.fp32_dest_acc_en
    assert config.unpack_to_dest_mode == [mode.Default, mode.UnpackToDestFp32, *[mode.Default] * 30]


@pytest.mark.parametrize(
    ("kind", "op", "cpp"),
    [
        (
            "compute",
            "topk_local_sort(0, 1, 5)",
            "topk_local_sort(dst0, /*idir=*/1, /*i_end_phase=*/5);",
        ),
        ("compute", "topk_merge(0, 0, 32) {idir = true}", "topk_merge</*idir=*/true>(dst0, "),
        (
            "compute",
            "topk_merge(0, 0, 32) {fused = true}",
            "topk_merge</*idir=*/false, /*stable_sort=*/false, DST_ACCUM_MODE, /*fused=*/true>(",
        ),
        (
            "compute",
            'topk_local_sort(0, 0, 4) {stable_sort = true, tie_order = "Ascending"}',
            "<true, DST_ACCUM_MODE, false, false, TopkTieOrder::Ascending>(dst0, 0, 4);",
        ),
        ("compute", "topk_fuse_tile(0) {largest = false}", "topk_fuse_tile<false>(dst0);"),
        (
            "compute",
            "pack_tile(1, %a, 2) {out_of_order_output = true}",
            "pack_tile<true>(dst1, a, 2);",
        ),
        (
            "compute",
            'sfpu_reduce(0) {pool_type = "SUM", data_format = "Float32"}',
            "sfpu_reduce<PoolType::SUM, DataFormat::Float32>(dst0);",
        ),
        ("compute", "isnan_tile(0)", '#include "api/compute/eltwise_unary/isinf_isnan.h"'),
        ("reader", "%w = load_from_l1(64, 3) {bits = 16}", "in_l1<uint16_t>(64)[3];"),
        ("reader", "%at = tensor_accessor.get_noc_addr(%x, 2, 64)", "at = x.get_noc_addr(2, 64);"),
        ("reader", "%at = get_noc_addr(2, 3, 64)", "get_noc_addr(noc_x(2), noc_y(3), 64);"),
        ("reader", "%at = get_noc_multicast_addr(0, 1, 2, 3, 64)", "addr(noc_x(0), noc_y(1), "),
        ("writer", "%at = get_noc_multicast_addr(0, 1, 2, 3, 64)", "addr(noc_x(2), noc_y(3), "),
    ],
)
def test_spelling(tmp_path, keep_unused, kind, op, cpp):
    op = op.replace("tensor_accessor", "ttkernel.tensor_accessor")
    source = emitted(program({"a": 4}, **{kind: op}), tmp_path)[f"{kind}.cpp"]
    assert cpp in source or cpp in re.sub(r"/\*\w+=\*/|(?<=\()\n +", "", source)


def test_sorts_beside_rebuilds_get_one_flat_function_each(tmp_path):
    """Left inline, they either do not compile or outgrow the room for kernels."""
    rebuilds = "topk_rebuild(0, 1, 0, 64, 6, 0); " * 3
    text = program({}, compute=f"for %up in 2 {{; topk_local_sort(0, %up, 5); }}; {rebuilds}")
    source = emitted(text, tmp_path)["compute.cpp"]
    assert source.count("[[gnu::noinline, gnu::flatten]]") == 2
    assert "topk_local_sort_0_x_5(int idir) {\n    topk_local_sort(/*idst=*/0, idir, " in source
    assert "topk_local_sort_0_x_5(up);" in source
    assert source.count("topk_rebuild(") == 1
    assert source.count("topk_rebuild_0_1_0_64_6_0();") == 3


def every_call(target="wormhole"):
    """A program that makes each call of the dialect once, with the first legal arguments."""
    values = {tt.CB: "%a", tt.SEMAPHORE: "%s", tt.NOC_ADDR: "%far", i32: "%word"}
    start = "%word = arith.constant 1 : i32"
    lines = {"compute": [start], "reader": [start, "%far = get_noc_addr(0, 0, 64)"]}
    for n, op in enumerate(CALLS):
        definition, operands = op.get_irdl_definition(), []
        for name, operand in definition.operands:
            if type(operand).__name__ == "OperandDef":
                fits = (text for type, text in values.items() if operand.constr.verifies([type]))
                index = operand.constr.verifies([tt.INDEX])
                operands.append(str(op.LIMITS.get(name, [1])[0]) if index else next(fits, "%x"))
        settings = ", ".join(
            f"{name} = true"
            if True in op.LIMITS.get(name, [True])
            else f'{name} = "{op.LIMITS[name][0]}"'
            for name, each in definition.properties.items()
            if each.default_value is None or True in op.LIMITS.get(name, ())
        )
        result = f"%r{n} = " * len(op.RESULT)
        kind = "reader" if op.THREADS & tt.Thread.READER else "compute"
        lines[kind].append(f"{result}{op.name}({', '.join(operands)}) {{{settings}}}")
    kernels = {kind: "\n".join(text) for kind, text in lines.items()}
    return program({"a": 4}, semaphores=["s"], target=target, **kernels)


def test_every_call_can_be_emitted(tmp_path, keep_unused):
    source = "".join(emitted(every_call(), tmp_path).values())
    for op in set(CALLS) - {tt.LoadFromL1Op, tt.StoreToL1Op}:
        assert re.search(rf"\b{op.name.split('.')[-1]}[<(]", source), op.name


def test_a_called_function_takes_its_tensor_as_a_template(tmp_path):
    text = program({"a": 1}, reader="func.call @fetch(%x) : (memref<32x128xbf16>) -> ()")
    fetch = """func.func private @fetch(%t: memref<32x128xbf16>) {
      %zero = arith.constant 0 : index
      ttkernel.noc_async_read_page(%zero, %t, %zero)
      func.return
    }}"""
    source = emitted(text.rstrip()[:-1] + fetch, tmp_path)["reader.cpp"]
    assert "template <typename Accessor>\ninline void fetch(const Accessor& t) {" in source
    assert "kernels::fetch(x);" in source


def test_names_stay_names(tmp_path, ttnn):
    text = program(
        {"cb_push_back": 1},
        inputs={"ttnn": "32x128xbf16"},
        outputs={"class": "32x128xbf16"},
        reader=loads("ttnn", "cb_push_back", 4),
        writer=stores("class", "cb_push_back", 4),
    )
    text = text.replace("@main", "@import").replace("@reader", '@"../a\\"b\\n"')
    files = emitted(text, tmp_path)
    assert set(files) == {"program.py", "a_b.cpp", "writer.cpp"}
    assert "cb_push_back(cb_push_back_2, 1);" in files["a_b.cpp"]
    assert "noc_async_write_page(tile, class_2, from);" in files["writer.cpp"]
    assert entry(tmp_path, "import_2")(tensor(ttnn, 32, 128)).shape == (32, 128)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (program({}, outputs={"y": "32x32xf16"}, reader=""), "tensor of f16"),
        (program({"a": 1}, inputs={}, outputs={}, reader=""), "uses no tensor"),
    ],
    ids=["type", "tensors"],
)
def test_refusals_are_located_and_write_nothing(tmp_path, text, cause):
    with pytest.raises(api.SortirError, match=rf"<input>:\d+:\d+: error: .*{cause}"):
        emitted(text, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.fixture
def ranked(tmp_path, ttnn):
    """A program with a ramp, on 8 x 3 cores."""
    reader = """%column = get_absolute_logical_x(); %row = get_absolute_logical_y()
      %here = get_write_ptr(%a); %there = get_noc_addr(%column, %row, %here)
      noc_async_write(%here, %there, 32)"""
    outputs = {"values": "32x8xbf16", "indices": "32x8xi32"}
    text = program({"a": 1}, inputs={"x": "32x4096xbf16"}, outputs=outputs, cores=17, reader=reader)
    ramp = "%ramp = host.ramp 0 steps [0, 1] : memref<32x32xi32>\nttkernel.generic_op(%ramp, "
    emitted(text.replace("ttkernel.generic_op(", ramp), tmp_path)
    return runpy.run_path(str(tmp_path / "program.py"))


def test_a_call_writes_nothing_and_reads_no_file_after_the_set_up(tmp_path, ttnn, ranked):
    (ramp,) = ranked["setup_main"](ttnn.device)
    for path in tmp_path.glob("*.cpp"):
        path.unlink()
    for _ in range(2):
        ranked["main"](tensor(ttnn, 32, 4096))
        assert ramp in ttnn.generic_op.call_args.args[0]
    assert ttnn.device.host_writes == 1
    assert ranked["setup_main"](ttnn_stand_in.Device()) != [ramp]
    ramp.allocated = False
    assert ranked["setup_main"](ttnn.device) != [ramp]


def test_results_may_be_the_callers_and_tensors_may_lie_in_l1(ttnn, ranked):
    x = tensor(ttnn, 32, 4096, where="l1")
    out = tensor(ttnn, 32, 8, where="l1"), tensor(ttnn, 32, 8, dtype="int32")
    assert ranked["main"](x, out=out) == out
    assert {x, *out} <= set(ttnn.generic_op.call_args.args[0])
    assert [each.where for each in ranked["main"](x, memory_config="l1")] == ["l1", "l1"]
    for wrong, cause in ((out[0], "must hold 2"), (out[::-1], "takes a tensor of")):
        with pytest.raises(ValueError, match=cause):
            ranked["main"](x, out=wrong)


def test_a_result_may_not_be_the_input(tmp_path, ttnn):
    emitted(exchange(), tmp_path)
    x = tensor(ttnn, 32, 128)
    with pytest.raises(ValueError, match="also an input"):
        entry(tmp_path)(x, out=x)


def test_an_argument_that_is_returned_is_copied(tmp_path, ttnn):
    text = """builtin.module attributes {sortir.target = "wormhole"} {
      func.func @main(%x: memref<32x32xbf16>) -> memref<32x32xbf16> {
        func.return %x : memref<32x32xbf16>
      }}"""
    emitted(text, tmp_path)
    y = entry(tmp_path)(x := tensor(ttnn, 32, 32))
    ttnn.copy.assert_called_once_with(x, y)


def test_the_origin_moves_the_cores_and_reaches_the_kernels(ttnn, ranked):
    ttnn.device.grid = (10, 9)
    ranked["main"](tensor(ttnn, 32, 4096), origin=ttnn.CoreCoord(2, 5))
    kernels = ttnn.generic_op.call_args.args[1].kernels
    assert kernels[0].core_ranges == [((2, 5), (9, 5)), ((2, 6), (9, 6)), ((2, 7), (2, 7))]
    assert all(each.defines == [("ORIGIN_X", "2"), ("ORIGIN_Y", "5")] for each in kernels)
    sources = "".join(each.kernel_source for each in kernels)
    assert sources.count("get_absolute_logical_y() - ORIGIN_Y") == sources.count("_logical_y(") > 0
    assert "worker_logical_row_to_virtual_row[ORIGIN_Y + y]" in sources


@pytest.mark.parametrize(
    ("chip", "grid", "origin", "cause"),
    [
        ("wormhole", (8, 2), (0, 0), "needs 8x3 cores.* --grid 8x2"),
        ("wormhole", (8, 8), (1, 2), "--grid 7x6"),
        ("wormhole", (8, 8), (-1, 0), "outside"),
        ("blackhole", (11, 10), (0, 0), "for wormhole, not blackhole.*--target"),
    ],
)
def test_the_wrong_device_is_told_what_to_do(ttnn, ranked, chip, grid, origin, cause):
    ttnn.device.chip, ttnn.device.grid = chip, grid
    with pytest.raises(ValueError, match=cause):
        ranked["main"](tensor(ttnn, 32, 4096), origin=origin)
    ttnn.generic_op.assert_not_called()


def test_the_source_names_its_phases_slots_floats_and_buffers(tmp_path):
    compute = """%keys_slot = arith.constant 2 : index
      %cst = arith.constant 0x3f666666 : i32
      %core = get_absolute_logical_x()
      %unused = arith.addi %core, %core : index
      host.phase "scale the keys"
      cb_wait_front(%a, 1)
      mul_unary_tile(%keys_slot, %cst)
      exp_tile(1)"""
    text = program({"a": 4, "idle": 1}, compute=compute, reader="cb_push_back(%a, 1)")
    source = emitted(text, tmp_path)["compute.cpp"]
    for line in (
        "//   a  4 x 2048 B  Float16_b  reader -> compute\n",
        "constexpr int32_t keys_slot = 2;\n\n    // --- Scale the keys ---\n",
        "mul_unary_tile(keys_slot, bits_of(0.9f));",
        "exp_tile(dst1);",
    ):
        assert line in source
    assert not re.search("unused|idle|get_absolute", source)


def test_each_file_of_a_lowered_program_explains_its_own_launch(tmp_path):
    kernel = api.compile(support.program("dispatch", (4, 2), "i32", experts=4), "wormhole")
    files = {path.name: path.read_text() for path in kernel.emit(tmp_path)}
    counts, whole = files["counts_compute.cpp"], files["program.py"]
    sorts = [text for text in files.values() if "// A record is" in text]
    assert "//   counts = " in counts and "smallest(" not in counts and "Op and" not in counts
    assert sorts and all(text.count("// Op and plan") == 1 for text in sorts)
    assert all(re.search(r"//   0\S* +(\w+): [\s\S]*\(dst_\1", text) for text in sorts)
    assert whole.count("# For each row:") == 1 and whole.count("smallest(") == 2
    assert "return order, inverse, counts" in whole


def test_the_set_up_uploads_a_table(tmp_path, ttnn):
    table = "%bias = host.constant [0.1, -inf, -0.0] : memref<1x3xf32>\nttkernel.generic_op(%bias, "
    emitted(exchange().replace("ttkernel.generic_op(", table), tmp_path)
    (bias,) = entry(tmp_path, "setup_main")(ttnn.device)
    assert (bias.shape, bias.dtype) == ((1, 3), ttnn.float32)
    assert bias.data.tobytes() == np.float32([0.1, -np.inf, -0.0]).tobytes()

"""The C++ for pto-isa: one call for each op, and a header that a caller can use."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.api.kernel import pipeline_for
from sortir.api.registry import new_context
from sortir.dialects.pto.base import DestinationOp
from sortir.dialects.pto.kernel import AllocTileOp
from sortir.dialects.pto.types import constant_of
from sortir.emit.package import Package
from sortir.emit.pto import emit
from support import program

DOUBLE = Path(__file__).parents[2] / "interp/pto/inputs/double.mlir"
STAND_IN = Path(__file__).parent / "stand_in"


def sources(text, folder, *options):
    return {path.name: path.read_text() for path in api.compile(text, *options).emit(folder)}


@pytest.mark.parametrize(
    ("op", "shape", "settings"),
    [
        ("sample", (2, 9000), {"k": 50, "p": 0.9}),
        ("route", (150, 40), {"k": 4, "scoring": "sigmoid"}),
        ("sort", (9000, 2), {"dim": 0, "stable": True}),
        ("argmin", (1, 99999), {}),
    ],
)
def test_each_op_is_one_call(op, shape, settings):
    module = read_module(program(op, shape, "bf16", **settings), "<test>")
    pipeline_for("a2a3").run(new_context(), module, without="pto-expand-sorts")
    expected = [
        op.name[4:]
        for op in module.walk()
        if re.fullmatch(r"pto\.(t(?!getval)\w+|\w+_flag|barrier)", op.name)
    ]
    _, kernels = emit(Package(module))["kernel.cpp"].split("__global__", 1)
    kernels = kernels.replace("merge_runs(", "TMRGSORT(").replace("pipe_barrier", "barrier")
    calls = re.findall(r"^ +(T[A-Z0-9_]+|\w+_flag|barrier)[(<]", kernels, re.MULTILINE)
    assert [call.lower() for call in calls] == expected

    # However a tile is named or shared, each call gets it at the address that the IR has.
    ops = (op for op in module.walk() if isinstance(op, DestinationOp))
    for op, found in zip(ops, addresses_in_calls(kernels), strict=True):
        tiles = [x.owner for x in op.operands if isinstance(x.owner, AllocTileOp)]
        assert Counter(found) == Counter(constant_of(tile.addr) for tile in tiles), op


def addresses_in_calls(source):
    """For each tile op, the address of each of its tiles, or None if that varies."""
    starts, tiles = {}, {}

    def address(text):
        found = re.fullmatch(r"(\w+)(?: \+ (\d+))?", text)
        return starts[found[1]] + int(found[2] or 0) if found and found[1] in starts else None

    for statement in re.sub(r"//.*", "", source).split(";"):
        if found := re.search(r"constexpr int64_t (\w+) += (\d+)", statement):
            starts[found[1]] = int(found[2])
        elif found := re.search(r"TASSIGN\(\s*(\w+),\s*(.*)\)", statement, re.DOTALL):
            tiles[found[1]] = address(found[2])
        elif found := re.search(r"\bT[A-Z0-9_]+(?:<.*?>)?\((.*)\)", statement, re.DOTALL):
            views = re.findall(r">\((.*?)\)", found[1])
            yield [
                *map(address, views),
                *(tiles[x] for x in re.findall(r"\w+", found[1]) if x in tiles),
            ]


def test_the_spelling_of_calls(tmp_path):
    text = sources(program("topk", (3, 600), "bf16", k=9), tmp_path, "a2a3", "vendor")["kernel.cpp"]
    for pattern in (
        r"// Target: a2a3, with pto-isa \w+\n// Op and plan: topk 3x600xbf16 k=9: isa_topk ",
        r"constexpr int64_t x_in_at += \d+; +// 1216 bytes",
        r"Vec<bfloat16_t, 1, 608, 1, 600> x_in; +TASSIGN\(x_in, x_in_at\);",
        r"Window<bfloat16_t> x_part\(x \+ core \* 600, Extent\(1, 600\), Pitch\(600\)\);",
        r"TFILLPAD_INPLACE\(view<Vec<float, 1, 608, 1, 608, PadValue::Min>>\(scores_at\), ",
        r"TCVT\(scores\w*, x_in\w*, RoundMode::CAST_RINT, SaturationMode::OFF\);",
        r"TCMPS\(numbers\w*, scores\w*, -__builtin_inff\(\), CmpMode::GE\);",
        r"TMRGSORT\(merged, runs, 64\);",
        r"merge_runs\(\s*merged\w*, view<Vec<float, 1, 64>>\(tmp_at\w*\), view<",
        r"TGATHER<decltype\(indices_out\), decltype\(sorted\w*\), MaskPattern::P1010>",
        r"SORTIR_LAUNCH\(select, 3, \(int32_t\*\)ramp, \(bfloat16_t\*\)x, ",
    ):
        assert re.search(pattern, text), pattern


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_only_a5_needs_the_simulators_missing_bf16_ops(target, tmp_path):
    api.compile(program("argmax", (2, 300), "bf16"), target).emit(tmp_path)
    assert ("SORTIR_THROUGH_FLOATS" in (tmp_path / "kernel.cpp").read_text()) == (target == "a5")


def test_hand_written_tiles_keep_their_loop(tmp_path):
    files = sources(DOUBLE.read_text(), tmp_path)
    assert files == sources(DOUBLE.read_text(), tmp_path)
    assert (
        "__global__ AICORE void double_2(__gm__ float* x, __gm__ float* y)" in files["kernel.cpp"]
    )
    assert "for (int64_t n = 0; n < 4; ++n) {" in files["kernel.cpp"]
    assert "wait_flag(PIPE_V, PIPE_MTE2, event_t(slot));" in files["kernel.cpp"]
    assert re.search(
        r"constexpr int64_t (out_at) += 512;[\s\S]*= \1 \+ in_at;", files["kernel.cpp"]
    )
    assert not re.search("lesser|Column|merge_runs|sync_all", files["kernel.cpp"])
    assert "launch_main(x, y, nullptr, stream);" in files["README.md"]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_the_header_compiles_and_fills_the_constants(tmp_path):
    constants = """%ramp = host.ramp 0 steps [1] : memref<64xi32>
        %bias = host.constant [-inf, 0.1] : memref<1x2xf32>
        %y = host.alloc"""
    text = DOUBLE.read_text().replace("@main", '@"new \\"x\\"\\n"')
    sources(text.replace("%y = host.alloc", constants).replace("%x", "%stream"), tmp_path)
    (tmp_path / "main.cpp").write_text("""#include "kernel.h"
        int main() {
            int32_t host[sortir::launch_new_x_constant_bytes / 4] = {};
            sortir::launch_new_x_constants((uint8_t*)host);
            float bias[2];
            std::memcpy(bias, host + 128, sizeof bias);
            return bias[0] < -3e38 && bias[1] == 0.1f ? host[63] : 0;
        }""")
    subprocess.run(["g++", "-std=c++17", "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 63


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_the_host_passes_of_two_batch_sizes_link_together(tmp_path):
    for rows in (1, 2):
        api.compile(program("topk", (rows, 64), k=8), "a5").emit(tmp_path, f"top_b{rows}")
        path = tmp_path / f"top_b{rows}.cpp"
        # Only CANN's compiler knows the launch brackets. Without them, a launch is a call.
        path.write_text(re.sub(r"<<<.*>>>", "", path.read_text()))
    (tmp_path / "main.cpp").write_text("""#include "top_b1.h"
        #include "top_b2.h"
        int main() { return sortir::launch_top_b1 == sortir::launch_top_b2; }""")
    files = "main.cpp", "top_b1.cpp", "top_b2.cpp"
    command = ["g++", "-std=c++17", f"-I{STAND_IN / 'include'}", *files, "-o", "main"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 0


def test_pointer_level_ir_is_refused(tmp_path):
    lowered = api.compile(api.compile(program("topk", (2, 64), k=8), "a5").ir)
    with pytest.raises(api.SortirError, match=r"<input>:\d+:\d+: .* below pto-isa's tile API"):
        lowered.emit(tmp_path / "out")
    assert not (tmp_path / "out").exists()

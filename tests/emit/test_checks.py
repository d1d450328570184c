"""Each target's check, run unchanged on stand-ins for the vendor's tools."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import nki_stand_in
import numpy as np
import pytest
import ttnn_stand_in
from tensix_text import exchange

from sortir import api
from sortir.interp.judge import harness
from sortir.interp.memory import DTYPES
from sortir.tools import cli
from support import program

PTO = Path(__file__).parent / "pto"


@pytest.fixture
def check(tmp_path, capfd, monkeypatch):
    """Runs the check in `tmp_path` with these modules, and gives its status and its report."""

    def run(*arguments, **modules):
        monkeypatch.setattr(sys, "argv", ["check.py", *arguments])
        output = os.dup(1)
        with (
            mock.patch.dict(sys.modules, modules),
            mock.patch.dict(os.environ),
            pytest.raises(SystemExit) as stop,
        ):
            runpy.run_path(str(tmp_path / "check.py"), run_name="__main__")
        os.write(1, b"The vendor's libraries log as they are unloaded.")
        os.dup2(output, 1)
        os.close(output)
        return stop.value.code, json.loads(capfd.readouterr().out)

    return run


def plant(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture(scope="module")
def tensix():
    return api.compile(program("topk", (2, 64), "bf16", k=4, nnan=True), "wormhole", "vendor")


def ttnn_that_runs(kernel):
    """The stand-in compiles no C++, so a launch runs the IR that the C++ was printed from."""
    ttnn, results = ttnn_stand_in.module(), []

    def launch(tensors, _):
        os.write(1, b"The vendor's libraries log to standard output.")
        for tensor in tensors:
            if (tensor.shape, tensor.dtype) == ((2, 64), "bfloat16"):
                results[:] = kernel(tensor.data.astype(DTYPES["bf16"]))
            elif tensor.shape == (2, 4):
                tensor.data[...] = results[tensor.dtype == "int32"]

    ttnn.generic_op.side_effect = launch
    return ttnn


def test_tensix_is_judged_and_timed_in_a_trace_beside_ttnn(tmp_path, check, tensix):
    tensix.emit(tmp_path, "top")
    status, report = check("--repeats", "3", "--l1", ttnn=(ttnn := ttnn_that_runs(tensix)))
    assert (status, report["verdict"], report["unjudged"], report["cases"]) == (0, "match", [], 4)
    assert report["modelled_microseconds"] == round(tensix.cost().microseconds, 2)
    assert report["microseconds"] > 0 and report["vendor_microseconds"] > 0
    assert (report["vendor"], report["plans"]) == ("ttnn.topk", tensix.plans)
    assert ttnn.topk.call_args.kwargs == {"dim": 1, "k": 4, "largest": True, "sorted": True}
    assert ttnn.topk.call_args.args[0].where == "l1"
    assert ttnn.begin_trace_capture.call_count == ttnn.release_trace.call_count == 2
    ttnn.close_device.assert_called_once()


def test_a_tensix_kernel_that_does_not_sort_fails(tmp_path, check, tensix):
    lines = [line for line in tensix.ir.splitlines() if "topk_local_sort" not in line]
    (faulty := api.compile("\n".join(lines))).emit(tmp_path)
    status, report = check(ttnn=ttnn_that_runs(faulty))
    assert (status, report["verdict"]) == (1, "mismatch")
    assert "row 0" in report["message"]


def test_a_kernel_that_writes_nothing_fails_and_a_refusal_of_the_vendor_does_not(
    tmp_path, check, tensix
):
    tensix.emit(tmp_path)
    assert check(ttnn=ttnn_stand_in.module())[1]["verdict"] == "mismatch"
    (ttnn := ttnn_that_runs(tensix)).topk.side_effect = RuntimeError("k must\n be 32")
    status, report = check(ttnn=ttnn)
    assert (status, report["vendor_error"]) == (0, "k must be 32")


def test_without_the_tools_or_the_right_chip_nothing_runs(tmp_path, check, tensix):
    tensix.emit(tmp_path)
    (ttnn := ttnn_stand_in.module()).device.chip = "blackhole"
    for module, cause in ((None, "ttnn"), (ttnn, "--target")):
        status, report = check(ttnn=module)
        assert (status, report["verdict"]) == (2, "not run")
        assert cause in report["message"]


def test_ir_without_a_source_is_run_and_not_judged(tmp_path, check):
    api.compile(exchange()).emit(tmp_path)
    status, report = check(ttnn=ttnn_stand_in.module())
    assert (status, report["verdict"], report["unjudged"]) == (2, "unjudged", [0])
    assert "--against" in report["message"] and report["microseconds"] > 0
    assert "cannot judge" in (tmp_path / "README.md").read_text()


def test_a_trainium_kernel_passes_until_a_fault_is_planted(tmp_path, check):
    text = program("topk", (2, 24), "bf16", k=4, nnan=True).replace("@main", "@\"'''\\\\\"")
    api.compile(text, "trn2").emit(tmp_path, "top")
    status, report = check("--simulator", "--repeats", "0", **nki_stand_in.modules("trn2"))
    assert (status, report["verdict"], report["simulated"]) == (0, "match", True)
    plant(tmp_path / "top.py", "def top(x):\n", "def top(x):\n    x = x[:, ::-1].copy()\n")
    status, report = check("--simulator", **nki_stand_in.modules("trn2"))
    assert (status, report["verdict"]) == (1, "mismatch")


class XlaTensor(np.ndarray):
    def to(self, where):
        return self if where == "xla" else self.astype(where)

    def cpu(self):
        return self

    def is_floating_point(self):
        return self.dtype.kind != "i"

    def numpy(self):
        return np.asarray(self)


def test_trainium_is_timed_through_pytorch_beside_nkilib(tmp_path, check):
    api.compile(program("argmax", (2, 24)), "trn2").emit(tmp_path)
    (tmp_path / "kernel.py").write_text("def main(x):\n    return x.argmax(-1).view(type(x))\n")
    torch = SimpleNamespace(tensor=lambda x: x.view(XlaTensor), float32=np.float32)
    xla, library = mock.Mock(**{"device.return_value": "xla"}), mock.MagicMock()
    status, report = check(
        "--repeats", "2", torch=torch, torch_xla=xla, **{"nkilib.core.max.cascaded_max": library}
    )
    assert (status, report["simulated"], report["vendor_error"]) == (0, False, None)
    assert None not in (report["microseconds"], report["vendor_microseconds"])
    assert library.cascaded_max[2].call_args.args[0].shape == (1, 2, 24)


ROW_MAX = """func.func @main(%x: tensor<16x16xf32>) -> tensor<16x1xf32> {
  %v, %i = sort.topk %x {k = 1, nnan = true}
    : tensor<16x16xf32> -> tensor<16x1xf32>, tensor<16x1xi32>
  func.return %v : tensor<16x1xf32>
}"""


def emit_against(source, folder):
    (folder / "source.mlir").write_text(source)
    arguments = PTO / "inputs/row_max.mlir", "--against", folder / "source.mlir", "-o", folder
    return cli.main(["emit", *map(str, arguments)])


def test_the_source_must_be_high_level_and_have_the_kernels_types(tmp_path, capsys):
    for source, cause in (
        (ROW_MAX.replace("16x16", "16x17"), "but the kernel is (tensor<16x16xf32>)"),
        (exchange(), "only against high-level IR"),
    ):
        assert emit_against(source, tmp_path) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "check.py").exists()


@pytest.fixture
def ascend(tmp_path):
    """Runs the check of a hand-written kernel in a Python that cannot import sortir."""
    if not shutil.which("g++"):
        pytest.skip("needs a C++ compiler")
    assert emit_against(ROW_MAX, tmp_path) == 0
    for name in ("sortir", "xdsl", "ml_dtypes"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    tools = PTO / "stand_in"
    cann = {"ASCEND_HOME_PATH": str(tools), "PATH": f"{tools}:{os.environ['PATH']}"}

    def run(*arguments):
        command = [sys.executable, tmp_path / "check.py", "--pto-isa", tools, *arguments]
        done = subprocess.run(command, env=cann, capture_output=True, text=True, check=False)
        return done.returncode, json.loads(done.stdout), done.stderr

    return run


def test_ascend_is_judged_and_timed_beside_cann(ascend):
    status, report, log = ascend("--repeats", "4")
    assert (status, report["verdict"], report["simulated"]) == (0, "match", False), log
    assert report["microseconds"] == report["vendor_microseconds"] == 250
    assert "aclnnTopk 16 -> 1 k=1 dim=1 largest=1 sorted=1" in log
    assert json.loads(log.split("Before aclnnTopk: ")[1].splitlines()[0])["verdict"] == "match"


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_each_of_canns_operators_is_called_by_its_signature(tmp_path):
    assert emit_against(ROW_MAX, tmp_path) == 0
    with mock.patch.dict(sys.modules):
        check = runpy.run_path(str(tmp_path / "check.py"))
    source, calls = ["aclTensor* t[6]; uint64_t size; aclOpExecutor* executor;"], {}
    for op, (name, header) in check["OPERATORS"].items():
        peer = harness.Peer(op, 2, 1 if "arg" in op else 4, True, True, False, 0.9, True)
        tensors, arguments = check["peer_call"](peer, np.zeros((2, 3, 8)), "bf16")
        calls[op] = [(x.shape, type) for x, type in tensors[1:]], arguments
        source.insert(0, f'#include "aclnnop/{header}"')
        source.append(f"int {op} = {name}GetWorkspaceSize({arguments}, &size, &executor);")
    command = ["g++", "-fsyntax-only", f"-I{PTO / 'stand_in/include'}", "-xc++", "-"]
    subprocess.run(command, input="\n".join(source), text=True, check=True)
    assert calls["argmin"] == ([((2, 3, 1), "i64")], "t[0], 2, true, t[1]")
    assert calls["route"][0] == [((6, 4), "bf16"), ((6, 4), "i32")]
    assert [shape for shape, _ in calls["sample"][0]] == [(6,), (6,), (6, 8), (6,), (6, 8)]


@pytest.mark.parametrize(
    ("op", "settings", "named", "found"),
    [
        ("route", {"k": 2, "normalize": True}, {}, {"k": 2, "normalize": True}),
        ("route", {"k": 2, "scoring": "sigmoid"}, {}, None),
        ("route", {"k": 2, "groups": 2}, {}, None),
        ("sample", {"k": 4, "p": 1.0}, {"row_k": 1, "row_p": 2}, {"k": 4, "p": 0.9}),
        ("topk", {"k": 4}, {"lengths": 1}, None),
    ],
)
def test_only_what_a_vendor_has_is_timed_beside_it(op, settings, named, found):
    ops = [{"op": op, "operands": [0], "settings": settings, "named": named}]
    peer = harness.peer_of({"arguments": [0], "ops": ops, "values": [{"shape": [3, 8]}]})
    assert (peer and {key: getattr(peer, key) for key in found}) == found


def test_an_ascend_kernel_with_a_planted_fault_fails(tmp_path, ascend):
    plant(tmp_path / "kernel.cpp", "SORTIR_LAUNCH(row_max, 2,", "SORTIR_LAUNCH(row_max, 1,")
    status, report, log = ascend("--simulator")
    assert (status, report["verdict"]) == (1, "mismatch") and "row 8" in report["message"], log


def test_a_write_past_a_buffer_is_a_fault(tmp_path, ascend):
    plant(tmp_path / "kernel.cpp", "SORTIR_LAUNCH(row_max, 2,", "SORTIR_LAUNCH(row_max, 3,")
    status, report, log = ascend("--simulator")
    assert status == 1 and "wrote past the end of buffer 1" in report["message"], log


def test_an_ascend_that_is_too_small_is_told_what_to_do(tmp_path, ascend):
    plant(tmp_path / "kernel.h", "least_vector_cores = 1", "least_vector_cores = 2")
    status, report, log = ascend("--device", "1")
    assert (status, report["verdict"]) == (2, "not run") and "--cores 1" in report["message"], log

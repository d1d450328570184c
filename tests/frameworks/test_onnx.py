"""ONNX's own backend cases, and small models against ONNX's reference evaluator."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

from imported import FAMILIES, check_kernel, check_meaning
from sortir import api
from sortir.frontends.onnx.handlers import HANDLERS
from sortir.tools.cli import main
from support import data


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        found = collect_testcases(None)
    return [x for x in found if all(node.op_type in HANDLERS for node in x.model.graph.node)]


def with_constants(case, names):
    """The case, with the inputs of those names as constants, as they are in a real model."""
    model, kept = onnx.ModelProto(), []
    model.CopyFrom(case.model)
    inputs, expected = (
        [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in arrays]
        for arrays in case.data_sets[0]
    )
    for each, x in zip(model.graph.input, map(np.asarray, inputs), strict=True):
        if each.name in names:
            model.graph.initializer.append(numpy_helper.from_array(x, each.name))
        else:
            kept.append(x)
    return model, kept, expected


@pytest.mark.parametrize("target", FAMILIES)
def test_backend_cases_of_the_selections(cases, target):
    chosen = [x for x in cases if x.model.graph.node[0].op_type in ("TopK", "ArgMax", "ArgMin")]
    assert len(chosen) >= 39
    for case in chosen:
        check_kernel(api.from_onnx(case.model), target, *case.data_sets[0])


def test_no_backend_case_of_a_supported_op_is_wrong(cases):
    """An input that must be a constant is made one, if the case is refused as it stands."""
    right, wrong = set(), []
    for case in cases:
        graph = case.model.graph
        if len(graph.node) > 1 or not all(x.type.HasField("tensor_type") for x in graph.input):
            continue
        names = [x.name for x in graph.input]
        for constants in ((), names[1:], names):
            model, inputs, expected = with_constants(case, constants)
            try:
                text = api.from_onnx(model)
                if graph.node[0].op_type == "Pow":  # The reference leaves it a wide range.
                    check_kernel(text, "a5", inputs, expected)
                else:
                    check_meaning(text, inputs, expected)
                right.add(graph.node[0].op_type)
            except api.SortirError as error:
                assert "malformed" not in error.message, case.name
                if "constant" in error.message or "empty axis" in error.message:
                    continue
            except AssertionError:
                wrong.append(case.name)
            break
    assert wrong == []
    assert set(HANDLERS) - right == set()


def model_of(body, signature="(float[4,70] x) => (y)", opset=18):
    return onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}]> g {signature} {body}'
    )


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
def test_nan_and_ties_in_arg_extremes(op, last):
    model = model_of(f"{{ y = {op} <axis = 1, select_last_index = {last}> (x) }}")
    x = np.where(
        np.arange(4)[:, None] < 2, data((4, 70), kind="specials"), data((4, 70), kind="ties")
    )
    check_meaning(api.from_onnx(model), [x], ReferenceEvaluator(model).run(None, {"x": x}))


def test_the_lower_index_wins_in_top_k():
    model = model_of("<int64[1] k = {9}> { v, y = TopK <largest = 0> (x, k) }")
    x = data((4, 70), kind="ties")
    check_meaning(api.from_onnx(model), [x], ReferenceEvaluator(model).run(None, {"x": x}))


def test_files_with_external_data(tmp_path, capsys):
    model, path = model_of("{ s = Add (x, b)\n y = ArgMax <axis = 1> (s) }"), tmp_path / "m.onnx"
    x, bias = data((4, 70)), data((70,), seed=1)
    model.graph.initializer.append(numpy_helper.from_array(bias, "b"))
    onnx.save(model, path, save_as_external_data=True, location="m.data", size_threshold=0)
    check_meaning(api.from_onnx(path), [x], [(x + bias).argmax(1, keepdims=True)])
    assert main(["run", str(path), "--target", "a5"]) == 0
    (tmp_path / "m.data").unlink()
    assert main(["run", str(path), "--target", "a5"]) == 2
    assert "'b' cannot be read" in capsys.readouterr().err
    for content in (b"", b"not a model", path.read_bytes()[:40]):
        path.write_bytes(content)
        assert main(["audit", str(path), "--target", "a5"]) == 2
        assert "this is no ONNX model" in capsys.readouterr().err


def test_a_name_that_is_not_text(tmp_path):
    content = model_of("{ y = Relu (x) }").SerializeToString().replace(b"Relu", b"Rel\xff")
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(api.SortirError, match="damaged: it has a name that is not UTF-8"):
        api.from_onnx(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{ y = Erf (x) }"], r"'Erf' \(node 'y'\) is not supported"),
        (["{ y = Relu (z) }"], "uses 'z', which nothing before it gives"),
        (["{ y = ArgMax <axis = 2> (x) }"], "has no axis 2 in a tensor of rank 2"),
        (["{ y = Relu (x) }", "(float[batch,7] x) => (y)"], "'x' has no static shape"),
        (["{ v, y = TopK (x, k) }", "(float[7] x, int64[1] k) => (y)"], "'K' to be a constant"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(api.SortirError, match=rf"test_onnx\.py:\d+.*{message}"):
        api.from_onnx(model_of(*arguments))

"""`sortir extract` cuts the selections out of whole models, here written in JAX."""

import json
import pickle
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

from imported import check_meaning
from sortir.tools.cli import main
from support import data

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax
X, W = data((4, 16)), data((16, 16), seed=1)


@pytest.fixture
def extract(tmp_path, capsys):
    def run(model, *flags):
        """The exit status, the programs with their text, and what was printed as errors."""
        path, folder = tmp_path / "model.mlir", tmp_path / "out"
        path.write_text(jax.jit(model).lower(X, W).as_text(debug_info=True))
        status = main(["extract", str(path), "-o", str(folder), "--json", "--target", "a5", *flags])
        out, err = capsys.readouterr()
        programs = json.loads(out)["programs"] if out else []
        return status, [x | {"text": (folder / x["file"]).read_text()} for x in programs], err

    return run


def zipped(name, content):
    with ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


def route(logits, bias=0.0):
    weights, experts = lax.top_k(jax.nn.sigmoid(logits) + bias, 2)
    return weights / weights.sum(-1, keepdims=True), experts


def layer(x, w, bias=0.0):
    weights, experts = route(x @ w, bias)
    return jnp.einsum("tk,tkd->td", weights, w[experts])


def test_equal_layers_fold_into_one_program_that_means_the_router(extract):
    def model(x, w):
        for _ in range(3):
            x = route(x @ w)[0] @ w[:2]
        return x

    status, (program,), _ = extract(model)
    assert (status, program["count"], program["inputs"]) == (0, 3, ["tensor<4x16xf32>"])
    assert f"test_extract.py:{route.__code__.co_firstlineno + 1}:" in program["places"][0]
    assert program["microseconds"]["a5"] > 0
    check_meaning(program["text"], [X], route(X)[:1])


def test_layers_that_differ_in_a_constant_each_keep_their_own(extract):
    biases = data((2, 16), seed=2)
    _, programs, _ = extract(lambda x, w: route(route(x @ w, biases[0])[0] @ w[:2], biases[1])[0])
    for program, bias in zip(programs, biases, strict=True):
        check_meaning(program["text"], [X], route(X, bias)[:1])


def test_a_loop_is_searched(extract):
    _, (program,), _ = extract(lambda x, w: lax.fori_loop(0, 3, lambda _, x: layer(x, w), x))
    assert program["selections"] == ["topk 4x16xf32 k=2 stable"]


def test_flags_relax_what_is_written(extract):
    _, (program,), _ = extract(lambda x, w: lax.top_k(x @ w, 2), "--nnan", "--unstable")
    assert program["selections"] == ["topk 4x16xf32 k=2 nnan"]


def test_a_refused_selection_does_not_stop_the_others(extract):
    status, (program,), err = extract(
        lambda x, w: (jnp.argmax(x @ w, 1), jnp.sort(x.astype(jnp.float8_e5m2)))
    )
    assert (status, program["selections"]) == (2, ["argmax 4x16xf32"])
    assert "test_extract.py" in err and "works on f8E5M2, which no target has" in err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.pt", b"PK\x03\x04\xff", "zip archive, not text; write a PyTorch model with"),
        ("model.pth", pickle.dumps(print, 2), "is a pickle, which would run code"),
        ("model.pt2", pickle.dumps(print), "is a pickle, which would run code"),
        ("model.pt2", zipped("m/data.pkl", pickle.dumps(print, 2)), "run pickled code, for '__"),
        ("model.pt2", zipped("m/models/model.json", b"{}")[:-9], "no whole .pt2 archive"),
        ("model.pt2", zipped("m/models/model.json", b"{"), "this .pt2 archive is damaged"),
        ("model.pt2", zipped("m/version", b"6"), "holds 0 exported programs"),
        ("model.mlirbc", b"ML\xefR\x01", "is MLIR bytecode; save the module as text"),
        ("model.txt", b"weights", "a model is a .pt2 or .onnx file, or StableHLO text"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_file_that_is_no_model_is_refused(name, content, message, tmp_path, capsys):
    (tmp_path / name).write_bytes(content)
    assert main(["extract", str(tmp_path / name), "-o", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err


def test_a_model_without_a_selection_writes_nothing(extract, tmp_path):
    status, _, err = extract(lambda x, w: np.float32(2) * x @ w)
    assert status == 2 and "this model has no selection" in err
    assert not (tmp_path / "out").exists()

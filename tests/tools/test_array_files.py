import json
import struct
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from support import data, program

X = data((3, 40))
DRAWS = np.array([0.1, 0.5, 0.9], np.float32)
ARGMAX = "run --op argmax --target a5 --output out.npz --input"


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("x.npy", lambda path: np.save(path, X)),
        ("x.npy", lambda path: np.save(path, X.astype(">f4"))),
        ("x.npy", lambda path: np.save(path, np.asfortranarray(X))),
        ("x.npy", lambda path: np.save(path, X.astype(">f2"))),
        ("x.npy", lambda path: np.save(path, data((3, 40), "bf16"))),
        ("x.npz", lambda path: np.savez_compressed(path, X)),
        ("x.npz:b", lambda path: np.savez(path, a=-X, b=X)),
        ("x.safetensors", lambda path: save_file({"logits": data((3, 40), "bf16")}, path)),
        ("x.safetensors:b", lambda path: save_file({"a": np.zeros(2, bool), "b": X}, path)),
    ],
)
def test_each_form_gives_the_same_result(sortir, name, save):
    save(name.split(":")[0])
    assert sortir(ARGMAX, name).status == 0
    assert np.load("out.npz")["result0"].tolist() == X.argmax(-1).tolist()


def test_several_inputs_go_by_order_name_or_type(sortir):
    Path("f.mlir").write_text(program("sample", X.shape, k=9))
    np.save("x.npy", X)
    np.save("u.npy", DRAWS)
    np.savez("named.npz", draws=DRAWS, x=X)
    save_file({"a": DRAWS, "b": X}, "typed.safetensors")
    ways = ["x.npy --input u.npy", "named.npz", "typed.safetensors"]
    (done,) = {sortir(f"run f.mlir --target a5 --input {way}") for way in ways}
    assert done.status == 0
    assert sortir("run f.mlir --target a5 --input x.npy").status == 0


def cut(name, size):
    Path(name).write_bytes(Path(name).read_bytes()[:size])


def sparse_npy(name, shape):
    np.lib.format.open_memmap(name, "w+", np.float32, shape)


def safetensors_header(name, **header):
    text = json.dumps(header).encode()
    Path(name).write_bytes(struct.pack("<Q", len(text)) + text + bytes(8))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("x.npy", lambda f: None, "No such file"),
        ("x.safetensors", lambda f: None, "No such file"),
        ("x.csv", lambda f: None, "must be a .npy, .npz or .safetensors file"),
        ("x.npy", lambda f: Path(f).touch(), "truncated, or no .npy file"),
        ("x.npy", lambda f: (np.save(f, X), cut(f, 40)), "truncated"),
        ("x.npy", lambda f: (np.save(f, X), cut(f, 200)), "it has 72 of 480 bytes"),
        ("x.npz", lambda f: (np.savez(f, X), cut(f, 200)), "truncated, or no .npz file"),
        ("x.safetensors", lambda f: (save_file({"x": X}, f), cut(f, 200)), "truncated"),
        ("x.npy", lambda f: np.save(f, np.array([{}])), "pickled objects"),
        ("x.npy", lambda f: np.save(f, X.astype(float)), "not float64"),
        ("x.npy", lambda f: np.save(f, np.arange(4) * 1j), "not complex128"),
        ("x.npy", lambda f: sparse_npy(f, (1 << 15, 1 << 15)), "at most 2^28"),
        ("x.npz", lambda f: np.savez(f), "has no arrays"),
        ("x.npz", lambda f: np.savez(f, a=X, b=X), "pick one of 'a', 'b' with --input FILE:NAME"),
        ("x.npz:c", lambda f: np.savez("x.npz", a=X), "no array 'c', only 'a'"),
        (
            "x.safetensors",
            lambda f: safetensors_header(
                f, x={"dtype": "F8_E4M3", "shape": [8], "data_offsets": [0, 8]}
            ),
            "takes f32, bf16, f16 or i32",
        ),
    ],
)
def test_a_bad_file_is_refused_and_the_output_stays(refusal, name, make, cause):
    make(name)
    Path("out.npz").write_text("old")
    message = refusal(f"{ARGMAX} {name}")
    assert message.startswith(name.split(":")[0]) and cause in message
    assert Path("out.npz").read_text() == "old"


def test_a_file_that_does_not_match(refusal):
    Path("f.mlir").write_text(program("argmax", (3, 40), "bf16"))
    np.save("x.npy", X)
    line = "run f.mlir --target all --input x.npy"
    assert "f.mlir:2:3: error: input 0 is 3x40xbf16, but x.npy holds 3x40xf32" in refusal(line)
    assert "takes 1 input, and was given 2" in refusal(f"{line} --input x.npy")
    assert "x.npy holds 3x40xf32" in refusal("cost f.mlir --target a5 --input x.npy")

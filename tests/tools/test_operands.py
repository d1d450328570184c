"""Run-time operands, integer keys and smaller parts on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

from sortir import api
from sortir.api.programs import single_op
from sortir.dialects.source import print_module
from support import data

X = data((3, 40))


@pytest.fixture
def results(sortir):
    np.save("x.npy", X)

    def run(line, *more):
        done = sortir(f"run --target a5 --output out.npz {line}", *more)
        assert (done.status, "matches" in done.out) == (0, True), done
        return [*np.load("out.npz").values()]

    return run


@pytest.mark.parametrize("lengths", ["1,0,40", " 1, 0, 40", "[1 0 40]", "n.npy", "all.npz:n"])
def test_values_are_typed_or_read(results, lengths):
    np.save("n.npy", np.array([1, 0, 40]))
    np.savez("all.npz", x=X, n=np.array([1, 0, 40], np.uint8))
    _, indices = results("--op topk -k 2 --input x.npy --lengths", lengths)
    assert indices.tolist() == [[0, -1], [-1, -1], np.argsort(-X[2])[:2].tolist()]


def test_each_row_samples_by_its_own_settings(results):
    flags = "--row-k 1,9,9 --row-temperature 1,0,5 --row-p 1 --row-min-p 0 --draws 0.999"
    (tokens,) = results(f"--op sample --input x.npy {flags}")
    assert tokens.tolist() == [*X[:2].argmax(1), np.argsort(-X[2])[8]]


def test_the_bias_changes_the_choice(results):
    np.save("bias.npy", 9.0 * (np.arange(40) == 7))
    flags = "-k 1 --scoring sigmoid --groups 4 --kept-groups 2 --scale 2.5 --bias bias.npy"
    weights, experts = results(f"--op route --input x.npy {flags}")
    assert (experts == 7).all() and weights == pytest.approx(2.5)


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.int16, bool])
def test_keys_of_any_integer_type(results, dtype):
    np.save("keys.npy", keys := (X * 9).astype(np.int64).astype(dtype))
    (order,) = results("--op argsort --stable --input keys.npy")
    assert (order == np.argsort(keys, kind="stable")).all()


@pytest.mark.parametrize(
    "flags",
    [
        "topk -k 3 --lengths --ids --data specials",
        "sample --min-p 0.1 --row-p",
        "dispatch --experts 5",
        "sort --dtype i32 --key-bits 4 --data ties",
    ],
)
def test_what_is_not_given_is_drawn(results, flags):
    assert results(f"--shape 3x40 --op {flags}")


def test_draws_may_be_left_out_before_other_operands(results):
    module = single_op("sample", X.shape, "f32", None, ["row_temperature"], k=5)
    Path("f.mlir").write_text(print_module(module))
    np.savez("in.npz", row_temperature=np.zeros(3, np.float32), x=X)
    assert (results("f.mlir --input in.npz")[0] == X.argmax(1)).all()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("topk -k 2 --lengths 1,2", "--lengths must be 3xi32, not 2xi32"),
        ("topk -k 2 --lengths 1.5", "--lengths must be integers"),
        ("topk -k 2 --lengths 1;2;3", "--lengths takes numbers such as"),
        ("topk -k 2 --lengths 9999999999", "--lengths must fit in i32"),
        ("topk -k 2 --lengths no.npy", "no.npy: error: cannot read"),
        ("topk -k 2 --ids two.npz", "pick one of 'a', 'b' with --ids FILE:NAME"),
        ("topk -k 2 --bias", "--op topk takes no --bias"),
        ("topk -k 2 --key-bits 4", "key_bits goes with i32 keys"),
        ("sample --row-k", "'k'"),
        ("sample --input two.npz --draws 0.5", "both --input and --draws"),
        ("dispatch", "needs the attribute 'experts'"),
        ("sort --grid 2x2", "cannot compile for a5 with a grid of 2x2"),
        ("sort --cores 0", "at least 1 core"),
    ],
)
def test_refusals(refusal, flags, cause):
    np.savez("two.npz", a=X, b=X[:, 0])
    assert cause in refusal(f"run --target a5 --shape 3x40 --op {flags}")


def test_each_target_takes_the_part_that_describes_it(sortir):
    done = sortir("cost --op argmax --shape 999x64 --target all --grid 2x1 --cores 1 --json")
    cores = {each["target"]: each["cores"] for each in json.loads(done.out)["targets"]}
    assert cores == {target: 1 + target.endswith("hole") for target in api.TARGETS}

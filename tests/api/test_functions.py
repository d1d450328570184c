from pathlib import Path

import numpy as np
import pytest

import support
from sortir import api
from sortir.api import functions
from support import data

INF, NAN = np.inf, np.nan
X = np.array([[3, NAN, -INF, 3, 0], [1, 2, 5, 4, 5]], np.float32)
FAMILIES = ["wormhole", "trn2", "a2a3"]


@pytest.mark.parametrize("target", FAMILIES)
def test_each_function(target):
    values, indices = api.topk(X, 2, largest=False, stable=True, target=target)
    assert (values.tolist(), indices.tolist()) == ([[-INF, 0], [1, 2]], [[2, 4], [0, 1]])
    assert api.sort(X[1], target=target)[0].tolist() == [1, 2, 4, 5, 5]
    order = api.argsort(X, descending=True, stable=True, target=target)
    assert order.tolist() == [[1, 0, 3, 4, 2], [2, 4, 3, 1, 0]]
    assert api.argmax(X, target=target).tolist() == [1, 2]
    assert api.argmin(X, dim=0, target=target).tolist() == [1, 0, 0, 0, 0]
    weights, experts = api.route(X[1], 2, target=target)
    assert (weights.tolist(), experts.tolist()) == (pytest.approx([0.5, 0.5], 1e-4), [2, 4])


@pytest.mark.parametrize("dtype", [bool, "i1", "u1", "i2", "u2", "i4", "u4", "i8"])
def test_integer_keys_keep_their_type_and_their_order(dtype):
    limits = np.iinfo({bool: "u1", "i8": "i4"}.get(dtype, dtype))
    x = np.array([[1, limits.max, limits.min, limits.max - 1, 0]]).astype(dtype)
    values, indices = api.sort(x, stable=True)
    assert values.dtype == x.dtype and (values == np.sort(x)).all()
    assert (indices == np.argsort(x, kind="stable")).all()


def test_an_empty_place_holds_the_worst_value_of_the_type():
    values, indices = api.topk(np.array([[5, -3, 9]], np.int8), 3, lengths=[2], ids=[7, 8, 9])
    assert (values.tolist(), indices.tolist()) == ([[5, -3, -128]], [[7, 8, -1]])


def test_settings_for_each_row():
    logits = np.tile(np.log(np.float32([0.2, 0.5, 0.3])), (4, 1))
    settings = {"k": [3, 2, 0, 3], "temperature": [1, 1, 0, 1], "min_p": [0, 0, 0, 0.9]}
    assert api.sample(logits, draws=0.99, **settings).tolist() == [0, 2, 1, 1]
    assert api.sample(logits, p=0.7, draws=[0, 0.5, 0.7, 0.99]).tolist() == [1, 1, 2, 2]


def test_grouped_routing_and_dispatch():
    x = np.float32([[3, -9, 2, 2], [3, 3, 2, 2]])
    weights, experts = api.route(
        x, 1, "sigmoid", bias=np.zeros(4), groups=2, kept_groups=1, scale=2
    )
    assert (weights.ravel().tolist(), experts.tolist()) == (pytest.approx([2, 2]), [[2], [0]])
    assert [each.tolist() for each in api.dispatch(experts, 4)] == [[1, 0], [1, 0], [1, 0, 1, 0]]


def test_kernels_are_cached():
    api.topk(X, 3)
    before = functions._compiled.cache_info().misses
    api.topk(X + 1, np.int64(3))
    assert functions._compiled.cache_info().misses == before


def test_any_layout_is_taken():
    x = data((6, 50))
    for same in (x.astype(">f4"), np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2]):
        assert api.argmax(same).tolist() == x.argmax(-1).tolist()


def test_pytorch_tensors():
    torch = pytest.importorskip("torch")
    x = torch.tensor([[1.0, 5, 3]], dtype=torch.bfloat16, requires_grad=True)
    values, indices = api.topk(x, 2)
    assert (values.dtype.name, indices.tolist()) == ("bfloat16", [[1, 2]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: api.topk(X, 6), r"k must be in \[1, 5\]"),
        (lambda: api.topk(X, 2.0), "'k' must be an integer"),
        (lambda: api.topk(X, None), "'k' must be one number"),
        (lambda: api.topk(X, 2, target="tpu"), "unknown target"),
        (lambda: api.topk(X, 2, seed=0.5), "the seed must be"),
        (lambda: api.sort(X.astype(float)), "not float64"),
        (lambda: api.sort(np.array([2**31])), "the keys must fit in i32, and 2147483648 does not"),
        (lambda: api.sort(np.arange(5), key_bits=2), "these go from 0 to 4"),
        (lambda: api.sort(X, key_bits=2), "key_bits goes with i32 keys"),
        (lambda: api.sort(np.ma.masked_invalid(X)), "a masked array"),
        (lambda: api.route(np.arange(3), 1), "takes f32, bf16 or f16, not i64"),
        (lambda: api.topk(X, 2, lengths=[1.5, 2]), "'lengths' must be integers"),
        (lambda: api.topk(X, 2, lengths=[1, 2, 3]), "'lengths' must be 2xi32, not 3xi32"),
        (lambda: api.topk(X, 2, dim=0, ids=np.arange(5)), "'ids' needs the last axis"),
        (lambda: api.sample(X, p=["a", "b"]), "'p' must be numbers"),
        (lambda: api.dispatch(X, 4), "the expert ids must be integers"),
        (lambda: api.compile(Path("examples/topk.mlir"), "a5"), "takes IR text, not a .*Path"),
        (lambda: api.compile(support.program("sort", (3,)), "a5", cores=1.5), "cores an integer"),
        (lambda: api.compile(support.program("sort", (3,)), "a5", cores=0), "at least 1 core"),
        (lambda: api.compile(support.program("sort", (3,)), "wormhole", grid="8"), "like 8x7"),
        (lambda: api.sort([[1.0], []]), "no array"),
        (lambda: api.sort(X.astype(np.float16), target="wormhole"), "wormhole cannot hold"),
        (lambda: api.sort(X, nnan=True), r"element \[0, 1\] is NaN"),
        (lambda: api.sample(X, 2, p=0), "p must be in"),
        (lambda: api.sample(X, 2, temperature=-1), "temperature must be finite and not negative"),
        (lambda: api.compile(support.program("sort", (3,)), "a5")(), "takes 1 input, not 0"),
        (lambda: api.compile(support.program("sort", (3,)), "a5")(X), "is 2x5xf32, not 3xf32"),
        (
            lambda: api.compile(api.compile(support.program("sort", (3,)), "a5").ir, "trn2"),
            "is for a5",
        ),
    ],
)
def test_errors(call, cause):
    with pytest.raises(api.SortirError, match=cause):
        call()


def test_a_seed_repeats_the_tokens_and_none_does_not():
    logits = np.zeros((64, 16), np.float32)

    def tokens(**seed):
        return api.sample(logits, 16, **seed).tolist()

    assert tokens(seed=3) == tokens(seed=3) != tokens(seed=4)
    assert tokens() != tokens()


@pytest.mark.parametrize("target", FAMILIES)
def test_tokens_follow_the_distribution(target):
    """The nucleus keeps four tokens. Chi-square with 3 degrees passes 16.3 once in 1,000."""
    odds, rows = np.array([0.1, 0.02, 0.4, 0.08, 0.25, 0.15]), 2048
    logits = np.tile(0.7 * np.log(odds) - 150, (rows, 1)).astype(np.float32)
    counts = np.bincount(api.sample(logits, 5, 0.85, 0.7, seed=0, target=target), minlength=6)
    kept = [0, 2, 4, 5]
    expected = rows * odds[kept] / odds[kept].sum()
    assert counts[kept].sum() == rows
    assert ((counts[kept] - expected) ** 2 / expected).sum() < 16.3


@pytest.mark.parametrize("name", ["%_1", "%values_1_2", "%import", "%a.b-$"])
def test_any_value_name_survives(name, tmp_path):
    text = support.program("topk", (2, 5), k=2).replace("%x", name)
    kernel = api.compile(api.compile(text, "trn2").ir)
    assert kernel(X)[1][1].tolist() in ([2, 4], [4, 2])
    compile(kernel.emit(tmp_path)[0].read_text(), "kernel.py", "exec")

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
    assert (weights.tolist(), experts.tolist()) == (pytest.approx([0.5, 0.5], 0.02), [2, 4])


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
        (lambda: api.sort(np.arange(3)), "integer keys"),
        (lambda: api.sort([[1.0], []]), "no array"),
        (lambda: api.sort(X.astype(np.float16), target="wormhole"), "has no f16"),
        (lambda: api.sort(X, nnan=True), r"element \[0, 1\] is NaN"),
        (lambda: api.sample(X, 2, p=0), "p must be in"),
        (lambda: api.sample(X, 2, temperature=-1), "temperature must be positive"),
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

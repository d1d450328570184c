"""What JAX writes is imported, lowered, run, and compared with JAX's own results."""

import sys

import numpy as np
import pytest

from sortir import api
from support import data

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax


def smallest(x):
    values, indices = lax.top_k(-x, 5)
    return -values, indices


def pairs(x):
    return lax.sort_key_val(x, lax.broadcasted_iota(jnp.int32, x.shape, 1))


FUNCTIONS = {
    "top_k": (lambda x: lax.top_k(x, 5), ["topk"]),
    "top_k on axis 0": (lambda x: lax.top_k(x, 2, axis=0), ["topk"]),
    "smallest": (smallest, ["topk"]),
    "sort": (jnp.sort, ["sort"]),
    "sort descending": (lambda x: jnp.sort(x, 0, descending=True), ["sort"]),
    "argsort": (jnp.argsort, ["sort"]),
    "argsort descending": (lambda x: jnp.argsort(x, descending=True), ["sort"]),
    "pairs": (pairs, ["sort"]),
    "argmax": (lambda x: jnp.argmax(x, -1), ["argmax"]),
    "argmin, flat": (jnp.argmin, ["reshape", "argmin"]),
    "argmax, negated": (lambda x: jnp.argmax(-x, 0, keepdims=True), ["argmin", "reshape"]),
    "sort and slice": (lambda x: jnp.sort(x, descending=True)[:, :7], ["topk"]),
    "argsort and slice": (lambda x: jnp.argsort(x, descending=True)[:, :7], ["topk"]),
    "sort, reverse, slice": (lambda x: jnp.sort(x)[:, ::-1][:, :7], ["topk"]),
    "tail, reversed": (lambda x: jnp.sort(x)[:, -3:][:, ::-1], ["topk"]),
    "tail": (lambda x: jnp.sort(x)[:, -3:], ["topk", "sort"]),
    "window": (lambda x: jnp.sort(x)[:, 4:9], ["topk", "topk", "sort"]),
}


def ops(text):
    return [line.split("sort.")[1].split()[0] for line in text.splitlines() if "= sort." in line]


def agrees(text, function, x):
    results = api.compile(text, target="a5")(x)
    for ours, theirs in zip(results, jax.tree.leaves(function(jnp.asarray(x))), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_array_equal(ours.astype(np.float32), np.asarray(theirs, np.float32))


def awkward(dtype):
    """Ties, infinities and NaN, but no -0 and no -NaN, which JAX's top_k ranks differently."""
    x = data((4, 70), "f32", "ties") + 0.0
    x[0, [3, 9]], x[1, [5, 60]], x[2, 7] = np.nan, np.inf, -np.inf
    return x.astype(data((1,), dtype).dtype)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_matches_jax(name):
    function, expected = FUNCTIONS[name]
    x = awkward(("f32", "bf16", "f16")[len(name) % 3])
    text = api.from_jax(function, x)
    assert ops(text) == expected
    agrees(text, function, x)


@pytest.mark.parametrize("name", ["top_k", "argsort descending", "argmax"])
@pytest.mark.parametrize("form", ["custom", "generic", "exported"])
def test_files_in_each_form(name, form, monkeypatch):
    function, x = FUNCTIONS[name][0], awkward("f32")
    lowered = jax.jit(function).lower(x)
    if form == "generic":
        text = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
        monkeypatch.setitem(sys.modules, "jaxlib.mlir.ir", None)
    elif form == "exported":
        text = jax.export.export(jax.jit(function))(x).mlir_module()
    else:
        text = "\ufeff" + lowered.as_text().replace("\n", "\r\n")
    agrees(text, function, x)


def test_where_jax_ranks_otherwise():
    x = np.array([-0.0, -np.nan, 0.0, 1.0], np.float32)
    kernel = api.compile(api.from_jax(lambda x: lax.top_k(x, 4), x), target="a5")
    assert kernel(x)[1].tolist() == [1, 3, 0, 2]
    assert lax.top_k(x, 4)[1].tolist() == [3, 2, 0, 1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: jnp.sort(jnp.exp(x)),
            r"test_stablehlo\.py:\d+.*'stablehlo\.exponential' is not",
        ),
        (lambda x: jnp.argsort(-x), "'stablehlo.negate' puts NaN last"),
        (lambda x: jnp.argsort(x)[:, ::-1], "reversed stable"),
        (lambda x: jnp.argsort(x[:, ::-1]), "only an iota"),
        (lambda x: lax.top_k(x[:, ::-1], 2), "'stablehlo.reverse' that is no part"),
        (lambda x: jnp.argmax(x[:, ::-1], 1), "only as argmax"),
        (lambda x: jnp.argsort(x)[:, 2:5], "not a leading one"),
        (lambda x: jnp.sort(x)[:2], "along its axis"),
        (lambda x: lax.top_k(-x, 2), "'stablehlo.negate' that is no part"),
        (lambda x: lax.sort_key_val(x, x), "only an iota"),
        (lambda x: lax.sort((x, x), num_keys=2), "comparator that sortir does not know"),
        (lambda x: jnp.max(x, 1), "'stablehlo.reduce' is supported only as argmax"),
        (lambda x: jnp.broadcast_to(x, (2, 4, 70)), "adds axes of size 1"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(api.SortirError, match=message):
        api.from_jax(function, awkward("f32"))


def test_integer_keys_are_refused():
    with pytest.raises(api.SortirError, match="integer keys"):
        api.from_jax(lambda x: lax.top_k(x, 2), np.arange(9, dtype=np.int32))


@pytest.mark.parametrize(
    ("function", "old", "new", "message"),
    [
        (jnp.sort, "0x7FC00000", "2143289344.0", r"f\.mlir:7:\d+: .*comparator"),
        (jnp.sort, "compare LT", "compare LE", "comparator .*LE_total"),
        (jnp.argmax, "LT", "GT", "reducer that sortir does not know"),
        (jnp.argmax, "0xFF800000", "0.0", "only as argmax"),
        (jnp.sort, "stablehlo.select %", "stablehlo.select %%", r"f\.mlir:12:"),
        (jnp.sort, "return %0", "(" * 999, "nest too deeply"),
    ],
)
def test_an_edited_file_is_never_guessed_at(function, old, new, message):
    text = jax.jit(function).lower(np.zeros(9, np.float32)).as_text()
    assert old in text
    with pytest.raises(api.SortirError, match=message):
        api.compile(text.replace(old, new), target="a5", name="f.mlir")


def test_custom_form_without_jax_says_so(monkeypatch):
    text = jax.jit(jnp.sort).lower(np.zeros(9, np.float32)).as_text()
    monkeypatch.setitem(sys.modules, "jaxlib.mlir.ir", None)
    with pytest.raises(api.SortirError, match="needs JAX"):
        api.compile(text, target="a5")


def test_functions_take_jax_arrays():
    x = jnp.array([[1, 5, 3]], jnp.bfloat16)
    assert api.topk(x, 2)[1].tolist() == [[1, 2]]

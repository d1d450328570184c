"""What JAX writes is imported, and compared with JAX's own results."""

import sys

import numpy as np
import pytest

from imported import FAMILIES, check_kernel, check_meaning, selections
from sortir import api
from support import data

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax
ROWS = np.arange(4)[:, None]


def smallest(x):
    values, indices = lax.top_k(-x, 5)
    return -values, indices


def pairs(x):
    return lax.sort_key_val(x, lax.broadcasted_iota(jnp.int32, x.shape, 1))


def router(x):
    weights, experts = lax.top_k(jax.nn.softmax(x / 0.7), 3)
    return weights / weights.sum(-1, keepdims=True), experts


def nucleus(x):
    order = jnp.argsort(x, descending=True)
    odds = jax.nn.softmax(jnp.take_along_axis(x, order, -1))
    is_kept = jnp.cumsum(odds, -1) - odds < 0.8
    return jnp.where(jnp.zeros_like(is_kept).at[ROWS, order].set(is_kept), x, -jnp.inf)


def marked(k):
    return lambda x: jnp.zeros(x.shape, bool).at[ROWS, lax.top_k(x, k)[1]].set(True)


def best(x, k=3):
    return lax.top_k(x, k)[1]


ORDERINGS = {
    "top_k": (lambda x: lax.top_k(x, 5), "topk k=5 stable total_order"),
    "top_k on axis 0": (lambda x: lax.top_k(x, 2, axis=0), "topk k=2 dim=0 stable total_order"),
    "top_k of a transpose": (lambda x: lax.top_k(x.T, 2), "topk k=2 dim=0 stable total_order"),
    "top_k of a cast": (lambda x: best(x.astype(jnp.float32)), "topk k=3 stable total_order"),
    "smallest": (smallest, "topk k=5 largest=false stable total_order"),
    "sort": (jnp.sort, "sort"),
    "sort descending": (lambda x: jnp.sort(x, 0, descending=True), "sort dim=0 descending"),
    "argsort": (jnp.argsort, "sort stable"),
    "argsort, mapped": (jax.vmap(jnp.argsort), "sort stable"),
    "argsort descending": (lambda x: jnp.argsort(x, descending=True), "sort descending stable"),
    "argsort, negated": (lambda x: jnp.argsort(-x), "sort stable"),
    "argsort, reversed": (lambda x: jnp.argsort(x)[:, ::-1], "sort stable"),
    "argsort of a reversal": (lambda x: jnp.argsort(x[:, ::-1]), "sort descending stable"),
    "pairs": (pairs, "sort stable"),
    "keys and values": (lambda x: lax.sort_key_val(x, x[::-1]), "sort stable"),
    "argmax": (lambda x: jnp.argmax(x, -1), "argmax"),
    "argmin, flat": (jnp.argmin, "argmin"),
    "argmax, negated": (lambda x: jnp.argmax(-x, 0, keepdims=True), "argmin dim=0"),
    "sort and slice": (lambda x: jnp.sort(x, descending=True)[:, :7], "topk k=7"),
    "argsort and slice": (lambda x: jnp.argsort(x, descending=True)[:, :7], "topk k=7 stable"),
    "tail": (lambda x: jnp.sort(x)[:, -3:], "topk k=3"),
    "tail of an argsort": (lambda x: jnp.argsort(x)[:, -2:], "topk k=2 stable"),
    "window": (lambda x: jnp.argsort(x)[:, 4:9], "topk k=9 largest=false stable"),
}
ARITHMETIC = {
    "router": router,
    "nucleus": nucleus,
    "log_softmax": lambda x: jax.nn.log_softmax(x, 0),
    "logsumexp": lambda x: jax.nn.logsumexp(x, 1),
    "functions": lambda x: (jax.nn.sigmoid(x), jnp.tanh(x), jnp.sqrt(abs(x)), jnp.log1p(x * x)),
    "powers": lambda x: (abs(x) ** 1.4, x**1.4, lax.pow(x, jnp.floor(x)), jnp.floor(x) ** -3.0),
    "wide sums": lambda x: (lambda n: (n.sum(1), n.cumsum(1)))((best(x, 9) - 30) * 123456789),
    "counts": lambda x: (jnp.bincount(best(x).ravel() % 5, length=4), x.at[:, best(x) // 9].max(1)),
    "approximate top-k": lambda x: (lax.approx_max_k(x, 3), lax.approx_min_k(x, 2, 0)),
    "rounding": lambda x: (jnp.floor(x), jnp.ceil(x), jnp.sign(x), jnp.clip(x, -1, 0.5)),
    "casts": lambda x: ((x * 90).astype(jnp.int32).astype(jnp.int8), x.astype(jnp.bfloat16), x > 0),
    "reductions": lambda x: (x.max(0), x.min(), x.mean(1), (x > 0).sum(1), (x > 2).any(1)),
    "groups": lambda x: x.reshape(4, 7, 10) - x.reshape(4, 7, 10).max(-1, keepdims=True),
    "running sums": lambda x: (jnp.cumsum(x > 0, 0), lax.cumsum(abs(x), 1, reverse=True)),
    "indices": lambda x: (best(x) // 7, best(x) % 7, (best(x) - 9) // 4, best(x) >> 1),
    "gathers": lambda x: (x[ROWS, best(x)], x[:, best(x)[0]], x[best(x)[0] % 4], x[:, [5, 1, 1]]),
    "out of range": lambda x: jnp.take_along_axis(x, best(x) * 3 - 90, 1),
    "few marks": marked(3),
    "many marks": lambda x: marked(12)(abs(x)),
    "marks in total order": marked(12),
    "sums at places": lambda x: x.at[ROWS, best(x) % 2].add(1.0),
    "assignment": lambda x: x.at[:, 3:9].set(0.0).at[1].set(x[2]),
    "one_hot": lambda x: jax.nn.one_hot(best(x), 70).sum(1),
    "views": lambda x: (x[1:3, ::3], x.reshape(2, 2, 7, 10).transpose(2, 0, 3, 1), x[::-1, 5]),
    "joins": lambda x: (jnp.concatenate([x, -x[:, :3]], 1), jnp.stack([x, x * 2]), jnp.roll(x, 3)),
    "repeats": lambda x: (jnp.repeat(x, 2, 1), jnp.tile(x, (2, 2)), jnp.pad(x, ((1, 0), (2, 3)))),
    "windows": lambda x: lax.dynamic_slice(x, (1, best(x)[0, 0]), (2, 30)),
    "patches": lambda x: lax.dynamic_update_slice(x, x[:2, :30], (1, best(x)[0, 0])),
    "constants": lambda x: x * np.linspace(0, 1, 70, dtype=np.float32) + ROWS + jnp.arange(70),
    "two keys": lambda x: lax.sort((jnp.floor(x), -x), num_keys=2),
}


def awkward(dtype):
    """Ties, and both signs of zero, infinity and NaN."""
    x = data((4, 70), "f32", "ties")
    x[0, [3, 9, 20]], x[1, [5, 60, 7]] = [np.nan, -np.nan, np.nan], [np.inf, np.inf, -np.inf]
    x[2], x[3] = -abs(x[2]) * (x[2] != 1), np.where(x[3] > 0, -np.nan, -np.inf)
    x[2, [30, 50]] = 0.0
    return x.astype(data((1,), dtype).dtype)


def imported(function, *inputs):
    """The text, the inputs, and what JAX makes of them."""
    return api.from_jax(function, *inputs), inputs, jax.tree.leaves(jax.jit(function)(*inputs))


@pytest.mark.parametrize("name", ORDERINGS)
def test_orders_as_jax_does(name):
    function, expected = ORDERINGS[name]
    text, inputs, results = imported(function, awkward(("f32", "bf16", "f16")[len(name) % 3]))
    (op, _, *settings), *others = map(str.split, selections(text))
    assert ({op, *settings}, others) == (set(expected.split()), [])
    check_meaning(text, inputs, results)


@pytest.mark.parametrize("name", ARITHMETIC)
def test_computes_as_jax_does(name):
    check_meaning(*imported(ARITHMETIC[name], data((4, 70))))


def test_halves_round_to_even():
    x = np.array([0.5, 1.5, -2.5, 0.49999997, -0.50000006, 2**23 + 1, np.inf, np.nan], np.float32)
    text, inputs, results = imported(jnp.round, x)
    check_kernel(text, "a5", inputs, results)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "int32", "uint32"])
def test_integer_keys_keep_their_type(dtype):
    x = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 2**32, (2, 20)).astype(dtype)
    text, inputs, results = imported(lambda x: (*lax.top_k(x, 3), jnp.argmin(x, 1)), x)
    check_kernel(text, "a5", inputs, results)


@pytest.mark.parametrize("target", FAMILIES)
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_total_order_holds_on_a_device(target, dtype):
    text, inputs, results = imported(lambda x: lax.top_k(x, 5), awkward(dtype))
    check_kernel(text, target, inputs, results)


def test_relaxing():
    def function(x):
        return lax.top_k(x, 5), lax.sort((x, -x), num_keys=2, is_stable=False)

    text = api.from_jax(function, awkward("f32"), nnan=True, unstable=True)
    # The second pass of the sort by two keys would be wrong if it were not stable.
    assert sorted(selections(text)) == [
        "sort 4x70xf32 nnan",
        "sort 4x70xf32 stable nnan",
        "topk 4x70xf32 k=5 nnan",
    ]


@pytest.mark.parametrize("name", ["top_k", "argsort descending", "argmax"])
@pytest.mark.parametrize("form", ["custom", "generic", "exported"])
def test_files_in_each_form(name, form, monkeypatch):
    function, x = ORDERINGS[name][0], awkward("f32")
    lowered = jax.jit(function).lower(x)
    if form == "generic":
        text = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
        monkeypatch.setitem(sys.modules, "jaxlib.mlir.ir", None)
    elif form == "exported":
        text = jax.export.export(jax.jit(function))(x).mlir_module()
    else:
        text = "\ufeff" + lowered.as_text().replace("\n", "\r\n")
    check_meaning(text, [x], jax.tree.leaves(function(x)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: jnp.sort(x @ x.T), "'stablehlo.dot_general' is not supported.*sortir extract"),
        (lambda x: jnp.linalg.norm(jnp.sin(x)), "'stablehlo.sine' is not supported"),
        (lambda x: jnp.prod(x, 1), r"combines values by multiply\(a, b\), but supports only add"),
        (lambda x: lax.cummax(x, 1), "'stablehlo.reduce_window' combines values by maximum"),
        (lambda x: lax.div(best(x), best(-x)), "only by one positive constant"),
        (lambda x: jax.random.categorical(jax.random.key(0), x), "draws random numbers"),
        (lambda x: lax.approx_max_k(x, 2, aggregate_to_topk=False), "'ApproxTopK' is supported"),
        (lambda x: x.at[ROWS, best(x, 9) // 2].multiply(2.0), "places a row that may repeat"),
        (lambda x: x[:, :0], r"must keep some of \[0, 70\)"),
        (lambda x: x if x[0, 0] else -x, "JAX cannot trace this: TracerBoolConversionError"),
    ],
)
def test_refusals_name_the_cause_and_the_line(function, message):
    line = function.__code__.co_firstlineno
    with pytest.raises(api.SortirError, match=rf"test_jax\.py:{line}:.*{message}"):
        api.from_jax(function, awkward("f32"))


def test_a_library_function_is_refused_at_the_call():
    with pytest.raises(api.SortirError, match=r"test_jax\.py:\d+:.*sine"):
        api.from_jax(jnp.sin, awkward("f32"))


@pytest.mark.parametrize(
    ("function", "old", "new", "message"),
    [
        (jnp.sort, "0x7FC00000", "2143289344.0", r"f\.mlir:7:\d+: .*comparator"),
        (jnp.sort, "0x7FC00000", "0xFFC00000", "comparator .*-nan"),
        (jnp.sort, "compare LT", "compare LE", "comparator .*LE_total"),
        (jnp.sort, "f32", "f64", "input 0 is 9xf64, but no target has f64"),
        (jnp.argmax, "LT", "GT", "reducer that sortir does not know"),
        (jnp.argmax, "0xFF800000", "0.0", "only if it starts from -inf"),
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


def biased(x):
    return lax.top_k(jax.nn.sigmoid(x) + np.linspace(0, 1, x.shape[1], dtype=np.float32), 8)


@pytest.mark.parametrize(
    ("function", "shape"),
    [(biased, (4096, 256)), (nucleus, (4, 128256)), (lambda x: x.at[:, -1].set(0), (8, 128256))],
)
def test_rows_stay_rows_at_real_sizes(function, shape):
    """In any other layout, a constant that all rows share would have to be stored for each."""
    text = api.from_jax(function, jax.ShapeDtypeStruct(shape, jnp.float32))
    assert "sort.reshape" not in text and "sort.transpose" not in text


@pytest.mark.parametrize(
    "function", [lambda x: x.reshape(4, 7, 10)[:, 2:].mT, lambda x: jnp.repeat(x[:, 5:9], 3, 1)]
)
def test_regular_moves_need_no_gather(function):
    text, inputs, results = imported(function, data((4, 70)))
    assert "rows.gather" not in text
    check_meaning(text, inputs, results)


@pytest.mark.parametrize("target", FAMILIES)
def test_a_result_may_be_a_constant(target):
    text, inputs, results = imported(lambda x: jnp.full(x.shape, 2), data((4, 70)))
    check_kernel(text, target, inputs, results)

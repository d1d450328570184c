"""Selections that skip what lies past the rows' lengths."""

import numpy as np
import pytest

from sortir import api
from support import check_text, data

ROWS, WIDTH = 4, 20000


def indexer(plan=""):
    x, best = f"tensor<{ROWS}x{WIDTH}xbf16>", f"tensor<{ROWS}x16xbf16>, tensor<{ROWS}x16xi32>"
    return f"""func.func @main(%x: {x}, %n: tensor<{ROWS}xi32>) -> ({best}) {{
      %v, %i = sort.topk %x, lengths = %n {{k = 16{plan}}} : {x}, tensor<{ROWS}xi32> -> {best}
      func.return %v, %i : {best}
    }}"""


def planned(prefixes):
    return indexer(f', plan = {{strategy = "sieve", prefixes = "{prefixes}"}}')


def test_each_core_runs_the_narrowest_prefix_that_covers_its_rows():
    x = np.sort(data((ROWS, WIDTH), "bf16"))  # The last element that counts is the best.
    kernel = check_text(planned("100:count/1024:scan"), "trn2", x, np.int32([100, 3, 101, -5]))
    assert kernel.plans[0].endswith("prefixes=100:count/1024:scan") and not kernel.audit()
    for lengths in ([1024, 0, 1025, 7], [2**31 - 1, 100, 0, 0]):
        assert kernel.check(x, np.int32(lengths)).mismatch is None


def test_the_cost_is_the_longest_unless_inputs_say_otherwise():
    kernel, x = api.compile(indexer(), "trn2"), data((ROWS, WIDTH), "bf16")
    short, whole = (kernel.cost(inputs=[x, np.int32([n] * ROWS)]).cycles for n in (300, WIDTH))
    assert whole == pytest.approx(kernel.cost().cycles, rel=0.02) and short < 0.6 * whole


def test_rows_no_longer_than_k_need_no_selection_unless_they_must_be_sorted():
    x = data((ROWS, WIDTH), "bf16", "specials")
    kernel = check_text(indexer(", sorted = false"), "trn2", x, np.int32([16, 3, 0, 17]))
    assert "prefixes=16:all" in kernel.plans[0]


def test_the_audit_walks_the_prefixes_too():
    text = api.compile(planned("100:count"), "trn2").ir
    lines = text.splitlines()
    branch = next(n for n, line in enumerate(lines) if "scf.if %is_within100 " in line)
    load = next(n for n in range(branch, len(lines)) if "nisa.dma_copy" in lines[n])
    assert api.compile("\n".join(lines[:load] + lines[load + 1 :])).audit().errors


def test_a_horizon_on_stored_keys():
    x, best = "tensor<2x9000xf32>", "tensor<2x4xf32>, tensor<2x4xi32>"
    settings = 'k = 4, plan = {strategy = "scan", prefixes = "77:scan"}'
    text = f"""func.func @main(%x: {x}, %n: tensor<2xi32>) -> ({best}) {{
      %v, %i = rows.select %x, horizon = %n {{{settings}}} : {x}, tensor<2xi32> -> {best}
      func.return %v, %i : {best}
    }}"""
    keys = data((2, 9000))
    keys[0, 77:] = -np.inf
    assert "nisa.register_load" in check_text(text, "trn3", keys, np.int32([77, 9000])).ir


@pytest.mark.parametrize(
    ("prefixes", "cause"),
    [
        ("8:scan", "rising from 16 to under 20000, not '8:scan'"),
        ("512:scan/99:scan", "not '99:scan'"),
        ("scan", "prefixes such as"),
        ("99:quick", "needs levels such as"),
        ("4096:count", "cannot keep 16 of a prefix by '4096:count'"),
    ],
)
def test_bad_prefixes_are_refused(prefixes, cause):
    with pytest.raises(api.SortirError, match=cause):
        api.compile(planned(prefixes), "trn2")

"""Programs in `rows` that take the row-wise lowering's special paths, against the reference."""

import numpy as np
import pytest

from sortir.api.programs import single_op
from sortir.dialects import source
from support import DTYPES, check, check_text, data


@pytest.mark.parametrize(
    ("rows", "width", "lookups", "dtype"),
    [
        (600, 40, 8, "bf16"),
        (5, 8, 3, "f32"),
        (140, 256, 19, "i32"),
        (9, 257, 8, "bf16"),
        (3, 5000, 2, "f32"),
    ],
)
def test_a_gather_keeps_every_bit(rows, width, lookups, dtype):
    table, result = (f"tensor<{rows}x{n}x{dtype}>" for n in (width, lookups))
    indices = f"tensor<{rows}x{lookups}xi32>"
    text = f"""func.func @main(%x: {table}, %i: {indices}) -> {result} {{
      %y = rows.gather %x, %i : {table}, {indices} -> {result}
      func.return %y : {result}
    }}"""
    x = data((rows, width), dtype.replace("i32", "f32"), "specials")
    x = x.view(np.int32) if dtype == "i32" else x
    where = np.random.default_rng(0).integers(-2, width + 2, (rows, lookups), np.int32)
    where[::2, -1] = where[::2, 0]
    where[1, :2] = 0, width - 1
    kernel = check_text(text, "trn2", x, where)
    assert (
        kernel(x, where)[0].tobytes()
        == np.take_along_axis(x, where.clip(0, width - 1), 1).tobytes()
    )
    assert ("nisa.max8" in kernel.ir) == (width <= 257) and not kernel.audit()


@pytest.mark.parametrize(
    ("target", "rows", "length", "segments", "rank", "is_native"),
    [
        ("trn2", 300, 32, 4, 2, True),
        ("trn2", 3, 5, 3, 5, True),
        ("trn2", 2, 1024, 40, 8, True),
        ("trn2", 3, 20, 2, 9, False),
        ("a5", 3, 20, 2, 3, False),
    ],
)
def test_ranks_count_equal_elements_one_by_one(target, rows, length, segments, rank, is_native):
    given, result = (f"tensor<{rows}x{n}xf32>" for n in (length * segments, segments))
    settings = f'kind = "max", segments = {segments}, nnan = true'
    text = f"""func.func @main(%x: {given}) -> ({result}, {result}) {{
      %best = rows.reduce %x {{{settings}}} : {given} -> {result}
      %nth = rows.reduce %x {{{settings}, rank = {rank}}} : {given} -> {result}
      func.return %best, %nth : {result}, {result}
    }}"""
    x = np.round(data((rows, length * segments), kind="infinities") * 2)
    kernel = check_text(text, target, x)
    assert (kernel(x)[1] == np.sort(x.reshape(rows, segments, length))[..., -rank]).all()
    assert ("nisa.max8" in kernel.ir) == is_native


@pytest.mark.parametrize(
    ("rows", "width", "k", "dtype", "kind"),
    [
        (515, 256, 8, "f32", "infinities"),
        (4, 8, 3, "bf16", "ties"),
        (140, 100, 5, "i32", "masked"),
    ],
)
def test_a_gather_at_the_winners_keeps_every_bit(rows, width, k, dtype, kind):
    keys, table = (f"tensor<{rows}x{width}x{each}>" for each in ("f32", dtype))
    best, where, found = (f"tensor<{rows}x{k}x{each}>" for each in ("f32", "i32", dtype))
    settings = f'k = {k}, stable = true, nnan = true, plan = {{strategy = "scan"}}'
    text = f"""func.func @main(%x: {keys}, %t: {table}, %u: {keys}) -> ({found}, {best}) {{
      %v, %i = rows.select %x {{{settings}}} : {keys} -> {best}, {where}
      %y = rows.gather %t, %i : {table}, {where} -> {found}
      %z = rows.gather %u, %i : {keys}, {where} -> {best}
      func.return %y, %z : {found}, {best}
    }}"""
    x, u = data((rows, width), kind=kind), data((rows, width), seed=2)
    x[0], x[1, ::2] = -np.finfo(np.float32).max, np.finfo(np.float32).max
    t = data((rows, width), dtype.replace("i32", "f32"), "specials", seed=1)
    t = t.view(np.int32) if dtype == "i32" else t
    kernel = check_text(text, "trn2", x, t, u)
    winners = np.argsort(-x, axis=1, kind="stable")[:, :k]
    assert kernel(x, t, u)[0].tobytes() == np.take_along_axis(t, winners, 1).tobytes()
    assert ", sign, " in kernel.ir and not kernel.audit()


@pytest.mark.parametrize(("dtype", "kind"), [("bf16", "specials"), ("f32", "ties")])
def test_grouped_routing_shares_its_rows_with_gpsimd(dtype, kind):
    x, bias = data((512, 256), dtype, kind), np.round(data(256, seed=1)) / 4
    if kind == "specials":
        x[8:] = data((504, 256), dtype)
        bias[[3, 40, 41, 200]] = np.nan, np.inf, -np.inf, np.inf
    settings = {"k": 8, "scoring": "sigmoid", "groups": 8, "kept_groups": 4, "scale": 2.5}
    plan = {"strategy": "scan", "batch": 8}
    text = source.print_module(single_op("route", x.shape, dtype, plan, ["bias"], **settings))
    assert 'engine = "gpsimd"' in check_text(text, "trn2", x, bias).ir


@pytest.mark.parametrize(("width", "length", "dtype"), [(3000, 64, "bf16"), (300, 301, "f32")])
def test_a_window_is_one_fetch_and_is_clamped_to_its_row(width, length, dtype):
    starts = np.int32([-999, -length, -1, 0, 7, width - length, width - length + 1, width, 7000])
    table, result = (f"tensor<256x{n}x{dtype}>" for n in (width, length))
    floats, indices = (f"tensor<256x{length}x{each}>" for each in ("f32", "i32"))
    text = f"""func.func @main(%x: {table}, %s: tensor<256xi32>) -> {result} {{
      %column = rows.iota : {floats}
      %i = rows.map (%c = %column, %word = %s) : {floats}, tensor<256xi32> -> {indices} {{
        %bits = arith.constant 8191 : i32
        %shift = arith.constant 1000.0 : f32
        %short = arith.andi %word, %bits : i32
        %number = arith.sitofp %short : i32 to f32
        %start = arith.subf %number, %shift : f32
        %sum = arith.addf %c, %start : f32
        %index = arith.fptosi %sum : f32 to i32
        rows.yield %index : i32
      }}
      %y = rows.gather %x, %i : {table}, {indices} -> {result}
      func.return %y : {result}
    }}"""
    x = data((256, width), dtype, "specials")
    kernel = check_text(text, "trn2", x, np.resize(starts + 1000, 256))
    assert "padded_ends" in kernel.ir and not kernel.audit()


def test_many_logits_are_drawn_from_by_blocks():
    x = data((21, 50257)) * 3
    x[0, :-5], x[1, 9:], x[2, 4000] = -np.inf, -np.inf, np.inf
    kernel = check("sample", "trn2", x.astype(DTYPES["bf16"]), temperature=0.8)
    assert "masses" in kernel.ir and not kernel.audit()

"""Programs in `rows` that take the row-wise lowering's special paths, against the reference."""

import numpy as np
import pytest

from support import check_text, data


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

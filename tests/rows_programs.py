"""Programs that exercise each row-wise op. Each function gives a body, and then its inputs."""

import numpy as np
from xdsl.builder import Builder, InsertPoint
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, TensorType, UnknownLoc, bf16, f16, f32, i32

from sortir.api.arrays import element_name
from sortir.dialects import source
from sortir.passes.builder import RowsBuilder
from support import data

TYPES = {"f32": f32, "bf16": bf16, "f16": f16, "i32": i32}


def text_of(body, *arrays, part=None):
    types = [TensorType(TYPES[element_name(x.dtype)], x.shape) for x in arrays]
    function = func.FuncOp("main", (types, ()))
    b = RowsBuilder(Builder(InsertPoint.at_end(function.body.block)), UnknownLoc())
    results = body(*map(b.wrap, function.args))
    b.add(func.ReturnOp(*(result.ssa for result in results)))
    function.update_function_type()
    module = ModuleOp([function])
    if part:
        part.record(module)
    return source.print_module(module)


def whole(*shape, low=-9, high=10, seed=0):
    """Whole numbers, whose sums are exact, so that the judge allows no error in them."""
    return np.random.default_rng(seed).integers(low, high, shape).astype(np.float32)


def indices(width, *shape):
    return whole(*shape, low=-2, high=width + 2, seed=1).astype(np.int32)


def reductions(rows, width):
    return (lambda x: [x.sum(), x.max(), (x - x.max()).min()]), whole(rows, width)


def scans(rows, width):
    return (lambda x: [x.cumsum(), (x > 0.0).to(f32).cumsum().cumsum().max()]), whole(rows, width)


def segments(rows, width):
    def body(x):
        counts = [n for n in (2, 8, width // 8, width // 2) if n and width % n == 0]
        return [result for n in counts for result in (x.sum(n), (x + 1.0).max(n) - x)]

    return body, whole(rows, width)


def gathers(rows, width):
    def body(x, table, wide, one):
        return [x.gather(wide), (x.to(f32) * 2.0).gather(one), table.gather(wide)]

    table = whole(1, width + 3, high=1 << 30).astype(np.int32)
    x = data((rows, width), "bf16", "specials")
    return body, x, table, indices(width, rows, width), indices(width, rows)


def slices(rows, width):
    def body(x):
        y = x + x.columns()
        return [x.slice(0), y.slice(width - 1), x.slice(3, width - 4), y.slice(0, 5), y.slice(1, 3)]

    return body, whole(rows, width)


def repeats(rows, width):
    def body(x, start):
        def step(low, other):
            above = (x > low).to(f32)
            return other + (above.cumsum() > 2.0).to(f32).sum() - above.slice(2), low

        return x.builder.repeat(3, step, low=start, other=x.min())

    return body, whole(rows, width), whole(rows)


def broadcasts(rows, width, half="f16"):
    def body(x, shared, each, single):
        chosen = (each > 0.0).select(x.to(f32), shared) - single
        return [
            chosen.to(TYPES[half]),
            (each - x.to(f32)).to(bf16).to(f32) * each,
            each.broadcast(rows, 3),
        ]

    return body, data((rows, width), half), whole(1, width), whole(rows), whole(1, seed=3)


def scalar_ops():
    def body(x, y, i, j):
        floats = [x / y, 2.0 / y, x / 3.0, x / 0.0, 1.0 - x, abs(x).log(), x.exp(), x.maximum(y)]
        masks = [(x < y) ^ (y > 0.0), ~x.equals(y) | (x > 1.0), x.is_nan() & (i > j)]
        words = [i ^ j, ~i, (i << 3) | (j >> 29), i + j, i * j, x.bitcast() & 0x7FF]
        return [*floats, *(mask.to(i32) for mask in masks), *words, i.to(f32)]

    x, y = (data((3, 40), "f32", "specials", seed) for seed in (1, 2))
    i, j = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 3, 40)).astype(np.int32)
    return body, x, y, i, j

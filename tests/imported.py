"""Comparing an imported program with what its framework gives."""

import numpy as np

from sortir import api
from sortir.api.frontends import read_module
from sortir.api.judging import program_of
from sortir.interp.judge.contract import evaluate

FAMILIES = ("wormhole", "trn2", "a5")


def selections(text):
    """Each selection of a program, such as `topk 4x70xf32 k=5 stable`."""
    return [op.describe() for op in read_module(text, "<test>").walk() if hasattr(op, "plan")]


def on_device(x):
    x = np.asarray(x)
    return x.astype(np.int32) if x.dtype.kind in "iub" else x


def assert_same(ours, theirs):
    theirs = np.asarray(theirs)
    assert ours.shape == theirs.shape
    if theirs.dtype.kind in "iub":
        np.testing.assert_array_equal(on_device(ours), on_device(theirs))
    else:
        tolerance = {"bfloat16": 2**-7, "float16": 2**-10}.get(theirs.dtype.name, 2e-4)
        ours, theirs = ours.astype(np.float32), theirs.astype(np.float32)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance / 2)


def check_meaning(text, inputs, expected):
    """By the reference, the program leaves nothing open and gives `expected`."""
    results = evaluate(program_of(read_module(text, "<test>")), [*map(on_device, inputs)])
    for bounds, theirs in zip(results, expected, strict=True):
        assert_same(bounds.low, theirs)
        assert_same(bounds.high, theirs)


def check_kernel(text, target, inputs, expected):
    kernel = api.compile(text, target=target)
    given = [x.view(np.int32) if x.dtype == np.uint32 else x for x in map(np.asarray, inputs)]
    for ours, theirs in zip(kernel(*given), expected, strict=True):
        wanted = np.asarray(theirs).dtype
        assert ours.dtype == (np.int32 if wanted.itemsize == 8 else wanted)
        assert_same(ours, theirs)

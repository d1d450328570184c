"""What the tests of every target share: inputs, one-op programs, and the check of a lowering."""

import numpy as np

from sortir import api
from sortir.api.arrays import element_name
from sortir.api.frontends import read_module
from sortir.api.judging import judge_run
from sortir.api.programs import single_op
from sortir.api.registry import new_context
from sortir.dialects import rows, source
from sortir.dialects.parts import Part
from sortir.interp.memory import DTYPES
from sortir.lowering.planner import choose
from sortir.passes import NORMALIZE, to_fused_rows

SPECIALS = [np.inf, -np.inf, 0.0, -0.0, np.nan, -np.nan]


def data(shape, dtype="f32", kind="normal", seed=0):
    """`kind` is normal, ties, masked (mostly -inf), infinities, or specials (with NaN too)."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(shape).astype(np.float32)
    if kind == "ties":
        x = np.round(x * 2)
    elif kind == "masked":
        x = np.where(rng.random(shape) < 0.97, -np.inf, x)
    elif kind != "normal":
        pool = {"infinities": SPECIALS[:4], "specials": SPECIALS}[kind]
        density = rng.choice([0.02, 0.3, 0.95], (*np.shape(x)[:-1], 1))
        x = np.where(rng.random(shape) < density, rng.choice(pool, shape), x)
    return x.astype(np.float32).astype(DTYPES[dtype])


def program(op, shape, dtype="f32", plan=None, **settings):
    """The text of a module with one op, e.g. `program("topk", (8, 99), "bf16", k=5)`."""
    return source.print_module(single_op(op, shape, dtype, plan, **settings))


def choice_for(backend, module, target, strategy="auto"):
    """What the planner takes for the first selection of a module."""
    module = module.clone()
    native = tuple(backend.native_integers), backend.across_rows, backend.native_rank
    for stage in (*NORMALIZE, *to_fused_rows(*native)):
        stage.apply(new_context(), module)
    selection = next(op for op in module.walk() if isinstance(op, rows.SelectionOp))
    return choose(backend, selection, Part(target), strategy)


def check_text(text, target, *inputs, strategy="auto", seeds=(0,), audit=True):
    """Lower `text`; the result must meet the contract on `inputs` and audit clean."""
    kernel = api.compile(text, target=target, strategy=strategy)
    module = read_module(text, "<test>")
    for seed in seeds:
        outputs = kernel(*inputs, seed=seed)
        verdict = judge_run(module, target, inputs, outputs)
        assert verdict.mismatch is None, f"{verdict.mismatch} (seed {seed}, {kernel.plans})"
        assert not verdict.unjudged or np.isnan(inputs[0]).any()
    if audit:
        assert [finding for finding in kernel.audit() if finding.is_error] == []
    return kernel


def check(op, target, x, *, strategy="auto", seeds=(0,), audit=True, plan=None, **settings):
    """As `check_text` for one op, e.g. `check("topk", "a5", data((8, 99)), k=5, stable=True)`."""
    text = program(op, x.shape, element_name(x.dtype), plan, **settings)
    draws = [np.random.default_rng(1).random(x.shape[:-1], np.float32)] if op == "sample" else []
    return check_text(text, target, x, *draws, strategy=strategy, seeds=seeds, audit=audit)

"""Whatever is done to the synchronisation, the audit objects or every schedule stays right."""

import random
import re

import numpy as np
import pytest
from tensix_text import exchange
from xdsl.dialects import arith, scf
from xdsl.rewriter import InsertPoint, Rewriter

from sortir import api
from sortir.api.frontends import read_module
from sortir.dialects import ttkernel as tt
from support import data, program

SYNC = re.compile(r"ttkernel\.(cb_|tile_regs_|noc_async_\w+_barrier|noc_semaphore_)")


def drop(op):
    Rewriter.erase_op(op)
    return True


def double(op):
    Rewriter.insert_op(op.clone(), InsertPoint.after(op))
    return True


def recount(by):
    def mutate(op):
        if len(op.operands) != 2:
            return False
        change = arith.ConstantOp.from_int_and_width(by, tt.INDEX)
        count = arith.AddiOp(op.operands[1], change)
        Rewriter.insert_op([change, count], InsertPoint.before(op))
        op.operands[1] = count.result
        return True

    return mutate


def move(by):
    """Past that many calls, loops or branches, as far as the op's operands allow."""

    def mutate(op):
        ops = list(op.parent.ops)
        here = ops.index(op)
        path = ops[here + 1 :] if by > 0 else ops[:here][::-1]
        stops = [each for each in path if isinstance(each, tt.CallOp | scf.ForOp | scf.IfOp)]
        if len(stops) < abs(by):
            return False
        stop = stops[abs(by) - 1]
        if any(operand.owner in path[: path.index(stop) + 1] for operand in op.operands):
            return False
        op.detach()
        Rewriter.insert_op(op, InsertPoint.after(stop) if by > 0 else InsertPoint.before(stop))
        return True

    return mutate


MUTATIONS = {
    "drop": drop,
    "double": double,
    **{f"count {by:+}": recount(by) for by in (-1, 1)},
    **{f"move {by:+}": move(by) for by in (-4, -2, -1, 1, 2, 4)},
}


def is_right(kernel, x, wanted, seeds):
    try:
        results = [kernel(x, seed=seed) for seed in range(seeds)]
    except api.SortirError:
        return False
    return all(all(map(np.array_equal, result, wanted)) for result in results)


def survey(text, x, sample=None, seeds=3):
    """Each mutant's fate: caught by the audit, harmless in every run, or missed."""
    module, wanted = read_module(text, "<test>"), api.compile(text)(x)
    sites = [n for n, op in enumerate(module.walk()) if SYNC.match(op.name)]
    edits = [(site, name) for site in sites for name in MUTATIONS]
    random.Random(0).shuffle(edits)
    fates = {"caught": [], "harmless": [], "missed": []}
    for site, name in edits[:sample]:
        mutant = module.clone()
        op = list(mutant.walk())[site]
        label = f"{name} {op.name} at line {op.location.line.data}"
        if MUTATIONS[name](op):
            kernel = api.Kernel(mutant, "wormhole")
            if kernel.audit().errors:
                fates["caught"].append(label)
            else:
                fates["harmless" if is_right(kernel, x, wanted, seeds) else "missed"].append(label)
    return fates


def test_mutants_of_a_remote_buffer():
    fates = survey(exchange(), data((32, 128), "bf16"))
    assert fates["missed"] == [] and len(fates["caught"]) > len(fates["harmless"]) > 0


@pytest.mark.parametrize("strategy", ["auto", "vendor"])
def test_mutants_of_a_compiled_top_k(strategy):
    x = data((32, 128), "bf16")
    text = api.compile(program("topk", x.shape, "bf16", k=8, nnan=True), "wormhole", strategy).ir
    fates = survey(text, x, sample=25, seeds=2)
    assert fates["missed"] == [] and fates["caught"]

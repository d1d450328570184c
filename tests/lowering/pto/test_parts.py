"""Ascend parts with fewer cores than the target's."""

import re

import numpy as np
import pytest

from sortir import api
from support import data, program


def launched(kernel):
    return [int(cores) for cores in re.findall(r"pto\.launch @\w+\[(\d+)\]", kernel.ir)]


@pytest.mark.parametrize(("target", "dim"), [("a2a3", 1), ("a5", 0)])
def test_every_launch_keeps_to_the_part(target, dim):
    x = data((130, 130))
    text = program("topk", x.shape, k=3, dim=dim, nnan=True)
    kernel = api.compile(api.compile(text, target, cores=3).ir)
    assert max(launched(kernel)) == 3
    assert np.array_equal(kernel(x)[0], -np.sort(-x, dim).take(range(3), dim))
    assert not any(finding.is_error for finding in kernel.audit())
    assert kernel.cost().cycles > api.compile(text, target).cost().cycles


def test_a_plans_cores_are_a_cap():
    kernel = api.compile(program("topk", (130, 64), plan={"cores": 5}, k=3), "a5")
    assert max(launched(kernel)) == 5


@pytest.mark.parametrize(
    ("part", "cause"),
    [({"cores": 49}, "at most 48 vector cores"), ({"grid": "4x4"}, "its cores form no grid")],
)
def test_a_part_that_the_chip_cannot_be_is_refused(part, cause):
    with pytest.raises(api.SortirError, match=cause):
        api.compile(program("topk", (4, 64), k=3), "a2a3", **part)


def test_lowered_ir_may_not_launch_more_cores_than_it_records():
    ir = api.compile(program("topk", (120, 64), k=3), "a2a3", cores=40).ir
    with pytest.raises(api.SortirError, match="this a2a3 has 40 cores, not 41"):
        api.compile(ir.replace("[40]", "[41]"))

"""A smaller grid reaches the plan, the launches, the audit and the cost."""

import re

import numpy as np
import pytest

from sortir import api
from support import data, program


@pytest.mark.parametrize("strategy", ["auto", "vendor"])
@pytest.mark.parametrize(("grid", "cores"), [("3x2", 6), ("1x1", 1)])
def test_a_smaller_grid_is_kept_to(grid, cores, strategy):
    x = data((3, 1024), "bf16")
    text = program("topk", x.shape, "bf16", k=4, nnan=True)
    lowered = api.compile(text, "wormhole", strategy, grid=grid).ir
    assert max(map(int, re.findall(r"generic_op.*cores = (\d+)", lowered))) <= cores
    kernel = api.compile(lowered)
    np.testing.assert_array_equal(kernel(x)[0], -np.sort(-x.astype(np.float32))[:, :4])
    assert not any(finding.is_error for finding in kernel.audit())
    assert kernel.cost().cores <= cores


@pytest.mark.parametrize(
    ("part", "cause"), [({"grid": "9x8"}, "grid is at most 8x8"), ({"cores": 4}, "form a grid")]
)
def test_a_part_that_does_not_exist_is_refused(part, cause):
    with pytest.raises(api.SortirError, match=cause):
        api.compile(program("argmax", (2, 40)), "wormhole", **part)


@pytest.mark.parametrize(
    ("grid", "cause"), [("1x1", "cores, but wormhole has 1"), ("8x11", "at most 8x8")]
)
def test_lowered_ir_is_held_to_its_grid(grid, cause):
    lowered = api.compile(program("argmax", (64, 40)), "wormhole", grid="8x7").ir
    with pytest.raises(api.SortirError, match=cause):
        api.compile(lowered.replace('"8x7"', f'"{grid}"'))

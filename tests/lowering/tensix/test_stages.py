"""Row-wise work inside a selection's launch, and the work that lengths save."""

import numpy as np
import pytest

from support import check_text, data


def with_lengths(rows, width, k, dtype, plan):
    x, kept = (
        f"tensor<{rows}x{width}x{dtype}>",
        f"tensor<{rows}x{k}x{dtype}>, tensor<{rows}x{k}xi32>",
    )
    return f"""func.func @main(%x: {x}, %n: tensor<{rows}xi32>) -> ({kept}) {{
      %v, %i = sort.topk %x, lengths = %n {{k = {k}, plan = {{{plan}}}}}
        : {x}, tensor<{rows}xi32> -> {kept}
      func.return %v, %i : {kept}
    }}"""


@pytest.mark.parametrize(
    ("target", "dtype", "plan"),
    [
        ("wormhole", "bf16", 'strategy = "tournament", band = 8, split = 2'),
        ("blackhole", "f32", 'strategy = "bitonic", band = 8, split = 2'),
    ],
)
def test_lengths_skip_the_work_past_them(target, dtype, plan):
    x, text = data((6, 4000), dtype, "specials"), with_lengths(6, 4000, 8, dtype, plan)
    short = np.array([-5, 0, 3, 8, 300, 9], np.int32)
    kernel = check_text(text, target, x, short)
    check_text(text, target, x, np.array([1, 2**31 - 1, 7, 3999, 0, 2049], np.int32), audit=False)
    assert kernel.cost(inputs=[x, short]).cycles < 0.7 * kernel.cost().cycles

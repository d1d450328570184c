"""Keys with which `nisa.topk` finds exactly the elements that beat a threshold, and the first ties.

`nisa.topk` takes only bf16 and breaks ties at random. But once a row's k-th best value is known,
each element only needs to say whether it is better, equal or worse, and equal ones where they lie.
"""

import math

from xdsl.dialects.builtin import bf16, f32, i32

from ....dialects.nisa.chip import GROUP
from ....dialects.nisa.tensors import Alu, ui16
from ...chunks import ceil_div
from ..builder.instructions import NkiBuilder
from ..builder.views import View
from .order import Order

BETTER = 2.0**127
"""The key of an element that beats the threshold. Every code is below a quarter of it."""
_LEAST_NORMAL, _SIGN = 0x0080, 0x8000
MAX_CODED = 2 * (0x7E00 - _LEAST_NORMAL - GROUP)
"""The most elements that get a code: half of them positive, and half negative."""


def position_codes(nki: NkiBuilder, partitions: int, width: int) -> View:
    """Normal bf16 numbers that fall from each element of a snake's chunk to the next.

    Their bits count down to the least normal number at the middle of the chunk, and then up again
    with the sign set.
    """
    columns, head = divmod(width, GROUP)
    lane = nki.sbuf("lane", partitions, 1, i32)
    nki.iota(lane, [(0, 1)], per_partition=1)
    nki.tensor_scalar(lane, lane, (Alu.BITWISE_AND, GROUP - 1))
    codes = nki.like(lane, "codes", ui16, ceil_div(width, GROUP))
    if head:
        top = _LEAST_NORMAL + GROUP // 2 * columns + GROUP - 1
        nki.tensor_scalar(codes.columns(columns, 1), lane, (Alu.MULTIPLY, -1), (Alu.ADD, top))
    if columns:
        half = nki.map("half", lane, (Alu.GREATER_EQUAL, GROUP // 2), dtype=f32)
        step = nki.map("step", half, (Alu.MULTIPLY, 2), (Alu.SUBTRACT, 1))
        base = nki.map("base", half, (Alu.MULTIPLY, _SIGN + 1), (Alu.ADD, _LEAST_NORMAL - 1))
        middle = (Alu.SUBTRACT, GROUP // 2), (Alu.MULTIPLY, columns)
        start = nki.map("start", lane, *middle, dtype=f32)
        nki.tensor_scalar(start, start, (Alu.MULTIPLY, step), (Alu.ADD, base))
        column = nki.like(lane, "column", f32, columns)
        nki.iota(column, [(1, columns)])
        nki.tensor_scalar(codes.columns(0, columns), column, (Alu.MULTIPLY, step), (Alu.ADD, start))
    return codes.view(bf16)


def threshold_keys(
    nki: NkiBuilder, snake: View, threshold: View | float, order: Order, codes: View | None
) -> View:
    """`BETTER`, its negation or, for an element at the threshold, its code; without codes, 0."""
    number: View | float = 1.0
    if isinstance(threshold, View) and not order.nnan:
        # Against NaN, every number is below and every NaN is equal.
        number = nki.map("is_number", threshold, (Alu.LESS_EQUAL, math.inf))
        threshold = nki.map("threshold", threshold, (Alu.MINIMUM, math.inf))
    keys = nki.map("keys", snake, (Alu.LESS_EQUAL, threshold), (Alu.SUBTRACT, number), dtype=bf16)
    below = nki.map("below", snake, (Alu.LESS, threshold), (Alu.MULTIPLY, number), dtype=bf16)
    nki.tensor_tensor(keys, keys, Alu.ADD, below)
    nki.tensor_scalar(keys, keys, (Alu.MULTIPLY, -order.sign * BETTER))
    if codes:
        nki.tensor_tensor(keys, keys, Alu.ADD, codes.rows(0, snake.partitions))
    return keys

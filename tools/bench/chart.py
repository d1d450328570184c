"""The picture of `sortir bench`: a dot for each ratio, on a logarithmic axis."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..svg import COLOURS, DARK_GREY, LIGHT_GREY, Drawing
from .measuring import Comparison

_LEFT, _SPAN, _ROW = 270, 600, 40
_WIN, _LOSS = COLOURS[:2]


def chart(comparisons: Sequence[Comparison]) -> str:
    powers = [math.log2(pair.ratio) for each in comparisons for pair in each.pairs]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))

    def x_of(ratio: float) -> float:
        return _LEFT + _SPAN * (math.log2(ratio) - low) / (high - low)

    drawing = Drawing(_LEFT + _SPAN + 90)
    title = "The vendor's figure over ours, with default flags. Ours are modelled."
    y = drawing.paragraph(8, 6, title, bold=True) + 6
    key = {"a shape where we win": _WIN, "where we lose": _LOSS, "geometric mean": "black"}
    top = y = drawing.legend(8, y, key) + 4
    for each in comparisons:
        drawing.text(8, y + 17, f"{each.target} against {each.baseline.name}", bold=True)
        drawing.text(8, y + 31, each.baseline.basis.label)
        # Neighbours on the axis take turns in three lanes, so that none hides another.
        for number, ratio in enumerate(sorted(pair.ratio for pair in each.pairs)):
            drawing.dot(x_of(ratio), y + 13 + number % 3 * 7, _LOSS if ratio < 1 else _WIN)
        drawing.box(x_of(each.mean) - 1, y + 6, 2, _ROW - 12, "black")
        drawing.text(drawing.width - 20, y + 24, f"{each.mean:.2f}×", "end", bold=True)
        y += _ROW
    for ratio in (2.0**power for power in range(low, high + 1)):
        colour = DARK_GREY if ratio == 1 else LIGHT_GREY
        drawing.box(x_of(ratio), top, 1, y - top, colour, behind=True)
        drawing.text(x_of(ratio), y + 13, f"{ratio:g}×", "middle")
    return drawing.finish(y + 22)

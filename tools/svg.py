"""The few SVG elements that the charts need."""

from __future__ import annotations

import html
import math
import textwrap

COLOURS = (
    *("#4477aa", "#ee7733", "#228833", "#ccbb44", "#aa3377", "#66ccee"),
    *("#ee6677", "#332288", "#44aa99", "#882255", "#99dd66", "#cc99ff"),
)
LIGHT_GREY, GREY, DARK_GREY = "#e4e4e4", "#bbbbbb", "#777777"

_LINE = 16
_LETTER = 7.2
"""A generous width for a character, since the viewer picks the font."""


class Drawing:
    def __init__(self, width: int) -> None:
        self.width = width
        self._elements: list[str] = []

    def box(
        self, x: float, y: float, width: float, height: float, colour: str, behind: bool = False
    ) -> None:
        size = f'width="{width:.1f}" height="{height:.1f}"'
        element = f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>'
        self._elements.insert(0 if behind else len(self._elements), element)

    def dot(self, x: float, y: float, colour: str) -> None:
        self._elements.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.2" fill="{colour}"/>')

    def text(
        self, x: float, y: float, text: str, anchor: str = "start", bold: bool = False
    ) -> None:
        plain = html.escape("".join(c if c.isprintable() else " " for c in text))
        style = f'text-anchor="{anchor}"' + ' font-weight="bold"' * bold
        self._elements.append(f'<text x="{x:.1f}" y="{y:.1f}" {style}>{plain}</text>')

    def paragraph(self, x: float, y: float, text: str, bold: bool = False) -> float:
        """Draws wrapped text below `y`, and gives the height at which it ends."""
        for line in textwrap.wrap(text, int((self.width - x) / _LETTER)):
            y += _LINE
            self.text(x, y - 4, line, bold=bold)
        return y

    def legend(self, x: float, y: float, colours: dict[str, str]) -> float:
        """Draws a key from `(x, y)`, and gives the height at which it ends."""
        left = x
        for name, colour in colours.items():
            width = 24 + _LETTER * len(name)
            if left > x and left + width > self.width:
                left, y = x, y + _LINE
            self.box(left, y, 10, 10, colour)
            self.text(left + 14, y + 9, name)
            left += width
        return y + _LINE

    def finish(self, height: float) -> str:
        size = f'width="{self.width}" height="{height:.0f}"'
        font = 'font-family="sans-serif" font-size="11"'
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
        return "\n".join([start, f'<rect {size} fill="white"/>', *self._elements, "</svg>\n"])


def round_ticks(end: float, most: int = 10) -> list[float]:
    """Ticks from 0 to `end`, in steps of 1, 2 or 5 times a power of ten."""
    if end <= 0:
        return [0.0]
    power = 10.0 ** math.floor(math.log10(end / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if end <= most * power * factor)
    return [step * number for number in range(int(end / step) + 1)]

"""The few SVG elements that the charts need."""

from __future__ import annotations

import html

COLOURS = (
    *("#4477aa", "#66ccee", "#228833", "#ccbb44", "#ee6677"),
    *("#aa3377", "#ee7733", "#332288", "#44aa99", "#882255"),
)
GREY = "#bbbbbb"


class Drawing:
    def __init__(self, width: int) -> None:
        self.width = width
        self._elements: list[str] = []

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        size = f'width="{width:.1f}" height="{height:.1f}"'
        self._elements.append(f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>')

    def text(self, x: float, y: float, text: str, anchor: str = "start") -> None:
        plain = html.escape("".join(c if c.isprintable() else " " for c in text))
        self._elements.append(
            f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{plain}</text>'
        )

    def legend(self, x: float, y: float, colours: dict[str, str], columns: int) -> float:
        """Draws a key from `(x, y)`, and gives the height at which it ends."""
        for number, (name, colour) in enumerate(colours.items()):
            row, column = divmod(number, columns)
            left = x + column * (self.width - x) / columns
            self.box(left, y + 16 * row, 10, 10, colour)
            self.text(left + 14, y + 16 * row + 9, name)
        return y + 16 * -(-len(colours) // columns)

    def finish(self, height: float) -> str:
        size = f'width="{self.width}" height="{height:.0f}"'
        font = 'font-family="sans-serif" font-size="11"'
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
        return "\n".join([start, f'<rect {size} fill="white"/>', *self._elements, "</svg>\n"])

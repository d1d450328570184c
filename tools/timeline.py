"""A cost's timeline as a picture: a bar for each unit of each kind of core, coloured by phase."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..analysis.cost import LAUNCH, UNNAMED, Cost, Span
from .reports import estimate
from .svg import COLOURS, DARK_GREY, GREY, LIGHT_GREY, Drawing, round_ticks

Units = dict[str, list[Span]]

_LEFT, _SPAN, _BAR = 130, 900, 10
_OTHERS = "other phases"


def by_core(cost: Cost) -> dict[str, Units]:
    """The spans of each unit of each core. The chip's shared units come first, under ""."""
    cores: defaultdict[str, defaultdict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for span in sorted(cost.timeline, key=lambda span: span.start):
        cores[span.core][span.unit].append(span)
    in_order = sorted(cores, key=lambda core: [*map(int, re.findall(r"\d+", core))])
    return {core: dict(sorted(cores[core].items())) for core in in_order}


def timeline_svg(cost: Cost, title: str) -> str:
    drawing, scale = Drawing(_LEFT + _SPAN + 40), _SPAN / (cost.cycles or 1)
    colours = _colours(cost)

    def bar(y: float, height: float, spans: Iterable[Span], colour: str | None = None) -> None:
        for start, end, phase in _stripes(spans, scale):
            fill = colour or colours.get(phase, DARK_GREY)
            drawing.box(_LEFT + start, y, end - start, height, fill)

    top = y = drawing.paragraph(8, drawing.paragraph(8, 6, title, bold=True), estimate(cost)) + 8
    drawing.text(8, y + 11, "critical path", bold=True)
    bar(y, _BAR + 4, [span for span in cost.timeline if span.critical])
    y += _BAR + 8
    for label, units in _kinds_of_core(by_core(cost)):
        drawing.text(8, y + 13, label, bold=True)
        y += 18
        for unit, spans in units.items():
            drawing.text(_LEFT - 6, y + 9, unit, "end")
            bar(y, _BAR, spans)
            bar(y + _BAR, 2, [span for span in spans if span.critical], "black")
            y += _BAR + 5
    for tick in round_ticks(cost.microseconds):
        x = _LEFT + _SPAN * tick / (cost.microseconds or 1)
        drawing.box(x, top, 1, y + 5 - top, LIGHT_GREY, behind=True)
        drawing.text(x, y + 17, f"{tick:,.10g} µs", "middle")
    y = drawing.legend(_LEFT, y + 30, _legend(cost, colours))
    note = (
        "Shares are of the critical path. Its ops are underlined in black, "
        "and its gaps are latencies, which hold no unit."
    )
    return drawing.finish(drawing.paragraph(_LEFT, y, note) + 8)


def _colours(cost: Cost) -> dict[str, str]:
    """No colour is used twice, so only the phases that matter most to the time get one."""
    phases = dict.fromkeys([*cost.phases, *(span.phase for span in cost.timeline)])
    named = [phase for phase in phases if phase not in (LAUNCH, UNNAMED)]
    chosen = sorted(named, key=lambda phase: -cost.phases.get(phase, 0))[: len(COLOURS)]
    colours = dict(zip(sorted(chosen, key=named.index), COLOURS, strict=False))
    return {LAUNCH: GREY, **colours} if LAUNCH in phases else colours


def _legend(cost: Cost, colours: dict[str, str]) -> dict[str, str]:
    shares = {phase: cost.phases.get(phase, 0) for phase in colours}
    if any(span.phase not in colours for span in cost.timeline):
        rest = sum(cycles for phase, cycles in cost.phases.items() if phase not in colours)
        shares[_OTHERS if len(colours) >= len(COLOURS) else UNNAMED] = rest
    return {
        f"{phase} {cycles / (cost.cycles or 1):.0%}": colours.get(phase, DARK_GREY)
        for phase, cycles in shares.items()
    }


def _kinds_of_core(cores: dict[str, Units]) -> Iterator[tuple[str, Units]]:
    """Of the cores that run the same ops, the one that matters most to the time, with a label."""
    kinds: defaultdict[frozenset[tuple[str, str]], list[str]] = defaultdict(list)
    weights: dict[str, tuple[float, float]] = {}
    for core, units in cores.items():
        spans = [span for each in units.values() for span in each]
        kinds[frozenset((span.op, span.phase) for span in spans)].append(core)
        weights[core] = sum(x.cycles for x in spans if x.critical), sum(x.cycles for x in spans)
    for alike in kinds.values():
        core, others = max(alike, key=weights.__getitem__), len(alike) - 1
        more = f", and {others} more that run{'s' * (others == 1)} the same ops" * bool(others)
        yield (core or "shared by all cores") + more, cores[core]


def _stripes(spans: Iterable[Span], scale: float) -> Sequence[tuple[int, int, str]]:
    """Runs of pixels. Short ops add up until they fill a pixel, so the ink is true to the time."""
    pixels: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for span in spans:
        start, end = span.start * scale, (span.start + span.cycles) * scale
        for pixel in range(int(start), int(end) + 1):
            pixels[pixel][span.phase] += round(1000 * (min(end, pixel + 1) - max(start, pixel)))
    stripes: list[tuple[int, int, str]] = []
    owed = 500
    for pixel, shares in sorted(pixels.items()):
        owed += min(shares.total(), 1000)
        if owed >= 1000:
            owed -= 1000
            [(phase, _)] = shares.most_common(1)
            start = stripes.pop()[0] if stripes and stripes[-1][1:] == (pixel, phase) else pixel
            stripes.append((start, pixel + 1, phase))
    return stripes

"""A cost's timeline as a Perfetto trace and as a picture."""

from __future__ import annotations

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..analysis.cost import Cost, Span
from .reports import estimate
from .svg import COLOURS, GREY, Drawing

_LEFT, _SPAN, _TOP = 190, 880, 48
_CORES_IN_FULL = 4


def _lanes(cost: Cost) -> dict[str, dict[str, list[Span]]]:
    """The spans of each unit of each core, the chip's shared units first."""
    cores: defaultdict[str, defaultdict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for span in sorted(cost.timeline, key=lambda span: span.start):
        cores[span.core][span.unit].append(span)
    in_order = sorted(cores, key=lambda core: [*map(int, re.findall(r"\d+", core))])
    return {core or "chip": dict(sorted(cores[core].items())) for core in in_order}


def perfetto_trace(cost: Cost) -> str:
    """Trace Event JSON: a process for each core, and a thread for each of its units."""
    scale = cost.microseconds / (cost.cycles or 1)
    events: list[dict[str, object]] = []
    thread = 0
    for process, (core, units) in enumerate(_lanes(cost).items(), 1):
        events.append({"ph": "M", "name": "process_name", "pid": process, "args": {"name": core}})
        for unit, spans in units.items():
            thread += 1
            lane = {"pid": process, "tid": thread}
            events.append({"ph": "M", "name": "thread_name", **lane, "args": {"name": unit}})
            events.extend(
                {"ph": "X", "name": op, **lane, "ts": start * scale, "dur": cycles * scale}
                for _, _, op, start, cycles, *_ in spans
            )
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"})


def timeline_svg(cost: Cost, title: str) -> str:
    """A bar for each unit. After the first few cores, bars are thin and only cores are named."""
    spent: Counter[str] = Counter()
    for span in cost.timeline:
        spent[span.op] += round(span.cycles)
    colours = dict(zip((op for op, _ in spent.most_common()), COLOURS, strict=False))
    drawing, y = Drawing(_LEFT + _SPAN + 40), _TOP
    drawing.text(8, 16, title)
    drawing.text(8, 32, estimate(cost))
    for number, (core, units) in enumerate(_lanes(cost).items()):
        height = 12 if number <= _CORES_IN_FULL else -(-10 // len(units))
        if number > _CORES_IN_FULL:
            drawing.text(_LEFT - 6, y + 10, core, "end")
        for unit, spans in units.items():
            if number <= _CORES_IN_FULL:
                drawing.text(_LEFT - 6, y + 9, f"{core} {unit}", "end")
            for start, end, op in _stripes(spans, _SPAN / (cost.cycles or 1)):
                drawing.box(_LEFT + start, y, end - start, height * 0.9, colours.get(op, GREY))
            y += height
        y += 3
    for tick in range(6):
        x = _LEFT + _SPAN * tick / 5
        drawing.box(x, y, 1, 5, "black")
        drawing.text(x, y + 17, f"{cost.microseconds * tick / 5:,.1f} µs", "middle")
    others = {"other ops": GREY} if len(spent) > len(colours) else {}
    return drawing.finish(drawing.legend(_LEFT, y + 30, colours | others, 4) + 8)


def _stripes(spans: Sequence[Span], scale: float) -> list[tuple[int, int, str]]:
    """Runs of whole pixels, each under the op that is running at a pixel's left edge."""
    stripes: list[tuple[int, int, str]] = []
    for span in spans:
        start, end = (math.ceil(time * scale) for time in (span.start, span.start + span.cycles))
        if stripes and stripes[-1][1:] == (start, span.op):
            start = stripes.pop()[0]
        if end > start:
            stripes.append((start, end, span.op))
    return stripes

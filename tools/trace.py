"""A cost's timeline as a Perfetto trace."""

from __future__ import annotations

import json

from ..analysis.cost import Cost
from .timeline import by_core


def perfetto_trace(cost: Cost) -> str:
    """Trace Event JSON: a process for each core, and a thread for each of its units."""
    scale = cost.microseconds / (cost.cycles or 1)
    events: list[dict[str, object]] = []
    thread = 0
    for process, (core, units) in enumerate(by_core(cost).items(), 1):
        name = {"name": core or "chip"}
        events.append({"ph": "M", "name": "process_name", "pid": process, "args": name})
        for unit, spans in units.items():
            thread += 1
            lane = {"pid": process, "tid": thread}
            events.append({"ph": "M", "name": "thread_name", **lane, "args": {"name": unit}})
            events.extend(
                {
                    "ph": "X",
                    "name": span.op,
                    "cat": span.phase,
                    **lane,
                    "ts": span.start * scale,
                    "dur": span.cycles * scale,
                    "args": {"location": span.location, "critical": span.critical},
                }
                for span in spans
            )
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"})

"""`sortir cost`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ...analysis.cost import Cost
from ...api.files import write_file
from ...api.registry import cost_options
from ..job import Job
from ..reports import Report, estimate, heading
from ..timeline import perfetto_trace, timeline_svg


def main(arguments: argparse.Namespace) -> int:
    job, pictures = Job.of(arguments), bool(arguments.trace or arguments.plot)
    with Report(arguments.json) as report:
        for kernel in [job.kernel("a trace or a plot")] if pictures else job.kernels():
            cost = kernel.cost(timeline=pictures)
            if arguments.trace:
                write_file(Path(arguments.trace), perfetto_trace(cost))
            if arguments.plot:
                write_file(Path(arguments.plot), timeline_svg(cost, heading(kernel)))
            content = {name: x for name, x in vars(cost).items() if name != "timeline"}
            content["bottleneck"] = cost.bottleneck
            lines = [heading(kernel), *_lines(cost)]
            content["microseconds_under"] = under = {}
            for option, words in cost_options(kernel.target).items():
                under[option] = other = kernel.cost(options=[option]).microseconds
                if other != cost.microseconds:
                    lines.append(f"  {words}: {other:,.1f} µs")
            report.add(kernel, content, "\n".join(lines))
    return job.status()


def _lines(cost: Cost) -> list[str]:
    shares = sorted(cost.busy.items(), key=lambda item: -item[1])
    rows = {
        "time": estimate(cost),
        "lower bound": f"{cost.lower_bound_cycles:,.0f} cycles, to read the input once",
        "instructions": cost.instructions and f"{cost.instructions:,} on the busiest core",
        "on-chip memory": f"{cost.on_chip_bytes:,} bytes on the fullest core",
        "busy": ", ".join(f"{unit} {share:.0%}" for unit, share in shares),
        "bottleneck": cost.bottleneck,
    }
    return [f"  {name:<16}{text}" for name, text in rows.items() if text]

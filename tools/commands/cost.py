"""`sortir cost`."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from pathlib import Path

from ...analysis.cost import Cost
from ...api.files import write_files
from ...api.kernel import Kernel
from ...api.registry import cost_options
from ...interp.memory import Array
from ..job import Job
from ..progress import sharing
from ..reports import Report, estimate, heading
from ..timeline import timeline_svg
from ..trace import perfetto_trace


def main(arguments: argparse.Namespace) -> int:
    job, pictures = Job.of(arguments, "trace", "plot"), bool(arguments.trace or arguments.plot)
    with Report(arguments.json) as report:
        for kernel in [job.kernel("a trace or a plot")] if pictures else job.kernels():
            _report(report, job, kernel, pictures)
    return job.status()


def _report(report: Report, job: Job, kernel: Kernel, pictures: bool) -> None:
    arguments = job.arguments

    def walk(inputs: list[Array] | None, timeline: bool, options: Collection[str] = ()) -> Cost:
        with sharing(f"{kernel.target}: costing") as progress:
            return kernel.cost(
                inputs=inputs,
                timeline=timeline,
                options=options,
                full_walk=arguments.full_walk,
                progress=progress,
            )

    cost = blind = walk(None, False)
    # Following the data takes as long as a run, so it is done only where it can change the time.
    inputs = job.inputs(kernel) if job.stored and blind.depends_on_data else None
    if inputs or pictures:
        cost = walk(inputs, pictures)
    files: dict[Path, str] = {}
    if arguments.trace:
        files[Path(arguments.trace)] = perfetto_trace(cost)
    if arguments.plot:
        files[Path(arguments.plot)] = timeline_svg(cost, heading(kernel))
    write_files(files)

    notes: list[str] = []
    if inputs:
        share = cost.cycles / blind.cycles
        notes.append(f"for these inputs: {share:.0%} of {blind.microseconds:,.1f} µs without data")
    elif blind.depends_on_data:
        notes.append("depends on data; loops are taken at their longest, and --input follows it")
    under: dict[str, float] = {}
    for option, words in cost_options(kernel.target).items():
        under[option] = other = walk(inputs, False, [option]).microseconds
        if other != cost.microseconds:
            notes.append(f"{words}: {other:,.1f} µs")
    content = {name: x for name, x in vars(cost).items() if name != "timeline"} | {
        "depends_on_data": blind.depends_on_data,
        "bottleneck": cost.bottleneck,
        "microseconds_without_data": blind.microseconds,
        "microseconds_under": under,
    }
    report.add(kernel, content, "\n".join([heading(kernel), *_lines(cost, notes)]))


def _lines(cost: Cost, notes: list[str]) -> list[str]:
    scale = cost.microseconds / (cost.cycles or 1)
    bound, shares = cost.lower_bound_cycles, sorted(cost.busy.items(), key=lambda item: -item[1])
    distance = f"; the time is {cost.cycles / bound:,.1f}× that" if bound else ""
    width = max(map(len, cost.phases), default=0)
    rows = {
        "time": [estimate(cost), *notes],
        "lower bound": [f"{bound * scale:,.1f} µs, to read the input once{distance}"],
        "critical path": [
            f"{name:<{width}} {cycles * scale:9,.1f} µs {cycles / cost.cycles:4.0%}"
            for name, cycles in cost.phases.items()
            if cycles
        ],
        "instructions": [f"{cost.instructions:,} on the busiest core"] * bool(cost.instructions),
        "on-chip memory": [f"{cost.on_chip_bytes:,} bytes on the fullest core"],
        "busy": [", ".join(f"{unit} {share:.0%}" for unit, share in shares)] * bool(shares),
        "bottleneck": [cost.bottleneck],
    }
    return [
        f"  {'' if number else name:<16}{text}"
        for name, texts in rows.items()
        for number, text in enumerate(texts)
    ]

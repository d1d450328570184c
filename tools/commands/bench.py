"""`sortir bench`: our plans against the vendors' algorithms, by the cost model."""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from ...api.files import write_file
from ...api.kernel import Kernel, compile_module
from ...api.programs import OPS, single_op
from ...api.registry import TARGETS, cost_options
from ...dialects.diagnostics import SortirError
from ...dialects.tensor_ops import Setting
from ..progress import counting
from ..svg import COLOURS, GREY, Drawing


class Workload(NamedTuple):
    name: str
    op: str
    shape: tuple[int, int]
    settings: dict[str, Setting]

    @property
    def is_compared(self) -> bool:
        """Routing and sampling have no vendor algorithm here, so they count in no mean."""
        return self.op in ("topk", "sort")

    def compile(self, target: str, strategy: str, **more: Setting) -> Kernel:
        module = single_op(self.op, self.shape, "bf16", **self.settings, **more)
        return compile_module(module, target, strategy)


WORKLOADS = (
    Workload("decode-batch-1", "topk", (1, 50257), {"k": 50}),
    Workload("llama-vocabulary", "topk", (32, 128256), {"k": 32}),
    Workload("gpt-oss-vocabulary", "topk", (8, 201088), {"k": 256}),
    Workload("vocabulary-shard", "topk", (32, 16384), {"k": 32}),
    Workload("router-128", "topk", (2048, 128), {"k": 8}),
    Workload("router-256", "topk", (2048, 256), {"k": 8}),
    Workload("attention-indexer", "topk", (32, 32768), {"k": 2048}),
    Workload("detection", "topk", (32, 8400), {"k": 300}),
    Workload("sort-long", "sort", (32, 2048), {"descending": True}),
    Workload("sort-many", "sort", (2048, 512), {"descending": True}),
    Workload("route-128", "route", (2048, 128), {"k": 8}),
    Workload("sample-gpt2", "sample", (8, 50257), {"k": 50, "p": 0.9, "temperature": 0.7}),
)

NOTES = """All times are modelled, for bf16 with nnan and without stable. Ratio is vendor over ours.
Bound: the input read once at full bandwidth. Contract: the price of NaN guards and stable order.
*: the vendor's kernel refuses the shape, and we extended its algorithm.
The Tensix baselines leave out Blackhole's newer topk_large_indices."""


@dataclass(frozen=True)
class Row:
    workload: str
    op: str
    shape: tuple[int, int]
    k: Setting | None
    plan: str
    microseconds: float
    lower_bound_microseconds: float
    contract_price: float
    vendor_plan: str | None
    vendor_microseconds: float | None
    ratio: float | None
    extended: bool
    ratio_under: dict[str, float]
    """The ratio under each other timing that the target has."""


def measure(workload: Workload, target: str) -> Row:
    stable = {"stable": True} if "stable" in OPS[workload.op].SETTINGS else {}
    ours = workload.compile(target, "auto", nnan=True)
    vendor = workload.compile(target, "vendor", nnan=True) if workload.is_compared else None
    cost, theirs = ours.cost(), vendor.cost().microseconds if vendor else None
    return Row(
        workload.name,
        workload.op,
        workload.shape,
        workload.settings.get("k"),
        _plan(ours),
        cost.microseconds,
        cost.microseconds * cost.lower_bound_cycles / cost.cycles,
        workload.compile(target, "auto", **stable).cost().cycles / cost.cycles,
        vendor and _plan(vendor),
        theirs,
        theirs and theirs / cost.microseconds,
        bool(vendor and "extended" in _plan(vendor).split()),
        {
            option: vendor.cost(options=[option]).cycles / ours.cost(options=[option]).cycles
            for option in cost_options(target)
            if vendor
        },
    )


def _plan(kernel: Kernel) -> str:
    return kernel.plans[0].split(": ")[1]


def means(rows: Sequence[Row]) -> dict[str, float | None]:
    """The geometric mean of the ratios: of all rows, and by whose baseline a row has."""
    groups = {"all": (False, True), "vendor's own": (False,), "extended": (True,)}
    ratios = {
        name: [row.ratio for row in rows if row.ratio and row.extended in kinds]
        for name, kinds in groups.items()
    }
    return {name: geometric_mean(each) if each else None for name, each in ratios.items()}


def main(arguments: argparse.Namespace) -> int:
    if arguments.target not in (None, "all", *TARGETS):
        raise SortirError(f"bench has no target '{arguments.target}', only {', '.join(TARGETS)}")
    targets = TARGETS if arguments.target in (None, "all") else (arguments.target,)
    results: dict[str, list[Row]] = {target: [] for target in targets}
    jobs = [(workload, target) for target in targets for workload in WORKLOADS]
    with counting("workloads", len(jobs)) as progress:
        for done, (workload, target) in enumerate(jobs, 1):
            results[target].append(measure(workload, target))
            progress(done)
    if arguments.plot:
        write_file(Path(arguments.plot), chart(results))
    if arguments.json:
        sections = [
            {"target": target, "rows": [asdict(row) for row in rows], "means": means(rows)}
            for target, rows in results.items()
        ]
        print(json.dumps({"targets": sections, "notes": NOTES.splitlines()}, indent=2))
        return 0
    console = Console(width=200, markup=False, highlight=False)
    for target, rows in results.items():
        summary = (f"{name} {mean:.2f}×" for name, mean in means(rows).items() if mean)
        console.print(f"{target}: geometric mean of {', '.join(summary)}", table(rows))
        for option, words in cost_options(target).items():
            mean = geometric_mean(row.ratio_under[option] for row in rows if row.ratio)
            console.print(f"Mean of all, {words}: {mean:.2f}×\n")
    console.print(NOTES)
    return 0


def table(rows: Sequence[Row]) -> Table:
    found = Table("workload", "shape", "our strategy", "vendor's", box=box.MARKDOWN)
    for name in ("ours µs", "vendor µs", "ratio", "bound µs", "contract"):
        found.add_column(name, justify="right")
    for row in rows:
        found.add_row(
            row.workload,
            f"{row.shape[0]}×{row.shape[1]}" + (f", k={row.k}" if row.k else ""),
            row.plan.split()[0],
            row.vendor_plan and row.vendor_plan.split()[0] + "*" * row.extended,
            f"{row.microseconds:,.1f}",
            f"{row.vendor_microseconds:,.1f}" if row.vendor_microseconds else "",
            f"{row.ratio:,.2f}×" if row.ratio else "",
            f"{row.lower_bound_microseconds:,.1f}",
            f"{row.contract_price:.2f}×",
        )
    return found


def chart(results: dict[str, list[Row]]) -> str:
    """A bar for each ratio, on a logarithmic axis from 1×."""
    left, span, bar = 130, 560, 10
    top = max(row.ratio or 1 for rows in results.values() for row in rows)
    decade = span / max(math.ceil(math.log10(top)), 1)
    drawing, colours = Drawing(left + span + 60), dict(zip(results, COLOURS, strict=False))
    drawing.text(8, 16, "Modelled speed-up over the vendor's algorithm (*: extended by us)")
    y = start = drawing.legend(left, 28, colours) + 4
    groups = [rows for rows in zip(*results.values(), strict=True) if rows[0].ratio]
    end = start + len(groups) * (bar * len(results) + 8)
    for power in range(round(span / decade) + 1):
        drawing.box(left + power * decade, start, 1, end - start, GREY)
        drawing.text(left + power * decade, end + 13, f"{10**power:,}×", "middle")
    for rows in groups:
        drawing.text(left - 6, y + bar * len(rows) / 2 + 4, rows[0].workload, "end")
        for row, colour in zip(rows, colours.values(), strict=True):
            length = max(math.log10(row.ratio or 1) * decade, 1)
            drawing.box(left, y, length, bar - 1, colour)
            drawing.text(left + length + 4, y + bar - 1, f"{row.ratio:,.1f}{'*' * row.extended}")
            y += bar
        y += 8
    return drawing.finish(end + 22)
